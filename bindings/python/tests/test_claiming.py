import errno
import os
import pickle
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pytest

import tenure
from support import COMMAND, Processes, await_standbys, eventually, outcomes


def test_a_refusal_names_the_holder(store: Path) -> None:
    first = tenure.claim(
        "Deploy/Prod", store=store, ttl=timedelta(seconds=30), owner="ann", reason="v2"
    )
    with first as lease, pytest.raises(tenure.Held, match="wait=True") as refused:
        tenure.claim("deploy/prod", store=str(store), wait=0.05).acquire()
    held, holder = refused.value, refused.value.holder
    assert (held.role, held.cause, held.store) == ("deploy/prod", "held", str(store))
    assert (holder.pid, holder.epoch, holder.ttl) == (os.getpid(), lease.epoch, 30)
    assert (holder.owner, holder.reason, holder.entrypoint) == ("ann", "v2", "pytest")
    assert abs(datetime.now(timezone.utc) - holder.started_at) < timedelta(minutes=5)


def test_the_package_and_the_command_exclude_each_other(processes: Processes) -> None:
    with tenure.claim("job") as first:
        refused = processes.start(COMMAND, "run", "job", "--", "true")
        assert refused.exit_code() == 75
        command = processes.start(COMMAND, "run", "job", "--wait", "--", "cat")
        await_standbys(1)
    eventually(lambda: tenure.status("job").holder)
    with pytest.raises(tenure.Held, match="Stand by for it with wait=True") as held:
        tenure.claim("job").acquire()
    assert held.value.holder.pid == command.pid
    command.signal(signal.SIGKILL)
    with tenure.claim("job", wait=30) as last:
        assert last.epoch > first.epoch


def test_a_pause_is_a_refusal_with_its_own_cause() -> None:
    subprocess.run([COMMAND, "pause", "job", "--reason", "disk swap"], check=True)
    with pytest.raises(tenure.Held) as refused:
        tenure.claim("job").acquire()
    assert refused.value.cause == "paused"
    [status] = tenure.statuses()
    assert status.paused and status.paused.reason == "disk swap"


def test_a_status_names_the_leftovers_that_keep_a_role(processes: Processes) -> None:
    with tenure.claim("job"):
        assert tenure.status("job").holders[0].leftovers is None
    script = "exec 3<&0; read line <&3 & echo $!"
    pid = processes.start(COMMAND, "run", "job", "--", "sh", "-c", script).read()
    [left] = eventually(
        lambda: [it.leftovers for it in tenure.status("job").holders if it.leftovers]
    )
    assert isinstance(left, tenure.Leftovers) and pid in left.processes
    assert abs(datetime.now(timezone.utc) - left.since) < timedelta(minutes=5)
    with pytest.raises(tenure.Held) as refused:
        tenure.claim("job").acquire()
    assert refused.value.holder.leftovers == left


