"""A median with its central bands, which is how every plot shows the spread between runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.plot.style import GREY, ORANGE, VERMILION, literal

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_DAYS = 2  # their place among a date formatter's levels
_OPACITY = 0.17


def band_quantiles(runs: ArrayLike) -> Floats:
    """`np.quantile(runs, LEVELS, axis=0)`, by a sort, which is several times as fast as its partition."""
    ordered = np.array(np.moveaxis(np.asarray(runs), 0, -1), order="C")
    ordered.sort()
    below, share = np.divmod(np.multiply(LEVELS, ordered.shape[-1] - 1), 1)
    low, high = (ordered[..., at.astype(int)].astype(float) for at in (below, below + (share > 0)))
    with np.errstate(invalid="ignore"):
        return np.moveaxis(np.where(np.isnan(ordered[..., -1:]), np.nan, low + share * (high - low)), -1, 0)


def draw_bands(ax: Axes, x: ArrayLike, quantiles: ArrayLike, *, color: Any, **line: Any) -> Line2D:
    """Draw quantiles[level, x], which are at LEVELS, and return the median's line."""
    q05, q25, median, q75, q95 = np.asarray(quantiles)
    for low, high in ((q05, q95), (q25, q75)):
        ax.fill_between(x, low, high, color=color, alpha=_OPACITY, linewidth=0)
    line.setdefault("linewidth", 1.8)
    return ax.plot(x, median, color=color, **line)[0]


def band_key(color: Any = GREY) -> list[Artist]:
    """Legend entries that explain the bands."""
    return [
        Line2D([], [], color=color, linewidth=1.8, label="median"),
        Patch(color=color, alpha=1 - (1 - _OPACITY) ** 2, linewidth=0, label="middle 50%"),
        Patch(color=color, alpha=_OPACITY, linewidth=0, label="middle 90%"),
    ]


def forecast_key() -> Line2D:
    return Line2D([], [], color=ORANGE, linewidth=1.8, label="forecast")


def flag_unconverged(ax: Axes, attributes: Mapping[Any, Any]) -> None:
    if "warning" in attributes:
        note = "From a fit that did NOT CONVERGE"
        ax.text(0.5, 0.98, note, color=VERMILION, ha="center", va="top", transform=ax.transAxes)


class _DateLocator(dates.AutoDateLocator):
    """Leaves out a month's last tick where it would run into the next month's first."""

    def __call__(self) -> Any:
        gaps = np.diff(ticks := np.asarray(super().__call__()), append=np.inf)
        return ticks[gaps > 0.6 * gaps[:-1].max(initial=0)]


def mark_dates(axis: Axis, most: int = 8) -> None:
    axis.set_major_locator(locator := _DateLocator(maxticks=most, minticks=3 if most > 5 else 2))
    formatter = dates.ConciseDateFormatter(locator)
    # By default, days have no month, and the corner names only the last one's, which misdates all before it.
    formatter.formats[_DAYS] = formatter.zero_formats[_DAYS] = "%d %b"
    formatter.offset_formats[_DAYS] = "%Y"
    axis.set_major_formatter(formatter)


def time_label(unit: str | None) -> str:
    return f"Time ({literal(unit.removesuffix('s'))}s)" if unit else "Time"


def name_label(name: object) -> str:
    """An outcome's name as an axis shows it: never_infected is Never infected."""
    words = literal(name).replace("_", " ").strip()
    return words[:1].upper() + words[1:]
