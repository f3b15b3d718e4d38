"""Import MXNet, mending the import where a newer NumPy has broken it."""

from __future__ import annotations

import functools
import importlib.util
import sys
import warnings
from pathlib import Path
from typing import Any

from mxdtype_nb.errors import InputError

MISSING = (
    "MXNet is not installed. Install the build for your GPU (such as mxnet-cu112), "
    "or the CPU build: pip install mxnet"
)


def installed() -> bool:
    return sys.modules.get("mxnet") is not None or importlib.util.find_spec("mxnet") is not None


def mend_numpy() -> None:
    """MXNet 1.9 uses ``np.bool`` while it is imported; NumPy 1.24 to 1.26 lack that name."""
    spec = importlib.util.find_spec("numpy")
    folder = Path(spec.origin).parents[1] if spec and spec.origin else None
    if folder and any(folder.glob("numpy-1.2[456].*")):  # importing it to ask would take 0.1 s
        vars(importlib.import_module("numpy")).setdefault("bool", bool)


@functools.lru_cache(maxsize=None)
def mxnet() -> Any:
    """The ``mxnet`` module, or an InputError that says what to install."""
    if not installed():
        raise InputError(MISSING)
    mend_numpy()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return importlib.import_module("mxnet")
    except (ImportError, AttributeError, OSError) as error:
        raise InputError(
            f"MXNet is installed but fails to import ({error}). "
            "It needs numpy<2, and setuptools on Python 3.12."
        ) from error


def release() -> tuple[int, int]:
    major, minor = mxnet().__version__.split(".")[:2]
    return int(major), int(minor)
