"""R through time, on synthetic cases from a renewal process that is written out here."""

import dataclasses
import io
import json

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT

import binomia as bn
from binomia.fitting import renewal

LAWS = {"generation": [0, 0.25, 0.5, 0.25], "delay": [0.2, 0.5, 0.3]}
TRUE_R = np.repeat([1.3, 0.7], 21)
pytestmark = pytest.mark.filterwarnings("ignore:The data (say|pin)")


def synthetic(true_R=TRUE_R, first=300):
    generator, infections = np.random.default_rng(1), list(first * true_R[0] ** (np.arange(-3, 0) / 2))
    for R in true_R:
        infections.append(generator.poisson(R * np.dot(infections[:-4:-1], LAWS["generation"][1:])))
    means = np.convolve(infections, LAWS["delay"])[3 : 3 + len(true_R)]
    dates = pd.date_range("2024-01-01", periods=len(true_R))
    cases = generator.negative_binomial(200, 200 / (200 + means * np.where(dates.day_of_week == 6, 0.5, 6.5 / 6)))
    return pd.DataFrame({"date": dates, "cases": cases})


@pytest.fixture(scope="module")
def fit():
    return bn.rt(synthetic().rename(columns={"cases": "new $cases$"}), cases="new $cases$", **LAWS, ess=100, rng=1)


def prepared(data, generation=LAWS["generation"], **options):
    """The model and rows that `rt` would fit."""
    return renewal.reader(is_rt=True)(renewal.renewal("cases", generation, LAWS["delay"]), data, **options)


def test_it_finds_R_its_change_and_the_weekly_pattern(fit):
    assert fit.converged
    R = fit.states("R", rng=1)["R"].median("run").to_numpy()
    assert R[3:17] == pytest.approx(1.3, abs=0.13)
    assert R[25:39] == pytest.approx(0.7, abs=0.1)
    assert R[20] > np.sqrt(1.3 * 0.7) > R[21]  # so it is dated by the infections that it made
    pattern = fit.draws["by_weekday"].to_numpy()
    assert (pattern[..., 6] / pattern.mean(axis=-1)).mean() == pytest.approx(0.5, abs=0.06)


def test_R_is_drawn_towards_1_in_forecasts(fit):
    for changes, kept in (({}, 0.95**14), ({"damping": 0}, 1)):
        R = fit.forecast(until=56, changes=changes | {"walk": 0}, runs=5, keep="R", rng=1)["R"].to_numpy()
        assert R[:, -1] == pytest.approx(R[:, 0] ** kept)


def test_a_saved_model_that_has_no_damping_forecasts_as_it_was(fit, tmp_path):
    keys = json.loads(json.dumps(fit.model.to_dict()).replace("(1 - damping) * ", ""))
    del keys["parameters"]["damping"]
    dataclasses.replace(fit, model=bn.Model(**keys)).save(tmp_path / "fit.nc")
    R = bn.Fit.load(tmp_path / "fit.nc").forecast(until=56, changes={"walk": 0}, runs=5, keep="R", rng=1)["R"]
    assert R[:, -1].to_numpy() == pytest.approx(R[:, 0].to_numpy())


def test_runs_that_explode_are_capped(fit):
    future = fit.forecast(until=1500, changes={"walk": 0.5, "damping": 0}, runs=40, keep="infection", rng=1)
    assert future["infection"].max() == pytest.approx(1e9, rel=1e-3)


def test_a_day_with_no_reports_converges():
    data = synthetic(TRUE_R[:21], first=3000)
    assert bn.rt(data.assign(cases=data["cases"] * (data.index % 7 < 6)), **LAWS, budget=20_000, rng=1).converged


