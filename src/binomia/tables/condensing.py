"""Adding up a large file as it is read, so that memory follows the groups and not the rows.

SQL only adds counts that are plain whole numbers, with no more successes than trials. Any other cell is carried along
like a key, for the strict parser to convert or refuse. Nothing here needs pandas, which can be imported meanwhile.
"""

import contextlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.errors import InputError
from binomia.tables.cells import TOTAL_FRAGMENTS, may_hold_total
from binomia.tables.layout import is_empty
from binomia.tables.options import ReadOptions, find_columns
from binomia.tables.scans import Scan
from binomia.tables.sources import Source, open_file


@dataclass(frozen=True)
class Wanted:
    """The columns to count. Without `trials` each row is one trial, and without `successes` too, a success."""

    keys: Sequence[str]
    successes: str | None
    trials: str | None
    options: ReadOptions
    by_day: str | None = None  # the key, if any, whose time of day doesn't matter

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *(column for column in (self.successes, self.trials) if column is not None)]

    @property
    def may_have_totals(self) -> bool:
        """Whether to look beyond the keys. Among single cases, a total has no time or outcome, and is refused."""
        return self.trials is not None or self.options.totals == "drop"


@dataclass(frozen=True)
class Condensed:
    """Rows that each stand for `merged` rows of the file. Counts that are in the `sums` have 0 for their cell."""

    positions: list[int]
    cells: list[NDArray[Any]]
    merged: Floats
    sums: list[Floats]
    locate: Callable[[int], object]


@dataclass(frozen=True)
class Reading:
    """Data whose reading has begun: a frame, an open file, or a large file that another thread is condensing."""

    data: Any
    wanted: Wanted
    _scanning: "Future[Condensed] | None" = None

    def wait(self) -> Condensed | None:
        try:
            return None if self._scanning is None else self._scanning.result()
        except KeyboardInterrupt:
            self.data.scan.connection.interrupt()
            raise


def begin_reading(data: Any, wanted: Wanted) -> Reading:
    if not isinstance(data, str | os.PathLike):
        return Reading(data, wanted)
    source = open_file(os.fsdecode(data), wanted.columns, wanted.options.sheet)
    if source.scan is None:
        return Reading(source, wanted)
    positions = find_columns(source.names, wanted.columns, source.name)
    source.scan.connection  # noqa: B018 (two threads must not import at once)
    worker = ThreadPoolExecutor(1)
    scanning = worker.submit(_condense, source, source.scan, wanted, positions)
    worker.shutdown(wait=False)
    return Reading(source, wanted, scanning)


def _condense(source: Source, scan: Scan, wanted: Wanted, positions: list[int]) -> Condensed:
    sample = zip(*(cells for _, cells in source.rows), strict=True) if wanted.may_have_totals else ()
    marked = [at for at, cells in enumerate(sample) if at not in positions and may_hold_total(cells)]
    keys = [
        f"CASE WHEN regexp_matches(c{at}::VARCHAR, '(?i){'|'.join(TOTAL_FRAGMENTS)}') THEN c{at} END" for at in marked
    ]
    for name, at in zip(wanted.columns[: -2 if wanted.trials else None], positions, strict=False):
        keys.append(_day(scan, at) if name == wanted.by_day else scan.cell(at))
    plain, cells, sums, found = "true", keys, ["count(*)::DOUBLE"], None
    if wanted.trials:
        counted = positions[-2:]
        found = _condense_if_all_plain(scan, keys, counted)
        values = [f"TRY_CAST(c{at} AS DOUBLE)" for at in counted]
        plain = " AND ".join([_in_order(*values), *(f"NOT contains(c{at}, '.000')" for at in _texts(scan, counted))])
        cells = [*keys, *(f"CASE WHEN plain THEN '0' ELSE c{at}::VARCHAR END" for at in counted)]
        sums += [f"sum(CASE WHEN plain THEN {value} ELSE 0 END)" for value in values]
    rows = f"(SELECT *, coalesce({plain}, false) AS plain FROM source)"
    if found is None:
        select = f"SELECT {', '.join(cells + sums)} FROM {rows}"
        found = scan.query(f"{select} GROUP BY ALL ORDER BY ALL")
        if any(map(is_empty, set(found[len(cells) - 1].tolist()))):  # only now is it worth reading every column
            found = scan.query(f"{select} WHERE {scan.is_filled} GROUP BY ALL ORDER BY ALL")

    def locate(row: int) -> object:
        numbered = f"(SELECT *, row_number() OVER () - 1 AS position FROM {rows} WHERE {scan.is_filled})"
        same = " AND ".join(f"({cell}) IS NOT DISTINCT FROM $v{at}" for at, cell in enumerate(cells))
        sought = {f"v{at}": _python(found[at][row : row + 1]) for at in range(len(cells))}
        (first,) = scan.query(f"SELECT position FROM {numbered} WHERE {same} LIMIT 1", sought)
        return scan.row_number(int(first[0])) if len(first) else "unknown"

    return Condensed(marked + positions, found[: len(cells)], found[len(cells)], found[len(cells) + 1 :], locate)


