"""A sweep whose statistics come from each cell's exact law."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from functools import partial

import numpy as np
import xarray as xr

from binomia.arrays import Floats
from binomia.engine.process import variable
from binomia.errors import InputError, quote
from binomia.exact.epidemic import Epidemic, States
from binomia.exact.formulas import Formula, Linear, NonlinearError, UnsolvableError
from binomia.exact.sir import Cells, Sir
from binomia.exact.solving import require_within_limits, solve, steps_until
from binomia.models.graph import Node
from binomia.models.model import Model
from binomia.models.syntax import Expression
from binomia.progress import Progress
from binomia.simulation.ensemble import attributes
from binomia.simulation.grid import Grid, chosen_outcomes
from binomia.simulation.statistics import COLUMNS, LEVELS
from binomia.workers import NEVER, Cancellation, on_executor, on_threads

_ROUNDING = 1e-12
_NEEDS_THE_PATH = "depends on the epidemic's path, not only on final() counts and the total() of flows"


def exact_sweep(
    model: Model,
    grid: Grid,
    *,
    until: float | None,
    outcomes: str | Iterable[str] | None,
    threads: int,
    executor: Executor | None,
) -> xr.Dataset:
    sir, steps, asked = Sir(model, grid.axes), steps_until(model, until), chosen_outcomes(model, outcomes)
    grid.empty_result(asked)  # which refuses a grid that is too large, before its cells are listed
    cells = grid.cells(np.arange(grid.size))
    epidemics = sir.epidemics(cells, grid.size)
    for epidemic in epidemics:
        require_within_limits(epidemic, steps)
    ends = _EndOutcomes(sir, cells, grid.size)
    formulas = dict(ends.usable(asked, steps) if outcomes is None else zip(asked, map(ends.named, asked), strict=True))
    if not formulas:
        raise InputError(
            "none of the model's outcomes has an exact law; "
            f'add one such as epidemic_size = "total({sir.infection})" to [outcomes]'
        )
    result = grid.empty_result(list(formulas))
    with Progress("Solving", grid.size) as progress:
        shares = _Shares(progress, grid.size)
        if executor is not None:
            running = on_executor(partial(_solve_cell, steps), enumerate(epidemics), executor)
        else:
            _solve_cell(steps and 1, (0, Epidemic(1, 1, 1.0, 1.0)))  # loads the kernel where Ctrl-C can reach
            running = on_threads(
                partial(_solve_cell, steps, shares=shares), enumerate(epidemics), threads if threads > 1 else 0
            )
        with running as results:
            for (cell, epidemic), states in results:
                summaries = [_summarise(each, states.probabilities) for each in ends.values(formulas, cell, states)]
                result[cell] = np.concatenate([*summaries, [states.still_running(epidemic)]])
                shares.update(cell, 1)
    return grid.labelled(result, list(formulas), attributes(model, None, exact=1, until=until))


class _Shares:
    """Progress within cells, from any thread, as one cell may take minutes."""

    def __init__(self, progress: Progress, cells: int) -> None:
        self._progress, self._lock = progress, threading.Lock()
        self._shares, self._done = [0.0] * cells, 0.0

    def update(self, cell: int, share: float) -> None:
        with self._lock:
            self._done += share - self._shares[cell]
            self._shares[cell] = share
            self._progress.update(self._done)


def _solve_cell(
    steps: int | None, task: tuple[int, Epidemic], cancellation: Cancellation = NEVER, shares: _Shares | None = None
) -> States:
    cell, epidemic = task

    def report(share: float) -> None:
        if cancellation.flag[0]:
            raise CancelledError
        if shares:
            shares.update(cell, share)

    return solve(epidemic, steps, report)


class _EndOutcomes:
    """The outcomes that are functions of the last state, whatever their names."""

    def __init__(self, sir: Sir, cells: Cells, size: int) -> None:
        self._sir, self._cells = sir, cells
        self._start = {name: np.broadcast_to(count, size) for name, count in sir.start(cells).items()}
        self._counts = {name: sir.process.count(name) for name in sir.model.compartments}
        self._totals = {name: variable(name) for name in sir.model.flows}
        self._scope = sir.process.scope(moves=self._totals)

    def named(self, name: str) -> Formula:
        try:
            return self._formula(name)
        except UnsolvableError as reason:
            raise InputError(f"outcome {quote(name)} has no exact law, as it {reason}") from None

    def usable(self, names: Iterable[str], steps: int | None) -> Iterator[tuple[str, Formula]]:
        """Those with an exact law. At the epidemic's end, one that only counts the infectives has nothing to tell."""
        for name in names:
            try:
                formula = self._formula(name)
            except UnsolvableError:
                continue
            reads = {node for node in formula.nodes if node.op == "variable"}
            if steps is not None or not self._sir.recovery or reads != {self._counts[self._sir.infective]}:
                yield name, formula

    def values(self, formulas: dict[str, Formula], cell: int, states: States) -> Iterator[Floats]:
        known = self._sir.counts_and_totals({name: counts[cell] for name, counts in self._start.items()}, states)
        given: dict[Node | str, object] = {name: values[cell] for name, values in self._cells.items()}
        given |= {node: known[name] for name, node in (self._counts | self._totals).items()}
        return (np.broadcast_to(formula.value(given), len(states.infected)) for formula in formulas.values())

    def _formula(self, name: str) -> Formula:
        formula = Formula(self._scope.total(self._sir.model.outcomes[name], self._reduce))
        formula.value({**self._cells, **dict.fromkeys([*self._counts.values(), *self._totals.values()], 0)})
        return formula

    def _reduce(self, reduction: str, argument: Expression) -> Node:
        node = self._scope.total(argument)
        formula, flows = Formula(node), list(self._totals.values())
        if reduction == "final" and set(flows).isdisjoint(formula.nodes):
            return node
        if reduction == "total" and set(self._counts.values()).isdisjoint(formula.nodes):
            # A multiple of the flows, added up over the steps, is that multiple of their totals.
            unknowns = dict(zip(flows, (Linear(0.0, first=1.0), Linear(0.0, second=1.0)), strict=False))
            try:
                if not np.any(formula.linear({**self._cells, **unknowns}).constant):
                    return node
            except NonlinearError:
                pass
        raise UnsolvableError(_NEEDS_THE_PATH)


def _summarise(values: Floats, weights: Floats) -> Floats:
    """What `summarise` gives for runs, for a law."""
    order = values.argsort(kind="stable")[: np.count_nonzero(values == values)]
    if not order.size:
        return np.append(np.full(COLUMNS - 1, np.nan), 1)
    undefined = weights[np.isnan(values)].sum()
    values, weights = values[order], weights[order]
    weights /= weights.sum()
    quantiles = values[weights.cumsum().searchsorted(LEVELS - _ROUNDING)]
    with np.errstate(all="ignore"):
        mean = values[0] if values[0] == values[-1] else (weights * values).sum()
        return np.array([mean, 0, np.sqrt((weights * (values - mean) ** 2).sum()), *quantiles, undefined])
