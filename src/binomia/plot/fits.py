"""A fit: the data over what it predicts, its forecast, and each prior against its posterior."""

import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullFormatter
from numpy.typing import NDArray
from scipy.special import ndtr

from binomia.arrays import Floats
from binomia.errors import InputError, quote
from binomia.filtering.coverage import flow_columns
from binomia.filtering.spacing import median_gap
from binomia.fitting.panel_result import PanelFit
from binomia.fitting.result import Fit
from binomia.forecasting.forecasts import observed_name, usual_horizon
from binomia.models.laws import Law
from binomia.plot.bands import (
    LEVELS,
    band_key,
    band_quantiles,
    draw_bands,
    flag_unconverged,
    forecast_key,
    mark_dates,
    name_label,
    time_label,
)
from binomia.plot.multiples import as_one_of_many, small_multiples
from binomia.plot.style import BLUE, GREY, INK, ORANGE, VERMILION, literal, new_figure, styled

_WIDTH = 8.0
_MOST_POSTERIORS = 24
_MOST_BARS = 40
_LEVELS_OF_PRIOR = ndtr(np.linspace(-7, 7, 4001))
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
_ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "columnspacing": 1}


def fit(
    fit: Fit | PanelFit, *, until: Any = None, forecast: xr.Dataset | bool = True, afresh: bool = False, ax: Any = None
) -> NDArray[Any]:
    """A panel for each observation, then one for each row of the summary. Returns their axes, in that order.

    The bands are posterior predictive: blue for each row given the rows before it and, with `afresh`, grey for new
    outbreaks from the start.
    The forecast runs to `until`, by default a third as far again; `forecast` may be one that you made, or False.
    Where a series is a column of the data, make one that is given its future values.
    `ax` is an axes for each panel, or for just the first few. A fit of several units has a panel of the first
    observation for each; for the rest, draw one of its `units`.
    """
    if isinstance(fit, PanelFit):
        return _by_unit(fit, until, forecast, afresh, ax)
    if not isinstance(fit, Fit):
        raise InputError(f"fit() takes the result of bn.fit() or bn.Fit.load(), not {quote(fit)}")
    columns, quantities = list(fit.model.observations), list(fit.quantities().items())[:_MOST_POSTERIORS]
    ahead = _if_possible(fit.predict, fit, one_ahead=True)
    outbreaks = _if_possible(fit.predict, fit, one_ahead=False) if afresh else None
    future = None if isinstance(forecast, bool) else forecast
    if forecast is True and until is not None:
        future = _runs(fit.forecast, fit, until=until)
    elif forecast is True and not _lacks_future_values(fit):
        future = _if_possible(fit.forecast, fit, until=usual_horizon(fit))
    if future is not None and flow_columns(fit.model):
        gaps = np.diff(future["time"])
        if gaps[-1] < 0.9 * gaps[0]:  # an interval cut short, unlike February, would look like a fall in cases
            future = future.isel(time=slice(-1))
    axes = _new_panels(len(columns), len(quantities)) if ax is None else [styled(each) for each in np.ravel(ax)]
    for panel, column in zip(axes, columns, strict=False):
        _draw_counts(panel, fit, column, ahead, outbreaks, future)
    priors = fit.priors()
    for panel, (name, draws) in zip(axes[len(columns) :], quantities, strict=False):
        _draw_posterior(panel, name, draws.ravel(), priors.get(name))

    axes[0].legend(handles=_key(future is not None, afresh), frameon=False, fontsize="small", **_BESIDE)
    if len(axes) > len(columns):
        key = [Patch(color=BLUE, alpha=0.55, linewidth=0, label="posterior"), Line2D([], [], color=INK, label="prior")]
        axes[len(columns)].legend(handles=key, frameon=False, fontsize="small", ncols=2, **_ABOVE)
    if fit.warning:
        axes[0].set_title(textwrap.fill(literal(fit.warning), 85), color=VERMILION, fontsize="small", loc="left")
    else:
        axes[0].set_title(textwrap.fill(literal(fit.model.description), 60, max_lines=2), loc="left")
    return np.array(axes, object)


def _by_unit(whole: PanelFit, until: Any, forecast: xr.Dataset | bool, afresh: bool, ax: Any) -> NDArray[Any]:
    axes = small_multiples(len(whole.units)) if ax is None else list(np.ravel(ax))
    for panel, (label, unit) in zip(axes, whole.units.items(), strict=False):
        future, calendar = forecast, unit.observed.calendar
        if isinstance(future, xr.Dataset):  # which is on the clock of the earliest unit
            future = future.sel({whole.by: label}).dropna("time", how="all")
            future = future.assign_coords(time=calendar.times(future["date"].to_numpy())) if calendar else future
        fit(unit, until=whole.on_clock_of(unit, until), forecast=future, afresh=afresh, ax=[panel])
        as_one_of_many(panel, label, is_dated=calendar is not None)
        flag_unconverged(panel, unit.draws.attrs)
    if ax is None:
        key = _key(forecast is not False, afresh)
        axes[0].figure.legend(handles=key, loc="outside upper left", ncols=3, frameon=False, fontsize="small")
    return np.array(axes, object)


def _lacks_future_values(fit: Fit) -> bool:
    """Whether a series is a column of the data, and so ends with them."""
    return any(series.get("from_data") for series in fit.model.to_dict().get("series", {}).values())


def _runs(method: Callable[..., xr.Dataset], fit: Fit, **options: Any) -> xr.Dataset:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the figure says if it didn't converge
        return method(runs=2000, rng=fit.seed, **options)


