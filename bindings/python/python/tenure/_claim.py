"""A request for a role, as a context manager, a decorator or a plain call."""

from __future__ import annotations

import sys

from . import _arguments, _deadlock, _lazy, _logging, _native, _process, _waiting
from ._errors import Error, Invalid, from_json
from ._lease import Lease, Release
from ._scopes import Scopes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine, Iterable
    from datetime import timedelta
    from os import PathLike
    from types import TracebackType
    from typing import Any, NoReturn, TypeVar
    from weakref import WeakValueDictionary

    _Function = TypeVar("_Function", bound=Callable[..., Any])

_MAX_SLOTS = 1000
# A store that hangs must not hold Ctrl-C up. The cancelling goes on behind.
_CANCEL_PATIENCE = 2


def claim(
    role: str | Callable[..., str],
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
    offset: float | timedelta | None = None,
    attempts: int | None = None,
    on_commit: bool = False,
    owner: str | None = None,
    entrypoint: str | None = None,
    reason: str | None = None,
    hint: str | None = None,
    address: str | None = None,
    on_wait: Callable[[Error], object] | None = None,
) -> Claim:
    """Describes a claim on a role. Use it with `with`, `async with` or as a decorator.

    Args:
        role: Any printable name of up to 200 bytes. Letter case does not matter. For
            a decorator, also a function that makes the name of the call's arguments.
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
        offset: How much later each period begins, on the clock of that zone.
        on_commit: Whether only a committed `lease.success_sql()` is a success.
        attempts: How often a key may be tried. The default is until it succeeds.
        owner: The holder's name (`TENURE_OWNER`, or else user@host).
        entrypoint: The holder's program (the name of the script).
        reason: Why the role is held.
        hint: Advice to whoever is refused.
        address: Where the holder can be reached, for those who `watch` the role.
        on_wait: Hears what is in the way, when a wait begins and when its cause
            changes. If it raises, the claim ends.
    """
    text, seconds, whole = _arguments.text, _arguments.seconds, _arguments.whole
    has_key = once is not None or once_per is not None
    if zone is not None and once_per is None:
        raise Invalid("zone is the time zone of once_per: give that too")
    if offset is not None and once_per is None:
        raise Invalid("offset moves the periods of once_per: give that too")
    if on_commit and not has_key:
        raise Invalid("on_commit marks a key as done: give once or once_per too")
    if attempts is not None and not has_key:
        raise Invalid("attempts are counted for a key: give once or once_per too")
    if attempts is not None:
        whole("attempts", attempts, 1, 2**32 - 1)
    if entrypoint is None:
        entrypoint = _arguments.script_name()
    if on_wait is not None and not callable(on_wait):
        raise TypeError(f"on_wait must be a function, not {type(on_wait).__name__}")
    options: dict[str, Any] = {
        "waitMs": 1000 * _arguments.wait(wait),
        "slots": whole("slots", slots, 1, _MAX_SLOTS),
        "shared": _arguments.flag("shared", shared),
        "supersede": _arguments.flag("supersede", supersede),
        "priority": whole("priority", priority, -(2**31), 2**31 - 1),
        "entrypoint": text("entrypoint", entrypoint),
    }
    if offset is not None:
        options["offsetMs"] = 1000 * seconds("offset", offset)
    if _arguments.flag("on_commit", on_commit):
        options["onCommit"] = True
    if ttl is not None:
        options["ttlMs"] = 1000 * seconds("ttl", ttl)
    if pulse is not None:
        options["pulseMs"] = 1000 * seconds("pulse", pulse)
    if with_roles != ():
        options["with"] = _arguments.texts("with_roles", with_roles)
    if once_per is not None:
        options["oncePer"] = _arguments.period(once_per)
    if attempts is not None:
        options["attempts"] = attempts
    for name, it in zip(
        _TEXTS, (once, zone, owner, reason, hint, address), strict=True
    ):
        if it is not None:
            options[name] = text(name, it)
    return Claim(role, options, _arguments.store(store), on_wait)


_TEXTS = ("once", "zone", "owner", "reason", "hint", "address")


