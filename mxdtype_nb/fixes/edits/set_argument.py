"""Tell a call which dtype to make: ``nd.zeros(3, dtype="float16")``."""

from __future__ import annotations

from dataclasses import dataclass

from mxdtype_nb import dtypes
from mxdtype_nb.diagnose import calls
from mxdtype_nb.fixes.edits.edit import Spelling, brief
from mxdtype_nb.source import editing
from mxdtype_nb.source.documents import Spot


@dataclass(frozen=True)
class SetArgument:
    call: Spot
    source: str
    dtype: Spelling
    written: Spot | None = None  # the argument, if the call has it already
    name: str = "dtype"
    value: str = "{}"  # the argument's code, around that of the dtype
    variable: str = ""  # of a graph, if the argument declares its dtype
    is_needless: bool = False  # the call is an ``astype`` of an array that had the dtype before

    @property
    def title(self) -> str:
        dtype = self.dtype.name
        if self.is_needless:
            return f"Remove the cast to {self.source}"
        if self.variable:
            return f"Declare {self.variable} as {dtype}"
        if calls.name_of(self.call) in calls.CASTS:
            return f"Cast to {dtype} instead of {self.source}"
        call = brief(self.call, most=0) if self.written else brief(self.call)
        if self.value != "{}":
            return f"Give {call} a {dtype} {self.name}"
        written = self.dtype.text if self.dtype.follows else editing.quoted(self.call, dtype)
        return f"Create {call} with {self.name}={written}"

    @property
    def cost(self) -> str:
        return dtypes.loss(self.source, self.dtype.name) or ""

    @property
    def changes(self) -> list[editing.Change]:
        if self.is_needless:
            return editing.remove_method_call(self.call)
        value = self.value.replace("{}", self.dtype.text)
        if self.written:
            return editing.replace(self.written, value)
        return editing.set_keyword(self.call, self.name, value)
