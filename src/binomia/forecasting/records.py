"""The rows that a fit has seen. A forecast carries the latest in an attribute, to complete a part period with."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from binomia.errors import InputError, quote
from binomia.filtering.coverage import flow_columns
from binomia.filtering.observed import Observed
from binomia.forecasting.totals import Periods, Rows, as_json, exact
from binomia.models.model import Model
from binomia.models.timeline import times_of
from binomia.tables.periods import Period

ATTRIBUTE = "observed"
_ROWS_CARRIED = 1000  # enough for a year of days, or a month of hours


class Record(NamedTuple):
    """The `rows` of each observation. Those of `flows` count all that happened since the row before."""

    rows: Mapping[str, Rows]
    flows: list[str]
    spacing: Period

    @classmethod
    def of(cls, model: Model, observed: Observed) -> Self:
        calendar, length, flows = observed.calendar, observed.spacing.length, flow_columns(model)
        times = times_of(model, np.append(0, observed.steps), start=observed.start)
        bounds, days = exact(calendar.dates(times) if calendar else times), length * float(model.dt)
        if observed.spacing.day:
            spacing = Period(months=length)
        else:
            spacing = Period(days=round(days * calendar.unit.mean_days, 7) if calendar else days)
        rows = {
            column: Rows(bounds, counts) if column in flows else Rows.spaced(bounds[1:], counts, spacing)
            for column, counts in zip(model.observations, observed.counts.T, strict=True)
        }
        return cls(rows, flows, spacing)

    @property
    def last(self) -> Any:
        return next(iter(self.rows.values())).bounds[-1]

    @property
    def grid(self) -> Periods:
        """Where further rows would fall."""
        return Periods(self.last, self.spacing)

    def continued(self, column: str, times: Any, runs: Any) -> Rows:
        """One observation's rows, followed by a forecast's runs[run, time]."""
        past, is_row = self.rows[column], (times > self.last) & ~np.isnan(runs).all(axis=0)
        if column in self.flows:
            future = Rows(np.append(self.last, times[is_row]), runs[:, is_row])
        else:
            is_row &= self.grid.are_ends(times)
            counts = np.insert(runs[:, is_row], 0, 0, axis=1)
            future = Rows.spaced(np.append(self.last, times[is_row]), counts, self.spacing)
            future = Rows(future.bounds[1:], future.counts[:, 1:])
        before = np.broadcast_to(past.counts, (len(runs), len(past.counts)))
        return Rows(np.append(past.bounds, future.bounds[1:]), np.hstack([before, future.counts]))

    def since(self, time: Any) -> Self:
        """Without the rows that end by then."""
        cuts = {name: np.searchsorted(each.bounds[1:], time, "right") for name, each in self.rows.items()}
        return self._replace(rows={x: Rows(y.bounds[cuts[x] :], y.counts[cuts[x] :]) for x, y in self.rows.items()})


def as_attribute(records: Mapping[Any, Record], names: Mapping[str, str], by: str | None = None) -> dict[str, str]:
    """`records` are by unit, and `names` are the forecast's for the observations."""
    units = {
        str(label): {
            "rows": {
                column: [as_json(bounds[-_ROWS_CARRIED - 1 :]), counts[-_ROWS_CARRIED:].tolist()]
                for column, (bounds, counts) in record.rows.items()
            },
            "flows": record.flows,
            "spacing": [record.spacing.days, record.spacing.months],
        }
        for label, record in records.items()
    }
    return {ATTRIBUTE: json.dumps({"by": by, "names": names, "units": units})}


def carried_by(forecast: Any) -> tuple[dict[str, Record], dict[str, str], str | None]:
    """What `as_attribute` was given, with the labels as text."""
    if not (isinstance(forecast, xr.Dataset) and ATTRIBUTE in forecast.attrs):
        given = "this Dataset" if isinstance(forecast, xr.Dataset) else quote(type(forecast).__name__)
        raise InputError(f"quantiles takes the whole result of a fit's forecast, with its attributes, not {given}")
    written, records = json.loads(forecast.attrs[ATTRIBUTE]), {}
    for label, unit in written["units"].items():
        rows = {column: Rows(exact(bounds), np.array(counts)) for column, (bounds, counts) in unit["rows"].items()}
        records[label] = Record(rows, unit["flows"], Period(*unit["spacing"]))
    return records, written["names"], written["by"]
