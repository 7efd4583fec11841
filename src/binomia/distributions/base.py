"""What Beta, Gamma, Discrete and Mixture have in common."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.checks import Seed, require_memory, seed_from, whole_number
from binomia.distributions.arrays import interval_mass, plain
from binomia.errors import InputError

Size = int | tuple[int, ...] | None


class History(NamedTuple):
    """A posterior's first prior and all the counts since, so that batches give exactly what one update gives."""

    prior: Any
    successes: float = 0.0
    trials: float = 0.0

    def after(self, successes: float, trials: float) -> "History":
        return History(self.prior, self.successes + successes, self.trials + trials)


class Distribution(ABC):
    """An immutable distribution. Methods return a Python scalar for scalar input, and an array otherwise."""

    per_exposure = False  # whether it is of events per exposure, and not of successes per trial

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an array of distributions, or () for a single one."""
        return ()

    @abstractmethod
    def mean(self) -> Any:
        """The expected value."""

    @abstractmethod
    def var(self) -> Any:
        """The variance."""

    def std(self) -> Any:
        """The standard deviation."""
        return plain(np.sqrt(self.var()))

    @abstractmethod
    def mode(self) -> Any:
        """The likeliest value; the lowest, if there are several."""

    def median(self) -> Any:
        """The first value at which the CDF reaches one half."""
        return self.ppf(0.5)

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Any:
        """P(X <= x)."""

    @abstractmethod
    def sf(self, x: ArrayLike) -> Any:
        """P(X > x), which keeps its digits where `1 - cdf(x)` would lose them."""

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Any:
        """The first value at which `cdf` reaches q."""

    @abstractmethod
    def isf(self, q: ArrayLike) -> Any:
        """The first value at which `sf` falls to q: `ppf(1 - q)`, but right for tiny q."""

    def interval(self, mass: float = 0.95) -> tuple[Any, Any]:
        """(low, high), holding `mass` of the probability and leaving equal tails outside."""
        tail = (1 - interval_mass(mass)) / 2
        return self.ppf(tail), self.isf(tail)

    @abstractmethod
    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        """(low, high) of the shortest single interval that holds `mass` of the probability."""

    @abstractmethod
    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        """An array of `size` independent draws, or one draw if `size` is None."""

    @abstractmethod
    def update(self, successes: ArrayLike, trials: ArrayLike, /) -> Any:
        """The posterior of a rate with this prior, after `successes` in `trials`; for arrays, one per element."""

    @abstractmethod
    def log_evidence(self, successes: ArrayLike, trials: ArrayLike, /) -> Any:
        """The log probability, under this prior, of `successes` in `trials` (in any order)."""

    @abstractmethod
    def predict(self, trials: int, /) -> Any:
        """A `Discrete` of the number of successes in `trials` more trials, for up to 10,000,000."""

    def _summarise_after(self, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
        """Columns `mean low high` for the posteriors after flat arrays of unchecked counts, which may be fractions."""
        raise NotImplementedError

    def _sf_after(self, successes: Floats, trials: Floats, x: float) -> Floats:
        """`sf(x)` of the same posteriors."""
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is immutable; make a new one instead of setting {name}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def _set(self, **fields: object) -> None:
        """Store fields while an instance is being built. Arrays, which it must own, become read-only."""
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)


class Continuous(Distribution):
    """A distribution with a density."""

    def pdf(self, x: ArrayLike) -> Any:
        """The density at x."""
        with np.errstate(over="ignore"):
            return plain(np.exp(self.logpdf(x)))

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Any:
        """The log density at x."""

    def _landmarks(self) -> Floats:
        """Points that follow every peak."""
        return np.ravel(self.mean() + np.multiply.outer(np.linspace(-40, 40, 161), self.std()))


def generator(rng: Seed) -> np.random.Generator:
    """The Generator given, or one made from a seed."""
    return rng if isinstance(rng, np.random.Generator) else np.random.default_rng(seed_from(rng))


def sample_shape(size: Size, *, ending: tuple[int, ...] = ()) -> tuple[int, ...]:
    """`size` as the shape of an array that fits in memory. `ending` is the shape of an array of distributions."""
    lengths = ending if size is None else size if isinstance(size, tuple | list) else (size,)
    shape = tuple(whole_number("size", length) for length in lengths)
    if ending and shape[-len(ending) :] != ending:
        raise InputError(f"size must end in the distributions' shape {ending}, such as {(*shape, *ending)}, not {size}")
    require_memory("the sample", 8 * np.prod(shape, dtype=float), advice="draw it in parts")
    return shape
