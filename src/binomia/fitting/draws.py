"""What every sampler hands back."""

from typing import NamedTuple

import numpy as np

from binomia.fitting.diagnostics import Diagnosis, diagnose, distinct_draws
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.target import Points, Target

CHAINS = 4


class Sampled(NamedTuple):
    """`trace` is by (draw, chain). `diagnoses` are of the unknowns, their definitions, and their normal scores."""

    trace: Points
    diagnoses: list[tuple[str, Diagnosis]]
    log_evidence: LogEvidence


def kept_draws(ess: int) -> int:
    """For each chain."""
    return max(1000, 2 * ess)


def diagnose_all(target: Target, trace: Points) -> list[tuple[str, Diagnosis]]:
    z = trace.z.swapaxes(0, 1)
    unknowns, values = target.unknowns, target.unknowns.values(z)
    derived = [
        (name, part)
        for name, each in unknowns.derived(values).items()
        for part in np.moveaxis(each.reshape(*z.shape[:2], -1), -1, 0)
    ]
    # A discrete unknown can hold one value because the chains are stuck, which only its score would show.
    entries, scores = (
        zip(unknowns.labels, np.moveaxis(each, -1, 0), strict=True) for each in (unknowns.flat(values), z)
    )
    most = distinct_draws(z)
    return [(name, diagnose(draws, most)) for name, draws in [*entries, *derived, *scores]]
