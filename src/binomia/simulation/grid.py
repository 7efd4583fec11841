"""The cells of a sweep: every combination of the varied values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.errors import InputError, quote, unknown_name
from binomia.models.model import Model
from binomia.models.requirements import initial_count
from binomia.simulation.statistics import COLUMNS, STATISTICS

STILL_RUNNING = "still_running"
_MOST_VALUES = 10**8


class Grid:
    """Cells are numbered with the last name varying fastest."""

    def __init__(self, model: Model, vary: Mapping[str, Any]) -> None:
        if not isinstance(vary, Mapping):
            raise InputError(f"vary must map names to lists of values, such as {{'b': [0.1, 0.2]}}, not {quote(vary)}")
        self.axes = {name: _axis(model, name, values) for name, values in vary.items()}
        self.shape = tuple(map(len, self.axes.values()))
        self.size = math.prod(self.shape)

    def cells(self, numbers: ArrayLike) -> dict[str, Floats]:
        """Each name's value in these cells."""
        indices = np.unravel_index(np.asarray(numbers), self.shape) if self.axes else ()
        return {name: axis[at].astype(float) for (name, axis), at in zip(self.axes.items(), indices, strict=True)}

    def empty_result(self, outcomes: Sequence[str]) -> Floats:
        """Room for result[cell]: the summary of each outcome in turn, then the share of runs still going."""
        if clash := self.axes.keys() & {*outcomes, *STATISTICS, STILL_RUNNING}:
            raise InputError(f"{quote(min(clash))} can't be varied, as the result has another column of that name")
        width = len(outcomes) * COLUMNS + 1
        require_memory(
            f"a sweep of {self.size:,} cells", 8 * min(self.size, 10**200) * width, advice="use fewer values"
        )
        return np.empty((self.size, width))

    def labelled(self, result: Floats, outcomes: Sequence[str], attributes: dict[str, Any]) -> xr.Dataset:
        by_cell, variables = result.reshape(*self.shape, -1), {}
        labels = {"statistic": list(STATISTICS), STILL_RUNNING: (tuple(self.axes), by_cell[..., -1])}
        for index, name in enumerate(outcomes):
            summary = by_cell[..., index * COLUMNS : (index + 1) * COLUMNS]
            variables[name] = ((*self.axes, "statistic"), summary[..., :-1])
            if summary[..., -1].any():
                labels[f"{name}_undefined"] = (tuple(self.axes), summary[..., -1])
        return xr.Dataset(variables, self.axes | labels, attributes)


def chosen_outcomes(model: Model, outcomes: str | Iterable[str] | None) -> list[str]:
    if not isinstance(outcomes, Iterable | None):
        raise InputError(f"outcomes must be a list of names, not {quote(outcomes)}")
    names = list(
        dict.fromkeys(model.outcomes if outcomes is None else [outcomes] if isinstance(outcomes, str) else outcomes)
    )
    for name in names:
        if name not in model.outcomes:
            raise unknown_name("outcome", name, model.outcomes)
    if not names or STILL_RUNNING in names:
        raise InputError(f"outcomes must name at least one of the model's, and none can be called {STILL_RUNNING}")
    return names


def _axis(model: Model, name: str, values: Any) -> NDArray[Any]:
    model.require_settable(name)
    if isinstance(values, range) and values[_MOST_VALUES:]:
        raise InputError(f"{quote(name)} has over {_MOST_VALUES:,} values")
    try:
        axis = np.array(values, ndmin=1)
    except ValueError:
        axis = np.array([])
    if axis.dtype.kind not in "iuf" or axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise InputError(f"the values of {quote(name)} must be a list of finite numbers, not {quote(values)}")
    if name in model.compartments:
        axis = initial_count(name).checked(axis).astype(np.int64)
    ordered = np.sort(axis)
    if (repeated := ordered[1:] == ordered[:-1]).any():
        raise InputError(f"the values of {quote(name)} include {ordered[1:][repeated][0]} twice")
    return axis
