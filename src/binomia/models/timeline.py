"""Times, as whole numbers of a model's steps."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.errors import InputError, quote
from binomia.models.dating import is_date
from binomia.models.model import Model
from binomia.models.parts import NEEDS_START
from binomia.tables.calendars import one_time
from binomia.tables.dates import looks_like_date

MAX_STEPS = 10**9  # within the 32 bits that the Philox counter has for them


def time_of(model: Model, name: str, time: Any) -> float:
    """A number or, in a model with a start, a date, which stands for the end of that day."""
    if model.calendar is None and (is_date(time) or (isinstance(time, str) and looks_like_date(time))):
        raise InputError(f"{name} is a date, {NEEDS_START.replace('it needs', 'the model needs')}")
    return one_time(name, time, model.calendar, of_days=True)


def steps_to(model: Model, name: str, time: Any, *, start: float = 0) -> int:
    """The steps from `start` to `time`, which the argument `name` gave. A time between steps is refused."""
    dt, time = float(model.dt), time_of(model, name, time)
    steps = (time - start) / dt
    if steps < 0 and model.calendar and not start:
        raise InputError(f"{name} can't be before the start, {model.calendar}")
    if not 0 <= steps <= MAX_STEPS:
        raise InputError(f"{name} must be from {start:g} to {start + MAX_STEPS * dt:g} (1e9 steps), not {time:g}")
    if not math.isclose(steps, round(steps), rel_tol=1e-12, abs_tol=1e-6):
        nearest = (f"{start + rounded(steps) * dt:.10g}" for rounded in (math.floor, math.ceil))
        raise InputError(f"{name} = {time:.10g} falls between two steps of {dt:.10g}; use {' or '.join(nearest)}")
    return round(steps)


def stops_until(model: Model, until: Any) -> list[int] | None:
    """The one step to report at, or None for each run's end."""
    return None if until is None else [steps_to(model, "until", until)]


def steps_between_reports(model: Model, every: float | None) -> int:
    """By default one time unit, or one step if steps don't divide it."""
    if every is None:
        return model.dt.denominator if model.dt.numerator == 1 else 1
    if not (steps := steps_to(model, "every", every := _length("every", every))):
        raise InputError(f"every must be at least one step, {float(model.dt):g}, not {every:g}")
    return steps


def _length(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number of the model's time units, not {quote(value)}") from None


def reporting_steps(first: int, last: int, stride: int) -> NDArray[np.int64]:
    """Every `stride` steps from `first`, and `last`."""
    return np.append(np.arange(first, last, stride), last)


def times_of(model: Model, steps: NDArray[np.int64], *, start: float = 0) -> Floats | NDArray[np.int64]:
    """The times of `steps`, as the kernel works them out; integers if all are whole."""
    tick, ticks_per_unit = map(float, model.dt.as_integer_ratio())
    times = (start * ticks_per_unit + steps * tick) / ticks_per_unit
    return times.astype(np.int64) if (times % 1 == 0).all() and abs(times).max() < 2**53 else times
