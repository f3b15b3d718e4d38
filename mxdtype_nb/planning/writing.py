"""The code of a plan. The search runs this very text, so what it measures is what users get."""

from __future__ import annotations

import itertools
import textwrap
from typing import AbstractSet, Iterable, Iterator

from mxdtype_nb.fixes.edits.methods import cast_method, forward_method, has_any
from mxdtype_nb.planning.layers import Layer, Outline
from mxdtype_nb.source.names import fresh

_FLOAT32 = '"float32"'
_WIDTH = 100


def code_for(
    outline: Outline, kept: AbstractSet[Layer], model: str, taken: Iterable[str] = ()
) -> str:
    """The `kept` layers stay float32. A later ``cast("float32")`` of the model undoes it all."""
    alike: dict[tuple[type, str, bool], list[str]] = {}
    before, after = "float16" not in outline.takes, "float16" not in outline.gives
    for layer, is_wide, casts_in, casts_out in _placed(outline.root, kept, before, after):
        if body := _body(layer, is_wide, casts_in, casts_out):
            alike.setdefault((layer.kind, body, is_wide), []).append(model + layer.access)
    names = set(taken)
    variable, parts = fresh("layer", names), []
    for (kind, body, is_wide), layers in alike.items():
        stem = f"Float32{kind.__name__}" if is_wide else f"{kind.__name__}WithCasts"
        numbered = (f"{stem}{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain([stem], numbered) if name not in names)
        names.add(name)
        parts.append(f"class {name}(type({layers[0]})):\n{body}\n{_given(layers, name, variable)}")
    last = [f'{model}.cast("float16")', *(model + call for call in outline.hybridizing)]
    return "\n".join([*parts, *last])


def _placed(
    layer: Layer, kept: AbstractSet[Layer], before: bool, after: bool
) -> Iterator[tuple[Layer, bool, bool, bool]]:
    """Each layer, whether it is float32, and whether it casts its inputs and its result.

    `before` and `after` say whether the arrays around it are float32. Between two neighbours it
    is the float32 one that casts.
    """
    if layer.is_sequence and not layer.was_called:  # a list, whose owner calls each child
        for child in layer.children:
            yield from _placed(child, kept, before, after)
        return
    chain = list(_chain(layer))
    is_among_float32 = before and after and not layer.is_sequence
    widths = [link in kept or (is_among_float32 and _is_weightless(link)) for link in chain]
    for i, (link, is_wide) in enumerate(zip(chain, widths)):
        left, right = [before, *widths][i], [*widths, after][i + 1]
        casts_in = left != is_wide and (is_wide or i == 0)
        casts_out = right != is_wide and (is_wide or i == len(chain) - 1)
        yield link, is_wide, casts_in, casts_out
        for child in link.children:
            yield from _placed(child, kept, is_wide, is_wide)


def _chain(layer: Layer) -> Iterator[Layer]:
    if layer.is_sequence:
        for child in layer.children:
            yield from _chain(child)
    else:
        yield layer


def _is_weightless(layer: Layer) -> bool:
    return not (layer.weights or layer.children)


def _body(layer: Layer, is_wide: bool, casts_in: bool, casts_out: bool) -> str:
    takes, gives = layer.takes if casts_in else (), casts_out and layer.gives
    has_casts = has_any(list(takes)) or has_any(gives)
    if is_wide:
        attribute = "result_dtype" if has_any(gives) else ""
        forward = forward_method(takes, _FLOAT32, gives, "self.result_dtype")
    else:
        attribute = "inner_dtype" if has_any(list(takes)) else ""
        forward = forward_method(takes, "self.inner_dtype", gives, _FLOAT32)
    holds_float32 = is_wide and layer.weights > 0
    if not holds_float32:
        lines = ["super().cast(dtype)"]
    elif layer.children:
        lines = [f"self{child.access[len(layer.access) :]}.cast(dtype)" for child in layer.children]
    else:
        lines = [f"super().cast({_FLOAT32})"]
    if attribute:  # last, since the base is this same class if the code is run twice
        lines.append(f"self.{attribute} = dtype")
    methods = [cast_method(*lines)] if attribute or holds_float32 else []
    return "\n".join([*methods, forward] if has_casts else methods)


def _given(layers: list[str], name: str, variable: str) -> str:
    if len(layers) < 3:
        return "".join(f"{layer}.__class__ = {name}\n" for layer in layers)
    listed = textwrap.fill(", ".join(layers) + ",", _WIDTH - 4, break_long_words=False)
    inside = textwrap.indent(listed, "    ")
    return f"for {variable} in [\n{inside}\n]:\n    {variable}.__class__ = {name}\n"
