"""A fit as one netCDF file. Every later release must still read each format that was ever written.

The file has the draws as variables by (chain, draw[, group]). All else has a name that no model can use, or is an
attribute. The model is JSON, and the seed is text because it may not fit in 64 bits.

Format 2 adds the draws' normal scores, the evidence, how the filter was run, whether `rt` made the fit, and three
attributes in JSON. `rows` has their spacing, their calendar, and the options that settled what they count; `state`
names the entries of the end states; and `options` are those for an update. Format 1 is read by working out the rows
and the state as its writer did.

A panel has its joined draws, and then each unit's variables and dimensions after its number, as in 0.beta. Its
attribute `panel` is JSON, and holds each unit's label and attributes.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from binomia.arrays import Floats
from binomia.engine.building import build
from binomia.errors import InputError, quote
from binomia.filtering.observed import Observed
from binomia.filtering.spacing import Spacing, median_gap
from binomia.fitting.evidence import LogEvidence
from binomia.forecasting.posterior import Posterior, by_variable
from binomia.models.model import Model
from binomia.tables.atomic import check_writable
from binomia.tables.calendars import Calendar, MonthlyCalendar, PaddedCalendar, usual_interval
from binomia.tables.periods import Period
from binomia.tables.writing import write_table

FORMAT = 2
_CALENDARS = {"equal days": Calendar, "equal months": MonthlyCalendar, "months of 31 days": PaddedCalendar}


def save(saved: xr.Dataset, path: str | os.PathLike[str]) -> None:
    check_writable(path, [".nc"])
    write_table(saved, path)


def save_panel(
    draws: xr.Dataset, whole: dict[str, Any], units: Mapping[Any, xr.Dataset], path: str | os.PathLike[str]
) -> None:
    variables = dict(draws.variables)
    for at, unit in enumerate(units.values()):
        variables |= unit.rename({name: f"{at}.{name}" for name in {*unit.variables, *unit.dims}}).variables
    panel = whole | {"units": [(label, unit.attrs) for label, unit in units.items()]}
    added = {"binomia_fit_format": FORMAT, "panel": json.dumps(panel, default=str)}
    save(xr.Dataset(variables, attrs=draws.attrs | added), path)


def as_saved(fit: Posterior, scores: Floats | None, history: dict[str, Any]) -> xr.Dataset:
    observed = fit.observed
    saved = fit.draws.assign(
        {
            "fit.end_states": (("chain", "draw", "fit.entry"), np.concatenate([*fit.end_states.values()], axis=-1)),
            "fit.steps": ("fit.row", observed.steps),
            "fit.counts": (("fit.row", "fit.column"), observed.counts),
        }
        | ({} if scores is None else {"fit.scores": (("chain", "draw", "fit.unknown"), scores)})
    )
    saved.attrs = history | {
        "binomia_fit_format": FORMAT,
        "model": json.dumps(fit.model.to_dict()),
        "start": observed.start,
        "start_date": str(observed.calendar or ""),
        "rows": json.dumps(_rows(observed)),
        "state": json.dumps({name: each.shape[-1] for name, each in fit.end_states.items()}),
        "particles": fit.particles,
        "guided": int(fit.guided),
        "noise": fit.noise,
    }
    return saved


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a `Fit`, or those of a `PanelFit` with those of its `units`."""
    if not isinstance(path, str | os.PathLike) or not Path(path).expanduser().is_file():
        raise InputError(f"can't read {quote(path)}: there is no such file")
    try:
        with Path(path).expanduser().open("rb") as file:
            saved = xr.load_dataset(file, engine="h5netcdf", decode_cf=False)
        version = int(saved.attrs["binomia_fit_format"])
        read = _panel_fields if "panel" in saved.attrs else _fields
        fields = read(_from_format_1(saved) if version == 1 else saved) if version <= FORMAT else None
    except PermissionError as error:
        raise InputError(f"can't read {quote(path)}: {error.strerror}") from None
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{quote(path)} is not a saved fit, or is damaged") from error
    if fields is None:
        raise InputError(f"{quote(path)} is a fit in format {version}, from a newer binomia; upgrade to read it")
    return fields


def _rows(observed: Observed) -> dict[str, Any]:
    calendar = observed.calendar
    return {
        "spacing": asdict(observed.spacing),
        "calendar": next((name for name, kind in _CALENDARS.items() if type(calendar) is kind), None),
        "calendar_options": {"day": calendar.day} if isinstance(calendar, MonthlyCalendar) else {},
        "gaps": observed.gaps,
        "cumulative": observed.cumulative,
    }


