"""Text with a row to a line, cut into cells a block at a time."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from binomia.errors import InputError
from binomia.tables.arrow import TEXT, map_ahead
from binomia.tables.cells import is_number
from binomia.tables.grid import Grid, Row
from binomia.tables.layout import ROWS_SEARCHED, body, find_layout, grid_of
from binomia.tables.options import Request
from binomia.tables.table import Table

_SPACES = " "
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_ENDING_BYTES = 1 << 16  # enough for any notes below a table, which must share a block with its last row


def read_delimited(blocks: Iterator[bytes], name: str, request: Request) -> Iterator[Table]:
    pieces = _whole_rows(blocks)
    first, is_last = next(pieces)
    separator = _find_separator(first, named_csv=name.lower().endswith(".csv"))
    head = list(itertools.islice(_split_rows(first, separator), ROWS_SEARCHED + 1))
    layout = find_layout(head[:ROWS_SEARCHED], request.expect)
    if not layout.names:
        raise InputError(f"{name} has no rows of data")
    width, start = len(layout.names), next((row for row, _ in head if row >= layout.first_row), layout.first_row)
    pieces = itertools.chain([(b"".join(first.split(b"\n", start - 1)[start - 1 :]), is_last)], pieces)
    for block, is_last, cut in map_ahead(lambda piece: (*piece, _cut(piece[0], separator, width)), pieces):
        if cut is None:
            rows, lines = list(_split_rows(block, separator, start, name)), block.count(b"\n")
            grid = grid_of(rows, width, name, may_be_short=separator != _SPACES, dtype=TEXT)
        else:
            grid, lines = Grid(cut.grid.cells, cut.grid.rows + start), cut.lines
        start += lines
        grid = body(grid, layout, is_last=is_last, may_have_comments=b"#" in block or b"`" in block)
        yield Table.of(name, layout.names, grid, request.options, separator)


class _Cut(NamedTuple):
    grid: Grid  # its rows numbered from the block's first line, as 0
    lines: int


def _cut(block: bytes, separator: str, width: int) -> _Cut | None:
    """The cells, if Arrow can cut them: it neither pads rows nor sees a quote that opens a cell after spaces."""
    names, has_quotes = list(map(str, range(width))), b'"' in block
    if separator == _SPACES:
        if has_quotes or b"#" in block or not block.isascii():
            return None
        block = b"\n".join([b" ".join(line.split()) for line in block.split(b"\n")])
    elif has_quotes and b' "' in block and re.search(rb' "(?<![^ \n%b] ")' % re.escape(separator).encode(), block):
        return None
    try:
        columns = pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None
    if (lines := block.count(b"\n") if has_quotes else len(columns[0])) == len(columns[0]):
        return _Cut(Grid.of_arrow(columns, range(lines)), lines)
    heights = 1 + sum(np.asarray(pc.count_substring(column, "\n")) for column in columns)
    grid = Grid.of_arrow(columns, np.cumsum(heights) - heights)
    is_unclosed = any(_swallowed_rows(cells, separator) for _, cells in grid.rows_at(np.flatnonzero(heights > 1)))
    return None if is_unclosed or np.sum(heights) != lines else _Cut(grid, lines)


def _whole_rows(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The blocks, joined where one ends inside quotes, each with whether it is the last."""
    held = next(blocks, b"")
    for block in blocks:
        if b'"' in held and held.count(b'"') % 2:
            # A mark inside a cell, as in 5" disk, opens nothing. One that opens a cell is closed before long.
            closed = re.match(rb'(?:[^"]*"[^"]*")*?[^"]*"(?=[,;\t| \n])(?:[^"\n]|"[^"]*")*\n', block[:_ENDING_BYTES])
            end = closed.end() if closed else 0
            held, block = held + block[:end], block[end:]
        if len(block) < _ENDING_BYTES:
            held += block
        else:
            yield held, False
            held = block
    yield held if held.endswith(b"\n") else held + b"\n", True


def _find_separator(text: bytes, *, named_csv: bool) -> str:
    """The separator that cuts most of the first rows into the same number of cells.

    `csv.Sniffer` is no help: it is misled by titles, and by decimal commas.
    """
    if declared := re.match(rb'"?sep=([\t -~])"?\s', text):
        return declared[1].decode()
    scores: dict[str, int] = {}
    for separator in ["\t", ";", "|", ",", _SPACES]:  # on a tie, commas and spaces are likelier to be within cells
        if separator.encode() not in text[:100_000] or (separator == _SPACES and scores):
            continue
        rows = [cells for _, cells in itertools.islice(_split_rows(text, separator), ROWS_SEARCHED)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if not widths:
            continue
        width, agreeing = widths.most_common(1)[0]
        even = [cells for cells in rows if len(cells) == width]
        if separator == _SPACES:
            has_numbers = any(map(is_number, even[-1]))
            is_one_column = len(rows[0]) != width and any(map(is_number, even[0])) and len(rows) == agreeing + 1
            if is_one_column or (named_csv and not has_numbers) or agreeing <= len(rows) / 2:
                continue
        elif not any(len(cells) > 1 for cells in rows[len(rows) // 2 :]):
            continue  # it is only in the title
        scores[separator] = agreeing
    return max(scores, key=scores.__getitem__, default=",")


def _split_rows(text: bytes, separator: str, start: int = 1, name: str | None = None) -> Iterator[Row]:
    """The rows that aren't empty. Without a file's `name`, this is a trial, which stops quietly at broken quoting."""
    lines = map(bytes.decode, io.BytesIO(text))
    if separator == _SPACES:
        for number, line in enumerate(lines, start):
            sign = "#" * line.startswith("#")
            if words := [quoted or bare for quoted, bare in _WORD.findall(line.removeprefix(sign))]:
                yield number, [sign + words[0], *words[1:]]
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = start
    try:
        for cells in reader:
            if start + reader.line_num > number + 1 and name and _swallowed_rows(cells, separator):
                raise csv.Error("a quotation mark is never closed")
            if "".join(cells).strip() and not (number == 1 and cells[0].startswith("sep=")):
                yield number, cells
            number = start + reader.line_num
    except csv.Error as error:
        if name:
            raise InputError(f"{name}, row {number}: {error}") from None


def _swallowed_rows(cells: Sequence[Any], separator: str) -> bool:
    """Whether a cell that runs over several lines holds what look like whole rows."""
    return any(
        line.count(separator) >= max(1, len(cells) - 1) and any(map(is_number, line.split(separator)))
        for cell in cells
        for line in cell.splitlines()[1:]
    )
