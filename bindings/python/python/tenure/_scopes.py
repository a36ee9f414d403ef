"""Remembers which `with` block holds which lease, for each thread and each task."""

from __future__ import annotations

import _thread
import os
import sys
from contextvars import ContextVar

from ._cancelling import Canceller
from ._errors import Invalid
from ._lease import Lease, Release, ending_of
from ._waiting import is_main_thread, running_loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task
    from collections.abc import Iterator
    from types import FrameType


class Scope:
    """The outermost block of one claim. Blocks of that claim inside it share its lease."""

    def __init__(self, lease: Lease, frame: FrameType | None) -> None:
        self.lease, self.role = lease, lease.role
        self.outer = _first_open(_INNERMOST.get())
        self.depth = 1
        self.site = _site(frame)
        self.loop = running_loop()
        self._thread, self._task = _this_thread(), _this_task()
        self._canceller = Canceller(lease, self._task) if self._task else None
        # A pool's thread may leave a block open and go on to other work, which is then
        # outside the function that entered the block.
        may_be_pooled = not self._task and not is_main_thread()
        self._function = _user_of(frame) if may_be_pooled else None

    def is_callers(self) -> bool:
        """Whether the caller is inside this block, which its context has inherited."""
        # A task inherits its parent's context, but runs beside it and so must be excluded.
        return self._task is _this_task() and self._is_on_this_stack()

    def is_around_loop(self) -> bool:
        """Whether the caller's event loop, if any, was started inside this block."""
        return self.loop is None and self._is_on_this_stack()

    def close(self, raised: BaseException | None, *, has_failed: bool) -> Release:
        """`has_failed` says that a block which may have been this one has raised."""
        self._function, self.depth = None, 0
        del LOOPS[self.lease]
        loss = self._canceller.end(raised) if self._canceller else None
        ending = "failed" if has_failed and not raised else ending_of(raised)
        return Release(self.lease, ending, raised, loss)

    def _is_on_this_stack(self) -> bool:
        return self._thread == _this_thread() and (
            self._function is None or self._function in stack(sys._getframe())
        )


# The leases of all open blocks. It names no task, so that an abandoned one can be collected.
LOOPS: dict[Lease, AbstractEventLoop | None] = {}
_INNERMOST: ContextVar[Scope | None] = ContextVar("tenure", default=None)


def inherited() -> Iterator[Scope]:
    """The open blocks of the caller's context, from the inside out."""
    scope = _first_open(_INNERMOST.get())
    while scope:
        yield scope
        if scope.outer and not scope.outer.depth:
            # Blocks can end in any order, and those that have must not pile up.
            scope.outer = _first_open(scope.outer)
        scope = scope.outer


def _first_open(scope: Scope | None) -> Scope | None:
    while scope and not scope.depth:
        scope = scope.outer
    return scope


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _this_thread() -> tuple[int, int]:
    return os.getpid(), _thread.get_ident()


def _this_task() -> Task[object] | None:
    return sys.modules["asyncio"].current_task() if running_loop() else None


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
        # For each block that has ended without showing which it was: those that were
        # open then, and whether it has raised.
        self._unknown: list[tuple[list[Scope], bool]] = []
        self._lock = _thread.allocate_lock()

    def _own(self) -> Scope | None:
        around = inherited() if self._open else ()
        return next((it for it in around if it in self._open and it.is_callers()), None)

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
            _INNERMOST.set(scope)
        return lease

    def leave(
        self, raised: BaseException | None, frame: FrameType | None
    ) -> list[Release]:
        """Closes a block, and gives the releases that are due with that."""
        # Frameworks may enter on one thread and leave on another, and so does a fork.
        site, own = _site(frame), self._own()
        scope = next((it for it in self._open[::-1] if it.site == site), own)
        if scope and scope.depth > 1:
            scope.depth -= 1
            due = []
        elif scope:
            self._open.remove(scope)
            due = [scope.close(raised, has_failed=False)]
        elif self._open:
            self._unknown.append((self._open[:], raised is not None))
            due = []
        else:
            raise RuntimeError("no block of this claim is open")
        if self._unknown:
            with self._lock:
                due[:0] = self._surely_ended(None if scope else raised)
        _INNERMOST.set(_first_open(_INNERMOST.get()))
        return due

    def _surely_ended(self, raised: BaseException | None) -> list[Release]:
        """If as many blocks have ended as were open, each of those has."""
        for count in range(len(self._unknown), 0, -1):
            ended = [it for it in self._unknown[count - 1][0] if it.depth]
            if sum(it.depth for it in ended) <= count:
                has_failed = any(it[1] for it in self._unknown[:count])
                del self._unknown[:count]
                for scope in ended:
                    self._open.remove(scope)
                return [it.close(raised, has_failed=has_failed) for it in ended]
        return []


def current() -> Lease:
    """The lease of the innermost `with` block or decorated function around the caller."""
    if scope := next(inherited(), None):
        return scope.lease
    raise Invalid("no role is held here: call this inside `with tenure.claim(...)`")
