"""Exact laws and households, beside what one would write with Numba, NumPy and SciPy.

No Python package solves these laws, so the peers of the final size simulate, and are good to about two figures.
"""

from functools import partial

import numpy as np
import pandas as pd
from harness import Case
from peers import REFERENCE_B, numba_sweep, reference_a
from scipy import special, stats

import binomia as bn


def sir(susceptibles):
    return bn.Model.load("sir").replace(S=susceptibles, a=0.5 / susceptibles)


def grid(susceptibles):
    model, a = sir(susceptibles), reference_a(susceptibles)
    return (
        lambda: bn.sweep(model, {"a": a, "b": REFERENCE_B}, exact=True, threads=1),
        lambda: numba_sweep(a, REFERENCE_B, susceptibles=susceptibles),
    )


def size(susceptibles, until=None):
    """The peer's 100,000 runs are about the fewest that draw the law's shape."""
    model = sir(susceptibles)
    return (
        lambda: bn.major_outbreak(bn.final_size(model, until=until)),
        lambda: numba_sweep([0.5 / susceptibles], [0.2], susceptibles=susceptibles, steps=until or 10**6, runs=100_000),
    )


def households(rows):
    rng = np.random.default_rng(1)
    at_risk = rng.integers(1, 8, rows)
    table = pd.DataFrame({"n": at_risk, "k": rng.binomial(at_risk, rng.beta(1, 2, rows))})

    def theirs():
        p, logs = (np.arange(10_000) + 0.5) / 10_000, 0
        counts = table.value_counts()
        all_infected = []
        for k in range(table.k.max() + 1):
            fewer = (special.comb(k, j) * (1 - p) ** ((j + 1) * (k - j)) * all_infected[j] for j in range(k))
            all_infected.append(np.clip(1 - sum(fewer), 1e-300, 1))
        for (n, k), count in counts.items():
            logs = logs + count * (np.log(all_infected[k]) + (k + 1) * (n - k) * np.log1p(-p))
        return special.softmax(logs + stats.beta.logpdf(p, 1, 1))

    return lambda: bn.households(table, susceptibles="n", infected="k"), theirs


LOOP = "Numba loop, 100,000 runs"
CASES = [
    Case("exact sweep, 90 cells of 100", "Numba loop, 4,000 runs a cell", partial(grid, 100)),
    Case("exact sweep, the reference grid", "Numba loop, 4,000 runs a cell", partial(grid, 1000), target=5),
    Case("exact sweep, 90 cells of 10,000", "Numba loop, 4,000 runs a cell", partial(grid, 10_000)),
    Case("final size of 10,000", LOOP, partial(size, 10_000)),
    Case("final size of 100,000", LOOP, partial(size, 100_000), memory_mb=400),
    Case("size of 300 at time 100", LOOP, partial(size, 300, 100)),
    # The cost is nearly cubic, and draws level with simulation a little beyond this.
    Case("size of 1,000 at time 100", LOOP, partial(size, 1000, 100)),
    Case("households, 1,000,000 rows", "NumPy on a grid", partial(households, 10**6)),
]
