"""A finite table of values and their probabilities, and the kind of table that stands for a density."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from binomia.arrays import Floats
from binomia.checks import Seed, whole_number
from binomia.distributions import grids, lookup, support
from binomia.distributions.arrays import elementwise, interval_mass, plain, points, probabilities, require
from binomia.distributions.base import Continuous, Distribution, History, Size, generator, sample_shape
from binomia.distributions.counts import future_counts, successes_and_trials
from binomia.distributions.goodness import Check, check_counts
from binomia.distributions.logmass import binomial_log_likelihood, choose_remainder
from binomia.distributions.meshes import HIGHEST, LOWEST, Density, LogDensity, Mesh, trace
from binomia.distributions.posteriors import in_blocks, summarise_in_blocks, update_each
from binomia.distributions.weights import (
    checked_log_weights,
    checked_weights,
    log_of,
    log_shares,
    normalised,
    running_sum,
)
from binomia.errors import InputError, quote

if TYPE_CHECKING:
    import pandas as pd

# Sums of probabilities carry rounding errors: eight tenths add up to just under 0.8, and must still reach it.
_ROUNDING = 1e-12
_LAST_BIT = 2.0**-52
_MOST_SHOWN = 12


class _Tails(NamedTuple):
    """At index i, the probability of the first i values, and that of the others."""

    below: Floats
    above: Floats


class Discrete(Distribution):
    """A finite table: a prior on a grid, a table to sample from, or the law of a count.

    Numbers are sorted, labels keep their order, and a repeated value gets the sum of its weights. `values` and
    `probabilities` are read-only arrays.
    """

    values: NDArray[Any]
    probabilities: Floats
    _history: History | None = None

    def __init__(self, values: ArrayLike, weights: ArrayLike) -> None:
        table = support.checked_values("values", values)
        given = checked_weights(weights, table.size, of="values")
        shares = normalised(given)
        if np.count_nonzero(shares) < np.count_nonzero(given):  # a value whose share underflows is still possible
            self._set(log_probabilities=support.merge(table, log_shares(given), np.logaddexp)[1])
        table, shares = support.merge(table, shares, np.add)
        self._set(values=table, probabilities=shares)

    @classmethod
    def from_log_weights(cls, values: ArrayLike, log_weights: ArrayLike) -> Self:
        """A table from the logs of its weights. Those too small for a float live on in `log_probabilities`."""
        table = support.checked_values("values", values)
        logs = checked_log_weights(log_weights, table.size, of="values")
        return cls._from_logs(*support.merge(table, logs, np.logaddexp))

    @classmethod
    def grid(cls, density: Distribution | Callable[[Any], Any], points: int | None = None) -> "Discrete":
        """A Beta, a Mixture or a function of the rate, on rates from 0 to 1 that resolve it and each posterior.

        With `points`, the table has just that many evenly spaced rates, and so have its posteriors.
        """
        grids.check_density(density)
        if points is None:
            return AdaptiveGrid.of(density)
        count = whole_number("points", points, low=2, high=grids.MAX_POINTS)
        rates = np.arange(count) / (count - 1)
        return cls._from_logs(rates, grids.log_heights(density, rates))

    @classmethod
    def _from_logs(cls, values: NDArray[Any], log_weights: Floats, **more: object) -> Self:
        table, logs = object.__new__(cls), special.log_softmax(log_weights)
        table._set(values=values, probabilities=np.exp(logs), log_probabilities=logs, **more)
        return table

    @cached_property
    def log_probabilities(self) -> Floats:
        """The log of each probability, finite even where an update has made the probability underflow."""
        self._set(log_probabilities=(logs := log_of(self.probabilities)))
        return logs

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers rather than labels."""
        return support.is_numeric(self.values)

    def mean(self) -> float:
        return float((self._numbers("mean") * self.probabilities).sum())

    def var(self) -> float:
        return float(((self._numbers("var") - self.mean()) ** 2 * self.probabilities).sum())

    def mode(self) -> Any:
        return plain(self.values[np.argmax(self.probabilities >= self.probabilities.max() * (1 - _ROUNDING))])

    def pmf(self, x: ArrayLike) -> Any:
        """P(X = x)."""
        places = support.locate(self.values, points("x", x) if self.is_numeric else x)
        return plain(np.where(places >= 0, self.probabilities[places], 0.0))

    def cdf(self, x: ArrayLike) -> Any:
        return plain(self._tails.below[support.count_up_to(self.values, x)])

    def sf(self, x: ArrayLike) -> Any:
        return plain(self._tails.above[support.count_up_to(self.values, x)])

    def ppf(self, q: ArrayLike) -> Any:
        levels = probabilities("q", q)
        flat = levels.ravel()
        found = lookup.invert(self._reached, self.values[self._possible], flat.size, lambda at: flat[at])
        return plain(found.reshape(levels.shape))

    def isf(self, q: ArrayLike) -> Any:
        levels = probabilities("q", q)
        places = np.searchsorted(self._fallen, levels, side="right")
        return plain(self.values[self._possible][::-1][np.where(levels == 0, 0, places - 1)])

    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        """The shortest range of values that holds at least `mass`; of equally short ones, that which holds most."""
        values, outside = self._numbers("hdi"), 1 - interval_mass(mass)
        if outside == 0:
            return self.interval(1)
        below, above = self._tails
        spare = outside * (1 + _ROUNDING) - below[:-1]
        starts = np.flatnonzero(spare >= 0)
        ends = np.maximum(np.searchsorted(-above[1:], -spare[starts]), starts)
        widths = values[ends] - values[starts].astype(float)
        left_out = np.where(widths <= widths.min() * (1 + 1e-9), below[starts] + above[ends + 1], np.inf)
        best = np.argmax(left_out <= left_out.min() * (1 + _ROUNDING))
        return plain(values[starts[best]]), plain(values[ends[best]])

    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        """Draws by the inverse CDF: each is the first value whose CDF exceeds the generator's next uniform."""
        shape, source = sample_shape(size), generator(rng)
        draws = lookup.invert(
            self._sampling_cdf, self.values, int(np.prod(shape)), lambda at: source.random(at.stop - at.start)
        )
        return plain(draws.reshape(shape))

    def check(self, samples: ArrayLike) -> Check:
        """Compare `samples` with this table: observed beside expected, and a goodness-of-fit `pvalue`."""
        seen, counts = support.tally(samples, numeric=self.is_numeric)
        places = support.locate(self.values, seen)
        known = places >= 0
        observed = np.bincount(places[known], counts[known], self.values.size).astype(np.int64)
        return check_counts(self.values, self.log_probabilities, observed, seen[~known], counts[~known])

    def update(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        k, n = successes_and_trials(successes, trials)
        return self.after(k, n) if isinstance(k, float) else update_each(self, k, n)

    def after(self, successes: float, trials: float) -> Self:
        """`update` by one pair of counts, which are not checked, and may be fractions."""
        history = (self._history or History(self.log_probabilities)).after(successes, trials)
        logs = history.prior + binomial_log_likelihood(self._rates(), history.successes, history.trials)
        if logs.max() == -np.inf:
            raise self._impossible(successes, trials)
        return self._from_logs(self.values, logs, _history=history)

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        k, n = successes_and_trials(successes, trials)
        return plain(grids.log_evidence(self._rates(), self.log_probabilities, k, n))

    def predict(self, trials: int) -> "Discrete":
        counts = future_counts(trials)
        logs = grids.log_predictive(self._rates(), self.log_probabilities, counts)
        return Discrete._from_logs(counts.astype(np.int64), logs)

    def to_frame(self) -> "pd.DataFrame":
        """The table, with columns `value` and `probability`."""
        import pandas as pd  # which takes longer to import than all the rest

        return pd.DataFrame({"value": self.values, "probability": self.probabilities})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Discrete):
            return NotImplemented
        same_values = np.array_equal(self.values, other.values)
        return same_values and np.array_equal(self.probabilities, other.probabilities)

    def __hash__(self) -> int:
        return hash((self.probabilities + 0.0).tobytes())

    def __repr__(self) -> str:
        if self.values.size <= _MOST_SHOWN:
            shares = ", ".join(f"{share:.4g}" for share in self.probabilities)
            return f"Discrete([{', '.join(map(support.value_text, self.values))}], [{shares}])"
        first, last, mode = map(support.value_text, (self.values[0], self.values[-1], self.mode()))
        moments = f"mean {self.mean():.6g}, sd {self.std():.4g}, " if self.is_numeric else ""
        return f"<Discrete: {self.values.size:,} values from {first} to {last}; {moments}mode {mode}>"

    @cached_property
    def _tails(self) -> _Tails:
        """Each is summed from its small side."""
        below, above = np.zeros((2, self.values.size + 1))
        below[1:] = running_sum(self.probabilities)
        middle = np.searchsorted(below, 0.5, side="right")
        above[middle:-1] = running_sum(self.probabilities[middle:][::-1])[::-1]
        above[:middle] = np.maximum(1 - below[:middle], above[middle])
        below[middle:] = np.maximum(1 - above[middle:], below[middle - 1])
        return _Tails(below, above)

    @cached_property
    def _reached(self) -> Floats:
        """For each possible value, a level just beyond its CDF. Only the last one answers to 1."""
        below, above = (tail[1:][self._possible] for tail in self._tails)
        reached = np.minimum(below * (1 + _LAST_BIT) + _ROUNDING * np.minimum(below, above), 1)
        reached[-1] = 2
        return reached + 5e-324  # which puts a level beyond 0 too

    @cached_property
    def _fallen(self) -> Floats:
        """For each possible value from the last back, a level just under its `sf`."""
        below, above = (tail[1:][self._possible][::-1] for tail in self._tails)
        return above * (1 - _LAST_BIT) - _ROUNDING * np.minimum(below, above)

    @cached_property
    def _sampling_cdf(self) -> Floats:
        """Flat across values of probability zero, and exactly 1 from the last other one."""
        sums = np.cumsum(self.probabilities)
        return sums / sums[-1]

    @cached_property
    def _possible(self) -> slice:
        """From the first value that can occur to the last."""
        possible = np.flatnonzero(self.log_probabilities > -np.inf)
        return slice(possible[0], possible[-1] + 1)

    def _summarise_after(self, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
        rates, tail = self._rates(), (1 - mass) / 2

        def summary(k: Floats, n: Floats) -> list[Floats]:
            weights = self._weights_after(k, n)
            low = (weights.cumsum(axis=1) >= tail * (1 - _ROUNDING)).argmax(axis=1)
            high = (weights[:, ::-1].cumsum(axis=1) > tail * (1 + _ROUNDING)).argmax(axis=1)
            return [(weights * rates).sum(axis=1), rates[low], rates[::-1][high]]

        return summarise_in_blocks(summary, successes, trials, width=rates.size)

    def _sf_after(self, successes: Floats, trials: Floats, x: float) -> Floats:
        first = support.count_up_to(self.values, x)

        def tail(k: Floats, n: Floats) -> Floats:
            return self._weights_after(k, n)[:, first:].sum(axis=1).clip(0, 1)

        return in_blocks(tail, successes, trials, width=self.values.size)[0]

    def _weights_after(self, k: Floats, n: Floats) -> Floats:
        logs = self.log_probabilities + binomial_log_likelihood(self._rates(), k, n)
        if (impossible := logs.max(axis=1) == -np.inf).any():
            raise self._impossible(k[impossible].item(0), n[impossible].item(0))
        return special.softmax(logs, axis=1)

    def _impossible(self, k: float, n: float) -> InputError:
        return InputError(f"{k:.15g} successes in {n:.15g} trials are impossible under this prior, {self!r}")

    def _numbers(self, purpose: str) -> NDArray[Any]:
        if not self.is_numeric:
            raise InputError(f"{purpose} needs values that are numbers, not labels such as {quote(self.values[0])}")
        return self.values

    def _rates(self) -> Floats:
        rates = self._numbers("a prior").astype(np.float64, copy=False)
        require("values", rates, (rates >= 0) & (rates <= 1), "from 0 to 1 for the table to serve as a prior")
        return rates


class AdaptiveGrid(Discrete):
    """A table of rates, not always evenly spaced, each with a density's probability for its surroundings."""

    _density: Density
    _mesh: Mesh
    _log_area: float

    @classmethod
    def of(cls, density: Any, *log_likelihoods: LogDensity) -> Self:
        """A density, times any likelihoods. Each of those takes an array of rates, and is smooth with one peak."""
        if isinstance(density, AdaptiveGrid):
            return cls._laid(replace(density._density, other_data=density._density.other_data + log_likelihoods))
        prior = density if isinstance(density, Continuous) else trace(density)
        return cls._laid(Density(prior, other_data=log_likelihoods))

    @classmethod
    def _laid(cls, density: Density) -> Self:
        mesh = density.mesh()
        rates, masses = np.concatenate([[0.0], mesh.rates[1:-1], [1.0]]), mesh.log_masses()
        return cls._from_logs(rates, masses, _density=density, _mesh=mesh, _log_area=special.logsumexp(masses))

    def mode(self) -> float:
        """Where the density is highest."""
        return float(self.values[np.argmax(self._mesh.logs >= self._mesh.logs.max() - _ROUNDING)])

    def pdf(self, x: ArrayLike) -> Any:
        """The density that the table stands for."""
        rates = points("x", x)
        logs = self._density(rates.ravel().clip(LOWEST, HIGHEST)).reshape(rates.shape) - self._log_area
        return plain(np.where((rates >= 0) & (rates <= 1), np.exp(logs), 0.0))

    def after(self, successes: float, trials: float) -> Self:
        return self._laid(self._density.after(successes, trials))

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        if exact := self._density.conjugate():
            return exact.log_evidence(successes, trials)
        k, n = successes_and_trials(successes, trials)
        areas = np.vectorize(self._density.log_area_with, [float])(k, n)
        return plain(np.minimum(areas - self._log_area + elementwise(choose_remainder, k, n - k), 0))

    def predict(self, trials: int) -> Discrete:
        if exact := self._density.conjugate():
            return exact.predict(trials)
        nodes = self._density.predictive_nodes(self._mesh, future_counts(trials).size)
        return Discrete.from_log_weights(*nodes).predict(trials)

    def _summarise_after(self, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
        rows = [(each.mean(), *each.interval(mass)) for each in map(self.after, successes, trials)]
        return dict(zip(("mean", "low", "high"), np.reshape(rows, (-1, 3)).T, strict=True))

    def _sf_after(self, successes: Floats, trials: Floats, x: float) -> Floats:
        return np.array([each.sf(x) for each in map(self.after, successes, trials)])
