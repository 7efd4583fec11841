"""Writing results as CSV, JSON, Parquet or netCDF: atomically, and at full precision.

A spreadsheet runs a CSV cell that starts with = + - or @ as a formula. So in CSV, such text (in a cell or a header) is
written after an apostrophe, as is text that already has apostrophes before such a start. The reader undoes that with
`restore_text`. Numbers, and the other formats, are written as they are.
"""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from binomia import tables
from binomia.tables.arrow import map_ahead
from binomia.tables.atomic import check_writable, write
from binomia.tables.cells import protect_text

if TYPE_CHECKING:
    import xarray as xr

TABLE_SUFFIXES = (".csv", ".json", ".parquet", ".nc")

_CELLS_AT_ONCE = 200_000
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # some spreadsheets split on semicolons and tabs too
_KINDS_IN_PARQUET = ("string", "boolean", "integer", "floating", "decimal", "date", "datetime", "time")


def write_table(result: pd.DataFrame | xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a frame or a Dataset in the format that the suffix of `path` names."""
    check_writable(path, TABLE_SUFFIXES)
    write(path, functools.partial(_write_by_suffix, result))


def _write_by_suffix(result: pd.DataFrame | xr.Dataset, path: Path) -> None:
    if path.suffix == ".nc":
        if isinstance(result, pd.DataFrame):
            result = {str(name): _netcdf_values(column) for name, column in as_frame(result).items()}
        tables.netcdf.write_netcdf(result, path)
    elif path.suffix == ".parquet":
        tables.parquet.write_parquet([_storable(column) for _, column in as_frame(result).items()], path)
    elif path.suffix == ".json":
        _write_json(as_frame(result), path)
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            write_csv(as_frame(result), stream)


def as_frame(result: pd.DataFrame | xr.Dataset) -> pd.DataFrame:
    """`result` as plain columns. A Dataset's dimensions and a frame's named index come first."""
    frame = result if isinstance(result, pd.DataFrame) else result.to_dataframe()
    for name in () if isinstance(result, pd.DataFrame) else result.attrs.get("once", ()):
        lacked = [at for at, dimension in enumerate(frame.index.names) if dimension not in result[name].dims]
        if lacked:
            again = np.any([frame.index.codes[at] != frame.index.codes[at][0] for at in lacked], axis=0)
            frame[name] = frame[name].astype("Int64" if frame[name].dtype.kind in "iu" else float).mask(again)
    return frame.reset_index(drop=all(name is None for name in frame.index.names))


def write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    """Write the columns of `frame` to an open text stream."""
    stream.write(",".join(_csv_cell(str(name)) for name in frame.columns) + "\n")
    stream.writelines(_rows(frame, ["", *[","] * (frame.shape[1] - 1), "\n"], _csv_cell, ""))


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    """An array with an object for each row. Blanks and infinities, which JSON lacks, become null."""
    spell = json.JSONEncoder(ensure_ascii=False).encode
    keys = [("," if at else ",\n{") + spell(str(name)) + ":" for at, name in enumerate(frame.columns)]
    with path.open("w", encoding="utf-8", newline="") as stream:
        rows = _rows(frame, [*keys, "}"], spell, "null")
        stream.write("[" + next(rows, ",")[1:])
        stream.writelines(rows)
        stream.write("\n]\n")


def _rows(frame: pd.DataFrame, joints: Sequence[str], spell: Callable[[str], str], blank: str) -> Iterator[str]:
    """The rows as text, many at a time, with the `joints` around their cells."""
    columns = [pa.array(each if each.dtype.kind in "iuf" else _as_text(each, spell)) for _, each in frame.items()]
    step = 1 + _CELLS_AT_ONCE // len(joints)

    def text_from(start: int) -> str:
        parts = [joints[0]]
        for column, joint in zip(columns, joints[1:], strict=True):
            parts += [_spelt(column[start : start + step], finite=bool(blank)), joint]
        rows = pc.binary_join_element_wise(*filter(len, parts), "", null_handling="replace", null_replacement=blank)
        _, ends, text = rows.buffers()
        return str(text[: np.frombuffer(ends, np.int32)[len(rows)]], "utf-8")

    return map_ahead(text_from, range(0, len(frame) if columns else 0, step))


def _spelt(cells: pa.Array, *, finite: bool) -> pa.Array:
    """Numbers in their shortest exact form. A float that is whole ends in .0, as in Python."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    values = cells.to_numpy(zero_copy_only=False).astype(float)
    whole = (values == np.floor(values)) & (np.abs(values) < 1e16)
    texts = pa.array(values, mask=whole | np.isnan(values) | (finite & np.isinf(values))).cast(pa.string())
    digits = pa.array(values[whole].astype(np.int64)).cast(pa.string())
    return pc.replace_with_mask(texts, whole, pc.binary_join_element_wise(digits, ".0", "")) if whole.any() else texts


def _csv_cell(text: str) -> str:
    text = protect_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _as_text(column: pd.Series, spell: Callable[[str], str] = str) -> pd.Series:
    """Labels, dates or truth values as text, with None for blanks. Each distinct value is spelled once."""
    codes, distinct = pd.factorize(column)
    if column.dtype.kind == "b":
        texts = [str(value).lower() for value in distinct]
    else:
        texts = [spell(text) for text in distinct.astype(str).tolist()]
    return pd.Series(np.array([*texts, None], dtype=object)[codes], name=column.name, dtype=object)


def _storable(column: pd.Series) -> pd.Series:
    """Text in place of what Parquet has no type for, such as intervals and periods."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    is_known = values.dtype.kind not in "Oc" or pd.api.types.infer_dtype(values) in _KINDS_IN_PARQUET
    return column if is_known else _as_text(column)


def _netcdf_values(column: pd.Series) -> Any:
    values = column.to_numpy()
    return _as_text(column).fillna("").to_numpy() if values.dtype == object else values
