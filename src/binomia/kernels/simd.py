"""Vectors of `WIDTH` lanes as values in Numba code.

`Vector`, `Words` (unsigned, 64 bits) and `Mask` take Python's operators, lane by lane, and a plain number beside one
stands for every lane. They are LLVM's portable vectors, so no loop depends on the auto-vectoriser, none has a scalar
remainder, and each lane's result is the same on every processor.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from binomia.kernels.jit import inline

# A vector fills several of the processor's, so that one's latency hides behind the others, but loops don't spill.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_AVX512 = "+avx512f" in _FEATURES
WIDTH = 32 if _AVX512 else 8

# These types exist only inside Numba; the names are for readers.
Vector = Any
Words = Any
Mask = Any
Pointer = Any

_DOUBLE, _INT, _INT32, _BIT = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any, element: Any) -> None:
        self.scalar, self.element = scalar, element
        super().__init__(f"{scalar}x{WIDTH}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, WIDTH))


_FLOATS, _WORDS, _MASK = _Vector(types.float64, _DOUBLE), _Vector(types.uint64, _INT), _Vector(types.boolean, _BIT)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    scalar = context.cast(builder, value, given, kind.scalar)
    single = builder.insert_element(ir.Constant(ir.VectorType(kind.element, 1), ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, single, [0] * WIDTH)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _vector_at(builder: Any, pointer: Any, index: Any, lanes: int = WIDTH) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), ir.VectorType(_DOUBLE, lanes).as_pointer())


def _as_integer(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT)


def _define_operator(function: Any, emitters: dict[_Vector, Callable[..., Any]], result: Any = None) -> None:
    def kind_of(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Vector) else right

    def typer(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, _Vector)}
        return (result or kind_of(left, right)) if len(vectors) == 1 and vectors <= emitters.keys() else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = kind_of(*signature.args)
        operands = (_spread(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emitters[kind](builder, *operands)

    type_callable(function)(lambda _: typer)
    for pattern in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *pattern)(lower)


def _define_operators() -> None:
    emit = ir.IRBuilder
    arithmetic = {
        "add": {_FLOATS: emit.fadd, _WORDS: emit.add},
        "sub": {_FLOATS: emit.fsub, _WORDS: emit.sub},
        "mul": {_FLOATS: emit.fmul, _WORDS: emit.mul},
        "truediv": {_FLOATS: emit.fdiv},
        "and": {_WORDS: emit.and_, _MASK: emit.and_},
        "or": {_WORDS: emit.or_, _MASK: emit.or_},
        "xor": {_WORDS: emit.xor},
        "lshift": {_WORDS: emit.shl},
        "rshift": {_WORDS: emit.lshr},
    }
    for name, emitters in arithmetic.items():
        _define_operator(getattr(operator, f"__{name}__"), emitters)
        _define_operator(getattr(operator, f"__i{name}__"), emitters)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        compare = emit.fcmp_unordered if symbol == "!=" else emit.fcmp_ordered  # as in Python, only != holds for NaN
        emitter = lambda builder, x, y, compare=compare, symbol=symbol: compare(builder, symbol, x, y)  # noqa: E731
        _define_operator(getattr(operator, name), {_FLOATS: emitter}, _MASK)
    for function, kind, unary in ((operator.neg, _FLOATS, emit.fneg), (operator.invert, _MASK, emit.not_)):
        type_callable(function)(lambda _, kind=kind: lambda x: kind if x == kind else None)
        lower_builtin(function, _Vector)(lambda _, builder, __, values, unary=unary: unary(builder, *values))


_define_operators()


def _primitive(result: Any, parameters: list[Any], emit: Callable[..., Any]) -> Any:
    """A function for compiled code, which `emit(builder, *arguments)` writes out in place."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            _spread(context, builder, value, given, kind)
            if isinstance(kind, _Vector)
            else context.cast(builder, value, given, kind)
            for value, given, kind in zip(values, signature.args, parameters, strict=True)
        ]
        value = emit(builder, *arguments)
        return context.get_dummy_value() if result is types.void else value

    typers = {
        1: lambda typing, x: (result(x), generate),
        2: lambda typing, x, y: (result(x, y), generate),
        3: lambda typing, x, y, z: (result(x, y, z), generate),
        4: lambda typing, x, y, z, w: (result(x, y, z, w), generate),
    }
    return intrinsic(typers[len(parameters)])


