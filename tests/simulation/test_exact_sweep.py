import pickle
from concurrent.futures import ThreadPoolExecutor

import exact_references as rational
import goodness
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import binomia as bn

SIR = bn.Model.load("sir")
GRID = {"a": [0.0002, 0.0005], "b": [0.1, 0.2, 0.4]}


def with_outcomes(**outcomes):
    return bn.Model(**SIR.replace(S=4, I=2, R=3, a=0.125, b=0.25).to_dict() | {"outcomes": outcomes})


def test_the_statistics_are_those_of_each_cells_law():
    result = bn.sweep(SIR, GRID, exact=True)
    assert list(result.data_vars) == ["never_infected", "epidemic_size"]
    assert not result["still_running"].any()
    for a in GRID["a"]:
        for b in GRID["b"]:
            law, cell = bn.final_size(SIR.replace(a=a, b=b)), result.sel(a=a, b=b)
            expected = [law.mean(), 0, law.std(), *law.ppf([0.05, 0.25, 0.5, 0.75, 0.95])]
            assert_allclose(cell["epidemic_size"], expected, rtol=1e-12)
            assert_allclose(cell["never_infected"][:3], [1000 - law.mean(), 0, law.std()], rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*still going")
def test_a_simulated_sweep_has_the_same_shape_and_agrees():
    """Each of the 12 comparisons fails a right law with chance goodness.FALSE_ALARM; `a` 2% out fails."""
    runs, names = 50_000, ["never_infected", "epidemic_size"]
    exact, simulated = (bn.sweep(SIR, GRID, until=15, runs=runs, rng=2, exact=e, outcomes=names) for e in (True, False))
    assert exact.sizes == simulated.sizes
    assert list(exact.coords) == list(simulated.coords)
    mean, se = simulated["never_infected"].sel(statistic="mean"), simulated["never_infected"].sel(statistic="se")
    assert (abs(exact["never_infected"].sel(statistic="mean") - mean) < goodness.Z_LIMIT * se).all()
    share = exact["still_running"].to_numpy()
    errors = abs(share - simulated["still_running"].to_numpy()) / np.sqrt(share * (1 - share) / runs)
    assert errors.max() < goodness.Z_LIMIT
    wrong = 1000 - bn.final_size(SIR.replace(a=0.00051), until=15).mean()
    assert abs(wrong - mean.sel(a=0.0005, b=0.2)) > goodness.Z_LIMIT * se.sel(a=0.0005, b=0.2)


@pytest.mark.filterwarnings("ignore:.*still going")
def test_outcomes_are_recognised_by_what_they_are():
    expected = {
        "final(S)": lambda s, i: s,
        "final(I) > 0": lambda s, i: i > 0,
        "final(R)": lambda s, i: 9 - s - i,
        "final(R / (S + I + R))": lambda s, i: (9 - s - i) / 9,
        "total(infection) >= 3": lambda s, i: s <= 1,
        "total(infection / a - recovery)": lambda s, i: 8 * (4 - s) - (6 - s - i),
        "piecewise(final(S), [1, 3], [10, 20, 50])": lambda s, i: [10, 20, 20, 50, 50][s],
    }
    model = with_outcomes(never_infected="peak(I)", **{f"x{k}": text for k, text in enumerate(expected)})
    result, joint = bn.sweep(model, {"a": [0.125]}, until=3, exact=True), rational.joint_law(4, 2, 0.125, 0.25, 3)
    means = [float(sum(p * outcome(*state) for state, p in joint.items())) for outcome in expected.values()]
    assert_allclose(result.to_dataarray().sel(a=0.125, statistic="mean"), means, rtol=1e-12)
    assert result["still_running"].item() == pytest.approx(means[1], rel=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "peak(I)",
        "total(I)",
        "final(infection)",
        "total(infection^2)",
        "total(infection + 1)",
        "final(S * t)",
        "last(I)",
    ],
)
def test_outcomes_of_the_path_are_refused(text):
    with pytest.raises(bn.InputError, match="outcome 'x' has no exact law, as it depends on"):
        bn.sweep(with_outcomes(x=text), {}, outcomes="x", exact=True)
    with pytest.raises(bn.InputError, match="none of the model's outcomes"):
        bn.sweep(with_outcomes(x=text), {}, exact=True)


@pytest.mark.filterwarnings("ignore:.*NaN")
def test_undefined_values_are_left_out():
    model = with_outcomes(x="where(total(infection) > 0, total(infection), log(-1))", never="log(-1) * final(S)")
    result, law = bn.sweep(model, {}, exact=True), bn.final_size(model)
    assert result["x"].sel(statistic="mean") == pytest.approx(law.mean() / law.sf(0))
    assert result["never"].isnull().all()


def test_varied_counts_change_the_population_that_a_rate_divides_by():
    keys = SIR.replace(a=1.5).to_dict() | {"dt": 1}
    keys["flows"]["infection"] = {"from": "S", "to": "I", "rate": "a * I / (S + I + R)"}
    result = bn.sweep(bn.Model(**keys), {"S": [0, 5], "I": [0, 2], "R": [0, 3]}, exact=True).sel(statistic="mean")
    for r in (0, 3):
        law = rational.size_by_steps(5, 2, -np.expm1(-1.5 / (7 + r)), 0.2)
        assert_allclose(result["epidemic_size"].sel(R=r), [[0, 0], [0, np.arange(6) @ law]], rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*still going")
def test_without_recovery_an_epidemic_runs_while_someone_can_be_infected():
    model = SIR.replace(S=1, b=0)
    assert_allclose(bn.sweep(model, {"a": [0, 0.5, 1]}, until=2, exact=True)["still_running"], [0, 0.25, 0])
    at_end = bn.sweep(model, {"a": [0, 0.5]}, exact=True, outcomes=["epidemic_size", "still_active"])
    assert at_end.sel(statistic="mean").to_dataarray().to_numpy().tolist() == [[0, 1], [1, 1]]
    assert not at_end["still_running"].any()


def test_threads_and_executors_change_nothing():
    class Pickling(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *call):
            self.tasks += 1
            return super().submit(*pickle.loads(pickle.dumps(call)))

    alone = bn.sweep(SIR, GRID, exact=True, threads=1)
    xr.testing.assert_identical(bn.sweep(SIR, GRID, exact=True, threads=3), alone)
    with Pickling(2) as executor:
        xr.testing.assert_identical(bn.sweep(SIR, GRID, exact=True, executor=executor), alone)
    assert executor.tasks == 6


def test_what_cannot_be_honoured_is_refused(tmp_path):
    with pytest.raises(bn.InputError, match="can't keep a checkpoint"):
        bn.sweep(SIR, GRID, exact=True, checkpoint=tmp_path / "work")
    with pytest.raises(bn.InputError, match="limited to 200,000"):
        bn.sweep(SIR, {"S": [10, 10**7]}, exact=True)
    with pytest.raises(bn.InputError, match="has a distribution"):
        bn.sweep(SIR.replace(b=bn.Beta(2, 8)), {"a": [0.001]}, exact=True)
    assert bn.sweep(SIR.replace(b=bn.Beta(2, 8)), {"b": [0.2]}, exact=True).sizes["b"] == 1
