"""The particle filter, fits and forecasts of the boarding-school outbreak, beside hand-written Numba and pypomp."""

import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import renewal
from harness import Case, scaled

import binomia as bn

HERE = Path(__file__).parent
MODEL, COUNTS = (HERE.parent / "examples" / f"boarding_school.{suffix}" for suffix in ("toml", "csv"))
BETA, GAMMA, RHO, DT = 1.93, 0.45, 0.93, 0.25
# What an expert would find in pilot runs, which aren't timed: particles, a proposal, and the length for an ESS of 400.
TUNED_PARTICLES, TUNED_SD, TUNED_LENGTH = 128, np.array([0.16, 0.033, 0.05]), 3000


@numba.njit(cache=True)
def _step(S, I, beta, recovery):
    infections = np.random.binomial(S, -math.expm1(-beta * DT * I / 763)) if I else 0  # noqa: NPY002
    return S - infections, I + infections - (np.random.binomial(I, recovery) if I else 0)  # noqa: NPY002


@numba.njit(cache=True)
def numba_filter(counts, beta, gamma, rho, particles):
    """A bootstrap filter with systematic resampling. It returns the log-likelihood, and one end state."""
    state, resampled = np.empty((particles, 2), np.int64), np.empty((particles, 2), np.int64)
    state[:, 0], state[:, 1] = 762, 1
    weights, total, recovery = np.empty(particles), 0.0, gamma * DT
    for count in counts:
        for i in range(particles):
            S, I = state[i, 0], state[i, 1]
            for _ in range(round(1 / DT)):
                S, I = _step(S, I, beta, recovery)
            state[i, 0], state[i, 1] = S, I
            weights[i] = count * math.log(rho * I) - rho * I if I else -math.inf
        top = weights.max()
        if top == -math.inf:
            return top, 0, 0
        mass = 0.0
        for i in range(particles):
            mass += math.exp(weights[i] - top)
            weights[i] = mass
        total += top + math.log(mass / particles) - math.lgamma(count + 1)
        uniform, parent = np.random.random(), 0  # noqa: NPY002
        for i in range(particles):
            while weights[parent] < (i + uniform) * mass / particles and parent < particles - 1:
                parent += 1
            resampled[i, 0], resampled[i, 1] = state[parent, 0], state[parent, 1]
        state, resampled = resampled, state
    chosen = np.random.randint(0, particles)  # noqa: NPY002
    return total, state[chosen, 0], state[chosen, 1]


def numba_fit(counts, length=TUNED_LENGTH):
    """Four random-walk chains that start at the answer. Each draw is (beta, gamma, rho, S, I)."""
    rng, draws = np.random.default_rng(1), np.empty((4, length, 5))
    for chain in draws:
        held, score = np.array([BETA, GAMMA, RHO, 0, 0]), -math.inf
        for draw, step, luck in zip(
            chain, rng.normal(0, TUNED_SD, (length, 3)), rng.exponential(size=length), strict=True
        ):
            beta, gamma, rho = held[:3] + step
            if 0.1 < beta < 10 and 0.05 < gamma < 4 and 0 < rho < 1:
                value, *state = numba_filter(counts, beta, gamma, rho, TUNED_PARTICLES)
                if (offered := value + math.log(rho * (1 - rho) / (beta * gamma))) + luck > score:
                    held, score = np.array([beta, gamma, rho, *state]), offered
            draw[:] = held
    return draws


@numba.njit(cache=True)
def numba_forecast(draws, days, runs):
    out = np.empty((runs, days, 3), np.int64)
    for run in range(runs):
        beta, gamma, rho = draws[run % len(draws), :3]
        S, I, recovery = int(draws[run % len(draws), 3]), int(draws[run % len(draws), 4]), gamma * DT
        for day in range(days):
            for _ in range(round(1 / DT)):
                S, I = _step(S, I, beta, recovery)
            out[run, day] = S, I, np.random.poisson(rho * I)  # noqa: NPY002
    return out


def print_forecast(draws, days, runs):
    """As the command does, it gives each row its run, time and parameters. It leaves out R and the flows."""
    run, day = np.divmod(np.arange(runs * days), days)
    table = pd.DataFrame(numba_forecast(draws, days, runs).reshape(-1, 3), columns=["S", "I", "in_bed"])
    table[["beta", "gamma", "rho"]] = draws[run % len(draws), :3]
    table.assign(run=run, time=day + 7).to_csv(sys.stdout, index=False)


