"""A model: named parts that have been checked against each other."""

import graphlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.models import files, graph, schema, syntax
from binomia.models.graph import Node
from binomia.models.laws import Law
from binomia.models.observations import FAMILIES
from binomia.models.requirements import Requirement, initial_count
from binomia.models.schema import within
from binomia.models.scope import Scope, Vocabulary
from binomia.models.syntax import Expression

_SECTIONS = ("parameters", "compartments", "definitions", "flows", "outcomes", "observations", "priors")
_KEYS = ("description", "dt", "time_unit", "scheme", "groups", *_SECTIONS)

ONLY_PARAMETERS = "an initial count can depend only on parameters"
NO_FLOWS = "only outcomes and observations can use a flow's moves"
ONE_PER_RUN = (
    "an outcome is one number per run, so put it inside final(), total(), peak(), peak_time(), first() or last()"
)


class Model:
    """A chain-binomial model. It takes the keys of a model file, and is immutable.

    >>> Model(parameters={"b": 0.2}, compartments={"I": 10, "R": 0},
    ...       flows={"recovery": {"from": "I", "to": "R", "probability": "b"}})
    """

    def __init__(self, /, **keys: Any) -> None:
        schema.require_keys(keys, _KEYS)
        self.description = schema.text("description", keys.get("description", ""))
        self.dt = schema.step_length(keys.get("dt", 1))
        self.time_unit = schema.text("time_unit", keys["time_unit"]) if "time_unit" in keys else None
        self.scheme = schema.scheme(keys.get("scheme", schema.SCHEMES[0]))
        self.groups = schema.groups(keys.get("groups", ()))

        def read(kind: str, reader: Any) -> Any:
            return MappingProxyType(schema.section(kind, keys.get(f"{kind}s", {}), reader))

        for kind in ("parameter", "compartment"):
            if f"{kind}s" in keys:
                keys[f"{kind}s"] = read(kind, lambda value: schema.in_group_order(value, self.groups))

        self.priors: Mapping[str, Law] = read("prior", schema.prior)
        stated = read("parameter", schema.parameter)
        self.compartments: Mapping[str, schema.Compartment] = read("compartment", schema.compartment)
        unstated = {name: law for name, law in self.priors.items() if name not in {*stated, *self.compartments}}
        self.parameters: Mapping[str, schema.Parameter] = MappingProxyType(stated | unstated)
        self.definitions: Mapping[str, Expression] = read("definition", schema.expression)
        self.flows: Mapping[str, schema.Flow] = read("flow", schema.flow)
        self.observations: Mapping[str, schema.Observation] = read("observation", schema.observation)
        self.outcomes: Mapping[str, Expression] = read("outcome", schema.expression) or MappingProxyType(
            {f"final_{name}": syntax.parse(f"final({name})") for name in self.compartments}
        )
        self._vocabulary = Vocabulary(self._distinct_names(), self.definitions, self.groups)
        self._check_priors(stated)
        self._check_flows(has_dt="dt" in keys)
        self._check_expressions()
        self._keys = schema.written({key: keys[key] for key in _KEYS if key in keys})

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """A built-in model by its name, or the model in a TOML file."""
        keys = files.read_keys(source)
        with within(str(source)):
            return cls(**keys)

    def replace(self, /, **changes: Any) -> Self:
        """A copy with other parameters or initial counts. A number in place of a list holds for each entry.

        Where a name has a prior, a number removes it, so that a fit holds the name fixed. A distribution replaces it.
        """
        keys = self.to_dict()
        for name, value in changes.items():
            self.require_settable(name)
            if name in self.priors and schema.is_law(value):
                keys["priors"][name] = value
                if name in self.compartments:
                    continue
            elif name in self.priors:
                del keys["priors"][name]
            if name in self.compartments:
                old = keys["compartments"][name]
                keys["compartments"][name] = old | {"initial": value} if isinstance(old, dict) else value
                continue
            with within(f"parameter {quote(name)}"):
                new, shape = schema.parameter(schema.in_group_order(value, self.groups)), self.shape_of(name)
                if shape and isinstance(new, Law) and not np.ndim(new.ppf(0.5)):
                    raise InputError(
                        f"it has shape {shape}, but the distribution has shape (); "
                        "in the model, multiply it by a parameter that takes the distribution"
                    )
            keys.setdefault("parameters", {})[name] = np.full(shape, new) if isinstance(new, float) else new
        return type(self)(**keys)

    def to_dict(self) -> dict[str, Any]:
        """The model's keys as plain values, fit for JSON. `Model(**model.to_dict())` is the same model."""
        return schema.written(self._keys)

    def require_settable(self, name: str) -> None:
        if name == "dt":
            raise InputError("dt can't be set or varied, as it shapes the model; change it in the model's file")
        if name in self.definitions or name in self.flows:
            raise InputError(f"{quote(name)} is worked out by the model; only parameters and initial counts can be set")
        if name not in self.parameters and name not in self.compartments:
            raise unknown_name("parameter or compartment", name, [*self.parameters, *self.compartments])

    def shape_of(self, parameter: str) -> graph.Shape:
        value = self.parameters[parameter]
        return np.shape(value.ppf(0.5) if isinstance(value, Law) else value)

    @property
    def group_shape(self) -> graph.Shape:
        return (len(self.groups),) if self.groups else ()

    def names_behind(self, expressions: Iterable[Expression]) -> set[str]:
        """The names that the expressions use, directly or through definitions."""
        named = (name for expression in expressions for name in expression.names())
        return graph.reachable(named, lambda name: self.definitions[name].names() if name in self.definitions else ())

    def parameter_nodes(self, varied: Collection[str] = ()) -> dict[str, Node]:
        """Each parameter as a constant or, if it is `varied` or has a distribution, as an input that differs by run."""

        def node(name: str, value: schema.Parameter) -> Node:
            if name in varied:
                return graph.broadcast(graph.per_run(name), self.shape_of(name))
            return graph.per_run(name, self.shape_of(name)) if isinstance(value, Law) else graph.constant(value)

        return {name: node(name, value) for name, value in self.parameters.items()}

    @property
    def unknowns(self) -> dict[str, Law]:
        """What a fit estimates, with each prior. A parameter's own distribution serves if it has no other."""
        own = {name: value for name, value in self.parameters.items() if isinstance(value, Law)}
        return {**self.priors, **own, **self.priors}

    def requirements_of(self, column: str) -> list[Requirement]:
        """What each argument of an observation must be."""
        arguments = FAMILIES[self.observations[column].family].arguments
        return [argument._replace(place=f"observation {quote(column)}") for argument in arguments]

    def scope(self, bound: Mapping[str, Node], rule: str = "") -> Scope:
        """What this model's expressions mean when its names, and `t`, have the values `bound`."""
        return Scope({"dt": graph.constant(float(self.dt)), **bound}, self._vocabulary, rule)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        # Order decides the flows' random numbers, which count is served first, and the columns of results.
        return self._keys == other._keys and all([*getattr(self, key)] == [*getattr(other, key)] for key in _SECTIONS)

    def __hash__(self) -> int:
        return hash((frozenset(self.compartments), frozenset(self.flows)))

    def __getstate__(self) -> dict[str, Any]:
        return self._keys

    def __setstate__(self, keys: dict[str, Any]) -> None:
        Model.__init__(self, **keys)

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, "_keys"):
            raise AttributeError("a Model is immutable; use replace()")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        lines = [f"Model: {self.description}" if self.description else "Model"]
        for key, value in self._keys.items():
            if key in _SECTIONS:
                lines += [f"  {key}", *(f"    {name} = {quote(entry)}" for name, entry in value.items())]
            elif key != "description":
                lines.append(f"  {key} = {quote(value)}")
        return "\n".join(lines)

    def _distinct_names(self) -> dict[str, str]:
        kinds: dict[str, str] = {}
        for kind in ("parameter", "compartment", "definition", "flow"):
            for name in getattr(self, f"{kind}s"):
                if kinds.setdefault(name, kind) != kind:
                    first = "prior" if name in self.priors else kinds[name]
                    raise InputError(f"{quote(name)} names both a {first} and a {kind}")
        if not self.compartments:
            raise InputError("a model needs at least one compartment")
        return kinds

    def _expressions(self) -> Iterator[tuple[str, str, Expression]]:
        yield from (("compartment", name, part.initial) for name, part in self.compartments.items())
        yield from (("flow", name, flow.expression) for name, flow in self.flows.items())
        yield from (("outcome", name, outcome) for name, outcome in self.outcomes.items())
        for name, observation in self.observations.items():
            yield from (("observation", name, argument) for argument in observation.arguments)

    def _check_priors(self, stated: Mapping[str, schema.Parameter]) -> None:
        """A parameter may have only a prior, but one that nothing uses is a misspelling."""
        expressions = [*self.definitions.values(), *(expression for *_, expression in self._expressions())]
        for name in self.priors:
            if name in self.compartments:  # its initial count is to be fitted
                continue
            if name not in stated and not any(name in expression.names() for expression in expressions):
                raise unknown_name("parameter", name, stated, place="priors")

    def _check_flows(self, *, has_dt: bool) -> None:
        kinds: dict[str, str] = {}
        for name, flow in self.flows.items():
            with within(f"flow {quote(name)}"):
                for end in (flow.source, flow.target):
                    if end is not None and end not in self.compartments:
                        raise unknown_name("compartment", end, self.compartments)
                if flow.kind == "rate" and not has_dt:
                    raise InputError("a rate needs the length of a step; add dt = 1, or shorter, at the model's top")
                if flow.source and flow.kind != "count" and kinds.setdefault(flow.source, flow.kind) != flow.kind:
                    raise InputError(f"the flows out of {quote(flow.source)} can't mix rates and probabilities")

    def _check_expressions(self) -> None:
        """Work out every expression symbolically, which finds each wrong name and shape before any run."""
        parameters = self.parameter_nodes()
        counts = Node("variable", shape=self.group_shape, varies=graph.RUN | graph.STATE)
        state = parameters | dict.fromkeys(self.compartments, counts) | {"t": graph.time()}
        seeing_all = self.scope(state | dict.fromkeys(self.flows, counts))
        depths: dict[str, int] = {}
        for name in self._definitions_in_order():
            with within(f"definition {quote(name)}"):
                depths[name] = self.definitions[name].full_depth(depths)
                if self.definitions[name].kind != "list":  # a schedule's list may have any length
                    seeing_all.value(self.definitions[name])
        at_start, in_step = self.scope(parameters, ONLY_PARAMETERS), self.scope(state, NO_FLOWS)
        at_end = self.scope(parameters, ONE_PER_RUN)
        evaluate = {
            "compartment": at_start.per_group,
            "flow": in_step.per_group,
            "outcome": lambda expression: at_end.total(expression, lambda _, inner: seeing_all.total(inner)),
            "observation": seeing_all.total,
        }
        for kind, name, expression in self._expressions():
            with within(f"{kind} {quote(name)}"):
                expression.full_depth(depths)
                evaluate[kind](expression)
                for scope in (seeing_all, at_end):
                    while scope.summed:
                        _check_summable(*scope.summed.pop())
            if kind == "compartment" and not (count := at_start.value(expression)).varies:
                initial_count(name).checked(count.detail)

    def _definitions_in_order(self) -> list[str]:
        uses = {name: [n for n in value.names() if n in self.definitions] for name, value in self.definitions.items()}
        try:
            return list(graphlib.TopologicalSorter(uses).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the definitions form a cycle: {quote(' -> '.join(error.args[1][::-1]))}") from None


ModelSource = Model | str | os.PathLike[str]


def as_model(model: ModelSource) -> Model:
    """Wherever a model is taken, so is a built-in's name or a file's path."""
    return model if isinstance(model, Model) else Model.load(model)


def _check_summable(expression: Expression, node: Node) -> None:
    """Only counts of people, perhaps weighted, have one natural sum over groups; I / stay could mean two things."""
    counts: set[Node] = set()
    for part in graph.in_order([node]):
        are_counts = [argument in counts for argument in part.arguments]
        others = [argument for argument in part.arguments if argument not in counts]
        weighted = sum(are_counts) == 1 and not any(other.shape and other.varies & graph.STATE for other in others)
        if (
            part.op == "variable"
            or (part.op in ("add", "subtract", "negate", "matvec") and not others)
            or (weighted and (part.op == "multiply" or (part.op == "divide" and are_counts[0])))
        ):
            counts.add(part)
    if node not in counts:
        what = quote(expression.head) if expression.kind == "name" else "a part of it"
        raise InputError(
            f"{what} differs by group but is not a count of people, so say what to add up: "
            "put sum(...) around it, or around what should be worked out group by group"
        )
