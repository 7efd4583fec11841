"""A small panel for each unit of a fit."""

import math
from typing import Any

from matplotlib.axes import Axes

from binomia.plot.bands import mark_dates
from binomia.plot.style import new_figure, short, styled


def small_multiples(number: int, *, sharey: bool = False) -> list[Axes]:
    across = math.ceil(math.sqrt(number * 0.7))
    down = -(-number // across)
    figure, axes = new_figure(max(3.2 * across, 6.4), 0.6 + 2.2 * down), list[Axes]()
    for at in range(number):
        axes.append(styled(figure.add_subplot(down, across, at + 1, sharey=axes[0] if axes and sharey else None)))
    return axes


def as_one_of_many(ax: Axes, label: Any, *, is_dated: bool) -> None:
    """Title a panel that was drawn to stand alone, and take off what the others would repeat."""
    if legend := ax.get_legend():
        legend.remove()
    ax.set_title(short(label), loc="left", fontsize="medium")
    if is_dated:
        mark_dates(ax.xaxis, 5)
        ax.set_xlabel("")
