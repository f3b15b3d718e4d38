"""What the running front end can display."""

from IPython.core.getipython import get_ipython


def in_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None
