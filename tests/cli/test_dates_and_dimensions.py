import datetime
import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import binomia as bn
from binomia.cli.values import parse_list

MODEL = """
dt = 1
time_unit = "day"
start = 2024-02-27
groups = { age = ["young", "old"], dose = ["none", "one", "two"] }
[parameters]
opens = 2024-02-28
share = { young = 1, old = 1 }
lag = [0, 1]
by_weekday = [1, 1, 1, 1, 1, 1, 1]
[series]
supply = { file = "supply.csv" }
[compartments]
A = 0
[states]
level = { initial = "0.125", next = "level / 2" }
[definitions]
by_age = "sum(A, 'dose') / 8"
late = "sum(delayed(arrival, lag))"
[flows]
arrival = { to = "A", count = "supply * share * (t >= opens)" }
[outcomes]
arrived = "final(A)"
[observations]
seen = "poisson(by_weekday[weekday] * arrival)"
[priors]
by_weekday = "uniform(0.9, 1.1)"
"""


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Run a line beside MODEL, in which one person a day arrives in each of six cells."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.toml").write_text(MODEL)
    (tmp_path / "supply.csv").write_text("date,supply\n2024-02-28,1\n2024-03-31,1\n")
    (tmp_path / "more.csv").write_text("date,supply\n2024-02-28,1\n2024-03-01,10\n2024-03-31,1\n")
    return lambda line: cli(*shlex.split(line))


def table(outcome):
    status, out, err = outcome
    assert status in (0, 3), err
    return pd.read_csv(io.StringIO(out))


@pytest.mark.parametrize(
    ("setting", "name", "by_day"),
    [
        ("opens=2024-03-01", "arrival", [0, 0, 0, 6]),
        ("supply=2", "arrival", [0, 12, 12, 12]),
        ("supply=more.csv", "arrival", [0, 6, 6, 60]),
        ('supply={file="more.csv", between="linear"}', "arrival", [0, 6, 30, 60]),
        ("share={old=3, young=0}", "arrival", [0, 9, 9, 9]),
        ("lag=[0, 0, 1]", "late", [0, 0, 0, 6]),
    ],
)
def test_set(run, setting, name, by_day):
    rows = table(run(f"simulate m.toml --until 2024-03-01 --runs 1 --keep {name} --set '{setting}'"))
    totals = rows.groupby("date")[name].sum()
    assert totals.to_dict() == dict(zip(["2024-02-27", "2024-02-28", "2024-02-29", "2024-03-01"], by_day, strict=True))


def test_a_delays_law_can_be_set(run):
    rows = table(run("simulate m.toml --until 3 --runs 1 --keep late --set 'lag=gamma(1, 1)'"))
    assert rows["late"][1] == pytest.approx(6 / np.e)  # lag 0 of an exponential has the weight 1/e


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "nc"])
def test_every_format_holds_dates_and_variables_with_fewer_dimensions(run, suffix):
    assert run(f"simulate m.toml --until 2024-02-29 --runs 2 --keep level,by_age --keep A -o o.{suffix}")[0] == 0
    if suffix == "nc":
        saved = xr.load_dataset("o.nc")
        assert (saved["by_age"].dims, saved["level"].dims) == (("run", "time", "age"), ("run", "time"))
        rows = saved.to_dataframe().reset_index()
    else:
        rows = getattr(pd, f"read_{suffix}")(f"o.{suffix}")
    last = rows[pd.to_datetime(rows["date"]) == "2024-02-29"]
    assert (len(rows), len(last.groupby(["run", "age", "dose"]))) == (36, 12)
    assert (last[["level", "by_age", "A"]] == [1 / 32, 0.75, 2]).all(axis=None)


