"""The likelihood of Reed-Frost final sizes, for many values of the transmission probability p = 1 - q at once.

That i first cases infect exactly k of n susceptibles has probability C(n, k) p^k q^((n - k)(i + k)) H(k, i): the
others escape every case, and p^k H(k, i) is the chance that i cases infect all of k. By the j in the first generation,

    H(k, i) = sum over j = 1..k of C(k, j) (1 + q + ... + q^(i - 1))^j q^(i (k - j)) H(k - j, j),    H(0, i) = 1.

Every term is positive and H lies from 1 to (i + k)^k, so nothing cancels or underflows at any p.
"""

import math

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats

# These keep H within a float's range.
MOST_INFECTED = 100
MOST_INITIAL = 1000
_FLOATS_AT_ONCE = 2**15


class Outbreaks:
    """All that final sizes say about p. However many households there are, few kinds of them differ in H."""

    def __init__(
        self,
        susceptibles: NDArray[np.int64],
        infected: NDArray[np.int64],
        initial: NDArray[np.int64],
        count: NDArray[np.int64],
    ) -> None:
        most = infected.max(initial=0)
        shape = most + 1, initial.max(initial=most) + 1
        self._kinds, self._escapes = np.zeros(shape), 0.0
        for first in range(0, len(count), _FLOATS_AT_ONCE):  # blocks stay in the cache
            n, k, i, alike = (
                rows[first : first + _FLOATS_AT_ONCE] for rows in (susceptibles, infected, initial, count)
            )
            self._kinds += np.bincount(k * shape[1] + i, alike, self._kinds.size).reshape(shape)
            self._escapes += (alike.astype(float) * ((n - k) * (i + k))).sum()
        self._infections = np.arange(most + 1) @ self._kinds.sum(axis=1)
        # For each k, the i that were seen, and those that larger households reach by their first generation.
        self._needed = [
            np.array(sorted({*range(1, shape[0] - k), *seen.nonzero()[0]}), int) for k, seen in enumerate(self._kinds)
        ]

    def log_likelihood(self, p: Floats) -> Floats:
        """Up to a constant."""
        blocks = np.array_split(p, len(p) * len(self._kinds) // _FLOATS_AT_ONCE + 1)
        logs = np.concatenate([self._log_chains(1 - block) for block in blocks])
        with np.errstate(divide="ignore"):
            logs += self._infections * np.log(p) if self._infections else 0
            logs += self._escapes * np.log1p(-p) if self._escapes else 0
        return logs

    def _log_chains(self, q: Floats) -> Floats:
        """The sum of log H over the households."""
        total = np.zeros_like(q)
        powers, sums = np.ones((2, self._kinds.shape[1], len(q)))
        for n in range(1, len(powers)):
            powers[n] = powers[n - 1] * q
            sums[n] = sums[n - 1] + powers[n]
        h = [powers[:0]]  # h[k][i - 1] is H(k, i); H(0, i) is never looked up
        for k in range(1, len(self._kinds)):
            i = self._needed[k]
            caught, escaped = sums[i - 1], powers[i]
            terms, all_escaped = caught.copy(), escaped.copy()
            for j in range(k - 1, 0, -1):  # Horner's rule
                terms += all_escaped * (float(math.comb(k, j)) * h[k - j][j - 1])
                terms *= caught
                all_escaped *= escaped
            h.append(terms)
            for row in self._kinds[k, i].nonzero()[0]:
                total += self._kinds[k, i[row]] * np.log(terms[row])
        return total
