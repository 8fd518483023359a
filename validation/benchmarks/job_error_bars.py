"""What a band costs, beside the solve."""

from harness import Row, job, timed
from job_imaging import PSF, photograph

import spectral_ip as sip


def held(band, truth):
    share = ((band.lower <= truth) & (truth <= band.upper)).mean()
    return f"holds the truth at {share:.0%} of the nodes", share >= 0.85


@job("band")
def band():
    problem = sip.problems.deriv2(200)
    y = problem.noisy(0.01)
    ours, found = timed(lambda: sip.solve(problem.operator, y).band())
    yield Row("band", ours, "one second", 1, 1, *held(found, problem.solution))

    x, y = photograph(1024)
    alone, _ = timed(lambda: sip.solve(sip.Convolution(PSF, y.shape, "reflect"), y))
    both, found = timed(lambda: sip.solve(sip.Convolution(PSF, y.shape, "reflect"), y).band())
    yield Row("band, 1024²", both - alone, "ten times the solve", 10 * alone, 1, *held(found, x))
