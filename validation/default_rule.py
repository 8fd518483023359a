"""The figures of docs/default-rule.md: the default rule's error over that of the best Tikhonov parameter.

The part on Regularization Tools' stored problems needs SPECTRAL_IP_DATA, and is left out without it.
"""

import os
from itertools import product

import numpy as np
import scipy.ndimage
import scipy.stats
from reporting import conclude, data

import spectral_ip as sip

STORED = ["shaw", "phillips", "deriv2", "baart", "heat", "gravity", "foxgood", "wing", "i_laplace"]
FILTERS = ["tikhonov", "iterated_tikhonov", "tsvd", "landweber", "nu", "showalter", "cgls"]
RIVALS = ["gcv", "rgcv", "lcurve", "quasiopt", "ncp", "ml", "discrepancy"]
PROBLEMS = [sip.problems.named(name, 64) for name in [*STORED, "volterra", "abel"]]
LEVELS = [1e-1, 1e-2, 1e-3]
KERNELS = {
    "volterra": (lambda s, t: t <= s, None),
    "abel": (lambda s, t: np.where(t < s, (s - t) ** -0.5, 0), 0.5),
    "deriv2": (lambda s, t: np.minimum(s, t) * (np.maximum(s, t) - 1), None),
}
SOLUTIONS = {
    "ramp": lambda t: t,
    "sine": lambda t: np.sin(np.pi * t),
    "bump": lambda t: np.exp(-30 * (t - 0.4) ** 2),
    "box": lambda t: 1.0 * (np.abs(t - 0.45) < 0.2),
}


def show(label, ratios):
    """Print the median, the share above 10 and the worst; a draw with no answer counts as above 10."""
    ratios = np.nan_to_num(np.ravel(ratios), nan=np.inf, posinf=np.inf)
    share = np.mean(ratios > 10)
    print(f"  {label:26}{len(ratios):6} draws  median {np.median(ratios):5.2f}  {share:6.1%}  worst {ratios.max():.3g}")
    return ratios


def ratios_of(problems, rule="auto", levels=LEVELS, draws=30, noise="exact"):
    study = sip.compare(problems, "tikhonov", rule, levels, draws, noise=noise, seed=7, progress=False)
    return np.array([case.ratios for case in study.cases])


def shaped(shape):
    """Return the noise model that passes white noise, and the clean data, through `shape`."""

    def model(problem, delta, rng):
        Y, m = problem.operator.codomain, len(problem.data)
        e = shape(rng.standard_normal(3 * m), problem.data)[m : 2 * m]
        e = Y.factor(e[:, None], inverse=True)[:, 0]
        return e * delta / Y.norm(e)

    return model


def pink(z, _):
    spectrum = np.fft.rfft(z)
    return np.fft.irfft(spectrum / np.sqrt(np.arange(len(spectrum)).clip(1)), len(z))


def stored_problems():
    stored = [np.load(data(f"reference/regtools/{name}.npz")) for name in STORED]
    study = np.load(data("reference/regtools/rule_study.npz"))
    print("Regularization Tools' 540 draws")
    found = {}
    for filter in FILTERS:
        errors = [
            np.linalg.norm(sip.solve(d["A"], y.reshape(-1, 64).T, filter).x.T - d["x_true"], axis=1)
            for d, y in zip(stored, study["b_noisy"], strict=True)
        ]
        found[filter] = show(filter, np.ravel(errors) / study["np_best_error"].ravel())
    print("Its noise-free data: relative error, and that of the best λ")
    errors = {}
    for name, d in zip(STORED, stored, strict=True):
        p = sip.problems.TestProblem(d["A"], d["x_true"], d["b_exact"])
        errors[name] = p.error(sip.solve(p.operator, p.data).x)
        best = p.error(sip.path(p.operator, p.data, parameters=np.logspace(-34, 0, 341)).x).min()
        print(f"  {name:12}{errors[name]:9.1e}{best:9.1e}")
    return {
        "the 540 draws have median ≤ 1.10": np.median(found["tikhonov"]) <= 1.10,
        "none of them is above 10": found["tikhonov"].max() <= 10,
        "foxgood's noise-free data give an error under 0.05": errors["foxgood"] < 0.05,
    }


def white_noise():
    print("Eleven problems, white noise")
    ours = show("auto", ratios_of(PROBLEMS))
    theirs = [show(rule, ratios_of(PROBLEMS, rule)) for rule in RIVALS]
    return {"no other rule has a lower median": all(np.median(ours) <= np.median(r) for r in theirs)}


