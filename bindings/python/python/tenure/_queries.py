"""What can be asked of a store without a claim. `store` is as for `claim`."""

from __future__ import annotations

from . import _arguments, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import PathLike
    from typing import Any

    from ._records import Status, Tenure


def _ask(query: str, store: object, **names: object) -> Any:
    from json import dumps, loads

    request = {name: _arguments.text(name, it) for name, it in names.items()}
    return loads(
        _native.query(_arguments.store(store), dumps({"query": query, **request}))
    )


def status(role: str, *, store: str | PathLike[str] | None = None) -> Status:
    """Says who holds a role, and who waits for it."""
    from ._records import Status, record

    return record(Status, _ask("status", store, role=role))


def statuses(*, store: str | PathLike[str] | None = None) -> list[Status]:
    """The status of every role in the store, in the order of their names."""
    from ._records import Status, record

    return [record(Status, it) for it in _ask("statuses", store)]


def history(role: str, *, store: str | PathLike[str] | None = None) -> list[Tenure]:
    """The role's recent tenures, newest first."""
    from ._records import Tenure, record

    return [record(Tenure, it) for it in _ask("history", store, role=role)]


def forget(role: str, key: str, *, store: str | PathLike[str] | None = None) -> bool:
    """Lets a `once` key run again, and says whether the key was known."""
    return bool(_ask("forget", store, role=role, key=key))
