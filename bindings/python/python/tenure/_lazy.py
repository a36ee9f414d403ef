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
_importing = _thread.RLock()

# eventlet puts another lock in its place, so each hook looks the name up.
os.register_at_fork(
    before=lambda: _importing.acquire(),
    after_in_parent=lambda: _importing.release(),
    after_in_child=lambda: _importing.release(),
)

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
        full_name = _FULL_NAMES.get(name, name)
        with _importing:
            __import__(full_name)
        return globals().setdefault(name, sys.modules[full_name])
