"""The search, driven by a table instead of a model."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from mxdtype_nb.planning.search import Search
from mxdtype_nb.records.plan import Measured


def searched(order, error_of):
    def measure(kept):
        return Measured(1 - len(kept) / (len(order) + 1), 0, error=error_of(kept))

    search = Search(measure, 0.01)
    if not search.holds(frozenset()):
        search.run(order)
    return search


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.permutations(range(64)), st.sets(st.integers(0, 63), max_size=4))
def test_it_keeps_just_the_sensitive_layers_whatever_their_place(order, sensitive):
    search = searched(order, lambda kept: 0 if sensitive <= kept else None)
    assert search.best == sensitive
    assert len(search.measured) <= 8 + len(sensitive) * (2 * math.log2(64) + 1)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(0, 0.01), min_size=1, max_size=20))
def test_where_errors_add_up_no_kept_layer_can_be_spared(errors):
    def error_of(kept):
        return sum(error for layer, error in enumerate(errors) if layer not in kept)

    best = searched(range(len(errors)), error_of).best
    assert error_of(best) <= 0.01
    assert all(error_of(best - {layer}) > 0.01 for layer in best)


def test_the_two_likeliest_take_four_passes():
    search = searched(range(100), lambda kept: 0 if {0, 1} <= kept else None)
    assert len(search.measured) == 4


def test_there_is_no_best_if_nothing_holds():
    assert searched(range(5), lambda kept: 1).best is None
