"""How many trials a mixture of Betas is worth: the expected local-information ratio of Neuenschwander et al. (2020).

That is the prior's mean of the curvature of its own log density, over the information in one trial. For a mixture it
is the components' average, less the variance among their scores. On the scale of the rate, a shape of exactly 1 adds no
curvature, so a flat component counts for nothing.
"""

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.arrays import elementwise
from binomia.distributions.logmass import beta_remainder
from binomia.errors import InputError

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_OTHERWISE = 'ess(method="moment") gives the worth of the Beta with the same mean and variance'


def local_information_ratio(a: Floats, b: Floats, log_weights: Floats, landmarks: Floats) -> float:
    """`landmarks` are logits that resolve every component."""
    if np.ptp(a) == np.ptp(b) == 0:
        return float(a[0] + b[0])
    if min(a.min(), b.min()) < 1:
        raise InputError(
            "this mixture has no finite ELIR, as a component has a shape under 1; "
            f"simplified() gives a near one that has, and {_OTHERWISE}"
        )
    far = 2.0 ** np.arange(30)
    edges = np.union1d(landmarks, [*-far, *far])
    half = np.diff(edges)[:, None] / 2
    u = (edges[:-1, None] + half * (1 + _POINTS)).reshape(-1, 1)
    log_x, log_y = special.log_expit(u), special.log_expit(-u)
    logs = a * (log_x + np.log1p(b / a)) + b * (log_y + np.log1p(a / b)) - elementwise(beta_remainder, a, b)
    logs += log_weights
    shares = special.log_softmax(logs, axis=1)
    # Scores are measured from the leading component's, so that their variance keeps its digits far out.
    leader = logs.argmax(axis=1, keepdims=True)
    scores = (a - a[leader]) * np.exp(log_y) - (b - b[leader]) * np.exp(log_x)
    scores -= (np.exp(shares) * scores).sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        spread = np.exp(logs - log_x - log_y + 2 * np.log(np.abs(scores))).sum(axis=1)
    worth = float(np.exp(log_weights) @ (a * (b > 1) + b * (a > 1)) - spread @ (half * _WEIGHTS).ravel())
    if worth < 0:
        raise InputError(f"this mixture's ELIR is negative, as its components disagree; {_OTHERWISE}")
    return worth
