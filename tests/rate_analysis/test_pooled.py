import numpy as np
import pytest
from scipy import special, stats

import binomia as bn


def pool(k, n):
    return bn.pool({"k": k, "n": n}, successes="k", trials="n")


@pytest.mark.parametrize(("k", "n"), [([0, 9, 9, 30, 4], [25, 60, 60, 90, 4]), ([0, 1, 5, 2], [5, 5, 5, 400])])
def test_against_draws_from_a_plain_grid(k, n):
    """Bounds are five standard errors, so a false alarm has chance under 1e-4."""
    k, n, rng, size = np.array(k), np.array(n), np.random.default_rng(1), 40_000
    u, v = (axis.ravel() for axis in np.meshgrid(np.arange(-8, 8, 0.15), np.arange(-8, 22, 0.4)))
    a, b = np.exp(v) * special.expit([u, -u])
    logs = stats.betabinom.logpmf(k, n, a[:, None], b[:, None]).sum(axis=1) + np.log(a * b) - 2.5 * v
    at = rng.choice(len(a), (size, 1), p=special.softmax(logs))
    # Logs of Gamma draws, which don't underflow at small shapes.
    up, down = (np.log(rng.gamma(s + 1)) - rng.exponential(size=s.shape) / s for s in (a[at] + k, b[at] + (n - k)))
    pooled = pool(k, n)
    for better, sign in [("lower", 1), ("higher", -1)]:
        ranks = stats.rankdata(sign * (up - down), axis=1)
        assert pooled.prob_best(better=better).to_numpy() == pytest.approx((ranks == 1).mean(0), abs=2.5 / size**0.5)
        assert pooled.ranks(better=better).to_numpy() == pytest.approx(ranks.mean(0), abs=7 / size**0.5)
    assert pooled.new.mean() == pytest.approx(special.softmax(logs) @ (a / (a + b)), rel=1e-3)


@pytest.mark.parametrize(("n", "error"), [([40, 50, 90], 1e-5), ([10**9, 10**9, 30], 1e-3)])
def test_chances_match_those_of_independent_arms_at_each_node(n, error):
    pooled = pool([n[0] // 10, n[1] // 10 + 3, 9], n)
    groups = [pooled[name].betas for name in pooled]
    for at in np.argsort(pooled.new.weights)[[-1, -100]]:
        pooled._nodes = type(pooled._nodes)(pooled.new.betas.alpha[[at]], pooled.new.betas.beta[[at]], np.ones(1))
        assert pooled.prob_best().to_numpy() == pytest.approx(bn.prob_best([g[at] for g in groups]), abs=error)


def test_many_equal_groups_share_the_honours():
    pooled = pool([10] * 2000 + [11], [100] * 2001)
    assert pooled.prob_best().to_numpy() == pytest.approx(1 / 2001, rel=0.05)
    assert pooled.ranks().mean() == pytest.approx(1001)


def test_groups_by_name():
    data = {"ward": list("AAB"), "sex": list("fmf"), "k": [1, 5, 9], "n": [20, 30, 40]}
    pooled = bn.pool(data, successes="k", trials="n", by=["ward", "sex"])
    assert list(pooled) == list(pooled.ranks().index) == [("A", "f"), ("A", "m"), ("B", "f")]
    row = pooled.table.iloc[2]
    assert pooled["B", "f"].interval() == pytest.approx((row["low"], row["high"]), rel=1e-5)
    assert pooled.get("C") is None
    with pytest.raises(bn.InputError, match="unknown group"):
        pooled["C"]


@pytest.mark.parametrize(
    ("k", "n", "message"),
    [([0, 0], [5, 9], "none has both"), ([5, 9], [5, 9], "none has both"), ([3], [9], "two groups")],
)
def test_refusals(k, n, message):
    with pytest.raises(bn.InputError, match=message):
        pool(k, n)


def test_published(published):
    new = bn.pool(published / "ankylosing_spondylitis.csv", successes="responders", trials="patients").new
    assert [new.mean(), *new.interval()] == pytest.approx([0.259, 0.101, 0.471], abs=5e-4)
    pooled = bn.pool(published / "surgical_hospitals.csv", successes="deaths", trials="operations", by="hospital")
    apart = bn.Beta(1, 1).update(pooled.table["successes"], pooled.table["trials"])
    assert pooled.prob_best(better="lower")[1] == pytest.approx(0.46, abs=0.005)
    assert bn.prob_best(apart, better="lower")[0] == pytest.approx(0.83, abs=0.005)


def test_a_group_asked_for_as_text_is_offered_as_its_number():
    with pytest.raises(KeyError, match=r"'1'; did you mean 1\?"):
        pool([3, 5], [10, 10])["1"]
