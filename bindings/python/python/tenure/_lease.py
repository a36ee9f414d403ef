"""A tenure, as its holder and the holder's children see it."""

from __future__ import annotations

from time import monotonic

from . import _arguments, _logging, _native, _process, _waiting
from ._errors import Error, Lost

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from datetime import timedelta
    from os import PathLike
    from typing import Literal

    _Ending = Literal["succeeded", "failed", "stopped"]


class Fence:
    """Lets work take effect only while its tenure is current. Any thread may use it."""

    def __init__(self, fence: _native.Fence) -> None:
        self._fence = fence

    def __repr__(self) -> str:
        return f"<tenure.{type(self).__name__} {self.role!r}, epoch {self.epoch}>"

    @property
    def role(self) -> str:
        """The role's name, in lower case."""
        return self._fence.role

    @property
    def epoch(self) -> int:
        """A number above that of every earlier tenure of the role and slot."""
        return self._fence.epoch

    @property
    def token(self) -> str:
        """The random name of this tenure."""
        return self._fence.token

    @property
    def slot(self) -> int:
        """Which of the role's slots this is, from 0."""
        return self._fence.slot

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables with which a child process joins this tenure."""
        return dict(self._fence.variables)

    @property
    def key(self) -> str | None:
        """The key of `once` or `once_per` that the role was claimed with."""
        return self._fence.key

    def success_sql(self, placeholder: str = "%s") -> tuple[str, tuple[str, ...]]:
        """A statement for PostgreSQL and its arguments, for `cursor.execute(*...)`.

        It fences the transaction, and marks the key as done in the same commit. A `{}`
        in the placeholder is the argument's number, so asyncpg takes `"${}"`.
        """
        statement, arguments = self._fence.success_sql()
        marks = ", ".join(
            _arguments.text("placeholder", placeholder).format(it) for it in (1, 2, 3)
        )
        return f"{statement.rpartition('(')[0]}({marks})", tuple(arguments)

    def check(self) -> None:
        """Asks the store whether the tenure is current.

        Raises `Lost` if it is over, and `Unverified` if that cannot be told for now.
        """
        _waiting.now(self._fence.check())

    def write(
        self, path: str | PathLike[str], data: bytes | bytearray | memoryview | str
    ) -> None:
        """Replaces a file, whole and durably, only if the tenure is current just then.

        The store must be a directory on the same mount. A str is written as UTF-8.
        """
        _waiting.now(self._write(path, data))

    async def check_async(self) -> None:
        """As `check`, without blocking the event loop."""
        await _waiting.later(self._fence.check())

    async def write_async(
        self, path: str | PathLike[str], data: bytes | bytearray | memoryview | str
    ) -> None:
        """As `write`. A cancellation takes effect when the write has ended."""
        call = self._write(path, data)
        await _waiting.to_its_end(call, call.result)

    def _write(self, path: object, data: object) -> _native.Call:
        return self._fence.write(
            _arguments.path("path", path), _arguments.content(data)
        )


def inherited() -> Fence:
    """Joins the tenure of the `tenure run` that started this program.

    Raises `Invalid` if there is none, and `Lost` if it is over.
    """
    return Fence(_native.inherited())


class Lease(Fence):
    """A held role. A native thread pulses it, whatever the Python code is doing."""

    def __init__(self, lease: _native.Lease, slots: int) -> None:
        self._lease, self._slots = lease, slots
        self._was_told_to_stop = False
        super().__init__(lease.fence)
        lease.keep()
        _logging.follow_leases()

    @property
    def previous(self) -> str | None:
        """How the last work in this slot ended, as in the history, if there was any."""
        return self._fence.previous

    @property
    def others(self) -> dict[str, tuple[str, int]]:
        """The token and the epoch for each of `with_roles`."""
        return {role: (token, epoch) for role, token, epoch in self._fence.others}

    @property
    def remaining(self) -> float:
        """The seconds for which work may go on, if no further pulse gets through."""
        return self._lease.remaining()

    @property
    def asked_to_stop(self) -> bool:
        """Whether `tenure stop` has asked this holder to step down."""
        return self._tell(self._lease.asked_to_stop())

    @property
    def should_stop(self) -> bool:
        """Whether the role is lost, may be lost by now, or is asked for."""
        return self._tell(self.asked_to_stop or not self.remaining)

    def wait(self, timeout: float | timedelta | None = None) -> bool:
        """Sleeps until `should_stop` is true or the timeout passes, and returns it."""
        for changes, limit in self._waits(timeout):
            _waiting.wait(changes, limit)
        return self.should_stop

    async def wait_async(self, timeout: float | timedelta | None = None) -> bool:
        """As `wait`, without blocking the event loop."""
        for changes, limit in self._waits(timeout):
            await _waiting.wait_async(changes, limit)
        return self.should_stop

    def succeeded(self) -> None:
        """Records that the work is done, so that its `once` key does not run again."""
        _waiting.now(self._lease.succeeded())

    async def succeeded_async(self) -> None:
        """As `succeeded`, without blocking the event loop."""
        call = self._lease.succeeded()
        await _waiting.to_its_end(call, call.result)

    def release(self) -> None:
        """Gives the role up. Call it after a loss too. A second call does nothing."""
        Release(self, None).now()

    async def release_async(self) -> None:
        """As `release`, without blocking the event loop."""
        await Release(self, None).later()

    def _tell(self, to_stop: bool) -> bool:
        self._was_told_to_stop |= to_stop
        return to_stop

    def _waits(
        self, timeout: float | timedelta | None
    ) -> Iterator[tuple[_native.Signal, float]]:
        limit = _arguments.FOR_EVER if timeout is None else timeout
        deadline = monotonic() + _arguments.seconds("timeout", limit)
        changes = self._lease.changes()
        while True:
            changes.reset()
            left = min(deadline - monotonic(), self.remaining)
            if self.should_stop or deadline <= monotonic():
                return
            yield changes, max(left, 0)


class Release:
    """The end of a lease, which a thread or a task carries out.

    After a block, it records how that has ended. `loss` is what the block is to raise,
    because its task was cancelled for it.
    """

    def __init__(
        self,
        lease: Lease,
        ending: _Ending | None,
        raised: BaseException | None = None,
        loss: Lost | None = None,
    ) -> None:
        lease._tell(loss is not None)
        self._call = lease._lease.finish(ending, lease._was_told_to_stop)
        self._raised, self._loss = raised, loss

    def now(self) -> None:
        self._conclude(lambda: _waiting.now(self._call))

    def start(self) -> _native.Signal:
        """Leaves it to a worker, for a block whose own code has long gone on."""
        return self._call.start()

    async def later(self) -> None:
        call = self._call
        await _waiting.to_its_end(call, lambda: self._conclude(call.result))

    def _conclude(self, release: Callable[[], object]) -> None:
        raised = self._raised
        try:
            release()
        except Error as error:
            if self._loss:
                raise self._loss from raised
            # The block's own error, or its cancellation, must not be replaced.
            if raised is None or _is_clean_exit(raised):
                raise
            if not isinstance(raised, type(error)):
                notes = vars(raised).setdefault("__notes__", [])
                notes.append(f"When the role was to be released: {error}")
        finally:
            _logging.flush()
            _process.after_release()
        if self._loss:
            raise self._loss from raised


def ending_of(raised: BaseException | None) -> _Ending:
    """What a block says of its own work, by how it ends."""
    if raised is None:
        return "succeeded"
    is_error = isinstance(raised, (Exception, SystemExit))
    return "failed" if is_error and not _is_clean_exit(raised) else "stopped"


def _is_clean_exit(raised: BaseException) -> bool:
    return isinstance(raised, SystemExit) and raised.code in (0, None)
