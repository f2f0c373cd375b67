"""Adding and changing a constraint while others use its tables."""

import threading

import psycopg
import pytest

from booking import one

TABLES = """
    CREATE TABLE kinds (id int PRIMARY KEY, stock int);
    CREATE TABLE loans (kind int REFERENCES kinds, starts date, ends date);
    CREATE VIEW lent AS SELECT id AS kind, starts, ends FROM loans JOIN kinds ON id = kind;
    INSERT INTO kinds VALUES (1, 2);
    INSERT INTO loans VALUES (1, '2130-01-01', '2130-01-05');
"""
LIMITS = {
    "loans": ["capacity => 2", "capacity_column => 'kinds.stock'", "capacity => 2, timing => 'deferred'"],
    "lent": ["capacity => 2", "capacity => 2, predicate => 'kind > 0'"],
}
SUPPLY = "supply => 'kinds', supply_key => 'id', supply_amount => 'stock'"


def replacements(relation):
    return [
        f"SELECT resched.add_constraint('{relation}', 'kind', 'starts, ends', {limit}, replace => true)"
        for limit in [*LIMITS[relation], SUPPLY]
    ]


def ask(conn, relation):
    return one(conn, f"SELECT resched.remaining('{relation}', 1, '[2130-01-01,2130-01-02)', name => %s)", "c")


def guarded(conn, relation):
    conn.execute(TABLES)
    conn.execute(f"SELECT resched.add_constraint('{relation}', 'kind', 'starts, ends', capacity => 2, name => 'c')")


@pytest.mark.parametrize("relation", LIMITS)
def test_replacing_neither_waits_for_readers_nor_holds_them_up(conn, connect, relation):
    guarded(conn, relation)
    reader, latecomer = connect(autocommit=False), connect()
    reader.execute("TABLE loans; TABLE kinds; TABLE lent")
    for session in (conn, latecomer):
        session.execute("SET lock_timeout = '1ms'")
    for replacement in replacements(relation) * 2:
        with conn.transaction():
            conn.execute(replacement)
            assert ask(latecomer, relation) == 1
        assert ask(reader, relation) == 1


@pytest.mark.parametrize("relation", LIMITS)
def test_questions_and_writes_go_on_through_replacements(conn, connect, relation):
    guarded(conn, relation)
    done, seen = threading.Event(), set()

    def repeat(session, work):
        while not done.is_set():
            try:
                seen.add(work(session))
            except psycopg.Error as error:
                seen.add(error.sqlstate)

    def overbook(session):
        return session.execute("INSERT INTO loans SELECT 1, '2130-01-01', NULL FROM generate_series(1, 2)").rowcount

    works = (overbook, lambda session: ask(session, relation))
    threads = [threading.Thread(target=repeat, args=(connect(), work)) for work in works]
    for thread in threads:
        thread.start()
    try:
        for replacement in replacements(relation) * 40:
            conn.execute(replacement)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert seen == {1, "23P01"}


def test_with_an_index_and_no_validation_adding_reads_no_rows(conn):
    conn.execute(f"{TABLES}; INSERT INTO loans SELECT 1, '2130-01-04', '2130-01-06' FROM generate_series(1, 2)")
    conn.execute(
        "CREATE INDEX CONCURRENTLY live ON loans USING gist (kind, daterange(starts, ends) resched.window_ops)"
    )
    read = "SELECT pg_stat_get_xact_blocks_fetched('loans'::regclass)"
    with conn.transaction():
        before = one(conn, read)
        conn.execute("SELECT resched.add_constraint('loans', 'kind', 'starts, ends', capacity => 2, validate => false)")
        assert one(conn, read) == before
    assert one(conn, "SELECT index::text FROM resched.constraints") == "live"
    assert one(conn, "SELECT during FROM resched.violations('loans')") == "[2130-01-04,2130-01-05)"


def test_a_forced_excess_can_be_worked_off(conn):
    guarded(conn, "lent")
    conn.execute("SELECT resched.force($$INSERT INTO loans SELECT 1, '2130-01-01', NULL FROM generate_series(1, 3)$$)")
    with pytest.raises(psycopg.errors.ExclusionViolation):
        conn.execute("INSERT INTO loans VALUES (1, '2130-02-01', NULL)")
    conn.execute("UPDATE loans SET ends = '2130-01-03' WHERE ends IS NULL")
    assert one(conn, "SELECT during FROM resched.violations('lent')") == "[2130-01-01,2130-01-03)"
