"""Pooled groups as distributions: each group's posterior, a new group's, and how the groups rank."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from binomia.arrays import Floats
from binomia.distributions.beta import Beta
from binomia.distributions.hierarchy import GroupLikelihood, Nodes, hyperposterior
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, unknown_name
from binomia.rate_analysis import ranking
from binomia.rate_analysis.arms import prefers_higher
from binomia.rate_analysis.rates import rates
from binomia.tables.reading import Data

_DEPTH = 18.0  # the nodes leave out about exp(-18) of the hyperposterior
_ONLY_FOR_RATES = ("exposure", "time", "previous", "prior", "per", "pool")


class UnknownGroupError(InputError, KeyError):
    """A KeyError too, as a mapping needs."""

    __str__ = InputError.__str__


class Pooled(Mapping[Any, Mixture]):
    """The posterior of each group, by name (a tuple, for several columns). `table` has their means and intervals."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._names = table.set_index(list(table.columns[: list(table.columns).index("successes")])).index
        self._hits = table["successes"].to_numpy(float)
        self._misses = table["trials"].to_numpy(float) - self._hits
        self._nodes = hyperposterior(GroupLikelihood(self._hits, self._misses), depth=_DEPTH)

    @cached_property
    def new(self) -> Mixture:
        """The rate of a group that has not been seen, which can serve as its prior."""
        return self._after(0, 0)

    def prob_best(self, *, better: str = "higher") -> pd.Series:
        """The probability that each group has the highest rate or, if `better` says so, the lowest."""
        return self._from_best(ranking.chances_of_lowest, better).rename("prob_best")

    def ranks(self, *, better: str = "higher") -> pd.Series:
        """Each group's expected rank, where 1 is the best. Groups that can't be told apart lie near the middle."""
        return self._from_best(ranking.expected_ranks, better).rename("rank")

    def __getitem__(self, name: Any) -> Mixture:
        if name not in self:
            if alike := [each for each in self if str(each) == str(name)]:
                raise UnknownGroupError(f"unknown group {name!r}; did you mean {alike[0]!r}?")
            raise UnknownGroupError(str(unknown_name("group", name, list(self))))
        return self._after(self._hits[self._rows[name]], self._misses[self._rows[name]])

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"{len(self):,} pooled groups\n{self.table!r}"

    @cached_property
    def _rows(self) -> dict[Any, int]:
        return {name: row for row, name in enumerate(self)}

    def _after(self, hits: float, misses: float) -> Mixture:
        alpha, beta, weights = self._nodes
        return Mixture(Beta(alpha + hits, beta + misses), weights)  # type: ignore[arg-type]

    def _from_best(self, from_lowest: Callable[[Nodes, Floats, Floats], Floats], better: str) -> pd.Series:
        alpha, beta, weights = self._nodes
        if prefers_higher(better):
            return pd.Series(from_lowest(Nodes(beta, alpha, weights), self._misses, self._hits), self._names)
        return pd.Series(from_lowest(self._nodes, self._hits, self._misses), self._names)


def pool(
    data: Data,
    *,
    successes: str,
    trials: str | None = None,
    by: str | Sequence[str] | None = None,
    mass: float = 0.95,
    **reading: Any,
) -> Pooled:
    """Groups whose rates come from one Beta, which is learnt from them all: the hierarchical beta-binomial.

    `pooled["A"]` is a group's posterior and `pooled.new` a new group's rate. `prob_best` and `ranks` allow for what the
    groups share. The arguments are those of `rates`; without `by`, each row is a group, numbered from 1.
    """
    if option := next((name for name in _ONLY_FOR_RATES if name in reading), None):
        raise InputError(f"pool takes no {option}; that is an option of rates")
    table = rates(data, successes=successes, trials=trials, by=by, mass=mass, pool=True, **reading)
    if (table["trials"] > 0).sum() < 2:
        raise InputError("pool needs at least two groups with trials, to learn how groups differ; for one, use rates")
    return Pooled(table)
