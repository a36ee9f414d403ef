"""What a store says about a role, read from the JSON that the command prints too.

Durations are seconds, and times are in UTC. Text is as its writer left it, so escape
it before you show it on a terminal.
"""

import dataclasses
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, Literal, TypeVar

_Record = TypeVar("_Record")
_LONG_AGO = datetime.min.replace(tzinfo=timezone.utc)


@dataclass(frozen=True)
class Leftovers:
    """What alone keeps the role of a `tenure run`, since its command has exited."""

    since: datetime
    processes: str


@dataclass(frozen=True)
class Holder:
    """A process that holds a role, or held it. Its pid is only for showing."""

    owner: str = ""
    pid: int | None = None
    host: str | None = None
    entrypoint: str | None = None
    epoch: int | None = None
    slot: int = 0
    slots: int | None = None
    shared: bool = False
    started_at: datetime = _LONG_AGO
    last_pulse: datetime = _LONG_AGO
    ttl: float | None = None
    reason: str | None = None
    hint: str | None = None
    address: str | None = None
    leftovers: Leftovers | None = None


@dataclass(frozen=True)
class Tenure(Holder):
    """An entry in a role's history. It has no outcome while it lasts."""

    role: str = ""
    ended_at: datetime | None = None
    outcome: (
        Literal["succeeded", "failed", "stopped", "lost", "vanished", "released"] | None
    ) = None
    cause: Literal["max-hold", "unhealthy", "deadline", "signal", "stop"] | None = None
    exit_code: int | None = None
    killed: bool = False
    key: str | None = None


@dataclass(frozen=True)
class Requester:
    """The process that was refused."""

    owner: str = ""
    pid: int = 0
    entrypoint: str = ""


@dataclass(frozen=True)
class Stopped:
    """What came of `stop` for one holder or standby."""

    holder: Holder
    outcome: Literal[
        "stepped-down",
        "killed",
        "vanished",
        "cannot-be-asked",
        "still-holds",
        "forced",
        "cancelled",
    ]


@dataclass(frozen=True)
class Standby:
    """A process that waits for a role."""

    owner: str
    pid: int
    host: str | None
    entrypoint: str | None
    priority: int
    shared: bool
    reason: str | None
    since: datetime


@dataclass(frozen=True)
class Pause:
    """Who has paused a role, and why."""

    owner: str
    reason: str | None
    since: datetime
    until: datetime | None


@dataclass(frozen=True)
class Status:
    """One look at a role. The standbys are in the order in which they are served."""

    role: str
    state: Literal["held", "stale", "free", "unjudgeable"]
    why: str
    holder: Holder | None
    holders: tuple[Holder, ...]
    standbys: tuple[Standby, ...]
    released_by: Holder | None
    frees_in: float | None
    paused: Pause | None
    last: Tenure | None = None


_TIMES = {"startedAt", "lastPulse", "endedAt", "since", "until"}
_NESTED: dict[str, type] = {
    "holder": Holder,
    "holders": Holder,
    "releasedBy": Holder,
    "requester": Requester,
    "standbys": Standby,
    "paused": Pause,
    "last": Tenure,
    "leftovers": Leftovers,
}


def record(kind: type[_Record], shape: dict[str, Any]) -> _Record:
    known = fields(shape)
    names = (field.name for field in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: known[name] for name in names})


def records(kind: type[_Record], shapes: list[dict[str, Any]]) -> list[_Record]:
    return [record(kind, it) for it in shapes]


def fields(shape: dict[str, Any]) -> dict[str, Any]:
    """Gives a JSON object's fields the names and the types that they have in Python."""
    return {_name(key): _value(key, value) for key, value in shape.items()}


def _name(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key.removesuffix("Ms")).lower()


def _value(key: str, value: Any) -> object:
    if value is None:
        return None
    if isinstance(value, list):
        return tuple(_value(key, item) for item in value)
    if key in _NESTED:
        return record(_NESTED[key], value)
    if key in _TIMES:
        return _time(value)
    return value / 1000 if key.endswith("Ms") else value


def _time(text: str) -> datetime:
    # A record may be dated before the year 1, where `datetime` begins.
    if text.startswith(("-", "0000")):
        return _LONG_AGO
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
