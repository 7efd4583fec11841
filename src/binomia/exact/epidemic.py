"""An SIR reduced to the four numbers that its exact laws depend on, and the form in which those laws come back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats

Report = Callable[[float], None]  # called often with the share of the work done; it may raise, to stop the work

_SMALL_POPULATION = 200
_MASS_TOLERANCE = 1e-9


class Epidemic(NamedTuple):
    """In a step, a susceptible escapes with chance exp(-infection * I), and an infective stays with exp(-recovery)."""

    susceptibles: int
    infectives: int
    infection: float
    recovery: float

    @property
    def people(self) -> int:
        return self.susceptibles + self.infectives

    @property
    def negligible(self) -> float:
        """States less likely than this are dropped. A small population can afford its far tails."""
        return 1e-150 if self.people <= _SMALL_POPULATION else 1e-24


class States(NamedTuple):
    """A joint law: the states that an epidemic may be in, and their probabilities."""

    infected: NDArray[np.intp]  # since the start
    infectives: NDArray[np.intp]
    probabilities: Floats

    def checked(self, epidemic: Epidemic) -> "States":
        """These states, with rounding taken out of their total. A total further from 1 is a fault, and is raised."""
        mass = self.probabilities.sum()
        if not abs(mass - 1) <= _MASS_TOLERANCE:
            raise ArithmeticError(f"the exact law of {epidemic} adds up to {mass}, not 1; please report this")
        return self._replace(probabilities=self.probabilities / mass)

    def still_running(self, epidemic: Epidemic) -> float:
        """The chance that someone can still move."""
        can_infect = (self.infected < epidemic.susceptibles) & (epidemic.infection > 0)
        return min(float(self.probabilities @ ((self.infectives > 0) & (can_infect | (epidemic.recovery > 0)))), 1.0)
