"""Choosing the filter and its particles, by the noise that is measured for the work that is spent."""

import math

from binomia.arrays import Floats
from binomia.fitting.target import Target

HARMFUL_NOISE, HOPELESS_NOISE = 1.6, 3.0
_IDEAL_NOISE, _TOLERABLE_NOISE = 0.85, 1.0  # effective draws are cheapest near 1, and safer below it
_GUIDED_PARTICLES, _BLIND_PARTICLES = 32, 64
_TRIAL_SHARE = 8  # a filter that is hopeless with this share of the most particles is not given more


def tune(target: Target, z: Floats) -> None:
    """Leave the target with its cheapest effective draws at the places z, and `noise_found` as their noise."""
    if target.is_exact:
        return
    tried: dict[bool, tuple[float, int, float]] = {}
    for guided in [True] * (target.near is not None) + [False]:
        target.use(guided, _GUIDED_PARTICLES if guided else _BLIND_PARTICLES)
        best = min((price for price, _, _ in tried.values()), default=math.inf)
        while target.work < best:
            is_dear = target.particles * _TRIAL_SHARE >= target.most_particles
            noise = target.noise(z[target.generator.integers(len(z), size=6 if is_dear else 16)])
            tried[guided] = target.work * math.exp(noise**2), target.particles, noise
            if noise <= _TOLERABLE_NOISE or target.spent >= 1 or (is_dear and noise > HOPELESS_NOISE):
                break
            if target.work * noise**2 * 2 > best or not target.add_particles(min((noise / _IDEAL_NOISE) ** 2, 4)):
                break
    guided = min(tried, key=tried.__getitem__)
    _, particles, target.noise_found = tried[guided]
    target.use(guided, particles)
