"""The rules that every command keeps, whatever its options."""

import collections
import itertools
import os
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from binomia.cli.saving import all_or_none
from binomia.errors import InputError, quote

_WRITTEN = ("out", "plot", "checkpoint")
_MAY_REPLACE = (("out", "previous"), ("out", "update"))  # which is how a result is carried on
_outputs: ContextVar[Mapping[str, Path]] = ContextVar("outputs")


class Command(TyperCommand):
    """Takes each option once, replaces no file that it reads, and writes all of its outputs or none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in collections.Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _takes_one_value(option):
                ctx.fail(
                    f"{option.opts[0]} takes one value, but is given {'twice' if times == 2 else f'{times} times'}"
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        outputs = {name: Path(path) for name in _WRITTEN if (path := ctx.params.get(name))}
        for (name, path), (other, other_path) in itertools.combinations(outputs.items(), 2):
            if len({os.path.normcase(os.path.realpath(each.expanduser())) for each in (path, other_path)}) == 1:
                raise InputError(f"--{other} must not name the same file as --{name}")
        _outputs.set(outputs)
        for source in self._inputs():
            given = ctx.params.get(source)
            for read in filter(None, given if isinstance(given, list | tuple) else [given]):
                protect_input(read, source)
        with all_or_none(outputs.get("out"), outputs.get("plot")):
            return super().invoke(ctx)

    def _inputs(self) -> list[str]:
        """The parameters that may name a file to read: the arguments, and the options whose help shows FILE."""
        return [
            str(parameter.name)
            for parameter in self.params
            if parameter.name not in _WRITTEN
            and (not isinstance(parameter, TyperOption) or "FILE" in (parameter.metavar or ""))
        ]


def protect_input(read: str, source: str = "") -> None:
    """Refuse to go on if an output of the running command is this file."""
    for name, path in _outputs.get({}).items():
        if (name, source) not in _MAY_REPLACE and _is_same_file(read, path):
            raise InputError(f"writing {quote(path)} would replace the input {quote(read)}; choose another name")


def _takes_one_value(option: TyperOption) -> bool:
    return bool(option.secondary_opts) if option.is_flag else not (option.multiple or option.count)


def _is_same_file(read: str, written: Path) -> bool:
    try:
        source = os.fstat(sys.stdin.fileno()) if read == "-" else Path(read).expanduser().stat()
        return os.path.samestat(source, written.expanduser().stat())
    except (OSError, ValueError, RuntimeError):  # one is no file, such as 39/60
        return False
