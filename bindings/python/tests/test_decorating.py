import asyncio
import contextvars
import inspect
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import tenure
from support import outcomes


def test_a_function_may_call_itself_under_one_tenure() -> None:
    @tenure.claim("job")
    def epochs(depth: int) -> set[int]:
        """Its own words."""
        inner = epochs(depth - 1) if depth else set()
        tenure.current().check()
        return inner | {tenure.current().epoch}

    assert len(epochs(3)) == 1
    assert (epochs.__doc__, outcomes()) == ("Its own words.", ["succeeded"])
    with pytest.raises(tenure.Invalid):
        tenure.current()


def test_threads_that_share_a_decorated_function_take_turns() -> None:
    inside = []

    @tenure.claim("job", wait=True)
    def work(number: int) -> int:
        inside.append(number)
        time.sleep(0.01)
        tenure.current().check()
        assert (inside.pop(), inside) == (number, [])
        return tenure.current().epoch

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(12)))) == 12


def test_a_coroutine_holds_the_role_while_it_runs_and_its_tasks_are_rivals() -> None:
    @tenure.claim("job")
    async def work(is_outer: bool) -> int:
        await asyncio.sleep(0)
        if is_outer:
            assert await work(False) == tenure.current().epoch
            with pytest.raises(tenure.Held):
                await asyncio.create_task(work(False))
        return tenure.current().epoch

    assert inspect.iscoroutinefunction(work)
    asyncio.run(work(True))
    assert outcomes() == ["succeeded"]


def test_a_pools_thread_does_not_share_one_requests_lease_with_the_next() -> None:
    claim = tenure.claim("job")
    contextvars.Context().run(claim.__enter__)
    with pytest.raises(tenure.Held):
        contextvars.Context().run(claim.__enter__)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(claim.__exit__, None, None, None).result()
    assert outcomes() == ["succeeded"]


def test_work_that_would_run_after_the_release_is_refused() -> None:
    def generator() -> Iterator[int]:
        yield 1

    with pytest.raises(TypeError, match="after the role is released"):
        tenure.claim("job")(generator)
    with pytest.raises(TypeError, match="after the role is released"):
        tenure.claim("job")(contextmanager(generator))()
    with pytest.raises(TypeError, match="after the role is released"):
        asyncio.run(tenure.claim("job")(lambda: asyncio.sleep(0))())
