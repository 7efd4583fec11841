"""JSON: a list of objects, or an object on each line."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from binomia.errors import InputError, quote
from binomia.tables.arrow import TEXT
from binomia.tables.grid import Grid
from binomia.tables.options import Request
from binomia.tables.table import Table


def read_records(blocks: Callable[[], Iterator[bytes]], name: str, request: Request) -> Iterator[Table]:
    """Any row may bring a new key, so the text is first read as far as is needed to find the columns."""
    kinds: dict[str, type] = {}
    for block, start in _numbered(blocks()):
        for record in _records(block, start, name).values():
            kinds |= {key: type(cell) for key, cell in record.items() if kinds.get(key) is not str}
        if request.only_expected and kinds.keys() >= set(request.expect):
            break
    for block, start in _numbered(blocks()):
        if (grid := _plain_lines(block, start, [key for key, kind in kinds.items() if kind is str])) is None:
            records = _records(block, start, name)
            columns = {key: [_flat(record.get(key)) for record in records.values()] for key in kinds}
            grid = pd.DataFrame(columns, list(records), dtype=object)
        cells = Grid.of_frame(grid.reindex(columns=list(kinds))).without_empty_rows()
        yield Table.of(name, list(kinds), cells, request.options)


def _numbered(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each block, with the number of its first row. A list is one block."""
    start = 1
    for block in blocks:
        yield b"".join([block, *blocks]) if start == 1 and block.lstrip().startswith(b"[") else block, start
        start += block.count(b"\n")


def _plain_lines(block: bytes, start: int, texts: list[str]) -> pd.DataFrame | None:
    """Lines that nest nothing, unless Arrow would take text for a time or round a long integer."""
    if b"[" in block or block.count(b"{") != (lines := block.count(b"\n", 0, -1) + 1):
        return None
    with contextlib.suppress(ValueError):
        options = pa.json.ParseOptions(pa.schema(dict.fromkeys(texts, pa.large_string())))
        cells = pa.json.read_json(pa.BufferReader(block), pa.json.ReadOptions(use_threads=False), options)
        grid = cells.to_pandas(types_mapper={pa.large_string(): TEXT}.get).set_axis(range(start, start + lines))
        if grid.select_dtypes("datetime").empty and not (grid.select_dtypes(float).abs() >= 2**53).any(axis=None):
            return grid.astype({key: object for key in grid if key not in texts})
    return None


def _records(block: bytes, start: int, name: str) -> dict[int, dict[str, Any]]:
    """The objects, by their row."""
    if start == 1 and block.lstrip().startswith(b"["):
        records = dict(enumerate(_parse(block, name), start))
    else:
        records = {at: _parse(line, name, at) for at, line in enumerate(block.split(b"\n"), start) if line.strip()}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {number}: {quote(record)} is not an object with a key for each column")
    return records


def _parse(text: bytes, name: str, row: int | None = None) -> Any:
    try:
        parsed = json.loads(text.decode())
        if b"\\ud" in text.lower():  # half of a surrogate pair is no text
            json.dumps(parsed, ensure_ascii=False).encode()
        return parsed
    except (ValueError, RecursionError) as error:
        place = f"{name}, row {row}" if row else name
        raise InputError(f"{place}: not JSON, as a list of objects or an object on each line ({error})") from None


def _flat(cell: object) -> object:
    return str(cell) if isinstance(cell, list | dict) else cell
