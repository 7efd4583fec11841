"""The rules that every command keeps, whatever its options."""

import collections
import itertools
import os
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from binomia.cli.options import refuse_overwriting
from binomia.cli.output import all_or_none
from binomia.errors import InputError

_WRITTEN = ("out", "plot", "checkpoint")
_MAY_REPLACE = ("out", "previous")  # which is how a result is carried on


class Command(TyperCommand):
    """Takes each option once, replaces no file that it reads, and writes all of its outputs or none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in collections.Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _takes_one_value(option):
                ctx.fail(
                    f"{option.opts[0]} takes one value, but is given {'twice' if times == 2 else f'{times} times'}"
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        outputs = {name: Path(path) for name in _WRITTEN if (path := ctx.params.get(name))}
        for (name, path), (other, other_path) in itertools.combinations(outputs.items(), 2):
            if len({os.path.normcase(os.path.realpath(each.expanduser())) for each in (path, other_path)}) == 1:
                raise InputError(f"--{other} must not name the same file as --{name}")
        for (name, path), source in itertools.product(outputs.items(), self._inputs()):
            if (name, source) != _MAY_REPLACE:
                given = ctx.params.get(source)
                refuse_overwriting(path, *(given if isinstance(given, list | tuple) else [given]))
        with all_or_none(outputs.get("out"), outputs.get("plot")):
            return super().invoke(ctx)

    def _inputs(self) -> list[str]:
        """The parameters that may name a file to read: the arguments, and the options whose help shows FILE."""
        return [
            str(parameter.name)
            for parameter in self.params
            if parameter.name not in _WRITTEN
            and (not isinstance(parameter, TyperOption) or "FILE" in (parameter.metavar or ""))
        ]


def _takes_one_value(option: TyperOption) -> bool:
    return bool(option.secondary_opts) if option.is_flag else not (option.multiple or option.count)
