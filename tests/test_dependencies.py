"""What pyproject.toml asks of the environment that binomia is installed into."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ALLOWED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
COLAB = {
    "matplotlib": "3.10.0",
    "numba": "0.61.2",
    "numpy": "2.0.2",
    "pandas": "2.2.3",
    "pyarrow": "18.1.0",
    "rich": "13.9.4",
    "scipy": "1.16.3",
    "typer": "0.27.3",
}


@pytest.mark.parametrize(("name", "version"), COLAB.items())
def test_nothing_in_colab_is_upgraded(name, version):
    assert version in ALLOWED[name]


@pytest.mark.parametrize("name", ALLOWED)
def test_every_dependency_has_a_floor_to_test(name):
    assert ">=" in {bound.operator for bound in ALLOWED[name]}


def test_numba_has_a_ceiling():
    assert "<" in {bound.operator for bound in ALLOWED["numba"]}
