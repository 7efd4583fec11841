import contextlib
import multiprocessing
import random
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import binomia as bn
from binomia.simulation import checkpoints

SMALL = {"model": "sir", "vary": {"b": [0.1, 0.2]}, "runs": 50, "rng": 1}
FORMAT_1 = Path(__file__).with_name("format_1.checkpoint")


class Counting(ThreadPoolExecutor):
    """Counts the runs that it is given, and fails once it has had `limit` tasks."""

    def __init__(self, limit=None):
        super().__init__(1)
        self.limit, self.tasks, self.runs = limit, 0, 0

    def submit(self, work, piece):
        self.tasks += 1
        self.runs += piece.runs * (piece.end_cell - piece.first_cell)
        return super().submit(work if self.limit is None or self.tasks <= self.limit else lambda _: 1 / 0, piece)


def saved_runs(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT total((end_cell - first_cell) * (end_run - first_run)) FROM pieces").fetchone()[
            0
        ]


@pytest.mark.parametrize(("cells", "runs"), [(200, 300), (2, 60_000)])
def test_resuming_does_only_the_rest(tmp_path, cells, runs):
    call = {"model": "sir", "vary": {"S": range(900, 900 + cells)}, "runs": runs}
    path = tmp_path / "sweep.checkpoint"
    with Counting(limit=7) as failing, pytest.raises(ZeroDivisionError):
        bn.sweep(**call, checkpoint=path, executor=failing)
    saved = saved_runs(path)
    assert 0 < saved < cells * runs
    with Counting() as rest, Counting() as nothing:
        resumed = bn.sweep(**call, checkpoint=path, executor=rest)
        again = bn.sweep(**call, checkpoint=path, executor=nothing)
    assert (rest.runs, nothing.runs) == (cells * runs - saved, 0)
    assert resumed.identical(again)
    assert resumed.identical(bn.sweep(**call, rng=resumed.attrs["seed"]))
    assert path.stat().st_size < 500_000


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": bn.Model.load("sir").replace(a=0.001)}, "model"),
        ({"vary": {"b": [0.1, 0.3]}}, "grid"),
        ({"until": 50}, "until"),
        ({"until": 100}, "until"),
        ({"runs": 51}, "runs"),
        ({"outcomes": "peak"}, "outcomes"),
        ({"rng": 2}, "seed"),
    ],
)
def test_another_sweeps_checkpoint_is_refused_and_untouched(tmp_path, change, named):
    path = tmp_path / "sweep.checkpoint"
    bn.sweep(**SMALL, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(bn.InputError, match=f"differs in its {named}"):
        bn.sweep(**SMALL | change, checkpoint=path)
    assert path.read_bytes() == before


def test_other_files_are_refused_and_untouched(tmp_path):
    (text := tmp_path / "results.csv").write_text("a,b\n" * 100)
    with contextlib.closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    with contextlib.closing(sqlite3.connect(newer := shutil.copy(FORMAT_1, tmp_path / "newer"))) as database:
        database.execute("PRAGMA user_version = 3")
    (cut := tmp_path / "cut").write_bytes(FORMAT_1.read_bytes()[:9000])
    for path, message in {
        text: "not a database",
        other: "not a checkpoint",
        newer: "newer binomia",
        cut: "malformed",
    }.items():
        before = path.read_bytes()
        with pytest.raises(bn.InputError, match=message):
            bn.sweep(**SMALL, checkpoint=path)
        assert path.read_bytes() == before
    with pytest.raises(bn.InputError, match="can't write"):
        bn.sweep(**SMALL, checkpoint=tmp_path / "absent" / "file")


def test_bad_input_leaves_no_checkpoint(tmp_path):
    with pytest.raises(bn.InputError, match="probability"):
        bn.sweep("sir", {"b": [0.1, 2]}, checkpoint=tmp_path / "file")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*still going")
def test_format_1_opens(tmp_path):
    with Counting() as executor:
        result = bn.sweep(**SMALL, checkpoint=shutil.copy(FORMAT_1, tmp_path), executor=executor)
    assert not executor.tasks
    with contextlib.closing(sqlite3.connect(tmp_path / FORMAT_1.name)) as database:
        stored = np.frombuffer(b"".join(row[0] for row in database.execute("SELECT doubles FROM pieces")), "<f8")
    by_cell = stored.reshape(2, -1)
    assert (
        result.to_dataarray().transpose("b", ...).values.tolist() == by_cell[:, :-1].reshape(2, 6, 9)[..., :8].tolist()
    )
    assert result["still_running"].values.tolist() == by_cell[:, -1].tolist() == [0.28, 0]


def test_format_1_resumes_with_its_own_scheme_and_until(tmp_path):
    path = shutil.copy(FORMAT_1.with_name("format_1_unfinished_seir.checkpoint"), tmp_path)
    call = {"vary": {"beta": [0.3, 0.4, 0.5]}, "runs": 20, "outcomes": "epidemic_size", "checkpoint": path}
    with pytest.raises(bn.InputError, match="differs in its model"):
        bn.sweep(bn.Model(**bn.Model.load("seir").to_dict(), scheme="exact-mean"), **call)
    euler = bn.Model(**bn.Model.load("seir").to_dict(), scheme="euler")
    with pytest.warns(UserWarning, match="still going"):
        fresh = bn.sweep(euler, **call | {"checkpoint": None}, until=100, rng=1)
    for runs_left in (40, 0):
        with Counting() as executor, pytest.warns(UserWarning, match="euler|still going") as said:
            result = bn.sweep("seir", **call, executor=executor)
        assert (executor.runs, len(said), result.attrs["until"]) == (runs_left, 2, 100)
        kept, *resumed = result["epidemic_size"].sel(statistic="mean").values.tolist()
        assert kept == 2309.65  # as when written
        assert resumed == fresh["epidemic_size"].sel(statistic="mean").values.tolist()[1:]


LONG = {"model": "sis", "vary": {"b": [0.1, 0.2, 0.3]}, "until": 300, "runs": 160_000, "outcomes": "peak", "rng": 1}


def _sweep_committing_constantly(path, saving):
    checkpoints._SECONDS_BETWEEN_COMMITS = 0  # so that many kills land inside a transaction
    keep = checkpoints.Checkpoint.keep
    checkpoints.Checkpoint.keep = lambda *arguments: (keep(*arguments), saving.send("saved"))
    bn.sweep(**LONG, checkpoint=path, threads=1)


@pytest.mark.filterwarnings("ignore:.*still going")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_twenty_kills_lose_nothing(tmp_path):
    expected, path, rng, progress = bn.sweep(**LONG), tmp_path / "sweep.checkpoint", random.Random(1), []
    for kill in range(20):
        saved, saving = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(target=_sweep_committing_constantly, args=[path, saving])
        process.start()
        saving.close()
        if kill % 4:  # the other kills land while it starts up
            assert saved.poll(60)
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode in (-9, 0)
        progress.append(saved_runs(path) if path.exists() else 0)
    assert progress == sorted(progress)
    assert len(set(progress)) >= 10
    assert bn.sweep(**LONG, checkpoint=path).identical(expected)
