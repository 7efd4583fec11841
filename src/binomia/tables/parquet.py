"""Parquet. This module is loaded on first use."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from binomia.errors import InputError, quote
from binomia.tables.grid import Grid
from binomia.tables.options import Request
from binomia.tables.table import Table

_CELLS_AT_ONCE = 1 << 20


def read_parquet(path: Path, name: str, request: Request) -> Iterator[Table]:
    try:
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            names, start, has_zones = file.schema_arrow.names, 1, b"ARROW:schema" in (file.metadata.metadata or {})
            for batch in file.iter_batches(100 + _CELLS_AT_ONCE // max(1, len(names)), use_threads=False):
                grid = Grid.of_arrow(batch.columns, range(start, start := start + len(batch))).without_empty_rows()
                yield replace(Table.of(name, names, grid, request.options), has_zones=has_zones)
    except (ValueError, KeyError, NotImplementedError) as error:
        raise InputError(f"can't read {name} as Parquet: {quote(str(error))}") from None


def write_parquet(columns: list[pd.Series], path: Path) -> None:
    with path.open("wb") as stream:
        parquet.write_table(pa.table(list(map(pa.array, columns)), [str(each.name) for each in columns]), stream)
