"""What a benchmark is."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


class Seconds(float):
    """What a job may return, to be taken in place of its time on the clock."""


def scaled(part: Callable[[], object], factor: float) -> Callable[[], Seconds]:
    """A slow job, timed by a `part` of it that is `factor` times smaller."""
    part()  # so that no compiling is scaled up

    def whole() -> Seconds:
        started = time.perf_counter()
        part()
        return Seconds((time.perf_counter() - started) * factor)

    return whole


@dataclass(frozen=True)
class Case:
    """One job, done by binomia and by a peer.

    `prepare` makes the inputs, untimed, and returns (ours, theirs): two functions of no arguments. `target` is the
    least acceptable ratio of the peer's time to ours, and `memory_mb` the most that ours may hold. Both run with
    the variables in `environment` set.
    """

    name: str
    peer: str
    prepare: Callable[[], tuple[Callable[[], object], Callable[[], object]]]
    target: float = 1.0
    memory_mb: float | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
