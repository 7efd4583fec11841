"""A graph's derivatives, as more graph. Each is worked out backwards from one entry, so only what it uses appears."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from binomia.models import graph
from binomia.models.graph import ONE, Node, apply, where


def _stirling_slope(x: Node) -> Node:
    """digamma(x + 1) - log(x) - 1 / 2x to about 1e-7, from its series at x + 4."""
    far = ONE / (x + 4)
    square = far * far
    series = square * (square * (1 / 120 - square / 252) - 1 / 12)
    between = graph.total_of(ONE / (x + k) for k in (1, 2, 3))
    return series + apply("log1p", graph.constant(4) / x) - (far + ONE / x) * 0.5 - between


# The slopes of an operator, from its value and its arguments. Those left out, such as comparisons, are flat.
_SLOPES: dict[str, Callable[..., Sequence[Node | float]]] = {
    "add": lambda value, x, y: (1, 1),
    "subtract": lambda value, x, y: (1, -1),
    "multiply": lambda value, x, y: (y, x),
    "divide": lambda value, x, y: (where(y, ONE / y, 0), -(value / y)),
    "mod": lambda value, x, y: (1, -apply("floor", x / y)),
    "negate": lambda value, x: (-1,),
    "power": lambda value, x, y: (y * (value / x), where(value, value * apply("log", x), 0)),
    "where": lambda value, condition, x, y: (0, apply("not_equal", condition, 0), apply("not", condition)),
    "min": lambda value, x, y: (apply("less", x, y), apply("greater_equal", x, y)),
    "max": lambda value, x, y: (apply("greater", x, y), apply("less_equal", x, y)),
    "abs": lambda value, x: (where(apply("less", x, 0), -1, 1),),
    "sqrt": lambda value, x: (where(value, graph.constant(0.5) / value, 0),),
    "sin": lambda value, x: (apply("cos", x),),
    "cos": lambda value, x: (-apply("sin", x),),
    "exp": lambda value, x: (value,),
    "expm1": lambda value, x: (value + 1,),
    "log": lambda value, x: (ONE / x,),
    "log1p": lambda value, x: (ONE / (x + 1),),
    "stirling_error": lambda value, x: (_stirling_slope(x),),
    "erfcx": lambda value, x: (x * value * 2 - where(apply("less", x, 0), -1, 1) * (2 / np.sqrt(np.pi)),),
}


def jacobian(roots: Sequence[Node], leaves: Sequence[Node]) -> dict[tuple[int, int], Node]:
    """By (entry of the roots, entry of the leaves), each counted through all of them. Those always 0 are left out."""
    firsts = dict(zip(leaves, np.cumsum([0, *(graph.places(leaf).size for leaf in leaves)]).tolist(), strict=False))
    moving = set(leaves)
    for node in (order := graph.in_order(roots)):
        if not moving.isdisjoint(node.arguments):
            moving.add(node)
    backwards = [node for node in reversed(order) if node in moving]
    slopes = {node: _SLOPES[node.op](node, *node.arguments) for node in backwards if node.op in _SLOPES}
    found, entries = {}, [(root, entry) for root in roots for entry in range(graph.places(root).size)]
    for row, (root, entry) in enumerate(entries):
        pending: dict[Node, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list), {root: {entry: [ONE]}})
        for node in backwards:
            for place, terms in pending.pop(node, {}).items():
                adjoint = graph.total_of(terms)
                if node in firsts:
                    found[row, firsts[node] + place] = adjoint
                    continue
                for argument, source, slope in _sources(node, place, slopes):
                    if argument in moving and not slope.is_(0):
                        # A branch that isn't taken may have an infinite slope.
                        is_safe = not (adjoint.varies and slope.varies)
                        pending[argument][source].append(
                            adjoint * slope if is_safe else where(adjoint, adjoint * slope, 0)
                        )
    return found


def _sources(node: Node, place: int, slopes: Mapping[Node, Sequence[Node | float]]) -> Iterator[tuple[Node, int, Node]]:
    """(argument, its entry, slope) for all that one entry of a node is made from."""
    if node.op == "view":
        yield node.arguments[0], int(node.detail.flat[place]), ONE
    elif node.op == "join":
        for argument in node.arguments:
            if 0 <= place < (size := graph.places(argument).size):
                yield argument, place, ONE
            place -= size
    elif node.op == "matvec":
        (height, width), vectors = node.detail.shape, node.arguments[0]
        for column, weight in enumerate(node.detail[place % height]):
            yield vectors, place // height * width + column, graph.constant(weight)
    for argument, slope in zip(node.arguments, slopes.get(node, ()), strict=False):
        source = int(np.broadcast_to(graph.places(argument), node.shape).flat[place])
        slope = slope if isinstance(slope, Node) else graph.constant(slope)
        yield argument, source, graph.take(graph.broadcast(slope, node.shape), place)
