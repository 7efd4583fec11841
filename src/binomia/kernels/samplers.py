"""The samplers that need a loop of their own, as rejection does. An instruction names one by its place in SAMPLERS."""

from binomia.kernels.binomial import Queue, Source, draw_binomials
from binomia.kernels.jit import inline
from binomia.kernels.simd import Operand, Pointer

SAMPLERS = ("binomial",)


@inline
def sample(
    sampler: int, out: Pointer, lanes: int, x: Operand, y: Operand, z: Operand, w: Operand, source: Source, queue: Queue
) -> None:
    draw_binomials(out, lanes, x, y, z, w, source, queue)
