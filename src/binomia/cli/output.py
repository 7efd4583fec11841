"""Where results go: a table for a person, CSV for a pipe, or a file."""

from __future__ import annotations

import functools
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from binomia import cli
from binomia.cli.notices import discard, is_closed_pipe
from binomia.cli.saving import keep_elsewhere, last_resort
from binomia.errors import InputError
from binomia.tables import writing

if TYPE_CHECKING:
    import xarray as xr

Columns = dict[str, Any]


def show(
    frame: pd.DataFrame | xr.Dataset | Columns,
    out: Path | None = None,
    *,
    terminal: pd.DataFrame | Columns | None = None,
    dataset: xr.Dataset | None = None,
    title: str | None = None,
) -> None:
    """Write `frame` to `out` if that is given, or else as CSV to a pipe. A terminal gets a table in either case.

    `terminal` takes the place of `frame` on a terminal, under `title`, and `dataset` takes its place in a .nc file.
    """
    frame, terminal = (pd.DataFrame(each, copy=False) if isinstance(each, dict) else each for each in (frame, terminal))
    if out is not None:
        writing.write_table(dataset if dataset is not None and out.suffix.lower() == ".nc" else frame, out)
        last_resort.set(functools.partial(_print_csv, frame))
    if sys.stdout.isatty():
        cli.print_table(writing.as_frame(frame if terminal is None else terminal), title, saved=out is not None)
    elif out is None:
        try:
            _print_csv(frame)
        except OSError as error:
            discard(sys.stdout)
            if not is_closed_pipe(error):  # a reader such as `head` has had enough, but a plot may still be wanted
                failure = InputError(f"can't write to standard output: {error.strerror or error}")
                if kept := keep_elsewhere(Path("result.csv"), functools.partial(writing.write_table, frame)):
                    failure.add_note(f"the table is kept in {kept}")
                raise failure from error


def _print_csv(frame: pd.DataFrame | xr.Dataset) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    writing.write_csv(writing.as_frame(frame), sys.stdout)
    sys.stdout.flush()
