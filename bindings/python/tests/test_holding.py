import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import tenure
from support import COMMAND, PATIENCE, Processes, depose, eventually, outcomes


def test_a_write_lands_only_during_the_tenure(store: Path) -> None:
    state = store / "state"
    with tenure.claim("job") as lease:
        lease.write(str(state), bytearray(b"\xff"))
        assert state.read_bytes() == b"\xff"
        lease.write(state, "süß")
        with pytest.raises(TypeError, match="bytes or a str, not int"):
            lease.write(state, 3)  # type: ignore[arg-type]
    with pytest.raises(tenure.Lost):
        lease.write(state, b"late")
    for late in [lease.check, lease.succeeded]:
        with pytest.raises(tenure.Lost):
            late()
    assert state.read_bytes() == "süß".encode()
    assert lease.wait() and lease.remaining == 0


def test_code_that_keeps_the_interpreters_lock_keeps_the_role(
    processes: Processes,
) -> None:
    with tenure.claim("job", ttl=4) as lease:
        processes.start(COMMAND, "run", "job", "--wait", "--", "cat")
        eventually(lambda: tenure.status("job").standbys)
        # A call through PyDLL does not let go of the lock.
        ctypes.PyDLL(None).sleep(6)
        lease.check()


def test_a_frozen_holder_learns_of_its_loss(store: Path, processes: Processes) -> None:
    holder = processes.python("""
        try:
            with tenure.claim("job", ttl=1) as lease:
                print("holding")
                input()
                print(lease.wait(), lease.asked_to_stop)
        except tenure.Lost:
            print("lost")
    """)
    assert holder.read() == "holding"
    holder.signal(signal.SIGSTOP)
    with tenure.claim("job", wait=PATIENCE):
        holder.signal(signal.SIGCONT)
        holder.tell()
        assert [holder.read(), holder.read()] == ["True False", "lost"]


def test_a_loss_that_the_block_never_noticed_is_raised_at_its_end(store: Path) -> None:
    with pytest.raises(tenure.Lost), tenure.claim("job", once="key"):
        successor = depose(store)
    successor.release()
    tenure.claim("job", once="key").acquire().release()


def test_a_loss_does_not_replace_the_blocks_own_exception(store: Path) -> None:
    with pytest.raises(KeyError) as raised, tenure.claim("job"):
        successor = depose(store)
        raise KeyError
    successor.release()
    assert "is over" in vars(raised.value)["__notes__"][0]


def test_a_request_to_stop_ends_a_wait_and_the_work_is_not_done(
    processes: Processes,
) -> None:
    with tenure.claim("job", once="key") as lease:
        assert not lease.wait(0.01)
        stop = processes.start(COMMAND, "stop", "job")
        assert lease.wait(PATIENCE) and lease.asked_to_stop
        lease.check()
    assert stop.exit_code() == 0
    with tenure.claim("job", once="key"):
        pass
    assert outcomes() == ["succeeded", "stopped"]


@pytest.mark.parametrize(
    ("raised", "outcome"),
    [
        (KeyError(), "failed"),
        (SystemExit(3), "failed"),
        (SystemExit(0), "stopped"),
        (KeyboardInterrupt(), "stopped"),
    ],
)
def test_a_key_runs_until_a_block_reaches_its_end(
    raised: BaseException, outcome: str
) -> None:
    once, runs = tenure.claim("job", once="key"), 0
    with pytest.raises(type(raised)), once:
        raise raised
    for _ in range(2):
        with suppress(tenure.AlreadyDone), once:
            runs += 1
    assert (runs, outcomes()) == (1, ["succeeded", outcome])


def test_a_key_is_shared_with_the_command_and_can_be_forgotten() -> None:
    lease = tenure.claim("job", once="a", once_per=" Yearly", zone="UTC").acquire()
    lease.succeeded()
    lease.release()
    skipped = [COMMAND, "run", "job", "--once=a", "--once-per=year", "--", "false"]
    subprocess.run(skipped, check=True)
    key = tenure.history("job")[0].key
    assert key and tenure.forget("job", key)
    assert subprocess.run(skipped, check=False).returncode == 1


def test_a_key_of_another_spelling_or_program_is_not_taken_for_done() -> None:
    with tenure.claim("cus_aB3", once_per="year", entrypoint="vacuum"):
        pass
    with pytest.raises(tenure.Invalid, match="'cus_aB3', and 'cus_Ab3'"):
        tenure.claim("cus_Ab3", once_per="year", entrypoint="vacuum").acquire()
    with pytest.raises(tenure.Invalid, match="'vacuum' has succeeded"):
        tenure.claim("cus_aB3", once_per="year").acquire()


def test_attempts_run_out() -> None:
    at_most_once = tenure.claim("job", once="key", attempts=1)
    at_most_once.acquire().release()
    with pytest.raises(tenure.Held) as refused:
        at_most_once.acquire()
    assert refused.value.cause == "attempts"


@pytest.mark.parametrize(
    "statement",
    [
        "job.acquire()",
        "asyncio.run(job.acquire_async())",
        "it = threading.Thread(target=tenure.claim('job').__enter__); it.start(); it.join()",
    ],
)
def test_a_lease_that_is_not_kept_holds_until_the_process_ends(
    processes: Processes, statement: str
) -> None:
    holder = processes.python(f"""
        {statement}
        it = job = None
        print(__import__("gc").collect() >= 0)
        input()
    """)
    assert holder.read() == "True"
    with pytest.raises(tenure.Held):
        tenure.claim("job", wait=0.3).acquire()
    holder.tell()
    assert (holder.exit_code(), outcomes()) == (0, ["released"])


def test_under_tenure_run_a_claim_is_told_to_join() -> None:
    script = "import tenure; tenure.claim('job', wait=True).acquire()"
    run = [COMMAND, "run", "job", "--", sys.executable, "-c", script]
    ran = subprocess.run(run, capture_output=True, check=False, timeout=PATIENCE)
    assert b"tenure.Held" in ran.stderr and b"tenure.inherited()" in ran.stderr


def test_a_child_program_joins_the_tenure(store: Path) -> None:
    script = "import sys, tenure; tenure.inherited().write(*sys.argv[1:])"
    write = [sys.executable, "-c", script, str(store / "state")]
    subprocess.run([COMMAND, "run", "job", "--", *write, "a"], check=True)
    with tenure.claim("job") as lease:
        environment = os.environ | lease.variables
        subprocess.run([*write, "b"], env=environment, check=True)
    late = subprocess.run(
        [*write, "c"], env=environment, capture_output=True, check=False
    )
    assert b"tenure.Lost" in late.stderr
    assert (store / "state").read_text() == "b"
