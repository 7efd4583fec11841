"""A progress bar on stderr, which appears only when work turns out to be long and someone is watching."""

import sys
import time
from typing import Any, Self

_QUIET_SECONDS = 1.0


class Progress:
    """Use as `with Progress("Sweeping", total) as progress: ... progress.update(done)`, from one thread."""

    def __init__(self, description: str, total: float) -> None:
        self._description, self._total, self._began = description, total, time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, done: float, description: str | None = None) -> None:
        """Show that `done` of the total is finished."""
        self._description = description or self._description
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        if self._bar is None and is_watched and time.monotonic() > self._began + _QUIET_SECONDS:
            self._start(done)
        if self._bar is not None:
            self._bar.update(self._task, completed=done, description=self._description)

    def _start(self, done: float) -> None:
        from rich import console, progress  # which most work is too short to need

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True, force_jupyter=False, force_terminal=True),
            transient=True,
            redirect_stdout=False,
            get_time=time.monotonic,
        )
        self._task = self._bar.add_task(self._description, total=self._total, completed=done)
        self._bar.tasks[0].start_time = self._began
        self._bar.start()
