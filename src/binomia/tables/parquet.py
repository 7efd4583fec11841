"""Parquet, through DuckDB. That knows neither a column's time zone nor N from n, so both are seen to here."""

import base64
import glob
import json
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from binomia.errors import InputError, quote
from binomia.tables.database import ROWS_IN_A_VECTOR, connect, duckdb, interruptibly
from binomia.tables.layout import without_empty_rows
from binomia.tables.options import Request
from binomia.tables.table import Table

_CELLS_AT_ONCE = 1 << 20
_ZONES = b"binomia:zones"
_ARROW_TIMESTAMP = 10
_HELD_BY_NUMPY = ("BOOLEAN", "DOUBLE", "FLOAT", "DATE", "TIMESTAMP", "VARCHAR")


def read_parquet(path: Path, name: str, request: Request) -> Iterator[Table]:
    file = [glob.escape(str(path.resolve()))]  # never a pattern or an address
    try:
        with connect() as connection:
            names = _names(connection.execute("SELECT name, num_children FROM parquet_schema(?)", file).fetchall())
            zones = _zones(dict(connection.execute("SELECT key, value FROM parquet_kv_metadata(?)", file).fetchall()))
            source = (
                f"read_parquet(?, hive_partitioning=false) AS file({', '.join(f'c{at}' for at in range(len(names)))})"
            )
            kinds = [row[1] for row in connection.execute(f"DESCRIBE FROM {source}", file).fetchall()]
            zoned = [at for at, kind in enumerate(kinds) if kind == "TIMESTAMP WITH TIME ZONE"]
            unknown = frozenset(names[at] for at in zoned if names[at] not in zones)
            connection.execute(f"SELECT {', '.join(map(_selected, range(len(kinds)), kinds))} FROM {source}", file)
            vectors, start = max(1, _CELLS_AT_ONCE // ROWS_IN_A_VECTOR // len(names)), 1
            while len(grid := interruptibly(connection, lambda: connection.fetch_df_chunk(vectors))):
                grid.index, start = pd.RangeIndex(start, start + len(grid)), start + len(grid)
                for at in zoned:
                    grid[f"c{at}"] = grid[f"c{at}"].dt.tz_localize("UTC").dt.tz_convert(zones.get(names[at], "UTC"))
                yield replace(Table.of(name, names, without_empty_rows(grid), request.options), zone_unknown=unknown)
    except (duckdb.Error, struct.error, KeyError) as error:
        cause = str(error).splitlines()[0].replace(str(path.resolve()), name)
        raise InputError(f"can't read {name} as Parquet: {quote(cause.partition(': ')[2] or cause)}") from None


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """DuckDB would rename r beside R, so it is given stand-ins, which are then replaced in the file's footer."""
    mark = os.urandom(8).hex()
    names = {f"c{at}_{mark}": str(name) for at, name in enumerate(frame.columns)}
    zones = {str(name): _zone_name(kind.tz) for name, kind in frame.dtypes.items() if getattr(kind, "tz", None)}
    with connect() as connection:
        connection.register("result", frame.set_axis(list(names), axis=1))
        # Quoted by DuckDB, whose 1.3 takes no parameter here.
        target, record = (duckdb.ConstantExpression(text) for text in (str(path), json.dumps(zones)))
        options = "FORMAT parquet, USE_TMP_FILE false" + f", KV_METADATA {{'{_ZONES.decode()}': {record}}}" * bool(
            zones
        )
        try:
            interruptibly(connection, lambda: connection.execute(f"COPY result TO {target} ({options})"))
        except duckdb.IOException as error:
            raise OSError(str(error)) from error
    with path.open("rb+") as file:  # it ends with the footer, the footer's length and PAR1
        file.seek(-8, os.SEEK_END)
        start = file.seek(-8 - (size := int.from_bytes(file.read(4), "little")), os.SEEK_END)
        footer = file.read(size)
        for stand_in, name in names.items():
            footer = footer.replace(_thrift_text(stand_in), _thrift_text(name))
        file.seek(start)
        file.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")
        file.truncate()


def _thrift_text(text: str) -> bytes:
    """Its length, seven bits to a byte, and then its UTF-8."""
    size, prefix = len(encoded := text.encode()), []
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + encoded


def _selected(at: int, kind: str) -> str:
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"timezone('UTC', c{at}) AS c{at}"
    is_held = kind.partition("_")[0] in _HELD_BY_NUMPY or kind.endswith(("INT", "INTEGER"))
    return f"c{at}" if is_held else f"c{at}::VARCHAR AS c{at}"


def _names(schema: list[tuple[str, int | None]]) -> list[str]:
    """The columns, from a schema that lists its root first, and the parts of a nested column after it."""
    names, parts = [], 0
    for name, children in schema[1:]:
        if not parts:
            names.append(name)
        parts = max(parts - 1, 0) + (children or 0)
    return names


def _zone_name(zone: Any) -> str:
    return str(zone) if zone.utcoffset(None) is None else f"{pd.Timestamp(0, tz=zone):%z}"


def _zones(metadata: dict[bytes, bytes]) -> dict[str, str]:
    """Each column's zone, as we record it, or as pandas, polars and R do: in the flat buffer of an Arrow schema."""
    if b"ARROW:schema" not in metadata:
        return json.loads(metadata.get(_ZONES, b"{}"))
    buffer = base64.b64decode(metadata[b"ARROW:schema"])

    def number(at: int, kind: str = "<i") -> int:
        return struct.unpack_from(kind, buffer, at)[0]

    def field(table: int, index: int) -> int:
        slots = table - number(table)
        offset = number(slots + 4 + 2 * index, "<H") if 4 + 2 * index < number(slots, "<H") else 0
        return offset and table + offset

    def follow(at: int) -> int:
        return at + number(at)

    def text(at: int) -> str:
        return buffer[follow(at) + 4 :][: number(follow(at))].decode()

    columns = follow(field(follow(field(follow(8 if number(0) == -1 else 4), 2)), 1))  # Message.header.fields
    zones = {}
    for column in (follow(columns + 4 + 4 * at) for at in range(number(columns))):
        if buffer[field(column, 2)] == _ARROW_TIMESTAMP and (zone := field(follow(field(column, 3)), 1)):
            zones[text(field(column, 0))] = text(zone)
    return zones
