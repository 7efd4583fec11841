"""Choosing rates that resolve a density on [0, 1], however narrow its peaks, and the probability around each.

The trapezoid rule is applied to an even mesh over the bulk of the probability. Cells are then split wherever one holds
too much of it, or the density changes too fast. A plain density thus keeps an even mesh, but for its far tails.

A user's function is traced once and for all, so that a grid neither holds it nor calls it again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.distributions import grids
from binomia.distributions.base import Continuous
from binomia.distributions.logmass import binomial_log_likelihood
from binomia.distributions.weights import log_of
from binomia.errors import InputError

LogDensity = Callable[[Floats], Floats]

# A density may be infinite at 0 and 1, so these stand in for them. Beyond them it is taken to be a power law.
LOWEST, HIGHEST = 1e-40, 1 - 2.0**-53
_ENDS = np.array([LOWEST, 2 * LOWEST, 1 - 2.0**-52, HIGHEST])
_LATTICE = np.union1d(_ENDS, special.expit(np.arange(-90, 36, 0.5)))

_EVEN_CELLS = 10_000
_OUTSIDE_BULK = 1e-9  # on each side
_HEAVIEST_CELL = 2.5e-3
# The log density may change across a cell by this much for each power of e by which the cell's probability is under 1.
_STEEPEST, _STEEPEST_IN_SEARCH = 0.002, 0.05
_DEEPEST = 750.0  # powers of e, past which a probability is 0
_MOST_PIECES = 32
_MOST_RATES = 2 * 10**6
# For predictions: rates to a standard deviation of the future proportion, and so to a run that two rates stand for.
_RUN = 64

_FAINTEST = -700.0  # the log of a height that is about to underflow

_SCANNED, _SCANNED_ONE_BY_ONE = 10**6, 10**5
_TOLERANCE = 1e-5  # in the log of the density
_MOST_CELLS_A_ROUND = 2**13  # which bounds the work on a function that is noisy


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
        logs = self.logpdf(_ENDS)
        return 1 + _change(logs[[0, 3]], logs[[1, 2]]) / np.log(2)

    def log_masses(self) -> Floats:
        """The log of the area that each rate stands for."""
        halves = np.diff(self.rates) / 2
        widths = np.append(halves, 0) + np.append(0, halves)
        widths[[0, -1]] += np.array([LOWEST, 1 - HIGHEST]) / np.maximum(self.end_shapes(), 1e-14)
        return self.logs + np.log(widths)


@dataclass(frozen=True)
class Density:
    """A first prior and all the data since, so that batches give exactly what one update gives. Call it for its log."""

    prior: Continuous | Mesh
    successes: float = 0.0
    trials: float = 0.0
    other_data: tuple[LogDensity, ...] = ()

    def __call__(self, rates: Floats) -> Floats:
        logs = self.prior.logpdf(rates)
        if self.trials:
            logs = logs + binomial_log_likelihood(rates, self.successes, self.trials)
        return sum((log_likelihood(rates) for log_likelihood in self.other_data), logs)

    def after(self, successes: float, trials: float) -> "Density":
        return replace(self, successes=self.successes + successes, trials=self.trials + trials)

    def conjugate(self) -> Continuous | None:
        """The same distribution in closed form, if it has one."""
        if isinstance(self.prior, Mesh) or self.other_data or self.trials > MAX_COUNT:
            return None
        return self.prior.update(self.successes, self.trials)

    def mesh(self) -> Mesh:
        """Rates that resolve it."""
        mesh = _resolve(self, self._landmarks())
        if isinstance(self.prior, Mesh) and (self.trials or self.other_data):
            heights = self.prior.logpdf(mesh.rates)
            if special.softmax(mesh.log_masses())[heights < min(_FAINTEST, heights.max() - 50)].sum() > 1e-6:
                raise InputError(
                    f"the data put the rate near {mesh.rates[mesh.logs.argmax()]:.3g} or beyond, where the prior's "
                    "function is too small for a float; give the prior as a Beta or a Mixture, or with heavier tails"
                )
        return mesh

    def log_area_with(self, successes: float, trials: float) -> float:
        """The log of the area under it, once multiplied by the `binomial_log_likelihood` of more counts."""
        mesh = _resolve(lambda x: self(x) + binomial_log_likelihood(x, successes, trials), self._landmarks())
        return special.logsumexp(mesh.log_masses())

    def predictive_nodes(self, mesh: Mesh, outcomes: int) -> tuple[Floats, Floats]:
        """Few rates, and their log weights, that stand for it in predicting a count with so many outcomes."""
        # On the arcsine scale, a proportion has the same standard deviation at every rate.
        angles = np.linspace(0, np.pi / 2, _RUN * round(np.pi * np.sqrt(outcomes)))
        rates = (np.sin(angles) ** 2).clip(LOWEST, HIGHEST)
        finer = mesh.joined(rates, self(rates))
        return _condensed(finer.rates, finer.log_masses())

    def _landmarks(self) -> Floats:
        return self.prior.rates if isinstance(self.prior, Mesh) else self.prior._landmarks()


def _condensed(rates: Floats, log_masses: Floats) -> tuple[Floats, Floats]:
    """For each run of rates, two with the same total, mean, variance and skew: a Gaussian quadrature rule."""
    padding = (0, -rates.size % _RUN)
    x = np.pad(rates, padding, mode="edge").reshape(-1, _RUN)
    logs = np.pad(log_masses, padding, constant_values=-np.inf).reshape(-1, _RUN)
    possible = logs.max(axis=1) > -np.inf
    x, logs = x[possible], logs[possible]
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    mean = np.average(x, 1, weights)
    variance, third = (np.average((x - mean[:, None]) ** power, 1, weights) for power in (2, 3))
    variance = np.maximum(variance, 1e-300)
    lean = third / (2 * variance)
    reach, sides = np.sqrt(variance + lean**2), np.array([[-1], [1]])
    pairs = (mean + lean + sides * reach).clip(x[:, 0], x[:, -1])
    return pairs.ravel(), (
        special.logsumexp(logs, axis=1) + log_of((1 - sides * (lean / reach).clip(-1, 1)) / 2)
    ).ravel()


def _resolve(log_density: LogDensity, landmarks: Floats) -> Mesh:
    """A mesh for a density whose every peak shows, if only as a rise and fall, at `landmarks` or on `_LATTICE`."""
    rates = np.union1d(_LATTICE, landmarks.clip(LOWEST, HIGHEST))
    rough = _refined(Mesh(rates, log_density(rates)), log_density, _STEEPEST_IN_SEARCH)
    rates = np.union1d(_ENDS[[0, -1]], _even_over_bulk(rough).clip(LOWEST, HIGHEST))
    even = Mesh(rates, log_density(rates))
    missed = np.abs(_change(even.logpdf(rough.rates), rough.logs)) > 0.01
    return _refined(even.joined(rough.rates[missed], rough.logs[missed]), log_density, _STEEPEST)


def _change(before: Floats, after: Floats) -> Floats:
    """The difference of two logs, which is 0 if both are -inf."""
    return np.subtract(after, before, out=np.zeros_like(after), where=after != before)


def _between(low: Floats, high: Floats, share: Floats | float) -> Floats:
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
        rates = _between(low, high, shares)
        rates = rates[(low < rates) & (rates < high)]
        if not rates.size:
            return mesh
        if mesh.rates.size + rates.size > _MOST_RATES:
            raise InputError(f"the density is too rough to resolve with {_MOST_RATES:,} rates; give the grid's points")
        mesh = mesh.joined(rates, log_density(rates))


def _pieces(mesh: Mesh, steepest: float) -> np.ndarray:
    """Into how many each cell should be cut."""
    logs = mesh.logs - mesh.logs.max()
    rises = _change(logs[:-1], logs[1:])
    bounds = np.maximum(logs[:-1], logs[1:]) + log_of(np.diff(mesh.rates))
    depths = np.minimum(special.logsumexp(bounds) - bounds, _DEEPEST)
    pieces = np.where(depths < _DEEPEST, np.abs(rises) / (steepest * np.maximum(depths, 1)), 0)
    pieces = np.maximum(pieces, np.exp(-depths) / _HEAVIEST_CELL * (_STEEPEST / steepest))
    # However low it looks, a sharp turn may hide the highest peak. An infinite step is an end of the support.
    turns = np.flatnonzero((rises[:-1] >= 0) & (rises[1:] <= 0) & (np.maximum(rises[:-1], -rises[1:]) > 2))
    pieces[turns] = pieces[turns + 1] = _MOST_PIECES
    return np.ceil(np.where(np.isinf(rises), np.inf, pieces).clip(1, _MOST_PIECES)).astype(int)


def trace(density: Any) -> Mesh:
    """Points between which `Mesh.logpdf` follows a function of the rate, or a distribution with a `logpdf`."""

    def log_density(rates: Floats) -> Floats:
        with np.errstate(all="ignore"):  # the heights are checked instead
            return density.logpdf(rates) if hasattr(density, "logpdf") else log_of(grids.heights(density, rates))

    mesh = _followed(Mesh(_LATTICE, log_density(_LATTICE)), log_density)
    # No search can be sure to find a spike, so it is looked for at many round numbers, and more finely near the ends.
    with np.errstate(all="ignore"):
        takes_arrays = hasattr(density, "logpdf") or grids.all_at_once(density, _LATTICE) is not None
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
        middle = _between(low, high, 0.5).clip(LOWEST, HIGHEST)
        inside = (low < middle) & (middle < high)
        if not inside.any():
            return mesh
        low, middle, high = low[inside], middle[inside], high[inside]
        logs, (left, line, right) = log_density(middle), mesh.logpdf(np.array([low, middle, high]))
        rounding = 1e-13 * middle * (1 - middle) / (high - low)
        is_edge = np.isinf(_change(left, right))
        wrong = np.flatnonzero(is_edge | (_errors(line, logs) > _TOLERANCE + rounding))
        areas = np.maximum(np.maximum(left, right), logs) + np.log(high - low)
        wrong = wrong[np.argsort(-areas[wrong])[:_MOST_CELLS_A_ROUND]]
        mesh = mesh.joined(middle[wrong], logs[wrong])
        low, high = np.concatenate([low[wrong], middle[wrong]]), np.concatenate([middle[wrong], high[wrong]])


def _errors(line: Floats, logs: Floats) -> Floats:
    """How far the line is out, but for heights that have lost their digits to underflow."""
    return np.where((logs < _FAINTEST) & (logs > _FAINTEST - 50), 0, np.abs(_change(line, logs)))
