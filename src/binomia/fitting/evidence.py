"""The evidence: the chance of the data under the model, with its parameters drawn from their priors."""

import math
from dataclasses import dataclass

import numpy as np

from binomia.arrays import Floats
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.evaluation import evaluate
from binomia.fitting.target import Target
from binomia.fitting.weights import relative
from binomia.models.graph import STATE, TIME
from binomia.workers import pieces

_PRIOR_DRAWS, _AT_ONCE = 65_536, 2048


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
    if len(log_weights) < 2 or log_weights.max() == -np.inf:
        return LogEvidence()
    weights, (share, variance) = relative(log_weights), _possible_share(target)
    variance += weights.var(ddof=1) / len(weights) / weights.mean() ** 2
    return LogEvidence(float(log_weights.max()) + math.log(weights.mean() / share), math.sqrt(variance))


def _possible_share(target: Target) -> tuple[float, float]:
    """The priors' mass on values that the model can take, whatever its state; and the variance of that share's log."""
    model, generator = target.unknowns.model, np.random.default_rng(0)
    process = passes.with_tallies(build(model, target.unknowns.priors, start=target.observed.start))
    rules = [(check.detail, check.arguments[-1]) for check in process.checks]
    for column, arguments in passes.observed_arguments(process).items():
        rules += zip(model.requirements_of(column), arguments, strict=True)
    tests = [rule.is_met(value) for rule, value in rules if value.varies and not value.varies & (STATE | TIME)]
    passed = 0
    for part in pieces(0, _PRIOR_DRAWS, _AT_ONCE):
        values = target.unknowns.values(generator.standard_normal((_AT_ONCE, target.dimension)))
        results = [each.reshape(-1, _AT_ONCE).all(axis=0) for each in evaluate(tests, values)]
        passed += int(np.all([np.ones(_AT_ONCE), *results], axis=0).sum())
        if passed == part.stop:
            return 1.0, 0.0
    return max(passed, 1) / _PRIOR_DRAWS, 1 / max(passed, 1) - 1 / _PRIOR_DRAWS
