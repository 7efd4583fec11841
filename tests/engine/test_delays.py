import numpy as np
import pytest
from scipy import integrate, stats

import binomia as bn

LAWS = {
    "gamma(4, 0.5)": stats.gamma(4, scale=2),
    "gamma(0.5, 0.1)": stats.gamma(0.5, scale=10),
    "gamma(400, 50)": stats.gamma(400, scale=0.02),
    "lognormal(1.5, 0.6)": stats.lognorm(0.6, scale=np.exp(1.5)),
}


def pulse(law, dt=1, flows=(), **keys):
    """A billion move in the first step, and the flow `echo` follows them."""
    return bn.Model(
        dt=dt,
        compartments={"A": 10**9, "B": 0},
        definitions={"arriving": f"delayed(f, {law})"},
        flows={"f": {"from": "A", "probability": 1}, **dict(flows)},
        **keys,
    )


def weights_of(law, lags, dt=1):
    """Each delay is shared between the two nearest lags."""
    return [
        integrate.quad(lambda x, k=k: law.pdf(x * dt) * dt * (1 - abs(x - k)), max(k - 1, 0), k + 1, points=[k])[0]
        for k in range(lags)
    ]


@pytest.mark.parametrize("text", LAWS)
@pytest.mark.parametrize("steps_in_mean", [3, 4.7, 40])
def test_a_law_keeps_its_mass_and_mean(text, steps_in_mean):
    mean = LAWS[text].mean()
    dt = mean / steps_in_mean
    model = pulse(text, dt, {"echo": {"to": "B", "count": "arriving / dt"}})
    run = bn.simulate(model, runs=1, every=float(model.dt), keep=["arriving", "echo"]).isel(run=0, time=slice(1, None))
    assert run["echo"][0] == 0
    for arrivals in run.values():
        assert arrivals.sum() == pytest.approx(1e9, rel=1e-8)
        assert np.average(np.arange(len(arrivals)) * dt, weights=arrivals) == pytest.approx(mean, rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*still going")
@pytest.mark.parametrize("law", ["gamma(4, 0.5)", "lognormal(1.5, 0.6)", "[2, 0, 5, 1]"])
def test_arrivals_are_a_convolution_and_add_up_over_a_row(law):
    model = bn.Model(
        dt=0.5,
        groups=["a", "b"],
        parameters={"law": law, "level": [10, 30]},
        compartments={"A": [1000, 3000]},
        definitions={"y": "delayed(f, law)"},
        states={"so_far": {"initial": 0, "next": "so_far + y"}},
        flows={"f": {"from": "A", "probability": 0.1, "before": "level * exp(t / 5)"}},
        outcomes={"all": "total(y)"},
    )
    steps, rows = (bn.simulate(model, until=12, runs=3, every=e, keep=["f", "y", "so_far"], rng=1) for e in (0.5, 3))
    weights = weights_of(LAWS[law], 150, 0.5) if law in LAWS else np.array([2, 0, 5, 1]) / 8
    past = 30 * np.exp(np.arange(-150, 0) * 0.5 / 5) * 0.5
    expected = np.convolve([*past, *steps["f"][2, 1:, 1].values], weights)[150:174]
    np.testing.assert_allclose(steps["y"][2, 1:, 1], expected, rtol=1e-5)
    np.testing.assert_allclose(rows["y"][2, 1:, 1], expected.reshape(4, 6).sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(rows["so_far"], rows["y"].cumsum("time"))
    outcomes = bn.scenarios(model, {"same": {}}, until=12, runs=3, rng=1)
    np.testing.assert_allclose(outcomes["all"][0], rows["y"].sum(["time", "group"]))


def test_an_observation_of_a_delay_has_the_convolutions_likelihood():
    model = pulse("gamma(4, 0.5)", observations={"y": "poisson(arriving / 1e7)"})
    means = 100 * np.reshape(weights_of(LAWS["gamma(4, 0.5)"], 12), (4, 3)).sum(axis=1)
    found = bn.log_likelihood(model, {"t": [3, 6, 9, 12], "y": [3, 25, 33, 19]})
    assert found.value == pytest.approx(stats.poisson.logpmf([3, 25, 33, 19], means).sum())


@pytest.mark.parametrize("law", ["gamma(3, 3 / m)", "named", "[0, 1, m]"])
def test_a_laws_arguments_may_be_swept_or_drawn(law):
    keys = {"parameters": {"m": 2, "named": "gamma(3, 3 / m)" if law == "named" else 0}}
    keys["outcomes"] = {"mean": "total(arriving * (t - 1)) / 1e9", "echoed": "total(echo * (t - 1)) / 1e9"}
    model = pulse(law, 1, {"echo": {"to": "B", "count": "arriving"}}, **keys)
    swept = bn.sweep(model, {"m": [2, 5, 30]}, runs=2).sel(statistic="mean")
    drawn = bn.scenarios(model, {"x": {"m": "uniform(2, 30)"}}, runs=40, rng=1)
    for result in (swept, drawn):
        m = result["m"]
        for found in result.values():
            np.testing.assert_allclose(found, (1 + 2 * m) / (1 + m) if "[" in law else m, rtol=1e-3)


def test_a_sweeps_cell_does_not_depend_on_the_others():
    model = pulse("gamma(3, 3 / m)", parameters={"m": 2}, outcomes={"y": "peak(arriving)"})
    one, many = (bn.sweep(model, {"m": values}, runs=1)["y"].sel(m=2, statistic="mean") for values in ([2], [2, 50]))
    assert one == many


def test_each_group_may_have_its_own_law():
    model = pulse("gamma(3, 3 / m)", groups={"age": ["a", "b"], "dose": ["x", "y"]}, parameters={"m": {"a": 2, "b": 9}})
    model = bn.Model(
        **model.to_dict() | {"flows": {"f": {"from": "A", "probability": 1}, "echo": {"to": "B", "count": "arriving"}}}
    )
    run = bn.simulate(model, runs=1, keep=["arriving", "echo"]).isel(run=0)
    for arrivals in run.values():
        np.testing.assert_allclose((arrivals * (run["time"] - 1)).sum("time") / 1e9, [[2, 2], [9, 9]], rtol=1e-3)


def test_runs_end_only_once_delays_have_drained():
    law = [0] * 40 + [1]
    echoing = pulse(law, 1, {"echo": {"to": "B", "count": "arriving"}})
    assert bn.sweep(echoing, {}, runs=2)["final_B"][0] == 1e9
    assert bn.sweep(pulse(law, outcomes={"y": "last(arriving)"}), {}, runs=2)["y"][0] == 41
    assert bn.simulate(pulse(law), runs=2, keep="arriving")["arriving"].sum() == 2e9
    assert bn.simulate(pulse(law), until=60, runs=2, keep="arriving")["arriving"].sum() == 2e9


def test_a_renewal_model_grows_as_its_equation_says():
    model = bn.Model(
        dt=1,
        parameters={"R": 1.5, "generation": [0, 0.2, 0.5, 0.3]},
        compartments={"C": 0},
        flows={"infection": {"to": "C", "rate": "R * delayed(infection, generation) / dt", "before": 1e8}},
    )
    expected = [1e8] * 3
    for _ in range(10):
        expected.append(1.5 * np.dot(expected[-3:], [0.3, 0.5, 0.2]))
    np.testing.assert_allclose(bn.simulate(model, until=10, runs=1, rng=1)["infection"][0, 1:], expected[3:], rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("delayed(ff, [0, 1])", "flow 'echo': .*did you mean 'f'"),
        ("delayed(f, [1, 1])", "the delay of 'f'.*first weight"),
        ("delayed(f, [0, -1, 2])", "the delay of 'f'.*weights"),
        ("delayed(f, [0, 0])", "the delay of 'f'.*sum of weights"),
        ("delayed(f, [])", "the delay of 'f'|flow 'echo'"),
        ("delayed(f, gamma(1, 5))", "the delay of 'f'.*smaller dt"),
        ("delayed(f, gamma(1, 1e-6))", "the delay of 'f'.*longer dt"),
        ("delayed(f, gamma(-1, 5))", "the delay of 'f'.*shape"),
        ("delayed(f, gamma(A, 5))", "the delay of 'f'.*only on parameters"),
        ("delayed(f, normal(5, 1))", "flow 'echo': a delay's law is"),
        ("delayed(f, gama(5, 1))", "flow 'echo': a delay's law is"),
        ("delayed(f, 5)", "a delay's law is"),
    ],
)
def test_a_bad_delay_is_named(text, message):
    with pytest.raises(bn.InputError, match=message):
        bn.simulate(pulse([1], 1, {"echo": {"to": "B", "count": text}}), until=3, runs=1)


@pytest.mark.filterwarnings("ignore:.*still going")
def test_the_record_suits_the_one_long_delay_of_a_large_sweep():
    model = bn.Model(
        parameters={"lag": 5},
        compartments={"A": 0},
        flows={"x": {"to": "A", "count": "1000 * (t < 1)"}},
        outcomes={"arrived": "total(delayed(x, gamma(40, 40 / lag)))"},
    )
    swept, alone = (
        bn.sweep(model, {"lag": [*others, 30]}, until=30, runs=1)["arrived"].sel(lag=30, statistic="mean")
        for others in (np.linspace(4, 5, 10_000), [])
    )
    assert 450 < swept == alone < 550
