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
    from mxdtype_nb.errors import InputError
    from mxdtype_nb.exported import check, repair
    from mxdtype_nb.logs import explain
    from mxdtype_nb.report import Report
    from mxdtype_nb.session.inspecting import inspect
    from mxdtype_nb.session.latest import last_report
    from mxdtype_nb.session.planning import plan
    from mxdtype_nb.session.watching import watch

__all__ = [
    "InputError",
    "Report",
    "check",
    "explain",
    "inspect",
    "last_report",
    "plan",
    "repair",
    "watch",
]

_MODULES = {
    "InputError": "errors",
    "Report": "report",
    "check": "exported",
    "explain": "logs",
    "inspect": "session.inspecting",
    "last_report": "session.latest",
    "plan": "session.planning",
    "repair": "exported",
    "watch": "session.watching",
    "load_ipython_extension": "ipython.magics",
    "unload_ipython_extension": "ipython.magics",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
