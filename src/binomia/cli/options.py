"""The options that commands share. Use as `def command(out: Out = None, mass: Mass = 0.95)`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from binomia.errors import InputError, quote

if TYPE_CHECKING:
    from binomia.distributions.beta import Beta
    from binomia.distributions.discrete import Discrete

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def _writable_table(path: Path | None) -> Path | None:
    if path is not None:
        from binomia.tables.atomic import check_writable
        from binomia.tables.writing import TABLE_SUFFIXES

        check_writable(path, TABLE_SUFFIXES)
    return path


def _writable_figure(path: Path | None) -> Path | None:
    if path is not None:
        from binomia.tables.atomic import check_writable

        check_writable(path, FIGURE_SUFFIXES)
    return path


def _proper_mass(mass: float) -> float:
    if not 0 < mass < 1:
        raise InputError(f"--mass must be between 0 and 1, such as 0.95, not {mass:g}")
    return mass


Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        "-o",
        metavar="FILE",
        callback=_writable_table,
        help="Write the result as .csv, .json, .parquet or .nc.",
    ),
]
Plot = Annotated[
    Path | None,
    typer.Option("--plot", metavar="FILE", callback=_writable_figure, help="Draw the result as .png, .svg or .pdf."),
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="N", min=0, help="Fix the randomness, so that the result repeats.")
]
Threads = Annotated[
    int | None, typer.Option("--threads", metavar="N", help="Threads to use. By default, one for each core allowed.")
]
Mass = Annotated[
    float, typer.Option("--mass", metavar="P", callback=_proper_mass, help="Probability inside each interval.")
]
Prior = Annotated[
    str,
    typer.Option(
        "--prior", metavar="A,B|FILE", help="A Beta's two shapes, such as 15,5, or a table of values and weights."
    ),
]


def refuse_overwriting(out: Path | None, *inputs: str | Path | None) -> None:
    """Stop an output from replacing a file that the command reads, by name or as standard input."""
    for name in filter(None, inputs if out else ()):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # it is no file, such as 39/60
            read = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).expanduser().stat()
            if out and os.path.samestat(read, out.expanduser().stat()):
                break
    else:
        return
    raise InputError(f"writing {quote(out)} would replace the input {quote(name)}; choose another name")


def parse_prior(text: str, **options: str | None) -> "Beta | Discrete":
    """The prior that `--prior` names: `15,5` is Beta(15, 5), and a file is a table, read with these `options`."""
    try:
        alpha, beta = map(float, text.split(","))
    except ValueError:
        if text != "-" and not os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111 (any text is safe)
            raise InputError(
                f"--prior must be a Beta's two shapes, such as 15,5, or a file that exists, not {quote(text)}"
            ) from None
        from binomia.rate_analysis.priors import read_table

        return read_table(text, of_rates=True, **options)
    from binomia.distributions.beta import Beta

    try:
        return Beta(alpha, beta)
    except InputError as error:
        raise InputError(f"--prior: {error}") from None


def parse_counts(text: str, for_a_table: str) -> tuple[int, int]:
    """`39/60` as (successes, trials). `for_a_table` tells a user who meant a file what to do."""
    from binomia.checks import whole_number

    try:
        successes, trials = (int(count) if count.is_integer() else count for count in map(float, text.split("/")))
    except ValueError:
        raise InputError(
            f"{quote(text)} is not successes/trials, such as 39/60; if it is a table, {for_a_table}"
        ) from None
    tries = whole_number(f"the trials in {quote(text)}", trials)
    return whole_number(f"the successes in {quote(text)}", successes, high=tries), tries
