import gzip
import io
import json
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binomia import InputError
from binomia.tables.reading import open_table
from binomia.tables.writing import write_table

CLEAN = "site,hits,share\nZürich,1200,0.5\nBern,7,1.25\nChur,0,2\n"
COLUMNS = {"site": ["Zürich", "Bern", "Chur"], "hits": [1200, 7, 0], "share": [0.5, 1.25, 2.0]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, **options)

    return read


def contents(table):
    columns = table.labels("site"), table.counts("hits"), table.numbers("share")
    return {name: values.tolist() for name, values in zip(COLUMNS, columns, strict=True)}


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "#" + CLEAN.replace(",", "   "),
    "spaces behind a comment sign": "# a note\n# " + CLEAN.replace(",", " "),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "german": "site;hits;share\nZürich;1.200;0,5\nBern;7;1,25\nChur;0;2\n",
    "french": "site;hits;share\nZürich;1\u202f200;50 %\nBern;7;1,25\nChur;0;2\n",
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "floats": CLEAN.replace("1200", "1.2e3").replace("7", "7.0"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": 'Hits, by site,\n"Exported",2024-01-01\n\n' + CLEAN,
    "comments": "# a, b, c\n# more\n" + CLEAN + "# the end\n",
    "empty rows and columns": ",,,,\n" + "".join(f",{line},\n,,,,\n  \n" for line in CLEAN.splitlines()),
    "header case": CLEAN.replace("site,hits", " SITE ,Hi_ts"),
    "total": CLEAN + "Grand Total,1207,\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": pd.DataFrame(COLUMNS).to_json(orient="records", lines=True),
    "json": json.dumps(pd.DataFrame(COLUMNS).to_dict("records"), indent=2),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("expect", [[], ["site", "hits"]])
def test_a_file_reads_the_same_however_it_was_saved(read, form, expect):
    assert contents(read(SAVED[form], expect=expect)) == COLUMNS


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, lambda d: pd.DataFrame(d).set_index("site")])
def test_frames(make):
    assert contents(open_table(make(COLUMNS))) == COLUMNS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert contents(open_table("-")) == COLUMNS


def test_a_path_is_not_a_pattern(tmp_path):
    write_table(pd.DataFrame(COLUMNS), tmp_path / "it's[1].parquet")
    write_table(pd.DataFrame(COLUMNS)[:1], tmp_path / "it's1.parquet")
    assert contents(open_table(tmp_path / "it's[1].parquet")) == COLUMNS


