"""What a fit says was hidden: its paths through time, and the reproduction number with the cases behind it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from binomia.errors import InputError, quote, unknown_name
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.result import Fit
from binomia.fitting.transmission import outlook
from binomia.forecasting.forecasts import observed_name
from binomia.plot.bands import (
    band_key,
    band_quantiles,
    draw_bands,
    flag_unconverged,
    forecast_key,
    mark_dates,
    time_label,
)
from binomia.plot.multiples import as_one_of_many, small_multiples
from binomia.plot.style import BLUE, INK, ORANGE, legend_above, new_figure, short, styled
from binomia.simulation.showing import curves, is_count

_MOST_PANELS = 12
_REPRODUCTION_NUMBERS = ("R", "R_t", "Rt", "R_eff")


def states(
    states: xr.Dataset,
    variables: str | Sequence[str] | None = None,
    *,
    forecast: xr.Dataset | None = None,
    ax: Any = None,
) -> NDArray[Any]:
    """A panel of bands for each variable of `fit.states()`, carried on by a `forecast` that has it. Returns their axes.

    Counts are added up over groups. A line marks 1 for R, R_t, Rt or R_eff, unless that is a compartment. `ax` is an
    axes for each panel.
    """
    if not isinstance(states, xr.Dataset) or not {"run", "time"} <= set(states.dims):
        raise InputError("states() takes the result of fit.states()")
    names = [variables] if isinstance(variables, str) else list(variables or map(str, states.data_vars))
    for name in (name for name in names if name not in states.data_vars):
        raise unknown_name("variable", name, states.data_vars)
    panels = [(name, label, curve) for name in names for label, curve in curves(states[name]).items()]
    if ax is None and len(panels) > _MOST_PANELS:
        raise InputError(f"states() draws up to {_MOST_PANELS} panels, not {len(panels)}; choose the variables")
    axes = _new_panels(len(panels)) if ax is None else [styled(each) for each in np.ravel(ax)]
    for panel, (name, label, curve) in zip(axes, panels, strict=False):
        past = _quantiles(curve)
        draw_bands(panel, _places(states), past, color=BLUE)
        if forecast is not None and name in forecast:
            # A forecast's first time is the last row's, where its flows count nothing yet.
            ahead = np.column_stack([past[:, -1], _quantiles(curves(forecast[name])[label])[:, 1:]])
            draw_bands(panel, _places(forecast), ahead, color=ORANGE)
        if name in _REPRODUCTION_NUMBERS and not is_count(states[name]):
            panel.axhline(1, color=INK, linewidth=0.9, linestyle="--")
        elif is_count(states[name]):
            panel.set_ylim(0, None)
        panel.set_ylabel(short(label))
        panel.margins(x=0)
    future = [forecast_key()] * (forecast is not None)
    legend_above(axes[0], columns=5, handles=[*band_key(BLUE), *future])
    flag_unconverged(axes[0], states.attrs)
    axes[-1].set_xlabel("Date" if "date" in states.coords else time_label(states.attrs.get("time_unit")))
    if "date" in states.coords:
        for panel in axes:
            mark_dates(panel.xaxis)
    return np.array(axes, object)


def rt(fit: Fit | PanelFit, runs: Any = None, *, ax: Any = None) -> NDArray[Any]:
    """The cases, infections and R of a fit by `bn.rt`, with a forecast of two weeks. Returns the three axes.

    Blue bands are of the cases expected, before the day of the week and chance; orange ones, of the counts to come.
    `runs` may be your own daily states and forecast, each of which keeps reports, infection and R.
    A fit of several units has a panel of R for each, and its `runs` are by label.
    """
    if not isinstance(fit, Fit | PanelFit) or not {"R", "reports"} <= fit.model.definitions.keys():
        raise InputError(f"rt() takes the result of bn.rt(), not {quote(fit)}")
    if isinstance(fit, PanelFit):
        return _by_unit(fit, runs or {label: outlook(unit, rng=unit.seed) for label, unit in fit.units.items()}, ax)
    past, future = runs or outlook(fit, rng=fit.seed)
    axes = states(past, ["reports", "infection", "R"], forecast=future.drop_vars("reports"), ax=ax)
    column, calendar = next(iter(fit.model.observations)), fit.observed.calendar

    times = fit.data.index.to_numpy()
    days = np.diff(times, prepend=fit.observed.start)
    middles = times - (days - 1) // 2  # a row of several days is shown at its middle, as a daily mean
    x, size = calendar.dates(middles) if calendar else middles, np.clip(300 / len(times), 1.5, 4)
    dots = axes[0].plot(x, fit.data[column] / days, "o", color=INK, markersize=size, clip_on=False, label="data")
    counts = future[observed_name(fit.model, column)].dropna("time")
    ahead = np.diff(counts["time"])
    middles = counts["time"].to_numpy()[1:] - (ahead - 1) // 2
    x, quantiles = calendar.dates(middles) if calendar else middles, _quantiles(counts)[:, 1:] / ahead
    if (ahead > 1).any():  # too few rows to make a band of their own
        x, quantiles = np.append(_places(past)[-1], x), np.column_stack([_quantiles(past["reports"])[:, -1], quantiles])
    draw_bands(axes[0], x, quantiles, color=ORANGE)

    for panel, name in zip(axes[:2], ["reports", "infection"], strict=True):
        # A forecast's upper tail can be so high that it would flatten the past.
        known = np.nanmax([_quantiles(past[name])[-1].max(), *fit.data[column] / days, 2])
        *_, median, _, top = (_quantiles(future[name]) if panel is axes[1] else quantiles).max(axis=1, initial=0)
        panel.set_ylim(0, 1.05 * np.clip(top, known, np.clip(1.2 * median, 2 * known, 5 * known)))
    for panel, label in zip(axes, [f"{short(column, 20)} a day", "infections a day", "R"], strict=True):
        panel.set_ylabel(label[:1].upper() + label[1:])
    key = [*dots, *band_key(BLUE), forecast_key()]
    legend_above(axes[0], columns=5, handles=key)
    return axes


def _by_unit(fit: PanelFit, runs: Any, ax: Any) -> NDArray[Any]:
    axes = small_multiples(len(fit.units), sharey=True) if ax is None else list(np.ravel(ax))
    for panel, label in zip(axes, fit.units, strict=False):
        past, future = runs[label]
        states(past, "R", forecast=future, ax=panel)
        as_one_of_many(panel, label, is_dated="date" in past.coords)
    key = [*band_key(BLUE), forecast_key()]
    if ax is None:
        axes[0].figure.legend(handles=key, loc="outside upper left", ncols=4, frameon=False, fontsize="small")
    return np.array(axes, object)


def _new_panels(number: int) -> list[Axes]:
    figure = new_figure(7.2, max(3.6, 0.8 + 1.9 * number))
    return [styled(each) for each in figure.subplots(number, sharex=True, squeeze=False).flat]


def _quantiles(curve: xr.DataArray) -> NDArray[Any]:
    return band_quantiles(curve.transpose("run", "time"))


def _places(runs: xr.Dataset) -> NDArray[Any]:
    return runs["date" if "date" in runs.coords else "time"].to_numpy()
