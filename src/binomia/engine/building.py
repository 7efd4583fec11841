"""From a model to its process: a step's chances, its draws and its new counts."""

import functools
import itertools
import math
import operator
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from binomia.checks import MAX_COUNT
from binomia.engine.delaying import Record
from binomia.engine.process import Process, Variable, stages_of, variable
from binomia.engine.stillness import any_group, may_be_nonzero
from binomia.errors import InputError, quote
from binomia.models import graph
from binomia.models.draws import NOISE, Chance, Draw, draw
from binomia.models.graph import STATE, TIME, ZERO, Node, apply, total_of
from binomia.models.model import Model
from binomia.models.parts import NEEDS_START
from binomia.models.requirements import Requirement, initial_count

_MOST_EXACT = 1e15  # inflows may take a count past the limit on input, but not to where floats skip whole numbers
_SLACK = 1e-12  # for sums, such as 0.1 + 0.2 + 0.7, that pass a whole number only by rounding
_POSITIONS = 2**24  # for a step's draws, in the Philox counter
_KEEPING_TREND = ("add", "multiply", "min", "max", "where", "sqrt", "view", "join", "matvec")


def build(
    model: Model,
    varied: Mapping[str, Any] | None = None,
    *,
    start: float = 0.0,
    first: Collection[str] = (),
    state: Mapping[str, int] | None = None,
) -> Process:
    """The `varied` names are inputs: each has its distribution, or the values that it is swept over.

    The `first` flows are drawn before their competitors. A `state` to be resumed from fixes the length of delays.
    """
    if model.dating.needed:
        raise InputError(f"the model has dates, {NEEDS_START}")
    step = _Step(model, varied or {}, start, state or {})
    for source in model.compartments:
        exits = [name for name, flow in model.flows.items() if flow.source == source and flow.kind != "count"]
        if exits:
            step.draw_exits(source, sorted(exits, key=lambda name: name not in first))
    for name, flow in model.flows.items():
        if flow.kind == "count":
            step.move_count(name)
        elif flow.source is None:
            step.draw_inflow(name)
    return step.finished()


