"""The built-in renewal model as `rt` uses it: with the user's laws, and with priors that suit the counts."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from binomia.arrays import Floats
from binomia.errors import InputError, quote
from binomia.filtering.observed import Observed, read_observed
from binomia.models import schema
from binomia.models.delays import FAMILIES
from binomia.models.laws import NamedLaw
from binomia.models.model import Model
from binomia.tables.reading import Data

Reader = Callable[..., tuple[Model, Observed]]  # called as `read_observed` is

# Growth and decline don't last, so past the last row R is drawn towards 1: its log is halved in about two weeks.
IN_FORECASTS = {"damping": 0.05}

_EARLY_DAYS = 7
_SHORTEST_GENERATION, _LONGEST_MEAN = 0.99, 365  # days, allowing for a rough mean
_QUIET_DAY, _ENOUGH_TO_TELL = 0.25, 20  # a share of the usual count, and a number of cases
_WEEKLY_PATTERN = "by_weekday[weekday] / mean(by_weekday) * "


def renewal(cases: str, generation: Any, delay: Any) -> Model:
    return Model(**_keys(cases, {"generation": _checked("generation", generation), "delay": _checked("delay", delay)}))


def reader(is_rt: bool) -> Reader:
    return _read_cases if is_rt else read_observed


def suited(model: Model, observed: Observed) -> Model:
    """The renewal model for these rows. It takes only the laws, the column and the start from `model`."""
    (cases,) = model.observations
    keys = _keys(cases, model.to_dict()["parameters"])
    parameters, priors, laws = keys["parameters"], keys["priors"], keys["observations"]
    counted = observed.counts[:, 0] >= 0
    steps, counts = observed.steps[counted], observed.counts[counted, 0]
    if observed.spacing.length > 1:
        laws[cases] = laws[cases].replace(_WEEKLY_PATTERN, "")
        del parameters["by_weekday"], priors["by_weekday"]
    else:
        laws[cases] = laws[cases].replace("[weekday]", "[weekday]" if observed.calendar else "[t % 7]")
        if (centres := _weekday_centres(observed)).any():
            parameters["weekday_centre"], priors["by_weekday"] = centres.tolist(), "lognormal(weekday_centre, 0.4)"
    early, days = steps < steps[0] + _EARLY_DAYS, np.diff(observed.steps, prepend=0)[counted]
    priors["seed"] = f"lognormal({math.log((counts[early].sum() + 0.5) / days[early].sum()):.2f}, 1.5)"
    (mean, sd), (delay, _) = (_moments(model.parameters[name]) for name in ("generation", "delay"))
    parameters["lead"] = round(max(delay - 0.4 * _EARLY_DAYS, 0))
    parameters["generation_mean"], parameters["generation_cv"] = round(mean, 2), round(max(sd / mean, 0.01), 2)
    return Model(**keys | ({"start": model.to_dict()["start"]} if model.calendar else {}))


def _keys(cases: str, laws: Mapping[str, Any]) -> dict[str, Any]:
    """The built-in model's, with this column and the two `laws`."""
    keys = _built_in().to_dict()
    keys["parameters"] |= {name: laws[name] for name in ("generation", "delay")}
    return keys | {"observations": {cases: keys["observations"]["cases"]}}


@functools.cache
def _built_in() -> Model:
    return Model.load("renewal")


def _read_cases(model: Model, data: Data, **options: Any) -> tuple[Model, Observed]:
    model, observed = read_observed(model, data, starts_with_rows=True, **options)
    return suited(model, observed), observed


def _weekday_centres(observed: Observed) -> Floats:
    """The log share of each day that has next to no reports, which the usual prior would take for scatter; or 0."""
    counted, calendar = observed.counts[:, 0] >= 0, observed.calendar
    steps, counts = observed.steps[counted], observed.counts[counted, 0]
    days = pd.DatetimeIndex(calendar.dates(steps)).day_of_week if calendar else (observed.start + steps) % 7
    weekdays = np.asarray(days, int)
    found, usual = np.bincount(weekdays, counts, 7) + 0.5, np.bincount(weekdays, minlength=7) * counts.mean() + 0.5
    return np.where((found < _QUIET_DAY * usual) & (usual > _ENOUGH_TO_TELL), np.log(found / usual), 0).round(2)


def _checked(name: str, law: Any) -> Any:
    is_misspelt = isinstance(law, str) and ("=" in law or not law.strip().startswith((*FAMILIES, "[")))
    with schema.within(name):
        read = None if law is None or is_misspelt else schema.parameter(law)
    is_weights = isinstance(read, np.ndarray) and read.ndim == 1 and read.min() >= 0 < read.max()
    if not (is_weights or (isinstance(read, NamedLaw) and read.family in FAMILIES)):
        kinds = '"gamma(shape, rate)", "lognormal(log_mean, log_sd)" or a list of weights by day from 0'
        raise InputError(f"{name} must be {kinds}, not {quote(law)}")
    mean = _moments(read)[0]
    if name == "generation" and isinstance(read, np.ndarray) and read[0]:
        raise InputError("generation's first weight is for day 0, so it must be 0; put a 0 in front of day 1's")
    if mean > _LONGEST_MEAN or (name == "generation" and mean < _SHORTEST_GENERATION):
        raise InputError(
            f"{name} {quote(law)} has a mean of {mean:.3g} days, which is too "
            f"{'long' if mean > _LONGEST_MEAN else 'short for steps of a day'}. For the mean m and the sd s, write "
            "gamma(shape, rate) with the shape (m / s)^2 and the rate m / s^2"
        )
    return law


def _moments(law: Any) -> tuple[float, float]:
    """The mean and sd of a delay, roughly."""
    days, weights = (
        (law.ppf(np.linspace(0.0005, 0.9995, 1000)), None) if isinstance(law, NamedLaw) else (range(len(law)), law)
    )
    mean = float(np.average(days, weights=weights))
    return mean, math.sqrt(np.average(np.subtract(days, mean) ** 2, weights=weights))
