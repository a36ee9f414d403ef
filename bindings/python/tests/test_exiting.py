import signal
import sys
import textwrap
from pathlib import Path

import pytest

import tenure
from support import Processes, await_standbys, outcomes


@pytest.mark.parametrize(
    ("last", "exit_code"),
    [("pass", 0), ("1 / 0", 1), ("raise KeyboardInterrupt", -signal.SIGINT)],
)
def test_a_lease_is_released_at_exit(
    processes: Processes, last: str, exit_code: int
) -> None:
    assert processes.python(f"lease = job.acquire(); {last}").exit_code() == exit_code
    assert outcomes() == ["released"]


def test_a_daemon_threads_role_lasts_for_as_long_as_python_code_can_run(
    processes: Processes, capfd: pytest.CaptureFixture[str]
) -> None:
    holder = processes.start(
        sys.executable,
        "-c",
        textwrap.dedent("""
            import atexit, threading
            atexit.register(lambda: print(tenure.status("job").state))
            import tenure
            def work():
                with tenure.claim("job") as lease:
                    holding.set()
                    while True:
                        lease.check()
            holding = threading.Event()
            threading.Thread(target=work, daemon=True).start()
            holding.wait()
        """),
    )
    assert (holder.read(), holder.exit_code()) == ("held", 0)
    assert (outcomes(), capfd.readouterr().err) == (["released"], "")


def test_threads_that_claim_and_release_at_exit_leave_nothing_held(
    processes: Processes,
) -> None:
    for _ in range(10):
        processes.passes("""
            def work(role):
                while True: tenure.claim(role).acquire().release()
            for it in range(8):
                threading.Thread(target=work, args=[f"job/{it}"], daemon=True).start()
            while len(tenure.statuses()) < 8: time.sleep(0.01)
        """)
        assert {it.state for it in tenure.statuses()} == {"free"}


def test_a_wait_that_is_pending_at_exit_leaves_no_ticket(
    store: Path, processes: Processes, capfd: pytest.CaptureFixture[str]
) -> None:
    with tenure.claim("job"):
        standby = processes.python("""
            threading.Thread(target=job.acquire, daemon=True).start()
            input()
        """)
        await_standbys(1)
        assert list(store.glob("*queue/*"))
        standby.tell()
        assert (standby.exit_code(), capfd.readouterr().err) == (0, "")
        assert not list(store.glob("*queue/*"))