def pypomp_filter(data, particles):
    """The same model, on pypomp's own approximate binomial sampler and with JAX's default threads."""
    import jax
    import pypomp
    from pypomp.random import fast_binomial

    def rinit(theta_, key, covars, t0):
        return {"S": 762.0, "I": 1.0}

    def rproc(X_, theta_, key, covars, t, dt):
        first, second = jax.random.split(key)
        infections = fast_binomial(first, X_["S"], -jax.numpy.expm1(-theta_["beta"] * X_["I"] / 763 * dt))
        recoveries = fast_binomial(second, X_["I"], theta_["gamma"] * dt)
        return {"S": X_["S"] - infections, "I": X_["I"] + infections - recoveries}

    def dmeas(Y_, X_, theta_, covars, t):
        return jax.scipy.stats.poisson.logpmf(Y_["in_bed"], theta_["rho"] * X_["I"] + 1e-10)

    theta = pypomp.PompParameters({"beta": BETA, "gamma": GAMMA, "rho": RHO})
    counts = data.astype(float).set_index("day")
    model = pypomp.Pomp(counts, theta, ["S", "I"], 0.0, rinit, rproc, dmeas=dmeas, nstep=round(1 / DT))

    def run():
        model.pfilter(J=particles, key=jax.random.key(1))
        return model.results_history[-1].logLiks

    return run


def filters(particles, peer):
    model, data = bn.Model.load(MODEL).replace(beta=BETA, gamma=GAMMA, rho=RHO), pd.read_csv(COUNTS)
    ours = partial(bn.log_likelihood, model, data, time="day", particles=particles, rng=1, threads=1)
    if peer == "pypomp":
        return ours, pypomp_filter(data, particles)
    return ours, partial(numba_filter, data["in_bed"].to_numpy(), BETA, GAMMA, RHO, particles)


def fits():
    model, data = bn.Model.load(MODEL), pd.read_csv(COUNTS)
    return partial(bn.fit, model, data, rng=1), scaled(
        partial(numba_fit, data["in_bed"].to_numpy(), TUNED_LENGTH // 5), 5
    )


def first_days():
    fit = bn.fit(MODEL, pd.read_csv(COUNTS)[:6], rng=1)
    parameters = [fit.draws[name].to_numpy().ravel() for name in ("beta", "gamma", "rho")]
    return fit, np.column_stack([*parameters, *(fit.end_states[name].ravel() for name in ("S.0", "I.0"))])


def forecasts(runs):
    fit, draws = first_days()
    return partial(fit.forecast, until=20, runs=runs, rng=1), partial(numba_forecast, draws, 14, runs)


def commands(ours, theirs):
    run = partial(subprocess.run, check=True, capture_output=True, cwd=HERE)
    script = f"from fitting import *; {theirs}"
    return partial(run, [sys.executable, "-m", "binomia", *ours]), partial(run, [sys.executable, "-c", script])


def fit_commands():
    theirs = "print(pd.DataFrame(numba_fit(pd.read_csv(COUNTS)['in_bed'].to_numpy()).reshape(-1, 5)).describe())"
    return commands(["fit", MODEL, COUNTS, "--seed", "1"], theirs)


def forecast_commands(runs):
    (fit, draws), folder = first_days(), Path(FOLDER.name)
    fit.save(folder / "fit.nc")
    np.save(folder / "draws.npy", draws)
    theirs = f"print_forecast(np.load({str(folder / 'draws.npy')!r}), 14, {runs})"
    return commands(["forecast", folder / "fit.nc", "--until", "20", "--runs", str(runs)], theirs)


FOLDER = tempfile.TemporaryDirectory()
TUNED = "Numba particle MCMC, already tuned"
CASES = [
    Case("log_likelihood, 30,000 particles, one thread", "Numba filter", partial(filters, 30_000, "Numba"), 4),
    Case("log_likelihood, 300,000 particles, one thread", "pypomp", partial(filters, 300_000, "pypomp")),
    Case("fit, boarding school", TUNED, fits, memory_mb=1000),
    Case("binomia fit, boarding school", f"script with {TUNED}", fit_commands, memory_mb=1000),
    Case("forecast, 10,000 runs", "Numba loop", partial(forecasts, 10_000)),
    Case("binomia forecast, 100,000 runs", "script with a Numba loop", partial(forecast_commands, 100_000)),
    Case("rt, Italy, CPU time for 400 effective draws", "NumPyro's NUTS", renewal.against_nuts, 30, memory_mb=1000),
    Case("rt, Italy, update with one more week", "a fresh fit", renewal.one_more_week, 3),
    Case("rt, 500 days", "125 days, in proportion", renewal.long_series, 0.7, memory_mb=1500),
]