def _condense_if_all_plain(scan: Scan, keys: list[str], counted: list[int]) -> list[NDArray[Any]] | None:
    """The same at twice the speed, reading counts straight into numbers, or None at the first that isn't plain."""
    parameters: dict[str, object] = {}
    if _texts(scan, counted):
        if not scan.reader.startswith("read_csv") or _contains(scan, b".000"):  # 1.000 may be a thousand
            return None
        parameters["columns"] = {f"c{at}": "DOUBLE" if at in counted else "VARCHAR" for at in range(len(scan.types))}
    hits, tries = (f"c{at}::DOUBLE" for at in counted)
    with contextlib.suppress(InputError):
        *cells, successes, trials = scan.query(
            f"SELECT {', '.join([*keys, f'sum({hits})', f'sum({tries})'])} FROM source "
            f"WHERE CASE WHEN {_in_order(hits, tries)} THEN true ELSE error('not plain') END GROUP BY ALL ORDER BY ALL",
            parameters,
            may_mend=False,
        )
        zeros = np.zeros(len(trials), np.int64)
        return [*cells, zeros, zeros, zeros, successes, trials] if trials.dtype != object else None
    return None


def _in_order(hits: str, tries: str) -> str:
    is_whole = f"{hits} = floor({hits}) AND {tries} = floor({tries})"
    return f"0 <= {hits} AND {hits} <= {tries} AND {tries} <= {MAX_COUNT} AND {is_whole}"


def _texts(scan: Scan, columns: list[int]) -> list[int]:
    return [at for at in columns if scan.types[at] == "VARCHAR"]


def _day(scan: Scan, column: int) -> str:
    """The SQL for a time, without the clock if it is in ISO form, so that a day's rows merge."""
    cell = scan.cell(column)
    if scan.types[column] != "VARCHAR":
        return f"{cell}::DATE" if scan.types[column].startswith("TIMESTAMP") else cell
    is_iso = f"strlen({cell}) > 10 AND {cell} LIKE '____-__-__%' AND TRY_CAST({cell} AS TIMESTAMP) IS NOT NULL"
    return f"CASE WHEN {is_iso} THEN {cell}[:10] ELSE {cell} END"


def _contains(scan: Scan, sought: bytes) -> bool:
    block = bytearray(1 << 22)
    with scan.path.open("rb", buffering=0) as stream:
        for start in range(0, scan.path.stat().st_size, len(block) - len(sought)):
            stream.seek(start)
            size = stream.readinto(block)
            if (first := block.find(sought[:1], 0, size)) >= 0 and block.find(sought, first, size) >= 0:
                return True
    return False


def _python(cell: NDArray[Any]) -> object:
    return (cell.astype("M8[us]") if cell.dtype.kind == "M" else cell).item()
