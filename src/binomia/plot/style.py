"""The look that all plots share. It is set on each figure and axes, never on matplotlib's global settings."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from binomia.arrays import Floats

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#8C8C8C"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
COLOUR_MAP = "viridis"
MOST_IN_MARGIN = 15


def new_figure(width: float = 6.4, height: float = 4.0) -> Figure:
    return pyplot.figure(figsize=(width, height), layout="constrained")


def styled(ax: Axes | None = None, **size: Any) -> Axes:
    """`ax`, or the axes of a new figure, in the house style."""
    ax = ax or new_figure(**size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#E6E6E6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def literal(text: object) -> str:
    """A user's text as a label, which matplotlib won't read as mathematics, and which can't break an SVG."""
    spelt = (c if c.isprintable() or c in "\n\N{NO-BREAK SPACE}" else repr(c)[1:-1] for c in str(text))
    return "".join(spelt).replace("$", r"\$")


def short(label: object, length: int = 32) -> str:
    """A user's label on one line, cut to a length that leaves room for the plot."""
    text = " ".join(str(label).split())
    return literal(text if len(text) <= length else f"{text[: length - 1]}\N{HORIZONTAL ELLIPSIS}")


def legend_above(ax: Axes, *, columns: int = 3, **entries: Any) -> None:
    """A legend above the axes, where it can hide nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        **entries,
    )


def name_in_margin(ax: Axes, names: list[str], x: Floats, y: Floats, colors: list[str]) -> None:
    """Names to the right of the axes, as near to their points' heights as they can be without touching."""
    (bottom, top), order = ax.get_ylim(), np.argsort(y)
    room = np.arange(len(y)) / (MOST_IN_MARGIN + 3)
    heights = np.maximum.accumulate((y[order] - bottom) / (top - bottom) - room)
    leader = {"arrowstyle": "-", "alpha": 0.35, "linewidth": 0.6, "relpos": (0, 0.5)}
    for at, height in zip(order, np.minimum(heights, 0.98 - room.max(initial=0)) + room, strict=True):
        if names[at]:
            place: dict[str, Any] = {"xytext": (1.02, height), "textcoords": "axes fraction", "va": "center"}
            ax.annotate(
                short(names[at], 24),
                (x[at], y[at]),
                **place,
                fontsize="small",
                arrowprops=leader | {"color": colors[at]},
            )
