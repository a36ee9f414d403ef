"""Keys, causes, and work that is done exactly once."""

import psycopg
import pytest

import tenure
from support import Postgres


def test_a_lease_has_its_key_and_an_offset_moves_the_period() -> None:
    night = tenure.claim("job", zone="UTC", once_per="day", offset=22 * 3600)
    with night as lease:
        assert lease.key and lease.key.endswith("T22:00:00Z/24h")
        assert lease.variables["TENURE_KEY"] == lease.key
        with pytest.raises(tenure.Unsupported):
            lease.success_sql()


def test_the_last_tenure_has_its_cause_and_the_history_has_all_roles() -> None:
    with tenure.claim("first") as lease:
        tenure.stop("first", wait=False)
        assert lease.wait(30)
    with tenure.claim("second"):
        pass
    last = tenure.status("first").last
    assert last
    assert (last.role, last.outcome, last.cause) == ("first", "stopped", "stop")
    assert [it.role for it in tenure.history()] == ["second", "first"]


def test_only_a_commit_is_a_success(postgres: Postgres) -> None:
    claim = tenure.claim("billing", once="march", on_commit=True)
    with psycopg.connect(postgres.url) as connection:
        with pytest.raises(tenure.Uncommitted), claim as lease:
            connection.execute(*lease.success_sql())
            connection.rollback()
        with claim as lease, connection.transaction():
            connection.execute(*lease.success_sql())
            assert lease.success_sql("${}")[0].endswith("($1, $2, $3)")
    with pytest.raises(tenure.AlreadyDone), claim:
        pass
    outcomes = [it.outcome for it in tenure.history("billing")]
    assert outcomes == ["succeeded", "failed"]