def test_without_a_store_it_uses_the_same_default_as_the_command(
    store: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delenv("TENURE_STORE")
    for name in ["HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"]:
        monkeypatch.setenv(name, str(store))
    with tenure.claim("job"):
        subprocess.run([COMMAND, "status", "job"], check=True)


def test_what_holds_no_role_is_no_condition() -> None:
    with pytest.raises(TypeError, match="holds no role yet"):
        bool(tenure.claim("job"))
    with pytest.raises(TypeError, match="until you await it"):
        bool(tenure.claim("job").acquire_async())
    assert outcomes() == []


def test_slots_admit_so_many_and_no_more() -> None:
    two = tenure.claim("job", slots=2)
    with two as one, tenure.claim("job", slots=2) as other:
        assert (one.slot, other.slot) == (0, 1)
        assert [it.slot for it in tenure.status("job").holders] == [0, 1]
        with pytest.raises(tenure.Held):
            two.acquire()


def test_a_higher_priority_is_served_first(processes: Processes) -> None:
    script = "with tenure.claim('job', wait=True, priority={}) as it: print(it.epoch)"
    with tenure.claim("job"):
        low = processes.python(script.format(-1))
        await_standbys(1)
        high = processes.python(script.format(5))
        await_standbys(2)
        assert [it.pid for it in tenure.status("job").standbys] == [high.pid, low.pid]
    assert int(high.read()) < int(low.read())


def test_ctrl_c_interrupts_a_wait_and_leaves_the_queue(processes: Processes) -> None:
    with tenure.claim("job"):
        standby = processes.python("""
            try:
                job.acquire()
            except KeyboardInterrupt:
                print(len(tenure.status("job").standbys))
                input()
        """)
        await_standbys(1)
        standby.signal(signal.SIGINT)
        assert standby.read() == "0"
    tenure.claim("job").acquire().release()
    assert outcomes() == ["released", "succeeded"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"role": 7}, TypeError, "role must be a str, not int"),
        ({"role": ""}, ValueError, "role"),
        ({"role": "\udc80"}, ValueError, "role must be valid Unicode"),
        ({"store": 7}, TypeError, "store must be a str or a path"),
        ({"ttl": "30s"}, TypeError, "ttl must be seconds or a timedelta, not str"),
        ({"ttl": True}, TypeError, "ttl must be seconds"),
        ({"ttl": float("nan")}, ValueError, "ttl must be 0 seconds or more"),
        ({"ttl": 0}, ValueError, "TTL"),
        ({"ttl": 10**400}, ValueError, "TTL"),
        ({"ttl": 3, "pulse": 2}, ValueError, "pulse"),
        ({"wait": None}, TypeError, "wait must be True, False, seconds"),
        ({"wait": timedelta(seconds=-1)}, ValueError, "wait must be 0 seconds or"),
        ({"slots": 0}, ValueError, "slots must be from 1 to 1000"),
        ({"priority": 1.5}, TypeError, "priority must be an int"),
        ({"once": ""}, ValueError, "not a key"),
        ({"once": "a" * 151, "once_per": 60}, ValueError, "at most 150"),
        ({"once_per": "often"}, ValueError, "not a period"),
        ({"once_per": "day", "zone": "Mars/Base"}, ValueError, "time zone"),
        ({"zone": "UTC"}, ValueError, "once_per"),
        ({"attempts": 3}, ValueError, "give once"),
    ],
)
def test_a_bad_argument_is_named_at_once(
    options: dict[str, Any], error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        tenure.claim(**{"role": "job", **options})


@pytest.mark.parametrize("wait", [0, 1e18, float("inf"), timedelta.max])
def test_any_length_of_wait_is_accepted(wait: float | timedelta) -> None:
    with tenure.claim("job", wait=wait):
        assert tenure.status("job").state == "held"


def test_a_store_that_is_missing_is_never_made(store: Path) -> None:
    with pytest.raises(OSError, match="typo") as failed:
        tenure.claim("job", store=store / "typo", wait=True).acquire()
    assert isinstance(failed.value, tenure.Error)
    with pytest.raises(tenure.Invalid, match="empty"):
        tenure.status("job", store="")
    assert not list(store.iterdir())


def test_exceptions_and_statuses_survive_pickling(store: Path) -> None:
    def copied(call: Any, *args: object) -> Any:
        with pytest.raises(tenure.Error) as raised:
            call(*args)
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (type(copy), str(copy)) == (raised.type, str(raised.value))
        return copy

    once = tenure.claim("job", once="key")
    with once as lease:
        assert copied(once.acquire).holder.pid == os.getpid()
        assert copied(lease.write, store / "no/file", b"").errno == errno.ENOENT
        status = tenure.status("job")
        assert pickle.loads(pickle.dumps(status)) == status
    assert copied(lease.check).role == "job"
    assert copied(once.acquire).key == "key"


def test_readers_share_and_a_wait_inside_their_block_is_refused() -> None:
    with tenure.claim("job", shared=True), tenure.claim("job", shared=True) as second:
        assert second.slot == 1
        assert [it.shared for it in tenure.status("job").holders] == [True, True]
        with pytest.raises(tenure.Held, match="inside the block"):
            tenure.claim("job", wait=True).acquire()
    with tenure.claim("job") as writer:
        assert writer.previous == "succeeded"


def test_further_roles_are_held_and_released_with_the_first() -> None:
    with tenure.claim("job", with_roles=["Port"]) as lease:
        holder = tenure.status("port").holder
        assert holder and lease.others["port"][1] == holder.epoch
    assert tenure.status("port").state == "free"
    with pytest.raises(TypeError, match="a list of str"):
        tenure.claim("job", with_roles="port")
