"""Past forecasts, against what then happened."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from binomia.errors import InputError
from binomia.plot.bands import flag_unconverged, mark_dates, time_label
from binomia.plot.style import BLUE, GREY, INK, legend_above, new_figure, short, styled

_MOST_UNITS = 6
_NEEDED = {"origin", "target", "horizon", "target_end_date", "observed", "wis", "baseline_wis", "q05", "q95"}


def backtest(result: pd.DataFrame) -> Figure:
    """Each forecast's median and intervals beside the count, and below them its score beside the baseline's.

    There is a column for each target and unit. Forecasts of one period stand side by side, the most recent on the left.
    """
    if not (isinstance(result, pd.DataFrame) and set(result) >= _NEEDED and len(result)):
        raise InputError("plot.backtest takes rows of the result of backtest")
    by = list(result.loc[:, "target_end_date":"observed"].columns[1:-1])
    groups = result.groupby([*by, "target"], sort=False)
    if len(groups) > _MOST_UNITS:
        raise InputError(f"there are {len(groups):,} series to plot; select the rows of at most {_MOST_UNITS}")
    columns = min(len(groups), 3)
    rows = math.ceil(len(groups) / columns)
    figure = new_figure(3.2 + 4 * columns, 5.2 * rows)
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    for at, (labels, part) in enumerate(groups):
        row, column = divmod(at, columns)
        above = styled(figure.add_subplot(grid[2 * row, column]))
        below = styled(figure.add_subplot(grid[2 * row + 1, column], sharex=above))
        _draw(above, below, part, result.attrs.get("time_unit"))
        above.set_ylabel(": ".join(map(short, labels)))
    return figure


def _draw(above: Axes, below: Axes, part: pd.DataFrame, unit: str | None) -> None:
    is_dated = part["target_end_date"].dtype.kind not in "iuf"
    ends = (pd.to_datetime(part["target_end_date"]) if is_dated else part["target_end_date"]).to_numpy()
    gaps = np.diff(np.unique(ends))
    places = part["horizon"].rank(method="dense").to_numpy()
    gap = gaps.min() if len(gaps) else np.timedelta64(86_400, "s") if is_dated else 1
    x = ends + (places - (1 + places.max()) / 2) * (0.5 / places.max()) * gap
    above.vlines(x, part["q05"], part["q95"], color=BLUE, linewidth=1, label="middle 90%")
    above.vlines(x, part["q25"], part["q75"], color=BLUE, linewidth=4, alpha=0.5, label="middle 50%")
    above.plot(x, part["median"], "_", color=BLUE, markersize=7, markeredgewidth=1.5, label="median")
    counts = pd.Series(part["observed"].to_numpy(float, na_value=np.nan), ends).groupby(level=0).first()
    above.plot(counts.index, counts, "o-", color=INK, markersize=3.5, linewidth=0.8, label="observed")
    above.tick_params(labelbottom=False)
    legend_above(above, columns=4)
    flag_unconverged(above, {"warning": ""} if "warning" in part and part["warning"].any() else {})

    both = part[["wis", "baseline_wis"]].set_axis(ends).dropna()
    means, key = both.groupby(level=0).mean(), list[Line2D]()
    ratio = f", {both['wis'].sum() / total:.2f} of the baseline's" if (total := both["baseline_wis"].sum()) else ""
    for name, color, label in (("wis", BLUE, f"model{ratio}"), ("baseline_wis", GREY, "baseline")):
        key += below.plot(means.index, means[name], "o-", color=color, markersize=3.5, label=label)
    legend_above(below, handles=key)
    below.set(ylabel="Mean WIS", xlabel="End of the period" if is_dated else time_label(unit))
    for ax, typical in ((above, counts), (below, means.stack())):
        if ax.dataLim.y1 > 30 * max(typical.min(), 1):
            ax.set_yscale("log" if ax.dataLim.y0 > 0 else "symlog")
        if ax.get_yscale() != "log":
            ax.set_ylim(bottom=0)
    if not len(gaps):  # or one date would be given four years
        below.set_xlim(ends[0] - 3 * gap, ends[0] + 3 * gap)
    if is_dated:
        mark_dates(below.xaxis)
