"""Which calls a rehearsal may make: those that only compute."""

from __future__ import annotations

import copy
import functools
import itertools
import re
from collections.abc import MappingView
from typing import Any

from mxdtype_nb.diagnose import lookup
from mxdtype_nb.runtime import blocks
from mxdtype_nb.runtime.arrays import is_array
from mxdtype_nb.runtime.loading import mxnet

_LIBRARIES = re.compile(
    r"mxnet\.(ndarray|numpy|image|context|device|gluon\.(utils|rnn|loss))|numpy|math$"
)
_ACTS = re.compile(
    r"_?(save|load|dump|download|seed|shuffle|set|reset|attach|backward|waitall|copyto|fill|put"
    r"|place|resize|sort$|partition|tofile|itemset|memmap|use_np|Custom)|.*_update"
)
_READERS = ("data", "grad", "list_data", "list_grad", "collect_params", "items", "values")
_BUILTINS = (
    *(abs, all, any, divmod, isinstance, len, max, min, round, sorted, sum),
    *(bool, dict, enumerate, float, int, list, range, tuple, zip),
)

CHANGE_DTYPES = ("cast", "set_data", "load", "load_parameters", "load_dict", "initialize", "init")
"""Once one of these has been skipped, the rest of the code would meet the wrong dtypes."""


def may_call(function: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    import numpy

    if any(hasattr(arg, "__next__") for arg in (*args, *kwargs.values())):
        return False
    if blocks.is_block(function) or any(function is builtin for builtin in _BUILTINS):
        return True
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(owner, dict) or type(owner).__module__.startswith("mxnet.gluon"):
        return name in (*_READERS, "begin_state", "unroll")
    kinds = (numpy.ndarray, numpy.generic, numpy.random.RandomState, numpy.random.Generator)
    is_numpy = isinstance(function, numpy.ufunc) or isinstance(owner, kinds)
    module = "numpy" if is_numpy else lookup.module_of(getattr(function, "__func__", function))
    if module.startswith("numpy") and "out" in kwargs:
        return False
    makes_new = name == "sort" or (name == "copyto" and not any(map(is_array, args)))
    is_exempt = makes_new and module.startswith("mxnet")
    return bool(_LIBRARIES.match(module)) and (is_exempt or not _ACTS.match(name))


def first_items(iterable: Any) -> list[Any]:
    """The first item, in a list, of what can be read again without being used up."""
    import numpy

    loader = isinstance(iterable, mxnet().gluon.data.DataLoader) and not iterable._num_workers
    plain = isinstance(iterable, (list, tuple, range, dict, numpy.ndarray, MappingView))
    return list(itertools.islice(iterable, 1)) if loader or plain or is_array(iterable) else []


def substitute(function: Any) -> Any:
    """`zip` and `enumerate` give iterators, which may not be read; these give lists.

    A generator of random numbers is replaced by a copy, so that the user's does not move on.
    """
    if lookup.module_of(getattr(function, "__self__", None)).startswith("numpy.random"):
        return getattr(copy.deepcopy(function.__self__), function.__name__)
    if function is zip or function is enumerate:
        return functools.partial(_first_of, function)
    return function


def _first_of(function: Any, *args: Any, **kwargs: Any) -> list[Any]:
    return list(function(*(a if type(a) is int else first_items(a) for a in args), **kwargs))
