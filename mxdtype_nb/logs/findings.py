"""Turn the messages of a log, and the tracebacks before them, into a Report."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from mxdtype_nb.errors import InputError
from mxdtype_nb.logs import scan
from mxdtype_nb.logs.advice import advise
from mxdtype_nb.logs.cleaning import clean
from mxdtype_nb.logs.clue import Clue
from mxdtype_nb.logs.frames import REACH, LoggedFrame, frames_of
from mxdtype_nb.records.finding import Finding
from mxdtype_nb.records.place import Place
from mxdtype_nb.report import Report

MAX_FINDINGS = 100
_SAMPLE = 2**16
_CONTROL = re.compile(r"[\0-\x06\x10-\x1a\x1c-\x1f]")
_READS = {"asnumpy", "asscalar", "wait_to_read", "waitall", "save", "item"}
_LATE = (
    "MXNet runs operators in the background and raises their errors at the next read, so the "
    "traceback does not show the line at fault. To find it, run the code under %%mxdtype or "
    "`mxdtype run`."
)


class _Error(NamedTuple):
    clue: Clue
    frames: list[LoggedFrame]
    deferred: bool


def explain(text: str) -> Report:
    """A finding for each distinct dtype error in a log, the last one first."""
    distinct: dict[Clue, dict[Place | None, _Error]] = {}
    count = 0
    notes = []
    for error in _errors(clean(text)):
        places = distinct.setdefault(_essence(error.clue), {})
        place = _users_line(error.frames)
        if place in places or (place is None and places):
            continue
        if count == MAX_FINDINGS:
            notes.append(f"Only the last {MAX_FINDINGS} distinct errors of the log are shown.")
            break
        # A message that is repeated without its traceback is the same error.
        count += places.pop(None, None) is None
        places[place] = error
    errors = [error for places in distinct.values() for error in places.values()]
    findings = tuple(_finding(error) for error in errors if error.clue.certain)
    relay_told_why = any(clue.tvm and clue.certain for clue in distinct)
    for clue in distinct:
        if not clue.certain and not (clue.tvm and relay_told_why):
            notes.append(_doubt(clue))
    if not errors:
        if _is_binary(text):
            raise InputError("the log is not text: unpack it, or save it as a text file")
        notes.append("No dtype error was found in this text.")
    return Report(findings, notes=tuple(notes))


def _is_binary(text: str) -> bool:
    """Whether it is packed bytes, of which one in twelve is a control that no terminal uses."""
    start = text[:_SAMPLE]
    return len(_CONTROL.findall(start)) > len(start) / 100


def _essence(clue: Clue) -> Clue:
    """Relay words one fault with its dtypes in both orders, and with each parameter's shape."""
    return replace(clue, message="", meaning="") if clue.tvm and clue.dtypes else clue


def _errors(text: str) -> Iterator[_Error]:
    """Last first. Each traceback is sought only as far back as the message before it."""
    hits, earlier = itertools.tee(scan.hits(text))
    for hit, before in itertools.zip_longest(hits, itertools.islice(earlier, 1, None)):
        frames = frames_of(text[max(before.end if before else 0, hit.start - REACH) : hit.start])
        yield _Error(scan.to_clue(text, hit), frames, _is_deferred(frames, hit.family.deferred))


def _is_deferred(frames: Sequence[LoggedFrame], usually: bool) -> bool:
    """The innermost frames know best: NaiveEngine, for one, raises every error at its call."""
    inner = {frame.function for frame in frames[-3:] if not frame.is_users}
    if inner & _READS:
        return True
    return usually and "_imperative_invoke" not in inner


def _users_line(frames: Sequence[LoggedFrame]) -> Place | None:
    return next((frame.place for frame in reversed(frames) if frame.is_users), None)


def _finding(error: _Error) -> Finding:
    clue, frames, deferred = error
    line = _users_line(frames)
    inner = list(itertools.takewhile(lambda frame: not frame.is_users, reversed(frames)))
    library = next((frame.place for frame in inner if frame.is_third_party), None)
    # MXNet generates a function for each operator, from a string.
    called = next((frame.function for frame in inner if frame.file == "<string>"), None)
    op = clue.op or (None if deferred else called)
    notes, fixes = advise(clue, frames)
    return Finding(
        kind=clue.kind,
        headline=_headline(clue, op),
        dtypes=clue.dtypes,
        op=op,
        fault=None if deferred else line,
        library=None if deferred else library,
        raised=(line or frames[0].place) if deferred and frames else None,
        message=clue.message,
        meaning=clue.meaning,
        notes=(*notes, _LATE) if deferred else notes,
        fixes=fixes,
    )


def _headline(clue: Clue, op: str | None) -> str:
    both = " and ".join(clue.dtypes) if len(clue.dtypes) == 2 else "different dtypes"
    if clue.tvm:
        return f"TVM Relay refused a model that mixes {both}"
    if clue.family == "onnx-export":
        return "With this onnx, the exporter cannot write float16 weights"
    if clue.family.startswith("onnx"):
        what = f"a model that mixes {both}" if clue.kind == "mismatch" else clue.actual or "a dtype"
        return f"ONNX Runtime refused {'an input' if clue.family == 'onnx-input' else what}"
    if clue.kind == "load":
        return f"{clue.actual} values were loaded into a {clue.wanted} parameter"
    if clue.family == "undecided":
        return "MXNet cannot infer the dtype of an array"
    if clue.family == "unknown-dtype":
        return f"MXNet cannot hold data of the dtype {clue.actual}"
    if clue.kind == "unsupported":
        if clue.wanted and not clue.actual:
            return f"{op or 'An operator'} takes only {clue.wanted}"
        return f"{op or 'An operator'} does not take {clue.actual or 'the dtype that it was given'}"
    if clue.either and clue.actual:
        return f"{clue.actual} reached a kernel that asked for {clue.wanted}"
    return f"{op or 'An operator'} was given {both} together"


def _doubt(clue: Clue) -> str:
    step = "run `mxdtype check PREFIX --target relay`" if clue.tvm else "run it under %%mxdtype"
    return f'"{clue.message}" may be a dtype error: {clue.meaning}. To find out, {step}.'
