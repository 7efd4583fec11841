"""R through time in Italy's first wave, beside NumPyro's NUTS; and what an update or a long series costs."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Seconds
from scipy import stats

import binomia as bn
from binomia.fitting.diagnostics import diagnose

ITALY = Path(__file__).parents[1] / "examples" / "italy_cases_2020.csv"
rt = partial(bn.rt, generation="gamma(2.5, 0.5)", delay="gamma(4, 0.5)", rng=1, threads=1)
GENERATION = np.diff(stats.gamma(2.5, scale=2).cdf([0, *np.arange(1.5, 21)]))  # from lag 1
DELAY = np.diff(stats.gamma(4, scale=2).cdf([0, *np.arange(0.5, 27)]))  # from lag 0
GENERATION, DELAY = GENERATION / GENERATION.sum(), DELAY / DELAY.sum()


def nuts(cases, warm_up=400, length=500):
    """Draws by (chain, draw), under the priors of `rt`. NUTS can't sample counts, so its infections are their means.

    The walk is not centred, which mixes better here. The time includes JAX's compiling, which each process pays.
    """
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as laws
    from numpyro import infer

    numpyro.enable_x64()
    days, lags = len(cases), len(DELAY) - 1

    def renew(latest_first, R):
        today = R * (latest_first @ GENERATION)
        return jnp.roll(latest_first, 1).at[0].set(today), today

    def model():
        first_R = numpyro.sample("first_R", laws.LogNormal(0.2, 0.6))
        seed = numpyro.sample("seed", laws.LogNormal(np.log(cases[:7].mean()), 1.5))
        walk, size = numpyro.sample("walk", laws.HalfNormal(0.1)), numpyro.sample("size", laws.LogNormal(3, 2))
        pattern = numpyro.sample("by_weekday", laws.LogNormal(np.zeros(7), 0.4))
        steps = walk * numpyro.sample("shock", laws.Normal(np.zeros(days)))
        R = numpyro.deterministic("R", first_R * jnp.exp(steps.cumsum()))
        earlier = seed * jnp.exp(0.5 * (first_R**0.4 - 1) * (5 - np.arange(1, lags + 1)))
        _, infections = jax.lax.scan(renew, earlier[: len(GENERATION)], R)
        reports = jnp.convolve(jnp.append(earlier[::-1], infections), DELAY, "valid")
        expected = reports * pattern[np.arange(days) % 7] / pattern.mean()
        numpyro.sample("cases", laws.NegativeBinomial2(expected, size), obs=cases)

    kernel = infer.NUTS(model, target_accept_prob=0.9, init_strategy=infer.init_to_median)
    chains = infer.MCMC(
        kernel, num_warmup=warm_up, num_samples=length, num_chains=2, chain_method="sequential", progress_bar=False
    )
    chains.run(jax.random.key(1))
    return {name: np.asarray(draws) for name, draws in chains.get_samples(group_by_chain=True).items()}


def for_400_draws(sample):
    """CPU seconds for 400 effective draws of the parameter that has fewest, by one estimator for both sides."""
    started, draws = time.process_time(), sample()
    spent = time.process_time() - started
    entries = [*(draws[name] for name in ("first_R", "seed", "walk", "size")), *np.moveaxis(draws["by_weekday"], 2, 0)]
    return Seconds(spent * 400 / min(diagnose(each).ess for each in entries))


def against_nuts(**lengths):
    data = pd.read_csv(ITALY)

    def ours():
        (fit := rt(data)).states("R", rng=1, threads=1)
        return {name: draws.to_numpy() for name, draws in fit.draws.items()}

    return partial(for_400_draws, ours), partial(for_400_draws, partial(nuts, data["cases"].to_numpy(), **lengths))


def one_more_week():
    data = pd.read_csv(ITALY)
    return partial(rt(data[:-7]).update, data, rng=1, threads=1), partial(rt, data)


def synthetic_waves(days):
    generator, infections = np.random.default_rng(1), [300] * len(DELAY)
    for R in np.exp(0.2 * np.sin(np.arange(days) / 20)):
        infections.append(generator.poisson(R * np.dot(infections[: -len(GENERATION) - 1 : -1], GENERATION)))
    cases = generator.negative_binomial(30, 30 / (30 + np.convolve(infections, DELAY, "valid")[1:]))
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=days), "cases": cases})


def long_series():
    """The peer is our own fit of the first 128 days, with its time scaled to the length."""
    data = synthetic_waves(1000)

    def in_proportion():
        started = time.perf_counter()
        rt(data[:128])
        return Seconds((time.perf_counter() - started) * 1000 / 128)

    return partial(rt, data), in_proportion
