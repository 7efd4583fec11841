"""Two synthetic problems whose likelihoods and hidden states are known exactly, by methods that draw nothing."""

import numpy as np
from scipy import stats

import binomia as bn

SUSCEPTIBLES, FIRST_CASES, RECOVERY, REPORTED = 10, 2, 0.3, 0.7
S, I = np.ogrid[: SUSCEPTIBLES + 1, : SUSCEPTIBLES + FIRST_CASES + 1]
# By name: the infectious pressure as the model writes it and in NumPy, the chance `a`, and the ill seen at each step.
# The twin sees nothing of a threshold, and never dies out, as nearly all outbreaks do at the lowest `a`.
OUTBREAKS = {
    "smooth": ("I", lambda i: i, 0.08, [2, np.nan, 4, 3, np.nan, 2, 1, 1]),
    "threshold": (
        "I * where(I > 3, 0.1, 1.5)",
        lambda i: i * np.where(i > 3, 0.1, 1.5),
        0.08,
        [2, 3, 2, 4, 3, 1, 3, 2],
    ),
    "dying": ("I", lambda i: i, 0.01, [1, 0, 0, 0, 0, 0, 0, 0]),
    "surviving": ("I", lambda i: i, 0.01, [1, 1, 0, 1, 0, 1, 2, 2]),
}


def outbreak(name, prior="uniform(0, 0.3)"):
    """A model and its data."""
    pressure, _, a, ill = OUTBREAKS[name]
    model = bn.Model(
        parameters={"a": a},
        compartments={"S": SUSCEPTIBLES, "I": FIRST_CASES},
        flows={
            "infection": {"from": "S", "to": "I", "probability": f"1 - (1 - a)^({pressure})"},
            "recovery": {"from": "I", "probability": RECOVERY},
        },
        observations={"ill": f"binomial(I, {REPORTED})"},
        priors={"a": prior},
    )
    return model, {"t": np.arange(1, len(ill) + 1), "ill": ill}


def forward_backward(name, a=None):
    """joint[row, S, I]: the chance of all the data, and of that state at that row."""
    _, pressure, usual, ill = OUTBREAKS[name]
    s, i = S[..., None, None], I[..., None, None]
    step = stats.binom.pmf(s - S, s, 1 - (1 - (usual if a is None else a)) ** pressure(i))
    step = step * stats.binom.pmf(i + s - S - I, i, RECOVERY)
    seen = [1 if np.isnan(y) else stats.binom.pmf(y, I, REPORTED) for y in ill]
    forward, backward = [1.0 * (S == SUSCEPTIBLES) * (I == FIRST_CASES)], [np.ones((S.size, I.size))]
    for early, late in zip(seen, reversed(seen), strict=True):
        forward.append(np.tensordot(forward[-1], step) * early)
        backward.insert(0, np.tensordot(step, backward[0] * late))
    return np.array(forward[1:]) * backward[1:]


# A level with a slope that wanders, seen with an sd so large that rounding changes nothing.
TIMES, LEVELS, SD = np.array([2, 4, 6, 10, 12, 14]), np.array([10150, 10600, np.nan, 11900, 11700, 11000]), 100
_STEP, _NOISE, _FIRST = np.array([[1, 1], [0, 0.8]]), np.diag([50.0, 80]) ** 2, np.array([10_000.0, 0])


def linear():
    model = bn.Model(
        parameters={"drift": 10},
        compartments={"unused": 0},
        noise={"jolt": "normal(drift, 50)", "turn": "normal(0, 80)"},
        states={
            "level": {"initial": 10_000, "next": "level + slope + jolt"},
            "slope": {"initial": 0, "next": "0.8 * slope + turn"},
        },
        observations={"y": f"rounded_normal(level, {SD})"},
        priors={"drift": "normal(0, 100)"},
    )
    return model, {"t": TIMES, "y": LEVELS}


def kalman(drift=10, drift_sd=0):
    """The log-likelihood, and the smoothed means and sds by (step - 1, [level, slope, drift]): Rauch-Tung-Striebel."""
    step, noise = np.block([[_STEP, np.array([[1], [0]])], [0, 0, 1]]), np.pad(_NOISE, (0, 1))
    mean, covariance, log_likelihood, history = np.r_[_FIRST, drift], np.diag([0, 0, drift_sd**2]), 0, []
    for time in range(1, TIMES[-1] + 1):
        predicted = mean, covariance = step @ mean, step @ covariance @ step.T + noise
        for y in LEVELS[(time == TIMES) & ~np.isnan(LEVELS)]:
            variance = covariance[0, 0] + SD**2 + 1 / 12
            log_likelihood += stats.norm.logpdf(y, mean[0], variance**0.5)
            gain = covariance[0] / variance
            mean, covariance = mean + gain * (y - mean[0]), covariance - np.outer(gain, gain) * variance
        history.append((predicted, (mean, covariance)))
    means, sds = [mean], [covariance.diagonal() ** 0.5]
    for (_, (filtered, spread)), ((ahead, wider), _) in zip(history[-2::-1], history[:0:-1], strict=True):
        gain = spread @ step.T @ np.linalg.pinv(wider)
        mean, covariance = filtered + gain @ (mean - ahead), spread + gain @ (covariance - wider) @ gain.T
        means, sds = [mean, *means], [covariance.diagonal() ** 0.5, *sds]
    return log_likelihood, np.array(means), np.array(sds)
