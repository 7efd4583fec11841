"""A command's files are written all or none, and a result that can't go where it should is kept somewhere else."""

import contextlib
import gc
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

import typer

from binomia.cli.notices import notice
from binomia.errors import InputError
from binomia.tables import atomic

last_resort: ContextVar[Callable[[], None] | None] = ContextVar("last_resort", default=None)  # prints the result


@contextlib.contextmanager
def all_or_none(out: Path | None, plot: Path | None) -> Iterator[None]:
    """Hold back a command's files until it is done. If any of them can't be made, keep its result somewhere else."""
    paths, status = [path for path in (plot, out) if path], None
    with contextlib.ExitStack() as scope:
        scope.callback(last_resort.reset, last_resort.set(None))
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
    if kept := keep_elsewhere(out, writer):
        return f"no output was changed, and the result is kept in {kept}"
    if (print_csv := last_resort.get()) and not sys.stdout.isatty():
        with contextlib.suppress(OSError, MemoryError):
            print_csv()
            return "no output was changed, and the result went to standard output as CSV"
    return "no output was changed, and no other folder would take the result"


def keep_elsewhere(out: Path, writer: atomic.Writer) -> Path | None:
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
