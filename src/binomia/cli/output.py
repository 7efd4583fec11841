"""Where results go: a table for a person, CSV for a pipe, or a file. Notices go to stderr."""

from __future__ import annotations

import contextlib
import errno
import functools
import gc
import io
import math
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from binomia.errors import InputError
from binomia.tables import atomic

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_MOST_ROWS = 120
_ROWS_AT_EACH_END = 15
_LONGEST_CELL = 60
_DIGITS = 4
_ESTIMATES = ("mean", "median", "low", "high")

_shown: ContextVar[pd.DataFrame | xr.Dataset | None] = ContextVar("shown", default=None)


def show(
    frame: pd.DataFrame | xr.Dataset,
    out: Path | None = None,
    *,
    terminal: pd.DataFrame | None = None,
    dataset: xr.Dataset | None = None,
    title: str | None = None,
) -> None:
    """Write `frame` to `out` if that is given, or else as CSV to a pipe. A terminal gets a table in either case.

    `terminal` takes the place of `frame` on a terminal, under `title`, and `dataset` takes its place in a .nc file.
    """
    from binomia.tables import writing

    if out is not None:
        writing.write_table(dataset if dataset is not None and out.suffix.lower() == ".nc" else frame, out)
        _shown.set(frame)
    if sys.stdout.isatty():
        _print_table(writing.as_frame(frame if terminal is None else terminal), title, saved=out is not None)
    elif out is None:
        try:
            _print_csv(frame)
        except OSError as error:
            discard(sys.stdout)
            if not is_closed_pipe(error):  # a reader such as `head` has had enough, but a plot may still be wanted
                failure = InputError(f"can't write to standard output: {error.strerror or error}")
                if kept := _keep_elsewhere(Path("result.csv"), functools.partial(writing.write_table, frame)):
                    failure.add_note(f"the table is kept in {kept}")
                raise failure from error


@contextlib.contextmanager
def all_or_none(out: Path | None, plot: Path | None) -> Iterator[None]:
    """Hold back a command's files until it is done. If any of them can't be made, keep its result somewhere else."""
    paths, status = [path for path in (plot, out) if path], None
    with contextlib.ExitStack() as scope:
        scope.callback(_shown.reset, _shown.set(None))
        try:
            with atomic.deferring(paths) as writers:
                try:
                    yield
                except typer.Exit as stop:  # a verdict on the results, which are still wanted
                    status = stop
                except KeyboardInterrupt:
                    if out in writers:
                        notice(_rescue(out, writers[out]))
                    raise
            atomic.write_together({path: writers[path] for path in paths if path in writers})
        except Exception as error:
            if out in writers:
                traceback.clear_frames(error.__traceback__)  # which frees the memory of the failed attempt
                error.add_note(_rescue(out, writers[out]))
            raise
    if out in writers and sys.stdout.isatty():
        notice(f"wrote {out}")
    if status:
        raise status


def _rescue(out: Path, writer: atomic.Writer) -> str:
    """Put the result that was meant for `out` wherever it will go, and say where that is."""
    if kept := _keep_elsewhere(out, writer):
        return f"no output was changed, and the result is kept in {kept}"
    if (frame := _shown.get()) is not None and not sys.stdout.isatty():
        with contextlib.suppress(OSError, MemoryError):
            _print_csv(frame)
            return "no output was changed, and the result went to standard output as CSV"
    return "no output was changed, and no other folder would take the result"


def _keep_elsewhere(out: Path, writer: atomic.Writer) -> Path | None:
    # None is the temporary folder, which a Slurm job may lose as it ends.
    for parent in dict.fromkeys([os.environ.get("SLURM_SUBMIT_DIR"), None, os.path.expanduser("~")]):  # noqa: PTH111
        with contextlib.suppress(OSError, MemoryError, InputError), contextlib.ExitStack() as failing:
            folder = tempfile.mkdtemp(prefix="binomia-kept-", dir=parent)
            failing.callback(shutil.rmtree, folder)
            path = _write_in_some_format(Path(folder, out.stem + out.suffix.lower()), writer)
            failing.pop_all()
            return path
    return None


