"""Simulated runs over time."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from binomia.errors import InputError, unknown_name
from binomia.models.dating import in_units
from binomia.plot.bands import band_key, band_quantiles, draw_bands, flag_unconverged, mark_dates, time_label
from binomia.plot.style import GREY, INK, PALETTE, literal, new_figure, short, styled
from binomia.simulation.showing import curves, is_count
from binomia.tables.calendars import one_date

_RUNS_FOR_BANDS = 20
_SAMPLE_RUNS = 5
_CANDIDATES = 500
_TIMES_COMPARED = 2000
_LEGEND_ROWS = 16
_MOST_PANELS = 8
_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.")


def runs(
    simulation: xr.Dataset,
    variables: str | Sequence[str] | None = None,
    *,
    by: str | None = None,
    observed: pd.Series | None = None,
    split: bool = True,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Each compartment's median and central bands over time, with a few typical runs; under 20 runs, just the runs.

    Where runs clearly either take off or die out early, one band across both kinds would describe neither. With
    `split`, the bands are then of those that take off, and a note gives their share. `variables` picks what to draw.
    Counts are added up over groups, except along the dimension `by`. Those, and any other variable, have a panel of
    their own, unless `ax` is given, with a curve for each group. `observed`, indexed by time or date, adds points to
    the first panel, which is returned.
    """
    if observed is not None and not isinstance(observed, pd.Series):
        raise InputError("observed must be a pandas Series of counts, indexed by time")
    if not isinstance(simulation, xr.Dataset) or "time" not in simulation.dims:
        raise InputError("runs() takes the result of simulate() or forecast()")
    if simulation.sizes["time"] < 2:
        raise InputError("there is nothing to plot, as the runs have only one time")
    if variables is None:
        variables = [str(name) for name in simulation.filter_by_attrs(role="compartment") or simulation]
    names = [variables] if isinstance(variables, str) else list(variables)
    for name in names:
        if name not in simulation.data_vars:
            raise unknown_name("variable", name, simulation.data_vars)
    shown, captions = _over_like_intervals(simulation[names])
    if by is not None:
        shown = _by_group(shown, by)
    counts = [name for name in names if is_count(shown[name])]
    panels = [counts] * bool(counts) + [[name] for name in names if name not in counts]
    if not 0 < len(panels) <= _MOST_PANELS:
        raise InputError(f"runs() draws from 1 to {_MOST_PANELS} panels, not {len(panels)}; choose the variables")
    if ax is None:
        figure = new_figure(7.2, max(4.0, 0.8 + 1.9 * len(panels)))
        axes = [styled(each) for each in figure.subplots(len(panels), sharex=True, squeeze=False).flat]
    else:
        axes, panels = [styled(ax)], [names]
    ax = axes[0]
    if split and (major := _major_runs(simulation)) is not None:
        note = f"The {major.mean():.0%} of runs that took off; the rest died out early"
        ax.annotate(note, (0, 1), (0, 3), "axes fraction", "offset points", va="bottom", fontsize="small", color=INK)
        ax.set_title(ax.get_title(), pad=18)  # which leaves room for the note under any title
        shown = shown.isel(run=major, missing_dims="ignore")
    is_dated, banded = "date" in shown["time"].coords, shown.sizes.get("run", 1) >= _RUNS_FOR_BANDS
    x = shown["date" if is_dated else "time"].to_numpy()
    singles = _typical_runs(shown) if banded else None
    keys = [_draw_panel(each, x, shown[panel], singles, captions) for each, panel in zip(axes, panels, strict=True)]
    if observed is not None:
        places, label = _places(observed.index, shown, is_dated), literal(observed.name or "observed")
        keys[0] += ax.plot(places, observed, "o", color=INK, markersize=4, clip_on=False, label=label)
    if banded:
        keys[0] += [*band_key(), Line2D([], [], color=GREY, linewidth=0.5, label="typical runs")]
    for each, key, panel in zip(axes, keys, panels, strict=True):
        if legend:
            rows = _LEGEND_ROWS if len(axes) == 1 else _LEGEND_ROWS // 2 + 1
            beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": -(-len(key) // rows)}
            each.legend(handles=key, frameon=False, fontsize="small", **beside)
        each.margins(x=0)
        if panel == counts:
            each.set(ylabel="People", ylim=(0, None))
        else:
            each.set_ylabel(literal(panel[0]) + captions.get(panel[0], "") if len(panel) == 1 else "Value")
    flag_unconverged(ax, simulation.attrs)
    axes[-1].set_xlabel("Date" if is_dated else time_label(simulation.attrs.get("time_unit")))
    if is_dated:
        mark_dates(axes[-1].xaxis)
    return ax


def _over_like_intervals(shown: xr.Dataset) -> tuple[xr.Dataset, dict[Any, str]]:
    """Flows without their false dips, where nothing is counted yet and in a short last interval; and their captions."""
    *gaps, last = np.diff(times := shown["time"].to_numpy())
    if len(gaps) < 3 or not np.allclose(gaps, gaps[0]):
        return shown, {}
    whole, captions = {}, {}
    for name, variable in shown.filter_by_attrs(role=lambda role: role in ("flow", "observation")).items():
        is_flow, is_drawn = variable.attrs["role"] == "flow", np.ones(len(times), bool)
        is_drawn[[0, -1]] = variable.isel(time=0).any(), not is_flow or np.isclose(last, gaps[0])
        whole[name] = variable.where(xr.DataArray(is_drawn, dims="time"))
        if is_flow:
            captions[name] = f"\nper {literal(in_units(gaps[0], shown.attrs.get('time_unit'))).removeprefix('1 ')}"
    return shown.assign(whole), captions


