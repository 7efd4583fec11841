"""The values that --set, --case and --vary take."""

import datetime
import decimal
import re
import tomllib
from collections.abc import Iterable
from typing import Any

from binomia.errors import InputError, quote

_MOST_VALUES = 1_000_000
_ROUNDING = decimal.Decimal("1e-9")
_DATE = r"\d{4}-\d\d-\d\d"
_DATES = re.compile(rf"\s*({_DATE})\s*:\s*({_DATE})\s*:\s*([+-]?\d{{1,7}})\s*")
_DATE_AS_ARITHMETIC = re.compile(rf"(?!{_DATE})(\d\d?[/-]\d\d?[/-]\d{{4}}|\d{{4}}[/-]\d\d?[/-]\d\d?)")
_BETWEEN_CHANGES = re.compile(r",(?=\s*\w+\s*=(?!=))")  # not the commas within beta(2, 3) or [1, 2]


def parse_settings(settings: Iterable[str] | None, option: str = "--set") -> dict[str, str]:
    """{name: text} from texts such as b=0.1."""
    texts: dict[str, str] = {}
    for setting in settings or ():
        name, _, value = map(str.strip, setting.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes NAME=VALUE, not {quote(setting)}")
        if name in texts:
            raise InputError(f"{option} gives {quote(name)} twice")
        texts[name] = value
    return texts


def split_settings(text: str) -> list[str]:
    """Each of a=1,b={x=2, y=3}."""
    settings: list[str] = []
    depth = 0
    for part in _BETWEEN_CHANGES.split(text):
        settings.append(f"{settings.pop()},{part}" if depth > 0 else part)
        depth += part.count("{") - part.count("}")
    return settings


def parse_value(place: str, text: str, *, dated: bool) -> Any:
    """A table is read as TOML. All else stays text, which a model reads as it does its file's."""
    _refuse_unclear_date(place, text, dated)
    if not text.startswith("{"):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        raise InputError(
            f'{place}: write a table as in a model file, such as {{ child = 1, "65+" = "1/2" }}, not {quote(text)}'
        ) from None


def parse_values(name: str, text: str, *, dated: bool = False) -> list[Any]:
    return parse_list(f"--vary {name}", text, dated=dated)


def parse_list(option: str, text: str, *, dated: bool) -> list[Any]:
    """A comma list, or start:stop:step with the stop included. Between dates, the step is in days."""
    place, listed = f"{option}={quote(text)}", [part.strip() for part in text.strip("[]").split(",")]
    for part in re.split("[,:]", text.strip("[]")):
        _refuse_unclear_date(place, part.strip(), dated)
    if not re.search(_DATE, text):
        return _numbers(place, text)
    try:
        if not (found := _DATES.fullmatch(text)):
            return list(map(datetime.datetime.fromisoformat, listed))
        first, last = map(datetime.date.fromisoformat, found.group(1, 2))
        days = range(0, (last - first).days + (1 if last >= first else -1), int(found[3]))
        if len(days) < 1 + (first != last):
            raise InputError(f"{place}: steps of {found[3]} days don't fit from {first} to {last}")
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{place}: write real dates, as 2024-03-01:2024-03-29:7 or 2024-03-01,2024-04-01") from None
    return [first + datetime.timedelta(day) for day in days]


def parse_names(names: Iterable[str] | None) -> list[str] | None:
    return [name.strip() for listed in names for name in listed.split(",")] if names else None


def _refuse_unclear_date(place: str, text: str, dated: bool) -> None:
    if dated and _DATE_AS_ARITHMETIC.fullmatch(text):
        raise InputError(f"{place}: write a date as 2024-03-01; if {text} is arithmetic, write its value")


def _numbers(place: str, text: str) -> list[float]:
    """Decimal arithmetic keeps 0.3 from being 0.30000004."""
    try:
        numbers = [_number(part) for part in text.strip("[]").split(":" if ":" in text else ",")]
        if ":" not in text:
            return list(map(float, numbers))
        start, stop, step = numbers
        count = (stop - start) / step
        if count < 0:
            raise InputError(f"{place}: steps of {step} lead away from {stop}")
        if 0 < count < 1 - _ROUNDING:
            raise InputError(f"{place}: the third number is the step, and {step} is longer than the range")
        if count >= _MOST_VALUES:
            raise InputError(f"{place} has over {_MOST_VALUES:,} values")
    except InputError:
        raise
    except (ArithmeticError, ValueError):
        raise InputError(f"{place}: write start:stop:step, with a step other than 0, or a list like 0.1,0.2") from None
    return [float(start + k * step) for k in range(int(count + _ROUNDING) + 1)]


def _number(text: str) -> decimal.Decimal:
    numerator, slash, denominator = text.partition("/")
    return decimal.Decimal(numerator) / decimal.Decimal(denominator if slash else 1)
