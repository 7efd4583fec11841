"""From a graph to a program: merge repeated work, hoist what never changes, and give each value its registers."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from binomia.arrays import Floats, Integers
from binomia.engine.instructions import FIRST_FREE_REGISTER, INSTRUCTION, ORIGIN_REGISTER, STREAM_REGISTER, Code, Op
from binomia.engine.process import Process
from binomia.engine.program import Program
from binomia.errors import InputError
from binomia.kernels.samplers import SAMPLERS
from binomia.models import graph
from binomia.models.draws import FAMILIES
from binomia.models.graph import RUN, STATE, TIME, ZERO, Node, apply, in_order, reachable
from binomia.models.requirements import Requirement

MAX_REGISTERS = 2_000_000

_Operand = tuple[int, int, int, int]
_OPS = {op.name.lower(): op.value for op in Op}


def assemble(process: Process) -> Program:
    used = process.behind([*process.outputs, *process.checks, process.going])
    hosted: dict[str, Node] = {}

    def as_input(_: Node, node: Node) -> Node:
        if node.op != "hosted":
            return node
        hosted[name := f"(hosted {len(hosted)})"] = node
        return graph.per_run(name, node.shape)

    series = {(node.detail[0].name, node.detail[1]): node.detail for node in used if node.op == "within"}
    parameters = frozenset(node.detail for node in used if node.op == "input")
    process = process.rewritten(lambda old, new: as_input(old, _lowered(old, new)))
    outputs, checks, going = process.outputs, process.checks, process.going
    finished = ZERO if any(output.varies & TIME for output in outputs if output is not going) else apply("not", going)
    needed = process.behind([*outputs, *checks, finished])
    variables = [variable for variable in process.variables.values() if variable.node in needed]
    finished = functools.reduce(operator.and_, (variable.settled for variable in variables), finished)
    retires = not finished.is_(0)
    if not finished.varies & STATE:  # the kernel reads it lane by lane, from a register that retiring won't move
        finished = Node("copy", [finished], varies=RUN | STATE)
    sections = [
        _Section(
            [c for c in checks if not c.varies & (STATE | TIME)],
            [(v.node, graph.broadcast(v.initial, v.node.shape)) for v in variables],
        ),
        _Section(
            [c for c in checks if c.varies & (STATE | TIME)],
            [(v.node, _held(graph.broadcast(v.update, v.node.shape))) for v in variables if v.update is not v.node],
        ),
        _Section(outputs, []),
        _Section([], [(v.node, ZERO) for v in variables if v.is_tally]),
        _Section([finished], []),
    ]
    assembler = _Assembler()
    bounds = assembler.emit(sections)
    code = Code(
        instructions=np.array(assembler.code, np.int64).view(INSTRUCTION),
        bounds=np.array(bounds, np.int64),
        table=np.concatenate([np.zeros(1), *assembler.table]),
        inputs=np.array(assembler.loaded, np.int64),
        outputs=assembler.registers_of(outputs),
        carried=np.array(assembler.carried(), np.int64),
        finished=int(assembler.registers_of([finished])[0, 0]) if retires else -1,
    )
    return Program(
        code=code,
        inputs=assembler.inputs,
        hosted={name: node for name, node in hosted.items() if name in assembler.inputs},
        parameters=parameters | assembler.inputs.keys(),
        series=[series[key] for key in sorted(series)],
        registers=assembler.registers,
        requirements=assembler.requirements,
        dimensions=process.model.dimensions,
        dt=process.model.dt,
        start=process.start,
    )


def _lowered(_: Node, node: Node) -> Node:
    if node.op == "within":
        return node.arguments[0]
    return FAMILIES[node.detail.family].lower(node, *node.arguments) if node.op == "draw" else node


def _held(update: Node) -> Node:
    """A new value that is merely some variable's old one is copied, as that variable may be overwritten first."""
    source = update
    while source.op == "view":
        source = source.arguments[0]
    return Node("copy", [update], shape=update.shape) if source.op == "variable" else update


class _Section(NamedTuple):
    results: Sequence[Node]
    assignments: Sequence[tuple[Node, Node]]  # (variable, its new value), made all at once


class _Value:
    """One distinct computation, standing for all the nodes that make it."""

    def __init__(self, node: Node, operands: tuple["_Slice", ...], size: int) -> None:
        self.node, self.operands, self.size = node, operands, size
        self.sources = [operand.value for operand in operands]
        self.is_stored = node.op in ("variable", "input")
        self.is_hoisted = not node.varies & (STATE | TIME)
        self.lane_mask: int = -1 if node.varies & RUN else 0
        if node.op in ("matvec", "lookup"):  # they read every lane that they write, and a pass may fix the operand
            self.lane_mask = self.sources[0].lane_mask


