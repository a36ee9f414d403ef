"""What follows when the record of a live holder is deleted."""

import time

import pytest

import tenure
from support import LONG_TTL, Processes, await_standbys

# Each prints a line when it knows of the loss, and lets go when it is told to.
HOLDERS = {
    "block": """
        with suppress(tenure.Lost), mine as lease:
            delete()
            lease.wait()
            clean_up()
    """,
    "release": """
        lease = mine.acquire()
        delete()
        with suppress(tenure.Lost):
            lease.check()
        clean_up()
        lease.release()
    """,
    "task": """
        async def main():
            async with mine:
                try:
                    delete()
                    await asyncio.Future()
                finally:
                    clean_up()
        try:
            asyncio.run(main())
        except tenure.Lost as error:
            kept = error
    """,
}
PRELUDE = f"""
        from contextlib import suppress
        mine = tenure.claim("job", ttl={LONG_TTL}, pulse=0.02)
        def delete():
            os.remove(os.environ["TENURE_STORE"] + "/.authority-lease-job")
        def clean_up():
            print("lost")
            input()
"""


@pytest.mark.parametrize("form", HOLDERS)
def test_a_rival_waits_until_the_holder_lets_go(
    processes: Processes, form: str
) -> None:
    holder = processes.python(PRELUDE + HOLDERS[form] + "    input()")
    assert holder.read() == "lost"
    rival = processes.python("job.acquire()")
    await_standbys(1)
    time.sleep(0.3)
    assert rival.popen.poll() is None and not tenure.status("job").holder
    holder.tell()
    assert rival.exit_code() == 0


@pytest.mark.parametrize("form", HOLDERS)
def test_a_holder_that_has_let_go_does_not_wait_for_itself(
    processes: Processes, form: str
) -> None:
    holder = processes.python(PRELUDE + HOLDERS[form] + "    mine.acquire().check()")
    assert holder.read() == "lost"
    holder.tell()
    assert holder.exit_code() == 0
