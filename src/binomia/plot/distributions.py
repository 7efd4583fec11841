"""Plots of distributions, and of how data change them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from binomia.checks import number
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.gamma import Gamma
from binomia.errors import InputError, quote
from binomia.numerals import figures
from binomia.plot import curves
from binomia.plot.curves import Distribution
from binomia.plot.groups import intervals
from binomia.plot.style import BLUE, COLOUR_MAP, GREY, INK, PALETTE, VERMILION, legend_above, new_figure, short, styled

_MOST_PANELS = 12
_MOST_RIDGES = 30
_RIDGE_HEIGHT = 1.6  # in rows
_CONFLICT = 2.5  # standard deviations; no data are this far from a flat prior
_MOST_IN_LEGEND = 8
_MOST_CURVES = 60
_EARLY_TO_LATE = ListedColormap(colormaps[COLOUR_MAP](np.linspace(0.85, 0, 256)))


def densities(
    dists: Distribution | Iterable[Distribution] | Mapping[Any, Distribution],
    *,
    overlay: bool = False,
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """Each distribution in a panel of its own, titled by its parameters or, in a dict, by its key.

    They share one panel with `overlay`, or if `ax` is a single axes. More than 12 share one as ridges, and more than 30
    as intervals. Returns that axes, or else an array of them.
    """
    titles, listed = _titled(dists)
    if len(listed) > _MOST_PANELS and (ax is None or isinstance(ax, Axes)) and all(map(curves.is_of_rates, listed)):
        if len(listed) <= _MOST_RIDGES and not any(map(curves.is_table, listed)):
            return _ridges(styled(ax, height=1.2 + 0.26 * len(listed)), titles, listed)
        table = pd.DataFrame(
            [
                (title.replace(r"\$", "$"), each.mean(), *each.interval())
                for title, each in zip(titles, listed, strict=True)
            ],
            columns=["", "mean", "low", "high"],
        )
        table.attrs["mass"] = 0.95
        return intervals(table, ax=ax)
    if isinstance(ax, Axes) or (ax is None and (overlay or not 1 < len(listed) <= _MOST_PANELS)):
        return _overlay(styled(ax), titles, listed)
    columns = 2 if len(listed) in (2, 4) else 3
    rows = math.ceil(len(listed) / columns)
    if ax is None:
        figure = new_figure(3.2 * columns, 2.4 * rows)
        ax = [figure.add_subplot(rows, columns, index + 1) for index in range(len(listed))]
    panels = curves.panels_from(ax, len(listed))
    for panel, title, distribution in zip(panels, titles, listed, strict=True):
        _overlay(panel, [title], [distribution])
    return panels


def update(
    prior: Distribution,
    successes: int,
    trials: int,
    *,
    mass: float = 0.95,
    stacked: bool | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """The prior, the likelihood and the posterior, with the posterior's interval and the sample proportion.

    A table's are `stacked` in three panels, with the modes marked; a density's share one. Returns the axes.
    """
    posterior = curves.single("the posterior", curves.single("prior", prior).update(successes, trials))
    likelihood = _likelihood(prior, successes, trials)
    low, high = posterior.interval(mass)
    interval, digits = curves.spell_interval(low, high, mass)
    data = _counts(prior, successes, trials)
    close_up = [posterior, likelihood] if likelihood.std() < 5 * posterior.std() else [posterior]
    window = curves.window_for([prior, posterior, likelihood] if _conflicts(prior, likelihood) else close_up)
    if stacked is None:
        stacked = isinstance(prior, Discrete) if ax is None else not isinstance(ax, Axes)

    if stacked:
        panels = curves.panels_from(new_figure(6.4, 6.4).subplots(3, sharex=True) if ax is None else ax, 3)
        layers = [
            (prior, GREY, None, "Prior"),
            (likelihood, VERMILION, None, f"Likelihood of {data}"),
            (posterior, BLUE, (low, high), "Posterior"),
        ]
        for panel, (distribution, color, shade, title) in zip(panels, layers, strict=True):
            height = curves.draw(panel, distribution, window, color=color, shade=shade)
            curves.frame(panel, [distribution], window, height)
            if not _is_flat(distribution):
                mode = distribution.mode()
                panel.axvline(mode, color=INK, linestyle=":", linewidth=1)
                title += f", mode {figures(mode, digits)}"
            panel.set_title(title if shade is None else f"{title}; {interval}", loc="left", fontsize="medium")
        panels[2].plot([low, high], [0, 0], color=BLUE, linewidth=5, solid_capstyle="butt", clip_on=False, zorder=3)
        panels[0].set_xlabel("")
        panels[1].set(xlabel="", ylabel="Scaled likelihood")
        return panels

    (panel,) = curves.panels_from([styled()] if ax is None else ax, 1)
    named = [_shapes(each, " ") for each in (prior, posterior)]
    heights = [curves.draw(panel, prior, window, color=GREY, label=f"Prior{named[0]}")]
    heights.append(curves.draw(panel, posterior, window, color=BLUE, shade=(low, high), label=f"Posterior{named[1]}"))
    x, y = curves.curve(likelihood, window)
    if curves.is_table(prior):  # densities have no scale in common with probabilities
        y = y * heights[1] / (y.max() or 1)
    panel.plot(x, y, color=VERMILION, linewidth=1.3, linestyle="--", label="Likelihood, scaled")
    if trials:
        proportion = successes / trials
        panel.axvline(
            proportion, color=INK, linestyle=":", linewidth=1.2, label=f"{data} = {figures(proportion, digits)}"
        )
    panel.fill_between([], [], color=BLUE, alpha=0.18, linewidth=0, label=interval)
    curves.frame(panel, [prior], window, max(*heights, y.max()))
    legend_above(panel, columns=2)
    return panel


def history(
    prior: Distribution, batches: Iterable[tuple[int, int]], *, truth: float | None = None, ax: Axes | None = None
) -> Axes:
    """The posterior after each batch of (successes, trials), with a dashed line at the `truth` if that is known."""
    stages, totals = [curves.single("prior", prior)], [(0, 0)]
    for index, pair in enumerate(batches):
        if np.shape(pair) != (2,):
            raise InputError(f"batches[{index}] must be a pair (successes, trials), not {quote(pair)}")
        stages.append(stages[-1].update(*pair))
        totals.append((totals[-1][0] + int(pair[0]), totals[-1][1] + pair[1]))
    count = len(stages) - 1
    drawn = np.unique(np.linspace(1, count, min(count, _MOST_CURVES)).round().astype(int))
    shown = [stages[batch] for batch in drawn]
    if not count or _conflicts(prior, _likelihood(prior, *totals[-1])):
        shown.append(prior)
    ax, window = styled(ax), curves.window_for(shown)
    heights = [curves.draw(ax, prior, window, color=GREY, label=f"Prior{_shapes(prior, ': ')}")]
    shades = ScalarMappable(Normalize(min(1, count - 1), count), _EARLY_TO_LATE)
    for batch in drawn:
        is_named = count <= _MOST_IN_LEGEND or batch == count
        label = (
            f"To batch {batch:,}: {_counts(prior, *totals[batch])}{_shapes(stages[batch], ', ')}" if is_named else None
        )
        width = 2.2 if batch == count else 1.3
        heights.append(
            curves.draw(ax, stages[batch], window, color=shades.to_rgba(batch), label=label, linewidth=width)
        )
    if truth is not None:
        truth = number("truth", truth)
        ax.axvline(truth, color=VERMILION, linestyle="--", linewidth=1.3, label=f"Truth, {truth:g}")
    if count > _MOST_IN_LEGEND:
        ax.figure.colorbar(shades, ax=ax, label="Batches seen", ticks=MaxNLocator(integer=True))
    curves.frame(ax, [prior, *shown], window, max(heights))
    legend_above(ax, columns=2 if totals[-1][1] < 1000 else 1)
    return ax


def _likelihood(prior: Distribution, successes: int, trials: float) -> Beta | Gamma:
    """The likelihood, scaled to be a density."""
    if isinstance(prior, Gamma):
        return Gamma(1 + successes, trials) if trials else prior
    return Beta(1, 1).update(successes, trials)


def _conflicts(prior: Distribution, likelihood: Distribution) -> bool:
    return abs(prior.mean() - likelihood.mean()) > _CONFLICT * math.hypot(prior.std(), likelihood.std())


def _counts(prior: Distribution, successes: int, trials: float) -> str:
    return f"{int(successes):,} {'in' if prior.per_exposure else 'of'} {trials:,.13g}"


def _shapes(distribution: Distribution, before: str) -> str:
    return before + curves.title_of(distribution) if isinstance(distribution, Beta | Gamma) else ""


def _ridges(ax: Axes, titles: list[str], listed: list[Distribution]) -> Axes:
    """A row for each density, from the top down, all of one height."""
    window, rows = curves.window_for(listed), np.arange(len(listed))[::-1]
    for row, each in zip(rows, listed, strict=True):
        x, y = curves.curve(each, window)
        y = row + _RIDGE_HEIGHT * np.minimum(y / (curves.useful_height(x, y, window) or 1), 1)
        ax.fill_between(x, row, y, facecolor="#CCE3F0", edgecolor=BLUE, linewidth=1)
    curves.frame(ax, listed, window, len(listed))
    ax.set_yticks(rows, titles)
    ax.set(ylim=(-0.2, len(listed) - 0.8 + _RIDGE_HEIGHT), ylabel="")
    return ax


def _titled(dists: Any) -> tuple[list[str], list[Distribution]]:
    if isinstance(dists, Beta | Gamma):
        dists = [type(dists)(alpha, beta) for alpha, beta in np.broadcast(dists.alpha, dists.beta)]
    given = dists.values() if isinstance(dists, Mapping) else dists if isinstance(dists, Iterable) else [dists]
    listed = [curves.single("each of dists", each) for each in given]
    if not listed:
        raise InputError("dists must hold at least one distribution")
    return list(map(short, dists) if isinstance(dists, Mapping) else map(curves.title_of, listed)), listed


def _overlay(ax: Axes, titles: list[str], listed: list[Distribution]) -> Axes:
    window = curves.window_for(listed) if all(map(curves.is_of_rates, listed)) else (0.0, 1.0)
    styles: list[dict[str, Any]]
    if len(listed) == 1:
        styles = [{"color": BLUE, "shade": (-math.inf, math.inf)}]
    elif len(listed) <= _MOST_PANELS:
        styles = [{"color": color, "linestyle": dashes} for dashes in ("-", "--") for color in PALETTE]
    else:
        styles = [{"color": BLUE, "linewidth": 0.8, "alpha": 0.35}] * len(listed)
    heights = [
        curves.draw(ax, each, window, label=f" {title}", **style)  # the space keeps a name like _x in the legend
        for each, title, style in zip(listed, titles, styles, strict=False)
    ]
    curves.frame(ax, listed, window, max(heights))
    if 1 < len(listed) <= _MOST_PANELS:
        legend_above(ax)
    else:
        ax.set_title(titles[0] if len(listed) == 1 else f"{len(listed):,} distributions", fontsize="medium")
    return ax


def _is_flat(distribution: Distribution) -> bool:
    heights = curves.curve(distribution, (0.0, 1.0))[1]
    return bool(np.allclose(heights, heights[0], atol=0))
