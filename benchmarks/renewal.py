"""R through time in Italy's first wave, beside NumPyro's NUTS; and what an update or a long series costs."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Seconds, scaled
from scipy import stats

import binomia as bn
from binomia.fitting.diagnostics import diagnose

ITALY = Path(__file__).parents[1] / "examples" / "italy_cases_2020.csv"
rt = partial(bn.rt, generation="gamma(2.5, 0.5)", delay="gamma(4, 0.5)", rng=1, threads=1)
GENERATION = np.diff(stats.gamma(2.5, scale=2).cdf([0, *np.arange(1.5, 16)]))  # from lag 1
DELAY = np.diff(stats.gamma(4, scale=2).cdf([0, *np.arange(0.5, 22)]))  # from lag 0
GENERATION, DELAY = GENERATION / GENERATION.sum(), DELAY / DELAY.sum()


def nuts(cases, warm_up=400, length=600):
    """CPU seconds to compile, to warm one chain up, and to draw until every parameter has 400 effective draws.

    The model is that of `rt`, with what helps NUTS: infections are their means, the walk is not centred, and the growth
    before the start is free, where `rt` ties it to the first R. The weekdays, which are known only as shares, have a
    dense mass. Only the drawing is scaled, from `length` draws.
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
        earlier = seed * jnp.exp(numpyro.sample("growth", laws.Normal(0.05, 0.1)) * (5 - np.arange(1, lags + 1)))
        _, infections = jax.lax.scan(renew, earlier[: len(GENERATION)], R)
        reports = jnp.convolve(jnp.append(earlier[::-1], infections), DELAY, "valid")
        expected = reports * pattern[np.arange(days) % 7] / pattern.mean()
        numpyro.sample("cases", laws.NegativeBinomial2(expected, size), obs=cases)

    kernel = infer.NUTS(model, init_strategy=infer.init_to_median, dense_mass=[("by_weekday",)])
    started = time.process_time()
    chain = infer.MCMC(kernel, num_warmup=warm_up, num_samples=length, progress_bar=False)
    chain.warmup(jax.random.key(1))
    jax.block_until_ready(chain.post_warmup_state)
    warmed = time.process_time()
    chain.run(jax.random.key(2))
    draws = {name: np.asarray(each) for name, each in chain.get_samples().items()}
    drawing = time.process_time() - warmed
    entries = [*(draws[name] for name in ("first_R", "seed", "walk", "size")), *draws["by_weekday"].T]
    return Seconds(warmed - started + drawing * 400 / min(diagnose(each[None]).ess for each in entries))


def against_nuts():
    data = pd.read_csv(ITALY)

    def ours():
        started, fit = time.process_time(), rt(data)
        assert fit.converged
        fit.states("R", rng=1, threads=1)
        return Seconds(time.process_time() - started)

    return ours, partial(nuts, data["cases"].to_numpy())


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
    data = synthetic_waves(500)
    return partial(rt, data), scaled(partial(rt, data[:125]), 4)
