"""Finding and reading model files, the built-in ones included."""

import io
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from binomia.errors import InputError, quote, unknown_name
from binomia.tables.decoding import utf8_blocks

MAX_BYTES = 30_000_000
_BUILT_IN = Path(__file__).with_name("builtin")
_SLIPS = (
    (r"[^\"'#]*\xa0", "retype its no-break space as a plain one"),
    (r"[^=]*=.*[\u2018\u2019\u201c\u201d]", 'use straight quotes, ", not curly ones'),
    (r"[^=]*=\s*-?(\d*(,\d+)+|\.\d+|\d+\.|[\d.]+\s*%)\s*(#|$)", "write numbers as 0.5 or 1000"),
    (r"\w*[^\W\x00-\x7f]\w*\s*=", "put a name in quotes unless it is of plain letters, digits and underscores"),
    (r"\w+\s*=\s*[^\s\"'#][^\"'#]*(#|$)", 'put formulas and words in quotes, as in rate = "beta * I / N"'),
    (r"\w+\s*(:|<-)", "write name = value"),
)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def built_in_text(name: str) -> str:
    if name not in built_in_names():
        raise unknown_name("built-in model", name, built_in_names())
    return (_BUILT_IN / f"{name}.toml").read_text(encoding="utf-8")


def read_keys(source: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a built-in model or of a file."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model must be a built-in's name or a file's path, not {quote(source)}")
    try:
        text = built_in_text(str(source)) if source in built_in_names() else _file_text(source)
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}{_line_at_fault(error, text)}") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply to be a model") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"can't read {quote(source)}: {getattr(error, 'strerror', error)}") from None


def _line_at_fault(error: tomllib.TOMLDecodeError, text: str) -> str:
    """The line, with advice if its slip is a usual one."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip(" \t\r")
    advice = next((advice for pattern, advice in _SLIPS if re.match(pattern, line[:1000])), "")
    if str(error).startswith("Cannot"):
        advice = "that name is already in use"
    return f", in {quote(line)}{'; ' * bool(advice)}{advice}"


def _file_text(source: str | os.PathLike[str]) -> str:
    path = Path(source).expanduser()
    if not path.exists() and str(path) == path.stem:
        if path.with_suffix(".toml").exists():
            raise InputError(f"unknown model {quote(source)}; did you mean {quote(f'{source}.toml')}?")
        raise unknown_name("model", source, built_in_names())
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES // 10**6} MB, the limit for a model file")
    return b"".join(utf8_blocks(io.BytesIO(content), source)).decode()
