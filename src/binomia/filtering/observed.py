"""A user's counts, placed on a model's grid of steps."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.errors import InputError, quote, unknown_name
from binomia.filtering.coverage import Refuse, absent_rows, check_gaps, flow_columns, new_counts, running_totals
from binomia.filtering.spacing import Spacing, median_gap
from binomia.models.model import Model
from binomia.models.series import only_other_column
from binomia.models.timeline import MAX_STEPS, times_of
from binomia.tables.calendars import Calendar, calendar_for, day_of_month, has_time_of_day, one_time
from binomia.tables.dates import is_month
from binomia.tables.options import ReadOptions, find_columns
from binomia.tables.periods import spell, units_in
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.rises import looks_like_totals, may_be_totals
from binomia.tables.selection import complete
from binomia.tables.weeks import read_times, refuse_openings, time_columns

_LONGEST_LEAD = 50  # from the default start to the first row, in lengths of the series
READING = tuple(field.name for field in fields(ReadOptions))
_OTHER_OPTIONS = ("time", "start", "gaps", "cumulative", "rng", "threads")
_FIRST_COMPACT_DATE = 19_000_000  # from here on, a number such as 20240131 may be a date


@dataclass(frozen=True, eq=False)
class Observed:
    """counts[row, column], with NaN for blanks, in order of time. The columns are the model's observations.

    A flow's count is of its moves since the row before: running totals are differenced, and unobserved gaps hold blank
    rows. `gaps` and `cumulative` are the options that settled this, or None where they weren't given.
    """

    steps: NDArray[np.int64]
    counts: Floats
    start: float
    calendar: Calendar | None
    spacing: Spacing
    gaps: str | None = None
    cumulative: tuple[str, ...] | None = None
    describe: Callable[[int], str] = "row {}".format  # a row, as a message names it

    def without_table(self) -> "Observed":
        return replace(self, describe=Observed.describe)

    def rows_ahead(self, model: Model, last: int) -> NDArray[np.int64]:
        """The last row's step, and those of the rows that would follow it up to the step `last`."""
        return self.spacing.rows_between(model, self.calendar, int(self.steps[-1]), last)


