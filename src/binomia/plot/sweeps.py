"""An outcome over a sweep's grid or design: a curve, a surface, a heat map or a panel for each name."""

from fractions import Fraction
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator
from matplotlib.tri import Triangulation

from binomia.errors import InputError, quote, unknown_name
from binomia.models.dating import Dating
from binomia.plot.bands import mark_dates, name_label
from binomia.plot.style import BLUE, COLOUR_MAP, INK, legend_above, literal, new_figure, styled
from binomia.simulation.grid import POINT, STILL_RUNNING
from binomia.tables.calendars import moment

_UNFINISHED = 0.05  # cells in which at least this share of runs were still going are marked
_MOST_MARKS, _MOST_ALONG_AN_AXIS = 900, 60
_MOST_VECTORS = 2500  # more cells than this would bloat an SVG or PDF, so they are drawn as pixels
_PANELS_ACROSS = 3
_LETTERS_ALONG_AN_AXIS = 32
_MARK: dict[str, Any] = {"marker": "o", "markersize": 4.5, "markerfacecolor": "white", "color": INK, "linestyle": ""}


def surface(
    sweep: xr.Dataset,
    outcome: str | None = None,
    *,
    kind: Literal["surface", "heatmap"] = "surface",
    statistic: str = "mean",
    ax: Axes | None = None,
) -> Axes:
    """An outcome (by default the first) over two varied names, in 3-D or as a heat map; over one, a curve with a band.

    A design over more names has a panel for each, and the first is returned.
    Cells in which 5% or more of the runs were still going are marked. Axes given for a surface must be 3-D.
    """
    if not isinstance(sweep, xr.Dataset) or "statistic" not in sweep.dims:
        raise InputError("surface() takes the result of sweep()")
    outcome = str(next(iter(sweep))) if outcome is None else outcome
    choices = {"outcome": (outcome, sweep), "statistic": (statistic, sweep.indexes["statistic"])}
    for what, (choice, valid) in (choices | {"kind": (kind, ("surface", "heatmap"))}).items():
        if choice not in valid:
            raise unknown_name(what, choice, valid)
    values = sweep[outcome].squeeze()
    names = [name for name in values.dims if name != "statistic"]
    if names == [POINT] and (designed := _designed(values)):
        names = designed
    elif len(names) not in (1, 2):
        raise InputError(f"surface() needs one or two varied names, not {len(names)}; fix others with sweep.sel(...)")
    values = values.sortby(names)
    height = values.sel(statistic=statistic)
    if height.isnull().all():
        raise InputError(f"there is nothing to plot, as the {statistic} of {quote(outcome)} is NaN in every cell")
    unfinished = values["still_running"].to_numpy() >= _UNFINISHED
    key: list[Any] = [
        Line2D([], [], label=f"{_UNFINISHED:.0%} or more of runs still going{_when(sweep.attrs)}", **_MARK)
    ] * bool(unfinished.any())
    label = f"{name_label(outcome)}, {statistic}"
    if len(names) == 1:
        ax = _curve(styled(ax), values, height, names[0], unfinished)
        ax.set_ylabel(name_label(outcome))
        key = [*ax.get_legend_handles_labels()[0], *key]
    elif len(names) == 2:
        ax = (_heat_map if kind == "heatmap" else _surface)(ax, height, names, unfinished, label)
    elif ax is None:
        ax = _panels(height, names, unfinished, label)
    else:
        raise InputError(f"a design over {len(names)} names needs a figure of its own; leave out ax")
    if key:
        legend_above(ax, handles=key, columns=2 if len(key) > 3 else 3)
    return ax


def _when(attrs: dict[str, Any]) -> str:
    if "until" not in attrs:
        return ""
    calendar = Dating(attrs.get("start"), attrs.get("time_unit"), Fraction(1)).calendar
    return f" {moment(attrs['until'], calendar, ended=True)}"


def _designed(values: xr.DataArray) -> list[Any]:
    """The names that differ between a design's points."""
    others = (POINT, STILL_RUNNING, "statistic")
    names = (name for name in values.coords if name not in others and not str(name).endswith("_undefined"))
    return [name for name in names if len(np.unique(values[name])) > 1]


