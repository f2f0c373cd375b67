"""Short ways to write bookings in tests.  Times are hours from a midnight in the future."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from json import loads

import psycopg
import pytest
from psycopg import sql
from psycopg.types.range import Range

MIDNIGHT = datetime(2130, 3, 1, tzinfo=UTC)


def at(hour):
    return None if hour is None else MIDNIGHT + timedelta(hours=hour)


def hours(start, end):
    return Range(at(start), at(end), "[)")


def one(conn, query, *arguments):
    return conn.execute(query, arguments or None).fetchone()[0]


def rows(conn, query, *arguments):
    return conn.execute(query, arguments or None).fetchall()


def amounts(text):
    """A resources value that was cast to json and then to text, without its zeros."""
    return {name: amount for name, amount in loads(text, parse_float=Decimal).items() if amount}


def add_instance(conn, name, capacity):
    conn.execute("SELECT resched.add_instance(%s, %s)", [name, capacity])


def insert(conn, instance, during, demand, **columns):
    """Returns the new booking's id."""
    columns = {"instance": instance, "during": during, "demand": demand, **columns}
    statement = sql.SQL("INSERT INTO resched.bookings ({}) VALUES ({}) RETURNING id").format(
        sql.SQL(", ").join(map(sql.Identifier, columns)), sql.SQL(", ").join(sql.Placeholder() * len(columns))
    )
    return conn.execute(statement, list(columns.values())).fetchone()[0]


def accepts(conn, instance, during, demand, **columns):
    """Whether the booking is accepted.  It is not kept."""
    try:
        with conn.transaction(force_rollback=True):
            insert(conn, instance, during, demand, **columns)
    except psycopg.errors.ExclusionViolation:
        return False
    return True


@contextmanager
def fails(sqlstate, saying=""):
    """Expects an error with the text in its message, detail or hint, and yields pytest's record of it."""
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    assert caught.value.sqlstate == sqlstate, caught.value
    assert saying in str(caught.value)


def refused(saying=""):
    return fails("23P01", saying)
