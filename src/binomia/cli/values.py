"""Numbers, lists and settings, as they are typed."""

import contextlib
import datetime
import decimal
import re
import tomllib
from collections.abc import Iterable
from typing import Any

import typer

from binomia.errors import InputError, quote

_MOST_VALUES = 1_000_000
_ROUNDING = decimal.Decimal("1e-9")
_DATE = r"\d{4}-\d\d-\d\d"
_DATES = re.compile(rf"\s*({_DATE})\s*:\s*({_DATE})\s*:\s*([+-]?\d{{1,7}})\s*")
_DATE_AS_ARITHMETIC = re.compile(rf"(?!{_DATE})(\d\d?[/-]\d\d?[/-]\d{{4}}|\d{{4}}[/-]\d\d?[/-]\d\d?)")
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,'\s]\d{2,3})*[,'\s]\d{3}")  # in India, 1,00,000
_BETWEEN_CHANGES = re.compile(r",(?=\s*\w+\s*=(?!=))")  # not those in a list of values


def typed_number(text: str) -> float:
    """A count, perhaps with its thousands set apart. 12.000 is twelve to some and twelve thousand to others."""
    if re.fullmatch(r"\s*[1-9]\d{0,2}\.000\s*", text):
        raise ValueError(text)
    value = float(re.sub(r"\D", "", text) if _IN_THOUSANDS.fullmatch(text.strip()) else text)
    return int(value) if value.is_integer() else value


def parse_share(option: str, text: str) -> float:
    """`0.01` or `1%`. The exponent is shifted, since dividing would make 1.1% differ from 0.011."""
    digits = text.strip().removesuffix("%")
    try:
        return float(decimal.Decimal(digits).scaleb(-2 * (digits != text.strip())))
    except (ArithmeticError, ValueError):
        raise InputError(f"{option} must be a number or a percentage, such as 0.01 or 1%, not {quote(text)}") from None


def typed_count(text: str | int) -> int:
    """An option's parser, for a count of 1 or more."""
    with contextlib.suppress(ValueError):
        if isinstance(count := typed_number(str(text)), int) and count >= 1:
            return count
    raise typer.BadParameter(f"write a whole number of 1 or more, such as 1000 or 1e6, not {quote(text)}")


def parse_settings(settings: Iterable[str] | None, option: str = "--set") -> dict[str, str]:
    """{name: text} from texts such as b=0.1, or a=0.001,b=0.1."""
    texts: dict[str, str] = {}
    for setting in (each for text in settings or () for each in _split_settings(text)):
        name, _, value = map(str.strip, setting.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes NAME=VALUE, not {quote(setting)}")
        if name in texts:
            raise InputError(f"{option} gives {quote(name)} twice")
        texts[name] = value
    return texts


def _split_settings(text: str) -> list[str]:
    """Each of a=1,b={x=2, y=3}."""
    settings: list[str] = []
    depth = 0
    for part in _BETWEEN_CHANGES.split(text):
        settings.append(f"{settings.pop()},{part}" if depth > 0 else part)
        depth += sum(map(part.count, "{[(")) - sum(map(part.count, "}])"))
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
