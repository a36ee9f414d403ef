"""Messages name Python's arguments, and the commands that they suggest work."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import tenure
from support import COMMAND, PATIENCE

FLAGS = "--wait Stand by with --wait, Allow more with --attempts"


def test_flags_in_a_path_or_a_key_stay_as_they_are(store: Path) -> None:
    (odd := store / FLAGS).mkdir()
    once = tenure.claim("job", store=odd, once=f"a {FLAGS}", attempts=1)
    lease = once.acquire()
    with pytest.raises(tenure.Held) as refused:
        tenure.claim("job", store=odd).acquire()
    assert f"  {odd}\n" in str(refused.value)
    assert str(refused.value).endswith(
        f"wait=True, or ask it to step down with `tenure stop job --store '{odd}'`."
    )
    lease.release()

    with pytest.raises(tenure.Held, match="Allow more with attempts=N") as refused:
        once.acquire()
    _, *words = shlex.split(str(refused.value).split("`")[1])
    subprocess.run([COMMAND, *words], check=True)
    once.acquire().release()


def test_other_advice_names_arguments_too(store: Path) -> None:
    with tenure.claim("job", once_per="year", entrypoint="vacuum"):
        pass
    advice = (
        "with the argument `once`. If they are one, give both the same `entrypoint`"
    )
    with pytest.raises(tenure.Invalid, match=advice):
        tenure.claim("job", once_per="year").acquire()
    (store / ".authority-lease-job.zone").write_text("{")
    with pytest.raises(tenure.Unjudgeable, match="anew with the argument `zone`"):
        tenure.claim("job", once_per="year").acquire()
    with pytest.raises(tenure.Invalid, match="give the argument `store` or TENURE_"):
        tenure.status("job", store="")


def test_an_inherited_store_is_refused_where_it_is_ambiguous(store: Path) -> None:
    tenure.claim("job").acquire().release()
    (inner := store / "inner").mkdir()

    def inside_a_run(call: str) -> str:
        script = f"import os, tenure; tenure.{call}"
        run = [COMMAND, "run", "outer", "--store", str(inner), "--", sys.executable]
        ran = subprocess.run(
            [*run, "-c", script], capture_output=True, check=False, timeout=PATIENCE
        )
        return ran.stderr.decode() if ran.returncode else "done"

    for call in ["claim('job').acquire()", "status('job')", "forget('job', 'key')"]:
        refusal = inside_a_run(call)
        assert "tenure.Invalid: it is ambiguous" in refusal
        assert "Name one of the two with the argument `store`" in refusal
    assert not tenure.history("job", store=inner)
    for call in ["claim('new')", "claim('job', store=os.environ['TENURE_STORE'])"]:
        assert inside_a_run(f"{call}.acquire()") == "done"
    assert tenure.history("new", store=inner) and tenure.history("job", store=inner)
