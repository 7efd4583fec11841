"""Reading a distribution from a table: values and their weights, or the Betas of a mixture."""

from typing import Any

import numpy as np

from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote
from binomia.tables.cells import name_key
from binomia.tables.reading import Data, Table, open_table

_WEIGHT_NAMES = frozenset({"weight", "weights", "probability", "probabilities", "prob", "frequency"})
_MIXTURE_COLUMNS = (("weight", "alpha", "beta"), ("w", "a", "b"))


def read_prior(data: Data, **options: Any) -> Discrete | Mixture:
    """A mixture, if the table has a row for each of its Betas, or else a table of rates and their weights."""
    table = open_table(data, **options)
    if not (columns := next((names for names in _MIXTURE_COLUMNS if all(name in table for name in names)), None)):
        return read_table(table, of_rates=True)
    weights, alpha, beta = map(table.numbers, columns)
    for name, values in zip(columns, (weights, alpha, beta), strict=True):
        table.refuse(values <= 0, name, "must be above 0")
    if abs(weights.sum() - 1) > 0.02:  # as it is where a file lists several priors
        raise InputError(f"{table.name}: the weights add up to {weights.sum():.3g}, not 1; a file holds one mixture")
    return Mixture(map(Beta, alpha, beta), weights)


def read_table(
    data: Data, *, values: str | None = None, weights: str | None = None, of_rates: bool = False, **options: Any
) -> Discrete:
    """The table as a distribution. Its two columns are the values, which may be labels, and then their weights.

    Name the columns `values` and `weights` if others hold numbers too. A table `of_rates` must have values from 0 to
    1. `options` are those of the table reader.
    """
    table = open_table(data, expect=[name for name in (values, weights) if name], **options)
    values, weights = _columns(table, values, weights)
    shares = table.numbers(weights)
    table.refuse(shares < 0, weights, "is negative, which a weight can't be")
    if not shares.any():
        raise InputError(f"{table.name}, column {quote(weights)}: the weights are all 0")
    if of_rates:
        rates = table.numbers(values)
        table.refuse((rates < 0) | (rates > 1), values, "is not from 0 to 1, as a prior's rates must be")
        return Discrete(rates, shares)
    try:
        numbers = table.numbers(values)
    except InputError:  # such as 0, 1, 2, "3+"
        return Discrete(table.labels(values), shares)
    is_whole = (numbers == numbers.round()).all() and abs(numbers).max() < 2**53
    if is_whole and table.raw(values).astype(str).str.match(r"\s*0\d").any():  # codes such as 007 are labels
        return Discrete(table.labels(values), shares)
    return Discrete(numbers.astype(int) if is_whole else numbers, shares)


def _columns(table: Table, values: str | None, weights: str | None) -> tuple[str, str]:
    named = [table.find(name) for name in (values, weights) if name]
    columns = table.columns
    if len(columns) > 2 and columns[0] == "column 1" and columns[1] != "column 2":  # a frame's index, saved with it
        is_index = table.is_numeric(columns[0]) and (np.diff(table.numbers(columns[0])) == 1).all()
        columns = columns[1:] if is_index else columns
    columns = [name for at, name in enumerate(columns) if at < 2 or name in named or table.is_numeric(name)]
    others = [column for column in columns if column not in named]
    if len(named) < 2 and len(columns) != 2:
        listed = ", ".join(map(quote, table.columns[:6])) + ", ..." * (len(table.columns) > 6)
        raise InputError(f"{table.name} must have two columns, the values and their weights, but it has {listed}")
    if not named and [name_key(column) in _WEIGHT_NAMES for column in others] == [True, False]:
        others.reverse()
    return table.find(values) if values else others[0], table.find(weights) if weights else others[-1]
