"""Real processes for the tests to contend with."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import tenure

COMMAND = str(Path(sys.executable).with_name("tenure"))
# Far longer than the tests' patience, so that no takeover can be due to the TTL.
LONG_TTL = 600
PATIENCE = 30

_Found = TypeVar("_Found")


def eventually(look: Callable[[], _Found | None]) -> _Found:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def await_standbys(count: int) -> None:
    eventually(lambda: len(tenure.status("job").standbys) == count)


def outcomes(role: str = "job") -> list[str | None]:
    return [it.outcome for it in tenure.history(role)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def depose(store: Path) -> tenure.Lease:
    """Takes the role from a live holder, as a successor does while that is frozen."""
    record, other = store / ".authority-lease-job", store / "other"
    ended = json.loads(record.read_text()) | {"ownerToken": "other", "released": True}
    other.write_text(json.dumps(ended))
    other.replace(record)
    return tenure.claim("job").acquire()


class Process:
    """A program in a process group of its own, which talks in lines."""

    def __init__(self, *words: str) -> None:
        pipe = subprocess.PIPE
        self.popen = subprocess.Popen(
            words, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        self.pid = self.popen.pid

    def read(self) -> str:
        assert self.popen.stdout
        return str(self.popen.stdout.readline().strip())

    def tell(self) -> None:
        print(file=self.popen.stdin, flush=True)

    def signal(self, number: signal.Signals) -> None:
        self.popen.send_signal(number)

    def exit_code(self) -> int:
        return self.popen.wait(PATIENCE)

    def end(self) -> None:
        with self.popen, suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


class Processes:
    """Starts processes, which the fixture ends after the test."""

    def __init__(self) -> None:
        self.started: list[Process] = []

    def start(self, *words: str) -> Process:
        self.started.append(Process(*words))
        return self.started[-1]

    def python(self, script: str) -> Process:
        prelude = f"""
            import asyncio, os, signal, sys, threading, time, tenure
            signal.signal(signal.SIGINT, signal.default_int_handler)
            job = tenure.claim("job", wait=True, ttl={LONG_TTL})
        """
        script = textwrap.dedent(prelude) + textwrap.dedent(script)
        # Python warns of every fork in a process that has threads.
        quiet = "-Wignore::DeprecationWarning"
        return self.start(sys.executable, "-u", quiet, "-c", script)
