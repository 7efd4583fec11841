"""Filters and hidden paths at fixed values of the parameters, without a fit."""

import numpy as np
import xarray as xr

from binomia.filtering.filters import Filter
from binomia.filtering.observed import read_observed
from binomia.filtering.twin import Twin
from binomia.forecasting.posterior import Posterior


def read(model, data, start=0):
    return read_observed(model, data, "t", start, gaps="carried", cumulative=False)


def filtered(model, observed, filters, particles, *, guided, threads=1):
    """Filters side by side as a fit runs them, with each parameter that has a prior held at its value."""
    twin = Twin.of(model, observed, model.unknowns) if guided else None
    assert bool(twin) == guided
    inputs = {name: np.array([model.parameters[name]] * filters, float) for name in model.unknowns}
    near = twin.solve({name: each[:1] for name, each in inputs.items()}, None).lane(0) if guided else None
    filter_ = Filter(model, observed, model.unknowns, twin=twin)
    return filter_.run(inputs, particles, np.random.default_rng([1, guided]), threads, near=near)


def certain(model, observed, particles, *, guided):
    """A posterior that is sure of those values."""
    draws = xr.Dataset({name: (("chain", "draw"), [[float(model.parameters[name])]]) for name in model.unknowns})
    return Posterior(
        model=model, observed=observed, draws=draws, end_states={}, particles=particles, guided=guided, noise=0.5
    )
