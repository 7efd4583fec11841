"""The one reader of users' tables: bytes, then batches of cells, whose columns a `Table` converts on request.

    table = open_table("flu.csv", expect=["day", "in_bed"])
    days, in_bed = table.times("day"), table.counts("in_bed", blanks=True)
    table.refuse(in_bed > 763, "in_bed", "is more than the school holds")

`open_table` joins the batches, and `tallies.tally` adds them up.
"""

import contextlib
import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from binomia import tables
from binomia.errors import InputError, quote
from binomia.tables.decoding import utf8_blocks
from binomia.tables.delimited import read_delimited
from binomia.tables.frames import read_frame
from binomia.tables.grid import is_empty
from binomia.tables.options import ReadOptions, Request
from binomia.tables.records import read_records
from binomia.tables.selection import complete, matching
from binomia.tables.table import Table, join
from binomia.tables.totals import rows_of_data
from binomia.tables.workbooks import read_workbook

__all__ = ["Data", "Table", "open_table", "read_batches"]


Data: TypeAlias = Any  # a path ("-" is standard input), a pandas or polars frame, or a dict of columns


def open_table(
    data: Data,
    *,
    expect: Sequence[str] = (),
    name: str = "data",
    filled: Sequence[str] | None = None,
    names: Sequence[str] = (),
    **options: Any,
) -> Table:
    """Read a whole table, without its titles, empty rows and totals. One with no rows is refused.

    `expect` lists column names that help to find the header and the sheet. `name` is what messages call a frame.
    Columns without a header are named "column 1", "column 2", ... The `options` are those of `ReadOptions`, and
    `filled` and `names` are as in a `Request`.
    """
    table = join(list(read_batches(data, Request(expect, ReadOptions(**options), filled=filled, names=names), name)))
    columns = enumerate(zip(table.columns, table.cells, strict=True))
    table = table.select(
        [at for at, (key, cells) in columns if key != f"column {at + 1}" or not all(map(is_empty, cells))]
    )
    rows = rows_of_data(table)
    return table if rows is None else table.take(rows)


def read_batches(data: Data, request: Request, name: str = "data") -> Iterator[Table]:
    """The rows, a batch at a time. Each batch carries the head of the first, so that all are read alike."""
    where, filled = request.options.where, request.expect or None if request.filled is None else request.filled
    request = replace(request, expect=[*request.expect, *map(str, where or ())])
    if isinstance(data, str | os.PathLike):
        name = "standard input" if data == "-" else os.fsdecode(data)
        batches = _read_file(os.fsdecode(data), name, request)
    else:
        batches = iter(
            [replace(data, first_rows=None) if isinstance(data, Table) else read_frame(data, name, request.options)]
        )
    if where and not (isinstance(data, Table) and data.options.where == where):
        batches = matching(filter(len, batches), where)
    batches = (complete(batch, batch.columns if filled is None else filled, request.names) for batch in batches)
    head = None
    for batch in filter(len, batches):
        head = batch.head if head is None else head
        yield replace(batch, first_rows=head)
    if head is None:
        raise InputError(
            f"{name} has no rows of data{' that where and missing leave' * bool(where or request.options.missing)}"
        )


def _read_file(given: str, name: str, request: Request) -> Iterator[Table]:
    if "\0" in given or "\n" in given:
        raise InputError(f"{quote(given)} is not a file's name")
    if given == "-" and sys.stdin.isatty():
        raise InputError("'-' means standard input, but nothing is piped in")
    try:
        with contextlib.ExitStack() as scope:
            path = Path(given).expanduser()
            if given == "-" or not path.is_file():  # a pipe can be read only once
                path = _copy(sys.stdin.buffer if given == "-" else scope.enter_context(path.open("rb")), scope)
            if _signature(path).startswith(b"\x1f\x8b"):
                path = _copy(scope.enter_context(gzip.open(path)), scope)
            yield from _read_by_kind(path, name, request)
    except (OSError, EOFError, RuntimeError, zlib.error) as error:
        hint = "; download it first" if "://" in given else ""
        raise InputError(f"can't read {quote(name)}: {getattr(error, 'strerror', None) or error}{hint}") from None


def _read_by_kind(path: Path, name: str, request: Request) -> Iterator[Table]:
    def blocks() -> Iterator[bytes]:
        with path.open("rb") as stream:
            yield from utf8_blocks(stream, name)

    signature = _signature(path)
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, name, request)
    if request.options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {quote(request.options.sheet)}")
    if signature == b"PAR1":
        return tables.parquet.read_parquet(path, name, request)
    if signature == b"\x89HDF":
        return tables.netcdf.read_netcdf(path, name, request)
    if b"".join(next(blocks(), b"")[:1000].split()).startswith((b'{"', b"[{")):
        return read_records(blocks, name, request)
    return read_delimited(blocks(), name, request)


def _copy(stream: Any, scope: contextlib.ExitStack) -> Path:
    path = Path(scope.enter_context(tempfile.TemporaryDirectory(prefix="binomia-")), "copy")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)
