"""The commands `rate` and `incidence`."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
DEFECTS = [EXAMPLES / "synthetic_defects.csv", "--successes", "defects", "--trials", "inspected", "--by", "line"]


@pytest.fixture
def result(cli):
    def run(*arguments):
        status, out, err = cli(*arguments)
        assert (status, err) == (0, "")
        return pd.read_csv(io.StringIO(out))

    return run


def test_counts(result):
    (row,) = result("rate", "39/60", "--prior", "15,5").to_numpy()
    assert row == pytest.approx([39, 60, 0.675, 0.5691927294, 0.7725190570, 54, 26], abs=1e-10)


def test_batches_end_where_one_update_does(result):
    assert result("rate", "7/10", "6/10", "13/20").iloc[-1, 1:-2].tolist() == result("rate", "26/40").iloc[0].tolist()


def test_an_experts_prior(result, tmp_path):
    weights = [0.005, 0.01, 0.05, 0.10, 0.22, 0.33, 0.22, 0.05, 0.014, 0.001]
    path = tmp_path / "expert.csv"
    path.write_text("rate,weight\n" + "".join(f"{0.5 + at / 20:.2f},{weight}\n" for at, weight in enumerate(weights)))
    (row,) = result("rate", "39/60", "--prior", path, "--mass", 0.98).to_numpy()
    assert row[2:] == pytest.approx([0.687146933, 0.6, 0.8], abs=1e-9)


def test_a_table_and_then_more_into_the_same_file(cli, tmp_path):
    saved = tmp_path / "rates.csv"
    cli("rate", *DEFECTS, "--out", saved)
    before = saved.read_bytes()
    status, _, err = cli("rate", *DEFECTS, "--out", saved, "--previous", saved)
    assert (status, saved.read_bytes()) == (2, before)
    assert "already been added to previous; if it is a new batch all the same, set --repeated to add" in err
    cli("rate", *DEFECTS, "--out", saved, "--previous", saved, "--repeated", "add")
    assert (
        pd.read_csv(saved)["trials"].tolist()
        == (2 * pd.read_csv(DEFECTS[0]).groupby("line")["inspected"].sum()).tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["7/10", "6/10"], "total"),
        ([*DEFECTS, "--time", "week"], "total"),
        ([*DEFECTS, "--time", "week", "--half-life", "14"], "faded"),
    ],
)
def test_a_terminal_heads_running_totals_as_such(cli, monkeypatch, arguments, heading):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("rate", *arguments)[1]
    assert all(name in out for name in ("new successes", "new trials", f"{heading} successes", f"{heading} trials"))


@pytest.mark.parametrize("arguments", [["39/60"], ["7/10", "6/10"], [*DEFECTS, "--time", "week"]])
def test_plots(result, tmp_path, arguments):
    result("rate", *arguments, "--plot", tmp_path / "rate.svg")
    assert "<svg" in (tmp_path / "rate.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["11/10"], "from 0 to 10, not 11"),
        (["1.5/10"], "whole number"),
        (["nan/inf"], "finite number"),
        (["39", "60"], "such as 39/60"),
        (DEFECTS[:1], "--successes"),
        (["39/60", "--pool"], "--pool needs a table"),
        ([*DEFECTS, "--by", "lien"], "did you mean 'line'"),
    ],
)
def test_refusals(cli, arguments, complaint):
    status, out, err = cli("rate", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err


@pytest.mark.parametrize("command", [["rate", "--successes"], ["incidence", "--time"]])
def test_the_input_is_never_overwritten(cli, tmp_path, command):
    (path := tmp_path / "data.csv").write_text("x\n1\n")
    assert cli(*command, "x", path, "--out", path)[0] == 2
    assert path.read_text() == "x\n1\n"


def test_incidence(result):
    cases = pd.read_csv(path := EXAMPLES / "synthetic_care_home.csv")
    table = result("incidence", path, "--time", "onset", "--by", "role", "--wide", "--end", "2025-03-31")
    assert table["onset"].iloc[[0, -1]].tolist() == [cases["onset"].min(), "2025-03-31"]
    assert table["cases_staff"].sum() == (cases["role"] == "staff").sum()


def test_gaps_are_blank_and_get_a_notice(cli, tmp_path):
    (path := tmp_path / "totals.csv").write_text("day,n\n1,1\n2,3\n4,9\n")
    status, out, err = cli("incidence", path, "--time", "day", "--cumulative", "n")
    assert (status, out) == (0, "day,n\n1,1\n2,2\n3,\n4,\n")
    assert err.startswith("binomia: ")
    assert "6 of 9 cases" in err


def test_standard_input_and_plots_are_guarded_too(cli, tmp_path, monkeypatch):
    for name in ("data.csv", "data.svg"):
        (tmp_path / name).write_text("x\n1\n")
    with (tmp_path / "data.csv").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "would replace" in cli("rate", "-", "--successes", "x", "--out", stream.name)[2]
    assert "would replace" in cli("rate", tmp_path / "data.svg", "--successes", "x", "--plot", tmp_path / "data.svg")[2]


def test_a_message_names_a_flag_that_settles_it(cli, result, tmp_path):
    (path := tmp_path / "prior.csv").write_text("p;w\n0;1.500\n1;500\n")
    assert "set --decimal" in cli("rate", "0/0", "--prior", path)[2]
    assert result("rate", "0/0", "--prior", path, "--decimal", ",")["mean"][0] == pytest.approx(0.25)


def test_surveillance_files(result, cli):
    def on(command, name, options):
        return result(command, Path(__file__).parents[1] / f"tables/synthetic/{name}.csv", *options.split())

    towns = "--time day --count sick --where town=Ashwick"
    assert on("incidence", "counts_per_row", towns)["sick"].tolist() == [4, 12]
    assert on("incidence", "counts_per_row", f"{towns} --where town=Brindle")["sick"].tolist() == [13, 12, 30]
    assert on("incidence", "counts_per_row", "--time day --no-count")["cases"].tolist() == [2, 1, 1]
    assert on("incidence", "sunday_weeks", "--time onset --week-ends saturday")["cases"].tolist() == [3, 1]
    columns = "--dates columns --date-order mdy --cumulative cases --by town --wide"
    assert on("incidence", "dates_as_columns", columns)["cases_Brindle"].tolist() == [0, 2, 5]
    faded = on("rate", "year_and_week", "--successes ill --trials seen --time YEAR --time WEEK --half-life 1")
    assert faded[["successes", "trials"]].iloc[-1].tolist() == [106.25, 1875]
    assert on("rate", "missing_trials", "--successes positive --trials tested --missing drop")["trials"][0] == 500
    assert "COLUMN=VALUE" in cli("rate", *DEFECTS, "--where", "North")[2]
