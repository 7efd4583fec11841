"""The weighted interval score of quantile forecasts (Bracher, Ray, Gneiting and Reich 2021), and the hubs' baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from binomia.arrays import Floats, Integers
from binomia.errors import InputError, quote
from binomia.filtering.coverage import check_gaps, new_counts
from binomia.filtering.observed import row_times, time_column
from binomia.filtering.spacing import Spacing
from binomia.forecasting.submissions import OUTPUT, TASK, with_dates
from binomia.forecasting.totals import Rows, exact, moved, span_of
from binomia.tables.calendars import day_of_month, month_numbers
from binomia.tables.options import column_name
from binomia.tables.periods import Period, Times
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.rises import looks_like_totals, may_be_totals
from binomia.tables.selection import complete
from binomia.tables.weeks import time_columns

_ABOUT_THE_MODEL = ("model_id", "warning")
_BASELINE_WALKS = 50_000


def score(
    forecasts: Data,
    truth: Data,
    *,
    time: str | Sequence[str] | None = None,
    count: str | None = None,
    period: Any = None,
    gaps: str | None = None,
    cumulative: bool | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """For each forecast in a table of quantiles: observed wis dispersion overprediction underprediction covered_50 _90.

    `truth` has a column named as each `target`, or else `count`, and any column of units that the forecasts have. Its
    rows are summed over each `period`, which is by default the one that the horizons count. Where rows are blank or
    absent, so is the score. `time`, `gaps`, `cumulative` and `reading` are for `truth`, and are as for `fit`.
    """
    check_gaps(gaps)
    table = _read_quantiles(forecasts)
    keys = [name for name in table if name not in OUTPUT]
    forecast, tasks = table.groupby(keys, sort=False).ngroup().to_numpy(), table[keys].drop_duplicates()
    columns = {target: target if count is None else column_name("count", count) for target in tasks["target"]}
    if count is not None and len(columns) > 1:
        raise InputError(f"count names one target's column, but there are {', '.join(map(quote, columns))}")
    named = time_columns(time)
    known = open_table(truth, expect=[*named, *columns.values()], name="truth", filled=(), **reading)
    others = [name for name in keys if name not in (*TASK, *_ABOUT_THE_MODEL)]
    by = [name for name in others if name in known or tasks[name].nunique() > 1]
    named = named or [time_column(known, [*columns.values(), *by])]
    time, known = named[-1], complete(known, [*named, *by], by)
    times, ends = exact(row_times(known, named)), exact(tasks["target_end_date"])
    if times.dtype.kind != ends.dtype.kind:
        raise InputError(f"{known.name}: {quote(time)} and the forecasts must both have dates, or both numbers")
    span = _span_between(tasks) if period is None else span_of(period, None, times, time)
    counts = {target: known.counts(column, blanks=True) for target, column in columns.items()}
    labels = pd.DataFrame({name: known.labels(name).astype(str) for name in by} | {"target": ""}, range(len(known)))
    places, observed = {x[1:]: y for x, y in _groups(labels, by).items()}, np.full(len(tasks), np.nan)
    for (target, *unit), mine in _groups(tasks, by).items():
        if (at := places.get(tuple(unit))) is not None:
            at = at[np.argsort(times[at], kind="stable")]
            for row in at[1:][times[at[1:]] == times[at[:-1]]]:
                raise known.error(row, time, "is the time of an earlier row too; give each time one row")
            new = _new_counts(known, columns[target], at, counts[target][at], cumulative)
            rows = Rows.spaced(times[at], new, _spacing(times[at], span), carried=gaps == "carried")
            observed[mine] = rows.between(moved(ends[mine], span, -1), ends[mine])
    if np.isnan(observed).all():
        raise InputError(
            f"{known.name} has no forecast period in whole{f' for the same {by[0]}' if by else ''}: it needs a row "
            "that ends on a target_end_date, and none blank or absent in that period"
        )
    scores = scored(forecast, table["output_type_id"].to_numpy(), table["value"].to_numpy(), observed)
    return with_dates(tasks.reset_index(drop=True).join(scores))


def scored(forecast: Integers, levels: Floats, values: Floats, observed: Floats) -> pd.DataFrame:
    """`forecast` numbers the rows of quantiles, whose levels pair up about the median, by their place in `observed`."""
    excess, weights = values - observed[forecast], 2 / np.bincount(forecast)[forecast]
    side = np.sign(levels - 0.5)
    terms = {
        "dispersion": side * np.minimum(levels, 1 - levels) * excess,
        "overprediction": np.maximum(excess, 0) * (1 - side) / 2,
        "underprediction": np.maximum(-excess, 0) * (1 + side) / 2,
    }
    parts = {name: np.bincount(forecast, weights * each) for name, each in terms.items()}
    table = pd.DataFrame({"observed": observed, "wis": sum(parts.values()), **parts})
    for percent in (50, 90):
        is_end = np.isclose(np.abs(levels - 0.5), percent / 200) & ~np.isnan(excess)
        ends, passed = (np.bincount(forecast, is_end & each) for each in (True, side * excess < 0))
        table[f"covered_{percent}"] = pd.arrays.BooleanArray(passed == 0, ends == 0)
    return table.astype({"observed": "Int64"})


def baseline(numbers: Integers, totals: Floats, horizons: Integers, levels: Floats) -> Floats:
    """Quantiles by (horizon, level) of a walk from the last of the numbered periods' known `totals`.

    Each step is a past change from one period to the next, of either sign. Counts stop at 0.
    """
    numbers, totals = numbers[totals >= 0], totals[totals >= 0]
    changes = np.diff(totals)[np.diff(numbers) == 1]
    if not len(changes):
        return np.full((len(horizons), len(levels)), np.nan)
    steps = np.quantile(np.r_[changes, -changes], np.linspace(0, 1, _BASELINE_WALKS))
    generator, walks, found = np.random.default_rng(0), np.zeros(_BASELINE_WALKS), []
    for more in np.diff(horizons, prepend=numbers[-1]):
        walks = walks + sum(generator.permutation(steps) for _ in range(more))
        found.append(np.quantile(np.r_[walks, -walks], levels))
    return np.maximum(totals[-1] + np.array(found), 0)


def _read_quantiles(data: Data) -> pd.DataFrame:
    """The rows of a hub's table that are quantiles, once checked."""
    table = open_table(data, expect=[*TASK, *OUTPUT], name="forecasts", totals="keep")
    table = table.take(np.flatnonzero(table.labels("output_type") == "quantile"))
    if not len(table):
        raise InputError(f"{table.name} has no rows whose output_type is quantile")
    read: dict[str, Any] = {name: exact(table.times(name)) for name in ("reference_date", "target_end_date")}
    read |= {name: table.numbers(name) for name in OUTPUT[1:]} | {"horizon": table.numbers("horizon").astype(np.int32)}
    standard = {table.find(name): name for name in (*TASK, *OUTPUT)}
    names = [standard.get(name, name) for name in table.columns]
    frame = pd.DataFrame({name: read[name] if name in read else table.labels(name).astype(str) for name in names})
    levels, keys = read["output_type_id"], [name for name in names if name not in OUTPUT]
    table.refuse((levels <= 0) | (levels >= 1), "output_type_id", "is not a level between 0 and 1")
    forecast = frame.groupby(keys).ngroup().to_numpy()
    rising, falling = np.lexsort((levels, forecast)), np.lexsort((-levels, forecast))
    follows, back = np.diff(forecast[rising], prepend=-1) == 0, np.argsort(rising)
    repeats, falls = np.diff(levels[rising], prepend=0) == 0, np.diff(read["value"][rising], prepend=0) < 0
    table.refuse((follows & repeats)[back], "output_type_id", "is there twice for one forecast")
    table.refuse((follows & falls)[back], "value", "is less than the quantile at a lower level")
    unpaired = ~np.isclose(levels[rising] + levels[falling], 1)
    table.refuse(unpaired[back], "output_type_id", "is among levels that don't pair up as intervals, like 0.1 and 0.9")
    return frame