class _Step:
    """A process in the making. `_next` has each variable's value after the moves so far."""

    def __init__(self, model: Model, varied: Mapping[str, Any], start: float, state: Mapping[str, int]) -> None:
        self._model, self._dt, self._shape = model, float(model.dt), model.group_shape
        self._cells, parameters = math.prod(self._shape), model.parameter_nodes(varied)
        self._variables: dict[str, Variable] = {}
        self._next: dict[str, Node] = {}
        self._moves: dict[str, Node] = {}
        self._arrivals: list[tuple[str, Node]] = []  # which wait until all have left, so that nobody moves twice
        self._checks: list[Node] = []
        self._possible_moves: list[Node] = []
        self._draws = itertools.count()
        self._before = Process(model, parameters, self._variables, start=start)
        at_start = model.scope(parameters, t=graph.constant(start))
        for name, compartment in model.compartments.items():
            given = graph.per_run(name) if name in varied else at_start.value(compartment.initial)
            count = self._require(given, initial_count(name))
            for stage, label in enumerate(stages_of(model, name)):
                self._carry(label, ZERO if stage else count)
        at_start = self._before.scope("initial", ended=False)
        for name, each in model.states.items():
            node, rule = variable(name, model.state_shapes[name], TIME), _finite(name, "initial value")
            self._variables[name] = Variable(node, self._require(at_start.value(each.initial), rule), node)
        self._records = {
            flow: Record(model, flow, varied, self._require, state.get(f"{flow}.past", 0) // self._cells)
            for flow in dict.fromkeys(delay.flow for delay in model.delays.values())
        }
        arriving = {name: x.in_step for record in self._records.values() for name, x in record.arrivals.items()}
        self._scope = self._before.scope(moves=arriving, ended=False)
        self._noise = {name: self._draw_noise(name) for name in model.formulas_in_order() if name in model.noise}

    def finished(self) -> Process:
        model, moves, idle = self._model, {name: self._moves[name] for name in self._model.flows}, dict(self._noise)
        for name, flow in model.flows.items():
            if flow.target is not None:
                self._arrive(name, stages_of(model, flow.target)[0], moves[name])
        for stage, arriving in self._arrivals:
            self._next[stage] += arriving
        if any(flow.source is None for flow in model.flows.values()):
            for name in model.compartments:
                self._require(self._before.count(name), Requirement(f"compartment {quote(name)}", "count", _MOST_EXACT))
        pasts = [record.variable(moves[name], self._before.start) for name, record in self._records.items()]
        for source, record in self._records.items():
            moves |= {name: x.earlier + x.share * moves[source] for name, x in record.arrivals.items()}
            idle |= {name: x.earlier for name, x in record.arrivals.items()}
        moves |= self._noise
        after_moves = self._before.scope(moves=moves, ended=False)
        for name, each in model.states.items():
            self._next[name] = self._require(after_moves.value(each.next), _finite(name, "next value"))
        return replace(
            self._before,
            variables={name: each._replace(update=self._next[name]) for name, each in self._variables.items()},
            moves=moves,
            idle=idle,
            checks=tuple(self._checks),
            going=functools.reduce(operator.or_, map(any_group, self._possible_moves), ZERO),
        ).carrying(pasts)

    def draw_exits(self, source: str, names: list[str]) -> None:
        """One multinomial draw for each stage, as a binomial for each exit among those whom the earlier exits left."""
        stages = stages_of(self._model, source)
        if len(names) == 1 and len(stages) == 1:
            hazard = self._hazard(source, names[0])
            self._moves[names[0]] = self._leave(stages[0], names[0], Chance.from_hazard(hazard))
            if self._keeps_stage(names[0]):
                self._arrive(names[0], stages[0], self._moves[names[0]])
            self._possible_moves.append(may_be_nonzero(self._before.count(source) * hazard))
            return
        weights, unstaged, leave, stay = self._competing(source, names)
        shares: dict[str | None, Node] = dict(zip(names, unstaged, strict=True))
        onward: dict[Any, Node] = {name: shares[name] for name in names if self._keeps_stage(name)}
        exits = [name for name in names if name not in onward]
        if len(stages) > 1 and exits:
            shares |= {name: shares[name] * len(stages) for name in exits}
            advance = (total_of(unstaged[names.index(name)] for name in exits) if onward else leave) * len(stages)
            what, advice = f"chance of leaving each of its {len(stages)} stages", "use a smaller dt or fewer stages"
            rule = Requirement(f"compartment {quote(source)}", what, 1 + _SLACK, advice=advice)
            stay = apply("max", 1 - self._require(total_of([advance, *onward.values()]), rule), 0)
        advances = []
        for stage, following in itertools.zip_longest(stages, stages[1:]):
            ways: dict[str | None, Node] = dict(shares) if not following else {**onward}
            if following and exits:
                ways[None] = advance
            later = list(itertools.accumulate(reversed([*ways.values()][1:]), initial=stay))[::-1]
            for (name, share), rest in zip(ways.items(), later, strict=True):
                is_whole_flow = name is not None and (name in exits or len(stages) == 1)
                moved = self._leave(stage, name if is_whole_flow else None, Chance.from_odds(share / rest))
                if name is None:
                    advances.append((following, moved))
                    continue
                self._moves[name] = self._moves.get(name, ZERO) + moved
                if name in onward:
                    self._arrive(name, stage, moved)
        for following, moved in advances:  # who are still in the compartment, for a count to take
            self._next[following] += moved
        self._possible_moves.append(may_be_nonzero(self._before.count(source) * total_of(weights)))

    def draw_inflow(self, name: str) -> None:
        rate = self._amount(name, MAX_COUNT / self._dt)
        self._moves[name] = self._draw("poisson", name, rate * self._dt)
        self._possible_moves.append(may_be_nonzero(rate))

    def move_count(self, name: str) -> None:
        """Move whole people, from the last stage first. Fractions carry forward; doses with no takers don't."""
        source, amount = self._model.flows[name].source, self._amount(name, MAX_COUNT / self._dt)
        due = self._carry(f"{name}.fraction", ZERO) + amount * self._dt
        wanted = apply("floor", due + 1e-9)  # so that ten steps of 0.1 make one
        self._next[f"{name}.fraction"], unmet = due - wanted, wanted
        for stage in reversed(stages_of(self._model, source) if source else []):
            taken = apply("min", unmet, self._next[stage])
            self._next[stage], unmet = self._next[stage] - taken, unmet - taken
            if self._keeps_stage(name):
                self._arrive(name, stage, taken)
        self._moves[name] = wanted - unmet if source else wanted
        self._possible_moves.append(may_be_nonzero(self._before.count(source) * amount if source else amount))

    def _hazard(self, source: str, name: str) -> Node:
        """-log of the chance of staying, where a flow is its compartment's only exit."""
        flow = self._model.flows[name]
        if flow.kind == "rate":
            return self._hazard_of_rates(source, {name: self._amount(name, math.inf)})
        escape = self._scope.escape(flow.expression)
        if escape is None or flow.along or not escape.hazard.varies & STATE:
            return -apply("log1p", -apply("min", self._amount(name, 1 + _SLACK), 1))
        for chance in escape.per_contact:
            self._require(chance, Requirement(f"flow {quote(name)}", "probability for one contact", 1))
        return self._require(escape.hazard, Requirement(f"flow {quote(name)}", "probability", 1, as_hazard=True))

    def _hazard_of_rates(self, source: str, rates: dict[str, Node]) -> Node:
        """-log of the chance of staying, which is (1 - F dt) exp(-V dt) for fixed rates F and others V.

        The first factor makes the mean stay exactly 1 / F, and the second makes escape from infection depend only on
        the total exposure. Together they keep R0 and the final size at any dt. Under "euler", no rate counts as fixed.
        """
        dt, stages = self._dt, self._model.compartments[source].stages
        is_euler = self._model.scheme == "euler"
        fixed = [name for name, rate in rates.items() if not (is_euler or _reads_state(rate, in_divisors=False))]
        hazard = total_of([rate for name, rate in rates.items() if name not in fixed] or [ZERO]) * dt
        if steady := [name for name in fixed if not _reads_state(rates[name], in_divisors=True)]:
            place = f"flow{'s' * (len(steady) > 1)} {', '.join(map(quote, steady))}"
            what = "rate times dt" + f" times {stages} stages" * (stages > 1)
            total = total_of(rates[name] * (1 if self._keeps_stage(name) else stages) for name in steady)
            rule = Requirement(place, what, 1 + _SLACK, advice='or scheme = "euler", which lengthens each stay', dt=dt)
            self._require(total * dt, rule)
        chance = total_of([rates[name] for name in fixed] or [ZERO]) * dt
        return hazard - apply("log1p", -apply("min", chance, 1))

    def _competing(self, source: str, names: list[str]) -> tuple[list[Node], list[Node], Node, Node]:
        """The exits' rates or probabilities, the chance of taking each, of taking any, and of staying."""
        if self._model.flows[names[0]].kind == "rate":
            rates = [apply("min", self._amount(name, math.inf), 1e300) for name in names]
            total, log_stay = total_of(rates), -self._hazard_of_rates(source, dict(zip(names, rates, strict=True)))
            leave = -apply("expm1", log_stay)
            shares = [leave * (rate / total) for rate in rates] if len(rates) > 1 else [leave]
            return rates, shares, leave, apply("exp", log_stay)
        shares = [self._amount(name, 1 + _SLACK) for name in names]
        place = f"flows {', '.join(map(quote, names))} out of {quote(source)}"
        leave = self._require(total_of(shares), Requirement(place, "sum of probabilities", 1 + _SLACK))
        return shares, shares, leave, apply("max", 1 - leave, 0)

    def _amount(self, name: str, high: float) -> Node:
        flow = self._model.flows[name]
        amount = self._scope.value(flow.expression)
        if flow.along:  # the last label has nowhere to go
            axis = self._model.dimensions.axis(flow.along)
            places = np.indices(self._shape, sparse=True)[axis]
            amount = graph.where(graph.constant(places < places.max()), amount, 0)
        return self._require(amount, Requirement(f"flow {quote(name)}", flow.kind, high))

    def _keeps_stage(self, name: str) -> bool:
        return bool(self._model.flows[name].along and self._model.flows[name].target is None)

    def _leave(self, stage: str, flow: str | None, chance: Chance) -> Node:
        moved = self._draw("binomial", flow, self._next[stage], *chance)
        self._next[stage] -= moved
        return moved

    def _arrive(self, name: str, stage: str, moved: Node) -> None:
        along = self._model.flows[name].along
        self._arrivals.append((stage, graph.shifted(moved, self._model.dimensions.axis(along)) if along else moved))

    def _draw_noise(self, name: str) -> Node:
        family, expressions = self._model.noise[name]
        rules = (rule._replace(place=f"noise {quote(name)}") for rule in NOISE[family].arguments)
        arguments = [self._require(self._scope.value(x), rule) for x, rule in zip(expressions, rules, strict=True)]
        if family == "uniform":
            self._require(arguments[1] - arguments[0], Requirement(f"noise {quote(name)}", "high minus low", math.inf))
        # Noise is numbered down from the top, so that adding some leaves the flows' random numbers as they were.
        number = _POSITIONS // self._cells // 2 * 2 - 2 * (1 + list(self._model.noise).index(name))
        self._scope.bind(
            name, node := draw(Draw(family, number, self._cells), graph.common_shape(arguments), *arguments)
        )
        return node

    def _require(self, value: Node, requirement: Requirement) -> Node:
        """`value`, for use only where it meets the requirement. A constant is checked at once."""
        requirement = requirement._replace(calendar=self._model.calendar, dates=self._model.date_parameters)
        if value.varies:
            self._checks.append(requirement.check(value))
        else:
            requirement.checked(value.detail)
        return requirement.rounded(value)

    def _draw(self, family: str, flow: str | None, *arguments: Node) -> Node:
        if ((number := next(self._draws)) + 2 * len(self._model.noise) + 4) * self._cells > _POSITIONS:
            raise InputError(f"the model makes over {_POSITIONS:,} draws in a step; use fewer groups or stages")
        return draw(Draw(family, number, self._cells, flow), self._shape, *arguments)

    def _carry(self, name: str, initial: Node) -> Node:
        self._next[name] = node = variable(name, self._shape)
        self._variables[name] = Variable(node, graph.broadcast(initial, self._shape), node)
        return node


def _finite(state: str, what: str) -> Requirement:
    return Requirement(f"state {quote(state)}", what, 1e300, -1e300)


def _reads_state(rate: Node, *, in_divisors: bool) -> bool:
    """Whether a rate reads the state as a value. A condition, as in where(I > beds, slow, fast), doesn't count.

    Without `in_divisors`, nor does a divisor, as in min(gamma, beds / I): what dilutes a rate is no force of infection.
    """

    def read(item: tuple[Node, int]) -> list[tuple[Node, int]]:
        node, trend = item  # 1 if the rate rises with the node, -1 if it falls, and 0 if that isn't plain
        if node.op in graph.TRUTHS or node.op == "lookup":
            return []
        if node.op == "divide":
            return list(zip(node.arguments, (trend, -trend), strict=True))
        arguments = node.arguments[1:] if node.op == "where" else node.arguments
        return [(each, trend * (node.op in _KEEPING_TREND)) for each in arguments]

    return any(
        node.op in ("variable", "draw") and (in_divisors or trend >= 0)
        for node, trend in graph.reachable([(rate, 1)], read)
    )
