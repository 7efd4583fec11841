"""Choosing rates that resolve a density on [0, 1], however narrow its peaks, and the probability around each.

The trapezoid rule is applied to an even mesh over the bulk of the probability. Cells are then split wherever one holds
too much of it, or the density changes too fast. A plain density thus keeps an even mesh, but for its far tails.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.distributions.weights import log_of, log_sum
from binomia.errors import InputError

LogDensity = Callable[[Floats], Floats]

# A density may be infinite at 0 and 1, so these stand in for them. Beyond them it is taken to be a power law.
LOWEST, HIGHEST = 1e-40, 1 - 2.0**-53
ENDS = np.array([LOWEST, 2 * LOWEST, 1 - 2.0**-52, HIGHEST])
LATTICE = np.union1d(ENDS, special.expit(np.arange(-90, 36, 0.5)))

_EVEN_CELLS = 10_000
_OUTSIDE_BULK = 1e-9  # on each side
_HEAVIEST_CELL = 2.5e-3
# The log density may change across a cell by this much for each power of e by which the cell's probability is under 1.
_STEEPEST, _STEEPEST_IN_SEARCH = 0.002, 0.05
_DEEPEST = 750.0  # powers of e, past which a probability is 0
_MOST_PIECES = 32
_MOST_RATES = 2 * 10**6


class Mesh(NamedTuple):
    """Increasing rates from LOWEST to HIGHEST, and the log of a density at each, up to a constant."""

    rates: Floats
    logs: Floats

    def joined(self, rates: Floats, logs: Floats) -> "Mesh":
        """With these points too."""
        rates, logs = np.concatenate([self.rates, rates]), np.concatenate([self.logs, logs])
        rates, firsts = np.unique(rates, return_index=True)
        return Mesh(rates, logs[firsts])

    def logpdf(self, rates: Floats) -> Floats:
        """Between the points, a straight line in the logit, which is exact for a power law at either end."""
        return np.interp(special.logit(rates), special.logit(self.rates), self.logs)

    def end_shapes(self) -> Floats:
        """The a and b for which the density goes as x^(a - 1) near 0, and as (1 - x)^(b - 1) near 1."""
        logs = self.logpdf(ENDS)
        return 1 + change(logs[[0, 3]], logs[[1, 2]]) / np.log(2)

    def log_masses(self) -> Floats:
        """The log of the area that each rate stands for."""
        halves = np.diff(self.rates) / 2
        widths = np.append(halves, 0) + np.append(0, halves)
        widths[[0, -1]] += np.array([LOWEST, 1 - HIGHEST]) / np.maximum(self.end_shapes(), 1e-14)
        return self.logs + np.log(widths)


def resolve(log_density: LogDensity, landmarks: Floats) -> Mesh:
    """A mesh for a density whose every peak shows, if only as a rise and fall, at `landmarks` or on `LATTICE`."""
    rates = np.union1d(LATTICE, landmarks.clip(LOWEST, HIGHEST))
    rough = _refined(Mesh(rates, log_density(rates)), log_density, _STEEPEST_IN_SEARCH)
    rates = np.union1d(ENDS[[0, -1]], _even_over_bulk(rough).clip(LOWEST, HIGHEST))
    even = Mesh(rates, log_density(rates))
    missed = np.abs(change(even.logpdf(rough.rates), rough.logs)) > 0.01
    return _refined(even.joined(rough.rates[missed], rough.logs[missed]), log_density, _STEEPEST)


def change(before: Floats, after: Floats) -> Floats:
    """The difference of two logs, which is 0 if both are -inf."""
    return np.subtract(after, before, out=np.zeros_like(after), where=after != before)


def between(low: Floats, high: Floats, share: Floats | float) -> Floats:
    """The rate that is `share` of the way across each cell: on the logit scale, if it spans orders of magnitude."""
    rates = low + share * (high - low)
    wide = np.flatnonzero(high - low > np.minimum(low, 1 - high))
    start, stop = special.logit(low[wide]), special.logit(high[wide])
    rates[wide] = special.expit(start + np.broadcast_to(share, low.shape)[wide] * (stop - start))
    return rates.clip(low, high)


def _even_over_bulk(mesh: Mesh) -> Floats:
    below = special.softmax(mesh.log_masses()).cumsum()
    first, last = below.searchsorted([_OUTSIDE_BULK, 1 - _OUTSIDE_BULK])
    low, high = mesh.rates[max(first - 1, 0)], mesh.rates[min(last + 1, below.size - 1)]
    # An end that is near is taken in, so that a wide density gets round numbers.
    near = (high - low) / 4
    low, high = (0 if low < near else low), (1 if 1 - high < near else high)
    return low + (high - low) * (np.arange(_EVEN_CELLS + 1) / _EVEN_CELLS)


def _refined(mesh: Mesh, log_density: LogDensity, steepest: float) -> Mesh:
    while True:
        pieces = _pieces(mesh, steepest)
        cells = np.repeat(np.arange(pieces.size), pieces - 1)
        shares = (np.arange(cells.size) - cells.searchsorted(cells) + 1) / pieces[cells]
        low, high = mesh.rates[cells], mesh.rates[cells + 1]
        rates = between(low, high, shares)
        rates = rates[(low < rates) & (rates < high)]
        if not rates.size:
            return mesh
        if mesh.rates.size + rates.size > _MOST_RATES:
            raise InputError(f"the density is too rough to resolve with {_MOST_RATES:,} rates; give the grid's points")
        mesh = mesh.joined(rates, log_density(rates))


def _pieces(mesh: Mesh, steepest: float) -> np.ndarray:
    """Into how many each cell should be cut."""
    logs = mesh.logs - mesh.logs.max()
    rises = change(logs[:-1], logs[1:])
    bounds = np.maximum(logs[:-1], logs[1:]) + log_of(np.diff(mesh.rates))
    depths = np.minimum(log_sum(bounds) - bounds, _DEEPEST)
    pieces = np.where(depths < _DEEPEST, np.abs(rises) / (steepest * np.maximum(depths, 1)), 0)
    pieces = np.maximum(pieces, np.exp(-depths) / _HEAVIEST_CELL * (_STEEPEST / steepest))
    # However low it looks, a sharp turn may hide the highest peak. An infinite step is an end of the support.
    turns = np.flatnonzero((rises[:-1] >= 0) & (rises[1:] <= 0) & (np.maximum(rises[:-1], -rises[1:]) > 2))
    pieces[turns] = pieces[turns + 1] = _MOST_PIECES
    return np.ceil(np.where(np.isinf(rises), np.inf, pieces).clip(1, _MOST_PIECES)).astype(int)
