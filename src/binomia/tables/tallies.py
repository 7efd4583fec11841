"""Successes and trials from a table of any length, each row checked before any is added to another.

Rows that agree on their keys are merged as batches arrive, so memory follows the groups and not the rows. Keys are
converted only afterwards, because the whole of a column settles what its cells mean.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.errors import InputError, quote
from binomia.tables.cells import may_be_total, may_hold_total
from binomia.tables.options import ReadOptions, Request, find_columns
from binomia.tables.reading import Data, read_batches
from binomia.tables.table import Table, factorize, join
from binomia.tables.totals import rows_of_data

_LEAST_TELLING_TOTAL = 10  # smaller counts add up by chance
_ROWS_HELD = 500_000
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ]([01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(Z|[+-]\d\d:?00)?")


@dataclass(frozen=True)
class Tally:
    """Counts for each row of `table`, which may stand for many rows of the data, and has the number of the first."""

    table: Table
    successes: NDArray[Any]
    trials: NDArray[Any]
    may_end_in_total: bool = False  # the last row, with no label to say so, is the sum of the others


def tally(
    data: Data,
    keys: Sequence[str],
    options: ReadOptions,
    *,
    successes: str | None = None,
    trials: str | None = None,
    by_day: str | None = None,
) -> Tally:
    """Count the rows that aren't totals. Without `trials` each is one trial, and without `successes` too, a success.

    `by_day` is the key, if any, whose time of day doesn't matter.
    """
    named = [*keys, *(column for column in (successes, trials) if column is not None)]
    # Among single cases, a total has no time or outcome, and is refused.
    request = Request(named, options, only_expected=True, totals_anywhere=bool(trials) or options.totals == "drop")
    parts: list[Tally] = []
    rows = 0
    for batch in read_batches(data, request):
        positions = find_columns(batch.columns, named, batch.name)
        if parts:
            parts[-1] = _merge(parts[-1], positions, len(keys), by_day, request)
        if sum(len(part.table) for part in parts[1:]) > _ROWS_HELD + sum(len(part.table) for part in parts[:1]):
            parts = [_merge(_join(parts), positions, len(keys), by_day, request)]
        parts.append(Tally(batch, *_counts(batch, successes, trials)))
        rows += len(batch)
    last = parts[-1].successes[-1], parts[-1].trials[-1]
    if by_day is not None and parts[-1].table.raw(by_day).dtype.kind == "O":  # which leaves far fewer times to parse
        parts[-1] = _merge(parts[-1], positions, len(keys), by_day, request)
    whole = _join(parts)
    table, hits, tries = whole.table, whole.successes, whole.trials
    amounts = [hits, tries] if trials else []  # single cases add up by chance
    if (kept := rows_of_data(table, amounts, keys=keys, keys_only=not request.totals_anywhere)) is not None:
        if not len(kept):
            raise InputError(f"{table.name} has no rows of data")
        return Tally(table.take(kept), hits[kept], tries[kept])
    is_telling = options.totals != "keep" and rows > 2 and last[0] > 0 and last[1] >= _LEAST_TELLING_TOTAL
    return replace(whole, may_end_in_total=is_telling and (2 * last[0], 2 * last[1]) == (hits.sum(), tries.sum()))


def _counts(table: Table, successes: str | None, trials: str | None) -> tuple[NDArray[Any], NDArray[Any]]:
    if successes is None or trials is None:
        ones = np.broadcast_to(np.int64(1), len(table))
        return ones if successes is None else table.flags(successes), ones
    hits, tries = table.counts(successes), table.counts(trials)
    if (excess := hits > tries).any():
        row = int(excess.argmax())
        raise table.error(row, successes, f"is more than the {tries[row]:,} trials in {quote(table.find(trials))}")
    return hits, tries


def _join(parts: list[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    hits, tries = np.concatenate([part.successes for part in parts]), np.concatenate([part.trials for part in parts])
    return Tally(join([part.table for part in parts]), hits, tries)


def _merge(part: Tally, positions: list[int], keys: int, by_day: str | None, request: Request) -> Tally:
    """One row for each set of rows that agree on the first `keys` of the `positions`, and on any label of a total."""
    table, size = part.table, len(part.table)
    group, groups = np.zeros(size, np.intp), 1
    for at, stored in enumerate(table.cells):
        if at in positions[:keys]:
            is_time = by_day is not None and table.columns[at] == table.find(by_day) and not table.options.zone
            codes, distinct = factorize(stored)
            alike = _same_day(distinct) if is_time else np.arange(len(distinct))
        elif request.totals_anywhere and at not in positions and stored.dtype.kind == "O":
            codes, distinct = factorize(stored)
            if not may_hold_total(cells := distinct.tolist()):
                continue
            alike = np.where([may_be_total(cell) for cell in cells], np.arange(len(cells)), -1)
        else:
            continue
        codes = np.append(alike + 1, 0).take(codes)
        group, groups = codes if groups == 1 else group * (len(alike) + 1) + codes, groups * (len(alike) + 1)
        if groups > size + 1:
            group, groups = pd.factorize(group)[0], size
    firsts = np.full(groups, size)
    np.minimum.at(firsts, group, np.arange(size))
    firsts = np.sort(firsts[firsts < size])
    hits, tries = (np.bincount(group, counts)[group[firsts]] for counts in (part.successes, part.trials))
    return Tally(table.take(firsts), hits, tries)


def _same_day(times: pd.Index) -> NDArray[np.intp]:
    """A code that is shared only by times on one day. With an offset, the hour tells whether that is in doubt."""
    if times.dtype.kind == "M":
        return pd.factorize(times.tz_localize(None).floor("h" if times.tz else "D"))[0]
    texts = times.tolist()
    found = (isinstance(text, str) and _ISO_TIME.fullmatch(text) for text in texts)
    days = [
        (f"{iso[1]} {iso[2]} {iso[3]}" if iso[3] else iso[1]) if iso else text
        for iso, text in zip(found, texts, strict=True)
    ]
    return pd.factorize(np.array(days, object))[0]
