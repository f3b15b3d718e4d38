"""Read dtype errors from their text alone. Nothing here needs MXNet."""

from mxdtype_nb.decode.clue import Clue
from mxdtype_nb.decode.findings import explain
from mxdtype_nb.decode.scan import MAX_CHARACTERS, decode

__all__ = ["MAX_CHARACTERS", "Clue", "decode", "explain"]
