"""One live process per role, across processes, containers and machines.

with tenure.claim("backup", store="/srv/data", ttl=30, wait=True) as lease:
    lease.write("/srv/data/state", b"done")
"""

from ._claim import Claim, claim
from ._errors import (
    AlreadyDone,
    Denied,
    Error,
    FileError,
    Held,
    Invalid,
    Lost,
    Unjudgeable,
    Unsupported,
    Unverified,
)
from ._lease import Fence, Lease, inherited
from ._native import VERSION
from ._queries import forget, history, status, statuses
from ._scopes import current

__version__: str = VERSION

# Type checkers take this for true. It spares every program the import of `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._records import Holder, Leftovers, Pause, Requester, Standby, Status, Tenure
else:

    def __getattr__(name: str) -> object:
        # The records need `dataclasses`, which takes longer to import than all the rest.
        if name not in __all__:
            raise AttributeError(f"module 'tenure' has no attribute {name!r}")
        from . import _records

        return getattr(_records, name)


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
    "Tenure",
    "Unjudgeable",
    "Unsupported",
    "Unverified",
    "__version__",
    "claim",
    "current",
    "forget",
    "history",
    "inherited",
    "status",
    "statuses",
]
