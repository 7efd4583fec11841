"""Checking a model's parts against each other, which finds each wrong name and shape before any run."""

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.models import delays, graph, laws, syntax
from binomia.models.delays import Delay
from binomia.models.graph import RUN, STATE, Node, Shape
from binomia.models.parts import NAMED, Parts
from binomia.models.requirements import initial_count
from binomia.models.schema import within
from binomia.models.scope import Scope
from binomia.models.syntax import Expression

_ONLY_PARAMETERS = "an initial count can depend only on parameters and series"
_AT_THE_START = "an initial value can depend only on parameters, series and initial counts"
_BEFORE_THE_START = "before can depend only on parameters and t"
_FIXED_LAW = "a delay's law can depend only on parameters"
_NO_FLOWS = "only states, outcomes and observations can use a flow's moves, but a flow can use delayed()"
_NO_NOISE = "noise is drawn at each step; to observe it, keep it in a state"
_ONE_PER_RUN = (
    "an outcome is one number per run, so put it inside final(), total(), peak(), peak_time(), first() or last()"
)


def check_names(model: Parts, stated: list[str]) -> None:
    kinds = dict.fromkeys(model.dimensions, "dimension")
    for section in NAMED:
        kind = section if section == "series" else section.removesuffix("s")
        for name in getattr(model, section):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(
                    f"{quote(name)} names both a {'prior' if name in model.priors else kinds[name]} and a {kind}"
                )
    if not model.compartments:
        raise InputError("a model needs at least one compartment")
    distributions = [*model.priors.items(), *model.parameters.items()]
    used = {name for *_, expression in model.expressions() for name in expression.names()}
    for name, law in distributions:
        for parent in laws.parents(law):
            if parent not in model.parameters:
                raise unknown_name("parameter", parent, model.parameters, place=f"the distribution of {quote(name)}")
            used.add(parent)
    for name in sorted(model.priors.keys() - {*model.compartments, *stated, *used}):  # so it is a misspelling
        raise unknown_name("parameter", name, stated, place="priors")
    for each in (dict(distributions), dict(distributions[::-1])):
        model.in_order({name: laws.parents(law) for name, law in each.items()}, "distributions")
    model.formulas_in_order()


def check_flows(model: Parts, *, has_dt: bool) -> None:
    kinds: dict[str, str] = {}
    for name, flow in model.flows.items():
        with within(f"flow {quote(name)}"):
            for end in (flow.source, flow.target):
                if end is not None and end not in model.compartments:
                    raise unknown_name("compartment", end, model.compartments)
            if flow.along:
                model.dimensions.axis(flow.along)
            if flow.kind == "rate" and not has_dt:
                raise InputError("a rate needs the length of a step; add dt = 1, or shorter, at the model's top")
            if flow.source and flow.kind != "count" and kinds.setdefault(flow.source, flow.kind) != flow.kind:
                raise InputError(f"the flows out of {quote(flow.source)} can't mix rates and probabilities")


def find_delays(model: Parts) -> dict[Expression, Delay]:
    """Each distinct call of delayed()."""
    stepping = [expression for *_, expression in model.expressions("flows", "noise")]
    stepping += [each for name in model.names_behind(stepping) for each in model.uses(name)]
    in_step = {part for expression in stepping for part in expression.walk() if part.is_("delayed")}
    found: dict[Expression, Delay] = {}
    for kind, name, expression in model.expressions():
        for call in (part for part in expression.walk() if part.is_("delayed") and part not in found):
            with within(f"{kind} {quote(name)}"):
                found[call] = Delay(f"(delay {len(found)})", *_flow_and_law(model, call), call in in_step)
    return found


def _flow_and_law(model: Parts, call: Expression) -> tuple[str, str, tuple[Expression, ...]]:
    if len(call.arguments) != 2 or call.arguments[0].kind != "name":
        raise InputError("delayed() takes a flow's name and a law, as in delayed(infection, gamma(4, 0.5))")
    (*_, flow), law = model.aliases(call.arguments[0]), call.arguments[1]
    if flow not in model.flows:
        raise unknown_name("flow", flow, model.flows, place="delayed()")
    for name in model.aliases(law):
        if isinstance(model.parameters.get(name), laws.Law):
            if name in model.priors:
                raise InputError(f"{quote(name)} is a delay's law; to fit it, give priors to parameters that it names")
            law = syntax.parse(text if isinstance(text := laws.written(model.parameters[name]), str) else "table()")
        law = model.definitions.get(name, law)
    if law.kind == "name" and law.head not in model.parameters:
        raise unknown_name("parameter", law.head, model.parameters, place="delayed()")
    if law.kind == "call" and law.head in delays.FAMILIES and len(law.arguments) == 2:
        return flow, str(law.head), law.arguments
    if law.kind == "list" or (law.kind == "name" and model.shape_of(str(law.head))):
        return flow, "list", (law,)
    raise InputError("a delay's law is a list of weights, gamma(shape, rate) or lognormal(log_mean, log_sd)")


