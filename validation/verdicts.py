"""The prover on generated input, judged by python-flint.

`claims` have kinks, poles and extreme parameters; `lemmas` have sums, waves and special functions.
It fails on any wrong verdict, witness or supremum. The tests run the first few of the same claims.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from reporting import conclude
from tqdm import tqdm

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from symbolic import generated, generated_lemmas

# The generator, the usual count, the seconds for each, and the share that must be decided and confirmed.
KINDS = {"claims": (generated.check, 5000, 3, 0.9), "lemmas": (generated_lemmas.check, 300, 10, 0.8)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=KINDS, default="claims")
    parser.add_argument("count", nargs="?", type=int)
    parser.add_argument("first", nargs="?", type=int, default=0)
    given = parser.parse_args()
    check, usual, timeout, share = KINDS[given.kind]
    count, first = given.count or usual, given.first
    tally, withdrawn = Counter(), 0
    for seed in tqdm(range(first, first + count), disable=None):
        case, result, judgement = check(seed, timeout)
        tally[judgement, getattr(result, "verdict", "supremum")] += 1
        audited = "as written" in (result.reason or "")
        withdrawn += audited
        if audited or judgement in ("wrong", "unjudged"):
            print(f"seed {seed}, {judgement}: {result!r}", flush=True)
    for (judgement, verdict), number in sorted(tally.items()):
        print(f"{number:6}  {judgement:10} {verdict}")
    print(f"{withdrawn:6}  of the undecided were withdrawn by the audit")
    judgements = Counter(judgement for judgement, _ in tally.elements())
    conclude(
        {
            "no result is wrong": not judgements["wrong"],
            f"at least {share:.0%} are decided and confirmed": judgements["right"] >= share * count,
        }
    )
