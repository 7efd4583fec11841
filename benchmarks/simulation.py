"""Simulation, on one thread unless a case says otherwise, beside the loops in peers.py."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import Case
from numba.core import codegen

import binomia as bn

SIR = bn.Model.load("sir")
LOOP = "Numba loop"
GRID = "--vary a=0.0001:0.001:0.0001 --vary b=0.1:0.5:0.05 --until 100"


def sweep(susceptibles=1000, runs=4000, *, peer=peers.numba_sweep, cells=None, steps=100, **options):
    a, b = peers.reference_a(susceptibles), peers.REFERENCE_B
    if cells:
        a, b = (np.linspace(axis[0], axis[-1], round(cells**0.5)) for axis in (a, b))
    options = {"outcomes": "never_infected", "threads": 1} | options
    ours = partial(bn.sweep, SIR.replace(S=susceptibles), {"a": a, "b": b}, until=steps, runs=runs, rng=1, **options)
    return ours, partial(peer, a, b, runs=runs, susceptibles=susceptibles, steps=steps)


def two_threads(runs):
    return sweep(runs=runs, threads=2)[0], sweep(runs=runs)[0]


def checkpointed():
    ours, theirs = sweep(runs=40_000)

    def saving():
        with tempfile.TemporaryDirectory() as folder:
            ours(checkpoint=Path(folder, "sweep.checkpoint"))

    return saving, theirs


def one_cell(runs):
    ours = partial(bn.sweep, SIR, {}, until=100, runs=runs, rng=1, threads=1)
    return ours, partial(peers.numba_sweep, [0.0005], [0.2], runs=runs)


def endemic(steps, runs):
    model = bn.Model.load("sis").replace(I=100)
    ours = partial(bn.sweep, model, {}, until=steps, runs=runs, outcomes="infectives", rng=1, threads=1)
    return ours, partial(peers.numba_sis, np.random.default_rng(1), 0.0005, 0.2, steps, runs)


def grouped(groups, size, runs):
    rng = np.random.default_rng(groups)
    contacts, population = rng.gamma(2, 5 / groups, (groups, groups)), rng.integers(size // 2, size, groups)
    keys = bn.Model.load("seir").to_dict()
    keys["parameters"] |= {"beta": 0.05, "contacts": contacts, "N": population}
    keys["compartments"]["S"], keys["flows"]["infection"]["rate"] = "N - 5", "beta * contacts @ (I / N)"
    model = bn.Model(**keys | {"groups": list(map(str, range(groups))), "definitions": {}})
    ours = partial(bn.sweep, model, {}, until=150, runs=runs, outcomes="never_infected", rng=1, threads=1)
    return ours, partial(peers.numba_grouped_seir, rng, contacts, population, 0.05, 0.3, 0.2, 0.25, 600, runs)


def whole_runs(runs):
    ours = partial(bn.simulate, SIR, until=100, runs=runs, rng=1, threads=1)
    return ours, partial(peers.numba_runs, np.random.default_rng(1), 0.0005, 0.2, 1000, 100, runs)


def paired(runs):
    def ours():
        cases = {"base": {}, "closure": {"a": 0.0004}}
        return bn.differences(
            bn.scenarios(SIR, cases, until=100, runs=runs, outcomes="never_infected", rng=1, threads=1)
        )

    return ours, partial(peers.numba_sweep, [0.0005, 0.0004], [0.2], runs=runs)


def shell(*arguments, **environment):
    options = {"cwd": Path(__file__).parent, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}
    return partial(subprocess.run, [sys.executable, *arguments], env=os.environ | environment, **options)


def command(line, script):
    shell("-m", "binomia", "simulate", "sir")()  # which compiles the kernel, if need be
    return shell("-m", "binomia", *line.split()), shell("-c", script)


def first_compile():
    def cold(*arguments):
        with tempfile.TemporaryDirectory() as folder:
            shell(*arguments, NUMBA_CACHE_DIR=folder)()

    return partial(cold, "-m", "binomia", "sweep", "sir", *GRID.split()), partial(cold, "-c", sweep_script(400))


def sweep_script(runs):
    means = f"peers.numba_sweep(peers.reference_a(), peers.REFERENCE_B, runs={runs})"
    return f"import peers, pandas; print(pandas.DataFrame({means}).to_csv())"


def runs_script(runs):
    counts = f"peers.numba_runs(numpy.random.default_rng(1), 0.0005, 0.2, 1000, 100, {runs}).reshape(-1, 5)"
    return f"import peers, numpy, pandas; print(pandas.DataFrame({counts}).to_csv())"


def scenarios_script(runs):
    means = f"peers.numba_sweep([0.0005, 0.0004], [0.2], runs={runs})"
    return f"import peers, pandas; print(pandas.DataFrame({means}).to_csv())"


IMPORTS, SCRIPT = "import numba, xarray", "Numba and pandas script"
AVX2 = {"NUMBA_CPU_FEATURES": codegen.get_host_cpu_features().replace("+avx512", "-avx512").replace("+avx10", "-avx10")}
CASES = [
    Case("sweep: the reference", LOOP, sweep, target=15),
    Case("sweep: the reference, both held to AVX2", LOOP, sweep, target=8, environment=AVX2),
    Case("sweep: the reference", "NumPy", partial(sweep, peer=peers.numpy_sweep), target=15),
    Case("sweep: the reference, all six outcomes", f"{LOOP}, for one", partial(sweep, outcomes=None), target=8),
    Case("sweep: the reference, 400 runs a cell", LOOP, partial(sweep, runs=400), target=8),
    Case("sweep: the reference, 40,000 runs, with a checkpoint", LOOP, checkpointed, target=12),
    Case("sweep: the reference, 40,000 runs, two threads", "one thread", partial(two_threads, 40_000), target=1.8),
    # With so few people a draw is a term or two, so random bits and Python take most of the time.
    Case("sweep: population 30", LOOP, partial(sweep, 30), target=7),
    Case("sweep: population 100", LOOP, partial(sweep, 100), target=10),
    *(Case(f"sweep: population {n:,}", LOOP, partial(sweep, n), target=12) for n in (300, 10**4, 10**5, 10**7)),
    Case("sweep: 100,000 cells of 2 runs", LOOP, partial(sweep, runs=2, cells=10**5), target=12, memory_mb=500),
    Case("sweep: one cell of 1e6 runs, six outcomes", LOOP, partial(one_cell, 10**6), target=8, memory_mb=400),
    Case("sweep: SIS, 256 runs of 100,000 steps", LOOP, partial(endemic, 10**5, 256), target=8, memory_mb=350),
    # One run uses one lane of a vector. This target only keeps it from getting worse.
    Case("sweep: SIS, one run of 1,000,000 steps", LOOP, partial(endemic, 10**6, 1), target=0.35, memory_mb=350),
    *(
        Case(f"sweep: SEIR, {groups} groups of up to {size:,}", LOOP, partial(grouped, groups, size, runs), target=8)
        for groups, size, runs in [(16, 2000, 1000), (16, 10**6, 1000), (160, 10**4, 100)]
    ),
    *(Case(f"simulate: {n:,} runs", LOOP, partial(whole_runs, n), target=4) for n in (10**4, 10**5)),
    Case("scenarios: 100,000 pairs", LOOP, partial(paired, 10**5), target=12),
    Case("start-up: binomia sweep, 400 runs", IMPORTS, partial(command, f"sweep sir {GRID}", IMPORTS), target=0.4),
    Case("binomia sweep: the first ever, which compiles", SCRIPT, first_compile, target=0.1),
    *(
        Case(
            f"binomia {name}, {runs:,} runs",
            SCRIPT,
            partial(command, f"{name} sir {options} --runs {runs}", script(runs)),
        )
        for name, options, script, runs in [
            ("sweep", GRID, sweep_script, 4000),
            ("simulate", "--until 100", runs_script, 10_000),
            ("scenarios", "--case x:a=0.0004 --until 100", scenarios_script, 10**6),
        ]
    ),
]
