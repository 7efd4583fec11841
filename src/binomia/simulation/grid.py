"""The cells of a sweep: every combination of the varied values, or the points of a design."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.engine.choosing import chosen_names
from binomia.errors import InputError, quote
from binomia.models.dating import is_date
from binomia.models.model import Model
from binomia.models.requirements import initial_count
from binomia.simulation.statistics import COLUMNS, STATISTICS
from binomia.tables.calendars import one_date
from binomia.tables.dates import looks_like_date
from binomia.tables.periods import spell
from binomia.tables.reading import open_table

STILL_RUNNING, POINT = "still_running", "point"
_MOST_VALUES = 10**8


class Grid:
    """Every combination of the values in a dict, with the last name varying fastest; or the rows of a table.

    `axes` has each name's values as the model takes them, and `dimensions` are those of the result.
    """

    def __init__(self, model: Model, vary: Any) -> None:
        self.is_design = not isinstance(vary, Mapping)
        self._labels = {
            name: _labels(name, values) for name, values in (_points(model, vary) if self.is_design else vary).items()
        }
        self.axes = {name: _axis(model, name, labels) for name, labels in self._labels.items()}
        self._labels |= {name: axis for name, axis in self.axes.items() if name in model.compartments}
        for name, axis in () if self.is_design else self._labels.items():
            ordered = np.sort(axis)
            if (repeated := ordered[1:] == ordered[:-1]).any():
                raise InputError(f"the values of {quote(name)} include {ordered[1:][repeated][0]} twice")
        self.dimensions = (POINT,) if self.is_design else tuple(self.axes)
        self.shape = tuple(map(len, self.axes.values()))[: len(self.dimensions)]
        self.size = math.prod(self.shape)

    def cells(self, numbers: ArrayLike) -> dict[str, Floats]:
        """Each name's value in these cells."""
        indices = np.unravel_index(np.asarray(numbers), self.shape) if self.axes else ()
        return {name: axis[at].astype(float) for (name, axis), at in zip(self.axes.items(), itertools.cycle(indices))}

    def describe(self, number: int) -> str:
        """A cell's values, as they were given."""
        places = zip(self._labels.items(), itertools.cycle(np.unravel_index(number, self.shape) if self.axes else ()))
        values = ((name, labels[at]) for (name, labels), at in places)
        return ", ".join(f"{name} = {spell(x) if is_date(x) else f'{x:g}'}" for name, x in values)

    def empty_result(self, outcomes: Sequence[str]) -> Floats:
        """Room for result[cell]: the summary of each outcome in turn, then the share of runs still going."""
        if clash := self.axes.keys() & {*outcomes, *map(undefined_share, outcomes), *STATISTICS, STILL_RUNNING}:
            raise InputError(f"{quote(min(clash))} can't be varied, as the result has another column of that name")
        if clash := {*outcomes} & {*self.dimensions, *map(undefined_share, outcomes)}:
            raise InputError(f"outcome {quote(min(clash))} needs another name, as the result has a column of that one")
        width = len(outcomes) * COLUMNS + 1
        require_memory(
            f"a sweep of {self.size:,} cells", 8 * min(self.size, 10**200) * width, advice="use fewer values"
        )
        return np.empty((self.size, width))

    def labelled(self, result: Floats, outcomes: Sequence[str], attributes: dict[str, Any]) -> xr.Dataset:
        by_cell, variables = result.reshape(*self.shape, -1), {}
        labels = {"statistic": list(STATISTICS), STILL_RUNNING: (self.dimensions, by_cell[..., -1])}
        for index, name in enumerate(outcomes):
            summary = by_cell[..., index * COLUMNS : (index + 1) * COLUMNS]
            variables[name] = ((*self.dimensions, "statistic"), summary[..., :-1])
            if summary[..., -1].any():
                labels[undefined_share(name)] = (self.dimensions, summary[..., -1])
        varied = {name: (POINT if self.is_design else name, values) for name, values in self._labels.items()}
        return xr.Dataset(
            variables, ({POINT: range(self.size)} if self.is_design else {}) | varied | labels, attributes
        )


def undefined_share(outcome: str) -> str:
    """The name of the coordinate that has the share of runs in which an outcome is NaN."""
    return f"{outcome}_undefined"


def chosen_outcomes(model: Model, outcomes: str | Iterable[str] | None) -> list[str]:
    if not isinstance(outcomes, Iterable | None):
        raise InputError(f"outcomes must be a list of names, not {quote(outcomes)}")
    names = list(model.outcomes if outcomes is None else [outcomes] if isinstance(outcomes, str) else outcomes)
    if not names or STILL_RUNNING in names:
        raise InputError(f"outcomes must name at least one of the model's, and none can be called {STILL_RUNNING}")
    return chosen_names("outcome", names, model.outcomes)


def _points(model: Model, design: Any) -> dict[str, NDArray[Any]]:
    if not (hasattr(design, "columns") or isinstance(design, os.PathLike | str)):
        raise InputError(
            f"vary must map names to lists of values, such as {{'b': [0.1, 0.2]}}, or be a table with a row for each "
            f"point; not {quote(design)}"
        )
    table = open_table(design, totals="keep")
    names = [name for name in table.columns if name != POINT]
    if not names or (POINT in table.columns and POINT in {*model.parameters, *model.compartments}):
        raise InputError(f"{table.name}: a design needs a column for each name to vary, and none can be {POINT!r}")
    return {name: table.numbers(name) if table.is_numeric(name) else table.times(name) for name in names}


def _labels(name: str, values: Any) -> NDArray[Any]:
    if isinstance(values, range) and values[_MOST_VALUES:]:
        raise InputError(f"{quote(name)} has over {_MOST_VALUES:,} values")
    try:
        labels = np.array(values, ndmin=1)
        if labels.dtype.kind in "OUM" and all(is_date(each) or looks_like_date(each) for each in labels.flat):
            labels = np.array([one_date(name, each) for each in labels])
    except ValueError:
        labels = np.array([])
    if labels.dtype.kind not in "iufM" or labels.ndim != 1 or not labels.size or not np.isfinite(labels).all():
        raise InputError(
            f"the values of {quote(name)} must be a list of finite numbers or of dates, not {quote(values)}"
        )
    return labels


def _axis(model: Model, name: str, labels: NDArray[Any]) -> NDArray[Any]:
    model.require_settable(name)
    if model.is_a_delays_law(name):
        raise InputError(f"{quote(name)} is a delay's law; vary a parameter that it names")
    if labels.dtype.kind == "M":
        if model.calendar is None or name in model.compartments:
            raise InputError(f"the values of {quote(name)} can be dates only for a parameter of a model with a start")
        return model.dating.beginnings(labels)
    return initial_count(name).checked(labels).astype(np.int64) if name in model.compartments else labels
