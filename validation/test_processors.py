"""The kernels on Arm, emulated by qemu, and with faults like those that compilers have had."""

import os
import runpy
import shutil
from pathlib import Path

import pytest

HELPERS = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "fingerprints.py"))
fingerprints, output_of, REPORT = HELPERS["fingerprints"], HELPERS["output_of"], HELPERS["REPORT"]

# qemu shows its guest the host's /proc/cpuinfo, so Numba must be told what to compile for: Graviton 2, and Graviton 3.
ARM = {
    "NEON": ("neoverse-n1", "neoverse-n1", "+neon"),
    "SVE": ("max,sve256=on,pauth=off", "neoverse-v1", "+neon,+sve"),
}
OTHER_KERNELS = """
import binomia as bn
from binomia.filtering.resampling import resamples_rightly, resampling
assert resamples_rightly(resampling)
bn.final_size("sir"), bn.final_size("sir", until=2)
"""


@pytest.mark.parametrize(("emulated", "name", "features"), ARM.values(), ids=ARM)
def test_the_same_bits_on_arm(emulated, name, features, tmp_path):
    qemu, python = shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static"), os.getenv("BINOMIA_ARM_PYTHON")
    if not qemu:
        pytest.skip("qemu-aarch64 isn't installed; Debian has it in qemu-user")
    if not python:
        pytest.skip("BINOMIA_ARM_PYTHON doesn't name a Python for aarch64; docs/architecture.md shows how to make one")
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert output_of(REPORT + OTHER_KERNELS, [qemu, "-cpu", emulated, python], **settings) == [8, fingerprints()]


@pytest.mark.parametrize("module", ["kernels.binomial", "engine.packing"], ids=["rejection", "retiring"])
def test_a_kernel_that_packs_lanes_wrongly_is_refused(module, tmp_path):
    script = f"""
import json, binomia as bn, binomia.{module} as module
from binomia.kernels import jit, simd

@jit.inline
def count_without_packing(pointer, at, x, keep):
    simd.store(pointer, at, x)
    return at + simd.count_of(keep)

module.store_kept = count_without_packing
try:
    bn.simulate("sir", runs=1)
except jit.KernelError as error:
    print(json.dumps(str(error)))
"""
    assert "the simulation kernel gave a wrong answer" in output_of(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert not list(tmp_path.rglob("*.nbc"))
