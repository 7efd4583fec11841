"""The options that commands share. Use as `def command(out: Out = None, mass: Mass = 0.95)`."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from binomia.cli.values import parse_share
from binomia.errors import InputError, quote
from binomia.tables.atomic import check_writable


def _table(path: Path | None) -> Path | None:
    if path is not None:
        from binomia.tables.writing import TABLE_SUFFIXES

        check_writable(path, TABLE_SUFFIXES)
    return path


def _figure(path: Path | None) -> Path | None:
    if path is not None:
        check_writable(path, (".png", ".svg", ".pdf"))
    return path


def _mass(text: str) -> float:
    if not 0 < (mass := parse_share("--mass", text)) < 1:
        raise InputError(f"--mass must be between 0 and 1, such as 0.95 or 95%, not {mass:g}")
    return mass


Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FILE", callback=_table, help="Write the result as .csv, .json, .parquet or .nc."
    ),
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", callback=_figure, help="Draw the result as .png, .svg or .pdf.")
]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Fix the randomness, so that the result repeats.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to use. By default, one for each core allowed.")
]
# Older Typers replace the message of a parser's error, but not of a callback's.
Mass = Annotated[float, typer.Option(metavar="P", parser=str, callback=_mass, help="Probability inside each interval.")]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The column that names the groups. May be repeated.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
WeekEnds = Annotated[str | None, typer.Option(metavar="DAY", help="The last day of a week, such as saturday.")]
Period = Annotated[
    str | None, typer.Option(metavar="SPAN", help="Add up by day, week, month, quarter, year, '2 weeks' or a number.")
]

_READER_OPTIONS = {
    "date_order": typer.Option(metavar="dmy|mdy|ymd", help="How to read a date such as 01/02/2024."),
    "zone": typer.Option(metavar="NAME|local", help="The time zone whose days count, where offsets leave a doubt."),
    "decimal": typer.Option(metavar=".|,", help="The decimal mark, for a number such as 1.000."),
    "sheet": typer.Option(metavar="NAME", help="The sheet of a workbook."),
    "totals": typer.Option(metavar="drop|keep", help="What to do with rows that look like totals."),
    "spellings": typer.Option(metavar="merge|keep", help="Whether North and NORTH are one group."),
    "weeks": typer.Option(metavar="iso|mmwr", help="How weeks are numbered: from Monday, or as by the CDC."),
    "where": typer.Option(metavar="COLUMN=VALUE", help="Read only the rows with this value. May be repeated."),
    "missing": typer.Option(metavar="drop", help="Leave out the rows with a blank where a value is needed."),
}


def reader_options(*, without: Collection[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show Typer the table reader's options in place of a command's `**reading`, which then receives them."""

    def declare(command: Callable[..., None]) -> Callable[..., None]:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_typed(name, option))
            for name, option in _READER_OPTIONS.items()
            if name not in without
        ]

        @functools.wraps(command)
        def run(**given: Any) -> None:
            command(**given | {"where": _parse_where(given.get("where"))})

        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        return run

    return declare


def _typed(name: str, option: Any) -> Any:
    return Annotated[list[str] | None, option] if name == "where" else Annotated[str | None, option]


def _parse_where(conditions: list[str] | None) -> dict[str, list[str]] | None:
    wanted: dict[str, list[str]] = {}
    for condition in conditions or ():
        column, sign, value = condition.partition("=")
        if not (column.strip() and sign):
            raise InputError(f"--where takes COLUMN=VALUE, not {quote(condition)}")
        wanted.setdefault(column.strip(), []).append(value)
    return wanted or None
