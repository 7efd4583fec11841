"""Run the code in the manual. As a script, it rewrites the outputs and figures of the pages named, or of them all.

The conventions that a page follows are in architecture.md, under "The manual".
"""

import ast
import contextlib
import io
import os
import re
import shlex
import shutil
import sys
import tempfile
import tokenize
from pathlib import Path
from unittest import mock

import matplotlib
import numpy as np
from matplotlib import pyplot
from outputs import Output, numbers_in
from rich.text import Text

import binomia as bn
from binomia.cli.app import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(
    r"^```(?P<language>\w*)(?: within=(?P<percent>\d+)%| file=(?P<file>\S+))?\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<printed>.*?)^```\n)?(?:\n!\[[^\n]*?\]\((?P<figure>\S+?)\))?",
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)")
_NOT_RUN = ("sh", "py")  # for what needs a shell, a cluster or a notebook


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def run_command(line):
    """Run `binomia ...`, perhaps ending in `> file`, or `head -N file`, and return what a terminal would show."""
    program, *arguments = shlex.split(line.replace("\\\n", ""), comments=True)
    if program == "head":
        return "".join(Path(arguments[1]).read_text("utf-8").splitlines(keepends=True)[: -int(arguments[0])])
    assert program == "binomia", line
    arguments, target = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, None)
    screen = io.StringIO() if target else _Terminal()
    with contextlib.redirect_stdout(screen), mock.patch.dict(os.environ, COLUMNS="110"):
        assert main(arguments) == 0, line
    if target:
        Path(target).write_text(screen.getvalue(), encoding="utf-8")
    return "" if target else Text.from_ansi(screen.getvalue()).plain


@contextlib.contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        yield


def run_page(text, *, figures=None):
    """Run a page's blocks in order and in one namespace, and return its outputs. `figures` is the page's folder."""
    assert not re.search("^ *```", _BLOCK.sub("", text), re.MULTILINE), "a block is indented, or its fence is unknown"
    outputs, namespace = [], {"__name__": "__main__"}
    with scratch_folder():
        for block in _BLOCK.finditer(text):
            figure = figures / block["figure"] if figures and block["figure"] else None
            assert block["printed"] is None or block["language"] == "python", f"nothing prints {block['printed']}"
            if block["language"] == "python":
                found = _run_python(block, namespace, figure)
            elif block["language"] == "console":
                found = _run_console(block, figure)
            else:
                found = _load_file(block)
            outputs += [output._replace(tolerance=int(block["percent"] or 0) / 100) for output in found]
    return outputs


def _run_python(block, namespace, figure):
    code, outputs = block["code"], []
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {token.start[0]: token for token in tokens if token.type == tokenize.COMMENT}
    remarks = []
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for statement in ast.parse(code).body:
            if isinstance(statement, ast.Expr) and (comment := comments.pop(statement.end_lineno, None)):
                shown, _, remark = comment.string.removeprefix("# ").partition("; ")
                value = eval(compile(ast.Expression(statement.value), "the manual", "eval"), namespace)
                before = sum(map(len, code.splitlines(keepends=True)[: comment.start[0] - 1])) + comment.start[1]
                outputs.append(Output(block.start("code") + before + len("# "), shown, repr(_plain(value))))
                remarks.append(remark)
            else:
                exec(compile(ast.Module([statement], []), "the manual", "exec"), namespace)
    for remark in remarks + [comment.string for comment in comments.values()]:
        assert numbers_in(remark) <= numbers_in(ast.unparse(ast.parse(code))), f"nothing checks the figure in {remark}"
    if block["printed"]:
        outputs.append(Output(block.start("printed"), block["printed"], printed.getvalue()))
    if figure:
        pyplot.savefig(figure, dpi=110)
    pyplot.close("all")
    return outputs


def _plain(value):
    """With arrays of any library as lists, and their scalars as Python's."""
    value = np.asarray(value).tolist() if hasattr(value, "__array__") else value
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return list(map(_plain, value)) if isinstance(value, list) else value


def _run_console(block, figure):
    assert block["code"].startswith("$ "), f"no command prints {block['code']}"
    outputs = []
    for command in _COMMAND.finditer(block["code"]):
        real = run_command(command["line"])
        if command["shown"]:
            outputs.append(Output(block.start("code") + command.start("shown"), command["shown"], real))
    if figure:
        shutil.copy(re.findall(r"--plot (\S+)", block["code"])[-1], figure)
    return outputs


def _load_file(block):
    assert block["language"] in ("toml", *_NOT_RUN), f"nothing checks {block['code']}"
    if "[compartments]" in block["code"]:
        path = Path(block["file"] or "documented.toml")
        path.write_text(block["code"], encoding="utf-8")
        bn.simulate(path, until=0, runs=1)
    return []


def with_outputs_updated(text, outputs):
    for output in sorted(outputs, reverse=True):
        text = text[: output.start] + output.updated() + text[output.start + len(output.shown) :]
    return text


if __name__ == "__main__":
    matplotlib.use("Agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        old = page.read_text("utf-8")
        found = run_page(old, figures=page.parent)
        page.write_text(with_outputs_updated(old, found), encoding="utf-8")
        print(f"{page.name}: {sum(not output.agrees() for output in found)} of {len(found)} outputs were out of date")
