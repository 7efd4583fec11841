"""Tables that are in memory already."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from binomia.errors import InputError, quote
from binomia.tables.arrow import from_arrow
from binomia.tables.options import ReadOptions
from binomia.tables.table import Table


def read_frame(data: Any, name: str, options: ReadOptions) -> Table:
    """A pandas or polars frame, or a dict of columns."""
    if isinstance(data, pd.DataFrame):
        levels = [level for level in data.index.names if level is not None and level not in data.columns]
        columns = [(level, pd.Series(data.index.get_level_values(level))) for level in levels] + list(data.items())
        rows = data.index if data.index.is_unique and not levels else pd.RangeIndex(len(data))
        return Table(name, [str(key) for key, _ in columns], [_plain(cells) for _, cells in columns], rows, options)
    if type(data).__module__.startswith("polars") and hasattr(data, "lazy"):
        data = {column.name: _from_polars(column) for column in data.lazy().collect()}
    if not isinstance(data, Mapping):
        raise InputError(f"{name} must be a path, a pandas or polars frame, or a dict of columns, not {quote(data)}")
    cells = [_plain(_column(name, key, column)) for key, column in data.items()]
    if len({len(column) for column in cells}) > 1:
        lengths = ", ".join(f"{quote(key)} has {len(column)}" for key, column in zip(data, cells, strict=True))
        raise InputError(f"the columns of {name} must be equally long, but {lengths}")
    return Table(name, [str(key) for key in data], cells, pd.RangeIndex(len(cells[0]) if cells else 0), options)


def _column(name: str, key: object, column: Any) -> pd.Series:
    if isinstance(column, str | bytes | Mapping | set) or not np.iterable(column) or getattr(column, "ndim", 1) != 1:
        raise InputError(f"{name}[{quote(key)}] must be a column of values, not {quote(column)}")
    if getattr(column, "dtype", None) != np.dtype(object):
        with contextlib.suppress(OverflowError):  # an integer too large for a float, which its cell's check refuses
            return pd.Series(column, copy=False)
    return pd.Series(column, dtype=object, copy=False)


def _plain(column: pd.Series) -> pd.Series:
    return from_arrow(pa.array(column)) if isinstance(column.dtype, pd.ArrowDtype) else column


def _from_polars(column: Any) -> Any:
    is_beyond_arrow = "Int128" in str(column.dtype) or str(column.dtype) == "Object"
    return column.to_list() if is_beyond_arrow else from_arrow(column.to_arrow())