def test_the_model_suits_the_rows():
    daily = synthetic()
    weekly = daily.resample("W", on="date").sum().reset_index()
    model, _ = prepared(weekly)
    assert "by_weekday" not in model.parameters
    assert model.priors["seed"].ppf(0.5) == pytest.approx(daily["cases"][:7].mean(), rel=0.01)
    assert model.parameters["generation_mean"] == 2
    model, rows = prepared(daily.assign(date=np.arange(42)))
    assert "t % 7" in model.to_dict()["observations"]["cases"]
    assert rows.start == -1
    model, _ = prepared(daily.assign(cases=daily["cases"].cumsum()), cumulative=True, generation="gamma(4, 0.5)")
    assert model.priors["seed"].ppf(0.5) == pytest.approx(daily["cases"][:7].mean(), rel=0.01)
    assert (model.parameters["generation_mean"], model.parameters["generation_cv"]) == (8, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generation": 5}, "generation must be"),
        ({"generation": None}, "generation must be"),
        ({"delay": "normal(5, 1)"}, "delay must be"),
        ({"generation": [0.5, 0.5]}, "first weight"),
        ({"generation": [0, 0]}, "generation must be"),
        ({"cases": "deaths", "time": "date"}, "deaths"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.rt(synthetic(), **LAWS | options)


@pytest.mark.filterwarnings("ignore:the counts are far")
def test_an_update_is_suited_to_the_new_counts(tmp_path):
    """The first week was revised, and Sundays have fallen quiet."""
    early, late = synthetic(TRUE_R[:14], 100), synthetic(TRUE_R[:21], 300)
    late.loc[6::7, "cases"] //= 10
    bn.rt(early, **LAWS, ess=100, rng=1).save(tmp_path / "fit.nc")
    updated, fresh = bn.Fit.load(tmp_path / "fit.nc").update(late, rng=2), bn.rt(late, **LAWS, ess=100, rng=3)
    assert updated.model.to_dict() == fresh.model.to_dict()
    one, two = updated.log_evidence, fresh.log_evidence
    assert abs(one.value - two.value) < Z_LIMIT * np.hypot(one.se, two.se) < 0.5


@pytest.mark.filterwarnings("ignore:NOT CONVERGED")
def test_a_unit_that_an_update_adds_has_its_own_priors_and_start():
    weeks = {"town": ["Hull"] * 3 + ["York"] * 3, "day": [7, 14, 21, 70, 77, 84], "cases": [5, 8, 7, 900, 800, 700]}
    rows, options = pd.DataFrame(weeks), {"budget": 1, "rng": 1}
    updated = bn.rt(rows[:3], **LAWS, by="town", **options).update(rows, **options).units["York"]
    assert (updated.model.to_dict(), updated.start) == (prepared(rows[3:].drop(columns="town"))[0].to_dict(), 63)


@pytest.mark.parametrize("time", [None, "Week"])
def test_numbered_weeks_are_pointed_to_their_year(time):
    with pytest.raises(bn.InputError, match=r'time=\["Year", "Week"\]'):
        bn.rt({"Year": [2023, 2024], "Week": [52, 1], "cases": [3, 4]}, time=time, **LAWS)


def test_plots(fit):
    cases, _, R = bn.plot.rt(fit)
    assert cases.get_ylabel() == r"New \$cases\$ a day"
    assert any(np.array_equal(line.get_ydata(), synthetic()["cases"]) for line in cases.lines)
    past, future, one = R.lines
    assert (str(past.get_xdata()[0])[:10], str(future.get_xdata()[-1])[:10]) == ("2024-01-01", "2024-02-25")
    assert list(one.get_ydata()) == [1, 1]
    assert [len(ax.lines) for ax in bn.plot.states(fit.states(["infection", "R"], runs=50, rng=1))] == [1, 2]
    with pytest.raises(bn.InputError, match=r"fit\.states"):
        bn.plot.states(fit)


def test_commands(cli, tmp_path):
    weekly = synthetic(np.repeat([1.1, 0.9], 28)).resample("W", on="date").sum()
    weekly[:-1].to_csv(early := tmp_path / "early.csv")
    weekly.to_csv(late := tmp_path / "late.csv")
    laws = [each for name, law in LAWS.items() for each in (f"--{name}", law)]
    saved, figure = tmp_path / "fit.nc", tmp_path / "rt.png"

    status, out, _ = cli("rt", early, *laws, "--ess", 100, "--seed", 1, "--out", saved, "--plot", figure)
    table = pd.read_csv(io.StringIO(out), index_col="date")
    assert (status, figure.exists()) == (0, True)
    assert table["period"].value_counts().to_dict() == {"past": 49, "forecast": 14}
    assert table["cases"].dropna().tolist() == weekly["cases"][:-1].tolist()
    assert table["cases_median"].dropna().index.tolist() == ["2024-02-25", "2024-03-03"]
    assert table.loc["2024-01-14", "prob_R_above_1"] > 0.8 > 0.2 > table.loc["2024-02-08", "prob_R_above_1"]

    status, out, _ = cli("fit", "--update", saved, late, "--states", "--keep", "R", "--seed", 1, "--out", saved)
    assert status == 0
    assert pd.read_csv(io.StringIO(out)).groupby("date")["R"].size().tolist() == [1000] * 8
    assert len(bn.Fit.load(saved).data) == 8

    status, out, _ = cli("scenarios", saved, "--case", "seeded:imports=1000", "--since", "2024-02-18", "--seed", 1)
    assert status == 0
    assert 7000 < pd.read_csv(io.StringIO(out))["difference"].item() < 20_000  # a week's imports, and their offspring

    for arguments in (["fit", "sir"], ["fit", "sir", late, "--update", saved], ["fit", "sir", late, "--keep", "I"]):
        assert cli(*arguments)[0] == 2
    assert "saved fit" in cli("scenarios", "sir", "--case", "a:b=0.1", "--since", 3)[2]


def test_units_from_the_command_line(cli, tmp_path):
    towns = {"Hull": synthetic(np.full(42, 1.2), 30), "York": synthetic(np.full(42, 0.9), 3000)[7:]}
    weekly = pd.concat({town: rows.resample("W", on="date").sum() for town, rows in towns.items()}, names=["town"])
    weekly.to_csv(table := tmp_path / "towns.csv")
    laws = [each for name, law in LAWS.items() for each in (f"--{name}", law)]
    saved, plot = tmp_path / "fit.nc", ["--plot", tmp_path / "plot.svg"]
    status, out, _ = cli("rt", table, *laws, "--by", "town", "--ess", 100, "--seed", 1, "--out", saved, *plot)
    assert status == 0
    R = pd.read_csv(io.StringIO(out)).query("date == '2024-01-25'").set_index("town")["R_median"]
    assert R.to_dict() == pytest.approx({"Hull": 1.2, "York": 0.9}, abs=0.06)
    for town, unit in bn.Fit.load(saved).units.items():
        assert unit.model.priors["seed"].ppf(0.5) == pytest.approx(towns[town]["cases"][:7].mean(), rel=0.02)
    assert cli("forecast", saved, "--until", "2024-02-25", "--runs", 50, *plot)[0] == 0
    assert cli("scenarios", saved, "--case", "a:imports=9", "--until", "2024-02-25", "--runs", 50)[0] == 0


def test_a_terminal_shows_weekly_counts_though_the_last_week_is_short(cli, tmp_path, monkeypatch):
    weekly = bn.incidence(synthetic(np.full(38, 1.1)), time="date", count="cases", period="week", end="2024-02-07")
    weekly.to_csv(table := tmp_path / "weekly.csv", index=False)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "150")
    _, out, _ = cli("rt", table, "--generation", LAWS["generation"], "--ess", 100, "--seed", 1)
    shown = [line.split() for line in out.splitlines() if " past " in line]
    assert [[words[0], words[-1]] for words in shown] == weekly.astype(str).to_numpy().tolist()
