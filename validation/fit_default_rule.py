"""Fit the default rule's constants on one half of the atlas's operators: python validation/fit_default_rule.py

It is a coordinate search from the present constants, and takes about fifteen minutes for each sweep. It prints each
step that it takes, and exits non-zero if it took any: then copy the result into `rules/auto/hypotheses.py`.
"""

import sys
from dataclasses import asdict, replace

import atlas
import numpy as np
from threadpoolctl import threadpool_limits

import spectral_ip as sip

STEPS = {"per_spread": 0.5, "per_decade": 0.4, "knee": 0.3, "faint": 2, "blur": 0.1, "redundant": 0.1}
STEPS |= {"floor": 0.5, "idle": 0.015}
"""The step of any other constant is 1."""
POSITIVE = ("blur", "redundant", "belief", "regular", "idle", "per_removed")
WORTH_A_STEP = 3e-4
"""A smaller gain in the loss is within the scatter of the draws."""


def groups(sheet):
    """Yield a prepared problem, the columns that it solves, and the factor on each that makes a stated level 1."""
    plain = sip.prepare(sheet.A, penalty=sheet.penalty)
    yield plain, sheet.sigma > 0, 1.0
    yield plain, sheet.sigma == 0, 1.0
    white = sheet.noise == "white"
    misjudged = np.resize([1, 1, 1, 3, 1, 1 / 3, 1], white.sum())
    yield sip.prepare(plain.operator, noise=1, penalty=sheet.penalty), white, 1 / (misjudged * sheet.sigma[white])


def loss(constants, work):
    """Return the mean log of the ratio to the best error, up to 30, with a charge for each ruined answer."""
    sip.Auto.constants, charges = constants, []
    for sheet, problem, which, factor in work:
        errors = sheet.errors(problem.solve(sheet.y[:, which] * factor).x / factor, which)
        best = sheet.best[which]
        charges.append(np.log(atlas.ratios(errors, best).clip(1, 30)) + 2 * atlas.ruined(errors, best))
    return np.concatenate(charges).mean()


def sweep(constants, work):
    least = loss(constants, work)
    for name in asdict(constants):
        for step in (STEPS.get(name, 1), -STEPS.get(name, 1)):
            start = constants
            while (value := round(getattr(constants, name) + step, 3) * 1.0) > 0 or name not in POSITIVE:
                trial = replace(constants, **{name: value})
                if (found := loss(trial, work)) > least - WORTH_A_STEP:
                    break
                constants, least = trial, found
                print(f"{name} = {value}: loss {least:.4f}", flush=True)
            if constants != start:
                break
    return constants


if __name__ == "__main__":
    threadpool_limits(1)
    sheets = [*atlas.sheets(atlas.FITTED), *atlas.penalised(atlas.FITTED)]
    work = [(sheet, *group) for sheet in sheets for group in groups(sheet)]
    first = constants = sip.Auto.constants
    while (better := sweep(constants, work)) != constants:
        constants = better
    print(constants)
    sys.exit(constants != first)
