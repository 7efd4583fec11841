"""A table or a batch of its rows, whose columns are converted strictly and whose rows can be named in a message."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import MAX_COUNT
from binomia.errors import InputError, quote
from binomia.tables import cells as parsers
from binomia.tables.arrow import TEXT, is_spelt_within
from binomia.tables.cells import BadCell, NumberStyle, Unreadable, restore_text
from binomia.tables.dates import BadDate, as_month, looks_like_date, parse_dates
from binomia.tables.grid import Grid
from binomia.tables.options import ReadOptions, find_column
from binomia.tables.periods import names_months

MOST_COLUMNS = 16_384  # as in Excel
ROWS_SAMPLED = 2000

_COLUMNS_SAMPLED = 50

Factor = tuple[NDArray[np.intp], pd.Index]  # each row's position among the distinct cells (-1 if missing), and those


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are named in any case and spacing. `row` is always a position, from 0, in the arrays returned."""

    name: str  # the file, or the argument that held the frame
    columns: list[str]
    cells: list[pd.Series]
    rows: pd.Index  # their numbers, as the user sees them
    options: ReadOptions
    separator: str | None = None  # of a file of text
    first_rows: "Table | None" = None  # of the data, in all its columns, if this is only a part of it
    has_zones: bool = True  # or else times are in UTC only because the file names no zone

    @classmethod
    def of(
        cls, name: str, names: Sequence[str], grid: Grid, options: ReadOptions, separator: str | None = None
    ) -> "Table":
        if len(names) > MOST_COLUMNS:
            raise InputError(f"{name} has {len(names):,} columns; the most is {MOST_COLUMNS:,}")
        columns = [column or f"column {at}" for at, column in enumerate(names, start=1)]
        return cls(name, columns, grid.cells, grid.rows, options, separator)

    def __len__(self) -> int:
        return len(self.rows) if self.cells else 0

    def __contains__(self, column: str) -> bool:
        return column in self.named_once or parsers.name_key(column) in map(parsers.name_key, self.columns)

    @cached_property
    def named_once(self) -> dict[str, int]:
        """The position of each column that has no namesake."""
        namesakes = Counter(self.columns)
        return {column: at for at, column in enumerate(self.columns) if namesakes[column] == 1}

    @cached_property
    def head(self) -> "Table":
        """The rows that settle how all are read."""
        if self.first_rows is not None:
            return self.first_rows
        cells = self.cells if len(self) <= ROWS_SAMPLED else [each.iloc[:ROWS_SAMPLED] for each in self.cells]
        return replace(self, cells=cells, rows=self.rows[:ROWS_SAMPLED])

    def position(self, column: str) -> int:
        return self.named_once[column] if column in self.named_once else find_column(self.columns, column, self.name)

    def find(self, column: str) -> str:
        """The column's name as the table spells it. An unknown one is refused, with the nearest."""
        return self.columns[self.position(column)]

    def raw(self, column: str) -> pd.Series:
        """The column as it is stored: text, for a file of text."""
        return self.cells[self.position(column)]

    def take(self, rows: NDArray[np.intp]) -> "Table":
        """Only these rows, which keep their numbers."""
        grid = Grid(self.cells, self.rows).take(rows)
        return replace(self, cells=grid.cells, rows=grid.rows)

    def only(self, keep: NDArray[np.bool_]) -> "Table":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @property
    def chosen_by(self) -> list[str]:
        """The columns that the option `where` names."""
        return [self.find(column) for column in map(str, self.options.where or ()) if column in self]

    def select(self, columns: Sequence[int]) -> "Table":
        """Only the columns at these positions."""
        return replace(self, columns=[self.columns[at] for at in columns], cells=[self.cells[at] for at in columns])

    def place(self, row: int, column: str | None = None) -> str:
        """Such as "cases.csv, row 7, column 'onset'"."""
        return f"{self.name}, row {self.rows[row]}" + (f", column {quote(self.find(column))}" if column else "")

    def error(self, row: int, column: str, rule: str) -> InputError:
        """The error for one cell. `rule` completes a sentence that begins with its value: "is not a date"."""
        cell = self.raw(column).iloc[int(row)]
        cell = cell.lstrip(" ") if self.separator else cell
        is_empty = pd.isna(cell) is True or str(cell).strip() == ""
        if row == 0 and self._begins_with_units():
            rule += "; if this is a row of units or a second header, delete it"
        return InputError(f"{self.place(row, column)}: {'the cell' if is_empty else quote(cell)} {rule}")

    def refuse(self, broken: NDArray[np.bool_], column: str, rule: str) -> None:
        """Raise the error for the first row that is `broken`, if any is."""
        if broken.any():
            raise self.error(int(broken.argmax()), column, rule)

    def refuse_blanks(self, blank: NDArray[np.bool_], column: str, need: str) -> None:
        self.refuse(
            blank, column, f"is blank, but every row needs {need}; fill it in, or set the option missing to drop"
        )

    def numbers(self, column: str, *, blanks: bool = False) -> Floats:
        """Finite numbers. With `blanks`, an empty cell or NA is NaN; without, it is refused."""
        values = self._numbers(column, blanks, is_count=False)
        self.refuse(np.isinf(values), column, "is not a finite number")
        return values

    def counts(self, column: str, *, blanks: bool = False) -> NDArray[Any]:
        """Whole numbers from 0 to 1e12, as int64; with `blanks`, as float64 with NaN for the blanks."""
        if (values := _integers(self.raw(column))) is None:
            values = self._numbers(column, blanks, is_count=True)
            self.refuse(values > np.floor(values), column, "is not a whole number, as a count must be")
        self.refuse((values < 0) | (values > MAX_COUNT), column, f"is not a count from 0 to {MAX_COUNT:,}")
        return values.astype(np.float64 if blanks else np.int64, copy=False)

    def flags(self, column: str) -> NDArray[np.int64]:
        """Ones and zeros, from 0/1, true/false or yes/no."""
        values = self._floats(column, parsers.parse_flag)
        self.refuse_blanks(np.isnan(values), column, "an outcome")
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
        self.refuse_blanks(codes < 0, column, "a name here")
        if not is_text(names):
            return codes, names
        if names.inferred_type == "boolean":
            return codes, names.astype(bool)
        stored = (texts := np.asarray(names, object)).tolist()
        is_plain = names.inferred_type == "string" and "".join(stored).isascii()
        tidied = list(map(str.strip if is_plain else parsers.parse_label, stored))
        if self.separator and "'" in "".join(tidied):
            tidied = list(map(restore_text, tidied))
        if tidied != stored:
            merged, texts = pd.factorize(np.array(tidied, object))
            codes = merged[codes]
        if (blank := texts == "").any():
            self.refuse_blanks(blank[codes], column, "a name here")
        if len(texts) and all(_is_plain_integer(text) for text in texts):
            return codes, pd.Index(texts.astype(np.int64))
        return codes, pd.Index(texts)

    def times(self, column: str, *, blanks: bool = False) -> NDArray[Any]:
        """Numbers as float64, or dates as datetime64[s], on the clock where they were written."""
        stored = self.raw(column)
        if stored.dtype.kind == "M":
            times = self._on_the_clock(column)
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
                texts = list(map(as_month, texts)) if names_months(self.find(column)) else texts
                times = parse_dates([*texts, None], self.options.date_order, self.options.zone)[codes]
            except BadDate as bad:
                raise self.error(int((codes == bad.index).argmax()), column, bad.rule) from None
        if not blanks:
            self.refuse_blanks(np.isnat(times), column, "a date")
        return times

    def distinct(self, column: str) -> Factor:
        """The distinct cells as they are stored, if they all hold values."""
        codes, cells = factorize(self.raw(column))
        if cells.dtype == object and cells.inferred_type.startswith("mixed"):
            for index, cell in enumerate(cells):
                if isinstance(cell, Unreadable):
                    self.refuse(codes == index, column, cell.rule)
        return codes, cells

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant to hold numbers: most of its first cells do."""
        stored = self.raw(column)
        if stored.dtype.kind in "iuf":
            return True
        known = [cell for cell in stored.iloc[:ROWS_SAMPLED].dropna() if not parsers.is_blank(cell)]
        return 2 * sum(parsers.is_number(cell) and not isinstance(cell, bool) for cell in known) > len(known)

    def _begins_with_units(self) -> bool:
        """Whether the first row has no number or date, where the next has."""
        if len(self.head) < 2 or self.rows[0] != self.head.rows[0]:
            return False
        top = [cells.iloc[:2].tolist() for cells in self.head.cells]
        first, second = ([parsers.is_number(each[at]) or looks_like_date(each[at]) for each in top] for at in (0, 1))
        words = [each[0] for each in top if isinstance(each[0], str) and each[0].strip()]
        return bool(words) and any(second) and not any(first) and len(top) > 1

    def _on_the_clock(self, column: str) -> NDArray[Any]:
        stored, zone = self.raw(column).dt, self.options.zone
        if stored.tz is not None and zone not in (None, "local"):
            stored = stored.tz_convert(zone).dt
        elif stored.tz is not None and zone is None and not self.has_zones:
            hours = (self.raw(column) - stored.floor("D")) / pd.Timedelta(hours=1)
            if hours.max() >= 10 and ((hours + 1) % 24 - (hours.max() + 1) % 24).abs().max() <= 1:  # summer time
                rule = (
                    "may be a local midnight, but the file names no zone; set the option zone, as to Asia/Tokyo or UTC"
                )
                raise self.error(int(hours.argmax()), column, rule)
        return stored.tz_localize(None).to_numpy("datetime64[s]")

    def _numeric_times(self, column: str, blanks: bool) -> Floats:
        times = self.numbers(column, blanks=blanks)
        first, last = np.nanmin(times, initial=np.inf), np.nanmax(times, initial=-np.inf)
        if 190_000 < first <= last < 210_000 and first // 100 < last // 100 and not (times % 100 > 53).any():
            rule = "looks like a year and a week or month, not a number; write 2024-W09 or 2024-09, or set weeks"
            self.refuse(times == first, column, rule)
        return times

    def _numbers(self, column: str, blanks: bool, *, is_count: bool) -> Floats:
        style = NumberStyle(partial(self._decimal_mark, column), self.separator or ",")
        parse = partial(parsers.parse_number, style=style, is_count=is_count)
        if (stored := self.raw(column)).dtype == TEXT and len(stored) > ROWS_SAMPLED:
            is_plain = pc.match_substring_regex(texts := pa.array(stored.array), f"^{parsers.PLAIN_NUMBER}$")
            values = np.array(pc.if_else(is_plain, texts, None).cast(pa.float64()))
            others = np.flatnonzero(np.isnan(values))
            rest = replace(self.select([self.position(column)]), first_rows=self.head).take(others)
            values[others] = rest._floats(column, parse)
        else:
            values = self._floats(column, parse)
        if not blanks:
            self.refuse_blanks(np.isnan(values), column, "a count" if is_count else "a number")
        return values

    def _floats(self, column: str, parse: Callable[[object], float]) -> Floats:
        """Each distinct cell is parsed once, in the order of the rows."""
        if (stored := self.raw(column)).dtype.kind in "iufb":
            return stored.to_numpy(np.float64, na_value=np.nan)
        (codes, distinct), parsed = self.distinct(column), []
        try:
            for cell in distinct.tolist():
                parsed.append(parse(cell))
        except BadCell as bad:
            self.refuse(codes == len(parsed), column, str(bad))
        return np.array([*parsed, np.nan])[codes]  # a missing cell's code is -1

    def _decimal_mark(self, column: str) -> str | None:
        """The one given, or else shown by the head of this column, or else by the others."""
        own = (self.head if column in self.head else self).raw(column)
        samples = [own, itertools.chain.from_iterable(self.head.cells[:_COLUMNS_SAMPLED])]
        return self.options.decimal or next(filter(None, map(parsers.decimal_mark, samples)), None)


def join(batches: Sequence[Table]) -> Table:
    """The rows of each in turn."""
    if len(batches) == 1:
        return batches[0]
    cells = [pd.concat(parts, ignore_index=True) for parts in zip(*(batch.cells for batch in batches), strict=True)]
    return replace(batches[0], cells=cells, rows=batches[0].rows.append([batch.rows for batch in batches[1:]]))


def factorize(stored: pd.Series) -> Factor:
    try:
        codes, cells = pd.factorize(stored.to_numpy() if stored.dtype == object else stored)
    except TypeError:  # lists, or other things that no cell should hold
        codes, cells = pd.factorize(stored.map(str))
    return codes, pd.Index(cells, dtype=cells.dtype)


def _integers(stored: pd.Series) -> Any:
    """The column, if it holds integers or nothing but their digits, and else None."""
    if stored.dtype == TEXT and not (texts := pa.array(stored.array)).null_count and is_spelt_within(texts, "0", "9"):
        with contextlib.suppress(pa.ArrowInvalid):  # no digits, or too many
            return np.asarray(texts.cast(pa.int64()))
    return stored.to_numpy() if isinstance(stored.dtype, np.dtype) and stored.dtype.kind in "iu" else None


def is_text(stored: pd.Series | pd.Index) -> bool:
    """Whether the cells are text, or Python objects of any kind."""
    return stored.dtype == object or isinstance(stored.dtype, pd.StringDtype)


def _is_plain_integer(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19 and (text[0] != "0" or text == "0")


def _is_compact_date(cell: object) -> bool:
    text = parsers.parse_label(cell)
    return len(text) == 8 and text.startswith(("19", "20")) and looks_like_date(text)
