"""Each kernel's self-check has the right answer, covers what it claims to, and rejects a slightly wrong kernel."""

import numpy as np
import pytest
from fingerprints import fingerprints, output_of
from numba.core import codegen
from scipy import stats

from binomia.engine import known_answer
from binomia.engine.instructions import Op
from binomia.engine.kernel import simulation
from binomia.exact import known_answers as exact
from binomia.exact.law_at_end import law_at_end
from binomia.exact.law_in_time import law_in_time
from binomia.filtering.known_answer import resamples_rightly
from binomia.filtering.resampling import resampling
from binomia.kernels import jit
from binomia.kernels.simd import WIDTH


@pytest.mark.slow
def test_the_same_bits_at_both_vector_widths():
    if WIDTH < 32:
        pytest.skip("the wider vectors need AVX-512")
    features = codegen.get_host_cpu_features().replace("+avx512", "-avx512").replace("+avx10", "-avx10")
    assert output_of(NUMBA_CPU_FEATURES=features) == [16, fingerprints()]


def test_the_digest_is_that_of_the_known_runs():
    """After a deliberate change to the kernel's draws or operators, this shows the new digest."""
    unchecked = jit.kernel(simulation._signature, check=lambda _: True)(simulation.__wrapped__)
    assert known_answer.digest(known_answer.known_runs(unchecked)) == known_answer.DIGEST


def test_the_known_runs_use_every_operation_reject_and_retire():
    used = {instruction[0] for section in known_answer._SECTIONS.values() for instruction in section}
    assert used == set(Op) - {Op.COPY}
    _, infectives, _, recovery = known_answer.known_runs(simulation)[:4]
    # At the first stop, some lanes are over and some have a mean of recoveries that calls for rejection.
    assert 0.1 < np.mean(infectives[0] == 0) < 0.5 < np.mean(infectives[1] == 0) < 1
    assert np.sum(infectives[0] * np.minimum(recovery[0], -np.log(-np.expm1(-recovery[0]))) > 64) > 10


def test_the_simulation_check_sees_an_error_in_any_output():
    assert known_answer.simulates_rightly(simulation)
    for output in range(len(known_answer.known_runs(simulation))):

        def faulty(*arguments, output=output):
            status = simulation(*arguments)
            arguments[-1][output, -1, -1] += 1e-6
            return status

        assert not known_answer.simulates_rightly(faulty)


@pytest.mark.parametrize("argument", [1, 4], ids=["state", "record"])
def test_the_resampling_check_sees_a_small_error(argument):
    def faulty(*arguments):
        broken = resampling(*arguments)
        arguments[argument].flat[-1] += 1e-9
        return broken

    assert resamples_rightly(resampling)
    assert not resamples_rightly(faulty)


def means_by_definition():
    """The known answers, from the chain's whole matrix of transitions."""
    susceptibles, infectives, infection, recovery = exact.EPIDEMIC
    counts = np.arange(exact.EPIDEMIC.people + 1)
    s, i, k = np.ix_(counts, counts, counts)
    infected = stats.binom.pmf(k, s, -np.expm1(-infection * i))
    staying = stats.binom.pmf(k, i, np.exp(-recovery))[0]
    law, means = np.zeros((len(counts), len(counts))), []
    law[susceptibles, infectives] = 1
    while law[:, 1:].sum() > 1e-16:
        moved, law = (law[:, :, None] * infected).transpose(2, 0, 1) @ staying, np.zeros_like(law)
        for new in counts:
            law[: len(counts) - new, new:] += moved[new, new:, : len(counts) - new]
        size = susceptibles - counts[:, None]
        means.append(np.sum(law * size * (size + counts)))
    return means[-1], means[exact.STEPS - 1]


def test_the_exact_solvers_checks():
    assert means_by_definition() == pytest.approx((exact.AT_END, exact.IN_TIME), rel=1e-13)
    for check, solver in ((exact.ends_rightly, law_at_end), (exact.steps_rightly, law_in_time)):
        assert check(solver)
        assert not check(lambda given, *rest, solver=solver: solver(given._replace(recovery=0.5 + 1e-9), *rest))
