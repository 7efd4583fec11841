"""The parts of a model, and what can be asked of them together."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.errors import InputError, quote
from binomia.models import graph, laws, schema
from binomia.models.dating import Dating
from binomia.models.delays import Delay
from binomia.models.dimensions import Dimensions
from binomia.models.graph import Node, Shape
from binomia.models.laws import Law
from binomia.models.observations import FAMILIES
from binomia.models.requirements import Requirement
from binomia.models.scope import Scope, Vocabulary
from binomia.models.series import Series
from binomia.models.syntax import Expression
from binomia.tables.calendars import Calendar

NEEDS_START = "so it needs a start, such as start = 2020-02-23, and a time_unit at its top"
_NO_WEEKDAY = Series("weekday", "", f"the model uses weekday, {NEEDS_START}")
NAMED = ("parameters", "series", "compartments", "noise", "states", "definitions", "flows")
_WITH_EXPRESSIONS = ("compartments", "noise", "states", "definitions", "flows", "outcomes", "observations")


class Parts:
    """`over` has the dimensions of each parameter that was given by label, where there are several."""

    dt: Fraction
    scheme: str
    dating: Dating
    dimensions: Dimensions
    parameters: Mapping[str, schema.Parameter]
    over: Mapping[str, tuple[str, ...]]
    series: Mapping[str, Series]
    compartments: Mapping[str, schema.Compartment]
    noise: Mapping[str, schema.Call]
    states: Mapping[str, schema.State]
    definitions: Mapping[str, Expression]
    flows: Mapping[str, schema.Flow]
    outcomes: Mapping[str, Expression]
    observations: Mapping[str, schema.Call]
    priors: Mapping[str, Law]
    delays: Mapping[Expression, Delay]

    @property
    def calendar(self) -> Calendar | None:
        return self.dating.calendar

    @property
    def needs_start(self) -> bool:
        """Whether it has no start, though it has dates or uses the weekday."""
        uses_weekday = any("weekday" in expression.names() for *_, expression in self.expressions())
        return self.calendar is None and (self.dating.needed or uses_weekday)

    @property
    def group_shape(self) -> Shape:
        return self.dimensions.shape

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(self.dimensions.cells())

    @property
    def delay_laws(self) -> set[str]:
        """The names that stand for a delay's distribution, which is never drawn from."""
        return {
            name
            for call, delay in self.delays.items()
            if delay.family != "list"
            for name in self.aliases(call.arguments[1])
        }

    def is_a_delays_law(self, name: str) -> bool:
        return any(name in self.aliases(call.arguments[1]) for call in self.delays)

    @property
    def drawn(self) -> dict[str, Law]:
        """The parameters that have a distribution in place of a value."""
        undrawn = self.delay_laws
        return {name: law for name, law in self.parameters.items() if isinstance(law, Law) and name not in undrawn}

    @property
    def unknowns(self) -> dict[str, Law]:
        """What a fit estimates, with each prior. A parameter's own distribution serves if it has no other."""
        return {**self.priors, **self.drawn, **self.priors}

    def shape_of(self, name: str) -> Shape:
        """A parameter's shape as it was given. An initial count that is set or fitted is one number."""
        value = self.parameters.get(name, 0.0)
        return laws.shape_of(value) if isinstance(value, Law) else np.shape(value)

    def axes_of(self, name: str) -> dict[str, Any]:
        """A parameter's dimensions in a result, with their labels."""
        shape, own = self.shape_of(name), self.dimensions
        by_group = len(own) == 1 and shape == own.shape * len(shape)
        over = self.over.get(name) or (*own,) * len(shape) * by_group
        if over:
            return {f"{each}_2" if each in over[:at] else each: list(own[each]) for at, each in enumerate(over)}
        return {f"{name}_{word}": range(size) for word, size in zip(("entry", "column"), shape, strict=False)}

    def values_at(
        self, distributions: Mapping[str, Law], levels: Mapping[str, Floats], given: Mapping[str, Floats] | None = None
    ) -> dict[str, Floats]:
        """Each distribution's quantiles at levels[name][run, ...]. One that names other parameters takes theirs."""
        known = dict(given or {})
        for name in self.in_order({name: laws.parents(law) for name, law in distributions.items()}, "distributions"):
            parents = {
                each: known.get(each, np.asarray(self.parameters[each])[None])
                for each in laws.parents(distributions[name])
            }
            known[name] = laws.quantiles(distributions[name], levels[name], parents)
        return {name: known[name] for name in distributions}

    def requirements_of(self, column: str) -> list[Requirement]:
        """What each argument of an observation must be."""
        arguments = FAMILIES[self.observations[column].family].arguments
        return [argument._replace(place=f"observation {quote(column)}") for argument in arguments]

    def expressions(self, *sections: str) -> Iterator[tuple[str, str, Expression]]:
        """(kind, name, expression) for each that is in these sections, or in any."""
        for section in sections or _WITH_EXPRESSIONS:
            for name, part in getattr(self, section).items():
                pieces = [part] if isinstance(part, Expression) else getattr(part, "arguments", part)
                yield from ((section.removesuffix("s"), name, x) for x in pieces if isinstance(x, Expression))

    def uses(self, name: str) -> Iterable[Expression]:
        """The expressions that a name stands for."""
        if name in self.definitions:
            return [self.definitions[name]]
        return self.noise[name].arguments if name in self.noise else laws.expressions(self.parameters.get(name))

    def names_behind(self, expressions: Iterable[Expression]) -> set[str]:
        """The names that the expressions use, directly or through definitions, noise and distributions."""
        named = (name for expression in expressions for name in expression.names())
        return graph.reachable(named, lambda name: itertools.chain(*map(Expression.names, self.uses(name))))

    def aliases(self, expression: Expression) -> Iterator[str]:
        """The names that an expression is merely another word for."""
        while expression.kind == "name":
            yield str(expression.head)
            if expression.head not in self.definitions:
                break
            expression = self.definitions[str(expression.head)]

    def formulas_in_order(self) -> list[str]:
        """The definitions and the noise, each after those that it uses."""
        names = [*self.noise, *self.definitions]
        return self.in_order(
            {name: [n for each in self.uses(name) for n in each.names()] for name in names}, "definitions"
        )

    @staticmethod
    def in_order(uses: Mapping[str, Iterable[str]], what: str) -> list[str]:
        try:
            return [name for name in graphlib.TopologicalSorter(uses).static_order() if name in uses]
        except graphlib.CycleError as error:
            raise InputError(f"the {what} form a cycle: {quote(' -> '.join(error.args[1][::-1]))}") from None

    def parameter_nodes(self, varied: Mapping[str, Any] | None = None) -> dict[str, Node]:
        """Each parameter as a constant, or as an input that differs by run.

        `varied` has a distribution for each that is given in full, and the values of each that is swept.
        """
        varied, undrawn = {**self.drawn, **(varied or {})}, self.delay_laws

        def node(name: str, value: Any) -> Node:
            shape = self.shape_of(name)
            if name not in varied:
                given = graph.constant(value)
            elif isinstance(varied[name], Law):
                given = graph.per_run(name, shape)
            else:
                return graph.per_run(name) * self._laid_out(name, graph.constant(np.ones(shape)))
            return self._laid_out(name, given)

        return {name: node(name, value) for name, value in self.parameters.items() if name not in undrawn}

    def _laid_out(self, name: str, node: Node) -> Node:
        return self.dimensions.laid_out(node, self.over[name]) if name in self.over else node

    def scope(self, bound: Mapping[str, Node], rule: str = "", *, t: Node | None = None, ended: bool = False) -> Scope:
        """What this model's expressions mean when its names have the values `bound`, at the time `t` if there is one.

        Where a step has `ended` then, `weekday` and series of days are those of the day just gone.
        """
        names = [name for section in NAMED for name in getattr(self, section)]
        timed = {} if t is None else {"t": lambda: t}
        if t is not None:
            timed |= {name: lambda each=each: each.at(t, ended=ended) for name, each in self.series.items()}
        if t is not None and "weekday" not in names:
            timed["weekday"] = lambda: (
                self.dating.weekday(t, ended=ended) if self.calendar else _NO_WEEKDAY.at(t, ended=ended)
            )
        lists = {name for name in self.parameters if name not in self.over and len(self.dimensions) > 1}
        delays = {call: delay.name for call, delay in self.delays.items()}
        vocabulary = Vocabulary([*names, "weekday"], self.definitions, self.dimensions, lists, delays, self.delay_laws)
        return Scope({"dt": graph.constant(float(self.dt)), **timed, **bound}, vocabulary, rule)
