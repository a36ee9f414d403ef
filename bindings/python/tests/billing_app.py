"""Celery tasks that would lose updates without their lock."""

import functools
import os
import time
from typing import Any

import psycopg
from celery import Celery

import tenure

app = Celery()


@functools.cache
def database() -> psycopg.Connection[Any]:
    return psycopg.connect(os.environ["TENURE_STORE"], autocommit=True)


@tenure.claim(lambda customer: f"customer/{customer}", wait=True)
def add_one(customer: int) -> None:
    found = database().execute("SELECT total FROM accounts WHERE id = %s", [customer])
    total = next(found)[0] + 1
    time.sleep(0.002)
    database().execute(
        "UPDATE accounts SET total = %s WHERE id = %s", [total, customer]
    )


def _bill(customer: int) -> None:
    try:
        add_one(customer)
    except tenure.Error as error:
        database().execute("INSERT INTO errors VALUES (%s)", [str(error)])


bill = app.task(_bill)