class _Slice(NamedTuple):
    """Some entries of a value, in any order and with repeats. Evenly spaced places are always a range."""

    value: _Value
    places: range | tuple[int, ...]

    @property
    def is_whole(self) -> bool:
        return self.places == range(self.value.size)

    def at(self, chosen: Integers) -> "_Slice":
        places = (chosen if self.is_whole else np.array(self.places)[chosen]).ravel().tolist()
        step = (places[1] - places[0] if len(places) > 1 else 1) or 1
        even = range(places[0], places[0] + step * len(places), step)
        return _Slice(self.value, even if places == list(even) else tuple(places))


class _Assembler:
    def __init__(self) -> None:
        self.code: list[int] = []  # the instructions' fields, end to end
        self.table: list[Floats] = []
        self.inputs: dict[str, range] = {}
        self.loaded = [STREAM_REGISTER]
        self.requirements: list[tuple[Requirement, graph.Shape]] = []
        self.registers = FIRST_FREE_REGISTER
        self._table_size = 1
        self._slices: dict[Node, _Slice] = {}
        self._values: dict[tuple[Any, ...], _Slice] = {}
        self._homes: dict[_Value, int] = {}  # the first registers of values that outlive their section
        self._results: dict[Node, int] = {}
        self._lasting: set[_Value] = set()
        self._free: defaultdict[int, list[int]] = defaultdict(list)

    def emit(self, sections: list[_Section]) -> list[int]:
        """Write the sections, the first of which is the set-up, and return where each starts and ends."""
        roots = [[*section.results, *(node for pair in section.assignments for node in pair)] for section in sections]
        self._merge(node for nodes in roots for node in nodes)
        work = [_values_behind([self._slices[node].value for node in nodes]) for nodes in roots[1:]]
        self._lasting = {value for values in work for value in values if value.is_hoisted or value.is_stored}
        setup = _values_behind([*(self._slices[node].value for node in roots[0]), *self._lasting], through_hoisted=True)
        for value in setup:
            if value.is_stored or value in self._lasting:
                self._homes[value] = first = self._allocate(value.size)
                if value.node.op == "input":
                    self.inputs[value.node.detail] = range(len(self.loaded), len(self.loaded) + value.size)
                    self.loaded += range(first, first + value.size)
        bounds = [0]
        for section, values in zip(sections, [setup, *([v for v in w if not v.is_hoisted] for w in work)], strict=True):
            self._emit_section(section, [value for value in values if not value.is_stored])
            bounds.append(len(self.code) * 8 // INSTRUCTION.itemsize)
        return bounds

    def registers_of(self, results: Sequence[Node]) -> Integers:
        """(register, lane mask) for each group of each result."""
        parts = ((self._results[node], self._slices[node]) for node in results)
        registers = [(first + place, part.value.lane_mask) for first, part in parts for place in part.places]
        return np.array(registers, np.int64).reshape(-1, 2)

    def carried(self) -> list[int]:
        """The registers that must move with a lane."""
        homes = ((self._homes[value], value.size) for value in self._lasting if value.node.varies & RUN)
        return [
            STREAM_REGISTER,
            ORIGIN_REGISTER,
            *sorted(first + group for first, size in homes for group in range(size)),
        ]

    def _merge(self, roots: Iterable[Node]) -> None:
        for node in in_order(roots):
            parts, size = [self._slices[argument] for argument in node.arguments], math.prod(node.shape)
            if node.op == "view":
                self._slices[node] = parts[0].at(node.detail)
                continue
            for at, argument in enumerate(() if size == 1 or node.op in ("join", "matvec") else node.arguments):
                if 1 < len(parts[at].places) < size:
                    parts[at] = parts[at].at(np.broadcast_to(graph.places(argument), node.shape))
            detail = node.detail.tobytes() if isinstance(node.detail, np.ndarray) else node.detail
            key = (node.op, size, *parts, node if node.op == "variable" else detail)
            if (whole := self._values.get(key)) is None:
                whole = self._values[key] = _Slice(_Value(node, tuple(parts), size), range(size))
            self._slices[node] = whole

    def _emit_section(self, section: _Section, values: list[_Value]) -> None:
        assignments = [(self._slices[variable].value, self._slices[new]) for variable, new in section.assignments]
        last_use = {source: index for index, value in enumerate(values) for source in value.sources}
        last_use |= dict.fromkeys([new.value for _, new in assignments], len(values))
        results = {self._slices[node].value for node in section.results}
        heirs = {
            new.value: variable for variable, new in assignments if new.is_whole and new.value.size == variable.size
        }
        homes = dict(self._homes)
        temporaries = set()
        for index, value in enumerate(values):
            heir = heirs.get(value)
            if value not in homes and heir and _can_overwrite(value, heir, last_use.get(heir, -1) - index):
                homes[value] = homes[heir]
            elif value not in homes and value.node.op != "check":
                homes[value] = self._allocate(value.size, reuse=value not in results)
                if value not in results:
                    temporaries.add(value)
            self._compute(value, homes)
            for done in value.sources:
                if done in temporaries and last_use[done] == index:
                    temporaries.remove(done)
                    self._free[done.size].append(homes[done])
        for variable, new in assignments:
            if homes[new.value] != homes[variable]:
                self._write(Op.COPY, variable.size, (homes[variable], 1, -1, 0), [self._operand(new, homes)])
        self._results |= {node: homes[self._slices[node].value] for node in section.results if node.op != "check"}
        for value in sorted(temporaries, key=homes.__getitem__):
            self._free[value.size].append(homes[value])

    def _compute(self, value: _Value, homes: dict[_Value, int]) -> None:
        first, mask = homes.get(value, 0), value.lane_mask
        operands = [self._operand(x, homes) for x in value.operands]
        if value.node.op != "join":
            self._write(_OPS[value.node.op], value.size, (first, 1, mask, 0), operands, *self._details(value))
            return
        for part, operand in zip(value.operands, operands, strict=True):
            self._write(Op.COPY, len(part.places), (first, 1, mask, 0), [operand])
            first += len(part.places)

    def _operand(self, part: _Slice, homes: dict[_Value, int]) -> _Operand:
        value, places = part
        if isinstance(places, range):
            return homes[value] + places.start, places.step if len(places) > 1 else 0, value.lane_mask, 0
        return homes[value], 0, value.lane_mask, self._tabulate(np.array(places))

    def _write(
        self, op: int, size: int, out: _Operand, operands: list[_Operand], detail: int = 0, sampler: int = 0
    ) -> None:
        self.code += sum(operands, (op, size, detail, sampler, *out)) + (0, 0, 0, 0) * (4 - len(operands))

    def _allocate(self, size: int, *, reuse: bool = False) -> int:
        if reuse and self._free[size]:
            return self._free[size].pop()  # the last freed is the likeliest to be in the cache
        self.registers += size
        if self.registers > MAX_REGISTERS:
            raise InputError(f"the model needs over {MAX_REGISTERS:,} values for each run; use fewer groups or stages")
        return self.registers - size

    def _details(self, value: _Value) -> tuple[int, int]:
        """The instruction's `detail` and `sampler`."""
        detail = value.node.detail
        if value.node.op == "sample":
            return detail[1], SAMPLERS.index(detail[0])
        if isinstance(detail, Requirement):
            self.requirements.append((detail, value.node.shape))
            return len(self.requirements) - 1, 0
        if isinstance(detail, np.ndarray):
            return self._tabulate(
                np.r_[detail.shape, detail.ravel()] if value.node.op == "matvec" else detail.ravel()
            ), 0
        return detail or 0, 0

    def _tabulate(self, entries: NDArray[Any]) -> int:
        self.table.append(entries)
        self._table_size += len(entries)
        return self._table_size - len(entries)


def _values_behind(roots: list[_Value], *, through_hoisted: bool = False) -> list[_Value]:
    def operands(value: _Value) -> list[_Value]:
        return value.sources if through_hoisted or not value.is_hoisted else []

    return sorted(reachable(roots, operands), key=lambda value: value.node.serial)


def _can_overwrite(value: _Value, variable: _Value, steps_to_last_use: int) -> bool:
    """Whether a variable's new value can be computed straight into its registers, which saves a copy."""
    if value.node.op == "join":  # which is written from the front, so a record of past moves can shift in place
        reads = np.concatenate([np.add(x.places, (x.value is not variable) * variable.size) for x in value.operands])
        is_in_order = bool((reads >= np.arange(value.size)).all())
    else:
        is_in_order = _OPS[value.node.op] >= Op.COPY and all(x.is_whole for x in value.operands if x.value is variable)
    return is_in_order and bool(value.node.varies & RUN) and steps_to_last_use <= 0
