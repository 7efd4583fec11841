"""netCDF. This module is loaded on first use, as xarray is slow to import."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from binomia.errors import InputError, quote
from binomia.tables.grid import Grid
from binomia.tables.options import Request
from binomia.tables.table import Table

_BYTES_FOR_HDF5 = 2**27  # with the libraries that xarray imports as it writes


def read_netcdf(path: Path, name: str, request: Request) -> Iterator[Table]:
    """A table as `write_table` saves it, with a variable for each column."""
    dates = xr.coders.CFDatetimeCoder(time_unit="s")  # or finer if need be; nanoseconds begin in 1677
    dataset = xr.load_dataset(path, engine="h5netcdf", phony_dims="sort", decode_times=dates)
    if len(dataset.sizes) != 1:
        raise InputError(f"{name} is not a table: it has {len(dataset.sizes)} dimensions, where a table has one")
    grid = dataset.to_dataframe().reset_index(drop=not dataset.coords)
    yield Table.of(name, list(map(str, grid.columns)), Grid.of_frame(grid.set_axis(grid.index + 1)), request.options)


def write_netcdf(result: Mapping[str, NDArray[Any]] | xr.Dataset, path: Path) -> None:
    """A Dataset, or the columns of a table."""
    dataset = result if isinstance(result, xr.Dataset) else xr.Dataset({key: ("row", result[key]) for key in result})
    for name in dataset.variables:
        if "/" in str(name) or not name:
            raise InputError(f"netCDF can't hold a column named {quote(name)}; rename it, or write another format")
    # Dimensions go first. Otherwise each is detached from every variable and attached again, in quadratic time.
    variables = dataset.variables
    ordered = xr.Dataset({name: variables[name] for name in (*dataset.dims, *variables) if name in variables})
    ordered = ordered.set_coords(list(dataset.coords)).assign_attrs(dataset.attrs)
    # Through memory, because HDF5 can crash the process when a write of its own fails. So if there is no room
    # for the growing image and a variable's copy, the MemoryError must come first.
    sizes = [variable.nbytes for variable in variables.values()]
    np.empty(sum(sizes) * 9 // 8 + max(sizes, default=0) + _BYTES_FOR_HDF5, np.uint8)
    ordered.to_netcdf(image := io.BytesIO(), engine="h5netcdf")
    path.write_bytes(image.getbuffer())