def test_a_terminal_adds_up_only_counts(run, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    out = run("simulate m.toml --until 1 --keep arrival,by_age,level")[1]
    assert "by_age[old]" in out
    assert re.search(r"2024-02-28 +6 \(6 to 6\) +(0.375 \(0.375 to 0.375\) +){2}0.0625 \(", out)


def test_a_sweep_over_dates_and_over_a_design(run, tmp_path):
    rows = table(run("sweep m.toml --vary opens=2024-02-28:2024-03-04:2 --until 2024-03-05 --runs 2 --plot c.png"))
    assert dict(zip(rows["opens"], rows["mean"], strict=True)) == {"2024-02-28": 42, "2024-03-01": 30, "2024-03-03": 18}
    (tmp_path / "design.csv").write_text("opens;A\n03/03/2024;1\n01/03/2024;0\n")
    rows = table(run("sweep m.toml --design design.csv --date-order dmy --until 2024-03-05 --runs 2 --plot d.png"))
    assert rows[["point", "opens", "A", "mean"]].to_numpy().tolist() == [
        [0, "2024-03-03", 1, 24],
        [1, "2024-03-01", 0, 30],
    ]


def test_dates_may_run_backwards():
    assert parse_list("x", "2024-03-01:2024-02-28:-2", dated=False) == [
        datetime.date(2024, 3, 1),
        datetime.date(2024, 2, 28),
    ]


def test_a_case_may_hold_a_table_and_keeps_its_draws(run):
    case = "--case 'x:share={young=2, old=0},opens=2024-02-29' --case 'y:opens=uniform(0, 0.5)'"
    assert table(run(f"scenarios m.toml {case} --until 2024-03-01 --runs 5"))["difference"].tolist() == [-6, -6]
    run(f"scenarios m.toml {case} --until 3 --runs 5 --out s.nc")
    assert len(np.unique(xr.load_dataset("s.nc")["opens"].sel(scenario="y"))) == 5


@pytest.mark.filterwarnings("ignore:The data say little", "ignore:NOT CONVERGED")
def test_a_fitted_list_is_columns_of_a_forecast_and_panels_of_its_plot(run, tmp_path):
    (tmp_path / "seen.csv").write_text("date,seen\n2024-02-28,5\n2024-02-29,7\n")
    run("fit m.toml seen.csv --budget 300 --seed 1 --out fit.nc")
    rows = table(run("forecast fit.nc --until 2024-03-02 --runs 1 --keep arrival --set supply=2"))
    assert rows.groupby("date")["arrival"].sum().tolist() == [0, 12, 12]
    assert rows["by_weekday[6]"].between(0.9, 1.1).all()
    *_, last = bn.plot.fit(bn.Fit.load("fit.nc"))
    assert last.get_xlabel() == "by_weekday[6]"
    assert np.median(last.lines[0].get_ydata()) == pytest.approx(5)


def test_r0(run):
    assert float(run("model seir --r0 --set gamma=0.25")[1]) == pytest.approx(2, rel=1e-3)
    # With births and visitors, which make the immune matter to the force of infection.
    season = 1 + 0.15 * np.cos(2 * np.pi * 14 / 365.25)
    assert float(run("model seasonal-seir --r0")[1]) == pytest.approx(season, rel=2e-3)
    contacts = np.array([[10, 6, 0.6], [2, 9, 1], [0.6, 3, 2.5]])
    assert float(run("model age-dose --r0")[1]) == pytest.approx(np.linalg.eigvals(contacts).max() / 8, rel=1e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate sir --until 2024-03-01", "needs a start"),
        ("simulate m.toml --until 2024-02-30", "until"),
        ("simulate m.toml --until 1 --keep levle", "did you mean 'level'"),
        ("simulate m.toml --until 1 --set opens=1/3/2024", "write a date as"),
        ("simulate m.toml --until 1 --set share={young:1}", "write a table"),
        ("simulate m.toml --until 1 --set supply=absent.csv", "absent.csv"),
        ("simulate m.toml --until 1 --out supply.csv", "would replace the input"),
        ("simulate m.toml --until 1 --set supply=more.csv --out more.csv", "would replace the input"),
        ("sweep m.toml --vary opens=2024-03-01:2024-03-09", "write real dates"),
        ("sweep m.toml --vary opens=2024-03-01:2024-03-09:0", "write real dates"),
        ("sweep m.toml --vary opens=2024-03-01:2024-03-09:-1", "don't fit"),
        ("sweep m.toml --vary opens=2024-3-1,2024-3-9", "write a date as"),
        ("sweep m.toml --vary A=1,2 --design more.csv", "not both"),
        ("sweep m.toml --design more.csv --set supply=1", "both set and varied"),
        ("model m.toml --r0", "infection"),
        ("model sir --set b=0.1", "--r0"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_summary_says_what_its_flows_count(cli, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    _, out, _ = cli("simulate", "seir", "--until", 300, "--every", 7, "--runs", 2, "--keep", "infection")
    assert "A flow counts the 7 days up to its row, or the 6 days up to the last" in out


def test_a_plot_by_group(cli, tmp_path):
    command = ["simulate", "age-dose", "--until", 5, "--runs", 2, "--keep", "I", "--by"]
    assert cli(*command, "age", "--plot", tmp_path / "ages.svg")[0] == 0
    assert "I[child]" in (tmp_path / "ages.svg").read_text()
    assert "did you mean 'age'" in cli(*command, "ages", "--plot", tmp_path / "ages.svg")[2]
    assert "--by goes with --plot" in cli(*command, "age")[2]


def test_scenarios_plot_the_first_outcome_named(cli, tmp_path):
    options = ["--outcome", "peak,epidemic_size", "--runs", 5, "--plot", tmp_path / "peak.svg"]
    assert cli("scenarios", "sir", "--case", "fast:b=0.3", *options)[0] == 0
    assert "Peak: scenario minus" in (tmp_path / "peak.svg").read_text()
