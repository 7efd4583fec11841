"""The `scenarios` command."""

from typing import Annotated, Any

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import (
    Outcomes,
    Runs,
    Set,
    exit_unless_converged,
    is_saved_fit,
    load_model,
    moment,
    parse_changes,
    report_seed,
)
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.values import parse_names
from binomia.errors import InputError, quote, unknown_name

_BASE = "base"


def scenarios(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model file, a built-in's name, or a saved fit (.nc).")
    ],
    cases: Annotated[
        list[str],
        typer.Option("--case", metavar="LABEL:NAME=VALUE,...", help="A scenario and its changes. May be repeated."),
    ],
    settings: Set = None,
    until: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="A time or a date to stop at. By default, when the runs are over; a fit needs one, or --since.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="For a fit, a past time or date from which the changes would have held."),
    ] = None,
    runs: Runs = 1000,
    outcomes: Outcomes = None,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """The difference is the scenario minus the unchanged model, so it is negative where cases are averted. Its se is
    the error of that mean; sd and the quantiles are its spread between runs. A .nc file gets every run, with
    its parameter draws. From a saved fit, the outcomes are the flows' totals from its last row on, or from
    --since to the last row; a fit's units are added up.

    \b
    Example:
      binomia scenarios seir --case closure:beta=0.3 --case isolation:beta=0.4,gamma=0.3
    """
    texts: dict[str, list[str]] = {}
    for case in cases:
        label, _, changes = map(str.strip, case.partition(":"))
        if not label or not changes or label == _BASE:
            raise InputError(f"--case takes a label other than {_BASE}, as in closure:beta=0.2, not {quote(case)}")
        texts.setdefault(label, []).append(changes)
    fit = bn.Fit.load(model) if is_saved_fit(model) else None
    base = load_model(model, settings) if fit is None else fit.model
    changed = {label: parse_changes(base, changes, f"--case {label}") for label, changes in texts.items()}
    options: dict[str, Any] = {"until": until, "runs": runs, "rng": seed, "threads": threads}
    chosen = parse_names(outcomes)
    if fit is None and since is not None:
        raise InputError("--since is for a saved fit, whose hidden past the scenarios start from")
    if fit is None:
        result = bn.scenarios(base, {_BASE: {}} | changed, outcomes=chosen, **options)
    elif settings:
        raise InputError("--set is for a model; with a fit, put the changes in --case")
    elif until is None and since is None:
        raise InputError("for a fit, give --until: the time or date up to which cases are counted; or --since")
    else:
        for name in (name for name in chosen or () if name not in base.flows):
            raise unknown_name("flow", name, base.flows)
        result = fit.scenarios({_BASE: {}} | changed, since=since, **options)[chosen or list(base.flows)]
    totals = result.sum(fit.by, keep_attrs=True) if isinstance(fit, bn.PanelFit) else result
    table = bn.differences(totals)
    when = f"at {moment(until)}" if until else "at the end"
    if since is not None:
        when = f"from {moment(since, 'beginning')} to {moment(until) if until else 'the last row'}"
    title = (
        f"Each scenario minus the unchanged model {when}, in {result.sizes['run']:,} pairs of runs "
        f"with seed {result.attrs['seed']}\n"
        "se: the error of the mean difference; sd, q05 and q95: its spread between runs"
    )
    cli.show(table, out, terminal=table.drop(columns=["q25", "q50", "q75"]), dataset=result, title=title)
    report_seed(seed, result.attrs["seed"])
    if plot:
        with cli.drawing(plot):
            bn.plot.scenarios(totals, chosen[0] if chosen else None)
    if fit is not None:
        exit_unless_converged(fit)
