"""Writers on the two sides of a guarded view's join, one step at a time."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

LINE = "INSERT INTO line VALUES (2, 'camera')"
MOVE = "UPDATE loan SET during = '[2130-01-01,2130-01-05)' WHERE id = 2"
FIRST_LOAN = "INSERT INTO line VALUES (1, 'camera')"
LOWER = "UPDATE gear SET stock = 1"


@pytest.fixture
def lending(db):
    db.execute("""
        CREATE TABLE gear (gear text PRIMARY KEY, stock int);
        CREATE TABLE loan (id int PRIMARY KEY, during daterange);
        CREATE TABLE line (loan int, gear text);
        CREATE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan;
        SELECT resched.add_constraint('lent', 'gear', 'during', supply => 'gear', supply_amount => 'stock');
        INSERT INTO gear VALUES ('camera', 2);
        INSERT INTO loan VALUES (1, '[2130-01-01,2130-01-05)'), (2, '[2130-02-01,2130-02-05)');
        INSERT INTO line VALUES (1, 'camera')""")
    return db


def is_accepted(conn, statement):
    try:
        conn.execute(statement)
    except psycopg.errors.ExclusionViolation:
        return False
    return True


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
@pytest.mark.parametrize(
    ("given", "first", "second"),
    [(FIRST_LOAN, LINE, MOVE), (FIRST_LOAN, MOVE, LINE), ("SELECT", LOWER, FIRST_LOAN), ("SELECT", FIRST_LOAN, LOWER)],
)
def test_the_second_waits_and_takes_what_the_first_leaves(lending, connect, given, first, second, isolation, ending):
    lending.execute(given)
    one, other = connect(), connect()
    one.execute(f"BEGIN; {first}")
    other.execute(f"BEGIN ISOLATION LEVEL {isolation}; SET statement_timeout = '60s'; SELECT FROM line")
    pid = other.info.backend_pid
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(is_accepted, other, second)
        while not lending.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]:
            assert not accepted.done()
        one.execute(ending)
        assert accepted.result() == (ending == "ROLLBACK")


def test_those_who_fit_neither_wait_nor_fail_to_serialize(lending, connect):
    lending.execute("UPDATE gear SET stock = 3")
    buyers = [connect(), connect()]
    for buyer in buyers:
        buyer.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; SET lock_timeout = '10s'; {FIRST_LOAN}")
    for buyer in buyers:
        buyer.execute("COMMIT")
    assert not is_accepted(lending, FIRST_LOAN)


def test_a_bad_amount_does_not_get_in_beside_an_update_that_has_no_check(db, connect):
    db.execute("""
        CREATE TABLE loan (id int, note text); CREATE TABLE line (loan int, n numeric); INSERT INTO loan VALUES (1);
        CREATE VIEW lent AS SELECT n FROM line JOIN loan ON id = loan;
        SELECT resched.add_constraint('lent', amount => 'n', capacity => 1)""")
    noter, other = connect(), connect()
    noter.execute("BEGIN; UPDATE loan SET note = 'late'")
    pid = other.info.backend_pid
    with ThreadPoolExecutor() as pool:
        inserted = pool.submit(other.execute, "INSERT INTO line VALUES (1, 1e40)")
        while not db.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]:
            assert not inserted.done()
        noter.execute("COMMIT")
        assert isinstance(inserted.exception(), psycopg.errors.NumericValueOutOfRange)
