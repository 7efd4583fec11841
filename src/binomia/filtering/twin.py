"""A model's Gaussian twin, and its likeliest path given all the rows, which guides a filter.

Each draw becomes a smooth function of a normal score. Gauss-Newton then finds the best scores: a forward pass follows
the feedback law and takes slopes, and a backward pass makes a new law. It leaves a Laplace value of the likelihood,
which is good for finding modes and is never an answer. See Guarniero, Johansen and Lee (2017), and Vihola, Helske and
Franks (2020).
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from binomia.arrays import Floats, Integers, aligned_zeros
from binomia.engine import passes
from binomia.engine.assembler import assemble
from binomia.engine.instructions import Section
from binomia.engine.process import Process
from binomia.filtering.conditioning import conditioned, counts_by_step
from binomia.filtering.observed import Observed
from binomia.filtering.riccati import look_ahead, scratch_size
from binomia.filtering.steering import PACE, Layout, inlined, twin_of
from binomia.models.model import Model
from binomia.workers import NEVER, Cancellation

LANES = 32  # a multiple of the vector's width
_MOST_STATES, _MOST_SCORES, _MOST_BYTES = 160, 64, 2**30
_ROUNDS, _ROUNDS_IN_A_WINDOW = 24, 10
_SLOWEST_PACE, _LEAST_PROMISE = 1e-4, -1e4
_MOST_PARTICLES_TOGETHER = 16_384
_BLOCK = 16  # particles in one matrix product. With more, BLAS may start threads of its own, at ten times the cost
_STRIDE, _WINDOW = 10, 30  # rows


class Guide(NamedTuple):
    """For each lane, law[step, entry, lane]; ahead[resampling, state + 1, state, lane]; and the Laplace value."""

    law: Floats
    ahead: Floats
    log_likelihood: Floats

    def lane(self, lane: int) -> Floats:
        """One lane's law, from which to start at other values of the parameters."""
        return self.law[..., lane : lane + 1].copy()

    def promises(self, resampling: int, deviations: Floats) -> Floats:
        """The log chance of the rows to come, but for a constant, at deviations[state, lane, particle]."""
        if resampling == len(self.ahead):
            return np.zeros(1)
        states, lanes, _ = deviations.shape
        x = deviations.reshape(states, lanes, -1, _BLOCK).transpose(1, 2, 0, 3)
        ahead = np.ascontiguousarray(self.ahead[resampling, ..., :lanes].transpose(2, 0, 1))
        with np.errstate(all="ignore"):
            products = ahead[:, None] @ x
            found = (products[:, :, -1] - 0.5 * np.einsum("lbsp,lbsp->lbp", products[:, :, :-1], x)).reshape(lanes, -1)
            found[~np.isfinite(found)] = 0
            # A promise is taken back at the next stage, which a huge one would leave no digits for.
            return np.maximum(found - found.max(axis=1, keepdims=True), _LEAST_PROMISE).ravel()


