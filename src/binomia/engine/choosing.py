"""Options that name one of a model's parts, or several."""

from collections.abc import Collection, Iterable
from typing import Any

from binomia.errors import unknown_name


def chosen_names(kind: str, given: Any, known: Collection[str], *, place: str = "") -> list[str]:
    """At least one of the `known` names, each once, in the order given."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for name in names or [""]:
        if not isinstance(name, str) or name not in known:
            raise unknown_name(kind, name, known, place=place)
    return list(dict.fromkeys(names))
