"""Check and repair exported models: a ``-symbol.json`` file with its ``.params`` file."""

from mxdtype_nb.exported.checking import check
from mxdtype_nb.exported.repairing import repair

__all__ = ["check", "repair"]
