"""Recover a function from 100 noisy samples of its integral, choosing nothing by hand."""

import numpy as np

import spectral_ip as sip

X = sip.L2((0, 1), n=64)
A = sip.SamplingOperator(X, np.linspace(0, 1, 100)) @ sip.IntegralOperator(lambda s, t: t <= s, X)
truth = X.sample(lambda t: np.sin(np.pi * t) ** 2)
solution = sip.solve(A, A @ truth + 0.002 * np.random.default_rng(0).standard_normal(100))
print(solution, f"\nrelative error {X.norm(solution.x - truth) / X.norm(truth):.1%}")
