"""The bootstrap particle filter, run for many values of the parameters at once."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.engine import passes
from binomia.engine.assembler import assemble
from binomia.engine.instructions import Section
from binomia.engine.passes import STATE
from binomia.filtering.conditioning import conditioned
from binomia.filtering.observed import Observed
from binomia.filtering.resampling import BROKEN, CONCENTRATION, EFFECTIVE, LOG_MEAN, RECORDED, resampling
from binomia.kernels.simd import WIDTH
from binomia.models.model import Model
from binomia.models.timeline import times_of
from binomia.workers import NEVER, Cancellation, in_pieces, plan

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


class Filter:
    """A model with its data. A bad value is an error, unless `lenient`: then it rules out the particle that met it."""

    def __init__(
        self, model: Model, observed: Observed, varied: Mapping[str, Any] | None = None, *, lenient: bool = False
    ):
        self.model, self.observed, self._lenient = model, observed, lenient
        steps, counts = observed.steps, observed.counts
        columns = counts.shape[1]
        complete = np.flatnonzero(~np.isnan(counts).any(axis=0)).tolist() if steps[-1] == len(steps) else []
        process = conditioned(model, varied, complete, start=observed.start, lenient=lenient)
        self.is_exact = all(node.op != "draw" for node in process.behind(process.outputs))
        self.state, self._state_size = process.state, sum(process.state.values())
        state = [process.variables[name].node for name in self.state]
        arguments = itertools.chain(*passes.observed_arguments(process).values())
        self._program = assemble(passes.resumed(process).reporting([*process.outputs, *state, *arguments]))
        self._beginning = assemble(passes.first_state(process))
        self._program.require_series(0, int(steps[-1]))
        self._series = np.full((steps[-1] + 1, 2 * columns), np.nan)
        self._series[steps, :columns] = self._series[steps - 1, columns:] = counts
        self._first_steps, self._work_per_step = [0, *steps[:-1].tolist()], self._program.work()
        per_row = self._program.work(Section.REPORT) + 6 * self._program.outputs + 20
        self.work_per_particle = self._work_per_step * int(steps[-1]) + per_row * len(steps)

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
        size = 8.0 * particles * (self._program.outputs + len(self._program.code.inputs) + 3)
        require_memory("the particles", size, advice="use fewer")
        key, uniforms = int(generator.integers(2**63)), generator.random(((rows + 1) * (particles > 1), filters))
        starts = {**inputs, STATE: self._beginning.run(key, np.zeros(filters, np.uint64), inputs, [0])[:, 0].T}
        result = Filtered(
            np.zeros((rows, filters, RECORDED)), np.empty((rows if every_row else 1, self._state_size, filters))
        )

        def work(part: slice, cancellation: Cancellation, threads: int = 1) -> None:
            streams = np.arange(part.start * particles, part.stop * particles, dtype=np.uint64)
            chosen = {name: values[part] for name, values in starts.items()}
            if part.stop - part.start > 1:
                chosen = {name: values.repeat(particles, axis=0) for name, values in chosen.items()}
            advance = functools.partial(self._advance, key, self._program.pack(streams, chosen), cancellation, threads)
            mine = Filtered(result.record[:, part], result.states[..., part])
            if particles == 1:
                self._follow(advance(0, self.observed.steps, None), mine)
            else:
                self._resample(advance, uniforms[:, part].copy(), particles, mine, cancellation)

        if filters == 1:
            work(slice(0, 1), NEVER, threads)
            return result
        most = _MOST_REPORTED // (rows * self._program.outputs) if particles == 1 else _LANES_TOGETHER // particles
        in_pieces(work, filters, *plan(filters, particles * self.work_per_particle, threads, efficient=most, most=most))
        return result

    def _advance(
        self, key: int, given: Floats, cancellation: Cancellation, threads: int, row: int, stops: Any, out: Any
    ) -> tuple[Floats, Floats]:
        """Step from before `row` to the `stops`. Return out[output, stop, lane], and the input of the state."""
        first, lanes = self._first_steps[row], given.shape[1]
        out = np.empty((self._program.outputs, len(stops), lanes)) if out is None else out

        def work(part: slice, cancellation: Cancellation) -> None:
            self._program.run_packed(
                *(key, given[:, part], stops),
                first_step=first,
                series=self._series,
                out=out[..., part],
                cancellation=cancellation,
            )

        each = self._work_per_step * (int(stops[-1]) - first)
        size, threads = plan(lanes, each, threads, efficient=lanes, most=lanes) if cancellation is NEVER else (0, 0)
        if threads:
            in_pieces(work, lanes, size, threads)
        else:
            work(slice(None), cancellation)
        places = self._program.inputs[STATE]
        return out, given[places.start : places.stop]

    def _resample(
        self, advance: Callable[..., Any], uniforms: Floats, particles: int, result: Filtered, stop: Cancellation
    ) -> None:
        filters, outputs, steps = uniforms.shape[1], self._program.outputs, self.observed.steps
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
            for requirement in self.model.requirements_of(column):
                requirement.checked(next(arguments)[counts >= 0], times[counts >= 0, None])
        raise FloatingPointError(f"the density of {self.observed.describe(row)} is not a number")
