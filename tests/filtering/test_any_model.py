"""Guided filters and their paths, on random models with data that they made themselves."""

import numpy as np
import pytest
from filter_runs import certain, read
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import NAMES, models, net_moves

import binomia as bn
from binomia.forecasting import histories

# Each can give any count near its quantity, so that a filter is never left without a path.
FAMILIES = [
    "poisson(rho * {} + 1)",
    "negative_binomial(rho * {} + 1, 5)",
    "rounded_normal(rho * {0}, 1 + sqrt({0}))",
    "beta_binomial(2 * {} + 1000, rho / 2, 2)",
]


@st.composite
def problems(draw):
    model, _ = draw(models())
    times = draw(st.sampled_from([[1, 2, 3, 4, 5, 6], [2, 4, 6, 8], [1, 4, 5, 11], [3]]))
    seen = draw(st.lists(st.sampled_from([*NAMES, *model.flows]), min_size=1, max_size=3, unique=True))
    observations = {name: draw(st.sampled_from(FAMILIES)).format(f"sum({name})") for name in seen}
    run = bn.simulate(model, until=times[-1], runs=1, rng=1)
    totals = {name: run[name].sum(set(run[name].dims) - {"time"}).values for name in seen}
    data = {name: np.diff(x.cumsum()[[0, *times]]) if name in model.flows else x[times] for name, x in totals.items()}
    data = {f"y{name}": np.minimum(counts, 1e12) for name, counts in data.items()}
    if len(times) > 1 and draw(st.booleans()):
        data[f"y{seen[0]}"][1] = np.nan
    keys = model.to_dict() | {"parameters": {"rho": 1}, "priors": {"rho": "lognormal(0, 0.1)"}, "outcomes": {}}
    model = bn.Model(**keys | {"observations": {f"y{name}": each for name, each in observations.items()}})
    return read(model, {"t": times} | data)


@settings(max_examples=25)
@given(problems(), st.sampled_from([None, 1, 3]))
@pytest.mark.slow
def test_every_model_has_paths_that_conserve_its_people(problem, every):
    model, observed = problem
    paths = histories.states(certain(model, observed, 32, guided=True), None, 5, every, 1, 1)
    first = bn.simulate(model, until=1, runs=5, rng=1).isel(time=[0])
    assert paths.to_dataarray().min() >= 0
    for name in NAMES:
        net = net_moves(model, paths, name)
        np.testing.assert_array_equal(np.diff(paths[name], axis=1, prepend=first[name].values), net)