def _llvm(name: str, arity: int = 1) -> Any:
    return _primitive(_FLOATS, [_FLOATS] * arity, lambda builder, *x: _call(builder, f"llvm.{name}.v{WIDTH}f64", *x))


def _emit_store_kept(builder: Any, pointer: Any, index: Any, vector: Any, keep: Any) -> Any:
    """Store each piece, packed, where the kept lanes of the last one end. Without AVX-512 a piece is one lane.

    LLVM's portable ways won't do. `vector.compress` is miscompiled for Arm's SVE, and `masked.compressstore` takes a
    branch for each lane on AVX2 and NEON, and is microcoded on Zen 4.
    """
    piece_width = 8 if _AVX512 else 1
    bits = _as_integer(builder, keep)
    for first in range(0, WIDTH, piece_width):
        lanes = list(range(first, first + piece_width))
        piece = _shuffle(builder, vector, lanes)
        if _AVX512:
            piece = _call(builder, "llvm.x86.avx512.mask.compress.v8f64", piece, piece, _shuffle(builder, keep, lanes))
        builder.store(piece, _vector_at(builder, pointer, index, piece_width), align=8)
        kept = builder.and_(builder.lshr(bits, _INT(first)), _INT(2**piece_width - 1))
        index = builder.add(index, builder.ctpop(kept))
    return index


def _emit_lane_numbers(builder: Any, first: Any) -> Any:
    return builder.fadd(first, ir.Constant(first.type, [float(lane) for lane in range(WIDTH)]))


_POINTER, _INDEX = types.CPointer(types.float64), types.int64

fma = _llvm("fma", 3)
sqrt, floor, rint, fabs = map(_llvm, ("sqrt", "floor", "rint", "fabs"))
fmod = _primitive(_FLOATS, [_FLOATS, _FLOATS], ir.IRBuilder.frem)
spread = _primitive(_FLOATS, [_FLOATS], lambda builder, x: x)
lane_numbers = _primitive(_FLOATS, [_FLOATS], _emit_lane_numbers)
where = _primitive(_FLOATS, [_MASK, _FLOATS, _FLOATS], ir.IRBuilder.select)
any_of = _primitive(types.boolean, [_MASK], lambda b, mask: b.icmp_unsigned("!=", _as_integer(b, mask), _INT(0)))
count_of = _primitive(_INDEX, [_MASK], lambda builder, mask: builder.ctpop(_as_integer(builder, mask)))
bits_of = _primitive(_WORDS, [_FLOATS], lambda builder, x: builder.bitcast(x, ir.VectorType(_INT, WIDTH)))
from_bits = _primitive(_FLOATS, [_WORDS], lambda builder, x: builder.bitcast(x, ir.VectorType(_DOUBLE, WIDTH)))
words = _primitive(_WORDS, [_WORDS], lambda builder, x: x)

# Memory is reached through bare pointers, which cost no reference counting and one register each.
pointer_to = _primitive(_POINTER, [types.uintp], lambda builder, at: builder.inttoptr(at, _DOUBLE.as_pointer()))
offset = _primitive(_POINTER, [_POINTER, _INDEX], lambda builder, pointer, by: builder.gep(pointer, [by]))
load = _primitive(_FLOATS, [_POINTER, _INDEX], lambda b, pointer, at: b.load(_vector_at(b, pointer, at), align=8))
store = _primitive(
    types.void, [_POINTER, _INDEX, _FLOATS], lambda b, pointer, at, x: b.store(x, _vector_at(b, pointer, at), align=8)
)
# store_kept(pointer, at, x, keep) packs the kept lanes of x from `at` on, and returns where they end.
# It may overwrite all of the vector's worth of memory from `at` on.
store_kept = _primitive(_INDEX, [_POINTER, _INDEX, _FLOATS, _MASK], _emit_store_kept)
# A read that the optimiser can't move out of a loop, for a flag that another thread sets.
poll = _primitive(types.float64, [_POINTER], lambda builder, pointer: builder.load_atomic(pointer, "monotonic", 8))


class Operand(NamedTuple):
    """A value for each lane. With a `lane_mask` of 0, not -1, all lanes share the register's first vector."""

    start: Pointer
    lane_mask: int


@inline
def read(operand: Operand, lane: int) -> Vector:
    return load(operand.start, lane & operand.lane_mask)


@inline
def lesser(x: Vector, y: Vector) -> Vector:
    return where(x < y, x, y)


@inline
def greater(x: Vector, y: Vector) -> Vector:
    return where(x > y, x, y)
