"""The operator @."""

import numpy as np

from binomia.errors import InputError, quote
from binomia.models import graph
from binomia.models.dimensions import Dimensions
from binomia.models.graph import Node, apply
from binomia.models.syntax import Expression

_SCALINGS = (("multiply", 0), ("multiply", 1), ("divide", 1), ("where", 0))  # (op, the place of the single number)


def matmul(expression: Expression, left: Node, right: Node, dimensions: Dimensions) -> Node:
    """left @ right, which are the values of the expression's two sides."""
    if not (left.shape and right.shape):
        side, groups = expression.arguments[bool(left.shape)], dimensions.shape
        what = quote(side.head) if side.kind == "name" else "one side"
        need = f"{groups * 2 or (0, 0)} or {groups or (0,)}" if len(groups) < 2 else "a value that differs by label"
        raise InputError(f"{what} has shape (), but @ needs {need}")
    if not (dimensions.is_matrix(left) or dimensions.is_matrix(right)):
        return graph.add_up(left * right)
    matrix, other = (left, right) if dimensions.is_matrix(left) else (right, left)
    if len(graph.places(matrix)) == 1:
        return graph.take(matrix, 0) * other
    axis = int(np.argmax(matrix.shape[1:]))
    if other.shape[axis + dimensions.is_matrix(other)] != matrix.shape[axis + 1] > 1:
        name = list(dimensions)[axis]
        raise InputError(f"the matrix acts along {name}, but the other side of @ doesn't differ by {name}")
    if not dimensions.is_matrix(other):
        return _times_vector(matrix, other, axis, transposed=matrix is right)
    if left.varies or right.varies:
        raise InputError("two matrices can be multiplied only if both are constant; write A @ (B @ x)")
    return graph.along(right, 0, left.detail.reshape(len(left.detail), -1))


def _times_vector(matrix: Node, vector: Node, axis: int, *, transposed: bool) -> Node:
    """A matrix whose columns lie along an axis of the vector, times that vector.

    The kernel is quickest with constant matrices, so one that is a sum of such, each scaled, is taken apart.
    """
    products: dict[Node, Node] = {}

    def product(part: Node) -> Node:
        if part not in products:
            products[part] = expand(part)
        return products[part]

    def expand(part: Node) -> Node:
        if not part.shape:
            return graph.broadcast(part * graph.add_up(vector, [axis]), vector.shape)
        if part.op == "constant":
            table = part.detail.reshape(len(part.detail), -1)
            return graph.along(vector, axis, table.T if transposed else table)
        if part.op in ("add", "subtract", "negate"):
            return apply(part.op, *map(product, part.arguments))
        for position, scalar in enumerate(part.arguments):
            if not scalar.shape and (part.op, position) in _SCALINGS:
                return apply(part.op, *(x if k == position else product(x) for k, x in enumerate(part.arguments)))
        sums = graph.add_up(
            (graph.take(part, graph.places(part).swapaxes(0, axis + 1)) if transposed else part) * vector, [axis + 1]
        )
        return graph.take(sums, graph.places(sums).swapaxes(0, axis + 1)[0])

    return product(matrix)
