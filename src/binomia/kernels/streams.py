"""From a seed to a key, and from a sweep's cells to the streams of their runs."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray


def key_from(seed: int, *purpose: int) -> int:
    """A Philox key, as a signed 64-bit number. Different purposes give unrelated keys."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64).view(np.int64)[0])


def name_code(name: str) -> int:
    """A number for a name that, unlike `hash`, is the same in every process."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def first_streams(cells: Mapping[str, NDArray[np.float64]]) -> NDArray[np.uint64]:
    """The stream of each cell's run 0; run r takes the r-th after it.

    It is a hash of the cell's names and values, so it doesn't depend on their order or on the rest of the grid.
    """
    total = np.zeros(1, np.uint64)
    for name, values in cells.items():
        total = total + _scramble(_scramble((values + 0.0).view(np.uint64)) ^ np.uint64(name_code(name)))
    return total


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser: a bijection in which each bit in flips about half of the bits out."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
