"""The Reed-Frost transmission probability, from the final sizes of outbreaks in households."""

from typing import Any, Literal

import numpy as np

from binomia.arrays import Floats
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import AdaptiveGrid, Discrete
from binomia.distributions.meshes import LogDensity
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote, unknown_name
from binomia.exact.reed_frost import MOST_INFECTED, MOST_INITIAL, Outbreaks
from binomia.tables.reading import Data, open_table

_FLAT = Beta(1, 1)
_ZEROS = ("recorded", "omitted")
_SUSPICIOUS = 1e-3  # a chance that every outbreak spread, below which some seem to have been left out


def households(
    data: Data,
    *,
    susceptibles: str,
    infected: str,
    initial: str | None = None,
    count: str | None = None,
    prior: Beta | Mixture | Discrete = _FLAT,
    zeros: Literal["recorded", "omitted"] | None = None,
    **options: Any,
) -> Discrete:
    """The posterior of the chance that one case infects one susceptible member of the same household.

    Each row is an outbreak that is over, or `count` alike. It began with `initial` cases (by default one) and
    `susceptibles` others, of whom `infected` caught it. These arguments name columns, and `options` are the table
    reader's. The rates resolve the posterior, as those of `Discrete.grid` do, but a fixed table keeps its own.

    `zeros` says whether outbreaks with no further case were "recorded" or "omitted". It is needed only if there is
    none, though the others suggest that there should be.
    """
    if zeros is not None and zeros not in _ZEROS:
        raise unknown_name("choice", zeros, _ZEROS, place="zeros")
    if not isinstance(prior, Beta | Mixture | Discrete) or (isinstance(prior, Beta) and prior.shape):
        raise InputError(f"prior must be a single Beta, a Mixture or a Discrete, not {quote(prior)}")
    names = [susceptibles, infected, *(name for name in (initial, count) if name is not None)]
    table = open_table(data, expect=names, **options)
    found = list(map(table.find, names))
    if len(set(found)) < len(found):
        raise InputError(f"column {quote(max(found, key=found.count))} is named for two different arguments")
    at_risk, cases = table.counts(susceptibles), table.counts(infected)
    firsts, alike = (np.ones_like(cases) if name is None else table.counts(name) for name in (initial, count))
    seen = alike > 0
    rule = "is more than the row's susceptibles; neither column counts the first cases"
    table.refuse(seen & (cases > at_risk), infected, rule)
    table.refuse(seen & (cases > MOST_INFECTED), infected, f"is over the limit of {MOST_INFECTED} for one household")
    if initial is not None:
        table.refuse(seen & (firsts == 0) & (cases > 0), initial, "first cases can't have infected anyone")
        table.refuse(seen & (firsts > MOST_INITIAL), initial, f"is over the limit of {MOST_INITIAL} for one household")
    exposed = seen & (at_risk > 0) & (firsts > 0)
    contained = exposed & (cases == 0)
    if zeros == "omitted":
        table.refuse(contained, infected, "further cases can't be listed if such outbreaks were omitted")
    rows = slice(None) if seen.all() else seen
    log_likelihood: LogDensity = Outbreaks(at_risk[rows], cases[rows], firsts[rows], alike[rows]).log_likelihood
    if zeros != "recorded" and not contained.any():
        spread = _Spread(log_likelihood, at_risk[exposed] * firsts[exposed], alike[exposed])
        if zeros == "omitted":
            log_likelihood = spread.log_likelihood
        elif spread.is_suspicious():
            raise InputError(
                "every outbreak has a further case, though their sizes suggest that some should have none; say "
                'whether those were left out, with zeros="omitted" or "recorded" (--zeros on the command line)'
            )
    if isinstance(prior, AdaptiveGrid) or not isinstance(prior, Discrete):
        return AdaptiveGrid.of(prior, log_likelihood)
    return _reweighted(prior, log_likelihood)


class _Spread:
    """Outbreaks that all went beyond their first cases. `exposures` are first cases times susceptibles."""

    def __init__(self, unconditional: LogDensity, exposures: np.ndarray, count: np.ndarray) -> None:
        self._unconditional = unconditional
        self._exposures, kind = np.unique(exposures, return_inverse=True)
        self._count = np.bincount(kind, count)

    def log_likelihood(self, p: Floats) -> Floats:
        """Given that they spread. At 0, that is its limit."""
        p = np.maximum(p, 1e-300)
        return self._unconditional(p) - self._log_chance(p)

    def is_suspicious(self) -> bool:
        """Whether a repeat of the study would almost surely include an outbreak that didn't spread."""
        if self._count.sum() < 2:
            return False
        fitted = AdaptiveGrid.of(_FLAT, self._unconditional)
        return bool(fitted.probabilities @ np.exp(self._log_chance(fitted.values)) < _SUSPICIOUS)

    def _log_chance(self, p: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            log_escape, kinds = np.log1p(-p), zip(self._exposures, self._count, strict=True)
            return sum((alike * np.log(-np.expm1(pairs * log_escape)) for pairs, alike in kinds), np.zeros_like(p))


def _reweighted(prior: Discrete, log_likelihood: LogDensity) -> Discrete:
    if not (prior.is_numeric and prior.values[0] >= 0 and prior.values[-1] <= 1):
        raise InputError(f"the prior's values must be probabilities, from 0 to 1, but it is {prior!r}")
    logs = prior.log_probabilities + log_likelihood(prior.values.astype(float))
    if logs.max() == -np.inf:
        raise InputError(f"the data are impossible under this prior, {prior!r}")
    return Discrete.from_log_weights(prior.values, logs)
