"""A model: named parts that have been checked against each other."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.models import checking, draws, files, laws, observations, schema, series, syntax
from binomia.models.dating import Dating, is_spelt_date
from binomia.models.dimensions import Dimensions
from binomia.models.laws import Law
from binomia.models.parts import NAMED, Parts
from binomia.models.schema import within

_SECTIONS = (*NAMED, "outcomes", "observations", "priors")
_KEYS = ("description", "dt", "time_unit", "start", "scheme", "groups", *_SECTIONS)


class Model(Parts):
    """A chain-binomial model. It takes the keys of a model file, and is immutable.

    >>> Model(parameters={"b": 0.2}, compartments={"I": 10, "R": 0},
    ...       flows={"recovery": {"from": "I", "to": "R", "probability": "b"}})
    """

    def __init__(self, /, **keys: Any) -> None:
        schema.require_keys(keys, _KEYS)
        self.description = schema.text("description", keys.get("description", ""))
        self.dt = schema.step_length(keys.get("dt", 1))
        self.time_unit = schema.text("time_unit", keys["time_unit"]) if "time_unit" in keys else None
        self.dating = Dating(keys.get("start"), self.time_unit, self.dt)
        self.scheme = schema.scheme(keys.get("scheme", schema.SCHEMES[0]))
        self.dimensions = Dimensions.read(keys.get("groups", ()))
        schema.require_dimension_names(self.dimensions)

        def read(section: str, reader: Callable[[Any], Any]) -> Any:
            """`keys` is left with the labels put in order, but with the dates as they were."""
            if section in keys:
                ordered = functools.partial(schema.by_label, section, self.dimensions)
                keys[section] = schema.section(section, keys[section], lambda _, value: ordered(value))
            entries = schema.section(
                section, keys.get(section, {}), lambda _, value: reader(self.dating.as_times(value))
            )
            return MappingProxyType(entries)

        self.priors, stated = read("priors", schema.prior), read("parameters", schema.parameter)
        self.over = over = dict[str, tuple[str, ...]]()
        for name, value in (*keys.get("parameters", {}).items(), *keys.get("priors", {}).items()):
            if schema.has_over(value) and over.setdefault(name, tuple(value["over"])) != tuple(value["over"]):
                raise InputError(f"{quote(name)} is over {quote(over[name])}, but its prior is over {value['over']}")
        self.compartments = read("compartments", schema.compartment)
        unstated = {name: law for name, law in self.priors.items() if name not in {*stated, *self.compartments}}
        self.parameters = MappingProxyType(stated | unstated)
        if "series" in keys:
            keys["series"] = schema.section("series", keys["series"], series.with_values)
        self.series = MappingProxyType(
            {name: series.read(name, each, self.dating) for name, each in keys.get("series", {}).items()}
        )
        self.noise = read("noise", functools.partial(schema.call, draws.NOISE))
        self.states = read("states", schema.state)
        self.definitions = read("definitions", schema.expression)
        self.flows = read("flows", schema.flow)
        self.observations = read("observations", functools.partial(schema.call, observations.FAMILIES))
        self.outcomes = read("outcomes", schema.expression) or MappingProxyType(
            {f"final_{name}": syntax.parse(f"final({name})") for name in self.compartments}
        )
        checking.check_names(self, list(stated))
        checking.check_flows(self, has_dt="dt" in keys)
        self.delays = checking.find_delays(self)
        self.state_shapes = checking.check_expressions(self)
        self._keys = schema.written({key: keys[key] for key in _KEYS if key in keys})

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """A built-in model by its name, or the model in a TOML file."""
        keys = files.read_keys(source)
        with within(str(source)):
            if "series" in keys:
                beside = functools.partial(series.with_values, folder=Path(source).expanduser().parent)
                keys["series"] = schema.section("series", keys["series"], beside)
            return cls(**keys)

    def replace(self, /, **changes: Any) -> Self:
        """A copy with other parameters, initial counts or series. A number in place of a list holds for each entry.

        Where a name has a prior, a number removes it, so that a fit holds the name fixed. A distribution replaces it.
        """
        keys = self.to_dict()
        for name, value in changes.items():
            if name in self.series:
                keys["series"][name] = series.replaced(keys["series"][name], value)
                continue
            self.require_settable(name)
            if name in self.priors and schema.is_law(self.dating.as_times(value)):
                keys["priors"][name] = value
                if name in self.compartments or self.shape_of(name):
                    continue
            elif name in self.priors:
                del keys["priors"][name]
            if name in self.compartments:
                old = keys["compartments"][name]
                keys["compartments"][name] = (
                    old | {"initial": value} if schema.has_stages(old, self.dimensions) else value
                )
                continue
            with within(f"parameter {quote(name)}"):
                keys.setdefault("parameters", {})[name] = self._in_place_of(name, self.dimensions.by_label(value))
        return type(self)(**keys)

    def _in_place_of(self, name: str, value: Any) -> Any:
        new, shape = schema.parameter(self.dating.as_times(value)), self.shape_of(name)
        if shape and isinstance(new, Law) and not laws.shape_of(new) and not self.is_a_delays_law(name):
            raise InputError(
                f"it has shape {shape}, but the distribution has shape (); "
                "in the model, multiply it by a parameter that takes the distribution"
            )
        if shape and isinstance(new, float):
            value = np.full(shape, new)
        if name not in self.over or schema.has_over(value) or self.is_a_delays_law(name):
            return value
        written = schema.written(new) if isinstance(new, Law) else value
        return {"over": self.over[name]} | (written if isinstance(written, dict) else {"values": written})

    @functools.cached_property
    def date_parameters(self) -> tuple[str, ...]:
        return tuple(name for name, value in self._keys.get("parameters", {}).items() if is_spelt_date(value))

    def to_dict(self) -> dict[str, Any]:
        """The model's keys as plain values, fit for JSON. `Model(**model.to_dict())` is the same model."""
        return schema.written(self._keys)

    def require_settable(self, name: str) -> None:
        if name == "dt":
            raise InputError("dt can't be set or varied, as it shapes the model; change it in the model's file")
        if name in self.series:
            raise InputError(f"{quote(name)} is a series; use scenarios, or multiply it by a parameter and vary that")
        if any(name in section for section in (self.definitions, self.flows, self.noise, self.states)):
            raise InputError(f"{quote(name)} is worked out by the model; only parameters and initial counts can be set")
        if name not in self.parameters and name not in self.compartments:
            raise unknown_name("parameter or compartment", name, [*self.parameters, *self.compartments, *self.series])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        # Order decides the flows' random numbers, which count is served first, and the columns of results.
        return self._keys == other._keys and all([*getattr(self, key)] == [*getattr(other, key)] for key in _SECTIONS)

    def __hash__(self) -> int:
        return hash((frozenset(self.compartments), frozenset(self.flows)))

    def __getstate__(self) -> dict[str, Any]:
        return self._keys

    def __setstate__(self, keys: dict[str, Any]) -> None:
        Model.__init__(self, **keys)

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, "_keys"):
            raise AttributeError("a Model is immutable; use replace()")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        lines = [f"Model: {self.description}" if self.description else "Model"]
        for key, value in self._keys.items():
            if key in _SECTIONS:
                lines += [f"  {key}", *(f"    {name} = {quote(entry)}" for name, entry in value.items())]
            elif key != "description":
                lines.append(f"  {key} = {quote(value)}")
        return "\n".join(lines)


ModelSource = Model | str | os.PathLike[str]


def as_model(model: ModelSource) -> Model:
    """Wherever a model is taken, so is a built-in's name or a file's path."""
    return model if isinstance(model, Model) else Model.load(model)
