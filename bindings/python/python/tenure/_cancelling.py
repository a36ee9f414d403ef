"""Cancels a task whose role is lost, and turns that cancellation into `Lost`."""

from __future__ import annotations

import sys
import time

from ._errors import Lost
from ._waiting import LONGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Task

    from ._lease import Lease

# How long a process that was frozen waits for one pulse, before it gives its roles up.
_GRACE = 0.25


class Canceller:
    """Watches the lease of one block, on the event loop of the block's task."""

    # All of a process's leases thaw together, so they share one grace.
    _grace_began = float("-inf")

    def __init__(self, lease: Lease, task: Task[object]) -> None:
        self._lease, self._task = lease, task
        self._loss: Lost | None = None
        self._is_over = False
        self._earlier_cancellations = _cancellations(task)
        self._look_again(lease.remaining)

    def end(self, raised: BaseException | None) -> Lost | None:
        """Takes the cancellation back, and gives what the block raises in its place."""
        from asyncio import CancelledError

        self._is_over = True
        self._timer.cancel()
        if not self._loss:
            return None
        _CANCELLING.discard(self)
        if sys.version_info >= (3, 11):
            self._task.uncancel()
        if isinstance(raised, (CancelledError, GeneratorExit)):
            # Whoever else has cancelled the task must see that cancellation arrive.
            is_ours = _cancellations(self._task) <= self._earlier_cancellations
            return self._loss if is_ours else None
        return self._loss if raised is None else None

    def _look_again(self, remaining: float) -> None:
        loop, is_due = self._task.get_loop(), remaining <= LONGEST
        self._timer = loop.call_later(min(remaining, LONGEST), self._look, is_due)

    def _look(self, is_deadline_due: bool) -> None:
        lease = self._lease._lease
        if not is_deadline_due and not lease.remaining():
            self._await_pulse()
        remaining = lease.remaining()
        if self._is_over or not lease.is_unreleased():
            return
        if remaining:
            return self._look_again(remaining)
        # A holder that is cut off never hears of its successor, so the deadline decides.
        role = self._lease.role
        overdue = "the store did not confirm it before its deadline"
        words = lease.loss() or f"the tenure of role '{role}' is over: {overdue}"
        self._loss = Lost(words)
        self._loss.role = role
        _CANCELLING.add(self)
        self._task.cancel(words)

    def _await_pulse(self) -> None:
        """Blocks the loop, so that the task does no work while its role is in doubt."""
        lease = self._lease._lease
        if time.monotonic() > Canceller._grace_began + 4 * _GRACE:
            Canceller._grace_began = time.monotonic()
        while time.monotonic() < Canceller._grace_began + _GRACE:
            if lease.remaining() or lease.loss() or not lease.is_unreleased():
                return
            time.sleep(0.002)


# Those that have cancelled their task, and whose block has not ended yet.
_CANCELLING: set[Canceller] = set()


def _cancellations(task: Task[object]) -> int:
    if sys.version_info >= (3, 11):
        return task.cancelling()
    # Python 3.10 does not count them, so only our own are known.
    return sum(it._task is task for it in _CANCELLING.copy())
