"""Drop a manual cast to float16 under AMP, which needs float32 parameters."""

from __future__ import annotations

import ast
import sys
from typing import Iterator

from mxdtype_nb.diagnose import parameters
from mxdtype_nb.diagnose.simulation import Effect
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.remedy import Remedy, Situation
from mxdtype_nb.source import editing


def remedies(situation: Situation) -> Iterator[Remedy]:
    scene = situation.scene
    modules = (sys.modules.get(name) for name in ("mxnet.contrib.amp.amp", "mxnet.amp.amp"))
    if not any(getattr(module, "_amp_initialized", False) for module in modules):
        return
    narrow = [v for v in situation.fault.step.inputs if v.parameter and v.dtype == "float16"]
    histories = dict.fromkeys(value.parameter for value in narrow if value.parameter)
    casts = dict.fromkeys(parameters.origin(scene, history, "float16") for history in histories)
    statements = [c for c in casts if c and c.callee == "cast" and type(c.parent.node) is ast.Expr]
    if statements and len(statements) == len(casts):
        values = [value for history in histories for value in history.values.values()]
        yield Remedy(
            f"Drop {spelling.brief(statements[0])}: AMP casts to float16 by itself",
            [change for cast in statements for change in editing.delete(cast.statement)],
            Effect(dict.fromkeys(values, "float32")),
            -10.0,
            "the parameters are stored in float32, as AMP intends",
        )
