"""From checked counts to the table that `rates` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.distributions.beta import Beta
from binomia.distributions.gamma import Gamma
from binomia.distributions.posteriors import Prior, summarise
from binomia.errors import InputError
from binomia.rate_analysis import batches, settings
from binomia.rate_analysis import previous as earlier
from binomia.rate_analysis.pooling import pooled_rates
from binomia.rate_analysis.running import Evidence, accumulate, add_up
from binomia.tables.arrow import map_ahead
from binomia.tables.groups import number_groups
from binomia.tables.periods import Period, Times, for_result, spell
from binomia.tables.table import Table
from binomia.tables.tallies import Tally

_RATES = ("mean", "low", "high")
FLAT_GAMMA = Gamma(1, 1e-100)  # the same in any unit of exposure


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments of `rates`, checked."""

    by: Sequence[str]
    prior: Prior | None
    mass: float
    pool: bool
    time: str | None
    period: Period | None
    half_life: float | None
    may_repeat: bool
    batch: batches.Batch | None  # unless there is a time
    size: str  # "trials" or "exposure"
    target: float | None  # in the units of `per`
    per: float


def table_of_rates(counted: Tally, times: Times | None, previous: Table | None, plan: Plan) -> pd.DataFrame:
    if counted.may_end_in_total and (plan.pool or not (plan.by or plan.time)):
        raise InputError(
            f"{counted.table.name}: the last row is the sum of the others, as a total would be; "
            "delete it, or set the option totals to keep"
        )
    evidence, names = _evidence(counted, times, previous, plan)
    groups = max(map(len, names.values()), default=1)
    total = accumulate(evidence, groups, plan.period, plan.half_life) if plan.time else add_up(evidence, groups)
    if (most := total.trials.max()) > MAX_COUNT and plan.size == "trials":
        raise InputError(f"{counted.table.name}: a group's trials add up to {most:,.0f}; the most is {MAX_COUNT:,}")

    columns: dict[str, Any] = {column: values.array.take(total.group) for column, values in names.items()}
    if plan.time is not None and total.time is not None:
        columns[plan.time] = for_result(total.time)
    kind = np.int64 if plan.half_life is None else np.float64
    size_kind = kind if plan.size == "trials" else np.float64
    columns |= {"successes": total.successes.astype(kind), plan.size: total.trials.astype(size_kind)}
    columns |= _estimates(total, previous, plan)
    if total.own is not None:
        own = total.own if (total.own % 1).any() else total.own.astype(np.int64)
        if plan.size == "trials":
            columns |= {"new_successes": own[0], "new_trials": own[1]}
        else:
            columns |= {"new_successes": own[0].astype(np.int64), "new_exposure": total.own[1]}
        columns |= settings.as_columns(plan.period, plan.half_life)
    if plan.per != 1:
        columns["per"] = plan.per
    result = pd.DataFrame(columns, copy=False)
    result.attrs = {"mass": plan.mass, "time": plan.time} | ({} if plan.target is None else {"target": plan.target})
    if plan.batch:
        result.attrs[batches.FINGERPRINTS] = plan.batch.fingerprints(counted)
    # A lone batch can be known by its counts if saving loses the attrs, but a sum of batches can't.
    return result if previous is None else batches.with_fingerprints(result)


def _evidence(
    counted: Tally, times: Times | None, previous: Table | None, plan: Plan
) -> tuple[Evidence, dict[str, pd.Index]]:
    """The earlier counts and the new, and the names of their groups."""
    table, period = counted.table, plan.period
    if period and times is not None:
        times = period.start(period.index(times), dates=times.dtype.kind == "M")
    if previous is not None:
        group, names = earlier.join_groups(previous, table, plan.by)
        old = earlier.recover(previous, group[: len(previous)], plan.time, period, plan.half_life)
        new = Evidence(group[len(previous) :], times, counted.successes, counted.trials)
        both = earlier.carry_on(old, new, plan.time)
        if plan.time and not plan.may_repeat:
            earlier.refuse_counted(both, table, plan.time)
        if plan.batch:
            plan.batch.seen = plan.batch.seen or [batches.of_counts(old, names)]
            if new.trials.any() and not plan.may_repeat:
                plan.batch.refuse_repeat(counted, batches.of_counts(new, names))
        return both, names
    if plan.pool and not plan.by:
        group, names = np.arange(len(table)), {"group": pd.RangeIndex(1, len(table) + 1)}
    else:
        group, names = number_groups(
            {name: table.groups(name) for name in plan.by}, len(table), table.options.spellings
        )
    return Evidence(group, times, counted.successes, counted.trials), names


def _estimates(total: Evidence, previous: Table | None, plan: Plan) -> dict[str, Floats]:
    target = None if plan.target is None else plan.target / plan.per

    def under(prior: Prior) -> dict[str, Floats]:
        row, counts = pd.factorize(total.successes + 1j * total.trials)  # rows with equal counts share the work
        columns = summarise(prior, counts.real.copy(), counts.imag.copy(), plan.mass, target)
        return {name: values[row] for name, values in columns.items()}

    if plan.pool:
        found = _pooled(total, plan.mass, target)
    elif plan.size == "exposure" and plan.prior is None:  # which is improper until there is some exposure
        found = {name: np.where(total.trials > 0, values, np.nan) for name, values in under(FLAT_GAMMA).items()}
    else:
        found = under(plan.prior or (Beta(1, 1) if previous is None else earlier.earlier_prior(previous)))
    return found | {name: found[name] * plan.per for name in _RATES}


def _pooled(total: Evidence, mass: float, target: float | None) -> dict[str, Floats]:
    """The groups share a prior, which is learnt afresh in each period."""
    if (time := total.time) is None:
        found = pooled_rates(total.successes, total.trials, mass=mass, target=target)
        return dict(zip((*_RATES, "prob_above"), found, strict=False))

    def in_period(rows: NDArray[np.intp]) -> Floats:
        try:
            return pooled_rates(total.successes[rows], total.trials[rows], mass=mass, target=target)
        except InputError as error:
            raise InputError(f"in the period of {spell(time[rows[0]])}: {error}") from None

    order = np.argsort(time, kind="stable")
    periods = np.split(order, np.unique(time[order], return_index=True)[1][1:])
    found = np.hstack(list(map_ahead(in_period, periods)))[:, np.argsort(order)]
    return dict(zip((*_RATES, "prob_above"), found, strict=False))
