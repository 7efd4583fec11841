"""Checks on arguments, made once at the public boundary."""

import math
from fractions import Fraction

import numpy as np

from binomia import limits
from binomia.errors import InputError, quote

MAX_COUNT = 10**12

Seed = int | np.integer | np.random.Generator | None


def number(name: str, value: object) -> float:
    """`value` as a finite float."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.integer | np.floating | Fraction)
        or not -1e308 < value < 1e308
    ):
        raise InputError(f"{name} must be a finite number, not {quote(value)}")
    return float(value)


def whole_number(name: str, value: object, *, low: int = 0, high: int = MAX_COUNT) -> int:
    """`value` as an int from `low` to `high`. Whole floats such as 1e6 are welcome."""
    checked = number(name, value)
    if checked != math.floor(checked) or not low <= checked <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {quote(value)}")
    return int(checked)


def seed_from(rng: Seed) -> int:
    """The seed that a result records: the one given, the next from a Generator, or a fresh one."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**63))
    if isinstance(rng, str) and rng.isdecimal() and len(rng) < 1000:  # as a netCDF file holds it
        return int(rng)
    if isinstance(rng, bool) or not isinstance(rng, int | np.integer) or rng < 0:
        raise InputError(f"rng must be a whole number of 0 or more, a NumPy Generator or None, not {quote(rng)}")
    return int(rng)


def thread_count(threads: int | None) -> int:
    """The threads to use: by default, as many as the cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, low=1, high=4096)
    return limits.cores()


def require_memory(what: str, size: float, *, advice: str) -> None:
    """Refuse a result of `size` bytes if it would take over half of the memory that this process may use."""
    if size > limits.memory()[0] / 2:
        raise InputError(f"{what} would take {size / 1e9:,.1f} GB, over half of {limits.memory_in_words()}; {advice}")
