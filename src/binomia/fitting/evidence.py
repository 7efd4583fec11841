"""The evidence: the chance of the data under the model, with its parameters drawn from their priors.

A run that meets a value that the model can't take is ruled out, whether that is at its first step or its last, and
whether by its parameters or by chance. So the chance is that among the runs that stay sound, and adds up to 1 over all
possible data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.engine import passes
from binomia.engine.assembler import assemble
from binomia.engine.building import build
from binomia.filtering.conditioning import are_valid, counts_by_step, unless_blank
from binomia.fitting.target import Target
from binomia.fitting.weights import relative
from binomia.models import graph
from binomia.workers import Cancellation, in_pieces, plan

RUNS_AT_ONCE = 2048
_MOST_BATCHES, _PRECISE = 32, 0.01
_MOST_REPORTED = 2**20  # rows times runs in one call, which bounds its memory


@dataclass(frozen=True, repr=False)
class LogEvidence:
    """`se` is the Monte Carlo error of `value`. Both are NaN for a fit that has no estimate."""

    value: float = math.nan
    se: float = math.nan

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Log evidence {self.value:.2f} (standard error {self.se:.2g})"


def log_evidence(target: Target, log_weights: Floats) -> LogEvidence:
    """From importance weights."""
    are_sound, shape = soundness(target), (RUNS_AT_ONCE, target.dimension)
    return among_sound_runs(log_weights, lambda: are_sound(target.generator.standard_normal(shape)))


def among_sound_runs(log_weights: Floats, trials: Callable[[], NDArray[Any]]) -> LogEvidence:
    """`trials` gives new, independent and unbiased estimates of the chance that a run from the priors stays sound."""
    if len(log_weights) < 2 or log_weights.max() == -np.inf:
        return LogEvidence()
    weights, shares = relative(log_weights), np.zeros(0)
    for _ in range(_MOST_BATCHES):
        if _relative_error(shares := np.append(shares, trials())) < _PRECISE:
            break
    if not shares.any():
        return LogEvidence()
    value = float(log_weights.max()) + math.log(weights.mean() / shares.mean())
    return LogEvidence(value, math.hypot(_relative_error(weights), _relative_error(shares)))


def soundness(target: Target) -> Callable[[Floats], NDArray[np.bool_]]:
    """A function that makes a run at each place z, blind to the counts, and says which met no bad value."""
    model, observed = target.unknowns.model, target.observed
    process = passes.lenient(passes.with_tallies(build(model, target.unknowns.priors, start=observed.start)))
    faults = [
        unless_blank(column, graph.where(are_valid(model, name, arguments), 0, math.nan))
        for column, (name, arguments) in enumerate(passes.observed_arguments(process).items())
    ]
    fault = graph.total_of([process.variables[passes.BROKEN].node, *faults])
    program, series = assemble(replace(process, going=graph.ONE, outputs=(fault,))), counts_by_step(model, observed)
    work_of_a_run, most = program.work() * int(observed.steps[-1]), _MOST_REPORTED / len(observed.steps)

    def are_sound(z: Floats) -> NDArray[np.bool_]:
        key, sound = int(target.generator.integers(2**63)), np.empty(len(z), bool)

        def work(part: slice, cancellation: Cancellation) -> None:
            streams, values = np.arange(part.start, part.stop, dtype=np.uint64), target.unknowns.values(z[part])
            out = program.run(key, streams, values, observed.steps, series=series, cancellation=cancellation)
            sound[part] = ~np.isnan(out[0]).any(axis=0)

        in_pieces(work, len(z), *plan(len(z), work_of_a_run, target.threads, efficient=256, most=most))
        target.can_fail |= not sound.all()
        return sound

    return are_sound


def _relative_error(terms: Floats) -> float:
    """That of their mean."""
    return float(terms.std(ddof=1) / terms.mean() / math.sqrt(len(terms))) if terms.any() else math.inf
