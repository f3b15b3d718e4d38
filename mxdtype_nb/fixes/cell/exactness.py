"""Whether casting an array now gives what an edit would have made of it."""

from __future__ import annotations

import ast
from typing import Any, Sequence

import numpy

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import lookup
from mxdtype_nb.diagnose.trace import Trace
from mxdtype_nb.mx.arrays import is_array
from mxdtype_nb.mx.recorder import muted
from mxdtype_nb.source import names
from mxdtype_nb.source.documents import Spot
from mxdtype_nb.source.editing import Change

_KEEP_WHOLE = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr)
_MAKE_WHOLE = ("argmax", "argmin", "argsort", "binomial", "imdecode", "imread", "int", "integers",
               "len", "multinomial", "one_hot", "ones", "permutation", "poisson", "randint",
               "range", "round", "sign", "zeros")  # fmt: skip
_PASS_ON = ("arange", "array", "asarray", "astype", "concat", "concatenate", "copy", "expand_dims",
            "flatten", "full", "reshape", "stack", "sum", "tile", "transpose", "where")  # fmt: skip
_DEEPEST = 12


def is_rounded(array: Any, source: str, target: str) -> bool:
    """Whether it holds floats too large for their dtype to tell from their neighbours."""
    exact_bits = dtypes.BY_NAME[source].exact_bits
    if not dtypes.is_float(source) or dtypes.BY_NAME[target].exact_bits <= exact_bits:
        return False
    with muted():
        # NumPy has no bfloat16.
        readable = array.astype("float32") if source == "bfloat16" else array
        numbers = readable.asnumpy() if is_array(readable) else readable
    return bool(numpy.abs(numbers).max(initial=0) >= 2**exact_bits)


def may_be_truncated(trace: Trace, makers: Sequence[Spot], changes: Sequence[Change]) -> bool:
    """Whether any of the expressions that made an array of integers may have had a fraction."""
    casts = {(change.document, change.start) for change in changes if ".astype(" in change.text}

    def is_whole(spot: Spot, depth: int) -> bool:
        node = spot.node
        is_cast_by_edit = (spot.document, spot.document.offset(*spot.end)) in casts
        if is_cast_by_edit or isinstance(node, ast.Compare) or spot.spelled_name in _MAKE_WHOLE:
            return True
        if isinstance(node, ast.Constant):
            return not isinstance(node.value, float) or node.value.is_integer()
        held = lookup.dtypes_in(lookup.held(spot))
        if held:
            return not any(map(dtypes.is_float, held))
        parts = _parts(trace, spot) if depth else []
        return bool(parts) and all(is_whole(part, depth - 1) for part in parts)

    return not makers or not all(is_whole(maker, _DEEPEST) for maker in makers)


def _parts(trace: Trace, spot: Spot) -> list[Spot]:
    """The expressions whose numbers it only adds, multiplies or moves; [] if it does more."""
    node = spot.node
    if isinstance(node, (ast.Name, ast.Attribute)):
        return [assignment.value for assignment in names.assignments(trace.notebook, spot)[:1]]
    if isinstance(node, ast.FunctionDef):
        return names.returned(spot)
    if isinstance(node, ast.BinOp):
        return [spot.at(node.left), spot.at(node.right)] if isinstance(node.op, _KEEP_WHOLE) else []
    if spot.spelled_name in _PASS_ON:
        is_method = spot.receiver and not lookup.is_module(spot.receiver)
        return [spot.receiver] if spot.receiver and is_method else list(map(spot.at, node.args))
    if spot.is_call:
        return _parts(trace, spot.at(node.func)) if isinstance(node.func, ast.Name) else []
    inner = [getattr(node, part, None) for part in ("value", "elt", "operand")]
    return [spot.at(part) for part in (*inner, *getattr(node, "elts", ())) if part]
