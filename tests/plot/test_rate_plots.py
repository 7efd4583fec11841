from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import binomia as bn
from binomia import Beta, Discrete

EXPERT = Discrete(np.arange(10, 20) / 20, [0.005, 0.01, 0.05, 0.10, 0.22, 0.33, 0.22, 0.05, 0.014, 0.001])


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label().strip().startswith(label))
    return found


def traces(drawn, distribution):
    return np.allclose(drawn.get_ydata(), distribution.pdf(drawn.get_xdata()))


def rates_of(names, **options):
    counts = {"ward": names, "k": np.arange(len(names)) % 7, "n": [20] * len(names)}
    return bn.rates(counts | options.pop("columns", {}), successes="k", trials="n", by="ward", **options)


def test_densities_are_titled_from_their_parameters():
    shapes = [(1, 1), (5, 1), (1, 3), (0.5, 0.5)]
    settings = dict(matplotlib.rcParams)
    for ax, shape in zip(bn.plot.densities([Beta(*shape) for shape in shapes]), shapes, strict=True):
        assert ax.get_title() == f"Beta{shape}"
        assert traces(ax.lines[0], Beta(*shape))
        assert 1 < ax.get_ylim()[1] < 6
    assert dict(matplotlib.rcParams) == settings


def test_named_densities_share_the_axes_given_and_names_stay_text():
    _, ax = pyplot.subplots()
    assert bn.plot.densities({"_first": Beta(2, 3), r"$\oops$": EXPERT}, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert len(ax.get_legend().texts) == 2


def test_a_beta_update_is_one_plot():
    ax = bn.plot.update(Beta(15, 5), 39, 60)
    assert traces(line(ax, "Prior"), Beta(15, 5))
    assert traces(line(ax, "Posterior Beta(54, 26)"), Beta(54, 26))
    assert line(ax, "39 of 60").get_xdata()[0] == 0.65
    assert "95% interval 0.569 to 0.773" in ax.get_legend_handles_labels()[1]


def test_a_table_update_is_stacked_with_modes_and_interval():
    assert [ax.get_title("left") for ax in bn.plot.update(EXPERT, 39, 60, mass=0.98)] == [
        "Prior, mode 0.75",
        "Likelihood of 39 of 60, mode 0.65",
        "Posterior, mode 0.7; 98% interval 0.6 to 0.8",
    ]


def test_a_very_narrow_posterior_fills_the_view():
    assert np.ptp(bn.plot.update(Beta(1, 1), 3 * 10**11, 10**12).get_xlim()) < 1e-5


def test_history_ends_at_the_update_with_all_the_data():
    ax = bn.plot.history(Beta(2, 2), [(7, 10), (6, 10), (8, 10), (5, 10), (9, 10)], truth=0.7)
    assert traces(line(ax, "To batch 5"), Beta(37, 17))
    assert (line(ax, "Truth").get_xdata()[0], line(ax, "Truth").get_linestyle()) == (0.7, "--")
    assert len(ax.lines) == 7


def test_check_puts_true_and_sampled_bars_side_by_side():
    true, sampled = bn.plot.check(Discrete([0, 1], [1, 3]).check([0, 0, 0, 1, 1])).containers
    assert (true.datavalues, sampled.datavalues) == (pytest.approx([0.25, 0.75]), pytest.approx([0.6, 0.4]))


def test_intervals_pair_each_name_with_its_interval():
    table = rates_of(["a", "b", "c"])
    ax = bn.plot.intervals(table)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "b", "a"]
    np.testing.assert_allclose([ends[:, 0] for ends in ax.collections[0].get_segments()], table[["low", "high"]][::-1])


def test_many_intervals_are_ranked():
    table = rates_of(range(200))
    np.testing.assert_allclose(line(bn.plot.intervals(table), "Posterior").get_ydata(), np.sort(table["mean"])[::-1])


@pytest.mark.parametrize("times", [[1, 1, 2, 2], pd.to_datetime(["2024-01-01"] * 2 + ["2024-01-08"] * 2)])
def test_intervals_through_time_have_a_band_for_each_group(times):
    table = rates_of(["a", "b"] * 2, columns={"week": times}, time="week")
    ax = bn.plot.intervals(table)
    assert (ax.get_xlabel(), len(ax.collections)) == ("week", 2)
    np.testing.assert_allclose(line(ax, "b").get_ydata(), table.query("ward == 'b'")["mean"])


