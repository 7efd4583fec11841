"""The Reed-Frost transmission probability, from the final sizes of outbreaks in households."""

from typing import Any

import numpy as np

from binomia.distributions.adaptive import AdaptiveGrid
from binomia.distributions.beta import Beta
from binomia.distributions.discrete import Discrete
from binomia.distributions.mixture import Mixture
from binomia.errors import InputError, quote
from binomia.fitting.reed_frost import MOST_INFECTED, MOST_INITIAL, Outbreaks
from binomia.tables.reading import Data, open_table

_FLAT = Beta(1, 1)


def households(
    data: Data,
    *,
    susceptibles: str,
    infected: str,
    initial: str | None = None,
    count: str | None = None,
    prior: Beta | Mixture | Discrete = _FLAT,
    **options: Any,
) -> Discrete:
    """The posterior of the chance that one case infects one susceptible member of the same household.

    Each row is an outbreak that is over, or `count` alike. It began with `initial` cases (by default one) and
    `susceptibles` others, of whom `infected` caught it. These arguments name columns, and `options` are the table
    reader's. The rates resolve the posterior, as those of `Discrete.grid` do, but a fixed table keeps its own.
    """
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
    rows = slice(None) if seen.all() else seen
    outbreaks = Outbreaks(at_risk[rows], cases[rows], firsts[rows], alike[rows])
    if isinstance(prior, AdaptiveGrid) or not isinstance(prior, Discrete):
        return AdaptiveGrid.of(prior, outbreaks.log_likelihood)
    return _reweighted(prior, outbreaks)


def _reweighted(prior: Discrete, outbreaks: Outbreaks) -> Discrete:
    if not (prior.is_numeric and prior.values[0] >= 0 and prior.values[-1] <= 1):
        raise InputError(f"the prior's values must be probabilities, from 0 to 1, but it is {prior!r}")
    logs = prior.log_probabilities + outbreaks.log_likelihood(prior.values.astype(float))
    if logs.max() == -np.inf:
        raise InputError(f"the data are impossible under this prior, {prior!r}")
    return Discrete.from_log_weights(prior.values, logs)
