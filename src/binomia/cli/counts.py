"""What the commands that learn a rate share: counts, and priors."""

import os
from typing import Annotated, Any

import typer

import binomia as bn
from binomia.checks import whole_number
from binomia.errors import InputError, quote
from binomia.rate_analysis.priors import read_table

Successes = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of successes.")]
Trials = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of trials. Without it, a row is one trial.")
]
Prior = Annotated[
    str,
    typer.Option(metavar="A,B|FILE", help="A Beta's two shapes, such as 15,5, or a table of values and weights."),
]


def parse_prior(text: str, reading: dict[str, Any], *, is_only_file: bool = False) -> bn.Beta | bn.Discrete:
    """The prior that `--prior` names: `15,5` is Beta(15, 5), and a file is a table, saved as the data are."""
    try:
        alpha, beta = map(float, text.split(","))
    except ValueError:
        if text != "-" and not os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111 (any text is safe)
            raise InputError(
                f"--prior must be a Beta's two shapes, such as 15,5, or a file that exists, not {quote(text)}"
            ) from None
        sheet = reading["sheet"] if is_only_file else None
        return read_table(text, of_rates=True, decimal=reading["decimal"], totals=reading["totals"], sheet=sheet)
    try:
        return bn.Beta(alpha, beta)
    except InputError as error:
        raise InputError(f"--prior: {error}") from None


def parse_counts(text: str, for_a_table: str) -> tuple[int, int]:
    """`39/60` as (successes, trials). `for_a_table` tells a user who meant a file what to do."""
    try:
        successes, trials = (int(count) if count.is_integer() else count for count in map(float, text.split("/")))
    except ValueError:
        raise InputError(
            f"{quote(text)} is not successes/trials, such as 39/60; if it is a table, {for_a_table}"
        ) from None
    tries = whole_number(f"the trials in {quote(text)}", trials)
    return whole_number(f"the successes in {quote(text)}", successes, high=tries), tries
