import errno
import subprocess
import sys
import warnings

import pandas as pd
import pytest
import xarray as xr

from binomia.cli import compare, notices, output, rate


@pytest.fixture
def on_terminal(capsys, monkeypatch):
    def shown(*arguments, **options):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("TERM", "dumb")
        output.show(*arguments, **options)
        return capsys.readouterr().out

    return shown


def test_a_pipe_gets_every_row_and_digit(capsys):
    output.show(pd.DataFrame({"x": [1 / 3] * 500}), terminal=pd.DataFrame({"brief": [1]}), title="Title")
    assert capsys.readouterr().out == "x\n" + f"{1 / 3!r}\n" * 500


def test_a_terminal_gets_both_ends_of_a_long_table(on_terminal):
    words = on_terminal(pd.DataFrame({"n": range(1000)})).split()
    assert {"0", "999", "...", "1,000"} <= set(words)
    assert "500" not in words


def test_a_terminal_shows_text_as_it_is(on_terminal):
    text = on_terminal(pd.DataFrame({"[b]name": ["[red]x[/]", ":smile:", "\x1b[2J"]}))
    assert all(label in text for label in ("[b]name", "[red]x[/]", ":smile:", r"\x1b[2J"))


def test_narrow_intervals_and_tiny_numbers_keep_their_figures(on_terminal):
    text = on_terminal(pd.DataFrame({"low": [0.299999101], "high": [0.300000898], "p": [1.23456e-9]}))
    assert text.split()[-3:] == ["0.29999910", "0.30000090", "1.235e-09"]


def test_ordinary_numbers_have_no_exponent(on_terminal):
    text = on_terminal(pd.DataFrame({"x": [1.776e-5, 9.99999e-6, 0.5, 123456.7, 3e-12]}))
    assert text.split()[-5:] == ["0.00001776", "0.00001", "0.5", "123457", "3e-12"]


def test_a_wide_table_is_folded_to_fit_and_loses_nothing(on_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    numbers = {f"long_heading_{i}": [10**7 + 3 * i + row for row in range(3)] for i in range(12)}
    text = on_terminal(pd.DataFrame({"town": ["A", "A", "B"], "arm": ["x", "y", "x"], **numbers}), title="word " * 40)
    assert max(map(len, text.splitlines())) <= 80
    last = [line.split() for line in text.splitlines() if line.split()[:2] == ["B", "x"]]
    assert [int(cell) for line in last for cell in line[2:]] == [column[2] for column in numbers.values()]


def test_folding_keeps_an_estimate_with_its_interval(on_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    text = on_terminal(pd.DataFrame({"name": ["a"], "note": ["x" * 20], "mean": [0.2], "low": [0.1], "high": [0.3]}))
    assert text.splitlines()[-1].split() == ["a", "0.2", "0.1", "0.3"]


def test_netcdf_takes_the_dataset(tmp_path, capsys):
    dataset = xr.Dataset({"S": ("time", [3, 2])})
    output.show(pd.DataFrame({"x": [1]}), tmp_path / "out.nc", dataset=dataset)
    assert xr.load_dataset(tmp_path / "out.nc").equals(dataset)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["comapre"], "No such command 'comapre'. Did you mean 'compare'"),
        (["sample"], "Missing argument"),
        (["sample", "absent.csv", "--colour"], "No such option"),
        (["sample", "absent.csv", "--out", "a.txt"], "must end in one of .csv"),
        (["sample", "absent.csv", "--plot", "a.jpg"], "must end in one of .png"),
        (["sample", "absent.csv", "--out", "no/such/folder.csv"], "can't write"),
    ],
)
def test_bad_usage_gets_one_line_before_any_work(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_ctrl_c_is_quiet(cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(compare, "parse_priors", interrupt)
    assert cli("compare", "1/2", "1/2") == (130, "", "")


@pytest.mark.parametrize(("counts", "last"), [("1/2", "binomia: first"), ("3/2", "binomia: the successes")])
def test_warnings_follow_the_table_once_each_and_precede_an_error(cli, monkeypatch, counts, last):
    def parse_counts(*arguments, parse=rate.parse_counts):
        for message in ("first", "set the option date_order", "first"):
            warnings.warn(message, stacklevel=1)
        return parse(*arguments)

    monkeypatch.setattr(rate, "parse_counts", parse_counts)
    monkeypatch.setattr(sys, "stderr", sys.stdout)
    lines = cli("rate", counts)[1].splitlines()
    assert [line for line in lines if "binomia" in line][:2] == ["binomia: set --date-order", "binomia: first"]
    assert lines[-1].startswith(last)


def test_version_and_help(cli):
    assert cli("--version")[1].startswith("binomia 0.")
    assert "Commands" in cli()[1]


def test_a_closed_pipe_is_no_error_message(tmp_path):
    (table := tmp_path / "table.csv").write_text("value,weight\n1000,1\n2000,1\n")
    command = [sys.executable, "-m", "binomia", "sample", table, "-n", "90000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(("platform", "status"), [("win32", 0), ("linux", 2)])
def test_an_invalid_argument_is_a_closed_pipe_only_on_windows(cli, monkeypatch, tmp_path, platform, status):
    def write(_):
        monkeypatch.setattr(notices, "sys", type("Sys", (), vars(sys) | {"platform": platform}))
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys.stdout, "write", write)
    assert cli("rate", "1/2", "--plot", plot := tmp_path / "rate.svg")[0] == status
    assert plot.exists() == (status == 0)
