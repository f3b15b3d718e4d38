"""Read and write ``-symbol.json``. MXNet's own reader crashes on some damaged files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from mxdtype_nb.errors import InputError
from mxdtype_nb.exported import params_file
from mxdtype_nb.exported.model import VARIABLE, Entry, Model, Op, ordered

MAX_BYTES = 128 * 2**20
MAX_NODES = 250_000
_UNMARKED_VERSION = 800  # files say which release wrote them from 0.9 on
_OLDEST_WRITTEN = 10000  # what `read` returns needs none of the upgrades for releases before 1.0
_NOTES = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage")


def read(path: Path) -> Model:
    """The graph alone, with no parameters."""
    data = _parse(path)
    try:
        if not isinstance(data, dict) or not isinstance(data.get("nodes"), list):
            raise InputError('it has no list of "nodes"')
        count = len(data["nodes"])
        version = _number(data, "mxnet_version", _UNMARKED_VERSION)
        nodes = [_node(raw, index, count, version) for index, raw in enumerate(data["nodes"])]
        heads = _entries(data.get("heads"), count, '"heads"')
        if not heads:
            raise InputError('its "heads" name no output')
        return ordered(Model(nodes, heads, {}, version, bool(_number(data, "is_np_shape", 0))))
    except InputError as error:
        raise InputError(f"{path} is not a usable symbol file: {error}") from None


def _parse(path: Path) -> Any:
    size = path.stat().st_size
    with path.open("rb") as file:
        if params_file.recognises(file.read(8)):
            raise InputError(f"{path} holds parameters, not a graph: are the two files swapped?")
    if size > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes; the limit for a symbol file is {MAX_BYTES:,}")
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
        if not text.strip():
            raise InputError(f"{path} is empty")
        count = text.count('"op"')
        if count > MAX_NODES:
            raise InputError(f"{path} has {count:,} nodes; the limit is {MAX_NODES:,}")
        return json.loads(text)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a symbol file: byte {error.start} is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        cut = text.lstrip().startswith("{") and text.count("{") > text.count("}")
        raise InputError(f"{path} is {'truncated' if cut else 'not JSON'}: {error}") from None


def _number(data: dict[str, Any], key: str, default: int) -> int:
    attrs = data.get("attrs")
    value = attrs.get(key) if isinstance(attrs, dict) else None
    if value is None:
        return default
    if not isinstance(value, list) or len(value) != 2 or not isinstance(value[1], int):
        raise InputError(f'"{key}" must be ["int", a whole number]')
    return int(value[1])


def _node(raw: Any, index: int, count: int, version: int) -> Op:
    if not isinstance(raw, dict) or not all(_is_text(raw.get(key)) for key in ("op", "name")):
        raise InputError(f'node {index} needs an "op" and a "name", both text')
    where = f"node {index} ({raw['name']})"
    inputs = _entries(raw.get("inputs", []), count, f"the inputs of {where}")
    if inputs and raw["op"] == VARIABLE:
        raise InputError(f"{where} is a variable, yet has inputs")
    attrs = {}
    for section in ("attr", "param", "attrs"):  # each has held the attributes in some release
        values = raw.get(section) or {}
        if not isinstance(values, dict):
            raise InputError(f'"{section}" of {where} must be an object')
        for key, value in values.items():
            if not _is_text(f"{key}{value}"):
                raise InputError(f"the attribute {key!r} of {where} is not text")
            is_note = key.endswith(_NOTES) or (section == "attr" and "param" in raw)
            attrs[f"__{key}__" if is_note and not key.startswith("__") else key] = str(value)
    if version < 905 and raw["op"] in ("argmin", "argmax") and attrs.get("axis") == "-1":
        del attrs["axis"]  # -1 meant the whole array then
    subgraphs = json.dumps(raw["subgraphs"]) if raw.get("subgraphs") else ""
    return Op(raw["op"], raw["name"], attrs, inputs, subgraphs)


def _is_text(value: Any) -> bool:
    """Whether it can be handed to C as UTF-8."""
    if not isinstance(value, str) or "\0" in value:
        return False
    return value.isascii() or not any("\ud800" <= char <= "\udfff" for char in value)


def _entries(raw: Any, count: int, what: str) -> tuple[Entry, ...]:
    if not isinstance(raw, list):
        raise InputError(f"{what} must be a list")
    for item in raw:
        if not isinstance(item, list) or len(item) < 2 or {type(n) for n in item} != {int}:
            raise InputError(f"{what} must be lists of whole numbers, such as [0, 0, 0]")
        if not 0 <= item[0] < count or not 0 <= item[1] < MAX_NODES:
            raise InputError(f"{what} refer to output {item[1]} of node {item[0]}, which is absent")
    return tuple(Entry(item[0], item[1]) for item in raw)


def dumps(model: Model) -> str:
    """The graph as MXNet reads it, one node to a line."""
    attrs = {"mxnet_version": ["int", max(model.version, _OLDEST_WRITTEN)]}
    if model.np_shape:
        attrs["is_np_shape"] = ["int", 1]
    nodes = ",\n    ".join(json.dumps(_raw(node), ensure_ascii=False) for node in model.nodes)
    return (
        f'{{\n  "nodes": [\n    {nodes}\n  ],\n'
        f'  "arg_nodes": {json.dumps(list(model.variables.values()))},\n'
        f'  "heads": {json.dumps([[*head, 0] for head in model.heads])},\n'
        f'  "attrs": {json.dumps(attrs)}\n}}\n'
    )


def _raw(node: Op) -> dict[str, Any]:
    raw: dict[str, Any] = {"op": node.op, "name": node.name}
    if node.attrs:
        raw["attrs"] = node.attrs
    raw["inputs"] = [[*entry, 0] for entry in node.inputs]
    if node.subgraphs:
        raw["subgraphs"] = json.loads(node.subgraphs)
    return raw
