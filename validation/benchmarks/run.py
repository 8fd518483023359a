"""Run the benchmarks beside their peers and print the manual's table: python validation/benchmarks/run.py [JOB ...]"""

import argparse
import importlib
import sys
from pathlib import Path

from harness import HEADER, JOBS

if __name__ == "__main__":
    for module in sorted(Path(__file__).parent.glob("job_*.py")):
        importlib.import_module(module.stem)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    names = parser.parse_args().jobs or list(JOBS)
    if unknown := set(names) - set(JOBS):
        parser.error(f"unknown job {', '.join(unknown)}")
    print(HEADER)
    met = True
    for name in names:
        for row in JOBS[name]():
            print(row, flush=True)
            met &= row.met
    sys.exit(not met)
