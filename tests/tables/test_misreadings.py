"""Inputs that are easy to read wrongly without a word."""

import base64
import csv
import gzip
import io
import json
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import binomia as bn
from binomia.models.files import read_keys
from binomia.tables import decoding, delimited
from binomia.tables.reading import open_table
from binomia.tables.writing import TABLE_SUFFIXES, write_table

COUNTS = {"successes": "s", "trials": "n"}


@pytest.fixture(params=["one batch", "many batches"])
def save(request, tmp_path, monkeypatch):
    if request.param == "many batches":
        monkeypatch.setattr(decoding, "BLOCK_BYTES", 500)
        monkeypatch.setattr(delimited, "_ENDING_BYTES", 100)

    def save(content):
        (path := tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@given(
    st.lists(
        st.lists(st.sampled_from([*'a1 ,"\né', "eight by", "x" * 70]).map(str), max_size=12).map("".join), max_size=5
    )
)
def test_cutting_agrees_with_the_csv_module_or_declines(lines):
    text = "\n".join(lines) + "\n"
    rows = list(csv.reader(io.StringIO(text), skipinitialspace=True))
    width = len(rows[0]) or 1
    if cut := delimited._cut(text.encode(), ",", width):
        found = [[str(cell).strip() for cell in row] for row in zip(*cut.grid.cells, strict=True)]
        assert found == [[cell.strip() for cell in row] or [""] * width for row in rows]


def test_quotes_and_short_rows(save):
    table = open_table(save('a,b\n"a,b",123456789012345678\n\n"say ""x""", "1,2"\nc\n'))
    assert table.raw("a").tolist() == ["a,b", 'say "x"', "c"]
    assert table.raw("b").tolist() == ["123456789012345678", "1,2", ""]


def test_json_lines_keep_long_integers_and_the_clock(save):
    rows = [{"id": 2**64 + at, "at": "2024-03-01T23:30:00-05:00" if at else None} for at in range(2)]
    path = save("\n".join(map(json.dumps, rows)))
    assert open_table(path).labels("id").tolist() == [str(2**64), str(2**64 + 1)]
    assert days(save(path.read_text().replace("1844674", "")), undated="drop") == {"01": 1}


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        *[(label, "utf-8") for label in ("≥65", "µ", "東京")],
        *[("≥65", encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")],
        *[(label, "cp1252") for label in ("Zürich", "5€")],
    ],
)
def test_text_is_never_garbled(save, label, encoding):
    table = open_table(save(f"age,s,n\n{label},12,900\nunder 65,3,700\n".encode(encoding)))
    assert table.labels("age").tolist() == [label, "under 65"]
    assert read_keys(save(f'name = "{label}"\n'.encode(encoding))) == {"name": label}


def test_files_in_two_encodings_joined_end_to_end(save):
    path = save("site,s,n\nZürich,1,2\n".encode() + "Zürich,3,4\n".encode("cp1252"))
    assert bn.rates(path, **COUNTS, by="site").iloc[:, :3].to_numpy().tolist() == [["Zürich", 4, 6]]


@pytest.mark.parametrize("names", [["N", "n"], ["r", "R", "r_1", "é" * 100]])
def test_parquet_keeps_names_that_differ_only_in_case(tmp_path, names):
    columns = {name: [at, at] for at, name in enumerate(names)}
    pl.DataFrame({"nested": [{"n": 9}] * 2} | columns).write_parquet(path := tmp_path / "t.parquet")
    assert {name: open_table(path).counts(name).tolist() for name in names} == columns
    write_table(pd.DataFrame(columns), path)
    assert pl.read_parquet(path).to_dict(as_series=False) == columns


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_intervals_and_periods_are_written_as_their_labels(tmp_path, suffix):
    months = pd.period_range("2024-01", periods=2, freq="M")
    data = pd.DataFrame({"age": pd.cut([3, 70], [0, 65, 99]), "month": months, "size": pd.Categorical([5, 7])})
    rates = bn.rates(data.assign(s=1, n=2), **COUNTS, by=list(data))
    write_table(rates, path := tmp_path / f"t{suffix}")
    found = [open_table(path).labels(name).tolist() for name in data]
    assert found == [["(0, 65]", "(65, 99]"], ["2024-01", "2024-02"], [5, 7]]


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [("#DIV/0!", "a spreadsheet's error"), ("#N/A", "a spreadsheet's error"), ("=1+1", "a formula with no stored")],
)
@pytest.mark.parametrize("row", [3, 4])
def test_a_workbook_cell_without_a_value_is_refused_if_it_is_used(tmp_path, cell, complaint, row):
    book = openpyxl.Workbook()
    for cells in [["s", "n", "unused"], [1, 2, cell], [1, 2], [1, 2]]:
        book.active.append(cells)
    book.save(path := tmp_path / "t.xlsx")
    assert bn.rates(path, **COUNTS)["trials"].tolist() == [6]
    book.active[f"A{row}"] = book.active[f"B{row}"] = cell
    book.save(path)
    with pytest.raises(bn.InputError, match=f"row {row}, column 's': .* is {complaint}"):
        open_table(path).counts("s", blanks=True)


def days(data, **options):
    counts = bn.incidence(data, time="at", **options)
    return dict(zip(counts["at"].dt.strftime("%d"), counts["cases"], strict=True))


