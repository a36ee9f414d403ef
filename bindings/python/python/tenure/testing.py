"""For tests of your own code.

with tenure.testing.store(), tenure.claim("api") as lease:
    tenure.testing.ask_to_stop(lease)
    assert lease.should_stop
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._lease import Lease

__all__ = ["ask_to_stop", "lose", "store"]


@contextmanager
def store() -> Iterator[Path]:
    """Makes a new directory the default store, and removes it after the block."""
    earlier = os.environ.get("TENURE_STORE")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TENURE_STORE"] = directory
        try:
            yield Path(directory)
        finally:
            os.environ.pop("TENURE_STORE", None)
            if earlier is not None:
                os.environ["TENURE_STORE"] = earlier


def lose(lease: Lease) -> None:
    """Makes the lease lost, as after a takeover. The role is free once it is released."""
    lease._fence.lose()


def ask_to_stop(lease: Lease) -> None:
    """Asks the holder to step down, as `tenure stop` does, and returns at once."""
    lease._fence.ask_to_stop()
