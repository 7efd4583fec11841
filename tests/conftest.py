import gc

import matplotlib
import published_data
import pytest
from hypothesis import settings
from matplotlib import pyplot

from binomia.cli.app import main

gc.set_threshold(50_000)  # each full collection walks all of Numba, pandas and the tests
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def published():
    if not published_data.FOLDER.is_dir():
        pytest.skip(published_data.ABSENT)
    return published_data.FOLDER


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
