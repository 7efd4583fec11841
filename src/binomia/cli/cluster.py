"""Reaching a Dask scheduler."""

import contextlib
import logging
from collections.abc import Iterator
from concurrent.futures import Executor

from binomia.cli.notices import notice
from binomia.errors import InputError, quote

try:
    from distributed import Client
except ImportError:
    raise InputError('--scheduler needs Dask: in binomia\'s folder, run pip install ".[dask]"') from None

_SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def executor_at(address: str) -> Iterator[Executor]:
    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # or a lost scheduler brings their tracebacks too
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"can't reach a Dask scheduler at {quote(address)}: {error}") from None
    with client:
        if not client.nthreads():
            notice("waiting for the scheduler's first worker")
        yield client.get_executor(pure=False)
