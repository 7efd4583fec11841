"""The exact law of an SIR's size, and the chance of a major outbreak."""

from typing import Any, NamedTuple

import numpy as np

from binomia.checks import whole_number
from binomia.distributions.discrete import Discrete
from binomia.errors import InputError, quote
from binomia.exact.sir import Sir
from binomia.exact.solving import require_within_limits, solve, steps_until
from binomia.models.model import ModelSource, as_model
from binomia.progress import Progress

_DROPPED = -1000.0  # stands for the log of a chance too small to have been followed
_LEAST_DIP = 1e-12  # a shallower one may come from rounding, or from the states that were dropped


def final_size(model: ModelSource, *, until: Any = None) -> Discrete:
    """The exact law of the number newly infected, from 0 to all the susceptibles, once the epidemic is over.

    With `until`, it is the law at that time. The model must be an SIR, in probability or rate form, or Reed-Frost.
    The limit is 200,000 susceptibles or, with `until`, 1,500 susceptibles and infectives together.
    """
    model = as_model(model)
    (epidemic,), steps = Sir(model).epidemics({}), steps_until(model, until)
    require_within_limits(epidemic, steps)
    with Progress("Solving", 1) as progress:
        states = solve(epidemic, steps, progress.update)
    sizes = np.arange(epidemic.susceptibles + 1)
    with np.errstate(divide="ignore"):
        logs = np.log(np.bincount(states.infected, states.probabilities, len(sizes)))
    if epidemic.infectives and 0 < epidemic.infection < np.inf and steps != 0 and (steps or epidemic.recovery):
        logs = np.maximum(logs, _DROPPED)  # every size can happen
    return Discrete.from_log_weights(sizes, logs)


class MajorOutbreak(NamedTuple):
    """The `probability` of `threshold` or more new infections, their `mean_size` in that case, and the `rule` used."""

    probability: float
    threshold: int
    mean_size: float
    rule: str

    def __str__(self) -> str:
        return (
            f"a major outbreak, of {self.threshold:,} or more new infections ({self.rule}), "
            f"has probability {self.probability:.4g}"
        )


def major_outbreak(law: Discrete, *, threshold: int | None = None) -> MajorOutbreak:
    """The chance that an outbreak whose size has this law, from `final_size`, infects `threshold` or more.

    By default the threshold is the least likely size between the law's two humps. A law with one hump has no natural
    threshold, and gets a tenth of the susceptibles.
    """
    if not (isinstance(law, Discrete) and np.array_equal(law.values, np.arange(len(law.values)))):
        raise InputError(f"law must be a Discrete on 0, 1, 2..., as final_size returns, not {quote(law)}")
    if threshold is not None:
        least, rule = whole_number("threshold", threshold, low=1), "as given"
    elif valley := _valley(law):
        least, rule = valley, "the dip between the two humps"
    else:
        least, rule = max(-(-int(law.values[-1]) // 10), 1), "a tenth of the susceptibles"
    sizes, chances = law.values[least:], law.probabilities[least:]
    mean = float(sizes @ chances / chances.sum()) if chances.any() else np.nan
    return MajorOutbreak(law.sf(least - 1), least, mean, rule)


def _valley(law: Discrete) -> int | None:
    heights = law.probabilities
    rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    depths = rims - heights
    deepest = np.flatnonzero((depths == depths.max()) & (depths > _LEAST_DIP))
    if not deepest.size:
        return None
    lowest = deepest[heights[deepest] == heights[deepest].min()]
    return int(lowest[len(lowest) // 2])
