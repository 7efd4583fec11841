"""Tracing a user's density once and for all, so that a grid neither holds the function nor calls it again."""

from typing import Any

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import grids
from binomia.distributions.meshes import HIGHEST, LATTICE, LOWEST, LogDensity, Mesh, between, change
from binomia.distributions.weights import log_of
from binomia.errors import InputError

FAINTEST = -700.0  # the log of a height that is about to underflow

_SCANNED, _SCANNED_ONE_BY_ONE = 10**6, 10**5
_TOLERANCE = 1e-5  # in the log of the density
_MOST_CELLS_A_ROUND = 2**13  # which bounds the work on a function that is noisy


def trace(density: Any) -> Mesh:
    """Points between which `Mesh.logpdf` follows a function of the rate, or a distribution with a `logpdf`."""

    def log_density(rates: Floats) -> Floats:
        with np.errstate(all="ignore"):  # the heights are checked instead
            return density.logpdf(rates) if hasattr(density, "logpdf") else log_of(grids.heights(density, rates))

    mesh = _followed(Mesh(LATTICE, log_density(LATTICE)), log_density)
    # No search can be sure to find a spike, so it is looked for at many round numbers, and more finely near the ends.
    with np.errstate(all="ignore"):
        takes_arrays = hasattr(density, "logpdf") or grids.all_at_once(density, LATTICE) is not None
    count = _SCANNED if takes_arrays else _SCANNED_ONE_BY_ONE
    rates = np.concatenate([np.arange(1, count) / count, special.expit(np.linspace(-30, 30, count // 10))])
    logs = log_density(rates)
    missed = _errors(mesh.logpdf(rates), logs) > 10 * _TOLERANCE
    mesh = _followed(mesh.joined(rates[missed], logs[missed]), log_density)
    if mesh.logs.max() == -np.inf:
        raise InputError(f"density is 0 at all {rates.size:,} rates that were tried")
    masses = mesh.log_masses()
    for end, shape, mass in zip((0, 1), mesh.end_shapes(), masses[[0, -1]], strict=True):
        if shape < 1e-6 and mass == masses.max():
            raise InputError(f"density must have a finite area, but it grows too fast towards {end}")
    return mesh


def _followed(mesh: Mesh, log_density: LogDensity) -> Mesh:
    """Halve each cell until the line across it is right in the middle."""
    low, high = mesh.rates[:-1], mesh.rates[1:]
    while True:
        middle = between(low, high, 0.5).clip(LOWEST, HIGHEST)
        inside = (low < middle) & (middle < high)
        if not inside.any():
            return mesh
        low, middle, high = low[inside], middle[inside], high[inside]
        logs, (left, line, right) = log_density(middle), mesh.logpdf(np.array([low, middle, high]))
        rounding = 1e-13 * middle * (1 - middle) / (high - low)
        is_edge = np.isinf(change(left, right))
        wrong = np.flatnonzero(is_edge | (_errors(line, logs) > _TOLERANCE + rounding))
        areas = np.maximum(np.maximum(left, right), logs) + np.log(high - low)
        wrong = wrong[np.argsort(-areas[wrong])[:_MOST_CELLS_A_ROUND]]
        mesh = mesh.joined(middle[wrong], logs[wrong])
        low, high = np.concatenate([low[wrong], middle[wrong]]), np.concatenate([middle[wrong], high[wrong]])


def _errors(line: Floats, logs: Floats) -> Floats:
    """How far the line is out, but for heights that have lost their digits to underflow."""
    return np.where((logs < FAINTEST) & (logs > FAINTEST - 50), 0, np.abs(change(line, logs)))
