"""A progress bar on stderr, which appears only when work turns out to be long and someone is watching."""

import sys
import time
from typing import Self

from rich import console, progress

_QUIET_SECONDS = 1.0


class Progress:
    """Use as `with Progress("Sweeping", total) as progress: ... progress.update(done)`, from one thread."""

    def __init__(self, description: str, total: float) -> None:
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True, force_jupyter=False, force_terminal=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(description, total=total)
        self._due = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def update(self, done: float, description: str | None = None) -> None:
        """Show that `done` of the total is finished."""
        self._bar.update(self._task, completed=done, description=description)
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        if is_watched and not self._bar.live.is_started and time.monotonic() > self._due:
            self._bar.start()
