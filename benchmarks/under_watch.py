"""A pytest plugin that runs each test of somebody else's suite inside ``watch()``.

PYTHONPATH=benchmarks pytest -p under_watch MXNET/tests/python/unittest/test_gluon.py
"""

import pytest

import mxdtype_nb


@pytest.fixture(autouse=True)
def watched():
    with mxdtype_nb.watch():
        yield
