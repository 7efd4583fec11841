"""Copies of code that LLVM won't make by itself: one for each case of a choice, or for each turn of a loop."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic


def specialised(cases: Iterable[int]) -> Callable[[Callable[..., None]], Callable[[int, tuple[Any, ...]], None]]:
    """From an inline function(case, *arguments) to f(case, arguments), which jumps to a copy made for that case.

    LLVM lifts a few branches out of a loop by itself, but not dozens.
    """

    def decorate(function: Callable[..., None]) -> Any:
        def typer(typing: Any, case: Any, arguments: Any) -> Any:
            kind = numba.typeof(function)
            inner = typing.resolve_function_type(kind, (numba.int64, *arguments), {})

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                call, end = context.get_function(kind, inner), builder.append_basic_block()
                given = cgutils.unpack_tuple(builder, values[1])
                switch = builder.switch(values[0], end)
                for each in map(values[0].type, map(int, cases)):
                    switch.add_case(each, block := builder.append_basic_block())
                    builder.position_at_end(block)
                    call(builder, [each, *given])
                    builder.branch(end)
                builder.position_at_end(end)
                return context.get_dummy_value()

            return numba.void(numba.int64, arguments), generate

        return intrinsic(typer)

    return decorate


def unrolled(times: int) -> Callable[[Callable[[Any], Any]], Callable[[Any], Any]]:
    """From an inline function that takes a state to the next, to one that applies it so many times, with no loop."""

    def decorate(function: Callable[[Any], Any]) -> Any:
        def typer(typing: Any, state: Any) -> Any:
            kind = numba.typeof(function)
            inner = typing.resolve_function_type(kind, (state,), {})

            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                call = context.get_function(kind, inner)
                return functools.reduce(lambda value, _: call(builder, [value]), range(times), values[0])

            return state(state), generate

        return intrinsic(typer)

    return decorate
