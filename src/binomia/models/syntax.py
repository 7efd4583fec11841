"""Parsing an expression into a tree. Nothing here, or anywhere, executes a user's text."""

import functools
import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from binomia.errors import InputError, quote
from binomia.models.operators import COMPARISON, INFIX, OPERATORS, PREFIX

MAX_LENGTH = 100_000
MAX_DEPTH = 200

NAME = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{NAME.pattern})"""
    r"""|(?P<label>'[^']*'|"[^"]*")|(?P<symbol>\*\*|[<>=!]=|\S)"""
)
_HINTS = {"=": "write == to compare", "&": "write and", "|": "write or", "!": "write not", "if": "write where(c, x, y)"}


class Expression(NamedTuple):
    """A `number`, `name`, `operator`, `call`, `list`, `pick`, `index` or `label`. The head is its value or name."""

    kind: str
    head: str | float
    arguments: tuple["Expression", ...] = ()
    depth: int = 1

    def is_(self, head: str) -> bool:
        """Whether this applies the operator or function `head`."""
        return self.head == head and self.kind in ("operator", "call")

    def walk(self) -> Iterator["Expression"]:
        pending = [self]
        while pending:
            yield (part := pending.pop())
            pending.extend(reversed(part.arguments))

    def names(self) -> list[str]:
        return [str(part.head) for part in self.walk() if part.kind == "name"]

    def full_depth(self, depths: Mapping[str, int]) -> int:
        """A bound on the depth once the definitions, whose `depths` are given, are written out."""
        return _within_depth(self.depth + max((depths.get(name, 0) for name in self.names()), default=0))


def number(value: float) -> Expression:
    return Expression("number", float(value))


def branch(kind: str, head: str, *arguments: Expression) -> Expression:
    return Expression(kind, head, arguments, _within_depth(1 + max((a.depth for a in arguments), default=0)))


def _within_depth(depth: int) -> int:
    if depth > MAX_DEPTH:
        raise InputError(f"the expression is nested or chained more than {MAX_DEPTH} deep, counting its definitions")
    return depth


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the expression is {len(text):,} characters long; the limit is {MAX_LENGTH:,}")
    parser = _Parser(text)
    expression = parser.expression(0, 1)
    parser.expect("", "an operator")
    return expression


class _Parser:
    """Precedence climbing over the operator table."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._token = ""
        self._advance()

    def _advance(self) -> str:
        passed, match = self._token, next(self._tokens, None)
        self._token, self._kind = (match[0], match.lastgroup) if match else ("", None)
        self._column = match.start() if match else len(self._text)
        return passed

    def _unexpected(self, wanted: str) -> InputError:
        found = f"{quote(self._token)} at character {self._column + 1}" if self._token else "the end"
        hint = _HINTS.get(self._token)
        if self._token == "=" and wanted.startswith("','"):
            hint = "give arguments in order, without names, and write == to compare"
        elif (
            not hint and wanted == "an operator" and (self._kind == "name" or self._token in "(\N{MULTIPLICATION SIGN}")
        ):
            hint = "write * to multiply"
        return InputError(f"expected {wanted} but found {found} of {quote(self._text)}{f'; {hint}' if hint else ''}")

    def expect(self, token: str, wanted: str | None = None) -> None:
        if self._token != token:
            raise self._unexpected(wanted or quote(token))
        self._advance()

    def expression(self, floor: int, depth: int) -> Expression:
        """The longest expression whose operators bind tighter than `floor`."""
        left = self._operand(_within_depth(depth))
        compared = False
        while self._token in INFIX and (precedence := OPERATORS[INFIX[self._token]].precedence) > floor:
            if compared and precedence == COMPARISON:
                raise self._unexpected("'and' between two comparisons, as in a < b and b < c,")
            name, compared = INFIX[self._advance()], precedence == COMPARISON
            right = self.expression(precedence - (name == "power"), depth + 1)  # ^ groups from the right
            left = branch("operator", name, left, right)
        return left

    def _operand(self, depth: int) -> Expression:
        if self._token == "+":
            self._advance()
        if self._token in PREFIX:
            name = PREFIX[self._advance()]
            return branch("operator", name, self.expression(OPERATORS[name].precedence, depth + 1))
        if self._kind == "number":
            if math.isinf(value := float(self._token)):
                raise self._unexpected("a number below 1e308")
            self._advance()
            return number(value)
        if self._token == "(":
            self._advance()
            operand = self.expression(0, depth + 1)
            self.expect(")")
        elif self._token == "[":
            operand = branch("list", "", *self._items("]", depth))
        elif self._kind == "name" and self._token not in INFIX:
            name = self._advance()
            operand = branch("call", name, *self._items(")", depth)) if self._token == "(" else Expression("name", name)
        else:
            raise self._unexpected("a number, a name or '('")
        while self._token == "[":
            self._advance()
            if self._kind == "label":
                operand = branch("pick", self._advance()[1:-1], operand)
            else:
                operand = branch("index", "", operand, self.expression(0, depth + 1))
            self.expect("]")
        return operand

    def _items(self, closer: str, depth: int) -> list[Expression]:
        self._advance()
        items: list[Expression] = []
        while self._token != closer:
            is_label = self._kind == "label" and closer == ")" and items  # as in sum(I, 'dose')
            items.append(Expression("label", self._advance()[1:-1]) if is_label else self.expression(0, depth + 1))
            if self._token != closer:
                self.expect(",", f"',' or '{closer}'")
        self._advance()
        return items
