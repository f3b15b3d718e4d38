"""What the two ways to start a confined process, `fork` and `new_process`, have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Generator, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from mxdtype_nb.sandbox.scratch import Scratch

Cause = Literal["time", "stalled", "crashed"]


class Copy(NamedTuple):
    """What a job is given in its process."""

    send: Callable[[Any], None]
    scratch: Scratch | None  # None if it could not be confined: then no code of the user's may run
    obstacle: str = ""  # why not


Job = Callable[[Copy], None]


class Launcher(Protocol):
    def __call__(self, job: Job, seconds: float) -> Generator[Any, None, None]:
        """Yield what the job sends. Its process is gone once the generator is closed."""


class CutShort(Exception):
    """The job did not come to its end."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause)
        self.cause = cause


class JobFailed(Exception):
    """The job raised, which is a fault of this package; the text is its traceback."""
