"""A process worked out in plain NumPy. It is slow, and says what the kernel must compute.

A value is an array of its node's shape, with one more axis for the lanes unless it is a single constant.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from binomia.arrays import Floats
from binomia.engine.process import Process
from binomia.models import draws, graph
from binomia.models.graph import Node
from binomia.models.operators import OPERATORS

Sampler = Callable[[Node, int, list[Floats]], Any]  # from a draw's node, the step, and its arguments in full


def operate(node: Node, operands: Sequence[Any]) -> Any:
    """The value of a node that depends only on its arguments."""
    if node.op == "constant":
        return node.detail[..., None] if node.shape else node.detail
    if node.op == "within":
        return operands[0]
    if node.op == "lookup":
        times, values = np.split(node.detail[1:], [int(node.detail[0])])
        places = np.searchsorted(times, np.nan_to_num(operands[0], nan=-np.inf), side="right")
        return values.reshape(*node.shape, -1)[..., np.atleast_1d(places) if node.shape else places]
    if node.op == "matvec":
        return node.detail @ operands[0]
    if node.op in ("view", "join", "hosted"):
        flat = [
            np.reshape(x, (math.prod(argument.shape), -1)) for argument, x in zip(node.arguments, operands, strict=True)
        ]
        if node.op == "view":
            return flat[0][node.detail]
        flat = [np.broadcast_to(x, (len(x), max(each.shape[1] for each in flat))) for x in flat]
        return (np.concatenate(flat) if node.op == "join" else node.detail(*map(np.ravel, flat))).reshape(
            *node.shape, -1
        )
    with np.errstate(all="ignore"):
        return np.asarray(OPERATORS[node.op].meaning(*operands), float)


def evaluate(
    roots: Sequence[Node],
    given: Mapping[str, Any],
    *,
    time: float = 0,
    dt: float = 0,
    others: Callable[[Node, list[Any]], Any] | None = None,
) -> list[Any]:
    """The roots' values. Variables and inputs are `given` by name, and then by (lane, ...).

    `others` works out each draw, and each number that is given by step.
    """
    known: dict[Node, Any] = {}
    for node in graph.in_order(roots):
        operands = [known[argument] for argument in node.arguments]
        if node.op in ("variable", "input"):
            values = np.atleast_1d(given[node.detail])
            known[node] = np.moveaxis(values.reshape(len(values), *node.shape), 0, -1)
        elif node.op == "time":
            known[node] = np.float64(time + node.detail * dt)
        elif node.op == "check":
            known[node] = node.detail.checked(operands[-1], time)
        elif others and node.op in ("draw", "series", "feed"):
            known[node] = others(node, operands)
        else:
            known[node] = operate(node, operands)
    return [known[root] for root in roots]


def run(
    process: Process,
    lanes: int,
    stops: Sequence[int],
    sampler: Sampler | np.random.Generator,
    inputs: Mapping[str, Any] | None = None,
    series: Floats | None = None,
    feed: Floats | None = None,
) -> Floats:
    """out[output, stop, lane], as `Program.run` gives it, but with draws from `sampler` and with no run left behind."""
    given, variables, reports, dt = dict(inputs or {}), process.variables.values(), [], process.model.dt

    def values(roots: Sequence[Node], step: int) -> list[Floats]:
        def others(node: Node, operands: list[Any]) -> Any:
            if node.op == "series":
                return np.asarray(series)[step, node.detail]
            if node.op == "feed":
                return np.asarray(feed)[step, :, :lanes]
            arguments = [np.broadcast_to(operand, (*node.shape, lanes)) for operand in operands]
            family = draws.FAMILIES[node.detail.family]
            return (sampler(node, step, arguments) if callable(sampler) else family.sample(sampler, *arguments)) * 1.0

        found = evaluate(roots, given, time=process.start + float(step * dt), dt=float(dt), others=others)
        return [
            np.broadcast_to(x, (*root.shape, lanes)).reshape(-1, lanes) for root, x in zip(roots, found, strict=True)
        ]

    def assign(new: Iterable[Node], step: int, checks: Sequence[Node] = ()) -> None:
        roots = [graph.broadcast(node, each.node.shape) for node, each in zip(new, variables, strict=True)]
        given.update({each.name: x.T for each, x in zip(variables, values([*roots, *checks], step), strict=False)})

    assign((each.initial for each in variables), 0)
    for step in range(stops[-1] + 1):
        if step in stops:
            reports.append(np.concatenate(values(process.outputs, step)))
            assign((graph.ZERO if each.is_tally else each.node for each in variables), step)
        if step < stops[-1]:
            assign((each.update for each in variables), step, process.checks)
    return np.stack(reports, axis=1)
