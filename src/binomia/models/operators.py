"""The operator table: how each lane-wise operation is written, and what it means."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy


class Operator(NamedTuple):
    """`meaning` works on NumPy arrays. An infix or prefix operator has a `precedence`; a function has none."""

    spelling: str | None  # None for those that only lowering uses
    arity: int
    meaning: Callable[..., Any]
    precedence: int = 0


def _divide(x: Any, y: Any) -> Any:
    return np.where((x == 0) & (y == 0), 0.0, x / y)


def _stirling_error(x: Any) -> Any:
    direct = scipy.special.gammaln(x + 1) - (x + 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi)
    return np.where(x < 100, direct, (1 / 12 - (1 / 360 - 1 / (1260 * x**2)) / x**2) / x)


COMPARISON = 4
OPERATORS = {
    "or": Operator("or", 2, np.logical_or, 1),
    "and": Operator("and", 2, np.logical_and, 2),
    "not": Operator("not", 1, np.logical_not, 3),
    "less": Operator("<", 2, np.less, COMPARISON),
    "less_equal": Operator("<=", 2, np.less_equal, COMPARISON),
    "greater": Operator(">", 2, np.greater, COMPARISON),
    "greater_equal": Operator(">=", 2, np.greater_equal, COMPARISON),
    "equal": Operator("==", 2, np.equal, COMPARISON),
    "not_equal": Operator("!=", 2, np.not_equal, COMPARISON),
    "add": Operator("+", 2, np.add, 5),
    "subtract": Operator("-", 2, np.subtract, 5),
    "multiply": Operator("*", 2, np.multiply, 6),
    "divide": Operator("/", 2, _divide, 6),
    "mod": Operator("%", 2, np.mod, 6),
    # Tighter than *, so that in `susceptibility * contacts @ x` the vector scales the result, not the columns.
    "matmul": Operator("@", 2, np.matmul, 7),
    "negate": Operator("-", 1, np.negative, 8),
    "power": Operator("^", 2, np.power, 9),
    "exp": Operator("exp", 1, np.exp),
    "log": Operator("log", 1, np.log),
    "sqrt": Operator("sqrt", 1, np.sqrt),
    "sin": Operator("sin", 1, np.sin),
    "cos": Operator("cos", 1, np.cos),
    "abs": Operator("abs", 1, np.abs),
    "min": Operator("min", 2, np.minimum),
    "max": Operator("max", 2, np.maximum),
    "round": Operator("round", 1, np.rint),
    "floor": Operator("floor", 1, np.floor),
    "where": Operator("where", 3, lambda condition, x, y: np.where(condition != 0, x, y)),
    "expm1": Operator(None, 1, np.expm1),
    "log1p": Operator(None, 1, np.log1p),
    "stirling_error": Operator(None, 1, _stirling_error),
    "erfcx": Operator(None, 1, lambda x: scipy.special.erfcx(np.abs(x))),
}

INFIX = {op.spelling: name for name, op in OPERATORS.items() if op.precedence and op.arity == 2} | {"**": "power"}
PREFIX = {op.spelling: name for name, op in OPERATORS.items() if op.precedence and op.arity == 1}
FUNCTIONS = {name: op.arity for name, op in OPERATORS.items() if op.spelling and not op.precedence}
