"""The methods of a subclass whose blocks run in a dtype of their own."""

from __future__ import annotations

from typing import Any, Dict, List, Sequence, Tuple, Union

Casts = Union[bool, List["Casts"], Tuple["Casts", ...], Dict[Any, "Casts"]]
"""It has the form of an argument or a result, with True for each array that is to be cast."""


def has_any(casts: Casts) -> bool:
    if isinstance(casts, bool):
        return casts
    return any(map(has_any, casts.values() if isinstance(casts, dict) else casts))


def cast_method(*lines: str) -> str:
    return _method("cast(self, dtype)", lines)


def forward_method(takes: Sequence[Casts], inside: str, gives: Casts, outside: str) -> str:
    """A ``forward`` that casts its arguments to `inside`, and its result to `outside`."""
    count = max((i + 1 for i, casts in enumerate(takes) if has_any(casts)), default=0)
    names = ["x"] if count == 1 else [f"x{i}" for i in range(count)]
    taken = ", ".join([*names, "*rest"])
    given = ", ".join([*(_cast(*pair, inside) for pair in zip(names, takes)), "*rest"])
    if not count:
        taken = given = "*inputs"
    elif count > 2 and all(casts is True for casts in takes):
        taken, given = "*inputs", f"*[x.astype({inside}) for x in inputs]"
    call = f"super().forward({given})"
    if isinstance(gives, bool) or not has_any(gives):
        lines = [f"return {_cast(call, gives, outside)}"]
    else:
        lines = [f"result = {call}", f"return {_cast('result', gives, outside)}"]
    return _method(f"forward(self, {taken})", lines)


def _cast(code: str, casts: Casts, dtype: str) -> str:
    if isinstance(casts, bool) or not has_any(casts):
        return f"{code}.astype({dtype})" if has_any(casts) else code
    if isinstance(casts, dict):
        cast = {key: part for key, part in casts.items() if has_any(part)}
        items = (f"{key!r}: {_cast(f'{code}[{key!r}]', part, dtype)}" for key, part in cast.items())
        return f"{{**{code}, {', '.join(items)}}}"
    if all(part is True for part in casts):
        parts = f"part.astype({dtype}) for part in {code}"
        return f"[{parts}]" if isinstance(casts, list) else f"tuple({parts})"
    parts = ", ".join(_cast(f"{code}[{i}]", part, dtype) for i, part in enumerate(casts))
    return f"[{parts}]" if isinstance(casts, list) else f"({parts},)"


def _method(signature: str, lines: Sequence[str]) -> str:
    return f"    def {signature}:\n" + "".join(f"        {line}\n" for line in lines)
