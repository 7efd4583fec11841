"""A funnel plot: each group's observed rate against its size, inside the limits that chance alone would keep to."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy import stats

from binomia.arrays import Floats
from binomia.checks import number
from binomia.errors import InputError, quote
from binomia.plot.groups import rate_label, scale_of, size_column
from binomia.plot.style import BLUE, GREY, INK, MOST_IN_MARGIN, VERMILION, legend_above, name_in_margin, styled
from binomia.rate_analysis.pooled import Pooled

_LIMITS = {0.95: ":", 0.998: "--"}
_CROWD = 300


def funnel(table: pd.DataFrame | Pooled, *, target: float | None = None, ax: Axes | None = None) -> Axes:
    """The groups of a table that `rates` or `pool` made, with 95% and 99.8% limits. Those outside both are named.

    The limits surround `target`, in the table's units. By default that is the table's own target, or else the overall
    rate. They are the binomial's, or with exposure the Poisson's, interpolated between counts.
    """
    table = table.table if isinstance(table, Pooled) else table
    if not isinstance(table, pd.DataFrame) or "successes" not in table or size_column(table) not in table:
        raise InputError(f"table must be a frame that rates returned, not {quote(table)}")
    if "new_successes" in table:
        raise InputError("a funnel needs one row for each group, so call rates without time")
    size, per = size_column(table), scale_of(table)
    target = table.attrs.get("target") if target is None else number("target", target)
    table = table[table[size] > 0].reset_index(drop=all(name is None for name in table.index.names))
    if table.empty:
        raise InputError(f"no group has any {size}, so there is nothing to draw")
    k, n = table["successes"].to_numpy(float), table[size].to_numpy(float)
    centre = k.sum() / n.sum() if target is None else target / per
    if centre < 0 or (size == "trials" and centre > 1):
        raise InputError(f"target must be a possible rate, not {quote(target)}")

    def limits(sizes: Floats, mass: float) -> list[Floats]:
        law = stats.binom(sizes, centre) if size == "trials" else stats.poisson(sizes * centre)
        ceiling = 1 if size == "trials" else np.inf
        return [(_mid_quantile(law, q) / sizes).clip(0, ceiling) for q in ((1 - mass) / 2, (1 + mass) / 2)]

    ax = styled(ax, width=7.2)
    sizes = np.geomspace(n.min() / 1.3, n.max() * 1.3, 300)
    sizes = np.unique(np.ceil(sizes)) if size == "trials" else sizes
    ax.axhline(per * centre, color=INK, linewidth=1, label="Overall rate" if target is None else "Target")
    for mass, style in _LIMITS.items():
        lines = ax.plot(
            sizes,
            per * np.transpose(limits(sizes, mass)),
            style,
            color=GREY if len(k) < _CROWD else INK,
            linewidth=1.1,
            zorder=3,
        )
        lines[0].set_label(f"{100 * mass:g}% limits")
    low, high = limits(n, max(_LIMITS))
    is_out = (k / n < low) | (k / n > high)
    dot: dict[str, Any] = {"markersize": 4.5 if len(k) < _CROWD else 2, "rasterized": len(k) > 10 * _CROWD}
    ax.plot(n[~is_out], per * (k / n)[~is_out], "o", color=BLUE, **dot)
    if count := is_out.sum():
        label = f"{count:,} outside both" + f" ({MOST_IN_MARGIN} named)" * int(count > MOST_IN_MARGIN)
        ax.plot(n[is_out], per * (k / n)[is_out], "D", color=VERMILION, label=label, **dot)
    ax.set(xlabel=size.capitalize(), ylabel=f"Observed {rate_label(table).lower()}")
    if n.max() > 30 * n.min():
        ax.set_xscale("log")
        ax.xaxis.set(major_locator=LogLocator(), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
    furthest = np.argsort(-np.abs(k - n * centre) / np.sqrt(n), kind="stable")
    named = furthest[is_out[furthest]][:MOST_IN_MARGIN]
    keys = table.iloc[named, : list(table.columns).index("successes")]
    names = [", ".join(map(str, key)) for key in keys.to_numpy(object)]
    name_in_margin(ax, names, n[named], per * (k / n)[named], [VERMILION] * len(named))
    legend_above(ax, columns=4)
    return ax


def _mid_quantile(law: Any, q: float) -> Floats:
    """The quantile, once each count's probability is spread over half a unit on either side of it."""
    count = law.ppf(q)
    return count + 0.5 - (law.cdf(count) - q) / np.maximum(law.pmf(count), 1e-300)
