import itertools

import numpy as np
import pandas as pd
import pytest
from goodness import Z_LIMIT, z_score
from scipy import stats
from small_outbreaks import INFECTIONS, I, forward, small_sir

import binomia as bn
from binomia.filtering.filters import Filter
from binomia.filtering.observed import read_observed

NAN = np.nan
TIMES, CASES, ILL = [1, 2, 4, 5, 8], [1, 2, 3, NAN, 1], [2, NAN, 4, 3, 1]
DENSITIES = {
    "poisson(rho * I)": (ILL, lambda y: stats.poisson.pmf(y, 0.7 * I)),
    "binomial(I, rho)": (ILL, lambda y: stats.binom.pmf(y, I, 0.7)),
    "exactly(I)": (ILL, lambda y: y == I),
    "negative_binomial(rho * infection, 3)": (CASES, lambda y: stats.nbinom.pmf(y, 3, 3 / (3 + 0.7 * INFECTIONS))),
    "exactly(infection)": (CASES, lambda y: y == INFECTIONS),
}


def likelihoods(model, data, *, particles, filters):
    """Many estimates, from filters side by side, as a fit makes them."""
    filter_ = Filter(*read_observed(model, data, "t", 0, gaps="carried"), {"a": []})
    filtered = filter_.run({"a": np.full(filters, model.parameters["a"])}, particles, np.random.default_rng(1), 2)
    return np.exp(filtered.log_likelihoods)


@pytest.mark.parametrize("particles", [1, 7, 50])
@pytest.mark.parametrize(
    "written", [*([each] for each in DENSITIES), ["exactly(infection)", "poisson(rho * I)"]], ids=" and ".join
)
def test_the_estimate_is_unbiased_with_blanks_and_uneven_rows(written, particles):
    columns = {f"y{at}": DENSITIES[each] for at, each in enumerate(written)}
    densities = [np.ones((1, 1, 1)) for _ in TIMES]
    for (counts, density), row in itertools.product(columns.values(), range(len(TIMES))):
        densities[row] = densities[row] * (1 if np.isnan(counts[row]) else density(counts[row]))
    model = small_sir(dict(zip(columns, written, strict=True)))
    data = {"t": TIMES} | {name: counts for name, (counts, _) in columns.items()}
    estimates, exact = (
        likelihoods(model, data, particles=particles, filters=300_000 // particles),
        forward(TIMES, densities),
    )
    assert z_score(estimates, exact.sum()) < Z_LIMIT
    assert z_score(estimates, 1.3 * exact.sum()) > Z_LIMIT


def test_the_standard_error_matches_the_spread_over_seeds():
    model, data = bn.Model.load("examples/boarding_school.toml"), pd.read_csv("examples/boarding_school.csv")
    estimates = [bn.log_likelihood(model, data, particles=2000, rng=seed) for seed in range(200)]
    spread = np.std([each.value for each in estimates])  # known to about 6%
    assert np.mean([each.se for each in estimates]) == pytest.approx(spread, rel=0.25)


@pytest.mark.filterwarnings("ignore:The filter collapsed")  # so few particles must, now and then, in so many rows
def test_the_standard_error_survives_a_long_series():
    flows = {"in": {"to": "X", "rate": 5}, "out": {"from": "X", "rate": 0.5}}
    model = bn.Model(dt=1, compartments={"X": 10}, flows=flows, observations={"y": "poisson(X + 1)"})
    counts = np.random.default_rng(1).poisson(bn.simulate(model, until=400, runs=1, rng=1)["X"][0, 1:] + 1)
    data = {"t": np.arange(1, 401), "y": counts}
    estimates = [bn.log_likelihood(model, data, particles=100, rng=seed) for seed in range(60)]
    assert np.mean([each.se for each in estimates]) == pytest.approx(np.std([e.value for e in estimates]), rel=0.35)


def test_boarding_school_agrees_with_pomp_and_dust2(published):
    flows = {"infection": {"from": "S", "to": "I", "rate": "2 * I / 763"}, "recovery": {"from": "I", "rate": 0.5}}
    observations = {"in_bed_pomp": "poisson(0.9 * I + 1e-6)"}
    model = bn.Model(dt=1, scheme="euler", compartments={"S": 762, "I": 1}, flows=flows, observations=observations)
    found = bn.log_likelihood(model, published / "boarding_school_flu_1978.csv", time="day", particles=1e6, rng=1)
    assert found.value == pytest.approx(-69.0, abs=0.1)


def test_counting_every_random_flow_is_exact():
    model = small_sir({"new": "exactly(infection)", "well": "exactly(recovery)"})
    found = bn.log_likelihood(model, {"t": [1, 2], "new": [3, 0], "well": [1, 4]})
    terms = stats.binom.logpmf([3, 1, 0, 4], [10, 2, 7, 4], [1 - 0.92**2, 0.3, 1 - 0.92**4, 0.3])
    assert (found.value, found.se, found.particles) == (pytest.approx(terms.sum(), rel=1e-13), 0, 1)
    assert "exact" in repr(found)
    for gap in ({"t": [1, 3], "new": [3, 0]}, {"t": [1, 2], "new": [NAN, 0]}):
        assert bn.log_likelihood(model, gap | {"well": [1, 1]}, rng=1).se > 0


def test_competing_exits_and_inflows_are_imposed():
    flows = {
        "uncounted": {"from": "X", "to": "Y", "probability": 0.1},
        "first": {"from": "X", "to": "Y", "probability": 0.2},
        "second": {"from": "X", "probability": 0.3},
        "arrival": {"to": "Y", "rate": 2.5},
    }
    observations = {name: f"exactly({name})" for name in ("second", "first", "arrival")}
    model = bn.Model(dt=1, compartments={"X": 10**9, "Y": 0}, flows=flows, observations=observations)
    first, second = 200_010_000, 299_980_000
    found = bn.log_likelihood(model, {"t": [1], "first": [first], "second": [second], "arrival": [4]})
    exits = stats.binom.logpmf(first, 10**9, 0.2) + stats.binom.logpmf(second, 10**9 - first, 0.3 / 0.8)
    assert found.value == pytest.approx(exits + stats.poisson.logpmf(4, 2.5), abs=1e-4)


def test_groups_are_imposed_singly_or_as_a_total():
    def found(**counts):
        written = {"young": "exactly(out['a'])", "old": "exactly(out['b'])", "both": "exactly(moved)"}
        model = bn.Model(
            groups=["a", "b"],
            compartments={"X": [30, 50]},
            definitions={"moved": "out"},
            flows={"out": {"from": "X", "probability": [0.1, 0.4]}},
            observations={name: written[name] for name in counts},
        )
        return bn.log_likelihood(model, {"t": [1]} | {name: [count] for name, count in counts.items()}, rng=1)

    masses = stats.binom.pmf(np.arange(23), 30, 0.1) * stats.binom.pmf(22 - np.arange(23), 50, 0.4)
    for each in (
        found(young=4, old=18),
        found(both=22, young=4),
        found(old=18, both=22),
        found(young=4, old=18, both=22),
    ):
        assert (each.value, each.exact) == (pytest.approx(np.log(masses[4])), True)
    total = found(both=22)
    assert abs(total.value - np.log(masses.sum())) < Z_LIMIT * total.se < 0.1


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0]])
def test_a_total_bends_the_group_that_has_most_room(order):
    """The largest group hardly moves. To bend it, or the smallest, would make the se over 0.02."""
    sizes, chances = np.array([2, 5000, 9000])[order], np.array([0.3, 0.3, 1e-4])[order]
    model = bn.Model(
        groups=["a", "b", "c"],
        compartments={"X": sizes.tolist()},
        flows={"out": {"from": "X", "probability": chances.tolist()}},
        observations={"all": "exactly(out)"},
    )
    found = bn.log_likelihood(model, {"t": [1], "all": [1530]}, particles=2000, rng=1)
    masses = stats.binom.pmf(np.arange(1531), sizes[:, None], chances[:, None])
    exact = np.convolve(np.convolve(masses[0], masses[1]), masses[2])[1530]
    assert abs(found.value - np.log(exact)) < Z_LIMIT * found.se < 0.005


