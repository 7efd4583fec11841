"""Where a panel's posterior lies, by Laplace propagation (Smola, Vishwanathan and Eskin, 2003).

What each unit says of the shared scores is summed up as a Gaussian site. A unit is searched again and again, each time
with the other units' sites as its prior, so that in the end all are approximated at the joint mode.
"""

import copy
from typing import NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.errors import InputError
from binomia.filtering.likelihood import hardest_rows
from binomia.fitting.modes import Mode, climb, find_modes
from binomia.fitting.panel_units import Each, Quiet, Unit
from binomia.fitting.target import Target
from binomia.fitting.tempering import warm_up
from binomia.fitting.tuning import HOPELESS_NOISE
from binomia.fitting.unknowns import Unknowns

_MOST_PASSES, _MOST_MODES, _BEAM = 6, 3, 8
_FURTHEST_START = 4.0
_SEARCH_SHARE, _LAST_CHANCE = 0.1, 0.012  # of the budget: for a unit that has no twin, and for one whose twin failed
_NEGLIGIBLE, _WORTH_A_LOOK = 6.0, 20.0  # in log mass: after propagation, and before it


class _Site(NamedTuple):
    """exp(constant + shift @ s - s @ precision @ s / 2)."""

    constant: float
    shift: Floats
    precision: Floats

    def times(self, other: "_Site", power: int = 1) -> "_Site":
        constant, shift, precision = other
        return _Site(self.constant + power * constant, self.shift + power * shift, self.precision + power * precision)

    @property
    def mean(self) -> Floats:
        return np.asarray(np.linalg.solve(self.precision, self.shift))

    @property
    def factor(self) -> Floats:
        return np.linalg.inv(np.linalg.cholesky(self.precision)).T

    @property
    def log_mass(self) -> float:
        return self.constant + float(self.shift @ self.mean - np.linalg.slogdet(self.precision)[1]) / 2


class Peak(NamedTuple):
    """One of the joint posterior: its shared scores, and each unit's site and modes, the heaviest first."""

    total: _Site
    sites: list[_Site]
    modes: list[list[Mode]]

    def is_apart_from(self, other: "Peak") -> bool:
        gap, factors = self.total.mean - other.total.mean, np.hstack([self.total.factor, other.total.factor])
        return bool(gap @ np.linalg.solve(factors @ factors.T, gap) > len(gap) + 12)


class _Shifted(Unknowns):
    """The same unknowns, searched on a scale on which the prior of the scores is N(shift, scale @ scale.T)."""

    def __init__(self, unknowns: Unknowns, shift: Floats, scale: Floats) -> None:
        vars(self).update(vars(unknowns))
        self._shift, self._scale = shift, scale

    def values(self, z: Floats) -> dict[str, Floats]:
        return super().values(self._shift + z @ self._scale.T)


def find_peaks(units: list[Unit], each: Each) -> list[Peak]:
    """The heaviest, and another if one has other shared values and enough mass to matter."""
    size = len(units[0].shared)
    prior = _Site(0.0, np.zeros(size), np.eye(size))
    peaks = [Peak(prior, [], [])]
    for unit, modes in zip(units, each(lambda unit: _search(unit.target, [])), strict=True):
        sites = [_site(unit, mode, prior) for mode in modes]
        grown = [
            Peak(peak.total.times(site), [*peak.sites, site], [*peak.modes, modes]) for peak in peaks for site in sites
        ]
        peaks = []
        for peak in sorted(grown, key=lambda peak: -peak.total.log_mass):
            peaks += [peak] * (len(peaks) < _BEAM and all(map(peak.is_apart_from, peaks)))
    peaks = [_propagated(units, x) for x in peaks[:3] if x.total.log_mass > peaks[0].total.log_mass - _WORTH_A_LOOK]
    best, *others = sorted(peaks, key=lambda peak: -peak.total.log_mass)
    return [
        best,
        *(x for x in others if x.is_apart_from(best) and x.total.log_mass > best.total.log_mass - _NEGLIGIBLE),
    ]


def _propagated(units: list[Unit], peak: Peak) -> Peak:
    total, sites, modes = peak.total, list(peak.sites), list(peak.modes)
    for _ in range(_MOST_PASSES if all(unit.target.can_guess for unit in units) else 1):
        before = total
        for at, unit in enumerate(units):
            others = total.times(sites[at], -1)
            modes[at] = _given(unit, others, total.mean, modes[at])
            sites[at] = _site(unit, modes[at][0], others)
            total = others.times(sites[at])
        if (moved := total.mean - before.mean) @ total.precision @ moved < 1:
            break
    return Peak(total, sites, modes)


def _given(unit: Unit, others: _Site, likely: Floats, modes: list[Mode]) -> list[Mode]:
    """The unit's modes when `others` is the prior of the shared scores, sought from its earlier ones."""
    shared, target = unit.shared, copy.copy(unit.target)
    shift, scale = np.zeros(target.dimension), np.eye(target.dimension)
    shift[shared], scale[np.ix_(shared, shared)] = others.mean, others.factor
    target.unknowns, starts = _Shifted(target.unknowns, shift, scale), []
    for mode in modes:
        moved = mode.z + mode.factor @ np.linalg.pinv(mode.factor[shared]) @ (likely - mode.z[shared])
        starts.append(np.clip(np.linalg.solve(scale, moved - shift), -_FURTHEST_START, _FURTHEST_START))
    stretch = np.linalg.slogdet(scale)[1]
    with unit.named():
        found = _search(target, starts)
    return [Mode(shift + scale @ x.z, scale @ x.factor, x.height - stretch, x.law) for x in found]


def _search(target: Target, starts: list[Floats]) -> list[Mode]:
    modes = list[Mode]()
    for start in starts if target.can_guess else []:
        mode = climb(target, start, modes)
        modes += [mode] * (mode.height > -np.inf and not any(other.holds(mode.z) for other in modes))
    if modes := modes or (find_modes(target) if target.can_guess else []):
        return sorted(modes, key=lambda mode: -mode.log_mass)[:_MOST_MODES]
    cloud, is_whole = warm_up(target, Quiet(), target.spent + (_LAST_CHANCE if target.twin else _SEARCH_SHARE))
    if not is_whole and target.noise(cloud.z[:16:2]) > HOPELESS_NOISE:
        rows = hardest_rows(target.observed, target.filter(cloud.z[:4]).record.mean(axis=1))
        raise InputError(f"few runs follow the data; the hardest to match is {rows}. Check them, or allow more scatter")
    return [mode_of(cloud.z, float(cloud.log_posterior().mean()))]


def mode_of(z: Floats, height: float = 0.0) -> Mode:
    """With the mean and covariance of these points."""
    covariance = np.atleast_2d(np.cov(z.T)) + 1e-14 * np.eye(z.shape[1])
    return Mode(z.mean(axis=0), np.asarray(np.linalg.cholesky(covariance)), height, None)


def _site(unit: Unit, mode: Mode, prior: _Site) -> _Site:
    """What turns the `prior` into the mode's law of the shared scores. It never widens it."""
    inverse = np.linalg.inv(prior.factor)
    directions, spreads, _ = np.linalg.svd(inverse @ mode.factor[unit.shared], full_matrices=False)
    root = inverse.T @ directions / np.minimum(spreads, 1)
    after = _Site(0.0, root @ root.T @ mode.z[unit.shared], root @ root.T)
    return after.times(prior, -1)._replace(constant=mode.log_mass - after.log_mass + prior.log_mass - prior.constant)
