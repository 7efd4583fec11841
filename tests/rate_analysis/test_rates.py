import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import binomia as bn
from binomia.tables.writing import write_table

COLUMNS = {"successes": "k", "trials": "n", "by": "g"}
SMALL = {"g": ["b", "a", "b", "c"], "k": [3, 0, 4, 0], "n": [10, 5, 11, 0]}
WEEKS = pd.DataFrame(
    {
        "g": ["a", "=b", "a", "a", "007", "=b"],
        "t": pd.to_datetime(["2024-01-03", "2024-01-07", "2024-01-08", "2024-01-24", "2024-01-25", "2024-02-01"]),
        "k": [8, 1, 4, 2, 0, 5],
        "n": [16, 3, 8, 10, 7, 9],
    }
)
MIXTURE = bn.Mixture([bn.Beta(19, 58), bn.Beta(0.5, 0.5)], [0.8, 0.2])
EXPERT = bn.Discrete([0, 0.1, 0.3, 0.5, 0.9], [1, 2, 3, 2, 0])


def test_a_row_for_each_group():
    table = bn.rates(SMALL, **COLUMNS, prior=bn.Beta(2, 8), mass=0.9)
    assert list(table) == ["g", "successes", "trials", "mean", "low", "high", "alpha", "beta"]
    assert table[["g", "successes", "trials", "alpha", "beta"]].to_numpy().tolist() == [
        ["a", 0, 5, 2, 13],
        ["b", 7, 21, 9, 22],
        ["c", 0, 0, 2, 8],
    ]
    for row in table.itertuples():
        assert row.mean == row.alpha / (row.alpha + row.beta)
        tails = [float(mpmath.betainc(row.alpha, row.beta, 0, x, regularized=True)) for x in (row.low, row.high)]
        assert tails == pytest.approx([0.05, 0.95], rel=1e-10)


def test_surgical_hospitals(published):
    data = pd.read_csv(path := published / "surgical_hospitals.csv")
    table = bn.rates(path, successes="deaths", trials="operations", by="hospital")
    assert table["hospital"].tolist() == data["hospital"].tolist()
    np.testing.assert_allclose(table["mean"], (data["deaths"] + 1) / (data["operations"] + 2), rtol=1e-15)
    assert round((table["mean"] - data["pub_indep_mean"]).abs().max(), 4) <= 0.0003  # the published MCMC's error
    np.testing.assert_allclose(bn.Beta(table["alpha"], table["beta"]).std(), data["pub_indep_sd"], atol=3e-4)
    # The published ends come from MCMC, whose error is several times larger in the tails than in the mean.
    np.testing.assert_allclose(table[["low", "high"]], data[["pub_indep_q025", "pub_indep_q975"]], atol=1.5e-3)


def test_many_groups_in_two_columns_match_pandas():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.integers(300, size=(100_000, 3)), columns=["g", "h", "k"]).assign(n=300).astype({"h": str})
    data["h"] = "h" + data["h"]
    table = bn.rates(data, successes="k", trials="n", by=["g", "h"])
    assert table.iloc[:, :4].to_numpy().tolist() == data.groupby(["g", "h"]).sum().reset_index().to_numpy().tolist()


def test_each_row_is_a_trial():
    table = bn.rates({"won": ["Yes", "no", "TRUE", "0", 1, 1.0, False]}, successes="won")
    assert table[["successes", "trials"]].to_numpy().tolist() == [[4, 7]]


@pytest.mark.parametrize("prior", [MIXTURE, EXPERT])
def test_other_priors_agree_with_their_own_updates(prior):
    data = {"g": range(6), "k": [0, 1, 39, 60, 3 * 10**11, 0], "n": [0, 6, 60, 60, 10**12, 10**9]}
    table = bn.rates(data, **COLUMNS, prior=prior, mass=0.75)
    posteriors = [prior.update(k, n) for k, n in zip(data["k"], data["n"], strict=True)]
    assert "alpha" not in table
    np.testing.assert_allclose(
        table[["mean", "low", "high"]], [[p.mean(), *p.interval(0.75)] for p in posteriors], 1e-9
    )


def test_pooling_shrinks_towards_the_middle():
    data = {"g": list("abcd"), "k": [0, 10, 22, 30], "n": [5, 100, 200, 250]}
    alone, pooled = bn.rates(data, **COLUMNS), bn.rates(data, **COLUMNS, pool=True)
    assert list(pooled) == list(alone)[:-2]
    assert 0.05 < pooled["mean"][0] < 0.12
    assert pooled["high"][0] < alone["high"][0]
    assert bn.rates(data, successes="k", trials="n", pool=True)["mean"].tolist() == pooled["mean"].tolist()
    twice = pd.concat([pd.DataFrame(data).assign(t=t) for t in (1, 2)])
    running = bn.rates(twice, **COLUMNS, pool=True, time="t")
    assert running.query("t == 1")["mean"].tolist() == pooled["mean"].tolist()


