import csv
import io
import sys

import pandas as pd
import pytest

import binomia as bn
from binomia import Beta


@pytest.fixture
def trial(tmp_path):
    (path := tmp_path / "trial.csv").write_text("Arm,won,n\nB,9,40\nControl,2,20\nA,7,30\nControl,3,20\n")
    return [path, "--successes", "won", "--trials", "n", "--by", "arm"]


def test_counts_give_the_figures_of_the_library(cli):
    _, out, _ = cli("compare", "12/100", "15/100", "--prior", "2,8", "--better", "lower", "--margin", "0.01")
    (row,) = csv.DictReader(io.StringIO(out))
    expected = bn.compare(Beta(14, 96), Beta(17, 93), better="lower", margin=0.01).to_dict()
    assert {name: row[name] for name in expected} == {name: str(value) for name, value in expected.items()}


@pytest.mark.parametrize(
    ("option", "control", "others"), [([], "Control", ["A", "B"]), (["--control", "b"], "B", ["A", "Control"])]
)
def test_each_arm_of_a_file_meets_the_control(cli, trial, option, control, others):
    arms = {"Control": Beta(6, 36), "A": Beta(8, 24), "B": Beta(10, 32)}
    table = pd.read_csv(io.StringIO(cli("compare", *trial, *option)[1]))
    assert table.treatment.tolist() == others
    assert table.prob_better.tolist() == pytest.approx([bn.compare(arms[control], arms[o]).prob_better for o in others])
    assert table.prob_best.tolist() == pytest.approx(bn.prob_best(arms)[others].tolist())


@pytest.mark.parametrize("counts", [["120/1000", "150/1000"], ["120/1000", "150/1000", "0/3"]])
def test_a_terminal_is_told_which_way_is_better(cli, monkeypatch, tmp_path, counts):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, out, _ = cli("compare", *counts, "--plot", tmp_path / "arms.svg")
    assert "A higher rate is better" in out
    assert "0.9751" in out
    assert "<svg" in (tmp_path / "arms.svg").read_text()


def test_a_table_serves_as_the_prior(cli, tmp_path):
    (prior := tmp_path / "expert.csv").write_text("rate,weight\n0.25,1\n0.75,1\n")
    table = pd.read_csv(io.StringIO(cli("compare", "0/1", "1/1", "--prior", prior)[1]))
    assert table.prob_better[0] == pytest.approx(0.75**2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["1/2"], "from 2 to"),
        (["3/2", "1/2"], "the successes in '3/2'"),
        (["1.5/2", "1/2"], "whole number"),
        (["trial.csv"], "--successes and --by"),
        (["1/2", "1/2", "--prior", "0,1"], "--prior: alpha"),
        (["1/2", "1/2", "--prior", "flat"], "a file that exists"),
        (["1/2", "1/2", "--mass", "95"], "--mass must be"),
        (["1/2", "1/2", "--control", "placebo"], "unknown arm"),
    ],
)
def test_bad_input_is_explained(cli, arguments, message):
    status, _, err = cli("compare", *arguments)
    assert status == 2
    assert message in err


def test_arms_named_by_two_columns_in_mixed_spellings(cli, tmp_path):
    (path := tmp_path / "arms.csv").write_text("page,size,sold\nA,big,1\na,big,0\nA,small,1\n")
    command = "compare", path, "--successes", "sold", "--by", "page", "--by", "size"
    assert "--spellings" in cli(*command)[2]
    assert cli(*command, "--spellings", "merge")[1].splitlines()[1].lower().startswith('"a, big","a, small",')


@pytest.mark.parametrize(
    "arguments",
    [
        ["10/10000", "0/100"],
        ["0/100", "10/10000"],
        ["9990/10000", "100/100"],
        ["0/5000", "0/50"],
        ["50/1000", "0/0"],
        ["0/0", "0/0"],
        ["0/1000", "0/10", "--better", "lower", "--margin", "-0.02"],
        ["500/1000", "10/10000", "0/100", "--better", "lower"],  # each beats the control, but the prior picks the best
    ],
)
def test_the_default_prior_gives_no_verdict_of_its_own(cli, arguments):
    status, out, err = cli("compare", *arguments)
    assert (status, out) == (2, "")
    assert "set --prior" in err
    assert cli("compare", *arguments, "--prior", "1,1")[0] == 0


