"""Beta, Discrete and Mixture beside the same work done with NumPy and SciPy. All data are synthetic."""

import warnings

import numpy as np
from harness import Case
from scipy import optimize, special, stats
from scipy.optimize.elementwise import find_root
from scipy.stats.sampling import DiscreteAliasUrn

import binomia as bn

SHAPES, WEIGHTS = np.array([[19.0, 3.5, 1.0], [58.0, 9.4, 1.0]]), np.array([0.5, 0.3, 0.2])


def _groups(count, most_trials=2000):
    rng = np.random.default_rng(1)
    trials = rng.integers(10, most_trials, count)
    return rng.binomial(trials, rng.beta(4, 16, count)), trials


def _mixture():
    return bn.Mixture(bn.Beta(*SHAPES), WEIGHTS)


def _mixture_quantile(q):
    return find_root(lambda x, q: special.betainc(*SHAPES, x[..., None]) @ WEIGHTS - q, (0.0, 1.0), args=(q,)).x


def table_draws(entries, draws):
    values, weights = np.arange(entries), np.random.default_rng(1).random(entries)

    def alias():
        with warnings.catch_warnings(action="ignore"):  # of rounding errors in its large tables
            return DiscreteAliasUrn(weights, random_state=np.random.default_rng(1)).rvs(draws)

    return lambda: bn.Discrete(values, weights).sample(draws, rng=1), alias


def intervals(count, method):
    k, n = _groups(count)
    a, b = k + np.random.default_rng(2).uniform(1, 2, count), n - k + 1.0
    return (
        lambda: getattr(bn.Beta(a, b), method)(0.95),
        lambda: (special.betaincinv(a, b, 0.025), special.betaincinv(a, b, 0.975)),
    )


def fit(count, most_trials=2000):
    k, n = _groups(count, most_trials)

    def loss(log_shapes):
        return -stats.betabinom.logpmf(k, n, *np.exp(log_shapes)).sum()

    return lambda: bn.Beta.fit(k, n), lambda: optimize.minimize(loss, [0, 0], method="L-BFGS-B")


def beta_method(count, method):
    x = np.random.default_rng(1).random(count)
    return lambda: getattr(bn.Beta(54, 26), method)(x), lambda: getattr(stats.beta, method)(x, 54, 26)


def evidence(count):
    k, n = _groups(count)
    return lambda: bn.Beta(4, 16).log_evidence(k, n), lambda: stats.betabinom.logpmf(k, n, 4, 16)


def predictive_interval(trials):
    def summed():
        return np.searchsorted(stats.betabinom.pmf(np.arange(trials + 1), trials, 54, 26).cumsum(), [0.025, 0.975])

    return lambda: bn.Beta(54, 26).predict(trials).interval(), summed


def grid_posterior(points):
    def stitched():
        rates = np.linspace(0, 1, points)
        posterior = special.softmax(stats.beta.logpdf(rates, 15, 5) + stats.binom.logpmf(39, 60, rates))
        return rates[np.searchsorted(posterior.cumsum(), [0.025, 0.975])]

    return lambda: bn.Discrete.grid(bn.Beta(15, 5), points).update(39, 60).interval(), stitched


def grid_predictive(trials):
    prior = bn.Discrete.grid(bn.Beta(15, 5), 1001)
    return (
        lambda: prior.predict(trials),
        lambda: stats.binom.pmf(np.arange(trials + 1)[:, None], trials, prior.values) @ prior.probabilities,
    )


def mixture_quantiles(count):
    q = np.random.default_rng(1).random(count)
    return lambda: _mixture().ppf(q), lambda: _mixture_quantile(q)


def _case(name, peer, prepare, *arguments, target=1.0):
    return Case(name, peer, lambda: prepare(*arguments), target)


CASES = [
    *(
        _case(f"Discrete.sample, {n:,} from {size:,} values", "DiscreteAliasUrn", table_draws, size, n, target=target)
        for size, n, target in [(10, 10**7, 3), (10**6, 10**7, 2)]
    ),
    _case("Beta.interval, 1,000,000 posteriors", "two betaincinv calls", intervals, 10**6, "interval", target=1.5),
    _case("Beta.hdi, 1,000,000 posteriors", "two betaincinv calls", intervals, 10**6, "hdi"),
    *(
        _case(f"Beta.fit, {n:,} groups of up to {most:,}", "betabinom under L-BFGS-B", fit, n, most, target=target)
        for n, most, target in [(10**5, 2000, 10), (10**5, 10**6, 1)]
    ),
    *(_case(f"Beta.{name}, 1,000,000 points", "scipy.stats.beta", beta_method, 10**6, name) for name in ("cdf", "ppf")),
    _case("Beta.log_evidence, 1,000,000 groups", "scipy.stats.betabinom", evidence, 10**6),
    _case("Beta.predict, 1,000,000 trials", "scipy.stats.betabinom", predictive_interval, 10**6),
    _case("Grid posterior, 1,000,000 points", "scipy.stats, in logs", grid_posterior, 10**6),
    _case("Discrete.predict, 10,000 trials", "scipy.stats.binom", grid_predictive, 10**4),
    _case("Mixture.ppf, 100,000 points", "betainc under find_root", mixture_quantiles, 10**5),
]
