"""`misfit="robust"` beside the default, with and without outliers: python validation/convex_outliers.py [--lines]"""

import sys
from functools import partial

import numpy as np
from convex_atlas import Case, blurred_line, blurred_picture, sparsity, tv_lines
from reporting import conclude

import spectral_ip as sip


def errors(case: Case, rng, share, size):
    """Return the errors of the default on the clean data, and of it and the robust fit once some data have moved."""
    y, deviation = case.y.copy(), np.std(case.y - case.A @ case.truth)
    moved = rng.choice(y.size, round(share * y.size), replace=False)
    y.flat[moved] += size * deviation * rng.choice([-1, 1], len(moved)) * rng.uniform(0.5, 1.5, len(moved))
    solve = partial(sip.solve, case.A, **case.options)
    found = [solve(case.y), solve(y), solve(y, misfit="robust")]
    return [np.linalg.norm((one.x - case.truth) / np.abs(case.truth).max()) for one in found]


if __name__ == "__main__":
    held_out, medians, worst = "--tuning" not in sys.argv, {}, {}
    print(
        "| Problems | Outliers | Over the default's error: median, worst | Over that without outliers |\n" + "|---" * 4
    )
    kinds = (blurred_line, 60), (blurred_picture, 8), (tv_lines, 12), (sparsity, 12)
    for make, count in kinds[: 1 if "--lines" in sys.argv else None]:
        for share, size in (0, 0), (0.05, 10), (0.05, 100), (0.05, 1000), (0.2, 100):
            generators = [np.random.default_rng([held_out, 100 + seed]) for seed in range(count)]
            clean, plain, robust = np.transpose([errors(make(rng, held_out), rng, share, size) for rng in generators])
            figures = [f"{np.median(ratio):.2f}, {ratio.max():.2f}" for ratio in (robust / plain, robust / clean)]
            print(f"| {make.__name__} | {share:.0%} of {size}σ | {' | '.join(figures)} |", flush=True)
            medians[make, share, size], worst[make, share, size] = np.median(robust / plain), max(robust / plain)
    conclude(
        {
            "it loses at most 5% without outliers": all(v < 1.05 for (_, share, _), v in medians.items() if not share),
            "nor a factor of 3 on any one problem": all(v < 3 for (_, share, _), v in worst.items() if not share),
            "with 5% of 100σ it has a quarter of the error": medians[blurred_line, 0.05, 100] < 0.25,
        }
    )