def test_stages_schedules_and_fractional_doses_carry_across_rows():
    """Blank rows make the filter stop and resume, which must not change what a later row sees."""
    model = bn.Model(
        dt=0.5,
        compartments={"E": {"initial": 40, "stages": 3}, "V": 0},
        flows={"onset": {"from": "E", "rate": "piecewise(t, [12], [0.1, 0.4])"}, "dose": {"to": "V", "count": 0.3}},
        observations={"left": "poisson(E)", "dosed": "exactly(V)"},
    )
    alone = bn.log_likelihood(model, {"t": [14], "left": [25], "dosed": [1]}, start=10, rng=1)
    blanks = {"t": [11, 12, 13, 14], "left": [NAN, NAN, NAN, 25], "dosed": [NAN, NAN, NAN, 1]}
    assert bn.log_likelihood(model, blanks, start=10, rng=1).value == alone.value > -5.2


def test_threads_change_nothing():
    model, data = bn.Model.load("examples/boarding_school.toml"), "examples/boarding_school.csv"
    assert len({bn.log_likelihood(model, data, particles=70_001, rng=3, threads=n) for n in (1, 2, 3)}) == 1


@pytest.mark.parametrize("well", ["exactly(recovery)", "poisson(recovery)"])
def test_an_impossible_row_is_named(well):
    model = small_sir({"new": "exactly(infection)", "well": well})
    with pytest.warns(UserWarning, match=r"row 1 \(t = 2, new = 9, well = 0\)"):
        assert bn.log_likelihood(model, {"t": [1, 2, 3], "new": [3, 9, 0], "well": [0, 0, 0]}).value == -np.inf


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (small_sir({"y": "poisson(I - 3)"}), "observation 'y' at time 1: the mean must be from 0"),
        (small_sir({"y": "binomial(I / 7, 0.5)"}), "number of trials must be a whole number"),
        (small_sir({"y": "binomial(I, rho)"}).replace(rho=1.5), "probability must be from 0 to 1, not 1.5"),
        (small_sir({"y": "poisson(I)"}).replace(b=bn.Beta(2, 2)), "'b' has only a distribution"),
        (small_sir({}), "no .observations"),
        (small_sir({"why": "poisson(I)"}), "unknown column 'why'"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(bn.InputError, match=message):
        bn.log_likelihood(model, {"t": [1], "y": [1]}, time="t", rng=1)
