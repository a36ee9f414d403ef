import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tenure
from support import COMMAND, PATIENCE, Processes, await_standbys, eventually, outcomes


async def hold_for_ever() -> None:
    async with tenure.claim("job", wait=True):
        await asyncio.Event().wait()


async def cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_tasks_take_turns_although_the_loops_pool_is_full(store: Path) -> None:
    counter, claim = store / "counter", tenure.claim("job", wait=True)

    async def count() -> None:
        async with claim as lease:
            seen = counter.read_text()
            await lease.check_async()
            await lease.write_async(counter, seen + "x")

    async def main() -> None:
        loop, over = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        blocker = loop.run_in_executor(None, over.wait, PATIENCE)
        await asyncio.gather(*(count() for _ in range(10)))
        over.set()
        assert await blocker

    counter.touch()
    asyncio.run(main())
    assert counter.read_text() == "x" * 10


def test_a_cancelled_wait_has_left_the_queue() -> None:
    async def main() -> None:
        async with tenure.claim("job"):
            standby = asyncio.create_task(hold_for_ever())
            await asyncio.to_thread(await_standbys, 1)
            await cancel(standby)
            assert not tenure.status("job").standbys
        await (await tenure.claim("job").acquire_async()).release_async()

    asyncio.run(main())
    assert outcomes() == ["released", "succeeded"]


def test_a_role_that_is_won_as_the_wait_is_cancelled_is_given_back() -> None:
    async def main() -> None:
        with tenure.claim("job"):
            standby = asyncio.create_task(hold_for_ever())
            await asyncio.to_thread(await_standbys, 1)
        # This blocks the loop, so that the task cannot learn that it has won.
        eventually(lambda: tenure.status("job").holder)
        await cancel(standby)
        assert tenure.status("job").state == "free"

    asyncio.run(main())
    assert outcomes() == ["succeeded"]


def test_nothing_is_held_after_cancellations_at_any_point(store: Path) -> None:
    async def work() -> None:
        async with tenure.claim("job", wait=True) as lease:
            await lease.write_async(store / "state", b"")

    async def is_cut_short(turns: int) -> bool:
        task = asyncio.create_task(work())
        for _ in range(turns):
            await asyncio.wait([task], timeout=0.0005)
        while not task.done():
            task.cancel()
            await asyncio.sleep(0)
        status = tenure.status("job")
        assert (status.state, status.standbys) == ("free", ())
        return task.cancelled()

    async def main() -> int:
        turns = 0
        while await is_cut_short(turns):
            turns += 1
        return turns

    assert all(asyncio.run(main()) > 1 for _ in range(5))


def test_a_task_that_is_cancelled_in_its_block_has_stopped() -> None:
    async def work() -> None:
        async with tenure.claim("job") as lease:
            holding.set()
            await lease.wait_async()

    async def main() -> None:
        task = asyncio.create_task(work())
        await holding.wait()
        await cancel(task)

    holding = asyncio.Event()
    asyncio.run(main())
    assert outcomes() == ["stopped"]


def test_a_task_hears_a_request_to_stop(processes: Processes) -> None:
    async def main() -> None:
        async with tenure.claim("job", once="key") as lease:
            assert not await lease.wait_async(0.01)
            processes.start(COMMAND, "stop", "job")
            assert await lease.wait_async(PATIENCE)
            await lease.succeeded_async()

    asyncio.run(main())
    assert outcomes() == ["succeeded"]
