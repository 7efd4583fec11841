"""Choosing the filter and its particles, by the noise that is measured for the work that is spent."""

import math
from typing import NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.filtering.resampling import EFFECTIVE, LOG_MEAN
from binomia.fitting.target import FEWEST_GUIDED, FEWEST_PARTICLES, Target

HARMFUL_NOISE, HOPELESS_NOISE = 1.6, 3.0
_IDEAL_NOISE, _TOLERABLE_NOISE = 0.85, 0.95  # effective draws are cheapest near 1, but steadier below it
_LONE_NOISE = 0.6  # lower, since weights that are never resampled have longer tails
_LEEWAY = 1.3  # for the error in a quick measure of noise
# A fit is not begun if it would be slow because of a row that the model all but rules out.
_PROBING_PARTICLES, _SLOW_SHARE, _USUAL_EVALUATIONS, _ABSURD = 1024, 0.04, 4000, -25.0
_TRIAL_SHARE = 8  # a filter that is hopeless with this share of the most particles is not given more


class _Trial(NamedTuple):
    price: float  # of an effective draw
    particles: int
    noise: float


def tune(target: Target, z: Floats) -> None:
    """Leave the target with its cheapest effective draws at the places z, and `noise_found` as their noise."""
    if target.is_exact:
        return
    tried: dict[bool, _Trial] = {}
    for guided in [True] * (target.near is not None) + [False]:
        target.use(guided, FEWEST_GUIDED if guided else FEWEST_PARTICLES)
        best = min((trial.price for trial in tried.values()), default=math.inf)
        while target.work < best:
            is_slow = target.particles > _PROBING_PARTICLES and target.affordable(_SLOW_SHARE) < _USUAL_EVALUATIONS
            if is_slow and is_contradicted(target, z[:4]):
                tried[guided] = _Trial(math.inf, target.particles, math.inf)
                break
            is_dear = target.particles * _TRIAL_SHARE >= target.most_particles
            noise = target.noise(z[target.generator.integers(len(z), size=6 if is_dear else 24)])
            tried[guided] = _Trial(target.work * math.exp(noise**2), target.particles, noise)
            if noise <= _TOLERABLE_NOISE or target.spent >= 1 or (is_dear and noise > HOPELESS_NOISE):
                break
            if target.work * noise**2 > best or not target.add_particles(min((noise / _IDEAL_NOISE) ** 2, 4)):
                break
    guided = min(tried, key=tried.__getitem__)
    target.use(guided, tried[guided].particles)
    target.noise_found = tried[guided].noise
    if guided and target.noise_found * math.sqrt(target.particles) < _LONE_NOISE:
        _try_one_particle(target, z, tried[guided])


def retune(target: Target, z: Floats, guided: bool, particles: int) -> None:
    """Keep a filter that served for fewer rows, unless these have made it too noisy."""
    target.use(guided and target.near is not None, particles)
    target.noise_found = target.noise(z[:8])
    if target.noise_found > _LEEWAY * (_LONE_NOISE if particles == 1 else _TOLERABLE_NOISE):
        tune(target, z)


def _try_one_particle(target: Target, z: Floats, best: _Trial) -> None:
    """A guide may be so good that one path will do, and an estimate then costs little more than a guess."""
    target.use(True, 1)
    noise = target.noise(z[target.generator.integers(len(z), size=32)])
    if noise < _LONE_NOISE and target.work * math.exp(noise**2) < best.price:
        target.noise_found = noise
    else:
        target.use(True, best.particles)


def is_contradicted(target: Target, z: Floats) -> bool:
    """Whether, at all these places, some row is out of the runs' reach. Never, if the user has set a budget."""
    if target.is_exact or target.has_own_budget:
        return False
    record = blind_record(target, z)
    return bool(((record[:, EFFECTIVE] < 5) & (record[:, LOG_MEAN] < _ABSURD)).any())


def is_refuted(target: Target) -> bool:
    """Whether a filter can follow the data, but finds that the model all but rules them out."""
    return target.noise_found <= HARMFUL_NOISE and target.shortfall > -_ABSURD


def blind_record(target: Target, z: Floats) -> Floats:
    """What the best of some bootstrap filters records of each row, which shows the rows that are hard to produce."""
    before = target.is_guided, target.particles
    target.use(False, _PROBING_PARTICLES)
    filtered = target.filter(z)
    target.use(*before)
    return filtered.record[:, np.lexsort((filtered.log_likelihoods, filtered.rows_matched))[-1]]
