import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT

import binomia as bn
from binomia.simulation.statistics import summarise

REFERENCE = {"a": np.arange(1, 11) / 10_000, "b": np.arange(2, 11) / 20}


@pytest.mark.filterwarnings("ignore:.*still going")
def test_the_reference_sweep():
    result = bn.sweep("sir", REFERENCE, until=100, runs=4000, rng=1)
    mean, se, sd = (result["never_infected"].sel(statistic=name) for name in ("mean", "se", "sd"))
    cell = {"a": 0.0005, "b": 0.2}
    assert abs(mean.sel(cell) - 409.1) < Z_LIMIT * se.sel(cell)
    assert sd.sel(cell) == pytest.approx(422, rel=0.03)
    assert abs(mean.mean() - 605.7) < 0.05 + Z_LIMIT * np.sqrt((se**2).sum()) / 90
    assert np.allclose(result["epidemic_size"].sel(statistic="mean") + mean, 1000)
    assert result["still_running"].sel(a=0.0002, b=0.1) == pytest.approx(0.53, abs=0.04)
    assert (result["still_running"] == result["still_active"].sel(statistic="mean")).all()


@pytest.mark.parametrize("runs", [30, 70_000])
def test_neither_threads_nor_an_executor_changes_the_result(runs):
    def sweep(**options):
        return bn.sweep(
            bn.Model.load("sir").replace(a="gamma(50, 1e5)"), {"b": [0.2, 0.3]}, runs=runs, rng=2, **options
        )

    with ThreadPoolExecutor(3) as executor:
        others = [sweep(threads=2), sweep(threads=7), sweep(executor=executor)]
    assert all(map(sweep(threads=1).identical, others))


def test_other_grid_points_and_outcomes_leave_a_cell_alone():
    large = bn.sweep("sir", {"S": [50, 1000, 300], "b": [0.1, 0.2, 0.3]}, runs=100, rng=1)
    small = bn.sweep("sir", {"b": [0.3, 0.2], "S": [1000.0]}, runs=100, outcomes="peak", rng=1)
    assert list(small) == ["peak"]
    assert (small["peak"] == large["peak"].sel(b=small["b"], S=small["S"])).all()


def test_cells_are_independent():
    means = bn.sweep("sir", {"R": range(400)}, runs=1, rng=1)["never_infected"].sel(statistic="mean")
    assert means.std() == pytest.approx(422, rel=0.1)


def test_a_varied_name_overrides_its_distribution():
    result = bn.sweep(bn.Model.load("sir").replace(a=bn.Beta(1, 1)), {"a": [0]}, runs=10)
    assert result["epidemic_size"].sel(statistic="mean").item() == 0


def test_statistics_agree_with_numpy_and_leave_out_nan():
    values = np.random.default_rng(1).normal(1e9, 1, (5, 37))
    for ragged in (values, np.where(values > 1e9 + 1, np.nan, values)):
        sd = np.nanstd(ragged, axis=1, ddof=1)
        se, quantiles = (
            sd / np.sqrt(np.isfinite(ragged).sum(axis=1)),
            np.nanpercentile(ragged, [5, 25, 50, 75, 95], axis=1),
        )
        np.testing.assert_allclose(
            summarise(ragged.copy()).T[:-1], [np.nanmean(ragged, axis=1), se, sd, *quantiles], rtol=1e-12
        )
    np.testing.assert_array_equal(summarise(np.full((1, 3), np.nan))[0], [np.nan] * 8 + [1])


@pytest.mark.filterwarnings("ignore:.*NaN")
def test_runs_with_an_undefined_outcome_are_counted():
    model = bn.Model(
        **bn.Model.load("sir").to_dict() | {"outcomes": {"when": "first(I >= 100)", "ever": "peak(I) >= 100"}}
    )
    result = bn.sweep(model, {"b": [0.2, 0.33]}, rng=1)
    assert np.allclose(result["when_undefined"], 1 - result["ever"].sel(statistic="mean"))
    assert "ever_undefined" not in result.coords
    paired = bn.scenarios(model, {"base": {}, "faster": {"b": 0.33}}, rng=1)
    row = bn.differences(paired).iloc[0]
    assert row["pairs"] == paired["ever"].all("scenario").sum() > 0
    assert row["mean"] - row["baseline"] == pytest.approx(row["difference"])


@pytest.mark.filterwarnings("ignore:.*still going")
def test_memory_follows_the_result_and_not_the_steps():
    def peak(vary, **options):
        tracemalloc.start()
        result = bn.sweep("sis", vary, rng=1, threads=1, **options)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most, result.nbytes

    peak({}, until=1, runs=64)
    assert peak({}, until=100_000, runs=64)[0] < 1.5 * peak({}, until=10, runs=64)[0]
    most, result = peak(
        {"a": np.linspace(0, 1e-3, 1000), "b": np.linspace(0, 1, 1000)}, until=3, runs=2, outcomes="peak"
    )
    assert most < 1.5 * result


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ({"bb": [1]}, {}, "did you mean 'b'"),
        (
            {"b": [0.5, 1.5]},
            {},
            "flow 'recovery' at time 0, with b = 1.5: the probability must be from 0 to 1, not 1.5",
        ),
        ({"S": [10, 10.5]}, {}, "'S': the initial count must be a whole number from 0 to 1e12, not 10.5"),
        ({"S": [-1]}, {}, "not -1"),
        ({"b": []}, {}, "list of finite numbers"),
        ({"b": ["x"]}, {}, "list of finite numbers"),
        ({"b": [0.1, 0.1]}, {}, "0.1 twice"),
        ({"infection": [1]}, {}, "only parameters and initial counts"),
        ([0.1], {}, "vary must map names"),
        ({name: range(10_000) for name in "abS"}, {}, "1,000,000,000,000 cells would take"),
        ({}, {"runs": 1e12}, "a cell's runs would take"),
        ({}, {"outcomes": ["peek"]}, "did you mean 'peak'"),
        ({}, {"executor": 4}, "must be a concurrent.futures.Executor"),
    ],
)
def test_bad_sweeps(vary, options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.sweep("sir", vary, **options)


@pytest.mark.parametrize("name", ["point", "x_undefined"])
def test_an_outcome_cannot_take_the_name_of_a_coordinate(name):
    model = bn.Model(compartments={"A": 1}, outcomes={"x": "first(A > 1)", name: "final(A)"})
    with pytest.raises(bn.InputError, match=f"'{name}' needs another name"):
        bn.sweep(model, pd.DataFrame({"A": [1, 2]}))


def test_a_baseline_may_be_a_number_as_its_scenario_was():
    result = bn.scenarios("sir", {1: {}, 2: {"b": 0.2}}, outcomes="epidemic_size", runs=5, rng=1)
    assert bn.differences(result, baseline=2)["scenario"].tolist() == ["1"]
