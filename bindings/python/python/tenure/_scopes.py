"""Remembers which `with` block holds which lease, for each thread and each task."""

from __future__ import annotations

import _thread
import os
import sys
from contextvars import ContextVar

from ._cancelling import Canceller
from ._errors import Invalid
from ._lease import Lease
from ._waiting import running_loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task
    from collections.abc import Callable, Iterator
    from types import FrameType


class Scope:
    """The outermost block of one claim. Blocks of that claim inside it share its lease."""

    def __init__(self, lease: Lease, frame: FrameType | None) -> None:
        self.lease = lease
        self.depth = 1
        self.site = _site(frame)
        self.loop = running_loop()
        self._thread, self._task = _this_thread(), _this_task()
        self._canceller = Canceller(lease, self._task) if self._task else None
        # A pool's thread may leave a block open and go on to other work, which is then
        # outside the function that entered the block.
        may_be_pooled = not self._task and not _is_main_thread()
        self._function = _user_of(frame) if may_be_pooled else None

    def is_callers(self) -> bool:
        """Whether the caller is inside this block, which its context has inherited."""
        # A task inherits its parent's context, but runs beside it and so must be excluded.
        return self._task is _this_task() and self._is_on_this_stack()

    def is_around_loop(self) -> bool:
        """Whether the caller's event loop, if any, was started inside this block."""
        return self.loop is None and self._is_on_this_stack()

    def close(self, raised: BaseException | None) -> Callable[[], None]:
        """Gives the blocking call that releases the role."""
        self._function = None
        loss = self._canceller.end(raised) if self._canceller else None
        return lambda: self.lease._finish(raised, loss)

    def _is_on_this_stack(self) -> bool:
        return self._thread == _this_thread() and (
            self._function is None or self._function in stack(sys._getframe())
        )


# The leases of all open blocks. It names no task, so that an abandoned one can be collected.
LOOPS: dict[Lease, AbstractEventLoop | None] = {}
_INHERITED: ContextVar[tuple[Scope, ...]] = ContextVar("tenure", default=())


def inherited() -> list[Scope]:
    """The open blocks of the caller's context, from the outside in."""
    return [it for it in _INHERITED.get() if it.depth]


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _this_thread() -> tuple[int, int]:
    return os.getpid(), _thread.get_ident()


def _this_task() -> Task[object] | None:
    return sys.modules["asyncio"].current_task() if running_loop() else None


def _is_main_thread() -> bool:
    threading = sys.modules.get("threading")
    return not threading or threading.main_thread().ident == _thread.get_ident()


def _site(frame: FrameType | None) -> tuple[int, object] | None:
    # The frame itself would keep its variables alive.
    return (id(frame), frame.f_code) if frame else None


def _user_of(frame: FrameType | None) -> FrameType | None:
    """The frame that goes on inside the block, past context managers that wrap it."""

    def is_entering(it: FrameType | None) -> bool:
        return it is not None and it.f_code.co_name in ("__enter__", "enter_context")

    users = (it for it in stack(frame) if not is_entering(it))
    return next((it for it in users if not is_entering(it.f_back)), None)


class Scopes:
    """The open blocks of one claim. A `frame` is that of the `with` statement."""

    def __init__(self) -> None:
        self._open: list[Scope] = []

    def _inherited(self) -> list[Scope]:
        return [it for it in inherited() if it in self._open]

    def _own(self) -> Scope | None:
        return next((it for it in self._inherited() if it.is_callers()), None)

    def held(self) -> Lease | None:
        """The lease of a block that the caller is inside already."""
        scope = self._own()
        return scope.lease if scope else None

    def enter(self, lease: Lease, frame: FrameType | None) -> Lease:
        if scope := self._own():
            scope.depth += 1
        else:
            scope = Scope(lease, frame)
            self._open.append(scope)
            LOOPS[lease] = scope.loop
            _INHERITED.set((*inherited(), scope))
        return lease

    def leave(
        self, raised: BaseException | None, frame: FrameType | None
    ) -> Callable[[], None] | None:
        """Closes a block. If that was the outermost, it gives the call that releases."""
        # Frameworks may enter on one thread and leave on another, and so does a fork.
        site, own = _site(frame), self._own()
        candidates = (
            [it for it in self._open[:] if it.site == site][-1:]
            or ([own] if own else self._inherited())
            or self._open[:]
        )
        if len(candidates) != 1:
            raise RuntimeError(
                "cannot tell which block of this claim is ending: call tenure.claim() "
                "anew for a block that ends on another thread or task than it began"
            )
        scope = candidates[0]
        scope.depth -= 1
        if scope.depth:
            return None
        self._open.remove(scope)
        del LOOPS[scope.lease]
        _INHERITED.set(tuple(inherited()))
        return scope.close(raised)


def current() -> Lease:
    """The lease of the innermost `with` block or decorated function around the caller."""
    if scopes := inherited():
        return scopes[-1].lease
    raise Invalid("no role is held here: call this inside `with tenure.claim(...)`")
