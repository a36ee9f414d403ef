"""Checks the types of what callers pass. The native module checks names and limits."""

from __future__ import annotations

import os
import sys

from . import _lazy
from ._errors import Invalid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# In seconds. JSON has no infinity.
FOR_EVER = 1e100


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, "a str", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Invalid(f"{name} must be valid Unicode, not {value!r}") from None
    return value


def texts(name: str, values: Iterable[object]) -> list[str]:
    if isinstance(values, (str, bytes)):
        raise _wrong_type(name, "a list of str", values)
    return [text(f"each of {name}", it) for it in values]


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(name, "True or False", value)
    return value


def whole(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise _wrong_type(name, "an int", value)
    if not lowest <= value <= highest:
        raise Invalid(f"{name} must be from {lowest} to {highest}, not {value}")
    return value


def seconds(name: str, value: object, wanted: str = "seconds or a timedelta") -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        if not isinstance(value, _lazy.datetime.timedelta):
            raise _wrong_type(name, wanted, value)
        value = value.total_seconds()
    if not value >= 0:
        raise Invalid(f"{name} must be 0 seconds or more, not {value}")
    return float(min(value, FOR_EVER))


def wait(value: object) -> float:
    if isinstance(value, bool):
        return FOR_EVER if value else 0.0
    return seconds("wait", value, "True, False, seconds or a timedelta")


def period(value: object) -> str:
    """As the command takes it, for which a number is seconds too."""
    if isinstance(value, str):
        return text("once_per", value)
    return str(seconds("once_per", value, "a str, seconds or a timedelta"))


def path(name: str, value: object) -> str:
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise _wrong_type(name, "a str or a path", value)
    return os.fsdecode(value)


def store(value: object) -> str | None:
    return None if value is None else path("store", value)


def content(value: object) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, (bytes, bytearray, memoryview)):
        raise _wrong_type("data", "bytes or a str", value)
    return bytes(value)


def script_name() -> str:
    """The name of the running script, which says more than that of the interpreter."""
    script = next(iter(getattr(sys, "argv", ())), "")
    name = os.path.basename(script.removesuffix("/__main__.py"))
    return "" if name.startswith("-") else name.encode(errors="replace").decode()[:64]
