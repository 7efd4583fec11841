from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT, z_score

import binomia as bn

SIR = bn.Model.load("sir")
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_faster_recovery_lowers_the_peak_and_spares_more():
    peaks = []
    for b, never_infected in {0.1: 166.8967569, 0.2: 409.0891240, 0.3: 686.0904565, 0.4: 910.6702509}.items():
        result = bn.simulate(SIR.replace(b=b), until=600, every=10, runs=20_000, rng=1)
        assert not result["I"][:, -1].any()
        assert z_score(result["S"][:, -1], never_infected) < Z_LIMIT
        peaks.append(result["I"].mean("run").max().item())
    assert peaks == sorted(peaks, reverse=True)


def test_the_boarding_school_bands_hold_the_published_counts():
    counts = pd.read_csv(EXAMPLES / "boarding_school.csv")["in_bed"].to_numpy()
    result = bn.simulate(EXAMPLES / "boarding_school.toml", until=14, rng=1)
    low, high = result["I"][:, 1:].quantile([0.01, 0.99], "run").values
    assert ((low <= counts) & (counts <= high)).sum() >= 12
    assert result["I"].max("time").median() == pytest.approx(counts.max(), rel=0.25)


def test_one_seed_gives_one_result_whatever_the_threads_and_runs():
    model = SIR.replace(b=bn.Beta(20, 80))
    many = bn.simulate(model, until=100, runs=10_000, rng=3, threads=1)
    assert many.identical(bn.simulate(model, until=100, runs=10_000, rng=3, threads=5))
    assert many.isel(run=slice(10)).identical(bn.simulate(model, until=100, runs=10, rng=3))
    assert not many.isel(run=slice(10)).equals(bn.simulate(model, until=100, runs=10, rng=4))


@pytest.mark.parametrize("rng", [None, np.random.default_rng(1), 2**100])
def test_the_recorded_seed_repeats_the_result(rng):
    result = bn.simulate(SIR, runs=20, rng=rng)
    assert result.identical(bn.simulate(SIR, runs=20, rng=result.attrs["seed"]))


def test_every_thins_the_counts_and_adds_up_the_flows():
    full, thin = (bn.simulate("seir", until=10, runs=50, every=every, rng=1) for every in (0.25, 4))
    assert thin["time"].values.tolist() == [0, 4, 8, 10]
    assert (thin["E"] == full["E"].sel(time=thin["time"])).all()
    assert (thin["onset"].cumsum("time") == full["onset"].cumsum("time").sel(time=thin["time"])).all()
    assert bn.simulate("seir", until=2, runs=1)["time"].values.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": 10.5}, "between two steps of 1; use 10 or 11"),
        ({"until": -1}, "until must be from 0"),
        ({"until": 1e10}, "1e9 steps"),
        ({"every": 0}, "at least one step"),
        ({"runs": 0}, "runs must be a whole number from 1"),
        ({"runs": 1e11}, "GB, over half of this machine's memory"),
        ({"until": 1e9}, "GB"),
        ({"rng": -1}, "rng must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.simulate(SIR, **options)


def test_scenarios_are_paired():
    model = SIR.replace(I=20, b=bn.Beta(20, 80))
    result = bn.scenarios(model, {"base": {}, "same": {"R": 0}, "less": {"a": 0.00045}}, runs=4000, rng=1)
    size = result["epidemic_size"]
    assert size.dims == ("scenario", "run")
    assert (size[0] == size[1]).all()
    table = bn.differences(result).set_index(["scenario", "outcome"]).loc["less", "epidemic_size"]
    paired = (size[2] - size[0]).values
    assert table[["difference", "sd", "se", "q05"]].tolist() == pytest.approx(
        [paired.mean(), paired.std(ddof=1), paired.std(ddof=1) / 4000**0.5, np.quantile(paired, 0.05)]
    )
    assert table["difference"] < 0
    assert table["sd"] < 0.3 * np.hypot(size[0].std(), size[2].std())


@pytest.mark.filterwarnings("ignore:.*still going")
def test_turning_a_flow_off_leaves_the_others_random_numbers_alone():
    flows = {"x": {"from": "A", "probability": "p"}, "y": {"from": "B", "probability": 0.1}}
    model = bn.Model(parameters={"p": 0.1}, compartments={"A": 99, "B": 99}, flows=flows)
    left = bn.scenarios(model, {"on": {}, "off": {"p": 0}}, until=5, rng=1)["final_B"]
    assert left.std() > 0
    assert (left[0] == left[1]).all()


def test_a_bad_scenario_is_named():
    with pytest.raises(bn.InputError, match=r"scenario 'x': flow 'recovery'.*not 1\.5"):
        bn.scenarios(SIR, {"base": {}, "x": {"b": 1.5}})