def read_observed(
    model: Model,
    data: Data,
    time: str | Sequence[str] | None = None,
    start: Any = None,
    *,
    starts_with_rows: bool = False,
    gaps: str | None = None,
    cumulative: Any = None,
    **reading: Any,
) -> tuple[Model, Observed]:
    """The rows, and the model with what it takes from them: its start, and the series that are columns.

    A model that `starts_with_rows` does so by default one interval before the first, even if times are numbers.
    """
    for option in reading.keys() - READING:
        raise unknown_name("option", option, [*READING, *_OTHER_OPTIONS])
    check_gaps(gaps)
    columns, totals = list(model.observations), running_totals(model, cumulative)
    if not columns:
        raise InputError('the model has no [observations]; add one for each column of data: cases = "poisson(I)"')
    named = time_columns(time)
    written = model.to_dict().get("series", {})  # a fit's model holds the columns of its own data, which these replace
    known = {name: x.column for name, x in model.series.items() if x.is_from_data or written[name].get("from_data")}
    table = open_table(data, expect=[*named, *columns, *known.values()], filled=(), **reading)
    named = named or [time_column(table, [*columns, *known.values()])]
    find_columns(table.columns, [*named, *columns], table.name)
    time, table = named[-1], complete(table, named)  # a blank count is not a missing row, but an unobserved one
    counts = np.array([table.counts(column, blanks=True) for column in columns]).T
    if np.isnan(counts).all():
        raise InputError(f"{table.name}: every cell of {', '.join(map(quote, columns))} is blank")

    stored, may_be_weeks = table.raw(time), len(named) > 1 or table.options.weeks
    is_plain = stored.dtype.kind in "iuf" and not (may_be_weeks or (stored.to_numpy(float) > _FIRST_COMPACT_DATE).any())
    given = table.numbers(time) if is_plain else row_times(table, named)
    are_month_ends = given.dtype.kind == "M" and day_of_month(given) == 31
    if isinstance(start, str) and ("-W" in start or (is_month(start) and are_month_ends)):
        start = spell(row_times(open_table({"start": [start]}, weeks=table.options.weeks), ["start"])[0])
    order = np.argsort(given, kind="stable")
    calendar: Calendar | None
    # Rows with times of day are instants, whereas a model's start names the day that ends at its time 0.
    are_instants = given.dtype.kind == "M" and bool(has_time_of_day(given).any())
    if given.dtype.kind == "M":
        if flow_columns(model):
            refuse_openings(table, time, given)
        own = model.calendar and spell(model.calendar.origin + model.calendar.lead * are_instants)
        calendar = calendar_for(
            model.time_unit,
            float(model.dt),
            given[order],
            own if start is None else start,
            reading.get("date_order"),
        )
        origin, times = 0.0, calendar.times(given)
    else:
        if start is None and starts_with_rows:
            days = np.unique(given)
            start = float(days[0] - (median_gap(days) if len(days) > 1 else 1))
        _check_numbers(table, time, given[order], model, has_start=start is not None)
        calendar, times = model.calendar, given
        origin = 0.0 if start is None else one_time("start", start, calendar, of_days=True)
    beginning = calendar if calendar and not origin else origin
    steps = _steps(table, time, (times - origin) / float(model.dt), order, model, beginning)
    require_memory("the data's steps", 16.0 * steps[-1] * len(columns), advice="use a longer dt")

    def describe(row: int) -> str:
        cells = (f"{name} = {count:.0f}" for name, count in zip(columns, counts[order[row]], strict=True) if count >= 0)
        return f"{table.place(order[row])} ({', '.join([f'{time} = {spell(given[order[row]])}', *cells])})"

    spacing = Spacing.of(steps, given[order] if given.dtype.kind == "M" else None)
    as_written = Observed(steps, counts[order], origin, calendar, spacing, gaps, totals, describe)
    observed = _by_interval(model, as_written, table.name, lambda row, *fault: table.error(int(order[row]), *fault))
    keys: dict[str, Any] = {}
    if calendar and (model.needs_start or model.calendar or known):
        first = calendar.origin - calendar.lead * are_instants
        if not model.calendar or model.calendar.origin != first:
            keys["start"] = spell(first)
    if known:
        keys["series"], ends = written, times_of(model, steps, start=origin)
        for name, column in known.items():
            values = table.numbers(column, blanks=True)
            blank_when_needed = np.isnan(values) & _rows_needing(model, name, counts)
            table.refuse(blank_when_needed, column, f"is blank, but the model needs the series {quote(name)} there")
            held = {"between": "rows", "times": ends, "values": values[order]}
            keys["series"][name] = {"column": column, "from_data": True, **held}
    return Model(**model.to_dict() | keys) if keys else model, observed


def time_column(table: Table, taken: list[str]) -> str:
    """The only one that isn't `taken`."""
    find_columns(table.columns, list(dict.fromkeys(taken)), table.name)
    try:
        return only_other_column(table, taken)
    except InputError as error:
        raise InputError(f"{error}{_about_weeks(table, table.columns)}") from None


def row_times(table: Table, columns: Sequence[str]) -> NDArray[Any]:
    """A row's count runs up to its time, so a week or a month stands for its last day."""
    return read_times(table, columns).ends


def _by_interval(model: Model, written: Observed, name: str, refuse: Refuse) -> Observed:
    """The rows with each flow's count covering just the time since the row before."""
    cells, spacing = dict(zip(model.observations, written.counts.T, strict=True)), written.spacing
    totals = written.cumulative or ()
    new = {column: cells[column] for column in flow_columns(model) if column not in totals}
    for column, counts in new.items():
        if written.cumulative is None and looks_like_totals(counts):
            raise may_be_totals(name, column)
    back_from = functools.partial(spacing.rows_between, model, written.calendar)
    is_spaced = spacing.regular or (written.gaps and len(written.steps) > 1)
    blanks, doubts = absent_rows(written.steps, new, back_from, written.gaps if new and is_spaced else "carried")
    if not (is_spaced or written.gaps) and written.steps[0] > 1.5 * np.diff(written.steps).max(initial=0) > 0:
        doubts = [(0, column) for column, counts in new.items() if counts[0] >= 0]
    if doubts:
        raise _gap_error(model, written, *doubts[0], refuse)
    starts_early = back_from(int(written.steps[0]), 1).size > 1
    for column in totals:
        cells[column] = new_counts(cells[column], column, refuse, from_start=starts_early)

    steps = np.union1d(written.steps, blanks)
    counts, filled = np.full((len(steps), len(cells)), np.nan), np.searchsorted(steps, written.steps)
    counts[filled] = np.column_stack(list(cells.values()))
    after_blanks = np.searchsorted(steps, blanks) + 1  # a rise in a total there is spread over the gap
    counts[np.ix_(after_blanks, np.isin(list(cells), totals))] = np.nan
    if np.isnan(counts).all():
        raise InputError(f"{name}: no two running totals are in neighbouring rows; drop the blank rows between them")

    def describe(row: int) -> str:
        return f"{'the gap before ' * (row not in filled)}{written.describe(int(np.searchsorted(filled, row)))}"

    return replace(written, steps=steps, counts=counts, describe=describe)


