"""Symbolic values: a graph of what each lane must compute, in which constants fold as it is built."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from binomia.arrays import Floats, Integers
from binomia.models.operators import OPERATORS

# What a value can differ by. One that differs by none of these is a constant.
RUN, STATE, TIME = 1, 2, 4
PAST = 8  # marks a record of earlier moves, which drains to 0 while nobody moves

Shape = tuple[int, ...]
T = TypeVar("T")

_serials = itertools.count()


class Node:
    """One operation. Its shape is as `dimensions` lays values out; `detail` holds whatever else its `op` needs."""

    __slots__ = ("arguments", "detail", "op", "serial", "shape", "varies")

    def __init__(
        self, op: str, arguments: Sequence["Node"] = (), *, shape: Shape = (), varies: int = 0, detail: Any = None
    ) -> None:
        for argument in arguments:
            varies |= argument.varies
        self.op, self.arguments, self.shape, self.detail = op, tuple(arguments), shape, detail
        self.varies: int = varies
        self.serial = next(_serials)

    def is_(self, value: float) -> bool:
        """Whether this is a constant that equals `value` throughout."""
        return self.op == "constant" and bool(
            (self.detail == value).all() if self.shape else self.detail.item() == value
        )

    def __add__(self, other: "Value") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Value") -> "Node":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("subtract", other, self)

    def __mul__(self, other: "Value") -> "Node":
        return apply("multiply", self, other)

    def __truediv__(self, other: "Value") -> "Node":
        return apply("divide", self, other)

    def __neg__(self) -> "Node":
        return apply("negate", self)

    def __and__(self, other: "Value") -> "Node":
        return apply("and", self, other)

    def __or__(self, other: "Value") -> "Node":
        return apply("or", self, other)


Value = Node | float


def reachable(roots: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    seen, pending = set(), list(roots)
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            pending += neighbours(item)
    return seen


def in_order(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they are made from, each after its arguments."""
    return sorted(reachable(roots, lambda node: node.arguments), key=lambda node: node.serial)


def rewrite(roots: Iterable[Node], rule: Callable[[Node, Node], Node]) -> dict[Node, Node]:
    """For each node behind the roots, rule(node, the same on its new arguments)."""
    new: dict[Node, Node] = {}
    for node in in_order(roots):
        arguments = [new[argument] for argument in node.arguments]
        # All but the leaves are made anew, which keeps their order and so how long each value must be held.
        same = Node(node.op, arguments, shape=node.shape, varies=node.varies, detail=node.detail) if arguments else node
        new[node] = rule(node, same)
    return new


def constant(value: ArrayLike) -> Node:
    array = np.asarray(value, dtype=np.float64)
    return Node("constant", shape=array.shape, detail=array)


def per_run(name: str, shape: Shape = ()) -> Node:
    """An input, which the caller gives for each lane."""
    return Node("input", shape=shape, varies=RUN, detail=name)


def time(steps_ahead: int = 0) -> Node:
    return Node("time", varies=TIME, detail=steps_ahead)


def series(column: int) -> Node:
    """A number that the caller gives for each step."""
    return Node("series", varies=TIME, detail=column)


def feed(size: int) -> Node:
    """Numbers that the caller gives for each step and each lane."""
    return Node("feed", shape=(size,), varies=RUN | TIME)


def uniforms(draw: int, shape: Shape, stride: int | None = None) -> Node:
    """A uniform random number for each group, for a step's draw of this number. Two draws share a Philox block.

    `stride` is the most groups that any of the step's draws has.
    """
    groups = math.prod(shape)
    pair = Node("uniforms", shape=(2, groups), varies=RUN | TIME, detail=draw // 2 * 2 * (stride or groups))
    return take(pair, places(pair)[draw % 2].reshape(shape))


def hosted(function: Callable[..., Floats], arguments: Sequence[Node], size: int) -> Node:
    """What NumPy works out from parameters before the runs: from flat arrays, `size` values for each entry."""
    shape = common_shape(arguments)
    arguments = [broadcast(argument, shape) for argument in arguments]
    if any(argument.varies for argument in arguments):
        return Node("hosted", arguments, shape=(size, *shape), detail=function)
    return constant(function(*(argument.detail.ravel() for argument in arguments)).reshape(size, *shape))


ZERO, ONE = constant(0), constant(1)
_IDENTITIES = {"add": (0, 0), "multiply": (1, 1), "subtract": (None, 0), "divide": (None, 1), "power": (None, 1)}
_DECIDERS = {"and": 0, "or": 1}
TRUTHS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "and", "or", "not"}


def apply(op: str, *values: Value) -> Node:
    """An operator of the table, lane by lane and group by group."""
    nodes = [value if isinstance(value, Node) else constant(value) for value in values]
    if all(node.op == "constant" for node in nodes):
        with np.errstate(all="ignore"):
            return constant(OPERATORS[op].meaning(*(node.detail for node in nodes)))
    shape = common_shape(nodes)
    simpler = _simplify(op, nodes)
    return simpler if simpler and simpler.shape == shape else Node(op, nodes, shape=shape)


