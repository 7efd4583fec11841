"""A comparison's verdict, as it developed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from binomia.errors import InputError
from binomia.plot import curves
from binomia.plot.bands import mark_dates
from binomia.plot.style import INK, PALETTE, legend_above, new_figure, short


def verdicts(table: pd.DataFrame, *, ax: Sequence[Axes] | None = None) -> np.ndarray:
    """Each arm's chance of being better through time, over its difference from the control. Returns both axes.

    `table` is what `compare_rates` gives with `time`.
    """
    keys = list(table.columns[: table.columns.get_loc("control")]) if "control" in getattr(table, "columns", ()) else []
    if not keys or "prob_better" not in table or table.empty or table[keys[-1]].dtype.kind not in "iufM":
        raise InputError("table must be what compare_rates returns when it is given time")
    *strata, time = keys
    series = table.groupby([*strata, "treatment"], observed=True, dropna=False)
    panels = curves.panels_from(new_figure(6.4, 5.2).subplots(2, sharex=True) if ax is None else ax, 2)
    chance, difference = panels
    is_few = len(series) <= len(PALETTE)
    for index, (name, rows) in enumerate(series):
        color = PALETTE[index if is_few else 0]
        style = {"color": color, "marker": "." if len(rows) < 30 else None, "alpha": 1 if is_few else 0.4}
        label = f" {short(', '.join(map(str, name)))}"
        chance.plot(rows[time], rows["prob_better"], label=label, clip_on=False, **style)
        difference.plot(rows[time], rows["difference_median"], **style)
        if is_few:
            ends = rows["difference_low"], rows["difference_high"]
            difference.fill_between(rows[time], *ends, color=color, alpha=0.15, linewidth=0)
    control, better, margin = table[["control", "better", "margin"]].iloc[0]
    by = f",\nby over {margin:g}" * bool(margin)
    chance.set(ylim=(0, 1), ylabel=f"P({better} than {short(control, 16)}{by})")
    difference.axhline(margin if better == "higher" else -margin, color=INK, linestyle=":", linewidth=1)
    difference.set(xlabel=short(time), ylabel=f"Difference from {short(control, 16)},\nmedian and interval")
    if table[time].dtype.kind == "M":
        mark_dates(difference.xaxis)
    elif table[time].dtype.kind in "iu":
        difference.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    if is_few:
        legend_above(chance)
    return panels
