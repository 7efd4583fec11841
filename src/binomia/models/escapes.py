"""Chances of escaping infection, such as (1 - a)^I, read as hazards, which keep their digits for tiny chances."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from binomia.models import graph
from binomia.models.graph import Node, apply
from binomia.models.syntax import Expression

_CERTAIN = 1e300  # stands for an infinite hazard, which no contacts at all would turn into NaN


class Escape(NamedTuple):
    """A chance of escape written like (1 - a)^I, as its hazard, which is -log of it."""

    hazard: Node
    per_contact: tuple[Node, ...] = ()  # the chances, such as `a`, that are raised to the power of a count
    chance: Node | None = None  # x, if the escape is 1 - x
    takes_logs: bool = True  # so a negative part makes the hazard NaN


class Escapes:
    """Finds the escapes in expressions, whose other parts are worked out by `value`."""

    def __init__(self, value: Callable[[Expression], Node], definitions: Mapping[str, Expression]) -> None:
        self._value, self._definitions = value, definitions
        self._by_name: dict[str, Escape | None] = {}

    def of(self, expression: Expression) -> Escape | None:
        """The expression as a chance of escape, if it is written like one."""
        kind, head, arguments, _ = expression
        if kind == "name" and head in self._definitions:
            if head not in self._by_name:
                self._by_name[str(head)] = self.of(self._definitions[str(head)])
            return self._by_name[str(head)]
        if is_complement(expression):
            chance = self._value(arguments[1])
            return Escape(-apply("log1p", -chance), chance=chance)
        if expression.is_("exp"):
            return Escape(-self._value(arguments[0]), takes_logs=False)
        if expression.is_("power"):
            base, exponent = map(self._value, arguments)
            each = self.of(arguments[0]) or Escape(-apply("log", base))
            hazard, per_contact = each.hazard, each.per_contact
            if not exponent.varies and not (exponent.detail % 2).any():  # an even power takes a negative base too
                hazard = graph.where(apply("less", base, 0), -apply("log", -base), hazard)
            if each.chance and exponent.varies & graph.STATE:
                per_contact += (each.chance,)
            return Escape(apply("min", hazard, _CERTAIN) * exponent, per_contact)
        if expression.is_("multiply") and all(factors := list(map(self.of, arguments))):
            left, right = filter(None, factors)
            return Escape(left.hazard + right.hazard, tuple(dict.fromkeys(left.per_contact + right.per_contact)))
        return None


def is_complement(expression: Expression) -> bool:
    return expression.is_("subtract") and expression.arguments[0][:2] == ("number", 1)
