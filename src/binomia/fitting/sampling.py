"""The way to the posterior: by the modes of its guess if that works, and otherwise by tempering from the prior."""

import numpy as np

from binomia.arrays import Floats
from binomia.fitting import chains, importance
from binomia.fitting.draws import Sampled
from binomia.fitting.modes import find_modes
from binomia.fitting.proposals import Proposal
from binomia.fitting.target import FEWEST_PARTICLES, Target
from binomia.fitting.tempering import WARM_UP_SHARE, warm_up
from binomia.fitting.tuning import HARMFUL_NOISE, HOPELESS_NOISE, tune
from binomia.progress import Progress

_LEAST_BUDGET = 2000  # evaluations, to be worth a search for modes
_LAST_CHANCE = 0.012  # of the budget, for a posterior that no filter could follow at its modes


def sample(target: Target, ess: int, progress: Progress, earlier: Floats | None = None) -> Sampled:
    """`earlier` has draws of z from a posterior that should be like this one."""
    generator = target.generator
    if earlier is not None:
        target.near = target.law_at(np.median(earlier, axis=0), None)
        proposal = Proposal.fitted(earlier, generator, known=True)
        if sampled := _by_importance(target, proposal, ess, progress):
            return sampled
    progress.update(0, "Finding the posterior")
    modes = find_modes(target) if target.can_guess and target.affordable(1) >= _LEAST_BUDGET else []
    if modes:
        target.near = modes[0].law
        shaped = importance.shaped(target, Proposal.around(modes, generator))
        if shaped and (sampled := _by_importance(target, shaped, ess, progress)):
            return sampled
    was_hopeless = target.noise_found > HOPELESS_NOISE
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
    return importance.drawn(target, population, population.log_posterior() * 0, len(population), ess)._replace(
        log_weights=np.zeros(0)
    )


def _by_importance(
    target: Target, proposal: Proposal, ess: int, progress: Progress, *, screen: bool = True
) -> Sampled | None:
    progress.update(WARM_UP_SHARE, "Tuning")
    tune(target, proposal.typical(64))
    if target.noise_found > HARMFUL_NOISE:
        return None
    screen = screen and target.near is not None and target.work > 6 * target.work_of_a_guess
    return importance.sample(target, proposal, ess, progress, screen=screen)
