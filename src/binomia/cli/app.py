"""The `binomia` command. A command only parses, calls and writes, and imports what it calls when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from binomia import limits
from binomia.cli.command import Command
from binomia.cli.compare import compare
from binomia.cli.files import with_flags
from binomia.cli.fit import fit
from binomia.cli.forecast import forecast
from binomia.cli.households import households
from binomia.cli.incidence import incidence
from binomia.cli.output import discard, is_closed_pipe, notice
from binomia.cli.rate import rate
from binomia.cli.sample import sample
from binomia.cli.scenarios import scenarios
from binomia.cli.simulate import model, simulate
from binomia.cli.size import size
from binomia.cli.sweep import sweep
from binomia.errors import InputError

app = typer.Typer(
    help="Learn probabilities from counts; simulate, sweep, solve and fit chain-binomial epidemics.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

COMMANDS: list[Callable[..., None]] = [
    rate,
    compare,
    incidence,
    sample,
    model,
    simulate,
    sweep,
    scenarios,
    size,
    fit,
    forecast,
    households,
]
for command in COMMANDS:
    app.command(cls=Command, short_help=str(command.__doc__).partition("\n")[0])(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"binomia {version('binomia')}")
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
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin, on cores that DuckDB could use
    if "OMP_NUM_THREADS" not in os.environ:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", str(limits.cores()))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 1 if the machine fails it, 2 for bad input, 130 after Ctrl-C."""
    if arguments is None:
        _tune_process()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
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
