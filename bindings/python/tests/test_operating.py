"""Following a role, operating on it, and testing one's own code."""

import asyncio
import pickle
import signal
from pathlib import Path

import pytest

import tenure
import tenure.testing
from support import COMMAND, Postgres, Processes


def test_a_follower_learns_where_the_leader_is_and_that_it_has_vanished(
    processes: Processes,
) -> None:
    changes = tenure.watch("job")
    assert next(changes).state == "free"
    leader = processes.python("""
        with tenure.claim("job", address="http://127.0.0.1:8001"): input()
    """)
    holder = next(it for it in changes if it.state == "held").holder
    assert holder and holder.address == "http://127.0.0.1:8001"
    with pytest.raises(tenure.Held, match="address +http://127.0.0.1:8001"):
        tenure.claim("job").acquire()
    leader.signal(signal.SIGKILL)
    assert next(changes).state == "stale"


def test_a_watch_on_a_server_outlasts_a_cancelled_step(
    postgres: Postgres, processes: Processes
) -> None:
    async def follow() -> list[str]:
        changes = tenure.watch("job")
        first = await anext(changes)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(changes), 0.1)
        processes.start(COMMAND, "hold", "job", "--address", "there")
        holder = (await anext(changes)).holder
        return [first.state, str(holder and holder.address)]

    assert asyncio.run(follow()) == ["free", "there"]


def test_a_role_is_paused_stopped_resumed_and_pruned(processes: Processes) -> None:
    holder = processes.python("with job as lease: print('held'), lease.wait()")
    assert holder.read() == "held"
    assert tenure.pause("job", reason="disk swap", duration=600).until
    [stopped] = tenure.stop("job")
    assert (stopped.holder.pid, stopped.outcome) == (holder.pid, "stepped-down")
    assert tenure.prune(0) == []

    async def go_on() -> None:
        ended = await tenure.resume_async("job")
        assert ended and ended.reason == "disk swap"
        assert (await tenure.history_async("job"))[0].outcome == "stopped"
        assert await tenure.prune_async(0, dry_run=True) == ["job"]
        assert (await tenure.status_async("job")).released_by

    asyncio.run(go_on())
    assert (holder.exit_code(), tenure.resume("job")) == (0, None)
    assert (tenure.prune(0), tenure.statuses()) == (["job"], [])


def test_on_wait_hears_the_obstacle_and_can_end_the_claim() -> None:
    def give_up(obstacle: tenure.Error) -> None:
        raise KeyError(getattr(obstacle, "cause", None))

    tenure.pause("job")
    with pytest.raises(KeyError, match="paused"):
        tenure.claim("job", wait=True, on_wait=give_up).acquire()
    assert not tenure.status("job").standbys


def test_a_decorator_makes_the_name_of_the_arguments() -> None:
    claim = tenure.claim(lambda customer, depth: f"customer/{customer}")

    @claim
    def bill(customer: int, depth: int) -> list[str]:
        return [tenure.current().role, *(bill(7, depth=depth - 1) if depth else [])]

    assert bill(3, depth=2) == ["customer/3", "customer/7", "customer/7"]
    with pytest.raises(TypeError, match="only a decorator"):
        claim.acquire()


def test_users_can_test_their_own_code(store: Path) -> None:
    with tenure.testing.store() as own:
        with pytest.raises(tenure.Lost), tenure.claim("job") as lease:
            tenure.testing.ask_to_stop(lease)
            assert lease.asked_to_stop
            tenure.testing.lose(lease)
            with pytest.raises(tenure.Lost):
                lease.write(own / "state", "late")
        assert tenure.status("job").state == "free"
    assert not own.exists() and not tenure.statuses()
    made = pickle.loads(pickle.dumps(tenure.Held(holder=tenure.Holder(owner="ann"))))
    assert (made.holder.owner, made.cause, made.frees_in) == ("ann", "held", None)
    assert (tenure.Lost(role="job").role, tenure.AlreadyDone(key="k").key) == (
        "job",
        "k",
    )
