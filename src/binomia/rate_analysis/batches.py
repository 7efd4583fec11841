"""Fingerprints of the batches in a table of rates, so that none is added twice.

A table through time needs none, for its periods show what has been counted.
"""

import hashlib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from binomia.errors import InputError
from binomia.rate_analysis.running import Evidence, add_up
from binomia.tables.arrow import TEXT
from binomia.tables.cells import name_key, parse_label
from binomia.tables.grid import is_empty
from binomia.tables.table import Table
from binomia.tables.tallies import Tally
from binomia.tables.totals import labels_of_totals

FINGERPRINTS = "fingerprints"
OVERRIDE = "set the option repeated to add"

_ROWS_SAMPLED = 1000  # with the totals, these tell batches apart without a second pass over a large file
_NEEDS_NO_TIDYING = re.compile("[-0-9A-Za-z]*")
_MOST_CLOSING_TOTALS = 100
_MOST_IN_A_CELL = 1000  # which a spreadsheet can still hold


class Batch:
    """New data, watched as it is read for the batches `seen` before, which it may repeat or begin with.

    A fingerprint is "whole-length-opening". The first part knows the same rows in any order, and may stand alone.
    The others know them in their own order at the top of a longer table, without any totals that ended them.
    """

    def __init__(self, columns: Sequence[str], seen: Sequence[str]) -> None:
        self.seen, self._names = seen, list(map(name_key, columns))
        parts = (each.split("-") for each in seen)
        self._openings = {(int(each[1]), each[2]) for each in parts if len(each) == 3 and each[1].isdecimal()}
        self._rows = 0
        self._sums = np.zeros(2)
        self._sums_at: dict[int, Any] = {}
        self._head: list[list[str]] = []

    def watch(self, part: Tally) -> None:
        if not self._head:
            head = (_as_texts(cells.iloc[:_ROWS_SAMPLED]) for cells in part.table.head.cells)
            self._head = [[text for text in row if text is not None] for row in zip(*head, strict=True)]
        self._last, size, counts = part, len(part.table), (part.successes, part.trials)
        for length in {self._rows + size, *(length for length, _ in self._openings)}:
            if 0 < (rows := length - self._rows) <= size:
                self._sums_at[length] = self._sums + [each[:rows].sum(dtype=float) for each in counts]
        self._rows += size
        self._sums = self._sums_at[self._rows]

    def fingerprints(self, counted: Tally) -> list[str]:
        return list(dict.fromkeys([*self.seen, self._fingerprint(counted)]))

    def _fingerprint(self, counted: Tally) -> str:
        """Of the totals, and of the first rows in every column: a date is enough to set equal counts apart."""
        totals = [int(counted.successes.sum(dtype=float)), int(counted.trials.sum(dtype=float))]
        length, sums, last = self._rows, self._sums, self._last
        for row in range(len(last.table) - 1, max(0, len(last.table) - _MOST_CLOSING_TOTALS), -1):
            if sums[1] == totals[1] or not any(labels_of_totals(cells.iloc[[row]]) for cells in last.table.cells):
                break
            length, sums = length - 1, sums - [last.successes[row], last.trials[row]]
        return f"{_digest([*self._names, totals, sorted(self._head)])}-{length}-{self._opening(length, sums)}"

    def refuse_repeat(self, counted: Tally, counts: str) -> None:
        name, wholes = counted.table.name, {each.partition("-")[0] for each in self.seen}
        if self._fingerprint(counted).partition("-")[0] in wholes:
            raise InputError(
                f"{name} has already been added to previous; if it is a new batch all the same, {OVERRIDE}"
            )
        for length in sorted({length for length, _ in self._openings} & self._sums_at.keys(), reverse=True):
            if (sums := self._sums_at[length])[1] and (length, self._opening(length, sums)) in self._openings:
                raise InputError(
                    f"{name} begins with a batch of {length:,} row{'s' * (length > 1)} that has already been added to "
                    f"previous; give only the new rows, or leave previous out, or if all are new, {OVERRIDE}"
                )
        if counts in wholes:
            raise InputError(
                f"{name} has the very counts that previous began with, and previous doesn't say where those came from; "
                f"if it is a new batch, {OVERRIDE}"
            )

    def _opening(self, length: int, sums: Iterable[float]) -> str:
        return _digest([*self._names, list(map(int, sums)), self._head[:length]])[1:9]


def recorded(previous: object, table: Table) -> list[str]:
    """The fingerprints in an earlier result, as it was given and as it was read."""
    if FINGERPRINTS not in table.columns:
        return list(previous.attrs.get(FINGERPRINTS, ())) if isinstance(previous, pd.DataFrame) else []
    cells = table.raw(FINGERPRINTS).dropna().unique()
    return list(dict.fromkeys(itertools.chain.from_iterable(str(cell).split() for cell in cells)))


def of_counts(evidence: Evidence, names: dict[str, pd.Index]) -> str:
    """The fingerprint that stands in for those of a table saved without any."""
    total = add_up(evidence, max(map(len, names.values()), default=1))
    used = np.flatnonzero(total.trials)
    labels = [names[column][used].astype(str).tolist() for column in sorted(names)]
    return _digest(sorted(zip(*labels, total.successes[used].tolist(), total.trials[used].tolist(), strict=True)))


def with_fingerprints(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its fingerprints in a column, which any format keeps.

    They are dealt out over the rows: the whole list in each would grow as groups times batches.
    """
    if not (seen := table.attrs.get(FINGERPRINTS)):
        return table
    latest = np.array(seen[-_MOST_IN_A_CELL * len(table) :], object)
    hands = [" ".join(hand) for hand in np.array_split(latest, min(len(latest), len(table)))]
    return table.assign(**{FINGERPRINTS: np.resize(np.array(hands, object), len(table))})


def _as_texts(column: pd.Series) -> list[str | None]:
    """The cells, spelt alike whether they came from text or from a typed column. An empty one is None."""
    cells = np.asarray(column, object).tolist() if column.dtype == TEXT else column.tolist()
    if column.dtype == TEXT and not column.hasnans and all(cells) and _NEEDS_NO_TIDYING.fullmatch("".join(cells)):
        return cells
    return [
        None if is_empty(cell) else parse_label(cell).removesuffix(" 00:00:00").removesuffix(".0") for cell in cells
    ]


def _digest(parts: object) -> str:
    return "x" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]  # the letter keeps it from being a number
