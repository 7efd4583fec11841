"""What only a separate process shows: start-up, signals and the kernel cache."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import binomia as bn

SWEEP = [sys.executable, "-m", "binomia", "sweep", "sir", "--vary", "b=0.1,0.2", "--seed", "1"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
NOTICE = "compiling the simulation kernel"


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("--help", "numpy"),
        ("model sir", "numpy"),
        ("rate 39/60", "numba xarray matplotlib rich.table"),
        ("sweep sir --runs 2", "matplotlib distributed dask.base rich.progress"),
    ],
)
def test_a_command_imports_only_what_it_needs(command, unneeded):
    script = "import sys; from binomia.cli.app import main; assert not main(); print(*sys.modules, file=sys.stderr)"
    modules = set(subprocess.run([sys.executable, "-c", script, *command.split()], **PIPES, check=True).stderr.split())
    assert "typer" in modules
    assert not modules & set(unneeded.split())


def test_no_help_waits_for_the_large_libraries():
    script = (
        "import sys; from binomia.cli.app import COMMANDS, main; "
        "assert not any(main([name, '-h']) for name in COMMANDS); print(*sys.modules, file=sys.stderr)"
    )
    modules = set(subprocess.run([sys.executable, "-c", script], **PIPES, check=True).stderr.split())
    assert "binomia.cli.rt" in modules
    assert not modules & {"pandas", "scipy", "numba", "matplotlib"}


@pytest.mark.parametrize(
    "options", ["--until 1e9 --runs 1 --set I=500", "--runs 1e7 --until 1000 --threads 1 --outcome peak"]
)
def test_ctrl_c_stops_a_long_sweep(options):
    bn.simulate("sir", runs=1)
    script = (
        "import sys, binomia as bn; from binomia.cli.app import main; bn.simulate('sir', runs=1); "
        f"print(flush=True); sys.exit(main('sweep sis {options}'.split()))"
    )
    with subprocess.Popen([sys.executable, "-c", script], **PIPES) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            # Left alone, either would run for minutes.
            assert process.communicate(timeout=10) == ("", "")
            assert process.returncode == 130
        finally:
            process.kill()


def test_ctrl_c_during_the_first_compile_is_not_lost(tmp_path):
    with subprocess.Popen(SWEEP, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, **PIPES) as process:
        assert NOTICE in process.stderr.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert (*process.communicate(), process.returncode) == ("", "", 130)


def test_a_full_disk_gets_one_message_and_damages_nothing(tmp_path):
    bn.simulate("sir", runs=1)
    earlier = [tmp_path / f"runs.{suffix}" for suffix in ("csv", "json", "parquet", "nc")]
    for path in earlier:
        path.write_text("earlier")
    script = (
        "import resource, sys; from binomia.cli.app import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); "
        "command = 'simulate sir --runs 300 --seed 1 --out'.split(); "
        "assert [main([*command, path]) for path in sys.argv[1:]] == [2] * 4"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script, *earlier], **PIPES, check=True)
    for path, message, table in zip(earlier, done.stderr.splitlines(), done.stdout.split("run,time")[1:], strict=True):
        assert "can't write" in message
        assert path.name in message
        assert "went to standard output" in message
        assert table.splitlines()[-1].startswith("299,")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 4


def test_a_full_standard_output_loses_no_result(tmp_path, cli):
    expected = cli(*SWEEP[3:])[1]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            SWEEP, **PIPES | {"stdout": full}, env=os.environ | {"TMPDIR": str(tmp_path)}, check=False
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert Path(done.stderr.rpartition("kept in ")[2].strip()).read_text() == expected


def test_a_sample_too_large_for_ulimit_gets_one_message(tmp_path):
    (table := tmp_path / "table.csv").write_text("value,weight\n1,1\n2,1\n")
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2); "
        "from binomia.cli.app import main; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", script, "sample", table, "-n", "3e8"], **PIPES, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "2.0 GB, as limited by ulimit" in done.stderr
