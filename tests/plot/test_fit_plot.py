import numpy as np
import pytest
from matplotlib import pyplot
from small_outbreaks import small_sir

import binomia as bn

DATA = {"t": [1, 2, 3], "ill $": [2, None, 4], "cases": [1, 2, 1]}
pytestmark = pytest.mark.filterwarnings("ignore:The data say little")


def fitted(ill):
    observations = {"ill $": ill, "cases": "exactly(infection)"}
    return bn.fit(small_sir(observations, priors={"a": "beta(1, 9)", "I": "uniform(1, 4)"}), DATA, rng=1)


def test_the_panels_show_the_data_the_forecast_and_each_prior():
    fit = fitted("poisson(I)")
    ill, cases, a, first = bn.plot.fit(fit, until=7)
    ill.figure.canvas.draw()
    assert [ill.get_ylabel(), cases.get_ylabel(), a.get_xlabel(), first.get_xlabel()] == [r"Ill \$", "Cases", "a", "I"]
    _, forecast, data = ill.lines
    np.testing.assert_array_equal(data.get_ydata(), [2, np.nan, 4])
    assert forecast.get_xdata().tolist() == [3, 4, 5, 6, 7]
    x, prior = a.lines[0].get_data()
    assert prior == pytest.approx(bn.Beta(1, 9).pdf(x), rel=0.01)

    _, own = pyplot.subplots()
    assert bn.plot.fit(fit, forecast=False, ax=own).tolist() == [own]
    assert len(own.lines) == 2


def test_runs_that_fail_cost_only_their_bands():
    with pytest.warns(UserWarning, match="some bands are left out"):
        axes = bn.plot.fit(fitted("poisson(I + sqrt(3 - t))"))
    assert len(axes[0].lines) == 2


def test_a_weekly_forecast_is_drawn_on_the_scale_of_daily_data():
    keys = {"flows": {"arrival": {"to": "A", "count": 1}}, "observations": {"sick": "poisson(r * arrival)"}}
    model = bn.Model(time_unit="day", compartments={"A": 0}, priors={"r": "uniform(1, 100)"}, **keys)
    fit = bn.fit(model, {"day": range(1, 29), "sick": [10] * 28}, rng=1)
    panel = bn.plot.fit(fit, forecast=fit.forecast(until=56, every=7, rng=1))[0]
    assert panel.get_ylabel() == "Sick, in 1 day"
    assert all(abs(line.get_ydata() - 10).max() < 1.5 for line in panel.lines)


@pytest.mark.filterwarnings("error")
def test_a_series_from_the_data_leaves_out_the_forecast_without_a_warning():
    model = bn.Model(
        compartments={"I": 0},
        flows={"arrival": {"to": "I", "rate": "1"}},
        dt=1,
        series={"tests": {}},
        observations={"positive": "binomial(tests, p)"},
        priors={"p": "beta(1, 1)"},
    )
    fit = bn.fit(model, {"day": [1, 2, 3], "tests": [50, 60, 70], "positive": [5, 9, 8]}, rng=1)
    assert "forecast" not in [text.get_text() for text in bn.plot.fit(fit)[0].get_legend().get_texts()]
