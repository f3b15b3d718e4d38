"""Whether an edit writes a dtype into code that serves more than one."""

from __future__ import annotations

import ast
import re
from typing import Sequence

from mxdtype_nb import dtypes
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.editing import Change

_LITERAL = re.compile(r"""["'](b?float\d+|u?int\d+)["']""")


def pinned_function(changes: Sequence[Change]) -> str:
    """The name of a function that a change ties to one dtype; "" if there is none.

    It does so by naming a precision that the function does not, or by overruling its caller.
    """
    for change in changes:
        function, written = _function_around(change), _LITERAL.search(change.text)
        if not function or not written:
            continue
        replaced = change.document.text[change.start : change.end]
        overrules = bool(re.search(r"[A-Za-z]", replaced)) and not re.search(r"\d", replaced)
        is_a_precision = dtypes.is_float(written[1]) and written[1] != dtypes.DEFAULT
        holder = function.enclosing(ast.ClassDef) or function
        if overrules or (is_a_precision and written[1] not in holder.text):
            return str(holder.node.name)
    return ""


def _function_around(change: Change) -> Spot | None:
    document = change.document
    for spot in document.spots:
        if isinstance(spot.node, ast.FunctionDef):
            start, end = document.offset(*spot.start), document.offset(*spot.end)
            if start is not None and end is not None and start < change.start <= end:
                return spot
    return None
