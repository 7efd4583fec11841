"""Carrying on from an earlier table of rates, by recovering the counts that made it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from binomia.distributions.beta import Beta
from binomia.errors import InputError, quote
from binomia.rate_analysis.batches import OVERRIDE
from binomia.rate_analysis.running import Evidence, are_starts, fading
from binomia.tables.groups import join_factors, number_groups
from binomia.tables.periods import Period, elapsed, spell
from binomia.tables.table import Table


def earlier_prior(previous: Table) -> Beta:
    """The prior that `previous` began from."""
    if "mean" not in previous:
        return Beta(1, 1)
    if "alpha" not in previous or "beta" not in previous:
        raise InputError(
            f"{previous.name} was pooled, or began from a prior that isn't a Beta; "
            "give the same again: set the option pool, or set the option prior"
        )
    successes, trials = previous.numbers("successes"), previous.numbers("trials")
    shapes = []
    for column, counts in [("alpha", successes), ("beta", trials - successes)]:
        posterior = previous.numbers(column)
        row = int(trials.argmin())  # where the sum lost the fewest of the prior's digits
        shape = round(posterior[row] - counts[row], 13 - int(np.log10(1 + abs(posterior[row]) + abs(trials[row]))))
        unlike = np.abs(posterior - counts - shape) > 1e-6 * shape + 1e-9 * trials
        previous.refuse(unlike | (shape <= 0), column, "doesn't come from one prior for all rows; give the prior again")
        shapes.append(shape)
    return Beta(*shapes)


def join_groups(previous: Table, new: Table, by: Sequence[str]) -> tuple[np.ndarray, dict[str, pd.Index]]:
    """The group of each earlier row and then of each new one, and the groups' names."""
    factors = {column: join_factors(previous.groups(column), new.groups(column)) for column in by}
    return number_groups(factors, len(previous) + len(new), new.options.spellings)


def recover(
    previous: Table, group: np.ndarray, time: str | None, period: Period | None, half_life: float | None
) -> Evidence:
    """What each row of `previous` added to its group."""
    totals = np.stack([previous.numbers("successes"), previous.numbers("trials")])
    previous.refuse((totals[0] < 0) | (totals[0] > totals[1]), "successes", "is not from 0 to the row's trials")
    times = np.zeros(len(group)) if time is None else previous.times(time)
    order = np.lexsort((times, group))
    previous, group, times, totals = previous.take(order), group[order], times[order], totals[:, order]
    follows = np.concatenate([[False], group[1:] == group[:-1]])
    gaps = np.diff(elapsed(times), prepend=0) * follows
    if (repeated := follows & (gaps == 0)).any():
        raise InputError(
            f"{previous.place(int(repeated.argmax()))} repeats a group; give the same by and time as before"
        )
    if time is None:
        return Evidence(group, None, previous.counts("successes"), previous.counts("trials"))
    if period:
        previous.refuse(~are_starts(period, times), time, "doesn't start a period; give the same period as before")
    added = totals - follows * fading(gaps, half_life) * np.roll(totals, 1, axis=1)
    # A first row may stand for faded older ones.
    whole = np.where(follows | (half_life is None), np.round(added), added)
    unlike = (np.abs(added - whole) > 1e-7 + 1e-12 * totals) | (whole < 0) | (whole[0] > whole[1])
    own = None
    if "new_trials" in previous.columns:
        own = np.stack([previous.numbers("new_successes"), previous.numbers("new_trials")])
        unlike |= follows & (own != whole)
    previous.refuse(unlike.any(axis=0), "trials", "doesn't follow from the period before; give the same half_life")
    return Evidence(group, times, whole[0], whole[1], own)


def carry_on(old: Evidence, new: Evidence, time: str | None) -> Evidence:
    """Both together."""
    pairs = [(old.group, new.group), (old.successes, new.successes), (old.trials, new.trials)]
    group, successes, trials = map(np.concatenate, pairs)
    if old.time is None or new.time is None:
        return Evidence(group, None, successes, trials)
    if old.time.dtype != new.time.dtype:
        raise InputError(f"{quote(time)} holds dates in one of data and previous, but numbers in the other")
    own = np.hstack([old.own_counts(), new.own_counts()])
    return Evidence(group, np.concatenate([old.time, new.time]), successes, trials, own)


def refuse_counted(both: Evidence, table: Table, time: str) -> None:
    """The rows of `table`, which end `both`, must come after the last period in which their group had trials."""
    assert both.time is not None
    first, clock = len(both.group) - len(table), elapsed(both.time)
    counted = np.flatnonzero(both.trials[:first] > 0)
    latest = np.full(both.group.max() + 1, -np.inf)
    np.maximum.at(latest, both.group[counted], clock[counted])
    if (stale := clock[first:] <= latest[both.group[first:]]).any():
        row = int(stale.argmax())
        last = spell(both.time[(clock == latest[both.group[first + row]]).argmax()])
        rule = f"is already counted: for its group, previous runs to the period of {last}; if it is new, {OVERRIDE}"
        raise table.error(row, time, rule)
