"""Rows that add up other rows, and so must not be counted again."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.errors import InputError
from binomia.tables.arrow import is_spelt_within
from binomia.tables.table import Table, factorize

Rows = NDArray[np.bool_]

_TOTAL = r"(.* |sub-?)?totals?( ?\(.*\))?:?|(sum|summe|gesamt|insgesamt|totale|totaal|合计|合計):?"
_PERHAPS = "all|overall|combined"  # as often a group of its own, so a total only where it adds up


def rows_of_data(
    table: Table, amounts: Sequence[NDArray[Any]] | None = None, within: Collection[str] | None = None
) -> NDArray[np.intp] | None:
    """The rows to keep, or None for all of them.

    Rows labelled as totals are left out if they do add up the others in each of the `amounts` (by default, in any
    column). Otherwise they are refused, unless the option `totals` says what they are.
    """
    if table.options.totals == "keep":
        return None
    keep, namesakes = np.ones(len(table), bool), Counter(table.columns)
    for column in table.columns if within is None else within:
        if namesakes[column] > 1 or not (labels := labels_of_totals(table.raw(column))):
            continue
        marked = table.raw(column).isin(labels).to_numpy() & keep
        certain = table.raw(column).isin([each for each in labels if re.search(_TOTAL, each, re.I)]).to_numpy() & keep
        if not marked.any():
            continue
        others = keep & ~marked
        has_parts = others.sum() >= marked.sum() * (1 if certain.any() else 2)
        if table.options.totals == "drop" or (has_parts and _adds_up(table, marked, others, amounts)):
            keep &= ~marked
        else:
            rule = "looks like a total, but the other rows don't add up to it; set the option totals to drop or keep"
            table.refuse(certain, column, rule)
    return None if keep.all() else np.flatnonzero(keep)


def labels_of_totals(stored: pd.Series) -> list[str]:
    """The distinct cells that may label a row as a total."""
    if stored.dtype.kind != "O":
        return []
    if getattr(stored.dtype, "storage", None) != "pyarrow":
        cells = factorize(stored)[1].tolist()
        stored = [cell.encode(errors="replace") for cell in cells if isinstance(cell, str)]
    if is_spelt_within(texts := pa.array(stored, pa.large_string()), " ", "@"):  # numbers and dates
        return []
    distinct = pc.unique(texts)
    pattern = f"(?i)^({_TOTAL}|{_PERHAPS})$"
    return distinct.filter(pc.match_substring_regex(pc.utf8_trim_whitespace(distinct), pattern)).to_pylist()


def _adds_up(table: Table, marked: Rows, others: Rows, amounts: Sequence[NDArray[Any]] | None) -> bool:
    def is_sum(amount: NDArray[Any]) -> bool:
        total, rest = np.nansum(amount[marked]), np.nansum(amount[others])
        levels = (1, 2) if marked.sum() > 2 else (1,)  # subtotals and a grand total count each row twice
        return any(abs(total - level * rest) <= 1e-9 * rest for level in levels)

    if amounts is not None:
        return bool(amounts) and all(map(is_sum, amounts))
    # A column such as the year is the same in a total as in the one row above it, which proves nothing.
    return any(
        is_sum(amount) and np.nansum(amount[marked]) > np.nanmax(amount[others], initial=0)
        for amount in _numeric_columns(table)
    )


def _numeric_columns(table: Table) -> Iterator[Floats]:
    for column in table.columns:
        with contextlib.suppress(InputError):
            yield table.numbers(column, blanks=True)
