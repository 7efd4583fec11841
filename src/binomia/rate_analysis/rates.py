"""The rate in each group of a table, with its interval."""

from __future__ import annotations  # so that `help` shows the types' names, and not all that they stand for

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from binomia.checks import number
from binomia.distributions.arrays import interval_mass
from binomia.distributions.posteriors import Prior, check_prior
from binomia.errors import InputError
from binomia.rate_analysis import batches, settings
from binomia.rate_analysis.grouped import Plan, table_of_rates
from binomia.tables.options import ReadOptions, check_choice, column_name, column_names, refuse_clashes
from binomia.tables.periods import Period, duration, in_own_unit, in_unit
from binomia.tables.reading import Data, open_table
from binomia.tables.tallies import tally
from binomia.tables.weeks import read_times, time_columns

RESULT_COLUMNS = ("successes", "trials", "mean", "low", "high", "alpha", "beta")
RECORD_COLUMNS = ("new_successes", "new_trials", "period_length", "period_months", "half_life", "fingerprints")


def rates(
    data: Data,
    *,
    successes: str,
    trials: str | None = None,
    exposure: str | None = None,
    by: str | Sequence[str] | None = None,
    prior: Prior | None = None,
    mass: float = 0.95,
    target: float | None = None,
    per: float = 1,
    pool: bool = False,
    time: str | Sequence[str] | None = None,
    period: str | float | None = None,
    half_life: str | float | None = None,
    previous: Data | None = None,
    repeated: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """The posterior rate of each group: a row each, sorted by name.

    The columns are those of `by`, then `successes trials mean low high`, and `alpha beta` where the posterior is a
    Beta or a Gamma. `low` and `high` bound the equal-tailed interval that holds `mass`.

    Args:
        data: A path, a pandas or polars frame, or a dict of columns.
        successes, trials: Columns of counts. Without `trials`, each row is one trial, and `successes` holds 0/1,
            true/false or yes/no.
        exposure: In place of `trials`, a column of amounts such as person-years, in which `successes` are events.
        by: The column or columns that name the groups. Without it, all rows are one group.
        prior: A Beta, Mixture or Discrete for every group. By default Beta(1, 1), or the prior of `previous`.
            With `exposure`, a Gamma in its units; flat by default.
        target: Adds `prob_above`, the chance that the rate is above this. It is in the units of `per`.
        per: Gives `mean`, `low` and `high` per so many trials or units of exposure, such as 1000.
        pool: Learn the prior from the groups (the hierarchical beta-binomial). Without `by`, each row is a group.
        time: A column of numbers or dates. Each group then gets a row for each period. `successes` and `trials`
            are running totals, and `new_successes` and `new_trials` are the period's own counts. With the
            columns of the year and the week or month, a bare number for `period` or `half_life` counts those.
        period: "hour", "day", "week" (from Monday), "month", "quarter", "year", "2 weeks", or a number. By default,
            each distinct time is a period.
        half_life: The time in which evidence loses half of its weight: a number (days, for dates) or "4 weeks".
        previous: An earlier result, as a frame or a file, to carry on from. It remembers `period` and `half_life`.
        repeated: "add" counts a batch, or a period, that `previous` seems to hold already, which is otherwise refused.
        reading: `where` and `missing` choose rows. `weeks date_order decimal sheet totals spellings zone` are for an
            ambiguous table, when a message asks.
    """
    by, successes = column_names("by", by), column_name("successes", successes)
    size = "trials" if exposure is None else "exposure"
    if exposure is not None:
        _check_exposure(trials=trials is not None, pool=pool, previous=previous is not None)
        trials = exposure
    trials = None if trials is None else column_name(size, trials)
    target, per = _checked_scale(target, per, size)
    named = time_columns(time)
    time = named[-1] if named else None
    keys = by if time is None else [*by, time]
    refuse_clashes(keys, RESULT_COLUMNS + RECORD_COLUMNS)
    optional = {"exposure": exposure, "new_exposure": exposure, "prob_above": target is not None, "per": per != 1}
    refuse_clashes(keys, [name for name, is_there in optional.items() if is_there])
    check_choice("repeated", repeated, ("add",))
    mass = interval_mass(mass, whole=False)
    if time is None and (period is not None or half_life is not None):
        raise InputError(f"{'half_life' if period is None else 'period'} needs time, the column of numbers or dates")
    if pool and prior is not None:
        raise InputError("pool learns the prior from the groups, so give either pool or prior")
    if pool and not by and (time is not None or previous is not None or trials is None):
        raise InputError("pool needs by, the column that names the groups")
    period_left_out, half_life_left_out = period is None, half_life is None
    period, half_life = (None if value == "none" else value for value in (period, half_life))
    span = None if period is None else Period.parse(period)
    options = ReadOptions(**reading)
    earlier, seen = None, []
    if previous is not None:
        earlier = open_table(
            previous, expect=[*keys, *RESULT_COLUMNS], name="previous", date_order=options.date_order, totals="keep"
        )
        seen, (kept_span, kept_half_life) = batches.recorded(previous, earlier), settings.recall(earlier)
        if time is None and "new_trials" in earlier.columns:
            raise InputError(f"{earlier.name} runs through time; give the same by and time as before")
        span, half_life = kept_span if period_left_out else span, kept_half_life if half_life_left_out else half_life
    if prior is not None:
        check_prior(prior, per_exposure=exposure is not None)
    counts = [successes] if trials is None else [successes, trials]
    if pool and not by:  # each row is a group, so none may be merged
        data = open_table(data, expect=counts, **reading)
    by_day = time if span and span.is_whole_days and len(named) == 1 else None
    batch = batches.Batch(counts, seen)
    counted = tally(
        data,
        by,
        options,
        time=named,
        successes=successes,
        trials=trials,
        is_exposure=bool(exposure),
        by_day=by_day,
        watch=batch.watch,
    )
    times, grain = None, None
    if time is not None:
        times, grain = read_times(counted.table, named, to_the_day=False)
        if len(named) == 2:  # bare numbers count weeks or months, as they would along that column alone
            unit = "months" if grain and grain.months else "weeks"
            period, half_life = in_unit(period, unit), half_life if half_life_left_out else in_unit(half_life, unit)
        span = span if period is None else Period.parse(in_own_unit("period", period, time, times))
        half_life = in_own_unit("half_life", half_life, time, times)
    fade = None if half_life is None else duration("half_life", half_life)
    if earlier is not None:
        settings.refuse_other_keys(earlier, keys, counted.table.head.columns)
        settings.refuse_changes(earlier, span, fade)
        if time is not None and half_life_left_out and fade is None:
            settings.refuse_unrecorded_half_life(earlier)
        if time is not None and times is not None and period_left_out and span is None:
            settings.refuse_unrecorded_period(earlier, time, times)
    if span and span.is_whole_weeks and grain:
        span = replace(span, shift=grain.shift)
    plan = Plan(
        by=by,
        prior=prior,
        mass=mass,
        pool=pool,
        time=time,
        period=span,
        half_life=fade,
        may_repeat=repeated == "add",
        batch=batch if time is None else None,
        size=size,
        target=target,
        per=per,
    )
    return table_of_rates(counted, times, earlier, plan)


def _check_exposure(**others: bool) -> None:
    advice = {"trials": "give one of them", "pool": "pooling is for trials", "previous": "give all the data at once"}
    if option := next((name for name, is_given in others.items() if is_given), None):
        raise InputError(f"exposure can't be used with {option}; {advice[option]}")


def _checked_scale(target: float | None, per: float, size: str) -> tuple[float | None, float]:
    if (per := number("per", per)) <= 0:
        raise InputError(f"per must be above 0, such as 1000, not {per:g}")
    if target is not None and not 0 <= (target := number("target", target)) <= (per if size == "trials" else math.inf):
        rule = f"from 0 to {per:,.12g}" if size == "trials" else "0 or more"
        raise InputError(f"target must be {rule}, as the rates are, not {target:g}")
    return target, per
