"""What a user should be told about a fit: why it didn't converge, and what its summary could hide."""

import itertools
from collections.abc import Iterator

import numpy as np

from binomia.arrays import Floats
from binomia.errors import quote
from binomia.filtering.likelihood import hardest_rows
from binomia.fitting.diagnostics import HIGHEST_R_HAT
from binomia.fitting.draws import Sampled
from binomia.fitting.target import Target
from binomia.fitting.tuning import HARMFUL_NOISE, blind_record, is_refuted
from binomia.fitting.unknowns import EDGE
from binomia.models.laws import Law

_NEIGHBOURS = 96
_SUSPECT, _FAR_IN_THE_TAIL = 2.3, 3.3  # as normal scores: one in 100, and in 2,000
_PILED, _RIDGE = 1.2, 0.95
_TRY_LONGER = " Set the option budget to try for longer."


def problems_of(target: Target, sampled: Sampled, ess: int) -> list[str]:
    """Why the draws can't be trusted, and what to change. It is empty if they can."""
    furthest = np.quantile(np.abs(sampled.trace.z), 0.95, axis=(0, 1))
    problems = [
        f"The data push {quote(name)} to the very end of its prior, past which the search can't go. Widen that prior."
        for name, score in zip(target.unknowns.labels, furthest, strict=True)
        if score > EDGE
    ]
    failed = [(name, diagnosis) for name, diagnosis in sampled.diagnoses if not diagnosis.passes(ess)]
    if problems or not failed:
        return problems
    name, worst = min(failed, key=lambda pair: pair[1].least_ess)
    problems.append(
        f"{quote(name)} has ESS {worst.ess:.0f} ({worst.tail_ess:.0f} in the tails) and r_hat {worst.r_hat:.3f}; "
        f"the aim is at least {ess}, and under {HIGHEST_R_HAT}."
    )
    if target.noise_found > HARMFUL_NOISE:
        problems.append(
            f"Even at the best parameters, few runs follow the data; {_on_rows(target, sampled)}"
            + _TRY_LONGER * (target.spent < 1 and not target.has_own_budget)
        )
    if is_refuted(target):
        problems.insert(0, _on_refutation(target, sampled))
    if is_refuted(target) and not target.has_own_budget:
        problems[-1] += _TRY_LONGER
    elif target.spent >= 1:
        problems.append(
            f"The budget ran out after {target.evaluations:,} evaluations of the likelihood. Set the option budget to "
            f"{float(f'{max(5 * target.evaluations, 50_000):.1g}'):.0f}, narrow the priors, or fit fewer parameters."
        )
    return problems


def notes_on(target: Target, sampled: Sampled, converged: bool) -> list[str]:
    """What to know even of draws that can be trusted."""
    z = sampled.trace.z.reshape(-1, target.dimension)
    notes = [_on_refutation(target, sampled)] if converged and is_refuted(target) else []
    notes += _on_bad_values(target, sampled, z)
    priors = target.unknowns.marginals()
    for name, values, scores in zip(
        target.unknowns.labels, target.unknowns.flat(target.unknowns.values(z)).T, z.T, strict=True
    ):
        notes += _on_reach(quote(name), priors[name], values, scores, converged) if name in priors else []
    if not converged:
        return notes
    names, owners = target.unknowns.labels, target.unknowns.owners
    notes += [
        f"The posterior of {quote(name)} has separate peaks, so its mean and interval mislead. See its plot."
        for name, scores in zip(names, z.T, strict=True)
        if _has_two_peaks(scores)
    ]
    is_vague = (np.abs(z.mean(axis=0)) < 0.2) & (np.abs(z.std(axis=0) - 1) < 0.1)
    vague = (
        owner if is_vague[owners == owner].all() else name for name, owner in zip(names, owners.tolist(), strict=True)
    )
    if named := list(dict.fromkeys(map(quote, itertools.compress(vague, is_vague)))):
        notes.append(f"The data say little about {_listed(named)}: the posterior there is nearly the prior.")
    # The entries of one list are often used only as shares, which ties them harmlessly.
    correlations = np.corrcoef(z.T) * (owners != owners[:, None])
    if tied := [quote(name) for name, row in zip(names, correlations, strict=True) if abs(row).max() > _RIDGE]:
        notes.append(
            f"The data pin down combinations of {_listed(tied)} far better than each alone "
            f"(correlation up to {abs(correlations).max():.3f})."
        )
    return notes


def _on_refutation(target: Target, sampled: Sampled) -> str:
    return (
        "The model can't produce these data: even at its best parameters, they are far less likely than under a blind "
        f"guess (by {target.shortfall:,.0f} in the log); {_on_rows(target, sampled)}"
    )


def _on_rows(target: Target, sampled: Sampled) -> str:
    order = np.argsort(sampled.trace.log_posterior(), axis=None)
    rows = hardest_rows(target.observed, blind_record(target, sampled.trace.z.reshape(len(order), -1)[order[-4:]]))
    return (
        f"the hardest to match is {rows}. Check those rows, or allow more scatter: negative_binomial(mean, size) with "
        "a prior on the size, or noise in the rates."
    )


def _on_bad_values(target: Target, sampled: Sampled, z: Floats) -> Iterator[str]:
    """They matter only if runs meet them at the draws, or just beside them."""
    if not (target.bad_value or target.is_guided):
        return
    if (share := sampled.trace.broken.mean()) > 0.01:
        broken = sampled.trace.z[sampled.trace.broken][:: 1 + int(share * len(z)) // _NEIGHBOURS]
        if example := target.bad_value_at(broken, min(target.particles, 256)):
            yield (
                f"At {share:.0%} of the draws some runs met a bad value and were ruled out, which changes the model "
                f"and may stop a forecast. One was {example}."
            )
        return
    here, first, second = z[target.generator.integers(len(z), size=(3, _NEIGHBOURS))]
    beside = here + (first - second) / 3
    cut_off = beside[target.guess(beside, target.near) == -np.inf]
    if len(cut_off) > 1 and (example := target.bad_value_at(cut_off, min(target.particles, 32))):
        yield f"The posterior reaches values that the model can't take, which were ruled out: {example}."


def _on_reach(name: str, prior: Law, values: Floats, scores: Floats, converged: bool) -> Iterator[str]:
    """Whether the prior holds the posterior back. A limit of 0 is taken to be a true one."""
    side, end = ("upper", float(prior.ppf(1.0))) if scores.mean() > 0 else ("lower", float(prior.ppf(0.0)))
    # Draws that pile up against a limit are like an exponential's, whose mean is one sd from it.
    if end and abs(scores.mean()) > 1.5 and abs(values.mean() - end) < _PILED * values.std():
        yield f"{name} piles up at {end:g}, the {side} limit of its prior. Unless that is a true limit, widen it."
    elif np.isinf(end) and abs(np.median(scores)) > _FAR_IN_THE_TAIL:
        yield f"{name} lies far in the {side} tail of its prior, which is pulling against the data."
    elif end and not converged and abs(np.median(scores)) > _SUSPECT:
        yield f"{name} is near the {side} end of its prior. If that is too narrow, no run can follow the data."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _has_two_peaks(scores: Floats) -> bool:
    """Whether some twentieth of the draws is spread far more thinly than one on each side of it."""
    widths = np.diff(np.quantile(scores, np.linspace(0.025, 0.975, 20)))
    before, after = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    return bool((widths > 5 * np.maximum(before, after)).any())
