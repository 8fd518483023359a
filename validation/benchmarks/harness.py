"""Timing and reporting, shared by the benchmark jobs."""

import time
from dataclasses import dataclass

import numpy as np

JOBS = {}


def job(name):
    """Enrol a function that yields `Row`s."""
    return lambda function: JOBS.setdefault(name, function)


@dataclass(frozen=True)
class Row:
    job: str
    ours: float
    peer_name: str
    peer: float
    target: float | None
    check: str
    correct: bool

    @property
    def met(self):
        return self.correct and (self.target is None or self.peer / self.ours >= self.target)

    def __str__(self):
        target = "" if self.target is None else f"{self.target:g}×"
        cells = [f"`{self.job}`", f"{self.ours:.3g} s", f"{self.peer_name}: {self.peer:.3g} s"]
        cells += [f"{self.peer / self.ours:.3g}×", target + " (missed)" * (not self.met), self.check]
        return "| " + " | ".join(cells) + " |"


HEADER = "| Job | spectral_ip | Peer | Ratio | Target | Answer |\n|---|---|---|---|---|---|"


def timed(work, repeats=5, warm_up=None):
    """Return the median time of `work` after one warm-up, and its last result."""
    # A BLAS library's threads spin for a while after a call, and would slow the next contestant.
    time.sleep(0.3)
    (warm_up or work)()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def relative_error(x, reference):
    return float(np.linalg.norm(x - reference) / np.linalg.norm(reference))


def with_noise(exact, level, seed=0):
    """Add white noise of exactly this relative norm."""
    noise = np.random.default_rng(seed).standard_normal(exact.shape)
    return exact + level * np.linalg.norm(exact) / np.linalg.norm(noise) * noise
