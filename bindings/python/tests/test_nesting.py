"""Waits for a role that this same process holds."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import pytest

import tenure
from support import PATIENCE, Processes, await_standbys, eventually, outcomes


def waiting(slots: int = 1, store: Path | None = None) -> tenure.Claim:
    return tenure.claim("Job", wait=PATIENCE, slots=slots, store=store)


@contextmanager
def refused_at_once(advice: str = "inside the block") -> Iterator[None]:
    began = time.monotonic()
    with pytest.raises(tenure.Held, match=advice):
        yield
    assert time.monotonic() < began + PATIENCE, "the wait ran out"


def holding(claim: tenure.Claim) -> Iterator[tenure.Lease]:
    with claim as lease:
        yield lease


def in_a_block() -> None:
    with waiting(), refused_at_once():
        waiting().acquire()


def in_a_decorated_function() -> None:
    with refused_at_once():
        waiting()(waiting()(print))()


def in_a_wrapped_block() -> None:
    with contextmanager(holding)(waiting()), refused_at_once():
        waiting().acquire()


def in_an_exit_stack() -> None:
    with ExitStack() as stack, refused_at_once():
        stack.enter_context(waiting())
        stack.enter_context(waiting())


def in_a_block_of_the_same_claim() -> None:
    claim = tenure.claim("job", wait=True)
    with claim, refused_at_once():
        claim.acquire()


def in_an_async_block() -> None:
    @asynccontextmanager
    async def wrapped() -> AsyncIterator[None]:
        async with waiting():
            yield

    async def main() -> None:
        async with wrapped():
            with refused_at_once():
                await waiting().acquire_async()
            with refused_at_once():
                waiting().acquire()

    asyncio.run(main())


def in_a_loop_that_the_block_runs() -> None:
    with waiting(), refused_at_once():
        asyncio.run(waiting().acquire_async())


@pytest.mark.parametrize(
    "wait",
    [
        in_a_block,
        in_a_decorated_function,
        in_a_wrapped_block,
        in_an_exit_stack,
        in_a_block_of_the_same_claim,
        in_an_async_block,
        in_a_loop_that_the_block_runs,
    ],
)
def test_a_block_does_not_wait_for_itself(wait: Callable[[], None]) -> None:
    wait()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(wait).result()
    assert len(outcomes()) == 2 and tenure.status("job").state == "free"


def test_a_loop_over_a_generator_does_not_wait_for_it() -> None:
    for _ in holding(waiting()):
        with refused_at_once():
            waiting().acquire()


def test_a_store_is_known_under_another_name(store: Path) -> None:
    (store / "alias").symlink_to(store)
    with waiting(), refused_at_once():
        waiting(store=store / "alias").acquire()


def test_a_block_waits_for_a_slot_or_a_store_that_another_holds(store: Path) -> None:
    def release_when_awaited(rival: tenure.Lease, where: Path) -> None:
        eventually(lambda: tenure.status("job", store=where).standbys)
        rival.release()

    (elsewhere := store / "elsewhere").mkdir()
    with ThreadPoolExecutor(1) as pool, waiting(2):
        pool.submit(release_when_awaited, waiting(1, elsewhere).acquire(), elsewhere)
        waiting(1, elsewhere).acquire().release()
        pool.submit(release_when_awaited, waiting(2).acquire(), store)
        with waiting(2), refused_at_once():
            waiting(2).acquire()


def test_a_block_that_has_released_its_role_waits_for_it(processes: Processes) -> None:
    with waiting() as lease, ThreadPoolExecutor(1) as pool:
        lease.release()
        rival = processes.python("with job: print('holding'); input()")
        assert rival.read() == "holding"
        pool.submit(await_standbys, 1).add_done_callback(lambda _: rival.tell())
        waiting().acquire().release()


@pytest.mark.parametrize("is_same_claim", [True, False])
@pytest.mark.parametrize("how", ["acquire", "generator", "stack"])
def test_a_pools_next_job_is_a_rival(how: str, is_same_claim: bool) -> None:
    claim = waiting()

    def first(stack: ExitStack) -> tenure.Lease:
        if how == "stack":
            return stack.enter_context(claim)
        if how == "generator":
            stack.callback(list, steps := holding(claim))
            return next(steps)
        stack.callback((lease := claim.acquire()).release)
        return lease

    def second() -> int:
        with claim if is_same_claim else waiting() as lease:
            return lease.epoch

    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as stack:
            epoch = pool.submit(first, stack).result().epoch
            later = pool.submit(second)
            await_standbys(1)
        assert later.result() > epoch


def test_a_pools_thread_ends_the_block_that_is_ending() -> None:
    claim = waiting(2)
    first, second = holding(claim), holding(claim)
    with ThreadPoolExecutor(1) as pool:
        leases = list(pool.map(next, [first, second]))
        pool.submit(list, first).result()
        assert [it.should_stop for it in leases] == [True, False]
        pool.submit(list, second).result()


def test_a_generator_that_is_dropped_ends_its_block() -> None:
    def job() -> None:
        steps = holding(waiting())
        next(steps)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(job).result()
        gc.collect()
        assert outcomes() == ["stopped"]


def test_a_task_that_a_block_starts_is_a_rival() -> None:
    async def main() -> None:
        async with waiting():
            standby = asyncio.create_task(waiting().acquire_async())
            await asyncio.to_thread(await_standbys, 1)
        (await standby).release()

    asyncio.run(main())
    assert outcomes() == ["released", "succeeded"]


def test_a_plain_wait_does_not_block_the_loop_of_the_holder() -> None:
    async def block() -> None:
        with refused_at_once("blocks the loop"):
            waiting().acquire()

    async def main() -> None:
        async with waiting():
            await asyncio.create_task(block())
        rival = waiting().acquire()
        ahead = asyncio.create_task(waiting().acquire_async())
        await asyncio.to_thread(await_standbys, 1)
        await block()
        rival.release()
        (await ahead).release()

    asyncio.run(main())
