import os
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

import spectral_ip as sip
from spectral_ip.cli import main
from spectral_ip.regularization.rules import RULES


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def test_compare(capsys, tmp_path):
    options = "--filters tsvd,cgls --rules gcv ml --noise 0.1 0.01 -n 20 --draws 3 --seed 2 --table t.csv"
    assert main(["compare", "shaw", *options.split()]) == 0
    study = sip.compare(sip.problems.shaw(20), ["tsvd", "cgls"], ["gcv", "ml"], [0.1, 0.01], 3, seed=2)
    assert str(study) in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shaw.png", "t.csv"]
    assert (tmp_path / "t.csv").read_bytes().decode() == study.to_csv()
    assert plt.imread("shaw.png").std() > 0


def test_images(tmp_path):
    assert main(["compare", "deblur", "-n", "16", "--draws", "1", "-o", "out.pdf"]) == 0
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare shw", "unknown problem 'shw'; choose from shaw"),
        ("compare shaw --rules gvc", "unknown rule"),
        ("compare shaw --filters svd", "unknown filter"),
        ("compare shaw --noise white", "--noise-model"),
        ("compare shaw --noise nan", "not finite"),
        ("compare shaw --noise 0,01", "decimal comma"),
        ("compare shaw --noise 0.1 1,5e-2", "decimal comma"),
        ("compare shaw --noise 0,1,0,01", "decimal comma"),
        ("compare shaw --draws 0", "draws must be"),
        ("compare shaw --seed -1", "seed must be"),
        ("compare shaw -n 10000000", "GB"),
        ("compare shaw -o missing/a.png", "does not exist"),
        ("compare shaw -o notes.txt", "must end in"),
        ("comapre shaw", "invalid choice"),
        ("", "required"),
    ],
)
def test_mistakes_get_one_line(capsys, tmp_path, line, message):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


QUICK = ["compare", "shaw", "-n", "12", "--filters", "tsvd", "--rules", "gcv", "--draws", "1"]


def test_a_default_name_never_replaces_a_file(tmp_path, capsys):
    for name in "shaw.png", "shaw-2.png":
        (tmp_path / name).write_text("mine")
    assert main([*QUICK, "--noise", "0,0.1,1e-2"]) == 0
    assert "saved shaw-3.png" in capsys.readouterr().out
    assert [(tmp_path / name).read_text() for name in ("shaw.png", "shaw-2.png")] == ["mine"] * 2
    assert plt.imread("shaw-3.png").std() > 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_a_named_file_is_replaced_and_keeps_its_mode(tmp_path):
    modes = {tmp_path / "a.svg": 0o600, tmp_path / "a.csv": 0o664}
    for path, mode in modes.items():
        path.touch()
        path.chmod(mode)
    assert main([*QUICK, "-o", "a.svg", "--table", "a.csv"]) == 0
    assert {path: path.stat().st_mode & 0o777 for path in modes if path.read_bytes()} == modes


@pytest.mark.parametrize(("arguments", "saved"), [(QUICK, ["shaw.png"]), (["--help"], [])])
def test_a_reader_that_leaves_is_no_error_and_loses_no_file(tmp_path, arguments, saved):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "spectral_ip", *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.stderr, [path.name for path in tmp_path.iterdir()]) == (b"", saved)


def test_help_lists_the_choices():
    command = [sys.executable, "-m", "spectral_ip", "compare", "--help"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(name in text for name in [*sip.problems.PROBLEMS, *sip.filters.FILTERS, *RULES, *sip.problems.NOISES])


def test_verify_returns_the_reports_status(monkeypatch):
    monkeypatch.setattr("spectral_ip.symbolic.papers.report.main", lambda: 1)
    assert main(["verify"]) == 1