class Twin:
    """`resampled` has the rows after which a guided filter resamples: fewer, as the look-ahead gets dearer."""

    @classmethod
    def of(cls, model: Model, observed: Observed, varied: Mapping[str, Any]) -> "Twin | None":
        """None if nothing is random, or if the model is so large that its look-ahead would cost too much."""
        process = conditioned(model, observed, varied, lenient=True)
        smooth = inlined(process, every_step_a_row=observed.steps[-1] == len(observed.steps))
        layout = Layout.of(smooth)
        size = 8 * LANES * int(observed.steps[-1]) * (5 * layout.entries + 8 * layout.states)
        if layout.states > _MOST_STATES or not 0 < layout.scores <= _MOST_SCORES or size > _MOST_BYTES:
            return None
        return cls(process, smooth, layout, observed)

    def __init__(self, process: Process, smooth: Process, layout: Layout, observed: Observed) -> None:
        self.process, self.layout, self._steps = process, layout, observed.steps
        twin, pattern = twin_of(smooth, layout)
        self._program, self._beginning = assemble(passes.resumed(twin)), assemble(passes.first_state(twin))
        self._rows, columns = np.array(pattern, np.int64).reshape(-1, 2).T.copy()
        self._starts = np.searchsorted(columns, np.arange(layout.states + layout.scores + 1))
        self._residuals, self._series = len(smooth.outputs) // 2, counts_by_step(process.model, observed)
        stride = 1 + layout.states // 6
        self.resampled = np.append(np.arange(stride - 1, len(self._steps) - 1, stride), len(self._steps) - 1)
        self._places = np.full(self._steps[-1], -1)
        self._places[self._steps[self.resampled[:-1]]] = range(len(self.resampled) - 1)
        each: float = self._program.work() + self._program.work(Section.REPORT) + 3 * self._program.outputs
        each += (len(pattern) + layout.scores * layout.states / 2) * (layout.states + layout.scores) / 2
        self.work = 4 * each * int(self._steps[-1])  # for a lane that starts near its answer
        self.lanes = LANES * int(np.clip(3e7 / (LANES * self.work), 1, 8))  # to solve together

    def batch(self, particles: int) -> tuple[int, int]:
        """The guided filters to run together, and what they are best a multiple of."""
        most = min(self.lanes, max(_MOST_PARTICLES_TOGETHER // particles, 1))
        return (most // LANES * LANES, LANES) if most >= LANES else (most, 1)

    def solve(
        self,
        inputs: Mapping[str, Floats],
        near: Floats | None,
        *,
        tolerance: float = 0.1,
        promising: bool = False,
        cancellation: Cancellation = NEVER,
    ) -> Guide:
        """A guide for each entry of the `inputs`, whatever the others are. It starts from the law `near`, if given.

        Only a `promising` one has a look-ahead. Where the twin fails, the law steers nothing and the value is -inf.
        """
        count = max(map(len, inputs.values()), default=1)
        lanes = np.minimum(np.arange(-(-count // LANES) * LANES), count - 1)
        inputs, last = {name: values[lanes] for name, values in inputs.items()}, int(self._steps[-1])
        start = self._beginning.run(0, np.zeros(len(lanes), np.uint64), inputs, [0])[:, 0].T
        law = aligned_zeros((last + 1) * self.layout.entries * len(lanes)).reshape(last + 1, -1, len(lanes))
        if near is None:
            self._work_forwards(inputs, start, law, cancellation)
        else:
            law[: len(near)] = near[: len(law)]
        places = self._places if promising else np.full(last, -1)
        ahead = np.zeros((places.max() + 1, self.layout.states + 1, self.layout.states, len(lanes)))
        value = self._improve(
            inputs | {passes.STATE: start}, law, range(last), places, ahead, tolerance, _ROUNDS, cancellation
        )
        failed = ~np.isfinite(value)
        law[..., failed], ahead[..., failed], value[failed] = 0, 0, -np.inf
        law[:, self.layout.spreads, failed] = 1
        return Guide(law, ahead, value[:count])

    def _work_forwards(self, inputs: dict[str, Floats], state: Floats, law: Floats, cancellation: Cancellation) -> None:
        """Solve in a sliding window. Unsteered, a long path would stray too far for Gauss-Newton to bring it back."""
        steps, nothing = np.append(0, self._steps), np.zeros((0, 0, 0, 0))
        for end in range(_STRIDE, len(steps) - 1 + _STRIDE * (len(steps) > _STRIDE), _STRIDE):
            window = range(steps[max(end - _WINDOW, 0)], steps[min(end, len(steps) - 1)])
            places, given = np.full(len(window), -1), inputs | {passes.STATE: state}
            self._improve(given, law, window, places, nothing, 1.0, _ROUNDS_IN_A_WINDOW, cancellation)
            state = law[steps[max(end + _STRIDE - _WINDOW, 0)], : self.layout.states].T.copy()

    def _improve(
        self,
        inputs: dict[str, Floats],
        law: Floats,
        steps: range,
        places: Integers,
        ahead: Floats,
        tolerance: float,
        rounds: int,
        cancellation: Cancellation,
    ) -> Floats:
        """Gauss-Newton on `law`, over these steps. Return the Laplace values."""
        lanes, states = law.shape[-1], self.layout.states
        given = self._program.pack(np.zeros(lanes, np.uint64), inputs | {PACE: np.zeros(1)})
        pace, summary = given[self._program.inputs[PACE][0]], np.zeros((2, lanes))
        scratch = aligned_zeros(scratch_size(states, self.layout.scores, self._residuals))
        shape = len(steps), self._program.outputs, lanes
        trial = aligned_zeros(math.prod(shape)).reshape(shape)
        value, going = np.full(lanes, -np.inf), np.ones(lanes, bool)
        pattern = self._starts, self._rows, states, self._residuals
        options: dict[str, Any] = {"first_step": steps.start, "series": self._series, "cancellation": cancellation}
        with np.errstate(all="ignore"):
            for attempt in range(rounds):
                self._program.run_packed(0, given, steps, feed=law, out=trial.swapaxes(0, 1), **options)
                found = trial[:, 0].sum(axis=0)
                better = going & (found > value) if attempt else going
                value = np.where(better, found, value)
                look_ahead(trial, *pattern, places, better * 1.0, law[steps.start :], ahead, summary, scratch)
                pace[:] = np.where(better, np.minimum(2 * pace, 1), pace / 4) if attempt else 1
                going = going & (summary[0] > tolerance) & (pace > _SLOWEST_PACE) & np.isfinite(value)
                if not going.any() or cancellation.flag[0]:
                    break
            return value + np.minimum(summary[0], tolerance) + summary[1]
