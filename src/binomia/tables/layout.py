"""Where the table is in a grid of cells: below any titles, under which header, and how wide."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from binomia.errors import InputError, quote
from binomia.tables.cells import is_number, name_key, restore_text
from binomia.tables.dates import looks_like_date
from binomia.tables.grid import Grid, Row, filled, is_empty

ROWS_SEARCHED = 100

_COMMENT_SIGNS = ("# ", "```")  # the second fences a table that was copied from Markdown
_NOTE = re.compile(r"[*\u2020]|\w+( \w+)?:|(\S+ ){3}")  # a mark, "Source:", or a sentence


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" where a column has no name
    first_row: int  # the number of the first row that may hold data
    matches: int  # how many of the expected names the header holds


def find_layout(rows: Sequence[Row], expect: Sequence[str]) -> Layout:
    """Find the header among the first non-empty `rows`: by the names expected in it, or else by its shape."""
    wanted = {name_key(name).lstrip("#") for name in expect}
    matches = []
    for _, cells in rows if wanted else ():
        matches.append(len(wanted & {name_key(cell).lstrip("#") for cell in cells}))
        if matches[-1] == len(wanted) and len(filled(cells)) > 1:
            break
    if any(matches):
        # A title may repeat a column's name, but is narrower than the header.
        best = max(range(len(matches)), key=lambda at: (matches[at], min(len(filled(rows[at][1])), 2)))
        return _headed_by(rows[best], matches[best])
    rows = [row for row, below in itertools.pairwise([*rows, None]) if row and not _is_remark(row, below)]
    widths = sorted(len(filled(cells)) for _, cells in rows) or [0]
    least = min(widths[len(widths) // 2], max(2, widths[-1] // 2))
    wide = [row for row in rows if len(filled(row[1])) >= least or _is_value(filled(row[1])[0])]
    if not wide:
        return Layout([], 1, 0)
    for above, row in itertools.pairwise(wide):  # notes in two columns, then a gap, then the table
        if len(filled(above[1])) >= len(filled(row[1])) and is_number(filled(above[1])[-1]):
            break
        if row[0] > above[0] + 1 and not _has_values(row):
            return _headed_by(row, 0)
    number, cells = wide[0]
    is_data = _has_values(wide[0]) and (len(cells) <= 2 or _is_value(filled(cells)[0]))
    return Layout([""] * len(cells), number, 0) if is_data else _headed_by(wide[0], 0)


def grid_of(rows: Sequence[Row], width: int, name: str, *, may_be_short: bool = True, dtype: object = object) -> Grid:
    """Rows of any width, cut or padded to that `width`."""
    rows = [row for row in rows if not _is_comment(row[1])]
    for number, cells in rows[: len(rows) - _count_notes(rows)]:
        if len(cells) != width and (filled(cells[width:]) or not may_be_short):
            raise InputError(
                f"{name}, row {number}: {len(cells)} cells, but the header has {width}; "
                f"put quotes around any cell that holds the separator ({quote(', '.join(map(str, cells)))})"
            )
    even = [cells if len(cells) == width else [*cells, *[""] * width][:width] for _, cells in rows]
    columns = [pd.Series([cells[at] for cells in even], dtype=dtype) for at in range(width)]
    return Grid(columns, pd.Index([number for number, _ in rows], dtype=np.int64))


def body(grid: Grid, layout: Layout, *, is_last: bool = True, may_have_comments: bool = False) -> Grid:
    """The rows of data: not those that are empty, comments, or notes below the table."""
    grid = grid.without_empty_rows()
    if may_have_comments:
        signed = np.flatnonzero(grid.cells[0].str.startswith(_COMMENT_SIGNS, na=False).to_numpy(bool))
        grid = grid.without(signed[[_is_comment(cells) for _, cells in grid.rows_at(signed)]])
    size = len(grid.rows)
    if is_last and len(filled(layout.names)) > 1 and size and _may_be_note(grid.rows_at([size - 1])[0]):
        header: Row = (layout.first_row - 1, layout.names)
        ending = [header, *grid.rows_at(range(size)[-ROWS_SEARCHED:])][-ROWS_SEARCHED:]
        grid = grid.without(range(size - _count_notes(ending), size))
    return grid


def _may_be_note(row: Row) -> bool:
    first, *others = filled(row[1])
    return not others and not _is_value(first)


def _count_notes(rows: Sequence[Row]) -> int:
    """How many of the last rows are notes: after an empty row, a cell of prose to a row, down to the end."""
    notes = 0
    for count, (below, above) in enumerate(itertools.pairwise(reversed(rows)), start=1):
        if not _may_be_note(below):
            break
        if below[0] > above[0] + 1 and _NOTE.match(str(filled(below[1])[0])):
            notes = count
    return notes


def _headed_by(row: Row, matches: int) -> Layout:
    names = [" ".join(str(cell).removesuffix(".0").split()) if not is_empty(cell) else "" for cell in row[1]]
    if not names[0].startswith("# "):  # "#t cases" is a header behind a comment sign; "# sold" is a name
        names[0] = names[0].removeprefix("#") or names[0]
    return Layout(list(map(restore_text, names)), row[0] + 1, matches)


def _is_value(cell: object) -> bool:
    return is_number(cell) or looks_like_date(cell)


def _has_values(row: Row) -> bool:
    return any(map(_is_value, filled(row[1])))


def _is_comment(cells: Sequence[object]) -> bool:
    first = cells[0]
    return isinstance(first, str) and first.startswith(_COMMENT_SIGNS) and not any(map(is_number, cells[1:]))


def _is_remark(row: Row, below: Row | None) -> bool:
    """Whether the row is a comment, other than a header behind a comment sign."""
    if not str(row[1][0]).startswith("#") or below is None:
        return False
    if _has_values(row):
        return len(row[1]) != len(below[1])
    return len(row[1]) != len(below[1]) or str(below[1][0]).startswith("#") or not _has_values(below)
