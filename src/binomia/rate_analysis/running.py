"""Running totals of evidence, which may fade: total(t) = new(t) + total(s) 2^(-(t - s) / half_life)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.tables.periods import Period, Times, elapsed, spell

_BYTES_PER_ROW = 250


@dataclass(frozen=True)
class Evidence:
    """Counts by row. `group` numbers the groups from 0, and `time` is the start of the row's period."""

    group: NDArray[np.intp]
    time: Times | None
    successes: NDArray[Any]
    trials: NDArray[Any]
    own: NDArray[Any] | None = None  # two rows: the period's own successes and trials, where those above hold more

    def own_counts(self) -> NDArray[Any]:
        return np.stack([self.successes, self.trials]) if self.own is None else self.own


def add_up(evidence: Evidence, groups: int) -> Evidence:
    """A row for each group."""
    sums = (np.bincount(evidence.group, counts, groups) for counts in (evidence.successes, evidence.trials))
    return Evidence(np.arange(groups), None, *sums)


def accumulate(evidence: Evidence, groups: int, period: Period | None, half_life: float | None) -> Evidence:
    """A row for each group and each period, from the group's first to the last of any."""
    assert evidence.time is not None
    step, times = pd.factorize(evidence.time, sort=True)
    index = period.index(times) if period else np.arange(len(times))
    steps = int(index[-1] - index[0]) + 1
    require_memory(
        f"{groups:,} groups over {steps:,} periods, from {spell(times[0])} to {spell(times[-1])},",
        groups * steps * _BYTES_PER_ROW,
        advice="check those times, or choose a longer period",
    )
    if period:
        step, times = (index - index[0])[step], period.start(index[0] + np.arange(steps), dates=times.dtype.kind == "M")
    cell = step * groups + evidence.group
    new = [np.bincount(cell, counts, steps * groups) for counts in (evidence.successes, evidence.trials)]
    own = new if evidence.own is None else [np.bincount(cell, counts, steps * groups) for counts in evidence.own]
    totals = np.stack(new, axis=1).reshape(steps, groups, 2)
    if half_life is None:
        totals = totals.cumsum(axis=0)
    else:
        for at, kept in enumerate(fading(np.diff(elapsed(times)), half_life), start=1):
            totals[at] += kept * totals[at - 1]
    seen = np.zeros(steps * groups, bool)
    seen[cell] = True
    group, step = np.nonzero(np.logical_or.accumulate(seen.reshape(steps, groups)).T)
    shown = np.stack([counts[step * groups + group] for counts in own])
    return Evidence(group, times[step], totals[step, group, 0], totals[step, group, 1], shown)


def are_starts(period: Period, times: Times) -> NDArray[np.bool_]:
    return period.start(period.index(times), dates=times.dtype.kind == "M") == times


def fading(gaps: Floats, half_life: float | None) -> Floats:
    """The share of evidence that outlasts each gap."""
    with np.errstate(over="ignore"):
        return np.exp2(-gaps / (half_life or np.inf))
