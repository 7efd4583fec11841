import functools
import itertools

import numpy as np
import pytest
from scipy import stats

import binomia as bn
from binomia import Beta, Mixture
from binomia.rate_analysis import frontier
from binomia.rate_analysis.arms import as_arm
from binomia.rate_analysis.planning import Study

FLAT, ROBUST = Beta(1, 1), Mixture([Beta(19, 58), Beta(1, 1)], [0.8, 0.2])


def enumerated(batches, control, treatment, threshold, prior=None, so_far=((0, 0), (0, 0)), **options):
    """Walk every sequence of batches, asking `compare` at each look."""
    priors = [(prior or {}).get(name, FLAT) for name in ("control", "treatment")]

    @functools.cache
    def wins(*counts):
        arms = (
            each.update(k + seen[0], n + seen[1]) for each, (k, n), seen in zip(priors, counts, so_far, strict=True)
        )
        return bn.compare(*arms, **options).prob_better > threshold + 1e-9

    @functools.cache
    def chances(arm, k, n, more):
        truth = (control, treatment)[arm]
        if isinstance(truth, Beta):
            return stats.betabinom.pmf(range(more + 1), more, truth.alpha + k, truth.beta + n - k)
        return stats.binom.pmf(range(more + 1), more, truth)

    @functools.cache
    def onward(look, x, y):
        if look and wins(x, y):
            return 1.0
        if look == len(batches):
            return 0.0
        m, n = batches[look]
        steps = itertools.product(enumerate(chances(0, *x, m)), enumerate(chances(1, *y, n)))
        return sum(p * q * onward(look + 1, (x[0] + i, x[1] + m), (y[0] + j, y[1] + n)) for (i, p), (j, q) in steps)

    return onward(0, (0, 0), (0, 0))


@pytest.mark.parametrize(
    ("batches", "design"),
    [
        ([(2, 2)], {"threshold": 0.95}),  # 0/2 against 2/2 is exactly 0.95
        ([(3, 3), (2, 2), (2, 2)], {}),
        ([(2, 4), (2, 4)], {"prior": {"control": ROBUST}}),
        ([(6, 6)], {"margin": 0.1, "prior": {"control": Beta(0.01, 0.01), "treatment": Beta(0.5, 0.5)}}),
        ([(3, 3), (3, 3)], {"margin": -0.3, "better": "lower", "prior": {"treatment": ROBUST}}),
        ([(3, 3), (3, 3)], {"control": Beta(2, 5), "treatment": Beta(0.5, 0.5), "so_far": [(1, 5), (3, 6)]}),
        ([(3, 3), (3, 3)], {"control": 0, "treatment": 0.3}),
        ([(5, 5)], {"control": 0.6, "treatment": 1}),
    ],
)
def test_power_is_the_sum_over_every_outcome(batches, design):
    design = {"control": 0.25, "treatment": 0.5, "threshold": 0.8} | design
    trials = tuple(np.sum(batches, axis=0))
    assert bn.power(trials, looks=len(batches), **design) == pytest.approx(enumerated(batches, **design), abs=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_compare_changes_its_verdict_at_the_frontier(seed):
    rng = np.random.default_rng(seed)
    shapes = 10 ** rng.uniform(-2, 3, (2, 2, 2))
    priors = [Mixture([Beta(*a), Beta(*b)], [0.7, 0.3]) if seed % 2 else Beta(*a) for a, b in shapes]
    n, margin, threshold = (
        int(10 ** rng.uniform(0.5, 3.5)),
        rng.choice([0, 1e-4, 0.1, -0.02, -0.6]),
        rng.uniform(0.5, 1),
    )
    x, y = (frontier.Outcomes(as_arm("prior", each), np.arange(n + 1), n) for each in priors)
    first = frontier.first_wins(x, y, margin, threshold)
    for i in [0, n, *rng.integers(n, size=3)]:
        for j in {first[i] - 1, first[i]} - {-1, n + 1}:
            chance = bn.compare(priors[0].update(i, n), priors[1].update(j, n), margin=margin).prob_better
            assert (chance > threshold) == (j == first[i])


def test_known_figures():
    assert bn.power(40, control=0.25, treatment=0.5) == pytest.approx(0.6474, abs=5e-5)
    assert bn.sample_size(control=0.19, treatment=0.20) == pytest.approx(24_640, abs=10)
    assert bn.power(14_000, control=0.1, treatment=0.1, threshold=0.95, looks=14) == pytest.approx(0.19, abs=0.005)


def test_a_huge_study_meets_the_normal_limit():
    n, p, q = 10**9, 0.001, 0.001004
    z = (q - p) / np.sqrt((p * (1 - p) + q * (1 - q)) / n)
    assert bn.power(n, control=p, treatment=q) == pytest.approx(stats.norm.cdf(z - stats.norm.ppf(0.975)), abs=1e-5)


@pytest.mark.parametrize(("control", "treatment", "expected"), [(0, 0, 0), (1, 1, 0), (0, 1, 1), (1, 0, 0)])
def test_no_events_and_all_events(control, treatment, expected):
    assert bn.power(10**9, control=control, treatment=treatment, looks=2) == pytest.approx(expected, abs=1e-12)


def test_the_size_is_the_first_to_reach_the_power():
    design = {"control": 0.6, "treatment": 0.2, "better": "lower"}
    assert bn.sample_size(**design) == next(n for n in itertools.count(1) if bn.power(n, **design) >= 0.8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"treatment": 0.1}, "unless the treatment's true rate is higher"),
        ({"treatment": 0.3, "margin": 0.1}, "by more than 0.1"),
        ({"treatment": Beta(3, 7)}, "is only 0.738"),
        ({"treatment": 30}, "a rate from 0 to 1"),
        ({"power": 80}, "such as 0.8"),
        ({"threshold": 1}, "such as 0.975"),
        ({"prior": {"placebo": FLAT}}, "unknown arm"),
        ({"prior": bn.Discrete([0.1, 0.2], [1, 1])}, "not a table"),
        ({"so_far": (3, 10)}, "for each arm"),
        ({"so_far": [(3, 2), (1, 2)]}, "the successes so far"),
    ],
)
def test_a_size_that_cannot_be_given_is_explained(change, message):
    with pytest.raises(bn.InputError, match=message):
        bn.sample_size(**{"control": 0.2, "treatment": 0.3} | change)


@pytest.mark.parametrize(("control", "looks", "message"), [(0.2, 2, "too many outcomes"), (FLAT, 1, "any of")])
def test_too_much_work_is_refused(control, looks, message):
    with pytest.raises(bn.InputError, match=message):
        bn.power(10**9, control=control, treatment=0.2, looks=looks)


def test_every_way_to_plan_has_the_same_defaults():
    assert bn.power.__kwdefaults__ == Study.__init__.__kwdefaults__
    assert bn.power.__kwdefaults__.items() <= bn.sample_size.__kwdefaults__.items()
