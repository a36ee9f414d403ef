"""Holds a lock until its input ends: `tenure` or `filelock`, and a directory.

Each has its default settings, and imports only its own package.
"""

import sys
from contextlib import AbstractContextManager


def lock(package: str, directory: str) -> AbstractContextManager[object, bool | None]:
    if package == "tenure":
        import tenure

        return tenure.claim("python", store=directory, wait=True)
    import filelock

    return filelock.FileLock(f"{directory}/filelock")


with lock(sys.argv[1], sys.argv[2]):
    print(flush=True)
    sys.stdin.readline()
