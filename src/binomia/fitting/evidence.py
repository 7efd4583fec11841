"""The evidence: the chance of the data under the model, with its parameters drawn from their priors."""

import math
from dataclasses import dataclass

import numpy as np

from binomia.arrays import Floats
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.evaluation import evaluate
from binomia.engine.process import Process
from binomia.fitting.target import Target
from binomia.fitting.weights import relative
from binomia.models.graph import STATE, TIME, Node, broadcast, in_order, rewrite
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
    """The priors' mass on values that the model can take, and the variance of that share's log."""
    model, start, generator = target.unknowns.model, target.observed.start, np.random.default_rng(0)
    tests = _sure_tests(passes.with_tallies(build(model, target.unknowns.priors, start=start)))
    passed = 0
    for part in pieces(0, _PRIOR_DRAWS, _AT_ONCE):
        values = target.unknowns.values(generator.standard_normal((_AT_ONCE, target.dimension)))
        possible = np.ones(_AT_ONCE, bool)
        for test, met in zip(tests, evaluate(tests, values, time=start, dt=float(model.dt)), strict=True):
            possible &= np.reshape(met, (math.prod(test.shape), -1)).all(axis=0)
        passed += int(possible.sum())
        if passed == part.stop:
            return 1.0, 0.0
    return max(passed, 1) / _PRIOR_DRAWS, 1 / max(passed, 1) - 1 / _PRIOR_DRAWS


def _sure_tests(process: Process) -> list[Node]:
    """What every run must pass, however its draws fall: the first step's checks, and those of fixed observed values."""
    tests = [check.detail.is_met(check.arguments[-1]) for check in process.checks]
    for column, arguments in passes.observed_arguments(process).items():
        rules = zip(process.model.requirements_of(column), arguments, strict=True)
        tests += [rule.is_met(value) for rule, value in rules if not value.varies & (STATE | TIME)]
    initial = {each.node: broadcast(each.initial, each.node.shape) for each in process.variables.values()}
    at_start = map(rewrite(tests, lambda old, node: initial.get(old, node)).__getitem__, tests)
    return [test for test in at_start if all(node.op != "draw" for node in in_order([test]))]
