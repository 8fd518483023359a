from dataclasses import replace

import pytest

from spectral_ip.symbolic import Catalogue, catalogue
from spectral_ip.symbolic.papers import report


@pytest.fixture(scope="module")
def checked():
    return catalogue()


def test_every_entry_gets_its_verdict_with_steps_and_slips_have_witnesses(checked):
    assert checked, checked
    for entry in checked:
        assert entry.result.steps
        assert (entry.result.witness is not None) == (entry.expected == "refuted")
    assert checked.latex().count(r"\paragraph") == len(checked.entries)
    assert checked._repr_latex_().count(r"\text{refuted}") == sum(e.expected == "refuted" for e in checked)


def test_the_report_fails_when_a_verdict_is_unexpected(checked, monkeypatch, capsys):
    monkeypatch.setattr(report, "FILTERS", {"Tikhonov": report.FILTERS["Tikhonov"]})
    monkeypatch.setattr(report, "catalogue", lambda: checked)
    assert report.main() == 0
    assert "1/(2*sqrt(lam))" in capsys.readouterr().out
    monkeypatch.setattr(report, "catalogue", lambda: Catalogue((replace(checked.entries[0], expected="refuted"),)))
    assert report.main() == 1
    assert "expected refuted" in capsys.readouterr().out
