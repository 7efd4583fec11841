"""Choosing the solver for an epidemic's exact law, within its limits."""

from typing import Any

from binomia.errors import InputError
from binomia.exact.epidemic import Epidemic, Report, States
from binomia.exact.law_at_end import law_at_end
from binomia.exact.law_in_time import law_in_time
from binomia.models.model import Model
from binomia.models.timeline import steps_to

MOST_SUSCEPTIBLES = 200_000
MOST_INFECTIVES = 1_000_000
MOST_PEOPLE_IN_TIME = 1_500  # beyond this, the chances within one step span more than a float's range
MOST_STEPS = 100_000


def steps_until(model: Model, until: Any) -> int | None:
    """The steps to `until`, or None for the epidemic's end."""
    steps = None if until is None else steps_to(model, "until", until)
    if steps is not None and steps > MOST_STEPS:
        raise InputError(
            f"until = {until} is {steps:,} steps, but an exact law is limited to {MOST_STEPS:,}; "
            "leave out until for the law at the epidemic's end"
        )
    return steps


def require_within_limits(epidemic: Epidemic, steps: int | None) -> None:
    if steps is not None and epidemic.people > MOST_PEOPLE_IN_TIME:
        raise InputError(
            f"the exact law at a time is limited to {MOST_PEOPLE_IN_TIME:,} susceptibles and infectives together, "
            f"not {epidemic.people:,}; leave out until for the law at the epidemic's end, or simulate"
        )
    for name, most in (("susceptibles", MOST_SUSCEPTIBLES), ("infectives", MOST_INFECTIVES)):
        if (count := getattr(epidemic, name)) > most:
            raise InputError(f"the exact final size is limited to {most:,} {name}, not {count:,}; simulate instead")


def solve(epidemic: Epidemic, steps: int | None, report: Report) -> States:
    return law_at_end(epidemic, report) if steps is None else law_in_time(epidemic, steps, report)