def _groups(frame: pd.DataFrame, by: list[str]) -> dict[tuple[str, ...], Integers]:
    found = frame.groupby(["target", *by]).indices
    return {key if by else (key,): rows for key, rows in found.items()}


def _new_counts(table: Table, column: str, at: Integers, counts: Floats, cumulative: bool | None) -> Floats:
    if cumulative is None and looks_like_totals(counts):
        raise may_be_totals(table.name, column)
    if not cumulative:
        return counts
    return new_counts(counts, column, lambda row, *fault: table.error(at[row], *fault), from_start=False)


def _span_between(tasks: pd.DataFrame) -> Period:
    """The period that the horizons count."""
    ahead = tasks[tasks["horizon"] != 0]
    first, last, horizons = exact(ahead["reference_date"]), exact(ahead["target_end_date"]), ahead["horizon"].to_numpy()
    is_dated = last.dtype.kind == "M"
    is_monthly = is_dated and len(ahead) and day_of_month(np.append(first, last))
    lengths = month_numbers(last) - month_numbers(first) if is_monthly else last - first
    lengths = lengths / horizons if lengths.dtype.kind != "m" else lengths / np.timedelta64(1, "D") / horizons
    if not len(lengths) or lengths[0] <= 0 or not np.allclose(lengths, lengths[0]) or (is_monthly and lengths[0] % 1):
        raise InputError("the horizons and dates don't show how long a period is; set the option period, as to week")
    return Period(months=int(lengths[0])) if is_monthly else Period(days=float(lengths[0]))


def _spacing(times: Times, longest: Period) -> Period:
    """How far apart the rows usually are."""
    if len(times) == 1:
        return longest
    is_dated = times.dtype.kind == "M"
    ticks, per_day = (times.astype(np.int64), 86_400) if is_dated else (np.rint(times * 1e9).astype(np.int64), 1e9)
    found = Spacing.of(ticks, times if is_dated else None)
    return Period(months=found.length) if found.day else Period(days=found.length / per_day)
