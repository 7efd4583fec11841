"""Arrow holds a file's text, so that only the distinct cells of a column that is used become Python's strings."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from binomia import limits

TEXT = pd.StringDtype("pyarrow")

_MOST_THREADS = 4  # each holds a batch


def from_arrow(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in (pa.string(), pa.binary()):  # older Parquet doesn't mark its text
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.large_string())
    if column.type == pa.large_string():
        return pd.Series(pd.arrays.ArrowStringArray(column), copy=False)
    return column.to_pandas(date_as_object=False)


def is_spelt_within(texts: pa.Array | pa.ChunkedArray, low: str, high: str) -> bool:
    """Whether the text is sure to have no other characters. This takes one look at its bytes, and none at its cells."""
    spellings = (np.frombuffer(part.buffers()[2] or b"", np.uint8) for part in getattr(texts, "chunks", [texts]))
    return all(ord(low) <= each.min() and each.max() <= ord(high) for each in spellings if len(each))


def map_ahead(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map` on threads, which takes only a few items at a time."""
    with ThreadPoolExecutor(threads := min(limits.cores(), _MOST_THREADS)) as pool:
        begun: deque[Future[Any]] = deque()
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > threads:
                yield begun.popleft().result()
        yield from (each.result() for each in begun)
