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
from binomia.engine.instructions import STREAM_ROW, Op, Section
from binomia.engine.requirements import Requirement
from binomia.workers import NEVER, Cancellation

_VECTOR = 64  # a multiple of the kernel's vector width
_LARGEST_BLOCK = 2048
_CACHE_BYTES = 600_000  # a block's rows should stay in a core's second-level cache
_NO_SERIES = np.zeros((1, 1))
_scratch = threading.local()


@dataclass(frozen=True)
class Program:
    """Instructions, and the rows through which they meet the caller. It holds only data, so it can be pickled."""

    code: NDArray[Any]
    bounds: NDArray[np.int64]
    table: Floats
    inputs: Mapping[str, range]
    outputs: NDArray[np.int64]
    finished_row: int
    carried: NDArray[np.int64]
    rows: int
    requirements: list[Requirement]
    groups: tuple[str, ...]
    dt: Fraction

    @functools.cached_property
    def block(self) -> int:
        """The lanes to step together."""
        return min(max(_CACHE_BYTES // (8 * self.rows) // _VECTOR, 1) * _VECTOR, _LARGEST_BLOCK)

    @functools.cached_property
    def work_per_step(self) -> int:
        """A rough measure of one lane's step, in rows filled."""
        return 1 + int(self.code["rows"][self.bounds[Section.STEP] : self.bounds[Section.STEP + 1]].sum())

    @functools.cached_property
    def input_rows(self) -> NDArray[np.int64]:
        """Where each row of packed inputs is loaded."""
        return np.array([STREAM_ROW, *(row for rows in self.inputs.values() for row in rows)])

    def pack(self, streams: NDArray[np.uint64], inputs: Mapping[str, ArrayLike]) -> Floats:
        """given[input row, lane]: the streams, then `inputs`, which are by name and broadcast to (groups, lanes)."""
        given = np.empty((len(self.input_rows), len(streams)))
        given[0], filled = streams.view(np.float64), 1
        for name, rows in self.inputs.items():
            given[filled : (filled := filled + len(rows))] = inputs[name]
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
        start: float = 0.0,
        series: Floats = _NO_SERIES,
        out: NDArray[Any] | None = None,
        block: int | None = None,
        cancellation: Cancellation = NEVER,
    ) -> NDArray[Any]:
        """Step each lane of `given` from `first_step`, and return out[output, stop, lane].

        `stops` are the steps to report at, in rising order. Step 0 is at time `start`. `series[step]` holds the values
        of the program's series during each step. `out` may be of floats or of 64-bit integers. The result doesn't
        depend on `block`.
        """
        from binomia.engine.kernel import simulation

        stops, input_rows, lanes = np.asarray(stops, np.int64), self.input_rows, given.shape[1]
        out = np.empty((len(self.outputs), len(stops), lanes)) if out is None else out
        block = min(block or self.block, -(-lanes // _VECTOR) * _VECTOR)
        tick, ticks_per_unit = map(float, self.dt.as_integer_ratio())
        fault = np.empty(4)
        step = simulation(
            *(self.code, self.bounds, self.table, self.outputs, self.carried, self.finished_row, input_rows, given),
            *(series, key, (start * ticks_per_unit, tick, ticks_per_unit), first_step, stops, out.view(np.float64)),
            *(out.dtype.kind == "i", _memory(self.rows + len(self.outputs), block), block, cancellation.flag, fault),
        )
        if step >= 0:
            requirement, group, lane = map(int, fault[:3])
            scalars = {name: rows[0] for name, rows in self.inputs.items() if len(rows) == 1 and name.isidentifier()}
            at_fault = {name: given[input_rows == row, lane][0] for name, row in scalars.items()}
            grouped = self.code["rows"][(self.code["op"] == Op.CHECK) & (self.code["detail"] == requirement)][0] > 1
            label = self.groups[group] if grouped else None
            raise self.requirements[requirement].error(fault[3], start + float(step * self.dt), label, at_fault)
        return out


def _memory(rows: int, block: int) -> Floats:
    """This thread's scratch rows. Each starts on a cache line, and is one line longer to spread them over the cache."""
    pitch = -(-block // _VECTOR) * _VECTOR + CACHE_LINE
    if len(getattr(_scratch, "memory", ())) < rows * pitch:
        _scratch.memory = aligned_zeros(rows * pitch)
    return _scratch.memory[: rows * pitch].reshape(rows, pitch)
