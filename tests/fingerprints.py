"""Digests of seeded runs, to compare between processors."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import binomia as bn

SIR = bn.Model.load("sir")
MODELS = {"inversion": SIR, "rejection": SIR.replace(S=10**6, a=1.5e-6), "groups": bn.Model.load("age-seir")}
REPORT = """
import json, fingerprints
from binomia.kernels.simd import WIDTH
print(json.dumps([WIDTH, fingerprints.fingerprints()]))
"""


def fingerprints():
    runs = {name: bn.simulate(model, until=60, runs=203, rng=1) for name, model in MODELS.items()}
    return {
        name: hashlib.sha256(b"".join(values.to_numpy().tobytes() for values in result.values())).hexdigest()
        for name, result in runs.items()
    }


def output_of(script=REPORT, python=(sys.executable,), **environment):
    """What `script` prints, as JSON, in a process that can import this binomia and this module."""
    path = os.pathsep.join([str(Path(bn.__file__).parents[1]), str(Path(__file__).parent)])
    done = subprocess.run(
        [*python, "-c", script],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
