"""What a fit estimates, and the scale on which it searches."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from binomia.arrays import Floats
from binomia.engine.assembler import assemble
from binomia.engine.process import Process
from binomia.errors import InputError, quote
from binomia.models.model import Model

REACH = 8.0  # the furthest normal score whose tail a float can tell from nothing
MAX_UNKNOWNS = 100


class Unknowns:
    """The parameters and initial counts that have priors.

    Each is searched as a normal score z, with value ppf(Phi(z)). So every prior, discrete ones too, is N(0, 1) there.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.priors = model, model.unknowns
        self.names = tuple(self.priors)
        if not self.names:
            raise InputError('the model has nothing to fit; add [priors], such as beta = "loguniform(0.1, 10)"')
        if len(self.names) > MAX_UNKNOWNS:
            raise InputError(f"the model has {len(self.names)} priors; the limit is {MAX_UNKNOWNS}")
        for name, prior in self.priors.items():
            if np.ndim(prior.ppf(0.5)) or (name in model.parameters and model.shape_of(name)):
                raise InputError(
                    f"{quote(name)} is a list, but a prior is for one number; give each entry a parameter and a prior, "
                    f'and gather them under [definitions]: {name} = "[{name}_1, {name}_2]"'
                )
        for name in ("chain", "draw"):
            if name in self.priors or name in model.definitions:
                raise InputError(f"{quote(name)} names a dimension of a fit's draws; choose another name")

    def values(self, z: Floats) -> dict[str, Floats]:
        """The values at z[..., unknown]. An initial count is rounded."""
        levels = ndtr(np.clip(z, -REACH, REACH))
        values = {name: np.asarray(self.priors[name].ppf(levels[..., at]), float) for at, name in enumerate(self.names)}
        return {name: np.rint(x) + 0.0 if name in self.model.compartments else x for name, x in values.items()}

    def derived(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        """The definitions made only of parameters, of which some are unknown, by (chain, draw[, group])."""
        scope = self.model.scope(self.model.parameter_nodes(self.names))
        shape, flat = values[self.names[0]].shape, {name: each.ravel() for name, each in values.items()}
        streams, derived = np.zeros(np.prod(shape), np.uint64), {}
        for name, definition in self.model.definitions.items():
            try:
                node = scope.per_group(definition)
            except InputError:  # it uses the state or the time, or is a matrix or a schedule's list
                continue
            if node.varies:
                reported = assemble(Process(self.model, outputs=(node,))).run(0, streams, flat, [0])
                derived[name] = reported[:, 0].T.reshape(shape + node.shape)
        return derived
