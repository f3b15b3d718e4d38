"""Judge a Gap: is it mere rounding, a loss that may matter later, or a wrong result?"""

from __future__ import annotations

import contextlib
import enum
import math
from typing import NamedTuple

import numpy

from mxdtype_nb import dtypes
from mxdtype_nb.core import ops
from mxdtype_nb.core.graph import Call
from mxdtype_nb.core.values.gaps import Gap

FAR = 0.05  # of the root mean square; rounding to float16 is a hundredth of this
FAR_FOR_A_GRADIENT = 0.2  # training bears more noise than a result does
_FAR_FOR_ONE_ELEMENT = 0.5
_ROUNDING = 2**-8  # what a few roundings to float16 come to, as a share of the number
_SMALL = 2**-14  # below this, float16 has ever fewer digits


class Cause(enum.Enum):
    CONSTANT = "a number in the code does not fit the dtype"
    LARGE = "the result is beyond the dtype's range"
    SMALL = "the result is too near zero"
    SATURATED = "the result is too near one"
    WHOLE = "whole numbers were rounded to other ones"
    DIGITS = "numbers differ only in digits that the dtype lacks"
    FRACTION = "an integer dtype dropped the fractions"
    INSIDE = "the result fits, but a step within the operator does not"
    UPDATES = "changes were too small beside the number that they were added to"


class Grade(enum.IntEnum):
    NONE = 0
    FAINT = 1  # harmless in itself, as a zero is until its logarithm is taken
    WRONG = 2


class Symptom(NamedTuple):
    """What a dtype did to one result. The checker finds it; `wording` and the fixes read it."""

    cause: Cause
    dtype: str
    gap: Gap
    grade: Grade = Grade.WRONG
    constant: float | None = None
    share: float = 0  # of the updates, that were lost
    is_of_logarithm: bool = False  # as when a sure classifier's loss is 0 instead of 0.0004
    is_conversion: bool = False  # whole numbers were put into the dtype, and not computed in it

    @property
    def is_mask(self) -> bool:
        """A very negative number that was meant as -inf, and became that."""
        return self.grade is Grade.FAINT and self.gap.non_finite > 0

    @property
    def may_be_meant(self) -> bool:
        """A cast dropped fractions. That is harm only if it changes which element is largest."""
        return self.cause is Cause.FRACTION and self.is_conversion

    @property
    def is_exact(self) -> bool:
        """Whether the numbers are ids or counts, so that any change to them is an error."""
        is_integer = not dtypes.is_float(self.dtype)
        return self.cause is Cause.WHOLE or (self.cause is Cause.LARGE and is_integer)

    @property
    def wider_dtypes(self) -> tuple[str, ...]:
        """Those that could hold the right result, the likeliest first."""
        if self.dtype == dtypes.DEFAULT:
            return ("int64", "float64") if self.cause is Cause.WHOLE else ("float64",)
        if self.dtype in ("int32", "uint32", "int64") and self.is_exact:
            return ("float64",) if self.dtype == "int64" else ("int64",)
        wide = dtypes.DEFAULT if self.gap.peak < 2**24 or self.dtype == "float16" else "float64"
        if not self.is_exact or self.dtype == "float16":
            return (wide,)
        is_of_ids = self.is_conversion and self.dtype != "uint8"  # that is for pixels
        return ("int64", wide) if is_of_ids else (wide, "int32")

    @property
    def result_fits(self) -> bool:
        """Whether the right result could be cast back to the dtype."""
        gap = self.gap
        is_narrowed = self.cause in (Cause.INSIDE, Cause.CONSTANT) and self.grade is Grade.WRONG
        return is_narrowed and dtypes.is_float(self.dtype) and fits(gap, self.dtype)


def fits(gap: Gap, dtype: str) -> bool:
    low, high = dtypes.limits(dtype)
    return low <= gap.low and gap.high <= high


def unholdable(call: Call, dtype: str, names: tuple[str, ...] = ops.CONSTANTS) -> float | None:
    """A number among the call's options that changes beyond rounding when it takes the dtype."""
    for name in names:
        with contextlib.suppress(TypeError, ValueError):
            number = float(call.attr(name) or "")
            if math.isfinite(number) and abs(held(number, dtype) - number) > FAR * abs(number):
                return number
    return None


def held(number: float, dtype: str) -> float:
    with numpy.errstate(all="ignore"):
        return float(numpy.float64(number).astype(dtype))


def of_result(call: Call, source: str, dtype: str, gap: Gap, usual: float = 0) -> Symptom | None:
    """`gap` is from the same inputs, the first of dtype `source`. `usual` is the largest size that
    this result has had: beside that, a loss that has gone to zero has not underflowed."""
    if not gap.changed:
        return None
    if not dtypes.is_float(dtype):
        return _of_integers(call, dtype, gap)
    is_conversion = ops.is_conversion(call.op) and source != dtype
    found = _of_float16(call, is_conversion, gap, usual) if dtype == "float16" else None
    if found or gap.non_finite:
        return found
    if gap.is_whole and not gap.erased:
        were_integers = "int" in source or (call.op == ops.ALLOCATE and gap.peak < 2**31)
        are_ids = call.op in ops.MAKE_INDICES or (dtype == dtypes.DEFAULT and were_integers)
        return Symptom(Cause.WHOLE, dtype, gap, Grade.WRONG if are_ids else Grade.FAINT)
    if is_conversion and gap.error > FAR * gap.spread > 0:
        return Symptom(Cause.DIGITS, dtype, gap, Grade.FAINT)
    return None


