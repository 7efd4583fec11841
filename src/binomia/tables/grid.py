"""A file's cells before its columns have names. A DataFrame would do, but takes longer to build than they to parse."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binomia.tables.arrow import TEXT, from_arrow, is_spelt_within

Row = tuple[int, Sequence[object]]  # the row's number as its user sees it, and its cells


class Grid(NamedTuple):
    cells: list[pd.Series]  # a column each
    rows: pd.Index  # their numbers

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Grid":
        return cls([cells for _, cells in frame.items()], frame.index)

    @classmethod
    def of_arrow(cls, columns: Iterable[pa.Array | pa.ChunkedArray], rows: Iterable[int]) -> "Grid":
        return cls(list(map(from_arrow, columns)), pd.Index(rows))

    def take(self, places: NDArray[np.intp]) -> "Grid":
        cells = [pd.Series(column.array.take(places), dtype=column.dtype, copy=False) for column in self.cells]
        return Grid(cells, self.rows[places])

    def without(self, places: Sequence[int] | NDArray[np.intp]) -> "Grid":
        return self.take(np.delete(np.arange(len(self.rows)), places)) if len(places) else self

    def rows_at(self, places: Sequence[int] | NDArray[np.intp]) -> list[Row]:
        columns = (column.array.take(places).tolist() for column in self.cells)
        return list(zip(self.rows[places], zip(*columns, strict=True), strict=True))

    def without_empty_rows(self) -> "Grid":
        empty = None
        for column in self.cells:
            found = _empty_places(column if empty is None else column.iloc[empty])
            empty = found if empty is None else empty[found]
            if not len(empty):
                break
        return self if empty is None else self.without(empty)


def is_empty(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def filled(cells: Iterable[object]) -> list[object]:
    return [cell for cell in cells if not is_empty(cell)]


def _empty_places(cells: pd.Series) -> NDArray[np.intp]:
    if cells.dtype != TEXT:
        return np.flatnonzero(cells.map(is_empty) if cells.dtype.kind == "O" else cells.isna())
    texts = pa.array(cells.array)
    found = pc.equal(pc.binary_length(texts), 0)
    if not is_spelt_within(texts, "!", "~"):
        found = pc.or_(found, pc.utf8_is_space(texts))
    return np.flatnonzero(found.fill_null(True)) if texts.null_count or pc.any(found).as_py() else np.empty(0, np.intp)
