"""Turn a log's file into text."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zlib
from typing import Any, BinaryIO, Callable

from mxdtype_nb.errors import InputError
from mxdtype_nb.logs.cleaning import MAX_CHARACTERS

_MOST_BYTES = 2 * MAX_CHARACTERS
_UNPACKERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_log(stream: BinaryIO) -> str:
    """Its text, unpacked. MXNet's messages are ASCII, so other encodings do them no harm."""
    raw = _all_of(stream)
    for signature, unpack in _UNPACKERS.items():
        if raw.startswith(signature):
            try:
                raw = _all_of(unpack(io.BytesIO(raw)))
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"the log is compressed, but damaged: {error}") from error
    return raw.decode("utf-8", "replace")


def _all_of(stream: BinaryIO) -> bytes:
    raw = stream.read(_MOST_BYTES + 1)
    if len(raw) > _MOST_BYTES:
        raise InputError(f"the log has more than {_MOST_BYTES:,} bytes: pass only its end")
    return raw