def _panels(height: xr.DataArray, names: list[Any], unfinished: np.ndarray, label: str) -> Axes:
    across = 2 if len(names) == 4 else _PANELS_ACROSS
    down = -(-len(names) // across)
    figure = new_figure(8.0, 0.6 + 2.4 * down)
    axes = figure.subplots(down, across, sharey=True).ravel()
    for ax, name in zip(axes, names, strict=False):
        x = height[name].to_numpy()
        styled(ax).plot(x[~unfinished], height[~unfinished], "o", color=BLUE, markersize=3.5, alpha=0.6)
        ax.plot(x[unfinished], height[unfinished], **_MARK | {"markersize": 3.5, "alpha": 0.6})
        _scale(ax, name, np.unique(x), most=5)
    for ax in axes[len(names) :]:
        ax.remove()
    figure.supylabel(label, fontsize="medium")
    return axes[0]


def _curve(ax: Axes, values: xr.DataArray, height: xr.DataArray, name: Any, unfinished: np.ndarray) -> Axes:
    x = height[name].to_numpy()
    statistic, (low, high, se) = height["statistic"].item(), (values.sel(statistic=s) for s in ("q05", "q95", "se"))
    ax.plot(x, height, color=BLUE, linewidth=1.8, label=statistic)
    if statistic == "mean" and se.any():
        error = "\N{PLUS-MINUS SIGN} 2 se"
        ax.fill_between(x, height - 2 * se, height + 2 * se, color=BLUE, alpha=0.35, linewidth=0, label=error)
    if statistic not in ("se", "sd"):
        ax.fill_between(x, low, high, color=BLUE, alpha=0.12, linewidth=0, label="middle 90% of runs")
    marked = _thinned(unfinished, _MOST_ALONG_AN_AXIS)
    ax.plot(x[marked], height.to_numpy()[marked], **_MARK)
    _scale(ax, name, np.unique(x))
    ax.margins(x=0.01)
    return ax


def _scale(ax: Axes, name: Any, x: np.ndarray, most: int = 8) -> None:
    ax.set_xlabel(literal(name))
    if x.dtype.kind == "M":
        mark_dates(ax.xaxis, most)
    elif _is_geometric(x):
        ax.set_xscale("log")
    elif x[0] == 0 and _is_geometric(x[1:]):
        ax.set_xscale("symlog", linthresh=x[1])


def _heat_map(ax: Axes | None, height: xr.DataArray, names: list[Any], unfinished: np.ndarray, label: str) -> Axes:
    ax = styled(ax, height=4.6)
    x, y = _coordinates(ax, height, names)
    if height.ndim == 1:
        mesh: Any = ax.scatter(
            x,
            y,
            np.clip(12_000 / len(x), 4, 110),
            height,
            cmap=COLOUR_MAP,
            linewidths=0,
            rasterized=len(x) > _MOST_VECTORS,
        )
    else:
        mesh = ax.pcolormesh(x, y, height, cmap=COLOUR_MAP, shading="nearest", rasterized=height.size > _MOST_VECTORS)
    marked = _thinned(unfinished)
    ax.plot(x[marked], y[marked], **_MARK)
    ax.grid(False)
    ax.figure.colorbar(mesh, ax=ax, label=label).outline.set_visible(False)
    return ax


def _surface(ax: Any, height: xr.DataArray, names: list[Any], unfinished: np.ndarray, label: str) -> Axes:
    ax = ax or new_figure(6.4, 5.2).add_subplot(projection="3d")
    if ax.name != "3d":
        raise InputError('a surface needs axes made with projection="3d"; or pass kind="heatmap"')
    (x, y), z = _coordinates(ax, height, names), height.to_numpy()
    ax.computed_zorder = False
    look = {"cmap": COLOUR_MAP, "edgecolor": "white", "linewidth": 0.3 if z.size < 1000 else 0}
    look["rasterized"] = z.ndim == 1 and z.size > _MOST_VECTORS
    unit = np.reshape([(each - each.min()) / np.ptp(each) for each in (x, y)], (2, -1))
    if z.ndim == 2:
        ax.plot_surface(x, y, z, **look)
    elif np.linalg.matrix_rank(unit - unit[:, :1], tol=1e-6) == 2:
        triangles = Triangulation(*unit).triangles
        ax.plot_trisurf(x, y, z, triangles=triangles, mask=np.isnan(z[triangles]).any(axis=1), **look)
    else:  # points along a line make no surface
        ax.plot(x, y, z, "o-", color=BLUE)
    marked = _thinned(unfinished)
    ax.plot(x[marked], y[marked], z[marked], zorder=10, **_MARK)
    # Look from above the lowest corner, so that the surface doesn't hide itself.
    signs = {-135: (-1, -1), -45: (1, -1), 135: (-1, 1), 45: (1, 1)}
    corners = {azimuth: z.flat[np.argmax(toward @ unit)] for azimuth, toward in signs.items()}
    ax.view_init(elev=24, azim=min(corners, key=lambda azimuth: np.nan_to_num(corners[azimuth], nan=np.inf)) - 10)
    ax.set_zlabel(label)
    ax.zaxis.set_major_formatter("{x:g}")  # a shared exponent would land on the label
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color("white")
        axis.labelpad = 9
    ax.tick_params(labelsize="small")
    ax.set_box_aspect(None, zoom=0.93)
    return ax


def _coordinates(ax: Axes, height: xr.DataArray, names: list[Any]) -> tuple[np.ndarray, ...]:
    """Label the two axes, and return each cell's place. Values spread over decades are placed by their logarithm."""
    places = []
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        values = height[name].broadcast_like(height).to_numpy()
        axis.set_label_text(literal(name))
        if values.dtype.kind == "M":
            places.append(dates.date2num(values))
            mark_dates(axis, 5 if ax.name == "3d" else 8)
            continue
        logarithmic = _is_geometric(np.unique(values))
        places.append(np.log10(values) if logarithmic else values)
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=logarithmic or values.dtype.kind == "i"))
        if _can_name_each(ticks := np.unique(places[-1]), np.unique(values)):
            axis.set_major_locator(FixedLocator(list(ticks)))
        axis.set_major_formatter(FuncFormatter(lambda at, _, log=logarithmic: f"{10**at if log else at:.8g}"))
    return tuple(places)


def _can_name_each(places: np.ndarray, values: np.ndarray) -> bool:
    """Whether a tick at each value leaves room for all their labels."""
    room = np.diff(places).min(initial=np.ptp(places)) * _LETTERS_ALONG_AN_AXIS
    return bool(room >= np.ptp(places) * max(len(f"{value:.8g} ") for value in values[:_LETTERS_ALONG_AN_AXIS]))


def _is_geometric(values: np.ndarray) -> bool:
    return bool(values[0] > 0 and values[-1] >= 100 * values[0] and np.median(values) < values[-1] / 4)


def _thinned(marked: np.ndarray, most: int = _MOST_MARKS) -> np.ndarray:
    """On a fine grid or design, only the marks of a coarser one, so that they don't cover it."""
    per_axis = round(most ** (1 / marked.ndim))
    coarse = tuple(slice(None, None, -(-size // per_axis)) for size in marked.shape)
    thinned = np.zeros_like(marked)
    thinned[coarse] = marked[coarse]
    return thinned
