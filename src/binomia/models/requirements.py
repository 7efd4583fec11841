"""What a value must be for a run to go on, and the error when it isn't."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.errors import InputError, quote
from binomia.models import graph
from binomia.models.graph import Node, apply
from binomia.tables.calendars import Calendar, moment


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
    calendar: Calendar | None = None
    ended: bool = False  # whether its times close an interval, as a row's do, or open a step
    dates: tuple[str, ...] = ()  # the parameters that the model gives as dates

    def rounded(self, value: Node) -> Node:
        """The value to use where the requirement is met."""
        return graph.whole(value) if self.whole else value

    def check(self, value: Node) -> Node:
        """The node that stops a run in which `value` fails."""
        limits = map(graph.constant, (self.low, math.inf if self.as_hazard else self.high))
        return Node("check", [self.rounded(value), *limits, value], shape=value.shape, detail=self)

    def is_met(self, value: Node) -> Node:
        tested, low, high, _ = self.check(value).arguments
        return apply("greater_equal", tested, low) & apply("less_equal", tested, high)

    def checked(self, values: ArrayLike, times: Any = None, inputs: Mapping[str, Any] | None = None) -> Floats:
        """The values to use, if all pass. An error names the entries of `times` and `inputs` that go with the first."""
        given = graph.constant(values)
        if not (met := self.is_met(given).detail).all():

            def at_fault(each: ArrayLike) -> float:
                return float(np.broadcast_to(each, met.shape).flat[met.argmin()])

            named = {name: at_fault(each) for name, each in (inputs or {}).items()}
            raise self.error(at_fault(values), None if times is None else at_fault(times), inputs=named)
        return self.rounded(given).detail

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
        span = f"{self.low:g}" if self.low == self.high else span
        place = self.place + ("" if group is None else f" in group {quote(group)}")
        if not self.what.startswith("initial"):
            place += " from the start" if time is None else f" {moment(time, self.calendar, ended=self.ended)}"
        if inputs:
            place += f", with {', '.join(f'{name} = {self._spell(name, given)}' for name, given in inputs.items())}"
        advice, span = self.advice, span.replace("e+", "e")
        if math.isnan(value) and not self.whole:
            advice = "look for an index outside its list, a blank in a series, or the log or root of a negative number"
        elif self.dt:
            longest = max(self.dt * self.high / value, 1e-12)
            step = math.floor(longest) if longest >= 1 else f'"1/{math.ceil(1 / longest)}"'
            advice = f"use a smaller dt, such as dt = {step}, {advice}"
        rule = f"{'a whole number ' * self.whole}{span}, not {value + 0:.13g}{'; ' * bool(advice)}{advice}"
        return InputError(f"{place}: the {self.what} must be {rule}")

    def _spell(self, name: str, value: float) -> str:
        return self.calendar.spell(value, ended=False) if self.calendar and name in self.dates else f"{value:.10g}"


Require = Callable[[Node, Requirement], Node]  # which sees to the check, and gives the value to use


def initial_count(compartment: str) -> Requirement:
    return Requirement(f"compartment {quote(compartment)}", "initial count", MAX_COUNT, whole=True)
