import pandas as pd
import pytest
from rich_models import DAYS, KEYS
from scipy.stats import qmc

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore:.*still going")
MODEL = bn.Model(**KEYS)
OPTIONS = {"until": "2020-03-12", "runs": 30, "rng": 1}


def test_keep_chooses_variables_and_changes_no_run():
    whole, some = (bn.simulate(MODEL, keep=keep, **OPTIONS) for keep in (None, ["force", "drift", "I"]))
    assert (list(whole), list(some)) == (["S", "I", "drift", *MODEL.flows], ["force", "drift", "I"])
    assert some[["drift", "I"]].equals(whole[["drift", "I"]])
    assert some["force"].dims == ("run", "time", "age")
    with pytest.raises(bn.InputError, match=r"keep: .*did you mean 'force'"):
        bn.simulate(MODEL, keep="forse", **OPTIONS)


def test_a_designs_points_are_the_grids_cells(tmp_path):
    design = pd.DataFrame(qmc.LatinHypercube(2, seed=1).random(3) + 1, columns=["R", "lag"]).assign(closing=DAYS[:3])
    design.to_csv(tmp_path / "design.csv", index=False)
    result = bn.sweep(MODEL, design, **OPTIONS)
    assert result["reported"].dims == ("point", "statistic")
    assert bn.sweep(MODEL, tmp_path / "design.csv", **OPTIONS).equals(result)
    cell = bn.sweep(MODEL, design.iloc[1:2].to_dict("list"), **OPTIONS)
    assert result["reported"][1].values == pytest.approx(cell["reported"].values.ravel(), rel=1e-4)
    with pytest.raises(bn.InputError, match="did you mean 'lag'"):
        bn.sweep(MODEL, design.rename(columns={"lag": "lagg"}), **OPTIONS)


def test_scenarios_keep_each_runs_draws():
    model = MODEL.replace(R="lognormal(0, walk * 10)", walk="half_normal(0.05)", protection=bn.Beta([1, 5], [9, 5]))
    result = bn.scenarios(model, {"drawn": {}, "fixed": {"R": 2}}, **OPTIONS)
    alone = bn.simulate(model, **OPTIONS)
    for name in ("R", "walk", "protection"):
        assert (result[name].sel(scenario="drawn") == alone[name]).all()
    assert result["protection"].dims == ("scenario", "run", "dose")
    assert (result["R"].sel(scenario="fixed") == 2).all()
    assert (result["drift"].sel(scenario="drawn") == alone["drift"][:, -1]).all()
    assert list(bn.differences(result)["outcome"]) == ["reported", "drift"]


def test_a_checkpoint_holds_a_series_values(tmp_path):
    path, design = tmp_path / "visitors.csv", pd.DataFrame({"lag": [2, 3], "closing": DAYS[:2]})
    pd.DataFrame({"day": ["2020-03-01", "2020-03-20"], "visitors": [1, 2]}).to_csv(path, index=False)
    model, options = MODEL.replace(visitors=path), OPTIONS | {"checkpoint": tmp_path / "sweep.checkpoint"}
    path.unlink()
    assert bn.sweep(model, design, **options).identical(bn.sweep(MODEL, design, **options | {"rng": None}))
    with pytest.raises(bn.InputError, match="differs in its model"):
        bn.sweep(model.replace(visitors=1), design, **options)


def test_a_prior_cannot_name_a_delays_law():
    with pytest.raises(bn.InputError, match="the distribution of 'R' names 'report', which is a delay's law"):
        MODEL.replace(R="half_normal(report)")
