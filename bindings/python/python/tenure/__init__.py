"""One live process per role, across processes, containers and machines.

with tenure.claim("backup", store="/srv/data", ttl=30, wait=True) as lease:
    lease.write("/srv/data/state", b"done")
"""

from . import _lazy
from ._claim import Claim, claim
from ._errors import (
    AlreadyDone,
    Denied,
    Error,
    FileError,
    Held,
    Invalid,
    Lost,
    Uncommitted,
    Unjudgeable,
    Unsupported,
    Unverified,
)
from ._lease import Fence, Lease, inherited
from ._native import VERSION
from ._process import stop_on_term
from ._queries import (
    forget,
    forget_async,
    history,
    history_async,
    pause,
    pause_async,
    prune,
    prune_async,
    resume,
    resume_async,
    status,
    status_async,
    statuses,
    statuses_async,
    stop,
    stop_async,
)
from ._scopes import current
from ._watch import Watch, watch

__version__: str = VERSION

# Type checkers take this for true. It spares every program the import of `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._records import (
        Holder,
        Leftovers,
        Pause,
        Requester,
        Standby,
        Status,
        Stopped,
        Tenure,
    )
else:

    def __getattr__(name: str) -> object:
        # The records need `dataclasses`, which takes longer to import than all the rest.
        if name not in __all__:
            raise AttributeError(f"module 'tenure' has no attribute {name!r}")
        return getattr(_lazy.records, name)


__all__ = [
    "AlreadyDone",
    "Claim",
    "Denied",
    "Error",
    "Fence",
    "FileError",
    "Held",
    "Holder",
    "Invalid",
    "Lease",
    "Leftovers",
    "Lost",
    "Pause",
    "Requester",
    "Standby",
    "Status",
    "Stopped",
    "Tenure",
    "Uncommitted",
    "Unjudgeable",
    "Unsupported",
    "Unverified",
    "Watch",
    "__version__",
    "claim",
    "current",
    "forget",
    "forget_async",
    "history",
    "history_async",
    "inherited",
    "pause",
    "pause_async",
    "prune",
    "prune_async",
    "resume",
    "resume_async",
    "status",
    "status_async",
    "statuses",
    "statuses_async",
    "stop",
    "stop_async",
    "stop_on_term",
    "watch",
]
