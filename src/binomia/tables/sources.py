"""Each kind of file, opened as far as its column names and a sample of its rows."""

import csv
import gzip
import itertools
import json
import math
import os
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from binomia.errors import InputError, quote, unknown_name
from binomia.tables import delimited
from binomia.tables.layout import ROWS_SEARCHED, Layout, Row, body, filled, find_layout, without_footnotes
from binomia.tables.scans import Scan

HELD_BYTES = 1 << 18  # a file up to this size is read faster than DuckDB starts
MOST_COLUMNS = 16_384  # as in Excel
MOST_WORKBOOK_BYTES = 10**9  # unpacked: a full sheet of about 25 columns
MOST_SHEET_CELLS = 30_000_000

_ROWS_SAMPLED = 2000
_ENDING = 4096  # characters
_READ_CSV = (
    "read_csv($path, columns=$columns, delim=$separator, skip=$skip, null_padding=$pad, header=false, "
    "auto_detect=false, quote='\"', escape='\"', compression='none', hive_partitioning=false, buffer_size=8388608)"
)


@dataclass
class Source:
    name: str
    columns: list[str]  # "" where a column has no name
    rows: list[Row]  # all of them or, if there is a scan, some from each end
    scan: Scan | None = None
    separator: str | None = None  # None where the format stores numbers as numbers

    def __post_init__(self) -> None:
        if len(self.columns) > MOST_COLUMNS:
            raise InputError(f"{self.name} has {len(self.columns):,} columns; the most is {MOST_COLUMNS:,}")

    @property
    def names(self) -> list[str]:
        return [name or f"column {at}" for at, name in enumerate(self.columns, start=1)]


class _Scratch:
    """A temporary file that lasts as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="binomia-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


def open_file(given: str, expect: Sequence[str], sheet: str | None) -> Source:
    """Open a file of any kind, which is told by its contents."""
    name = "standard input" if given == "-" else given
    if "\0" in given or "\n" in given:
        raise InputError(f"{quote(given)} is not a file's name")
    try:
        path, copies = Path(given).expanduser(), []
        if given == "-" and sys.stdin.isatty():
            raise InputError("'-' means standard input, but nothing is piped in")
        if given == "-":
            copies.append(_copy(sys.stdin.buffer))
        elif not path.is_file():  # a pipe can be read only once
            with path.open("rb") as stream:
                copies.append(_copy(stream))
        path = copies[-1].path if copies else path
        if _read(path, 0, 2) == b"\x1f\x8b":
            with gzip.open(path) as unpacked:
                copies.append(_copy(unpacked))
            path = copies[-1].path
        source = _open_by_kind(path, name, expect, sheet)
    except (OSError, EOFError, RuntimeError) as error:
        hint = "; download it first" if "://" in given else ""
        raise InputError(f"can't read {quote(name)}: {getattr(error, 'strerror', None) or error}{hint}") from None
    if source.scan:
        source.scan.keep_alive += copies
    return source


def _open_by_kind(path: Path, name: str, expect: Sequence[str], sheet: str | None) -> Source:
    head, is_large = _read(path, 0, HELD_BYTES), path.stat().st_size > HELD_BYTES
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _open_workbook(path, name, expect, sheet)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {quote(sheet)}")
    if head.startswith(b"PAR1"):
        return _open_parquet(path, name)
    if head.startswith(b"\x89HDF"):
        return _open_netcdf(path, name)
    if is_large:
        head = head[: _line_break(head.rfind(b"\n"))] or path.read_bytes()
    text = delimited.decode(head, name)
    start = "".join(text[:1000].split())
    if start.startswith(('{"', "[{")):
        return _open_json(path, name, text, is_large)
    return _open_delimited(path, name, text, head if is_large else None, expect)


def _ending(path: Path, head: bytes, name: str) -> str:
    """The last lines of a large file that begins with `head`."""
    tail = _read(path, max(0, path.stat().st_size // 4 * 4 - 4 * _ENDING), 5 * _ENDING)
    return delimited.decode(head + tail[_line_break(tail.find(b"\n")) :], name)[-_ENDING:]


def _line_break(newline: int) -> int:
    """Whichever side of a newline's byte is even, where no encoding is in the middle of a character."""
    return newline + newline % 2


def _open_delimited(path: Path, name: str, text: str, head: bytes | None, expect: Sequence[str]) -> Source:
    """`text` is the whole file or, if that is large, its `head`."""
    separator = delimited.find_separator(text, named_csv=name.lower().endswith(".csv"))
    first = list(itertools.islice(delimited.split_rows(text, separator, None), ROWS_SEARCHED))
    layout = find_layout(first, expect)

    def rows_of(text: str) -> Iterator[Row]:
        rows = delimited.split_rows(text, separator, name)
        return body(rows, layout, name, may_be_short=separator != delimited.SPACES)

    def all_rows() -> Iterator[Row]:
        return rows_of(delimited.decode(path.read_bytes(), name))

    def row_number(index: int) -> int:
        return next(itertools.islice(all_rows(), index, None), (index + layout.first_row,))[0]

    def scan_of(path: Path, separator: str, skip: int, *, pad: bool = False, **more: Any) -> Scan:
        columns = {f"c{at}": "VARCHAR" for at in range(len(layout.names))}
        parameters = {"columns": columns, "separator": separator, "skip": skip, "pad": pad}
        return Scan(name, _READ_CSV, path, parameters, list(columns.values()), row_number, **more)

    def clean_copy() -> Scan:
        copy = _Scratch()
        with copy.path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(cells for _, cells in all_rows())
        return scan_of(copy.path, ",", 0, keep_alive=[copy])

    def quick_copy() -> Scan:
        """The text as it is, in the one encoding that DuckDB reads, with short rows allowed."""
        copy, whole = _Scratch(), delimited.decode(path.read_bytes(), name)
        copy.path.write_text(whole, encoding="utf-8", newline="")
        pad = "\n# " not in whole  # or a comment would pass for a short row
        return scan_of(copy.path, separator, layout.first_row - 1, pad=pad, mend=clean_copy, keep_alive=[copy])

    if head is None or not layout.names:
        return Source(name, layout.names, list(rows_of(text)), None, separator)
    ending = list(delimited.split_rows(_ending(path, head, name), separator, None))
    unnoted = list(without_footnotes(ending))
    last = [row for row in unnoted if len(row[1]) == len(layout.names)][1:]
    sample = [*itertools.islice(rows_of(text), _ROWS_SAMPLED), *last]
    preamble = "".join(text[:100_000].splitlines(keepends=True)[: layout.first_row - 1])
    is_spaced = separator == delimited.SPACES or f'{separator} "' in text
    if is_spaced or unnoted != ending or any(line.count('"') % 2 for line in preamble.splitlines()):
        scan = clean_copy()
    elif head.endswith(text.encode()):  # DuckDB will see the same text
        scan = scan_of(path, separator, layout.first_row - 1, mend=quick_copy)
    else:
        scan = quick_copy()
    return Source(name, layout.names, sample, scan, separator)


