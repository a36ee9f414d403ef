"""What can be asked of a store without a claim. `store` is as for `claim`."""

from __future__ import annotations

from . import _arguments, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike

    from ._records import Status, Tenure


def _open(store: object, role: str | None = None) -> _native.Store:
    return _native.open(_arguments.store(store), role)


def status(role: str, *, store: str | PathLike[str] | None = None) -> Status:
    """Says who holds a role, and who waits for it."""
    from json import loads

    from ._records import Status, record

    role = _arguments.text("role", role)
    return record(Status, loads(_open(store, role).status(role)))


def statuses(*, store: str | PathLike[str] | None = None) -> list[Status]:
    """The status of every role in the store, in the order of their names."""
    from json import loads

    from ._records import Status, record

    return [record(Status, it) for it in loads(_open(store).statuses())]


def history(role: str, *, store: str | PathLike[str] | None = None) -> list[Tenure]:
    """The role's recent tenures, newest first."""
    from json import loads

    from ._records import Tenure, record

    role = _arguments.text("role", role)
    tenures = loads(_open(store, role).history(role))
    return [record(Tenure, it) for it in tenures]


def forget(role: str, key: str, *, store: str | PathLike[str] | None = None) -> bool:
    """Lets a `once` key run again, and says whether the key was known."""
    text = _arguments.text
    return _open(store, text("role", role)).forget(role, text("key", key))
