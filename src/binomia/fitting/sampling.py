"""The way to the posterior: by the modes of its guess if that works, and otherwise by tempering from the prior."""

import numpy as np

from binomia.fitting import chains, importance
from binomia.fitting.draws import Sampled, diagnose_all
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.modes import find_modes
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import FEWEST_PARTICLES, Target
from binomia.fitting.tempering import WARM_UP_SHARE, warm_up
from binomia.fitting.tuning import HARMFUL_NOISE, HOPELESS_NOISE, is_contradicted, is_refuted, retune, tune
from binomia.fitting.unknowns import EDGE
from binomia.fitting.updating import Earlier, carried_on
from binomia.fitting.weights import resample
from binomia.progress import Progress

_LEAST_BUDGET = 2000  # evaluations, to be worth a search for modes
_LAST_CHANCE = 0.008  # of the budget, for a posterior that no filter could follow at its modes


def update(target: Target, earlier: Earlier, ess: int, progress: Progress) -> Sampled:
    """Start from an earlier fit, whose posterior should be like this one."""
    z, carried = earlier.scores.reshape(-1, target.dimension), carried_on(target, earlier)
    z = z[resample(carried.weights, len(z), target.generator)] if carried else z
    proposal = Proposal.fitted(z, target.generator, known=True)
    target.near = target.law_at(np.median(z, axis=0), None)
    if carried:
        retune(target, proposal.typical(64), earlier.fit.guided, earlier.fit.particles)
        if sampled := importance.sample(target, proposal, ess, progress, screen=False, carried=carried):
            # If runs can fail, the earlier evidence was among those that were sound for fewer rows.
            is_better = carried.log_evidence.se < sampled.log_evidence.se and not target.can_fail
            return sampled._replace(log_evidence=carried.log_evidence) if is_better else sampled
    tune(target, proposal.typical(64))
    is_apt = target.noise_found <= HARMFUL_NOISE and not is_refuted(target)
    sampled = importance.sample(target, proposal, ess, progress, screen=False) if is_apt else None
    return sampled or sample(target, ess, progress)


def sample(target: Target, ess: int, progress: Progress) -> Sampled:
    generator = target.generator
    progress.update(0, "Finding the posterior")
    modes = find_modes(target) if target.can_guess and target.affordable(1) >= _LEAST_BUDGET else []
    if modes:
        target.near = modes[0].law
        if np.abs(modes[0].z).max() > EDGE:
            target.lose_hope()
        shaped = importance.shaped(target, Proposal.around(modes, generator))
        if shaped and (sampled := _by_importance(target, shaped, ess, progress)):
            return sampled
    was_hopeless = bool(modes) and (target.noise_found > HOPELESS_NOISE or is_contradicted(target, modes[0].z[None]))
    target.use(False, FEWEST_PARTICLES)
    population, is_whole = warm_up(target, progress, target.spent + _LAST_CHANCE if was_hopeless else 0.5)
    if is_whole or not was_hopeless:
        target.near = target.law_at(population.z[population.log_posterior().argmax()], None)
        proposal = Proposal.fitted(population.z, generator).including(modes)
        if sampled := _by_importance(target, proposal, ess, progress, screen=False):
            return sampled
        if target.noise_found <= HOPELESS_NOISE:
            return chains.sample(target, population, modes, ess, progress)
    else:
        target.noise_found = np.inf
    trace = importance.drawn(target, [(population, np.ones(len(population)))], ess)
    return Sampled(trace, diagnose_all(target, trace), LogEvidence())


def _by_importance(
    target: Target, proposal: Proposal, ess: int, progress: Progress, *, screen: bool = True
) -> Sampled | None:
    progress.update(WARM_UP_SHARE, "Tuning")
    tune(target, proposal.typical(64))
    if target.noise_found > HARMFUL_NOISE:
        return None
    if is_refuted(target):
        target.lose_hope()
    screen = screen and target.near is not None and target.work > 6 * target.work_of_a_guess
    return importance.sample(target, proposal, ess, progress, screen=screen)
