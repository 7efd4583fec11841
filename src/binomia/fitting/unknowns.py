"""What a fit estimates, and the scale on which it searches."""

import contextlib
import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtr

from binomia.arrays import Floats
from binomia.engine.evaluation import evaluate
from binomia.errors import InputError, quote
from binomia.models import laws
from binomia.models.graph import Node
from binomia.models.model import Model
from binomia.models.syntax import Expression

REACH = 8.0  # the furthest normal score whose tail a float can tell from nothing
EDGE = REACH - 0.3  # a posterior that gets here is cut off
MAX_UNKNOWNS = 100


class Unknowns:
    """The parameters and initial counts that have priors.

    `labels` name their entries, and `owners` the unknown that each belongs to.
    Each entry is searched as a normal score z, with value ppf(Phi(z)). So every prior, even a discrete one, is N(0, 1).
    """

    def __init__(self, model: Model) -> None:
        self.model, self.priors = model, model.unknowns
        self._shapes = {name: model.shape_of(name) for name in self.priors}
        if not self.priors:
            raise InputError('the model has nothing to fit; add [priors], such as beta = "loguniform(0.1, 10)"')
        if (size := sum(map(math.prod, self._shapes.values()))) > MAX_UNKNOWNS:
            raise InputError(f"the model has {size:,} numbers to fit; the limit is {MAX_UNKNOWNS}")
        self._entries = {
            f"{name}[{', '.join(map(str, labels))}]" if labels else name: name
            for name in self.priors
            for labels in itertools.product(*model.axes_of(name).values())
        }
        self.labels, self.owners = tuple(self._entries), np.array(list(self._entries.values()))
        for name, prior in self.priors.items():
            if laws.shape_of(prior) not in ((), self._shapes[name]):
                raise InputError(
                    f"the prior of {quote(name)} has shape {laws.shape_of(prior)}, but it needs {self._shapes[name]}"
                )
        for name in ("chain", "draw"):
            if name in self.priors or name in model.definitions:
                raise InputError(f"{quote(name)} names a dimension of a fit's draws; choose another name")

    def values(self, z: Floats) -> dict[str, Floats]:
        """Each name's values, by (..., *its shape), at z[..., entry]. An initial count is rounded."""
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = np.split(ndtr(np.clip(z, -REACH, REACH)).reshape(-1, z.shape[-1]), ends, axis=1)
        levels = {
            name: part.reshape(-1, *shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=False)
        }
        values = self.model.values_at(self.priors, levels)
        values |= {name: np.rint(x) + 0.0 for name, x in values.items() if name in self.model.compartments}
        return {name: x.reshape(z.shape[:-1] + self._shapes[name]) for name, x in values.items()}

    def flat(self, values: Mapping[str, Floats]) -> Floats:
        """The values by (..., entry)."""
        leading = self._leading(values)
        return np.concatenate([values[name].reshape(*leading, -1) for name in self.priors], axis=-1)

    def marginals(self) -> dict[str, Any]:
        """Each entry's own prior, unless it depends on other parameters."""
        found: dict[str, Any] = {}
        for name, prior in self.priors.items():
            labels = [label for label, owner in self._entries.items() if owner == name and not laws.parents(prior)]
            found |= {label: prior[at] if laws.shape_of(prior) else prior for at, label in enumerate(labels)}  # type: ignore[index]
        return found

    def derived(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        """The definitions made only of parameters, some of them unknown, by (..., *the dimensions that they span)."""
        leading = self._leading(values)
        lanes = {name: values[name].reshape(-1, *shape) for name, shape in self._shapes.items()}
        found = zip(self._definitions.items(), evaluate(list(self._definitions.values()), lanes), strict=True)
        spanned = self.model.dimensions.spanned_by
        return {name: np.moveaxis(x, -1, 0).reshape(leading + spanned(node.shape).shape) for (name, node), x in found}

    def labelled(self, values: Mapping[str, Floats]) -> xr.Dataset:
        """Values by (chain, draw, ...), with the definitions made of them."""
        spanned = self.model.dimensions.spanned_by
        axes = {name: self.model.axes_of(name) for name in values}
        axes |= {
            name: {key: list(labels) for key, labels in spanned(node.shape).items()}
            for name, node in self._definitions.items()
        }
        variables = {
            name: (("chain", "draw", *axes[name]), x) for name, x in {**values, **self.derived(values)}.items()
        }
        coordinates = dict(zip(("chain", "draw"), map(range, self._leading(values)), strict=True))
        return xr.Dataset(
            variables, coordinates | {key: labels for each in axes.values() for key, labels in each.items()}
        )

    @functools.cached_property
    def _definitions(self) -> dict[str, Node]:
        scope, found = self.model.scope(self.model.parameter_nodes(self.priors)), {}
        for name in self.model.definitions:
            # One is left out if it uses the state or the time, or is a matrix, a plain list or a law.
            with contextlib.suppress(InputError):
                found[name] = scope.per_group(Expression("name", name))
        return {name: node for name, node in found.items() if node.varies}

    def _leading(self, values: Mapping[str, Floats]) -> tuple[int, ...]:
        name, shape = next(iter(self._shapes.items()))
        return values[name].shape[: values[name].ndim - len(shape)]
