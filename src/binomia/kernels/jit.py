"""How kernels are compiled and checked. Every Numba option is set here.

Fast-math stays off: it would let a loop's vector body and its remainder round differently, and hide NaNs.
"""

import contextlib
import functools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event

from binomia.kernels.cache import KernelCache

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"nogil": True, "error_model": "numpy"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_loading = threading.RLock()  # a kernel's check calls the kernel


class KernelError(OSError):
    """A kernel can't run here. The fault lies with the environment, and not with the input."""


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A small function that only compiled code calls, merged into its caller so that the loop there can vectorise."""
    return numba.njit(forceinline=True, **_OPTIONS, **_NO_WRAPPERS)(function)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A function that only compiled code calls."""
    return numba.njit(**_OPTIONS, **_NO_WRAPPERS)(function)


def kernel(signature: Any, *, check: Callable[[Any], bool]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A function that Python calls. It has one signature, and is compiled on first use, once per installation.

    Compilers have faults, so each process first runs `check(kernel)`, which tries it on a small problem and says
    whether it gave the known answer.
    """
    return lambda function: functools.wraps(function)(_Kernel(function, signature, check))


class _Kernel:
    def __init__(self, function: Callable[..., Any], signature: Any, check: Callable[[Any], bool]) -> None:
        self._function, self._signature, self._check = function, signature, check
        self._name = function.__name__.strip("_").replace("_", " ")
        self._compiled: Any = None
        self._wrong = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _loading:
            if self._compiled is None and not self._wrong:
                self._prepare()
        if self._wrong:
            raise KernelError(
                f"the {self._name} kernel gave a wrong answer to its self-check, so it won't be used. Numba "
                f"{numba.__version__} seems to miscompile it for this processor; please report this. Meanwhile, set "
                "NUMBA_CPU_NAME=generic in the environment, or try another version of Numba"
            )
        return self._compiled(*args, **kwargs)

    def _prepare(self) -> None:
        dispatcher = _load_or_compile(self._function, self._signature, self._name)
        self._compiled = dispatcher  # for the check alone: other threads are waiting at the lock
        try:
            self._wrong = not self._check(self)
        except ArithmeticError:
            self._wrong = True
        finally:
            self._compiled = None  # a check that is interrupted must be made again
        if not self._wrong:
            self._compiled = dispatcher
            if isinstance(dispatcher._cache, KernelCache):
                dispatcher._cache.keep()


def _load_or_compile(function: Callable[..., Any], signature: Any, name: str) -> Any:
    if numba.config.DISABLE_JIT:
        raise KernelError(
            f"the {name} kernel is written in vector instructions, which can't run uncompiled; unset NUMBA_DISABLE_JIT"
        )
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = KernelCache(function)
        how_often = "once for this installation"
    except RuntimeError:
        how_often = "as every run must until NUMBA_CACHE_DIR names a folder that can be written"

    def announce(started: Any) -> None:
        if started.data["dispatcher"] is dispatcher:
            print(f"binomia: compiling the {name} kernel, {how_often}...", file=sys.stderr)

    with event.install_listener("numba:compile", _OnStart(announce)), _interrupting_between_passes():
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@contextlib.contextmanager
def _interrupting_between_passes() -> Iterator[None]:
    """Hold Ctrl-C until the compiler's next pass. Raised within one of LLVM's callbacks, it would be lost."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    pressed = threading.Event()

    def interrupt_if_pressed(_: object = None) -> None:
        if pressed.is_set() and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        with event.install_listener("numba:run_pass", _OnStart(interrupt_if_pressed)):
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt_if_pressed()


class _OnStart(event.Listener):  # type: ignore[misc]
    def __init__(self, react: Callable[[Any], None]) -> None:
        self._react = react

    def on_start(self, started: Any) -> None:
        self._react(started)

    def on_end(self, ended: Any) -> None:
        pass
