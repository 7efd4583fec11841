"""Comparing arms, pooling rates and writing tables, beside what one would write with NumPy, SciPy and pandas.

The peers' Monte Carlo answers are good to about three figures; ours are exact.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case
from scipy import special, stats

import binomia as bn
from binomia.rate_analysis.pooling import pooled_rates
from binomia.tables.writing import write_table

DRAWS = 100_000
ARRIVALS = Path(__file__).parents[1] / "examples" / "synthetic_arrivals.csv"

SAMPLE_SCRIPT = """
import sys, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
draws = np.random.default_rng(1).choice(table.arrivals, int(sys.argv[2]), p=table.probability)
pd.DataFrame({"value": draws}).to_csv(sys.stdout, index=False)
"""


def synthetic_groups(count):
    rng = np.random.default_rng(1)
    trials = rng.integers(10, 1000, count)
    return rng.binomial(trials, rng.beta(5, 45, count)), trials


def prob_best(count):
    posterior = bn.Beta(1, 1).update(*synthetic_groups(count))

    def theirs():
        return np.bincount(
            np.random.default_rng(1).beta(posterior.alpha, posterior.beta, (DRAWS, count)).argmax(axis=1)
        )

    return lambda: bn.prob_best(posterior), theirs


def pooling(count):
    successes, trials = synthetic_groups(count)

    def theirs():
        """The textbook recipe: a grid over the hyperparameters, then draws of each rate."""
        rng = np.random.default_rng(1)
        u, v = (axis.ravel() for axis in np.meshgrid(np.linspace(-3.5, -1, 50), np.linspace(1, 8, 50)))
        alpha, beta = np.exp(v) * special.expit(u), np.exp(v) * special.expit(-u)
        logs = [stats.betabinom.logpmf(successes, trials, a, b).sum() for a, b in zip(alpha, beta, strict=True)]
        drawn = rng.choice(len(u), (4000, 1), p=special.softmax(logs + np.log(alpha * beta) - 2.5 * v))
        rates = rng.beta(alpha[drawn] + successes, beta[drawn] + trials - successes)
        return rates.mean(axis=0), np.quantile(rates, [0.025, 0.975], axis=0)

    return lambda: pooled_rates(successes, trials), theirs


def writing(rows):
    rng, folder = np.random.default_rng(1), tempfile.TemporaryDirectory()
    frame = pd.DataFrame({"group": np.arange(rows).astype(str), **dict(zip("abc", rng.random((3, rows)), strict=True))})
    return lambda: write_table(frame, Path(folder.name, "a.csv")), lambda: frame.to_csv(Path(folder.name, "b.csv"))


def commands(ours, theirs):
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    return lambda: run([sys.executable, "-m", "binomia", *ours]), lambda: run([sys.executable, "-c", *theirs])


CASES = [
    Case("prob_best, 300 arms", "1e5 NumPy draws", partial(prob_best, 300)),
    *(Case(f"pooling, {n:,} groups", "SciPy grid and draws", partial(pooling, n)) for n in (300, 3000)),
    Case("write CSV, 1,000,000 rows", "pandas", partial(writing, 10**6)),
    Case(
        "binomia sample, 1,000,000 draws",
        "pandas script",
        partial(commands, ["sample", ARRIVALS, "-n", "1000000"], [SAMPLE_SCRIPT, ARRIVALS, "1000000"]),
    ),
]
