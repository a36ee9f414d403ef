"""Recognises a wait that keeps the role's holders from ever letting go."""

from __future__ import annotations

import sys
from itertools import islice

from . import _scopes
from ._errors import Held
from ._waiting import running_loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from . import _native
    from ._lease import Lease

_OWN_BLOCK = (
    "This claim is inside the block that holds the role, so wait=True cannot help. "
    "Use that block's lease, which tenure.current() gives, or claim after the block."
)
_OWN_LOOP = (
    "A task of this event loop holds the role or is ahead in its queue, and cannot go "
    "on while this call blocks the loop. Use `async with` or acquire_async() to wait."
)

# The library follows no more tenures around a claim.
_MAX_AROUND = 16

# The waits of tasks.
_AWAITED: set[Wait] = set()


class Wait:
    """A context around one claim's wait. It words the advice if that was hopeless."""

    def __init__(
        self, request: _native.Request, store: _native.Store, *, blocks_thread: bool
    ) -> None:
        self._request, self._store, self._blocks_thread = request, store, blocks_thread
        self._role, self._location = request.role, store.location()
        self._loop = running_loop()
        self._advice: str | None = None
        namesakes = (it for it in _scopes.inherited() if it.role == self._role)
        self._own = self._in_the_way(_held_up(namesakes, blocks_thread))
        around = _held_up(islice(_scopes.inherited(), _MAX_AROUND), blocks_thread)
        # With these, the library finds a circle that leads through other processes.
        self.inside = [(it.role, it.token) for it in around]
        self.inside += [
            (role, it[0]) for at in around for role, it in at.others.items()
        ]
        self._of_loop: list[Lease] = []
        self._tasks_ahead = 0
        if blocks_thread and self._loop:
            loops = _scopes.LOOPS.copy()
            self._of_loop = self._in_the_way(
                it for it in loops if loops[it] is self._loop
            )
            self._tasks_ahead = sum(map(self._is_behind, _AWAITED.copy()))

    def __enter__(self) -> Wait:  # noqa: PYI034
        if not self._blocks_thread:
            _AWAITED.add(self)
        return self

    def __exit__(self, kind: object, raised: object, traceback: object) -> None:
        _AWAITED.discard(self)
        if (
            self._advice
            and isinstance(raised, Held)
            and raised.cause in ("held", "queued")
        ):
            facts = str(raised).rpartition("\n")[0]
            raised.args = (f"{facts}\n{self._advice}",)

    @property
    def has_suspects(self) -> bool:
        """Whether `is_hopeless` can be true."""
        return bool(self._own or self._of_loop or self._tasks_ahead)

    def is_hopeless(self) -> bool:
        """Whether those whom the wait holds up keep it out. It may ask the store."""
        if not self.has_suspects:
            return False
        own = self._slots(self._own)
        if not self._has_room(own, 0):
            self._advice = _OWN_BLOCK
        elif not self._has_room(own | self._slots(self._of_loop), self._tasks_ahead):
            self._advice = _OWN_LOOP
        return self._advice is not None

    def _in_the_way(self, leases: Iterable[Lease]) -> list[Lease]:
        leases = (it for it in leases if it.role == self._role)
        return [
            it for it in leases if it._lease.is_unreleased() and not it._lease.loss()
        ]

    def _slots(self, leases: list[Lease]) -> dict[int, int]:
        """How many holders the lease of each slot admits."""
        return {it.slot: it._slots for it in leases if self._is_in_store(it)}

    def _has_room(self, slots: dict[int, int], ahead: int) -> bool:
        return len(slots) + ahead < min([self._request.slots, *slots.values()])

    def _is_in_store(self, lease: Lease) -> bool:
        # A store can have several names.
        is_namesake = lease.variables["TENURE_STORE"] == self._location
        return is_namesake or self._store.confirms(lease.role, lease.token)

    def _is_behind(self, other: Wait) -> bool:
        return (
            other._loop is self._loop
            and (other._role, other._location) == (self._role, self._location)
            and other._request.slots == self._request.slots
            and other._request.priority >= self._request.priority
        )


def _held_up(blocks: Iterable[_scopes.Scope], blocks_thread: bool) -> list[Lease]:
    """The leases of those blocks that cannot end before the caller's wait does."""
    return [
        it.lease
        for it in blocks
        if it.is_callers()
        or (it.is_around_loop() and (blocks_thread or _is_under_asyncio_run()))
    ]


def _is_under_asyncio_run() -> bool:
    # Its tasks end with it. Those of any other loop may go on after the block.
    modules = (it.f_globals.get("__name__") for it in _scopes.stack(sys._getframe()))
    return "asyncio.runners" in modules
