import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from goodness import FALSE_ALARM, Z_LIMIT, pvalue_against
from scipy import stats

import binomia as bn
from binomia.engine.building import build
from binomia.simulation.ensemble import Ensemble

AGES, DOSES = ["young", "old"], ["none", "one", "two"]
GROUPS = {"age": AGES, "dose": DOSES}
X = xr.DataArray([[1.0, 2, 3], [40, 50, 60]], GROUPS)
BY_AGE, BY_DOSE = np.array([[10.0, 5], [2, 8]]), np.arange(9.0).reshape(3, 3) ** 2
MATRICES = {"A": {"over": ["age", "age"], "values": BY_AGE}, "D": {"over": ["dose", "dose"], "values": BY_DOSE}}


def value_of(expression, groups=GROUPS, **parameters):
    model = bn.Model(groups=groups, parameters=parameters, compartments={"I": X}, definitions={"y": expression})
    assert bn.Model(**model.to_dict()) == model
    return bn.simulate(model, until=0, runs=1, keep="y")["y"][0, 0]


@pytest.mark.parametrize(
    "given",
    [
        {"over": ["age", "dose"], "values": X.values.tolist()},
        {"over": ["dose", "age"], "values": X.values.T},
        {"old": {"two": 60, "none": 40, "one": 50}, "young": {"none": 1, "one": 2, "two": "1 + 2"}},
        X.to_pandas().to_dict(),
        X.to_pandas(),
        X.to_pandas().T.iloc[::-1].rename_axis(index=None, columns=None),
        X.to_series().iloc[::-1],
        X.T[::-1],
        X.T.drop_vars(["age", "dose"]),
        {"over": ["age", "dose"], "values": X.to_pandas().iloc[::-1]},
    ],
    ids=range(10),
)
def test_every_way_to_give_a_labelled_value(given):
    model = bn.Model(
        groups=GROUPS,
        parameters={"p": given, "q": {"over": ["age", "dose"], "values": np.zeros((2, 3))}},
        compartments={"A": given, "B": {"initial": given, "stages": 2}, "C": 0},
        definitions={"d": given, "both": "(p + q) / 2"},
        states={"s": {"initial": given, "next": given}},
        flows={"f": {"to": "C", "count": given}},
    ).replace(q=given)
    end = bn.simulate(model, until=1, runs=1, keep=["A", "B", "C", "d", "both", "s"])
    for variable in end.isel(run=0, time=1, drop=True).values():
        assert variable.equals(X)


def test_labels_that_are_numbers_or_shared():
    groups = GROUPS | {"strain": ["1", "2"], "home": ["1", "2", "old"]}
    assert value_of("p", groups, p={2: 20, 1: 10}).values.tolist() == [10, 20]
    assert value_of("p['home=old']", groups, p=pd.Series([7, 8, 9], ["old", 1, 2])) == 7
    with pytest.raises(bn.InputError, match="write 'age=old'"):
        value_of("I['old']", groups)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(I)", X.sum()),
        ("sum(I, 'dose')", X.sum("dose")),
        ("sum(I, 'age')", X.sum("age")),
        ("sum(I, 'age', 'dose')", X.sum()),
        ("mean(I)", X.mean()),
        ("mean(I, 'dose')", X.mean("dose")),
        ("mean(w)", xr.DataArray(2.0)),
        ("mean(plain) + sum(plain) + plain[1] + mean([1, 3])", xr.DataArray(2.5 + 10 + 2 + 2)),
        ("I / sum(I, 'dose')", X / X.sum("dose")),
        ("I['old']", X.sel(age="old")),
        ("I['two']", X.sel(dose="two")),
        ("I['two']['young']", X.sel(dose="two", age="young")),
        ("w * sum(I, 'dose')", X.sum("dose") * X.sel(age="young", drop=True)),
        ("A @ I", X.copy(data=BY_AGE @ X.values)),
        ("I @ A", X.copy(data=BY_AGE.T @ X.values)),
        ("D @ I", X.copy(data=X.values @ BY_DOSE.T)),
        ("A @ (D @ I)", X.copy(data=BY_AGE @ X.values @ BY_DOSE.T)),
        ("A @ A @ I", X.copy(data=BY_AGE @ BY_AGE @ X.values)),
        ("(2 * D + 1) @ I", X.copy(data=X.values @ (2 * BY_DOSE + 1).T)),
        ("(D ^ (t + 2)) @ I", X.copy(data=X.values @ (BY_DOSE**2).T)),
        ("I @ (D ^ (t + 2))", X.copy(data=X.values @ BY_DOSE**2)),
        ("piecewise(t, [5], [D, 0]) @ I", X.copy(data=X.values @ BY_DOSE.T)),
        ("A @ sum(I, 'dose')", X.sum("dose").copy(data=BY_AGE @ X.values.sum(1))),
        ("A['old']", xr.DataArray(BY_AGE[1], {"age": AGES})),
        ("sum(D)", xr.DataArray(BY_DOSE.sum(0), {"dose": DOSES})),
        ("plain[w]", xr.DataArray([2.0, 3, 4], {"dose": DOSES})),
    ],
)
def test_values_broadcast_by_name(expression, expected):
    found = value_of(expression, w={"none": 1, "one": 2, "two": 3}, plain=[1, 2, 3, 4], **MATRICES)
    assert found.dims == expected.dims
    np.testing.assert_allclose(found, expected)


