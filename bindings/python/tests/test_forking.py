import multiprocessing
import signal
import sys
from pathlib import Path

import pytest

import tenure
from support import PATIENCE, Process, Processes, await_standbys, outcomes


def assert_death_frees_the_role(parent: Process) -> None:
    parent.signal(signal.SIGKILL)
    parent.exit_code()
    tenure.claim("job", wait=10).acquire().release()


def test_a_child_that_leaves_the_block_and_exits_releases_nothing(
    processes: Processes,
) -> None:
    parent = processes.python("""
        with job as lease:
            if os.fork():
                print(os.wait()[1], lease.check())
                input()
            else:
                try:
                    lease.check()
                except tenure.Lost:
                    print("lost", lease.should_stop, lease.wait())
                lease.release()
    """)
    assert [parent.read(), parent.read()] == ["lost True True", "0 None"]
    with pytest.raises(tenure.Held):
        tenure.claim("job").acquire()
    assert outcomes() == [None]


def test_children_that_are_forked_amid_pulses_do_not_keep_the_role(
    processes: Processes,
) -> None:
    parent = processes.python("""
        lease = tenure.claim("job", ttl=600, pulse=0.001).acquire()
        for _ in range(40):
            if not os.fork():
                os.write(1, b"forked\\n")
                signal.pause()
        signal.pause()
    """)
    assert [parent.read() for _ in range(40)] == ["forked"] * 40
    assert_death_frees_the_role(parent)


@pytest.mark.parametrize("does_parent_win", [True, False])
def test_a_child_that_is_forked_during_a_wait_keeps_neither_place_nor_role(
    processes: Processes, does_parent_win: bool
) -> None:
    with tenure.claim("job"):
        parent = processes.python("""
            def hold():
                with job:
                    print("holding")
                    signal.pause()
            threading.Thread(target=hold).start()
            input()
            if not os.fork():
                print("forked")
            signal.pause()
        """)
        await_standbys(1)
        parent.tell()
        assert parent.read() == "forked"
        if not does_parent_win:
            parent.signal(signal.SIGKILL)
            parent.exit_code()
            assert not tenure.status("job").standbys
    if does_parent_win:
        assert parent.read() == "holding"
    assert_death_frees_the_role(parent)


def test_a_child_that_exits_leaves_its_parent_in_the_queue(
    processes: Processes,
) -> None:
    with tenure.claim("job"):
        parent = processes.python("""
            async def main():
                standby = asyncio.create_task(job.acquire_async())
                await asyncio.to_thread(input)
                if not os.fork():
                    sys.exit()
                os.wait()
                print("reaped")
                (await standby).release()
            asyncio.new_event_loop().run_until_complete(main())
        """)
        await_standbys(1)
        parent.tell()
        assert parent.read() == "reaped"
        assert [it.pid for it in tenure.status("job").standbys] == [parent.pid]
    assert parent.exit_code() == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_is_a_rival_and_keeps_its_own_files(store: Path) -> None:
    claim = tenure.claim("job", wait=True)

    def work() -> None:
        with claim as own:
            print(own.epoch, file=log, flush=True)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    with (store / "log").open("w") as log, claim as lease:
        child.start()
        await_standbys(1)
    child.join(PATIENCE)
    assert int((store / "log").read_text()) > lease.epoch


@pytest.mark.parametrize("module", ["json", "tenure._records"])
def test_a_child_that_is_forked_amid_another_threads_first_refusal_is_refused_too(
    processes: Processes, module: str
) -> None:
    with tenure.claim("job"):
        processes.passes(f"""
            import importlib.util
            importing, forked = threading.Event(), threading.Event()
            class Slow:
                def find_spec(name, *_):
                    if name != {module!r}: return None
                    sys.meta_path.remove(Slow)
                    spec = importlib.util.find_spec(name)
                    run = spec.loader.exec_module
                    spec.loader.exec_module = lambda it: (importing.set(), forked.wait(1), run(it))
                    return spec
            def is_refused():
                try: tenure.claim("job").acquire()
                except tenure.Held: return True
            sys.meta_path.insert(0, Slow)
            threading.Thread(target=is_refused).start()
            assert importing.wait(30)
            if not os.fork():
                signal.alarm(30)
                os._exit(not is_refused())
            forked.set()
            assert not os.wait()[1]
        """)


def test_a_signal_amid_a_fork_reaches_the_program(processes: Processes) -> None:
    # Without the usual prelude, since the fork hooks of `logging` would swallow it.
    script = """
import _thread, os, signal, threading, time, tenure
signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork(before=_thread.interrupt_main)
try:
    os.fork() or os._exit(0)
    time.sleep(0.01)
    os._exit(1)
except KeyboardInterrupt:
    threading.Thread(target=tenure.status, args=["job"]).start()
"""
    assert processes.start(sys.executable, "-c", script).exit_code() == 0


def test_children_that_are_forked_amid_other_threads_claims_can_wait(
    processes: Processes,
) -> None:
    with tenure.claim("taken"):
        parent = processes.python("""
            def take_turns():
                while True:
                    with job:
                        time.sleep(0.002)
            for _ in range(3):
                threading.Thread(target=take_turns, daemon=True).start()
            for _ in range(40):
                if not os.fork():
                    signal.alarm(30)
                    try:
                        tenure.claim("taken", wait=0.02).acquire()
                    finally:
                        os._exit(not isinstance(sys.exc_info()[1], tenure.Held))
                if os.wait()[1]:
                    sys.exit("a child hung")
            print("all were refused")
        """)
        assert parent.read() == "all were refused"
