"""The command line: parse, call, write."""

import lazy_loader

# Few calls need matplotlib or Dask, so what uses them is listed in __init__.pyi and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
