"""How the process ends: at TERM, and as a child of `multiprocessing`."""

from __future__ import annotations

import os
import sys

from . import _native
from ._errors import TERMINATED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import NoReturn

# The processes that have put a TERM off, and those that release before `os._exit`.
_terminating: set[int] = set()
_prepared: set[int] = set()


def stop_on_term() -> None:
    """Makes TERM an orderly stop. Call it once, on the main thread.

    Each lease is then asked to stop, and each claim raises `SystemExit`. Once the last
    lease is released, or at a second TERM, the main thread raises `SystemExit` too. If
    the program has a handler for TERM already, that is called in place of this last step.
    """
    import signal

    earlier = signal.getsignal(signal.SIGTERM)
    if getattr(earlier, "__module__", None) == __name__:
        return

    def stop(number: int, frame: FrameType | None) -> None:
        is_first = _native.stop_all()
        if callable(earlier):
            earlier(number, frame)
        elif is_first and _native.holds_any():
            _terminating.add(os.getpid())
        else:
            _terminating.clear()
            raise SystemExit(TERMINATED)

    signal.signal(signal.SIGTERM, stop)


def after_release() -> None:
    if _terminating and os.getpid() in _terminating and not _native.holds_any():
        import signal

        _terminating.clear()
        os.kill(os.getpid(), signal.SIGTERM)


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
