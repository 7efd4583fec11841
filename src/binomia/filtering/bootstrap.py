"""The bootstrap particle filter, run for many values of the parameters at once."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.engine.assembler import assemble
from binomia.engine.program import Program
from binomia.filtering.conditioning import Conditioned
from binomia.filtering.observed import Observed
from binomia.filtering.resampling import BROKEN, CONCENTRATION, EFFECTIVE, LOG_MEAN, RECORDED, resampling
from binomia.filtering.resuming import STATE, checked, requirements_of
from binomia.kernels.simd import WIDTH
from binomia.models.model import Model
from binomia.models.timeline import times_of
from binomia.simulation.ensemble import INTERRUPTIBLE, WORTH_A_THREAD, pieces
from binomia.workers import NEVER, Cancellation, on_threads

_LANES_TOGETHER = 8192  # enough to hide the cost of a call at each row, and few enough to stay in the cache
_MOST_REPORTED = 2**21


class Filtered(NamedTuple):
    """record[row, filter] is what `resampling` records. states[row, entry, filter] are draws given the rows so far."""

    record: Floats
    states: Floats

    @property
    def log_likelihoods(self) -> Floats:
        return np.ascontiguousarray(self.record[..., LOG_MEAN].T).sum(axis=1)

    @property
    def rows_matched(self) -> NDArray[np.int64]:
        """The rows before the first at which every particle was ruled out."""
        return np.logical_and.accumulate(self.record[..., LOG_MEAN] > -np.inf).sum(axis=0)

    @property
    def broken(self) -> NDArray[np.bool_]:
        return np.asarray(self.record[..., BROKEN].any(axis=0))


class _Lowered(NamedTuple):
    program: Program  # reports the log weight, the state, and the observations' arguments
    beginning: Program
    state_rows: slice  # of the packed inputs
    is_exact: bool


@functools.lru_cache(maxsize=32)
def _lower(model: Model, varied: tuple[str, ...], complete: tuple[int, ...], lenient: bool) -> _Lowered:
    dynamics = Conditioned(model, varied, complete, lenient=lenient)
    arguments = [node for nodes in dynamics.observed_arguments.values() for node in nodes]
    program = dynamics.program([dynamics.log_weight, *dynamics.state, *arguments], retire=False)
    first = program.input_rows.tolist().index(program.inputs[STATE][0])
    rows = slice(first, first + dynamics.state_size)
    return _Lowered(program, assemble(model, dynamics.first_state), rows, dynamics.is_exact())


class Filter:
    """A model with its data. A bad value is an error, unless `lenient`: then it rules out the particle that met it."""

    def __init__(self, model: Model, observed: Observed, varied: tuple[str, ...] = (), *, lenient: bool = False):
        self.model, self.observed, self._lenient = model, observed, lenient
        steps, counts = observed.steps, observed.counts
        columns = counts.shape[1]
        complete = np.flatnonzero(~np.isnan(counts).any(axis=0)).tolist() if steps[-1] == len(steps) else []
        lowered = _lower(model, varied, tuple(complete), lenient)
        self._program, self._beginning, self._state_rows, self.is_exact = lowered
        self._state_size = self._state_rows.stop - self._state_rows.start
        self._series = np.full((steps[-1] + 1, 2 * columns), np.nan)
        self._series[steps, :columns] = self._series[steps - 1, columns:] = counts
        self._first_steps = [0, *steps[:-1].tolist()]
        per_row = int(np.diff(self._program.bounds)[2]) + 6 * len(self._program.outputs) + 20
        self.work_per_particle = self._program.work_per_step * int(steps[-1]) + per_row * len(steps)

    def run(
        self,
        inputs: Mapping[str, Floats],
        particles: int,
        generator: np.random.Generator,
        threads: int,
        *,
        every_row: bool = False,
    ) -> Filtered:
        """Run a filter for each entry of the `inputs`, or just one. Only the last row's states are kept by default."""
        filters, rows = max(map(len, inputs.values()), default=1), len(self._first_steps)
        size = 8.0 * particles * (len(self._program.outputs) + len(self._program.input_rows) + 3)
        require_memory("the particles", size, advice="use fewer")
        key, uniforms = int(generator.integers(2**63)), generator.random(((rows + 1) * (particles > 1), filters))
        starts = {**inputs, STATE: self._beginning.run(key, np.zeros(filters, np.uint64), inputs, [0])[:, 0]}
        result = Filtered(
            np.zeros((rows, filters, RECORDED)), np.empty((rows if every_row else 1, self._state_size, filters))
        )

        def work(part: slice, cancellation: Cancellation, threads: int = 1) -> None:
            streams = np.arange(part.start * particles, part.stop * particles, dtype=np.uint64)
            chosen = {name: values[..., part] for name, values in starts.items()}
            if part.stop - part.start > 1:
                chosen = {name: values.repeat(particles, axis=-1) for name, values in chosen.items()}
            advance = functools.partial(self._advance, key, self._program.pack(streams, chosen), cancellation, threads)
            mine = Filtered(result.record[:, part], result.states[..., part])
            if particles == 1:
                self._follow(advance(0, self.observed.steps, None), mine)
            else:
                self._resample(advance, uniforms[:, part].copy(), particles, mine, cancellation)

        each = particles * self.work_per_particle
        if filters == 1:
            work(slice(0, 1), NEVER, threads)
            return result
        most = _MOST_REPORTED // (rows * len(self._program.outputs)) if particles == 1 else _LANES_TOGETHER // particles
        together = max(min(most, int(max(-(-filters // threads), WORTH_A_THREAD / each))), 1)
        alone = (threads == 1 or together >= filters) and each * together < INTERRUPTIBLE * rows
        with on_threads(work, pieces(0, filters, together), 0 if alone else threads) as finished:
            for _ in finished:
                pass
        return result

    def _advance(
        self, key: int, given: Floats, cancellation: Cancellation, threads: int, row: int, stops: Any, out: Any
    ) -> tuple[Floats, Floats]:
        """Step from before `row` to the `stops`. Return out[output, stop, lane], and the input of the state."""
        first, lanes = self._first_steps[row], given.shape[1]
        out = np.empty((len(self._program.outputs), len(stops), lanes)) if out is None else out

        def work(part: slice, cancellation: Cancellation) -> None:
            self._program.run_packed(
                *(key, given[:, part], stops),
                first_step=first,
                start=self.observed.start,
                series=self._series,
                out=out[..., part],
                cancellation=cancellation,
            )

        load = lanes * self._program.work_per_step * (int(stops[-1]) - first)
        if cancellation is not NEVER or load < (WORTH_A_THREAD if threads > 1 else INTERRUPTIBLE):
            work(slice(None), cancellation)
        else:
            with on_threads(work, pieces(0, lanes, -(-lanes // threads)), threads) as finished:
                for _ in finished:
                    pass
        return out, given[self._state_rows]

    def _resample(
        self, advance: Callable[..., Any], uniforms: Floats, particles: int, result: Filtered, stop: Cancellation
    ) -> None:
        filters, outputs, steps = uniforms.shape[1], len(self._program.outputs), self.observed.steps
        out = np.empty(outputs * filters * particles + WIDTH)[:-WIDTH].reshape(outputs, 1, -1)
        families, weights = np.zeros((filters + 1, particles + 2), np.uint32), np.empty(particles + WIDTH)
        record = np.zeros(result.record.shape)
        picks = np.arange(filters) * particles + (uniforms[-1] * particles).astype(np.intp)
        unkept = len(steps) - len(result.states)
        for row in range(len(steps)):
            _, state = advance(row, steps[row : row + 1], out)
            if stop.flag[0]:
                return
            if resampling(out, state, row, uniforms, record, families, weights) and not self._lenient:
                self._refuse_bad_arguments(out, row)
            if row >= unkept:
                result.states[row - unkept] = state[:, picks]
        result.record[:] = record

    def _follow(self, advanced: tuple[Floats, Floats], result: Filtered) -> None:
        """A lone particle needs no resampling, so it has gone through all the rows in one call."""
        out, _ = advanced
        broken = np.isnan(out[0])
        if broken.any() and not self._lenient:
            self._refuse_bad_arguments(out, 0)
        result.record[..., LOG_MEAN], result.record[..., BROKEN] = np.where(broken, -np.inf, out[0]), broken
        result.record[..., EFFECTIVE] = result.record[..., CONCENTRATION] = 1
        result.states[:] = out[1 : 1 + self._state_size, -len(result.states) :].swapaxes(0, 1)

    def _refuse_bad_arguments(self, out: Floats, row: int) -> None:
        rows = slice(row, row + out.shape[1])
        times = times_of(self.model, self.observed.steps[rows], start=self.observed.start)
        arguments = iter(out[1 + self._state_size :])
        for column, counts in zip(self.model.observations, self.observed.counts[rows].T, strict=True):
            for requirement in requirements_of(self.model, column):
                checked(next(arguments)[counts >= 0], requirement, times[counts >= 0])
        raise FloatingPointError(f"the density of {self.observed.describe(row)} is not a number")
