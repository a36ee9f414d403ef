"""What becomes of a task whose role is lost."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

import tenure
from support import COMMAND, PATIENCE, Processes, outcomes

_Work = Callable[[], Awaitable[None]]


def claim(role: str = "job") -> tenure.Claim:
    return tenure.claim(role, ttl=600, pulse=0.02, once="key")


@pytest.fixture
def lose(store: Path) -> _Work:
    async def work() -> None:
        for role in ["job", "other"]:
            (store / f".authority-lease-{role}").unlink(missing_ok=True)
        await asyncio.sleep(PATIENCE)
        pytest.fail("it worked on")

    return work


async def in_an_async_block(work: _Work) -> None:
    async with claim():
        await work()


async def in_a_plain_block(work: _Work) -> None:
    with claim():
        await work()


async def in_a_decorated_function(work: _Work) -> None:
    await claim()(work)()


async def in_a_wrapped_block(work: _Work) -> None:
    @asynccontextmanager
    async def wrapped() -> AsyncIterator[None]:
        async with claim():
            yield

    async with wrapped():
        await work()


async def in_a_task_that_the_block_awaits(work: _Work) -> None:
    async with claim():
        await asyncio.gather(work())


async def in_a_block_that_ignores_it(work: _Work) -> None:
    async with claim():
        with suppress(asyncio.CancelledError):
            await work()


async def in_a_block_that_is_entered_twice(work: _Work) -> None:
    async with (same := claim()):
        with suppress(tenure.Lost):
            async with same:
                await work()
        pytest.fail("it worked on")


async def in_two_blocks_that_are_both_lost(work: _Work) -> None:
    async with claim():
        with suppress(tenure.Lost):
            async with claim("other"):
                try:
                    await work()
                finally:
                    await asyncio.sleep(PATIENCE)
        pytest.fail("it worked on")


@pytest.mark.parametrize(
    "hold",
    [
        in_an_async_block,
        in_a_plain_block,
        in_a_decorated_function,
        in_a_wrapped_block,
        in_a_task_that_the_block_awaits,
        in_a_block_that_ignores_it,
        in_a_block_that_is_entered_twice,
        in_two_blocks_that_are_both_lost,
    ],
)
def test_the_task_is_cancelled_and_its_block_raises_lost(
    hold: Callable[[_Work], Awaitable[None]], lose: _Work
) -> None:
    async def main() -> None:
        with pytest.raises(tenure.Lost) as lost:
            await hold(lose)
        assert lost.value.role == "job"
        task = asyncio.current_task()
        assert task and getattr(task, "cancelling", int)() == 0
        await asyncio.sleep(0)

    asyncio.run(main())
    assert "succeeded" not in outcomes()


def test_an_error_of_the_cleanup_is_not_replaced(lose: _Work) -> None:
    async def work() -> None:
        try:
            await lose()
        finally:
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(in_an_async_block(work))


if sys.version_info >= (3, 11):

    def test_a_timeout_that_coincides_with_the_loss_arrives(lose: _Work) -> None:
        async def main() -> None:
            async with asyncio.timeout(None) as timeout, claim():
                try:
                    await lose()
                finally:
                    timeout.reschedule(0)
                    await asyncio.sleep(PATIENCE)

        with pytest.raises(TimeoutError):
            asyncio.run(main())

    def test_the_loss_passes_through_a_timeout_and_a_task_group(lose: _Work) -> None:
        async def main() -> None:
            with pytest.raises(tenure.Lost):
                async with claim(), asyncio.timeout(600), asyncio.TaskGroup() as group:
                    child = group.create_task(asyncio.sleep(PATIENCE))
                    await lose()
            assert child.cancelled()
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await asyncio.sleep(PATIENCE)

        asyncio.run(main())


def test_neither_a_stop_nor_a_release_cancels_the_task(processes: Processes) -> None:
    async def main() -> None:
        async with claim() as lease:
            processes.start(COMMAND, "stop", "job")
            assert await lease.wait_async(PATIENCE)
            await asyncio.sleep(0.3)
            await lease.release_async()
            await asyncio.sleep(0.3)

    asyncio.run(main())
    assert outcomes() == ["released"]


def test_a_task_that_was_replaced_while_frozen_takes_no_further_step(
    processes: Processes,
) -> None:
    holder = processes.python("""
        async def main():
            async with tenure.claim("job", ttl=2):
                asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGSTOP)
                print("holding")
                await asyncio.sleep(1)
                print("worked on")
        try:
            asyncio.run(main())
        except tenure.Lost:
            print("lost")
    """)
    assert holder.read() == "holding"
    with tenure.claim("job", wait=PATIENCE):
        holder.signal(signal.SIGCONT)
        assert holder.read() == "lost"
