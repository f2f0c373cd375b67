"""What every replay needs: a database of its own, a progress line and a way to hand back its outcome."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

import psycopg
from psycopg import sql

Connection = psycopg.Connection[tuple[Any, ...]]
Item = TypeVar("Item")

TERMINAL_REFRESH_SECONDS = 0.2
LOG_REFRESH_SECONDS = 15


@dataclass
class Outcome:
    """The summary, a row for each decision that an oracle file lists, and whatever was found wrong."""

    summary: dict[str, str]
    rows: list[tuple[str, ...]]
    faults: list[str] = field(default_factory=list)


@contextmanager
def scratch_database() -> Iterator[Connection]:
    """A new database with the tables of resched, dropped afterwards."""
    name = f"replay_{os.getpid()}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        try:
            with psycopg.connect(dbname=name, autocommit=True) as connection:
                connection.execute("CREATE EXTENSION resched CASCADE")
                connection.execute("SELECT resched.setup()")
                yield connection
        finally:
            admin.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))


def add_instance(connection: Connection, name: str, capacity: str, gpu_model: str | None = None) -> None:
    connection.execute(
        "SELECT resched.add_instance(%s, %s::resched.resources, gpu_model => %s)", (name, capacity, gpu_model)
    )


def admit(connection: Connection, instance: str, start: datetime, end: datetime, demand: str) -> bool:
    """Inserts one booking, in a transaction of its own, and says whether the guard let it in."""
    try:
        connection.execute(
            "INSERT INTO resched.bookings (instance, during, demand) VALUES (%s, tstzrange(%s, %s), %s)",
            (instance, start, end, demand),
        )
    except psycopg.errors.ExclusionViolation:
        return False
    return True


def count_overbooked(connection: Connection) -> int:
    [(count,)] = connection.execute("SELECT count(*) FROM resched.audit(tstzrange(NULL, NULL))")
    return int(count)


def with_progress(items: Sequence[Item], noun: str) -> Iterator[Item]:
    """Yields the items while showing how far they have got: in place on a terminal, now and then in a log."""
    terminal = sys.stderr.isatty()
    interval = TERMINAL_REFRESH_SECONDS if terminal else LOG_REFRESH_SECONDS
    started = shown = time.monotonic()
    try:
        for done, item in enumerate(items):
            if (now := time.monotonic()) - shown >= interval:
                shown = now
                line = f"{done:,} of {len(items):,} {noun} ({done / len(items):.0%}), {done / (now - started):,.0f}/s"
                print(f"\r{line}\033[K" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        if terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