def _open_workbook(path: Path, name: str, expect: Sequence[str], sheet: str | None) -> Source:
    import python_calamine as calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as parts:
                _limit(name, sum(part.file_size for part in parts.infolist()), MOST_WORKBOOK_BYTES, "bytes unpacked")
        with path.open("rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown_name("sheet", sheet, book.sheet_names, place=name)
        visible = [
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets: dict[str, tuple[list[Row], Layout]] = {}
        for title in visible if sheet is None else [sheet]:
            page = book.get_sheet_by_name(title, load_merged_cells=False)
            cells_spanned = math.prod(last + 1 for last in page.end or ())
            _limit(f"{name}, sheet {quote(title)},", cells_spanned, MOST_SHEET_CELLS, "cells up to its last")
            grid = page.to_python(skip_empty_area=False)
            rows: list[Row] = [(number, cells) for number, cells in enumerate(grid, start=1) if filled(cells)]
            sheets[title] = rows, find_layout(rows[:ROWS_SEARCHED], expect)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"can't read {name} as a workbook: {error}") from None
    merits = {
        title: (layout.matches, min(len(filled(layout.names)), 2), bool(rows))
        for title, (rows, layout) in sheets.items()
    }
    best = [title for title, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        raise InputError(f"{name}: set the option sheet to one of {', '.join(map(quote, best or book.sheet_names))}")
    rows, layout = sheets[best[0]]
    name = name if len(book.sheet_names) == 1 else f"{name}, sheet {quote(best[0])}"
    return Source(name, layout.names, list(body(rows, layout, name)))


def _limit(place: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(f"{place} has {size:,} {unit}, and the most is {most:,}; save the table as CSV")


def _open_parquet(path: Path, name: str) -> Source:
    scan = Scan(name, "read_parquet($path, hive_partitioning=false)", path, {}, [])
    columns, scan.types = (cells.tolist() for cells in scan.run(f"DESCRIBE FROM {scan.reader}")[:2])
    ((length,),) = scan.query("SELECT count(*) FROM source")
    skip = max(0, length - _ROWS_SAMPLED)
    sample = (cells.astype("M8[us]") if cells.dtype.kind == "M" else cells for cells in scan.load(skip=skip))
    rows: list[Row] = list(enumerate(zip(*(cells.tolist() for cells in sample), strict=True), start=skip + 1))
    return Source(name, columns, rows, scan if skip else None)


def _open_netcdf(path: Path, name: str) -> Source:
    """A table as `write_table` saves it, with a variable for each column."""
    import xarray as xr

    dates = xr.coders.CFDatetimeCoder(time_unit="s")  # or finer if need be; nanoseconds begin in 1677
    dataset = xr.load_dataset(path, engine="h5netcdf", phony_dims="sort", decode_times=dates)
    if len(dataset.sizes) != 1:
        raise InputError(f"{name} is not a table: it has {len(dataset.sizes)} dimensions, where a table has one")
    frame = dataset.to_dataframe().reset_index(drop=not dataset.coords)
    return Source(name, list(map(str, frame.columns)), list(enumerate(frame.itertuples(index=False), start=1)))


def _open_json(path: Path, name: str, text: str, is_large: bool) -> Source:
    is_lines = text.lstrip().startswith("{")
    if is_lines:
        lines = ((number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip())
        records = [(number, _parse_json(line, f"{name}, row {number}")) for number, line in lines]
    else:
        records = list(enumerate(_parse_json(delimited.decode(path.read_bytes(), name), name), start=1))
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {number}: {quote(record)} is not an object with a key for each column")
    source = Source(name, list(dict.fromkeys(itertools.chain.from_iterable(record for _, record in records))), [])
    source.rows = [(number, list(_json_cells(record, source.columns))) for number, record in records]
    if is_lines and is_large:
        reader = "read_json($path, columns=$columns, format='newline_delimited', hive_partitioning=false)"
        types = dict.fromkeys(source.columns, "VARCHAR")
        source.scan = Scan(name, reader, path, {"columns": types}, list(types.values()))
    return source


def _parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not JSON, as a list of objects or an object on each line ({error})") from None


def _json_cells(record: dict[str, object], columns: Iterable[str]) -> Iterator[object]:
    return (str(cell) if isinstance(cell, list | dict) else cell for cell in map(record.get, columns))


def _copy(stream: IO[bytes] | gzip.GzipFile) -> _Scratch:
    copy = _Scratch()
    with copy.path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy


def _read(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(start)
        return stream.read(size)
