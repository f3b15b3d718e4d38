"""A Jupyter debugger for Apache MXNet dtype errors.

    %load_ext mxdtype_nb

    %%mxdtype
    scores = net(batch)

Each name below is imported when it is first used, so that loading the extension stays quick.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mxdtype_nb.decode import explain
    from mxdtype_nb.errors import InputError
    from mxdtype_nb.exported import check, repair
    from mxdtype_nb.inspecting import inspect
    from mxdtype_nb.latest import last_report
    from mxdtype_nb.report import Report
    from mxdtype_nb.watching import watch

__all__ = ["InputError", "Report", "check", "explain", "inspect", "last_report", "repair", "watch"]

_MODULES = {
    "InputError": "errors",
    "Report": "report",
    "check": "exported",
    "explain": "decode",
    "inspect": "inspecting",
    "last_report": "latest",
    "repair": "exported",
    "watch": "watching",
    "load_ipython_extension": "magics",
    "unload_ipython_extension": "magics",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
