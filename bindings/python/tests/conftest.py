import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Postgres, Process, Processes, eventually, free_port


@pytest.fixture(autouse=True)
def store(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A fresh default store, and no settings from outside."""
    for name in [it for it in os.environ if it.startswith(("TENURE_", "ETCD", "PG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TENURE_STORE", str(tmp_path))
    return tmp_path


@pytest.fixture
def processes(store: Path) -> Iterator[Processes]:
    processes = Processes()
    yield processes
    for process in reversed(processes.started):
        process.end()


@pytest.fixture
def etcd(store: Path, processes: Processes, monkeypatch: pytest.MonkeyPatch) -> Process:
    clients, peers = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    server = processes.start(
        "etcd",
        f"--data-dir={store}/etcd",
        f"--listen-client-urls=http://{clients}",
        f"--advertise-client-urls=http://{clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    )
    health = ["etcdctl", f"--endpoints={clients}", "endpoint", "health"]
    eventually(lambda: subprocess.run(health, check=False).returncode == 0)
    monkeypatch.setenv("TENURE_STORE", f"etcd://{clients}")
    return server


@pytest.fixture
def postgres(monkeypatch: pytest.MonkeyPatch) -> Iterator[Postgres]:
    """Debian's PostgreSQL with its default settings, as the default store."""
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        monkeypatch.setenv("TENURE_STORE", server.url)
        yield server
        server.end()
