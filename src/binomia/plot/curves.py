"""Drawing one distribution: a curve for a density, stems for a short table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from binomia.distributions.beta import Beta
from binomia.distributions.discrete import AdaptiveGrid, Discrete
from binomia.distributions.gamma import Gamma
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote
from binomia.numerals import figures
from binomia.plot.style import short, styled

Distribution = Beta | Gamma | Mixture | Discrete
Window = tuple[float, float]

_MOST_STEMS = 60
_MOST_TICK_LABELS = 30
_NARROW = 0.2  # distributions that fill less of [0, 1] than this get a closer view
_POINTS = 401


def single(name: str, distribution: object) -> Distribution:
    if not isinstance(distribution, Distribution) or distribution.shape:
        raise InputError(f"{name} must be a single Beta, Gamma, Mixture or Discrete, not {quote(distribution)}")
    return distribution


def is_table(distribution: Distribution) -> bool:
    """Whether its heights are probabilities. Those of an adaptive grid depend on its spacing, so it shows a density."""
    return isinstance(distribution, Discrete) and not isinstance(distribution, AdaptiveGrid)


def title_of(distribution: Distribution) -> str:
    if isinstance(distribution, Beta | Gamma):
        return f"{type(distribution).__name__}({figures(distribution.alpha, 6)}, {figures(distribution.beta, 6)})"
    if isinstance(distribution, Mixture):
        return f"Mixture of {len(distribution.components)} Betas"
    return f"Table of {len(distribution.values):,} values"


def spell_interval(low: float, high: float, mass: float) -> tuple[str, int]:
    """An interval's label, and the number of figures that it takes to tell its ends apart."""
    digits = 3 + (int(np.log10(high / (high - low))) if high > low else 0)
    return f"{100 * mass:.10g}% interval {figures(low, digits)} to {figures(high, digits)}", digits


def height_label(distributions: Sequence[Distribution]) -> str:
    kinds = {"probability" if is_table(each) else "density" for each in distributions}
    return " or ".join(sorted(kinds)).capitalize()


def is_of_rates(distribution: Distribution) -> bool:
    if not isinstance(distribution, Discrete):
        return True
    values = distribution.values
    return values.dtype.kind == "f" and bool(values.min() >= 0 and values.max() <= 1)


def window_for(distributions: Sequence[Distribution]) -> Window:
    """The rates to show: all of them, unless that would leave the distributions a sliver."""
    low, high = min(each.ppf(1e-3) for each in distributions), max(each.ppf(1 - 1e-3) for each in distributions)
    per_exposure = any(each.per_exposure for each in distributions)
    if not 0 < high - low < (np.inf if per_exposure else _NARROW):
        return 0.0, 1.0
    return max(0.0, low - (high - low) / 3), min(np.inf if per_exposure else 1.0, high + (high - low) / 3)


def curve(distribution: Distribution, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Points that trace the distribution, close enough together for its narrowest peak."""
    if isinstance(distribution, AdaptiveGrid):
        x = np.concatenate([np.linspace(*window, _POINTS), distribution.ppf(np.linspace(0, 1, 4 * _POINTS))])
        x = np.append(x, distribution.values[::10])
    elif isinstance(distribution, Discrete):
        values = distribution.values
        return (values if values.dtype.kind in "iuf" else np.arange(len(values))), distribution.probabilities
    else:
        parts = distribution.components if isinstance(distribution, Mixture) else [distribution]
        # The hundreds of Betas in a pooled posterior overlap, and need no points of their own.
        spans = (window, *(part.interval(0.9999) for part in (parts if len(parts) <= 20 else [distribution])))
        x = np.concatenate([np.linspace(*ends, _POINTS) for ends in spans])
    inset = (window[1] - window[0]) * 1e-4  # a density may be infinite at 0 or 1
    x = np.unique(x.clip(window[0] + inset, window[1] - inset))
    return x, distribution.pdf(x)


def draw(
    ax: Axes, distribution: Distribution, window: Window, *, color: Any, shade: Window | None = None, **style: Any
) -> float:
    """Draw the distribution, filled in between the ends of `shade`. Returns the height that shows it well."""
    x, y = curve(distribution, window)
    if is_table(distribution) and len(x) <= _MOST_STEMS:
        ax.vlines(x, 0, y, color=color, linewidth=1.2, alpha=0.7)
        ax.plot(x, y, "o", color=color, markersize=4, label=style.get("label"))
    else:
        style.setdefault("linewidth", 1.8)
        ax.plot(x, y, color=color, **style)
        if shade is not None:
            if not is_table(distribution):
                inside = np.union1d(x, np.clip(shade, x[0], x[-1]))
                x, y = inside, np.interp(inside, x, y)
            ax.fill_between(x, y, where=(shade[0] <= x) & (x <= shade[1]), color=color, alpha=0.18, linewidth=0)
    return float(y.max()) if is_table(distribution) else useful_height(x, y, window)


def useful_height(x: np.ndarray, y: np.ndarray, window: Window) -> float:
    """A density's peak, less the top of a spike at either end, which would flatten the rest."""
    if y.argmax() in (0, len(y) - 1):
        return float(min(y.max(), 1.5 * np.interp(np.linspace(*window, 51)[1:-1], x, y).max()) or y.max())
    return float(y.max())


def frame(ax: Axes, distributions: Sequence[Distribution], window: Window, height: float) -> None:
    """Label and limit the axes on which these distributions were drawn."""
    ax.set(ylim=(0, 1.08 * height or 1), ylabel=height_label(distributions))
    if all(map(is_of_rates, distributions)):
        room = 0.02 * (window[1] - window[0]) * any(map(is_table, distributions))
        label = "Rate" if any(each.per_exposure for each in distributions) else "Probability of success"
        ax.set(xlim=(window[0] - room, window[1] + room), xlabel=label)
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        ax.ticklabel_format(axis="x", useOffset=False)
    elif isinstance(distributions[0], Discrete):
        label_values(ax, distributions[0].values)


def label_values(ax: Axes, values: np.ndarray) -> None:
    """Mark the x axis with a table's values: numbers where they lie, and labels at 0, 1, 2..."""
    ax.set_xlabel("Value")
    if values.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    elif values.dtype.kind != "f":
        ticks = range(0, len(values), -(-len(values) // _MOST_TICK_LABELS))
        labels = [short(values[tick]) for tick in ticks]
        crowded = len(labels) * max(map(len, labels)) > 50
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(ticks, labels, **slant)


def panels_from(axes: Any, count: int) -> np.ndarray:
    """The given axes as a flat array, in the house style."""
    panels = np.ravel(axes)
    if len(panels) != count:
        raise InputError(f"ax must hold {count} axes for this plot, not {len(panels)}")
    return np.array([styled(panel) for panel in panels])
