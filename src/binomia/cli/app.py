"""The `binomia` command. Each of its commands only parses, calls and writes, and is imported when it is chosen."""

import atexit
import gc
import importlib
import inspect
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from binomia import limits
from binomia.cli.command import Command
from binomia.cli.notices import discard, is_closed_pipe, notice, warnings_as_notices, with_flags
from binomia.errors import InputError

# Each is the function `name` in cli/`name`.py. Its help is this line, and then its docstring.
COMMANDS = {
    "rate": "Estimate a rate from counts, or the rate of each group in a table.",
    "compare": "Compare arms with a control: how likely each is to be better, and by how much.",
    "plan": "Find the trials that a study of two arms needs, or its power.",
    "incidence": "Count new cases in each period, from a line list or from running totals.",
    "sample": "Draw from a table of values and weights.",
    "model": "Print a built-in model to copy, list them, or give a model's R0.",
    "simulate": "Run a model many times, and keep each run's counts.",
    "sweep": "Summarise a model's outcomes over a grid of values.",
    "scenarios": "Compare scenarios with the unchanged model, run by run.",
    "size": "Solve for the exact law of an SIR's size, and the chance of a major outbreak.",
    "fit": "Estimate the parameters that have priors from a table of counts.",
    "rt": "Estimate the reproduction number through time from a table of cases, and forecast two weeks.",
    "forecast": "Carry a fitted outbreak on from its last row of data.",
    "score": "Score forecast quantiles against what happened.",
    "backtest": "Refit a model as of past dates, and score its forecasts against a baseline's.",
    "households": "Estimate the Reed-Frost transmission probability from the final sizes of household outbreaks.",
}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


def load_command(name: str) -> Any:
    function = getattr(importlib.import_module(f"binomia.cli.{name}"), name)
    alone = typer.Typer(**_PLAIN)
    alone.command(cls=Command, help=f"{COMMANDS[name]}\n\n{inspect.getdoc(function)}")(function)
    return typer.main.get_command(alone)


class _LazyGroup(TyperGroup):
    """Lists stand-ins for the commands, and loads the one that is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(str(name)), rest


app = typer.Typer(
    cls=_LazyGroup,
    help="Learn probabilities from counts; simulate, sweep, solve and fit chain-binomial epidemics.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    **_PLAIN,
)
for name, summary in COMMANDS.items():
    app.command(name, short_help=summary)(lambda: None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"binomia {metadata.version('binomia')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _tune_process() -> None:
    """Spare a short-lived process work that takes a third of its start-up."""
    gc.set_threshold(500_000)  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth collecting on the way out
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin, on cores that the work could use
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]  # or xarray imports it, only to test types
    if "OMP_NUM_THREADS" not in os.environ:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(limits.cores()))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 1 if the machine fails it, 2 for bad input, 130 after Ctrl-C."""
    if arguments is None:
        _tune_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings_as_notices():
            status = app(arguments or ["--help"], prog_name="binomia", standalone_mode=False)
            sys.stdout.flush()
    except InputError as error:
        _report(with_flags(str(error)), error)
        return 2
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        notice(f"{error.format_message()} (see {context.command_path if context else 'binomia'} --help)")
        return 2
    except KeyboardInterrupt:
        return 130
    except SystemExit as stop:  # how Typer leaves when a pipe closes during a command
        return int(stop.code or 0)
    except MemoryError as error:
        _report(f"the work doesn't fit in {limits.memory_in_words()}; ask for less, or allow more", error)
        return 1
    except RuntimeError as error:
        if str(error) != "can't start new thread":
            raise
        _report("the system won't start another thread; use fewer --threads, or raise ulimit -u or -v", error)
        return 1
    except OSError as error:
        if not is_closed_pipe(error):
            _report(str(error), error)
        discard(sys.stdout)
        return 1
    return int(status or 0)


def _report(message: str, error: Exception) -> None:
    notice("; ".join([message, *getattr(error, "__notes__", ())]))
