"""Runs through time, as the commands show them."""

import itertools
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from binomia.cli.output import show
from binomia.models.dating import in_units
from binomia.simulation.showing import curves, is_count, tabular

_TIMES_SHOWN = 20
_GROUPS_SHOWN = 6


def show_runs(result: xr.Dataset, out: Path | None, *, with_flows: bool, first: int = 0) -> None:
    """Every run, or for a terminal a summary from the `first` time on."""
    title, summary = f"Median (5% to 95%) of {result.sizes['run']:,} runs, with seed {result.attrs['seed']}", None
    if sys.stdout.isatty():
        shown = result.filter_by_attrs(role=lambda role: with_flows or role != "flow")
        summary = _summary(shown.isel(time=slice(first, None)))
        if any(not is_count(each) and math.prod(each.shape[2:]) > _GROUPS_SHOWN for each in shown.values()):
            title += f"\nValues that can't be added up are shown for their first {_GROUPS_SHOWN} groups"
        if shown.filter_by_attrs(role="flow") and shown.sizes["time"] > 2:
            title += f"\n{_flows_interval(result)}"
    show(tabular(result), out, terminal=summary, dataset=result, title=title)


def _flows_interval(result: xr.Dataset) -> str:
    *gaps, last = np.diff(result["time"])
    if not np.allclose(gaps, gaps[0]):
        return "A flow counts from the time before, even if that has no row here"
    usual, final = (in_units(gap, result.attrs.get("time_unit")) for gap in (gaps[0], last))
    return f"A flow counts the {usual} up to its row" + f", or the {final} up to the last" * (usual != final)


def _summary(result: xr.Dataset) -> pd.DataFrame:
    last = result.sizes["time"] - 1
    shown = result.isel(time=[*range(0, last, -(-last // _TIMES_SHOWN) or 1), last])
    table = {name: list(shown[name].to_numpy()) for name in ("time", "date") if name in shown["time"].coords}
    for variable in shown.values():
        for name, values in itertools.islice(curves(variable).items(), _GROUPS_SHOWN):
            quantiles = np.quantile(values.to_numpy(), [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")
            table[name] = [spelt_interval(*each) for each in quantiles.T]
    return pd.DataFrame(table)


def spelt_interval(median: float, low: float, high: float) -> str:
    return "" if np.isnan(median) else f"{_spelt(median)} ({_spelt(low)} to {_spelt(high)})"


def _spelt(value: float) -> str:
    return f"{value + 0:.0f}" if 100 <= abs(value) < 1e16 else f"{value + 0:.3g}"