def test_the_shaded_area_of_a_comparison_is_its_probability():
    result = bn.compare(Beta(121, 881), Beta(101, 901), better="lower", margin=0.01)
    x, y = bn.plot.comparison(result)[1].collections[0].get_paths()[0].vertices.T
    assert abs(np.trapezoid(y, x)) == pytest.approx(result.prob_better, abs=0.002)


def test_so_is_that_between_two_tables():
    result = bn.compare(EXPERT, EXPERT.update(39, 60), margin=-0.05)
    heights, edges, _ = bn.plot.comparison(result)[1].patches[1].get_data()
    assert heights @ np.diff(edges) == pytest.approx(result.prob_better, abs=0.002)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: bn.plot.densities([]),
        lambda: bn.plot.update(0.5, 1, 2),
        lambda: bn.plot.update(Beta(1, 1), 3, 2),
        lambda: bn.plot.history(Beta(1, 1), [7, 10]),
        lambda: bn.plot.intervals(pd.DataFrame({"mean": [1]})),
        lambda: bn.plot.comparison(Beta(1, 1)),
        lambda: bn.plot.check([1, 2]),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(draw):
    with pytest.raises(bn.InputError):
        draw()
    assert not pyplot.get_fignums()


def test_the_truth_must_be_a_number():
    with pytest.raises(bn.InputError, match="truth"):
        bn.plot.history(bn.Beta(2, 2), [(1, 2)], truth="high")


@pytest.mark.parametrize("label", ["red\x1b[31m", "bell\x07 \ufffe"])
def test_control_characters_leave_an_svg_sound(label, tmp_path):
    table = bn.rates({"who": [label, "plain"], "won": [1, 0]}, successes="won", by="who")
    bn.plot.intervals(table).figure.savefig(tmp_path / "plot.svg")
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


def test_a_prior_stays_in_view_only_when_it_conflicts():
    for draw in (bn.plot.update, lambda prior, *counts: bn.plot.history(prior, [counts])):
        assert draw(Beta(20, 180), 6000, 10_000).get_xlim()[0] < 0.08
        assert draw(Beta(1, 1), 0, 10_000).get_xlim()[1] < 0.01


def test_a_history_names_each_beta():
    assert "To batch 2: 9 of 20, Beta(11, 13)" in bn.plot.history(Beta(2, 2), [(4, 10), (5, 10)]).lines[2].get_label()


def test_many_densities_get_a_row_each():
    ax = bn.plot.densities(Beta(np.arange(2, 15), 10))
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert (ax.get_yticklabels()[0].get_text(), x[y.argmax()]) == ("Beta(2, 10)", pytest.approx(0.1, abs=0.003))
    ax = bn.plot.densities(Beta(np.arange(2, 33), 10))
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], Beta(32, 10).interval())


def test_a_gamma_is_drawn_past_one():
    ax = bn.plot.update(bn.Gamma(2, 1), 30, 2.5)
    assert traces(line(ax, "Posterior Gamma(32, 3.5)"), bn.Gamma(32, 3.5))
    assert ax.get_xlim()[1] > 15


def test_a_dozen_groups_through_time_are_named_at_their_ends():
    names = [f"ward ${k}" for k in range(12)]
    ax = bn.plot.intervals(rates_of(names * 2, columns={"week": [1] * 12 + [2] * 12}, time="week"))
    ends = {text.get_text().replace("\\$", "$"): text.xy for text in ax.texts}
    assert [tuple(ends[name]) for name in sorted(names)] == [tuple(line.get_xydata()[-1]) for line in ax.lines]


def test_intervals_take_pooled_groups():
    pooled = bn.pool({"g": list("abc"), "k": [3, 9, 20], "n": [50, 60, 70]}, successes="k", trials="n", by="g")
    assert sorted(bn.plot.intervals(pooled).lines[0].get_xdata()) == sorted(pooled.table["mean"])
