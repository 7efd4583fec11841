"""What holds for every model, tried on random ones."""

from dataclasses import replace

import numpy as np
import pytest
from goodness import Z_LIMIT
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import NAMES, models, net_moves

import binomia as bn
from binomia.engine import evaluation, passes
from binomia.engine.assembler import assemble
from binomia.engine.building import build
from binomia.engine.outcomes import with_outcomes
from binomia.engine.process import Process
from binomia.models import graph
from binomia.simulation.trajectories import Kept

STEPS, RUNS = 30, 150
STREAMS = np.arange(RUNS, dtype=np.uint64)


@settings(max_examples=120)
@given(models())
def test_people_are_conserved_and_never_negative(example):
    model, _ = example
    result = bn.simulate(model, until=STEPS, runs=RUNS, every=4, rng=1)
    assert result.to_dataarray().min() >= 0
    for name in NAMES:
        net = net_moves(model, result, name)
        assert (np.diff(result[name], axis=1) == net[:, 1:]).all()


def reporting(built, outcome):
    """The process that reports an outcome or, without one, the trajectories."""
    if outcome:
        process = with_outcomes(built, [outcome])
        return process.reporting(process.outputs[:1])
    return Kept(passes.with_tallies(built), None).process


def one_draw_at_a_time(model):
    """A sampler that hands each draw's arguments to the kernel, with the random numbers that belong to it."""
    programs = {}

    def sampler(node, step, arguments):
        inputs = {f"x{k}": np.moveaxis(argument, -1, 0) for k, argument in enumerate(arguments)}
        if node not in programs:
            given = [graph.per_run(name, node.shape) for name in inputs]
            alone = graph.Node("draw", given, shape=node.shape, varies=node.varies, detail=node.detail)
            programs[node] = assemble(Process(model).reporting([alone]))
        return programs[node].run(5, STREAMS, inputs, [step], first_step=step).reshape(*node.shape, RUNS)

    return sampler


@settings(max_examples=50)
@given(models(), st.sampled_from([None, None, "total", "peak_time"]))
def test_the_kernel_computes_what_numpy_does(example, outcome):
    model, _ = example
    process, stops = reporting(build(model), outcome), [0, 7, 14, 22]
    expected = evaluation.run(process, RUNS, stops, one_draw_at_a_time(model))
    np.testing.assert_allclose(assemble(process).run(5, STREAMS, {}, stops), expected, rtol=1e-13)


def test_the_kernel_and_numpy_draw_from_one_law():
    """Each of 27 means is compared at a false-alarm rate of 1e-5; 3% more transmission is told apart."""

    def worst_z(model):
        process = reporting(build(model), None)
        ours = assemble(process).run(1, np.arange(3000, dtype=np.uint64), {}, [80])[:, 0]
        differences = ours - slow
        return (abs(differences.mean(axis=1)) / (differences.std(axis=1) + 1e-9)).max() * 3000**0.5

    model = bn.Model.load("age-seir").replace(vaccine_start=5)
    slow = evaluation.run(reporting(build(model), None), 3000, [80], np.random.default_rng(1))[:, 0]
    assert worst_z(model) < Z_LIMIT < worst_z(model.replace(transmission=0.0309))


@settings(max_examples=150)
@given(models(), st.sampled_from([[STEPS], range(STEPS + 1), [0, 7, 14, 21, 28, 30]]))
def test_blocks_and_retirement_change_nothing(example, stops):
    model, _ = example
    built = build(model)
    for chosen in (None, *model.outcomes):
        program = assemble(reporting(built, chosen))
        never_retiring = replace(program, code=program.code._replace(finished=-1))
        expected = never_retiring.run(5, STREAMS, {}, stops)
        for block in (None, 7):
            np.testing.assert_array_equal(program.run(5, STREAMS, {}, stops, block=block), expected)


@pytest.mark.filterwarnings("ignore:.*still going")
@settings(max_examples=80)
@given(models())
def test_outcomes_agree_with_the_whole_runs(example):
    model, argument = example
    runs = bn.simulate(model, until=STEPS, runs=RUNS, rng=2)
    totals = {name: v.sum(set(v.dims) - {"run", "time"}).values for name, v in runs.items()}
    t = np.broadcast_to(np.arange(STEPS + 1.0), (RUNS, STEPS + 1))
    x = eval(argument, totals | {"t": t}).astype(float)
    when = np.where(x != 0, t, np.nan)
    expected = {
        "final": x[:, -1],
        "total": x.cumsum(axis=1)[:, -1],
        "peak": x.max(axis=1),
        "peak_time": x.argmax(axis=1),
        "first": np.fmin.reduce(when, axis=1),
        "last": np.fmax.reduce(when, axis=1),
    }
    outcomes = bn.scenarios(model, {"same": {}}, until=STEPS, runs=RUNS, rng=2)
    for name, values in expected.items():
        np.testing.assert_array_equal(outcomes[name][0], values, err_msg=name)


@pytest.mark.filterwarnings("ignore:.*still going")
def test_an_outcome_can_be_a_flow_that_takes_everyone():
    keys = bn.Model.load("reed-frost").to_dict() | {"outcomes": {"y": "final(recovery)"}}
    runs, outcomes = (
        bn.simulate(bn.Model(**keys), until=3, rng=1),
        bn.scenarios(bn.Model(**keys), {"x": {}}, until=3, rng=1),
    )
    assert (outcomes["y"][0].values == runs["I"].sel(time=2).values).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("final(A)", 40),
        ("final(A['y'])", 30),
        ("final(A / sum(N))", 0.4),
        ("final(w * A)", 320),
        ("final(100 - A)", 60),
        ("last(A > 35)", 2),
        ("final(share)", 1),
        ("final(sum(A / w))", 8),
    ],
)
def test_outcomes_add_up_groups(text, expected):
    model = bn.Model(
        groups=["x", "y"],
        parameters={"N": [50, 50], "w": [2, 10]},
        compartments={"A": [10, 30]},
        definitions={"share": "A / A"},
        outcomes={"y": text},
    )
    assert bn.sweep(model, {}, until=2, runs=1)["y"][0] == expected


def test_the_reference_model_does_retire_its_runs():
    model = bn.Model.load("sir")
    program = assemble(with_outcomes(build(model), model.outcomes))
    streams = np.arange(3000, dtype=np.uint64)
    assert (program.run(1, streams, {}, [10**9]) == program.run(1, streams, {}, [1000])).all()


@pytest.mark.filterwarnings("ignore:.*still going")
@pytest.mark.parametrize("count", ["piecewise(t, [2], [10, 0])", "piecewise(t, [end], [10, 0])", "10 * (t < 2)"])
def test_a_schedule_that_has_run_out_leaves_nothing_running(count):
    model = bn.Model(parameters={"end": 2}, compartments={"A": 0}, flows={"x": {"to": "A", "count": count}})
    for until, running in ((1, 1), (2, 0), (10**9, 0)):
        assert bn.sweep(model, {"end": [2]}, until=until, runs=1)["still_running"].item() == running


@pytest.mark.parametrize("stops", [[70], [8, 9, 16, 33, 70]])
@pytest.mark.parametrize("name", ["sir", "age-seir"])
def test_sorting_lanes_by_their_draws_changes_nothing(name, stops):
    program, streams = assemble(reporting(build(bn.Model.load(name)), None)), np.arange(1001, dtype=np.uint64)
    never_moving = replace(program, code=program.code._replace(finished=-1))
    np.testing.assert_array_equal(program.run(5, streams, {}, stops), never_moving.run(5, streams, {}, stops))