def test_parquet_with_other_types(tmp_path):
    frame = pl.DataFrame(COLUMNS | {"tags": [[1], [], [2]]}).with_columns(pl.col("share").cast(pl.Decimal(9, 3)))
    frame.write_parquet(tmp_path / "t.parquet")
    assert contents(open_table(tmp_path / "t.parquet")) == COLUMNS


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    for title in ("2024", "2025"):
        sheet = book.create_sheet(title)
        for row in [["Hits by site"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    table = open_table(tmp_path / "2024.xlsx")
    assert contents(table) == COLUMNS
    with pytest.raises(InputError, match=r"sheet '2024', row 4, column 'share': 0\.5 is not a whole"):
        table.counts("share")
    with pytest.raises(InputError, match="option sheet to one of '2024', '2025'"):
        open_table(tmp_path / "2025.xlsx")
    assert contents(open_table(tmp_path / "2025.xlsx", sheet="2025")) == COLUMNS


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [
        ("", "the cell is blank"),
        ("NA", "'NA' is blank"),
        ("1.5", "'1.5' is not a whole number"),
        ("1.234", "'1.234' is not a whole number"),
        ('"1,5"', "'1,5' is not a whole number"),
        ("1.000", "option decimal"),
        ("-1", "not a count from 0"),
        ("1e13", "not a count from 0"),
        ("1e999", "not a count from 0"),
        ("<5", "'<5' is not a number"),
        ("12%", "not a number"),
        ("1 2", "not a number"),
        ("0x10", "not a number"),
    ],
)
def test_a_bad_count_is_named_by_its_row_in_the_file(read, cell, complaint):
    with pytest.raises(InputError, match=f"t.csv, row 6, column 'Hits': .*{complaint}"):
        read(f'A title\nsite,Hits\n"two\nlines",3\n\nb,{cell}\n').counts("hits")


def test_blanks_on_request(read):
    counts = read("day,a\n1,\n2,NA\n3,4\n4\n").counts("a", blanks=True)
    np.testing.assert_array_equal(counts, [np.nan, np.nan, 4, np.nan])


def test_a_number_that_reads_two_ways_takes_the_option(read):
    text = "a;b\nx;1.250\n"
    with pytest.raises(InputError, match="option decimal"):
        read(text).numbers("b")
    assert [read(text, decimal=mark).numbers("b")[0] for mark in ".,"] == [1.25, 1250]


@given(st.integers(0, 10**12), st.sampled_from(["", ",", " ", "'"]))
def test_any_count_survives_its_separators(count, separator):
    assert open_table({"n": [f"{count:,}".replace(",", separator)]}).counts("n")[0] == count


def test_labels_stay_text_unless_all_are_plain_integers(read):
    table = read("a,b,c\n1.10,007,1\n1.1,7,12\nNA,8,0\n")
    assert [table.labels(name).tolist() for name in "abc"] == [["1.10", "1.1", "NA"], ["007", "7", "8"], [1, 12, 0]]


def test_truth_values_stay_so_as_labels(read):
    assert read('{"a": true}\n{"a": false}\n').labels("a").tolist() == [True, False]


def test_a_table_without_a_header_keeps_its_first_row(read):
    table = read("Weights\n0.5,1\n0.6,3\n0.7,2\n")
    assert table.numbers("column 1").tolist() == [0.5, 0.6, 0.7]


@pytest.mark.parametrize("text", ["onset\n1 Jan 2024\n2 Jan 2024\n", 'onset\n"Jan 1, 2024"\n"Jan 2, 2024"\n'])
def test_one_column(read, text):
    assert read(text).times("onset").tolist() == pd.date_range("2024-01-01", periods=2).tolist()


def test_a_total_that_does_not_add_up_needs_the_option(read):
    text = "firm,n\nShell,5\nBP,2\nTotal,4\n"
    with pytest.raises(InputError, match="row 4, column 'firm': 'Total' looks like a total"):
        read(text)
    assert [len(read(text, totals=choice)) for choice in ("drop", "keep")] == [2, 3]
    assert len(read("operation,n\nTotal hip,5\nAll,2\nKnee,3\nOther,9\n")) == 4


def test_a_total_is_checked_against_more_than_a_column_of_constants(read):
    with pytest.raises(InputError, match="looks like a total"):
        read("firm,year,n\nShell,2024,5\nTotal,2024,4\n")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "no rows of data"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n1,200,3\n4,5\n", "row 3: 3 cells, but the header has 2"),
        ('a,b\n"x,2\ny,3\nz,4\n', "row 2: a quotation mark is never closed"),
        ("a,A\n1,2\n", "unknown column 'b'"),
        ("b,b\n1,2\n", "2 columns are named 'b'"),
        ('{"b": 1}\n[2]\n', "row 2: .* is not an object"),
        ('{"b":' + "[" * 100_000, "not JSON"),
        ('{"b": "\\ud800"}', "row 1: not JSON"),
        (b"\x89PNG\0\0\0\x01\xff\x81", "not a text file"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (b"PAR1 cut short", "can't read"),
        (b"\x1f\x8b cut short", "can't read"),
    ],
    ids=range(13),
)
def test_broken_files(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content, expect=["a", "b"]).counts("b")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("missing.csv", "No such file"),
        (".", "can't read"),
        ([1, 2], "must be a path"),
        ({"a": 1}, "must be a column"),
        ({"a": [1], "b": [1, 2]}, "equally long"),
        ({"hit": [1]}, "did you mean 'hit'"),
        ({"hits": [[1], [2]]}, "not a number"),
        ({"hits": [10**400]}, "not a count"),
        (pd.DataFrame({"hits": pd.array([1, None], "Int64")}, index=["a", "b"]), "data, row b, column 'hits'"),
    ],
)
def test_bad_arguments(data, complaint):
    with pytest.raises(InputError, match=complaint):
        open_table(data).counts("hits")


@given(st.text(',;\t "\n\r#.-01a{}[', max_size=30))
def test_no_text_crashes_the_reader(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_text(text)
    try:
        table = open_table(path)
        assert len(table.times(table.columns[0])) == len(table) > 0
    except InputError:
        pass


def test_untidy_published_files(published):
    rats, tidy = open_table(published / "untidy/rat-tumors.csv"), pd.read_csv(published / "rat_tumours.csv")
    pairs = zip(rats.counts("y"), rats.counts("k"), strict=True)
    assert sorted(pairs) == sorted(zip(tidy["tumours"], tidy["rats"], strict=True))
    with pytest.raises(InputError, match=r"row 2, column 'infected': '3\.4' is not a whole number"):
        open_table(published / "untidy/british_boarding_school.txt").counts("infected")


@pytest.mark.parametrize("notes", ["\nSource: QA\n", ",\nNotes:,\nProvisional,\n", "\n* estimated\n"])
def test_notes_below_a_table_are_skipped(tmp_path, notes):
    (path := tmp_path / "noted.csv").write_text("site,n\na,1\nb,2\n" + notes)
    assert open_table(path).counts("n").tolist() == [1, 2]


@pytest.mark.parametrize("ending", ["\nNorth East,\n", "Ward: 3,\n", "\nWard: 3,\nc,4\n"])
def test_a_row_that_lacks_its_count_is_no_note(tmp_path, ending):
    (path := tmp_path / "gap.csv").write_text("site,n\na,1\nb,2\n" + ending)
    with pytest.raises(InputError, match="is blank"):
        open_table(path).counts("n")


def test_text_guarded_against_formulas_reads_back_as_it_was(tmp_path):
    names = ["=a", "-b", "'+c", "'d", "'-1", "e"]
    write_table(pd.DataFrame({"@name": names, "n": 1}), path := tmp_path / "saved.csv")
    assert open_table(path).labels("@name").tolist() == names
    assert open_table({"name": ["'=a"]}).labels("name").tolist() == ["'=a"]


def test_a_vast_workbook_is_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["ZZ100000"] = "stray"
    book.save(path := tmp_path / "vast.xlsx")
    with pytest.raises(InputError, match="70,200,000 cells"):
        open_table(path)
    monkeypatch.setattr("binomia.tables.workbooks.MOST_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="bytes unpacked"):
        open_table(path)