def _by_group(shown: xr.Dataset, by: str) -> xr.Dataset:
    """Counts added up over the other dimensions, and marked so as not to be added up over this one."""
    dimensions = [name for name in shown.dims if name not in ("run", "time")]
    if by not in dimensions:
        raise unknown_name("dimension", by, dimensions)
    parts = {
        name: each.sum(set(each.dims) - {"run", "time", by}, skipna=False).assign_attrs(role="definition")
        for name, each in shown.items()
        if is_count(each) and by in each.dims
    }
    return shown.assign(parts)


def _draw_panel(
    ax: Axes, x: np.ndarray, shown: xr.Dataset, singles: np.ndarray | None, captions: dict[Any, str]
) -> list[Any]:
    """Bands with the runs `singles`, or without those, every run. Returns the legend's entries."""
    banded = singles is not None
    key, styles = [], itertools.cycle(itertools.product(_DASHES, PALETTE))
    for name, variable in shown.items():
        groups = math.prod(size for each, size in variable.sizes.items() if each not in ("run", "time"))
        if groups > len(PALETTE) and not is_count(variable):  # too many to tell apart
            dashes, color = next(styles)
            label = f"{short(name).lstrip('_')}: medians\nof {groups:,} groups"
            key.append(_draw_medians(ax, x, variable, label, color=color, linestyle=dashes, linewidth=0.7))
            continue
        for (label, part), (dashes, color) in zip(curves(variable).items(), styles, strict=False):
            values = _by_run(part)
            if banded:
                draw_bands(ax, x, band_quantiles(values), color=color, linestyle=dashes)
            faint = {"linewidth": 0.5, "alpha": 0.5} if banded else {"linewidth": 1.8 / len(values) ** 0.35}
            ax.plot(
                x, (values[singles] if banded and len(values) > 1 else values).T, color=color, linestyle=dashes, **faint
            )
            entry = short(label).lstrip("_") + captions.get(name, "") * (groups == 1 or is_count(variable))
            key.append(Line2D([], [], color=color, linestyle=dashes, linewidth=2.5, label=entry))
    return key


def _draw_medians(ax: Axes, x: np.ndarray, variable: xr.DataArray, label: str, **look: Any) -> Line2D:
    """A line for each group, the fainter the more there are. Returns their entry for the legend."""
    ax.xaxis.update_units(x)
    medians = np.median(_by_run_and_group(variable), axis=0)
    lines = np.stack(np.broadcast_arrays(ax.convert_xunits(x), medians), axis=-1)
    ax.add_collection(LineCollection(list(lines), alpha=np.clip(8 / len(lines) ** 0.7, 0.01, 1), **look))
    ax.autoscale_view()
    return Line2D([], [], label=label, **look)


def _typical_runs(shown: xr.Dataset) -> np.ndarray:
    """A few runs, spread over the half that keep nearest to the medians. The first few could hold a freak."""
    distance, stride = np.zeros(min(shown.sizes["run"], _CANDIDATES)), -(-shown.sizes["time"] // _TIMES_COMPARED)
    for variable in shown.values():
        thinned = variable.isel(run=slice(_CANDIDATES), time=slice(None, None, stride), missing_dims="ignore")
        values = _by_run_and_group(thinned).astype(float)
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.abs(values - np.median(values, axis=0)), posinf=0).mean(axis=2)
        distance += (gaps / np.where(gaps.any(axis=0), gaps.mean(axis=0), 1)).sum(axis=1)
    return distance.argsort(kind="stable")[np.arange(_SAMPLE_RUNS) * len(distance) // (2 * _SAMPLE_RUNS)]


def _places(index: pd.Index, simulation: xr.Dataset, is_dated: bool) -> Any:
    """Times or dates, on the axis that the runs have."""
    if index.dtype.kind not in "iuf":
        if not is_dated:
            raise InputError("observed must be indexed by time, as the model has no start to place dates by")
        return dates.date2num([one_date("observed", each) for each in index])
    if not is_dated:
        return index
    return scipy.interpolate.make_interp_spline(simulation["time"], dates.date2num(simulation["date"]), k=1)(index)


def _major_runs(simulation: xr.Dataset) -> np.ndarray | None:
    """Which runs took off, if some flow's moves in a run have two humps with a nearly empty valley between."""
    if simulation.sizes.get("run", 1) < 5 * _RUNS_FOR_BANDS:
        return None
    for flow in simulation.filter_by_attrs(role="flow").values():
        (by_time,) = map(_by_run, curves(flow).values())
        moves = by_time.sum(axis=1)
        large = np.quantile(moves, 0.95)
        minor, major = (moves < 0.1 * large) & (by_time[:, -1] == 0), moves >= 0.3 * large
        if minor.mean() > 0.02 and (~minor & ~major).mean() < 0.2 * min(minor.mean(), major.mean()):
            return ~minor
    return None


def _by_run_and_group(variable: xr.DataArray) -> np.ndarray:
    """values[run, curve, time], for the same curves as `curves` gives."""
    if is_count(variable):
        (variable,) = curves(variable).values()
    values = variable.transpose("run", ..., "time", missing_dims="ignore").to_numpy()
    return values.reshape(variable.sizes.get("run", 1), -1, variable.sizes["time"])


def _by_run(curve: xr.DataArray) -> np.ndarray:
    return np.atleast_2d(curve.transpose(..., "time"))
