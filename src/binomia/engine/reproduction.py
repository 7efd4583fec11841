"""R0, as the spectral radius of the next-generation matrix of a model's own step."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import scipy

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.evaluation import evaluate
from binomia.engine.process import Process, stages_of
from binomia.errors import InputError, quote, unknown_name
from binomia.models import graph
from binomia.models.model import Model, ModelSource, as_model

_TRACE = 1e-7  # of a person: few enough to infect in proportion
_NEW = "(new)"


def r0(model: ModelSource, *, infection: str | Iterable[str] = "infection") -> float:
    """The cases that a typical case makes at the start, in the chain as it is simulated.

    `infection` names the flow, or the flows, whose moves are new cases. Time stands still, noise is at its mean, and
    everyone who is not infected is where the model starts them.
    """
    model, flows = as_model(model), list(dict.fromkeys([infection] if isinstance(infection, str) else infection))
    for flow in flows or [""]:
        if flow not in model.flows:
            raise unknown_name("flow", flow, model.flows, place="set the option infection")
    step = _MeanStep(passes.at_means(build(model)), flows)
    # Which of those downstream of infection can pass it on shows only once they are tried.
    downstream = step.entries(_downstream(model, flows))
    candidates = downstream | step.entries(step.driven_states())
    infections, transitions, _ = step.linearised(candidates, downstream, _TRACE)
    infections = np.maximum(infections, 0)  # the immune may dilute imported infection, but they are no cases
    onward = (
        scipy.sparse.csgraph.dijkstra(transitions != 0, indices=np.flatnonzero(infections.any(axis=0)), min_only=True)
        if infections.any()
        else np.full(candidates.sum(), np.inf)
    )
    infected = np.zeros_like(candidates)
    infected[candidates] = np.isfinite(onward)
    if not infected.any():
        return 0.0
    # A chance for each contact, or a power of the infectives, has no slope that speaks for one whole case.
    trace, coarser = (_radius(*step.linearised(infected, infected, size)) for size in (_TRACE, 100 * _TRACE))
    is_linear = np.isclose(trace, coarser, rtol=1e-4) and all(model.flows[flow].kind != "probability" for flow in flows)
    return float(f"{trace if is_linear else _radius(*step.linearised(infected, infected, 1)):.7g}")


class _MeanStep:
    """The first step's means, with the infections cut loose from the counts that they change."""

    def __init__(self, process: Process, flows: list[str]) -> None:
        for name in sorted(
            process.model.drawn.keys() & {n.detail for n in process.behind(process.moves.values()) if n.op == "input"}
        ):
            raise InputError(
                f"{quote(name)} has only a distribution; give it a value with replace({name}=...) or --set"
            )
        shape, self._flows, self._process = process.model.group_shape, flows, process
        given = graph.per_run(_NEW, (len(flows), *shape))
        new = {
            process.moves[flow]: graph.take(given, places)
            for flow, places in zip(flows, graph.places(given), strict=True)
        }
        cut = replace(process, moves={}).rewritten(
            lambda old, same: new[old] if old in new and old.op != "variable" else same
        )
        self._updates = [graph.broadcast(each.update, each.node.shape) for each in cut.variables.values()]
        self._new = graph.places(given).size
        initial = evaluate([graph.broadcast(each.initial, each.node.shape) for each in process.variables.values()], {})
        self._start = np.concatenate([np.ravel(each) for each in initial])
        self._owners = np.repeat(list(process.state), list(process.state.values()))

    def entries(self, variables: Iterable[str]) -> np.ndarray:
        return np.isin(self._owners, list(variables))

    def driven_states(self) -> list[str]:
        """The states that follow the counts, as contamination does."""
        process, states = self._process, self._process.model.states
        counts = {each.node for name, each in process.variables.items() if name not in states}
        return [name for name in states if not counts.isdisjoint(process.behind([process.variables[name].node]))]

    def linearised(self, nudged: np.ndarray, emptied: np.ndarray, size: float) -> tuple[Floats, Floats, Floats]:
        """How the `nudged` entries make infections, how they become each other, and how infections become them."""
        count = int(nudged.sum())
        lanes = 1 + count + self._new
        require_memory("the next-generation matrix", 200.0 * lanes * len(self._start), advice="use fewer groups")
        state, new = np.where(emptied, 0, self._start)[:, None].repeat(lanes, axis=1), np.zeros((self._new, lanes))
        state[np.flatnonzero(nudged), 1 + np.arange(count)] += size
        new[:, 1 + count :] = np.eye(self._new)
        given = {name: state[self._owners == name].T for name in self._process.state} | {_NEW: new.T}
        roots = [*(self._process.moves[flow] for flow in self._flows), *self._updates]
        values = evaluate(roots, given, time=self._process.start)
        table = np.concatenate(
            [np.broadcast_to(x, (*root.shape, lanes)).reshape(-1, lanes) for root, x in zip(roots, values, strict=True)]
        )
        infections, after = np.split(table[:, 1:] - table[:, :1], [self._new])
        return infections[:, :count] / size, after[nudged, :count] / size, after[nudged, count:]


def _downstream(model: Model, flows: list[str]) -> list[str]:
    """The variables that hold those who have been infected, until they are susceptible again."""
    sources = {model.flows[flow].source for flow in flows}

    def onward(compartment: str | None) -> list[str | None]:
        return [
            flow.target
            for flow in model.flows.values()
            if compartment and flow.source == compartment and flow.target not in sources
        ]

    reached = graph.reachable([model.flows[flow].target for flow in flows], onward) - {None}
    delayed = [f"{name}.past" for name, flow in model.flows.items() if name in flows or flow.source in reached]
    return [*(stage for name in reached for stage in stages_of(model, str(name))), *delayed]


def _radius(infections: Floats, transitions: Floats, arrivals: Floats) -> float:
    if not np.isfinite(infections).all() or not np.isfinite(transitions).all():
        raise InputError("the flows aren't numbers when nobody is infected, so the model has no R0")
    try:
        stays = np.linalg.solve(np.eye(len(transitions)) - transitions, arrivals)
    except np.linalg.LinAlgError:  # some never stop being infectious
        return np.inf
    return float(np.abs(np.linalg.eigvals(infections @ stays)).max())
