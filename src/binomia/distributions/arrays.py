"""Turning arguments into checked arrays, and running elementwise work over them in blocks."""

import numbers
from collections.abc import Callable, Iterator, KeysView, ValuesView
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.checks import number, thread_count
from binomia.errors import InputError, quote
from binomia.workers import in_pieces

# Long enough that threads seldom wait for the interpreter, short enough that temporaries stay in the cache.
BLOCK = 2**16


def listed(values: Any) -> Any:
    """A generator, or a dict's keys or values, as a list, which NumPy can read. Anything else stays as it is."""
    return list(values) if isinstance(values, Iterator | KeysView | ValuesView) else values


def floats(name: str, values: object) -> Floats:
    """`values` as an array of floats, of any shape. Text is refused, even if it spells a number."""
    try:
        array = np.asarray(listed(values))
        if array.dtype.kind == "O":
            is_number = np.vectorize(lambda item: isinstance(item, numbers.Number), otypes=[bool])
            require(name, array, is_number(array), "a number")
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a number or an array of numbers, not {quote(values)}")


def require(name: str, values: NDArray[Any], valid: ArrayLike, rule: str) -> None:
    """Refuse the first of `values` that isn't `valid`, naming its index."""
    if not np.all(valid):
        index = first_false(valid)
        raise InputError(f"{indexed(name, index)} must be {rule}, not {shown(values[index])}")


def first_false(valid: ArrayLike) -> tuple[int, ...]:
    """The index of the first element that is false."""
    return tuple(map(int, np.unravel_index(np.argmin(valid), np.shape(valid))))


def indexed(name: str, index: tuple[int, ...]) -> str:
    """`name[3]` for an element of an array, and `name` for a scalar."""
    return f"{name}{list(index)}" if index else name


def shown(value: object) -> str:
    """A value as a message shows it, whole numbers without a decimal point."""
    return quote(value).removesuffix(".0")


def points(name: str, values: object) -> Floats:
    """Places at which to evaluate a distribution: any numbers but NaN."""
    array = floats(name, values)
    require(name, array, ~np.isnan(array), "a number")
    return array


def probabilities(name: str, values: object) -> Floats:
    """Numbers from 0 to 1."""
    array = floats(name, values)
    require(name, array, (array >= 0) & (array <= 1), "from 0 to 1")
    return array


def interval_mass(mass: object, *, whole: bool = True) -> float:
    """The probability that an interval holds: above 0, and below 1 unless it may be the `whole`."""
    checked = number("mass", mass)
    if not (0 < checked < 1 or (whole and checked == 1)):
        rule = "above 0 and at most 1" if whole else "between 0 and 1"
        hint = f"; for {checked:g}%, give {checked / 100:g}" if 1 < checked <= 100 else ""
        raise InputError(f"mass must be {rule}, not {quote(mass)}{hint}")
    return checked


def common_shape(**arrays: ArrayLike) -> tuple[int, ...]:
    """The shape to which the named arrays broadcast."""
    shapes = {name: np.shape(array) for name, array in arrays.items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        found = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"the arrays must have matching shapes, but {found}") from None


def plain(result: Any) -> Any:
    """A Python scalar for a result with no dimensions, and otherwise the array itself."""
    return result.item() if isinstance(result, np.generic | np.ndarray) and result.ndim == 0 else result


def threads_for(size: int, block: int = BLOCK) -> int:
    """All cores if there are several blocks, and otherwise none but the calling thread."""
    return thread_count(None) if size > block else 0


def elementwise(function: Callable[..., Any], *arguments: ArrayLike, outputs: int = 1) -> Floats:
    """Broadcast the arguments, and apply `function` to flat blocks of them. Several outputs stack along axis 0.

    Floating-point warnings are off inside: the functions compute both sides of a branch, and then choose.
    """
    arrays = [np.asarray(argument, dtype=np.float64) for argument in arguments]
    whole = np.broadcast(*arrays)
    flat = [a.reshape(-1) if a.size in (1, whole.size) else np.broadcast_to(a, whole.shape).ravel() for a in arrays]
    result = np.empty((outputs, whole.size))

    def work(at: slice, _: object) -> None:
        parts = (a.repeat(at.stop - at.start) if a.size == 1 else np.ascontiguousarray(a[at]) for a in flat)
        with np.errstate(all="ignore"):
            result[:, at] = function(*parts)

    in_pieces(work, whole.size, BLOCK, threads_for(whole.size))
    return result.reshape(whole.shape if outputs == 1 else (outputs, *whole.shape))
