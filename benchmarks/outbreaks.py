"""Models of real size, on one thread: measles in London, and an SEIR by age, dose and region."""

import math
import os
import runpy
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
from harness import Case, scaled

import binomia as bn

PUBLISHED = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests" / "published_data.py")))
LONDON = PUBLISHED.MODELS / "measles_london.toml"
PEER_ROWS, PEER_RUNS = 104, 8  # the peers' times are scaled up from one two-year cycle, and from so many runs
YEAR = 365.25
SIGMA, GAMMA, WANING, DOSING, DT = 0.3, 0.2, 0.005, 0.01, 0.5
PROTECTION = np.array([0, 0.5, 0.8])


def london_by_day(model, data):
    """What a peer works out once: the day of each row, the first state, and each day's known inputs."""
    p, start = SimpleNamespace(**model.parameters), pd.Timestamp("1949-12-30")
    people = pd.read_csv(PUBLISHED.FOLDER / "measles_london_demography.csv", parse_dates=["date"])
    ends = (pd.to_datetime(data["date"]) - start).dt.days.to_numpy() + 1
    days, known = np.arange(ends[-1] + 1), (people["date"] - start).dt.days
    population, births = (np.interp(days, known, people[name]) for name in ("population", "births"))
    day = (days - 2) % YEAR
    in_term = sum((first <= day) & (day <= last) for first, last in ((7, 100), (115, 199), (252, 300), (308, 356)))
    beta = p.R0 * np.where(in_term, 1 + p.amplitude * 0.2411 / 0.7589, 1 - p.amplitude)
    contact = beta * -np.expm1(-(p.gamma + p.mu) / YEAR) / population
    entrants = births * ((1 - p.cohort) / YEAR + p.cohort * (np.floor(day) == 251))
    constants = p.iota, p.alpha, 1 / (YEAR * p.sigma_se**2), p.sigma / YEAR, p.gamma / YEAR, p.mu / YEAR, p.rho, p.psi
    return ends, np.rint(np.array([p.S0, p.E0, p.I0]) * population[0]).astype(np.int64), contact, entrants, constants


@numba.njit(cache=True)
def _exits(generator, n, leaving, share):
    """Those who move on, and all who leave."""
    left = generator.binomial(n, leaving)
    return left - generator.binomial(left, 1 - share), left


@numba.njit(cache=True)
def numba_london(generator, counts, ends, first, contact, entrants, constants, particles):
    """The log-likelihood, from a bootstrap filter with systematic resampling."""
    iota, alpha, shape, sigma, gamma, mu, rho, psi = constants
    state, resampled = np.empty((particles, 3), np.int64), np.empty((particles, 3), np.int64)
    state[:] = first
    weights, total, begun = np.empty(particles), 0.0, 0
    leaving_E, leaving_I = -math.expm1(-sigma - mu), -math.expm1(-gamma - mu)
    for count, end in zip(counts, ends):  # noqa: B905
        mass = 0.0
        for i in range(particles):
            S, E, I, recovered = state[i, 0], state[i, 1], state[i, 2], 0
            for day in range(begun, end):
                force = contact[day] * (I + iota) ** alpha * generator.standard_gamma(shape) / shape
                infections, left_S = _exits(generator, S, -math.expm1(-force - mu), force / (force + mu))
                onsets, left_E = _exits(generator, E, leaving_E, sigma / (sigma + mu))
                recoveries, left_I = _exits(generator, I, leaving_I, gamma / (gamma + mu))
                S, E, I = S + generator.poisson(entrants[day]) - left_S, E + infections - left_E, I + onsets - left_I
                recovered += recoveries
            state[i, 0], state[i, 1], state[i, 2] = S, E, I
            mean = rho * recovered
            gap, scale = abs(count - mean), math.sqrt(2 * mean * (1 - rho + psi * psi * mean)) + 1e-18
            mass += (math.erfc((gap - 0.5) / scale) - (math.erfc((gap + 0.5) / scale) if count else 0)) / 2 + 1e-300
            weights[i] = mass
        total, begun = total + math.log(mass / particles), end
        uniform, parent = generator.random(), 0
        for i in range(particles):
            while weights[parent] < (i + uniform) * mass / particles and parent < particles - 1:
                parent += 1
            resampled[i, 0], resampled[i, 1], resampled[i, 2] = state[parent, 0], state[parent, 1], state[parent, 2]
        state, resampled = resampled, state
    return total


