"""The plot of a comparison between two arms."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from binomia.distributions.discrete import Discrete
from binomia.errors import InputError, quote
from binomia.plot import curves
from binomia.plot.style import BLUE, GREEN, GREY, INK, legend_above, new_figure, short
from binomia.rate_analysis.comparison import Comparison, format_chance

_BINS = 120


def comparison(
    result: Comparison, *, names: tuple[object, object] = ("Control", "Treatment"), ax: Sequence[Axes] | None = None
) -> np.ndarray:
    """The two posteriors, and beside them their difference, shaded where the treatment wins. Returns both axes."""
    if not isinstance(result, Comparison):
        raise InputError(f"result must be what compare returns, not {quote(result)}")
    panels = curves.panels_from(new_figure(9.0, 3.8).subplots(1, 2) if ax is None else ax, 2)
    control, treatment = (short(name, 20) for name in names)
    arms = [result.control, result.treatment]
    window = curves.window_for(arms)
    heights = [
        curves.draw(panels[0], arm, window, color=color, shade=arm.interval(result.mass), label=f" {name}")
        for arm, color, name in zip(arms, (GREY, BLUE), (control, treatment), strict=True)
    ]
    curves.frame(panels[0], arms, window, max(heights))
    legend_above(panels[0])
    _draw_difference(panels[1], result, control, treatment)
    return panels


def _draw_difference(ax: Axes, result: Comparison, control: str, treatment: str) -> None:
    sign = 1 if result.better == "higher" else -1
    threshold, estimate = sign * result.margin, result.difference
    wide = Comparison(result.control, result.treatment, better=result.better, margin=0, mass=max(result.mass, 0.999))
    low, high = wide.difference.low, wide.difference.high
    edges = _bin_edges(result, low, high)
    middles = (edges[1:] + edges[:-1]) / 2
    # Slopes of the exact CDF serve any pairing, with or without a density.
    heights = np.maximum(np.diff([result.difference_cdf(edge) for edge in edges]), 0) / np.diff(edges)

    by = f" by more than {result.margin:g}" if result.margin else ""
    chance = format_chance(result.prob_better)
    label = f"P({treatment} is {result.better}{by}) {chance if chance[0] in '<>' else f'= {chance}'}"
    if _are_tables(result):
        wins = sign * (middles - threshold) > 1e-6 * np.diff(edges)
        ax.stairs(heights, edges, color=GREEN, linewidth=1.5)
        ax.stairs(heights * wins, edges, color=GREEN, fill=True, alpha=0.25, label=label)
    else:
        x = np.union1d(middles, np.clip(threshold, middles[0], middles[-1]))
        y = np.interp(x, middles, heights)
        ax.plot(x, y, color=GREEN, linewidth=1.8)
        ax.fill_between(x, y, where=sign * (x - threshold) >= 0, color=GREEN, alpha=0.25, linewidth=0, label=label)
    label = f"{100 * result.mass:.10g}% interval {estimate.spelled()[1]} to {estimate.spelled()[2]}"
    ax.plot([estimate.low, estimate.high], [0, 0], color=INK, linewidth=3, clip_on=False, zorder=3, label=label)
    ax.plot(estimate.median, 0, "o", color=INK, clip_on=False, zorder=3)
    if abs(threshold - estimate.median) < 2 * (high - low):
        ax.axvline(threshold, color=INK, linestyle=":", linewidth=1)
    ax.set(xlabel=f"{treatment} \N{MINUS SIGN} {control}", ylabel="Density", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(6))
    legend_above(ax, columns=1)


def _are_tables(result: Comparison) -> bool:
    return isinstance(result.control, Discrete) and isinstance(result.treatment, Discrete)


def _bin_edges(result: Comparison, low: float, high: float) -> np.ndarray:
    """Even bins from past `low` to past `high`. Between two grids, each holds the same number of possible values."""
    step, centre = (high - low or 0.1) / _BINS, result.difference.median
    offset = step / 2
    if isinstance(result.control, Discrete) and isinstance(result.treatment, Discrete):
        gap = min(
            (np.diff(arm.values).min() for arm in (result.control, result.treatment) if arm.values.size > 1),
            default=step,
        )
        step, offset = gap * np.ceil(step / gap), gap / 2
    return centre + offset + step * np.arange((low - centre) // step - 3, (high - centre) // step + 4)
