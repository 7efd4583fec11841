"""Working out a model's graph with NumPy: as plain values, or as linear forms in some of its variables."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.engine.evaluation import operate
from binomia.errors import quote
from binomia.models import graph
from binomia.models.graph import Node
from binomia.models.operators import OPERATORS

Values = Mapping[Any, Any]  # by a variable's node, or an input's name


class UnsolvableError(Exception):
    """Why a value has no part in an exact law, in words that follow its name."""


class NonlinearError(UnsolvableError):
    pass


class Linear(NamedTuple):
    """constant + first * x + second * y, for two variables x and y. Each part may be an array, by cell."""

    constant: Any
    first: Any = 0.0
    second: Any = 0.0

    @property
    def is_constant(self) -> bool:
        return not (np.any(self.first) or np.any(self.second))


class Formula:
    """A node, made ready to be worked out many times."""

    def __init__(self, node: Node) -> None:
        self.nodes = graph.in_order([node])

    def value(self, given: Values) -> NDArray[Any]:
        known: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                known[node] = _operate(node, [known[argument] for argument in node.arguments], given)
        return known[self.nodes[-1]]

    def linear(self, given: Values) -> Linear:
        """The value, where each variable is given as a `Linear`. Anything not plainly linear is refused."""
        known: dict[Node, Linear] = {}
        with np.errstate(all="ignore"):
            for node in self.nodes:
                forms = [known[argument] for argument in node.arguments]
                if node.op == "variable":
                    known[node] = given[node]
                elif all(form.is_constant for form in forms):
                    known[node] = Linear(_operate(node, [form.constant for form in forms], given))
                else:
                    known[node] = Linear(*_combine(node, forms))
        return known[self.nodes[-1]]


def _operate(node: Node, operands: Sequence[Any], given: Values) -> Any:
    if node.varies & graph.TIME:
        raise UnsolvableError("depends on time")
    if node.op == "input" and node.detail not in given:
        raise UnsolvableError(f"depends on {quote(node.detail)}, which has a distribution; set it to a number")
    if node.shape:
        raise UnsolvableError("depends on a list that is varied or drawn at random")
    if node.op in ("input", "variable"):
        return np.asarray(given[node.detail if node.op == "input" else node], float)
    return operate(node, operands)


def _combine(node: Node, forms: Sequence[Linear]) -> list[Any]:
    left, right = forms[0], forms[-1]
    if node.op in ("add", "subtract", "negate"):
        return list(map(OPERATORS[node.op].meaning, *forms))
    if node.op == "where" and left.is_constant:
        return [np.where(left.constant != 0, x, y) for x, y in zip(forms[1], right, strict=True)]
    if node.op == "multiply" and left.is_constant:
        left, right = right, left
    if node.op in ("multiply", "divide") and right.is_constant:
        return [np.where(part == 0, 0.0, OPERATORS[node.op].meaning(part, right.constant)) for part in left]
    if node.op == "power" and right.is_constant and np.all(right.constant == 1):
        return list(left)
    raise NonlinearError("isn't linear")
