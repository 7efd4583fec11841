import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot

import binomia as bn
from binomia.plot.bands import LEVELS, band_quantiles

GRID = {"a": [0.001, 0.0002, 0.0005], "b": [0.1, 0.3]}


def test_runs_draws_the_median_of_the_groups_total():
    result = bn.simulate("age-seir", until=30, runs=101, rng=1)
    settings, given = dict(matplotlib.rcParams), pyplot.subplots()[1]
    assert bn.plot.runs(result, "I", ax=given) is given
    assert (given.lines[0].get_ydata() == result["I"].sum("group").median("run")).all()
    assert (given.get_xlabel(), len(given.texts)) == ("Time (days)", 0)
    assert dict(matplotlib.rcParams) == settings


def test_runs_that_die_out_early_are_set_apart_and_counted():
    result = bn.simulate("sir", runs=2000, rng=1)
    took_off = result["S"][:, -1] < 900
    ax = bn.plot.runs(result)
    assert f"{took_off.mean().item():.0%} of runs" in ax.texts[0].get_text()
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(result["S"][took_off.values, -1].median(), abs=1)
    assert not bn.plot.runs(result, split=False).texts


def test_doses_do_not_hide_that_runs_died_out():
    result = bn.simulate(bn.Model.load("age-seir").replace(first_cases=[0, 1, 0]), until=300, runs=200, rng=1)
    assert "died out early" in bn.plot.runs(result).texts[0].get_text()


def test_a_few_runs_are_drawn_singly():
    result = bn.simulate("sir", runs=3, rng=1)
    assert [len(bn.plot.runs(some).lines) for some in (result, result.isel(run=0))] == [9, 3]


def test_the_heat_map_puts_each_cell_in_its_place_and_marks_the_unfinished():
    with pytest.warns(UserWarning, match="still going"):
        result = bn.sweep("sir", GRID, until=100, rng=1)
    ax = bn.plot.surface(result, "epidemic_size", kind="heatmap")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert (ax.collections[0].get_array() == result["epidemic_size"].sortby("a").sel(statistic="mean").values).all()
    assert [0.0002, 0.1] in ax.lines[0].get_xydata().tolist()


def test_one_name_gives_a_curve_and_two_a_surface():
    result = bn.sweep("sir", GRID, rng=1)
    assert bn.plot.surface(result).get_zlabel() == "Never infected, mean"
    curve = bn.plot.surface(result.sel(a=0.001), "peak").lines[0]
    assert (curve.get_ydata() == result["peak"].sel(a=0.001, statistic="mean").values).all()
    with pytest.raises(bn.InputError, match="did you mean 'peak'"):
        bn.plot.surface(result, "peek")


def test_scenario_labels_stay_text():
    result = bn.scenarios("sir", {"base": {}, r"$\oops$": {"b": 0.3}}, runs=50, rng=1)
    ax = bn.plot.scenarios(result)
    ax.figure.canvas.draw()
    assert ax.containers[-1][0].get_xdata()[0] == pytest.approx(np.diff(result["epidemic_size"].mean("run"))[0])


def test_only_counts_are_added_up_or_called_people():
    result = bn.simulate("age-dose", until=20, runs=21, keep=["I", "prevalence", "next_dose"], rng=1)
    people, prevalence, doses = bn.plot.runs(result, list(result)).figure.axes
    assert [ax.get_ylabel() for ax in (people, prevalence, doses)] == ["People", "prevalence", "next_dose"]
    assert (people.lines[0].get_ydata() == result["I"].sum(["age", "dose"]).median("run")).all()
    assert (prevalence.lines[0].get_ydata() == result["prevalence"].sel(age="child").median("run")).all()
    assert (len(doses.collections[0].get_segments()), doses.get_xlabel()) == (9, "Date")
    assert bn.plot.runs(result, list(result), ax=pyplot.subplots()[1]).get_ylabel() == "Value"


@pytest.mark.parametrize("index", [[2, 40], ["2025-01-02", "2025-02-09"]])
def test_observed_points_go_on_their_dates(index):
    ax = bn.plot.runs(bn.simulate("age-dose", until=5, runs=1, rng=1), "I", observed=pd.Series([1, 2], index))
    assert ax.lines[0].get_xydata()[2, 0] == dates.datestr2num("2025-01-02")
    assert ax.lines[-1].get_xdata() == pytest.approx(dates.datestr2num(["2025-01-02", "2025-02-09"]), abs=1e-6)


def test_a_designs_points_keep_their_values():
    design = pd.DataFrame({"a": [5e-4, 2e-4, 9e-4, 3e-4], "b": [0.1, 0.4, 0.3, 0.2], "I": [1, 4, 2, 3]})
    three, two = (bn.sweep("sir", design.iloc[:, :names], runs=20, rng=1) for names in (3, 2))
    panels = bn.plot.surface(three, "peak").figure.axes
    assert dict(panels[2].lines[0].get_xydata()) == dict(zip(design["I"], three["peak"][:, 0].values, strict=True))
    dots = bn.plot.surface(two, "peak", kind="heatmap").collections[0]
    drawn = dict(zip(dots.get_offsets()[:, 1], dots.get_array(), strict=True))
    assert drawn == dict(zip(design["b"], two["peak"][:, 0].values, strict=True))
    assert bn.plot.surface(two).collections
    assert not bn.plot.surface(two.isel(point=[0, 1])).collections  # which lie on a line


