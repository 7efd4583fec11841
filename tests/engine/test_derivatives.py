"""Slopes against mpmath and against differences, and numbers fed to each lane."""

import mpmath as mp
import numpy as np
import pytest

import binomia as bn
from binomia.engine import evaluation
from binomia.engine.assembler import assemble
from binomia.engine.derivatives import jacobian
from binomia.engine.process import Process, Variable, variable
from binomia.models import graph
from binomia.models.draws import FAMILIES
from binomia.models.graph import TRUTHS, ZERO, apply, where
from binomia.models.observations import log_binomial
from binomia.models.operators import OPERATORS

FLAT = {*TRUTHS, "round", "floor"}
MEANINGS = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "mod": lambda x, y: x - y * mp.floor(x / y),
    "negate": lambda x: -x,
    "abs": abs,
    "min": min,
    "max": max,
    "where": lambda condition, x, y: x if condition else y,
    "stirling_error": lambda x: mp.loggamma(x + 1) - (x + 0.5) * mp.log(x) + x,
    "erfcx": lambda x: mp.exp(x * x) * mp.erfc(abs(x)),
    **{name: getattr(mp, name) for name in ("power", "exp", "log", "sqrt", "sin", "cos", "expm1", "log1p")},
}
NEEDS_POSITIVE = {"power", "log", "sqrt", "log1p", "stirling_error"}


def dense(roots, leaves, given):
    """matrix[row, column, lane]."""
    slopes, sizes = jacobian(roots, leaves), [sum(graph.places(x).size for x in each) for each in (roots, leaves)]
    matrix = np.zeros((*sizes, len(given[leaves[0].detail])))
    for place, values in zip(slopes, evaluation.evaluate(list(slopes.values()), given), strict=True):
        matrix[place] = values
    return matrix


@pytest.mark.parametrize("op", sorted(OPERATORS.keys() - {"matmul"}))
def test_each_operator_has_the_slopes_that_mpmath_finds(op):
    rng, names = np.random.default_rng(1), "xyz"[: OPERATORS[op].arity]
    points = np.exp(rng.uniform(-4, 3, (len(names), 12))) * rng.choice([-1, 1], (len(names), 12))
    points[0] = abs(points[0]) if op in NEEDS_POSITIVE else points[0]
    leaves = [variable(name) for name in names]
    found = dense([apply(op, *leaves)], leaves, dict(zip(names, points, strict=True)))[0]
    if op in FLAT:
        assert not found.any()
        return
    with mp.workdps(40):
        orders = np.eye(len(names), dtype=int).tolist()
        expected = [[float(mp.diff(MEANINGS[op], point.tolist(), order)) for point in points.T] for order in orders]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-7 if op == "stirling_error" else 1e-13)


def test_slopes_pass_through_groups_matrices_twins_and_densities():
    rng, x, y = np.random.default_rng(1), variable("x", (2, 3)), variable("y", (1, 3))
    mixed = graph.along(x * y, 1, rng.random((3, 3))) + graph.shifted(x, 0) * graph.add_up(y)
    roots = [
        graph.join([mixed, graph.add_up(x * x, [0])]),
        x,
        log_binomial(graph.constant(1), y + 1, x / 4, 1 - x / 4),
        FAMILIES["binomial"].twin(y - 1, x * 9, y, y),
        *(FAMILIES[name].twin(y - 1, x, y) for name in ("normal", "lognormal", "gamma", "uniform")),
    ]

    def given(flat):
        return {"x": flat[:, :6], "y": flat[:, 6:]}

    def values(flat):
        return np.concatenate([each.reshape(-1, len(flat)) for each in evaluation.evaluate(roots, given(flat))])

    point, nudges = rng.uniform(0.2, 2, (1, 9)), 1e-5 * np.eye(9)
    differences = (values(point + nudges) - values(point - nudges)) / 2e-5
    np.testing.assert_allclose(dense(roots, [x, y], given(point))[..., 0], differences, rtol=1e-6, atol=1e-6)


def test_a_branch_that_is_not_taken_and_an_empty_group_leave_the_slopes_finite():
    x = variable("x")
    roots = [where(apply("greater", x, 0), apply("log", x), x * 3), x / x, apply("sqrt", x), apply("power", x, 1.5)]
    assert dense(roots, [x], {"x": np.zeros(1)}).ravel().tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize(("lanes", "repeats", "block"), [(5, 1, None), (200, 1, 64), (288, 32, 64), (288, 96, 128)])
def test_each_lane_is_fed_its_own_numbers_at_each_step(lanes, repeats, block):
    total, fed = variable("total", (3,)), graph.feed(3)
    process = Process(bn.Model.load("sir")).carrying([Variable(total, ZERO, total + fed)]).reporting([total, fed])
    feed, stops = np.random.default_rng(1).random((6, 3, 288 // repeats)), [0, 2, 5]
    by_lane = feed.repeat(repeats, axis=2)[..., :lanes]
    expected = np.stack([np.r_[by_lane[:stop].sum(axis=0), by_lane[stop]] for stop in stops], axis=1)
    streams, options = np.zeros(lanes, np.uint64), {"feed": feed, "repeats": repeats, "block": block}
    np.testing.assert_array_equal(assemble(process).run(0, streams, {}, stops, **options), expected)
    np.testing.assert_array_equal(evaluation.run(process, lanes, stops, None, feed=by_lane), expected)


def test_a_sum_or_a_lookup_whose_operand_a_pass_has_fixed_is_right_in_every_lane():
    x, streams = graph.per_run("x", (2,)), np.zeros(200, np.uint64)
    table = graph.tabulated(graph.take(x, 0), np.array([1.0]), np.array([5.0, 7]))
    process = Process(bn.Model.load("sir")).reporting([graph.add_up(x), table])
    assemble(process).run(0, streams, {"x": np.zeros((200, 2))}, [0])  # which leaves other values in the registers
    fixed = process.rewritten(lambda old, node: graph.constant([2, 3]) if old is x else node)
    assert (assemble(fixed).run(0, streams, {}, [0])[:, 0].T == [5, 7]).all()
