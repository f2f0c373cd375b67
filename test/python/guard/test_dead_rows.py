"""Checks have the index pass over dead rows, and over no row that anyone can still count."""

import psycopg
import pytest

from booking import one

ROWS = 2000
BOOK = "INSERT INTO stays VALUES (1, '[2130-01-01,)')"
LEFT = "SELECT resched.remaining('stays', 1, '[2130-01-01,2130-01-02)')"


@pytest.fixture
def stays(conn):
    conn.execute(f"""
        CREATE TABLE stays (room integer, nights daterange) WITH (autovacuum_enabled = off);
        SELECT resched.add_constraint('stays', 'room', 'nights', capacity => {ROWS})
    """)
    return conn


def fill(conn, rows=ROWS):
    conn.execute(f"INSERT INTO stays SELECT 1, '[2130-01-01,)' FROM generate_series(1, {rows})")


def entries_read(conn, statement):
    query = "SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid = 'stays'::regclass"
    with conn.transaction(force_rollback=True):
        before = one(conn, query)
        conn.execute(statement)
        return one(conn, query) - before


def leave_refused_rows(conn):
    with pytest.raises(psycopg.errors.ExclusionViolation):
        fill(conn, ROWS + 1)


@pytest.mark.parametrize("statement", [BOOK, LEFT], ids=["check", "question"])
def test_refused_rows_are_read_once(stays, statement):
    leave_refused_rows(stays)
    assert entries_read(stays, statement) > ROWS
    assert entries_read(stays, statement) < 20


def test_refused_rows_beneath_a_view_are_read_once(conn):
    conn.execute(f"""
        CREATE TABLE stays (room integer, nights daterange) WITH (autovacuum_enabled = off);
        CREATE INDEX ON stays (room);
        INSERT INTO stays SELECT generate_series(2, 5000), '[2130-01-01,)';
        ANALYZE stays;
        CREATE VIEW taken AS SELECT * FROM stays;
        SELECT resched.add_constraint('taken', 'room', 'nights', capacity => {ROWS})
    """)
    leave_refused_rows(conn)
    assert entries_read(conn, BOOK) > ROWS
    assert entries_read(conn, BOOK) < 20


def test_an_old_snapshot_still_counts_deleted_rows(stays, connect):
    fill(stays)
    leave_refused_rows(stays)
    reader = connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    stays.execute("DELETE FROM stays")
    stays.execute(BOOK)
    stays.execute(BOOK)
    assert one(reader, LEFT) == 0


@pytest.mark.parametrize("change", ["DELETE FROM stays", "UPDATE stays SET room = 2"])
def test_rows_whose_removal_is_undone_still_count(stays, change):
    fill(stays)
    leave_refused_rows(stays)
    with stays.transaction(force_rollback=True):
        stays.execute(change)
        stays.execute(BOOK)
    with pytest.raises(psycopg.errors.ExclusionViolation):
        stays.execute(BOOK)


def test_rows_in_flight_among_dead_ones_still_count(stays, connect):
    writer = connect()
    writer.execute("BEGIN")
    fill(writer, ROWS - 1)
    with stays.transaction(force_rollback=True):
        stays.execute("SET LOCAL session_replication_role = replica")
        fill(stays)
    stays.execute(BOOK)
    writer.execute("COMMIT")
    assert one(stays, LEFT) == 0