def _write_in_some_format(path: Path, writer: atomic.Writer) -> Path:
    try:
        writer(path)
        return path
    except InputError:  # the format can't hold this result
        other = path.with_suffix(".csv")
    except MemoryError:  # netCDF needs no row for each value
        other = path.with_suffix(".nc")
    path.unlink(missing_ok=True)
    gc.collect()
    writer(other)
    return other


def _print_csv(frame: pd.DataFrame | xr.Dataset) -> None:
    from binomia.tables import writing

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    writing.write_csv(writing.as_frame(frame), sys.stdout)
    sys.stdout.flush()


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because nobody is reading. Windows reports that as an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or on_windows


def discard(stream: TextIO) -> None:
    """Give up on a standard stream, which Python would otherwise fail to flush as it exits."""
    if stream in (sys.__stdout__, sys.__stderr__):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def notice(message: str) -> None:
    """Tell the user something that isn't part of the result."""
    try:
        print("binomia:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    except OSError:  # the result matters more
        discard(sys.stderr)


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal won't obey them."""
    return "".join(c if c.isprintable() or c == "\N{NO-BREAK SPACE}" else repr(c)[1:-1] for c in text)


@contextlib.contextmanager
def drawing(path: Path) -> Iterator[None]:
    """Save the figure that the block draws, with no display: `with drawing(plot): bn.plot.runs(result)`."""
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    yield
    save_figure(pyplot.gcf(), path)


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically in the format that the suffix of `path` names, and close it."""
    from matplotlib import pyplot

    figure.savefig(image := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
    atomic.write(path, lambda scratch: scratch.write_bytes(image.getbuffer()))
    pyplot.close(figure)


def _print_table(frame: pd.DataFrame, title: str | None, *, saved: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cut = len(frame) > _MOST_ROWS
    shown = frame.iloc[[*range(_ROWS_AT_EACH_END), *range(-_ROWS_AT_EACH_END, 0)]] if cut else frame
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, column in shown.items():
        table.add_column(Text(_label(name)), justify="right" if column.dtype.kind in "iuf" else "left", no_wrap=True)
    digits = _digits_for_intervals(shown)
    columns = [_cells(column, digits if name in _ESTIMATES else _DIGITS) for name, column in shown.items()]
    for index, row in enumerate(zip(*columns, strict=True)):
        if cut and index == _ROWS_AT_EACH_END:
            table.add_row(*["..."] * len(row))
        table.add_row(*map(Text, row))
    if title:
        print(*map(printable, title.split("\n")), "", sep="\n")
    # On a narrow terminal, lines that wrap are better than numbers that lose digits.
    Console(width=100_000, height=25, highlight=False).print(table)
    if cut:
        print(f"\n{len(shown)} of {len(frame):,} rows.{'' if saved else ' For them all, use --out or a pipe.'}")


def _digits_for_intervals(frame: pd.DataFrame) -> int:
    """Enough figures to tell each row's `low` from its `high`."""
    if not all(name in frame and frame[name].dtype.kind == "f" for name in ("low", "high")):
        return _DIGITS
    narrowness = (frame["high"].abs() / (frame["high"] - frame["low"]))[frame["high"] > frame["low"]].max()
    return min(2 + math.ceil(math.log10(narrowness)), 16) if narrowness > 100 else _DIGITS


def _cells(column: pd.Series, digits: int) -> list[str]:
    blank = column.isna().tolist()
    if column.dtype.kind == "f":
        texts = _decimals(column.astype(float).tolist(), digits)
    elif column.dtype.kind in "iu":
        texts = [str(value) for value in column.tolist()]
    else:
        texts = [_label(value) for value in column.astype(str).tolist()]
    return ["" if is_blank else text for text, is_blank in zip(texts, blank, strict=True)]


def _decimals(values: list[float], digits: int) -> list[str]:
    """Numbers to so many figures, or with their points aligned where they are of like size."""
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    if not sizes or (min(sizes) >= 1e-4 and max(sizes) < 1e15 and max(sizes) / min(sizes) <= 1e3):
        most = max(0, digits - 1 - math.floor(math.log10(min(sizes, default=1))))
        places = next((p for p in range(most) if all(math.isclose(round(s, p), s, rel_tol=1e-12) for s in sizes)), most)
        return [f"{value:.{places}f}" for value in values]
    return [f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.{digits}g}" for value in values]


def _label(value: object) -> str:
    text = printable(str(value)[: _LONGEST_CELL + 1])
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