def _simplify(op: str, nodes: list[Node]) -> Node | None:
    first, last = nodes[0], nodes[-1]
    if op in _IDENTITIES:
        left, right = _IDENTITIES[op]
        if op == "power" and last.is_(2):
            return first * first
        return first if last.is_(right) else last if left is not None and first.is_(left) else None
    if op in _DECIDERS:
        for known, other in ((first, last), (last, first)):
            if known.is_(_DECIDERS[op]):
                return broadcast(known, common_shape(nodes))
            if known.is_(1 - _DECIDERS[op]) and other.op in TRUTHS:
                return other
        if (tested := [_tested(node) for node in nodes]) != nodes:
            return apply(op, *tested)
    if op == "where" and first.op == "constant" and not first.shape:
        return broadcast(nodes[1] if first.detail != 0 else last, common_shape(nodes))
    return first.arguments[0] if op == first.op == "negate" else None


def _tested(truth: Node) -> Node:
    """x for x != 0, which is all one to `and` and `or`."""
    return truth.arguments[0] if truth.op == "not_equal" and truth.arguments[1].is_(0) else truth


def where(condition: Value, if_true: Value, if_false: Value) -> Node:
    return apply("where", condition, if_true, if_false)


def whole(node: Node) -> Node:
    """The whole number that a value is but for rounding, as 0.07 * 100 is 7, or else NaN."""
    nearest = apply("round", node)
    close = apply("less_equal", apply("abs", node - nearest), apply("abs", nearest) * 1e-14 + 1e-9)
    return where(close, nearest, np.nan)


def common_shape(nodes: Iterable[Node]) -> Shape:
    shapes = {node.shape for node in nodes}
    shapes.discard(())
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def places(node: Node) -> Integers:
    """Each entry's place in the flattened value. Indexing this and passing it to `take` does the same to a node."""
    return np.arange(math.prod(node.shape)).reshape(node.shape)


def take(node: Node, chosen: ArrayLike) -> Node:
    """The entries at these places. It costs the kernel nothing."""
    chosen = np.asarray(chosen)
    if node.op == "constant":
        return constant(node.detail.ravel()[chosen])
    return node if np.array_equal(chosen, places(node)) else Node("view", [node], shape=chosen.shape, detail=chosen)


def broadcast(node: Node, shape: Shape) -> Node:
    if node.shape == shape:
        return node
    return take(node, np.broadcast_to(places(node), np.broadcast_shapes(node.shape, shape)))


def join(parts: Sequence[Node]) -> Node:
    """The parts' entries, one after another."""
    if not any(part.varies for part in parts):
        return constant(np.concatenate([part.detail.ravel() for part in parts]))
    return Node("join", parts, shape=(sum(math.prod(part.shape) for part in parts),))


def stack(entries: Sequence[Node], shape: Shape = ()) -> Node:
    """The entries, each at least of this shape, on a new first axis."""
    common = common_shape(entries)
    joined, shape = join([broadcast(entry, common) for entry in entries]), np.broadcast_shapes(shape, common)
    by_entry = places(joined).reshape(len(entries), *(1,) * (len(shape) - len(common)), *common)
    return take(joined, np.broadcast_to(by_entry, (len(entries), *shape)))


def shifted(node: Node, axis: int) -> Node:
    """Each entry moved one place on along an axis, with 0 in the first."""
    return where(constant(np.indices(node.shape)[axis] > 0), take(node, np.roll(places(node), 1, axis)), 0)


def total_of(nodes: Iterable[Node]) -> Node:
    """The sum, in pairs, which keeps the graph shallow."""
    terms = list(nodes)
    return terms[0] if len(terms) == 1 else total_of(terms[: len(terms) // 2]) + total_of(terms[len(terms) // 2 :])


def along(node: Node, axis: int, matrix: Floats) -> Node:
    """A constant matrix, applied to the vectors that lie along an axis."""
    vectors = take(node, np.moveaxis(places(node), axis, -1))
    if node.varies:
        product = Node("matvec", [vectors], shape=(*vectors.shape[:-1], len(matrix)), detail=matrix)
    else:
        with np.errstate(all="ignore"):
            product = constant((matrix @ vectors.detail[..., None])[..., 0])
    return take(product, np.moveaxis(places(product), -1, axis))


def add_up(node: Node, axes: Iterable[int] | None = None) -> Node:
    """The sum of every entry, or the sums along some axes, which are left with a length of 1."""
    if axes is None:
        return take(add_up(take(node, places(node).ravel()), [0]), 0) if node.shape else node
    for axis in axes:
        node = along(node, axis, np.ones((1, node.shape[axis])))
    return node


def tabulated(x: Node, times: Floats, values: Floats) -> Node:
    """`lookup` for one number, with constant times and values[..., place]."""
    if not x.varies:
        return constant(values[..., np.searchsorted(times, x.detail, side="right")])
    return Node("lookup", [x], shape=values.shape[:-1], detail=np.r_[len(times), times, values.ravel()])


def lookup(x: Node, times: Sequence[Node], values: Sequence[Node], *, of_matrices: bool = False) -> Node:
    """The value after the last of the `times` that x has reached; values[0] if it has reached none."""
    shape, fixed = common_shape(values), not any(node.varies for node in (*times, *values))
    if fixed and not of_matrices and not any(node.shape for node in (x, *times)):
        table = np.stack([np.broadcast_to(value.detail, shape) for value in values], axis=-1)
        return tabulated(x, np.array([t.detail for t in times]), table)
    starts = list(itertools.accumulate(reversed(times), lambda later, time: apply("min", later, time)))[::-1]

    def choose(low: int, high: int) -> Node:
        if low == high:
            return values[low]
        middle = (low + high) // 2
        return where(apply("greater_equal", x, starts[middle]), choose(middle + 1, high), choose(low, middle))

    return choose(0, len(times))
