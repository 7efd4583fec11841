import io
import pydoc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import binomia as bn

DATA = {
    "ward": list("ABCA"),
    "k": [3, 0, 40, 9],
    "n": [50, 20, 90, 70],
    "years": [1.5, 0.25, 8, 2],
    "day": [1, 1, 1, 3],
}
TRIALS = {"successes": "k", "trials": "n", "by": "ward"}
EXPOSURE = {"successes": "k", "exposure": "years", "by": "ward"}


@pytest.mark.parametrize(("prior", "shape", "rate"), [(None, 1, 0), (bn.Gamma(0.5, 2), 0.5, 2)])
def test_exposure(prior, shape, rate):
    table = bn.rates(DATA, **EXPOSURE, prior=prior, per=100, target=400)
    law = stats.gamma(shape + np.array([12, 0, 40]), scale=100 / (rate + np.array([3.5, 0.25, 8])))
    expected = np.transpose([[3.5, 0.25, 8], law.mean(), *law.interval(0.95), law.sf(400)])
    assert table[["exposure", "mean", "low", "high", "prob_above"]].to_numpy() == pytest.approx(expected)


def test_exposure_fades():
    table = bn.rates(DATA, **EXPOSURE, time="day", half_life=2)
    assert table.loc[1, ["successes", "exposure", "new_exposure", "mean"]].tolist() == [10.5, 2.75, 2, 11.5 / 2.75]


def test_no_exposure_and_a_billion_events():
    table = bn.rates({"ward": ["A", "B"], "k": [0, 10**9], "years": [0, 1e13]}, **EXPOSURE)
    assert table["mean"].tolist() == pytest.approx([np.nan, 1e-4], nan_ok=True)


@pytest.mark.parametrize(
    "prior",
    [
        bn.Beta(2, 3),
        bn.Mixture([bn.Beta(9, 40), bn.Beta(1, 1)], [3, 1]),
        bn.Discrete([0.1, 0.2, 0.4], [1, 2, 3]),
        bn.Discrete.grid(bn.Beta(2, 3)),
    ],
)
def test_a_target_under_any_prior(prior):
    table = bn.rates(DATA, **TRIALS, prior=prior, target=0.2)
    assert table["prob_above"].to_numpy() == pytest.approx(prior.update(table["successes"], table["trials"]).sf(0.2))


def test_a_target_when_pooled():
    expected = [each.sf(0.2) for each in bn.pool(DATA, **TRIALS).values()]
    assert bn.rates(DATA, **TRIALS, pool=True, target=20, per=100)["prob_above"].tolist() == pytest.approx(expected)


def test_a_scaled_table_carries_on():
    data, options = pd.DataFrame(DATA), TRIALS | {"per": 1000, "target": 100}
    carried = bn.rates(data[2:], **options, previous=bn.rates(data[:2], **options))
    assert carried.drop(columns="fingerprints").equals(bn.rates(data, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TRIALS | {"target": 10}, "from 0 to 1"),
        (TRIALS | {"per": 0}, "per must be above 0"),
        (TRIALS | EXPOSURE, "give one of them"),
        (EXPOSURE | {"pool": True}, "pooling is for trials"),
        (EXPOSURE | {"prior": bn.Beta(1, 1)}, "single Gamma"),
        (EXPOSURE | {"data": DATA | {"years": [0, 1, 1, 1]}}, "no exposure"),
        (EXPOSURE | {"data": DATA | {"years": [1, -1, 1, 1]}}, "negative"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bn.InputError, match=message):
        bn.rates(**{"data": DATA} | options)


def test_help_is_readable():
    assert max(map(len, pydoc.plain(pydoc.render_doc(bn.rates)).splitlines())) < 600


def test_the_command(cli, tmp_path):
    pd.DataFrame(DATA).to_csv(path := tmp_path / "wards.csv", index=False)
    options = ["--successes=k", "--exposure=years", "--by=ward", "--prior=1,2", "--per=1,000", "--funnel"]
    _, out, _ = cli("rate", path, *options, "--plot", tmp_path / "funnel.svg")
    assert pd.read_csv(io.StringIO(out))["mean"][2] == pytest.approx(4100)
    assert "99.8% limits" in (tmp_path / "funnel.svg").read_text()
    _, out, _ = cli("rate", "0/9", "--target=10%", "--per=1000")
    assert pd.read_csv(io.StringIO(out))["prob_above"][0] == pytest.approx(0.9**10)


@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_a_funnel_names_the_groups_past_the_exact_tails(size):
    k = np.array([0, 2, 3, 8, 10, 20, 21, 22])
    table = bn.rates({"id": k, "k": k, "n": [100] * 8}, successes="k", by="id", **{size: "n"}, per=100, target=10)
    law = stats.binom(100, 0.1) if size == "trials" else stats.poisson(10)
    outside = np.abs(law.cdf(k) - law.pmf(k) / 2 - 0.5) > 0.499
    assert [text.get_text() for text in bn.plot.funnel(table).texts] == list(map(str, k[outside]))


@pytest.mark.parametrize("k", [0, 10**9])
def test_a_funnel_of_no_events_or_all(k):
    assert not bn.plot.funnel(bn.rates({"k": [k], "n": [10**9]}, successes="k", trials="n")).texts