def test_running_totals_have_every_period_from_a_groups_first():
    table = bn.rates(WEEKS, **COLUMNS, time="t", period="week").set_index("g")
    assert table.loc["a", "t"].tolist() == pd.date_range("2024-01-01", periods=5, freq="7D").tolist()
    assert table.loc["a", "trials"].tolist() == [16, 24, 24, 34, 34]
    assert table.loc["007", "trials"].tolist() == [7, 7]


@pytest.mark.parametrize("half_life", [7, "1 week", pd.Timedelta(days=7)])
def test_evidence_fades_by_elapsed_time_and_the_prior_does_not(half_life):
    table = bn.rates(WEEKS, **COLUMNS, time="t", period="week", half_life=half_life, prior=bn.Beta(3, 5))
    assert table.query("g == 'a'")["alpha"].tolist() == [3 + 8, 3 + 8, 3 + 4, 3 + 4, 3 + 2]
    uneven = bn.rates({"t": [0, 3], "k": [8, 0], "n": [8, 0]}, successes="k", trials="n", time="t", half_life=1)
    assert uneven["successes"].tolist() == [8, 1]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet", ".nc"])
@pytest.mark.parametrize("options", [{}, {"time": "t", "period": "week"}, {"time": "t", "half_life": 9.5}])
def test_carrying_on_from_a_file_equals_one_run(tmp_path, suffix, options):
    first = bn.rates(WEEKS[:3], **COLUMNS, **options, prior=bn.Beta(0.1, 2.7))
    write_table(first, path := tmp_path / f"rates{suffix}")
    carried = bn.rates(WEEKS[3:], **COLUMNS, **options, previous=path)
    whole = bn.rates(WEEKS, **COLUMNS, **options, prior=bn.Beta(0.1, 2.7))
    pd.testing.assert_frame_equal(carried.drop(columns=[] if options else "fingerprints"), whole, check_exact=True)


@settings(max_examples=40)
@given(
    st.sampled_from([["1", "2", "x", "007", "-3"], [1, 2, 30], [True, False], [0.5, 1.0], [*WEEKS["t"][:3]]]),
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 10**9), st.integers(1, 10**9)), min_size=1, max_size=6),
    st.sampled_from([bn.Beta(0.5, 0.5), MIXTURE]),
    st.randoms(),
)
def test_batches_in_any_order_through_a_csv(tmp_path_factory, names, rows, prior, random):
    data = pd.DataFrame([(names[g % len(names)], k, k + f) for g, k, f in rows], columns=["g", "k", "n"])
    path, previous, options = tmp_path_factory.getbasetemp() / "rates.csv", None, {**COLUMNS, "totals": "keep"}
    for row in random.sample(range(len(data)), len(data)):
        table = bn.rates(data[row : row + 1], **options, prior=prior, previous=previous, repeated="add")
        write_table(table, previous := path)
    table = table.drop(columns="fingerprints", errors="ignore")
    pd.testing.assert_frame_equal(table, bn.rates(data, **options, prior=prior), check_exact=True)


@pytest.mark.parametrize(
    ("start", "change", "complaint"),
    [
        (2, {}, "row 2, column 't': .* is already counted"),
        (3, {"half_life": 14}, "same half_life"),
        (3, {"half_life": "none"}, "same half_life"),
        (3, {"period": "month"}, "same period"),
        (3, {"by": None}, "same by and time"),
    ],
)
def test_previous_must_fit(start, change, complaint):
    options = {**COLUMNS, "time": "t", "period": "week", "half_life": 10}
    with pytest.raises(bn.InputError, match=complaint):
        bn.rates(WEEKS[start:], **options | change, previous=bn.rates(WEEKS[:3], **options))


def test_a_prior_that_previous_cannot_show_must_be_given_again():
    with pytest.raises(bn.InputError, match="give the same again: set the option pool"):
        bn.rates(WEEKS, **COLUMNS, previous=bn.rates(SMALL, **COLUMNS, prior=MIXTURE))


def test_names_that_differ_only_in_spelling():
    data = {"g": ["EAST", "East", "East."], "k": [1, 1, 1], "n": [2, 3, 4]}
    with pytest.raises(bn.InputError, match="'East' and 'EAST' may be one name or two"):
        bn.rates(data, **COLUMNS)
    assert bn.rates(data, **COLUMNS, spellings="merge").iloc[:, :3].to_numpy().tolist() == [["East", 3, 9]]
    assert len(bn.rates(data, **COLUMNS, spellings="keep")) == 3