def check_expressions(model: Parts) -> dict[str, Shape]:
    """Work out every expression symbolically. Return the states' shapes, grown to hold their next values."""
    undrawn = model.delay_laws
    for name, law in (*model.priors.items(), *model.parameters.items()):
        for parent in undrawn.intersection(laws.parents(law)):
            raise InputError(f"the distribution of {quote(name)} names {quote(parent)}, which is a delay's law")
    shapes, grown = None, dict.fromkeys(model.states, Shape())
    while shapes != grown:
        shapes, grown = grown, _check_with(model, grown)
    return grown


def _check_with(model: Parts, shapes: dict[str, Shape]) -> dict[str, Shape]:
    def varying(shape: Shape) -> Node:
        return Node("variable", shape=shape, varies=RUN | STATE)

    parameters, t, undrawn = model.parameter_nodes(), graph.time(), model.delay_laws
    counts, moves = (dict.fromkeys(names, varying(model.group_shape)) for names in (model.compartments, model.flows))
    state = parameters | counts | {name: varying(shape) for name, shape in shapes.items()}
    state |= {delay.name: varying(model.group_shape) for delay in model.delays.values()}
    seeing_all, in_step = model.scope(state | moves, t=t), model.scope(state, _NO_FLOWS, t=t)
    depths: dict[str, int] = {}
    for name in model.formulas_in_order():
        with within(f"{'noise' if name in model.noise else 'definition'} {quote(name)}"):
            depths[name] = max(each.full_depth(depths) for each in model.uses(name))
            if name in model.noise:
                noise = varying(np.broadcast_shapes(*(in_step.per_group(each).shape for each in model.uses(name))))
                for scope in (in_step, seeing_all):
                    scope.bind(name, noise)
            elif name not in undrawn and model.definitions[name].kind != "list":  # a list may have any length
                seeing_all.value(model.definitions[name])
    for kind, name, expression in model.expressions():
        with within(f"{kind} {quote(name)}"):
            expression.full_depth(depths)

    at_start, at_end = model.scope(parameters, _ONLY_PARAMETERS, t=t), model.scope(parameters, _ONE_PER_RUN)
    for name, compartment in model.compartments.items():
        with within(f"compartment {quote(name)}"):
            count = at_start.per_group(compartment.initial)
        if not count.varies:
            initial_count(name).checked(count.detail)
    at_start = model.scope(parameters | counts, _AT_THE_START, t=t)
    before = model.scope(parameters | {"t": t}, _BEFORE_THE_START)
    for name, flow in model.flows.items():
        with within(f"flow {quote(name)}"):
            in_step.per_group(flow.expression)
            before.per_group(flow.before or syntax.number(0))
    for delay in model.delays.values():
        with within(f"the delay of {quote(delay.flow)}"):
            law_arguments(model.scope(parameters, _FIXED_LAW), delay)
    grown = {}
    for name, each in model.states.items():
        with within(f"state {quote(name)}"):
            values = at_start.per_group(each.initial), seeing_all.per_group(each.next)
            grown[name] = np.broadcast_shapes(shapes[name], *(value.shape for value in values))
    observing = model.scope(state | moves, _NO_NOISE, t=t)
    for kind, name, expression in model.expressions("outcomes", "observations"):
        with within(f"{kind} {quote(name)}"):
            if kind == "outcome":
                at_end.total(expression, lambda _, inner: seeing_all.total(inner))
            else:
                observing.total(expression)
            for scope in (seeing_all, at_end, observing):
                while scope.summed:
                    _check_summable(*scope.summed.pop())
    return grown


def law_arguments(scope: Scope, delay: Delay) -> list[Node]:
    """A delay's two arguments, or the entries of its list."""
    return scope.entries(delay.arguments[0]) if delay.family == "list" else list(map(scope.per_group, delay.arguments))


def _check_summable(expression: Expression, node: Node) -> None:
    """Only counts of people, perhaps weighted, have one natural sum over groups; I / stay could mean two things."""
    counts: set[Node] = set()
    for part in graph.in_order([node]):
        are_counts = [argument in counts for argument in part.arguments]
        others = [argument for argument in part.arguments if argument not in counts]
        weighted = sum(are_counts) == 1 and not any(other.shape and other.varies & graph.STATE for other in others)
        if (
            part.op == "variable"
            or (part.op in ("add", "subtract", "negate", "matvec", "view") and not others)
            or (weighted and (part.op == "multiply" or (part.op == "divide" and are_counts[0])))
        ):
            counts.add(part)
    if node not in counts:
        what = quote(expression.head) if expression.kind == "name" else "a part of it"
        raise InputError(
            f"{what} differs by group but is not a count of people, so say what to add up: "
            "put sum(...) around it, or around what should be worked out group by group"
        )
