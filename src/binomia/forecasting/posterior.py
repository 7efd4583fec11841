"""Draws from a posterior, with all that runs need to start from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from binomia.arrays import Floats, Integers
from binomia.filtering.observed import Observed
from binomia.models.model import Model
from binomia.models.timeline import times_of
from binomia.tables.calendars import has_time_of_day


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior:
    """`draws` are by (chain, draw). Each has its state at the last row, in end_states[variable][chain, draw, entry].

    They came from filters with so many `particles`, perhaps `guided`, whose log-likelihoods had the sd `noise`.
    Units of a panel are given one `joint_seed`, so that they choose the same draws.
    """

    model: Model
    observed: Observed
    draws: xr.Dataset
    end_states: Mapping[str, Floats]
    particles: int
    guided: bool = False
    noise: float = 1.0
    joint_seed: int | None = None

    @property
    def of_days(self) -> bool:
        """Whether the rows are dated by whole days, so that each date means that day's end."""
        calendar, times = self.observed.calendar, times_of(self.model, self.observed.steps, start=self.observed.start)
        return calendar is not None and not has_time_of_day(calendar.dates(times)).any()

    @property
    def is_exact(self) -> bool:
        return self.particles == 1 and not self.guided

    @property
    def usual_changes(self) -> Mapping[str, float]:
        """Those that a forecast makes to the parameters, unless it is told otherwise."""
        return {}

    def choose(self, runs: int, seed: int) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """For each run, one draw's unknowns and its end state. No draw is used again until all have been."""
        shape = self.draws.sizes["chain"], self.draws.sizes["draw"]
        order = np.random.default_rng(seed if self.joint_seed is None else self.joint_seed).permutation(
            shape[0] * shape[1]
        )
        chosen = np.unravel_index(order[np.arange(runs) % len(order)], shape)
        values = {name: self.draws[name].to_numpy()[chosen] for name in self.model.unknowns}
        return values, {name: each[chosen] for name, each in self.end_states.items()}


def filters_for(runs: int, sound: Integers, filters: int) -> Integers:
    """Run k takes filter k, round and round. The `sound` ones stand in for the rest."""
    chosen = np.arange(runs) % filters
    failed = ~np.isin(chosen, sound)
    chosen[failed] = np.resize(sound, failed.sum())
    return chosen


def by_variable(states: Floats, sizes: Mapping[str, int]) -> dict[str, Floats]:
    """states[..., entry], cut into the variables that have these sizes."""
    return dict(zip(sizes, np.split(states, np.cumsum(list(sizes.values()))[:-1], axis=-1), strict=True))
