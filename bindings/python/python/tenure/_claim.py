"""A request for a role, as a context manager, a decorator or a plain call."""

from __future__ import annotations

import sys

from . import _arguments, _deadlock, _native, _waiting
from ._errors import Invalid
from ._lease import Lease
from ._scopes import Scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine, Iterable
    from datetime import timedelta
    from os import PathLike
    from types import TracebackType
    from typing import Any, NoReturn, TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., Any])

_MAX_SLOTS = 1000


def claim(
    role: str,
    *,
    store: str | PathLike[str] | None = None,
    ttl: float | timedelta | None = None,
    pulse: float | timedelta | None = None,
    wait: bool | float | timedelta = False,
    slots: int = 1,
    shared: bool = False,
    with_roles: Iterable[str] = (),
    supersede: bool = False,
    priority: int = 0,
    once: str | None = None,
    once_per: float | timedelta | str | None = None,
    zone: str | None = None,
    attempts: int | None = None,
    owner: str | None = None,
    entrypoint: str | None = None,
    reason: str | None = None,
    hint: str | None = None,
) -> Claim:
    """Describes a claim on a role. Use it with `with`, `async with` or as a decorator.

    Args:
        role: Any printable name of up to 200 bytes. Letter case does not matter.
        store: A directory that exists, or a server's URL. The default is
            `TENURE_STORE`, or else this user's own store.
        ttl: How long after its last pulse the holder may be replaced (60 seconds).
        pulse: The time between pulses, at most a third of the TTL.
        wait: Whether to stand by for the role, or for how long.
        slots: How many holders this one admits, itself included.
        shared: Whether to hold the role beside other shared holders, as readers do.
        with_roles: Further roles to hold under the same lease.
        supersede: Whether to make the earlier standbys leave that also gave this.
        priority: A standby with a higher one is served first.
        once: A key. The claim raises `AlreadyDone` if the key has succeeded before.
        once_per: Takes the key from the present period: a duration, or text such as
            "15m", "day" or "3mo". With `once` too, that names one of the role's jobs.
        zone: The time zone of the role's periods, such as "Europe/Berlin" (that of its
            first caller).
        attempts: How often a key may be tried. The default is until it succeeds.
        owner: The holder's name (`TENURE_OWNER`, or else user@host).
        entrypoint: The holder's program (the name of the script).
        reason: Why the role is held.
        hint: Advice to whoever is refused.
    """
    text, seconds, whole = _arguments.text, _arguments.seconds, _arguments.whole
    has_key = once is not None or once_per is not None
    if zone is not None and once_per is None:
        raise Invalid("zone is the time zone of once_per: give that too")
    if attempts is not None and not has_key:
        raise Invalid("attempts are counted for a key: give once or once_per too")
    if attempts is not None:
        whole("attempts", attempts, 1, 2**32 - 1)
    if entrypoint is None:
        entrypoint = _arguments.script_name()
    texts = {"once": once, "zone": zone, "owner": owner, "reason": reason, "hint": hint}
    options = {
        "role": text("role", role),
        "ttlMs": None if ttl is None else 1000 * seconds("ttl", ttl),
        "pulseMs": None if pulse is None else 1000 * seconds("pulse", pulse),
        "waitMs": 1000 * _arguments.wait(wait),
        "slots": whole("slots", slots, 1, _MAX_SLOTS),
        "shared": _arguments.flag("shared", shared),
        "with": _arguments.texts("with_roles", with_roles),
        "supersede": _arguments.flag("supersede", supersede),
        "priority": whole("priority", priority, -(2**31), 2**31 - 1),
        "oncePer": None if once_per is None else _arguments.period(once_per),
        "attempts": attempts,
        "entrypoint": text("entrypoint", entrypoint),
        **{name: text(name, it) for name, it in texts.items() if it is not None},
    }
    request = _native.Request(options, _MAX_SLOTS if shared else slots, priority)
    return Claim(request, _arguments.store(store))


