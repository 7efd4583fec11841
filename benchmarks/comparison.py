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
from scipy import integrate, special, stats

import binomia as bn
from binomia.rate_analysis.pooling import pooled_rates
from binomia.tables.writing import write_table

DRAWS = 100_000
ARRIVALS = Path(__file__).parents[1] / "examples" / "synthetic_arrivals.csv"

COMPARE_SCRIPT = """
import sys, numpy as np, pandas as pd
rng = np.random.default_rng(1)
x, y = rng.beta(121, 881, 10**6), rng.beta(151, 851, 10**6)
levels = [0.5, 0.025, 0.975]
row = [np.mean(y > x), *np.quantile(y - x, levels), *np.quantile(y / x, levels), np.maximum(y - x, 0).mean()]
pd.DataFrame([row]).to_csv(sys.stdout)
"""
SAMPLE_SCRIPT = """
import sys, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
draws = np.random.default_rng(1).choice(table.arrivals, int(sys.argv[2]), p=table.probability)
pd.DataFrame({"value": draws}).to_csv(sys.stdout, index=False)
"""


def arms(trials):
    return [(rate * trials + 1, (1 - rate) * trials + 1) for rate in (0.12, 0.12 + trials**-0.5)]


def prob_better(trials):
    x, y = arms(trials)

    def theirs():
        return integrate.quad(
            lambda t: stats.beta.pdf(t, *x) * stats.beta.sf(t, *y), *stats.beta.interval(1 - 1e-12, *x)
        )

    return lambda: bn.compare(bn.Beta(*x), bn.Beta(*y)).prob_better, theirs


def all_figures(trials):
    shapes = arms(trials)

    def theirs():
        x, y = (np.random.default_rng(seed).beta(*shape, DRAWS) for seed, shape in enumerate(shapes))
        quantiles = np.quantile([y - x, y / x], [0.5, 0.025, 0.975], axis=1)
        return np.mean(y > x), quantiles, np.maximum(y - x, 0).mean(), np.maximum(x - y, 0).mean()

    return lambda: bn.compare(*(bn.Beta(*shape) for shape in shapes)).to_dict(), theirs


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
    *(Case(f"prob_better, {n:,} trials", "scipy quad", partial(prob_better, n)) for n in (100, 10**4, 10**6)),
    *(Case(f"compare, {n:,} trials", "1e5 NumPy draws", partial(all_figures, n)) for n in (100, 10**4, 10**6)),
    *(Case(f"prob_best, {n} arms", "1e5 NumPy draws", partial(prob_best, n)) for n in (3, 30, 300)),
    *(Case(f"pooling, {n:,} groups", "SciPy grid and draws", partial(pooling, n)) for n in (10, 300, 3000)),
    *(Case(f"write CSV, {n:,} rows", "pandas", partial(writing, n)) for n in (10**4, 10**5, 10**6)),
    Case("binomia compare", "NumPy script", partial(commands, ["compare", "120/1000", "150/1000"], [COMPARE_SCRIPT])),
    *(
        Case(
            f"binomia sample, {n:,} draws",
            "pandas script",
            partial(commands, ["sample", ARRIVALS, "-n", str(n)], [SAMPLE_SCRIPT, ARRIVALS, str(n)]),
        )
        for n in (100, 10**6, 10**7)
    ),
]
