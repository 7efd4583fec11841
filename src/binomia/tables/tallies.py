"""Successes and trials from a table of any length, each row checked before any is added to another.

Rows that agree on their keys are merged as batches arrive, so memory follows the groups and not the rows. Keys are
converted only afterwards, because the whole of a column settles what its cells mean.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from binomia.errors import InputError, quote
from binomia.tables.arrow import TEXT, from_arrow, map_ahead
from binomia.tables.options import ReadOptions, Request, find_columns
from binomia.tables.reading import Data, read_batches
from binomia.tables.table import Table, factorize, join
from binomia.tables.totals import LEAST_TELLING, labels_of_totals, rows_of_data, without_coded_totals

_ROWS_HELD = 500_000
_MINUTES = r":[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?"
_CLOCK = rf"[T ](?:[01]?\d|2[0-3]){_MINUTES}(?: ?[AP]M)?$"
_CLOCK_WITH_OFFSET = rf"([T ]\d\d){_MINUTES}(Z|[+-]\d\d:?00)$"


@dataclass(frozen=True)
class Tally:
    """Counts for each row of `table`, which may stand for many rows of the data, and has the number of the first."""

    table: Table
    successes: NDArray[Any]
    trials: NDArray[Any]
    may_end_in_total: bool = False  # the last row, with no label to say so, is the sum of the others


def tally(
    data: Data,
    by: Sequence[str],
    options: ReadOptions,
    *,
    time: Sequence[str] = (),
    successes: str | None = None,
    trials: str | None = None,
    is_exposure: bool = False,
    by_day: str | None = None,
    watch: Callable[[Tally], object] = lambda _: None,
) -> Tally:
    """Count the rows that aren't totals. Without `trials` each is one trial, and without `successes` too, a success.

    With `is_exposure`, `trials` holds amounts such as person-years, which need not be whole or bound the successes.
    `by_day` is the key, if any, whose time of day doesn't matter. `watch` is shown each batch before it is merged.
    """
    keys = [*by, *time]
    named = [*keys, *(column for column in (successes, trials) if column is not None)]
    # Among single cases, a total has no time or outcome, and is refused.
    totals_anywhere = bool(trials) or options.totals == "drop"
    by_day = None if options.zone else by_day
    merged = _Merger(keys, named, by_day, totals_anywhere)

    def counted(numbered: tuple[int, Table]) -> tuple[Tally, Tally]:
        number, batch = numbered
        find_columns(batch.columns, named, batch.name)
        part = Tally(batch, *_counts(batch, successes, trials, is_exposure))
        return part, merged(part) if number else part  # the first may be all there is

    batches = read_batches(data, Request(named, options, only_expected=True, names=by))
    if successes and trials:
        batches = without_coded_totals(batches, keys, [successes, trials])
    parts: list[Tally] = []
    for part, short in map_ahead(counted, enumerate(batches)):
        watch(part)
        parts.append(short)
        if sum(len(each.trials) for each in parts[1:]) > _ROWS_HELD + len(parts[0].table):
            parts = [merged.together(parts)]
    is_one_batch = part is short
    is_text_time = by_day and part.table.raw(by_day).dtype.kind == "O"  # merging leaves far fewer to parse
    whole = merged.together(parts) if is_text_time or not is_one_batch else part
    table, hits, tries = whole.table, whole.successes, whole.trials
    amounts = [hits, tries] if trials else []  # single cases add up by chance
    if (kept := rows_of_data(table, amounts, None if totals_anywhere else keys)) is not None:
        if not len(kept):
            raise InputError(f"{table.name} has no rows of data")
        return Tally(table.take(kept), hits[kept], tries[kept])
    last_hits, last_tries, is_long = part.successes[-1], part.trials[-1], len(part.table) > 2 or not is_one_batch
    is_telling = options.totals != "keep" and is_long and last_hits > 0 and last_tries >= LEAST_TELLING
    is_sum = 2 * last_hits == hits.sum() and math.isclose(2 * last_tries, tries.sum(), rel_tol=1e-13)
    return replace(whole, may_end_in_total=is_telling and is_sum)


@dataclass(frozen=True)
class _Merger:
    """Adds up the rows that agree on their keys, and on any label of a total. No other column is kept."""

    keys: Sequence[str]
    named: Sequence[str]  # the keys, and the columns of counts
    by_day: str | None
    totals_anywhere: bool

    def __call__(self, part: Tally) -> Tally:
        table = part.table
        alike = {
            table.position(key): _days(table.raw(key)) if key == self.by_day else table.raw(key) for key in self.keys
        }
        used = {table.find(column) for column in self.named if column in table}
        for column, at in table.named_once.items() if self.totals_anywhere else ():
            if column not in used and (labels := labels_of_totals(table.cells[at])):
                alike[at] = table.cells[at].where(table.cells[at].isin(labels))
        kept = {*alike, table.position(self.named[0])}
        return _merge(replace(part, table=table.select(sorted(kept))), list(alike.values()))

    def together(self, parts: list[Tally]) -> Tally:
        """Only the first of the parts may be unmerged."""
        first = self(parts[0])
        return self(_join([first, *parts[1:]])) if parts[1:] else first


def _counts(
    table: Table, successes: str | None, trials: str | None, is_exposure: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    if successes is None or trials is None:
        ones = np.broadcast_to(np.int64(1), len(table))
        return ones if successes is None else table.flags(successes), ones
    if is_exposure:
        hits, amounts = table.counts(successes), table.numbers(trials)
        table.refuse(amounts < 0, trials, "is negative, which an exposure can't be")
        table.refuse((amounts == 0) & (hits > 0), trials, "leaves no exposure for the row's events")
        return hits, amounts
    hits, tries = table.counts(successes), table.counts(trials)
    if (excess := hits > tries).any():
        row = int(excess.argmax())
        raise table.error(row, successes, f"is more than the {tries[row]:,} trials in {quote(table.find(trials))}")
    return hits, tries


def _join(parts: list[Tally]) -> Tally:
    hits, tries = np.concatenate([part.successes for part in parts]), np.concatenate([part.trials for part in parts])
    columns = sorted({column for part in parts for column in part.table.columns}, key=parts[0].table.head.position)
    return Tally(join([_with_columns(part.table, columns) for part in parts]), hits, tries)


def _with_columns(table: Table, columns: list[str]) -> Table:
    """A column that only marks totals was left out of the batches that have none."""
    cells = [table.raw(each) if each in table.columns else pd.Series("", table.rows, TEXT) for each in columns]
    return replace(table, columns=columns, cells=cells)


def _merge(part: Tally, keys: list[pd.Series]) -> Tally:
    """One row for each set of rows that agree on the `keys`."""
    group = np.zeros(size := len(part.table), np.intp)
    for at, (codes, distinct) in enumerate(map(factorize, keys)):
        group = pd.factorize(group * (len(distinct) + 1) + codes)[0] if at else codes + 1
    firsts = np.full(group.max() + 1, size)
    np.minimum.at(firsts, group, np.arange(size))
    firsts = np.sort(firsts[firsts < size])
    hits, tries = (np.bincount(group, counts)[group[firsts]] for counts in (part.successes, part.trials))
    return Tally(part.table.take(firsts), hits, tries)


def _days(times: pd.Series) -> pd.Series:
    """A value that is shared only by times on one day. With an offset, the hour tells whether that is in doubt."""
    if times.dtype.kind == "M":
        return times.dt.tz_localize(None).dt.floor("h" if times.dt.tz else "D")
    if not isinstance(times.dtype, pd.StringDtype) or ":" not in str(times.iloc[[0, -1]].tolist()):
        return times
    with contextlib.suppress(pa.ArrowInvalid):  # it takes no offsets or blanks
        return _days(from_arrow(pa.array(times).cast(pa.timestamp("us"))))
    times = times.astype(TEXT).str.replace(_CLOCK, " 0:00", regex=True)
    return times.str.replace(_CLOCK_WITH_OFFSET, r"\1\2", regex=True)
