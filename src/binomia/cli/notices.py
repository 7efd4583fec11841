"""What the user is told on stderr, and what to do when nobody is reading."""

import contextlib
import errno
import os
import re
import sys
import warnings
from collections.abc import Iterator
from typing import TextIO


def notice(message: str) -> None:
    """Tell the user something that isn't part of the result."""
    try:
        print("binomia:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    except OSError:  # the result matters more
        discard(sys.stderr)


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal won't obey them."""
    return "".join(c if c.isprintable() or c == "\N{NO-BREAK SPACE}" else repr(c)[1:-1] for c in text)


def with_flags(message: str) -> str:
    """A message with "set the option date_order", or "... count to False", spelt as the command line has it."""
    message = re.sub(r"set the option (\w+) to False", r"set the option no_\1", message)
    return re.sub(r"set the option (\w+)", lambda found: f"set --{found[1].replace('_', '-')}", message)


@contextlib.contextmanager
def warnings_as_notices() -> Iterator[None]:
    """Hold back the block's warnings until it ends, where they will be seen. Each is shown once, in its last place."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            yield
        finally:
            for message in reversed(dict.fromkeys(str(each.message) for each in reversed(caught))):
                notice(with_flags(message))


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because nobody is reading. Windows reports that as an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or on_windows


def discard(stream: TextIO) -> None:
    """Give up on a standard stream, which Python would otherwise fail to flush as it exits."""
    if stream in (sys.__stdout__, sys.__stderr__):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
