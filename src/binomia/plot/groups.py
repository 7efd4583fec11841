"""Plots of a table of rates: an interval for each group, or a band through time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from binomia.errors import InputError, quote, unknown_name
from binomia.plot.bands import mark_dates
from binomia.plot.style import BLUE, MOST_IN_MARGIN, PALETTE, VERMILION, legend_above, name_in_margin, short, styled
from binomia.rate_analysis.pooled import Pooled
from binomia.rate_analysis.rates import RESULT_COLUMNS

_MOST_NAMED = 60
_MOST_DRAWN = 2000


def intervals(
    table: pd.DataFrame | Pooled, *, time: str | None = None, sort: bool = True, ax: Axes | None = None
) -> Axes:
    """Each group's mean and interval from what `rates` or `pool` gave, in order of the means if `sort`.

    A table through time gets a line and a band for each group. `time` names its column, if the table doesn't.
    """
    table = table.table if isinstance(table, Pooled) else table
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise InputError(f"table must be a frame that rates returned, with at least one row, not {quote(table)}")
    table = table.reset_index(drop=all(name is None for name in table.index.names))
    for column in ("mean", "low", "high", *([time] if time else [])):
        if column not in table:
            raise unknown_name("column", column, table.columns, place="table")
    keys = _keys(table)
    ends_in_time = keys and ("new_successes" in table or table[keys[-1]].dtype.kind == "M")
    time = time or table.attrs.get("time") or (keys[-1] if ends_in_time else None)
    if time and time in keys:
        return _through_time(styled(ax), table, [key for key in keys if key != time], time)
    if sort:
        table = table.sort_values("mean", ascending=False, kind="stable")
    if len(table) > _MOST_NAMED:
        return _ranked(styled(ax), table, "Groups, ranked by mean" if sort else "Groups")
    return _named(styled(ax, height=1.5 + 0.22 * len(table)), table, keys)


def _named(ax: Axes, table: pd.DataFrame, keys: list[str]) -> Axes:
    rows = np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], color=BLUE, linewidth=1.6, label=_interval(table))
    ax.plot(table["mean"], rows, "o", color=BLUE, markersize=5, label="Posterior mean")
    if "successes" in table and (size := size_column(table)) in table:
        observed = scale_of(table) * table["successes"] / table[size].where(table[size] > 0)
        label = "Observed proportion" if size == "trials" else "Observed rate"
        ax.plot(observed, rows, "|", color=VERMILION, markersize=8, markeredgewidth=1.4, label=label)
    names = zip(*(table[key].astype(str) for key in keys), strict=True)
    ax.set_yticks(rows, [_name(name) for name in names] if keys else [""] * len(rows))
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=rate_label(table), ylabel=_name(keys))
    ax.grid(axis="y", visible=False)
    legend_above(ax)
    return ax


def _ranked(ax: Axes, table: pd.DataFrame, label: str) -> Axes:
    """Too many groups to name. Of very many, an even selection looks the same as them all."""
    ranks = np.unique(np.linspace(1, len(table), _MOST_DRAWN).round().astype(int))
    shown = table.iloc[ranks - 1]
    width = np.clip(250 / len(ranks), 0.3, 1.4)
    ax.vlines(ranks, shown["low"], shown["high"], color=BLUE, alpha=0.4, linewidth=width, label=_interval(table))
    ax.plot(ranks, shown["mean"], ".", color=BLUE, markersize=3, label="Posterior mean")
    ax.set(
        xlabel=label + f" ({len(ranks):,} of {len(table):,} shown)" * (len(ranks) < len(table)),
        ylabel=rate_label(table),
    )
    legend_above(ax)
    return ax


def _through_time(ax: Axes, table: pd.DataFrame, keys: list[str], time: str) -> Axes:
    table = table.sort_values(time, kind="stable")
    series = (
        table.groupby(keys, observed=True, dropna=False)
        if keys
        else [((f"Posterior mean and {_interval(table).lower()}",), table)]
    )
    count = len(series)
    names: list[str] = []
    stride = -(-count // (_MOST_DRAWN // 10))
    for index, (name, rows) in enumerate(series):
        marker = "." if len(rows) < 30 else None
        if count <= len(PALETTE):
            ax.plot(rows[time], rows["mean"], color=PALETTE[index], marker=marker, label=f" {_name(name)}")
            ax.fill_between(rows[time], rows["low"], rows["high"], color=PALETTE[index], alpha=0.15, linewidth=0)
        elif count <= MOST_IN_MARGIN:
            ax.plot(rows[time], rows["mean"], color=PALETTE[index % len(PALETTE)], linewidth=1.2)
            names.append(", ".join(map(str, name)))
        elif index % stride == 0:
            label = f"Posterior means of {-(-count // stride):,} of {count:,} groups" if index == 0 else None
            ax.plot(rows[time], rows["mean"], color=BLUE, alpha=0.35, linewidth=0.8, label=label)
    if table[time].dtype.kind == "M":
        mark_dates(ax.xaxis)
    elif table[time].dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel=short(time), ylabel=rate_label(table))
    if names:
        ends = np.array([np.asarray(line.get_xydata())[-1] for line in ax.lines[-count:]])
        name_in_margin(ax, names, ends[:, 0], ends[:, 1], [PALETTE[at % len(PALETTE)] for at in range(count)])
        ax.set_title("Posterior means", loc="left", fontsize="medium")
        return ax
    legend_above(ax, columns=4 if all(len(label) < 14 for label in ax.get_legend_handles_labels()[1]) else 2)
    return ax


def size_column(table: pd.DataFrame) -> str:
    return "trials" if "trials" in table else "exposure"


def scale_of(table: pd.DataFrame) -> float:
    """The `per` that the table was made with."""
    return float(table["per"].iloc[0]) if len(table) and "per" in table and "per" not in _keys(table) else 1.0


def rate_label(table: pd.DataFrame) -> str:
    return "Rate" if scale_of(table) == 1 else f"Rate per {scale_of(table):,.12g}"


def _keys(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: min(table.columns.get_loc(name) for name in RESULT_COLUMNS if name in table)])


def _interval(table: pd.DataFrame) -> str:
    return f"{100 * table.attrs['mass']:.10g}% interval" if "mass" in table.attrs else "Credible interval"


def _name(parts: tuple[object, ...] | list[str]) -> str:
    return short(", ".join(map(str, parts)))
