import contextlib
import sqlite3

import pytest

import binomia as bn


@pytest.mark.parametrize(("mode", "suffix"), [("DELETE", "-journal"), ("WAL", "-wal")])
def test_the_journal_of_a_deleted_checkpoint_does_not_reach_a_new_one(tmp_path, mode, suffix):
    path, journal = tmp_path / "sweep.checkpoint", tmp_path / f"sweep.checkpoint{suffix}"
    call = {"model": "sir", "vary": {"b": [0.1, 0.2]}, "runs": 10}
    bn.sweep(**call, rng=1, checkpoint=path)
    with contextlib.closing(sqlite3.connect(path)) as old:
        old.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA cache_size = 1")
        old.execute("INSERT INTO pieces (doubles) VALUES (zeroblob(1000000))")  # which spills, as before a crash
        if mode == "WAL":
            old.commit()
        left_behind = journal.read_bytes()
    path.unlink()
    journal.write_bytes(left_behind)
    for _ in ("start", "resume"):
        assert bn.sweep(**call, rng=2, checkpoint=path).identical(bn.sweep(**call, rng=2))
    assert list(tmp_path.iterdir()) == [path]
