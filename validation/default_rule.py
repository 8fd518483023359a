"""The figures of docs/default-rule.md: the default rule on the half of the atlas that it was not fitted on.

Names of sections select some: python validation/default_rule.py [SECTION ...]. The section on Regularization Tools'
stored problems needs SPECTRAL_IP_DATA, and is left out without it.
"""

import functools
import os
import sys
from dataclasses import replace

import atlas
import numpy as np
from atlas.variants import VARIANTS, differ, plain
from reporting import conclude, data
from threadpoolctl import threadpool_limits

import spectral_ip as sip

STORED = ["shaw", "phillips", "deriv2", "baart", "heat", "gravity", "foxgood", "wing", "i_laplace"]
FILTERS = ["tikhonov", "iterated_tikhonov", "tsvd", "landweber", "nu", "showalter", "cgls"]
RIVALS = ["gcv", "rgcv", "quasiopt", "ml"]


@functools.cache
def sheets():
    return list(atlas.sheets(atlas.UNFITTED))


def show(label, errors, best):
    """Print and return the median ratio, and the shares that are ruined and above 10."""
    ratios = atlas.ratios(errors, best)
    median, ruined, above = np.median(ratios), atlas.ruined(errors, best).mean(), np.mean(ratios > 10)
    print(f"| {label} | {len(ratios):,} | {median:.3f} | {ruined:.1%} | {above:.1%} |", flush=True)
    return median, ruined, above


def joined(figure):
    return np.concatenate([np.broadcast_to(figure(sheet), sheet.sigma.shape) for sheet in sheets()])


def unfitted():
    errors, best = joined(lambda sheet: sheet.errors(sip.solve(sheet.A, sheet.y).x)), joined(lambda sheet: sheet.best)
    median, ruined, above = show("all", errors, best)
    found = {}
    for key in ("noise", "field"):
        labels = joined(lambda sheet, key=key: getattr(sheet, key))
        for label in dict.fromkeys(labels):
            found[label] = show(f"{key}: {label}", errors[labels == label], best[labels == label])
    return {
        "the median ratio is at most 1.03": median <= 1.03,
        "at most 2.5% are ruined": ruined <= 0.025,
        "at most 1% are above 10": above <= 0.01,
        "at most 2% of the square systems are ruined": found["square"][1] <= 0.02,
    }


def stated():
    best, found = joined(lambda sheet: sheet.best)[joined(lambda sheet: sheet.noise == "white")], {}
    for factor in (1, 3, 1 / 3):
        errors = []
        for sheet in sheets():
            white = sheet.noise == "white"
            level = factor * sheet.sigma[white]
            errors.append(sheet.errors(sip.solve(sheet.A, sheet.y[:, white] / level, noise=1).x * level, white))
        found[factor] = show(f"white noise, stated as {factor:.2g} times its level", np.concatenate(errors), best)
    exact = [(s, s.sigma == 0) for s in sheets()]
    errors = np.concatenate([s.errors(sip.solve(s.A, s.y[:, which], noise=0).x, which) for s, which in exact])
    show("no noise, stated as 0", errors, np.concatenate([s.best[which] for s, which in exact]))
    return {"with white noise of stated level, at most 1% are ruined": found[1][1] <= 0.01}


def uneven():
    """Noise in proportion to the data or to their root, stated from the clean data or from the noisy ones."""
    rng, errors, best = np.random.default_rng(0), [], []
    for sheet in (sheet for sheet in sheets() if sheet.field not in ("regression", "square")):
        t = np.linspace(0, 1, len(sheet.x))
        x = [rng.choice(sheet.x, axis=1), np.exp(-8 * t), np.exp(-80 * (t - 0.45) ** 2) + 1e-3][rng.integers(3)]
        clean, level, power = sheet.A @ x, 10 ** rng.uniform(-3, -1.3), rng.choice([0.5, 1])
        top, floor = np.abs(clean).max(), 10 ** rng.uniform(-5, -2)
        y = clean + level * top * np.hypot(clean / top, floor) ** power * rng.standard_normal(len(clean))
        sigma = level * top * np.hypot([clean, y][rng.integers(2)] / top, floor) ** power
        weighted = replace(sheet, A=sheet.A / sigma[:, None], x=x[:, None], y=(y / sigma)[:, None])
        errors.append(weighted.errors(sip.solve(sheet.A, y, noise=sigma).x[:, None]))
        best.append(weighted.best)
    ruined = show("uneven noise, stated", np.concatenate(errors), np.concatenate(best))[1]
    return {"with uneven stated noise, at most 2.5% are ruined": ruined <= 0.025}


