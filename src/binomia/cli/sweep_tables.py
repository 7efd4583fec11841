"""The tables of the `sweep` command: its design, and its result."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from binomia.cli.model_options import moment
from binomia.cli.output import show
from binomia.simulation.grid import POINT
from binomia.simulation.statistics import percent
from binomia.tables.reading import Table, open_table


def read_design(file: str, reading: dict[str, Any]) -> tuple[Table, list[str]]:
    """The design, and the names that will label its cells."""
    design = open_table(file, totals="keep", **reading)
    return design, [POINT, *(name for name in design.columns if name != POINT)]


def show_sweep(result: xr.Dataset, names: list[str], until: str | None, out: Path | None) -> None:
    overview = _overview(result, names) if sys.stdout.isatty() else None
    show(_long_table(result, names), out, terminal=overview, dataset=result, title=_title(result, until))


def _cells(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    columns = {name: result[name].broadcast_like(result["still_running"]).to_numpy().ravel() for name in names}
    return pd.DataFrame(columns, range(result["still_running"].size))


def _long_table(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    """The varied names, `outcome`, then the statistics."""
    cells, outcomes = _cells(result, names), list(result.data_vars)
    labels = {name: cells[name].to_numpy().repeat(len(outcomes)) for name in names}
    labels["outcome"] = pd.Categorical.from_codes(np.tile(np.arange(len(outcomes)), len(cells)), outcomes)
    statistics = {
        statistic: np.stack([result[outcome].data[..., k] for outcome in outcomes], axis=-1).ravel()
        for k, statistic in enumerate(result.indexes["statistic"])
    }
    return pd.DataFrame(labels | statistics, copy=False)


def _overview(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    """For a terminal: each cell's means, or all the statistics if there is one outcome or one cell."""
    running = result["still_running"].to_numpy().ravel()
    if _shows_means(result):
        table = _cells(result, names).assign(**{str(o): result[o].data[..., 0].ravel() for o in result.data_vars})
    else:
        table = _long_table(result, names)
    if not running.any():
        return table
    shares, which = np.unique(np.broadcast_to(running, len(table)), return_inverse=True)
    return table.assign(
        **{"still going": np.array([percent(share) if share else "" for share in shares], dtype=object)[which]}
    )


def _shows_means(result: xr.Dataset) -> bool:
    return len(result.data_vars) > 1 and result["still_running"].size > 1


def _title(result: xr.Dataset, until: str | None) -> str:
    facts = result.attrs
    source = f"{facts['runs']:,} runs a cell, with seed {facts['seed']}" if "runs" in facts else "the exact law"
    until = until or facts.get("until")  # which a checkpoint may have supplied
    when = "at the epidemic's end" if until is None else f"at {moment(until)}"
    return f"{'Means' if _shows_means(result) else 'Statistics'} {when}, from {source}"
