"""Compare an output that the manual shows with the real one, or bring it up to date.

Words must be the same, and spacing is free. A number must be the real one rounded to the digits shown, give or take the
block's tolerance; after `~`, it need only be within a factor of three. A line of `...` stands for the middle lines, and
`...` at the end of a line for the rest of it.
"""

import re
from decimal import Decimal
from typing import NamedTuple

# Digits in a name or a date are part of a word.
_NUMBER = re.compile(r"(?<![\w.-])(~?-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)(?![\w-]|\.\d)")
_FIGURES_OF_A_NEW_NUMBER = 4


class Output(NamedTuple):
    start: int  # where `shown` is in the page
    shown: str
    real: str
    tolerance: float = 0  # relative

    def agrees(self):
        shown, real = self.shown.splitlines(), self._real_lines()
        return len(shown) == len(real) and all(map(self._line_agrees, shown, real))

    def updated(self):
        """The real output, with the digits and elisions of the one shown."""
        shown, real = self.shown.splitlines(), self._real_lines()
        shown = shown if len(shown) == len(real) else [""] * len(real)
        lines = [_restyled(*pair, is_table=len(real) > 1) for pair in zip(shown, real, strict=True)]
        return "\n".join(lines) + "\n" * self.shown.endswith("\n")

    def _real_lines(self):
        shown, real = self.shown.splitlines(), [line.rstrip() for line in self.real.rstrip().splitlines()]
        if "..." in shown and len(real) >= len(shown):
            head = shown.index("...")
            real[head : len(real) - (len(shown) - head - 1)] = ["..."]
        return real if len(real) != len(shown) else list(map(_cut_like, shown, real))

    def _line_agrees(self, shown, real):
        numbers = zip(_NUMBER.findall(shown), _NUMBER.findall(real), strict=True)
        return _words(shown) == _words(real) and all(self._number_agrees(*pair) for pair in numbers)

    def _number_agrees(self, shown, real):
        ours, theirs = _value(shown), _value(real)
        if shown.startswith("~"):
            return abs(ours) / 3 <= abs(theirs) <= abs(ours) * 3 and ours * theirs >= 0
        return abs(ours - theirs) <= Decimal(5).scaleb(_last_place(ours) - 1) + abs(ours) * Decimal(self.tolerance)


def numbers_in(text):
    return set(map(_value, _NUMBER.findall(text)))


def _value(number):
    return Decimal(number.lstrip("~").replace(",", ""))


def _last_place(value):
    return value.as_tuple().exponent


def _words(line):
    return re.sub("─+", "─", _NUMBER.sub("#", line)).split()  # a table's rule is as wide as its numbers


def _cut_like(shown, real):
    if shown.endswith(" ...") and (kept := re.match(rf"(\s*\S+){{{len(shown.split()) - 1}}}(?=\s)", real)):
        return f"{kept[0]} ..."
    return real


def _restyled(shown, real, *, is_table):
    styles = iter(_NUMBER.findall(shown) if _words(shown) == _words(real) else [])

    def rounded(found):
        number, style = found[0], next(styles, "")
        value = _value(number)
        place = _last_place(_value(style)) if style else min(value.adjusted() + 1 - _FIGURES_OF_A_NEW_NUMBER, 0)
        if _last_place(value) < place and (style or not is_table):
            number = format(round(value, -place), "e" if "e" in number else "f")
        return ("~" * style.startswith("~") + number).rjust(len(found[0]) * is_table)

    return _NUMBER.sub(rounded, real).replace("  ~", " ~")
