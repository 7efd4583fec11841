import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import binomia as bn
from binomia.cli.values import parse_list
from binomia.simulation.statistics import STATISTICS


def frame(text):
    return pd.read_csv(io.StringIO(text), converters=dict.fromkeys(STATISTICS, float))


def test_a_printed_model_runs_as_the_built_in_does(cli, tmp_path):
    assert "reed-frost" in cli("model")[1]
    (path := tmp_path / "my.toml").write_text(cli("model", "age-seir")[1])
    options = [
        "--set",
        "daily_doses=[0, 1, 2]",
        "--set",
        "efficacy=beta(54, 26)",
        "--until",
        5,
        "--runs",
        3,
        "--seed",
        1,
    ]
    model = bn.Model.load("age-seir").replace(daily_doses=[0, 1, 2], efficacy=bn.Beta(54, 26))
    expected = bn.simulate(model, until=5, runs=3, rng=1).to_dataframe().reset_index()
    pd.testing.assert_frame_equal(frame(cli("simulate", path, *options)[1]), expected, check_dtype=False)


def test_a_fresh_seed_is_reported(cli):
    _, out, err = cli("simulate", "sir", "--runs", 5)
    assert cli("simulate", "sir", "--runs", 5, *err.split()[-2:])[1] == out


def test_the_reference_sweep(cli, tmp_path):
    command = [
        "sweep",
        "sir",
        "--vary",
        "a=0.0001:0.001:0.0001",
        "--vary",
        "b=0.1:0.5:0.05",
        "--until",
        100,
        "--seed",
        1,
    ]
    status, out, err = cli(*command, "--plot", tmp_path / "surface.png")
    with pytest.warns(UserWarning, match="still going"):
        expected = bn.sweep("sir", {"a": np.arange(1, 11) / 10_000, "b": np.arange(2, 11) / 20}, until=100, rng=1)
    assert out.startswith("a,b,outcome,mean,se,sd,q05,q25,q50,q75,q95\n")
    table = frame(out).set_index(["a", "b", "outcome"])
    assert (table.loc[0.0003, 0.15, "peak"] == expected["peak"].sel(a=0.0003, b=0.15).to_series()).all()
    assert (status, len(table)) == (0, 540)
    assert "still going" in err
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")
    for suffix in ("csv", "json", "nc"):
        assert cli(*command, "--out", tmp_path / f"out.{suffix}")[:2] == (0, "")
    assert (tmp_path / "out.csv").read_text() == out
    assert json.loads((tmp_path / "out.json").read_text())[0]["mean"] == table["mean"].iloc[0]
    assert xr.load_dataset(tmp_path / "out.nc", engine="h5netcdf").equals(expected)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sweep sir --vary a=0.0002,0.001 --vary b=0.1,0.5 --until 100 --runs 2000", ["still going", "5[0-6]%"]),
        ("sweep sir --vary b=0.1,0.5 --outcome peak", ["q95"]),
        ("sweep sir", ["never_infected", "q95"]),
        ("simulate age-seir --until 0", [r"99980 \(99980 to 99980\)"]),
        ("scenarios sir --case x:b=0.3", ["difference", "spread between runs"]),
    ],
)
def test_terminal_summaries(cli, monkeypatch, command, expected):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    status, out, _ = cli(*command.split(), "--seed", 1)
    assert status == 0
    assert all(pd.Series([out]).str.contains(pattern).all() for pattern in expected)


def test_scenarios_report_paired_differences(cli, tmp_path):
    out = cli("scenarios", "sir", "--case", "both:a=beta(4, 9996), b=0.3", "--seed", 1, "--plot", tmp_path / "d.svg")[1]
    result = bn.scenarios("sir", {"base": {}, "both": {"a": bn.Beta(4, 9996), "b": 0.3}}, rng=1)
    pd.testing.assert_frame_equal(frame(out), bn.differences(result), check_dtype=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        ("3:1:-1", [3, 2, 1]),
        ("0:1:0.4", [0, 0.4, 0.8]),
        ("1e3, 5", [1000, 5]),
        ("2:2:1", [2]),
        ("1/5,1/7", [1 / 5, 1 / 7]),
    ],
)
def test_ranges(text, expected):
    assert parse_list("x", text, dated=False) == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate sir --set b=1.5", "probability must be from 0 to 1, not 1.5"),
        ("simulate sir --set S=-5", "not -5"),
        ("simulate sir --set b", "NAME=VALUE"),
        ("simulate sir --set b=0,5", "expected an operator"),
        ("simulate sirr", "did you mean 'sir'"),
        ("simulate sir --runs 1e11", "memory"),
        ("model seri", "did you mean"),
        ("sweep sir --vary b=0:1:0", "a step other than 0"),
        ("sweep sir --vary b=0:nan:1", "start:stop:step"),
        ("sweep sir --vary b=0.1:0.5:5", "the third number is the step"),
        ("sweep sir --vary b=1:0:0.1", "lead away"),
        ("sweep sir --vary b=0:1:1e-12", "over 1,000,000 values"),
        ("sweep sir --vary b=1,0 --vary b=0.5", "twice"),
        ("sweep sir --vary b=1,0 --set b=0.5", "both set and varied"),
        ("sweep sir --vary b=1,0 --vary a=1,0 --vary S=1,0 --plot x.png", "one or two varied names, not 3"),
        ("sweep sis --until 1e9 --out absent/x.csv", "can't write"),
        ("scenarios sir --case b=0.3", "closure:beta=0.2"),
    ],
)
def test_bad_input_gets_one_message(cli, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
