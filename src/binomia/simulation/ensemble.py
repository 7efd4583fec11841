"""Runs of one program from one seed: their parameter draws, and how to cut them into tasks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.engine.assembler import assemble
from binomia.engine.dynamics import Dynamics
from binomia.engine.program import Program
from binomia.errors import InputError, quote
from binomia.kernels.streams import key_from, name_code
from binomia.models import graph
from binomia.models.laws import Law
from binomia.models.model import Model
from binomia.progress import Progress
from binomia.workers import NEVER, Cancellation, on_threads

MOST_STEPS_TO_THE_END = 100_000

# Work is counted in rows filled for one lane, each of which takes about a third of a nanosecond.
WORTH_A_THREAD = 3e6
_LOCAL_TASK = 3e7
_REMOTE_TASK = 1e9
INTERRUPTIBLE = 3e8
_MOST_LANES = 2**17
_LEAST_LANES = 64
_TASKS_PER_WORKER = 8
_LIKELY_REMOTE_WORKERS = 8
PILOT_RUNS = 32


class Ensemble:
    """It can be pickled, for an executor's workers.

    Without `stops`, each run goes on until the program's last output, as `lower_outcomes` makes it for the named
    `outcomes`, says that it is over.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        program: Program,
        stops: ArrayLike | None,
        seed: int,
        *,
        first_step: int = 0,
        start: float = 0,
        outcomes: Sequence[str] = (),
    ) -> None:
        model = dynamics.model
        self.program = program
        self._to_the_end, self._outcomes = stops is None, outcomes
        self._stops = np.asarray([first_step + MOST_STEPS_TO_THE_END] if stops is None else stops)
        self._first_step, self._start = first_step, start
        self._key = key_from(seed)
        # A parameter's draws are keyed by its name, so scenarios share them whatever else they change.
        self._laws = {
            name: (law, key_from(seed, name_code(name)), assemble(model, [graph.uniforms(0, model.shape_of(name))]))
            for name, law in model.parameters.items()
            if isinstance(law, Law) and name in self.program.inputs and name not in dynamics.varied
        }
        self._shapes = {name: model.shape_of(name) for name in self._laws}
        self._usual_steps = float(self._stops[-1] - first_step)

    def draw_parameters(self, streams: NDArray[np.uint64]) -> dict[str, Floats]:
        """The value, by (run[, group]), of each parameter that has a distribution."""
        drawn = {}
        for name, (law, key, program) in self._laws.items():
            uniforms = program.run(key, streams, {}, [0])[:, 0].T
            drawn[name] = np.asarray(law.ppf(uniforms.reshape(len(streams), *self._shapes[name])), dtype=float)
        return drawn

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
            inputs = {name: values.T for name, values in self.draw_parameters(streams).items()} | dict(inputs)
        out = self.program.run(
            self._key,
            streams,
            inputs,
            self._stops if stops is None else stops,
            first_step=self._first_step if first_step is None else first_step,
            start=self._start,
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
        lengths = np.geomspace(4, MOST_STEPS_TO_THE_END, 30).round().astype(np.int64)

        def work(stops: ArrayLike, cancellation: Cancellation) -> NDArray[Any]:
            return self.run(streams, inputs, stops=stops, cancellation=cancellation)[-1]

        self.try_out(streams, inputs)
        with on_threads(work, [self._first_step + lengths], 1) as results:  # on a thread, so that Ctrl-C can stop it
            ((_, going),) = results
        self._require_over(going[-1])
        self._usual_steps = float(lengths[np.count_nonzero(going, axis=0)].mean())

    def _require_over(self, going: NDArray[Any]) -> None:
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

        Each of `inputs` has the runs on its last axis.
        """
        runs = out.shape[-1]
        drawn = {name: np.empty((runs, *shape)) for name, shape in self._shapes.items()}

        def prepare(part: slice) -> tuple[NDArray[np.uint64], dict[str, Any]]:
            streams = np.arange(part.start, part.stop, dtype=np.uint64)
            for name, values in self.draw_parameters(streams).items():
                drawn[name][part] = values
            given = {name: values.T for name, values in drawn.items()} | dict(inputs or {})
            return streams, {name: values[..., part] for name, values in given.items()}

        def work(part: slice, cancellation: Cancellation) -> None:
            self.run(*prepare(part), out=out[..., part], cancellation=cancellation)

        self.gauge(*prepare(slice(0, min(runs, PILOT_RUNS))))
        lanes, threads = self.plan(runs, threads)
        if threads:
            self.try_out(*prepare(slice(0, 1)))
        with Progress("Simulating", runs) as progress, on_threads(work, pieces(0, runs, lanes), threads) as results:
            done = 0
            for part, _ in results:
                progress.update(done := done + part.stop - part.start)
        return drawn

    def plan(self, lanes: int, threads: int, *, remote: bool = False) -> tuple[int, int]:
        """The lanes for each task, and the threads to start: none, where the calling thread will do as well."""
        block, reported = self.program.block, len(self.program.outputs) * len(self._stops)
        per_lane = self.program.work_per_step * self._usual_steps + 4 * reported + 100
        workers = _LIKELY_REMOTE_WORKERS if remote else threads
        # Several tasks for each worker even out the finish, but a task under a block runs less efficiently.
        even_share = max(lanes / (workers * _TASKS_PER_WORKER), min(lanes / workers, block)) if workers > 1 else lanes
        longest = max((_REMOTE_TASK if remote else _LOCAL_TASK) / per_lane, block)
        size = min(max(even_share, WORTH_A_THREAD / per_lane), longest, _MOST_LANES)
        size = -int(-size // _LEAST_LANES) * _LEAST_LANES
        alone = threads == 1 or lanes <= size
        return size, 0 if alone and min(size, lanes + _LEAST_LANES) * per_lane < INTERRUPTIBLE else threads


def pieces(first: int, end: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, end)) for start in range(first, end, size))


def attributes(model: Model, seed: int | None = None, **others: float | None) -> dict[str, Any]:
    """What a result records about how it was made."""
    labels = {"description": model.description, "time_unit": model.time_unit}
    recorded = {} if seed is None else {"seed": seed if seed < 2**63 else str(seed)}
    return (
        {name: text for name, text in labels.items() if text}
        | recorded
        | {name: value for name, value in others.items() if value is not None}
    )
