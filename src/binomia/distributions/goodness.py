"""Whether samples could have come from a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from binomia.arrays import Floats
from binomia.distributions import tails
from binomia.distributions.arrays import elementwise
from binomia.distributions.support import is_numeric

if TYPE_CHECKING:
    import pandas as pd

_LEAST_EXPECTED = 5.0  # the usual condition for Pearson's statistic to follow the chi-square law


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Observed beside expected counts, for the table's values and then any others that were sampled.

    `statistic` and `dof` are those of Pearson's test on the pooled cells. `impossible` counts the samples of
    probability zero, any one of which makes `pvalue` 0.
    """

    values: NDArray[Any]
    observed: NDArray[np.int64]
    expected: Floats
    statistic: float
    dof: int
    impossible: int
    pvalue: float

    @property
    def size(self) -> int:
        """The number of samples."""
        return int(self.observed.sum())

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row per value: `observed` and `expected` counts, then the same as a `frequency` and a `probability`."""
        import pandas as pd

        counts = {"value": self.values, "observed": self.observed, "expected": self.expected}
        return pd.DataFrame(counts | {"frequency": self.observed / self.size, "probability": self.expected / self.size})

    def summary(self) -> str:
        """The result in one line."""
        if self.impossible:
            return f"{self.impossible:,} of {self.size:,} samples are impossible under the table: p = 0"
        pearson = f" (chi-square {self.statistic:.4g}, {self.dof:,} df)" if self.dof else ""
        return f"Goodness of fit of {self.size:,} samples: p = {self.pvalue:.3g}{pearson}"

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.table.to_string(index=False, max_rows=20)}"

    def _repr_html_(self) -> str:
        return f"<p>{self.summary()}</p>{self.table.to_html(index=False, max_rows=20)}"


def check_counts(
    values: NDArray[Any],
    log_probabilities: Floats,
    observed: NDArray[np.int64],
    strays: NDArray[Any],
    stray_counts: NDArray[np.intp],
) -> Check:
    """Test the `observed` count of each value. `strays` are sampled values that the table lacks."""
    possible = log_probabilities > -np.inf
    impossible = int(observed[~possible].sum() + stray_counts.sum())
    expected = np.exp(log_probabilities) * (observed.sum() + stray_counts.sum())
    statistic, dof, pvalue = (np.inf, 0, 0.0) if impossible else _test(observed[possible], expected[possible])
    if strays.size:
        kind = None if is_numeric(values) else object
        values = np.concatenate([values, strays], dtype=kind)
        observed, expected = np.append(observed, stray_counts), np.append(expected, np.zeros(strays.size))
    return Check(values, observed, expected, statistic, dof, impossible, pvalue)


def _test(observed: NDArray[np.int64], expected: Floats) -> tuple[float, int, float]:
    """Pearson's test on the cells, and an exact test on the values too rare to fill one.

    Folding those into a large cell would hide even a hundredfold excess of them. Given their total, the two tests are
    independent, so Sidak's rule combines them.
    """
    cells = _pool(expected)
    (rare, *counts), (rare_mean, *means) = np.bincount(cells, observed), np.bincount(cells, expected)
    size, dof = float(observed.sum()), max(len(counts) - 1, 0)
    statistic, pvalues = 0.0, []
    if dof and rare < size:
        scaled = np.array(means) * ((size - rare) / np.sum(means))
        statistic = float(((counts - scaled) ** 2 / scaled).sum())
        pvalues.append(special.chdtrc(dof, statistic))
    if not cells.all():
        at_least = float(elementwise(tails.cdf, rare, size - rare + 1, rare_mean / size)) if rare else 1.0
        at_most = float(elementwise(tails.sf, rare + 1, size - rare, rare_mean / size)) if rare < size else 1.0
        pvalues.append(min(1.0, 2 * at_least, 2 * at_most))
    least = min(pvalues, default=1.0)
    return statistic, dof, float(least * (2 - least) if len(pvalues) == 2 else least)


def _pool(expected: Floats) -> NDArray[np.intp]:
    """Each value's cell, from 1 up, or 0 for rare values left over. Rare values pool with the next rare ones."""
    cells = np.zeros(expected.size, dtype=np.intp)
    common = expected >= _LEAST_EXPECTED * (1 - 1e-12)
    count = int(common.sum())
    cells[common] = np.arange(1, count + 1)
    pooled, filled = [], 0.0
    for mean in expected[~common].tolist():
        pooled.append(count + 1)
        filled += mean
        if filled >= _LEAST_EXPECTED:
            count, filled = count + 1, 0.0
    cells[~common] = pooled
    cells[cells > count] = 0
    if count < 2:  # too few samples for Pearson's test: set the less likely half against the rest
        order = np.argsort(expected, kind="stable")
        cells[order] = np.cumsum(expected[order]) > expected.sum() / 2 * (1 + 1e-12)
    return cells
