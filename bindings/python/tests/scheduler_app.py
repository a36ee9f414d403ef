"""A web application with a scheduler that must run in only one of its workers."""

import os
import threading
from collections.abc import Callable

import tenure


def schedule() -> None:
    with (
        tenure.claim("job", wait=True, ttl=600) as lease,
        open(os.environ["TICKS"], "a") as ticks,
    ):
        # Unfenced, so that an overlap would show.
        while not lease.wait(0.005):
            print(lease.epoch, os.getpid(), file=ticks, flush=True)


def app(environment: object, respond: Callable[..., object]) -> list[bytes]:
    respond("200 OK", [])
    return [b"served"]


threading.Thread(target=schedule, daemon=True).start()
