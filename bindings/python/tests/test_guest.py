"""The package among an application's signals, threads, greenlets and logs."""

import copy
import logging
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import tenure
from support import Processes, await_standbys, depose, eventually, outcomes


def test_a_signal_that_the_program_has_blocked_stays_blocked(
    processes: Processes,
) -> None:
    processes.passes("""
        import logging
        with job as lease:
            lease.wait(0.2)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            os.kill(os.getpid(), signal.SIGTERM)
            tenure.stop("job", wait=0.2)
            assert signal.sigpending() == {signal.SIGTERM}
    """)


@pytest.mark.parametrize(
    "patch",
    [
        "import eventlet; eventlet.monkey_patch()",
        "from gevent import monkey; monkey.patch_all()",
    ],
)
def test_a_wait_lets_other_greenlets_run(processes: Processes, patch: str) -> None:
    script = f"""{patch}
import logging, threading, tenure
first = tenure.claim("job").acquire()
threading.Timer(0.1, first.release).start()
with tenure.claim("job", wait=True) as lease: assert not lease.wait(0.1)
"""
    assert processes.start(sys.executable, "-Wignore", "-c", script).exit_code() == 0


def test_blocks_that_cannot_be_told_apart_are_released_when_the_last_has_ended() -> (
    None
):
    claim, stacks = tenure.claim("job", slots=3), [ExitStack() for _ in range(3)]
    with ThreadPoolExecutor(1) as pool:
        leases = [pool.submit(it.enter_context, claim).result() for it in stacks[:2]]
        pool.submit(stacks[1].close).result()
        leases[0].check()
        third = pool.submit(stacks[2].enter_context, claim).result()
        pool.submit(stacks[0].close).result()
        third.check()
        pool.submit(stacks[2].close).result()
    assert not tenure.status("job").holders
    assert outcomes() == ["succeeded"] * 3


def test_no_block_succeeds_if_one_that_may_have_been_it_has_raised() -> None:
    claim = tenure.claim("job", slots=2)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            pool.submit(claim.__enter__).result()
    for error in (ValueError(), None):
        ending = threading.Thread(target=claim.__exit__, args=(None, error, None))
        ending.start()
        ending.join()
    assert outcomes() == ["failed"] * 2


def test_a_claim_can_be_pickled_and_copied() -> None:
    claim = tenure.claim("job", ttl=5, address="here")
    for twin in (
        pickle.loads(pickle.dumps(claim)),
        copy.copy(claim),
        copy.deepcopy(claim),
    ):
        with twin:
            holder = tenure.status("job").holder
            assert holder and (holder.ttl, holder.address) == (5, "here")
            with pytest.raises(tenure.Held):
                claim.acquire()


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_child_of_multiprocessing_releases_when_it_ends(
    processes: Processes, method: str
) -> None:
    processes.passes(f"""
        import multiprocessing
        child = multiprocessing.get_context("{method}").Process(target=job.acquire)
        child.start(), child.join()
    """)
    assert outcomes() == ["released"]


def test_it_can_be_imported_again_and_again(processes: Processes) -> None:
    processes.passes("""
        for _ in range(40):
            for name in [it for it in sys.modules if it.startswith("tenure")]:
                del sys.modules[name]
            import tenure
        tenure.claim("job").acquire()
    """)
    assert outcomes() == ["released"]


def test_waits_and_losses_are_logged_while_the_holder_is_busy_elsewhere(
    store: Path, caplog: pytest.LogCaptureFixture
) -> None:
    caplog.set_level(logging.INFO, "tenure")
    lease = tenure.claim("job", pulse=0.05).acquire()
    with pytest.raises(ZeroDivisionError):
        tenure.claim("job", wait=True, on_wait=lambda _: 1 / 0).acquire()
    successor = depose(store)
    eventually(lambda: caplog.records[-1].levelname == "ERROR")
    assert caplog.messages[-2].startswith("waiting: role 'job' is held by")
    assert caplog.messages[-1].startswith("the tenure of role 'job' is over")
    lease.release()
    successor.release()


def test_nothing_is_printed_by_default(
    processes: Processes, capfd: pytest.CaptureFixture[str]
) -> None:
    processes.passes("""
        import logging, tenure.testing
        lease = job.acquire()
        tenure.testing.lose(lease), lease.release()
        assert logging.getLogger("tenure").handlers
    """)
    assert capfd.readouterr().err == ""


def test_term_lets_the_work_finish_and_ends_the_waits_and_then_the_process(
    processes: Processes,
) -> None:
    program = processes.python("""
        tenure.stop_on_term()
        def work():
            while True:
                with job as lease:
                    print("working")
                    lease.wait(), time.sleep(0.1), lease.check()
                    print("finished")
        for _ in range(2): threading.Thread(target=work, daemon=True).start()
        time.sleep(600)
    """)
    # A standby can be in the queue before the winner has its lease.
    assert program.read() == "working"
    await_standbys(1)
    program.signal(signal.SIGTERM)
    assert (program.read(), program.read(), program.exit_code()) == (
        "finished",
        "",
        143,
    )
    assert outcomes() == ["stopped"]
    assert not tenure.status("job").standbys


def test_term_just_as_the_role_is_won_gives_it_back(processes: Processes) -> None:
    processes.passes("""
        signal.signal(signal.SIGTERM, lambda *_: None)
        tenure.stop_on_term()
        first = job.acquire()
        async def main():
            second = asyncio.create_task(job.acquire_async())
            while not tenure.status("job").standbys: await asyncio.sleep(0.01)
            # The event loop gets no turn between the win and the signal.
            first.release()
            while not tenure.status("job").holder or tenure.status("job").standbys:
                time.sleep(0.01)
            time.sleep(0.2)
            signal.raise_signal(signal.SIGTERM)
            await second
            os._exit(1)
        try:
            asyncio.run(main())
        except SystemExit:
            assert tenure.status("job").state == "free"
    """)
    assert outcomes() == ["released"]


def test_term_ends_a_process_whose_main_thread_misses_the_last_release(
    processes: Processes,
) -> None:
    program = processes.python("""
        tenure.stop_on_term()
        kill = os.kill
        def kill_only_this_thread_once(_, number):
            os.kill = kill
            signal.pthread_kill(threading.get_ident(), number)
        os.kill = kill_only_this_thread_once
        def work():
            with job as lease:
                print("working"), lease.wait()
        threading.Thread(target=work, daemon=True).start()
        time.sleep(600)
    """)
    assert program.read() == "working"
    program.signal(signal.SIGTERM)
    assert program.exit_code() == 143


def test_term_still_reaches_the_programs_own_handler(processes: Processes) -> None:
    processes.passes("""
        heard = []
        signal.signal(signal.SIGTERM, lambda *_: heard.append(True))
        tenure.stop_on_term()
        with job as lease:
            os.kill(os.getpid(), signal.SIGTERM)
            assert lease.wait() and heard
    """)
