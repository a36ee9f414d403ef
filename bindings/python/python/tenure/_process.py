"""How the process ends: at TERM, and as a child of `multiprocessing`."""

from __future__ import annotations

import os
import sys
import time

from . import _lazy, _native
from ._errors import TERMINATED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import NoReturn

_MOST_OWN_TERMS = 20
_OWN_TERM_PATIENCE = 0.1

# All are by pid, since a fork inherits them.
_has_put_term_off: dict[int, bool] = {}
# While a process sends TERM to itself: what its handler has heard of that.
_heard: dict[int, list[int]] = {}
# Those that release before `os._exit`.
_prepared: set[int] = set()


def stop_on_term() -> None:
    """Makes TERM an orderly stop. Call it once, on the main thread.

    Each lease is then asked to stop, and each claim raises `SystemExit`. Once the last
    lease is released, or at a second TERM, the main thread raises `SystemExit` too. If
    the program has a handler for TERM already, that is called in place of this last step.
    """
    signal = _lazy.signal
    earlier = signal.getsignal(signal.SIGTERM)
    if _is_ours(earlier):
        return

    def stop(number: int, frame: FrameType | None) -> None:
        is_first = _native.stop_all()
        if callable(earlier):
            earlier(number, frame)
        elif is_first:
            _has_put_term_off[os.getpid()] = True
            if _takes_exit():
                raise SystemExit(TERMINATED)
        elif not (heard := _heard.get(os.getpid(), [])):
            heard.append(number)
            _has_put_term_off.clear()
            raise SystemExit(TERMINATED)

    signal.signal(signal.SIGTERM, stop)


def _is_ours(handler: object) -> bool:
    return getattr(handler, "__module__", None) == __name__


def _takes_exit() -> bool:
    """Whether the exit is due. Of several threads, only one is told so."""
    is_due = _has_put_term_off and not _native.holds_any()
    return bool(is_due and _has_put_term_off.pop(os.getpid(), False))


def after_release() -> None:
    if not _takes_exit():
        return
    pid, signal = os.getpid(), _lazy.signal
    heard = _heard[pid] = []
    try:
        # The main thread misses a signal that comes just before it begins to sleep.
        for _ in range(_MOST_OWN_TERMS):
            os.kill(pid, signal.SIGTERM)
            if not _is_ours(signal.getsignal(signal.SIGTERM)):
                break
            time.sleep(_OWN_TERM_PATIENCE)
            if heard:
                break
    finally:
        del _heard[pid]


def before_claim() -> None:
    """A child of `multiprocessing` ends by `os._exit`, which runs no exit hook."""
    util = sys.modules.get("multiprocessing.util")
    if util and os.getpid() not in _prepared and util.process.parent_process():
        _prepared.add(os.getpid())
        util.Finalize(None, _release_at_exit, exitpriority=0)


def _release_at_exit() -> None:
    # Other threads may still be at work, so the release has to be the very last thing.
    def release_and_exit(status: int) -> NoReturn:
        _native.end_all()
        real_exit(status)

    real_exit, os._exit = os._exit, release_and_exit
