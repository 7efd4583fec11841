"""The epidemic simulations that a skilled user would write by hand."""

import numba
import numpy as np

REFERENCE_B = np.arange(2, 11) / 20


def reference_a(susceptibles=1000):
    """The reference sweep's values of a, scaled to keep its reproduction numbers."""
    return np.arange(1, 11) / (10 * susceptibles)


@numba.njit(cache=True)
def _binomial(generator, n, p, legacy):
    return np.random.binomial(n, p) if legacy else generator.binomial(n, p)  # noqa: NPY002


@numba.njit(cache=True)
def _never_infected(generator, a, b, susceptibles, steps, runs, legacy):
    total = 0
    for _ in range(runs):
        S, I = susceptibles, 1
        for _ in range(steps):
            infections = _binomial(generator, S, 1 - (1 - a) ** I, legacy)
            I += infections - _binomial(generator, I, b, legacy)
            S -= infections
            if I == 0:
                break
        total += S
    return total / runs


def numba_sweep(a_values, b_values, *, susceptibles=1000, steps=100, runs=4000):
    """Mean S at the end, from a loop that stops at extinction. It uses whichever of Numba's samplers is the faster."""
    generator, legacy = np.random.default_rng(1), susceptibles <= 1000
    return np.array(
        [[_never_infected(generator, a, b, susceptibles, steps, runs, legacy) for b in b_values] for a in a_values]
    )


def numpy_sweep(a_values, b_values, *, susceptibles=1000, steps=100, runs=4000):
    """The same, vectorised over the runs that are still going."""
    generator, means = np.random.default_rng(1), np.empty((len(a_values), len(b_values)))
    for i, j in np.ndindex(means.shape):
        S, I, total = np.full(runs, susceptibles), np.ones(runs, int), 0
        for _ in range(steps):
            infections = generator.binomial(S, -np.expm1(I * np.log1p(-a_values[i])))
            S, I = S - infections, I + infections - generator.binomial(I, b_values[j])
            total += S[I == 0].sum()
            S, I = S[I > 0], I[I > 0]
            if not len(S):
                break
        means[i, j] = (total + S.sum()) / runs
    return means


@numba.njit(cache=True)
def numba_runs(generator, a, b, susceptibles, steps, runs):
    """Every run's S, I, R, infections and recoveries."""
    out = np.zeros((runs, steps + 1, 5), np.int64)
    for run in range(runs):
        S, I, R, infections, recoveries = susceptibles, 1, 0, 0, 0
        for step in range(steps + 1):
            out[run, step] = S, I, R, infections, recoveries
            infections = recoveries = 0
            if I:
                infections = _binomial(generator, S, 1 - (1 - a) ** I, True)
                recoveries = _binomial(generator, I, b, True)
            S, I, R = S - infections, I + infections - recoveries, R + recoveries
    return out


@numba.njit(cache=True)
def numba_sis(generator, a, b, steps, runs):
    """Mean infectives at the end of an endemic SIS."""
    total = 0
    for _ in range(runs):
        I = 100
        for _ in range(steps):
            I += generator.binomial(1100 - I, 1 - (1 - a) ** I) - generator.binomial(I, b)
        total += I
    return total / runs


@numba.njit(cache=True)
def numba_grouped_seir(generator, contacts, population, beta, sigma, gamma, dt, steps, runs):
    """Mean of those never infected, in an SEIR with a contact matrix and five first cases in each group."""
    groups, total, legacy = len(population), 0, population.max() <= 10_000
    onset, recovery, prevalence = sigma * dt, gamma * dt, np.empty(groups)
    for _ in range(runs):
        S, E, I = population - 5, np.zeros(groups, np.int64), np.full(groups, 5)
        for _ in range(steps):
            for g in range(groups):
                prevalence[g] = I[g] / population[g]
            for g in range(groups):
                force = 0.0
                for h in range(groups):
                    force += contacts[g, h] * prevalence[h]
                infections = _binomial(generator, S[g], -np.expm1(-beta * force * dt), legacy)
                onsets = _binomial(generator, E[g], onset, legacy)
                S[g] -= infections
                E[g] += infections - onsets
                I[g] += onsets - _binomial(generator, I[g], recovery, legacy)
            if not (E.any() or I.any()):
                break
        total += S.sum()
    return total / runs
