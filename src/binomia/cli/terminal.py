"""A table laid out for a person at a terminal."""

from __future__ import annotations

import itertools
import math
import re
import shutil
import textwrap
from typing import NamedTuple

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from binomia.cli.notices import printable
from binomia.numerals import figures

_MOST_ROWS = 120
_ROWS_AT_EACH_END = 15
_LONGEST_CELL = 60
_DIGITS = 4
_GAP = 2  # between columns
_ESTIMATES = ("mean", "median", "low", "high")


def print_table(frame: pd.DataFrame, title: str | None, *, saved: bool) -> None:
    cut = len(frame) > _MOST_ROWS
    shown = frame.iloc[[*range(_ROWS_AT_EACH_END), *range(-_ROWS_AT_EACH_END, 0)]] if cut else frame
    digits, width = _digits_for_intervals(shown), shutil.get_terminal_size().columns
    columns = []
    for name, column in shown.items():
        cells = _cells(column, digits if name in _ESTIMATES else _DIGITS)
        cells[_ROWS_AT_EACH_END:_ROWS_AT_EACH_END] = ["..."] * cut
        columns.append(_Column([_label(name)], cells, column.dtype.kind in "iuf"))
    if title:
        print(*(textwrap.fill(printable(line), width) for line in title.split("\n")), "", sep="\n")
    for index, block in enumerate(_blocks(columns, width)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for each in block:
            table.add_column(Text("\n".join(each.heading)), justify="right" if each.is_number else "left", no_wrap=True)
        for row in zip(*(each.cells for each in block), strict=True):
            table.add_row(*map(Text, row))
        print(end="\n" * bool(index))
        # Where even one column is too wide, lines that wrap are better than numbers that lose digits.
        Console(width=100_000, height=25, highlight=False).print(table)
    if cut:
        print(f"\n{len(shown)} of {len(frame):,} rows.{'' if saved else ' For them all, use --out or a pipe.'}")


class _Column(NamedTuple):
    heading: list[str]  # its lines
    cells: list[str]
    is_number: bool

    def is_estimate(self) -> bool:
        return self.heading[0] in _ESTIMATES

    def narrowed(self) -> _Column:
        """With the heading folded, between its words, towards the width of the cells."""
        lines, room = [""], max(map(cell_len, self.cells), default=0)
        for word in re.split("(?<=[ _])", self.heading[0]):
            if lines[-1] and cell_len(lines[-1] + word.rstrip()) > room:
                lines.append("")
            lines[-1] += word
        return self._replace(heading=[line.rstrip() for line in lines])


def _width(columns: list[_Column]) -> int:
    return sum(max(map(cell_len, each.heading + each.cells)) + _GAP for each in columns) - _GAP


def _blocks(columns: list[_Column], width: int) -> list[list[_Column]]:
    """The table in parts that each fit the width. Every part starts with the columns that tell the rows apart."""
    if _width(columns) <= width:
        return [columns]
    columns = [each.narrowed() for each in columns]
    keys = columns[:1]
    while len(set(zip(*(each.cells for each in keys), strict=True))) < len(keys[0].cells):
        if len(keys) == len(columns) or _width(columns[: len(keys) + 1]) > width / 2:
            break
        keys = columns[: len(keys) + 1]
    blocks = [list(keys)]
    for at, each in enumerate(columns[len(keys) :], start=len(keys)):
        together = list(itertools.takewhile(_Column.is_estimate, columns[at:]))  # an estimate and its interval
        needed = together if together and _width(keys + together) <= width else [each]
        if len(blocks[-1]) > len(keys) and _width(blocks[-1] + needed) > width:
            blocks.append(list(keys))
        blocks[-1].append(each)
    return blocks


def _digits_for_intervals(frame: pd.DataFrame) -> int:
    """Enough figures to tell each row's `low` from its `high`."""
    if not all(name in frame and frame[name].dtype.kind == "f" for name in ("low", "high")):
        return _DIGITS
    narrowness = (frame["high"].abs() / (frame["high"] - frame["low"]))[frame["high"] > frame["low"]].max()
    return min(2 + math.ceil(math.log10(narrowness)), 16) if narrowness > 100 else _DIGITS


def _cells(column: pd.Series, digits: int) -> list[str]:
    blank = column.isna().tolist()
    if column.dtype.kind == "f":
        texts = _decimals(column.astype(float).tolist(), digits)
    elif column.dtype.kind in "iu":
        texts = [str(value) for value in column.tolist()]
    else:
        texts = [_label(value) for value in column.astype(str).tolist()]
    return ["" if is_blank else text for text, is_blank in zip(texts, blank, strict=True)]


def _decimals(values: list[float], digits: int) -> list[str]:
    """Numbers to so many figures, or with their points aligned where they are of like size."""
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    if not sizes or (min(sizes) >= 1e-4 and max(sizes) < 1e15 and max(sizes) / min(sizes) <= 1e3):
        most = max(0, digits - 1 - math.floor(math.log10(min(sizes, default=1))))
        places = next((p for p in range(most) if all(math.isclose(round(s, p), s, rel_tol=1e-12) for s in sizes)), most)
        return [f"{value:.{places}f}" for value in values]
    return [figures(value, digits) for value in values]


def _label(value: object) -> str:
    text = printable(str(value)[: _LONGEST_CELL + 1])
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
