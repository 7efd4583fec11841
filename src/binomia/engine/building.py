"""From a model to its process: a step's chances, its draws and its new counts."""

import functools
import itertools
import math
import operator
from collections.abc import Collection

from binomia.checks import MAX_COUNT
from binomia.engine.process import Process, Variable, stages_of, variable
from binomia.engine.stillness import any_group, may_be_nonzero
from binomia.errors import quote
from binomia.models import graph
from binomia.models.draws import Chance, Draw, draw
from binomia.models.graph import STATE, ZERO, Node, apply, total_of
from binomia.models.model import Model
from binomia.models.requirements import Requirement, initial_count

_MOST_EXACT = 1e15  # inflows may take a count past the limit on input, but not to where floats skip whole numbers
_SLACK = 1e-12  # for sums, such as 0.1 + 0.2 + 0.7, that pass a whole number only by rounding
_KEEPING_TREND = ("add", "multiply", "min", "max", "where", "sqrt", "view", "matvec")


def build(model: Model, varied: Collection[str] = (), *, first: Collection[str] = ()) -> Process:
    """The `varied` names are inputs, given for each run. The `first` flows are drawn before their competitors."""
    step = _Step(model, varied)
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

    def __init__(self, model: Model, varied: Collection[str]) -> None:
        self._model, self._dt, self._shape = model, float(model.dt), model.group_shape
        self._parameters = model.parameter_nodes(varied)
        self._variables: dict[str, Variable] = {}
        self._next: dict[str, Node] = {}
        self._moves: dict[str, Node] = {}
        self._checks: list[Node] = []
        self._possible_moves: list[Node] = []
        self._draws = itertools.count()
        for name, compartment in model.compartments.items():
            given = graph.per_run(name) if name in varied else model.scope(self._parameters).value(compartment.initial)
            count = self._require(given, initial_count(name))
            for stage, label in enumerate(stages_of(model, name)):
                self._carry(label, ZERO if stage else count)
        self._before = Process(model, self._parameters, dict(self._variables))
        self._scope = self._before.scope()

    def finished(self) -> Process:
        model = self._model
        for name, flow in model.flows.items():
            if flow.target is not None:
                self._next[stages_of(model, flow.target)[0]] += self._moves[name]
        if any(flow.source is None for flow in model.flows.values()):
            for name in model.compartments:
                self._require(self._before.count(name), Requirement(f"compartment {quote(name)}", "count", _MOST_EXACT))
        return Process(
            model,
            self._parameters,
            {name: each._replace(update=self._next[name]) for name, each in self._variables.items()},
            {name: self._moves[name] for name in model.flows},
            tuple(self._checks),
            going=functools.reduce(operator.or_, map(any_group, self._possible_moves), ZERO),
        )

    def draw_exits(self, source: str, names: list[str]) -> None:
        """One multinomial draw, as a binomial for each exit among those whom the earlier exits left."""
        stages, advances = stages_of(self._model, source), []
        if len(names) == 1 and len(stages) == 1:
            hazard = self._hazard(source, names[0])
            chances, weights = [Chance.from_hazard(hazard)], [hazard]
        else:
            weights, shares, leave, stay = self._competing(source, names)
            if len(stages) > 1:
                what = f"chance of leaving each of its {len(stages)} stages"
                advice = "use a smaller dt or fewer stages"
                rule = Requirement(f"compartment {quote(source)}", what, 1 + _SLACK, advice=advice)
                leave = self._require(leave * len(stages), rule)
                shares, stay = [share * len(stages) for share in shares], apply("max", 1 - leave, 0)
            onward = Chance.from_odds(leave / stay)
            advances = [self._draw("binomial", None, self._next[stage], *onward) for stage in stages[:-1]]
            later = list(itertools.accumulate(reversed(shares[1:]), initial=stay))[::-1]
            chances = [Chance.from_odds(share / rest) for share, rest in zip(shares, later, strict=True)]
        for name, chance in zip(names, chances, strict=True):
            self._moves[name] = self._draw("binomial", name, self._next[stages[-1]], *chance)
            self._next[stages[-1]] -= self._moves[name]
        for (stage, following), advancing in zip(itertools.pairwise(stages), advances, strict=True):
            self._next[stage] -= advancing
            self._next[following] += advancing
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
        self._moves[name] = wanted - unmet if source else wanted
        self._possible_moves.append(may_be_nonzero(self._before.count(source) * amount if source else amount))

    def _hazard(self, source: str, name: str) -> Node:
        """-log of the chance of staying, where a flow is its compartment's only exit."""
        flow = self._model.flows[name]
        if flow.kind == "rate":
            return self._hazard_of_rates(source, {name: self._amount(name, math.inf)})
        escape = self._scope.escape(flow.expression)
        if escape is None or not escape.hazard.varies & STATE:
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
            rule = Requirement(place, what, 1 + _SLACK, advice='or scheme = "euler", which lengthens each stay', dt=dt)
            self._require(total_of(rates[name] for name in steady) * dt * stages, rule)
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
        return self._require(self._scope.value(flow.expression), Requirement(f"flow {quote(name)}", flow.kind, high))

    def _require(self, value: Node, requirement: Requirement) -> Node:
        """`value`, for use only where it meets the requirement. A constant is checked at once."""
        if value.varies:
            self._checks.append(requirement.check(value))
        else:
            requirement.checked(value.detail)
        return requirement.rounded(value)

    def _draw(self, family: str, flow: str | None, *arguments: Node) -> Node:
        return draw(Draw(family, next(self._draws), flow), self._shape, *arguments)

    def _carry(self, name: str, initial: Node) -> Node:
        self._next[name] = node = variable(name, self._shape)
        self._variables[name] = Variable(node, graph.broadcast(initial, self._shape), node)
        return node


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
        node.op == "variable" and (in_divisors or trend >= 0) for node, trend in graph.reachable([(rate, 1)], read)
    )
