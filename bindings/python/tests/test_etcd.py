import asyncio
import os
import signal
from pathlib import Path

import pytest

import tenure
from support import (
    COMMAND,
    PATIENCE,
    Process,
    Processes,
    await_standbys,
    eventually,
    outcomes,
)

pytestmark = pytest.mark.usefixtures("etcd")


def test_the_command_and_a_forked_child_queue_behind_the_package(
    store: Path, processes: Processes
) -> None:
    parent = processes.python("""
        with job as lease:
            if os.fork():
                input()
                lease.check()
                sys.exit()
        with tenure.claim("job", wait=True, once="key"):
            print("child")
    """)
    await_standbys(1)
    command = processes.start(COMMAND, "run", "job", "--wait", "--", "false")
    await_standbys(2)
    parent.tell()
    assert (parent.read(), parent.exit_code(), command.exit_code()) == ("child", 0, 1)
    eventually(lambda: outcomes() == ["failed", "succeeded", "stopped"])
    with pytest.raises(tenure.AlreadyDone):
        tenure.claim("job", once="key").acquire()
    with tenure.claim("job") as lease, pytest.raises(tenure.Unsupported):
        lease.write(store / "state", b"")


def test_a_task_that_is_cut_off_is_cancelled_at_its_deadline(etcd: Process) -> None:
    async def main() -> None:
        async with tenure.claim("job", ttl=3):
            etcd.signal(signal.SIGSTOP)
            try:
                await asyncio.sleep(PATIENCE)
            finally:
                etcd.signal(signal.SIGCONT)

    with pytest.raises(tenure.Lost, match="before its deadline"):
        asyncio.run(main())


def test_a_holder_that_is_cut_off_is_told_to_stop_and_its_loop_runs_on(
    etcd: Process,
) -> None:
    async def main() -> None:
        lease = await tenure.claim("job", ttl=3).acquire_async()
        etcd.signal(signal.SIGSTOP)
        # It returns once every thread has stopped.
        await asyncio.to_thread(os.waitpid, etcd.pid, os.WUNTRACED)
        check = asyncio.create_task(lease.check_async())
        await asyncio.sleep(0.05)
        assert not check.done()
        assert await lease.wait_async(PATIENCE) and not lease.asked_to_stop
        check.cancel()
        await asyncio.gather(check, return_exceptions=True)
        etcd.signal(signal.SIGCONT)
        await lease.release_async()

    asyncio.run(main())
