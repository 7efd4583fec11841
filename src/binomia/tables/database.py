"""DuckDB, which reads Parquet and writes results."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import lazy_loader

from binomia import limits

duckdb = lazy_loader.load("duckdb")

T = TypeVar("T")

ROWS_IN_A_VECTOR = 2048

_SHARE_OF_MEMORY = 0.8  # DuckDB's own default, which it takes of the whole machine in spite of ulimit


def connect() -> Any:
    """A connection that stays in memory, prints nothing and never downloads an extension."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    allowed: dict[str, Any] = {
        "threads": limits.cores(),
        "memory_limit": f"{_SHARE_OF_MEMORY * limits.memory()[0]:.0f}B",
    }
    connection = duckdb.connect(config={"temp_directory": "", **allowed, **offline})
    return connection.execute("SET enable_progress_bar = false")


def interruptibly(connection: Any, query: Callable[[], T]) -> T:
    """Run a query on another thread. On this one, DuckDB would be slow to see Ctrl-C, and turn it into an error."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(query).result()
        except (KeyboardInterrupt, duckdb.InterruptException):
            connection.interrupt()
            raise KeyboardInterrupt from None
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(str(error)) from error
