import copy
import datetime
import json
import pickle
import random
import tomllib
import warnings

import numpy as np
import pandas as pd
import pytest
from rich_models import KEYS
from scipy import stats

import binomia as bn
from binomia.models.files import built_in_names, built_in_text

SIR = bn.Model.load("sir")


def sir_with(**changes):
    keys = SIR.to_dict()
    return bn.Model(**keys | {key: keys.get(key, {}) | v if isinstance(v, dict) else v for key, v in changes.items()})


@pytest.mark.parametrize("name", built_in_names())
def test_built_ins_run_and_survive_json_and_pickle(name):
    model = bn.Model.load(name)
    assert bn.Model(**json.loads(json.dumps(model.to_dict()))) == model == pickle.loads(pickle.dumps(model))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*runs were still going")  # in all but the quickest models
        assert np.isfinite(bn.sweep(model, {}, until=20, runs=50, rng=1).to_dataarray()).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"flow": {}}, "unknown key 'flow'; did you mean 'flows'"),
        ({"flows": {"f": {"form": "S", "probability": 1}}}, "flow 'f': unknown key 'form'; did you mean 'from'"),
        ({"flows": {"f": {"from": "s", "probability": 1}}}, "unknown compartment 's'; did you mean 'S'"),
        ({"flows": {"f": {"from": "S", "to": "S", "probability": 1}}}, "must differ"),
        ({"flows": {"f": {"from": "R"}}}, "exactly one of"),
        ({"flows": {"f": {"to": "R", "probability": 1}}}, "an inflow"),
        ({"flows": {"f": {"from": "R", "rate": 1}}}, "add dt"),
        ({"dt": 1, "flows": {"f": {"from": "I", "rate": 1}}}, "can't mix rates and probabilities"),
        ({"flows": {"f": {"from": "R", "probability": "infection"}}}, "only states, outcomes and observations"),
        ({"compartments": {"S": -1}}, "compartment 'S': the initial count must be a whole number .* not -1"),
        ({"compartments": {"S": 10.5}}, "not 10.5"),
        ({"compartments": {"S": 1e13}}, "whole number from 0 to 1e12"),
        ({"compartments": {"S": "1000 - I"}}, "only on parameters"),
        ({"compartments": {"S": True}}, "finite number"),
        ({"compartments": {"S": {"initial": 1, "stages": 0}}}, "stages must be a whole number from 1"),
        ({"compartments": {"S": [1, 2]}}, r"shape \(2,\), but without groups it needs \(\)"),
        ({"groups": ["x", "y"], "parameters": {"b": [1, 2, 3]}}, r"'b' has shape \(3,\), but 2 groups need \(2,\)"),
        ({"groups": ["x", "x"]}, "appears twice"),
        ({"parameters": {"m": [[1, 2], [3]]}}, "one length"),
        ({"parameters": {"b": float("nan")}}, "finite number"),
        ({"parameters": {"b": "2 * a"}}, r"belong in \[definitions\]"),
        ({"parameters": {"b": "gama(1, 2)"}}, "did you mean 'gamma'"),
        ({"parameters": {"b": "uniform(2, 1)"}}, "low < high"),
        ({"parameters": {"b": stats.norm()}}, "must be a Beta"),
        ({"parameters": {"S": 1}}, "both a parameter and a compartment"),
        ({"parameters": {"t": 1}}, "reserved"),
        ({"parameters": {"my rate": 1}}, "letters, digits and underscores"),
        ({"definitions": {"x": "y + 1", "y": "z", "z": "x"}}, "cycle: '(x -> y -> z -> x|y -> z -> x -> y)"),
        ({"definitions": {f"d{k}": f"d{k + 1}" for k in range(500)} | {"d500": 1}}, "more than 200 deep"),
        ({"priors": {"bb": "beta(1, 1)"}}, "unknown parameter 'bb'; did you mean 'b'"),
        ({"priors": {"b": 0.5}}, "expected a distribution"),
        ({"observations": {"y": "poison(I)"}}, "did you mean 'poisson'"),
        ({"dt": 0}, "dt must be"),
    ],
)
def test_bad_models(changes, message):
    with pytest.raises(bn.InputError, match=message):
        sir_with(**changes)


