"""Waits that end without the role."""

from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from threading import Barrier

import tenure


def outcome(claim: tenure.Claim) -> str:
    try:
        with claim:
            return "served"
    except tenure.Held as refusal:
        return refusal.cause


def test_only_the_newest_of_those_that_supersede_is_served() -> None:
    with ThreadPoolExecutor() as pool:
        with tenure.claim("job"):
            newest = tenure.claim("job", wait=60, supersede=True)
            jobs = [pool.submit(outcome, newest) for _ in range(2)]
            wait(jobs, return_when=FIRST_COMPLETED)
        assert sorted(it.result() for it in jobs) == ["served", "superseded"]


def test_of_blocks_that_wait_for_each_other_one_is_refused() -> None:
    both_hold = Barrier(2)

    def nest(outer: str, inner: str) -> str:
        with tenure.claim(outer):
            both_hold.wait()
            return outcome(tenure.claim(inner, wait=60))

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(nest, "ab", "ba")) == ["deadlock", "served"]
