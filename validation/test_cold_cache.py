"""Processes that start together, before any has compiled the kernel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import binomia as bn
from binomia.cli.app import main

SWEEP = [sys.executable, "-m", "binomia", "sweep", "sir", "--vary", "b=0.1,0.2", "--seed", "1"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
NOTICE = "compiling the simulation kernel"


@pytest.fixture
def cli(capsys):
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_eight_processes_share_a_cold_cache_in_a_read_only_installation(tmp_path, cli):
    installed = shutil.copytree(
        Path(bn.__file__).parent, tmp_path / "binomia", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [installed, *filter(Path.is_dir, installed.iterdir())]:
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root from writing there
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "HOME": str(tmp_path),
    }
    environment.pop("NUMBA_CACHE_DIR", None)
    processes = [subprocess.Popen(SWEEP, env=environment, **PIPES) for _ in range(8)]
    outputs, notices = zip(*(process.communicate() for process in processes), strict=True)
    assert set(outputs) == {cli(*SWEEP[3:])[1]}, notices
    assert any(NOTICE in notice for notice in notices)
    another_model = subprocess.run(
        [*SWEEP[:3], "simulate", "age-seir", "--runs", "1"], env=environment, **PIPES, check=True
    )
    assert NOTICE not in another_model.stderr