def _gap_error(model: Model, written: Observed, row: int, column: str, refuse: Refuse) -> InputError:
    interval = written.spacing.in_words(model, written.calendar)
    starts_early = written.spacing.rows_between(model, written.calendar, int(written.steps[0]), 1).size > 1
    return refuse(
        row,
        column,
        f"{'follows absent rows' if row else 'comes long after the start'}, where rows are usually "
        f"{interval} apart. If such a count includes the gap before it, set the option gaps to carried; if it covers "
        f"only {interval}, to unobserved"
        + ". With carried, the first row counts from the start, unless a row of blanks precedes it"
        * bool(row and starts_early),
    )


def _rows_needing(model: Model, series: str, counts: Floats) -> NDArray[np.bool_]:
    """Every row, if the steps use a series; or else those with a count whose observation does."""
    in_steps = series in model.names_behind(each for *_, each in model.expressions("flows", "states"))
    using = [series in model.names_behind(each.arguments) for each in model.observations.values()]
    return np.asarray((counts[:, using] >= 0).any(axis=1) | in_steps)


def _about_weeks(table: Table, columns: Sequence[str]) -> str:
    """What to add to a refusal, if one of these columns numbers weeks."""
    weeks = [name for name in columns if units_in(name) == ["week"] and table.raw(name).dtype.kind != "M"]
    year = next((name for name in table.columns if units_in(name) == ["year"]), "YEAR")
    return f'. For weeks of the year, name both columns: time=["{year}", "{weeks[0]}"]' if weeks else ""


def _check_numbers(table: Table, time: str, times: Floats, model: Model, *, has_start: bool) -> None:
    """Numbers are taken as the model's own times, unless they are plainly something else."""
    named, own = units_in(time), str(model.time_unit)
    if named and own.isalpha() and (units := units_in(own)) and units[0] not in named:
        raise InputError(
            f"{table.name}: the column {quote(time)} counts {named[0]}s, but the model's time is in {units[0]}s; "
            f"give the times in {units[0]}s under another name, or give dates{_about_weeks(table, [time])}"
        )
    if not has_start and len(times) > 1 and times[0] > _LONGEST_LEAD * (times[-1] - times[0]) > 0:
        raise InputError(
            f"{table.name}: the times run only from {spell(times[0])} to {spell(times[-1])}, but the model would start "
            "at 0; set the option start or, if these are a spreadsheet's serial numbers, format them as dates"
        )


def _steps(
    table: Table, time: str, exact: Floats, order: NDArray[np.intp], model: Model, origin: Calendar | float
) -> NDArray[np.int64]:
    """Each row's step, in `order`."""
    steps, start = np.rint(exact), origin if isinstance(origin, Calendar) else spell(origin)
    off_grid = np.abs(exact - steps) > 1e-6
    if off_grid.any() or steps[order[0]] < 1 or steps[order[-1]] > MAX_STEPS or not np.diff(steps[order]).all():
        repeats = np.zeros(len(steps), bool)
        repeats[order[1:]] = np.diff(exact[order]) < 1e-6
        several = "For several places, set the option by, or choose one with the option where"
        several += _about_weeks(table, [time])
        table.refuse(repeats, time, f"is the time of an earlier row too; give each time one row. {several}")
        table.refuse(exact <= 1e-6, time, f"is not after the start, {start}; set an earlier start, or leave it out")
        table.refuse(steps > MAX_STEPS, time, f"is over 1e9 steps after the start, {start}")
        rule = f"falls between two steps of {float(model.dt):.10g}, counted from {start}; change dt or the start"
        if isinstance(origin, Calendar) and origin.unit.months:
            rule += f'. A day is dt = "1/{origin.unit.mean_days:.10g}"'
        table.refuse(off_grid | (np.diff(steps[order], prepend=0) == 0)[np.argsort(order)], time, rule)
    return steps[order].astype(np.int64)
