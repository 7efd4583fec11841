import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import binomia as bn
from binomia import Beta, Gamma

ROWS = [(1, "new", 4, 20), (2, "control", 3, 30), (2, "new", 6, 20), (3, "control", 5, 30)]
TRIAL = pd.DataFrame(ROWS, columns=["day", "arm", "won", "n"])
COLUMNS = {"successes": "won", "trials": "n", "by": "arm"}


def test_each_period_has_the_verdict_on_all_counts_so_far():
    with pytest.warns(UserWarning, match="in day 1, there is no arm 'control'"):
        table = bn.compare_rates(TRIAL, **COLUMNS, time="day")
    expected = [bn.compare(control, Beta(11, 31)).prob_better for control in (Beta(4, 28), Beta(9, 53))]
    assert (table.day.tolist(), table.prob_better.tolist()) == ([2, 3], expected)
    np.testing.assert_array_equal(bn.plot.verdicts(table)[0].lines[0].get_ydata(), expected)


def test_each_arm_may_have_its_own_prior(cli):
    table = bn.compare_rates(TRIAL, **COLUMNS, prior={"Control": Beta(5, 45), None: Beta(2, 2)})
    assert table.prob_better[0] == bn.compare(Beta(13, 97), Beta(12, 32)).prob_better
    assert str(table.prob_better[0]) in cli("compare", "8/60", "10/40", "--prior", "control=5,45", "--prior", "2,2")[1]


@pytest.mark.parametrize(("arm", "message"), [("new", "'control' has no prior"), ("old", "unknown arm")])
def test_priors_must_match_the_arms(arm, message):
    with pytest.raises(bn.InputError, match=message):
        bn.compare_rates(TRIAL, **COLUMNS, prior={arm: Beta(1, 1)})


@pytest.mark.parametrize(
    ("a", "r", "b", "s"), [(41.5, 28010, 15.5, 19017), (0.5, 0.01, 3, 0.2), (1e9, 7, 1.00001e9, 7)]
)
def test_two_gammas_have_a_beta_prime_ratio(a, r, b, s):
    result, ratio = bn.compare(Gamma(a, r), Gamma(b, s)), stats.betaprime(b, a, scale=r / s)
    assert result.prob_better == pytest.approx(ratio.sf(1), rel=1e-6)
    assert result.ratio == pytest.approx(ratio.ppf([0.5, 0.025, 0.975]), rel=1e-6)
    assert result.loss_control - result.loss_treatment == pytest.approx(b / s - a / r, rel=1e-6)
    assert bn.prob_best(Gamma([a, b], [r, s]), better="lower")[0] == pytest.approx(ratio.sf(1), rel=1e-6)


def test_the_difference_of_two_gammas_is_in_their_own_unit():
    result = bn.compare(Gamma(4, 0.1), Gamma(9, 0.2), margin=7)
    x, y = stats.gamma(4, scale=10), stats.gamma(9, scale=5)
    above = integrate.quad_vec(lambda t: x.pdf(t) * y.sf(t + np.array([7, *result.difference])), 0, 400)[0]
    assert above == pytest.approx([result.prob_better, 0.5, 0.975, 0.025], abs=1e-7)


def test_a_gamma_does_not_compare_with_a_probability():
    with pytest.raises(bn.InputError, match="treatment must be a single Gamma"):
        bn.compare(Gamma(1, 1), Beta(1, 1))


def test_exposure_gives_gammas_and_no_verdict_of_the_prior(cli, tmp_path):
    (path := tmp_path / "cohort.csv").write_text("arm,cases,years\ncontrol,41,28010.5\nnew,15,19017\n")
    command = "compare", path, "--successes", "cases", "--exposure", "years", "--by", "arm"
    table = bn.compare_rates(path, successes="cases", exposure="years", by="arm")
    assert table.prob_better[0] == pytest.approx(stats.beta.sf(19017 / 47027.5, 16, 42))
    assert str(bn.compare(Gamma(43, 28013.5), Gamma(17, 19020)).prob_better) in cli(*command, "--prior", "2,3")[1]
    for row, message in [("0,100", "the counts alone don't show it"), ("0,0", "has no exposure")]:
        path.write_text(f"arm,cases,years\ncontrol,10,10000\nnew,{row}\n")
        assert message in cli(*command)[2]


def test_a_placebo_is_the_control_and_results_may_be_positive():
    tests = {"arm": ["Active", "Active", "Placebo", "Placebo"], "swab": ["Positive", "POS", "positive", "Negative"]}
    row = bn.compare_rates(tests, successes="swab", by="arm", prior=Beta(1, 1)).iloc[0]
    assert (row.control, row.prob_better) == ("Placebo", pytest.approx(0.8))
