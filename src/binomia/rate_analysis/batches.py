"""Fingerprints of the batches in a table of rates, so that none is added twice.

A table through time needs none, for its periods show what has been counted.
"""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from binomia.errors import InputError
from binomia.rate_analysis.running import Evidence, add_up
from binomia.tables.cells import name_key, parse_label
from binomia.tables.layout import filled
from binomia.tables.table import Table
from binomia.tables.tallies import Tally

FINGERPRINTS = "fingerprints"
OVERRIDE = "set the option repeated to add"

_ROWS_SAMPLED = 1000  # with the totals, these tell batches apart without a second pass over a large file
_MOST_IN_A_CELL = 2000  # which a spreadsheet can still hold


def fingerprint(counted: Tally, columns: Sequence[str]) -> str:
    """Of a batch's totals, and of its rows in every column: a date is enough to set equal counts apart."""
    rows = zip(*(cells.iloc[:_ROWS_SAMPLED].tolist() for cells in counted.table.head), strict=True)
    totals = [int(counted.successes.sum(dtype=float)), int(counted.trials.sum(dtype=float))]
    return _digest([*map(name_key, columns), totals, sorted(map(_as_texts, rows))])


def recorded(previous: object, table: Table) -> list[str]:
    """The fingerprints in an earlier result, as it was given and as it was read."""
    if FINGERPRINTS not in table.columns:
        return list(previous.attrs.get(FINGERPRINTS, ())) if isinstance(previous, pd.DataFrame) else []
    cells = table.raw(FINGERPRINTS).dropna().unique()
    return list(dict.fromkeys(itertools.chain.from_iterable(str(cell).split() for cell in cells)))


def refuse_repeat(name: str, seen: Sequence[str], batch: str, counts: str) -> None:
    if batch in seen:
        raise InputError(f"{name} has already been added to previous; if it is a new batch all the same, {OVERRIDE}")
    if counts in seen:
        raise InputError(
            f"{name} has the very counts that previous began with, and previous doesn't say where those came from; "
            f"if it is a new batch, {OVERRIDE}"
        )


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


def _as_texts(cells: Iterable[object]) -> list[str]:
    """A row, spelt alike whether it came from text or from typed columns."""
    texts = (parse_label(cell).removesuffix(" 00:00:00") for cell in filled(cells))
    return [text.removesuffix(".0") for text in texts]


def _digest(parts: object) -> str:
    return "x" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]  # the letter keeps it from being a number
