"""Fitting the units of a long table, such as towns, each with a filter of its own."""

import contextlib
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from binomia.errors import InputError, quote, unknown_name
from binomia.filtering.observed import READING, Observed
from binomia.fitting.estimation import Effort, estimate
from binomia.fitting.evidence import LogEvidence
from binomia.fitting.panel_sampling import sample_jointly
from binomia.fitting.panel_units import Quiet
from binomia.fitting.renewal import Reader
from binomia.fitting.result import Fit
from binomia.fitting.unknowns import Unknowns
from binomia.fitting.updating import Earlier
from binomia.kernels.streams import name_code
from binomia.models import laws
from binomia.models.model import Model
from binomia.progress import Progress
from binomia.tables.groups import number_groups
from binomia.tables.options import column_name
from binomia.tables.reading import Data, Table, open_table
from binomia.tables.weeks import time_columns
from binomia.workers import NEVER, Cancellation, check_executor, on_executor, on_threads

Label = Any
Parts = Mapping[Label, tuple[Model, Observed] | InputError]  # each unit's model and rows, or why it has none

_RESERVED = ("chain", "draw", "run", "time", "date", "scenario", "warning")


class Estimates(NamedTuple):
    """The fields of each unit's `Fit`, why the others have none, and what belongs to the whole."""

    shared: tuple[str, ...]
    fields: dict[Label, dict[str, Any]]
    failures: dict[Label, str]
    log_evidence: LogEvidence
    problems: tuple[str, ...] = ()


def _split(data: Data, by: str, expect: Iterable[str], **options: Any) -> dict[Label, Table]:
    """Each unit's rows, without the column `by`, in order of label. Only the `options` for reading a table are used."""
    reading = {name: value for name, value in options.items() if name in READING}
    table = open_table(data, expect=[column_name("by", by), *expect], filled=[by], names=[by], **reading)
    column = table.find(by)
    codes, names = number_groups({column: table.groups(column)}, len(table), table.options.spellings)
    table = table.select([at for at, name in enumerate(table.columns) if name != column])
    labels = names[column].tolist() if names[column].dtype.kind in "iu" else names[column].astype(str).tolist()
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {label: table.take(mine) for label, mine in zip(labels, rows, strict=True)}


def read_units(
    model: Model,
    data: Data,
    by: str,
    options: Mapping[str, Any],
    read: Reader,
    before: Mapping[Label, tuple[Model, Any]] | None = None,
) -> Parts:
    """`options` are as for `read_observed`, but `start` may be by label. `before` has known models and starts."""
    options, parts = dict(options), dict[Label, Any]()
    time, start = options.pop("time", None), options.pop("start", None)
    tables = _split(data, by, [*time_columns(time), *model.observations], **options)
    options.pop("spellings", None)
    for label in (label for label in start if label not in tables) if isinstance(start, Mapping) else ():
        raise unknown_name(by, label, tables, place="start")
    for label, table in tables.items():
        mine, usual = (before or {}).get(label, (model, None))
        given = start.get(label) if isinstance(start, Mapping) else start
        try:
            parts[label] = read(mine, table, time=time, start=usual if given is None else given, **options)
        except InputError as error:
            parts[label] = error
    return parts


def seed_of(seed: int, label: Label) -> int:
    """A unit's, which doesn't depend on the other units."""
    return int(np.random.default_rng([seed, name_code(str(label))]).integers(2**63))