def _if_possible(method: Callable[..., xr.Dataset], fit: Fit, **options: Any) -> xr.Dataset | None:
    """Runs that stray from the data can meet bad values that the fit never did. The rest is still worth drawing."""
    try:
        return _runs(method, fit, **options)
    except InputError as error:
        warnings.warn(f"some bands are left out, because a run failed: {error}", stacklevel=3)
        return None


def _new_panels(observations: int, quantities: int) -> list[Axes]:
    across = 3 if quantities in (5, 6, 9) else min(quantities, 4)
    down = -(-quantities // across)
    heights = [1.2 + 2.2 * observations, 0.3 + 1.7 * down]
    upper, lower = new_figure(_WIDTH, sum(heights)).subfigures(2, height_ratios=heights, squeeze=False).flat
    panels = [*upper.subplots(observations, sharex=True, squeeze=False).flat]
    return [styled(each) for each in panels + [lower.add_subplot(down, across, at + 1) for at in range(quantities)]]


def _draw_counts(
    ax: Axes, fit: Fit, column: str, ahead: xr.Dataset | None, afresh: xr.Dataset | None, future: xr.Dataset | None
) -> None:
    calendar = fit.observed.calendar

    def positions(times: Any) -> Any:
        return calendar.dates(times.to_numpy()) if calendar else times.to_numpy()

    def quantiles_of(runs: xr.Dataset | None) -> Floats:
        return band_quantiles(runs[column][:, first:]) if runs else np.full((len(LEVELS), len(x)), np.nan)

    data, label = fit.data[column], name_label(column)
    # A blank first row of a flow takes up all the moves before the reports began, which would dwarf the rest.
    first = int(column in flow_columns(fit.model) and len(data) > 1 and np.isnan(data.iloc[0]))
    x, counts = positions(data.index[first:]), data.to_numpy()[first:]
    (low, *_, high), quantiles = quantiles_of(afresh), quantiles_of(ahead)
    ax.fill_between(x, low, high, color=GREY, alpha=0.14, linewidth=0)
    draw_bands(ax, x, quantiles, color=BLUE)
    top = np.nanmax([counts, quantiles[-1]], initial=1)
    if future is not None:
        runs = future[observed_name(fit.model, column)].dropna("time")
        intervals = np.diff(runs["time"])[:1] / float(median_gap(fit.observed.steps) * fit.model.dt)
        if column in flow_columns(fit.model) and (abs(intervals - 1) > 0.15).any():  # or it would look like a surge
            runs, label = runs / intervals[0], f"{label}, in {fit.observed.spacing.in_words(fit.model, calendar)}"
        # The forecast's first time is the last row's, where its flows count nothing yet.
        quantiles = np.column_stack([quantiles[:, -1], band_quantiles(runs.to_numpy()[:, 1:])])
        draw_bands(ax, positions(runs["time"]), quantiles, color=ORANGE)
        top = np.nanmax(quantiles, initial=top)
    ax.plot(x, counts, "o", color=INK, markersize=np.clip(150 / len(x), 1.5, 4.5), clip_on=False)
    ax.set(ylabel=label, ylim=(0, 1.05 * min(np.nanmax(high, initial=top), 1.5 * top)))
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.margins(x=0.01)
    if calendar:
        mark_dates(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if ax.xaxis.get_tick_params().get("labelbottom", True):
        ax.set_xlabel("Date" if calendar else time_label(fit.model.time_unit))


def _key(has_forecast: bool, afresh: bool) -> list[Artist]:
    return [
        Line2D([], [], color=INK, marker="o", markersize=4.5, linestyle="", label="data"),
        Line2D([], [], color=BLUE, linewidth=1.8, label="given earlier rows"),
        *[forecast_key()] * has_forecast,
        *band_key(BLUE)[1:],
        *[Patch(color=GREY, alpha=0.14, linewidth=0, label="new outbreaks,\nmiddle 90%")] * afresh,
    ]


def _draw_posterior(ax: Axes, name: str, draws: Floats, prior: Law | None) -> None:
    """The axis is fitted to the posterior, so a vague prior shows as a low, flat line."""
    ax.set(xlabel=literal(name), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    if not len(finite := draws[np.isfinite(draws)]):
        return
    edges, is_log = _edges(finite, prior)
    widths = np.diff(np.log(edges) if is_log else edges)
    ax.stairs(np.histogram(finite, edges)[0] / len(draws) / widths, edges, fill=True, color=BLUE, alpha=0.55)
    if prior is not None:
        masses = np.diff(np.interp(edges, prior.ppf(_LEVELS_OF_PRIOR), _LEVELS_OF_PRIOR))
        style = "steps-mid" if (finite % 1 == 0).all() else "default"
        ax.plot((edges[1:] + edges[:-1]) / 2, masses / widths, color=INK, linewidth=1.2, drawstyle=style, clip_on=False)
    if is_log:
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=bool((finite % 1 == 0).all()), min_n_ticks=1, prune="lower"))
        ax.ticklabel_format(axis="x", scilimits=(-2, 5), useOffset=False)
    ax.margins(x=0)


def _edges(draws: Floats, prior: Law | None) -> tuple[Floats, bool]:
    """The edges of the bars, and whether they are for a log scale."""
    low, high = np.quantile(draws, [0.002, 0.998])
    if low > 0 and high > 100 * low:
        return np.geomspace(low / 2, high * 2, _MOST_BARS), True
    margin = 0.3 * (high - low) or 0.3 * abs(low) or 1
    low, high = max(low - margin, 0 if low >= 0 else -np.inf), high + margin
    if (draws % 1 == 0).all():
        step = np.ceil((high - low) / _MOST_BARS)
        return np.arange(np.floor(low), high + 2 * step, step) - 0.5, False
    if prior is not None and np.ptp(draws):
        low, high = np.clip([low, high], *prior.ppf([0, 1]))
    return np.linspace(low, high, _MOST_BARS), False
