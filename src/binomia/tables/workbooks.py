"""The cells of a workbook's sheet."""

import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from binomia.errors import InputError, quote, unknown_name
from binomia.tables.cells import Unreadable
from binomia.tables.grid import Row, filled
from binomia.tables.layout import ROWS_SEARCHED, body, find_layout, grid_of
from binomia.tables.options import Request
from binomia.tables.table import Table

MOST_WORKBOOK_BYTES = 10**9  # unpacked: a full sheet of about 25 columns
MOST_SHEET_CELLS = 30_000_000

# A formula that gives text may store an empty value. calamine shows any formula without a value as an empty cell.
_UNCALCULATED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]+)(\d+)"[^>]*><f\b[^>]*(?:/>|>([^<]*)</f>)(?:<v ?/>|<v></v>)?</c>'
)
_NO_VALUE = "is a formula with no stored value; open the workbook in a spreadsheet, and save it again"


def read_workbook(path: Path, name: str, request: Request) -> Iterator[Table]:
    """The sheet that is named, or else the one that best fits the request."""
    sheet = request.options.sheet
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as parts:
                _limit(name, sum(part.file_size for part in parts.infolist()), MOST_WORKBOOK_BYTES, "bytes unpacked")
        with path.open("rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown_name("sheet", sheet, book.sheet_names, place=name)
        visible = [
            each.name
            for each in book.sheets_metadata
            if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {title: _rows(book, title, path, name) for title in (visible if sheet is None else [sheet])}
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise InputError(f"can't read {name} as a workbook: {error}") from None
    layouts = {title: find_layout(rows[:ROWS_SEARCHED], request.expect) for title, rows in sheets.items()}
    merits = {
        title: (layout.matches, min(len(filled(layout.names)), 2), bool(sheets[title]))
        for title, layout in layouts.items()
    }
    best = [title for title, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        raise InputError(f"{name}: set the option sheet to one of {', '.join(map(quote, best or book.sheet_names))}")
    layout = layouts[best[0]]
    name = name if len(book.sheet_names) == 1 else f"{name}, sheet {quote(best[0])}"
    grid = grid_of([row for row in sheets[best[0]] if row[0] >= layout.first_row], len(layout.names), name)
    yield Table.of(name, layout.names, body(grid, layout), request.options)


def _rows(book: calamine.CalamineWorkbook, title: str, path: Path, name: str) -> list[Row]:
    page = book.get_sheet_by_name(title, load_merged_cells=False)
    formulas = list(_uncalculated(path, title))
    corners = [page.end or (-1, -1), *(place for place, _ in formulas)]
    height, width = shape = [max(each) + 1 for each in zip(*corners, strict=True)]
    _limit(f"{name}, sheet {quote(title)},", math.prod(shape), MOST_SHEET_CELLS, "cells up to its last")
    stored = page.to_python(skip_empty_area=False, preserve_errors=True)
    stored += [[] for _ in range(height - len(stored))]
    grid = [[*map(_cell, cells), *[""] * (width - len(cells))] for cells in stored]
    for (row, column), formula in formulas:
        grid[row][column] = Unreadable(formula, _NO_VALUE)
    return [(number, cells) for number, cells in enumerate(grid, start=1) if filled(cells)]


def _cell(stored: Any) -> object:
    if isinstance(stored, calamine.CellError):
        return Unreadable(stored.value, "is a spreadsheet's error; mend its formula, or clear the cell")
    return stored


def _uncalculated(path: Path, title: str) -> Iterator[tuple[tuple[int, int], str]]:
    """The row and column of each formula that a script wrote to an xlsx file, and no spreadsheet has worked out."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as parts:
        if "xl/workbook.xml" not in parts.namelist():
            return
        book, links = (
            ElementTree.XML(parts.read(f"xl/{each}")) for each in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        (sheet,) = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == title)
        target = next(link.attrib["Target"] for link in links if link.get("Id") in sheet.attrib.values())
        text = parts.read(target[1:] if target.startswith("/") else f"xl/{target}")
    for letters, row, formula in _UNCALCULATED.findall(text) if b"<f" in text else ():
        column = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
        yield (int(row) - 1, column - 1), f"={formula.decode()}"


def _limit(place: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(f"{place} has {size:,} {unit}, and the most is {most:,}; save the table as CSV")
