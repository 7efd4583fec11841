"""What one cell says, as people type it. A parser raises `BadCell` with the rule that the cell breaks."""

import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat", ".", "-"})
PLAIN_NUMBER = r"-?\d+(\.(\d{1,2}|\d{4,}))?(e[+-]?\d+)?"  # the same in any style, as 1.234 is not

_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)'*[-=+@\t\r]")  # a plain negative number is harmless
_FLAGS = dict.fromkeys(("yes", "y", "true", "t", "positive", "pos"), 1.0)
_FLAGS |= dict.fromkeys(("no", "n", "false", "f", "negative", "neg"), 0.0)
_PLAIN = re.compile(PLAIN_NUMBER)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+|[1-9]\d?({other}\d\d)+{other}\d{{3}})"
        rf"({re.escape(mark)}\d*)?|{re.escape(mark)}\d+)([eE][+-]?\d+)?"
    )
    for mark, other in [(".", ","), (",", r"\.")]
}


class BadCell(Exception):
    """The message completes a sentence that begins with the cell's value."""


@dataclass(frozen=True)
class Unreadable:
    """A workbook's cell that holds no value, and is refused if its column is used."""

    text: str
    rule: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class NumberStyle:
    """How to read 1.234 and 1,234: by the decimal mark if it is known, else by what the separator makes likely."""

    find_mark: Callable[[], str | None]
    separator: str

    @cached_property
    def mark(self) -> str | None:
        return self.find_mark()

    def mark_of(self, text: str, found: str, *, is_count: bool) -> str:
        """The decimal mark of a number that could be read either way, and whose only mark is `found`."""
        usual = "," if self.separator == ";" else "."
        could_be_whole = is_count and text.endswith("000")  # any other fraction is refused as a count
        is_safe = not could_be_whole if found == usual else is_count or self.separator == ","
        if self.mark is None and not is_safe:
            raise BadCell("could hold a decimal mark or a thousands separator; set the option decimal to '.' or ','")
        return self.mark or usual


def protect_text(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet won't run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore_text(cell: str) -> str:
    """The inverse of `protect_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tidy(text: str) -> str:
    """Text without padding, and with full-width digits, odd spaces and minus signs made plain."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()


def name_key(name: object) -> str:
    """What is left of a column's name without its case and spacing."""
    return re.sub(r"[\s_.\-\ufeff]+", "", tidy(str(name)).casefold())


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and tidy(cell).lower() in BLANKS)


def is_number(cell: object) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, numbers.Real)
    return bool(_marks_that_fit(tidy(cell).removesuffix("%").rstrip()))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark that cells such as 0,5 or 1,234.5 give away, if they agree."""
    marked = (tidy(cell) for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    marks = {fits[0] for fits in map(_marks_that_fit, marked) if len(fits) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse_number(cell: object, style: NumberStyle, *, is_count: bool = False) -> float:
    """The cell as a number, or NaN if it is blank."""
    if isinstance(cell, str) and cell.isdecimal():
        return float(cell)
    if isinstance(cell, float | Decimal | bool):
        return float(cell)
    text = tidy(str(cell))
    if _PLAIN.fullmatch(text):
        return float(text)
    if is_blank(text):
        return math.nan
    if text.endswith("%") and not is_count and not is_blank(text[:-1]):
        return parse_number(text[:-1].rstrip("% "), style) / 100
    fits = _marks_that_fit(text)
    if not fits:
        raise BadCell("is not a number")
    either_way = _EITHER_WAY.fullmatch(text)
    mark = style.mark_of(text, either_way[1], is_count=is_count) if either_way else fits[0]
    return float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))


def parse_flag(cell: object) -> float:
    """The cell as 1 or 0, or NaN if it is blank."""
    text = tidy(str(cell)).lower()
    if text in _FLAGS:
        return _FLAGS[text]
    if re.fullmatch(r"[01]([.,]0*)?", text):
        return float(text[0])
    return math.nan if is_blank(text) else 2.0  # the caller words the refusal, as it does for a column of numbers


def parse_label(cell: object) -> str:
    """The cell as a name. A workbook stores the label 7 as 7.0."""
    text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def _marks_that_fit(text: str) -> list[str]:
    return [mark for mark, spelling in _SPELLINGS.items() if len(text) < 400 and spelling.fullmatch(text)]
