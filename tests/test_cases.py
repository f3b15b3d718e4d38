"""Small failing notebooks with their right answers, which are model-labelled."""

import case_files
import pytest
from shells import in_own_process

KNOWN_MISSES = {
    "monitor_energy_dot_on_integer_ids": "the fix cell resumes after the Monitor's tic",
    "memory_plan_type_dict_half_data": "a graph that is only bound is held to the CPU's kernels",
    "underflow_hand_rmsprop_square": "the first fix makes the weight float32, not only its state",
}


def cases():
    """On the other releases, CI runs every sixth of those that it has run on 1.9.1, and all
    of those for --values."""
    for index, path in enumerate(case_files.for_this_release()):
        case = case_files.read(path)
        is_covered = index % 6 and "1.9.1" in case.facts["mxnet"] and not case.mode.values
        yield pytest.param(path, id=path.stem, marks=[pytest.mark.one_release] * bool(is_covered))


@pytest.mark.parametrize("path", list(cases()))
def test_the_answer_is_wholly_right(path, request):
    if path.stem in KNOWN_MISSES:
        request.applymarker(pytest.mark.xfail(reason=KNOWN_MISSES[path.stem], strict=True))
    case_files.judge(case_files.read(path))


@pytest.mark.one_release
@pytest.mark.parametrize("path", case_files.for_this_release()[::20], ids=lambda path: path.stem)
def test_a_new_process_gives_the_same_answer_as_a_fork(path):
    """That is the way of every session that has used a GPU."""
    case = case_files.read(path)
    forked, anew = (in_own_process(case_files.in_brief, case, forks) for forks in (True, False))
    assert anew == forked
