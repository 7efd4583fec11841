"""Observations of flows over other intervals than the data's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Integers
from binomia.models import graph
from binomia.models.graph import STATE, TIME, Node

_SUMS_TO_ITSELF = ("poisson", "binomial", "exactly")  # in the first argument, if any others stay the same


def added_up(counts: Integers, rows: Integers, stops: Integers) -> NDArray[Any]:
    """counts[run, row] as the totals at the `stops`, which begin where the rows do. A stop within a row gets NaN."""
    at_ends = np.isin(stops, rows)
    ends = np.searchsorted(rows, stops[at_ends])
    totals = np.add.reduceat(counts[:, : ends[-1] + 1], np.append(0, ends[:-1] + 1), axis=1)
    if at_ends.all():
        return totals
    with_blanks = np.full((len(counts), len(stops)), np.nan)
    with_blanks[:, at_ends] = totals
    return with_blanks


def is_divisible(family: str, arguments: list[Node], tallies: set[Node]) -> bool:
    """Whether draws over the parts of an interval add up to a draw over the whole, as those of poisson(p * flow) do."""
    amount, *others = arguments
    proportional = set(tallies)
    for node in graph.in_order([amount]):
        are = [argument in proportional for argument in node.arguments]
        is_scaled = sum(are) == 1 and all(each in proportional or _is_fixed(each) for each in node.arguments)
        if (node.op in ("add", "view", "join") and all(are)) or (
            is_scaled and (node.op in ("multiply", "matvec") or (node.op == "divide" and are[0]))
        ):
            proportional.add(node)
    return family in _SUMS_TO_ITSELF and amount in proportional and all(map(_is_fixed, others))


def _is_fixed(node: Node) -> bool:
    return not node.varies & (STATE | TIME)
