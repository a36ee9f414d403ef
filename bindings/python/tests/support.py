"""Real processes for the tests to contend with."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psycopg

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

    def passes(self, script: str) -> None:
        """Runs a program that has only the usual 1,024 descriptors, to a good end."""
        prelude = """
            import resource
            resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
            def count(what): return len(os.listdir(f"/proc/self/{what}"))
            def together(work, many):
                async def everyone(): await asyncio.gather(*map(work, range(many)))
                asyncio.run(everyone())
        """
        program = self.python(textwrap.dedent(prelude) + textwrap.dedent(script))
        assert program.popen.wait(4 * PATIENCE) == 0


class Postgres:
    """A server on loopback. It does not run as root, so the tests have to."""

    def __init__(self, directory: str) -> None:
        programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
        shutil.chown(directory, "postgres")
        as_postgres: dict[str, Any] = {"user": "postgres", "cwd": directory}
        initdb = [str(programs / "initdb"), "--no-sync", "-Atrust", "-EUTF8", "data"]
        subprocess.run(initdb, check=True, capture_output=True, **as_postgres)
        words = [
            str(programs / "postgres"),
            "-Ddata",
            "-h127.0.0.1",
            f"-p{port}",
            "-k.",
        ]
        self._server = subprocess.Popen(words, **as_postgres)
        self.url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        ready = [str(programs / "pg_isready"), "-q", "-h127.0.0.1", f"-p{port}"]
        eventually(lambda: subprocess.run(ready, check=False).returncode == 0)

    def ask(self, sql: str) -> Any:
        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(sql)
            return next(cursor)[0] if cursor.description else None

    def sessions(self) -> int:
        ours = "application_name = 'tenure'"
        return int(self.ask(f"SELECT count(*) FROM pg_stat_activity WHERE {ours}"))

    def send(self, number: signal.Signals) -> None:
        pid = self._server.pid
        self._server.send_signal(number)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(child), number)

    def end(self) -> None:
        self.send(signal.SIGCONT)
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()
