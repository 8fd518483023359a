"""The examples in the docstrings of `symbolic` run, and print what they say."""

import doctest

import pytest

import spectral_ip as sip

EXAMPLES = [
    test
    for name in sip.symbolic.__all__
    for test in doctest.DocTestFinder().find(getattr(sip.symbolic, name), name, globs={"sip": sip})
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example):
    assert doctest.DocTestRunner().run(example).failed == 0
