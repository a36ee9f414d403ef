import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tenure
from support import COMMAND, outcomes


def test_one_wheel_has_the_module_and_the_native_command() -> None:
    wheel = importlib.metadata.distribution("tenure").read_text("WHEEL")
    assert wheel and "-abi3-" in wheel
    assert not Path(COMMAND).read_bytes().startswith(b"#!")
    version = subprocess.check_output([COMMAND, "--version"], text=True)
    assert version.split()[:2] == ["tenure", tenure.__version__]


def test_importing_and_claiming_load_no_large_module() -> None:
    script = (
        "import sys; before = set(sys.modules); import tenure\n"
        "with tenure.claim('job'): print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tenure._native" in loaded
    assert not {"asyncio", "dataclasses", "inspect", "json", "typing"} & set(loaded)
    assert all(getattr(tenure, name) for name in tenure.__all__)


@pytest.mark.parametrize("release", [None, "13975cc"])
def test_the_examples_in_the_manual_run(store: Path, release: str | None) -> None:
    project = Path(__file__).parents[3]
    page = (project / "docs/python.md").read_text()
    if release:
        show = ["git", "show", f"{release}:docs/python.md"]
        page = subprocess.check_output(show, cwd=project, text=True)
    script = "".join(re.findall(r"(?s)```python\n(.*?)```", page))
    script = script.replace("/srv/data", str(store))
    script += "while not tenure.status('scheduler').holder: pass"
    printed = subprocess.check_output([sys.executable, "-Werror", "-c", script])
    assert b"holds it since" in printed and b"migrating" in printed
    assert (store / "state").read_text() == "done"
    assert outcomes("report") == ["succeeded"]