@pytest.mark.parametrize("trials", ["n", None])
def test_a_group_named_total_is_not_dropped_for_having_as_many_trials(trials):
    with pytest.raises(bn.InputError, match="option totals"):
        bn.rates({"g": ["partial", "total"], "k": [0, 1], "n": [9, 9]}, **COLUMNS | {"trials": trials})


def test_subtotals_and_a_grand_total_are_left_out():
    data = {
        "g": ["a", "a", "a Total", "b", "b Total", "Grand Total"],
        "k": [1, 2, 3, 4, 4, 7],
        "n": [5, 5, 10, 9, 9, 19],
    }
    assert bn.rates(data, successes="k", trials="n")["trials"].tolist() == [19]
    assert bn.rates(data, **COLUMNS)["trials"].tolist() == [10, 9]


@pytest.mark.parametrize(
    ("data", "options", "complaint"),
    [
        ({"k": [6, 0, 0, 0], "n": [5, 5, 50, 5]}, {}, "row 0, column 'k': 6 is more than the 5 trials"),
        ({"k": [0.5, 0, 0.5, 0]}, {}, "0.5 is not a whole number"),
        ({"k": [1, None, 1, 0]}, {}, "row 1, column 'k': the cell is blank"),
        ({"g": ["a", None, "b", "c"]}, {}, "row 1, column 'g': the cell is blank"),
        ({"n": [10**12] * 4}, {}, "add up to 2,000,000,000,000"),
        ({"k": [1, 2, 3, 6], "n": [5, 6, 7, 18]}, {"by": None}, "last row is the sum"),
        ({}, {"trials": None}, "name the column of trials"),
        ({}, {"trials": "k"}, "two different jobs"),
        ({}, {"by": "mean"}, "its own column 'mean'"),
        ({}, {"mass": 95}, "between 0 and 1"),
        ({}, {"prior": (1, 1)}, "prior must be"),
        ({}, {"prior": bn.Discrete([0], [1])}, "7 successes in 21 trials are impossible"),
        ({}, {"prior": MIXTURE, "pool": True}, "either pool or prior"),
        ({}, {"half_life": 3}, "half_life needs time"),
        ({"t": [1, 2, 3, 4]}, {"time": "t", "half_life": 0}, "must be a positive number"),
        ({"t": [1, 2, 3, 4]}, {"time": "t", "period": "month"}, "needs dates"),
        ({"t": [1, 2, 3, 1e14]}, {"time": "t", "period": 1}, "longer period"),
    ],
)
def test_refusals(data, options, complaint):
    with pytest.raises(bn.InputError, match=complaint):
        bn.rates(SMALL | data, **COLUMNS | options)


@pytest.mark.parametrize(
    ("column", "span", "number"), [("Week no", "2 weeks", 2), ("day", "week", 7), ("month", "year", 12)]
)
def test_a_named_span_is_in_the_unit_of_the_column(column, span, number):
    data, columns = {column: [1, 2, 15], "k": [8, 0, 3], "n": [8, 9, 9]}, {"successes": "k", "trials": "n"}
    for option in ("period", "half_life"):
        named, bare = (bn.rates(data, **columns, time=column, **{option: value}) for value in (span, number))
        assert named.equals(bare)
    assert bn.incidence(data, time=column, period=span, end=15, count=False).equals(
        bn.incidence(data, time=column, period=number, end=15, count=False)
    )


@pytest.mark.parametrize(("column", "first", "complaint"), [("t", 1, "needs dates"), ("week", 45663, "serial")])
def test_numbers_of_unknown_unit_are_not_taken_for_days(column, first, complaint):
    with pytest.raises(bn.InputError, match=complaint):
        bn.rates({column: [first, first + 7], "k": [1, 0]}, successes="k", time=column, half_life="4 weeks")


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet", ".nc"])
@pytest.mark.parametrize(
    "names", [[1.5, 2.0], pd.to_datetime(["2025-01-01", "2025-01-02"]), [False, True], ["007", "7"]]
)
def test_a_saved_table_keeps_its_groups_whatever_their_type(tmp_path, suffix, names):
    data = {"g": names, "k": [1, 2], "n": [5, 9]}
    write_table(bn.rates(data, **COLUMNS), path := tmp_path / f"rates{suffix}")
    table = bn.rates(data, **COLUMNS, previous=path, repeated="add")
    assert (table["g"].tolist(), table["trials"].tolist()) == (list(names), [10, 18])
