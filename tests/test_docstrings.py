"""The examples in the docstrings run, and print what they say."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest

import spectral_ip as sip

EXAMPLES = [
    test
    for module in pkgutil.walk_packages(sip.__path__, "spectral_ip.")
    for test in doctest.DocTestFinder().find(importlib.import_module(module.name), globs={"np": np, "sip": sip})
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example):
    assert doctest.DocTestRunner().run(example).failed == 0
