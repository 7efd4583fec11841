"""The distributions that a model can give a parameter, and how they are written down."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote, unknown_name
from binomia.models.operators import FUNCTIONS, OPERATORS
from binomia.models.syntax import Expression


@runtime_checkable
class Law(Protocol):
    """A Beta, Discrete, Mixture or `NamedLaw`. Draws are made by inverting its CDF."""

    def ppf(self, q: ArrayLike) -> Any: ...


class _Family(NamedTuple):
    arguments: str
    rule: str
    valid: Callable[..., bool]
    ppf: Callable[..., Any]
    logpdf: Callable[..., Any]


def _log_normal(x: Any, mean: float, sd: float) -> Any:
    return -0.5 * ((x - mean) / sd) ** 2 - math.log(sd * math.sqrt(2 * math.pi))


_FAMILIES = {
    "uniform": _Family(
        "low, high",
        "low < high",
        lambda low, high: (low < high) & (high - low < math.inf),
        lambda q, low, high: low + q * (high - low),
        lambda x, low, high: np.full_like(x, -math.log(high - low)),
    ),
    "loguniform": _Family(
        "low, high",
        "0 < low < high",
        lambda low, high: (low > 0) & (low < high),
        lambda q, low, high: low ** (1 - q) * high**q,
        lambda x, low, high: -np.log(x * (math.log(high) - math.log(low))),
    ),
    "normal": _Family(
        "mean, sd", "sd > 0", lambda _, sd: sd > 0, lambda q, mean, sd: mean + sd * scipy.special.ndtri(q), _log_normal
    ),
    "lognormal": _Family(
        "log_mean, log_sd",
        "log_sd > 0",
        lambda _, sd: sd > 0,
        lambda q, mean, sd: np.exp(mean + sd * scipy.special.ndtri(q)),
        lambda x, mean, sd: np.where(x > 0, _log_normal(np.log(x), mean, sd) - np.log(x), -np.inf),
    ),
    "gamma": _Family(
        "shape, rate",
        "both above 0",
        lambda shape, rate: np.minimum(shape, rate) > 0,
        lambda q, shape, rate: scipy.special.gammaincinv(shape, q) / rate,
        lambda x, shape, rate: (
            scipy.special.xlogy(shape - 1, x * rate) - x * rate + math.log(rate) - math.lgamma(shape)
        ),
    ),
    "half_normal": _Family(
        "sd",
        "sd > 0",
        lambda sd: sd > 0,
        lambda q, sd: sd * math.sqrt(2) * scipy.special.erfinv(q),
        lambda x, sd: _log_normal(x, 0, sd) + math.log(2),
    ),
    "exponential": _Family(
        "rate",
        "rate > 0",
        lambda rate: rate > 0,
        lambda q, rate: -np.log1p(-q) / rate,
        lambda x, rate: math.log(rate) - rate * x,
    ),
}
NAMES = ("beta", *_FAMILIES)
TABLES = ({"alpha", "beta"}, {"values", "weights"}, {"alpha", "beta", "weights"})  # the keys of those written so


@dataclass(frozen=True, repr=False)
class NamedLaw:
    """A standard continuous law, such as gamma(2, 0.5)."""

    family: str
    arguments: tuple[float, ...]

    def ppf(self, q: ArrayLike) -> Any:
        with np.errstate(divide="ignore", over="ignore"):
            return _FAMILIES[self.family].ppf(np.asarray(q, dtype=float), *self.arguments)

    def logpdf(self, x: ArrayLike) -> Any:
        x = np.asarray(x, dtype=float)
        low, high = self.ppf([0, 1])
        with np.errstate(all="ignore"):
            return np.where((low <= x) & (x <= high), _FAMILIES[self.family].logpdf(x, *self.arguments), -np.inf)

    def __repr__(self) -> str:
        return f"{self.family}({', '.join(repr(argument).removesuffix('.0') for argument in self.arguments)})"


@dataclass(frozen=True, repr=False)
class LinkedLaw:
    """A standard law whose arguments name other parameters, such as lognormal(centre, spread)."""

    call: Expression
    text: str

    def ppf(self, q: ArrayLike, parents: Mapping[str, Any] | None = None) -> Any:
        """NaN where the arguments are out of range."""
        with np.errstate(all="ignore"):
            arguments = [_value(each, {"pi": math.pi, **(parents or {})}) for each in self.call.arguments]
            if self.call.head == "beta":
                return scipy.special.betaincinv(*arguments, q)
            family = _FAMILIES[str(self.call.head)]
            return np.where(family.valid(*arguments), family.ppf(np.asarray(q), *arguments), np.nan)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class ListedLaw:
    """Independent laws, one for each entry of a list."""

    entries: tuple[Law, ...]

    def ppf(self, q: ArrayLike) -> Any:
        levels = np.broadcast_to(q, np.broadcast_shapes(np.shape(q), (len(self.entries),)))
        return np.stack([law.ppf(levels[..., at]) for at, law in enumerate(self.entries)], axis=-1)

    def __getitem__(self, at: int) -> Law:
        return self.entries[at]

    def __repr__(self) -> str:
        return repr(written(self))


def listed_law(entries: Sequence[object]) -> ListedLaw:
    plain = tuple(each for each in entries if isinstance(each, Law) and not parents(each) and not shape_of(each))
    if len(plain) < len(entries):
        raise InputError("if one entry is a distribution, each must be, with only numbers as its arguments")
    return ListedLaw(plain)


def _value(expression: Expression, values: Mapping[str, Any]) -> Any:
    if expression.kind in ("number", "name"):
        return values[str(expression.head)] if expression.kind == "name" else np.float64(expression.head)
    return OPERATORS[str(expression.head)].meaning(*(_value(each, values) for each in expression.arguments))


def linked_law(call: Expression, text: str) -> LinkedLaw:
    _require_arguments(str(call.head), len(call.arguments), text)
    for part in (
        part for argument in call.arguments for part in argument.walk() if part.kind not in ("number", "name")
    ):
        if not (part.kind == "operator" and part.head != "matmul") and not (
            part.kind == "call" and FUNCTIONS.get(str(part.head)) == len(part.arguments)
        ):
            raise InputError("a distribution's arguments can only be arithmetic on numbers and parameters")
    return LinkedLaw(call, text)


def expressions(law: object) -> tuple[Expression, ...]:
    return law.call.arguments if isinstance(law, LinkedLaw) else ()


def parents(law: object) -> list[str]:
    """The parameters that a law names."""
    return [name for each in expressions(law) for name in each.names() if name != "pi"]


def shape_of(law: Law) -> tuple[int, ...]:
    return () if isinstance(law, LinkedLaw) else np.shape(law.ppf(0.5))


def quantiles(law: Law, levels: Floats, parents: Mapping[str, Floats]) -> Floats:
    """At levels[run, ...]. Each parent's values are by run too, and are single numbers or are shaped as the levels."""
    if not isinstance(law, LinkedLaw):
        return np.asarray(law.ppf(levels), float)
    for name, values in parents.items():
        if values.shape[1:] not in ((), levels.shape[1:]):
            raise InputError(f"{law} names {quote(name)}, which must be one number or have shape {levels.shape[1:]}")
    padding = (1,) * (levels.ndim - 1)
    return law.ppf(levels, {name: x.reshape(-1, *(x.shape[1:] or padding)) for name, x in parents.items()})


