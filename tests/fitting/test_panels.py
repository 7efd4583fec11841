"""Panels, on synthetic counts. Each of 40 comparisons allows 4.5 standard errors: a false alarm in 1 run of 3,000."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import logsumexp

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOWNS = ["Bath", "Hull", "Leeds"]
BEDS = {
    "time_unit": "day",
    "compartments": {"I": 60, "R": 0},
    "flows": {"recovery": {"from": "I", "to": "R", "probability": "leaving"}},
    "observations": {"beds": "poisson(seen * I + 0.5)"},
    "priors": {"leaving": "beta(2, 8)", "seen": "beta(3, 3)"},
}
COUNTS = [[40, 36, 25, 22, 19], [13, 15, 8, 9, 4], [30, 21, 22, 14, 9]]
STAYS = pd.DataFrame({"town": np.repeat(TOWNS, 5), "day": [1, 2, 3, 4, 5] * 3, "beds": np.ravel(COUNTS)})


def steady(mean, priors, **keys):
    """A model whose likelihood is exact."""
    keys |= {"compartments": {"I": 1, "R": 0}, "flows": {"none": {"from": "I", "to": "R", "probability": 0}}}
    return bn.Model(time_unit="day", observations={"cases": f"poisson({mean})"}, priors=priors, **keys)


def errors(fit, means):
    table = fit.summary().loc[list(means)]
    return (table["mean"] - pd.Series(means)).abs() / (table["sd"] / np.sqrt(table["ess"]))


@pytest.fixture(scope="module")
def stays():
    return bn.fit(bn.Model(**BEDS), STAYS, by="town", shared="leaving", rng=1, threads=1)


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
@pytest.mark.slow
def test_a_hierarchy_of_weak_and_strong_units_agrees_with_quadrature(family):
    exposures, cases = np.array([1, 2, 30, 1e3, 1e4, 1e5]), np.array([0, 7, 41, 3100, 9000, 260_000])
    law, prior = {
        "lognormal": (lambda a, b: stats.lognorm(b, scale=a), "lognormal(log(centre), spread)"),
        "gamma": (lambda a, b: stats.gamma(b**-2, scale=a * b**2), "gamma(1 / spread ** 2, 1 / spread ** 2 / centre)"),
    }[family]
    priors = {"centre": "lognormal(0, 1)", "spread": "uniform(0.05, 1.5)", "level": prior}
    data = pd.DataFrame({"town": range(6), "day": 1, "people": exposures, "cases": cases})
    fit = bn.fit(steady("level * people", priors, series={"people": {"column": "people"}}), data, by="town", rng=1)

    scores, spreads = np.linspace(-3, 4, 120)[:, None], np.linspace(0.05, 1.5, 161)[1::2]
    log_levels = np.log((cases + 1) / exposures) + np.linspace(-14, 6, 120)[:, None] / np.sqrt(cases + 1)
    terms = law(np.exp(scores)[..., None, None], spreads[:, None, None]).logpdf(levels := np.exp(log_levels))
    terms += stats.poisson.logpmf(cases, levels * exposures) + log_levels + np.log(log_levels[1] - log_levels[0])
    by_unit = logsumexp(terms, axis=2)
    joint = by_unit.sum(axis=-1) + stats.norm.logpdf(scores) + np.log(7 / 119 / 80)
    weights = np.exp(joint - logsumexp(joint))
    own = np.einsum("ab,ablu,lu->u", weights, np.exp(terms - by_unit[:, :, None]), levels)
    means = {"centre": (weights * np.exp(scores)).sum(), "spread": (weights * spreads).sum()}
    means |= {f"level[{town}]": mean for town, mean in enumerate(own)}

    assert fit.converged
    assert fit.shared == ("centre", "spread")
    assert errors(fit, means).max() < 4.5
    assert errors(fit, {"spread": 1.1 * means["spread"]}).max() > 4.5
    assert abs(fit.log_evidence.value - logsumexp(joint)) < 4.5 * fit.log_evidence.se < 0.5


def test_filtered_units_agree_with_the_forward_algorithm(stays):
    grid, ill = np.linspace(0, 1, 201)[1::2], np.arange(61)
    steps = stats.binom.pmf(ill[:, None] - ill, ill[:, None], grid[:, None, None])
    chances = np.zeros((3, 100, 100, 61))  # by town, leaving, seen and I
    chances[..., 60] = 1
    for counts in np.transpose(COUNTS):
        chances = chances @ steps * stats.poisson.pmf(counts[:, None, None, None], grid[:, None] * ill + 0.5)
    chances *= stats.beta.pdf(grid, 3, 3)[:, None] / 100
    by_town = chances.sum(axis=(2, 3))
    joint = by_town.prod(axis=0) * stats.beta.pdf(grid, 2, 8) / 100
    posterior = chances * (joint / joint.sum() / np.maximum(by_town, 1e-300))[..., None, None]
    means = dict(zip([f"seen[{town}]" for town in TOWNS], posterior.sum(axis=(1, 3)) @ grid, strict=True))
    means["leaving"] = joint @ grid / joint.sum()

    assert stays.converged
    assert errors(stays, means).max() < 4.5
    assert errors(stays, {"leaving": 1.07 * means["leaving"]}).max() > 4.5
    assert abs(stays.log_evidence.value - np.log(joint.sum())) < 4.5 * stays.log_evidence.se < 0.5
    for runs in (stays.states("I", rng=1).sel(time=5), stays.forecast(until=6, rng=1).sel(time=5)):
        gaps = runs["I"].mean("run") - posterior.sum(axis=(1, 2)) @ ill
        assert (abs(gaps) < 4.5 * runs["I"].std("run") * np.sqrt(1 / 1000 + 1 / 400)).all()


def test_run_k_of_every_unit_has_one_joint_draw_and_its_own_luck(stays):
    flat = stays.draws.stack(run=["chain", "draw"]).transpose("run", ...)
    draws = set(map(tuple, np.column_stack([flat["leaving"], flat["seen"]])))
    ahead = stays.forecast(until=6, rng=2)
    past = stays.scenarios({"as it was": {}}, since=2, runs=50, rng=2).isel(scenario=0)
    for runs in (ahead, past, stays.states(runs=50, rng=2)):
        assert set(map(tuple, np.column_stack([runs["leaving"], runs["seen"]]))) <= draws
    luck = ahead["recovery"].sel(time=6) - ahead["leaving"] * ahead["I"].sel(time=5)
    assert abs(np.corrcoef(luck.transpose("town", "run"))[0, 1]) < 4.5 / np.sqrt(1000)
    assert stays.predict(runs=10, one_ahead=True)["beds"].dims == ("run", "time", "town")


def test_threads_change_nothing(stays):
    assert bn.fit(bn.Model(**BEDS), STAYS, by="town", shared="leaving", rng=1, threads=2).draws.identical(stays.draws)


def test_a_saved_panel_is_whole_and_can_be_updated(stays, tmp_path):
    stays.save(tmp_path / "fit.nc")
    loaded = bn.Fit.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(stays)
    assert loaded.log_evidence == stays.log_evidence
    xr.testing.assert_identical(loaded.forecast(until=7, runs=20, rng=1), stays.forecast(until=7, runs=20, rng=1))
    longer = loaded.update(pd.concat([STAYS, pd.DataFrame({"town": ["Bath"], "day": 9, "beds": 1})]), rng=1)
    assert longer.converged
    assert len(longer.data) == 16
    assert longer.draws["leaving"].mean() > stays.draws["leaving"].mean()


def test_separate_units_keep_their_dates_and_outlive_one_that_fails(tmp_path):
    dates = [*pd.date_range("2024-03-01", periods=3), *pd.date_range("2024-03-03", periods=3)]
    data = pd.DataFrame(
        {"town": np.repeat(TOWNS, 3), "date": dates + dates[:3], "cases": [3, 5, 4, 20, 18, 25, 1, -1, 2]}
    )
    model = steady("level", {"level": "gamma(2, 0.2)"})
    with pytest.warns(UserWarning, match="town 'Leeds': Left out.*not a count"):
        fit = bn.fit(model, data, by="town", rng=1)
    assert list(fit.failures) == ["Leeds"]
    assert np.isnan(fit.log_evidence.value)
    assert errors(fit, {"level[Bath]": 14 / 3.2, "level[Hull]": 65 / 3.2}).max() < 4.5
    for until in ("2024-03-07", 7):
        ahead = fit.forecast(until=until, runs=5)["cases"].swap_dims(time="date").notnull().all("run").to_pandas()
        assert list(ahead.index.day) == [3, 4, 5, 6, 7]
        assert list(ahead["Hull"]) == [False, False, True, True, True]

    fit.save(tmp_path / "fit.nc")
    mended = bn.Fit.load(tmp_path / "fit.nc").update(data.replace({"cases": {-1: 1}}), rng=1)
    totals = np.array([12, 63, 4])
    exact = stats.nbinom.logpmf(totals, 2, 0.2 / 3.2) + stats.multinomial.logpmf(
        mended.data["cases"].to_numpy().reshape(3, 3), totals, [1 / 3] * 3
    )
    assert mended.converged
    assert abs(mended.log_evidence.value - exact.sum()) < 4.5 * mended.log_evidence.se < 0.5


class Pickling(ThreadPoolExecutor):
    """It sends tasks and results as a pool of processes would."""

    def submit(self, *call):
        work, *arguments = pickle.loads(pickle.dumps(call))
        return super().submit(lambda: pickle.loads(pickle.dumps(work(*arguments))))


def test_an_executor_gives_the_same_draws_and_names_an_impossible_row():
    data = pd.DataFrame({"town": ["a", "b"], "day": 1, "people": [10, 0], "cases": 4})
    model = steady("level * people", {"level": "gamma(2, 1)"}, series={"people": {"column": "people"}})
    with Pickling(1) as executor:
        fit = bn.fit(model, data, by="town", rng=1, executor=executor)
    assert "no run of the model produced this" in fit.failures["b"]
    assert fit.units["a"].draws.identical(bn.fit(model, data[:1], by="town", rng=1).units["a"].draws)


def test_separate_peaks_of_a_units_own_parameter_are_weighed():
    data = pd.DataFrame({"town": ["a", "b"], "day": 1, "cases": [900, 400]})
    model = steady("scale * root ** 2", {"root": "normal(1, 2)", "scale": "uniform(99.9, 100.1)"})
    fit = bn.fit(model, data, by="town", shared="scale", rng=1)
    assert errors(fit, {"root[a]": 3 * np.tanh(3 / 4), "root[b]": 2 * np.tanh(2 / 4)}).max() < 4.5


def test_separate_peaks_of_a_shared_parameter_are_reported():
    data = pd.DataFrame({"town": ["a", "b"], "day": 1, "cases": [900, 920]})
    fit = bn.fit(steady("100 * root ** 2", {"root": "normal(0, 2)"}), data, by="town", shared="root", rng=1)
    assert "separate peaks" in fit.warning
    assert not fit.units["a"].converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "town", "shared": ["leavng"]}, "did you mean 'leaving'"),
        ({"by": "town", "shared": ["I"]}, "has no prior"),
        ({"by": "twn"}, "did you mean 'town'"),
        ({"by": "town", "start": {"York": 0}}, "unknown town 'York'"),
        ({"by": "town", "shared": "seen", "start": {"Hull": 3}}, "town 'Hull': .* is not after the start"),
        ({"shared": "seen"}, "name their column with by"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.fit(bn.Model(**BEDS), STAYS, **options)


def test_differences_need_one_unit_or_their_total(stays):
    scenarios = stays.scenarios({"base": {}, "faster": {"leaving": 0.9}}, until=6, runs=20, rng=1)
    assert bn.differences(scenarios.sum("town"))["difference"].item() > 0
    with pytest.raises(bn.InputError, match=r"sum\('town'\)"):
        bn.differences(scenarios)
