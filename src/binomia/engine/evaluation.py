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
    if node.op == "view":
        return operands[0][node.detail : node.detail + math.prod(node.shape)].reshape(*node.shape, -1)
    if node.op == "matvec":
        return node.detail @ operands[0]
    if node.op == "lookup":
        times, values = np.split(node.detail[1:], [int(node.detail[0])])
        return values.reshape(*node.shape, -1)[..., np.searchsorted(times, operands[0], side="right")]
    with np.errstate(all="ignore"):
        return np.asarray(OPERATORS[node.op].meaning(*operands), float)


def run(
    process: Process,
    lanes: int,
    stops: Sequence[int],
    sampler: Sampler | np.random.Generator,
    inputs: Mapping[str, Any] | None = None,
    series: Floats | None = None,
) -> Floats:
    """out[output, stop, lane], as `Program.run` gives it, but with draws from `sampler` and with no run left behind."""
    state: dict[str, Any] = {}

    def values(roots: Iterable[Node], step: int) -> dict[Node, Floats]:
        known: dict[Node, Any] = {}
        for node in graph.in_order(roots):
            operands, shape = [known[argument] for argument in node.arguments], (*node.shape, lanes)
            time = float((step + (node.detail if node.op == "time" else 0)) * process.model.dt)
            if node.op in ("variable", "input"):
                value = (state if node.op == "variable" else inputs or {})[node.detail]
            elif node.op in ("time", "series"):
                value = time if node.op == "time" else np.asarray(series)[step, node.detail]
            elif node.op == "check":
                value = node.detail.checked(operands[-1], time)
            elif node.op == "draw":
                arguments = [np.broadcast_to(operand, shape) for operand in operands]
                family = draws.FAMILIES[node.detail.family]
                value = sampler(node, step, arguments) if callable(sampler) else family.sample(sampler, *arguments)
            else:
                value = operate(node, operands)
            known[node] = np.broadcast_to(value, shape).astype(float)
        return known

    variables, reports = process.variables.values(), []
    known = values([each.initial for each in variables], 0)
    state = {each.name: known[each.initial] for each in variables}
    for step in range(stops[-1] + 1):
        if step in stops:
            known = values(process.outputs, step)
            reports.append(np.concatenate([known[output].reshape(-1, lanes) for output in process.outputs]))
            state |= {each.name: 0 for each in variables if each.is_tally}
        if step < stops[-1]:
            known = values([*process.checks, *(each.update for each in variables)], step)
            state = {each.name: known[each.update] for each in variables}
    return np.stack(reports, axis=1)