class Claim:
    """What `claim` returns. It holds nothing until it is used, and can be used again.

    Each thread and each task contends by itself. One that enters the same claim again
    shares the lease of its outer block.
    """

    def __init__(self, request: _native.Request, store: str | None) -> None:
        self._request, self._store = request, store
        self._scopes = Scopes()

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a claim is neither true nor false, and holds no role yet: "
            "use `with tenure.claim(...)` or its acquire(), and catch tenure.Held"
        )

    def _open(self) -> _native.Store:
        return _native.open(self._store, self._request.role)

    def acquire(self) -> Lease:
        """Takes the role without a block, until it is released or the process ends."""
        store = self._open()
        with _deadlock.Wait(self._request, store, blocks_thread=True) as wait:
            pending = self._request.start(store, not wait.is_hopeless(), wait.inside)
            try:
                while (lease := pending.poll()) is None:
                    _waiting.readable(pending.fileno())
            except BaseException:
                pending.cancel()
                raise
        return Lease(lease, self._request.slots)

    def acquire_async(self) -> Coroutine[Any, Any, Lease]:
        """As `acquire`, without blocking the event loop. It can be cancelled."""
        coroutine: Any = _waiting.MustBeAwaited(self._acquire_async())
        return coroutine  # type: ignore[no-any-return]

    async def _acquire_async(self) -> Lease:
        store = await _waiting.on_thread(self._open)
        with _deadlock.Wait(self._request, store, blocks_thread=False) as wait:
            is_hopeless = wait.has_suspects and await _waiting.on_thread(
                wait.is_hopeless
            )
            pending = self._request.start(store, not is_hopeless, wait.inside)
            try:
                while (lease := pending.poll()) is None:
                    await _waiting.readable_async(pending.fileno())
            except (GeneratorExit, KeyboardInterrupt, SystemExit):
                # The loop may never run this coroutine again.
                pending.cancel()
                raise
            except BaseException:
                await _waiting.to_its_end(pending.cancel)
                raise
        return Lease(lease, self._request.slots)

    def __enter__(self) -> Lease:
        if lease := self._scopes.held():
            lease.check()
        return self._scopes.enter(lease or self.acquire(), sys._getframe().f_back)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if finish := self._scopes.leave(raised, sys._getframe().f_back):
            finish()

    async def __aenter__(self) -> Lease:
        if lease := self._scopes.held():
            await lease.check_async()
        lease = lease or await self._acquire_async()
        return self._scopes.enter(lease, sys._getframe().f_back)

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if finish := self._scopes.leave(raised, sys._getframe().f_back):
            if isinstance(raised, GeneratorExit):
                # A coroutine that is being closed may not await.
                finish()
            else:
                await _waiting.to_its_end(finish)

    def __call__(self, function: _Function) -> _Function:
        """Makes each call of a function hold the role. `current` gives it the lease."""
        import functools
        import inspect
        from collections.abc import Coroutine
        from typing import cast

        too_late = (
            f"{function!r} would do its work after the role is released: "
            "put `with tenure.claim(...)` inside it instead"
        )
        if not callable(function):
            raise TypeError(f"a claim decorates a function, not {function!r}")

        def yields(it: object) -> bool:
            return inspect.isgeneratorfunction(it) or inspect.isasyncgenfunction(it)

        if yields(function):
            raise TypeError(too_late)
        # Another decorator, such as `contextmanager`, may hand the generator on unfinished.
        wraps_generator = yields(inspect.unwrap(function))
        resumers = ("__next__", "__anext__", "__enter__", "__aenter__")

        def holding(*args: object, **kwargs: object) -> object:
            with self:
                result = function(*args, **kwargs)
                if isinstance(result, Coroutine):
                    result.close()
                    raise TypeError(too_late)
                if wraps_generator and any(hasattr(result, it) for it in resumers):
                    raise TypeError(too_late)
                return result

        async def holding_async(*args: object, **kwargs: object) -> object:
            async with self:
                return await function(*args, **kwargs)

        wrapper = holding_async if inspect.iscoroutinefunction(function) else holding
        return cast("_Function", functools.wraps(function)(wrapper))
