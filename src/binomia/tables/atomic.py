"""Writing files so that they are either all whole or, after any failure, all as they were before."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path

from binomia.errors import InputError, quote

Writer = Callable[[Path], object]  # fills the file that it is given, in the format that its suffix names

_deferred: ContextVar[tuple[Collection[Path], dict[Path, Writer]] | None] = ContextVar("deferred", default=None)


def check_writable(path: str | os.PathLike[str], suffixes: Collection[str] = ()) -> None:
    """Raise now what writing to `path` would raise later, so that no work is lost."""
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise InputError(f"can't write {quote(path)}: its name must end in one of {', '.join(suffixes)}")
    if not _is_deferred(path):
        with _scratch_beside(path):
            pass


def write(path: str | os.PathLike[str], writer: Writer) -> None:
    """Replace `path` with what `writer` writes, unless `deferring` has claimed it."""
    if (deferred := _deferred.get()) and _is_deferred(path):
        deferred[1][Path(path)] = writer
    else:
        write_together({Path(path): writer})


@contextlib.contextmanager
def deferring(paths: Collection[Path]) -> Iterator[dict[Path, Writer]]:
    """Collect the block's calls of `write` to these paths, for `write_together`."""
    writers: dict[Path, Writer] = {}
    token = _deferred.set((paths, writers))
    try:
        yield writers
    finally:
        _deferred.reset(token)


def write_together(writers: Mapping[Path, Writer]) -> None:
    """Replace every file or none. All but the last are copied in case they must go back, so put the largest last."""
    with contextlib.ExitStack() as scratches, contextlib.ExitStack() as undo:
        written = {}
        for path, writer in writers.items():
            written[path] = scratches.enter_context(_scratch_beside(path))
            writer(written[path])
            _flush(written[path])
        for place, (path, scratch) in enumerate(written.items(), start=1):
            target = _target(path)
            old = scratches.enter_context(_scratch_beside(path)) if place < len(written) and target.exists() else None
            with _explaining(path):
                if old:
                    shutil.copy2(target, old)
                scratch.replace(target)  # which Windows refuses while another program has the file open
            if old:
                undo.callback(old.replace, target)
            elif place < len(written):
                undo.callback(target.unlink)
        undo.pop_all()


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write to. It takes the place of `path` only if the block succeeds."""
    with _scratch_beside(path) as scratch:
        yield scratch
        _flush(scratch)
        scratch.replace(_target(path))


def _is_deferred(path: str | os.PathLike[str]) -> bool:
    return (deferred := _deferred.get()) is not None and Path(path) in deferred[0]


def _target(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _flush(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextlib.contextmanager
def _scratch_beside(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty file. One made by `tempfile`, or in its folders, would stay private on Windows after it was moved."""
    target = _target(path)
    scratch = target.parent / f".binomia-{os.urandom(8).hex()}{Path(path).suffix.lower()[:16]}"
    with _explaining(path):
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"can't write {quote(path)}: it is read-only, or not a file")
        scratch.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def _explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"can't write {quote(path)}: {error.strerror or error}") from error
