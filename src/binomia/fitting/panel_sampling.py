"""The way to the joint posterior of units that share parameters: a search, tuning, pilot runs, and then the draws."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from binomia.arrays import Floats
from binomia.errors import quote
from binomia.filtering.observed import Observed
from binomia.fitting.draws import Sampled, diagnose_all
from binomia.fitting.estimation import Effort, fields_of
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.modes import Mode
from binomia.fitting.panel_chains import SIDE_BY_SIDE, Chains, end_to_end
from binomia.fitting.panel_search import find_peaks, mode_of
from binomia.fitting.panel_units import Each, Unit
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import FEWEST_GUIDED, FEWEST_PARTICLES, Points, Target
from binomia.fitting.tuning import HOPELESS_NOISE
from binomia.fitting.unknowns import Unknowns
from binomia.fitting.weights import effective_size
from binomia.models.model import Model
from binomia.progress import Progress
from binomia.workers import on_threads

_VARIANCE = 1.2  # of the sum of all the units' log-likelihoods, which a shared move must overcome
_PILOTS, _ATTEMPTS = (8, 12), 4
_SWEEPS_PER_ESS = 0.6  # before a first attempt is given up
_UNITS_PER_BUDGET = 10


class Joint(NamedTuple):
    """The fields of each unit's `Fit`, and what belongs to the whole."""

    fields: list[dict[str, Any]]
    log_evidence: LogEvidence
    problems: tuple[str, ...]


