"""``plan``: which layers of a model can be float16, and the code that makes them so."""

from __future__ import annotations

import ast
import contextlib
import numbers
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterable, Iterator

import executing

from mxdtype_nb.errors import InputError
from mxdtype_nb.mx import blocks, forking
from mxdtype_nb.planning import planner
from mxdtype_nb.planning.meter import Meter, Score
from mxdtype_nb.session import progress
from mxdtype_nb.session.explorer import explorer_for
from mxdtype_nb.session.watching import mention_kept_error, paused

if TYPE_CHECKING:
    from mxdtype_nb.views.inspector import Inspector


def plan(
    model: Any,
    batches: Iterable[Any],
    score: Score | None = None,
    tolerance: float = 0.01,
    as_gpu: bool = False,
) -> Inspector:
    """Find how to keep as many of a Gluon block's weights in float16 as `tolerance` allows.

    A batch is an array or a tuple of inputs. `score` gets a list with the model's result for each
    batch, and returns a number. The tolerance is a share of float32's score; with no score, of the
    outputs' root mean square. The model is left as it was, and ``.report.plan.code`` changes it.
    """
    _validate(model, batches, score, tolerance)
    if isinstance(batches, Iterator):  # it can be read only once
        batches = list(batches)
    caller = sys._getframe(1)
    name = _name_in_call(caller)
    with paused(), contextlib.closing(progress.for_this_session()) as shown:
        forking.keep_unread_error()
        mention_kept_error()
        meter = Meter(model, batches, score, as_gpu)
        report = planner.report_on(meter, tolerance, name, caller.f_globals, shown.planning)
    from mxdtype_nb.views.inspector import Inspector  # slow to import

    return Inspector(report, explorer_for(report))


def _validate(model: Any, batches: Any, score: Any, tolerance: Any) -> None:
    if not blocks.is_block(model):
        raise InputError(f"plan takes a Gluon Block, not {type(model).__name__}")
    held = [p for p in blocks.all_parameters(model) if blocks.is_initialized(p)]
    if not held or any(map(blocks.awaits_its_shape, blocks.all_parameters(model))):
        raise InputError("plan needs the model's weights: load them, or call the model once")
    if "float64" in map(blocks.parameter_dtype, held):
        raise InputError('plan chooses between float32 and float16: cast("float32") first')
    if hasattr(batches, "shape") or not isinstance(batches, Iterable):
        raise InputError("plan needs a list of batches, such as plan(net, [batch])")
    if score is not None and not callable(score):
        raise InputError(f"score must be a function of the outputs, not {type(score).__name__}")
    if not isinstance(tolerance, numbers.Real) or not float(tolerance) >= 0:
        raise InputError(f"tolerance must be a share such as 0.01, not {tolerance!r}")


def _name_in_call(frame: FrameType) -> str:
    """The code that the caller passed as the model, if reading it again gives the same one."""
    running = executing.Source.executing(frame)
    call = running.node
    if isinstance(call, ast.Call):
        given = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "model")]
        parts = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Index, ast.Load)
        if given and all(isinstance(node, parts) for node in ast.walk(given[0])):
            return ast.get_source_segment(running.source.text, given[0]) or ""
    return ""