def pypomp_london(counts, ends, first, contact, entrants, constants, particles):
    """The same model, on pypomp's own approximate samplers. JAX has no setting for threads, so it is given one core."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import jax
    import jax.numpy as jnp
    import pypomp
    from pypomp.random import fast_binomial, fast_gamma, fast_poisson

    iota, alpha, shape, sigma, gamma, mu, rho, psi = map(float, constants)
    contact, entrants = jnp.asarray(contact), jnp.asarray(entrants)

    def rinit(theta_, key, covars, t0):
        return {"S": float(first[0]), "E": float(first[1]), "I": float(first[2]), "C": 0.0}

    def rproc(X_, theta_, key, covars, t, dt):
        keys, day, n = jax.random.split(key, 4), jnp.rint(t).astype(int), jnp.array([X_[name] for name in "SEI"])
        force = contact[day] * (X_["I"] + theta_["iota"]) ** alpha * fast_gamma(keys[0], jnp.array(shape)) / shape
        rates = jnp.array([force, sigma, gamma]) + mu
        left = fast_binomial(keys[1], n, -jnp.expm1(-rates))
        moved = left - fast_binomial(keys[2], left, mu / rates)
        S, E, I = n - left + jnp.array([fast_poisson(keys[3], entrants[day]), moved[0], moved[1]])
        return {"S": S, "E": E, "I": I, "C": X_["C"] + moved[2]}

    def dmeas(Y_, X_, theta_, covars, t):
        mean = rho * X_["C"]
        gap, sd = jnp.abs(Y_["cases"] - mean), jnp.sqrt(mean * (1 - rho + psi * psi * mean)) + 1e-18
        near, far = (jax.scipy.special.ndtr((half - gap) / sd) for half in (0.5, -0.5))
        return jnp.log(near - far * (Y_["cases"] > 0) + 1e-30)

    rows, theta = pd.DataFrame({"cases": counts}, index=ends).astype(float), pypomp.PompParameters({"iota": iota})
    model = pypomp.Pomp(rows, theta, [*"SEIC"], 0.0, rinit, rproc, dmeas=dmeas, dt=1.0, accumvars=["C"])

    def run():
        model.pfilter(J=particles, key=jax.random.key(1))
        return np.asarray(model.results_history[-1].logLiks).item()

    return run


def london(peer, particles=10_000):
    model, data = bn.Model.load(LONDON), pd.read_csv(PUBLISHED.FOLDER / "measles_london.csv")
    ours = partial(bn.log_likelihood, model, data, particles=particles, rng=1, threads=1)
    given = data["cases"][:PEER_ROWS].to_numpy(), *london_by_day(model, data[:PEER_ROWS]), particles
    theirs = pypomp_london(*given) if peer == "pypomp" else partial(numba_london, np.random.default_rng(1), *given)
    return ours, scaled(theirs, len(data) / PEER_ROWS)


@numba.njit(cache=True)
def numba_country(generator, contacts, people, steps, runs):
    """Mean infections. `people` is by age and region, and all start with no dose."""
    (ages, regions), doses, total = people.shape, len(PROTECTION), 0
    prevalence, force = np.empty((ages, regions)), np.empty((ages, regions))
    for _ in range(runs):
        S, E, I, R = np.zeros((4, ages, doses, regions), np.int64)
        S[:, 0], I[:, 0] = people - 5, 5
        for _ in range(steps):
            for age, region in np.ndindex(ages, regions):
                prevalence[age, region] = I[age, :, region].sum() / people[age, region]
            force[:] = 0
            for age, other, region in np.ndindex(ages, ages, regions):
                force[age, region] += contacts[age, other] * prevalence[other, region]
            for age, from_last, region in np.ndindex(ages, doses, regions):
                dose = doses - 1 - from_last  # so that nobody moves twice
                at, dosing = (age, dose, region), DOSING * DT if from_last else 0.0
                hazard = force[age, region] * (1 - PROTECTION[dose]) * DT
                left = generator.binomial(S[at], 1 - (1 - dosing) * math.exp(-hazard))
                dosed = generator.binomial(left, dosing / (dosing + hazard)) if from_last else 0
                onsets, recoveries = generator.binomial(E[at], SIGMA * DT), generator.binomial(I[at], GAMMA * DT)
                waned = generator.binomial(R[at], WANING * DT)
                S[at] += waned - left
                E[at] += left - dosed - onsets
                I[at] += onsets - recoveries
                R[at] += recoveries - waned
                if from_last:
                    S[age, dose + 1, region] += dosed
                total += left - dosed
    return total / runs


def country(regions=10, steps=400, runs=256):
    """A synthetic country of 16 ages and 3 doses. Ours starts from the model's keys, so its time includes lowering."""
    ages = np.arange(16)
    contacts = 0.02 + 0.1 * np.exp(-np.abs(ages[:, None] - ages) / 2)
    people = np.outer(20 - ages, 500 * (1 + np.arange(regions) % 10))
    sizes = {"age": len(ages), "dose": len(PROTECTION), "region": regions}

    def ours():
        model = bn.Model(
            dt=DT,
            groups={name: [f"{name}{k}" for k in range(size)] for name, size in sizes.items()},
            parameters={
                "contacts": {"over": ["age", "age"], "values": contacts.tolist()},
                "people": {"over": ["age", "region"], "values": people.tolist()},
                "protection": {"over": ["dose"], "values": PROTECTION.tolist()},
                "undosed": {"over": ["dose"], "values": [1, 0, 0]},
            },
            compartments={"S": "(people - 5) * undosed", "E": 0, "I": "5 * undosed", "R": 0},
            definitions={"force": "contacts @ (sum(I, 'dose') / people)"},
            flows={
                "infection": {"from": "S", "to": "E", "rate": "force * (1 - protection)"},
                "dosing": {"from": "S", "along": "dose", "rate": DOSING},
                "onset": {"from": "E", "to": "I", "rate": SIGMA},
                "recovery": {"from": "I", "to": "R", "rate": GAMMA},
                "waning": {"from": "R", "to": "S", "rate": WANING},
            },
            outcomes={"infections": "total(sum(infection))"},
        )
        with warnings.catch_warnings(action="ignore"):  # the disease is endemic, so every run is still going
            return bn.sweep(model, {}, until=steps * DT, runs=runs, rng=1, threads=1)

    theirs = partial(numba_country, np.random.default_rng(1), contacts, people, steps, PEER_RUNS)
    return ours, scaled(theirs, runs / PEER_RUNS)


CASES = [
    *(
        Case("log_likelihood, London's measles, 10,000 particles", peer, partial(london, peer), target)
        for peer, target in (("Numba filter", 8), ("pypomp", 4))
        if LONDON.exists()
    ),
    Case("sweep, 16 ages by 3 doses by 10 regions", "Numba loop", country, 4, memory_mb=400),
    Case("sweep, the same by 100 regions", "Numba loop", partial(country, regions=100, runs=64), 4, memory_mb=500),
]
