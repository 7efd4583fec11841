"""Saving a command's plot."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from matplotlib import pyplot

from binomia.tables import atomic


@contextlib.contextmanager
def drawing(path: Path) -> Iterator[None]:
    """Save the figure that the block draws, with no display: `with cli.drawing(plot): bn.plot.runs(result)`."""
    pyplot.switch_backend("Agg")
    yield
    pyplot.gcf().savefig(image := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
    atomic.write(path, lambda scratch: scratch.write_bytes(image.getbuffer()))
    pyplot.close()
