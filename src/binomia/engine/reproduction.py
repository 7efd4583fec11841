"""R0, as the spectral radius of the next-generation matrix of a model's own step."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from binomia.arrays import Floats
from binomia.checks import require_memory
from binomia.engine import passes
from binomia.engine.building import build
from binomia.engine.choosing import chosen_names
from binomia.engine.evaluation import evaluate
from binomia.engine.process import Process, stages_of
from binomia.errors import InputError, quote
from binomia.models import graph
from binomia.models.draws import COUNTS, NOISE
from binomia.models.graph import Node
from binomia.models.laws import NamedLaw
from binomia.models.model import Model, ModelSource, as_model

_TRACE = 1e-7  # of a person: few enough to infect in proportion
_NEW = "(new)"
# Noise is averaged over a grid of about _POINTS, with a number in this range along each noise.
_POINTS, _POINTS_PER_NOISE, _MOST_NOISES = 150, (3, 20), 8
_FOR_EVER = 1e12  # steps


def r0(model: ModelSource, *, infection: str | Iterable[str] = "infection") -> float:
    """The cases that a typical case makes at the start, in the chain as it is simulated.

    `infection` names the flow, or the flows, whose moves are new cases. Time stands still, noise is averaged over, and
    everyone who is not infected is where the model starts them.
    """
    model = as_model(model)
    flows = chosen_names("flow", infection, model.flows, place="set the option infection")
    process = _needed_for(flows, passes.at_means(_with_fractions(build(model)), COUNTS))
    if not process.variables:
        return 0.0
    step = _MeanStep(process, flows)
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
        shape, self._flows, self._process = process.model.group_shape, flows, process
        given = graph.per_run(_NEW, (len(flows), *shape))
        new = {
            process.moves[flow]: graph.take(given, places)
            for flow, places in zip(flows, graph.places(given), strict=True)
        }
        cut = replace(process, moves={}).rewritten(
            lambda old, same: new[old] if old in new and old.op != "variable" else same
        )
        self._updates = {name: graph.broadcast(each.update, each.node.shape) for name, each in cut.variables.items()}
        self._new = graph.places(given).size
        initial = evaluate([graph.broadcast(each.initial, each.node.shape) for each in process.variables.values()], {})
        self._start = np.concatenate([np.ravel(each) for each in initial])
        self._owners = np.repeat(list(process.state), list(process.state.values()))

    def entries(self, variables: Iterable[str]) -> np.ndarray:
        return np.isin(self._owners, list(variables))

    def driven_states(self) -> list[str]:
        """The states that follow the counts, as contamination does."""
        process = self._process
        states = {name: each.node for name, each in process.variables.items() if name in process.model.states}
        counts = {each.node for name, each in process.variables.items() if name not in states}
        return [name for name, node in states.items() if not counts.isdisjoint(process.behind([node]))]

    def linearised(self, nudged: np.ndarray, emptied: np.ndarray, size: float) -> tuple[Floats, Floats, Floats]:
        """How the `nudged` entries make infections, how they become each other, and how infections become them."""
        count = int(nudged.sum())
        lanes = 1 + count + self._new
        require_memory("the next-generation matrix", 200.0 * lanes * len(self._start), advice="use fewer groups")
        state, new = np.where(emptied, 0, self._start)[:, None].repeat(lanes, axis=1), np.zeros((self._new, lanes))
        state[np.flatnonzero(nudged), 1 + np.arange(count)] += size
        new[:, 1 + count :] = np.eye(self._new)
        given = {name: state[self._owners == name].T for name in self._process.state} | {_NEW: new.T}
        followed = list(dict.fromkeys(self._owners[nudged]))
        roots = [*(self._process.moves[flow] for flow in self._flows), *(self._updates[name] for name in followed)]
        rows = nudged[self.entries(followed)]
        table = np.zeros((self._new + len(rows), lanes))
        for weight, noise in _quadrature(roots):
            values = evaluate(roots, given, time=self._process.start, others=noise)
            table += weight * np.concatenate(
                [
                    np.broadcast_to(x, (*root.shape, lanes)).reshape(-1, lanes)
                    for root, x in zip(roots, values, strict=True)
                ]
            )
        infections, after = np.split(table[:, 1:] - table[:, :1], [self._new])
        return infections[:, :count] / size, after[rows, :count] / size, after[rows, count:]


def _needed_for(flows: list[str], process: Process) -> Process:
    """With only the variables that can ever affect these flows."""
    needed = process.behind(process.moves[flow] for flow in flows)
    if drawn := process.model.drawn.keys() & {node.detail for node in needed if node.op == "input"}:
        name = min(drawn)
        raise InputError(f"{quote(name)} has only a distribution; give it a value with replace({name}=...) or --set")
    return replace(process, variables={name: each for name, each in process.variables.items() if each.node in needed})


def _quadrature(roots: list[Node]) -> Iterator[tuple[float, Callable[[Node, list[Any]], Any]]]:
    """Gauss and Hermite's rule over the noises: each point's weight, and a function that gives their values there."""
    noises = sorted({node.detail.number for node in graph.in_order(roots) if node.op == "draw"})
    if len(noises) > _MOST_NOISES:
        raise InputError(f"R0 can be averaged over {_MOST_NOISES} noises at most, and {len(noises)} bear on it")
    points = int(np.clip(_POINTS ** (1 / max(len(noises), 1)), *_POINTS_PER_NOISE))
    scores, weights = scipy.special.roots_hermitenorm(points)
    levels, weights = scipy.special.ndtr(scores), weights / weights.sum()

    def value(point: tuple[int, ...], draw: Node, arguments: list[Any]) -> Any:
        family = draw.detail.family
        values = np.array([NamedLaw(family, tuple(arguments)).ppf(level) for level in levels])
        if family in ("gamma", "lognormal"):  # which are skewed, so that few points would miss the mean
            values *= NOISE[family].mean(*map(graph.constant, arguments)).detail / np.tensordot(weights, values, 1)
        return values[point[noises.index(draw.detail.number)]]

    for point in itertools.product(range(len(weights)), repeat=len(noises)):
        yield weights[list(point)].prod(), functools.partial(value, point)


def _downstream(model: Model, flows: list[str]) -> list[str]:
    """The variables that hold the infected until they are susceptible again, and any vectors that they infect."""
    driven, found, sources = set[str](), set(flows), set[str | None]()

    def onward(compartment: str | None) -> set[str | None]:
        return {flow.target for flow in model.flows.values() if flow.source == compartment} - sources

    while found:
        driven |= found
        sources = {model.flows[flow].source for flow in driven} | {None}
        targets = {model.flows[flow].target for flow in driven} - sources
        reached = graph.reachable(targets, onward)
        moving = driven | {name for name, flow in model.flows.items() if flow.source in reached}
        causes = {*reached, *moving, *model.states}
        found = {name for name, x in model.flows.items() if causes & model.names_behind([x.expression])} - moving
    stages = [stage for name in reached for stage in stages_of(model, str(name))]
    return [*stages, *(f"{name}.past" for name in moving)]


def _with_fractions(process: Process) -> Process:
    """With each count moving all that is due, and not only whole people."""
    counts = (name for name, flow in process.model.flows.items() if flow.kind == "count")
    wholes = {process.variables[f"{name}.fraction"].update.arguments[1] for name in counts}
    return process.rewritten(lambda old, same: same.arguments[0].arguments[0] if old in wholes else same)


def _radius(infections: Floats, transitions: Floats, arrivals: Floats) -> float:
    if not np.isfinite(infections).all() or not np.isfinite(transitions).all():
        raise InputError("the flows aren't numbers when nobody is infected, so the model has no R0")
    try:
        stays = np.linalg.solve(np.eye(len(transitions)) - transitions, arrivals)
    except np.linalg.LinAlgError:
        return np.inf
    if abs(stays).max() > _FOR_EVER or stays.min() < -1e-6 < min(transitions.min(), arrivals.min()):
        return np.inf  # some never stop being infectious, or what they leave grows by itself
    return float(np.abs(np.linalg.eigvals(infections @ stays)).max())
