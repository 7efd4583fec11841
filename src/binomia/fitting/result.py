"""The result of a fit."""

import importlib
import itertools
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats
from binomia.checks import Seed, seed_from, thread_count, whole_number
from binomia.errors import InputError
from binomia.fitting import storage
from binomia.fitting.diagnostics import Diagnosis, diagnose, distinct_draws
from binomia.fitting.estimation import Effort, estimate
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.renewal import IN_FORECASTS, reader
from binomia.fitting.summaries import Summarised
from binomia.fitting.unknowns import Unknowns
from binomia.fitting.updating import Earlier, check_continues
from binomia.forecasting import forecasts, histories
from binomia.forecasting.posterior import Posterior
from binomia.models.timeline import times_of
from binomia.tables.reading import Data

if TYPE_CHECKING:
    from binomia.fitting.panel_result import PanelFit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Posterior, Summarised):
    """A posterior, and how it was found. `problems` say why it didn't converge; `notes`, what else to know.

    `scores` are the draws on the scale of the search, and `options` those that `update` gives again. The model of a
    fit that `is_rt` was suited to its counts, and is suited again to any others.
    """

    log_evidence: LogEvidence
    scores: Floats | None
    options: Mapping[str, Any]
    seed: int
    evaluations: int
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    is_rt: bool = False

    def __post_init__(self) -> None:
        self.draws.attrs = self._verdict()

    @property
    def data(self) -> pd.DataFrame:
        """The counts as they were fitted, indexed by the model's time: new counts, with blank rows in gaps."""
        times = pd.Index(times_of(self.model, self.observed.steps, start=self.observed.start), name="time")
        return pd.DataFrame(self.observed.counts, times, list(self.model.observations), copy=True)

    @property
    def start(self) -> str | float:
        """When the model starts: a date if the rows have them."""
        observed = self.observed
        return str(observed.calendar) if observed.calendar and not observed.start else observed.start

    @property
    def gaps(self) -> str | None:
        """The option `gaps`, as it was given."""
        return self.observed.gaps

    @property
    def cumulative(self) -> tuple[str, ...] | None:
        """The columns that the option `cumulative` marked as running totals, or None if it wasn't given."""
        return self.observed.cumulative

    @property
    def usual_changes(self) -> Mapping[str, float]:
        return {name: value for name, value in IN_FORECASTS.items() if self.is_rt and name in self.model.parameters}

    def quantities(self) -> dict[str, Floats]:
        """The draws of each row of the summary, by (chain, draw). A list gives a row for each entry, as name[label]."""
        found: dict[str, Floats] = {}
        for name, draws in self.draws.items():
            labels = itertools.product(*(draws[dimension].to_numpy().astype(str) for dimension in draws.dims[2:]))
            entries = np.moveaxis(draws.to_numpy().reshape(*draws.shape[:2], -1), -1, 0)
            found |= {
                f"{name}[{', '.join(each)}]" if each else str(name): x for each, x in zip(labels, entries, strict=True)
            }
        return found

    def diagnoses(self) -> dict[str, Diagnosis]:
        """Those of each row of the summary. They are ArviZ's, but that those of a doubtful fit allow for its copies."""
        most = np.inf if self.converged or self.scores is None else distinct_draws(self.scores)
        return {row: diagnose(draws, most) for row, draws in self.quantities().items()}

    def priors(self) -> dict[str, Any]:
        """The prior of each row of the summary that has one of its own."""
        return Unknowns(self.model).marginals()

    def states(
        self,
        keep: str | Iterable[str] | None = None,
        *,
        runs: float = 1000,
        every: float | None = None,
        rng: Seed = None,
        threads: int | None = None,
    ) -> xr.Dataset:
        """Whole hidden paths, given all the rows. Each run has one draw's parameters.

        The result is as from `simulate`, at the rows' times or `every` so many time units.
        """
        runs, seed, threads = whole_number("runs", runs, low=1), seed_from(rng), thread_count(threads)
        return self._marked(histories.states(self, keep, runs, every, seed, threads))

    def update(
        self, data: Data, *, budget: float | None = None, rng: Seed = None, threads: int | None = None, **options: Any
    ) -> Self:
        """A new fit to the whole of a longer or revised table. It starts from this one, and keeps its `options`."""
        has_own_start = "start" in options
        options = {**self.options, "start": self.start, "gaps": self.gaps, "cumulative": self.cumulative} | options
        effort = Effort.checked(options.pop("ess", 400), budget, rng, threads)
        model, observed = reader(self.is_rt)(self.model, data, **options)
        if not has_own_start:
            check_continues(self.observed, observed)
        fields = estimate(model, observed, effort, self.as_earlier())
        return type(self)(**fields, options=kept_options(options, effort), is_rt=self.is_rt).announced()

    def as_earlier(self) -> Earlier | None:
        """What an update can start from. A unit that shares parameters has no evidence, nor a posterior of its own."""
        if self.converged and self.scores is not None and not np.isnan(self.log_evidence.value):
            return Earlier(self, self.scores, self.log_evidence)
        return None

    def forecast(
        self,
        *,
        until: Any,
        runs: float = 1000,
        changes: Mapping[str, Any] | None = None,
        every: float | None = None,
        keep: str | Iterable[str] | None = None,
        rng: Seed = None,
        threads: int | None = None,
    ) -> xr.Dataset:
        """Carry on from the last row to `until`, a time or a date. Each run takes one draw's parameters and state.

        `changes` to parameters and series apply from the last row on. The result is as from `simulate`, with each
        observation too; one that shares a name with a part of the model is called observed_<name>. Observations of
        flows are drawn for rows as far apart as the data's, and then added up; they are NaN where a row is unfinished.
        """
        runs, seed, threads = whole_number("runs", runs, low=1), seed_from(rng), thread_count(threads)
        result = forecasts.forecast(self, until, runs, {} if changes is None else changes, every, keep, seed, threads)
        return self._marked(result)

    def scenarios(
        self,
        cases: Mapping[str, Mapping[str, Any]],
        *,
        until: Any = None,
        since: Any = None,
        runs: float = 1000,
        rng: Seed = None,
        threads: int | None = None,
    ) -> xr.Dataset:
        """Each flow's total from the last row to `until`, by (scenario, run), under each named set of changes.

        The scenarios share their draws and random numbers, so `differences` gives the cases that a change averts.
        With `since`, they start from the hidden state at that past time, and `until` is by default the last row's.
        """
        runs, seed, threads = whole_number("runs", runs, low=1), seed_from(rng), thread_count(threads)
        if until is None and since is None:
            raise InputError("scenarios need a time to run `until`, or a past one to run `since`")
        origin = self if since is None else histories.as_of(self, since, runs, seed, threads)
        until = float(self.data.index[-1]) if until is None else until
        return self._marked(forecasts.scenarios(origin, self, cases, until, runs, seed, threads))

    def predict(
        self, *, runs: float = 1000, one_ahead: bool = False, rng: Seed = None, threads: int | None = None
    ) -> xr.Dataset:
        """Posterior predictive counts at the data's times, by (run, time), with a variable for each observation.

        Each run is a new outbreak from the start or, with `one_ahead`, predicts each row from the rows before it.
        """
        runs, seed, threads = whole_number("runs", runs, low=1), seed_from(rng), thread_count(threads)
        result = forecasts.predict(self, runs, one_ahead, seed, threads)
        result.attrs |= self._verdict()
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, whose name ends in .nc."""
        storage.save(self.as_saved(), path)

    def as_saved(self) -> xr.Dataset:
        history = {"seed": str(self.seed), "evaluations": self.evaluations, "is_rt": int(self.is_rt)}
        history |= {"log_evidence": self.log_evidence.value, "log_evidence_se": self.log_evidence.se}
        history |= {name: json.dumps(getattr(self, name), default=str) for name in ("problems", "notes", "options")}
        return storage.as_saved(self, self.scores, self._verdict() | history)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Fit | PanelFit":
        """The fit that was saved: a `PanelFit`, if it was fitted `by` a column."""
        fields = storage.load(path)
        if "units" in fields:  # a panel is made of fits, so its module can't be imported before this one
            return importlib.import_module("binomia.fitting.panel_result").from_saved(fields)
        return cls(**fields)

    def heading(self) -> str:
        """What was fitted, and how, in two lines."""
        steps = self.observed.steps[(self.observed.counts >= 0).any(axis=1)]
        rows, calendar, spacing = len(steps), self.observed.calendar, self.observed.spacing
        even = spacing.rows_between(self.model, calendar, int(steps[0]), int(steps[-1]))
        usually = "" if np.array_equal(even, steps) else "mostly " if spacing.regular else "about "
        apart = f"s, {usually}{spacing.in_words(self.model, calendar)} apart," if rows > 1 else ""
        method = f"{self.particles:,}{' guided' * self.guided} particle{'s' * (self.particles > 1)}"
        method = "exact likelihood" if self.is_exact else method
        return (
            f"Fit of {self.model.description or 'a model'}: {'converged' if self.converged else 'NOT CONVERGED'}\n"
            f"{rows:,} row{apart} from a start at {calendar or f'{self.observed.start:g}'}; "
            f"{self.draws.sizes['chain']} chains of {self.draws.sizes['draw']:,} draws; {method}; seed {self.seed}"
        )


def kept_options(options: Mapping[str, Any], effort: Effort) -> dict[str, Any]:
    """Those for reading the table again, and `ess`. The rows themselves record the others."""
    settled = ("start", "starts", "gaps", "cumulative")
    return {name: value for name, value in options.items() if name not in settled} | {"ess": effort.ess}