def _from_format_1(saved: xr.Dataset) -> xr.Dataset:
    """The same fit in format 2. It was stepped by the euler scheme, and its rows were new counts that carried gaps."""
    model, steps = json.loads(saved.attrs["model"]), saved["fit.steps"].to_numpy()
    calendar = None
    if len(saved.attrs["start_date"]):
        calendar = "months of 31 days" if Period.parse(model["time_unit"]).months else "equal days"
    spacing = {"length": median_gap(steps), "regular": usual_interval(steps) is not None}
    rows: dict[str, Any] = {"spacing": spacing, "calendar": calendar, "calendar_options": {}}
    rows |= {"gaps": "carried", "cumulative": []}
    parts = Model(**model)
    names = [f"{name}.{stage}" for name, each in parts.compartments.items() for stage in range(each.stages)]
    names += [f"{name}.fraction" for name, flow in parts.flows.items() if flow.kind == "count"]
    added = {"model": model | {"scheme": "euler"}, "rows": rows, "state": dict.fromkeys(names, len(parts.groups) or 1)}
    unknown = {"guided": 0, "noise": 1.0, "log_evidence": np.nan, "log_evidence_se": np.nan, "options": "{}"}
    return saved.assign_attrs({name: json.dumps(value) for name, value in added.items()} | unknown)


def _panel_fields(saved: xr.Dataset) -> dict[str, Any]:
    whole, units, variables = json.loads(saved.attrs["panel"]), {}, dict[str, dict[str, Any]]()
    for key, variable in saved.variables.items():
        at, _, name = str(key).partition(".")
        dimensions = [str(each).partition(".")[2] for each in variable.dims]
        variables.setdefault(at, {})[name] = dimensions, variable.to_numpy()
    for place, (label, attributes) in enumerate(whole["units"]):
        units[label] = _fields(xr.Dataset(variables[str(place)], attrs=attributes))
    kinds: dict[str, Any] = {"by": str, "shared": tuple, "joint_problems": tuple, "failures": dict, "options": dict}
    return {name: kind(whole[name]) for name, kind in kinds.items()} | {
        "units": units,
        "model": Model(**whole["model"]),
        "log_evidence": LogEvidence(*whole["log_evidence"]),
        "seed": int(whole["seed"]),
    }


def _fields(saved: xr.Dataset) -> dict[str, Any]:
    attributes = saved.attrs
    model = Model(**json.loads(attributes["model"]))
    steps, counts, end_states = (saved[f"fit.{name}"].to_numpy() for name in ("steps", "counts", "end_states"))
    names, shape = model.unknowns, (saved.sizes["chain"], saved.sizes["draw"])
    sizes = json.loads(attributes["state"])
    if (
        sizes != build(model, names, start=float(attributes["start"]), state=sizes).state
        or end_states.shape != (*shape, sum(sizes.values()))
        or counts.shape != (len(steps), len(model.observations))
        or any(saved[name].shape != (*shape, *model.shape_of(name)) for name in names)
        or not (len(steps) and (np.diff(steps, prepend=0) > 0).all() and np.isfinite(end_states).all())
    ):
        raise ValueError("the parts don't agree")
    rows, calendar = json.loads(attributes["rows"]), None
    if rows["calendar"]:
        origin, unit = np.datetime64(attributes["start_date"], "s"), Period.parse(model.time_unit)
        calendar = _CALENDARS[rows["calendar"]](origin, unit, **rows["calendar_options"])
    spacing, totals = Spacing(**rows["spacing"]), None if rows["cumulative"] is None else tuple(rows["cumulative"])
    draws = saved[[name for name in saved.data_vars if "." not in str(name)]].drop_encoding()
    for variable in draws.variables.values():  # drop_attrs() takes time as the square of their number
        variable.attrs = {}
    return {
        "model": model,
        "observed": Observed(steps, counts, float(attributes["start"]), calendar, spacing, rows["gaps"], totals),
        "draws": draws,
        "end_states": by_variable(end_states, sizes),
        "scores": saved["fit.scores"].to_numpy() if "fit.scores" in saved else None,
        "log_evidence": LogEvidence(float(attributes["log_evidence"]), float(attributes["log_evidence_se"])),
        "guided": bool(attributes["guided"]),
        "is_rt": bool(attributes.get("is_rt")),
        "noise": float(attributes["noise"]),
        "options": json.loads(attributes["options"]),
        **{name: int(attributes[name]) for name in ("seed", "particles", "evaluations")},
        **{name: tuple(json.loads(attributes[name])) for name in ("problems", "notes")},
    }
