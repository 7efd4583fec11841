"""From a model and its rows to all that a fit holds."""

from typing import Any, NamedTuple

from binomia.checks import Seed, seed_from, thread_count, whole_number
from binomia.filtering.observed import Observed
from binomia.fitting.advice import notes_on, problems_of
from binomia.fitting.draws import Sampled
from binomia.fitting.sampling import sample, update
from binomia.fitting.target import Target
from binomia.fitting.unknowns import Unknowns
from binomia.fitting.updating import Earlier
from binomia.forecasting.posterior import by_variable
from binomia.models.model import Model
from binomia.progress import Progress


class Effort(NamedTuple):
    ess: int
    budget: int | None
    seed: int
    threads: int

    @classmethod
    def checked(cls, ess: float, budget: float | None, rng: Seed, threads: int | None) -> "Effort":
        most = None if budget is None else whole_number("budget", budget, low=1)
        return cls(whole_number("ess", ess, low=100, high=100_000), most, seed_from(rng), thread_count(threads))


def estimate(
    model: Model, observed: Observed, effort: Effort, earlier: Earlier | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """The fields of a `Fit`, but for its `options`. It may start from an `earlier` one."""
    target = Target(Unknowns(model), observed, effort.seed, effort.threads, effort.budget)
    if earlier and Unknowns(earlier.fit.model).labels != target.unknowns.labels:
        earlier = None
    with progress or Progress("Fitting", 1) as shown:
        sampled = update(target, earlier, effort.ess, shown) if earlier else sample(target, effort.ess, shown)
    return fields_of(target, sampled, effort)


def fields_of(target: Target, sampled: Sampled, effort: Effort) -> dict[str, Any]:
    unknowns = target.unknowns
    method = {"particles": target.particles, "guided": target.is_guided, "noise": target.noise_found}
    problems, scores = problems_of(target, sampled, effort.ess), sampled.trace.z.swapaxes(0, 1)
    return method | {
        "model": unknowns.model,
        "observed": target.observed.without_table(),
        "draws": unknowns.labelled(unknowns.values(scores)),
        "scores": scores,
        "end_states": by_variable(sampled.trace.end_states.swapaxes(0, 1), target.state),
        "log_evidence": sampled.log_evidence,
        "seed": effort.seed,
        "evaluations": target.evaluations,
        "problems": tuple(problems),
        "notes": tuple(notes_on(target, sampled, not problems)),
    }
