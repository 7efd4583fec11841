"""Two passes over a conditioned process, which follow one feedback law: its smooth twin, and its steered self.

Every draw has a normal score z. The law is fed in for each step: a path's state and scores; for each score, a shift
and a spread; and for each, its gains on the deviations from that path of the state and of the scores before it.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

from binomia.engine import passes
from binomia.engine.derivatives import jacobian
from binomia.engine.process import Process, Variable, variable
from binomia.filtering.conditioning import SMOOTH, follows_a_row
from binomia.models import graph
from binomia.models.draws import FAMILIES, Draw, draw
from binomia.models.graph import RUN, ZERO, Node, apply, where

PACE = "(pace)"  # the share of each shift to make
_WEIGHT = "(weight)"


class Layout(NamedTuple):
    """What a guide steers by: the variables, and the draws in their order, that can affect the weight."""

    variables: dict[str, int]
    draws: dict[Draw, int]

    @classmethod
    def of(cls, process: Process) -> "Layout":
        """From a process whose reports are `inlined`."""
        behind = process.behind(process.outputs)
        draws = sorted((node for node in behind if node.op == "draw"), key=lambda node: node.serial)
        return cls(
            {name: graph.places(each.node).size for name, each in process.variables.items() if each.node in behind},
            {node.detail: graph.places(node).size for node in draws},
        )

    @property
    def states(self) -> int:
        return sum(self.variables.values())

    @property
    def scores(self) -> int:
        return sum(self.draws.values())

    @property
    def spreads(self) -> slice:
        return slice(self.states + 2 * self.scores, self.states + 3 * self.scores)

    @property
    def entries(self) -> int:
        return self.spreads.stop + self.scores * self.states + self.scores * (self.scores - 1) // 2


class _Law:
    """The feedback law as a graph. Ask it for each score's aim in turn, and tell it what each came to."""

    def __init__(self, process: Process, layout: Layout, pace: Node) -> None:
        self._layout, self._pace, self._fed = layout, pace, graph.feed(layout.entries)
        self._gains, self._misses = layout.spreads.stop, list[Node]()
        firsts = itertools.accumulate(layout.variables.values(), initial=0)
        parts = [self._deviation(process, name, first) for name, first in zip(layout.variables, firsts, strict=False)]
        self.deviation = graph.join(parts) if parts else graph.constant([])

    def scores(self, size: int, noise: Node | None = None) -> Node:
        """The next scores: each at its aim, or with `noise` times its spread added."""
        states, count, found = self._layout.states, self._layout.scores, []
        for entry in range(size):
            at = len(self._misses)
            centre, shift, spread = (graph.take(self._fed, states + part * count + at) for part in range(3))
            gains = graph.places(self._fed)[self._gains :][: states + at]
            terms = [
                graph.take(self._fed, place) * miss for place, miss in zip(gains[states:], self._misses, strict=True)
            ]
            terms += [graph.add_up(graph.take(self._fed, gains[:states]) * self.deviation)] if states else []
            terms += [spread * graph.take(noise, entry)] if noise else []
            self._misses.append(graph.total_of([shift * self._pace, *terms]))
            self._gains += len(gains)
            found.append(centre + self._misses[-1])
        return graph.join(found)

    def spreads(self, size: int) -> Node:
        """Those of the latest scores."""
        return graph.take(self._fed, graph.places(self._fed)[self._layout.spreads][: len(self._misses)][-size:])

    def correct(self, errors: Node) -> None:
        """The latest scores came out this far from their aims."""
        size = graph.places(errors).size
        self._misses[-size:] = [miss + graph.take(errors, entry) for entry, miss in enumerate(self._misses[-size:])]

    def _deviation(self, process: Process, name: str, first: int) -> Node:
        """Epidemics are nearly linear in the logs of counts, so a count's is a rational form of its log ratio."""
        node = process.variables[name].node
        centre = graph.take(self._fed, first + graph.places(node))
        return (
            node - centre if name in process.model.states else (node - centre) * (centre * 2 + 1) / (node + centre + 1)
        )


