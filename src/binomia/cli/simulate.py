"""The `simulate` command."""

from typing import Annotated

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import Keep, ModelName, Runs, Set, Until, load_model, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.values import parse_names


def simulate(
    model: ModelName,
    settings: Set = None,
    until: Until = None,
    runs: Runs = 1000,
    every: Annotated[float | None, typer.Option(metavar="TIME", help="The time between rows. By default, 1.")] = None,
    keep: Keep = None,
    seed: Seed = None,
    threads: Threads = None,
    out: Out = None,
    plot: Plot = None,
) -> None:
    """A terminal shows a summary; a pipe or --out gets every run.

    \b
    Examples:
      binomia simulate sir --set b=0.1 --until 100 --runs 1000 --plot runs.png
      binomia simulate seasonal-seir --until 2026-12-31 --runs 50 --keep I,R_t --out runs.csv
    """
    loaded, kept = load_model(model, settings), parse_names(keep)
    result = bn.simulate(loaded, until=until, runs=runs, every=every, keep=kept, rng=seed, threads=threads)
    cli.show_runs(result, out, with_flows=bool(kept))
    report_seed(seed, result.attrs["seed"])
    if plot:
        with cli.drawing(plot):
            bn.plot.runs(result, kept)
