"""Cancels a task whose role is lost, and turns that cancellation into `Lost`."""

from __future__ import annotations

import sys
import time

from ._errors import Lost
from ._waiting import call_when, running_loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Task

    from ._lease import Lease


class Canceller:
    """Watches the lease of one block, on the event loop of the block's task."""

    def __init__(self, lease: Lease, task: Task[object]) -> None:
        self._lease, self._task = lease, task
        self._loss: Lost | None = None
        self._is_over = False
        self._earlier_cancellations = _cancellations(task)
        lease._lease.cannot_pause()
        self._changes = lease._lease.changes()
        self._look_again()

    def end(self, raised: BaseException | None) -> Lost | None:
        """Takes the cancellation back, and gives what the block raises in its place."""
        from asyncio import CancelledError

        self._is_over = True
        # On another thread, the loop's next look does that.
        if running_loop() is self._task.get_loop():
            self._stop_looking()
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

    def _look_again(self) -> None:
        loop = self._task.get_loop()
        self._timer = loop.call_later(self._lease.remaining, self._look)
        self._forget = call_when(loop, self._changes, self._look)

    def _stop_looking(self) -> None:
        self._timer.cancel()
        self._forget()

    def _look(self) -> None:
        lease = self._lease._lease
        self._stop_looking()
        self._changes.reset()
        while not (words := lease.loss()):
            if self._is_over or not lease.is_unreleased():
                return
            if lease.remaining():
                return self._look_again()
            # The loop is blocked, so that the task does no work while its role is in doubt.
            time.sleep(0.002)
        if not self._is_over and not self._loss:
            self._loss = Lost(words, role=self._lease.role)
            _CANCELLING.add(self)
            self._task.cancel(words)


# Those that have cancelled their task, and whose block has not ended yet.
_CANCELLING: set[Canceller] = set()


def _cancellations(task: Task[object]) -> int:
    if sys.version_info >= (3, 11):
        return task.cancelling()
    # Python 3.10 does not count them, so only our own are known.
    return sum(it._task is task for it in _CANCELLING.copy())
