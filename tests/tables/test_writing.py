import csv
import io
import json
import stat
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import binomia as bn
from binomia.tables import atomic, cells, writing

LABELS = ["=1+1", "+44", "-a", "@home", "'=quoted", "-5", "a,b", 'say "hi"', "x;=1", "two\nlines", "Zo\u00eb"]
FRAME = pd.DataFrame(
    {
        "label": LABELS,
        "count": 10 ** np.arange(2, 13),
        "rate": np.append(np.geomspace(1e-300, 1e20, 10) / 3, np.nan),
        "day": pd.date_range("2024-02-25", periods=11),
        "open": np.arange(11) % 2 == 0,
    }
)
READERS = {
    ".csv": lambda path: pd.read_csv(
        path, converters={"rate": lambda cell: float(cell or "nan"), "label": cells.restore_text}
    ),
    ".json": lambda path: pd.DataFrame(json.loads(path.read_bytes())),
    ".parquet": lambda path: pl.read_parquet(path.read_bytes()).to_pandas(),
    ".nc": lambda path: xr.load_dataset(path, engine="h5netcdf").to_dataframe(),
}


def as_csv(frame):
    writing.write_csv(frame, stream := io.StringIO(newline=""))
    return stream.getvalue()


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_keeps_every_digit_and_label(tmp_path, suffix):
    writing.write_table(FRAME, path := tmp_path / f"it's [1]{suffix}")
    read = READERS[suffix](path)
    for column in ("label", "count", "rate", "open"):
        np.testing.assert_array_equal(read[column].tolist(), FRAME[column].tolist())
    assert pd.to_datetime(read["day"]).tolist() == FRAME["day"].tolist()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", READERS)
def test_a_dataset_is_written_with_its_coordinates(tmp_path, suffix):
    dataset = xr.Dataset({"S": (("run", "time"), [[9, 8], [9, 7]])}, {"run": [0, 1], "time": [0.0, 0.5]})
    writing.write_table(dataset, path := tmp_path / f"runs{suffix}")
    assert READERS[suffix](path).reset_index()[["run", "time", "S"]].iloc[-1].tolist() == [1, 0.5, 7]


def test_json_written_in_parts_is_one_array(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_CELLS_AT_ONCE", 40)
    writing.write_table(FRAME, path := tmp_path / "parts.json")
    assert READERS[".json"](path)["label"].tolist() == LABELS


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_a_float_is_written_exactly_and_as_a_float(values):
    written = as_csv(pd.DataFrame({"x": values})).split()[1:]
    assert list(map(float, written)) == values
    assert not any(cell.lstrip("-").isdecimal() for cell in written)


def test_no_csv_cell_is_a_formula():
    written = [row[0] for row in csv.reader(io.StringIO(as_csv(pd.DataFrame({"=head": LABELS})), newline=""))]
    assert [cell for cell in written if cell[0] in "=+-@"] == ["-5"]


@given(st.text("'=+-@\t\r5.a", max_size=6))
def test_protection_can_always_be_undone(text):
    assert cells.restore_text(cells.protect_text(text)) == text


def test_saved_rates_carry_on_under_the_same_labels(tmp_path):
    data, columns = {"label": LABELS, "won": [1] * len(LABELS)}, {"successes": "won", "by": "label"}
    writing.write_table(bn.rates(data, **columns), path := tmp_path / "saved.csv")
    both = bn.rates(data, previous=path, repeated="add", **columns)
    assert dict(zip(both["label"], both["trials"], strict=True)) == dict.fromkeys(LABELS, 2)


@pytest.mark.parametrize(("name", "columns"), [("old.nc", ["a/b"]), ("old.xls", ["a"])])
def test_a_refused_table_leaves_the_old_file(tmp_path, name, columns):
    (path := tmp_path / name).write_text("precious")
    with pytest.raises(bn.InputError):
        writing.write_table(pd.DataFrame(1, index=[0], columns=columns), path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("suffix", READERS)
def test_a_file_has_the_permissions_of_the_one_replaced_or_of_any_new_file(tmp_path, suffix):
    (plain := tmp_path / "plain").touch()
    writing.write_table(FRAME, path := tmp_path / f"table{suffix}")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    writing.write_table(FRAME, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_file_is_made_in_its_own_folder_whose_access_list_windows_gives_it(tmp_path):
    with atomic.replacing(tmp_path / "new.csv") as scratch:
        assert scratch.parent == tmp_path


@pytest.mark.parametrize("labels", [[0.0, 0.5], ["young", "old"]])
def test_netcdf_attaches_each_dimension_once_since_detaching_takes_quadratic_time(tmp_path, monkeypatch, labels):
    monkeypatch.delattr(h5py._hl.dims.DimensionProxy, "detach_scale")
    dataset = xr.Dataset(
        {name: (("run", "kind", "bare"), np.ones((3, 2, 1)), {"role": name}) for name in "SIR"},
        {"kind": labels, "date": ("kind", pd.date_range("2024-01-01", periods=2)), "run": range(3)},
        {"seed": "1"},
    )
    writing.write_table(dataset, path := tmp_path / "runs.nc")
    read = xr.load_dataset(path)
    assert read.identical(dataset)
    assert (list(read), list(read.sizes)) == (list(dataset), list(dataset.sizes))


def test_netcdf_without_the_memory_for_it_is_an_error_and_no_crash(tmp_path):
    script = (
        "import resource, h5netcdf, numpy, psutil, xarray; from binomia.tables.writing import write_table;"
        "runs = xarray.Dataset({name: ('run', numpy.zeros(10**7)) for name in 'SEIRD'});"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 3 * 10**8,) * 2);"
        "write_table(runs, 'runs.nc')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "MemoryError" in done.stderr.splitlines()[-1]
