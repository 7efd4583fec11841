"""The samplers that are more than a formula in one uniform. An instruction names one by its place in SAMPLERS."""

from binomia.kernels.binomial import draw_binomials
from binomia.kernels.continuous import draw_gammas, draw_normals
from binomia.kernels.jit import inline
from binomia.kernels.philox import Source
from binomia.kernels.queue import Queue
from binomia.kernels.simd import Operand, Pointer

SAMPLERS = ("binomial", "normal", "gamma")
BINOMIAL = SAMPLERS.index("binomial")


@inline
def sample(
    sampler: int, out: Pointer, lanes: int, x: Operand, y: Operand, z: Operand, w: Operand, source: Source, queue: Queue
) -> None:
    if sampler == BINOMIAL:
        draw_binomials(out, lanes, x, y, z, w, source, queue)
    elif sampler == 1:
        draw_normals(out, lanes, source)
    else:
        draw_gammas(out, lanes, x, source, queue)