def test_replace_makes_a_copy_and_checks_names():
    changed = SIR.replace(a=0.001, S=500)
    assert (changed.parameters["a"], SIR.parameters["a"]) == (0.001, 0.0005)
    assert bn.simulate(changed, until=0, runs=1)["S"].item() == 500
    with pytest.raises(bn.InputError, match="unknown parameter or compartment 's'; did you mean 'S'"):
        SIR.replace(s=500)
    with pytest.raises(AttributeError, match="immutable"):
        SIR.dt = 2


def test_replace_keeps_stages_and_shapes():
    model = bn.Model.load("age-seir").replace(I=3, daily_doses=5)
    assert model.compartments["I"].stages == 2
    assert model.parameters["daily_doses"].tolist() == [5, 5, 5]


def test_labelled_values_are_matched_to_the_groups():
    model, alphabetical = bn.Model.load("age-seir"), ["adult", "child", "senior"]
    population = pd.Series([3000, 1000, 2000], alphabetical)
    for given in (population, population.to_dict(), population.to_xarray()):
        assert model.replace(population=given).parameters["population"].tolist() == [1000, 3000, 2000]
        assert bn.simulate(model.replace(E=given), until=0, runs=1)["E"].values.ravel().tolist() == [1000, 3000, 2000]
    contacts = pd.DataFrame(model.parameters["other_contacts"], model.groups, model.groups)
    assert model.replace(other_contacts=contacts.loc[alphabetical, alphabetical[::-1]]) == model
    with pytest.raises(bn.InputError, match=r"parameter 'population': its labels .* aren't the groups"):
        model.replace(population=population.rename({"child": "kid"}))
    with pytest.raises(bn.InputError, match=r"'population': it has shape \(3,\), but the distribution has shape \(\)"):
        model.replace(population="uniform(1, 2)")


def test_an_initial_count_may_be_whole_but_for_rounding():
    assert bn.simulate(SIR.replace(S="0.07 * 100"), until=0, runs=1)["S"].item() == 7


@pytest.mark.parametrize(
    "law",
    [
        bn.Beta(2.5, 3),
        bn.Discrete([0.1, 0.3], [1, 3]),
        bn.Mixture([bn.Beta(1, 2), bn.Beta(9, 2)], [0.25, 0.75]),
        "gamma(2, 30)",
    ],
    ids=str,
)
def test_distributions_survive_json(law):
    model, q = SIR.replace(b=law), np.linspace(0.01, 0.99, 9)
    copied = bn.Model(**json.loads(json.dumps(model.to_dict())))
    assert (copied.parameters["b"].ppf(q) == model.parameters["b"].ppf(q)).all()


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("loguniform(1e-3, 10)", stats.loguniform(1e-3, 10)),
        ("normal(2, 1/4)", stats.norm(2, 0.25)),
        ("lognormal(log(2), 0.5)", stats.lognorm(0.5, scale=2)),
        ("gamma(3, 4)", stats.gamma(3, scale=0.25)),
        ("exponential(4)", stats.expon(scale=0.25)),
        ("beta(54, 26)", stats.beta(54, 26)),
    ],
)
def test_named_laws(text, law):
    ours, q = SIR.replace(b=text).parameters["b"], np.array([1e-9, 0.2, 0.5, 0.999])
    assert ours.ppf(q) == pytest.approx(law.ppf(q), rel=1e-9)
    x = np.r_[law.ppf(q), -5]
    assert ours.logpdf(x) == pytest.approx(law.logpdf(x), rel=1e-9)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "my model.toml"
    path.write_text(built_in_text("sir").replace("Chain-binomial", "Épidémie à Genève"), encoding, newline=newline)
    assert bn.Model.load(path) == sir_with(description="Épidémie à Genève SIR")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[parameters\na = 1", "not valid TOML.*line 1"),
        (b"", "at least one compartment"),
        (b"x = " + b"[" * 50_000 + b"]" * 50_000, "nested too deeply|not valid TOML"),
        (b"x = " + b"9" * 10_000, "digits|not valid TOML"),
        (bytes(range(256)), "not a text file|not valid TOML"),
    ],
    ids=["broken", "empty", "nested", "huge number", "binary"],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(bn.InputError, match=f"bad.toml.*({message})"):
        bn.Model.load(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("rate = beta * I", "in quotes"),
        ("b = 1/5 # days", "in quotes"),
        ("b = 0,5", "write numbers as 0.5"),
        ("b = .5", "write numbers as 0.5"),
        ("b = \u201cx\u201d", "straight quotes"),
        ("\u03b2 = 1", "put a name in quotes"),
        ("b =\xa01", "no-break space"),
        ("b <- 1", "write name = value"),
        ("a = 2", "already in use"),
    ],
)
def test_a_slip_in_a_file_is_shown_with_its_line(tmp_path, line, advice):
    (tmp_path / "model.toml").write_text(f"[parameters]\r\na = 1\r\n{line}\r\n", encoding="utf-8", newline="")
    with pytest.raises(bn.InputError, match=f"line 3.*{advice}") as caught:
        bn.Model.load(tmp_path / "model.toml")
    assert repr(line) in str(caught.value)


