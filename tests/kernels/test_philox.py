import numba
import numpy as np
import pytest
from goodness import FALSE_ALARM, Z_LIMIT, pvalue

import binomia as bn
from binomia.engine.assembler import assemble
from binomia.engine.process import Process
from binomia.kernels.philox import philox, to_uniform
from binomia.kernels.simd import WIDTH, bits_of, from_bits, load, pointer_to, store
from binomia.kernels.streams import first_streams, key_from
from binomia.models import graph


@numba.njit
def _blocks(key, streams, position, out):
    bits, to = bits_of(load(pointer_to(streams.ctypes.data), 0)), pointer_to(out.ctypes.data)
    first, second = philox(key, bits, position)
    store(to, 0, from_bits(first))
    store(to, WIDTH, from_bits(second))
    store(to, 2 * WIDTH, to_uniform(bits))


def blocks(key, streams, position):
    out = np.empty((3, WIDTH))
    _blocks(key, np.resize(streams, WIDTH), position, out)
    return out


def pairs(words):
    return np.array(words, "<u4").view("<i8")


# The known answers that Random123 publishes for philox4x32-10.
@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_known_answers(counter, key, expected):
    stream, position = pairs(counter)
    assert (pairs(expected) == blocks(pairs(key)[0], stream, position)[:2].view(np.int64).T).all()


def test_uniforms_are_never_0_or_1():
    assert blocks(0, np.array([0, -1]), 0)[2, :2].tolist() == [2**-53, 1 - 2**-53]


def test_draws_are_uniform_and_unrelated_between_halves_draws_steps_and_runs():
    program = assemble(Process(bn.Model.load("sir")).reporting(graph.uniforms(draw, ()) for draw in range(3)))
    u = program.run(key_from(1), np.arange(200_000, dtype=np.uint64), {}, [0, 1]).reshape(6, -1)
    assert pvalue(np.floor(u * 1000), np.full(1000, 1e-3)) > FALSE_ALARM
    correlations = np.corrcoef([*u, np.roll(u[0], 1)])[np.triu_indices(7, 1)]
    assert abs(correlations).max() * np.sqrt(u.shape[1]) < Z_LIMIT + 1  # one more for the 21 pairs


def test_cells_have_distant_streams_whatever_the_order_of_their_names():
    a, b = (axis.ravel() for axis in np.meshgrid(np.arange(300.0), np.arange(300.0)))
    streams = first_streams({"a": a, "b": b})
    assert (streams == first_streams({"b": b, "a": a})).all()
    assert np.diff(np.sort(streams)).min() > 1e7
