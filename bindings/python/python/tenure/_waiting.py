"""Waits for the native module, on a thread, in a greenlet or on asyncio's event loop."""

from __future__ import annotations

import _thread
import os
import select
import sys
from time import monotonic

from . import _lazy, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future
    from collections.abc import Callable, Coroutine, Generator
    from typing import Any, NoReturn, TypeVar
    from weakref import WeakValueDictionary

    _Result = TypeVar("_Result")

# A signal that another thread receives does not interrupt a wait, and a wait's timer
# stands still while the machine sleeps. So no single wait is longer than this.
LONGEST = 0.25
# Most answers come sooner than this, and so need no descriptor.
_SOON = 0.005


class MustBeAwaited:
    """A coroutine that refuses to be a condition, where a plain one would be true."""

    def __init__(self, coroutine: Coroutine[Any, Any, object]) -> None:
        self._coroutine = coroutine

    def __bool__(self) -> NoReturn:
        self.close()
        raise TypeError("acquire_async() holds no role until you await it")

    def __getattr__(self, name: str) -> object:
        # Event loops and debuggers look at a coroutine's name and state.
        return getattr(self._coroutine, name)

    def __await__(self) -> Generator[Any, None, object]:
        return self._coroutine.__await__()

    def send(self, value: object) -> object:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> object:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()


def running_loop() -> AbstractEventLoop | None:
    """The event loop that this thread is running. It does not import asyncio."""
    try:
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
    except (KeyError, AttributeError, RuntimeError):
        return None
    return loop


def is_green() -> bool:
    """Whether gevent or eventlet has made this thread one of many greenlets."""
    return not isinstance(select.select, type(len))


def is_main_thread() -> bool:
    threading = sys.modules.get("threading")
    return not threading or threading.main_thread().ident == _thread.get_ident()


def wait(signal: _native.Signal, limit: float = LONGEST) -> bool:
    """Returns when the signal is raised or after a while, and says whether it is."""
    limit = min(limit, LONGEST)
    if not is_green():
        # Only `poll` lets the handlers of signals run, and only the main thread has those.
        first = min(limit, _SOON) if is_main_thread() else limit
        if (is_raised := signal.wait(first)) or first == limit:
            return is_raised
        limit -= first
    bell = _native.Bell()
    signal.ring(bell, 0)
    if hasattr(select, "poll"):
        poller = select.poll()
        poller.register(bell.fileno(), select.POLLIN)
        poller.poll(limit * 1000)
    else:
        # eventlet takes `poll` away.
        select.select([bell.fileno()], [], [], limit)
    return signal.wait(0)


def wait_for(signal: _native.Signal, seconds: float) -> None:
    deadline = monotonic() + seconds
    while (left := deadline - monotonic()) > 0 and not wait(signal, left):
        pass


def now(call: _native.Call, *, may_last: bool = False) -> Any:
    """Makes a call. One that `may_last` can be interrupted, and goes on behind."""
    if may_last or is_green():
        signal = call.start()
        while not wait(signal):
            pass
    return call.result()


class _Listener:
    """Hears the signals of all the tasks of one event loop, through one descriptor."""

    def __init__(self, loop: AbstractEventLoop) -> None:
        self._loop, self._bell = loop, _native.Bell()
        self._callbacks: dict[int, Callable[[], object]] = {}
        self._count = 0

    def add(
        self, signal: _native.Signal, callback: Callable[[], object]
    ) -> Callable[[], None]:
        if not self._callbacks:
            self._loop.add_reader(self._bell.fileno(), self._hear)
        number = self._count = self._count + 1
        self._callbacks[number] = callback
        signal.ring(self._bell, number)
        return lambda: self._remove(number)

    def _remove(self, number: int) -> None:
        was_last = self._callbacks.pop(number, None) and not self._callbacks
        if was_last and not self._loop.is_closed():
            self._loop.remove_reader(self._bell.fileno())

    def _hear(self) -> None:
        for number in self._bell.take():
            if callback := self._callbacks.get(number):
                self._loop.call_soon(callback)


# Each lasts while its loop reads it. A forked child makes its own.
_listeners: WeakValueDictionary[tuple[int, int], _Listener] | None = None


def call_when(
    loop: AbstractEventLoop, signal: _native.Signal, callback: Callable[[], object]
) -> Callable[[], None]:
    """Has the loop call back once the signal is raised. Call the result in any case."""
    global _listeners
    if _listeners is None:
        _listeners = _lazy.weakref.WeakValueDictionary()
    key = (os.getpid(), id(loop))
    listener = _listeners[key] = _listeners.get(key) or _Listener(loop)
    return listener.add(signal, callback)


async def wait_async(signal: _native.Signal, limit: float | None = None) -> None:
    import asyncio

    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    forget = call_when(loop, signal, woken.set)
    timer = None if limit is None else loop.call_later(limit, woken.set)
    try:
        await woken.wait()
    finally:
        forget()
        if timer:
            timer.cancel()


async def later(call: _native.Call) -> Any:
    """Makes a call on one of the store's workers. After a cancellation it goes on."""
    await wait_async(call.start())
    return call.result()


async def despite_cancellation(
    signal: _native.Signal, limit: float | None = None
) -> BaseException | None:
    """Waits for the signal, and gives the cancellation that has come meanwhile."""
    from asyncio import CancelledError

    cancellation, deadline = None, monotonic() + (limit or float("inf"))
    # Some frameworks cancel again at each turn of the loop, so no wait need ever end by itself.
    while not signal.wait(0) and (left := deadline - monotonic()) > 0:
        try:
            await wait_async(signal, limit and left)
        except CancelledError as error:
            cancellation = error
    return cancellation


async def to_its_end(call: _native.Call, result: Callable[[], object]) -> None:
    """As `later`, but a cancellation waits for the call, so that no effect comes later."""
    cancellation = await despite_cancellation(call.start())
    try:
        result()
    except Exception as error:
        if cancellation:
            raise cancellation from error
        raise
    if cancellation:
        raise cancellation


def start_thread(work: Callable[[], object]) -> None:
    """Starts a daemon thread that takes none of the program's signals."""
    signal = _lazy.signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        _thread.start_new_thread(work, ())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def on_thread(call: Callable[[], _Result]) -> Future[_Result]:
    """Starts blocking Python code. It takes no thread of the loop's pool, which may be full."""
    import asyncio
    import concurrent.futures

    outcome: concurrent.futures.Future[_Result] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # noqa: BLE001
            outcome.set_exception(error)

    start_thread(run)
    return asyncio.wrap_future(outcome)
