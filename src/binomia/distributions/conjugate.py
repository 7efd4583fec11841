"""What Beta and Gamma share: two positive parameters, which may be arrays, and to which an update adds counts."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.distributions.arrays import common_shape, floats, plain, require
from binomia.distributions.base import Continuous
from binomia.errors import InputError

# Far beyond any use, and close enough to 1 that products of shapes and counts neither overflow nor underflow.
_SMALLEST, _LARGEST = 1e-100, 1e100


class Conjugate(Continuous):
    """`alpha` and `beta` are floats, or read-only arrays of one shape that hold a distribution per element."""

    alpha: Any
    beta: Any

    def __init__(self, **parameters: ArrayLike) -> None:
        checked = {name: positive(name, value) for name, value in parameters.items()}
        shape = common_shape(**checked)
        alpha, beta = (plain(np.broadcast_to(array, shape).copy()) for array in checked.values())
        self._set(alpha=alpha, beta=beta)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.alpha)

    def __getitem__(self, index: Any) -> Self:
        if not self.shape:
            raise TypeError(f"a single {type(self).__name__} can't be indexed")
        return self._like(self.alpha[index], self.beta[index])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Conjugate) or other.per_exposure != self.per_exposure:
            return NotImplemented
        return np.array_equal(self.alpha, other.alpha) and np.array_equal(self.beta, other.beta)

    def __hash__(self) -> int:
        return hash((np.asarray(self.alpha).tobytes(), np.asarray(self.beta).tobytes()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({_text(self.alpha)}, {_text(self.beta)})"

    @abstractmethod
    def _after(self, successes: Any, trials: Any) -> Self:
        """The posterior after unchecked counts, which may be fractions."""

    def _like(self, *parameters: Any) -> Self:
        return type(self)(*parameters)

    def _summarise_after(self, successes: Floats, trials: Floats, mass: float) -> dict[str, Floats]:
        posterior = self._after(successes, trials)
        low, high = posterior.interval(mass)
        return {"mean": posterior.mean(), "low": low, "high": high, "alpha": posterior.alpha, "beta": posterior.beta}

    def _sf_after(self, successes: Floats, trials: Floats, x: float) -> Floats:
        return self._after(successes, trials).sf(x)

    def _matching(self, name: str, argument: Any) -> Any:
        common_shape(**{name: argument, f"the {type(self).__name__}": self.alpha})
        return argument

    def _require_single(self, method: str) -> None:
        if self.shape:
            raise InputError(
                f"{method} needs a single {type(self).__name__}, not an array of shape {self.shape}; "
                "pick one by indexing"
            )


def positive(name: str, value: ArrayLike) -> Floats:
    """A checked parameter."""
    array = floats(name, value)
    require(name, array, (array > 0) & np.isfinite(array), "a finite number above 0")
    require(name, array, (array >= _SMALLEST) & (array <= _LARGEST), "from 1e-100 to 1e100")
    return array


def _text(parameters: Any) -> str:
    def text(value: Any) -> str:
        return f"{value:.15g}" if 1e5 <= value < 1e15 and value % 0.5 == 0 else f"{value:.6g}"

    return np.array2string(np.asarray(parameters), separator=", ", threshold=8, formatter={"float_kind": text})