def test_a_dimension_may_have_one_label():
    groups = GROUPS | {"town": ["here"]}
    found = value_of("T @ I", groups, T={"over": ["town", "town"], "values": [[3]]})
    np.testing.assert_array_equal(found.squeeze(), 3 * X)


@pytest.mark.parametrize(
    ("expression", "given", "message"),
    [
        ("p * I", [1, 2], "definition 'y': parameter 'p' doesn't say which of age, dose"),
        ("p", {"young": 1, "odl": 2}, "parameter 'p': .*did you mean 'old'"),
        ("p", {"yong": 1, "odl": 2}, "parameter 'p': .*did you mean 'young'"),
        ("p", {"none": 1, "one": 2}, "parameter 'p': it has no entry for 'two'"),
        ("p", {"over": ["agee"], "values": [1, 2]}, "parameter 'p': .*did you mean 'age'"),
        ("p", {"over": ["age"], "values": [1, 2, 3]}, r"parameter 'p': .*\(3,\), but .* needs \(2,\)"),
        ("p", {"over": ["age"], "alpha": [1, 2, 3], "beta": 1}, r"parameter 'p': .*\(3,\), but .* needs \(2,\)"),
        ("p", {"over": ["age"], "value": [1, 2]}, "parameter 'p': .*not 'value'"),
        ("p", pd.Series([1, 2], ["a", "b"]), "parameter 'p': its labels"),
        ("p * I", MATRICES["A"], "definition 'y': 'p' is a matrix, whose dimensions clash"),
        ("p @ sum(I, 'age')", MATRICES["A"], "definition 'y': the matrix acts along age"),
        ("sum(I, 'does')", 1, "definition 'y': .*did you mean 'dose'"),
        ("I['odl']", 1, "definition 'y': .*did you mean 'old'"),
    ],
)
def test_one_error_names_the_key_and_the_cause(expression, given, message):
    with pytest.raises(bn.InputError, match=message):
        value_of(expression, p=given)


def test_a_matrix_whose_entries_are_drawn():
    model = bn.Model(
        groups=GROUPS,
        parameters=MATRICES | {"w": {"over": ["dose"], "alpha": [1, 2, 3], "beta": [1, 1, 1]}},
        priors={"D": "lognormal(0, 1)"},
        compartments={"I": X},
        definitions={"y": "w * D @ I", "z": "I @ D"},
    ).replace(w=bn.Beta([3, 2, 1], 1))
    process = build(model, model.unknowns)
    scope, out = process.scope(), np.empty((12, 1, 5))
    inputs = {"D": np.random.default_rng(1).random((5, 3, 3))}
    drawn = Ensemble(process.reporting(map(scope.value, model.definitions.values())), [0], 1).fill(out, 1, inputs)
    y, z = out[:, 0].T.reshape(5, 2, 2, 3).swapaxes(0, 1)
    np.testing.assert_allclose(y, drawn["w"][:, None] * (X.values @ inputs["D"].swapaxes(1, 2)))
    np.testing.assert_allclose(z, X.values @ inputs["D"])


