"""A grid without `points`, against the closed forms of the densities that it is given."""

import pickle

import numpy as np
import pytest
from scipy import stats

import binomia as bn

SPIKED = bn.Mixture([bn.Beta(3.337e9, 6.663e9), bn.Beta(1, 1)], [1, 1])
DENSITIES = {
    "slope": (lambda p: 1 - p, bn.Beta(1, 2)),
    "one number at a time": (lambda p: float(p) ** 2, bn.Beta(3, 1)),
    "infinite ends": (lambda p: (p * (1 - p)) ** -0.5, bn.Beta(0.5, 0.5)),
    "scipy": (stats.beta(3, 9), bn.Beta(3, 9)),
    "spiked function": (SPIKED.pdf, SPIKED),
    "spiked": (SPIKED, SPIKED),
    "rare": (bn.Beta(2, 20_000), bn.Beta(2, 20_000)),
}


@pytest.fixture(scope="module", params=DENSITIES)
def priors(request):
    density, exact = DENSITIES[request.param]
    return bn.Discrete.grid(density), exact


def assert_resolved(grid, exact):
    found, expected = ([law.mean(), law.std(), law.median(), *law.interval(), *law.hdi()] for law in (grid, exact))
    size = 5 if isinstance(exact, bn.Mixture) or exact == bn.Beta(0.5, 0.5) else 7  # where the hdi is unique
    assert found[:size] == pytest.approx(expected[:size], rel=0, abs=0.003 * exact.std())


def test_rare_events():
    posterior = bn.Discrete.grid(lambda p: 1 - p).update(10, 100_000)
    assert posterior.interval() == pytest.approx(stats.beta(11, 99_992).interval(0.95), rel=1e-3)
    assert posterior.mode() == pytest.approx(10 / 100_001, rel=1e-3)
    assert posterior.pdf([-1, 1e-4]) == pytest.approx(stats.beta(11, 99_992).pdf([-1, 1e-4]), rel=1e-4)
    assert posterior.sf(6e-4) == pytest.approx(stats.beta(11, 99_992).sf(6e-4), rel=0.05, abs=0)
    assert bn.Discrete.grid(bn.Beta(2, 20_000)).mean() == pytest.approx(2 / 20_002, rel=1e-5)


@pytest.mark.parametrize(("k", "n"), [(0, 0), (39, 60), (0, 10**9), (10**9, 10**9), (3 * 10**11, 10**12)])
def test_the_prior_and_every_posterior_are_resolved(priors, k, n):
    grid, exact = priors
    assert_resolved(grid.update(k, n), exact.update(k, n))
    assert grid.log_evidence(k, n) == pytest.approx(exact.log_evidence(k, n), abs=1e-4)


def test_random_betas_and_counts():
    rng = np.random.default_rng(1)
    for a, b, n, share in 10 ** rng.uniform([-0.5, 0, 0, -8], [9, 9, 12, 0], (60, 4)):
        k, n = int(n * share), int(n)
        assert_resolved(bn.Discrete.grid(bn.Beta(a, b)).update(k, n), bn.Beta(a, b).update(k, n))


def test_batches_pickles_and_arrays_give_what_one_update_gives(priors):
    grid, exact = priors
    first = pickle.loads(pickle.dumps(grid.update(0, 10**6)))
    assert first.update(10**6, 10**6) == grid.update(10**6, 2 * 10**6)
    k, n = [1, 5000], [10**7, 10**4]
    assert first.update(k, n).mean() == pytest.approx(exact.update(0, 10**6).update(k, n).mean(), rel=1e-5)
    assert first.log_evidence(k, n) == pytest.approx(exact.update(0, 10**6).log_evidence(k, n), abs=1e-4)


@pytest.mark.parametrize("trials", [0, 20, 10_000])
def test_predictions_are_smooth_however_many_the_trials(priors, trials):
    found, expected = (prior.predict(trials).probabilities for prior in priors)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-12)


def test_comparing_rare_events():
    priors = bn.Discrete.grid(lambda p: 1 - p), bn.Beta(1, 2)
    found, exact = (bn.compare(prior.update(10, 10**5), prior.update(20, 10**5)) for prior in priors)
    assert (found.prob_better, *found.ratio) == pytest.approx((exact.prob_better, *exact.ratio), rel=1e-3)


@pytest.mark.parametrize(("centre", "width"), [(0.33371234, 1e-6), (0.25, 1e-10), (3e-8, 1e-10)])
def test_a_narrow_spike_keeps_its_half_of_the_prior(centre, width):
    grid = bn.Discrete.grid(lambda p: 1 + stats.norm.pdf(p, centre, width))
    assert grid.mean() == pytest.approx((0.5 + centre) / 2, rel=1e-4)
    assert grid.mode() == pytest.approx(centre, rel=0, abs=0.01 * width)


def test_a_posterior_pressed_against_the_edge_of_its_prior():
    grid = bn.Discrete.grid(lambda p: (p >= 1 / 7) & (p <= 3 / 7))
    assert grid.interval(1) == grid.update(0, 10**6).interval(1) == pytest.approx((1 / 7, 3 / 7), rel=1e-14)
    assert grid.update(0, 10**6).mean() - 1 / 7 == pytest.approx(6 / 7 / (10**6 + 2), rel=1e-4)


def test_what_cannot_be_resolved_is_refused():
    with pytest.raises(bn.InputError, match=r"finite area.*towards 0"):
        bn.Discrete.grid(lambda p: 1 / p)
    with pytest.raises(bn.InputError, match="too small for a float"):
        bn.Discrete.grid(lambda p: (1 - p) ** 20_000).update(50_000, 100_000)


def test_a_plot_shows_the_density():
    (line,) = bn.plot.densities(bn.Discrete.grid(SPIKED)).lines
    np.testing.assert_allclose(line.get_ydata(), SPIKED.pdf(line.get_xdata()), rtol=1e-4)
    assert line.axes.get_ylabel() == "Density"


def test_rates_resolve_each_group():
    counts = {"group": ["a", "b"], "k": [10, 900], "n": [10**5, 10**3]}
    found, exact = (
        bn.rates(counts, successes="k", trials="n", by="group", prior=prior)[["mean", "low", "high"]]
        for prior in (bn.Discrete.grid(lambda p: 1 - p), bn.Beta(1, 2))
    )
    np.testing.assert_allclose(found, exact, rtol=1e-3)
