"""Writing results as CSV, JSON, Parquet or netCDF: atomically, and at full precision.

A spreadsheet runs a CSV cell that starts with = + - or @ as a formula. So in CSV, such text (in a cell or a header) is
written after an apostrophe, as is text that already has apostrophes before such a start. The reader undoes that with
`restore_text`. Numbers, and the other formats, are written as they are.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from binomia.errors import InputError, quote
from binomia.tables.atomic import check_writable, write
from binomia.tables.database import connect, interruptibly

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

TABLE_SUFFIXES = (".csv", ".json", ".parquet", ".nc")

_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)'*[-=+@\t\r]")  # a plain negative number is harmless
_CELLS_WORTH_DUCKDB = 100_000  # pandas writes this many in the time that DuckDB takes to import
_JSON_ROWS_AT_ONCE = 50_000
_BYTES_FOR_HDF5 = 2**27  # with the libraries that xarray imports as it writes


def protect_text(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet won't run."""
    return f"'{text}" if _FORMULA.match(text) else text


def restore_text(cell: str) -> str:
    """The inverse of `protect_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(result: pd.DataFrame | xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a frame or a Dataset in the format that the suffix of `path` names."""
    check_writable(path, TABLE_SUFFIXES)
    write(path, functools.partial(_write_by_suffix, result))


def _write_by_suffix(result: pd.DataFrame | xr.Dataset, path: Path) -> None:
    if path.suffix == ".nc":
        _write_netcdf(result, path)
    elif path.suffix == ".parquet":
        _write_parquet(as_frame(result), path)
    elif path.suffix == ".json":
        _write_json(as_frame(result), path)
    else:
        with path.open("w", encoding="utf-8", newline="") as stream:
            write_csv(as_frame(result), stream)


def as_frame(result: pd.DataFrame | xr.Dataset) -> pd.DataFrame:
    """`result` as plain columns. A Dataset's dimensions and a frame's named index come first."""
    import pandas as pd

    frame = result if isinstance(result, pd.DataFrame) else result.to_dataframe()
    return frame.reset_index(drop=all(name is None for name in frame.index.names))


def write_csv(frame: pd.DataFrame, stream: TextIO) -> None:
    """Write the columns of `frame` to an open text stream."""
    import pandas as pd

    stream.write(",".join(_csv_cell(str(name)) for name in frame.columns) + "\n")
    columns = [column if column.dtype.kind in "iuf" else _as_text(column, _csv_cell) for _, column in frame.items()]
    with contextlib.ExitStack() as scope:
        written = None
        if frame.size >= _CELLS_WORTH_DUCKDB:
            with contextlib.suppress(OSError):  # with no room for a temporary file, the slow way still works
                rows = Path(scope.enter_context(tempfile.TemporaryDirectory()), "rows.csv")
                numbered = pd.DataFrame({f"c{i}": column for i, column in enumerate(columns)}, copy=False)
                _copy_with_duckdb(numbered, rows, "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''")
                written = scope.enter_context(rows.open(encoding="utf-8", newline=""))
        if written:
            shutil.copyfileobj(written, stream, 2**20)
            return
    cells = (("" if pd.isna(value) else str(value) for value in column.tolist()) for column in columns)
    stream.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))


def _csv_cell(text: str) -> str:
    text = protect_text(text)
    # Semicolons and tabs are quoted too: some spreadsheets split on them, which would start a new cell.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _as_text(column: pd.Series, spell: Any = str) -> pd.Series:
    """Labels, dates or truth values as text, with None for blanks. Each distinct value is spelled once."""
    import numpy as np
    import pandas as pd

    codes, distinct = pd.factorize(column)
    if column.dtype.kind == "b":
        texts = [str(value).lower() for value in distinct]
    else:
        texts = [spell(text) for text in distinct.astype(str).tolist()]
    return pd.Series(np.array([*texts, None], dtype=object)[codes], index=column.index, dtype=object)


def _write_json(frame: pd.DataFrame, path: Path) -> None:
    """An array with an object for each row. Blanks and infinities, which JSON lacks, become null."""
    import msgspec

    names = [str(name) for name in frame.columns]
    columns = [column if column.dtype.kind in "iufb" else _as_text(column) for _, column in frame.items()]
    encoder = msgspec.json.Encoder(enc_hook=lambda _: None)  # only pandas' own blank reaches the hook
    with path.open("wb") as stream:
        stream.write(b"[")
        for start in range(0, len(frame), _JSON_ROWS_AT_ONCE):
            rows = zip(*(column.iloc[start : start + _JSON_ROWS_AT_ONCE].tolist() for column in columns), strict=True)
            lines = encoder.encode_lines(dict(zip(names, row, strict=True)) for row in rows)
            stream.write((b",\n" if start else b"\n") + lines[:-1].replace(b"\n", b",\n"))
        stream.write(b"\n]\n")


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    seen: dict[str, object] = {}
    for name in frame.columns:
        if (twin := seen.setdefault(str(name).lower(), name)) != name:  # DuckDB would quietly rename one
            raise InputError(f"the columns {quote(twin)} and {quote(name)} differ only in case; write .csv or .nc")
    _copy_with_duckdb(frame, path, "FORMAT parquet, USE_TMP_FILE false")


def _copy_with_duckdb(frame: pd.DataFrame, path: Path, options: str) -> None:
    import duckdb

    with connect() as connection:
        connection.register("result", frame)
        target = duckdb.ConstantExpression(str(path))  # quoted by DuckDB, whose 1.3 takes no parameter here
        try:
            interruptibly(connection, lambda: connection.execute(f"COPY result TO {target} ({options})"))
        except duckdb.IOException as error:
            raise OSError(str(error)) from error


def _write_netcdf(result: pd.DataFrame | xr.Dataset, path: Path) -> None:
    import numpy as np
    import xarray as xr

    if isinstance(result, xr.Dataset):
        dataset = result
    else:
        dataset = xr.Dataset({str(name): ("row", _netcdf_values(column)) for name, column in as_frame(result).items()})
    for name in dataset.variables:
        if "/" in str(name) or not name:
            raise InputError(f"netCDF can't hold a column named {quote(name)}; rename it, or write another format")
    # Dimensions go first. Otherwise each is detached from every variable and attached again, in quadratic time.
    variables = dataset.variables
    ordered = xr.Dataset({name: variables[name] for name in (*dataset.dims, *variables) if name in variables})
    ordered = ordered.set_coords(list(dataset.coords)).assign_attrs(dataset.attrs)
    # Through memory, because HDF5 can crash the process when a write of its own fails. So if there is no room
    # for the growing image and a variable's copy, the MemoryError must come first.
    sizes = [variable.nbytes for variable in variables.values()]
    np.empty(sum(sizes) * 9 // 8 + max(sizes, default=0) + _BYTES_FOR_HDF5, np.uint8)
    ordered.to_netcdf(image := io.BytesIO(), engine="h5netcdf")
    path.write_bytes(image.getbuffer())


def _netcdf_values(column: pd.Series) -> Any:
    values = column.to_numpy()
    return _as_text(column).fillna("").to_numpy() if values.dtype == object else values