def rivals():
    """A trial without an answer counts as ruined."""

    def solved(sheet, j, rule):
        try:
            return sip.solve(sheet.A, sheet.y[:, j], rule=rule).x
        except sip.ParameterChoiceError:
            return np.full(len(sheet.x), 1e9)

    trials = [(sheet, j) for i, sheet in enumerate(sheets()) for j in range(i % 8, len(sheet.sigma), 8)]
    best, ruined = np.array([sheet.best[j] for sheet, j in trials]), {}
    for rule in ["auto", *RIVALS]:
        errors = np.concatenate([sheet.errors(solved(sheet, j, rule)[:, None], [j]) for sheet, j in trials])
        ruined[rule] = show(rule, errors, best)[1]
    return {"no other rule ruins fewer": min(ruined, key=ruined.get) == "auto"}


def penalties():
    chosen = list(atlas.penalised(atlas.UNFITTED))
    errors = [sheet.errors(sip.solve(sheet.A, sheet.y, penalty=sheet.penalty).x) for sheet in chosen]
    ruined = show("first or second differences", np.concatenate(errors), np.concatenate([s.best for s in chosen]))[1]
    return {"with a penalty, at most 2.5% are ruined": ruined <= 0.025}


def variants():
    rng, checks = np.random.default_rng(0), {}
    large = [sheet for sheet in atlas.sheets(atlas.UNFITTED, 1, (130, 400)) if len(sheet.x) > 12]
    trials = [(sheet, j) for sheet in sheets()[::3] + large for j in rng.choice(len(sheet.sigma), 3, replace=False)]
    best = np.array([sheet.best[j] for sheet, j in trials])

    def errors_of(variant):
        return np.concatenate([sheet.errors(variant(sheet, j)[:, None], [j]) for sheet, j in trials])

    before = errors_of(plain)
    for name, variant in VARIANTS.items():
        after = errors_of(variant)
        apart = differ(before, after)
        newly = np.sum(apart & atlas.ruined(after, best) & ~atlas.ruined(before, best))
        print(f"| {name} | {len(apart)} | {apart.mean():.1%} | {newly} |", flush=True)
        checks[f"{name}: at most 5% differ, and none is ruined by it"] = apart.mean() <= 0.05 and newly == 0
    return checks


def toolbox():
    if "SPECTRAL_IP_DATA" not in os.environ:
        return {}
    stored = {name: np.load(data(f"reference/regtools/{name}.npz")) for name in STORED}
    study, found = np.load(data("reference/regtools/rule_study.npz")), {}
    for filter in FILTERS:
        errors = [
            np.linalg.norm(sip.solve(d["A"], y.reshape(-1, 64).T, filter).x.T - d["x_true"], axis=1)
            for d, y in zip(stored.values(), study["b_noisy"], strict=True)
        ]
        found[filter] = ratios = np.ravel(errors) / study["np_best_error"].ravel()
        print(f"| {filter} | {np.median(ratios):.3f} | {ratios.max():.1f} |")
    foxgood = sip.problems.TestProblem(*(stored["foxgood"][key] for key in ("A", "x_true", "b_exact")))
    error = foxgood.error(sip.solve(foxgood.operator, foxgood.data).x)
    return {
        "the 540 draws have a median of at most 1.06": np.median(found["tikhonov"]) <= 1.06,
        "and a worst of at most 8": found["tikhonov"].max() <= 8,
        f"foxgood's noise-free data give an error of {error:.2g}, within 0.02": error <= 0.02,
    }


if __name__ == "__main__":
    threadpool_limits(1)
    sections, checks = {f.__name__: f for f in (unfitted, stated, uneven, rivals, penalties, variants, toolbox)}, {}
    for name in sys.argv[1:] or sections:
        print(f"{name}:")
        checks |= sections[name]()
    conclude(checks)
