import math
import random

import numpy as np
import pytest

import binomia as bn

PARAMETERS = {
    "x": 2,
    "v": [1, 10],
    "m": [[1, 2], [3, 4]],
    "times": [1, 3, 4],
    "levels": [[0, 1], [2, 3], [4, 5], [6, 7]],
}


def value_of(text, *, in_kernel):
    """An outcome's value, with x either folded as a constant or given lane by lane."""
    model = bn.Model(groups=["a", "b"], parameters=PARAMETERS, compartments={"S": 1}, outcomes={"y": text})
    result = bn.sweep(model, {"x": [2]} if in_kernel else {}, until=0, runs=1)
    return result["y"].sel(statistic="mean").item()


@pytest.mark.parametrize("in_kernel", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + x * 3 - 4 / x", 5),
        ("10 - x - 3", 5),
        ("16 / x / 4", 2),
        ("-x^2", -4),
        ("x^3^2", 512),
        ("x^-1 * 3", 1.5),
        ("x ** 3", 8),
        ("(x - 2) / (x - 2)", 0),
        ("x / 0", math.inf),
        ("not x > 3 and x == 2 or 0", 1),
        ("(x > 1) + (x >= 2) + (x < 2) + (x <= 2) + (x != 2)", 3),
        ("x and 1", 1),
        ("min(5, x, 3) + max(x, 7) + abs(-x)", 11),
        ("round(x + 0.6) + floor(-x / 4)", 2),
        ("exp(log(x)) + sqrt(x * 8) + cos(pi * x) + sin(pi / x)", 8),
        ("where(x > 1, 10, log(-1))", 10),
        ("1.5e1 + .5 + dt", 16.5),
        ("(v * x)['b']", 20),
        ("sum(v * x)", 22),
        ("(m @ (v * x))['a']", 42),
        ("((v * x) @ m)['a']", 62),
        ("(v * m @ (v * x))['b']", 860),
        ("((m * x + 1) @ v)['a']", 53),
        ("(where(x > 1, m / x, -m) @ v)['b']", 21.5),
        ("(m * x)['b']['a']", 6),
        ("(v * x) @ (v * x)", 404),
        ("[x, 7] @ v", 72),
        ("piecewise(x, [1, 2, 3], [10, 20, 30, 40])", 30),
        ("piecewise(1.5, [1, x], [10, x, 30])", 2),
        ("piecewise(x, times, levels)['b']", 3),
        ("(piecewise(x, [1], [m, 2 * m]) @ v)['a']", 42),
        ("interp(x, times, [0, 10, 50])", 5),
        ("interp(x - 9, times, [3, 10, 50]) + interp(x + 9, times, [3, 10, 50])", 53),
        ("piecewise(x, [v], [5, 7]) @ v", 57),
        ("interp(3, [x, 4], [x, 6])", 4),
        ("sum(1 - (1 - 1e-20 * x)^3)", 6e-20),
        ("sum(1 - (1 - 2 * x)^2)", -8),
        ("sum(1 - exp(-1e-20 * x))", 2e-20),
    ],
)
def test_meaning(text, expected, in_kernel):
    assert value_of(text, in_kernel=in_kernel) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("x +", "found the end"),
        ("(x", "expected '\\)'"),
        ("2 x", "expected an operator but found 'x' at character 3"),
        ("2 (x + 1)", r"write \* to multiply"),
        ("min(a=1, b=2)", "without names"),
        ("x(1 + t)", "'x' is not a function"),
        ("ln(x)", "write log"),
        ("final(time)", "unknown name 'time'; write t"),
        ("final(S / N)", r"add a line such as N = .* to \[definitions\]"),
        ("x = 2", "write == to compare"),
        ("1 < x < 3", "'and' between two comparisons"),
        ("1e999", "below 1e308"),
        ("v['c']", "unknown group 'c'"),
        ("sqr(x)", "did you mean 'sqrt'"),
        ("exp(1, 2)", "takes 1 argument, not 2"),
        ("tims", "did you mean 'times'"),
        ("__import__('os').system('true')", "expected a number"),
        ("x.real", "expected an operator"),
        ("times", r"'times' has shape \(3,\), but 2 groups need \(2,\)"),
        ("sum(m * v)", r"'m' has shape \(2, 2\), but \(2,\) is needed"),
        ("x @ v", r"'x' has shape \(\), but @ needs"),
        ("piecewise(x, [1, 2], [1, 2])", "needs 3 values, not 2"),
        ("interp(x, [2, 1], [1, 2])", "times in order"),
        ("S", "inside final"),
        ("final(peak(S))", "outside all other such calls"),
        ("final(S) * v", "'v' differs by group but is not a count"),
        ("final(S / v)", "say what to add up"),
        ("final(S / S * v)", "say what to add up"),
        ("final(S * S)", "say what to add up"),
        ("final(where(v > 1, S, 0))", "say what to add up"),
        pytest.param("(" * 10_000 + "x" + ")" * 10_000, "more than 200 deep", id="nested"),
        pytest.param("-" * 10_000 + "x", "more than 200 deep", id="negated"),
        pytest.param("x" + "+x" * 10_000, "more than 200 deep", id="chained"),
        pytest.param("x" * 10**6, "the limit is 100,000", id="long"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(bn.InputError, match=f"outcome 'y': .*{message}"):
        value_of(text, in_kernel=False)


@pytest.mark.parametrize("template", ["({} + x)", "abs({})", "min({}, t)", "piecewise({}, times, levels)['a']"])
def test_the_deepest_allowed_expression_runs(template):
    def model(depth):
        text = "S"
        for _ in range(depth):
            text = template.format(text)
        flows = {"out": {"from": "S", "probability": f"0 * {text}"}}
        return bn.Model(
            groups=["a", "b"],
            parameters=PARAMETERS,
            compartments={"S": 3},
            flows=flows,
            outcomes={"y": f"peak({text})"},
        )

    deepest = 196 // (1 + template.endswith("]"))
    assert np.isfinite(bn.sweep(model(deepest), {"x": [1]}, until=2, runs=2)["y"]).all()
    with pytest.raises(bn.InputError, match="deep"):
        model(deepest + 4)


def test_definitions_that_double_up_take_no_exponential_time():
    definitions = {"d0": "exp(-x * S)"} | {f"d{k}": f"d{k - 1} * d{k - 1}" for k in range(1, 61)}
    flows = {"out": {"from": "S", "probability": "1 - d60"}}
    model = bn.Model(parameters={"x": 1}, compartments={"S": 5}, definitions=definitions, flows=flows)
    assert (bn.simulate(model, until=1, runs=3)["S"][:, 1] == 0).all()


def test_nested_escapes_take_no_exponential_time():
    text, expected = "x", 2
    for _ in range(45):
        text, expected = f"1 - exp(-({text}))", -math.expm1(-expected)
    assert value_of(f"sum({text})", in_kernel=True) == pytest.approx(expected)


def random_expression(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(
            ["x", "v", "m", "S", "t", "times", "levels", "out", "d", "0", "1", "0.5", "1e308", "[]", "[x, S]"]
        )
    a, b, c = (random_expression(rng, depth - 1) for _ in range(3))
    operator = rng.choice(["+", "-", "*", "/", "^", "@", "<", "==", "and", "or"])
    function = rng.choice(
        ["exp", "log", "sum", "-", "not", "final", "peak", "peak_time", "last", "first", "total", "1 - exp"]
    )
    call = rng.choice(["where", "piecewise", "interp", "min"])
    forms = [f"({a} {operator} {b})"] * 3 + [f"{function}({a})"] * 2
    return rng.choice(
        [
            *forms,
            f"{call}({a}, {b}, {c})",
            f"({a})['a']",
            f"[{a}, {b}]",
            f"(1 - (1 - {a})^{b})",
            f"piecewise(t, [{a}], [{b}, {c}])",
        ]
    )


@pytest.mark.filterwarnings("ignore:.*(still going|is NaN in)")  # as random formulas often are
def test_fuzzed_expressions_raise_nothing_but_input_errors():
    rng, ran = random.Random(1), 0
    for _ in range(3500):
        text = random_expression(rng, rng.randint(1, 3))
        if rng.random() < 0.2:
            at = rng.randrange(len(text))
            text = (
                text[:at]
                + rng.choice(["", "(", "]", ",", "'", "\0", "\n", "é", "²", "٣", ".", "e", "\\"])
                + text[at + 1 :]
            )
        keys = {"compartments": {"S": 5}, "definitions": {"d": "m * x"}, "flows": {"out": {"from": "S", "rate": 1}}}
        keys |= rng.choice(
            [
                {"flows": {"out": {"from": "S", rng.choice(["rate", "probability", "count"]): text}}},
                {"outcomes": {"y": rng.choice([text, f"peak({text})"])}},
                {"compartments": {"S": text}},
                {"definitions": {"d": text}, "outcomes": {"y": "total(d)"}},
                {"parameters": PARAMETERS | {"x": text}},
                {"observations": {"y": f"poisson({text})"}},
            ]
        )
        try:
            model = bn.Model(**{"dt": 1, "groups": ["a", "b"], "parameters": PARAMETERS} | keys)
            bn.sweep(
                model, rng.choice([{}, {"x": [0.5]}, {"v": [0.5]}, {"m": [2]}, {"levels": [1]}]), until=5, runs=2, rng=1
            )
            ran += 1
        except bn.InputError:
            pass
    assert ran > 400