def estimate_units(
    parts: Parts,
    by: str,
    shared: str | Iterable[str] | None,
    effort: Effort,
    executor: Executor | None = None,
    earlier: Mapping[Label, Fit] | None = None,
) -> Estimates:
    """`earlier` has fits of the units to start from."""
    check_executor(executor)
    failures = {label: str(part) for label, part in parts.items() if isinstance(part, InputError)}
    ready = {label: part for label, part in parts.items() if not isinstance(part, InputError)}
    common = _common([model for model, _ in ready.values()], by, shared) if ready else ()
    before = {label: fit for label in ready if (fit := (earlier or {}).get(label)) and fit.converged}
    if common and not failures:
        if executor is not None:
            raise InputError(f"units that share {quote(common[0])} are fitted together on threads; leave out executor")
        named = {f"{by} {quote(label)}": (*part, seed_of(effort.seed, label)) for label, part in ready.items()}
        known = [fit.scores for fit in before.values() if fit.scores is not None]
        joint = sample_jointly(named, common, effort, known if len(known) == len(ready) else None)
        return Estimates(common, dict(zip(ready, joint.fields, strict=True)), {}, joint.log_evidence, joint.problems)
    results = {} if common else _separately(ready, before, effort, executor)
    fields = {label: result for label, result in results.items() if not isinstance(result, str)}
    failures |= {label: result for label, result in results.items() if isinstance(result, str)}
    if not fields:
        label, reason = next(iter(failures.items()))
        is_general = len(failures) > 1 and set(failures.values()) == {reason}
        raise InputError(reason if is_general else f"{by} {quote(label)}: {reason}")
    values, errors = np.array([(x["log_evidence"].value, x["log_evidence"].se) for x in fields.values()]).T
    evidence = LogEvidence() if failures else LogEvidence(float(values.sum()), float(np.linalg.norm(errors)))
    return Estimates((), fields, failures, evidence)


def _common(models: list[Model], by: str, shared: str | Iterable[str] | None) -> tuple[str, ...]:
    """The unknowns that are `shared`, or that priors name."""
    model, priors = models[0], Unknowns(models[0]).priors
    taken = (model.parameters, model.compartments, model.flows, model.states, model.definitions, model.series)
    if by in _RESERVED or any(by in names for names in (*taken, model.dimensions, model.observations)):
        raise InputError(f"by: {quote(by)} also names a part of the model or of its results; rename that column")
    if not isinstance(shared, Iterable | None):
        raise InputError(f"shared must be a list of names, not {quote(shared)}")
    names = [shared] if isinstance(shared, str) else [] if shared is None else list(map(str, shared))
    for name in (name for name in names if name not in priors):
        if name in model.parameters or name in model.compartments:
            raise InputError(f"shared: {quote(name)} has no prior, so it is fixed; give it one, or leave it out")
        raise unknown_name("fitted parameter", name, priors, place="shared")
    names += [parent for law in priors.values() for parent in laws.parents(law)]
    common = tuple(name for name in priors if name in names)
    for name in common:
        if any(laws.written(other.unknowns[name]) != laws.written(priors[name]) for other in models):
            raise InputError(f"{quote(name)} is shared, so it needs the same prior in every unit")
    return common


class _Task(NamedTuple):
    label: Label
    model: Model
    observed: Observed
    effort: Effort
    earlier: Earlier | None


def _separately(
    parts: Mapping[Label, tuple[Model, Observed]], earlier: Mapping[Label, Fit], effort: Effort, executor: Any
) -> dict[Label, dict[str, Any] | str]:
    threads, tasks = 1 if executor else max(effort.threads // max(len(parts), 1), 1), []
    for label, (model, observed) in parts.items():
        rows = [observed.describe(row) for row in range(len(observed.steps))]  # unlike the table, these can be pickled
        mine = effort._replace(seed=seed_of(effort.seed, label), threads=threads)
        start = earlier[label].as_earlier() if label in earlier else None
        tasks.append(_Task(label, model, replace(observed, describe=rows.__getitem__), mine, start))
    results: dict[Label, Any] = dict.fromkeys(parts, "its worker was lost")
    running = on_executor(_fit_one, tasks, executor) if executor else on_threads(_fit_one, tasks, effort.threads)
    with Progress("Fitting", len(tasks)) as progress, contextlib.suppress(ConnectionError), running as finished:
        for done, (task, result) in enumerate(finished, 1):
            results[task.label] = result
            progress.update(done)
    return results


def _fit_one(task: _Task, cancellation: Cancellation = NEVER) -> dict[str, Any] | str:
    """The fields of its `Fit`, or why it failed."""
    try:
        return estimate(task.model, task.observed, task.effort, task.earlier, Quiet(cancellation))
    except (ValueError, ArithmeticError, MemoryError) as error:
        return str(error) or type(error).__name__
