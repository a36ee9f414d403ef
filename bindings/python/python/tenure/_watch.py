"""Follows the status of a role."""

from __future__ import annotations

from . import _arguments, _lazy, _native, _waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike

    from ._records import Status


def watch(role: str, *, store: str | PathLike[str] | None = None) -> Watch:
    """Gives the role's present status, and then each change, to `for` or `async for`."""
    return Watch(_arguments.text("role", role), _arguments.store(store))


class Watch:
    """What `watch` returns. Of several changes between two steps, it gives the last."""

    def __init__(self, role: str, store: str | None) -> None:
        self._role, self._store = role, store
        self._watch: _native.Watch | None = None

    def __iter__(self) -> Watch:
        return self

    def __aiter__(self) -> Watch:
        return self

    def __next__(self) -> Status:
        watch = self._watch or self._begin(_waiting.now(self._open()))
        while (status := watch.poll()) is None:
            _waiting.wait(watch.signal())
        return _status(status)

    async def __anext__(self) -> Status:
        watch = self._watch or self._begin(await _waiting.later(self._open()))
        while (status := watch.poll()) is None:
            await _waiting.wait_async(watch.signal())
        return _status(status)

    def _open(self) -> _native.Call:
        return _native.open(self._store, self._role)

    def _begin(self, store: _native.Store) -> _native.Watch:
        self._watch = store.watch(self._role)
        return self._watch


def _status(text: str) -> Status:
    return _lazy.records.record(_lazy.records.Status, _lazy.json.loads(text))
