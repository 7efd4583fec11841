"""Particle filters, run for many values of the parameters at once: the bootstrap filter, or one that a twin guides."""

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
from binomia.engine.process import Variable, variable
from binomia.filtering.conditioning import conditioned, counts_by_step
from binomia.filtering.observed import Observed
from binomia.filtering.resampling import BROKEN, CONCENTRATION, EFFECTIVE, LOG_MEAN, RECORDED, resampling
from binomia.filtering.steering import steered
from binomia.filtering.twin import Guide, Twin
from binomia.kernels.simd import WIDTH
from binomia.models.graph import ZERO
from binomia.models.model import Model
from binomia.models.timeline import times_of
from binomia.workers import NEVER, Cancellation, in_pieces, plan

# Enough lanes to hide the cost of a call at each row, and few enough numbers in them to stay in the cache.
_LANES_TOGETHER, _NUMBERS_TOGETHER = 8192, 2**17
_MOST_REPORTED = 2**21


class Filtered(NamedTuple):
    """record[row, filter] is what `resampling` records. states[path, entry, filter] are draws given all the rows.

    Whole paths are told by their random numbers: the `key`, and lineages[stage, filter, path], a stream for each stage.
    """

    record: Floats
    states: Floats
    lineages: NDArray[np.uint64]
    key: int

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
    """A model with its data. A bad value is an error, unless `lenient`: then it rules out the particle that met it.

    Particles are resampled after each of the `stages`, which are slices of the rows. With a `twin`, they come alone
    or in multiples of 32, their draws are steered, and they are resampled by their promise of the rows to come as well.
    Then only the sum of the rows' terms means anything, and only the last row's states.

    A filter that begins `after` some steps is given its state among the inputs.
    """

    def __init__(
        self,
        model: Model,
        observed: Observed,
        varied: Mapping[str, Any] | None = None,
        *,
        lenient: bool = False,
        twin: Twin | None = None,
        traced: bool = False,
        after: int = 0,
    ):
        self.model, self.observed, self.twin, self._traced = model, observed, twin, traced
        self._lenient, steps = lenient or twin is not None, observed.steps
        if twin:
            process, deviation = steered(twin.process, twin.layout)
            others, ends = [deviation], twin.resampled + 1
        else:
            process = conditioned(model, observed, varied, lenient=lenient)
            others, ends = [*itertools.chain(*passes.observed_arguments(process).values())], range(1, len(steps) + 1)
        self.process, self.series = process, counts_by_step(model, observed)
        self.stages = list(itertools.starmap(slice, itertools.pairwise([0, *ends])))
        self.is_exact = all(node.op != "draw" for node in process.behind(process.outputs[:1]))
        self.state, self._state_size = process.state, sum(process.state.values())
        # Each particle's promise and its parent ride along with its state, so that resampling moves them too.
        riders = [variable(name) for name in ["(promise)"] * bool(twin) + ["(parent)"] * traced]
        process = process.carrying(Variable(node, ZERO, node) for node in riders)
        state = [process.variables[name].node for name in process.state]
        self._program = assemble(passes.resumed(process).reporting([process.outputs[0], *state, *others]))
        self._beginning, self._others = assemble(passes.first_state(process)), 1 + self._state_size + len(riders)
        self._program.require_series(0, int(steps[-1]))
        self._first_steps, self._work_per_step = [after, *steps[:-1].tolist()], self._program.work()
        per_row = self._program.work(Section.REPORT) + 6 * self._program.outputs + 20
        self.work_per_particle = self._work_per_step * (int(steps[-1]) - after) + per_row * len(steps)

    def work(self, particles: int) -> float:
        """That of one filter."""
        return particles * self.work_per_particle + (self.twin.work if self.twin else 0)

    def run(
        self,
        inputs: Mapping[str, Floats],
        particles: int,
        generator: np.random.Generator,
        threads: int,
        *,
        near: Floats | None = None,
        every_row: bool = False,
        paths: int = 1,
    ) -> Filtered:
        """Run a filter for each entry of the `inputs`, or just one. `states` has `paths` of the last row's.

        With `every_row` it has so many for each row in turn, given the rows so far.
        The twin is solved for each, starting from the law `near`. A `traced` filter gives the lineages of `paths` each.
        """
        filters, rows, twin = max(map(len, inputs.values()), default=1), len(self._first_steps), self.twin
        size = 8.0 * particles * (self._program.outputs + len(self._program.code.inputs) + 3 + rows * self._traced)
        require_memory("the particles", size, advice="use fewer")
        key, uniforms = int(generator.integers(2**63)), generator.random(((rows + 1) * (particles > 1), filters))
        starts = {STATE: self._beginning.run(key, np.zeros(filters, np.uint64), inputs, [0])[:, 0].T, **inputs}
        record, states = (
            np.zeros((rows, filters, RECORDED)),
            np.empty((paths * (rows if every_row else 1), self._state_size, filters)),
        )
        result = Filtered(record, states, np.zeros((len(self.stages) * self._traced, filters, paths), np.uint64), key)

        def work(part: slice, cancellation: Cancellation, threads: int = 1) -> None:
            streams = np.arange(part.start * particles, part.stop * particles, dtype=np.uint64)
            chosen = {name: values[part] for name, values in starts.items()}
            guide = twin.solve(chosen, near, promising=particles > 1, cancellation=cancellation) if twin else None
            if part.stop - part.start > 1:
                chosen = {name: values.repeat(particles, axis=0) for name, values in chosen.items()}
            options = {"series": self.series} | ({"feed": guide.law, "repeats": particles} if guide else {})
            given = self._program.pack(streams, chosen)
            advance = functools.partial(self._advance, key, given, options, cancellation, threads)
            mine = Filtered(record[:, part], states[..., part], result.lineages[:, part], key)
            if particles == 1:
                self._follow(advance(slice(0, rows), None), every_row, mine)
            else:
                self._resample(advance, guide, uniforms[:, part].copy(), particles, every_row, mine, cancellation)
            mine.lineages[:] += streams[0]

        if filters == 1:
            work(slice(0, 1), NEVER, threads)
            return result
        lanes = min(_LANES_TOGETHER, _NUMBERS_TOGETHER // self._program.outputs)
        most = _MOST_REPORTED // (rows * self._program.outputs) if particles == 1 else lanes // particles
        most, unit = twin.batch(particles) if twin else (most, 1)
        in_pieces(work, filters, *plan(filters, self.work(particles), threads, efficient=most, most=most, unit=unit))
        return result

    def _advance(
        self, key: int, given: Floats, options: Any, cancellation: Cancellation, threads: int, rows: slice, out: Any
    ) -> tuple[Floats, Floats]:
        """Step through these rows. Return out[output, row, lane], and the input of the state."""
        first, stops, lanes = self._first_steps[rows.start], self.observed.steps[rows], given.shape[1]
        out = np.empty((self._program.outputs, len(stops), lanes)) if out is None else out

        def work(part: slice, cancellation: Cancellation) -> None:
            self._program.run_packed(
                key, given[:, part], stops, first_step=first, out=out[..., part], cancellation=cancellation, **options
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
        self,
        advance: Callable[..., Any],
        guide: Guide | None,
        uniforms: Floats,
        particles: int,
        every_row: bool,
        result: Filtered,
        stop: Cancellation,
    ) -> None:
        filters, outputs, lanes = uniforms.shape[1], self._program.outputs, uniforms.shape[1] * particles
        out = np.empty(outputs * lanes + WIDTH)[:-WIDTH].reshape(outputs, 1, -1)
        families, weights = np.zeros((filters + 1, particles + 2), np.uint32), np.empty(particles + WIDTH)
        record, parents, paths = np.zeros(result.record.shape), [], result.lineages.shape[-1]
        spread = (uniforms[-1, :, None] + np.linspace(0, 1, paths, endpoint=False)) % 1
        picks = np.arange(filters)[:, None] * particles + (spread * particles).astype(np.intp)
        for stage, rows in enumerate(self.stages):
            row = rows.stop - 1
            reported, state = advance(rows, out if rows.start == row else None)
            if stop.flag[0]:
                return
            if guide:
                out[0, 0], out[1:, 0] = reported[0].sum(axis=0), reported[1:, -1]
                promises = out[1 + self._state_size, 0]
                out[0, 0] -= promises
                promises[:] = guide.promises(stage, out[self._others :].reshape(-1, filters, particles))
                out[0, 0] += promises
            if self._traced:
                out[self._others - 1] = np.arange(lanes)
            if resampling(out, state, row, uniforms, record, families, weights) and not self._lenient:
                self._refuse_bad_arguments(out, row)
            if every_row:
                result.states[row * paths : (row + 1) * paths] = state[: self._state_size, picks].transpose(2, 0, 1)
            parents += [state[-1].astype(np.uint32)] if self._traced else []
        result.record[:] = record
        if not every_row:
            result.states[:] = state[: self._state_size, picks].transpose(2, 0, 1)
        for stage in reversed(range(len(parents))):
            picks = result.lineages[stage] = parents[stage][picks]

    def _follow(self, advanced: tuple[Floats, Floats], every_row: bool, result: Filtered) -> None:
        """A lone particle needs no resampling, so it has gone through all the rows in one call."""
        out, _ = advanced
        broken = np.isnan(out[0])
        if broken.any() and not self._lenient:
            self._refuse_bad_arguments(out, 0)
        result.record[..., LOG_MEAN], result.record[..., BROKEN] = np.where(broken, -np.inf, out[0]), broken
        result.record[..., EFFECTIVE] = result.record[..., CONCENTRATION] = 1
        result.lineages[:] = np.arange(out.shape[2])[:, None]
        states = out[1 : 1 + self._state_size, 0 if every_row else -1 :].swapaxes(0, 1)
        result.states[:] = states.repeat(result.lineages.shape[-1], axis=0)

    def _refuse_bad_arguments(self, out: Floats, row: int) -> None:
        rows = slice(row, row + out.shape[1])
        times = times_of(self.model, self.observed.steps[rows], start=self.observed.start)
        arguments = iter(out[self._others :])
        for column, counts in zip(self.model.observations, self.observed.counts[rows].T, strict=True):
            for requirement in self.model.requirements_of(column):
                dated = requirement._replace(calendar=self.observed.calendar, ended=True)
                dated.checked(next(arguments)[counts >= 0], times[counts >= 0, None])
        raise FloatingPointError(f"the density of {self.observed.describe(row)} is not a number")