PROTECTION, UPTAKE = dict(zip(DOSES, [0, 0.5, 0.9], strict=True)), {"young": 0.02, "old": 0.08}


def by_hand():
    cells, flows = list(itertools.product(AGES, DOSES)), {}
    for age, dose in cells:
        contacts = zip(BY_AGE[AGES.index(age)], AGES, strict=True)
        force = " + ".join(f"{c} * I_{other}_{each}" for c, other in contacts for each in DOSES)
        S, I = f"S_{age}_{dose}", f"I_{age}_{dose}"
        flows[f"infect{S}"] = {"from": S, "to": I, "rate": f"{1 - PROTECTION[dose]} * 0.00015 * ({force})"}
        flows[f"recover{I}"] = {"from": I, "rate": 0.25}
        if dose != "two":
            flows[f"jab{S}"] = {"from": S, "to": f"S_{age}_{DOSES[DOSES.index(dose) + 1]}", "rate": UPTAKE[age]}
    compartments = {f"S_{age}_{dose}": 500 * (dose == "none") for age, dose in cells}
    compartments |= {f"I_{age}_{dose}": {"initial": 3, "stages": 2} for age, dose in cells}
    return bn.Model(dt=0.5, compartments=compartments, flows=flows)


def test_age_by_dose_is_the_same_written_out_by_hand():
    """Twelve means, each at a false-alarm rate of 1e-5. 2% more transmission is told apart."""
    model = bn.Model(
        dt=0.5,
        groups=GROUPS,
        parameters={"contacts": MATRICES["A"], "protection": PROTECTION, "uptake": UPTAKE, "q": 0.00015},
        compartments={"S": {"none": 500, "one": 0, "two": 0}, "I": {"initial": 3, "stages": 2}},
        flows={
            "infection": {"from": "S", "to": "I", "rate": "(1 - protection) * q * contacts @ sum(I, 'dose')"},
            "recovery": {"from": "I", "rate": 0.25},
            "jab": {"from": "S", "along": "dose", "rate": "uptake"},
        },
    )
    options = {"until": 10, "every": 10, "runs": 5000}
    written = bn.simulate(by_hand(), rng=1, **options).isel(time=-1)

    def worst_z(model):
        ours = bn.simulate(model, rng=2, **options).isel(time=-1)
        return max(
            abs(stats.ttest_ind(ours[name].sel(age=age, dose=dose), written[f"{name}_{age}_{dose}"]).statistic)
            for name, age, dose in itertools.product("SI", AGES, DOSES)
        )

    assert worst_z(model) < Z_LIMIT < worst_z(model.replace(q=0.000153))
    flows = [name for name in by_hand().flows if name.startswith("infect")]
    assert bn.r0(model) == pytest.approx(bn.r0(by_hand(), infection=flows), rel=1e-6)


@pytest.mark.parametrize("kind", ["probability", "rate"])
@pytest.mark.parametrize("stages", [1, 3])
@pytest.mark.parametrize("leaving", [0, 0.1])
def test_along_keeps_the_stage(kind, stages, leaving):
    """So moving changes nobody's stay, and those still there have moved a binomial number of times."""
    flows = {"jab": {"from": "A", "along": "dose", kind: 0.2}}
    flows |= {"out": {"from": "A", kind: leaving}} if leaving else {}
    initial = {"none": 1000, "one": 0, "two": 0}
    model = bn.Model(dt=1, groups=GROUPS, compartments={"A": {"initial": initial, "stages": stages}}, flows=flows)
    result = bn.simulate(model, until=6, runs=1500, rng=1)
    end = result["A"].isel(time=-1)
    staying = stats.binom.cdf(stages - 1, 6, leaving * stages)
    unmoved = sum(
        stats.multinomial.pmf([k, 0, 6 - k], 6, [leaving * stages, 0.2, 0.8 - leaving * stages]) for k in range(stages)
    )
    if leaving:
        assert pvalue_against(end.sum("dose"), stats.binom(1000, staying)) > FALSE_ALARM
    else:
        assert (end.sum("dose") == 1000).all()
    assert pvalue_against(end.sel(dose="none"), stats.binom(1000, unmoved)) > FALSE_ALARM
    assert pvalue_against(end.sel(dose="none"), stats.binom(1000, unmoved * 1.02)) < FALSE_ALARM
    assert not result["jab"].sel(dose="two").any()


