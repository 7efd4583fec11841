"""The parts of a model, read from the plain values that a file or a caller gives."""

import contextlib
import math
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from binomia.arrays import Floats
from binomia.checks import number, whole_number
from binomia.errors import InputError, quote, unknown_name
from binomia.models import laws, syntax
from binomia.models.observations import FAMILIES
from binomia.models.operators import FUNCTIONS
from binomia.models.scope import Scope
from binomia.models.syntax import Expression

T = TypeVar("T")
Parameter = float | Floats | laws.Law

MAX_ENTRIES = 2_000  # in any one section
MAX_GROUPS = 1_000
MAX_STAGES = 1_000
FLOW_KINDS = ("probability", "rate", "count")
SCHEMES = ("exact-mean", "euler")
# Words of the language, and the dimensions of results.
RESERVED = ("t", "dt", "pi", "and", "or", "not", "run", "time", "group", "scenario", "statistic", "outcome")


class Compartment(NamedTuple):
    initial: Expression
    stages: int


class Flow(NamedTuple):
    """`kind` is one of FLOW_KINDS. An inflow has no `source`, and a departure no `target`."""

    source: str | None
    target: str | None
    kind: str
    expression: Expression


class Observation(NamedTuple):
    family: str
    arguments: tuple[Expression, ...]


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an InputError arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_keys(table: object, valid: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"expected a table with keys among {', '.join(valid)}, not {_shown(table)}")
    for key in table:
        if key not in valid:
            raise unknown_name("key", key, valid)
    return table


def section(kind: str, table: object, read: Callable[[Any], T]) -> dict[str, T]:
    """Read each entry of a section such as [flows]."""
    if not isinstance(table, Mapping):
        raise InputError(f"the {kind} section must be a table of names and values, not {_shown(table)}")
    if len(table) > MAX_ENTRIES:
        raise InputError(f"the {kind} section has {len(table):,} entries; the limit is {MAX_ENTRIES:,}")
    entries = {}
    for name, value in table.items():
        with within(f"{kind} {quote(name)}"):
            if not isinstance(name, str) or not (kind == "observation" or syntax.NAME.fullmatch(name)):
                raise InputError("a name must be letters, digits and underscores, and not start with a digit")
            if name in RESERVED:
                raise InputError("that name is reserved; choose another")
            entries[name] = read(value)
    return entries


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {_shown(value)}")
    return value


def scheme(value: object) -> str:
    if text("scheme", value) not in SCHEMES:
        raise unknown_name("scheme", value, SCHEMES)
    return str(value)


def groups(value: Any) -> tuple[str, ...]:
    labels = _plain(value)
    if not isinstance(labels, list | tuple) or len(labels) > MAX_GROUPS:
        raise InputError(f"groups must be a list of up to {MAX_GROUPS:,} names, not {_shown(value)}")
    seen = set()
    for label in labels:
        if text("a group's name", label) in seen:
            raise InputError(f"groups: {quote(label)} appears twice")
        seen.add(label)
    return tuple(labels)


def step_length(value: object) -> Fraction:
    """dt as the fraction that it stands for, so that 49 steps of 1/49 make exactly 1."""
    with within("dt"):
        length = _constant(expression(value))
    if not 1e-12 <= length <= 1e12:
        raise InputError(f"dt must be from 1e-12 to 1e12, not {length:g}")
    simple = Fraction(length).limit_denominator(10**9)
    return simple if math.isclose(simple, length, rel_tol=1e-15) else Fraction(length)


def in_group_order(value: Any, groups: tuple[str, ...]) -> Any:
    """A table by group, or a labelled series, frame or array, as entries in the order of `groups`."""
    if isinstance(value, Mapping) and "initial" in value and value.keys() != set(groups):
        return {**value, "initial": _by_label(value["initial"], groups)}
    return _by_label(value, groups)


def _by_label(value: Any, groups: tuple[str, ...]) -> Any:
    if isinstance(value, Mapping) and groups and value.keys() == set(groups):
        return [value[group] for group in groups]
    indexes = [value.get_index(name) for name in value.dims] if hasattr(value, "dims") else getattr(value, "axes", [])
    for axis, index in enumerate(indexes):
        labels = list(map(str, index))
        if sorted(labels) == sorted(groups):
            value = np.take(np.asarray(value), list(map(labels.index, groups)), axis)
        elif len(labels) == len(groups) and index.dtype.kind not in "iuf":
            raise InputError(f"its labels {quote(labels)} aren't the groups; rename them, or pass .to_numpy()")
    return value


def expression(value: Any) -> Expression:
    """Text to parse, a number, or a list of either with an entry for each group."""
    value = _plain(value)
    if isinstance(value, list | tuple) and not any(isinstance(entry, list | tuple) for entry in value):
        return syntax.branch("list", "", *map(expression, value))
    if isinstance(value, str):
        return syntax.parse(value)
    if isinstance(value, numbers.Real):
        return syntax.number(number("the value", value))
    raise InputError(f"expected a number or an expression in quotes, not {_shown(value)}")


