"""Reaching the kernel's operations directly, with a value for each lane."""

import numpy as np

import binomia as bn
from binomia.engine.assembler import assemble
from binomia.engine.process import Process
from binomia.kernels.streams import key_from
from binomia.models import graph
from binomia.models.draws import Chance

ANY_MODEL = bn.Model(compartments={"S": 1})


def in_kernel(build, *arrays, lanes=None, seed=0):
    """The value of the graph `build(*nodes)`, where each node takes an array's values."""
    inputs = {f"x{k}": array for k, array in enumerate(arrays)}
    program = assemble(Process(ANY_MODEL).reporting([build(*map(graph.per_run, inputs))]))
    streams = np.arange(lanes or np.broadcast(*arrays).size, dtype=np.uint64)
    return program.run(key_from(seed), streams, inputs, [0])[0, 0]


def binomials(n, p, *, size=None, seed=0, uniforms=None):
    def build(n, p, given):
        chance = Chance.from_hazard(-graph.apply("log1p", -p))
        return graph.Node(
            "sample", [n, *chance, graph.uniforms(0, ()) if uniforms is None else given], detail=("binomial", 0)
        )

    return in_kernel(build, n, p, 0 if uniforms is None else uniforms, lanes=size, seed=seed)
