"""Users' files, in and out."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["netcdf", "parquet"])[0]
