"""Put a Suspect into words, with the numbers that show it."""

from __future__ import annotations

import math

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.rules import Verdict
from mxdtype_nb.core.values.gaps import Gap
from mxdtype_nb.core.values.measurements import Suspect
from mxdtype_nb.core.values.symptoms import Cause, Symptom, held
from mxdtype_nb.records.finding import Kind
from mxdtype_nb.words import number


def verdict_on(suspect: Suspect) -> Verdict:
    op = ops.spoken(suspect.step.call.op)
    op = f"the backward pass of {op}" if suspect.backward else op
    headline, meaning = _words(suspect, op)
    if suspect.consequence:
        later, gap = suspect.consequence
        meaning += f". Later, {ops.spoken(later)} {_instead(gap)}"
    if suspect.backward and suspect.subject:
        meaning += f". This reaches the gradient of {suspect.subject}"
    kind = _kind(suspect.symptom)
    return Verdict(refused=True, kind=kind, headline=headline, meaning=meaning)


def on_constant(constant: float, dtype: str) -> str:
    return f"{dtype} cannot hold the constant {constant:g}, which becomes {held(constant, dtype):g}"


def _kind(symptom: Symptom) -> Kind:
    cause, gap = symptom.cause, symptom.gap
    if symptom.constant and not dtypes.is_float(symptom.dtype):
        return "overflow" if symptom.constant.is_integer() else "truncation"
    if symptom.constant:
        return "overflow" if abs(symptom.constant) > 1 else "underflow"
    if cause is Cause.LARGE or (cause is Cause.INSIDE and (gap.non_finite or gap.erased)):
        return "overflow"
    return "underflow" if cause in (Cause.SMALL, Cause.INSIDE, Cause.UPDATES) else "truncation"


def _words(suspect: Suspect, op: str) -> tuple[str, str]:
    """The headline, and what it means."""
    cause, dtype, gap, _, constant, share, *_ = suspect.symptom
    result = f"{op} {_instead(gap)}"
    if constant:
        return on_constant(constant, dtype), f"a constant takes the array's dtype, so {result}"
    if cause is Cause.LARGE:
        low, high = dtypes.limits(dtype)
        reached, limit = (gap.high, high) if gap.high - high > low - gap.low else (gap.low, low)
        wraps = "" if dtypes.is_float(dtype) else "integers wrap around, so "
        return f"{op} reached {number(reached)}, and {dtype} ends at {limit:,.0f}", wraps + result
    if cause is Cause.SMALL:
        what = f"{_percent(gap.erased)} of the results of {op} became 0"
        what = what if gap.erased else f"the results of {op} lost most of their digits"
        smallest = f"{dtype} holds nothing between 0 and {dtypes.FLOAT16_TINY:.0e}"
        return f"{what} in {dtype}", f"they are as small as {number(gap.least)}, and {smallest}"
    if cause is Cause.SATURATED:
        return (
            f"{op} was rounded to exactly 1 in {dtype}",
            f"{dtype} has no number from 0.9995 to 1",
        )
    if cause is Cause.WHOLE:
        exact = dtypes.loss("int64", dtype)
        wanted, got = map(number, gap.example)
        return (
            f"{wanted} became {got} in {dtype}",
            f"{exact}; {_percent(gap.changed)} of these changed",
        )
    if cause is Cause.DIGITS:
        differ = f"they are near {number(gap.size)}, and differ by about {number(gap.spread)}"
        return f"{dtype} has too few digits to tell these numbers apart", differ
    if cause is Cause.FRACTION:
        zeros = f"; {_percent(gap.erased)} of the numbers became 0" if gap.erased else ""
        return f"{op} dropped the fractions, because its result is {dtype}", result + zeros
    if cause is Cause.UPDATES:
        what = f"updates of {suspect.subject}" if suspect.subject else f"changes made by {op}"
        step = f"{dtype} keeps about 3 digits, and the numbers are near {number(gap.size)}"
        return f"{_percent(share)} of the {what} were rounded away in {dtype}", step
    return (
        f"{op} gives a wrong result in {dtype}",
        f"it also computes in {dtype} inside, and {_instead(gap)}",
    )


def _instead(gap: Gap) -> str:
    wanted, got = gap.example
    return f"gave {number(got)} instead of {number(wanted)}"


def _percent(share: float) -> str:
    return f"{math.floor(100 * share)}%" if share >= 0.01 else "under 1%"
