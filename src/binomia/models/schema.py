"""The parts of a model, read from the plain values that a file or a caller gives."""

import contextlib
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from binomia.arrays import Floats
from binomia.checks import number, whole_number
from binomia.errors import InputError, quote, unknown_name
from binomia.models import laws, syntax
from binomia.models.dating import is_date, spelt
from binomia.models.dimensions import Dimensions
from binomia.models.operators import FUNCTIONS
from binomia.models.scope import Scope
from binomia.models.syntax import Expression

T = TypeVar("T")
Parameter = float | Floats | laws.Law

MAX_ENTRIES = 2_000  # in any one section
MAX_STAGES = 1_000
FLOW_KINDS = ("probability", "rate", "count")
SCHEMES = ("exact-mean", "euler")
# Words of the language, and the dimensions of results.
RESERVED = ("t", "dt", "pi", "and", "or", "not", "run", "time", "group", "scenario", "statistic", "outcome")


class Compartment(NamedTuple):
    initial: Expression
    stages: int


class Flow(NamedTuple):
    """`kind` is one of FLOW_KINDS. An inflow has no `source`. A departure has no `target` and no `along`."""

    source: str | None
    target: str | None
    kind: str
    expression: Expression
    along: str | None = None
    before: Expression | None = None


class State(NamedTuple):
    initial: Expression
    next: Expression


class Call(NamedTuple):
    """An observation's distribution, or a noise's."""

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


def section(title: str, table: object, read: Callable[[str, Any], T]) -> dict[str, T]:
    """Read each name and value of a section such as [flows]."""
    kind = title if title == "series" else title.removesuffix("s")
    if not isinstance(table, Mapping):
        raise InputError(f"the {kind} section must be a table of names and values, not {_shown(table)}")
    if len(table) > MAX_ENTRIES:
        raise InputError(f"the {kind} section has {len(table):,} entries; the limit is {MAX_ENTRIES:,}")
    entries = {}
    for name, value in table.items():
        with within(f"{kind} {quote(name)}"):
            _require_name(name, any_text=kind == "observation")
            entries[name] = read(name, value)
    return entries


def require_dimension_names(names: Collection[object]) -> None:
    for name in (name for name in names if name != "group"):
        with within(f"dimension {quote(name)}"):
            _require_name(name, reserved=(*RESERVED, "date", "point", "chain", "draw"))


def _require_name(name: object, *, any_text: bool = False, reserved: Collection[str] = RESERVED) -> None:
    if not isinstance(name, str) or not (any_text or syntax.NAME.fullmatch(name)):
        raise InputError("a name must be letters, digits and underscores, and not start with a digit")
    if name in reserved:
        advice = "to set the step, put dt at the top, above every [section]" if name == "dt" else "choose another"
        raise InputError(f"that name is reserved; {advice}")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text, not {_shown(value)}")
    return value


def scheme(value: object) -> str:
    if text("scheme", value) not in SCHEMES:
        raise unknown_name("scheme", value, SCHEMES)
    return str(value)


def step_length(value: object) -> Fraction:
    """dt as the fraction that it stands for, so that 49 steps of 1/49 make exactly 1."""
    with within("dt"):
        length = _constant(expression(value))
    if not 1e-12 <= length <= 1e12:
        raise InputError(f"dt must be from 1e-12 to 1e12, not {length:g}")
    simple = Fraction(length).limit_denominator(10**9)
    return simple if math.isclose(simple, length, rel_tol=1e-15) else Fraction(length)


def by_label(title: str, dimensions: Dimensions, value: Any) -> Any:
    """An entry of a section, with whatever in it is labelled put in order."""
    is_record = has_stages(value, dimensions) if title == "compartments" else title in ("flows", "states")
    if is_record and isinstance(value, Mapping):
        return {key: dimensions.by_label(entry) for key, entry in value.items()}
    return dimensions.by_label(value)


def has_stages(value: object, dimensions: Dimensions) -> bool:
    """Whether a compartment is written as { initial = ..., stages = ... }."""
    is_labelled = isinstance(value, Mapping) and any(value.keys() == set(labels) for labels in dimensions.values())
    return isinstance(value, Mapping) and not is_labelled and not value.keys().isdisjoint({"initial", "stages"})


def has_over(value: object) -> bool:
    return isinstance(value, Mapping) and "over" in value


def expression(value: Any, over: Sequence[str] = ()) -> Expression:
    """Text to parse, a number, or lists of either. A list's head is the dimension that it lies along, if it says."""
    if has_over(value):
        if len(set(value["over"])) < len(value["over"]) or "values" not in value:
            raise InputError("a matrix or a distribution belongs in [parameters]")
        return expression(value["values"], value["over"])
    value = _plain(value)
    if isinstance(value, list | tuple) and (over or not any(isinstance(entry, list | tuple) for entry in value)):
        return syntax.branch("list", over[0] if over else "", *(expression(entry, over[1:]) for entry in value))
    if isinstance(value, str):
        return syntax.parse(value)
    if isinstance(value, numbers.Real):
        return syntax.number(number("the value", value))
    raise InputError(f"expected a number or an expression in quotes, not {_shown(value)}")


