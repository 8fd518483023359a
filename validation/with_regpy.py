"""Autoconvolution beside RegPy's iteratively regularised Gauss–Newton method, for error and time.

RegPy is told the noise level, and stops by the discrepancy principle. `sip.solve` is told nothing.
"""

import logging
import time

import numpy as np
from regpy.hilbert import L2
from regpy.operators import Operator
from regpy.solvers import Setting
from regpy.solvers.nonlinear.irgnm import IrgnmCG
from regpy.stoprules import CountIterations, Discrepancy
from regpy.vecsps import UniformGridFcts
from reporting import conclude

import spectral_ip as sip

logging.disable(logging.WARNING)
N, DRAWS = 80, 5
problem = sip.problems.autoconvolution(N)


class Autoconvolution(Operator):
    def __init__(self):
        grid = UniformGridFcts(problem.operator.domain.nodes)
        super().__init__(grid, grid)

    def _eval(self, x, differentiate=False):
        self._x = x.copy()
        return np.convolve(x, x)[:N] / N

    def _derivative(self, h):
        return 2 * np.convolve(self._x, h)[:N] / N

    def _adjoint(self, g):
        return 2 * np.convolve(self._x, g[::-1])[:N][::-1] / N


def regpy(y, delta):
    setting = Setting(Autoconvolution(), L2, L2, data=y)
    solver = IrgnmCG(setting, init=np.ones(N))
    x, _ = solver.run(CountIterations(100) + Discrepancy(delta, setting=setting, tau=1.1))
    return x, solver.iteration_step_nr + 1


def ours(y, delta):
    solution = sip.solve(problem.operator, y, prior=1)
    return solution.x, solution.jacobians


checks = {}
print("| noise | method | error | Jacobians | seconds |")
for level in (1e-3, 1e-2, 5e-2):
    medians = {}
    for method in (ours, regpy):
        rows = []
        for y in problem.noisy(level, DRAWS).T:
            start = time.perf_counter()
            x, jacobians = method(y.copy(), problem.delta(level))
            rows.append((problem.error(x), jacobians, time.perf_counter() - start))
        error, jacobians, seconds = medians[method] = np.median(rows, axis=0)
        print(f"| {level:.1%} | {method.__name__} | {error:.3f} | {jacobians:g} | {seconds:.3f} |")
    checks[f"at {level:.1%}, the error is within 1.3 times RegPy's"] = medians[ours][0] <= 1.3 * medians[regpy][0]
conclude(checks)