@pytest.mark.parametrize(
    "counts", ["120/1000 150/1000", "0/100 10/100", "0/100 1/100", "0/100 0/100", "0/3 3/3", "10/10000 2/100"]
)
def test_a_verdict_of_the_counts_is_given_under_the_flat_prior(cli, counts):
    assert cli("compare", *counts.split()) == (0, cli("compare", *counts.split(), "--prior", "1,1")[1], "")


@pytest.fixture
def countries(tmp_path):
    rows = ["FR,control,50,1000", "FR,new,60,1000", "UK,control,300,1000", "UK,new,250,1000"]
    (path := tmp_path / "countries.csv").write_text("\n".join(["country,group,won,n", *rows, ""]))
    return [path, "--successes", "won", "--trials", "n"]


def test_each_stratum_has_its_own_control(cli, countries, tmp_path):
    out = cli("compare", *countries, "--by", "group", "--within", "country", "--plot", tmp_path / "arms.svg")[1]
    table = pd.read_csv(io.StringIO(out))
    expected = [bn.compare(Beta(51, 951), Beta(61, 941)), bn.compare(Beta(301, 701), Beta(251, 751))]
    assert table.country.tolist() == ["FR", "UK"]
    for figure in ("prob_better", "prob_best"):
        assert table[figure].tolist() == pytest.approx([each.prob_better for each in expected])


@pytest.mark.parametrize(
    "options", ["--by country --by group", "--by group --by country", "--by country --by group --control new"]
)
def test_crossed_columns_may_be_strata(cli, countries, options):
    status, _, err = cli("compare", *countries, *options.split())
    assert status == 2
    assert "set --by to 'group' and set --within to 'country'" in err


def test_a_control_named_in_full_serves_every_arm(cli, countries):
    out = cli("compare", *countries, "--by", "country", "--by", "group", "--control", "uk, control")[1]
    assert pd.read_csv(io.StringIO(out)).control.tolist() == ["UK, control"] * 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("US,new,5,50", "in country 'US', there is no arm 'control'"),
        ("US,control,10,10000\nUS,new,0,100", "in country 'US', a flat prior gives a chance of 0.89"),
    ],
)
def test_a_stratum_that_cannot_be_compared_is_named(cli, countries, rows, message):
    countries[0].write_text(countries[0].read_text() + rows)
    assert message in cli("compare", *countries, "--by", "group", "--within", "country")[2]


@pytest.mark.parametrize(
    "text", ["Weight;Alpha;Beta\n80%;19,5;58\n20%;1;1\n", '"","w","a","b"\n"comp1",0.8,19.5,58\n"robust",0.2,1,1\n']
)
def test_a_file_holds_a_mixture_to_compare_and_plan_with(cli, tmp_path, text):
    (path := tmp_path / "prior.csv").write_text(text)
    prior, given = (
        bn.Mixture([Beta(19.5, 58), Beta(1, 1)], [0.8, 0.2]),
        ["--prior", f"control={path}", "--prior", "1,1"],
    )
    compared = pd.read_csv(io.StringIO(cli("compare", "1/6", "14/24", *given)[1]))
    assert compared.prob_better[0] == pytest.approx(bn.compare(prior.update(1, 6), Beta(15, 11)).prob_better)
    planned = pd.read_csv(io.StringIO(cli("plan", "--control", 0.25, "--treatment", 0.6, "--trials", 9, *given)[1]))
    assert planned.power[0] == pytest.approx(bn.power(9, control=0.25, treatment=0.6, prior={"control": prior}))


def test_two_mixtures_in_a_file_are_not_blended(cli, tmp_path):
    (path := tmp_path / "priors.csv").write_text("prior,weight,alpha,beta\nmap,1,19,58\nwide,0.8,19,58\nwide,0.2,1,1\n")
    assert "add up to 2, not 1" in cli("compare", "1/6", "14/24", "--prior", path)[2]