def _of_float16(call: Call, is_conversion: bool, gap: Gap, usual: float) -> Symptom | None:
    constant = unholdable(call, "float16")
    if gap.non_finite:
        constant = constant or unholdable(call, "float16", ops.EPSILONS)
        is_mask = gap.is_minus_inf and (constant or is_conversion)
        cause = Cause.INSIDE if fits(gap, "float16") else Cause.LARGE
        grade = Grade.FAINT if is_mask else Grade.WRONG
        return Symptom(Cause.CONSTANT if constant else cause, "float16", gap, grade, constant)
    if ops.makes_whole_numbers(call.op) and not constant:  # a tie or a threshold may go either way
        return None
    is_small = gap.peak < _SMALL
    if ops.gives_logarithm(call.op, dict(call.attrs)):
        if gap.error >= FAR + _ROUNDING * gap.size:  # a difference here is a ratio of what it means
            return Symptom(
                Cause.CONSTANT if constant else Cause.INSIDE, "float16", gap, constant=constant
            )
        faint = Symptom(Cause.SMALL, "float16", gap, Grade.FAINT, is_of_logarithm=True)
        return faint if gap.erased else None
    if _is_far(gap) and not (is_small and gap.error < FAR * usual):
        cause = Cause.CONSTANT if constant else Cause.SMALL if is_small else Cause.INSIDE
        return Symptom(cause, "float16", gap, constant=constant)
    if gap.erased:
        cause = Cause.CONSTANT if constant else Cause.SMALL
        return Symptom(cause, "float16", gap, Grade.FAINT, constant)
    return Symptom(Cause.SATURATED, "float16", gap, Grade.FAINT) if gap.saturates else None


def _of_integers(call: Call, dtype: str, gap: Gap) -> Symptom | None:
    low, high = dtypes.limits(dtype)
    constant = unholdable(call, dtype)
    if constant and constant % 1:
        is_wrong = gap.distance >= FAR
        return Symptom(Cause.CONSTANT, dtype, gap, constant=constant) if is_wrong else None
    if gap.low <= low - 1 or gap.high >= high + 1:
        return Symptom(
            Cause.LARGE, dtype, gap, is_conversion=ops.is_conversion(call.op) and gap.is_whole
        )
    if call.op in (ops.CAST, ops.ALLOCATE):  # dropping fractions is what that is for
        is_all_lost = gap.erased == 1 and gap.spread
        grade = Grade.WRONG if is_all_lost else Grade.FAINT
        return Symptom(Cause.FRACTION, dtype, gap, grade, is_conversion=not is_all_lost)
    if gap.distance < FAR:
        return None
    if constant:
        return Symptom(Cause.CONSTANT, dtype, gap, constant=constant)
    may_be_floor_division = ops.divides(call.op) and gap.erased < 0.5
    return Symptom(
        Cause.FRACTION, dtype, gap, Grade.FAINT if may_be_floor_division else Grade.WRONG
    )


def carried(origin: Symptom, grade: Grade, op: str, dtype: str, gap: Gap) -> Grade:
    """What is left of a loss of this `grade` after `op`, whose result has `dtype` and `gap`."""
    is_integer = not dtypes.is_float(dtype)
    if not gap.changed:
        return Grade.NONE
    if gap.non_finite:
        return Grade.FAINT if origin.is_mask and gap.is_minus_inf else Grade.WRONG
    if origin.may_be_meant and grade is Grade.FAINT:
        if op in ops.MAKE_INDICES:  # the ties that the cast has made decide the order
            return Grade.WRONG if gap.distance >= FAR else Grade.NONE
        return Grade.FAINT if ops.only_moves_data(op) or ops.is_conversion(op) else Grade.NONE
    if origin.is_exact and gap.is_whole:
        return Grade.WRONG if is_integer or _is_far(gap) else grade
    if is_integer and origin.cause is Cause.FRACTION:
        return grade if gap.distance >= FAR else Grade.NONE
    if grade is Grade.FAINT and (is_integer or ops.makes_whole_numbers(op)):
        return Grade.NONE
    if _is_far(gap) and not (origin.is_of_logarithm and gap.error < FAR):
        return Grade.WRONG
    # A small share of a large number is still a lot to a sine, an exponential or a remainder.
    is_coarse = gap.error > FAR * gap.spread or abs(gap.example[0] - gap.example[1]) > FAR
    hides_digits = is_coarse and origin.cause in (Cause.DIGITS, Cause.WHOLE)
    return Grade.FAINT if gap.erased or gap.saturates or hides_digits else Grade.NONE


def of_gradient(dtype: str, gap: Gap) -> Symptom | None:
    if gap.non_finite:
        return Symptom(Cause.INSIDE if fits(gap, "float16") else Cause.LARGE, dtype, gap)
    if gap.distance < FAR_FOR_A_GRADIENT:
        return None
    return Symptom(Cause.SMALL if gap.peak < _SMALL else Cause.INSIDE, dtype, gap)


def _is_far(gap: Gap) -> bool:
    return gap.distance >= FAR or gap.worst >= _FAR_FOR_ONE_ELEMENT
