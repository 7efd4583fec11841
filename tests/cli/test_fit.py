import io

import pandas as pd
import pytest

import binomia as bn

MODEL = "examples/boarding_school.toml"


@pytest.fixture
def counts(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("date,in_bed\n1978-01-22,3\n1978-01-23,8\n1978-01-24,26\n")
    return path


@pytest.mark.filterwarnings("ignore:The data say little")
def test_fit_then_forecast(cli, counts, tmp_path):
    saved, figure = tmp_path / "fit.nc", tmp_path / "fit.svg"
    status, out, _ = cli("fit", MODEL, counts, "--start", "1978-01-20", "--seed", 1, "--out", saved)
    table = pd.read_csv(io.StringIO(out), index_col="parameter")
    assert status == 0
    pd.testing.assert_frame_equal(table, bn.fit(MODEL, counts, start="1978-01-20", rng=1).summary(), rtol=1e-12)

    status, out, _ = cli("forecast", saved, "--until", "1978-01-26", "--set", "beta=0", "--runs", 5, "--plot", figure)
    runs = pd.read_csv(io.StringIO(out))
    assert (status, len(runs), runs["time"].max(), runs["date"].max()) == (0, 15, 6, "1978-01-26")
    assert not runs["infection"].any()
    assert figure.stat().st_size
    assert cli("forecast", saved, "--until", 9, "--out", saved)[0] == 2


@pytest.mark.filterwarnings("ignore:The data say little")
def test_set_fixes_a_value_or_replaces_a_prior(cli, counts, tmp_path):
    settings = ["--set", "gamma=0.2", "--set", "rho=uniform(0.6, 0.7)"]
    assert cli("fit", MODEL, counts, *settings, "--seed", 1, "--out", tmp_path / "fit.nc")[0] == 0
    fit = bn.Fit.load(tmp_path / "fit.nc")
    assert list(fit.draws) == ["beta", "rho", "R0"]
    assert fit.draws["R0"].values == pytest.approx(fit.draws["beta"].values / 0.2)
    assert 0.6 <= fit.draws["rho"].min() < fit.draws["rho"].max() <= 0.7

    future = fit.forecast(until=5, changes={"gamma": 0, "beta": "uniform(20, 21)"}, rng=1)
    assert not future["recovery"].any()
    assert 20 <= future["beta"].min() < future["beta"].max() <= 21


def test_no_convergence_is_status_3(cli, counts, tmp_path):
    status, out, err = cli("fit", MODEL, counts, "--budget", 100, "--seed", 1, "--out", tmp_path / "fit.nc")
    assert (status, err.count("NOT CONVERGED"), out.count("not converged")) == (3, 1, 4)
    assert "NOT CONVERGED" in err.splitlines()[-1]
    status, _, err = cli("forecast", tmp_path / "fit.nc", "--until", 5)
    assert (status, err.count("NOT CONVERGED")) == (3, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cumulative", "--cumulative-column", "in_bed"], "leave out --cumulative"),
        (["--set", "I=0"], "row 2 (date = 1978-01-22, in_bed = 3): no run"),
        (["--time", "day"], "unknown column 'day'"),
        (["--out", "missing/fit.nc"], "can't write"),
    ],
)
def test_bad_input_is_one_message(cli, counts, arguments, message):
    status, out, err = cli("fit", MODEL, counts, *arguments)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.filterwarnings("ignore:The data say little")
def test_a_saved_fit_is_shown_without_fitting_again(cli, counts, tmp_path, monkeypatch):
    _, summary, _ = cli("fit", MODEL, counts, "--seed", 1)
    cli("fit", MODEL, counts, "--seed", 1, "--states", "--keep", "I", "--out", tmp_path / "paths.csv")
    bn.fit(MODEL, counts, rng=1).save(saved := tmp_path / "fit.nc")
    monkeypatch.setattr(bn, "fit", None)
    assert cli("fit", saved)[:2] == (0, summary)
    assert cli("fit", saved, "--states", "--keep", "I")[1] == (tmp_path / "paths.csv").read_text()
    for extra in ([counts], ["--ess", 800], ["--set", "rho=1"]):
        assert "give --update" in cli("fit", saved, *extra)[2]
    assert "give a model's TOML file" in cli("simulate", saved)[2]


@pytest.mark.filterwarnings("ignore:The data say little")
def test_a_fits_scenarios_name_their_first_day_and_take_a_flow(cli, counts, tmp_path, monkeypatch):
    bn.fit(MODEL, counts, rng=1).save(saved := tmp_path / "fit.nc")
    command = ["scenarios", saved, "--case", "ill:gamma=0", "--since", "1978-01-24", "--runs", 50, "--seed", 1]
    _, out, _ = cli(*command, "--outcome", "recovery", "--plot", tmp_path / "averted.svg")
    (row,) = pd.read_csv(io.StringIO(out)).itertuples()
    assert (row.outcome, row.mean) == ("recovery", 0)
    assert row.baseline > 1  # so the last row's own day was run
    assert "Recovery: scenario minus" in (tmp_path / "averted.svg").read_text()
    assert "did you mean 'recovery'" in cli(*command, "--outcome", "recover")[2]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "from the beginning of 1978-01-24" in cli(*command)[1]
