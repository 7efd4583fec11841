"""Sharing tasks among threads, or handing them to the caller's executor."""

import contextlib
import functools
import importlib.metadata
import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from binomia.errors import InputError, quote

Task = TypeVar("Task")
Result = TypeVar("Result")
Results = Generator[tuple[Task, Result], None, None]

_WAITING_ON_EXECUTOR = 1024  # enough to keep a cluster busy, without queueing a whole sweep
_TASKS_PER_WORKER = 8

# Work is counted in registers filled for one lane, each of which takes about a third of a nanosecond.
_WORTH_A_THREAD, _LOCAL_TASK, _INTERRUPTIBLE = 3e6, 3e7, 3e8

# Until glibc has seen a large block freed, it returns each task's arrays to the system, and new ones are slow to touch.
np.empty(2**20)


class Cancellation:
    """A flag that running kernels poll at every step."""

    def __init__(self) -> None:
        self.flag = np.zeros(1)

    def cancel(self) -> None:
        self.flag[0] = 1


NEVER = Cancellation()


def on_threads(
    work: Callable[[Task, Cancellation], Result], tasks: Iterable[Task], threads: int
) -> contextlib.closing[Results[Task, Result]]:
    """A context that yields (task, result) as each finishes. Leaving it, as Ctrl-C does, stops the kernels.

    With no threads, the work is done on the calling thread, where Ctrl-C must wait for the task at hand.
    """

    def results() -> Results[Task, Result]:
        if not threads:
            yield from ((task, work(task, NEVER)) for task in tasks)
            return
        cancellation = Cancellation()
        with ThreadPoolExecutor(threads) as pool:
            try:
                yield from _as_finished(lambda task: pool.submit(work, task, cancellation), tasks, 2 * threads + 2)
            finally:
                cancellation.cancel()

    return contextlib.closing(results())


def plan(
    items: int, work: float, threads: int, *, efficient: float, most: float, unit: int = 1, task: float = _LOCAL_TASK
) -> tuple[int, int]:
    """The items for each task, and the threads to start: none, where the calling thread will do as well.

    Each item takes `work`. Several tasks for each worker even out the finish, but one with fewer items than is
    `efficient` runs slowly. A task has a multiple of `unit` items, at `most` about so many, and about a `task` of work.
    """
    even_share = max(items / (threads * _TASKS_PER_WORKER), min(items / threads, efficient)) if threads > 1 else items
    size = min(max(even_share, _WORTH_A_THREAD / work), max(task / work, efficient), most)
    size = max(-int(-size // unit), 1) * unit
    alone = threads == 1 or items <= size
    return size, 0 if alone and min(size, items + unit) * work < _INTERRUPTIBLE else threads


def pieces(first: int, end: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, end)) for start in range(first, end, size))


def in_pieces(work: Callable[[slice, Cancellation], object], size: int, piece: int, threads: int) -> None:
    """Do `work` on each piece of range(size), as `on_threads` would, and wait."""
    with on_threads(work, pieces(0, size, piece), threads) as finished:
        for _ in finished:
            pass


def check_executor(executor: object) -> None:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {quote(executor)}")


def on_executor(
    work: Callable[[Task], Result], tasks: Iterable[Task], executor: Executor
) -> contextlib.closing[Results[Task, Result]]:
    """As `on_threads`. `work` and the tasks may have to be pickled, and the executor is left running."""
    client = getattr(executor, "_client", None)  # Dask's, which forgets a result that it was fetching when it closed

    def check_connection() -> None:
        if getattr(client, "status", "running") != "running":
            raise CancelledError

    def submit(task: Task) -> Future[Result]:
        check_connection()
        return executor.submit(functools.partial(_in_version, _version(), work), task)

    def results() -> Results[Task, Result]:
        try:
            yield from _as_finished(submit, tasks, _WAITING_ON_EXECUTOR, check_connection)
        except (CancelledError, BrokenExecutor) as error:
            raise ConnectionError(
                "the scheduler or its workers were lost before the work was done; "
                "a sweep with a checkpoint resumes from what was finished"
            ) from error

    return contextlib.closing(results())


def _in_version(version: str, work: Callable[[Task], Result], task: Task) -> Result:
    """Do a task, unless this worker's release might give other numbers than the caller's."""
    if version != _version():
        raise InputError(f"a worker has binomia {_version()}, not {version}; install the same version everywhere")
    return work(task)


@functools.cache
def _version() -> str:
    return importlib.metadata.version("binomia")


def _as_finished(
    submit: Callable[[Task], Future[Result]],
    tasks: Iterable[Task],
    most: int,
    while_waiting: Callable[[], None] = lambda: None,
) -> Results[Task, Result]:
    sent: dict[Future[Result], Task] = {}
    finished: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()

    def collect() -> tuple[Task, Result]:
        while True:
            try:
                future = finished.get(timeout=0.1)  # once polars is imported, Ctrl-C can't end an endless wait
            except queue.Empty:
                while_waiting()
                continue
            return sent.pop(future), future.result()

    try:
        for task in tasks:
            sent[future := submit(task)] = task
            future.add_done_callback(finished.put)
            while len(sent) >= most or not finished.empty():
                yield collect()
        while sent:
            yield collect()
    finally:
        for future in sent:
            future.cancel()
