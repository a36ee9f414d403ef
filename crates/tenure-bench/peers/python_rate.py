"""Prints the seconds for one claim and release, among 500 names that were all used before.

The arguments are `tenure`, `filelock` or `updates`, a directory or a database's URL, and a count of threads.
`updates` is two committed updates of a row, which is the least that a lease can cost on PostgreSQL.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import cycle
from time import perf_counter

NAMES, SECONDS = 500, 1
tool, store, threads = sys.argv[1], sys.argv[2], int(sys.argv[3])
package = import_module("psycopg" if tool == "updates" else tool)
own = threading.local()


def use(name: int) -> None:
    if tool == "tenure":
        with package.claim(f"customer/{name}", store=store, wait=True):
            pass
    elif tool == "filelock":
        with package.FileLock(f"{store}/{name}.lock"):
            pass
    else:
        for holder in ("me", None):
            update = "UPDATE leases SET holder = %s WHERE name = %s"
            own.connection.execute(update, [holder, name])


def rate(first: int) -> float:
    if tool == "updates":
        own.connection = package.connect(store, autocommit=True)
    names = range(first, NAMES, threads)
    for name in names:
        use(name)
    ready.wait()
    began, done = perf_counter(), 0
    for name in cycle(names):
        if perf_counter() > began + SECONDS:
            break
        use(name)
        done += 1
    return done / (perf_counter() - began)


ready = threading.Barrier(threads)
with ThreadPoolExecutor(threads) as pool:
    print(1 / sum(pool.map(rate, range(threads))))
