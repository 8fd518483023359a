import _thread
import operator
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

from spectral_ip.symbolic import supremum, verify_bound
from spectral_ip.symbolic.deadline import Stuck
from spectral_ip.symbolic.worker import call

t = sp.Symbol("t")
UNIT = sp.Interval(0, 1)


def test_a_hang_inside_c_code_is_ended_and_the_next_call_works():
    with pytest.raises(Stuck, match="time limit"):
        call(sum, range(10**15), timeout=0.5)
    assert call(operator.add, 1, 2, timeout=30) == 3


def test_an_expression_that_sympy_would_evaluate_for_ever_is_undecided():
    tower = sp.Pow(sp.Integer(7), sp.Integer(10**11), evaluate=False)
    result = verify_bound(sp.Mul(tower, t, evaluate=False), 1, t, UNIT, timeout=1)
    assert result.verdict != "proved"
    assert result.witness or "time limit" in result.reason


def test_an_interrupt_ends_the_work_without_waiting_for_it(tmp_path):
    # A notebook on Windows interrupts in this way, with no signal to break a wait.
    finished = tmp_path / "finished"
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call(exec, f"import time; time.sleep(5); open({str(finished)!r}, 'w').close()", timeout=60)
    assert not finished.exists()
    assert call(operator.add, 1, 2, timeout=30) == 3


def test_a_worker_that_dies_is_reported():
    with pytest.raises(Stuck, match="ended early"):
        call(os._exit, 1, timeout=30)


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda n: supremum(n * t * (1 - t), t, UNIT, timeout=60).value, range(1, 7))
    assert list(found) == [sp.Rational(n, 4) for n in range(1, 7)]


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, spectral_ip as sip\n"
        "print('sympy' in sys.modules)\n"
        "import sympy\n"
        "t = sympy.Symbol('t')\n"
        "class f(sympy.Function): pass\n"
        "for e in (t, f(t)): print(sip.symbolic.verify_bound(e, 1, t, sympy.Interval(0, 1), timeout=60).verdict)\n"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error::ResourceWarning", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["False", "proved", "undecided"]
    assert not done.stderr
