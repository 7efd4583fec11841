"""Recognising an SIR by its structure, and reading its numbers off the process that the simulator would run."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.engine.building import build
from binomia.errors import InputError, quote
from binomia.exact.epidemic import Epidemic, States
from binomia.exact.formulas import Formula, Linear, NonlinearError, UnsolvableError, Values
from binomia.models import graph
from binomia.models.draws import Chance
from binomia.models.model import Model

Cells = Mapping[str, Floats]


class Sir:
    """A model in which susceptibles become infectives, at a hazard in proportion to those, who then may recover."""

    def __init__(self, model: Model, varied: Mapping[str, Any] | None = None) -> None:
        self.infection, self.recovery = _infection_and_recovery(model)
        self.model, self.process = model, build(model, varied)
        infection = model.flows[self.infection]
        self.susceptible, self.infective = str(infection.source), str(infection.target)
        self.recovered = model.flows[self.recovery].target if self.recovery else None
        self._initial = {name: Formula(self.process.count(name, "initial")) for name in model.compartments}

    def start(self, cells: Cells) -> dict[str, Any]:
        """The initial counts."""
        counts = {}
        for name, formula in self._initial.items():
            with _explained(f"the initial count of {quote(name)}"):
                counts[name] = formula.value(cells)
        return counts

    def epidemics(self, cells: Cells, size: int = 1) -> list[Epidemic]:
        """The epidemic in each of `size` cells, which give the varied names' values."""
        start = self.start(cells)
        susceptibles, infectives = start[self.susceptible], start[self.infective]
        # The recovered are written in terms of the others, which shows that a sum such as S + I + R is constant.
        forms = {name: Linear(count) for name, count in start.items()}
        forms |= {self.susceptible: Linear(0.0, first=1.0), self.infective: Linear(0.0, second=1.0)}
        if self.recovered:
            forms[self.recovered] = Linear(start[self.recovered] + susceptibles + infectives, -1.0, -1.0)
        given = self._given(cells, forms)
        source = quote(self.infective)
        not_in_proportion = (
            f"has a hazard that isn't a constant times {source}, "
            "as it is in the probability 1 - (1 - a)^I, or in the rate beta * I / N where N never changes"
        )
        with _explained(f"flow {quote(self.infection)}", nonlinear=not_in_proportion):
            infection = self._hazard(self.infection).linear(given)
        with _explained(f"flow {quote(self.recovery)}", nonlinear="depends on the counts"):
            recovery = self._hazard(self.recovery).linear(given)
            if not recovery.is_constant:
                raise NonlinearError
        self._check(cells, start, size)
        with _explained(f"flow {quote(self.infection)}", nonlinear=not_in_proportion):
            if np.any(infection.constant) or np.any(infection.first):
                raise NonlinearError
        per_infective = np.where(infectives > 0, infection.second, 0)
        columns = (susceptibles.astype(int), infectives.astype(int), per_infective + 0.0, recovery.constant + 0.0)
        return list(map(Epidemic, *(np.broadcast_to(column, size).tolist() for column in columns)))

    def counts_and_totals(self, start: Mapping[str, Any], states: States) -> dict[str, Any]:
        """In each of the states, the compartments' counts and the flows' moves since the start."""
        recoveries = start[self.infective] + states.infected - states.infectives
        known = {**start, self.infection: states.infected, self.infective: states.infectives}
        known[self.susceptible] = start[self.susceptible] - states.infected
        if self.recovery:
            known[self.recovery] = recoveries
        if self.recovered:
            known[self.recovered] = start[self.recovered] + recoveries
        return known

    def _given(self, cells: Cells, counts: Mapping[str, Any]) -> Values:
        return {**cells, **{self.process.count(name): count for name, count in counts.items()}}

    def _check(self, cells: Cells, start: Mapping[str, Any], size: int) -> None:
        """The simulator's own checks. A hazard in proportion to I passes them always if it does at the start."""
        given = self._given(cells, start)
        for check in self.process.checks:
            with _explained(check.detail.place):
                check.detail.checked(np.broadcast_to(Formula(check.arguments[-1]).value(given), size), inputs=cells)

    def _hazard(self, flow: str | None) -> Formula:
        moves = self.process.moves[flow] if flow else graph.ZERO
        certain = graph.constant(0 if moves.is_(0) else np.inf)
        return Formula(Chance(*moves.arguments[1:]).hazard if moves.op == "draw" else certain)


def _infection_and_recovery(model: Model) -> tuple[str, str | None]:
    flows = model.flows
    if model.groups:
        raise _no_law("it has groups")
    for section in ("noise", "states", "delays"):
        if getattr(model, section):
            raise _no_law(f"it has {section}")
    for name, compartment in model.compartments.items():
        if compartment.stages > 1:
            raise _no_law(f"compartment {quote(name)} has stages")
    for name, flow in flows.items():
        if flow.source is None or flow.kind == "count":
            raise _no_law(f"flow {quote(name)} {'is an inflow' if flow.source is None else 'moves a fixed count'}")
    if not 1 <= len(flows) <= 2:
        raise _no_law(f"it has {len(flows)} flows, where an SIR has only infection and recovery")
    first, *others = flows
    if not others:
        if flows[first].target is None:
            raise _no_law(f"its only flow, {quote(first)}, is a departure")
        return first, None
    for infection, recovery in ((first, others[0]), (others[0], first)):
        if flows[infection].target == flows[recovery].source:
            if flows[recovery].target == flows[infection].source:
                raise _no_law("its flows form a cycle, so people can be infected again")
            return infection, recovery
    raise _no_law(f"flows {quote(first)} and {quote(others[0])} don't form a chain, as infection and recovery do")


@contextlib.contextmanager
def _explained(subject: str, nonlinear: str = "") -> Iterator[None]:
    try:
        yield
    except UnsolvableError as reason:
        raise _no_law(f"{subject} {nonlinear if isinstance(reason, NonlinearError) else reason}") from None


def _no_law(reason: str) -> InputError:
    return InputError(f"this model has no exact law, as {reason}. Only an SIR has one; other models can be simulated")
