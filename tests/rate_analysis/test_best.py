import itertools

import numpy as np
import pytest

import binomia as bn
from binomia import Beta, Discrete, Mixture


@pytest.mark.parametrize("powers", [[1, 2, 3], [1e-3, 5e-3, 1], [1e12, 1, 1e-3], np.geomspace(0.01, 1e4, 300)])
def test_power_laws_win_in_proportion_to_their_powers(powers):
    expected = np.divide(powers, np.sum(powers))
    np.testing.assert_allclose(bn.prob_best(Beta(powers, 1)), expected, rtol=1e-9)
    np.testing.assert_allclose(bn.prob_best([Beta(1, power) for power in powers], better="lower"), expected, rtol=1e-9)


def test_hundreds_of_arms_of_very_unequal_widths_add_up_to_one():
    rng = np.random.default_rng(1)
    trials = (10 ** rng.uniform(0, 9, 200)).astype(int)
    chances = bn.prob_best(Beta(0.5, 0.5).update(rng.binomial(trials, 0.1), trials), better="lower")
    assert chances.sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(("better", "pick"), [("higher", max), ("lower", min)])
def test_tied_tables_share_first_place(better, pick):
    tables = [Discrete([1, 2, 3], [1, 2, 1]), Discrete([2, 3], [3, 1]), Discrete([1, 3, 4], [2, 2, 1])] * 2
    expected = np.zeros(len(tables))
    for outcome in itertools.product(*(zip(table.values, table.probabilities, strict=True) for table in tables)):
        values, chances = np.transpose(outcome)
        winners = values == pick(values)
        expected += chances.prod() * winners / winners.sum()
    np.testing.assert_allclose(bn.prob_best(tables, better=better), expected, rtol=1e-12)


def test_a_table_a_mixture_and_a_beta_together():
    table, mixture = Discrete([0, 0.5, 1], [1, 2, 1]), Mixture([Beta(1, 1), Beta(3, 1)], [1, 1])
    chances = bn.prob_best({"table": table, "mixture": mixture, "flat": Beta(1, 1)})
    # The flat arm wins by the integral of (x + x^3) / 2 times the table's CDF, which is 1/4 and then 3/4.
    flat, table_wins = 9 / 128 / 4 + 39 / 128 * 3 / 4, 1 / 4 + 1 / 2 * (5 / 16 * 1 / 2)
    assert chances.to_dict() == pytest.approx({"table": table_wins, "mixture": 1 - flat - table_wins, "flat": flat})


def test_a_lone_arm_is_the_best():
    assert bn.prob_best([Beta(2, 3)]) == pytest.approx([1])


@pytest.mark.parametrize(("arms", "message"), [([], "from 1 to"), (3, "a list"), ([Beta(1, 1), 2], r"posteriors\[1\]")])
def test_bad_arms_are_named(arms, message):
    with pytest.raises(bn.InputError, match=message):
        bn.prob_best(arms)
