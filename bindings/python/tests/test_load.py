"""Thousands of claims, waits and leases in one process."""

import signal
import sys
from pathlib import Path

import pytest

import tenure
from support import PATIENCE, Postgres, Processes, eventually


@pytest.fixture(params=["store", "postgres", "etcd"])
def any_store(request: pytest.FixtureRequest) -> None:
    request.getfixturevalue(request.param)


def test_threads_that_contend_share_one_connection_and_keep_it(
    postgres: Postgres, processes: Processes
) -> None:
    opened = "SELECT sum(sessions) FROM pg_stat_database"
    program = processes.python("""
        def take_turns():
            for _ in range(10):
                with job: time.sleep(0.01)
        threads = [threading.Thread(target=take_turns) for _ in range(8)]
        [it.start() for it in threads], [it.join() for it in threads]
        for number in range(200):
            with tenure.claim(f"customer/{number}"): pass
        print("done"), input()
    """)
    assert (program.read(), postgres.sessions()) == ("done", 1)
    assert postgres.ask(opened) < 10


def test_a_burst_of_claims_on_different_names_all_succeed(
    postgres: Postgres, processes: Processes
) -> None:
    processes.passes("""
        async def bill(number):
            async with tenure.claim(f"customer/{number}", ttl=15): await asyncio.sleep(0.05)
        together(bill, 2000)
    """)
    assert [it.state for it in tenure.statuses()] == ["free"] * 2000


@pytest.mark.usefixtures("any_store")
def test_hundreds_of_waiters_are_told_and_then_served_in_order(
    processes: Processes,
) -> None:
    processes.passes("""
        told, served = set(), []
        async def take(number):
            async with tenure.claim("job", wait=True, on_wait=lambda _: told.add(number)):
                while number == 0 and len(told) < 299: await asyncio.sleep(0.01)
                if number == 0:
                    assert count("task") < 32, count("task")
                served.append(number)
        together(take, 300)
        assert served == list(range(300)), served
    """)


@pytest.mark.usefixtures("any_store")
def test_leases_take_no_thread_and_at_most_one_descriptor_each(
    processes: Processes,
) -> None:
    processes.passes("""
        leases = [tenure.claim(f"shard/{it}", ttl=60, pulse=2).acquire() for it in range(900)]
        last, before = leases[-1], leases[-1].remaining
        while last.remaining <= before:
            before = last.remaining
            time.sleep(0.01)
        while count("task") > 16: time.sleep(0.01)
        assert not any(it.should_stop for it in leases)
    """)
    assert {it.state for it in tenure.statuses()} == {"free"}


def test_a_block_among_hundreds_asks_few_of_them_and_still_knows_the_outermost(
    processes: Processes,
) -> None:
    processes.passes("""
        import contextlib, cProfile
        with contextlib.ExitStack() as blocks:
            for number in range(500): blocks.enter_context(tenure.claim(f"shard/{number}"))
            with cProfile.Profile() as profile, job: pass
            assert sum(it.callcount for it in profile.getstats()) < 2000
            try: tenure.claim("shard/0", wait=True).acquire()
            except tenure.Held as refusal: assert "inside the block" in str(refusal)
            else: raise AssertionError
    """)


@pytest.mark.usefixtures("etcd")
def test_abandoned_waits_leave_nothing(processes: Processes) -> None:
    holder = tenure.claim("job").acquire()
    processes.passes("""
        tenure.status("job")
        before = count("task"), count("fd")
        for _ in range(40):
            try: tenure.claim("job", wait=0.05).acquire()
            except tenure.Held: pass
        # The connections that were used at one time stay open.
        deadline = time.monotonic() + 30
        while count("task") > before[0] or count("fd") > before[1] + 3:
            assert time.monotonic() < deadline, (before, count("task"), count("fd"))
            time.sleep(0.05)
        assert not tenure.status("job").standbys
    """)
    holder.release()


def test_a_silent_store_delays_neither_another_stores_pulses_nor_the_exit(
    store: Path, postgres: Postgres, processes: Processes
) -> None:
    program = processes.python(f"""
        far = [tenure.claim(f"shard/{{it}}", ttl=2).acquire() for it in range(60)]
        near = tenure.claim("job", store="{store}", ttl=1).acquire()
        print("held"), input()
        assert all(it.wait() for it in far)
        assert not near.wait(2)
    """)
    assert program.read() == "held"
    postgres.send(signal.SIGSTOP)
    program.tell()
    # One after the other, the releases would take five minutes.
    assert program.exit_code() == 0
    assert tenure.history("job", store=store)[0].outcome == "released"


def test_a_forked_child_has_a_connection_of_its_own(
    postgres: Postgres, processes: Processes
) -> None:
    program = processes.python("""
        with job as lease:
            if not os.fork():
                with tenure.claim("other"): print("child"), input()
                os._exit(0)
            os.wait()
            lease.check()
    """)
    assert (program.read(), postgres.sessions()) == ("child", 2)
    program.tell()
    assert program.exit_code() == 0


def test_celery_workers_that_lock_per_customer_lose_no_update(
    store: Path,
    postgres: Postgres,
    processes: Processes,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    postgres.ask("""
        CREATE TABLE accounts AS SELECT generate_series(0, 9) AS id, 0 AS total;
        CREATE TABLE errors (message text)
    """)
    socket = store / "redis.sock"
    redis = ["--port", "0", "--unixsocket", str(socket), "--dir", str(store)]
    processes.start("redis-server", *redis, "--logfile", "redis.log")
    eventually(socket.exists)
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis+socket://{socket}")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    worker = ["-A", "billing_app", "--quiet", "worker", "--concurrency=4", "-lERROR"]
    processes.start(sys.executable, "-m", "celery", *worker)
    sender = processes.python("""
        from billing_app import bill
        for number in range(1500): bill.delay(number // 3 % 10)
    """)
    sessions = []

    def is_done(count: int) -> bool:
        sessions.append(postgres.sessions())
        assert postgres.ask("SELECT min(message) FROM errors") is None
        return bool(postgres.ask("SELECT sum(total) FROM accounts") >= count)

    for count in range(100, 1501, 100):
        eventually(lambda: is_done(count))  # noqa: B023
    assert sender.popen.wait(PATIENCE) == 0
    assert postgres.ask("SELECT array_agg(total) FROM accounts") == [150] * 10
    assert max(sessions) == 4