def parameter(value: Any) -> Parameter:
    if isinstance(value, laws.Law):
        laws.written(value)  # which refuses those that a model can't hold
        if np.ndim(value.ppf(0.5)) > 1:
            raise InputError("a matrix can't be drawn at random; multiply it by a parameter that is")
        return value
    if isinstance(value, Mapping):
        return parameter(laws.from_table(value))
    if isinstance(value, str):
        parsed = syntax.parse(value)
        if parsed.kind == "call" and not any(parsed.is_(name) for name in FUNCTIONS):
            return laws.named_law(str(parsed.head), list(map(_constant, parsed.arguments)))
        return parameter(_constants(parsed))
    value = _plain(value)
    if not isinstance(value, list | tuple):
        return _entry(value)
    rows = [_plain(row) for row in value]
    lengths = {len(row) if isinstance(row, list | tuple) else None for row in rows}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("a list can't be empty, and a matrix's rows must all be lists of one length")
    array = np.array(_entries(rows) if None in lengths else list(map(_entries, rows)), dtype=float)
    array.flags.writeable = False
    return array


def is_law(value: object) -> bool:
    try:
        return isinstance(parameter(value), laws.Law)
    except InputError:  # such as an initial count's formula
        return False


def prior(value: object) -> laws.Law:
    law = parameter(value)
    if not isinstance(law, laws.Law):
        raise InputError(f"expected a distribution ({', '.join(laws.NAMES)}), not {_shown(value)}")
    return law


def compartment(value: object) -> Compartment:
    table = require_keys(value if isinstance(value, Mapping) else {"initial": value}, ("initial", "stages"))
    if isinstance(table.get("initial"), laws.Law):
        raise InputError('to draw an initial count, give a parameter the distribution and write "round(parameter)"')
    stages = whole_number("stages", table.get("stages", 1), low=1, high=MAX_STAGES)
    return Compartment(expression(table.get("initial", 0)), stages)


def flow(value: object) -> Flow:
    table = require_keys(value, ("from", "to", *FLOW_KINDS))
    kinds = [kind for kind in FLOW_KINDS if kind in table]
    if len(kinds) != 1:
        raise InputError("give exactly one of probability, rate and count")
    source, target = (None if table.get(end) is None else text(end, table[end]) for end in ("from", "to"))
    if source == target:
        raise InputError("from and to must differ, and only one of them may be left out")
    if source is None and kinds == ["probability"]:
        raise InputError("an inflow has nobody to apply a probability to; give it a rate or a count")
    return Flow(source, target, kinds[0], expression(table[kinds[0]]))


def observation(value: object) -> Observation:
    call = expression(value)
    if call.kind != "call":
        raise InputError(f"expected one of {', '.join(FAMILIES)} with its arguments, such as poisson(I)")
    if call.head not in FAMILIES:
        raise unknown_name("distribution", call.head, FAMILIES)
    wanted = [argument.what for argument in FAMILIES[str(call.head)].arguments]
    if len(call.arguments) != len(wanted):
        raise InputError(f"{call.head}() takes the {' and the '.join(wanted)}, not {len(call.arguments)} arguments")
    return Observation(str(call.head), call.arguments)


def written(value: Any) -> Any:
    """A value that has been read without error, as a file would hold it."""
    if isinstance(value, laws.Law):
        return laws.written(value)
    if isinstance(value, Mapping):
        return {key: written(entry) for key, entry in value.items() if entry is not None}
    value = _plain(value)
    if isinstance(value, list | tuple):
        return list(value) if _are_plain_numbers(value) else list(map(written, value))
    return value if isinstance(value, str | int) else float(value)


def _plain(value: Any) -> Any:
    """Arrays, series and frames as lists."""
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _shown(value: object) -> str:
    # A container could be nested too deeply to print.
    return "a table" if isinstance(value, Mapping) else "a list" if isinstance(value, list | tuple) else quote(value)


def _are_plain_numbers(values: Any) -> bool:
    """A quick test that spares a large matrix the checks of each entry."""
    return set(map(type, values)) <= {int, float} and all(-1e308 < value < 1e308 for value in values)


def _entries(values: Any) -> Any:
    return values if _are_plain_numbers(values) else list(map(_entry, values))


def _entry(value: object) -> float:
    if isinstance(value, Mapping | list | tuple):
        raise InputError(f"expected a number, a list of numbers or a matrix, but found {_shown(value)} within it")
    return _constant(syntax.parse(value)) if isinstance(value, str) else number("the value", value)


def _constants(parsed: Expression) -> Any:
    return list(map(_constants, parsed.arguments)) if parsed.kind == "list" else _constant(parsed)


def _constant(parsed: Expression) -> float:
    for name in parsed.names():
        if name != "pi":
            raise InputError(f"only numbers can be used here, not {quote(name)}; formulas belong in [definitions]")
    return number("the value", float(Scope({}).value(parsed).detail))
