"""Results through time, reduced to what a table or a plot can hold."""

import itertools
from collections.abc import Collection

import xarray as xr

_THROUGH_TIME = ("run", "time")


def is_count(variable: xr.DataArray) -> bool:
    return variable.attrs.get("role", "compartment") in ("compartment", "flow", "observation")


def entries(variable: xr.DataArray, whole: Collection[object] = _THROUGH_TIME) -> dict[str, xr.DataArray]:
    """A part, called name[labels], for each cell of the dimensions that aren't kept `whole`."""
    split = [dimension for dimension in variable.dims if dimension not in whole]
    labels = itertools.product(*(map(str, variable[dimension].to_numpy()) for dimension in split))
    places = itertools.product(*(range(variable.sizes[dimension]) for dimension in split))
    bare = variable.drop_vars(list(variable.coords))
    return {
        f"{variable.name}[{', '.join(cell)}]" if cell else str(variable.name): bare[dict(zip(split, at, strict=True))]
        for cell, at in zip(labels, places, strict=True)
    }


def curves(variable: xr.DataArray) -> dict[str, xr.DataArray]:
    """Counts are added up over the groups. Other values have no natural sum, so each group's is a curve."""
    groups = [dimension for dimension in variable.dims if dimension not in _THROUGH_TIME]
    return entries(variable.sum(groups, skipna=False) if groups and is_count(variable) else variable)


def tabular(result: xr.Dataset) -> xr.Dataset:
    """With a column for each entry of a drawn list, whose own dimension would make a table repeat every count.

    Counts are marked to be written `once`, and not again for each group that they lack.
    """
    result = result.assign_attrs(
        once=[name for name, each in result.items() if "role" in each.attrs and is_count(each)]
    )
    rows = {dimension for variable in result.data_vars.values() for dimension in variable.dims}
    lists = [name for name, each in result.coords.items() if not rows.issuperset(each.dims)]
    drawn = [entries(result[name], rows) for name in lists if name not in result.dims]
    return result.drop_vars(lists).assign_coords({name: x for each in drawn for name, x in each.items()})
