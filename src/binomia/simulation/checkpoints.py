"""A sweep's finished work, kept in a SQLite file, whose transactions survive a crash at any moment.

Format 2: `PRAGMA user_version` is the format's number. The table `sweep` has the model, grid, options and seed as JSON.
Each row of `pieces` has a range of cells, a range of runs, and an array of little-endian doubles with `width` columns:
for whole cells, a row each (every outcome's eight statistics and share of NaN, then the share still running); for part
of a cell, a row of each outcome's values, then a row that is 1 for the runs still going.

Format 1 is laid out alike, but its model's scheme is "euler", and its `until`, in steps, is never null.
"""

import contextlib
import json
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from binomia.arrays import Floats
from binomia.checks import seed_from
from binomia.errors import InputError, quote
from binomia.models.model import Model
from binomia.simulation.grid import Grid
from binomia.tables.atomic import check_writable, replacing

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"bnSw")
_SECONDS_BETWEEN_COMMITS = 0.25
_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE sweep (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE pieces (first_cell INT, end_cell INT, first_run INT, end_run INT, width INT, doubles BLOB);
    CREATE INDEX by_cell ON pieces (first_cell);
"""


class Piece(NamedTuple):
    """Some whole cells, or some of one cell's runs."""

    first_cell: int
    end_cell: int
    first_run: int
    end_run: int

    @property
    def runs(self) -> int:
        return self.end_run - self.first_run


class Checkpoint:
    """A context in which a sweep resumes and saves. With no path, it does nothing."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"checkpoint must be a file's path, not {quote(path)}")
        self._path = None if path is None else Path(path).expanduser()
        self._database: sqlite3.Connection | None = None
        self._committed = time.monotonic()
        self._version = FORMAT
        self._stored: dict[str, Any] = {}  # what says which sweep the file is from, and likewise for this call
        self._identity: dict[str, Any] = {}

    def __enter__(self) -> Self:
        if self._path is not None:
            check_writable(self._path)
        return self

    def __exit__(self, *_: object) -> None:
        if self._database is not None:
            with contextlib.closing(self._database), self._explaining():
                self._database.commit()

    def open(self, model: Model, until: float | None) -> tuple[Model, float | None]:
        """The model and `until` to use. What the call leaves unsaid, a file of format 1 says as it did when written."""
        if self._path is not None and self._path.exists() and self._path.stat().st_size:
            with self._explaining():
                self._database = sqlite3.connect(self._path)
                self._read_identity(self._database)
        if self._version > 1:
            return model, until
        self._stored["model"]["scheme"] = "euler"
        if "scheme" not in model.to_dict() and _has_rates(model):
            model = Model(**model.to_dict(), scheme="euler")
            warnings.warn(f'the checkpoint {quote(self._path)} resumes with its own scheme, "euler"', stacklevel=3)
        return model, float(self._stored["until"] * model.dt) if until is None else until

    def seed(self, given: int | None, model: Model, grid: Grid, **options: Any) -> int:
        """The seed to use, after checking that any file already there is from this same sweep."""
        seed = seed_from(self._stored.get("seed") if given is None else given)
        if self._path is None:
            return seed
        axes: dict[str, Any] = {name: axis.tolist() for name, axis in grid.axes.items()} | (
            {"(design)": []} if grid.is_design else {}
        )
        self._identity = {"model": model.to_dict(), "grid": axes, **options, "seed": seed}
        for name, stored in self._stored.items():
            # As pairs, since the order of flows decides their random numbers.
            ours, theirs = (_as_pairs(_simulated(x) if name == "model" else x) for x in (self._identity[name], stored))
            if ours != theirs:
                raise InputError(
                    f"the checkpoint {quote(self._path)} is from a sweep that differs in its {name}; "
                    "repeat that call to resume it, or name another file"
                )
        return seed

    def resume(self) -> Iterator[tuple[Piece, Floats]]:
        """The pieces saved so far. This makes the file if it isn't there."""
        if self._path is None:
            return
        with self._explaining():
            if self._database is None:
                for suffix in ("-journal", "-wal", "-shm"):  # SQLite would play a deleted file's into the new one
                    Path(f"{self._path.resolve()}{suffix}").unlink(missing_ok=True)
                with replacing(self._path) as scratch, contextlib.closing(sqlite3.connect(scratch)) as new, new:
                    new.executescript(_SCHEMA)
                    new.executemany(
                        "INSERT INTO sweep VALUES (?, ?)", [(k, json.dumps(v)) for k, v in self._identity.items()]
                    )
                self._database = sqlite3.connect(self._path)
            for *piece, width, doubles in self._database.execute("SELECT * FROM pieces"):
                yield Piece(*piece), np.frombuffer(doubles, "<f8").reshape(-1, width)

    def keep(self, piece: Piece, values: Floats) -> None:
        if self._database is None:
            return
        with self._explaining():
            if piece.runs == self._identity["runs"]:  # which makes the cell's parts redundant
                self._database.execute("DELETE FROM pieces WHERE first_cell = ? AND end_cell = ?", piece[:2])
            row = (*piece, values.shape[1], values.astype("<f8", copy=False).tobytes())
            self._database.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", row)
            if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
                self._database.commit()
                self._committed = time.monotonic()

    def _read_identity(self, database: sqlite3.Connection) -> None:
        (application,), (self._version,) = (
            database.execute(f"PRAGMA {p}").fetchone() for p in ("application_id", "user_version")
        )
        if application != _APPLICATION_ID:
            raise InputError(f"{quote(self._path)} is not a checkpoint; name another file")
        if self._version > FORMAT:
            raise InputError(f"the checkpoint {quote(self._path)} is from a newer binomia; upgrade to resume it")
        self._stored = {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM sweep")}

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"can't use {quote(self._path)} as a checkpoint: {error}") from error


def _has_rates(model: Model) -> bool:
    return any(flow.kind == "rate" and flow.source for flow in model.flows.values())


def _simulated(keys: dict[str, Any]) -> dict[str, Any]:
    """What, of a model, can affect a sweep."""
    model = Model(**keys)
    parts = {key: value for key, value in model.to_dict().items() if key not in ("description", "scheme", "priors")}
    drawn = {
        name: law for name, law in keys.get("priors", {}).items() if model.parameters.get(name) is model.priors[name]
    }
    return parts | {"scheme": _has_rates(model) and model.scheme, "priors": drawn}


def _as_pairs(value: Any) -> Any:
    return json.loads(json.dumps(value), object_pairs_hook=list)
