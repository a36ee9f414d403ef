"""Modules that a plain claim does not need, and that are imported at their first use.

A child that is forked while another thread imports a module hangs when it needs that
module. So a fork waits for these imports.
"""

import _thread
import os
import sys

__all__ = [
    "abc",
    "datetime",
    "functools",
    "inspect",
    "json",
    "records",
    "signal",
    "typing",
    "weakref",
]

_FULL_NAMES = {"abc": "collections.abc", "records": f"{__package__}._records"}
# eventlet complains of an RLock that is older than its patches.
_importing = _thread.allocate_lock()
_importer: int | None = None

# With hooks in Python, a signal's handler could raise in them, and leave the lock held.
os.register_at_fork(
    before=_importing.acquire,
    after_in_parent=_importing.release,
    after_in_child=_importing.release,
)


def _import(name: str) -> object:
    global _importer
    thread = _thread.get_ident()
    if _importer == thread:
        # A signal's handler has interrupted an import.
        __import__(name)
    else:
        with _importing:
            try:
                _importer = thread
                __import__(name)
            finally:
                _importer = None
    return sys.modules[name]


TYPE_CHECKING = False
if TYPE_CHECKING:
    import datetime
    import functools
    import inspect
    import json
    import signal
    import typing
    import weakref
    from collections import abc

    from . import _records as records
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, _import(_FULL_NAMES.get(name, name)))