def test_a_count_moves_along_once_in_a_step():
    model = bn.Model(
        groups=GROUPS,
        compartments={"A": {"initial": {"none": 5, "one": 0, "two": 0}, "stages": 2}},
        flows={"jab": {"from": "A", "along": "dose", "count": {"young": 2, "old": 0}}},
    )
    counts = bn.simulate(model, runs=1)["A"][0]
    assert counts.sel(age="young").values.tolist() == [[5, 0, 0], [3, 2, 0], [1, 2, 2], [0, 1, 4], [0, 0, 5]]
    assert (counts.sel(age="old") == [5, 0, 0]).all()


@pytest.mark.parametrize(
    ("counted", "people"),
    [
        ({"f['old']": 40}, [150]),
        ({"f['one']": 17, "f['old']['two']": 20}, [52, 60]),
        ({"sum(f, 'dose')['old']": 140}, [150]),
        ({"sum(f)": 145}, [156]),
        ({"f['old']": 40, "f": 42}, [150, 6]),
    ],
)
def test_exact_counts_of_parts_of_a_flow(counted, people):
    model = bn.Model(
        groups=GROUPS,
        compartments={"A": X},
        flows={"f": {"from": "A", "probability": 0.3 if max(counted.values()) < 100 else 0.9}},
        observations={f"y{k}": f"exactly({text})" for k, text in enumerate(counted)},
    )
    counts, p = list(counted.values()), 0.3 if max(counted.values()) < 100 else 0.9
    found = bn.log_likelihood(model, {"t": [1]} | {f"y{k}": [y] for k, y in enumerate(counts)}, rng=1)
    exact = stats.binom.logpmf([40, 2] if "f" in counted else counts, people, p).sum()
    assert abs(found.value - exact) < Z_LIMIT * found.se + 1e-9 < 0.3


def test_exact_counts_of_a_row_and_a_column_that_cross():
    model = bn.Model(
        groups=GROUPS,
        compartments={"A": X},
        flows={"f": {"from": "A", "probability": 0.3}},
        observations={"old": "exactly(f['old'])", "none": "exactly(f['none'])"},
    )
    shared = np.arange(41)
    exact = stats.binom.pmf([shared, 44 - shared, 13 - shared], [[40], [110], [1]], 0.3).prod(axis=0).sum()
    found = bn.log_likelihood(model, {"t": [1], "old": [44], "none": [13]}, particles=50_000, rng=1)
    assert abs(found.value - np.log(exact)) < Z_LIMIT * found.se < 0.2


def test_a_prior_may_lie_along_a_dimension():
    priors = {"p": {"over": ["age"], "alpha": [1, 2], "beta": [1, 1]}}
    keys = {"groups": GROUPS | {"sex": ["f", "m"]}, "compartments": {"I": "round(p)"}, "priors": priors}
    assert bn.simulate(bn.Model(**keys), until=0, runs=2)["p"].dims == ("run", "age")
    with pytest.raises(bn.InputError, match=r"'p' is over .*sex.*its prior is over .*age"):
        bn.Model(**keys, parameters={"p": {"f": 1, "m": 1}})


@pytest.mark.parametrize("stages", [1, 2])
def test_exact_counts_of_a_flow_along_a_dimension(stages):
    model = bn.Model(
        groups=GROUPS,
        compartments={"A": {"initial": X, "stages": stages}},
        flows={"jab": {"from": "A", "along": "dose", "probability": 0.3}},
        observations={"y": "exactly(jab['old'])"},
    )
    found = bn.log_likelihood(model, {"t": [1], "y": [25]}, rng=1)
    assert abs(found.value - stats.binom.logpmf(25, 90, 0.3)) < Z_LIMIT * found.se < 0.3


def test_an_exact_count_where_the_first_group_is_empty():
    model = bn.Model(
        groups=GROUPS,
        compartments={"A": {"none": 0, "one": 30, "two": 5}},
        flows={"f": {"from": "A", "probability": 0.3}},
        observations={"y": "exactly(f['old'])"},
    )
    found = bn.log_likelihood(model, {"t": [1], "y": [12]}, rng=1)
    assert abs(found.value - stats.binom.logpmf(12, 35, 0.3)) < Z_LIMIT * found.se < 0.3
