"""A table in memory, whose columns are converted strictly and whose rows can be named in a message."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.errors import InputError, quote
from binomia.tables import cells as parsers
from binomia.tables.cells import BadCell, NumberStyle
from binomia.tables.dates import BadDate, looks_like_date, parse_dates
from binomia.tables.options import ReadOptions, find_column
from binomia.tables.writing import restore_text

_CELLS_SAMPLED = 2000
_COLUMNS_SAMPLED = 50


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are named in any case and spacing. `row` is always a position, from 0, in the arrays returned."""

    name: str  # the file, or the argument that held the frame
    columns: list[str]
    cells: list[pd.Series]
    locate: Callable[[int], object]  # a row's number as its user sees it
    options: ReadOptions
    separator: str | None = None  # of a file of text
    _factors: dict[str, tuple[NDArray[np.intp], pd.Index]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    def __contains__(self, column: str) -> bool:
        return parsers.name_key(column) in map(parsers.name_key, self.columns)

    def find(self, column: str) -> str:
        """The column's name as the table spells it. An unknown one is refused, with the nearest."""
        return self.columns[find_column(self.columns, column, self.name)]

    def raw(self, column: str) -> pd.Series:
        """The column as it is stored: text, for a file of text."""
        return self.cells[find_column(self.columns, column, self.name)]

    def take(self, rows: NDArray[np.intp]) -> "Table":
        """Only these rows, which keep their numbers."""
        cells = [column.iloc[rows] for column in self.cells]
        return replace(self, cells=cells, locate=lambda row: self.locate(int(rows[row])))

    def place(self, row: int, column: str | None = None) -> str:
        """Such as "cases.csv, row 7, column 'onset'"."""
        return f"{self.name}, row {self.locate(int(row))}" + (f", column {quote(self.find(column))}" if column else "")

    def error(self, row: int, column: str, rule: str) -> InputError:
        """The error for one cell. `rule` completes a sentence that begins with its value: "is not a date"."""
        cell = self.raw(column).iloc[int(row)]
        is_empty = pd.isna(cell) is True or str(cell).strip() == ""
        return InputError(f"{self.place(row, column)}: {'the cell' if is_empty else quote(cell)} {rule}")

    def refuse(self, broken: NDArray[np.bool_], column: str, rule: str) -> None:
        """Raise the error for the first row that is `broken`, if any is."""
        if broken.any():
            raise self.error(int(broken.argmax()), column, rule)

    def numbers(self, column: str, *, blanks: bool = False) -> Floats:
        """Finite numbers. With `blanks`, an empty cell or NA is NaN; without, it is refused."""
        values = self._floats(column, partial(parsers.parse_number, style=self._style(column)), blanks, "a number")
        self.refuse(np.isinf(values), column, "is not a finite number")
        return values

    def counts(self, column: str, *, blanks: bool = False) -> NDArray[Any]:
        """Whole numbers from 0 to 1e12, as int64; with `blanks`, as float64 with NaN for the blanks."""
        stored = self.raw(column)
        if isinstance(stored.dtype, np.dtype) and stored.dtype.kind in "iu" and not blanks:
            values = stored.to_numpy()
        else:
            parse = partial(parsers.parse_number, style=self._style(column), is_count=True)
            values = self._floats(column, parse, blanks, "a count (write 0 if there were none)")
            self.refuse(values > np.floor(values), column, "is not a whole number, as a count must be")
        self.refuse((values < 0) | (values > MAX_COUNT), column, f"is not a count from 0 to {MAX_COUNT:,}")
        return values if blanks else values.astype(np.int64, copy=False)

    def flags(self, column: str) -> NDArray[np.int64]:
        """Ones and zeros, from 0/1, true/false or yes/no."""
        values = self._floats(column, parsers.parse_flag, False, "an outcome")
        rule = "is not 0/1, true/false or yes/no; if the column holds counts, name the column of trials too"
        self.refuse((values != 0) & (values != 1), column, rule)
        return values.astype(np.int64)

    def labels(self, column: str) -> NDArray[Any]:
        """Names, none of them blank. Text stays text (007, 1.10), unless every name is a plain whole number."""
        codes, names = self.groups(column)
        return np.asarray(names)[codes]

    def groups(self, column: str) -> tuple[NDArray[np.intp], pd.Index]:
        """The same as each row's position among the distinct names, and those names."""
        codes, names = self.distinct(column)
        rule = "is blank, but every row needs a name here"
        self.refuse(codes < 0, column, rule)
        if not is_text(names):
            return codes, names
        if names.inferred_type == "boolean":
            return codes, names.astype(bool)
        stored = (texts := np.asarray(names, object)).tolist()
        tidied = parsers.parse_labels(stored)
        if self.separator and "'" in "".join(tidied):
            tidied = list(map(restore_text, tidied))
        if tidied != stored:
            merged, texts = pd.factorize(np.array(tidied, object))
            codes = merged[codes]
        if (blank := texts == "").any():
            self.refuse(blank[codes], column, rule)
        if len(texts) and all(_is_plain_integer(text) for text in texts):
            return codes, pd.Index(texts.astype(np.int64))
        return codes, pd.Index(texts)

    def times(self, column: str, *, blanks: bool = False) -> NDArray[Any]:
        """Numbers as float64, or dates as datetime64[s], on the clock where they were written."""
        stored = self.raw(column)
        if stored.dtype.kind == "M":
            times = stored.dt.tz_localize(None).to_numpy("datetime64[s]")
        elif stored.dtype.kind == "m":
            raise self.error(0, column, "is a duration; give a number or a date")
        else:
            codes, cells = self.distinct(column)
            distinct = (cells.start_time if isinstance(cells, pd.PeriodIndex) else cells).tolist()
            known = (cell for cell in distinct if not parsers.is_blank(cell))
            if parsers.is_number(first := next(known, 0)) and not all(map(_is_compact_date, [first, *known])):
                return self._numeric_times(column, blanks)
            try:
                texts = [parsers.parse_label(cell) if isinstance(cell, float) else cell for cell in distinct]
                times = parse_dates([*texts, None], self.options.date_order)[codes]
            except BadDate as bad:
                raise self.error(int((codes == bad.index).argmax()), column, bad.rule) from None
        if not blanks:
            self.refuse(np.isnat(times), column, "is blank, but every row needs a date")
        return times

    def distinct(self, column: str) -> tuple[NDArray[np.intp], pd.Index]:
        """Each row's position among the distinct cells as they are stored (-1 if missing), and those cells."""
        if (name := self.find(column)) not in self._factors:
            stored = self.raw(name)
            try:
                # pandas takes twice as long over its own text type as over the array inside it.
                codes, cells = pd.factorize(np.asarray(stored) if is_text(stored) else stored)
            except TypeError:  # lists, or other things that no cell should hold
                codes, cells = pd.factorize(stored.map(str))
            self._factors[name] = codes, pd.Index(cells, dtype=cells.dtype)
        return self._factors[name]

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant to hold numbers: most of its first cells do."""
        stored = self.raw(column)
        if stored.dtype.kind in "iuf":
            return True
        known = [cell for cell in stored.iloc[:_CELLS_SAMPLED].dropna() if not parsers.is_blank(cell)]
        return 2 * sum(parsers.is_number(cell) and not isinstance(cell, bool) for cell in known) > len(known)

    def _numeric_times(self, column: str, blanks: bool) -> Floats:
        times = self.numbers(column, blanks=blanks)
        first, last = np.nanmin(times, initial=np.inf), np.nanmax(times, initial=-np.inf)
        if 190_000 < first <= last < 210_000 and first // 100 < last // 100 and not (times % 100 > 53).any():
            rule = "looks like a year and a week or month, not a number; write it as 2024-W09 or 2024-09"
            self.refuse(times == first, column, rule)
        return times

    def _floats(self, column: str, parse: Callable[[object], float], blanks: bool, need: str) -> Floats:
        stored = self.raw(column)
        if stored.dtype.kind in "iufb":
            values = stored.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, distinct = self.distinct(column)
            parsed = np.full(len(distinct) + 1, np.nan)  # the code of a missing cell is -1
            for index, cell in enumerate(distinct.tolist()):
                try:
                    parsed[index] = parse(cell)
                except BadCell as bad:
                    raise self.error(int((codes == index).argmax()), column, str(bad)) from None
            values = parsed[codes]
        if not blanks:
            self.refuse(np.isnan(values), column, f"is blank, but every row needs {need}")
        return values

    def _style(self, column: str) -> NumberStyle:
        """The decimal mark is the one given, or else shown by this column, or else by the others."""
        samples = (_sample(columns) for columns in ([self.raw(column)], self.cells[:_COLUMNS_SAMPLED]))
        marks = itertools.chain([self.options.decimal], map(parsers.decimal_mark, samples))
        return NumberStyle(lambda: next(filter(None, marks), None), self.separator or ",")


def is_text(stored: pd.Series | pd.Index) -> bool:
    """Whether the cells are text, or Python objects of any kind."""
    return stored.dtype == object or isinstance(stored.dtype, pd.StringDtype)


def _sample(columns: list[pd.Series]) -> Iterable[object]:
    return itertools.chain.from_iterable(each.array[:_CELLS_SAMPLED].tolist() for each in columns if is_text(each))


def _is_plain_integer(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19 and (text[0] != "0" or text == "0")


def _is_compact_date(cell: object) -> bool:
    text = parsers.parse_label(cell)
    return len(text) == 8 and text.startswith(("19", "20")) and looks_like_date(text)
