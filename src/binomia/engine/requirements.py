"""What a value must be for a run to go on, and the error when it isn't."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from binomia.errors import InputError, quote
from binomia.models import graph
from binomia.models.graph import Node


class Requirement(NamedTuple):
    """The `what` of `place` lies from `low` to `high`. With `as_hazard`, it is a probability given by its hazard.

    One that is in proportion to the step's length has that `dt`, so that its error can suggest a shorter one.
    """

    place: str
    what: str
    high: float
    low: float = 0.0
    whole: bool = False
    as_hazard: bool = False
    advice: str = ""
    dt: float = 0.0

    def error(
        self,
        value: float,
        time: float | None = None,
        group: str | None = None,
        inputs: Mapping[str, float] | None = None,
    ) -> InputError:
        if self.as_hazard:
            value = -math.expm1(-max(value, -700))
        span = f"from {self.low:g} to {self.high:g}" if self.high < math.inf else f"{self.low:g} or more"
        place = self.place + ("" if group is None else f" in group {quote(group)}")
        if not self.what.startswith("initial"):
            place += " from the start" if time is None else f" at time {time:g}"
        if inputs:
            place += f", with {', '.join(f'{name} = {given:.10g}' for name, given in inputs.items())}"
        advice = self.advice
        if self.dt:
            longest = max(self.dt * self.high / value, 1e-12)
            step = math.floor(longest) if longest >= 1 else f'"1/{math.ceil(1 / longest)}"'
            advice = f"use a smaller dt, such as dt = {step}, {advice}"
        rule = f"{'a whole number ' * self.whole}{span}, not {value + 0:.13g}{'; ' * bool(advice)}{advice}"
        return InputError(f"{place}: the {self.what} must be {rule}")


def check(value: Node, requirement: Requirement) -> list[Node]:
    """The node that checks `value` in the kernel; none if it is a constant, which is checked here."""
    tested = graph.whole(value) if requirement.whole else value
    low, high = requirement.low, math.inf if requirement.as_hazard else requirement.high
    if value.varies:
        return [
            Node(
                "check",
                [tested, graph.constant(low), graph.constant(high), value],
                shape=value.shape,
                detail=requirement,
            )
        ]
    bad = ~((low <= tested.detail) & (tested.detail <= high))
    if bad.any():
        raise requirement.error(float(value.detail.flat[np.argmax(bad)]))
    return []
