"""Keeping compiled kernels on disk, so that no state of the cache can do worse than cost a compile.

Numba's own files are an index and numbered entries. Unlike processors can race for a number and get each other's code,
damage ends in an exception or a crash, and edits to inlined files are missed. Here an entry is one file, named after
all that went into it, and sealed with a hash.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

_SEAL_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A dispatcher's cache, in the folder that Numba picks. It raises RuntimeError if none can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _digest_of_sources(Path(function.__code__.co_filename).parent)
        self._cache_file = _Entries(Path(self.cache_path), self._impl.filename_base, sources)
        self._compiled: tuple[Any, Any] | None = None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Numba calls this on compiling, which is too soon: the kernel has yet to pass its check."""
        self._compiled = signature, result

    def keep(self) -> None:
        """Save the kernel, if it was compiled and not loaded."""
        try:
            if self._compiled:
                super().save_overload(*self._compiled)
        except OSError as error:
            print(
                f"binomia: can't keep the kernel in {self.cache_path} ({error.strerror}), so the next run will compile "
                "it again; NUMBA_CACHE_DIR can name another folder",
                file=sys.stderr,
            )


class _Entries:
    """In place of Numba's IndexDataCacheFile. Its keys hold the signature, and the processor's name and features."""

    def __init__(self, folder: Path, stem: str, sources: str) -> None:
        self._folder, self._stem, self._sources = folder, stem, sources

    def load(self, key: Any) -> Any:
        path = self._path(key)
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            seal, content = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
            if seal == _seal(path, content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, entry: Any) -> None:
        path, content = self._path(key), serialize.dumps(entry)
        draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(_seal(path, content) + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        origin = repr((key, self._sources, numba.__version__, llvmlite.__version__))
        return self._folder / f"{self._stem}.{hashlib.sha256(origin.encode()).hexdigest()[:16]}.nbc"


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


@functools.cache
def _digest_of_sources(folder: Path) -> str:
    """A hash of all that a kernel in `folder` may compile in: the files there and in this package."""
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
