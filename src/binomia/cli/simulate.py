"""The `simulate` command."""

from typing import Annotated

import typer

import binomia as bn
from binomia import cli
from binomia.cli.model_options import Keep, ModelName, Runs, Set, Until, load_model, report_seed
from binomia.cli.options import Out, Plot, Seed, Threads
from binomia.cli.values import parse_names
from binomia.errors import InputError, unknown_name


def simulate(
    model: ModelName,
    settings: Set = None,
    until: Until = None,
    runs: Runs = 1000,
    every: Annotated[float | None, typer.Option(metavar="TIME", help="The time between rows. By default, 1.")] = None,
    keep: Keep = None,
    by: Annotated[
        str | None, typer.Option(metavar="DIMENSION", help="Plot counts for each of its groups, not their sum.")
    ] = None,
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
      binomia simulate age-dose --until 2025-06-25 --every 7 --runs 50 --keep infection --by age --plot ages.png
    """
    loaded, kept = load_model(model, settings), parse_names(keep)
    if by is not None and not plot:
        raise InputError("--by goes with --plot; a pipe or --out has every group already")
    if by is not None and by not in loaded.dimensions:
        raise unknown_name("dimension", by, loaded.dimensions)
    result = bn.simulate(loaded, until=until, runs=runs, every=every, keep=kept, rng=seed, threads=threads)
    cli.show_runs(result, out, with_flows=bool(kept))
    report_seed(seed, result.attrs["seed"])
    if plot:
        with cli.drawing(plot):
            bn.plot.runs(result, kept, by=by)
