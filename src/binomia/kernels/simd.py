"""Vectors of `WIDTH` lanes as values in Numba code.

`Vector`, `Words` (unsigned, 64 bits) and `Mask` take Python's operators, lane by lane, and a plain number beside one
stands for every lane. So do `Singles` and their bits, which are half the size and twice as quick. All are LLVM's
portable vectors, so no loop depends on the auto-vectoriser, none has a scalar remainder, and each lane's result is the
same on every processor.
"""

import functools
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
_AVX512, _AVX2 = "+avx512f" in _FEATURES, "+avx2" in _FEATURES
WIDTH = 32 if _AVX512 else 16 if _AVX2 else 8

# These types exist only inside Numba; the names are for readers.
Vector = Any
Singles = Any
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
_SINGLES, _SHORT_WORDS = _Vector(types.float32, ir.FloatType()), _Vector(types.uint32, _INT32)
_REALS, _UNSIGNED = (_FLOATS, _SINGLES), (_WORDS, _SHORT_WORDS)
_ALIKE = object()


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _cast(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    """A plain number that stands for a vector is spread over its lanes."""
    if isinstance(given, _Vector) or not isinstance(kind, _Vector):
        return context.cast(builder, value, given, kind)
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


def _define_operator(function: Any, by_kinds: dict[Any, Callable[..., Any]], result: Any = None) -> None:
    emitters = {kind: emitter for kinds, emitter in by_kinds.items() for kind in kinds}

    def kind_of(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Vector) else right

    def typer(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, _Vector)}
        return (result or kind_of(left, right)) if len(vectors) == 1 and vectors <= emitters.keys() else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = kind_of(*signature.args)
        operands = (_cast(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emitters[kind](builder, *operands)

    type_callable(function)(lambda _: typer)
    for pattern in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *pattern)(lower)


def _define_operators() -> None:
    emit = ir.IRBuilder
    arithmetic: dict[str, dict[Any, Any]] = {
        "add": {_REALS: emit.fadd, _UNSIGNED: emit.add},
        "sub": {_REALS: emit.fsub, _UNSIGNED: emit.sub},
        "mul": {_REALS: emit.fmul, _UNSIGNED: emit.mul},
        "truediv": {_REALS: emit.fdiv},
        "and": {(*_UNSIGNED, _MASK): emit.and_},
        "or": {(*_UNSIGNED, _MASK): emit.or_},
        "xor": {_UNSIGNED: emit.xor},
        "lshift": {_UNSIGNED: emit.shl},
        "rshift": {_UNSIGNED: emit.lshr},
    }
    for name, emitters in arithmetic.items():
        _define_operator(getattr(operator, f"__{name}__"), emitters)
        _define_operator(getattr(operator, f"__i{name}__"), emitters)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        reals = emit.fcmp_unordered if symbol == "!=" else emit.fcmp_ordered  # as in Python, only != holds for NaN
        emitters = {_REALS: _comparing(reals, symbol), _UNSIGNED: _comparing(emit.icmp_unsigned, symbol)}
        _define_operator(getattr(operator, name), emitters, _MASK)
    for function, kinds, unary in ((operator.neg, _REALS, emit.fneg), (operator.invert, [_MASK], emit.not_)):
        type_callable(function)(lambda _, kinds=kinds: lambda x: x if x in kinds else None)
        lower_builtin(function, _Vector)(lambda _, builder, __, values, unary=unary: unary(builder, *values))


def _comparing(compare: Callable[..., Any], symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: compare(builder, symbol, x, y)


_define_operators()


def _primitive(result: Any, parameters: list[Any], emit: Callable[..., Any]) -> Any:
    """A function for compiled code, which `emit(builder, *arguments)` writes out in place.

    Where a kind is `_ALIKE`, it is that of the vectors given there, or `Vector` if they are all plain numbers.
    """

    def typed(*given: Any) -> Any:
        alike = (x for x, kind in zip(given, parameters, strict=True) if kind is _ALIKE and isinstance(x, _Vector))
        shared = next(alike, _FLOATS)
        returned, *kinds = (shared if kind is _ALIKE else kind for kind in (result, *parameters))

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            value = emit(builder, *(_cast(context, builder, *each) for each in zip(values, given, kinds, strict=True)))
            return context.get_dummy_value() if result is types.void else value

        return returned(*given), generate

    typers = {
        1: lambda typing, x: typed(x),
        2: lambda typing, x, y: typed(x, y),
        3: lambda typing, x, y, z: typed(x, y, z),
        4: lambda typing, x, y, z, w: typed(x, y, z, w),
    }
    return intrinsic(typers[len(parameters)])


def _llvm(builder: Any, name: str, *arguments: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{WIDTH}{arguments[0].type.element.intrinsic_name}", *arguments)


def _lanewise(name: str, arity: int = 1) -> Any:
    return _primitive(_ALIKE, [_ALIKE] * arity, lambda builder, *x: _llvm(builder, name, *x))


def _conversion(result: _Vector, given: _Vector, convert: Callable[..., Any]) -> Any:
    return _primitive(result, [given], lambda builder, x: convert(builder, x, ir.VectorType(result.element, WIDTH)))


def _type_horner(typing: Any, x: Any, coefficients: Any) -> Any:
    """A polynomial, highest power first. It is written out, since LLVM won't unroll a loop over vectors this wide."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        scalars = cgutils.unpack_tuple(builder, values[1])
        terms = (_cast(context, builder, scalar, coefficients.dtype, x) for scalar in scalars)
        return functools.reduce(lambda total, term: _llvm(builder, "fma", total, values[0], term), terms)

    return x(x, coefficients), generate


def _emit_store_kept(builder: Any, pointer: Any, index: Any, vector: Any, keep: Any) -> Any:
    """Store each piece, packed, where the kept lanes of the last one end. Without AVX2 a piece is one lane.

    LLVM's portable ways won't do. `vector.compress` is miscompiled for Arm's SVE, and `masked.compressstore` takes a
    branch for each lane on AVX2 and NEON, and is microcoded on Zen 4.
    """
    piece_width = 8 if _AVX512 else 4 if _AVX2 else 1
    bits = _as_integer(builder, keep)
    for first in range(0, WIDTH, piece_width):
        lanes = list(range(first, first + piece_width))
        piece = _shuffle(builder, vector, lanes)
        kept = builder.and_(builder.lshr(bits, _INT(first)), _INT(2**piece_width - 1))
        if _AVX512:
            piece = _call(builder, "llvm.x86.avx512.mask.compress.v8f64", piece, piece, _shuffle(builder, keep, lanes))
        elif _AVX2:
            piece = _packed_by_table(builder, piece, kept)
        builder.store(piece, _vector_at(builder, pointer, index, piece_width), align=8)
        index = builder.add(index, builder.ctpop(kept))
    return index


def _packed_by_table(builder: Any, piece: Any, kept: Any) -> Any:
    """AVX2 moves halves of lanes, in an order that is looked up by the four bits of `kept`."""
    order_type = ir.VectorType(_INT32, 8)
    orders = [order_type(sorted(range(8), key=lambda half: not bits >> half // 2 & 1)) for bits in range(16)]
    table = builder.module.globals.get("packing_orders") or cgutils.global_constant(
        builder, "packing_orders", ir.ArrayType(order_type, 16)(orders)
    )
    order = builder.load(builder.gep(table, [_INT(0), kept]))
    return builder.bitcast(_call(builder, "llvm.x86.avx2.permd", builder.bitcast(piece, order_type), order), piece.type)


def _emit_halves(builder: Any, high: Any, low: Any) -> Any:
    high, low = (builder.bitcast(x, ir.VectorType(ir.IntType(16), 2 * WIDTH)) for x in (high, low))
    order = ir.VectorType(_INT32, 2 * WIDTH)([half + 2 * WIDTH * (half % 2) for half in range(2 * WIDTH)])
    return builder.bitcast(builder.shuffle_vector(low, high, order), ir.VectorType(_INT32, WIDTH))


def _emit_lane_numbers(builder: Any, first: Any) -> Any:
    return builder.fadd(first, ir.Constant(first.type, [float(lane) for lane in range(WIDTH)]))


_POINTER, _INDEX = types.CPointer(types.float64), types.int64

fma = _lanewise("fma", 3)
horner = intrinsic(_type_horner)
sqrt, floor, rint, fabs = map(_lanewise, ("sqrt", "floor", "rint", "fabs"))
fmod = _primitive(_FLOATS, [_FLOATS, _FLOATS], ir.IRBuilder.frem)
spread = _primitive(_FLOATS, [_FLOATS], lambda builder, x: x)
lane_numbers = _primitive(_FLOATS, [_FLOATS], _emit_lane_numbers)
where = _primitive(_ALIKE, [_MASK, _ALIKE, _ALIKE], ir.IRBuilder.select)
any_of = _primitive(types.boolean, [_MASK], lambda b, mask: b.icmp_unsigned("!=", _as_integer(b, mask), _INT(0)))
count_of = _primitive(_INDEX, [_MASK], lambda builder, mask: builder.ctpop(_as_integer(builder, mask)))
bits_of = _conversion(_WORDS, _FLOATS, ir.IRBuilder.bitcast)
from_bits = _conversion(_FLOATS, _WORDS, ir.IRBuilder.bitcast)
narrowed = _conversion(_SINGLES, _FLOATS, ir.IRBuilder.fptrunc)
from_short_words = _conversion(_FLOATS, _SHORT_WORDS, ir.IRBuilder.sitofp)
bits_of_singles = _conversion(_SHORT_WORDS, _SINGLES, ir.IRBuilder.bitcast)
singles_from_bits = _conversion(_SINGLES, _SHORT_WORDS, ir.IRBuilder.bitcast)
# halves(x, y) has the high 16 bits of x and the low 16 of y. It is one instruction, where masks would take two.
halves = _primitive(_SHORT_WORDS, [_SHORT_WORDS, _SHORT_WORDS], _emit_halves)
words = _primitive(_WORDS, [_WORDS], lambda builder, x: x)

# Memory is reached through bare pointers, which cost no reference counting and one register each.
pointer_to = _primitive(_POINTER, [types.uintp], lambda builder, at: builder.inttoptr(at, _DOUBLE.as_pointer()))
offset = _primitive(_POINTER, [_POINTER, _INDEX], lambda builder, pointer, by: builder.gep(pointer, [by]))
as_integers = _primitive(types.CPointer(_INDEX), [_POINTER], lambda b, pointer: b.bitcast(pointer, _INT.as_pointer()))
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