def inlined(process: Process, *, every_step_a_row: bool) -> Process:
    """The process reporting, before each step, the smooth terms of the row that it leads to, or of a blank one."""
    process = passes.cleared(process, graph.ONE if every_step_a_row else follows_a_row(process.model))
    updates, columns = {each.node: each.update for each in process.variables.values()}, len(process.model.observations)

    def a_step_on(old: Node, node: Node) -> Node:
        if node.op == "series":
            return graph.series(node.detail + columns)
        return graph.time(1) if node.op == "time" else updates.get(old, node)

    terms = process.outputs[SMOOTH]
    return process.reporting(map(graph.rewrite(terms, a_step_on).__getitem__, terms))


def twin_of(process: Process, layout: Layout) -> tuple[Process, list[tuple[int, int]]]:
    """An `inlined` process without its randomness, reporting what `look_ahead` takes; and each slope's place."""
    scores: dict[Draw, Node] = {}

    def smoothed(_: Node, node: Node) -> Node:
        if node.op in ("round", "floor") and node.varies & RUN:
            x = node.arguments[0]  # a floor loses a half on average, but mustn't make a count negative
            return x if node.op == "round" else x - where(apply("less", x, 0), 0.5, apply("min", x, 0.5))
        if node.op != "draw":
            return node
        scores[node.detail] = variable(f"(score {len(scores)})", node.shape)
        return graph.broadcast(FAMILIES[node.detail.family].twin(scores[node.detail], *node.arguments), node.shape)

    kept = {name: process.variables[name] for name in layout.variables}
    smooth = replace(process, variables=kept, moves={}, idle={}).rewritten(smoothed)
    density, *terms = smooth.outputs
    variables, leaves = list(smooth.variables.values()), [scores[each] for each in layout.draws]
    updates = [graph.broadcast(each.update, each.node.shape) for each in variables]
    slopes = jacobian([*updates, *terms[::2], density], [*(each.node for each in variables), *leaves])
    pattern = sorted(slopes, key=lambda place: place[::-1])
    cost = graph.total_of([ZERO, *(graph.add_up(z * z) for z in leaves)]) * 0.5
    outputs = [
        density - cost,
        *(each.node for each in variables),
        *leaves,
        *terms[1::2],
        *map(slopes.__getitem__, pattern),
    ]
    law = _Law(smooth, layout, graph.per_run(PACE))
    aims = {z: graph.take(law.scores(graph.places(z).size), graph.places(z)) for z in leaves}
    return smooth.reporting(outputs).rewritten(lambda old, node: aims.get(old, node)), pattern


def steered(process: Process, layout: Layout) -> tuple[Process, Node]:
    """A process whose draws lean towards the law's aims, and whose weight makes up for that; and its deviation."""
    law, log_weights, waiting = _Law(process, layout, graph.ONE), [], list(layout.draws)

    def steer(_: Node, node: Node) -> Node:
        if node.op != "draw" or node.detail not in layout.draws:
            return node
        expected = waiting.pop(0)
        assert node.detail == expected, "passes keep the order of draws"
        family, places = FAMILIES[node.detail.family], graph.places(node)
        if family.tilted is None:
            noise = draw(node.detail._replace(family="normal"), node.shape, ZERO, graph.ONE)
            z = graph.take(law.scores(places.size, noise), places)
            spreads = graph.take(law.spreads(places.size), places)
            log_weights.append((noise * noise - z * z) * 0.5 + apply("log", spreads))
            return graph.broadcast(family.twin(z, *node.arguments), node.shape)
        aim = graph.take(law.scores(places.size), places)
        value, log_weight, score = family.tilted(node, aim, *node.arguments)
        law.correct(score - aim)
        log_weights.append(log_weight)
        return value

    process, weight = process.rewritten(steer), variable(_WEIGHT)
    total = weight + graph.total_of([ZERO, *map(graph.add_up, log_weights)])
    process = process.carrying([Variable(weight, ZERO, total, is_tally=True)])
    return process.reporting([process.outputs[0] + weight]), law.deviation
