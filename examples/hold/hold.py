"""Works for as long as this process holds the role, and no longer."""

import json
import os
from subprocess import PIPE, Popen
from threading import Event, Thread
from time import sleep

held = Event()
hold = Popen(["tenure", "hold", "worker", "--wait"], stdin=PIPE, stdout=PIPE)


def work() -> None:
    while held.wait():
        print("working", flush=True)
        sleep(0.1)


Thread(target=work, daemon=True).start()
for line in hold.stdout or []:
    event = json.loads(line)["event"]
    if event == "lost":
        break
    held.set() if event in ("acquired", "verified") else held.clear()
os._exit(
    1
)  # Ends the work, and only then closes hold's stdin, which releases the role.
