"""filelock's SoftFileLease, as the benchmark drives it: `hold`, `pulse` or `cycle`, and a path."""

import sys
from collections.abc import Callable
from operator import attrgetter
from statistics import median
from time import perf_counter

from filelock import SoftFileLease


def seconds_each(work: Callable[[], object], batch: int) -> float:
    def one_batch() -> float:
        began = perf_counter()
        for _ in range(batch):
            work()
        return (perf_counter() - began) / batch

    return median(one_batch() for _ in range(21))


def main(mode: str, path: str) -> None:
    lease = SoftFileLease(path, lease_duration=2 if mode == "hold" else 600)

    def cycle() -> None:
        lease.acquire()
        lease.release()

    if mode == "cycle":
        print(seconds_each(cycle, 20))
        return
    with lease:
        if mode == "pulse":
            # No public call makes one refresh, so take the step from the heartbeat's own loop.
            refresh = attrgetter("_claim.heartbeat.thread._target.__self__._refresh")
            print(seconds_each(refresh(lease), 1000))
        else:
            print(flush=True)
            sys.stdin.readline()


main(sys.argv[1], sys.argv[2])
