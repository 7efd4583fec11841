"""Exact probabilities and expectations for two independent arms, X and Y.

Each is a sum or an integral of positive terms, so a tiny answer keeps its digits.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.rate_analysis.arms import DOUBLINGS, Arm, BetaSum, PointMasses, logit_of
from binomia.rate_analysis.quadrature import integrate, shared_edges

# Values that differ only by rounding are tied: on a grid, 0.8 doesn't beat 0.7 by more than 0.1.
_TIE = 4 * np.finfo(float).eps
_DECAYED = 45.0  # the distance over which exp(-t) falls below rounding
_OUTWARD = DOUBLINGS[DOUBLINGS > 0][:10]


def prob_above(x: Arm, y: Arm, *, factor: float = 1.0, shift: float = 0.0) -> float:
    """P(Y > factor X + shift), for a positive factor."""
    chance: Any
    if isinstance(x, PointMasses):
        line = factor * x.values + shift
        if isinstance(y, BetaSum):
            chance = x.probabilities @ y.sf(logit_of(line))
        else:
            line += _TIE * (np.abs(line) + abs(shift))
            chance = x.probabilities @ y.above[y.values.searchsorted(line, side="right")]
    elif isinstance(y, PointMasses):
        chance = y.probabilities @ x.cdf(logit_of((y.values - shift) / factor))
    elif shift >= 1 or factor + shift <= 0:
        chance = shift < 1
    else:
        chance = _smooth_prob_above(x, y, factor, shift)
    return min(float(chance), 1.0)


def expected_excess(x: Arm, y: Arm) -> float:
    """E max(Y - X, 0), which is the integral of P(X <= t) P(Y > t) over t."""
    if isinstance(x, BetaSum) and isinstance(y, BetaSum):
        edges = shared_edges([*x.meshes, *y.meshes, DOUBLINGS], x.extent[0], y.extent[1])
        return float(integrate(lambda u: x.cdf(u) * y.sf(u) * special.expit(u) * special.expit(-u), edges)[0])
    if isinstance(x, PointMasses) and isinstance(y, PointMasses):
        steps = np.union1d(x.values, y.values)
        passed_x, passed_y = (arm.values.searchsorted(steps[:-1], side="right") for arm in (x, y))
        return float(np.diff(steps) @ (x.below[passed_x] * y.above[passed_y]))
    if isinstance(x, PointMasses) and isinstance(y, BetaSum):
        return float(x.probabilities @ _excess_over(y, x.values, logit_of(x.values)))
    assert isinstance(x, BetaSum)
    assert isinstance(y, PointMasses)
    return float(y.probabilities @ _excess_over(x.mirrored(), 1 - y.values, -logit_of(y.values)))


def _excess_over(arm: BetaSum, levels: Floats, logits: Floats) -> Floats:
    """E max(X - level, 0). For one Beta, that is (mean - level) sf + density / (alpha + beta)."""
    total = arm.alpha + arm.beta
    by_mean = BetaSum(arm.alpha, arm.beta, arm.weights * arm.alpha / total, arm.peaks / total)
    return np.maximum(by_mean.sf(logits) - levels * arm.sf(logits) + by_mean.density(logits), 0)


def _smooth_prob_above(x: BetaSum, y: BetaSum, factor: float, shift: float) -> float:
    """Integrate X's density times Y's upper tail along the part of the line that crosses the unit square.

    The variable, t, is the logit of the way along that segment, which smooths the singularities at both of its ends.
    """
    overshoot = math.fsum([factor, shift, -1])
    rise = math.fsum([factor if overshoot < 0 else 1, shift if overshoot < 0 else 0, -max(shift, 0)])
    on_x = Span(_log(-shift / factor), math.log(rise / factor), _log(overshoot / factor, rest=(1 - shift) / factor))
    on_y = Span(_log(shift), math.log(rise), _log(-overshoot, rest=factor + shift))
    if len(y.weights) > len(x.weights):  # a tail costs far more than a density, so take the tail of the fewer Betas
        return _along(y.mirrored(), x.mirrored(), on_y.mirrored(), on_x.mirrored())
    return _along(x, y, on_x, on_y)


def _along(x: BetaSum, y: BetaSum, on_x: "Span", on_y: "Span") -> float:
    """The chance that (X, Y) lies above the segment that crosses these spans."""

    def integrand(t: Floats) -> Floats:
        way = special.log_expit(t), special.log_expit(-t)
        (log_x, log_rest), (log_y, log_rest_y) = on_x.logs_at(*way), on_y.logs_at(*way)
        slope = np.exp(on_x.log_length + (way[0] - log_x) + (way[1] - log_rest))
        return x.density(log_x - log_rest) * slope * y.sf(log_y - log_rest_y)

    x_meshes = on_x.meshes_for(x)
    low, high = on_x.positions_of(np.array(x.extent))
    if low == -np.inf:  # X has mass before the span, so the integrand falls only past the knee, as exp(t)
        low = min(0.0, *on_x.knees, *(mesh[len(_OUTWARD)] for mesh in x_meshes)) - _DECAYED
    if high == np.inf:
        high = max(0.0, *on_x.knees, *(mesh[-1 - len(_OUTWARD)] for mesh in x_meshes)) + _DECAYED
    certain = x.cdf(np.array([on_x.first_logit]))[0] if on_x.log_before > -math.inf else 0.0
    if not low < high:
        return certain
    bends = (DOUBLINGS + knee for knee in (0.0, *on_x.knees, *on_y.knees))
    edges = shared_edges([*x_meshes, *on_y.meshes_for(y), *bends], low, high)
    return certain + integrate(integrand, edges, floor=max(certain, 1e-300))[0]


@dataclass(frozen=True)
class Span:
    """A part of [0, 1], held as the logarithms of the gap before it, its length and the gap after it."""

    log_before: float
    log_length: float
    log_after: float

    @property
    def knees(self) -> list[float]:
        """The t past which a point is nearer to an end of the span than that end is to 0 or 1."""
        return list(filter(math.isfinite, (self.log_before - self.log_length, self.log_length - self.log_after)))

    @property
    def first_logit(self) -> float:
        return self.log_before - float(np.logaddexp(self.log_length, self.log_after))

    def mirrored(self) -> "Span":
        """The span of 1 - x."""
        return Span(self.log_after, self.log_length, self.log_before)

    def logs_at(self, log_done: Floats, log_left: Floats) -> tuple[Floats, Floats]:
        """log x and log(1 - x), given the logs of the shares of the span that lie before and after x."""
        return (
            np.logaddexp(self.log_before, self.log_length + log_done),
            np.logaddexp(self.log_after, self.log_length + log_left),
        )

    def positions_of(self, u: Floats) -> Floats:
        """The t at each logit, infinite outside the span."""
        return _log_difference(special.log_expit(u), self.log_before) - _log_difference(
            special.log_expit(-u), self.log_after
        )

    def meshes_for(self, arm: BetaSum) -> list[Floats]:
        """The arm's meshes in terms of t, carried on outward where the span cuts them short."""
        inside = (t[np.isfinite(t)] if np.isfinite(t).any() else np.zeros(1) for t in self.positions_of(arm.meshes))
        return [np.concatenate([t[0] - _OUTWARD[::-1], t, t[-1] + _OUTWARD]) for t in inside]


def _log(value: float, *, rest: float = 1.0) -> float:
    """The log of a gap, or -inf if there is none. Near 1, its digits are in the `rest` of the unit interval."""
    if rest < 0.5:
        return math.log1p(-rest)
    return math.log(value) if value > 0 else -math.inf


def _log_difference(log_large: Floats, log_small: float) -> Floats:
    with np.errstate(divide="ignore"):
        return log_large + np.log(-np.expm1(np.minimum(log_small - log_large, 0)))
