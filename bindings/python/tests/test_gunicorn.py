import os
import signal
import sys
from http.client import HTTPConnection
from pathlib import Path

import tenure
from support import Processes, eventually, free_port, outcomes


def test_one_of_four_workers_schedules_through_a_kill_and_a_reload(
    store: Path, processes: Processes
) -> None:
    log, port = store / "ticks", free_port()
    log.touch()
    gunicorn = processes.start(
        *(sys.executable, "-m", "gunicorn", "scheduler_app:app", "--workers=4"),
        f"--bind=127.0.0.1:{port}",
        f"--pythonpath={Path(__file__).parent}",
        f"--env=TICKS={log}",
        "--no-control-socket",
    )

    def ticks() -> list[tuple[int, int]]:
        lines = log.read_text().split("\n")[:-1]
        return [(int(epoch), int(pid)) for epoch, pid in map(str.split, lines)]

    def workers_without(gone: set[int]) -> list[int] | None:
        """The four pids, once the first of them ticks and the others wait."""
        status = tenure.status("job")
        pids = [it.pid or 0 for it in status.holders]
        pids += [it.pid for it in status.standbys]
        is_ticking = [pid for _, pid in ticks()[-1:]] == pids[:1]
        are_new = len(set(pids)) == 4 and gone.isdisjoint(pids)
        return pids if are_new and is_ticking else None

    first = eventually(lambda: workers_without(set()))
    os.kill(first[0], signal.SIGKILL)
    second = eventually(lambda: workers_without({first[0]}))
    assert second[0] == first[1]
    gunicorn.signal(signal.SIGHUP)
    eventually(lambda: workers_without(set(second)))

    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/")
    assert connection.getresponse().read() == b"served"
    connection.close()
    gunicorn.signal(signal.SIGTERM)
    assert gunicorn.exit_code() == 0

    assert ticks() == sorted(ticks())
    assert len(set(ticks())) == len(dict(ticks())) >= 3
    assert outcomes().count("vanished") == 1
    assert tenure.status("job").state == "free"
