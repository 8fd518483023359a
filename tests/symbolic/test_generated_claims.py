"""The first of the claims that validation/verdicts.py generates."""

from symbolic import generated_lemmas
from symbolic.balls import precisely
from symbolic.generated import case, check

from spectral_ip.symbolic import Verdict


def test_no_result_on_a_claim_with_parameters_is_wrong():
    checked = {seed: check(seed, timeout=3) for seed in range(80)}
    assert not {seed: result for seed, (_, result, judgement) in checked.items() if judgement == "wrong"}
    # The audit would hide a fault in the proofs, so it must have had nothing to do.
    assert not [result for _, result, _ in checked.values() if "as written" in (result.reason or "")]
    assert sum(judgement == "right" for *_, judgement in checked.values()) >= 68


def test_no_verdict_on_a_generated_lemma_is_wrong():
    checked = [generated_lemmas.check(seed, timeout=10)[1:] for seed in range(6)]
    assert not [
        result for result, judgement in checked if judgement == "wrong" or "as written" in (result.reason or "")
    ]
    assert sum(judgement == "right" for _, judgement in checked) >= 4


def test_the_judge_of_lemmas_catches_near_misses():
    with precisely(400):
        judged = {seed: generated_lemmas.lemma(seed).judged(Verdict("proved")) for seed in (0, 7, 9, 12, 13, 27, 28)}
    assert [seed for seed, judgement in judged.items() if judgement == "right"] == [0, 7, 9]
    assert [seed for seed, judgement in judged.items() if judgement == "wrong"] == [12, 13, 27, 28]


def test_the_judge_catches_a_prover_that_proves_everything():
    with precisely():
        judgements = [drawn.judged(Verdict("proved")) for drawn in map(case, range(30)) if drawn.kind != "supremum"]
    assert judgements.count("wrong") >= 8
    assert judgements.count("right") >= 5
