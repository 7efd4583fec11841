"""Pooling and ranking groups, beside NumPyro's NUTS."""

import time
from functools import partial

import numpy as np
from harness import Case, Seconds
from scipy import stats

import binomia as bn
from binomia.fitting.diagnostics import diagnose


def synthetic_groups(count):
    rng = np.random.default_rng(1)
    trials = rng.integers(20, 500, count)
    return {"k": rng.binomial(trials, rng.beta(4, 40, count)), "n": trials}


def ranked(data):
    started, pooled = time.process_time(), bn.pool(data, successes="k", trials="n")
    pooled.prob_best(), pooled.ranks()
    return Seconds(time.process_time() - started)


def nuts(data):
    """CPU seconds for 4,000 effective draws, in proportion. They include JAX's compiling, which each process pays.

    The groups' rates are integrated out and drawn afterwards, which is the quicker way for NUTS.
    """
    import jax
    import numpyro
    from numpyro import distributions as laws
    from numpyro import infer

    numpyro.enable_x64()

    def model():
        mean = numpyro.sample("mean", laws.Uniform())
        strength = numpyro.sample("spread", laws.Uniform(0, 10)) ** -2  # flat in this is (alpha + beta)^(-5/2)
        law = laws.BetaBinomial(mean * strength, (1 - mean) * strength, data["n"])
        numpyro.sample("k", law, obs=data["k"])

    started = time.process_time()
    chain = infer.MCMC(infer.NUTS(model), num_warmup=500, num_samples=6000, progress_bar=False)
    chain.run(jax.random.key(1))
    mean, spread = (np.asarray(chain.get_samples()[name])[:, None] for name in ("mean", "spread"))
    rates = np.random.default_rng(1).beta(mean / spread**2 + data["k"], (1 - mean) / spread**2 + data["n"] - data["k"])
    stats.rankdata(rates, axis=1).mean(axis=0)
    spent = time.process_time() - started
    return Seconds(spent * 4000 / min(diagnose(each.reshape(2, -1)).ess for each in (mean, spread)))


def against_nuts():
    data = synthetic_groups(100)
    return partial(ranked, data), partial(nuts, data)


def many_groups():
    few = synthetic_groups(100)
    return partial(ranked, synthetic_groups(10_000)), lambda: Seconds(100 * ranked(few))


CASES = [
    Case("pool and rank 100 groups", "NumPyro, for 4,000 effective draws", against_nuts, target=20),
    Case("pool and rank 10,000 groups", "100 times our own 100 groups", many_groups),
]
