"""What the commands that take a model or a fit share."""

import decimal
import sys
import warnings
from collections.abc import Iterable
from typing import Annotated

import typer
import xarray as xr

import binomia as bn
from binomia.cli.notices import notice
from binomia.errors import InputError, quote

_NOT_CONVERGED = 3
_MOST_VALUES = 1_000_000
_ROUNDING = decimal.Decimal("1e-9")

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a built-in's name such as sir.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help='Change a parameter or initial count: b=0.1, S=[500,800] or b="beta(54, 26)". May be repeated.',
    ),
]
Until = Annotated[
    float | None, typer.Option("--until", metavar="TIME", help="When to stop. By default, when the runs are over.")
]
Runs = Annotated[float, typer.Option("--runs", metavar="N", help="How many runs.")]
Outcomes = Annotated[
    list[str] | None,
    typer.Option(
        "--outcome", "--outcomes", metavar="NAME", help="Keep only these outcomes, and plot the first. May be repeated."
    ),
]


def load_model(name: str, settings: Iterable[str] | None = None) -> bn.Model:
    model, changes = bn.Model.load(name), parse_changes(settings)
    return model.replace(**changes) if changes else model


def parse_changes(settings: Iterable[str] | None, option: str = "--set") -> dict[str, str]:
    """{name: value} from texts such as b=0.1. The values stay text, which a model reads as its file's."""
    changes: dict[str, str] = {}
    for setting in settings or ():
        name, _, value = map(str.strip, setting.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes NAME=VALUE, not {quote(setting)}")
        if name in changes:
            raise InputError(f"{option} gives {quote(name)} twice")
        changes[name] = value
    return changes


def parse_outcomes(outcomes: Iterable[str] | None) -> list[str] | None:
    return [name.strip() for names in outcomes for name in names.split(",")] if outcomes else None


def parse_values(name: str, text: str) -> list[float]:
    """A comma list, or start:stop:step with the stop included. Decimal arithmetic keeps 0.3 from being 0.30000004."""
    place = f"--vary {name}={quote(text)}"
    try:
        numbers = [_number(part) for part in text.strip("[]").split(":" if ":" in text else ",")]
        if ":" not in text:
            return list(map(float, numbers))
        start, stop, step = numbers
        count = (stop - start) / step
        if count < 0:
            raise InputError(f"{place}: steps of {step} lead away from {stop}")
        if 0 < count < 1 - _ROUNDING:
            raise InputError(f"{place}: the third number is the step, and {step} is longer than the range")
        if count >= _MOST_VALUES:
            raise InputError(f"{place} has over {_MOST_VALUES:,} values")
    except InputError:
        raise
    except (ArithmeticError, ValueError):
        raise InputError(f"{place}: write start:stop:step, with a step other than 0, or a list like 0.1,0.2") from None
    return [float(start + k * step) for k in range(int(count + _ROUNDING) + 1)]


def _number(text: str) -> decimal.Decimal:
    numerator, slash, denominator = text.partition("/")
    return decimal.Decimal(numerator) / decimal.Decimal(denominator if slash else 1)


def report_seed(given: int | None, result: xr.Dataset) -> None:
    """A terminal shows the seed in the title. Elsewhere, a fresh one would be lost."""
    if given is None and "seed" in result.attrs and not sys.stdout.isatty():
        notice(f"to repeat this, add --seed {result.attrs['seed']}")


def exit_unless_converged(fit: "bn.Fit") -> None:
    if fit.warning:
        warnings.warn(fit.warning, stacklevel=2)  # again, so that it is the last thing said
        raise typer.Exit(_NOT_CONVERGED)
