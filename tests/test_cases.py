"""Small failing notebooks with their right answers, which are model-labelled."""

import case_files
import pytest


@pytest.mark.parametrize("path", case_files.for_this_release(), ids=lambda path: path.stem)
def test_the_answer_is_wholly_right(path):
    case_files.judge(case_files.read(path))
