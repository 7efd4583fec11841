"""The statistics that summarise an outcome over runs."""

import numpy as np

from binomia.arrays import Floats

STATISTICS = ("mean", "se", "sd", "q05", "q25", "q50", "q75", "q95")
COLUMNS = len(STATISTICS) + 1  # the last is the share of runs left out
_PERCENTS = np.array([5, 25, 50, 75, 95])
LEVELS = _PERCENTS / 100


def summarise(values: Floats) -> Floats:
    """The STATISTICS of each row of values[row, run], which is overwritten, then its share of NaN, left out.

    Each row is sorted first, so the order in which its runs arrived can't change even a rounding.
    """
    values.sort()
    rows, runs = values.shape
    summary = np.empty((rows, COLUMNS))
    missing = np.isnan(values) if np.isnan(values[:, -1]).any() else None  # NaN sorts last
    counts = np.full((rows, 1), runs) if missing is None else runs - missing.sum(axis=1, keepdims=True)
    places, hundredths = np.divmod(_PERCENTS * np.maximum(counts[: 1 if missing is None else rows] - 1, 0), 100)
    below, above = (np.take_along_axis(values, at, axis=1) for at in (places, places + (hundredths > 0)))

    def row_sums() -> Floats:
        if missing is not None:
            values[missing] = 0
        return values.sum(axis=1, keepdims=True)

    with np.errstate(all="ignore"):
        summary[:, 3:-1] = np.where(below == above, below, below + (above - below) * hundredths / 100)
        summary[:, :1] = mean = row_sums() / counts
        values -= mean
        values *= values
        summary[:, 2:3] = sd = np.sqrt(row_sums() / np.maximum(counts - 1, 0))
        summary[:, 1:2] = sd / np.sqrt(counts)
    summary[:, -1:] = 1 - counts / runs
    return summary


def percent(share: float) -> str:
    """A share of runs, in a form that never rounds some to none or to all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