def test_a_freak_is_not_among_the_single_runs():
    result = bn.simulate("sir", until=5, runs=40, rng=1)
    result["I"][0] += 10_000
    assert max(max(each.get_ydata()) for each in bn.plot.runs(result, "I").lines) < 10_000


@pytest.mark.filterwarnings("ignore:.*still going")
def test_a_dated_sweep_s_key_gives_the_date():
    model = bn.Model(**bn.Model.load("sir").to_dict() | {"start": "2024-01-01", "time_unit": "day"})
    ax = bn.plot.surface(bn.sweep(model, {"b": [0.1, 0.2]}, until="2024-01-03", runs=5, rng=1))
    assert ax.get_legend().get_texts()[-1].get_text().endswith("still going on 2024-01-03 (time 2)")


@pytest.mark.parametrize("runs", [1, 2, 21, 400])
def test_the_bands_quantiles_are_numpys(runs):
    values = np.random.default_rng(runs).integers(0, 50, (runs, 4))
    for each in (values, values > 9, np.where([0, 0, 1, 0] * (values == values[0]), np.nan, values / 7)):
        before = each.copy()
        np.testing.assert_allclose(band_quantiles(each), np.quantile(each + 0.0, LEVELS, axis=0), rtol=1e-14)
        np.testing.assert_array_equal(each, before)


def test_many_groups_have_a_median_each_on_the_axis_of_dates():
    flows = {"out": {"from": "I", "probability": 0.1}}
    keys = {"compartments": {"I": list(range(100, 140))}, "definitions": {"share": "I / 200"}, "flows": flows}
    model = bn.Model(groups=[f"g{n}" for n in range(40)], start="2025-01-01", time_unit="day", **keys)
    result = bn.simulate(model, until=5, runs=21, keep="share", rng=1)
    ax = bn.plot.runs(result, "share")
    lines = np.array(ax.collections[0].get_segments())
    assert (lines[:, :, 1] == result["share"].median("run").transpose("group", "time")).all()
    assert ax.get_xlim() == tuple(lines[0, [0, -1], 0]) == tuple(dates.datestr2num(["2025-01-01", "2025-01-06"]))


@pytest.mark.parametrize("kind", ["surface", "heatmap"])
def test_marks_dont_cover_a_large_design(kind):
    design = pd.DataFrame(np.random.default_rng(1).uniform(0.001, 0.002, (3000, 2)), columns=["a", "b"])
    with pytest.warns(UserWarning, match="still going"):
        result = bn.sweep("sir", design, until=1, runs=2, rng=1)
    assert 450 < len(bn.plot.surface(result, kind=kind).lines[0].get_xdata()) <= 900


def test_by_draws_each_groups_count_summed_over_the_other_dimensions():
    result = bn.simulate("age-dose", until=20, runs=1, keep="S", rng=1)
    ax = bn.plot.runs(result, "S", by="age")
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], result["S"][0].sum("dose").T)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [f"S[{age}]" for age in result["age"].values]
    assert result["S"].attrs["role"] == "compartment"
    with pytest.raises(bn.InputError, match="did you mean 'age'"):
        bn.plot.runs(result, "S", by="ages")


@pytest.mark.parametrize(("until", "last"), [(35, 70), (36, np.nan)])
def test_a_steady_flow_is_drawn_level_and_says_its_interval(until, last):
    model = bn.Model(time_unit="day", compartments={"A": 0}, flows={"births": {"to": "A", "count": 10}})
    ax = bn.plot.runs(bn.simulate(model, until=until, every=7, runs=1, rng=1), ["births", "A"])
    births, stock = (line.get_ydata() for line in ax.lines)
    np.testing.assert_array_equal(births[[0, 1, -2, -1]], [np.nan, 70, 70, last])
    assert stock[[0, -1]].tolist() == [0, 10 * until]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["births\nper 7 days", "A"]


def test_a_heat_map_names_the_values_swept_where_they_fit():
    result = bn.sweep("sir", {"a": np.linspace(0.0001, 0.001, 10), "b": [0.3, 0.6, 0.9]}, runs=2, rng=1)
    ax = bn.plot.surface(result, kind="heatmap")
    assert ax.get_yticks().tolist() == [0.3, 0.6, 0.9]
    assert len(ax.get_xticks()) < 10


def test_large_differences_have_labels_that_dont_touch():
    result = bn.scenarios("sir", {"base": {}, "children first": {}}, runs=5, outcomes="peak", rng=1)
    result["peak"][1] -= 145_000
    (ax := bn.plot.scenarios(result)).figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert min(right.x0 - left.x1 for left, right in itertools.pairwise(boxes)) > 10
