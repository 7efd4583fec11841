import io

import pandas as pd
import pytest

import binomia as bn
from binomia.cli.counts import parse_counts
from binomia.cli.values import parse_share


def table(cli, line, *more):
    return pd.read_csv(io.StringIO(cli("plan", *line.split(), *more)[1]))


def test_the_size_comes_with_its_power_and_false_wins(cli, tmp_path):
    (row,) = table(cli, "--control 25% --treatment 50% --power 60% --plot", tmp_path / "power.svg").itertuples()
    assert row.control_trials == bn.sample_size(control=0.25, treatment=0.5, power=0.6)
    assert row.power == pytest.approx(bn.power(row.control_trials, control=0.25, treatment=0.5))
    assert row.false_win == pytest.approx(bn.power(row.control_trials, control=0.25, treatment=0.25))
    assert "<svg" in (tmp_path / "power.svg").read_text()


def test_each_look_has_a_row(cli):
    line = "--control 5,5 --treatment 0.2 --trials 20:40 --looks 2 --prior Control=4,4 --so-far 3/5:1/5 --better lower"
    design = {"control": bn.Beta(5, 5), "treatment": 0.2, "prior": {"control": bn.Beta(4, 4)}, "better": "lower"}
    design |= {"so_far": [(3, 5), (1, 5)], "margin": 0.01}
    expected = [bn.power((10, 20), **design), bn.power((20, 40), looks=2, **design)]
    assert table(cli, line, "--margin", "1%").power.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--treatment 0,3", "a Beta's two shapes"),
        ("--treatment 10%", "set --better"),
        ("--treatment 0.3 --trials 10 --power 0.8", "not both"),
        ("--treatment 0.3 --trials ten", "--trials must be"),
        ("--treatment 0.3 --margin nan", "finite"),
        ("--treatment 0.3 --prior 1,1 --prior 2,2", "twice"),
    ],
)
def test_bad_input_is_explained(cli, options, message):
    status, _, err = cli("plan", "--control", "0.2", *options.split())
    assert status == 2
    assert message in err


@pytest.mark.parametrize("text", ["12,000/100,000", "12 000/100 000", "12'000/1,00,000", "12_000/1e5"])
def test_counts_are_read_as_typed(text):
    assert parse_counts(text) == (12_000, 100_000)


@pytest.mark.parametrize("text", ["12.000/100.000", "1,5/10", "0,500/1000", "1,0000/20000"])
def test_unclear_counts_are_refused(text):
    with pytest.raises(bn.InputError, match="not successes/trials"):
        parse_counts(text)


def test_a_percentage_is_the_same_number_as_its_decimal():
    assert [parse_share("", text) for text in ("1.1%", "-5 %", "0.011")] == [0.011, -0.05, 0.011]
