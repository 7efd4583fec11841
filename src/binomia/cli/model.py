"""The `model` command."""

import tomllib
from typing import Annotated

import typer

import binomia as bn
from binomia.cli.model_options import Set, load_model
from binomia.cli.values import parse_names
from binomia.errors import InputError
from binomia.models.files import built_in_names, built_in_text


def model(
    name: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A built-in's name or, with --r0, a model file too.")
    ] = None,
    r0: Annotated[bool, typer.Option("--r0", help="Print the model's R0 instead.")] = False,
    infection: Annotated[
        list[str] | None,
        typer.Option(metavar="FLOW", help="The flow of new cases, if it isn't called infection. May be repeated."),
    ] = None,
    settings: Set = None,
) -> None:
    """\b
    Examples:
      binomia model sir
      binomia model age-seir --r0 --set transmission=0.04
    """
    if r0 and name is None:
        raise InputError("--r0 needs a model, as in: binomia model seir --r0")
    if not r0 and (infection or settings):
        raise InputError("--set and --infection go with --r0")
    if name is None:
        names = built_in_names()
        for each in names:
            print(f"{each:<{max(map(len, names))}}  {tomllib.loads(built_in_text(each))['description']}")
    elif r0:
        print(bn.r0(load_model(name, settings), infection=parse_names(infection) or "infection"))
    else:
        print(built_in_text(name), end="")
