"""The modes of the posterior as the target guesses it: a wide scan, then Newton's method from each promising basin."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.fitting.target import Target

_SCAN_WORK, _FEWEST_SCANNED, _MOST_SCANNED = 6e8, 64, 20_000
_COLD = 8  # how much dearer a guess is with no law to start from
_MOST_CLIMBS, _MOST_ITERATIONS = 6, 30
_STEP = 0.3  # of a difference, in sds: wide enough to see past the guesses' own error
_FLATTEST = 0.7  # the least curvature to believe in; the prior's is 1
_NEGLIGIBLE = 12.0  # in the log of a mode's mass


class Mode(NamedTuple):
    """Near it the posterior is like z + factor @ N(0, 1). `law` is the twin's there, if it has one."""

    z: Floats
    factor: Floats
    height: float
    law: Floats | None

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.factor)[1])

    def holds(self, z: Floats) -> bool:
        return bool((np.linalg.solve(self.factor, z - self.z) ** 2).sum() < len(z) + 2)


def find_modes(target: Target) -> list[Mode]:
    """Those that may matter, the heaviest first. There are none if every guess fails."""
    size = int(
        np.clip(_SCAN_WORK / (_COLD if target.twin else 1) / target.work_of_a_guess, _FEWEST_SCANNED, _MOST_SCANNED)
    )
    size = min(size, target.affordable(0.1)) if target.is_exact else size
    # A narrow mode far out in the prior is found only by draws that are wider than the prior.
    z = target.generator.standard_normal((size, target.dimension)) * target.generator.uniform(0.5, 2.2, (size, 1))
    heights = _heights(target, z, None, finely=False)
    best = np.argsort(-heights, kind="stable")[: min(max(size // 64, 4), np.isfinite(heights).sum())]
    starts, modes = z[best], list[Mode]()
    for _ in range(_MOST_CLIMBS):
        if not len(starts) or target.spent > 0.3:
            break
        mode, starts = climb(target, starts[0], modes), starts[1:]
        if not any(other.holds(mode.z) for other in modes):
            modes.append(mode)
            starts = starts[_beyond_a_valley(target, starts, mode)]
            starts = np.concatenate([_other_peaks(target, mode), starts]) if mode.height >= modes[0].height else starts
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - _NEGLIGIBLE]


def climb(target: Target, z: Floats, known: list[Mode]) -> Mode:
    """Up from z, as far as the top or one of the `known` modes."""
    dimension, factor, law = len(z), 0.03 * np.eye(len(z)), target.law_at(z, None)
    first, second = np.triu_indices(dimension, 1)
    axes = _STEP * np.eye(dimension)
    stencil = np.concatenate([np.zeros((1, dimension)), axes, -axes, axes[first] + axes[second]])
    for iteration in range(_MOST_ITERATIONS):
        heights = _heights(target, z + stencil @ factor.T, law)
        height = float(heights[0])
        if height == -np.inf:
            break
        rises = np.where(heights > -np.inf, heights - height, -1.0)
        ahead, behind, across = np.split(rises[1:], [dimension, 2 * dimension])
        bends = np.diag(-ahead - behind)
        bends[first, second] = bends[second, first] = ahead[first] + ahead[second] - across
        inverse = np.linalg.inv(factor)
        curvatures, directions = np.linalg.eigh(inverse.T @ bends @ inverse / _STEP**2)
        curvatures = np.clip(np.abs(curvatures), _FLATTEST, 1e24)
        slopes = directions.T @ inverse.T @ (ahead - behind) / (2 * _STEP)
        factor = directions / np.sqrt(curvatures)
        dampings = np.append(0, np.geomspace(0.1, 30, 7) * np.linalg.norm(slopes) + 1e-9)
        steps = (slopes / (curvatures + dampings[:, None])) @ directions.T
        offers = z + np.concatenate([steps * length for length in (2, 1, 0.4, 0.1)])
        heights = _heights(target, offers, law)
        if (gain := heights.max() - height) > 0:
            z, height = offers[heights.argmax()], float(heights.max())
            law = target.law_at(z, law)
        if (iteration and gain < 0.2) or any(mode.holds(z) for mode in known) or target.spent > 0.3:
            break
    return Mode(z, factor, height, law)


def _heights(target: Target, z: Floats, near: Floats | None, *, finely: bool = True) -> Floats:
    return target.guess(z, near, finely=finely) - 0.5 * (z**2).sum(axis=1)


def _other_peaks(target: Target, mode: Mode) -> Floats:
    """The highest two that are met by moving one unknown at a time across its prior, as a period or a date may hide."""
    dimension = len(mode.z)
    size = int(np.clip(min(_SCAN_WORK / target.work_of_a_guess, target.affordable(0.02)) / dimension, 12, 2000))
    z = np.where(np.eye(dimension, dtype=bool)[:, None], np.linspace(-3.5, 3.5, size)[:, None], mode.z)
    heights = _heights(target, z.reshape(-1, dimension), mode.law, finely=False).reshape(dimension, size)
    peaks = []
    for axis, line in enumerate(heights):
        split = int(np.searchsorted(z[axis, :, axis], mode.z[axis]))
        for outwards in (np.arange(split, size), np.arange(split)[::-1]):
            valleys = np.minimum.accumulate(line[outwards])
            beyond = outwards[(line[outwards] > valleys + 2) & (line[outwards] > mode.height - 2 * _NEGLIGIBLE)]
            peaks += [(line[at], z[axis, at]) for at in beyond[np.argsort(-line[beyond], kind="stable")[:1]]]
    return np.reshape([place for _, place in sorted(peaks, key=lambda peak: -peak[0])[:2]], (-1, dimension))


def _beyond_a_valley(target: Target, starts: Floats, mode: Mode) -> NDArray[np.bool_]:
    """Whether the straight way from each start to the mode ever goes down."""
    shares = np.linspace(0, 1, 8)[:, None, None]
    lines = starts + shares * (mode.z - starts)
    heights = _heights(target, lines.reshape(-1, len(mode.z)), mode.law).reshape(lines.shape[:2])
    return np.asarray((heights < np.maximum.accumulate(heights) - 1).any(axis=0))
