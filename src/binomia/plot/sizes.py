"""Plots of an outbreak's size, and of what sizes in households say about transmission."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from binomia.distributions.discrete import Discrete
from binomia.exact.sizes import major_outbreak
from binomia.plot import curves
from binomia.plot.style import BLUE, INK, VERMILION, legend_above, styled

_MOST_BARS = 60
_DWARFED = 5  # how many times the major hump's height the minor one may be before it is cut short
_VISIBLE = 0.01
_UNSEEN, _FLOOR = 1e-4, 1e-12
_FEWEST_SIZES = 11


def final_size(law: Discrete, *, threshold: int | None = None, log: bool = False, ax: Axes | None = None) -> Axes:
    """The law from `bn.final_size`, with minor and major outbreaks in two colours.

    Where the spike of minor outbreaks would flatten the major hump, its top is cut off and its height is written
    beside it. With `log`, the probabilities are on a log scale instead.
    """
    major, ax = major_outbreak(law, threshold=threshold), styled(ax)
    reach = int(law.isf(_FLOOR if log else _UNSEEN)) + 2
    shown = slice(max(reach, _FEWEST_SIZES) if 3 * reach < len(law.values) else None)  # closer, if all stay small
    sizes, heights, least = law.values[shown], law.probabilities[shown], major.threshold
    parts = (
        (slice(least), BLUE, f"Minor: {100 * law.cdf(least - 1):.3g}%"),
        (slice(least, None), VERMILION, f"Major, {least:,} or more: {100 * major.probability:.3g}%"),
    )
    for part, color, name in parts:
        ax.fill_between([], [], color=color, linewidth=0, label=name)  # a part that is out of view keeps its key
        if len(sizes) <= _MOST_BARS:
            ax.bar(sizes[part], heights[part], color=color)
        else:
            ax.plot(sizes[part], heights[part], color=color, linewidth=1.5)
            ax.fill_between(sizes[part], heights[part], color=color, alpha=0.25, linewidth=0)
    if least < len(sizes):
        ax.axvline(least - 0.5, color=INK, linestyle=":", linewidth=1)
    tallest, hump = heights.max(), heights[least:].max(initial=0)
    if log:
        ax.set(yscale="log", ylim=(max(heights[heights > 0].min() / 2, _FLOOR), 2 * tallest))
    elif len(sizes) > _MOST_BARS and major.probability > _VISIBLE and heights[least - 1] < hump < tallest / _DWARFED:
        ax.set_ylim(0, 1.5 * hump)
        note = f"\N{UPWARDS ARROW} {tallest:.3g} at size {law.mode():,}"
        top = (sizes[heights > 1.5 * hump][-1], 1.5 * hump)
        label = ax.annotate(note, top, (6, -4), textcoords="offset points", color=BLUE, fontsize="small", va="top")
        label.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 1})
    else:
        ax.set_ylim(bottom=0)
    ax.set(xlabel="Number newly infected", ylabel="Probability")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    legend_above(ax, columns=2)
    return ax


def households(posterior: Discrete, *, mass: float = 0.95, ax: Axes | None = None) -> Axes:
    """The posterior from `bn.households`, with its mean and its interval of `mass`."""
    ax, window = styled(ax), curves.window_for([curves.single("posterior", posterior)])
    (low, high), mean = posterior.interval(mass), posterior.mean()
    interval, digits = curves.spell_interval(low, high, mass)
    height = curves.draw(ax, posterior, window, color=BLUE, shade=(low, high))
    ax.axvline(mean, color=INK, linestyle=":", linewidth=1.2, label=f"Mean {mean:.{digits}g}")
    ax.plot([low, high], [0, 0], color=BLUE, linewidth=5, solid_capstyle="butt", clip_on=False, label=interval)
    curves.frame(ax, [posterior], window, height)
    ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Chance that one case infects one household member", ylabel=f"Posterior {ax.get_ylabel().lower()}")
    legend_above(ax, columns=2)
    return ax