@pytest.mark.parametrize("zone", ["Europe/Rome", "Asia/Tokyo", "America/Lima"])
def test_local_midnights_are_on_the_same_days_in_every_format(tmp_path, zone):
    local = pd.date_range("2024-03-30", periods=3)  # Rome's clocks change
    frame = pd.DataFrame({"at": local.tz_localize(zone)})
    polar = pl.DataFrame({"n": [1, 2, 3], "at": local.to_numpy("M8[us]")})
    polar = polar.with_columns(pl.col("at").dt.replace_time_zone(zone))
    polar.write_parquet(tmp_path / "polars.parquet")
    for suffix in TABLE_SUFFIXES:
        write_table(frame, tmp_path / f"ours{suffix}")
    for data in [frame, polar, *tmp_path.iterdir()]:
        assert days(data) == {"30": 1, "31": 1, "01": 1}, data


def test_midnights_in_parquet_that_names_no_zone_are_asked_about(tmp_path):
    instants = pa.table({"at": pd.to_datetime(["2024-03-30 00:00:00+09"])})
    parquet.write_table(instants, path := tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(bn.InputError, match=r"row 1, .* set the option zone"):
        days(path)
    assert [days(path, zone=zone) for zone in ("Asia/Tokyo", "UTC")] == [{"30": 1}, {"29": 1}]


def test_offsets_that_put_a_day_in_doubt_are_asked_about(save):
    path = save("at\n" + "2024-03-01T23:30:00Z\n2024-03-02T08:30:00+09:00\n2024-03-01T18:30:00-05:00\n" * 50)
    with pytest.raises(bn.InputError, match=r"row 2, .* mixes offsets; set the option zone"):
        days(path)
    assert days(path, zone="UTC") == {"01": 150}
    assert days(path, zone="Asia/Tokyo") == {"02": 150}
    assert days(path, zone="local") == {"01": 100, "02": 50}
    assert days(save("at\n2024-03-01T12:00Z\n2024-03-01T15:00+03:00\n")) == {"01": 2}


def test_columns_of_uncommon_types():
    assert days(pd.DataFrame({"at": pd.period_range("2024-03-01", periods=2, freq="D")})) == {"01": 1, "02": 1}
    wide = pl.DataFrame({"s": [1, 2], "n": [3, 4], "big": [2**100, 1]}, dict.fromkeys(["s", "n", "big"], pl.Int128))
    assert bn.rates(wide, **COUNTS).iloc[0, :2].tolist() == [3, 7]
    with pytest.raises(bn.InputError, match=r"row 0, .* not a count"):
        open_table(wide).counts("big")


@pytest.mark.parametrize("kind", ["date32[pyarrow]", "timestamp[s][pyarrow]"])
def test_arrow_dates(kind):
    column = pd.Series([date(2024, 3, 1), None], dtype="date32[pyarrow]").astype(kind)
    assert days(pd.DataFrame({"at": column}), undated="drop") == {"01": 1}


@pytest.mark.parametrize("damage", [lambda packed: packed[:-20], lambda packed: packed[:12] + b"\xff" * 40])
def test_a_damaged_gzip(save, damage):
    with pytest.raises(bn.InputError, match="can't read"):
        open_table(save(damage(gzip.compress(b"s,n\n" + base64.b64encode(np.random.default_rng(1).bytes(999))))))


@pytest.mark.parametrize("cell", ["1_0", "0x10", "1.000"])
def test_a_count_that_only_a_programmer_would_write_is_refused_at_any_size(save, cell):
    with pytest.raises(bn.InputError, match=f"row 202, column 'n': '{cell}'"):
        bn.rates(save("s,n\n" + "1,2\n" * 200 + f"1,{cell}\n" + "1,2\n" * 200), **COUNTS)


def test_json_has_one_answer_at_any_size(save):
    rows = [{"g": 1, "s": 1, "n": 2}] * 100 + [{"g": 1.0, "s": 1, "n": 2, "late": 5}]
    path = save("\n".join(map(json.dumps, rows)))
    assert bn.rates(path, **COUNTS, by="g").iloc[:, :3].to_numpy().tolist() == [[1, 101, 202]]
    assert open_table(path).counts("late", blanks=True)[-1] == 5
    with pytest.raises(bn.InputError, match="row 1, column 'late': the cell is blank"):
        bn.rates(path, **COUNTS, by="late")


def test_subtotals_in_a_column_that_is_not_asked_for_are_found_anywhere(save):
    path = save("id,s,n\n" + ("7,1,2\n" * 300 + "Total,300,600\n") * 2 + "7,0,0\n" * 300)
    assert bn.rates(path, **COUNTS)["trials"].tolist() == [1200]


def test_cells_of_several_lines_keep_the_rows_and_their_numbers(save):
    text = "note,s,n\n" + '"one,\ntwo\n""three""",1,2\nplain,1,2\n' * 100
    assert bn.rates(save(text), **COUNTS)["trials"].tolist() == [400]
    with pytest.raises(bn.InputError, match="row 402, column 's'"):
        bn.rates(save(text + "x,3,2\n"), **COUNTS)


@pytest.mark.parametrize("units", [",(count),(count)", "date,,people", "-,cases,people", ",-,-"])
def test_a_row_of_units_is_named(save, units):
    with pytest.raises(bn.InputError, match=r"row 2, .* row of units"):
        bn.rates(save(f"day,s,n\n{units}\n1,1,2\n2,1,2\n"), **COUNTS, time="day")


@pytest.mark.parametrize("stray", ["1900-01-01", "1970-01-01", "2042-03-01"])
def test_a_stray_date_is_named(save, stray):
    path = save("at\n" + "2024-03-01\n" * 99 + f"{stray}\n" + "2024-03-02\n" * 99)
    with pytest.raises(bn.InputError, match=f"row 101, column 'at': '{stray}' is years away"):
        days(path)
    assert bn.incidence(path, time="at", period="10 years")["cases"].sum() == 199


def test_two_outbreaks_years_apart_are_both_counted():
    assert bn.incidence({"at": ["2010-01-01"] * 3 + ["2024-01-01"] * 9}, time="at")["cases"].sum() == 12
