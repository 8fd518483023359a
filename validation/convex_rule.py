"""The default λ with bounds, total variation, sparsity and counts, beside the best λ.

python validation/convex_rule.py [KIND ...]     judges it on problems that took no part in fitting its constants
python validation/convex_rule.py --fit          fits them, by a coordinate search on the other half
"""

import sys
from dataclasses import asdict, replace

import numpy as np
from convex_atlas import KINDS, cases
from reporting import conclude

import spectral_ip as sip

TARGETS = {
    "bounds": (1.15, 3),
    "bounded_images": (1.15, 3),
    "tv_lines": (1.25, 5),
    "sparsity": (1.15, 3),
    "tv_images": (1.05, 1.8),
    "tv_coloured": (2.5, 2.5),
    "poisson": (1.05, 1.25),
    "poisson_tv": (1.05, 1.25),
}
WEIGHTS = {"bounds": 2, "coloured_lines": 0.5, "tv_coloured": 0.5}
STEPS = {"crowding": 0.1, "many": 300, "scatter": 0.5, "trust": 1.5, "power": 1.0, "per_dof": 0.04}


class Trial:
    """One case, solved by default. Its family keeps every solution that has been asked for."""

    def __init__(self, case):
        self.label, self.truth = case.label, case.truth.ravel()
        self.solution = sip.solve(case.A, case.y, **case.options)
        self.family = self.solution.fits[0].family
        self.least = min(self._least(), self.error(self.solution.x))

    def error(self, x):
        return np.linalg.norm((x.ravel() - self.truth) / np.abs(self.truth).max())

    def _at(self, rung):
        try:
            return self.error(self.family.solved(float(self.family.ladder(rung))).x)
        except sip.ConvergenceError:
            return np.inf

    def _least(self):
        """Search each way until the error has not fallen for some rungs. Small problems with bounds have plateaus."""
        errors, patience = {0: self._at(0)}, 24 if self.family.data.model.sparse is None else 8
        patience = patience if self.truth.size < 500 else 3
        for direction in -1, 1:
            rung = 0
            while abs(rung) < 24 and direction * (rung - min(errors, key=errors.get)) < patience:
                rung += direction
                errors[rung] = self._at(rung)
                if errors[rung] > 30 * min(errors.values()):
                    break
        best = min(errors, key=errors.get)
        return min(errors[best], *(self._at(best + shift) for shift in (-0.5, 0.5)))

    def ratio(self):
        """Return the error over the least, with the constants that the rule now has."""
        return self.error(self.family.solved(sip.Auto().choose(self.family).p[0]).x) / self.least


def loss(constants, trials):
    """Return the mean log of the ratio, which counts threefold beyond 2, summed over the kinds."""
    sip.Auto.solved_constants, total = constants, 0
    for kind, some in trials.items():
        logs = np.log([trial.ratio() for trial in some])
        total += WEIGHTS.get(kind, 1) * np.mean(logs + 2 * (logs - np.log(2)).clip(0))
    return total


def fit():
    trials = {kind: [Trial(case) for case in cases(kind, held_out=False)] for kind in KINDS}
    constants = first = sip.Auto.solved_constants
    print(f"loss {(least := loss(constants, trials)):.3f}", flush=True)
    for name in asdict(constants):
        for step in STEPS[name], -STEPS[name]:
            while (value := round(getattr(constants, name) + step, 3)) > 0:
                if (found := loss(replace(constants, **{name: value}), trials)) > least - 0.01:
                    break
                constants, least = replace(constants, **{name: value}), found
                print(f"{name} = {value}: loss {least:.3f}", flush=True)
    conclude({f"the constants stand; otherwise copy {constants} to rules/auto/solved.py": constants == first})


def judge(kinds):
    checks = {}
    print("| Problems | Count | Median | 90th percentile | Worst |\n|---|---|---|---|---|")
    for kind in kinds:
        trials = (Trial(case) for case in cases(kind, held_out=True))
        labels, ratios = zip(*((t.label, t.error(t.solution.x) / t.least) for t in trials), strict=True)
        median, high, worst = np.quantile(ratios, [0.5, 0.9, 1])
        print(f"| {kind} | {len(ratios)} | {median:.2f} | {high:.2f} | {worst:.2f} ({labels[np.argmax(ratios)]}) |")
        if kind in TARGETS:
            typical, most = TARGETS[kind]
            over = np.count_nonzero(np.array(ratios) > most)
            checks[f"{kind}: the median is under {typical}"] = median < typical
            checks[f"{kind}: the worst is under {most}; {over} are not"] = over == 0
    conclude(checks)


if __name__ == "__main__":
    fit() if sys.argv[1:] == ["--fit"] else judge(sys.argv[1:] or KINDS)
