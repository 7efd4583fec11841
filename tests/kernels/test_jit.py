"""Compiling, checking and caching, shown on a kernel that compiles in an instant."""

import importlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numba
import pytest

from binomia.kernels.jit import KernelError

SOURCE = """
from binomia.kernels.jit import kernel

@kernel("i8(i8)", check=lambda _: verdict(triple(2) == 6))
def triple(x):
    return 3 * x

verdict = bool
"""
NOTICE = "compiling the triple kernel"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "toy.py").write_text(SOURCE)
    yield path
    sys.modules.pop("toy", None)


def fresh(verdict=bool):
    """The kernel as a new process finds it."""
    sys.modules.pop("toy", None)
    toy = importlib.import_module("toy")
    toy.verdict = verdict
    return toy.triple


def entries(source):
    return sorted(source.parent.glob("__pycache__/*.nbc"))


def python(*arguments, **environment):
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, env=os.environ | paths | environment, capture_output=True, text=True, check=False)


@pytest.fixture
def compiles(source, capsys):
    def run():
        assert fresh()(5) == 15
        return NOTICE in capsys.readouterr().err

    return run


DAMAGE = {
    "emptied": lambda stored: b"",
    "cut short": lambda stored: stored[: len(stored) // 2],
    "zeroed": lambda stored: bytes(len(stored)),
    "machine code overwritten": lambda stored: stored[:600] + b"\xcc" * 200 + stored[800:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_replaced(source, compiles, damage):
    assert compiles()
    (entry,) = entries(source)
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles()
    assert not compiles()


def test_an_entry_that_can_be_neither_read_nor_replaced(source, compiles):
    assert compiles()
    (entry,) = entries(source)
    entry.unlink()
    entry.mkdir()
    assert compiles()
    assert not list(entry.parent.glob("*.tmp"))


def test_a_full_cache_costs_only_a_compile(source, compiles):
    done = python("-c", "from resource import *; setrlimit(RLIMIT_FSIZE, (99, 99)); import toy; print(toy.triple(5))")
    assert done.stdout == "15\n"
    assert "can't keep the kernel" in done.stderr
    assert not list(source.parent.glob("__pycache__/*"))
    assert compiles()


def test_unlike_processors_never_get_each_others_code(source, compiles):
    assert NOTICE in python("-c", "import toy; toy.triple(5)", NUMBA_CPU_NAME="generic").stderr
    (theirs,) = entries(source)
    assert compiles()
    (ours,) = set(entries(source)) - {theirs}
    theirs.replace(ours)
    assert compiles()


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("verdict", [lambda _: False, lambda _: 1 / 0], ids=["wrong", "raises"])
def test_a_kernel_that_fails_its_check_is_neither_used_nor_kept(source, capsys, cached, verdict):
    if cached:
        fresh()(5)
    triple = fresh(verdict)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(triple, x) for x in range(8)]
    for call in calls:
        with pytest.raises(KernelError, match=r"the triple kernel gave a wrong answer.*NUMBA_CPU_NAME=generic"):
            call.result()
    assert capsys.readouterr().err.count(NOTICE) == 1
    assert len(entries(source)) == cached


@pytest.mark.usefixtures("source")
def test_a_check_is_made_once_unless_it_is_interrupted():
    verdict = Mock(side_effect=[KeyboardInterrupt, True])
    triple = fresh(verdict)
    with pytest.raises(KeyboardInterrupt):
        triple(5)
    assert (triple(5), triple(6), verdict.call_count) == (15, 18, 2)


@pytest.mark.parametrize("command", ["simulate", "size"])
def test_with_the_compiler_disabled_one_message_says_why(command):
    done = python("-m", "binomia", command, "sir", NUMBA_DISABLE_JIT="1")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "unset NUMBA_DISABLE_JIT" in done.stderr
