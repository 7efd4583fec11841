"""What the commands that take a model or a fit share."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import binomia as bn
from binomia.cli.command import protect_input
from binomia.cli.notices import notice
from binomia.cli.values import parse_settings, parse_value, typed_count
from binomia.errors import InputError, quote
from binomia.models.files import read_keys

NOT_CONVERGED = 3

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a built-in's name such as sir.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help='Change a parameter, initial count or series: b=0.1, S=[500,800], b="beta(54, 26)", '
        'S="{child=5, adult=8}", lockdown=2020-03-09 or births=births.csv. May be repeated.',
    ),
]
Until = Annotated[
    str | None,
    typer.Option("--until", metavar="TIME", help="A time or a date to stop at. By default, when the runs are over."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="NAME", help="Keep only these variables, definitions among them. May be repeated."),
]
Runs = Annotated[int, typer.Option("--runs", metavar="N", parser=typed_count, help="How many runs.")]
Outcomes = Annotated[
    list[str] | None,
    typer.Option(
        "--outcome", "--outcomes", metavar="NAME", help="Keep only these outcomes, and plot the first. May be repeated."
    ),
]


def is_saved_fit(name: str) -> bool:
    return name.lower().endswith(".nc")


def load_model(name: str, settings: Iterable[str] | None = None) -> "bn.Model":
    if is_saved_fit(name):
        raise InputError(f"give a model's TOML file, not {quote(name)}; forecast and scenarios run a saved fit")
    model = bn.Model.load(name)
    for keys in read_keys(name).get("series", {}).values() if model.series else ():
        protect_input(str(Path(name).parent / Path(keys.get("file", "")).expanduser()))
    changes = parse_changes(model, settings)
    return model.replace(**changes) if changes else model


def parse_changes(model: "bn.Model", settings: Iterable[str] | None, option: str = "--set") -> dict[str, Any]:
    """What `Model.replace` takes, from texts such as b=0.1."""
    changes = {
        name: parse_value(f"{option} {name}", text, dated=model.calendar is not None or model.needs_start)
        for name, text in parse_settings(settings, option).items()
    }
    for value in (changes[name] for name in model.series.keys() & changes):
        protect_input(str(value.get("file", "") if isinstance(value, dict) else value))
    return changes


def moment(time: str, part_of_day: str = "end") -> str:
    """--until or --since, for a title."""
    try:
        return f"time {float(time):g}"
    except ValueError:
        return time if ":" in time else f"the {part_of_day} of {time}"


def report_seed(given: int | None, used: int | None) -> None:
    """A terminal shows the seed in the title. Elsewhere, a fresh one would be lost."""
    if given is None and used is not None and not sys.stdout.isatty():
        notice(f"to repeat this, add --seed {used}")


def exit_unless_converged(fit: "bn.Fit | bn.PanelFit") -> None:
    if fit.warning:
        warnings.warn(fit.warning, stacklevel=2)  # again, so that it is the last thing said
        raise typer.Exit(NOT_CONVERGED)
