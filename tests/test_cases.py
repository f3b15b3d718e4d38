"""Small failing notebooks with their right answers, which are model-labelled."""

import case_files
import pytest

KNOWN_MISSES = {
    "memory_plan_type_dict_half_data": "a graph that is only bound is held to the CPU's kernels",
}


@pytest.mark.parametrize("path", case_files.for_this_release(), ids=lambda path: path.stem)
def test_the_answer_is_wholly_right(path, request):
    if path.stem in KNOWN_MISSES:
        request.applymarker(pytest.mark.xfail(reason=KNOWN_MISSES[path.stem], strict=True))
    case_files.judge(case_files.read(path))
