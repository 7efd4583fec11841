import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings
from matplotlib import pyplot

from binomia.cli.app import main

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def published():
    """The folder of published data sets. Their licences keep them out of this repository."""
    folder = Path(os.environ.get("BINOMIA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the published data sets aren't here; set BINOMIA_TEST_DATA to their folder")
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command line in this process, and return (exit status, stdout, stderr)."""
    monkeypatch.setenv("COLUMNS", "200")  # so that no table is folded, whatever terminal runs the tests

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")
