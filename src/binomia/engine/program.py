"""A model lowered for the kernel, and the call that runs it."""

import functools
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import CACHE_LINE, Floats, aligned_zeros
from binomia.engine.evaluation import evaluate
from binomia.engine.instructions import Call, Code, Section, Workspace
from binomia.engine.kernel import simulation
from binomia.errors import InputError
from binomia.models.dimensions import Dimensions
from binomia.models.graph import Node, Shape
from binomia.models.requirements import Requirement
from binomia.models.series import Series
from binomia.models.timeline import MAX_STEPS
from binomia.workers import NEVER, Cancellation

_VECTOR = 32  # a multiple of the kernel's vector width
_LARGEST_BLOCK = 2048
_CACHE_BYTES = 600_000  # a block's registers should stay in a core's second-level cache
_NO_SERIES, _NO_FEED = np.zeros((1, 1)), np.zeros((1, 1, 1))
_scratch = threading.local()


@dataclass(frozen=True)
class Program:
    """Instructions, and the registers through which they meet the caller. It holds only data, so it can be pickled."""

    code: Code
    inputs: Mapping[str, range]  # where each lies among the packed inputs
    hosted: Mapping[str, Node]  # the inputs that `pack` works out from the others
    parameters: frozenset[str]  # all the inputs that it uses, one way or the other
    series: list[tuple[Series, bool]]  # each that it reads, and whether at the end of a step
    registers: int
    requirements: list[tuple[Requirement, Shape]]
    dimensions: Dimensions
    dt: Fraction
    start: float

    @property
    def outputs(self) -> int:
        return len(self.code.outputs)

    @functools.cached_property
    def block(self) -> int:
        """The lanes to step together."""
        return min(max(_CACHE_BYTES // (8 * self.registers) // _VECTOR, 2) * _VECTOR, _LARGEST_BLOCK)

    def work(self, section: Section = Section.STEP) -> int:
        """A rough measure of one lane's time in a section, in registers filled."""
        first, end = self.code.bounds[section : section + 2]
        return 1 + int(self.code.instructions["size"][first:end].sum())

    def require_series(self, first_step: int, last_step: int) -> None:
        """Refuse steps that a series doesn't cover."""
        for series, ended in self.series:
            steps = first_step + ended, max(last_step - series.is_read_early(ended), first_step)
            series.require(*(self.start + float(step * self.dt) for step in steps))

    def steps_in_series(self) -> int:
        """The most steps that every series covers."""
        ends = (
            (series.last - self.start) / float(self.dt) + series.is_read_early(ended) for series, ended in self.series
        )
        return int(np.clip(min(ends, default=MAX_STEPS) + 1e-9, 0, MAX_STEPS))

    def pack(self, streams: NDArray[np.uint64], inputs: Mapping[str, ArrayLike]) -> Floats:
        """given[input, lane]: the streams, then `inputs`, which are by name and then by (lane, ...)."""
        given = np.empty((len(self.code.inputs), len(streams)))
        given[0] = streams.view(np.float64)
        for name, places in self.inputs.items():
            if name in self.hosted:
                given[places.start : places.stop] = evaluate([self.hosted[name]], inputs)[0].reshape(len(places), -1)
            else:
                values = np.atleast_1d(inputs[name])
                given[places.start : places.stop] = values.reshape(len(values), -1).T
        return given

    def run(
        self, key: int, streams: NDArray[np.uint64], inputs: Mapping[str, ArrayLike], stops: ArrayLike, **options: Any
    ) -> NDArray[Any]:
        """Step a lane for each of `streams`, and return out[output, stop, lane]. See `pack` and `run_packed`."""
        return self.run_packed(key, self.pack(streams, inputs), stops, **options)

    def run_packed(
        self,
        key: int,
        given: Floats,
        stops: ArrayLike,
        *,
        first_step: int = 0,
        integers: int = 0,
        series: Floats = _NO_SERIES,
        feed: Floats = _NO_FEED,
        repeats: int = 1,
        out: NDArray[Any] | None = None,
        block: int | None = None,
        cancellation: Cancellation = NEVER,
    ) -> NDArray[Any]:
        """Step each lane of `given` from `first_step`, and return out[output, stop, lane].

        `stops` are the steps to report at, in rising order. `series[step]` holds the values
        of the program's series during each step, and feed[step, entry, lane // repeats] those of each lane. The first
        `integers` outputs are written as 64-bit integers. The result doesn't depend on `block`.
        """
        stops, lanes = np.asarray(stops, np.int64), given.shape[1]
        out = np.empty((self.outputs, len(stops), lanes)) if out is None else out
        assert lanes < 2 or out.strides[-1] == out.itemsize
        block = min(block or self.block, -(-lanes // _VECTOR) * _VECTOR)
        tick, ticks_per_unit = map(float, self.dt.as_integer_ratio())
        call = Call(key, self.start * ticks_per_unit, tick, ticks_per_unit, first_step, block, repeats, integers)
        workspace = Workspace(_memory(self.registers + self.outputs, block), feed, cancellation.flag, np.empty(4))
        step = simulation(self.code, call, workspace, given, series, stops, out)
        if step >= 0:
            raise self._error(workspace.fault, given, self.start + float(step * self.dt))
        return out

    def _error(self, fault: Floats, given: Floats, time: float) -> InputError:
        (requirement, shape), group, lane = self.requirements[int(fault[0])], int(fault[1]), int(fault[2])
        inputs = {name: given[at[0], lane] for name, at in self.inputs.items() if len(at) == 1 and name.isidentifier()}
        groups = self.dimensions.spanned_by(shape[-len(self.dimensions) :]).cells()
        return requirement.error(fault[3], time, groups[group % len(groups)] if len(groups) > 1 else None, inputs)


def _memory(registers: int, block: int) -> Floats:
    """This thread's registers. Each starts on a cache line, and is one line longer to spread them over the cache."""
    pitch = -(-block // _VECTOR) * _VECTOR + CACHE_LINE
    if len(getattr(_scratch, "memory", ())) < registers * pitch:
        _scratch.memory = aligned_zeros(registers * pitch)
    return _scratch.memory[: registers * pitch].reshape(registers, pitch)
