"""JSON: a list of objects, or an object on each line."""

import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from binomia.errors import InputError, quote
from binomia.tables.layout import without_empty_rows
from binomia.tables.options import Request
from binomia.tables.table import Table


def read_records(blocks: Callable[[], Iterator[bytes]], name: str, request: Request) -> Iterator[Table]:
    """Any row may bring a new key, so the text is first read as far as is needed to find the columns."""
    keys: dict[str, None] = {}
    for records in _records(blocks(), name):
        keys |= dict.fromkeys(itertools.chain.from_iterable(records.values()))
        if request.only_expected and keys.keys() >= set(request.expect):
            break
    for records in _records(blocks(), name):
        columns = {key: [record.get(key) for record in records.values()] for key in keys}
        grid = pd.DataFrame({key: _flat(cells) for key, cells in columns.items()}, list(records), dtype=object)
        yield Table.of(name, list(keys), without_empty_rows(grid), request.options)


def _records(blocks: Iterator[bytes], name: str) -> Iterator[dict[int, dict[str, Any]]]:
    """Each block's objects, by their row."""
    start = 1
    for block in blocks:
        if start == 1 and block.lstrip().startswith(b"["):
            records = dict(enumerate(_parse(b"".join([block, *blocks]), name), start))
        else:
            lines = {number: line for number, line in enumerate(block.split(b"\n"), start) if line.strip()}
            try:  # all at once is much the quicker, but can't say which line is at fault
                records = dict(zip(lines, _parse(b"[%b]" % b",".join(lines.values()), name), strict=True))
            except ValueError:
                records = {number: _parse(line, name, number) for number, line in lines.items()}
        start += block.count(b"\n")
        for number, record in records.items():
            if not isinstance(record, dict):
                raise InputError(f"{name}, row {number}: {quote(record)} is not an object with a key for each column")
        yield records


def _parse(text: bytes, name: str, row: int | None = None) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        place = f"{name}, row {row}" if row else name
        raise InputError(f"{place}: not JSON, as a list of objects or an object on each line ({error})") from None


def _flat(cells: list[object]) -> list[object]:
    if {list, dict}.isdisjoint(map(type, cells)):
        return cells
    return [str(cell) if isinstance(cell, list | dict) else cell for cell in cells]
