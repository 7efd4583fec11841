"""The model that a forecast or a scenario runs: the fitted one, with changes that hold from the last row on."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.engine.evaluation import evaluate
from binomia.errors import InputError, quote
from binomia.forecasting.posterior import Posterior
from binomia.models.model import Model
from binomia.models.operators import COMPARISON, OPERATORS
from binomia.models.series import Series, continued
from binomia.models.syntax import Expression
from binomia.models.timeline import times_of
from binomia.tables.periods import spell

_COMPARISONS = [name for name, each in OPERATORS.items() if each.precedence == COMPARISON]
_ROUNDING = 1e-6  # of a step


def changed(fit: Posterior, changes: Mapping[str, Any], whole: Posterior) -> Model:
    """A change is refused if it can't take effect: because only the start uses it, or as it is dated in the past.

    `fit` may be the `whole` one as of an earlier time, with only some of its draws.
    """
    model, calendar = fit.model, fit.observed.calendar
    if not isinstance(changes, Mapping):
        raise InputError(f"changes must be a dict of names and values, not {quote(changes)}")
    ongoing = model.names_behind(_ongoing(model))
    for name in changes:
        if name not in model.series:
            model.require_settable(name)
        if name in model.compartments or name not in ongoing:
            raise InputError(
                f"changing {quote(name)} can't affect a forecast, which starts from the fitted counts at the last row; "
                "change a parameter that a flow or an observation uses"
            )
    if not (changes or fit.usual_changes):
        return model
    if calendar and not model.calendar:  # so that the changes can have dates
        model = Model(**model.to_dict(), start=spell(calendar.origin - calendar.lead * (not fit.of_days)))
    new = given = model.replace(**{**fit.usual_changes, **changes})
    if series := [name for name in changes if name in model.series]:
        before, keys = model.to_dict()["series"], given.to_dict()
        for name in series:
            keys["series"][name] = continued(model.series[name], given.series[name], before[name], keys["series"][name])
        new = Model(**keys)
    altered = [(_first_difference(fit, model.series[x], new.series[x], given.series[x]), x) for x in series]
    _refuse_the_past(fit, *min([*altered, *_moved_times(whole, new, changes)], default=(math.inf, "")))
    return new


def _ongoing(model: Model) -> list[Expression]:
    return [
        *(each.next for each in model.states.values()),
        *(flow.expression for flow in model.flows.values()),
        *(argument for observation in model.observations.values() for argument in observation.arguments),
    ]


def _refuse_the_past(fit: Posterior, time: float, name: str) -> None:
    """`time` is the first at which changing `name` alters the model."""
    model, observed, calendar = fit.model, fit.observed, fit.observed.calendar
    step = max(np.floor((time - observed.start) / float(model.dt) + _ROUNDING), 0)
    if step >= observed.steps[-1]:
        return
    since, origin = (
        spell(calendar.dates(np.array([t]))[0] + calendar.lead * fit.of_days) if calendar else f"{t:.12g}"
        for t in times_of(model, np.array([int(step), observed.steps[-1]]), start=observed.start)
    )
    instead = f"give only its values from {origin} on" if name in model.series else "change a rate instead"
    raise InputError(
        f"changing {quote(name)} alters the model from {since}, but the runs begin at {origin}, so they would miss "
        f"part of its effect; use scenarios with since set to {since}, or {instead}"
    )


def _first_difference(fit: Posterior, old: Series, new: Series, given: Series) -> float:
    """When a step first sees another value. One number, or values for the future alone, hold from the last row on."""
    dt = float(fit.model.dt)
    times = times_of(fit.model, np.arange(fit.observed.steps[-1] + 1), start=fit.observed.start)
    if given.last == math.inf or given.times[0] > times[-1] + _ROUNDING * dt:
        return math.inf
    middles: Floats = np.add(times[:-1], dt / 2)
    was, now = _values(old, middles), _values(new, middles)
    differs = (abs(now - was) > 1e-9 * abs(was)) & (middles > given.first)
    return float(times[differs.argmax()]) if differs.any() else math.inf


def _values(series: Series, times: Floats) -> Floats:
    if series.between == "linear":
        return np.interp(times, series.times, series.values)
    return series.values.take(np.searchsorted(series.times, times) - (series.between == "step"), mode="clip")


def _moved_times(fit: Posterior, new: Model, changes: Mapping[str, Any]) -> Iterator[tuple[float, str]]:
    """For each time that the changes move, the earlier of its old and new values in any draw, and the name to blame."""
    draws = fit.draws.sizes["chain"] * fit.draws.sizes["draw"]
    for expression, is_list in _times_named(new, {*fit.model.date_parameters, *new.date_parameters}):
        behind = new.names_behind([expression])
        if (names := [x for x in changes if x in behind]) and behind <= {*new.parameters, *new.definitions}:
            values, _ = fit.choose(draws, 0)
            kept = {name: each for name, each in values.items() if name not in changes}
            both = (_entries(x, expression, is_list, given, draws) for x, given in ((fit.model, values), (new, kept)))
            for was, now in itertools.zip_longest(*both, fillvalue=math.inf):
                yield float(np.where(was != now, np.minimum(was, now), math.inf).min()), names[0]


def _times_named(model: Model, dates: set[str]) -> Iterator[tuple[Expression, bool]]:
    """The dates, whatever is compared with t, and the times of each schedule, which alone are a list."""
    yield from ((Expression("name", name), False) for name in sorted(dates))
    ongoing = _ongoing(model)
    ongoing += [each for name in sorted(model.names_behind(ongoing)) for each in model.uses(name)]
    for part in (part for expression in ongoing for part in expression.walk()):
        if (is_list := part.is_("piecewise") or part.is_("interp")) or any(map(part.is_, _COMPARISONS)):
            pairs = itertools.permutations(part.arguments[:2])
            yield from ((other, is_list) for one, other in pairs if "t" in model.aliases(one))


def _entries(
    model: Model, expression: Expression, is_list: bool, values: Mapping[str, Floats], draws: int
) -> list[Any]:
    """Each by (..., draw). A parameter that has a distribution, but no `values`, is spread over it."""
    drawn, levels = {x: law for x, law in model.drawn.items() if x not in values}, (np.arange(draws) + 0.5) / draws
    spread = {name: np.multiply.outer(levels, np.ones(model.shape_of(name))) for name in drawn}
    scope = model.scope(model.parameter_nodes(model.unknowns))
    nodes = scope.entries(expression) if is_list else [scope.value(expression)]
    return evaluate(nodes, {**values, **model.values_at(drawn, spread, values)})
