"""The self-checks of the exact solvers' kernels. The tests derive these answers from the definition of a step."""

import math
from collections.abc import Callable

from binomia.exact.epidemic import Epidemic, Report, States

EPIDEMIC = Epidemic(susceptibles=70, infectives=2, infection=1 / 64, recovery=1 / 2)  # several vectors wide
STEPS = 6

# The mean, over the law, of infected * (infected + infectives).
AT_END, IN_TIME = 3933.2247068341208, 1978.3950954619397


def ends_rightly(law_at_end: Callable[[Epidemic, Report], States]) -> bool:
    return _has_mean(law_at_end(EPIDEMIC, lambda _: None), AT_END)


def steps_rightly(law_in_time: Callable[[Epidemic, int, Report], States]) -> bool:
    return _has_mean(law_in_time(EPIDEMIC, STEPS, lambda _: None), IN_TIME)


def _has_mean(law: States, known: float) -> bool:
    return math.isclose(law.probabilities @ (law.infected * (law.infected + law.infectives)), known, rel_tol=1e-11)
