"""Symbolic values: a graph of what each lane must compute, in which constants fold as it is built."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from binomia.errors import InputError
from binomia.models.operators import OPERATORS

# What a value can differ by. One that differs by none of these is a constant.
RUN, STATE, TIME = 1, 2, 4

Shape = tuple[int, ...]
T = TypeVar("T")

_serials = itertools.count()


class Node:
    """One operation. Its shape is (), (groups,) or (groups, groups); `detail` holds whatever else its `op` needs."""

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
        return self.op == "constant" and bool((self.detail == value).all() if self.shape else self.detail == value)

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


def uniforms(draw: int, shape: Shape) -> Node:
    """A uniform random number for each group, for a step's draw of this number. Two draws share a Philox block."""
    groups = max(shape, default=1)
    pair = Node("uniforms", shape=(2 * groups,), varies=RUN | TIME, detail=draw // 2 * 2 * groups)
    return Node("view", [pair], shape=shape, detail=draw % 2 * groups)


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
    shape = max((node.shape for node in nodes), key=len)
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
                return broadcast(known, other.shape)
            if known.is_(1 - _DECIDERS[op]) and other.op in TRUTHS:
                return other
    if op == "where" and first.op == "constant" and not first.shape:
        return nodes[1] if first.detail != 0 else last
    return first.arguments[0] if op == first.op == "negate" else None


def where(condition: Value, if_true: Value, if_false: Value) -> Node:
    return apply("where", condition, if_true, if_false)


def whole(node: Node) -> Node:
    """The whole number that a value is but for rounding, as 0.07 * 100 is 7, or else NaN."""
    nearest = apply("round", node)
    close = apply("less_equal", apply("abs", node - nearest), apply("abs", nearest) * 1e-14 + 1e-9)
    return where(close, nearest, np.nan)


def broadcast(node: Node, shape: Shape) -> Node:
    return node if len(node.shape) >= len(shape) else node * constant(np.ones(shape))


def pick(node: Node, index: int) -> Node:
    """One entry of a vector, or one row of a matrix. A single number holds for every index."""
    if not node.shape:
        return node
    if node.op == "constant":
        return constant(node.detail[index])
    if len(node.shape) == 2:
        return matmul(constant(np.eye(node.shape[0])[index]), node)
    return Node("view", [node], detail=index)


def stack(entries: Sequence[Node]) -> Node:
    """A vector of single numbers."""
    vector = constant([0 if entry.varies else entry.detail for entry in entries])
    for index, entry in enumerate(entries):
        if entry.varies:
            vector = where(constant(np.arange(len(entries)) == index), entry, vector)
    return vector


def total_of(nodes: Iterable[Node]) -> Node:
    """The sum, in pairs, which keeps the graph shallow."""
    terms = list(nodes)
    return terms[0] if len(terms) == 1 else total_of(terms[: len(terms) // 2]) + total_of(terms[len(terms) // 2 :])


def add_up(node: Node) -> Node:
    """The sum over a value's first axis."""
    return matmul(constant(np.ones(node.shape[0])), node) if node.shape else node


def matmul(left: Node, right: Node) -> Node:
    """`left @ right`. The kernel multiplies only by constant matrices, so one that varies is taken apart."""
    if not left.varies and not right.varies:
        return apply("matmul", left, right)
    if len(left.shape) == len(right.shape) == 2:
        raise InputError("two matrices can be multiplied only if both are constant; write A @ (B @ x)")
    if len(left.shape) == len(right.shape) == 1 and left.varies and right.varies:
        return add_up(left * right)
    transposed = (len(right.shape), not right.varies) > (len(left.shape), not left.varies)
    matrix, vector = (right, left) if transposed else (left, right)
    products: dict[Node, Node] = {}

    def times_vector(part: Node) -> Node:
        if part not in products:
            products[part] = expand(part)
        return products[part]

    def expand(part: Node) -> Node:
        if not part.shape:
            return broadcast(part * add_up(vector), vector.shape)
        if part.op == "constant":
            table = part.detail.T if transposed else part.detail
            if not vector.varies:
                return apply("matmul", constant(table), vector)
            return Node("matvec", [vector], shape=table.shape[:-1], detail=table)
        if part.op in ("add", "subtract", "negate"):
            return apply(part.op, *map(times_vector, part.arguments))
        for position, scalar in enumerate(part.arguments):
            if (part.op, position) in (("multiply", 0), ("multiply", 1), ("divide", 1), ("where", 0)) and (
                not scalar.shape
            ):
                return apply(part.op, *(x if k == position else times_vector(x) for k, x in enumerate(part.arguments)))
        raise InputError("a matrix that changes may only be added, scaled by a single number, or chosen by one")

    return times_vector(matrix)


def lookup(x: Node, times: Sequence[Node], values: Sequence[Node]) -> Node:
    """The value after the last of the `times` that x has reached; values[0] if it has reached none."""
    shape = max((value.shape for value in values), key=len)
    fixed = not any(node.varies for node in (*times, *values))
    if fixed and x.varies and len(shape) < 2 and not any(node.shape for node in (x, *times)):
        table = np.array([np.broadcast_to(value.detail, shape) for value in values])
        return Node("lookup", [x], shape=shape, detail=np.r_[len(times), [t.detail for t in times], table.T.ravel()])
    starts = list(itertools.accumulate(reversed(times), lambda later, time: apply("min", later, time)))[::-1]

    def choose(low: int, high: int) -> Node:
        if low == high:
            return values[low]
        middle = (low + high) // 2
        return where(apply("greater_equal", x, starts[middle]), choose(middle + 1, high), choose(low, middle))

    return choose(0, len(times))
