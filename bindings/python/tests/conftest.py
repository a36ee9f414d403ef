import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Processes


@pytest.fixture(autouse=True)
def store(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A fresh default store, and no settings from outside."""
    for name in [it for it in os.environ if it.startswith(("TENURE_", "ETCD"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TENURE_STORE", str(tmp_path))
    return tmp_path


@pytest.fixture
def processes(store: Path) -> Iterator[Processes]:
    processes = Processes()
    yield processes
    for process in reversed(processes.started):
        process.end()
