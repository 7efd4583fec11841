"""Changes that would alter the model before the runs begin. The flows are certain, so their totals are known."""

import functools

import pandas as pd
import pytest

import binomia as bn

pytestmark = pytest.mark.filterwarnings("ignore:The data say")
DAYS = pd.date_range("2024-03-01", periods=20)


@functools.cache
def fitted(count, between="step", dated=True):
    """The ten rows end at time 10, as 11 March begins."""
    model = bn.Model(
        dt=1,
        time_unit="day",
        **{"start": "2024-02-29"} if dated else {},
        parameters={
            "size": 1,
            "lag": 2,
            "stop": "2024-03-07" if dated else 6,
            "later": 15,
            "unsure": 9,
            "knots": [2, 12],
        },
        series={"level": {"times": [0, 4, 30], "values": [1, 1, 1], "between": between}},
        compartments={"X": 0},
        definitions={"is_on": "t < stop + lag"},
        flows={"f": {"to": "X", "count": count}},
        observations={"y": "poisson(p)"},
        priors={"p": "gamma(1, 1)", "unsure": "uniform(3, 20)"},
    )
    return bn.fit(model, {"when": DAYS[:10] if dated else range(1, 11), "y": [1] * 10}, ess=100, rng=1)


def total(fit, changes, **options):
    return fit.scenarios({"new": changes}, until=20, runs=2, rng=1, **options)["f"].mean()


@pytest.mark.parametrize(
    ("count", "changes", "since", "moved"),
    [
        ("t < stop", {"stop": "2024-03-04"}, "2024-03-04", 0),
        ("t < stop", {"stop": "2024-03-14"}, "2024-03-07", 7),
        ("t < stop", {"stop": "2024-03-04 12:00"}, "2024-03-04", 1),
        ("t < stop", {"stop": "2023-01-01"}, "2024-03-01", 0),
        ("min(max(t - stop, 0), 1)", {"stop": 3}, "2024-03-04", 16),
        ("later <= t", {"later": "2024-03-10"}, "2024-03-10", 11),
        ("is_on", {"lag": 5}, "2024-03-09", 3),
        ("piecewise(t, [1, later], [0, 0, 1])", {"later": 8}, "2024-03-09", 12),
        ("piecewise(t, knots, [0, 0, 1])", {"knots": [2, 8]}, "2024-03-09", 12),
        ("t >= unsure", {"unsure": 15}, "2024-03-04", 5),
        ("t >= 30 - later", {"later": "uniform(24.1, 24.9)"}, "2024-03-06", 14),
        ("level", {"level": pd.Series([1, 2, 2], DAYS[[1, 5, 19]])}, "2024-03-06", 30),
    ],
)
def test_a_change_in_the_past_is_refused_until_since_covers_it(count, changes, since, moved):
    fit, advice = fitted(count), f"'{next(iter(changes))}' alters the model from {since}, .* since set to {since},"
    for too_late in (None, pd.Timestamp(since) + pd.Timedelta(days=1)):
        with pytest.raises(bn.InputError, match=advice):
            total(fit, changes, since=too_late)
    with pytest.raises(bn.InputError, match=advice):
        fit.forecast(until=20, changes=changes)
    assert total(fit, changes, since=since) == moved


@pytest.mark.parametrize(("between", "since"), [("step", 7), ("linear", 2), ("rows", 2)])
def test_a_series_differs_from_the_first_step_that_reads_a_new_value(between, since):
    with pytest.raises(bn.InputError, match=f"since set to {since}, or give only its values from 10 on"):
        total(fitted("level", between, dated=False), {"level": pd.Series([1, 3, 3], [2, 7, 20])})


@pytest.mark.parametrize(
    ("count", "between", "changes", "moved"),
    [
        ("size * (t >= stop)", "step", {"size": 3, "stop": "2024-03-07"}, 30),
        ("piecewise(t, [stop], [0, size])", "step", {"size": 3}, 30),
        ("t >= later", "step", {"later": "2024-03-11"}, 10),
        ("level", "step", {"level": 2}, 20),
        ("level", "step", {"level": pd.Series([1, 2, 2], [0, 10, 20])}, 20),
        ("level", "linear", {"level": pd.Series([2, 2], [10, 20])}, 20),
        ("level", "rows", {"level": pd.Series(2, DAYS[10:])}, 20),
    ],
)
def test_other_changes_hold_from_the_last_row_on(count, between, changes, moved):
    assert total(fitted(count, between), changes) == moved
