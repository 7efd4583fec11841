"""A file that is read in many batches must give the same results and messages."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import binomia as bn
from binomia.tables import decoding, delimited, parquet, tallies
from binomia.tables.options import ReadOptions
from binomia.tables.reading import open_table
from binomia.tables.writing import write_table

ROWS = 3000
RNG = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "at": np.datetime64("2024-01-01", "s") + RNG.integers(5 * 86_400, size=ROWS),
        "site": RNG.choice(["a", "b c", "d"], ROWS),
        "hits": RNG.integers(10, size=ROWS),
        "tries": RNG.integers(10, 99, ROWS),
    }
)
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
COLUMNS = {"successes": "hits", "trials": "tries", "by": "site"}


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(delimited, "_ENDING_BYTES", 500)
    monkeypatch.setattr(parquet, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(tallies, "_ROWS_HELD", 20)


@pytest.fixture
def save(tmp_path):
    def save(content):
        (path := tmp_path / "large[1].csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


SAVED = {
    "clean": TEXT,
    "titles": '"A title\nin two lines"\n\n' + TEXT,
    "blank lines above": "Title,,,\r\n\r\n\r\n" + TEXT.replace("\n", "\r\n"),
    "empty rows": TEXT.replace("7\n", "7\n,,,\n\n"),
    "padded": TEXT.replace(",", " ; "),
    "mixed line ends": TEXT.replace("7\n", "7\r\n"),
    "floats": TEXT.replace("7\n", "7.0\n"),
    "total": TEXT + f"Total,,{FRAME['hits'].sum()},{FRAME['tries'].sum()}\n",
    "notes": TEXT + ",,,\nSource: made up,,,\n",
    "short rows": TEXT.replace("tries\n", "tries,remarks\n").replace("7\n", "7,seen\n"),
    "comments": TEXT.replace("7\n", "7\n# checked\n"),
    "utf-16, high byte first": f"\ufeff{TEXT}".encode("utf-16-be"),
    "utf-16": TEXT.encode("utf-16"),
    "json lines": FRAME.astype({"at": str}).to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("form", SAVED)
def test_rates(save, form):
    pd.testing.assert_frame_equal(bn.rates(save(SAVED[form]), **COLUMNS), bn.rates(FRAME, **COLUMNS))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_use(tmp_path, suffix):
    frame = FRAME.assign(died=FRAME["hits"] > 6)
    write_table(frame, path := tmp_path / f"large{suffix}")
    for use in [
        lambda data: bn.rates(data, **COLUMNS, time="at", period="day"),
        lambda data: bn.rates(data, successes="hits", trials="tries"),
        lambda data: bn.rates(data, successes="died", by="site"),
        lambda data: bn.incidence(data, time="at", by="site"),
        lambda data: bn.incidence(data, time="at", end="2024-01-03 12:00"),
        lambda data: pd.DataFrame(open_table(data).times("at")),
    ]:
        pd.testing.assert_frame_equal(use(path), use(frame))


def test_what_is_held_follows_the_groups(save):
    path = save(TEXT + TEXT.partition("\n")[2] * 4)
    counted = tallies.tally(path, ["site", "at"], ReadOptions(), successes="hits", trials="tries", by_day="at")
    assert len(counted.table) < 100  # little more than 3 sites on 5 days
    assert counted.trials.sum() == 5 * FRAME["tries"].sum()


def test_late_separators_and_accents(save):
    table = bn.rates(save((TEXT + '2024-01-01,Zürich,"1,000","2,500"\n' * 2).encode("cp1252")), **COLUMNS)
    assert table.iloc[0, :3].tolist() == ["Zürich", 2000, 5000]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("a,1.5,9", "'1.5' is not a whole number"),
        ("a,1,1.000", "option decimal"),
        ("a,,9", "the cell is blank"),
        ("a,,", "the cell is blank"),
        ("a,10,9", "'10' is more than the 9 trials"),
        ("a,-1,9", "not a count"),
        ("a,nan,nan", "is blank"),
        ("a,0x1,9", "not a number"),
        (",1,9", "every row needs a name"),
        ("Total,1,9", "looks like a total"),
        ("a,1,2,000", "5 cells"),
    ],
)
def test_one_late_bad_row_is_found(save, row, complaint):
    with pytest.raises(bn.InputError, match=f"row {ROWS + 4}\\b.*{complaint}"):
        bn.rates(save(f"Title\n{TEXT}\n2024-01-01,{row}\n2024-01-01,a,1,2\n"), **COLUMNS)


def test_an_unlabelled_total(save):
    path = save(TEXT + f",,{FRAME['hits'].sum()},{FRAME['tries'].sum()}\n")
    with pytest.raises(bn.InputError, match="last row is the sum"):
        bn.rates(path, successes="hits", trials="tries")


def test_a_late_total_in_a_column_that_is_not_used(save):
    total = f"All,a,{FRAME['hits'].sum()},{FRAME['tries'].sum()}\n"
    pd.testing.assert_frame_equal(
        bn.rates(save(TEXT + total + "x,a,0,0\n" * 2000), **COLUMNS), bn.rates(FRAME, **COLUMNS)
    )


def test_rows_keep_their_lines_below_cells_of_several(save):
    text = "note,hits,tries\n" + '"one\ntwo",1,2\n"a ""b"" c",1,2\n' * 1000
    assert bn.rates(save(text), successes="hits", trials="tries")["trials"].item() == 4000
    with pytest.raises(bn.InputError, match="row 3002, column 'hits'"):
        bn.rates(save(text + "x,3,2\n"), successes="hits", trials="tries")


def test_a_long_column_of_fractions_is_read_as_each_would_be():
    texts = [repr(each) for each in (RNG.random(ROWS) * 10.0 ** RNG.integers(-30, 30, ROWS)).tolist()]
    column = pd.Series([*texts, "1,234.5", " 7", "NA", None], dtype="string[pyarrow]")
    found = open_table({"x": column, "y": range(len(column))}).numbers("x", blanks=True)
    np.testing.assert_array_equal(found, [*map(float, texts), 1234.5, 7, np.nan, np.nan])
    for cell, complaint in [("1e999", "not a finite"), ("1..2", "not a number")]:
        with pytest.raises(bn.InputError, match=f"row {ROWS}, .*{complaint}"):
            open_table({"x": pd.Series([*texts, cell], dtype="string[pyarrow]")}).numbers("x")


@pytest.mark.parametrize("spelling", ["%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M"])
def test_times_of_day_in_any_spelling(save, spelling):
    path = save(FRAME.to_csv(index=False, date_format=spelling))
    for period in ("day", "hour"):
        found = bn.incidence(path, time="at", period=period, date_order="mdy")
        pd.testing.assert_frame_equal(found, bn.incidence(FRAME, time="at", period=period))


def test_a_column_for_each_date_takes_memory_in_proportion():
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    table = pd.DataFrame(RNG.integers(9, size=(200, 200)), columns=days).assign(place=range(200))
    tracemalloc.start()
    try:
        found = bn.incidence(table, dates="columns", by="place")
        assert tracemalloc.get_traced_memory()[1] < 500 * table.size
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(found["cases"], table[days].to_numpy().T.ravel())
