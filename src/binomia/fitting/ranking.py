"""Which of several fits of the same data is better: by evidence, and by how well each row was foreseen."""

import math
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from binomia.arrays import Floats
from binomia.checks import Seed, seed_from, thread_count
from binomia.errors import InputError, quote
from binomia.filtering.filters import Filter
from binomia.filtering.resampling import LOG_MEAN
from binomia.fitting.panel import seed_of
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.result import Fit

_DRAWS, _FEWEST_PARTICLES = 256, 1024
_UNEVEN_MONTHS = 0.1  # how far a calendar month may be from an equal one
_NOISY = 1.0  # a score's Monte Carlo error, past which a row has been missed by nearly every particle


def compare_fits(fits: Mapping[str, Fit | PanelFit], *, rng: Seed = None, threads: int | None = None) -> pd.DataFrame:
    """A row for each named fit of the same counts, the highest evidence first. Higher is better in every column.

    `log_evidence` is the log of the data's chance, with the parameters drawn from their priors. `log_score` adds up the
    log of each row's chance given the rows before it, with the parameters drawn from the posterior. Each has its Monte
    Carlo error (`_se`) and its difference from the best (`_difference`). `log_score_difference_se` is that difference's
    sampling error, from its spread between rows. A `warning` column marks figures that can't be relied on.
    """
    if (
        not isinstance(fits, Mapping)
        or len(fits) < 2
        or not all(isinstance(each, Fit | PanelFit) for each in fits.values())
    ):
        raise InputError('compare_fits() takes two or more fits by name, as in {"decay": a, "step": b}')
    (first, reference), *others = fits.items()
    for name, fit in others:
        if what := _difference(fit, reference):
            raise InputError(f"{quote(name)} and {quote(first)} are fits of {what}, so they can't be compared")

    seed, threads = seed_from(rng), thread_count(threads)
    scores, errors = map(np.array, zip(*(_row_scores(fit, seed, threads) for fit in fits.values()), strict=True))
    evidence, totals = pd.Series([fit.log_evidence.value for fit in fits.values()]), scores.sum(axis=1)
    with np.errstate(invalid="ignore"):
        gaps = scores - scores[totals.argmax()]
        spreads = np.sqrt(scores.shape[1] * pd.DataFrame(gaps).var(axis=1, skipna=False))
    table = pd.DataFrame(
        {
            "log_evidence": evidence,
            "log_evidence_se": [fit.log_evidence.se for fit in fits.values()],
            "log_evidence_difference": evidence - evidence.max(),
            "log_score": totals,
            "log_score_se": errors,
            "log_score_difference": gaps.sum(axis=1),
            "log_score_difference_se": spreads,
        }
    ).set_axis(pd.Index(list(fits), name="fit", tupleize_cols=False))
    doubts = [_doubts(fit, error) for fit, error in zip(fits.values(), errors, strict=True)]
    for name, doubt in zip(fits, doubts, strict=True):
        if doubt:
            warnings.warn(f"{quote(name)}: {doubt}", stacklevel=2)
    table = table.assign(warning=doubts) if any(doubts) else table
    return table.sort_values("log_evidence", ascending=False, kind="stable")


def _difference(one: Fit | PanelFit, other: Fit | PanelFit) -> str | None:
    """How two fits' data differ. Starts and units of time may, so times without dates need only be spaced alike."""
    if isinstance(one, PanelFit) and isinstance(other, PanelFit) and list(one.units) == list(other.units):
        return next(filter(None, map(_difference, one.units.values(), other.units.values())), None)
    if isinstance(one, PanelFit) or isinstance(other, PanelFit):
        return "different units"
    mine, theirs = (fit.data.dropna(how="all").sort_index(axis=1) for fit in (one, other))
    if not mine.reset_index(drop=True).equals(theirs.reset_index(drop=True)):
        return "different counts"
    a, b = mine.index.to_numpy(), theirs.index.to_numpy()
    if one.observed.calendar and other.observed.calendar:
        is_alike = np.array_equal(one.observed.calendar.dates(a), other.observed.calendar.dates(b))
    else:
        is_alike = np.allclose(np.diff(a) * np.ptp(b), np.diff(b) * np.ptp(a), rtol=_UNEVEN_MONTHS, atol=0)
    return None if is_alike else "counts at different times"


def _row_scores(fit: Fit | PanelFit, seed: int, threads: int) -> tuple[Floats, float]:
    """Each counted row's score, and the error of their sum. Only an unguided filter's terms are by row."""
    if isinstance(fit, PanelFit):
        parts, errors = zip(
            *(_row_scores(unit, seed_of(seed, x), threads) for x, unit in fit.units.items()), strict=True
        )
        return np.concatenate(parts), math.hypot(*errors)
    filter_ = Filter(fit.model, fit.observed, fit.model.unknowns, lenient=True)
    particles = 1 if filter_.is_exact else max(fit.particles, _FEWEST_PARTICLES)
    record = filter_.run(fit.choose(_DRAWS, seed)[0], particles, np.random.default_rng([seed, 3]), threads).record
    terms = record[(fit.observed.counts >= 0).any(axis=1), :, LOG_MEAN]
    scores = logsumexp(terms, axis=1) - math.log(_DRAWS)
    if not np.isfinite(scores).all():
        return scores, math.inf
    return scores, float(np.exp(terms - scores[:, None]).sum(axis=0).std(ddof=1) / math.sqrt(_DRAWS))


def _doubts(fit: Fit | PanelFit, score_error: float) -> str:
    doubts = {
        "not converged": not fit.converged,
        "no evidence is held, so fit it again": fit.converged and math.isnan(fit.log_evidence.value),
        "few runs foresaw some row, so its log score is too low": score_error > _NOISY,
    }
    return "; ".join(doubt for doubt, holds in doubts.items() if holds)
