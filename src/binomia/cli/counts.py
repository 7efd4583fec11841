"""What the commands that learn a rate share: counts, and priors."""

import os
from typing import Annotated, Any

import typer

import binomia as bn
from binomia.checks import whole_number
from binomia.cli.command import protect_input
from binomia.cli.values import typed_number
from binomia.errors import InputError, quote

PRIOR_FORMS = (
    "A Beta's two shapes (with --exposure, a Gamma's), a table of values and weights, "
    "or a mixture's table of weight, alpha and beta"
)

Successes = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of successes.")]
Trials = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of trials. Without it, a row is one trial.")
]
Exposure = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="In place of --trials, amounts such as person-years.")
]
Prior = Annotated[
    str,
    typer.Option(metavar="A,B|FILE", help="A Beta's two shapes, such as 15,5, or a table of values and weights."),
]
Better = Annotated[str, typer.Option(metavar="higher|lower", help="Which way is better.")]
Margin = Annotated[str, typer.Option(metavar="RATE", help="An arm wins only by more than this, such as 0.01 or 1%.")]


def parse_prior(
    text: str, reading: dict[str, Any], *, is_only_file: bool = False
) -> "bn.Beta | bn.Discrete | bn.Mixture":
    """The prior that `--prior` names: `15,5` is Beta(15, 5), and a file is a table, saved as the data are."""
    try:
        alpha, beta = map(float, text.split(","))
    except ValueError:
        if text != "-" and not os.path.exists(os.path.expanduser(text)):  # noqa: PTH110, PTH111 (any text is safe)
            raise InputError(
                f"--prior must be a Beta's two shapes, such as 15,5, or a file that exists, not {quote(text)}"
            ) from None
        from binomia.rate_analysis.priors import read_prior

        alike = ("decimal", "totals", "sheet") if is_only_file else ("decimal", "totals")
        return read_prior(text, **{name: reading.get(name) for name in alike})
    try:
        return bn.Beta(alpha, beta)
    except InputError as error:
        raise InputError(f"--prior: {error}") from None


def parse_priors(texts: list[str], reading: dict[str, Any], *, is_only_file: bool = False) -> dict[str | None, Any]:
    """Each `--prior ARM=...` by its arm's name, and under None the one that names no arm."""
    priors: dict[str | None, Any] = {}
    for text in texts:
        arm, _, prior = ("", "", text) if os.path.exists(text) else text.rpartition("=")  # noqa: PTH110
        if (name := arm.strip() or None) in priors:
            raise InputError(f"--prior is given twice for {'all arms' if name is None else quote(name)}")
        protect_input(prior)
        priors[name] = parse_prior(prior, reading, is_only_file=is_only_file)
    return priors


def parse_counts(text: str, for_a_table: str | None = None) -> tuple[int, int]:
    """`39/60` as (successes, trials). `for_a_table` tells a user who meant a file what to do."""
    try:
        successes, trials = map(typed_number, text.split("/"))
    except ValueError:
        advice = f"; if it is a table, {for_a_table}" if for_a_table else ""
        raise InputError(f"{quote(text)} is not successes/trials, such as 39/60 or 1,200/10,000{advice}") from None
    tries = whole_number(f"the trials in {quote(text)}", trials)
    return whole_number(f"the successes in {quote(text)}", successes, high=tries), tries


def parse_count(option: str, text: str) -> int:
    try:
        count = typed_number(text)
    except ValueError:
        raise InputError(f"{option} must be a whole number, such as 12000 or 12,000, not {quote(text)}") from None
    return whole_number(option, count)
