"""Scenarios against their baseline."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from binomia.errors import InputError, unknown_name
from binomia.plot.bands import flag_unconverged, name_label
from binomia.plot.style import BLUE, INK, VERMILION, legend_above, short, styled
from binomia.simulation.scenarios import differences


def scenarios(
    result: xr.Dataset, outcome: str | None = None, *, baseline: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each scenario's paired difference in an outcome: its spread between runs, and its mean with that mean's error."""
    table = differences(result, baseline=baseline)
    if table.empty:
        raise InputError("scenarios() needs a baseline and at least one other scenario")
    if outcome is None:
        outcome = "epidemic_size" if "epidemic_size" in result else table["outcome"][0]
    if outcome not in result.data_vars:
        raise unknown_name("outcome", outcome, result.data_vars)
    table = table[table["outcome"] == outcome]
    rows = np.arange(len(table))
    ax = styled(ax, height=1.5 + 0.4 * len(rows))
    ax.use_sticky_edges = False
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.barh(rows, table["q95"] - table["q05"], 0.55, table["q05"], color=BLUE, alpha=0.2, label="middle 90% of runs")
    ax.barh(rows, table["q75"] - table["q25"], 0.55, table["q25"], color=BLUE, alpha=0.4, label="middle 50%")
    ax.errorbar(
        table["difference"],
        rows,
        xerr=2 * table["se"],
        fmt="o",
        markersize=4,
        color=VERMILION,
        label="mean \N{PLUS-MINUS SIGN} 2 se",
    )
    ax.set_yticks(rows, list(map(short, table["scenario"])))
    base = result["scenario"][0].item() if baseline is None else baseline
    ax.set(xlabel=f"{name_label(outcome)}: scenario minus {short(base)}", ylim=(len(rows) - 0.4, -0.6))
    ax.locator_params(axis="x", nbins=6)  # more would run together, at six figures and a sign
    ax.grid(False, axis="y")
    legend_above(ax)
    flag_unconverged(ax, result.attrs)
    return ax
