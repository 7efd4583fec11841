"""The rules that every command keeps."""

import errno
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import binomia as bn
from binomia.cli.app import COMMANDS, load_command
from binomia.tables import writing

SINGLE = [
    (name, option.opts)
    for name in COMMANDS
    for option in load_command(name).params
    if option.param_type_name == "option" and not (option.multiple or option.is_flag)
]
SIMULATE = ["simulate", "sir", "--runs", 3, "--until", 5, "--seed", 1]
MODEL = """
dt = 1
[parameters]
r = "uniform(1, 30)"
[compartments]
A = 0
[flows.arrival]
to = "A"
rate = "r"
[observations]
cases = "poisson(arrival)"
"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    monkeypatch.delenv("SLURM_SUBMIT_DIR", raising=False)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def kept(message):
    return Path(message.rpartition("kept in ")[2].strip())


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def fill_the_disk(monkeypatch):
    write = writing._write_by_suffix

    def write_anywhere_else(result, path):
        if path.parent == Path.cwd():
            raise OSError(errno.ENOSPC, "No space left on device")
        write(result, path)

    monkeypatch.setattr(writing, "_write_by_suffix", write_anywhere_else)


def test_no_option_with_one_value_is_taken_twice(cli):
    assert ("rate", ["--prior"]) in SINGLE
    for command, spellings in SINGLE:
        status, _, err = cli(command, f"{spellings[0]}=1", spellings[-1], "2")
        assert (status, err.count("\n")) == (2, 1)
        assert f"{spellings[0]} takes one value, but is given twice" in err


def test_lists_and_switches_may_be_repeated(cli):
    assert cli("size", "sir", "--set", "S=5", "--set", "I=1", "--log", "--log")[0] == 0


@pytest.mark.parametrize(
    "command",
    [
        "simulate model.csv --out model.csv",
        "sweep model.csv --out ../work/model.csv",
        "sweep model.csv --checkpoint model.csv",
        "fit model.csv cases.csv --plot link.svg",
        "compare 1/2 1/3 --prior cases.csv --out cases.csv",
        "rate model.csv --successes x --previous cases.csv --plot link.svg",
        "simulate sir --out cases.csv --plot link.svg",
        "sweep sir --checkpoint new.nc --out ./new.nc",
    ],
)
def test_no_output_replaces_an_input_or_another_output(cli, command):
    Path("model.csv").write_text(cli("model", "sir")[1])
    Path("cases.csv").write_text("precious")
    Path("link.svg").symlink_to("cases.csv")
    before = files()
    status, _, err = cli(*command.split())
    assert (status, files()) == (2, before)
    assert "would replace the input" in err or "must not name the same file" in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (bn.InputError("too many to draw"), 2, "too many to draw; no output was changed"),
        (MemoryError(), 1, "doesn't fit in this machine's memory"),
        (RuntimeError("can't start new thread"), 1, "use fewer --threads"),
        (KeyboardInterrupt(), 130, "no output was changed"),
    ],
)
def test_a_failed_plot_changes_nothing_and_the_result_survives(cli, monkeypatch, error, status, message):
    Path("runs.csv").write_text("earlier")
    expected = cli(*SIMULATE)[1]
    monkeypatch.setattr(bn.plot, "runs", raising(error))
    returned, _, err = cli(*SIMULATE, "--out", "runs.csv", "--plot", "runs.svg")
    assert (returned, err.count("\n"), files()) == (status, 1, {"runs.csv": b"earlier"})
    assert message in err
    assert kept(err).read_text() == expected


def test_a_batch_can_be_added_again_after_its_plot_failed(cli, monkeypatch):
    Path("first.csv").write_text("won,played\n1,10\n")
    Path("second.csv").write_text("won,played\n2,20\n")
    options = ["--successes", "won", "--trials", "played", "--out", "total.csv"]
    cli("rate", "first.csv", *options)
    carry_on = ["rate", "second.csv", *options, "--previous", "total.csv"]
    monkeypatch.setattr(bn.plot, "intervals", raising(bn.InputError("too many to draw")))
    assert (cli(*carry_on, "--plot", "rates.svg")[0], cli(*carry_on)[0]) == (2, 0)
    assert pd.read_csv("total.csv")["trials"].tolist() == [30]


@pytest.mark.parametrize("before", [{}, {"rate.csv": b"table", "rate.svg": b"plot"}])
def test_a_table_held_open_by_a_spreadsheet_leaves_the_plot_alone_too(cli, monkeypatch, before):
    def replace(path, target, replace=Path.replace):
        if target.name == "rate.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    for name, contents in before.items():
        Path(name).write_bytes(contents)
    monkeypatch.setattr(Path, "replace", replace)
    status, _, err = cli("rate", "3/4", "--out", "rate.csv", "--plot", "rate.svg")
    assert (status, files()) == (2, before)
    assert "can't write rate.csv: Access is denied" in err
    assert pd.read_csv(kept(err))["trials"].tolist() == [4]


def test_a_fit_survives_a_full_disk_in_the_folder_of_its_slurm_job(cli, monkeypatch, tmp_path):
    Path("model.toml").write_text(MODEL)
    Path("cases.csv").write_text("day,cases\n1,9\n2,11\n3,10\n")
    command = ["fit", "model.toml", "cases.csv", "--seed", 1, "--out"]
    assert cli(*command, "whole.nc")[0] == 0
    before = files()
    fill_the_disk(monkeypatch)
    monkeypatch.setenv("SLURM_SUBMIT_DIR", str(tmp_path))
    status, _, err = cli(*command, "fit.nc", "--plot", "fit.svg")
    assert (status, files(), kept(err).parents[1]) == (2, before, tmp_path)
    assert bn.Fit.load(kept(err)).draws.identical(bn.Fit.load("whole.nc").draws)


def test_a_sweep_survives_the_loss_of_its_folder(cli, monkeypatch):
    def sweep(*arguments, sweep=bn.sweep, **options):
        shutil.rmtree("results", ignore_errors=True)
        return sweep(*arguments, **options)

    command = ["sweep", "sir", "--vary", "b=0.1,0.2", "--runs", 10, "--seed", 1]
    monkeypatch.setattr(bn, "sweep", sweep)
    expected = cli(*command)[1]
    Path("results").mkdir()
    status, _, err = cli(*command, "--out", "results/sweep.csv")
    assert (status, kept(err).read_text()) == (2, expected)


def test_a_result_that_its_format_refuses_survives_as_csv(cli):
    Path("data.csv").write_text("yes/no,won\nyes,1\nno,0\n")
    status, _, err = cli("rate", "data.csv", "--successes", "won", "--by", "yes/no", "--out", "rates.nc")
    assert (status, set(pd.read_csv(kept(err))["yes/no"])) == (2, {"yes", "no"})


def test_runs_too_large_to_lay_out_in_rows_survive_as_netcdf(cli, monkeypatch):
    monkeypatch.setattr(writing, "as_frame", raising(MemoryError()))
    status, _, err = cli(*SIMULATE, "--out", "runs.csv")
    assert (status, files(), list(kept(err).parent.iterdir())) == (1, {}, [kept(err)])
    assert xr.load_dataset(kept(err)).equals(bn.simulate("sir", runs=3, until=5, rng=1))


def test_numbers_and_settings_are_typed_alike_in_every_option(cli):
    common = ["simulate", "sir", "--until", 1, "--seed", 1]
    plain = cli(*common, "--runs", 1000, "--set", "a=0.01", "--set", "b=beta(2, 3)")
    assert plain[0] == 0
    assert cli(*common, "--runs", "1,000", "--set", "a=0.01,b=beta(2, 3)") == plain
    assert cli("rate", "3/10", "--mass", "90%") == cli("rate", "3/10", "--mass", 0.9) != cli("rate", "3/10")
    status, _, err = cli(*common, "--runs", 2.5)
    assert (status, "'--runs': write a whole number of 1 or more" in err, "not '2.5'" in err) == (2, True, True)
