"""Rows that add up other rows, and so must not be counted again."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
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

LEAST_TELLING = 10  # smaller counts add up by chance

_TOTAL = r"(.* |sub-?)?totals?( ?\(.*\))?:?|(sum|summe|gesamt|insgesamt|totale|totaal|合计|合計):?"
_PERHAPS = "all|overall|combined"  # as often a group of its own, so a total only where it adds up
_COLUMNS_SEARCHED = 8


def rows_of_data(
    table: Table, amounts: Sequence[NDArray[Any]] | None = None, within: Collection[str] | None = None
) -> NDArray[np.intp] | None:
    """The rows to keep, or None for all of them.

    Rows labelled as totals are left out if they do add up the others in each of the `amounts` (by default, in any
    column). Otherwise they are refused, unless the option `totals` says what they are.
    """
    if table.options.totals == "keep":
        return None
    keep, chosen = np.ones(len(table), bool), table.chosen_by
    for column in table.named_once if within is None else map(table.find, within):
        if column in chosen or not (labels := labels_of_totals(table.raw(column))):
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


def without_coded_totals(batches: Iterable[Table], keys: Sequence[str], counts: Sequence[str]) -> Iterator[Table]:
    """A code such as age 0 may stand for all the rows with the same `keys`. The first rows show whether to ask."""
    found = None
    for number, batch in enumerate(batches):
        if not number and batch.options.totals != "keep":
            found = _coded_total(batch.head, keys, counts)
        if found:
            column, code = found
            marked = batch.raw(column).isin([code]).to_numpy()
            if batch.options.totals is None:
                rule = (
                    "marks rows that add up the others, as totals would; set the option totals to drop or keep, or "
                    "take them alone with the option where"
                )
                batch.refuse(marked, column, rule)
            batch = batch.only(~marked)
        if len(batch):
            yield batch


def _coded_total(head: Table, keys: Sequence[str], counts: Sequence[str]) -> tuple[str, object] | None:
    """A column, and a cell in it whose row is the exact sum of the rest in at least half of the sets of rows."""
    try:
        amounts = np.nan_to_num([head.counts(column, blanks=True) for column in counts])
        used = [head.find(column) for column in (*keys, *counts)] + head.chosen_by
    except InputError:  # which the caller words
        return None
    spare = [column for column in head.named_once if column not in used]
    factors = {column: factorize(head.raw(column)) for column in spare[:_COLUMNS_SEARCHED]}
    keyed = [np.zeros(len(head), np.intp), *(factorize(head.raw(key))[0] for key in keys)]
    for extra in [[], *([codes] for codes, _ in factors.values())] if factors else ():
        group = np.ravel(np.unique(np.column_stack(keyed + extra), axis=0, return_inverse=True)[1])
        sizes = np.bincount(group)
        is_sum = np.all([2 * each == np.bincount(group, each)[group] for each in amounts], axis=0)
        is_sum &= (amounts.min(axis=0) >= LEAST_TELLING) & (sizes[group] > 2)
        evidence = len(counts) * np.minimum(sizes[group][is_sum] - 2, 2).sum()
        if evidence < 4 or (len(sizes) == 1 and is_sum[-1]):  # a last row is for `tally` to judge
            continue
        for column, (codes, cells) in factors.items():
            code = np.bincount(codes[is_sum] + 1).argmax() - 1
            rows = codes == code
            is_once_each = np.bincount(group[rows]).max() == 1
            sets = max(rows.sum(), (sizes > 2).sum())
            if code >= 0 and is_once_each and 2 * (is_sum & rows).sum() >= sets:
                return None if cells[code] in labels_of_totals(head.raw(column)) else (column, cells[code])
    return None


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
