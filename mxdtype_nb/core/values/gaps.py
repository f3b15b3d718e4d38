"""Compare an array with the same result in a wider dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy

from mxdtype_nb.records.diagram import Extent

if TYPE_CHECKING:
    from mxdtype_nb.core.stored import Array

_MOST_COMPARED = 1 << 16  # elements; of a larger array, a sample that includes its extremes


class Gap(NamedTuple):
    """`compare` makes it, and `symptoms` judges it. Shares are of the elements that are finite
    in the wider dtype: where that fails too, the narrow one is not to blame."""

    # Of the wider result:
    low: float = 0
    high: float = 0
    least: float = 0  # the smallest magnitude but zero
    size: float = 0  # the root mean square
    spread: float = 0  # the standard deviation
    is_whole: bool = True
    # Of the narrow result against it:
    error: float = 0  # the root mean square
    typical: float = 0  # the error that a quarter of the elements exceed
    worst: float = 0  # the largest error, as a share of that element or of `size`
    changed: float = 0
    erased: float = 0  # the share of the numbers other than zero that became zero
    saturates: bool = False  # a number below one became one
    non_finite: float = 0
    is_minus_inf: bool = False  # all that is not finite is -inf, in place of a negative number
    example: tuple[float, float] = (0, 0)  # where they differ most: the wider, then the narrow
    is_lost: bool = False  # both hold NaN, or the wider holds nothing finite

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def distance(self) -> float:
        return self.error / self.size if self.size else float(self.error > 0)

    @property
    def extent(self) -> Extent:
        least, peak, distance = float(self.least), float(self.peak), float(self.distance)
        return Extent(least, peak, distance, float(self.non_finite), self.is_lost)


def compare(narrow: Array, wide: Array) -> Gap:
    got, wanted = sampled(narrow, wide)
    is_comparable = numpy.isfinite(wanted)
    has_nan = bool(numpy.isnan(got[~is_comparable]).any())
    got, wanted = got[is_comparable], wanted[is_comparable]
    if not wanted.size:
        return Gap(is_lost=bool(is_comparable.size))
    magnitudes, is_lost = numpy.abs(wanted), ~numpy.isfinite(got)
    errors = numpy.where(is_lost, 0, numpy.abs(got - wanted))
    is_nonzero, size = magnitudes > 0, _root_mean_square(wanted[~is_lost])
    worst = numpy.where(is_lost, magnitudes + 1, 0).argmax() if is_lost.any() else errors.argmax()
    quartile = (3 * errors.size - 1) // 4
    return Gap(
        low=float(wanted.min()),
        high=float(wanted.max()),
        least=float(magnitudes[is_nonzero].min()) if is_nonzero.any() else 0,
        size=size,
        spread=float(wanted.std()),
        is_whole=bool((wanted == numpy.rint(wanted)).all()),
        error=_root_mean_square(errors[~is_lost]),
        typical=float(numpy.partition(errors, quartile)[quartile]),
        worst=float((errors / numpy.maximum(magnitudes, size or 1)).max()),
        changed=float((got != wanted).mean()),
        erased=float((got[is_nonzero] == 0).mean()) if is_nonzero.any() else 0,
        saturates=bool(magnitudes.max() <= 1 and ((abs(got) == 1) & (magnitudes < 1)).any()),
        non_finite=float(is_lost.mean()),
        is_minus_inf=bool((got[is_lost] < 0).all() and (wanted[is_lost] < 0).all()),
        example=(float(wanted[worst]), float(got[worst])),
        is_lost=has_nan,
    )


def sampled(narrow: Array, wide: Array, *others: Array) -> list[Array]:
    """The same elements of each, as float64."""
    flat = [array.reshape(-1) for array in (narrow, wide, *others)]
    if flat[0].size > _MOST_COMPARED:
        stride = _stride(flat[0].size, _MOST_COMPARED)
        lost = numpy.flatnonzero(~numpy.isfinite(flat[0]))[:: stride // 8 + 1]
        extremes = [flat[1].argmin(), flat[1].argmax()]
        kept = numpy.concatenate([numpy.arange(0, flat[0].size, stride), lost, extremes])
        flat = [array[kept] for array in flat]
    return [array.astype("float64") for array in flat]


def thinned(numbers: Array, most: int) -> Array:
    """About `most` of the elements, the same ones of each array of this size."""
    return numbers.reshape(-1)[:: _stride(numbers.size, most)]


def _stride(size: int, most: int) -> int:
    return size // most | 1  # an even one could keep to a few channels


def lost_change(before: Array, narrow: Array, wide: Array) -> tuple[float, float]:
    """How much an update was to change an array, and how much of that changed nothing."""
    got, wanted, old = sampled(narrow, wide, before)
    intended = numpy.nan_to_num(numpy.abs(wanted - old), posinf=0)
    scale = narrow.size / max(got.size, 1)
    return float(intended.sum() * scale), float(intended[got == old].sum() * scale)


def _root_mean_square(numbers: Array) -> float:
    return float(numpy.sqrt(numpy.square(numbers).mean())) if numbers.size else 0
