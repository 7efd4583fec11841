"""What an expression means: its value as a graph, once its names are given values."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.models import graph
from binomia.models.dimensions import Dimensions
from binomia.models.escapes import Escape, Escapes, is_complement
from binomia.models.functions import REDUCTIONS, check_call
from binomia.models.graph import ZERO, Node, apply, constant
from binomia.models.matrices import matmul
from binomia.models.operators import OPERATORS
from binomia.models.syntax import Expression

_OFTEN_ASSUMED = {"time": "write t", "N": 'for the population, add a line such as N = "S + I + R" to [definitions]'}

Reducer = Callable[[str, Expression], Node]


class Vocabulary(NamedTuple):
    """What all of a model's scopes share."""

    names: Collection[str] = ()
    definitions: Mapping[str, Expression] = {}
    dimensions: Dimensions = Dimensions()
    lists: Collection[str] = ()  # the parameters that lie along none of several dimensions
    delays: Mapping[Expression, str] = {}  # the name that each call of delayed() is bound to
    delay_laws: Collection[str] = ()


_NO_MODEL = Vocabulary()


class Scope:
    """The values of a model's names at one moment. Definitions, and any bound to a function, wait until needed."""

    def __init__(self, bound: Mapping[str, Any], vocabulary: Vocabulary = _NO_MODEL, rule: str = "") -> None:
        """`rule` explains why the names that aren't `bound` can't be used here."""
        self._bound = {"pi": constant(math.pi), **bound}
        self._vocabulary, self._rule, self._is_matrix = vocabulary, rule, vocabulary.dimensions.is_matrix
        self._definitions, self._dimensions = vocabulary.definitions, vocabulary.dimensions
        self._values: dict[int, tuple[Expression, Node]] = {}  # by identity, as hashing a tree would walk it
        self._totals: dict[str, Node] = {}
        self._escapes = Escapes(self.value, self._definitions)
        self.summed: list[tuple[Expression, Node]] = []  # what `total` has added up without being asked to

    def value(self, expression: Expression) -> Node:
        """The value for each group."""
        if id(expression) not in self._values:
            self._values[id(expression)] = expression, self._work_out(expression)
        return self._values[id(expression)][1]

    def bind(self, name: str, node: Node) -> None:
        self._bound[name] = node

    def _work_out(self, expression: Expression) -> Node:
        kind, head, arguments, _ = expression
        if kind == "number":
            return constant(head)
        if kind == "name":
            return self._shaped_for_groups(
                self._named(str(head)), f"parameter {quote(head)}", head in self._vocabulary.lists
            )
        if kind == "pick":
            return self._pick(self.value(arguments[0]), str(head))
        if kind == "index":
            return self._index(arguments[0], self.value(arguments[1]))
        if kind == "list":
            return self._by_group(expression)
        check_call(expression, self._vocabulary.names)
        if head in REDUCTIONS:
            raise InputError(f"{head}() belongs in an outcome, outside all other such calls, sums and group picks")
        if head in ("piecewise", "interp"):
            return self._schedule(expression, self.value(arguments[0]))
        if head in ("sum", "mean"):
            return self._summary(expression)
        if head == "delayed":
            if self._vocabulary.delays.get(expression) not in self._bound:
                raise InputError(f"delayed() can't be used here: {self._rule}")
            return self._named(self._vocabulary.delays[expression])
        plain = self._operate(expression, list(map(self.value, arguments)))
        escape = self.escape(expression)
        if escape is None:
            return plain
        exact = -apply("expm1", -escape.hazard)  # which, unlike 1 - (1 - a)^I, is right for tiny a
        return graph.where(apply("equal", exact, exact), exact, plain) if escape.takes_logs else exact

    def total(self, expression: Expression, reduce: Reducer | None = None) -> Node:
        """The value with groups added up. A product of two grouped values is added up after multiplying."""
        kind, head, arguments, _ = expression
        if not self._dimensions and reduce is None:
            return self.value(expression)
        if kind == "name" and head in self._definitions:
            if head not in self._totals:
                self._totals[str(head)] = self.total(self._definitions[str(head)])
            return self._totals[str(head)]
        if kind == "index":
            return self._add_up(expression, self._index(arguments[0], self.total(arguments[1], reduce)))
        if kind in ("operator", "call"):
            check_call(expression, self._vocabulary.names)
            if reduce and head in REDUCTIONS:
                return reduce(str(head), arguments[0])
            if head in ("piecewise", "interp"):
                return self._add_up(expression, self._schedule(expression, self.total(arguments[0], reduce)))
            if head in OPERATORS and head != "matmul" and not self._is_weighted_sum(expression):
                return self._operate(expression, [self.total(argument, reduce) for argument in arguments])
        return self._add_up(expression, self.per_group(expression))

    def _add_up(self, expression: Expression, node: Node) -> Node:
        if node.shape:
            self.summed.append((expression, node))
        return graph.add_up(node)

    def per_group(self, expression: Expression) -> Node:
        """`value`, where a matrix won't do."""
        node = self.value(expression)
        if self._is_matrix(node):
            raise self._misused_matrix(expression)
        return node

    def escape(self, expression: Expression) -> Escape | None:
        """If the expression is 1 minus a chance of escape, as in 1 - (1 - a)^I or 1 - exp(-x), that chance."""
        expression = self.written_out(expression)
        if is_complement(expression) and not is_complement(self.written_out(expression.arguments[1])):
            return self._escapes.of(expression.arguments[1])
        return None

    def written_out(self, expression: Expression) -> Expression:
        while expression.kind == "name" and expression.head in self._definitions:
            expression = self._definitions[str(expression.head)]
        return expression

    def entries(self, expression: Expression) -> list[Node]:
        """The entries of a list, written out or held by a parameter, of any length."""
        expression = self.written_out(expression)
        if expression.kind == "list" and not expression.head:
            return list(map(self.value, expression.arguments))
        is_name = expression.kind == "name"
        whole = self._named(str(expression.head)) if is_name else self.value(expression)
        if whole.shape and len(self._dimensions) > 1 and not (is_name and expression.head in self._vocabulary.lists):
            raise InputError("a value by label is no plain list; pick from it as x['label']")
        entries = [graph.take(whole, places) for places in graph.places(whole)] if whole.shape else [whole]
        return [self._shaped_for_groups(entry, f"each row of {quote(expression.head)}", True) for entry in entries]

    def _named(self, name: str) -> Node:
        if name in self._vocabulary.delay_laws:
            raise InputError(f"{quote(name)} is a delay's law, which has no one value")
        if name not in self._bound:
            if name in self._definitions:
                self._bound[name] = self.value(self._definitions[name])
            elif name == "t" or name in self._vocabulary.names:
                raise InputError(f"{quote(name)} can't be used here: {self._rule}")
            else:
                raise self._unknown(name)
        if callable(self._bound[name]):
            self._bound[name] = self._bound[name]()
        return self._bound[name]

    def _unknown(self, name: str) -> InputError:
        if name in _OFTEN_ASSUMED:
            return InputError(f"unknown name {quote(name)}; {_OFTEN_ASSUMED[name]}")
        return unknown_name("name", name, self._vocabulary.names)

    def _shaped_for_groups(self, node: Node, what: str, is_unlabelled: bool) -> Node:
        if len(self._dimensions) > 1:
            if node.shape and is_unlabelled:
                raise InputError(
                    f"{what} doesn't say which of {', '.join(self._dimensions)} it lies along; "
                    "give a parameter as a table of labels, or as { over = [...], values = [...] }"
                )
            return node
        groups = sum(self._dimensions.shape)
        if node.shape != (groups,) * len(node.shape) or (node.shape and not groups):
            need = f"{groups} groups need {(groups,) * len(node.shape)}" if groups else "without groups it needs ()"
            raise InputError(f"{what} has shape {node.shape}, but {need}")
        return node

    def _by_group(self, expression: Expression) -> Node:
        """A list with an entry for each label of the dimension that it names, or of the only one."""
        entries = list(map(self.per_group, expression.arguments))
        if not expression.head:
            self._shaped_for_groups(Node("list", shape=(len(entries),)), "the list", True)
        axis = self._dimensions.axis(expression.head) if expression.head else 0
        stacked = graph.stack(entries, (1,) * len(self._dimensions))
        if stacked.shape[axis + 1] > 1:
            raise InputError("a list for the groups must hold single numbers")
        return graph.take(stacked, graph.places(stacked).swapaxes(0, axis + 1)[0])

    def _pick(self, node: Node, label: str) -> Node:
        """One label's part of a value, or its row of a matrix. What doesn't differ along it holds for every label."""
        axis, place = self._dimensions.find(label)
        if self._is_matrix(node):
            if node.shape[axis + 1] != len(graph.places(node)):
                raise InputError(f"{quote(label)} isn't a label of the matrix's dimension")
            return graph.take(node, graph.places(node)[place])
        chosen = graph.places(node).take([place], axis, mode="clip") if node.shape else graph.places(node)
        return graph.take(node, chosen.reshape(()) if chosen.size == 1 else chosen)

    def _index(self, listed: Expression, index: Node) -> Node:
        """An entry counted from 0. A fraction is rounded down, and an index outside the list gives NaN."""
        entries, nothing = self.entries(listed), constant(math.nan)
        if not index.varies and not ((index.detail >= 0) & (index.detail < len(entries))).all():
            raise InputError(f"a list of {len(entries)} has the indices 0 to {len(entries) - 1}, not {index.detail}")
        if not index.varies and not index.shape:
            return entries[int(index.detail)]
        edges = [constant(place - 1e-9) for place in range(len(entries) + 1)]
        return graph.lookup(index, edges, [nothing, *entries, nothing], of_matrices=any(map(self._is_matrix, entries)))

    def _summary(self, call: Expression) -> Node:
        """sum() or mean(), over the named dimensions or over all. Those of a plain list are of its entries."""
        given, *named = call.arguments
        written = self.written_out(given)
        if not named and (written.kind == "name" or written[:2] == ("list", "")):
            node = self._named(str(written.head)) if written.kind == "name" else None
            if node is None or (
                len(node.shape) == 1 and (len(self._dimensions) < 2 or written.head in self._vocabulary.lists)
            ):
                node = node or graph.stack(self.entries(written) or [ZERO])
                total = graph.add_up(node, [0])
                return graph.take(total, graph.places(total)[0]) / (node.shape[0] if call.head == "mean" else 1)
        node = self.value(given)
        if self._is_matrix(node) and not named:
            ones = constant(np.ones(node.shape[1:]))
            total = matmul(call, ones, node, self._dimensions)
        elif named:
            axes = {self._dimensions.axis(each.head) for each in named}
            for axis in axes if call.head == "sum" else ():
                self._require_differing(self.per_group(given), axis)
            total = graph.add_up(self.per_group(given), axes) if node.shape else node
            total = total if math.prod(total.shape) > 1 else graph.take(total, 0)
        else:
            total = graph.add_up(node)
        return total / (math.prod(node.shape) / math.prod(total.shape)) if call.head == "mean" else total

    def _require_differing(self, node: Node, axis: int) -> None:
        """A value that is the same for every label could be meant to count once, or once for each."""
        name, labels = list(self._dimensions.items())[axis]
        if (node.shape[axis] if node.shape else 1) < len(labels):
            raise InputError(
                f"sum() is over {name}, but its value doesn't differ by {name}; "
                f"leave that out, or multiply by {len(labels)} to count it for each label"
            )

    def _require_alike(self, expression: Expression, operands: Sequence[Node]) -> None:
        """A matrix can meet only single numbers, and matrices over its own dimension."""
        if any(map(self._is_matrix, operands)) and len({operand.shape for operand in operands} - {()}) > 1:
            raise self._misused_matrix(expression)

    def _operate(self, expression: Expression, operands: list[Node]) -> Node:
        if expression.head == "matmul":
            return matmul(expression, operands[0], operands[1], self._dimensions)
        self._require_alike(expression, operands)
        if expression.head in ("min", "max"):
            return functools.reduce(functools.partial(apply, str(expression.head)), operands)
        return apply(str(expression.head), *operands)

    def _misused_matrix(self, expression: Expression) -> InputError:
        bound = (
            n for n in expression.names() if isinstance(self._bound.get(n), Node) and n not in self._vocabulary.lists
        )
        name = next((quote(n) for n in bound if self._is_matrix(self._bound[n])), "a matrix")
        groups = self._dimensions.shape
        if len(groups) > 1:
            return InputError(f"{name} is a matrix, whose dimensions clash with the rest here; multiply with @ first")
        return InputError(f"{name} has shape {groups * 2}, but {groups} is needed here; multiply with @")

    def _is_weighted_sum(self, expression: Expression) -> bool:
        if not expression.is_("multiply"):
            return False
        plain = [x for x in expression.arguments if not any(part.is_(r) for part in x.walk() for r in REDUCTIONS)]
        return len(plain) == 2 and all(self.value(factor).shape for factor in plain)

    def _schedule(self, call: Expression, x: Node) -> Node:
        times, values = map(self.entries, call.arguments[1:])
        needed = len(times) + (call.head == "piecewise")
        if not times or len(values) != needed:
            raise InputError(f"{call.head}() has {len(times)} times, so needs {needed or 1} values, not {len(values)}")
        self._require_alike(call, [x, *times, *values])
        if any(map(self._is_matrix, [x, *times])):
            raise self._misused_matrix(call)
        for early, late in itertools.pairwise(times):
            if not (early.varies or late.varies or (early.detail <= late.detail).all()):
                raise InputError(f"{call.head}() needs its times in order, but {early.detail} precedes {late.detail}")
        look_up = functools.partial(graph.lookup, x, times, of_matrices=any(map(self._is_matrix, values)))
        if call.head == "piecewise":
            return look_up(values)
        slopes = [(v1 - v0) / (t1 - t0) for (t0, v0), (t1, v1) in itertools.pairwise(zip(times, values, strict=True))]
        since = x - graph.lookup(x, times, [times[0], *times])
        return look_up([values[0], *values]) + look_up([ZERO, *slopes, ZERO]) * since
