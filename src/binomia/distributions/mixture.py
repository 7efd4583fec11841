"""A weighted mixture of Betas, such as an informative prior hedged with a flat one."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from binomia.arrays import Floats
from binomia.checks import Seed, whole_number
from binomia.distributions.arrays import elementwise, interval_mass, plain, points, probabilities
from binomia.distributions.base import Continuous, History, Size, generator, sample_shape
from binomia.distributions.beta import Beta
from binomia.distributions.counts import future_counts, successes_and_trials
from binomia.distributions.discrete import Discrete
from binomia.distributions.logmass import beta_log_density, betabinomial_log_mass
from binomia.distributions.mixture_quantiles import QuantileTable, logit_quantile_of_each
from binomia.distributions.posteriors import in_blocks, summarise_in_blocks, update_each
from binomia.distributions.roots import solve_by_secants
from binomia.distributions.simplification import nearest_betas
from binomia.distributions.weights import checked_weights, log_shares, normalised
from binomia.distributions.worth import local_information_ratio
from binomia.errors import InputError, quote, unknown_name

_MOST_SHOWN = 8
_WIDEST_MISS = 0.05  # of a simplified mixture's CDF


class Mixture(Continuous):
    """A rate that comes from one of the `components`, a tuple of Betas, with chances `weights` (normalised).

    A Mixture among the components given is replaced by its own, with its weight shared out.
    `log_weights` stay finite where an update has made a weight underflow, so later data can revive the component.
    """

    components: tuple[Beta, ...]
    weights: Floats
    log_weights: Floats
    _history: History | None = None

    def __init__(self, components: Iterable["Beta | Mixture"], weights: ArrayLike) -> None:
        listed = isinstance(components, Iterable) or (isinstance(components, Beta) and components.shape)
        parts = tuple(components) if listed else ()
        if not parts:
            raise InputError(f"components must be a list of at least one Beta, not {quote(components)}")
        for place, part in enumerate(parts):
            if not isinstance(part, Beta | Mixture) or part.shape:
                raise InputError(f"components[{place}] must be a single Beta or a Mixture, not {quote(part)}")
        given = checked_weights(weights, len(parts), of="components")
        inner = [
            (part.components, part.weights, part.log_weights) if isinstance(part, Mixture) else ((part,), [1.0], [0.0])
            for part in parts
        ]
        betas, shares, logs = zip(*inner, strict=True)
        sizes = list(map(len, betas))
        self._set(
            components=tuple(itertools.chain.from_iterable(betas)),
            weights=normalised(given).repeat(sizes) * np.concatenate(shares),
            log_weights=log_shares(given).repeat(sizes) + np.concatenate(logs),
        )

    def ess(self, method: str = "elir") -> float:
        """Its worth as a prior, in trials: the expected local-information ratio of Neuenschwander et al. (2020).

        With `method="moment"`, it is that of the Beta with the same mean and variance.
        """
        if method == "moment":
            return self.mean() * (1 - self.mean()) / self.var() - 1
        if method != "elir":
            raise unknown_name("method", method, ("elir", "moment"))
        return local_information_ratio(*self._live, self._lower.logits)

    def simplified(self, components: int = 3) -> "Mixture":
        """The nearest mixture of so few Betas, with no shape under 1: a prior to write down, with a finite `ess`."""
        count = whole_number("components", components, low=1, high=_MOST_SHOWN)
        a, b, log_weights = self._live
        if len(a) <= count and min(a.min(), b.min()) >= 1:
            return self
        a, b, weights = nearest_betas(a, b, np.exp(log_weights), count)
        simple, levels = Mixture(map(Beta, a, b), weights), np.arange(1, 50) / 50
        if (miss := np.abs(simple.cdf(self.ppf(levels)) - levels).max()) > _WIDEST_MISS:
            raise InputError(
                f"the nearest mixture of {count} misses this one's CDF by {miss:.2g}; "
                "allow more components or, if its mass piles up at 0 or 1, use it as it is"
            )
        return simple

    def mean(self) -> float:
        return float(self.weights @ self.betas.mean())

    def var(self) -> float:
        return float(self.weights @ (self.betas.var() + (self.betas.mean() - self.mean()) ** 2))

    def mode(self) -> float:
        """The highest peak. Where the density is infinite at an end, that end: the steeper, if at both."""
        a, b, log_weights = self._live
        if min(a.min(), b.min()) < 1:
            heights = log_weights - special.betaln(a, b)
            left, right = ((-s.min(), special.logsumexp(heights[s == s.min()])) for s in (a, b))
            return float(right > left)
        if max(a.max(), b.max()) == 1:
            return 0.5
        x = np.unique(self._lower.landmarks())
        x = x[(x > 0) & (x < 1)]
        falling = self._descent(x) >= 0
        before = np.flatnonzero(~falling[:-1] & falling[1:])
        peaks = np.concatenate(
            [[0.0], solve_by_secants(lambda x, _: self._descent(x), x[before], x[before + 1], tolerance=0), [1.0]]
        )
        heights = self.logpdf(peaks)
        return float(peaks[np.argmax(heights >= heights.max() - 1e-12)])

    def logpdf(self, x: ArrayLike) -> Any:
        a, b, log_weights = self._live
        return plain(special.logsumexp(log_weights + beta_log_density(points("x", x)[..., None], a, b), axis=-1))

    def cdf(self, x: ArrayLike) -> Any:
        return self._average(self.betas.cdf(points("x", x)[..., None]))

    def sf(self, x: ArrayLike) -> Any:
        return self._average(self.betas.sf(points("x", x)[..., None]))

    def ppf(self, q: ArrayLike) -> Any:
        return plain(elementwise(lambda q: special.expit(self._logit_quantile(q, 1 - q)), probabilities("q", q)))

    def isf(self, q: ArrayLike) -> Any:
        return plain(elementwise(lambda q: special.expit(self._logit_quantile(1 - q, q)), probabilities("q", q)))

    def hdi(self, mass: float = 0.95) -> tuple[float, float]:
        outside = 1 - interval_mass(mass)
        a, b, _ = self._live
        if np.ptp(a) == np.ptp(b) == 0 or outside == 0:
            return self.components[self.weights.argmax()].hdi(mass)

        def ends(split: Floats) -> tuple[Floats, Floats]:
            """The interval for which `split` is the log of the lower tail over the upper."""
            return self.ppf(outside * special.expit(split)), self.isf(outside * special.expit(-split))

        def imbalance(split: Floats, _: object = None) -> Floats:
            low, high = ends(split)
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(self.logpdf(low) - self.logpdf(high), nan=-1e3, posinf=1e3, neginf=-1e3)

        # The width is least with an end at 0 or 1, or where the density at the low end overtakes that at the high.
        # The splits tried are evenly spread, and also put each end on each component in turn.
        marks = self._lower.landmarks()[::4]
        shares = np.concatenate([np.arange(1, 64) / 64, self.cdf(marks) / outside, 1 - self.sf(marks) / outside])
        splits = np.union1d(special.logit(shares[(shares > 0) & (shares < 1)]), np.linspace(-36, 36, 19))
        overtaken = imbalance(splits) >= 0
        before = np.flatnonzero(~overtaken[:-1] & overtaken[1:])
        balanced = solve_by_secants(imbalance, splits[before], splits[before + 1], tolerance=1e-12)
        low, high = ends(np.append(balanced, [-np.inf, np.inf]))
        best = np.argmin(high - low)
        return float(low[best]), float(high[best])

    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        shape, source = sample_shape(size), generator(rng)
        chosen = Discrete(np.arange(self.weights.size), self.weights).sample(shape, rng=source)
        return plain(source.beta(self.betas.alpha[chosen], self.betas.beta[chosen]))

    def update(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        """Each component updated, and reweighted by how well it predicted the counts."""
        k, n = successes_and_trials(successes, trials)
        if not isinstance(k, float):
            return update_each(self, k, n)
        prior, k, n = history = (self._history or History(self)).after(k, n)
        logs = prior._log_weights_after(k, n)
        parts = tuple(Beta(part.alpha + k, part.beta + (n - k)) for part in prior.components)
        posterior = object.__new__(type(self))
        posterior._set(components=parts, weights=np.exp(logs), log_weights=logs, _history=history)
        return posterior

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Any:
        k, n = successes_and_trials(successes, trials)
        result = np.array(-np.inf)
        for a, b, log_weight in zip(*self._live, strict=True):
            result = np.logaddexp(result, log_weight + betabinomial_log_mass(k, n, a, b))
        return plain(result)

    def predict(self, trials: int) -> Discrete:
        k = future_counts(trials)
        return Discrete.from_log_weights(k.astype(np.int64), self.log_evidence(k, k[-1]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mixture):
            return NotImplemented
        return self.components == other.components and np.array_equal(self.weights, other.weights)

    def __hash__(self) -> int:
        return hash(self.components)

    def __repr__(self) -> str:
        if len(self.components) > _MOST_SHOWN:
            return f"<Mixture of {len(self.components):,} Betas, with mean {self.mean():.4g} and sd {self.std():.4g}>"
        return f"Mixture({list(self.components)}, [{', '.join(f'{weight:.4g}' for weight in self.weights)}])"

    @cached_property
    def betas(self) -> Beta:
        """The components as one Beta of arrays."""
        return Beta([part.alpha for part in self.components], [part.beta for part in self.components])

    @cached_property
    def _live(self) -> tuple[Floats, Floats, Floats]:
        """The alpha, beta and log weight of each component that is possible."""
        live = self.log_weights > -np.inf
        return self.betas.alpha[live], self.betas.beta[live], self.log_weights[live]

    @cached_property
    def _lower(self) -> QuantileTable:
        a, b, log_weights = self._live
        return QuantileTable(a, b, np.exp(log_weights))

    @cached_property
    def _upper(self) -> QuantileTable:
        a, b, log_weights = self._live
        return QuantileTable(b, a, np.exp(log_weights))

    def _landmarks(self) -> Floats:
        return self.betas._landmarks()

    def _log_weights_after(self, k: ArrayLike, n: ArrayLike) -> Floats:
        evidence = betabinomial_log_mass(k, n, self.betas.alpha, self.betas.beta)
        return special.log_softmax(self.log_weights + evidence, axis=-1)

    def _summarise_after(self, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
        def summary(k: Floats, n: Floats) -> list[Floats]:
            a, b, weights = self.betas.alpha + k, self.betas.beta + (n - k), np.exp(self._log_weights_after(k, n))
            low, high = (logit_quantile_of_each(*shapes, weights, (1 - mass) / 2) for shapes in [(a, b), (b, a)])
            return [(weights * a / (a + b)).sum(axis=1), special.expit(low), special.expit(-high)]

        return summarise_in_blocks(summary, successes, trials, width=len(self.components))

    def _sf_after(self, successes: Floats, trials: Floats, x: float) -> Floats:
        def tail(k: Floats, n: Floats) -> Floats:
            return (np.exp(self._log_weights_after(k, n)) * self.betas._sf_after(k, n, x)).sum(axis=1).clip(0, 1)

        return in_blocks(tail, successes, trials, width=len(self.components))[0]

    def _logit_quantile(self, below: Floats, above: Floats) -> Floats:
        result, lower = np.empty_like(below), below <= above
        if lower.any():
            result[lower] = self._lower.logit_quantile(below[lower])
        if not lower.all():
            result[~lower] = -self._upper.logit_quantile(above[~lower])
        return result

    def _average(self, tails: Floats) -> Any:
        # Dividing by the weights' own sum, rounded in the same way, makes a certainty exactly 1.
        return plain((tails * self.weights).sum(axis=-1) / self.weights.sum())

    def _descent(self, x: Floats) -> Floats:
        """A positive multiple of minus the density's slope, for x inside (0, 1)."""
        a, b, log_weights = self._live
        x = x[..., None]
        logs = log_weights + beta_log_density(x, a, b)
        return (np.exp(logs - logs.max(axis=-1, keepdims=True)) * ((b - 1) * x - (a - 1) * (1 - x))).sum(axis=-1)
