"""Remembers which `with` block holds which lease, for each thread and each task."""

from __future__ import annotations

import _thread
import os
import sys
from contextvars import ContextVar

from ._errors import Invalid
from ._lease import Lease


class _Scope:
    """The outermost block of one claim. Blocks of that claim inside it share its lease."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.owner = _caller()
        self.depth = 1


_ENCLOSING: ContextVar[tuple[_Scope, ...]] = ContextVar("tenure", default=())


def _caller() -> tuple[int, int, object]:
    # A task inherits its parent's context, but runs beside it and so must be excluded.
    asyncio = sys.modules.get("asyncio")
    try:
        task = asyncio.current_task() if asyncio else None
    except (RuntimeError, AttributeError):
        task = None
    return os.getpid(), _thread.get_ident(), task


class Scopes:
    """The open blocks of one claim."""

    def __init__(self) -> None:
        self._open: list[_Scope] = []

    def _enclosing(self) -> list[_Scope]:
        return [scope for scope in _ENCLOSING.get() if scope in self._open]

    def _own(self) -> _Scope | None:
        caller = _caller()
        return next((it for it in self._enclosing() if it.owner == caller), None)

    def held(self) -> Lease | None:
        """The lease of a block that the caller is inside already."""
        scope = self._own()
        return scope.lease if scope else None

    def enter(self, lease: Lease) -> Lease:
        if scope := self._own():
            scope.depth += 1
        else:
            scope = _Scope(lease)
            self._open.append(scope)
            _ENCLOSING.set((*(it for it in _ENCLOSING.get() if it.depth), scope))
        return lease

    def leave(self) -> Lease | None:
        """Closes a block, and gives its lease if that was the outermost."""
        # Frameworks may enter on one thread and leave on another, and so does a fork.
        own = self._own()
        candidates = [own] if own else self._enclosing()[-1:] or self._open[:]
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
        _ENCLOSING.set(tuple(it for it in _ENCLOSING.get() if it.depth))
        return scope.lease


def current() -> Lease:
    """The lease of the innermost `with` block or decorated function around the caller."""
    for scope in reversed(_ENCLOSING.get()):
        if scope.depth:
            return scope.lease
    raise Invalid("no role is held here: call this inside `with tenure.claim(...)`")
