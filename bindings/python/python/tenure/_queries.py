"""What can be asked of a store without a claim. `store` is as for `claim`."""

from __future__ import annotations

from . import _arguments, _lazy, _native, _waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from datetime import timedelta
    from os import PathLike
    from typing import Any, ParamSpec, TypeVar

    from ._records import Pause, Status, Stopped, Tenure

    _Arguments = ParamSpec("_Arguments")
    _Answer = TypeVar("_Answer")
    # A call, and what to make of its JSON.
    _Plan = tuple[_native.Call, Callable[[Any], _Answer]]
    _Store = str | PathLike[str] | None


def _call(query: str, store: object, **options: object) -> _native.Call:
    for name in {"role", "key"} & options.keys():
        _arguments.text(name, options[name])
    for name in {"to", "standby", "reason"} & options.keys():
        if options[name] is not None:
            _arguments.text(name, options[name])
    request = _lazy.json.dumps({"query": query, **options})
    return _native.query(_arguments.store(store), request)


def _twins(
    plan: Callable[_Arguments, _Plan[_Answer]],
) -> tuple[
    Callable[_Arguments, _Answer], Callable[_Arguments, Coroutine[Any, Any, _Answer]]
]:
    """The function that asks, and the one that does not block the event loop."""

    def ask(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        call, convert = plan(*args, **kwargs)
        answer = _waiting.now(call, may_last=name in ("stop", "prune"))
        return convert(_lazy.json.loads(answer))

    async def ask_async(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        call, convert = plan(*args, **kwargs)
        return convert(_lazy.json.loads(await _waiting.later(call)))

    name = plan.__name__.lstrip("_")
    for twin, spelled in ((ask, name), (ask_async, f"{name}_async")):
        twin.__name__ = twin.__qualname__ = spelled
        twin.__doc__, vars(twin)["__wrapped__"] = plan.__doc__, plan
    return ask, ask_async


def _status(role: str, *, store: _Store = None) -> _Plan[Status]:
    """Says who holds a role, and who waits for it."""
    types = _lazy.records
    return _call("status", store, role=role), lambda it: types.record(types.Status, it)


def _statuses(*, store: _Store = None) -> _Plan[list[Status]]:
    """The status of every role in the store, in the order of their names."""
    types = _lazy.records
    return _call("statuses", store), lambda it: types.records(types.Status, it)


def _history(role: str | None = None, *, store: _Store = None) -> _Plan[list[Tenure]]:
    """The recent tenures of a role, or of all, newest first."""
    types = _lazy.records
    named = {} if role is None else {"role": role}
    call = _call("history", store, **named)
    return call, lambda it: types.records(types.Tenure, it)


def _forget(role: str, key: str, *, store: _Store = None) -> _Plan[bool]:
    """Lets a `once` key run again, and says whether the key was known."""
    return _call("forget", store, role=role, key=key), bool


def _stop(
    role: str,
    *,
    store: _Store = None,
    wait: bool | float | timedelta = True,
    slot: int | None = None,
    to: str | None = None,
    standby: str | None = None,
    force: bool = False,
) -> _Plan[list[Stopped]]:
    """Asks the holders to step down, as `tenure stop` does, and says what came of it."""
    types = _lazy.records
    call = _call(
        "stop",
        store,
        role=role,
        waitMs=1000 * _arguments.wait(wait),
        slot=None if slot is None else _arguments.whole("slot", slot, 0, 999),
        to=to,
        standby=standby,
        force=_arguments.flag("force", force),
    )
    return call, lambda it: types.records(types.Stopped, it)


def _pause(
    role: str,
    *,
    store: _Store = None,
    reason: str | None = None,
    duration: float | timedelta | None = None,
) -> _Plan[Pause]:
    """Lets no new tenure of the role begin, until it is resumed or the time is up."""
    types = _lazy.records
    millis = (
        None if duration is None else 1000 * _arguments.seconds("duration", duration)
    )
    call = _call("pause", store, role=role, reason=reason, durationMs=millis)
    return call, lambda it: types.record(types.Pause, it)


def _resume(role: str, *, store: _Store = None) -> _Plan[Pause | None]:
    """Ends the role's pause, and gives it back if there was one."""
    types = _lazy.records
    call = _call("resume", store, role=role)
    return call, lambda it: it and types.record(types.Pause, it)


def _prune(
    older_than: float | timedelta,
    *,
    store: _Store = None,
    forget_keys: bool = False,
    dry_run: bool = False,
) -> _Plan[list[str]]:
    """Removes the roles that have been free for that long, and gives their names."""
    call = _call(
        "prune",
        store,
        olderThanMs=1000 * _arguments.seconds("older_than", older_than),
        forgetKeys=_arguments.flag("forget_keys", forget_keys),
        dryRun=_arguments.flag("dry_run", dry_run),
    )
    return call, list


status, status_async = _twins(_status)
statuses, statuses_async = _twins(_statuses)
history, history_async = _twins(_history)
forget, forget_async = _twins(_forget)
stop, stop_async = _twins(_stop)
pause, pause_async = _twins(_pause)
resume, resume_async = _twins(_resume)
prune, prune_async = _twins(_prune)
