"""The command line: parse, call, write."""

import lazy_loader

# Help and mistyped options needn't wait for pandas, matplotlib or Dask. So what uses those is listed in __init__.pyi
# and imported on first use, or else is imported within the command's function.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
