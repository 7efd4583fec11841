import pytest

import binomia as bn
from binomia.rate_analysis.priors import read_table


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("p,weight\n0.25,1\n0.5,3\n", [0.25, 0.5]),
        ("0.25,1\n0.5,3\n", [0.25, 0.5]),
        ("p;weight\n0,25;1\n0,5;3\n", [0.25, 0.5]),
        ("Weight,p\n1,0.25\n3,0.5\n", [0.25, 0.5]),
        ("arrivals,share\n0,25%\n1,75%\nTotal,100%\n", [0, 1]),
        ("arrivals,share\n0,1\n1+,3\n", ["0", "1+"]),
        ("code,share\n007,1\n010,3\n", ["007", "010"]),
        ("red,1\nblue,3\n", ["red", "blue"]),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, values):
    (path := tmp_path / "table.csv").write_text(text)
    table = read_table(path)
    assert table.values.tolist() == values
    assert table.probabilities.tolist() == [0.25, 0.75]


def test_columns_can_be_named():
    assert read_table({"a": [9, 9], "w": [1, 1], "v": [4, 5]}, values="V", weights="w") == bn.Discrete([4, 5], [1, 1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": [1, 2], "w": [1, -1]}, "column 'w'.* is negative"),
        ({"v": [1, 2], "w": [1, None]}, "is blank"),
        ({"v": [1, None], "w": [1, 1]}, "is blank"),
        ({"v": [1, 2], "w": [0, 0]}, "all 0"),
        ({"v": [1], "w": [1], "x": [1]}, "two columns"),
    ],
)
def test_bad_tables_are_refused(columns, message):
    with pytest.raises(bn.InputError, match=message):
        read_table(columns)


@pytest.mark.parametrize("text", ["p,w,remarks\n0.25,1,unlikely\n0.5,3,\n", ",p,w\n0,0.25,1\n1,0.5,3\n"])
def test_remarks_and_a_saved_index_are_passed_over(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    assert read_table(path) == bn.Discrete([0.25, 0.5], [1, 3])


def test_a_prior_names_the_row_that_is_no_rate():
    with pytest.raises(bn.InputError, match="row 1, column 'p': 55 is not from 0 to 1"):
        read_table({"p": [1, 55], "w": [1, 1]}, of_rates=True)
