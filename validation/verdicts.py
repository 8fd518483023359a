"""Generated claims with parameters, judged by python-flint: python validation/verdicts.py [count] [first seed]

It fails on any wrong verdict, witness or supremum. The tests run the first few of the same claims.
"""

import sys
from collections import Counter
from pathlib import Path

from reporting import conclude
from tqdm import tqdm

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from symbolic.generated import check

TIMEOUT = 3

if __name__ == "__main__":
    count, first = (int(text) for text in [*sys.argv[1:], *["5000", "0"][len(sys.argv) - 1 :]])
    tally, withdrawn = Counter(), 0
    for seed in tqdm(range(first, first + count), disable=None):
        case, result, judgement = check(seed, TIMEOUT)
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
            "at least 90% are decided and confirmed": judgements["right"] >= 0.9 * count,
        }
    )