def other_noise():
    print("The same problems, other noise")
    coloured = {
        **{f"AR(1), {c}": sip.problems.Noise(c) for c in (0.3, 0.6, 0.9)},
        "mean of 5 neighbours": shaped(lambda z, _: scipy.ndimage.uniform_filter1d(z, 5)),
        "1/f": shaped(pink),
        "differenced": shaped(lambda z, _: np.diff(z)),
    }
    pooled = show("all coloured", [show(name, ratios_of(PROBLEMS, noise=noise)) for name, noise in coloured.items()])
    show("proportional to the data", ratios_of(PROBLEMS, noise=shaped(lambda z, y: z * np.tile(y, 3))))
    show("white, 30% and 100%", ratios_of(PROBLEMS, levels=[0.3, 1.0]))
    return {"under 1% of coloured draws are above 10": np.mean(pooled > 10) < 0.01}


def low_noise():
    print("Volterra, Abel and deriv2 at noise 1e-5 to 1e-8: medians of 15 draws")
    labels, medians, levels = [], [], [1e-5, 1e-6, 1e-7, 1e-8]
    for grid, n, name in product(("gauss", "uniform"), (32, 64, 200, 500), KERNELS):
        X = sip.L2((0, 1), n, grid)
        A = sip.IntegralOperator(KERNELS[name][0], X, singularity=KERNELS[name][1])
        problems = [sip.problems.TestProblem(A, X.sample(f), name=label) for label, f in SOLUTIONS.items()]
        medians.extend(np.median(ratios_of(problems, levels=levels, draws=15), axis=1))
        labels.extend(f"{name}, {n} {grid}, {solution}, {level}" for solution, level in product(SOLUTIONS, levels))
    medians = np.array(medians)
    missed = np.argsort(-medians)[: np.sum(medians > 1.5)]
    print(f"  the aim of a median within 1.5 is missed in {len(missed)} of {len(medians)} cases")
    for j in missed:
        print(f"  {medians[j]:5.2f}  {labels[j]}")
    # The misses are a known limit of the rule, so this only guards against their growing.
    guard = f"the {len(missed)} low-noise misses are no more than the 7 known, and none is above 5"
    return {guard: len(missed) <= 7 and medians.max() <= 5}


def exact_data():
    print("Exact data of random square systems: the share solved to 1e-6")
    rng, shares = np.random.default_rng(7), []
    for condition in (1e2, 1e4, 1e6):
        for n in (5, 20, 100):
            U, V = scipy.stats.ortho_group.rvs(n, 2, rng)
            A, x = U * np.geomspace(1, 1 / condition, n) @ V, rng.standard_normal((n, 200))
            shares.append(np.mean(np.linalg.norm(sip.solve(A, A @ x).x - x, axis=0) < 1e-6 * np.linalg.norm(x, axis=0)))
        print(f"  condition {condition:.0e}, n = 5, 20, 100:", *(f"{share:6.1%}" for share in shares[-3:]))
    return {"nine in ten of each kind are": min(shares) >= 0.9}


def other_shapes():
    print("Other problems, white noise")
    t = (np.arange(100) + 0.5) / 100

    def blurs(m, wave=0, **options):
        gap = np.linspace(0, 1, m)[:, None] - t
        kernels = [np.exp(-((gap / 0.05) ** 2)), np.exp(-8 * np.abs(gap))]
        return [
            sip.problems.TestProblem(K * np.exp(wave * gap), f(t), name=f"{name} {i}", options=options)
            for (i, K), (name, f) in product(enumerate(kernels), SOLUTIONS.items())
        ]

    groups = {
        "tall, 300 × 100": ratios_of(blurs(300), draws=10),
        "wide, 40 × 100": ratios_of(blurs(40), draws=10),
        "complex": ratios_of(blurs(100, 6j), draws=10),
        "first-difference penalty": ratios_of(blurs(100, penalty=np.diff(np.eye(100), axis=0)), draws=10),
        "128² blurred image": ratios_of(sip.problems.deblur(128), draws=2),
    }
    return {"each has a median under 1.3": max(np.median(show(*group)) for group in groups.items()) < 1.3}


checks = stored_problems() if "SPECTRAL_IP_DATA" in os.environ else {}
conclude(checks | white_noise() | other_noise() | low_noise() | exact_data() | other_shapes())
