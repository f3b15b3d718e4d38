"""Make data fit for MXNet: in a dtype that loses nothing, padded, or left out of the arrays."""

from __future__ import annotations

import ast
from typing import Iterator

from mxdtype_nb.diagnose import calls, lookup
from mxdtype_nb.diagnose.refused_data import Refusal
from mxdtype_nb.fixes import spelling
from mxdtype_nb.fixes.draft import Draft, Situation
from mxdtype_nb.fixes.priority import EditPlace, Priority
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot

_BATCHIFY = """\
def {name}(samples):
    if isinstance(samples[0], tuple):
        return [{name}(field) for field in zip(*samples)]
{body}
    return {gluon}.data.dataloader.default_batchify_fn(samples)
"""
_PADDING = """\
    if isinstance(samples[0], (list, {np}.ndarray)) and {np}.ndim(samples[0]):
        full = {np}.max([{np}.shape(item) for item in samples], axis=0)
        gaps = [[(0, gap) for gap in full - {np}.shape(item)] for item in samples]
        samples = [{np}.pad(item, gap, "constant") for item, gap in zip(samples, gaps)]"""
_LISTING = """\
    if {np}.asarray(samples).dtype.kind not in "biuf":
        return list(samples)"""


def drafts(situation: Situation) -> Iterator[Draft]:
    refusal = situation.fault.verdict.seen
    if not isinstance(refusal, Refusal):
        return
    call = situation.scene.innermost(situation.fault.step.stack)
    if refusal.data.lossless:
        yield from _at_the_call(refusal, call) if call and not refusal.loader else ()
        yield from _at_the_source(refusal)
    elif refusal.loader and not refusal.loader.argument("batchify_fn"):
        yield from _batchify(refusal, refusal.loader)


def _at_the_call(refusal: Refusal, call: Spot) -> Iterator[Draft]:
    data, written = refusal.data, calls.dtype_argument(call)
    if written and lookup.is_borrowed(written) and data.dtype in data.lossless:
        changes = editing.surround(written, "", ".name")  # other data may pass here too
        yield Draft(f"Give {call.spelled_name} the dtype by its name, {data.dtype}", changes)
        return
    for dtype in data.lossless:
        literal, priority = editing.quoted(call, dtype), Priority(place=EditPlace.FAILING_CALL)
        if written:
            title = f"Ask {call.spelled_name} for {dtype} without loss"
            yield Draft(title, editing.replace(written, literal), priority=priority)
        for given in call.arguments[: not written]:
            title = f"Cast {spelling.brief(given)} to {dtype} without loss"
            yield Draft(title, editing.call_method(given, f"astype({literal})"), priority=priority)


def _at_the_source(refusal: Refusal) -> Iterator[Draft]:
    """A cast that the user wrote is left in place, since it may round or wrap on purpose."""
    for source in refusal.trail[:1]:
        for dtype in refusal.data.lossless if isinstance(source.node, ast.expr) else ():
            yield Draft(
                f"Cast {spelling.brief(source)} to {dtype} without loss",
                editing.call_method(source, f"astype({editing.quoted(source, dtype)})"),
                priority=Priority(place=EditPlace.UPSTREAM),
            )


def _batchify(refusal: Refusal, loader: Spot) -> Iterator[Draft]:
    modules = spelling.modules_at(loader)
    gluon, np = spelling.name_of_module(loader, "gluon"), modules.get("numpy", "numpy")
    odd = refusal.data.odd_item
    if odd and hasattr(odd[1], "__len__") and not isinstance(odd[1], (str, bytes)):
        name, body, title = "pad_and_stack", _PADDING, "Pad the items of a batch to one shape"
        cost = "short items end in zeros, which the model sees unless you mask them"
    else:
        name, body, title = "stack_numbers", _LISTING, "Keep what is not a number in a list"
        cost = "that field of a batch is a list, and no array"
    name = spelling.fresh_name(loader, name)
    top = [loader, *loader.ancestors()][-1]
    if gluon:
        code = _BATCHIFY.format(name=name, body=body.format(np=np), gluon=gluon)
        changes = [] if "numpy" in modules else spelling.importing(loader, "import numpy")
        changes += editing.insert_before(top, code)
        changes += editing.set_keyword(loader, "batchify_fn", name)
        live = [lookup.held(loader.at(node)) for node in getattr(loader.parent.node, "targets", ())]

        def conversion(held: Held) -> str:
            is_its_own = any(held.thing is thing for thing in live if thing is not None)
            return f"{held.code}._batchify_fn = {name}" if is_its_own else ""

        yield Draft(title, changes, cost=cost, conversion=conversion)
