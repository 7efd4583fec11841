"""A model's named dimensions, and values that are given by their labels.

A value that differs by group has an axis for every dimension, of length 1 where it doesn't differ, so NumPy's rules
broadcast by name. A matrix has one more axis in front, for its rows; its columns lie along their dimension.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.models import graph, laws
from binomia.models.graph import Node, Shape

MAX_LABELS, MAX_CELLS, MAX_DIMENSIONS = 1_000, 100_000, 6


class Dimensions(dict[str, tuple[str, ...]]):
    """Each dimension's labels. A plain list of groups is one dimension, called "group"."""

    @classmethod
    def read(cls, value: Any) -> "Dimensions":
        named = value if isinstance(value, Mapping) else {"group": value}
        found = cls({name: _labels(labels) for name, labels in named.items()})
        if not isinstance(value, Mapping):
            return found if found["group"] else cls()
        if len(found) > MAX_DIMENSIONS or not 0 < math.prod(found.shape) <= MAX_CELLS:
            raise InputError(
                f"groups may have up to {MAX_DIMENSIONS} dimensions, none empty, and {MAX_CELLS:,} combinations"
            )
        return found

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.values()))

    def axis(self, name: object) -> int:
        if name not in self:
            raise unknown_name("dimension", name, self)
        return list(self).index(str(name))

    def find(self, label: str) -> tuple[int, int]:
        """A label's axis, and its place there. One that two dimensions share is written "dimension=label"."""
        found = [
            (axis, labels.index(each))
            for axis, (name, labels) in enumerate(self.items())
            for each in {label, label.removeprefix(f"{name}=")}
            if each in labels
        ]
        if not found:
            raise unknown_name("group", label, itertools.chain(*self.values()))
        if len(found) > 1:
            one, other = (list(self)[axis] for axis, _ in found[:2])
            raise InputError(f"{quote(label)} is a label of both {one} and {other}; write {quote(f'{one}={label}')}")
        return found[0]

    def is_matrix(self, node: Node) -> bool:
        return len(node.shape) > len(self)

    def spanned_by(self, shape: Shape) -> "Dimensions":
        """Those that a value of this shape differs along."""
        sizes = zip(self.items(), shape, strict=False)
        return Dimensions(item for item, size in sizes if size > 1 or shape == self.shape)

    def cells(self) -> list[str]:
        """A label for each combination, in order."""
        return [", ".join(labels) for labels in itertools.product(*self.values())] if self else []

    def laid_out(self, node: Node, over: Sequence[str]) -> Node:
        """A value whose axes are `over` these dimensions, with its axes as expressions need them."""
        axes = [self.axis(name) + 1 for name in over]
        if is_matrix := len(set(over)) < len(over):
            axes[0] = 0
        padding = (1,) * (len(self) + 1 - len(axes))
        moved = np.moveaxis(graph.places(node).reshape(node.shape + padding), range(len(axes)), axes)
        return graph.take(node, moved if is_matrix else moved[0])

    def by_label(self, value: Any) -> Any:
        """A table of labels, or a labelled series, frame or array, in the order of the labels.

        With several dimensions the result says which it is `over`. Any other value is returned as it is.
        """
        over, values = self._unlabelled(value)
        if not over:
            return value
        if len(set(over)) < len(over) > 2:
            raise InputError("a dimension can be repeated only in a matrix over it alone")
        if isinstance(values, Mapping):  # a distribution for each label
            shape, entries = laws.shape_of(laws.from_table(values)), values
        else:
            shape, entries = np.array(values, object).shape, {"values": values}
        if shape != (needed := tuple(len(self[name]) for name in over)):
            raise InputError(f"its values have shape {shape}, but over = {quote(over)} needs {needed}")
        return {"over": over, **entries} if len(self) > 1 else values

    def _unlabelled(self, value: Any, hints: Sequence[str] = ()) -> tuple[list[str], Any]:
        """The dimensions that a value lies along, and its entries. `hints` are those that it is said to."""
        if not isinstance(value, Mapping):
            return self._from_array(value, hints)
        if "over" in value and not self._with_labels(value):
            over = [value["over"]] if isinstance(value["over"], str) else value["over"]
            if not isinstance(over, list | tuple) or not over or not all(isinstance(name, str) for name in over):
                raise InputError("over must be a list of the names of dimensions")
            over, rest = [list(self)[self.axis(name)] for name in over], {k: value[k] for k in value if k != "over"}
            if not rest:
                raise InputError("over needs values beside it")
            own, values = self._unlabelled(rest["values"], over) if [*rest] == ["values"] else ([], rest)
            if own and sorted(own) != sorted(over):
                raise InputError(f"its values are labelled by {', '.join(own)}, but over = {quote(over)}")
            return own or over, values
        if not (name := self._having(value, *hints[:1])):
            self._refuse_misspelt(value)
            return [], value
        by_text = {str(label): entry for label, entry in value.items()}
        overs, entries = zip(*(self._unlabelled(by_text[label], hints[1:]) for label in self[name]), strict=True)
        if len(set(map(tuple, overs))) > 1:
            raise InputError(f"the entries for each {name} must all have the same labels")
        return [name, *overs[0]], list(entries)

    def _from_array(self, value: Any, hints: Sequence[str]) -> tuple[list[str], Any]:
        """From pandas or xarray."""
        if self and getattr(getattr(value, "index", None), "nlevels", 1) > 1 and value.ndim == 1:
            value = value.to_xarray()
        indexes = list(map(value.get_index, value.dims)) if hasattr(value, "dims") else getattr(value, "axes", [])
        over = []
        for axis, index in enumerate(indexes):
            labels = list(map(str, index))
            if name := self._having(labels, hints[axis] if axis < len(hints) else index.name):
                value = np.take(np.asarray(value), list(map(labels.index, self[name])), axis)
            elif index.name in self and list(index) == list(range(len(index))):
                name = index.name
            elif len(labels) in self.shape and index.dtype.kind not in "iufM":
                raise InputError(f"its labels {quote(labels)} aren't the groups; rename them, or pass .to_numpy()")
            over.append(name)
        return (over, np.asarray(value).tolist()) if over and all(over) else ([], value)

    def _with_labels(self, labels: Any) -> list[str]:
        return [name for name, own in self.items() if sorted(own) == sorted(map(str, labels))]

    def _having(self, labels: Any, hint: Any = None) -> str:
        """The dimension with just these labels, if any."""
        found = self._with_labels(labels)
        if len(found) > 1 and hint not in found:
            raise InputError(f"{' and '.join(found)} both have these labels; write {{ over = [...], values = [...] }}")
        return str(hint) if hint in found else next(iter(found), "")

    def _refuse_misspelt(self, table: Mapping[Any, Any]) -> None:
        """A table that is no distribution's must have been meant for the dimension that it is nearest."""
        labels = list(map(str, table))
        name = max(self, key=lambda each: len(set(labels) & set(self[each])), default="")
        is_like_a_law = set().union(*laws.TABLES).intersection(labels) and set(labels).isdisjoint(self.get(name, ()))
        if name and labels and not is_like_a_law and set(labels) not in laws.TABLES:
            for label in (each for each in labels if each not in self[name]):
                raise unknown_name(f"label of {name}", label, self[name])
            lacking = [each for each in self[name] if each not in labels]
            raise InputError(f"it has no entry for {quote(lacking[0])}" if lacking else "it has a label twice")


def _labels(value: Any) -> tuple[str, ...]:
    labels = np.asarray(value).tolist() if hasattr(value, "__array__") else value
    if not isinstance(labels, list | tuple) or len(labels) > MAX_LABELS:
        raise InputError(f"groups must be a list of up to {MAX_LABELS:,} names, or a table of such lists")
    for at, label in enumerate(labels):
        if not isinstance(label, str):
            raise InputError(f"a group's name must be text, not {quote(label) if np.isscalar(label) else 'a list'}")
        if label in labels[:at]:
            raise InputError(f"groups: {quote(label)} appears twice")
    return tuple(labels)
