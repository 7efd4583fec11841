"""Rows that add up other rows, and so must not be counted again."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.errors import InputError
from binomia.tables.cells import is_total, may_be_total, may_hold_total
from binomia.tables.table import Table

Rows = NDArray[np.bool_]

_ROWS_AT_EACH_END = 5000


def rows_of_data(
    table: Table,
    amounts: Sequence[NDArray[Any]] | None = None,
    *,
    keys: Collection[str] = (),
    keys_only: bool = False,
) -> NDArray[np.intp] | None:
    """The rows to keep, or None for all of them.

    Rows labelled as totals are left out if they do add up the others in each of the `amounts` (by default, in any
    column). Otherwise they are refused, unless the option `totals` says what they are. The `keys` are searched
    throughout; other columns of a long table, unless they hold categories, only if a total shows near either end.
    """
    if table.options.totals == "keep":
        return None
    keep, searched = np.ones(len(table), bool), [table.find(key) for key in keys]
    namesakes = Counter(table.columns)
    for column, stored in zip(table.columns, table.cells, strict=True):
        if stored.dtype.kind != "O" or namesakes[column] > 1:
            continue
        if column not in searched and (keys_only or not may_hold_total(_candidates(stored))):
            continue
        codes, distinct = table.factors(column)
        if not may_hold_total(cells := [*distinct.tolist(), None]):
            continue
        certain = np.array([is_total(cell) for cell in cells])[codes] & keep
        marked = np.array([may_be_total(cell) for cell in cells])[codes] & keep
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


def _candidates(stored: pd.Series) -> list[object]:
    if isinstance(stored.dtype, pd.CategoricalDtype):
        return stored.cat.categories.tolist()
    if len(stored) > 2 * _ROWS_AT_EACH_END:
        stored = stored.iloc[np.arange(-_ROWS_AT_EACH_END, _ROWS_AT_EACH_END)]
    return np.asarray(stored, object).tolist()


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
