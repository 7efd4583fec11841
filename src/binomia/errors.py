"""The one error that bad input raises, and the wording that its messages share."""

import difflib
import re
from collections.abc import Iterable

_MOST_NAMES_LISTED = 20
_LONGEST_QUOTE = 80


class InputError(ValueError):
    """An argument or a file breaks a rule. The message names the place, the value and the rule."""


def quote(value: object) -> str:
    """A value as a message shows it: on one line, and cut short if it is long. A path keeps its file's name."""
    text = repr(str(value)) if isinstance(value, str) else " ".join(str(value).split())
    if len(text) <= _LONGEST_QUOTE:
        return text
    name = re.search(r"[/\\][^/\\ ]{1,40}\.\w+'?$", text[-_LONGEST_QUOTE // 2 - 10 :])
    end = name[0] if name else ""
    return f"{text[: _LONGEST_QUOTE - 3 - len(end)]}...{end}"


def unknown_name(kind: str, name: object, valid: Iterable[object], *, place: str = "") -> InputError:
    """The error for a name that isn't among `valid`. It offers the nearest one, or else lists them."""
    choices = [str(choice) for choice in valid]
    by_folded_case = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold()[:_LONGEST_QUOTE], by_folded_case, n=1, cutoff=0.65)
    if nearest:
        hint = f"did you mean {quote(by_folded_case[nearest[0]])}?"
    elif choices:
        listed = ", ".join(map(quote, choices[:_MOST_NAMES_LISTED]))
        hint = f"choose from {listed}{', ...' if len(choices) > _MOST_NAMES_LISTED else ''}"
    else:
        hint = "there are none"
    return InputError(f"{place}{': ' if place else ''}unknown {kind} {quote(name)}; {hint}")
