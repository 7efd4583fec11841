"""The `model` command."""

import tomllib
from typing import Annotated

import typer

from binomia.models.files import built_in_names, built_in_text


def model(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A built-in model.")] = None) -> None:
    """\b
    Example:
      binomia model sir
    """
    if name is not None:
        print(built_in_text(name), end="")
        return
    for each in built_in_names():
        print(f"{each:<12}{tomllib.loads(built_in_text(each))['description']}")
