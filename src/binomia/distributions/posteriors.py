"""The posteriors of many groups under one prior: as an array of distributions, or as columns of summaries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.checks import Seed
from binomia.distributions.arrays import BLOCK, common_shape, floats, threads_for
from binomia.distributions.base import Distribution, Size, generator, sample_shape
from binomia.distributions.counts import successes_and_trials
from binomia.errors import InputError, quote
from binomia.workers import in_pieces

Prior = Distribution


def check_prior(prior: object, *, per_exposure: bool = False) -> None:
    if not isinstance(prior, Distribution) or prior.shape or prior.per_exposure != per_exposure:
        rule = (
            "with exposure, prior must be a single Gamma"
            if per_exposure
            else "prior must be a single Beta, a Mixture or a Discrete"
        )
        raise InputError(f"{rule}, not {quote(prior)}")
    prior.update(0, 0)  # refuses values that aren't rates


def summarise(
    prior: Prior, successes: Floats, trials: Floats, mass: float, target: float | None = None
) -> dict[str, Floats]:
    """The columns `mean low high`, `alpha beta` under a Beta or a Gamma, and `prob_above` if there is a `target`.

    Counts may be fractions, as faded evidence is.
    """
    columns = prior._summarise_after(successes, trials, mass)
    return columns if target is None else columns | {"prob_above": prior._sf_after(successes, trials, target)}


def summarise_in_blocks(summary: Callable[..., Any], k: Floats, n: Floats, width: int) -> dict[str, Floats]:
    """The mean, low and high that `summary` gives."""
    return dict(zip(("mean", "low", "high"), in_blocks(summary, k, n, width, rows=3), strict=True))


def in_blocks(summary: Callable[..., Any], k: Floats, n: Floats, width: int, *, rows: int = 1) -> Floats:
    """The rows that `summary` gives for columns of counts, holding `width` numbers for each group."""
    found, block = np.empty((rows, k.size)), max(1, 4 * BLOCK // width)

    def work(at: slice, _: object) -> None:
        found[:, at] = summary(k[at, None], n[at, None])

    in_pieces(work, k.size, block, threads_for(k.size, block))
    return found


def update_each(priors: Any, successes: ArrayLike, trials: ArrayLike) -> "Posteriors":
    """A posterior for each pair of counts, from one prior or an array of them."""
    k, n = successes_and_trials(successes, trials)
    common_shape(successes=k, posteriors=priors)
    return Posteriors(np.vectorize(lambda prior, *counts: prior.update(*counts), [object])(priors, k, n))


def _each(method: str, *names: str) -> Callable[..., Any]:
    """A method that asks each posterior in turn, with its own element of each of the arguments `names`."""

    def call(self: "Posteriors", *given: ArrayLike, **named: ArrayLike) -> Any:
        arguments = {
            name: floats(name, value) for name, value in (dict(zip(names, given, strict=False)) | named).items()
        }
        common_shape(**arguments, posteriors=self._parts)
        return np.vectorize(lambda part, **own: getattr(part, method)(**own), [float])(self._parts, **arguments)

    return call


class Posteriors(Distribution):
    """An array of Discretes or Mixtures. As for a Beta of arrays, methods work element by element."""

    _parts: NDArray[np.object_]

    def __init__(self, parts: NDArray[np.object_]) -> None:
        self._set(_parts=parts)

    mean, var, mode = _each("mean"), _each("var"), _each("mode")
    cdf, sf, ppf, isf = _each("cdf", "x"), _each("sf", "x"), _each("ppf", "q"), _each("isf", "q")
    pdf, logpdf, pmf = _each("pdf", "x"), _each("logpdf", "x"), _each("pmf", "x")
    log_evidence = _each("log_evidence", "successes", "trials")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._parts.shape

    def hdi(self, mass: float = 0.95) -> tuple[Any, Any]:
        return np.vectorize(lambda part: part.hdi(mass), [float, float])(self._parts)

    def sample(self, size: Size = None, *, rng: Seed = None) -> Any:
        draws, source = np.empty(sample_shape(size, ending=self.shape)), generator(rng)
        for index, part in np.ndenumerate(self._parts):
            draws[..., *index] = part.sample(draws.shape[: -len(self.shape)], rng=source)
        return draws

    def update(self, successes: ArrayLike, trials: ArrayLike) -> "Posteriors":
        return update_each(self._parts, successes, trials)

    def predict(self, trials: int) -> Any:
        raise InputError(f"predict needs a single posterior, not an array of shape {self.shape}; pick one by indexing")

    def __getitem__(self, index: Any) -> Any:
        return Posteriors(found) if isinstance(found := self._parts[index], np.ndarray) else found

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(self.shape[0]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Posteriors) and np.array_equal(self._parts, other._parts)

    def __hash__(self) -> int:
        return hash(tuple(self._parts.flat))

    def __repr__(self) -> str:
        return f"<Posteriors with means {np.array2string(self.mean(), precision=4, separator=', ', threshold=8)}>"
