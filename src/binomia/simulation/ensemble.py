"""Runs of one process from one seed: their parameter draws, and how to cut them into tasks."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.engine.assembler import assemble
from binomia.engine.kernel import simulation
from binomia.engine.known_answer import known_runs
from binomia.engine.process import Process
from binomia.errors import InputError, quote
from binomia.kernels.streams import key_from, name_code
from binomia.models import graph
from binomia.models.laws import parents
from binomia.models.model import Model
from binomia.models.schema import within
from binomia.progress import Progress
from binomia.workers import NEVER, Cancellation, on_threads, pieces, plan

MOST_STEPS_TO_THE_END = 100_000
PILOT_RUNS = 32
_MOST_LANES, _LEAST_LANES = 2**16, 64
_LIKELY_REMOTE_WORKERS, _REMOTE_TASK = 8, 1e9


class Ensemble:
    """It can be pickled, for an executor's workers.

    Without `stops`, each run goes on until the program's last output, as `with_outcomes` makes it for the named
    `outcomes`, says that it is over. Parameters with distributions are drawn, unless they are `varied`.
    """

    def __init__(
        self,
        process: Process,
        stops: ArrayLike | None,
        seed: int,
        *,
        first_step: int = 0,
        integers: int = 0,
        outcomes: Sequence[str] = (),
        varied: Collection[str] = (),
    ) -> None:
        self._model, self.program = process.model, assemble(process)
        self._to_the_end, self._outcomes, self._integers = stops is None, outcomes, integers
        self._stops = np.asarray([first_step + MOST_STEPS_TO_THE_END] if stops is None else stops)
        self._first_step, self._key = first_step, key_from(seed)
        if stops is None:  # the runs may well be over before a series is
            self._stops = np.minimum(self._stops, max(self.program.steps_in_series(), first_step + 1))
        self.program.require_series(first_step, int(self._stops[-1]))
        drawn = {name: law for name, law in self._model.drawn.items() if name not in varied}
        used = graph.reachable(self.program.parameters, lambda name: parents(drawn.get(name)))
        self._laws = {name: law for name, law in drawn.items() if name in used}
        # A parameter's draws are keyed by its name, so scenarios share them whatever else they change.
        self._levels = {
            name: (
                key_from(seed, name_code(name)),
                assemble(Process(self._model, outputs=(graph.uniforms(0, self._model.shape_of(name)),))),
            )
            for name in self._laws
        }
        self._usual_steps = float(self._stops[-1] - first_step)

    def draw_parameters(self, streams: NDArray[np.uint64], inputs: Mapping[str, Any]) -> dict[str, Floats]:
        """The value, by (run, ...), of each parameter that has a distribution."""
        levels = {
            name: program.run(key, streams, {}, [0])[:, 0].T.reshape(len(streams), *self._model.shape_of(name))
            for name, (key, program) in self._levels.items()
        }
        return self._model.values_at(self._laws, levels, inputs)

    def run(
        self,
        streams: NDArray[np.uint64],
        inputs: Mapping[str, Any],
        *,
        out: NDArray[Any] | None = None,
        first_step: int | None = None,
        stops: ArrayLike | None = None,
        cancellation: Cancellation = NEVER,
    ) -> NDArray[Any]:
        """out[output, stop, lane]. Parameters with distributions are drawn here, unless `inputs` has them."""
        if not self._laws.keys() <= inputs.keys():
            inputs = self.draw_parameters(streams, inputs) | dict(inputs)
        out = self.program.run(
            self._key,
            streams,
            inputs,
            self._stops if stops is None else stops,
            first_step=self._first_step if first_step is None else first_step,
            integers=self._integers,
            out=out,
            cancellation=cancellation,
        )
        if self._to_the_end and stops is None and not cancellation.flag[0]:
            self._require_over(out[-1, -1])
        return out

    def gauge(self, streams: NDArray[np.uint64], inputs: Mapping[str, Any]) -> None:
        """Learn from a few runs how long those without stops take. This is also quick to find that they never end."""
        if not self._to_the_end:
            return
        lengths = np.unique(np.geomspace(1, self._usual_steps, 30).round().astype(np.int64))

        def work(stops: ArrayLike, cancellation: Cancellation) -> NDArray[Any]:
            return self.run(streams, inputs, stops=stops, cancellation=cancellation)[-1]

        with on_threads(work, [self._first_step + lengths], 1) as results:  # on a thread, so that Ctrl-C can stop it
            ((_, going),) = results
        self._require_over(going[-1])
        self._usual_steps = float(lengths[np.count_nonzero(going, axis=0)].mean())

    def _require_over(self, going: NDArray[Any]) -> None:
        if going.max() > 0 and self._stops[-1] - self._first_step < MOST_STEPS_TO_THE_END:
            with within("some runs aren't over when a series ends, so set the option until"):
                self.program.require_series(self._first_step, int(self._stops[-1]) + 1)
        if going.max() > 0:
            raise InputError(
                f"some runs aren't over after {MOST_STEPS_TO_THE_END:,} steps, as happens with births or an endemic "
                "disease; set the option until to say when to stop"
            )
        if going.min() < 0:
            raise InputError(
                f"outcome {quote(self._outcomes[-1 - int(going.min())])} keeps changing once nobody can move, so it "
                "depends on when the runs stop; set the option until"
            )

    def try_out(self, streams: NDArray[np.uint64], inputs: Mapping[str, Any]) -> None:
        """Take one step. This finds most bad values before long work, and loads the kernel where Ctrl-C can reach."""
        self.run(streams, inputs, stops=[min(self._first_step + 1, self._stops[-1])])

    def fill(
        self, out: NDArray[Any], threads: int, inputs: Mapping[str, NDArray[Any]] | None = None
    ) -> dict[str, Floats]:
        """Fill out[output, stop, run] with runs 0, 1, 2..., and return the parameters that they drew.

        Each of `inputs` is by (run, ...).
        """
        runs = out.shape[-1]
        drawn = {name: np.empty((runs, *self._model.shape_of(name))) for name in self._laws}

        def prepare(part: slice) -> tuple[NDArray[np.uint64], dict[str, Any]]:
            streams = np.arange(part.start, part.stop, dtype=np.uint64)
            given = {name: values[part] for name, values in (inputs or {}).items()}
            for name, values in self.draw_parameters(streams, given).items():
                drawn[name][part] = given[name] = values
            return streams, given

        def work(part: slice, cancellation: Cancellation) -> None:
            self.run(*prepare(part), out=out[..., part], cancellation=cancellation)

        _load_kernel()
        if self._to_the_end and runs > _LEAST_LANES:  # fewer are one task, however long they take
            self.gauge(*prepare(slice(0, PILOT_RUNS)))
        lanes, threads = self.plan(runs, threads)
        with Progress("Simulating", runs) as progress, on_threads(work, pieces(0, runs, lanes), threads) as results:
            done = 0
            for part, _ in results:
                progress.update(done := done + part.stop - part.start)
        return drawn

    def plan(self, lanes: int, threads: int, *, remote: bool = False) -> tuple[int, int]:
        """The lanes for each task, and the threads to start."""
        work = self.program.work() * self._usual_steps + 4 * self.program.outputs * len(self._stops) + 100
        sizes = functools.partial(plan, lanes, work, efficient=self.program.block, most=_MOST_LANES, unit=_LEAST_LANES)
        return sizes(_LIKELY_REMOTE_WORKERS, task=_REMOTE_TASK) if remote else sizes(threads)


@functools.cache
def _load_kernel() -> None:
    """On the calling thread, where Ctrl-C can stop the compiler."""
    known_runs(simulation)


def attributes(model: Model, seed: int | None = None, **others: float | None) -> dict[str, Any]:
    """What a result records about how it was made."""
    labels = {"description": model.description, "time_unit": model.time_unit, "start": str(model.calendar or "")}
    recorded = {} if seed is None else {"seed": seed if seed < 2**63 else str(seed)}
    return (
        {name: text for name, text in labels.items() if text}
        | recorded
        | {name: value for name, value in others.items() if value is not None}
    )
