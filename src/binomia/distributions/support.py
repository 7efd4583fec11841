"""The values of a table, which are numbers or labels: checking them, merging repeats and finding them again."""

import numbers
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.distributions.arrays import listed, plain, points, require
from binomia.errors import InputError, quote, unknown_name

# A value made by arithmetic (0.5 + 3 * 0.05) still answers to its name (0.65).
_SAME_NUMBER = 4e-15


def is_numeric(values: NDArray[Any]) -> bool:
    """Whether `values` are numbers rather than labels."""
    return values.dtype.kind in "biuf"


def checked_values(name: str, values: Any) -> NDArray[Any]:
    """A copy of `values` as a flat array of finite numbers, or else of labels."""
    array = _as_array(values)
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a flat list of at least one number or label, not {quote(values)}")
    if is_numeric(array):
        require(name, array, np.isfinite(array), "a finite number")
    elif array.dtype.kind == "O":
        require(name, array, [_is_label(item) for item in array], "a number or a label")
    return array.astype(np.float64 if array.dtype.kind == "f" else array.dtype)


def _as_array(values: Any) -> NDArray[Any]:
    values = listed(values)
    array = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if array.dtype.kind != "O":
        return array
    # NumPy would turn [1, "many"] into text, so the type is chosen here.
    items = array.ravel().tolist()
    kinds = set(map(type, items))
    if all(issubclass(kind, numbers.Number | np.bool_) for kind in kinds):
        typed = np.array(items)
        return (typed.astype(np.float64) if typed.dtype.kind == "O" else typed).reshape(array.shape)
    return array


def _is_label(item: Any) -> bool:
    try:
        hash(item)
        return item is not None and bool(item == item)
    except TypeError:
        return False


def merge(values: NDArray[Any], weights: Floats, add: np.ufunc) -> tuple[NDArray[Any], Floats]:
    """Each value once, with its weights combined by `add`. Numbers come sorted, and labels in their first order."""
    if is_numeric(values):
        if (values[1:] > values[:-1]).all():
            return values, weights
        keys = values
    else:
        firsts: dict[Any, int] = {}
        keys = np.array([firsts.setdefault(label, place) for place, label in enumerate(values.tolist())])
    order = np.argsort(keys)
    ranked = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1]]))
    return values[order[starts]], add.reduceat(weights[order], starts)


def locate(values: NDArray[Any], wanted: Any) -> NDArray[np.intp]:
    """The place of each of `wanted` among `values`, or -1."""
    if is_numeric(values):
        slack = _slack(values, wanted)
        exact = np.minimum(np.searchsorted(values, wanted), values.size - 1)
        near = np.minimum(np.searchsorted(values, wanted - slack), values.size - 1)
        found = (values[near] >= wanted - slack) & (values[near] <= wanted + slack)
        return np.where(values[exact] == wanted, exact, np.where(found, near, -1))
    labels = _as_array(wanted)
    if values.dtype.kind == labels.dtype.kind == "M":
        labels = labels.astype(values.dtype)
    places = {label: place for place, label in enumerate(values.tolist())}
    return np.array([places.get(label, -1) for label in labels.ravel().tolist()], dtype=np.intp).reshape(labels.shape)


def count_up_to(values: NDArray[Any], x: Any) -> NDArray[np.intp]:
    """How many of `values` are at most x or, among labels, come no later than x."""
    if is_numeric(values):
        limits = points("x", x)
        places = locate(values, limits)
        return np.where(places >= 0, places + 1, np.searchsorted(values, limits, side="right"))
    places = locate(values, x)
    if (places < 0).any():
        raise unknown_name("label", _as_array(x).ravel()[places.argmin()], values)
    return places + 1


def _slack(values: NDArray[Any], wanted: NDArray[Any]) -> Any:
    return _SAME_NUMBER * np.abs(np.where(np.isfinite(wanted), wanted, 0.0)) if values.dtype.kind == "f" else 0


def tally(samples: Any, *, numeric: bool) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values among `samples`, and how often each occurs."""
    array = _as_array(samples).ravel()
    if not array.size:
        raise InputError("samples must hold at least one value")
    if numeric and array.dtype.kind not in "iu":
        array = points("samples", array)
    if array.dtype.kind != "O":
        return np.unique(array, return_counts=True)
    counts = Counter(array.tolist())
    return np.fromiter(counts, dtype=object), np.fromiter(counts.values(), dtype=np.intp)


def value_text(value: Any) -> str:
    """A value as a repr shows it."""
    return f"{value:.6g}" if isinstance(value, float) else quote(plain(value))