def parameter(value: Any) -> Parameter:
    if isinstance(value, laws.Law):
        laws.written(value)  # which refuses those that a model can't hold
        if len(laws.shape_of(value)) > 1:
            raise InputError("a matrix can't be drawn at random; multiply it by a parameter that is")
        return value
    if has_over(value):
        rest = {key: entry for key, entry in value.items() if key != "over"}
        if [*rest] != ["values"]:
            return parameter(rest)
        entries = np.array(rest["values"], object)
        if _has_laws(entries.ravel()):
            if entries.ndim > 1:
                raise InputError("distributions by label can lie along only one dimension; multiply two parameters")
            return parameter(entries)
        return np.array(_entries(entries.ravel().tolist()), float).reshape(entries.shape)
    if isinstance(value, Mapping):
        return parameter(laws.from_table(value))
    if isinstance(value, str):
        parsed = syntax.parse(value)
        if parsed.kind == "call" and not any(parsed.is_(name) for name in FUNCTIONS):
            if any(name != "pi" for name in parsed.names()):
                return laws.linked_law(parsed, value)
            return laws.named_law(str(parsed.head), list(map(_constant, parsed.arguments)))
        return parameter(_constants(parsed))
    value = _plain(value)
    if not isinstance(value, list | tuple):
        return _entry(value)
    if _has_laws(value):
        return laws.listed_law([each if isinstance(each, list | tuple) else parameter(each) for each in value])
    rows = [_plain(row) for row in value]
    lengths = {len(row) if isinstance(row, list | tuple) else None for row in rows}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("a list can't be empty, and a matrix's rows must all be lists of one length")
    array = np.array(_entries(rows) if None in lengths else list(map(_entries, rows)), dtype=float)
    array.flags.writeable = False
    return array


def _has_laws(entries: Iterable[object]) -> bool:
    others = (each for each in entries if not isinstance(each, int | float | list | tuple))
    return any(isinstance(each, laws.Law) or (isinstance(each, str) and is_law(each)) for each in others)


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
    table = require_keys(
        value if isinstance(value, Mapping) and not has_over(value) else {"initial": value}, ("initial", "stages")
    )
    if isinstance(table.get("initial"), laws.Law):
        raise InputError('to draw an initial count, give a parameter the distribution and write "round(parameter)"')
    stages = whole_number("stages", table.get("stages", 1), low=1, high=MAX_STAGES)
    return Compartment(expression(table.get("initial", 0)), stages)


def flow(value: object) -> Flow:
    table = require_keys(value, ("from", "to", *FLOW_KINDS, "along", "before"))
    kinds = [kind for kind in FLOW_KINDS if kind in table]
    if len(kinds) != 1:
        raise InputError("give exactly one of probability, rate and count")
    source, target, along = (None if table.get(k) is None else text(k, table[k]) for k in ("from", "to", "along"))
    if along and source is None:
        raise InputError("along moves a compartment's members, so it needs from")
    if along and source == target:
        target = None
    elif source == target:
        raise InputError("from and to must differ, and only one of them may be left out")
    if source is None and kinds == ["probability"]:
        raise InputError("an inflow has nobody to apply a probability to; give it a rate or a count")
    before = expression(table["before"]) if "before" in table else None
    return Flow(source, target, kinds[0], expression(table[kinds[0]]), along, before)


def state(value: object) -> State:
    table = require_keys(value, State._fields)
    if len(table) < 2:
        raise InputError("give both initial and next")
    return State(*(expression(table[key]) for key in State._fields))


def call(families: Mapping[str, Any], value: object) -> Call:
    parsed = expression(value)
    if parsed.kind != "call":
        raise InputError(f"expected one of {', '.join(families)} with its arguments")
    if parsed.head not in families:
        raise unknown_name("distribution", parsed.head, families)
    wanted = [argument.what for argument in families[str(parsed.head)].arguments]
    if len(parsed.arguments) != len(wanted):
        raise InputError(f"{parsed.head}() takes the {' and the '.join(wanted)}, not {len(parsed.arguments)} arguments")
    return Call(str(parsed.head), parsed.arguments)


def written(value: Any) -> Any:
    """A value that has been read without error, as a file would hold it."""
    if type(value) in (str, int, float, type(None)):  # first, since a series has many and the next test is slow
        return value
    if isinstance(value, laws.Law):
        return laws.written(value)
    if is_date(value):
        return spelt(value)
    if isinstance(value, Mapping):
        return {key: written(entry) for key, entry in value.items() if entry is not None}
    value = _plain(value)
    if isinstance(value, list | tuple):
        return list(value) if _are_plain_numbers(value) else list(map(written, value))
    return value if isinstance(value, str | int | None) else float(value)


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
