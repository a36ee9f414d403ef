"""Tells the logger `tenure` of waits, outages and losses, in a program that logs."""

from __future__ import annotations

import os
import sys

from . import _native, _waiting
from ._errors import Error, Held

_LEVELS = {"lost": 40, "unverified": 30}
_INFO = 20

# The process in which a thread passes the events of leases on, as the key "pid".
_following: dict[str, object] = {}


def is_wanted() -> bool:
    # A program that has not imported it has no handler.
    return "logging" in sys.modules


def _log(event: str, words: str, role: str) -> None:
    import logging

    logger = logging.getLogger("tenure")
    if not logger.handlers:
        # Without one, Python would print the warnings.
        logger.addHandler(logging.NullHandler())
    level = _LEVELS.get(event, _INFO)
    logger.log(level, "%s", words, extra={"role": role, "event": event})


def of_wait(role: str, obstacle: Error | None) -> None:
    """`None` says that the store works again."""
    if obstacle is None:
        _log("recovered", f"the store of role '{role}' works again", role)
    elif isinstance(obstacle, Held):
        _log("waiting", "waiting: " + str(obstacle).partition("\n")[0], role)
    else:
        _log("unverified", f"waiting for the store of role '{role}': {obstacle}", role)


def flush() -> None:
    if is_wanted():
        for entry in _native.take_journal():
            _log(*entry)


def follow_leases() -> None:
    """Sees to it that a loss is logged at once, whatever the holder is doing."""
    if is_wanted() and _following.get("pid") != os.getpid():
        _following["pid"] = os.getpid()
        try:
            _waiting.start_thread(_follow)
        except RuntimeError:
            # Without a thread, the end of each block logs.
            _following.clear()


def _follow() -> None:
    signal = _native.journal_signal()
    while True:
        _waiting.wait_for(signal, 1)
        flush()
        if not _native.holds_any():
            _following.clear()
            flush()
            # A lease that has begun just now has counted on this thread.
            return follow_leases() if _native.holds_any() else None
