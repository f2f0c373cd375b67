"""What every replay needs: a database of its own, a progress line and a way to hand back its outcome."""

import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

import psycopg
from psycopg import sql

Connection = psycopg.Connection[tuple[Any, ...]]
Item = TypeVar("Item")

TERMINAL_REFRESH_SECONDS = 0.2
LOG_REFRESH_SECONDS = 15
OFFERS_PER_CALL = 1000

INSERT_BOOKING = """
    INSERT INTO resched.bookings (instance, during, demand)
    VALUES (offer[1], tstzrange(offer[2]::timestamptz, offer[3]::timestamptz), offer[4]::resched.resources)
"""
ADMIT = """
    CREATE OR REPLACE PROCEDURE pg_temp.admit(offers text[], INOUT admitted boolean[]) LANGUAGE plpgsql AS $$
    DECLARE
        offer text[];
    BEGIN
        FOREACH offer SLICE 1 IN ARRAY offers LOOP
            BEGIN
                {insert};
                admitted := admitted || true;
            EXCEPTION WHEN exclusion_violation THEN
                admitted := admitted || false;
            END;
            COMMIT;
        END LOOP;
    END $$
"""


@dataclass
class Outcome:
    """The summary, a row for each decision that an oracle file lists, and whatever was found wrong."""

    summary: dict[str, str]
    rows: list[tuple[str, ...]]
    faults: list[str] = field(default_factory=list)


@contextmanager
def scratch_database(setup: bool = True) -> Iterator[Connection]:
    """A new database with the extension and, unless told otherwise, its tables.  It is dropped afterwards."""
    name = f"replay_{uuid.uuid4().hex}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        try:
            with psycopg.connect(dbname=name, autocommit=True) as connection:
                connection.execute("CREATE EXTENSION resched CASCADE")
                if setup:
                    connection.execute("SELECT resched.setup()")
                yield connection
        finally:
            admin.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(name)))


def add_instance(connection: Connection, name: str, capacity: str, gpu_model: str | None = None) -> None:
    connection.execute(
        "SELECT resched.add_instance(%s, %s::resched.resources, gpu_model => %s)", (name, capacity, gpu_model)
    )


def admit(connection: Connection, insert: str, offers: Sequence[tuple[object, ...]], noun: str) -> list[bool]:
    """Runs the INSERT for each offer, in a transaction of its own, and says which of them the guard let in.

    The INSERT sees an offer as the text array "offer".  The loop is in the server, to save a round trip a row.
    """
    connection.execute(ADMIT.format(insert=insert))
    admitted: list[bool] = []
    waiting = with_progress(offers, noun)
    while batch := [list(map(str, offer)) for offer in islice(waiting, OFFERS_PER_CALL)]:
        [(answers,)] = connection.execute("CALL pg_temp.admit(%s, '{}')", (batch,))
        admitted += answers
    return admitted


def count_overbooked(connection: Connection, own_table: str | None) -> int:
    if own_table:
        [(count,)] = connection.execute("SELECT count(*) FROM resched.violations(%s::regclass)", (own_table,))
    else:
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