def test_missing_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").touch()
    with pytest.raises(bn.InputError, match=r"did you mean 'mine\.toml'"):
        bn.Model.load("mine")
    with pytest.raises(bn.InputError, match="did you mean 'reed-frost'"):
        bn.Model.load("reedfrost")
    with pytest.raises(bn.InputError, match="No such file"):
        bn.Model.load(tmp_path / "absent.toml")


JUNK = [
    None,
    True,
    -1,
    0,
    0.5,
    10**400,
    float("inf"),
    "",
    "S",
    "beta(1)",
    "beta(1, 2)",
    [],
    [[]],
    [[[1]]],
    [1, "x"],
    [1, [2]],
    {},
]
JUNK += [
    {"alpha": "x", "beta": 1},
    {"values": [], "weights": []},
    {"alpha": [1, 2], "beta": [1], "weights": 1},
    {1: 2},
    b"x",
    1j,
]


def test_fuzzed_models_raise_nothing_but_input_errors(tmp_path):
    rng, refused = random.Random(2), 0
    texts = list(map(built_in_text, built_in_names()))
    originals = list(map(tomllib.loads, texts))
    for trial in range(1500):
        table = keys = copy.deepcopy(rng.choice(originals))
        key = rng.choice(list(table))
        while isinstance(table[key], dict | list) and rng.random() < 0.85:
            table = table[key]
            key = rng.choice(list(table) if isinstance(table, dict) else range(len(table)))
        table[key] = rng.choice(JUNK)
        text = rng.choice(texts).encode()
        at = rng.randrange(len(text))
        (tmp_path / "fuzzed.toml").write_bytes(
            text[:at] + rng.randbytes(rng.randrange(2)) + text[at + rng.randrange(9) :]
        )
        try:
            bn.simulate(bn.Model(**keys) if trial % 4 else tmp_path / "fuzzed.toml", until=1, runs=2, rng=1)
        except bn.InputError:
            refused += 1
    assert 700 < refused < 1450


def test_fuzzed_noise_series_delays_and_dimensions_raise_nothing_but_input_errors():
    rng, refused = random.Random(3), 0
    junk = [
        *JUNK,
        "2020-03-02",
        datetime.date(2020, 3, 2),
        "age",
        "old",
        ["age"],
        {"young": 1, "old": 2},
        {"over": "age"},
    ]
    junk += ["contacts", "report", "shock", "drift", "tests", "weekday", "by_weekday", "infection", "normal(R, lag)"]
    junk += ["delayed(jab, [0, R])", "by_weekday[I]", "sum(contacts, 'age')", "protection['old']", "mean(report)"]
    for _ in range(500):
        table = keys = copy.deepcopy(KEYS)
        key = rng.choice(list(table))
        while isinstance(table[key], dict | list) and rng.random() < 0.85:
            table = table[key]
            key = rng.choice(list(table) if isinstance(table, dict) else range(len(table)))
        table[key] = rng.choice(junk)
        try:
            bn.simulate(bn.Model(**keys), until=1, runs=2, rng=1)
        except bn.InputError:
            refused += 1
    assert 300 < refused < 480


def test_a_number_removes_a_prior_and_a_distribution_replaces_it():
    priors = {"a": "beta(1, 999)", "b": "beta(2, 8)", "I": "uniform(0.5, 5.5)"}
    model = bn.Model(**bn.Model.load("sir").to_dict() | {"priors": priors})
    assert (model.parameters["b"], list(model.priors)) == (0.2, ["a", "b", "I"])
    fixed = model.replace(b=0.3, I="2 * 2")
    assert (fixed.parameters["b"], list(fixed.priors)) == (0.3, ["a"])
    other = model.replace(b="uniform(0, 0.5)", I=bn.Discrete([1, 2], [1, 1]))
    assert repr(other.priors["b"]) == repr(other.parameters["b"]) == "uniform(0, 0.5)"
    assert other.priors["I"].values.tolist() == [1, 2]
