"""Adding to an earlier table of rates: nothing counts twice, and nothing is forgotten."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import binomia as bn
from binomia.rate_analysis.batches import with_fingerprints
from binomia.tables.writing import write_table

SAVED = Path(__file__).parent / "saved"
DATA = pd.read_csv(SAVED / "synthetic_weeks.csv")
COLUMNS = {"successes": "k", "trials": "n", "by": "line"}
WEEKLY = {"time": "day", "period": "week"}
FADED = WEEKLY | {"half_life": 7}
SUFFIXES = [".csv", ".json", ".parquet", ".nc"]


@pytest.fixture(params=["frame", *SUFFIXES])
def keep(request, tmp_path):
    """Hold a result as a frame, or save it as --out does."""

    def save(table):
        write_table(with_fingerprints(table), path := tmp_path / f"rates{request.param}")
        return path

    return (lambda table: table) if request.param == "frame" else save


def test_a_batch_is_added_once(keep):
    batches, previous = [DATA[:3], DATA[3:5], DATA[5:7], DATA[7:]], None
    for batch in batches:
        previous = keep(bn.rates(batch, **COLUMNS, previous=previous))
    for batch in [*batches, batches[0][::-1], batches[1].astype({"day": "datetime64[s]", "k": float})]:
        with pytest.raises(bn.InputError, match=r"already been added.*repeated"):
            bn.rates(batch, **COLUMNS, previous=previous)
    assert bn.rates(DATA[7:], **COLUMNS, previous=previous, repeated="add")["trials"].tolist() == [600, 192]


def test_two_batches_may_have_equal_counts(keep):
    first = keep(bn.rates(DATA[:1], **COLUMNS))
    assert bn.rates(DATA[2:3], **COLUMNS, previous=first)["trials"].tolist() == [200]


def test_a_table_saved_by_pandas_is_guarded_too(tmp_path):
    bn.rates(DATA[:3], **COLUMNS).to_csv(path := tmp_path / "rates.csv")
    with pytest.raises(bn.InputError, match="very counts"):
        bn.rates(DATA[:3], **COLUMNS, previous=path)
    bn.rates(DATA[3:], **COLUMNS, previous=path).to_csv(path, index=False)
    for batch in (DATA[:3], DATA[3:]):
        with pytest.raises(bn.InputError, match="option repeated"):
            bn.rates(batch, **COLUMNS, previous=path)


def test_a_large_file_is_known_by_its_contents(tmp_path):
    large = DATA.loc[np.arange(20_000) % len(DATA)]
    large.to_csv(path := tmp_path / "large.csv", index=False)
    first = bn.rates(large, **COLUMNS)
    with pytest.raises(bn.InputError, match="already been added"):
        bn.rates(path, **COLUMNS, previous=first)
    large.assign(day="2026-01-01").to_csv(path, index=False)
    assert bn.rates(path, **COLUMNS, previous=first)["trials"].tolist() == (2 * first["trials"]).tolist()


def test_very_many_batches_still_fit_in_a_cell(tmp_path):
    table = bn.rates(DATA[:1], **COLUMNS)
    table.attrs["fingerprints"][:0] = [f"x{number:012x}" for number in range(20_000)]
    write_table(with_fingerprints(table), path := tmp_path / "rates.csv")
    with pytest.raises(bn.InputError, match="already been added"):
        bn.rates(DATA[:1], **COLUMNS, previous=path)


@pytest.mark.parametrize("options", [FADED, {"time": "day", "period": "month", "half_life": "1 month"}])
def test_period_and_half_life_are_remembered(keep, options):
    rows = 3 if options is FADED else 5  # one period, whose totals can't show that they fade
    first = keep(bn.rates(DATA[:rows], **COLUMNS, **options))
    assert bn.rates(DATA[rows:], **COLUMNS, time="day", previous=first).equals(bn.rates(DATA, **COLUMNS, **options))


def test_a_remembered_span_is_in_the_unit_of_the_column():
    data = pd.DataFrame({"week": [0, 1, 2, 5], "k": [8, 8, 0, 1], "n": [8, 8, 8, 8]})
    columns = {"successes": "k", "trials": "n", "time": "week"}
    first = bn.rates(data[:2], **columns, period="2 weeks", half_life="14 days")
    assert bn.rates(data[2:], **columns, previous=first)["successes"].tolist() == [16, 8, 5]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"half_life": 14}, "same half_life"),
        ({"half_life": "none"}, "same half_life"),
        ({"period": "day"}, "same period"),
        ({"time": None}, "same by and time"),
        ({"by": None}, "same by and time"),
    ],
)
def test_a_change_is_refused_even_where_one_row_cannot_show_it(change, complaint):
    with pytest.raises(bn.InputError, match=complaint):
        bn.rates(DATA[5:], **COLUMNS | {"time": "day"} | change, previous=bn.rates(DATA[:1], **COLUMNS, **FADED))


def test_late_rows_join_their_period_on_request():
    early, late = DATA.drop(index=2), DATA[2:3]
    carried = bn.rates(late, **COLUMNS, time="day", previous=bn.rates(early, **COLUMNS, **FADED), repeated="add")
    assert carried.equals(bn.rates(DATA, **COLUMNS, **FADED))


@pytest.mark.parametrize(("options", "totals"), [(WEEKLY, [200, 320, 320]), (FADED, [200, 220, 110])])
def test_a_periods_own_counts_stand_beside_the_running_totals(options, totals):
    north = bn.rates(DATA, **COLUMNS, **options).query("line == 'North'")
    assert north["trials"].tolist()[:3] == totals
    assert north["new_successes"].tolist() == [60, 22, 0, 0, 1, 0]
    assert north["new_trials"].tolist() == [200, 120, 0, 0, 100, 90]


def test_a_table_cut_to_its_latest_rows_carries_on():
    latest = bn.rates(DATA[:5], **COLUMNS, **FADED).groupby("line").tail(1)
    whole = bn.rates(DATA, **COLUMNS, **FADED).query("day >= '2025-01-13'").reset_index(drop=True)
    assert bn.rates(DATA[5:], **COLUMNS, time="day", previous=latest).equals(whole)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [("plain", 5, {}), ("weekly", 5, WEEKLY), ("faded", 5, FADED), ("faded_once", 3, FADED)],
)
def test_tables_from_the_first_release_carry_on(name, rows, options, suffix):
    path, whole = SAVED / f"{name}{suffix}", bn.rates(DATA, **COLUMNS, **options, prior=bn.Beta(2, 8))
    assert bn.rates(DATA[rows:], **COLUMNS, **options, previous=path)[list(whole)].equals(whole)
    with pytest.raises(bn.InputError, match="option repeated"):
        bn.rates(DATA[:rows], **COLUMNS, **options, previous=path)
    for forgotten in options.keys() - {"time"}:
        with pytest.raises(bn.InputError, match=f"option {forgotten} as before"):
            bn.rates(DATA[rows:], **COLUMNS, **options | {forgotten: None}, previous=path)


def test_none_settles_what_a_table_does_not_record():
    first = {"day": ["2025-01-06"], "successes": [3.0], "trials": [10.0]}
    table = bn.rates(DATA[:1], successes="k", trials="n", time="day", period="none", half_life="none", previous=first)
    assert table["trials"].tolist() == [10, 110]


@pytest.mark.parametrize("rows", [1, 2, 40_000])
@pytest.mark.parametrize("total", [False, True])
def test_a_file_that_has_grown_is_refused(tmp_path, rows, total):
    def save(lines):
        ending = f"Total,{sum(won for _, won in lines)},{100 * len(lines)}\n" * total
        path.write_text("day,won,of\n" + "".join(f"{day},{won},100\n" for day, won in lines) + ending)

    path, columns, old = tmp_path / "log.csv", {"successes": "won", "trials": "of"}, [("2024-01-01", 50)] * rows
    save(old)
    write_table(with_fingerprints(bn.rates(path, **columns)), saved := tmp_path / "r.csv")
    save([*old, ("2024-01-03", 1)])
    with pytest.raises(bn.InputError, match=f"begins with a batch of {rows:,} row.*repeated to add"):
        bn.rates(path, **columns, previous=saved)
    assert bn.rates(path, **columns, previous=saved, repeated="add")["trials"].item() == 200 * rows + 100
    save([*old[:-1], ("2024-01-01", 49), ("2024-01-03", 1)])
    assert bn.rates(path, **columns, previous=saved)["trials"].item() == 200 * rows + 100


def test_outcomes_that_begin_with_the_same_counts_in_another_order_are_new():
    first = bn.rates({"won": [1, 0, 0, 1]}, successes="won")
    assert bn.rates({"won": [0, 1, 1, 0, 1]}, successes="won", previous=first)["trials"].item() == 9