def _require_arguments(family: str, count: int, given: object) -> str:
    if family not in NAMES:
        raise unknown_name("distribution", family, NAMES)
    expected = "alpha, beta" if family == "beta" else _FAMILIES[family].arguments
    if count != len(expected.split(",")):
        raise InputError(f"write {family}({expected}), not {given}")
    return expected


def named_law(family: str, arguments: list[float]) -> Law:
    """The law that a call such as beta(54, 26) names."""
    expected = _require_arguments(family, len(arguments), NamedLaw(family, tuple(arguments)))
    if family == "beta":
        return from_table(dict(zip(("alpha", "beta"), arguments, strict=True)))
    law = NamedLaw(family, tuple(arguments))
    if not _FAMILIES[family].valid(*arguments):
        raise InputError(f"{family}({expected}) needs {_FAMILIES[family].rule}, unlike {law}")
    return law


def from_table(table: Mapping[str, Any]) -> Law:
    """The inverse of `written`, for the laws that it writes as tables."""
    if table.keys() == {"alpha", "beta"}:
        return Beta(table["alpha"], table["beta"])
    if table.keys() == {"values", "weights"}:
        return Discrete(table["values"], table["weights"])
    if table.keys() == {"alpha", "beta", "weights"}:
        shapes = np.reshape(Beta(table["alpha"], table["beta"]).mean(), -1).shape
        pairs = zip(np.broadcast_to(table["alpha"], shapes), np.broadcast_to(table["beta"], shapes), strict=True)
        return Mixture([Beta(*pair) for pair in pairs], table["weights"])
    raise InputError(
        "a distribution's table has the keys alpha and beta (with weights, for a mixture), or values and weights, "
        f"not {quote(', '.join(map(str, table)))}"
    )


def written(law: Any) -> str | dict[str, Any] | list[Any]:
    """A law as a model file holds it."""
    if isinstance(law, NamedLaw | LinkedLaw):
        return repr(law)
    if isinstance(law, ListedLaw):
        return list(map(written, law.entries))
    if isinstance(law, Beta):
        if np.ndim(law.mean()) == 0:
            return repr(NamedLaw("beta", (float(law.alpha), float(law.beta))))
        return {"alpha": np.asarray(law.alpha).tolist(), "beta": np.asarray(law.beta).tolist()}
    if isinstance(law, Mixture):
        shapes = {name: [float(getattr(part, name)) for part in law.components] for name in ("alpha", "beta")}
        return shapes | {"weights": law.weights.tolist()}
    if isinstance(law, Discrete) and law.values.dtype.kind in "iuf":
        return {"values": law.values.tolist(), "weights": law.probabilities.tolist()}
    raise InputError('a distribution must be a Beta, a Mixture, a Discrete of numbers or text like "gamma(2, 1)"')