class Claim:
    """What `claim` returns. It holds nothing until it is used, and can be used again.

    Each thread and each task contends by itself. One that enters the same claim again
    shares the lease of its outer block. A copy, or one that was pickled, is a new claim.
    """

    def __init__(
        self,
        role: str | Callable[..., str],
        options: dict[str, Any],
        store: str | None,
        on_wait: Callable[[Error], object] | None,
    ) -> None:
        self._role, self._options = role, options
        self._store, self._on_wait = store, on_wait
        name = "-" if callable(role) else _arguments.text("role", role)
        slots = _MAX_SLOTS if options["shared"] else options["slots"]
        named = {**options, "role": name}
        self._request = _native.Request(named, slots, options["priority"])
        self._scopes = Scopes()

    def __reduce__(self) -> tuple[type[Claim], tuple[object, ...]]:
        return Claim, (self._role, self._options, self._store, self._on_wait)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a claim is neither true nor false, and holds no role yet: "
            "use `with tenure.claim(...)` or its acquire(), and catch tenure.Held"
        )

    def _open(self) -> _native.Call:
        if callable(self._role):
            raise TypeError("only a decorator takes a function in place of the role")
        _process.before_claim()
        return _native.open(self._store, self._request.role)

    def _poll(self, pending: _native.Pending) -> _native.Lease | None:
        # Before the role is handed over, so that `on_wait` can still end the claim.
        self._hear(pending)
        lease = pending.poll()
        self._hear(pending, is_late=lease is not None)
        return lease

    def _hear(self, pending: _native.Pending, *, is_late: bool = False) -> None:
        for news in pending.obstacles():
            if not (self._on_wait or _logging.is_wanted()):
                return
            obstacle = from_json(news) if news else None
            if isinstance(obstacle, SystemExit):
                raise obstacle
            if _logging.is_wanted():
                _logging.of_wait(self._request.role, obstacle)
            if obstacle and self._on_wait and not is_late:
                self._on_wait(obstacle)

    def acquire(self) -> Lease:
        """Takes the role without a block, until it is released or the process ends."""
        store = _waiting.now(self._open())
        with _deadlock.Wait(self._request, store, blocks_thread=True) as wait:
            may_wait, may_block = not wait.is_hopeless(), not _waiting.is_green()
            pending = _native.Pending(store)
            try:
                self._request.start(pending, may_wait, may_block, wait.inside)
                while (lease := self._poll(pending)) is None:
                    _waiting.wait(pending.signal())
            except BaseException:
                _waiting.wait_for(pending.cancel(), _CANCEL_PATIENCE)
                raise
        return Lease(lease, self._request.slots)

    def acquire_async(self) -> Coroutine[Any, Any, Lease]:
        """As `acquire`, without blocking the event loop. It can be cancelled."""
        coroutine: Any = _waiting.MustBeAwaited(self._acquire_async())
        return coroutine  # type: ignore[no-any-return]

    async def _acquire_async(self) -> Lease:
        store = await _waiting.later(self._open())
        with _deadlock.Wait(self._request, store, blocks_thread=False) as wait:
            is_hopeless = wait.has_suspects and await _waiting.on_thread(
                wait.is_hopeless
            )
            pending = _native.Pending(store)
            try:
                self._request.start(pending, not is_hopeless, False, wait.inside)
                while (lease := self._poll(pending)) is None:
                    await _waiting.wait_async(pending.signal())
            except (GeneratorExit, KeyboardInterrupt, SystemExit):
                # The loop may never run this coroutine again.
                pending.cancel().wait(_CANCEL_PATIENCE)
                raise
            except BaseException:
                if not (cancelled := pending.cancel()).wait(0):
                    await _waiting.despite_cancellation(cancelled, _CANCEL_PATIENCE)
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
        _all_now(self._scopes.leave(raised, sys._getframe().f_back))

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
        due = self._scopes.leave(raised, sys._getframe().f_back)
        # A coroutine that is being closed may not await.
        if isinstance(raised, GeneratorExit) or not due:
            return _all_now(due)
        for ended in [it.start() for it in due[:-1]]:
            await _waiting.despite_cancellation(ended)
        return await due[-1].later()

    def __call__(self, function: _Function) -> _Function:
        """Makes each call of a function hold the role. `current` gives it the lease."""
        inspect = _lazy.inspect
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

        # While a call lasts, a recursive one with the same name finds its claim here.
        by_name: WeakValueDictionary[str, Claim] = _lazy.weakref.WeakValueDictionary()

        def claim_for(args: tuple[object, ...], kwargs: dict[str, object]) -> Claim:
            if not callable(self._role):
                return self
            name = self._role(*args, **kwargs)
            new = Claim(
                _arguments.text("role", name), self._options, self._store, self._on_wait
            )
            return by_name.setdefault(new._request.role, new)

        def holding(*args: object, **kwargs: object) -> object:
            with claim_for(args, kwargs):
                result = function(*args, **kwargs)
                if isinstance(result, _lazy.abc.Coroutine):
                    result.close()
                    raise TypeError(too_late)
                if wraps_generator and any(hasattr(result, it) for it in resumers):
                    raise TypeError(too_late)
                return result

        async def holding_async(*args: object, **kwargs: object) -> object:
            async with claim_for(args, kwargs):
                return await function(*args, **kwargs)

        wrapper = holding_async if inspect.iscoroutinefunction(function) else holding
        return _lazy.typing.cast("_Function", _lazy.functools.wraps(function)(wrapper))


def _all_now(due: list[Release]) -> None:
    """The last is the caller's own, if it is known. The others' errors are not its concern."""
    for ended in [it.start() for it in due[:-1]]:
        _waiting.wait_for(ended, _arguments.FOR_EVER)
    if due:
        due[-1].now()
