"""The `plan` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.counts import Better, Margin, parse_count, parse_counts, parse_priors
from binomia.cli.options import Out, Plot
from binomia.cli.values import parse_share
from binomia.errors import InputError, quote

_TRUTH = "true rate, such as 0.19 or 19%; or a Beta's two shapes, if it is uncertain."


def plan(
    control: Annotated[str, typer.Option(metavar="RATE|A,B", help=f"The control's {_TRUTH}")],
    treatment: Annotated[str, typer.Option(metavar="RATE|A,B", help=f"The treatment's {_TRUTH}")],
    trials: Annotated[
        str | None, typer.Option(metavar="N|N:N", help="Give the power of this many in each arm, or control:treatment.")
    ] = None,
    power: Annotated[
        str | None, typer.Option(metavar="P", help="Find the trials that reach this power. By default 0.8.")
    ] = None,
    threshold: Annotated[str, typer.Option(metavar="P", help="A win is a P(better) above this.")] = "0.975",
    looks: Annotated[int, typer.Option(metavar="N", help="Evenly spaced looks, any of which may find a win.")] = 1,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ARM=]A,B|FILE",
            help="The analysis's prior, for both arms or for one: a Beta's two shapes, or a mixture's table of "
            "weight, alpha and beta. By default 1,1.",
        ),
    ] = None,
    better: Better = "higher",
    margin: Margin = "0",
    so_far: Annotated[
        str | None,
        typer.Option(metavar="K/N:K/N", help="Successes/trials already seen, as control:treatment."),
    ] = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """\b
    Examples:
      binomia plan --control 19% --treatment 20%
      binomia plan --control 0.25 --treatment 0.5 --trials 40 --looks 4
    """
    from binomia.rate_analysis.planning import ARMS, Study

    if trials is not None and power is not None:
        raise InputError("give --trials to find the power, or --power to find the trials, but not both")
    priors = parse_priors(prior or [], {})
    shared = priors.pop(None, bn.Beta(1, 1))
    design: dict[str, Any] = {
        "control": _true_rate("--control", control),
        "treatment": _true_rate("--treatment", treatment),
        "threshold": parse_share("--threshold", threshold),
        "looks": looks,
        "prior": dict.fromkeys(ARMS, shared) | {str(name).casefold(): each for name, each in priors.items()},
        "margin": parse_share("--margin", margin),
        "better": better,
        "so_far": so_far and _counts_so_far(so_far),
    }
    study, wanted = Study(**design), None
    if trials is None:
        sizes = [study.size_for(wanted := parse_share("--power", power or "0.8"))]
    else:
        sizes = [parse_count("--trials", part) for part in trials.split(":", 1)]
    size = sizes[0] if len(sizes) == 1 else (sizes[0], sizes[1])
    table: dict[str, Any] = {"look": range(1, looks + 1)}
    table["control_trials"], table["treatment_trials"] = study.schedule(size)
    table["power"] = study.by_look(size)
    by = f" by more than {study.margin:g}" * bool(study.margin)
    title = f"A win is P(the treatment's rate is {better}{by}) above {study.threshold:g}. "
    title += f"Power is the chance of one{' by each look' * (looks > 1)}."
    title += " Trials are in addition to those so far." * bool(so_far)
    if isinstance(design["control"], float):
        level = design["control"] + (study.margin if better == "higher" else -study.margin)
        if 0 <= level <= 1:
            null: dict[str, Any] = design | {"treatment": level}
            table["false_win"] = Study(**null).by_look(size)
            title += f" A false win is one when the treatment's true rate is {level:.10g}."
    cli.show(table, out, terminal={name: table[name] for name in table if name != "look" or looks > 1}, title=title)
    if plot:
        with cli.drawing(plot):
            bn.plot.power(size, target=wanted, **design)


def _counts_so_far(text: str) -> list[tuple[int, int]]:
    if text.count(":") != 1:
        raise InputError(f"--so-far must be control:treatment, such as 12/100:15/100, not {quote(text)}")
    return [parse_counts(part) for part in text.split(":")]


def _true_rate(option: str, text: str) -> "float | bn.Beta":
    if "," not in text:
        return parse_share(option, text)
    try:
        alpha, beta = map(float, text.split(","))
        return bn.Beta(alpha, beta)
    except ValueError:
        raise InputError(
            f"{option} must be a rate, such as 0.19 or 19%, or a Beta's two shapes, such as 19,81, not {quote(text)}"
        ) from None
