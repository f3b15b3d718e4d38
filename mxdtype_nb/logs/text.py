"""An error's text, with more or less of what surrounds its message."""

from __future__ import annotations

import re
import traceback

_FRAMING = re.compile(r"^(\w+Error: |Error in operator .+?: )+|\[[\d:]+\] (\S+:\d+: )?")
_LONGEST = 300


def text_of(error: BaseException) -> str:
    return f"{_bare_assertion(error)}{type(error).__name__}: {error}"


def _bare_assertion(error: BaseException) -> str:
    """Some of MXNet's assertions have no message, so only their line tells what failed."""
    if not isinstance(error, AssertionError) or error.args:
        return ""
    if frames := list(traceback.walk_tb(error.__traceback__)):
        frame, line = frames[-1]
        if str(frame.f_globals.get("__name__")).startswith("mxnet."):
            return f"{traceback.FrameSummary(frame.f_code.co_filename, line, '').line}\n"
    return ""


def without_cpp_stack(text: str) -> str:
    return text.split("Stack trace")[0].strip()


def gist(text: str) -> str:
    """The sentence that ends it."""
    last_line = without_cpp_stack(text).rpartition("\n")[2]
    return _FRAMING.sub("", last_line)[-_LONGEST:]
