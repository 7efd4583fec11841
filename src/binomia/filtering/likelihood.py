"""The likelihood of a model's parameters, given counts."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from binomia.arrays import Floats
from binomia.checks import Seed, seed_from, thread_count, whole_number
from binomia.errors import InputError, quote
from binomia.filtering.filters import Filter
from binomia.filtering.observed import Observed, read_observed
from binomia.filtering.resampling import CONCENTRATION, EFFECTIVE, LOG_MEAN, MOST_CONCENTRATION
from binomia.models.model import ModelSource, as_model
from binomia.models.timeline import times_of
from binomia.tables.reading import Data
from binomia.workers import pieces

MAX_PARTICLES = 10**9
_RELIABLE_ERROR = 0.4  # past this, rare heavy particles matter, and one run seldom sees them
_REPEATS = 20  # runs enough to know their spread to about a sixth
_TOGETHER = 2**17  # particles, of repeats that run side by side
_DEAR = 1e9  # work: a filter this large that never collapses gathers its error over many rows, and sees it
_COLLAPSED = 5  # effective particles
_MOST_ROWS_NAMED = 3


@dataclass(frozen=True, repr=False)
class LogLikelihood:
    """exp(value) is an unbiased estimate of the likelihood. `se` is the Monte Carlo error of `value`: 0 if `exact`.

    `rows` has each row's term in the sum, and the effective number of particles there, indexed by the model's time.
    """

    value: float
    se: float
    exact: bool
    particles: int
    seed: int
    rows: pd.DataFrame = field(compare=False)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        error = f"{self.se:.2g}" if self.se < 10 else f"{self.se:,.0f}"
        method = "exact" if self.exact else f"standard error {error}, from {self.particles:,} particles"
        return f"Log-likelihood {self.value:.{4 if self.exact else 2}f} ({method})"


def log_likelihood(
    model: ModelSource,
    data: Data,
    *,
    time: str | Sequence[str] | None = None,
    start: Any = None,
    gaps: str | None = None,
    cumulative: bool | str | Iterable[str] | None = None,
    particles: float = 10_000,
    rng: Seed = None,
    threads: int | None = None,
    **reading: Any,
) -> LogLikelihood:
    """The log-likelihood of the data at the model's parameters, from one run of a particle filter.

    `data` has the column `time`, and one for each of the model's observations. `start` is when the model starts: by
    default 0 or, for dates, one interval before the first row. `reading` takes date_order, decimal, sheet and totals.
    For counts of flows, `gaps` says whether a row after absent ones has "carried" their counts or leaves them
    "unobserved", and `cumulative` whether the columns, or which of them, hold running totals.

    A noisy filter is run again with other random numbers, to measure `se`. A warning names the rows at which it
    collapsed. If no particle can produce some row, the value is -inf.
    """
    model, seed, threads = as_model(model), seed_from(rng), thread_count(threads)
    particles = whole_number("particles", particles, low=1, high=MAX_PARTICLES)
    for name in model.drawn:
        raise InputError(f"{quote(name)} has only a distribution; give it a value with replace({name}=...), or fit")
    model, observed = read_observed(model, data, time, start, gaps=gaps, cumulative=cumulative, **reading)
    filter_, generator = Filter(model, observed), np.random.default_rng(seed)
    particles = 1 if filter_.is_exact else particles
    filtered = filter_.run({}, particles, generator, threads)
    value, record = float(filtered.log_likelihoods[0]), filtered.record[:, 0]
    se = 0.0 if filter_.is_exact else _standard_error(record[:, CONCENTRATION], particles)
    if value == -math.inf:
        row = int(filtered.rows_matched[0])
        se, record[row + 1 :] = 0.0 if filter_.is_exact else math.inf, np.nan
        cause = "the model can't" if filter_.is_exact else f"none of {particles:,} particles could"
        warnings.warn(f"{observed.describe(row)}: {cause} produce this after the rows before it", stacklevel=2)
    elif se > _RELIABLE_ERROR:
        collapse, is_dear = _collapse(observed, record, particles), particles * filter_.work_per_particle > _DEAR
        if collapse or not is_dear:
            repeats, at_once = np.zeros(_REPEATS // 3 if is_dear else _REPEATS - 1), max(_TOGETHER // particles, 1)
            batches = ({"(repeat)": repeats[part]} for part in pieces(0, len(repeats), at_once))
            others = [x for each in batches for x in filter_.run(each, particles, generator, threads).log_likelihoods]
            se = float(np.std([value, *others], ddof=1)) if min(others) > -math.inf else math.inf
        if collapse:
            warnings.warn(collapse, stacklevel=2)
    times = pd.Index(times_of(model, observed.steps, start=observed.start), name="time")
    rows = pd.DataFrame(record[:, [LOG_MEAN, EFFECTIVE]], times, ["log_likelihood", "effective_particles"])
    return LogLikelihood(value, se, filter_.is_exact, particles, seed, rows)


def hardest_rows(observed: Observed, record: Floats) -> str:
    """Those at which a few particles took all the weight, from record[row]: the first, and then the least likely."""
    effective = np.where((observed.counts >= 0).any(axis=1), record[:, EFFECTIVE], np.inf)
    rows = np.flatnonzero((effective < _COLLAPSED) | (effective == np.nanmin(effective)))
    worst = rows[1:][np.argsort(record[rows[1:], LOG_MEAN], kind="stable")][: _MOST_ROWS_NAMED - 1]
    named = "; ".join(map(observed.describe, [int(rows[0]), *sorted(worst.tolist())]))
    return named + f"; and {len(rows) - _MOST_ROWS_NAMED:,} more" * (len(rows) > _MOST_ROWS_NAMED)


def _collapse(observed: Observed, record: Floats, particles: int) -> str | None:
    if not ((record[:, EFFECTIVE] < _COLLAPSED) & (observed.counts >= 0).any(axis=1)).any():
        return None
    return (
        f"The filter collapsed, so the value is likely too low, perhaps by far more than its se. Under {_COLLAPSED} of "
        f"{particles:,} particles could follow {hardest_rows(observed, record)} (see .rows). Add particles, or let the "
        "model or its observations scatter more."
    )


def _standard_error(concentrations: Floats, particles: int) -> float:
    """The more of the weight that a few founders' descendants hold, the noisier the estimate.

    Two particles drawn by weight have different founders with chance 1 - concentration, which times the squared
    estimate (and N / (N - 1)) estimates the squared likelihood. The stretches between new foundings add up.
    """
    if particles == 1:
        return math.inf
    *earlier, last = concentrations.tolist()
    ends = [*(each for each in earlier if each > MOST_CONCENTRATION), last]
    # Where one family takes all, the formula is infinite, but the log of the best of N weights has a finite error.
    variances = (math.log1p(-1 / particles) - math.log(max(1 - each, 1 / particles)) for each in ends)
    return math.sqrt(max(sum(variances), 0))
