"""The figures of docs/uncertainty.md: how often the 95% bands hold the true solution, and how wide they are.

python validation/band_coverage.py [SECTION ...]. The atlas's trials come from the half on which nothing was fitted.
"""

import sys

import atlas
import numpy as np
from reporting import conclude
from threadpoolctl import threadpool_limits

import spectral_ip as sip


def trials(noise, count, half=atlas.UNFITTED):
    """Return a random sample of the trials with this kind of noise, each as a sheet and a column."""
    pairs = [(sheet, j) for sheet in atlas.sheets(half, 2) for j in np.flatnonzero(sheet.noise == noise)]
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]]


def judged(solution, truth):
    """Return the share of the nodes at which the band holds the truth, and the size of `std` over the error."""
    lower, upper = solution.band()
    size = np.linalg.norm(solution.std()) / np.linalg.norm(solution.x - truth)
    return np.mean((lower <= truth) & (truth <= upper)), size


def show(label, results):
    shares, sizes = np.transpose(results)
    figures = shares.mean(), np.mean(shares >= 0.75), np.median(sizes)
    print("| {} | {} | {:.1%} | {:.1%} | {:.2f} |".format(label, len(shares), *figures), flush=True)
    return figures


def white():
    found = [judged(sip.solve(s.A, s.y[:, j]), s.x[:, j]) for s, j in trials("white", 400)]
    share, mostly, size = show("white noise", found)
    return {
        "with white noise, bands hold at 90% of the nodes": share >= 0.9,
        "and at 75% in nine trials of ten": mostly >= 0.9,
        "their size is at most twice the error in the median": size <= 2,
    }


def coloured():
    found = [judged(sip.solve(s.A, s.y[:, j]), s.x[:, j]) for s, j in trials("coloured", 300)]
    return {"with coloured noise, at 85%": show("coloured noise", found)[0] >= 0.85}


def positive():
    """Each true solution is cut off at zero, and keeps its noise."""
    found = []
    for sheet, j in trials("white", 60):
        if (truth := sheet.x[:, j].clip(0)).any():
            y = sheet.y[:, j] + sheet.A @ (truth - sheet.x[:, j])
            found.append(judged(sip.solve(sheet.A, y, bounds=(0, None)), truth))
    return {"with x ≥ 0, at 85%": show("x ≥ 0", found)[0] >= 0.85}


def catalogue():
    least = 1.0
    for name in sip.problems.PROBLEMS:
        problem = sip.problems.named(name, 32 if name in ("deblur", "tomography") else 64)
        for noise in (1e-1, 1e-2, 1e-3, 1e-4):
            solutions = (sip.solve(problem.operator, problem.noisy(noise, seed=seed)) for seed in range(5))
            least = min(least, show(f"{name}, {noise:g}", [judged(one, problem.solution) for one in solutions])[0])
    return {f"on each test problem, at each noise level, at 85%; the least is {least:.1%}": least >= 0.85}


def smoothness():
    checks = {}
    for noise, most in (("white", 0.8), ("coloured", 1.0)):
        ratios = []
        for sheet, j in trials(noise, 300):
            x = [sip.solve(sheet.A, sheet.y[:, j], penalty=penalty).x for penalty in ("auto", None)]
            ratios.append(atlas.ratios(*sheet.errors(np.transpose(x), [j, j])))
        mean = np.exp(np.log(ratios).mean())
        print(f"| {noise} | {len(ratios)} | {mean:.2f} | {np.mean(np.greater(ratios, 2)):.1%} |", flush=True)
        checks[f"with {noise} noise, penalty='auto' has at most {most} times the default's error"] = mean <= most
    return checks


if __name__ == "__main__":
    threadpool_limits(1)
    sections, checks = {f.__name__: f for f in (white, coloured, positive, catalogue, smoothness)}, {}
    for name in sys.argv[1:] or sections:
        checks |= sections[name]()
    conclude(checks)
