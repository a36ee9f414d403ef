"""Waits for the native module, on a thread or on asyncio's event loop."""

from __future__ import annotations

import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future
    from collections.abc import Callable, Coroutine, Generator
    from typing import Any, NoReturn, TypeVar

    _Result = TypeVar("_Result")

# A signal that another thread receives does not interrupt a wait, and a wait's timer
# stands still while the machine sleeps. So no single wait is longer than this.
LONGEST = 0.25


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


def readable(descriptor: int, limit: float = LONGEST) -> None:
    """Returns when there is something to read, or after a while."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    poller.poll(min(limit, LONGEST) * 1000)


async def readable_async(descriptor: int, limit: float = LONGEST) -> None:
    import asyncio

    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, woken.set)
    timer = loop.call_later(min(limit, LONGEST), woken.set)
    try:
        await woken.wait()
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)


def on_thread(call: Callable[[], _Result]) -> Future[_Result]:
    """Starts a blocking call. It takes no thread of the loop's pool, which may be full."""
    import asyncio
    import concurrent.futures
    import threading

    outcome: concurrent.futures.Future[_Result] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # noqa: BLE001
            outcome.set_exception(error)

    threading.Thread(target=run, name="tenure", daemon=True).start()
    return asyncio.wrap_future(outcome)


async def to_its_end(call: Callable[[], _Result]) -> _Result:
    """The same, but a cancellation waits for the call, so that no effect comes later."""
    import asyncio

    running, cancellation = on_thread(call), None
    while not running.done():
        try:
            await asyncio.wait([running])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from running.exception()
    return running.result()
