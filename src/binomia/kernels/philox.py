"""Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011), a vector at a time.

The key comes from the seed. The counter is a lane's 64-bit stream, which names its cell and run, and a 64-bit
position, which names the step, the draw within the step, and the attempt. Nothing else can affect a draw.
"""

from typing import Any, NamedTuple

import numpy as np

from binomia.kernels.copies import unrolled
from binomia.kernels.jit import inline
from binomia.kernels.simd import Pointer, Vector, Words, from_bits, words

ATTEMPTS = 256  # positions set aside for each draw

_State = tuple[Words, Words, Words, Words, Any, Any]  # the counter, and the key
_LOW_HALF = 0xFFFFFFFF
_BITS_OF_ONE = 0x3FF0000000000000


class Source(NamedTuple):
    """Where a sampler finds its random numbers: a key, a register of streams, and the draw's position in them."""

    key: int
    streams: Pointer
    position: int


@inline
def position_of(step: int, draw: int) -> int:
    """The position of a draw's first attempt, for a step below 2^32 and a draw below 2^24."""
    return step + ((draw * ATTEMPTS) << 32)


@unrolled(10)
@inline
def _rounds(state: _State) -> _State:
    """Each word sits in the low half of a 64-bit lane. Multiplying ignores the high half, so junk may stay there."""
    c0, c1, c2, c3, k0, k1 = state
    p0, p1 = (c0 & _LOW_HALF) * 0xD2511F53, (c2 & _LOW_HALF) * 0xCD9E8D57
    return (p1 >> 32) ^ c1 ^ k0, p1, (p0 >> 32) ^ c3 ^ k1, p0, k0 + 0x9E3779B9, k1 + 0xBB67AE85


@inline
def philox(key: int, stream: Words, position: int) -> tuple[Words, Words]:
    """The block's four 32-bit words, as two of 64 bits. All arguments and results put the first word lowest."""
    start = stream, stream >> 32, words(position), words(position) >> 32, np.int64(key), np.int64(key) >> 32
    c0, c1, c2, c3, _, _ = _rounds(start)
    return (c1 << 32) | (c0 & _LOW_HALF), (c3 << 32) | (c2 & _LOW_HALF)


@inline
def to_uniform(bits: Words) -> Vector:
    """The midpoint of one of 2^52 equal parts of (0, 1), so never 0 or 1."""
    return from_bits((bits >> 12) | _BITS_OF_ONE) - (1 - 2.0**-53)


@inline
def uniform_pair(key: int, stream: Words, position: int, attempt: int) -> tuple[Vector, Vector]:
    first, second = philox(key, stream, position + (attempt << 32))
    return to_uniform(first), to_uniform(second)
