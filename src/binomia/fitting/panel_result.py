"""The result of fitting a panel: a `Fit` for each unit, whose results are joined along one more dimension."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats
from binomia.checks import Seed, seed_from
from binomia.errors import InputError, quote
from binomia.fitting import storage
from binomia.fitting.diagnostics import Diagnosis
from binomia.fitting.estimation import Effort
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.panel import Label, Parts, estimate_units, read_units, seed_of
from binomia.fitting.renewal import reader
from binomia.fitting.result import Fit, kept_options
from binomia.fitting.summaries import Summarised
from binomia.fitting.updating import check_continues
from binomia.forecasting.forecasts import observed_names
from binomia.forecasting.records import Record, as_attribute
from binomia.models.model import Model
from binomia.models.schema import within
from binomia.simulation.ensemble import attributes
from binomia.simulation.trajectories import dated
from binomia.tables.calendars import Calendar, one_time
from binomia.tables.reading import Data

_MOST_NAMED, _MOST_NOTES = 4, 6
_SHARED_DOUBT = "It shares parameters in a panel that didn't converge."
_NO_EVIDENCE = "There is no evidence: its weights were too uneven."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PanelFit(Summarised):
    """Used like a `Fit`. `units` has one for each label in the column `by`, and `failures` say why some have none.

    Run k of every unit has the same joint draw. Where units start on different dates, times count from the earliest.
    """

    model: Model
    by: str
    shared: tuple[str, ...]
    units: Mapping[Label, Fit]
    failures: Mapping[Label, str]
    joint_problems: tuple[str, ...]
    log_evidence: LogEvidence
    options: Mapping[str, Any]
    seed: int

    @property
    def problems(self) -> tuple[str, ...]:  # type: ignore[override]
        failed = self._by_message({x: [f"Left out, as it can't be fitted: {why}."] for x, why in self.failures.items()})
        own = {label: fit.problems for label, fit in self.units.items() if fit.problems != (_SHARED_DOUBT,)}
        return (*self.joint_problems, *failed, *self._by_message(own))

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        lacking = (_NO_EVIDENCE,) * bool(self.converged and np.isnan(self.log_evidence.value))
        return self._by_message({label: fit.notes for label, fit in self.units.items()}) + lacking

    @property
    def is_rt(self) -> bool:
        return any(fit.is_rt for fit in self.units.values())

    @property
    def evaluations(self) -> int:
        return sum(fit.evaluations for fit in self.units.values())

    @functools.cached_property
    def draws(self) -> xr.Dataset:
        """By (chain, draw), and by unit unless they are common. A unit with fewer draws than another repeats some."""
        most = max(fit.draws.sizes["draw"] for fit in self.units.values())
        parts = [
            fit.draws.isel(draw=np.arange(most) * fit.draws.sizes["draw"] // most).assign_coords(draw=range(most))
            for fit in self.units.values()
        ]
        joined = self._joined(parts, ("chain", "draw")).assign({name: parts[0][name] for name in self._common})
        return joined.drop_attrs(deep=False).assign_attrs(self._verdict())

    @property
    def data(self) -> pd.DataFrame:
        """The counts as they were fitted, indexed by unit and time."""
        frames = {x: fit.data.set_axis(self._times(fit, fit.data.index.to_numpy())) for x, fit in self.units.items()}
        return pd.concat(frames, names=[self.by, "time"])

    def quantities(self) -> dict[str, Floats]:
        """The draws of each row of the summary, by (chain, draw), as beta[Leeds]."""
        return {row: draws for row, (_, draws) in self._rows(Fit.quantities).items()}

    def diagnoses(self) -> dict[str, Diagnosis]:
        return {row: diagnosis for row, (_, diagnosis) in self._rows(Fit.diagnoses).items()}

    def priors(self) -> dict[str, Any]:
        return {row: prior for row, (_, prior) in self._rows(Fit.priors).items()}

    def summary(self, *, mass: float = 0.95) -> pd.DataFrame:
        """As for a `Fit`. Where nothing is shared, only the rows of units that didn't converge have a `warning`."""
        table = super().summary(mass=mass)
        if self.converged or self.shared:
            return table
        marks = ["" if fit.converged else "not converged" for fit, _ in self._rows(Fit.quantities).values()]
        return table.assign(warning=marks) if any(marks) else table.drop(columns="warning")

    def states(self, keep: str | Iterable[str] | None = None, **options: Any) -> xr.Dataset:
        """As for a `Fit`, by (run, time, unit). A unit has NaN at times that are only others'."""
        keep = keep if isinstance(keep, str) or not isinstance(keep, Iterable) else list(keep)
        return self._marked(self._runs(Fit.states, keep=keep, **options))

    def forecast(self, *, until: Any, **options: Any) -> xr.Dataset:
        """As for a `Fit`, by (run, time, unit). Each unit carries on from its own last row."""
        records = {label: Record.of(fit.model, fit.observed) for label, fit in self.units.items()}
        carried = as_attribute(records, observed_names(self.model), self.by)
        return self._marked(self._runs(Fit.forecast, until=until, **options).assign_attrs(carried))

    def scenarios(self, cases: Mapping[str, Mapping[str, Any]], **options: Any) -> xr.Dataset:
        """As for a `Fit`, by (scenario, run, unit). Select or sum the units before taking `differences`."""
        return self._marked(self._runs(Fit.scenarios, cases=cases, **options))

    def predict(self, **options: Any) -> xr.Dataset:
        """As for a `Fit`, by (run, time, unit)."""
        return self._runs(Fit.predict, **options).assign_attrs(self._verdict())

    def update(
        self,
        data: Data,
        *,
        budget: float | None = None,
        rng: Seed = None,
        threads: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> "PanelFit":
        """A new fit to the whole of a longer or revised table, which may have other units. It starts from this one."""
        has_own_start, options = "start" in options, {**self.options, **options}
        effort, before = Effort.checked(options.pop("ess", 400), budget, rng, threads), dict[Label, Any]()
        before |= {label: (self.model, start) for label, start in options.pop("starts", ())}
        before |= {label: (fit.model, fit.start) for label, fit in self.units.items()}
        parts = read_units(self.model, data, self.by, options, reader(self.is_rt), before)
        for label, part in parts.items():
            if label in self.units and not (has_own_start or isinstance(part, InputError)):
                with within(f"{self.by} {quote(label)}"):
                    check_continues(self.units[label].observed, part[1])
        return fit_units(
            parts, self.model, self.by, self.shared, effort, options, executor, self.units, is_rt=self.is_rt
        ).announced()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, whose name ends in .nc. `Fit.load` reads it."""
        whole = {name: getattr(self, name) for name in ("by", "shared", "joint_problems", "options", "seed")}
        whole |= {"model": self.model.to_dict(), "failures": list(self.failures.items())}
        whole |= {"log_evidence": (self.log_evidence.value, self.log_evidence.se)}
        storage.save_panel(self.draws, whole, {label: fit.as_saved() for label, fit in self.units.items()}, path)

    def heading(self) -> str:
        """What was fitted, and how, in two lines."""
        rows = sum(int((fit.observed.counts >= 0).any(axis=1).sum()) for fit in self.units.values())
        failed = f", and {len(self.failures):,} left out" * bool(self.failures)
        return (
            f"Fit of {self.model.description or 'a model'}: {'converged' if self.converged else 'NOT CONVERGED'}\n"
            f"{rows:,} rows in {len(self.units):,} unit{'s' * (len(self.units) > 1)} by {self.by}{failed}; "
            f"sharing {', '.join(self.shared) or 'nothing'}; seed {self.seed}"
        )

    @functools.cached_property
    def _common(self) -> list[str]:
        """The shared unknowns, and the definitions made of them alone."""
        first, *others = self.units.values()
        alike = [
            str(name)
            for name, draws in first.draws.items()
            if self.shared and others and name not in first.model.unknowns
            if all(draws.equals(fit.draws[name]) for fit in others)
        ]
        return [*self.shared, *alike]

    @functools.cached_property
    def _calendar(self) -> Calendar | None:
        calendars = [fit.observed.calendar for fit in self.units.values() if fit.observed.calendar]
        return min(calendars, key=lambda calendar: calendar.origin, default=None)

    def _times(self, fit: Fit, times: Floats) -> Floats:
        """A unit's, on the panel's clock."""
        mine, calendar = fit.observed.calendar, self._calendar
        return calendar.times(mine.dates(times)) if mine and calendar and mine != calendar else times

    def on_clock_of(self, fit: Fit, moment: Any) -> Any:
        """A time on the panel's clock, on a unit's. A date is the same on both."""
        mine, calendar = fit.observed.calendar, self._calendar
        if moment is not None and mine and calendar and mine != calendar:
            with contextlib.suppress(InputError):
                return float(mine.times(calendar.dates(np.array([one_time("time", moment, None)])))[0])
        return moment

    def _rows(self, of: Callable[[Fit], Mapping[str, Any]]) -> dict[str, tuple[Fit, Any]]:
        by_name: dict[str, dict[str, tuple[Fit, Any]]] = {}
        for label, fit in self.units.items():
            for row, value in of(fit).items():
                name, _, rest = row.partition("[")
                own = f"{name}[{label}{f', {rest}' if rest else ']'}"
                by_name.setdefault(name, {})[row if name in self._common else own] = fit, value
        return {row: pair for rows in by_name.values() for row, pair in rows.items()}

    def _runs(self, method: Callable[..., xr.Dataset], *, rng: Seed = None, **options: Any) -> xr.Dataset:
        seed, calendar, parts = seed_from(rng), self._calendar, []
        for label, fit in self.units.items():
            quiet = replace(fit, draws=fit.draws.copy(), problems=(), joint_seed=seed if self.shared else None)
            with within(f"{self.by} {quote(label)}"):
                times = {name: self.on_clock_of(fit, options[name]) for name in ("until", "since") if name in options}
                part = method(quiet, rng=seed_of(seed, label), **options | times)
            if "until" in part.attrs:
                part.attrs["until"] = float(self._times(fit, np.array([part.attrs["until"]]))[0])
            if "time" in part.dims:
                part = part.drop_vars("date" if "date" in part.coords else [])
                part = part.assign_coords(time=self._times(fit, part["time"].to_numpy()))
            parts.append(part)
        joined = self._joined(parts, ("scenario", "run", "time")).assign_attrs(attributes(self.model, seed))
        joined.attrs |= {"start": str(calendar)} if "start" in joined.attrs else {}
        of_days = all(fit.of_days for fit in self.units.values())
        return dated(joined, calendar, of_days=of_days) if "time" in joined.dims else joined

    def _joined(self, parts: list[xr.Dataset], leading: tuple[str, ...]) -> xr.Dataset:
        own = [str(name) for name in parts[0].coords if name not in parts[0].dims and name not in self.shared]
        labels = pd.Index(list(self.units), name=self.by)
        joined = xr.concat(parts, labels, data_vars="all", coords=own, compat="override", join="outer")
        return joined.transpose(*leading, self.by, ..., missing_dims="ignore")

    def _by_message(self, messages: Mapping[Label, Iterable[str]]) -> tuple[str, ...]:
        """Each message once, after the units that it is about, unless it is about all."""
        labels: dict[str, list[Label]] = {}
        for label, mine in messages.items():
            for message in mine:
                labels.setdefault(message, []).append(label)
        said = []
        for message, about in labels.items():
            more = f" and {len(about) - _MOST_NAMED:,} more" * (len(about) > _MOST_NAMED)
            names = f"{self.by} {', '.join(map(quote, about[:_MOST_NAMED]))}{more}: "
            said.append(message if len(about) == len(self.units) + len(self.failures) else names + message)
        rest = f"There are {len(said) - _MOST_NOTES:,} more such messages, in the fit's `units` and `failures`."
        return tuple(said if len(said) <= _MOST_NOTES + 1 else [*said[:_MOST_NOTES], rest])


def fit_units(
    parts: Parts,
    model: Model,
    by: str,
    shared: str | Iterable[str] | None,
    effort: Effort,
    options: Mapping[str, Any],
    executor: Executor | None = None,
    earlier: Mapping[Label, Fit] | None = None,
    *,
    is_rt: bool,
) -> PanelFit:
    """Each of the `parts` may have a model of its own. An update takes the `options`, and `model` for new units."""
    found, kept = estimate_units(parts, by, shared, effort, executor, earlier), {**options, "ess": effort.ess}
    if isinstance(kept.get("start"), Mapping):
        kept["starts"] = list(kept.pop("start").items())  # in JSON, a label that is a key would become text
    own = kept_options({name: value for name, value in options.items() if name != "spellings"}, effort)
    is_doubtful = found.shared and (found.problems or any(fields["problems"] for fields in found.fields.values()))
    for fields in found.fields.values() if is_doubtful else ():
        fields["problems"] = fields["problems"] or (_SHARED_DOUBT,)
    return PanelFit(
        model=model,
        by=by,
        shared=found.shared,
        units={label: Fit(**fields, options=own, is_rt=is_rt) for label, fields in found.fields.items()},
        failures=found.failures,
        joint_problems=found.problems,
        log_evidence=found.log_evidence,
        options=kept,
        seed=effort.seed,
    )


def from_saved(whole: Mapping[str, Any]) -> PanelFit:
    """From what `storage.load` found."""
    return PanelFit(**{**whole, "units": {label: Fit(**fields) for label, fields in whole["units"].items()}})
