"""The functions that an expression can call, and the check of a call's arguments."""

from collections.abc import Collection

from binomia.errors import InputError, quote, unknown_name
from binomia.models import laws
from binomia.models.operators import FUNCTIONS
from binomia.models.syntax import Expression

REDUCTIONS = ("final", "total", "peak", "peak_time", "first", "last")
_ARITIES = FUNCTIONS | {"sum": 1, "mean": 1, "delayed": 2, "piecewise": 3, "interp": 3} | dict.fromkeys(REDUCTIONS, 1)

_IN_OTHER_LANGUAGES = {
    "ln": "log(x)",
    "ifelse": "where(condition, x, y)",
    "if": "where(condition, x, y)",
    "pow": "x ^ y",
}


def check_call(expression: Expression, names: Collection[str]) -> None:
    """`names` are the model's own."""
    kind, name, arguments, _ = expression
    if kind != "call":
        return
    if name in names and name not in _ARITIES and (name not in laws.NAMES or len(arguments) == 1):
        raise InputError(f"{quote(name)} is not a function; write {name} alone, or {name} * (...) to multiply")
    if name in _IN_OTHER_LANGUAGES:
        raise InputError(f"unknown function {quote(name)}; write {_IN_OTHER_LANGUAGES[str(name)]}")
    if name in laws.NAMES:
        raise InputError(f"{name}() is a distribution, which must be a parameter's whole value")
    if name not in _ARITIES:
        raise unknown_name("function", name, _ARITIES)
    arity = _ARITIES[str(name)]
    if any(each.kind == "label" for each in arguments[0 if name not in ("sum", "mean") else len(arguments) :]):
        raise InputError(f"{name}() takes no name in quotes")
    if name in ("sum", "mean") and arguments and all(each.kind == "label" for each in arguments[1:]):
        return
    if name in ("sum", "mean") and len(arguments) > 1:
        raise InputError(f"{name}() takes 1 argument, then any dimensions in quotes, as in {name}(I, 'age')")
    if len(arguments) != arity and not (name in ("min", "max") and len(arguments) > arity):
        raise InputError(f"{name}() takes {arity} argument{'s' * (arity > 1)}, not {len(arguments)}")
