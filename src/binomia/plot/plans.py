"""A study's power against its size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from binomia.checks import number
from binomia.errors import InputError
from binomia.plot import curves
from binomia.plot.style import INK, PALETTE, legend_above, styled
from binomia.rate_analysis import planning

_SIZES = 100  # on a curve with one look
_SIZES_WITH_LOOKS = 20


def power(
    trials: int | tuple[int, int],
    *,
    control: Any,
    treatment: Any,
    target: float | None = 0.8,
    ax: Axes | None = None,
    **design: Any,
) -> Axes:
    """The power of studies with up to `trials` in each arm, and a line at the `target`.

    `treatment` may be a list, for a curve each. The other arguments are those of `bn.power`.
    """
    treatments = list(treatment) if isinstance(treatment, list | tuple | np.ndarray) else [treatment]
    if not 1 <= len(treatments) <= len(PALETTE):
        raise InputError(f"treatment must hold from 1 to {len(PALETTE)} rates, not {len(treatments):,}")
    studies = [planning.Study(control, each, **design) for each in treatments]
    looks, full = studies[0].looks, studies[0].schedule(trials)[:, -1]
    most = full.max()
    larger = np.unique(np.linspace(looks, most, _SIZES if looks == 1 else _SIZES_WITH_LOOKS).round().astype(int))
    sizes = -(np.outer(-larger, full) // most)
    powers = [[study.by_look(size)[-1] for size in sizes.tolist()] for study in studies]

    ax = styled(ax)
    for each, heights, color in zip(treatments, powers, PALETTE, strict=False):
        label = f"{_spelt(each)} against {_spelt(control)}"
        ax.plot(larger, heights, color=color, linewidth=1.8, marker="o", markevery=[-1], clip_on=False, label=label)
    if target is not None:
        ax.axhline(number("target", target), color=INK, linestyle=":", linewidth=1.2, label=f"Target, {target:g}")
    arm = "each arm" if full[0] == full[1] else f"the {planning.ARMS[full.argmax()]} arm"
    ax.set(xlabel=f"{'Further trials' if design.get('so_far') else 'Trials'} in {arm}", xlim=(0, most), ylim=(0, 1))
    ax.set_ylabel(f"Chance that P(better) passes {studies[0].threshold:g}" + f"\nat any of {looks} looks" * (looks > 1))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    legend_above(ax, columns=2)
    return ax


def _spelt(rate: Any) -> str:
    return curves.title_of(rate) if isinstance(rate, curves.Distribution) else f"{rate:g}"