def sample_jointly(
    parts: Mapping[str, tuple[Model, Observed, int]],
    shared: tuple[str, ...],
    effort: Effort,
    earlier: list[Floats] | None,
) -> Joint:
    """`parts` has each unit's model, rows and seed, by its name in messages; `earlier`, its scores in another fit."""
    generator, threads = np.random.default_rng(effort.seed), max(effort.threads // len(parts), 1)
    units = [
        Unit(name, Target(Unknowns(model), observed, seed, threads, effort.budget), shared)
        for name, (model, observed, seed) in parts.items()
    ]
    each = functools.partial(_each, units, effort.threads)
    with Progress("Finding the posterior", 1) as progress:
        for is_last in (False, True):
            modes, start, problems = _located(units, each, None if is_last else earlier)
            clouds = {unit: _around(unit, mine[0]) for unit, mine in zip(units, modes, strict=True)}
            _tune(each, clouds)
            lost = [unit.target for unit in units if unit.target.noise_found > HOPELESS_NOISE]
            for target in lost:  # its twin may have misled the search
                target.use(False, FEWEST_PARTICLES)
                target.can_guess = False
            if not lost:
                break
        progress.update(0.15, "Tuning")
        each(lambda unit: unit.learn(unit.target.evaluate(clouds[unit])))
        chains = Chains(units, each, _shaped(units, Proposal.around([start], generator)), modes, generator)
        sampled = dict(zip(units, _run(units, each, chains, effort, progress), strict=True))
        progress.update(0.95, "Finding the evidence")
        fields = each(lambda unit: fields_of(unit.target, sampled[unit], effort._replace(seed=parts[unit.name][2])))
        is_sound = not problems and not any(mine["problems"] for mine in fields)
        evidence = chains.log_evidence() if is_sound else LogEvidence()
    return Joint(fields, evidence, tuple(problems))


def _located(units: list[Unit], each: Each, earlier: list[Floats] | None) -> tuple[list[list[Mode]], Mode, list[str]]:
    """Each unit's modes, that of the shared scores, and any problems."""
    if earlier is not None:
        clouds = [z.reshape(-1, z.shape[-1]) for z in earlier]
        return [[mode_of(z)] for z in clouds], mode_of(clouds[0][:, units[0].shared]), []
    best, *rivals = find_peaks(units, each)
    problems = [_on_peaks(units[0], best.total.mean, rival.total.mean) for rival in rivals[:1]]
    return best.modes, Mode(best.total.mean, best.total.factor, 0.0, None), problems


def _each(units: list[Unit], threads: int, work: Callable[[Unit], Any]) -> list[Any]:
    def named(unit: Unit, _: object) -> Any:
        with unit.named():
            return work(unit)

    with on_threads(named, units, threads if threads > 1 else 0) as finished:
        results = dict(finished)
    return [results[unit] for unit in units]


def _around(unit: Unit, mode: Mode) -> Floats:
    """Enough points to fit a quadratic to."""
    target = unit.target
    target.near = target.law_at(mode.z, None)
    size = 32 * (5 + target.dimension**2 // 16)
    return mode.z + target.generator.standard_normal((size, target.dimension)) @ mode.factor.T


def _tune(each: Each, clouds: Mapping[Unit, Floats]) -> None:
    """Give each unit the filter that removes variance most cheaply, and the noisier units more particles."""

    def measure(unit: Unit) -> float:
        unit.target.noise_found = unit.target.noise(clouds[unit][:16])
        return unit.target.noise_found

    def choose(unit: Unit) -> float:
        target, tried = unit.target, []
        for guided, particles in [(False, FEWEST_PARTICLES)] + [(True, FEWEST_GUIDED)] * (target.near is not None):
            target.use(guided, particles)
            noise = measure(unit)
            factor = max(noise**2 * len(clouds) / _VARIANCE, 1)
            tried.append((noise > HOPELESS_NOISE, target.work * factor, guided, particles, noise))
        *_, guided, particles, target.noise_found = min(tried)
        target.use(guided, particles)
        return target.noise_found

    noises, targets = np.array(each(choose)), [unit.target for unit in clouds]
    for _ in range(4):
        if (noises**2).sum() < 1.3 * _VARIANCE:
            break
        factors = np.minimum(noises * noises.sum() / _VARIANCE, 8)
        if any(x.noise_found > HOPELESS_NOISE and 16 * x.particles >= x.most_particles for x in targets):
            break
        if not sum(target.add_particles(x) for target, x in zip(targets, factors, strict=True) if x > 1.2):
            break
        noises = np.array(each(measure))


def _shaped(units: list[Unit], proposal: Proposal) -> Proposal:
    """Refitted to the shared scores' marginal law, as the quadratics have it. That can be far from the joint mode."""
    size = 300 + 100 * len(units[0].shared)
    for round_ in range(15):
        z = proposal.sample(size)
        log_weights = sum(unit.given(z).log_mass for unit in units) - (z**2).sum(axis=1) / 2 - proposal.log_density(z)
        if round_ and effective_size(log_weights) > 0.4 * size:
            break
        proposal = proposal.refitted(z, log_weights)
    return proposal


def _run(units: list[Unit], each: Each, chains: Chains, effort: Effort, progress: Progress) -> list[Sampled]:
    """Until every diagnosis passes or the budget is spent. Chains that mix badly are adapted, and begun again."""
    allowed = len(units) if effort.budget else max(len(units) / _UNITS_PER_BUDGET, 1)

    def is_spent() -> bool:
        is_hopeless = any(unit.target.noise_found > HOPELESS_NOISE for unit in units)
        return is_hopeless or sum(unit.target.spent for unit in units) >= allowed

    def extend(kept: list[list[Points]], count: int, stride: int = 1) -> list[list[Points]]:
        while len(kept) < count and not (len(kept) > 1 and is_spent()):
            kept.append([chains.sweep() for _ in range(stride)][-1])
        return kept

    def adapt(kept: list[list[Points]]) -> None:
        chains.adapt([Points.joined(mine) for mine in zip(*kept[len(kept) // 3 :], strict=True)])

    for sweeps in _PILOTS:
        adapt(extend([], sweeps))
    for attempt in range(_ATTEMPTS):
        kept, count = list[list[Points]](), max(3 * effort.ess // SIDE_BY_SIDE, 32)
        while True:
            traces = dict(zip(units, map(end_to_end, zip(*extend(kept, count, 2**attempt), strict=True)), strict=True))
            diagnoses = each(lambda unit, traces=traces: diagnose_all(unit.target, traces[unit]))  # type: ignore[misc]
            sampled = [Sampled(*pair, LogEvidence()) for pair in zip(traces.values(), diagnoses, strict=True)]
            if all(x.passes(effort.ess) for mine in diagnoses for _, x in mine) or is_spent():
                return sampled
            least = min(x.least_ess for mine in diagnoses for _, x in mine)
            progress.update(0.3 + 0.6 * min(least / (2 * effort.ess), 1), f"Sampling: ESS {least:.0f}")
            longest = _SWEEPS_PER_ESS * max(effort.ess, 400)
            if count > 2 * longest or count * effort.ess > longest * least:
                break
            count = int(count * np.clip(effort.ess / least, 1.2, 2))
        adapt(kept)
    return sampled


def _on_peaks(unit: Unit, *peaks: Floats) -> str:
    unknowns, shared = unit.target.unknowns, np.array(peaks)
    furthest = unit.shared[np.abs(shared[0] - shared[1]).argmax()]
    first, second = unknowns.flat(unknowns.values(unit.whole(shared, np.zeros(1))))[:, furthest]
    return (
        f"The shared parameters have separate peaks, with {quote(unknowns.labels[furthest])} near {first:.4g} and near "
        f"{second:.4g}, and the draws may cover only the first. Narrow that prior to one of them, or fit each in turn."
    )
