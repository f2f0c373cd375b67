"""A cursor that fails in a savepoint gives up the server's own locks, though what it did before still commits."""

import pytest

from booking import one
from racing import DONE, REFUSED, wait_until

GUARD = "SELECT resched.add_constraint('sat', 'k', capacity => 1)"
DEFERRED = "SELECT resched.add_constraint('sat', 'k', capacity => 1, timing => 'deferred')"
REPLACE = "SELECT resched.add_constraint('sat', 'k', capacity => 1, replace => true)"
ATTACH = "ALTER TABLE seat ATTACH PARTITION spare FOR VALUES IN (2)"
SIT = "INSERT INTO front VALUES (1, 1)"
SIT_APART = "INSERT INTO spare VALUES (2, 1)"
WIDEN = "CREATE OR REPLACE VIEW seated AS SELECT k FROM seat UNION ALL SELECT k FROM spare"


@pytest.fixture
def hall(race):
    race.given("""
        CREATE TABLE seat (block int, k int) PARTITION BY LIST (block);
        CREATE TABLE front PARTITION OF seat FOR VALUES IN (1);
        CREATE TABLE spare (LIKE seat);
        CREATE VIEW seated AS SELECT k FROM seat;
        CREATE VIEW sat AS SELECT k FROM seated;
        CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END';
        INSERT INTO seat VALUES (1, 1)""")
    return race


def begin_in_a_cursor_that_fails(client, statement):
    client.begin(f"DECLARE steps CURSOR FOR SELECT run(s) FROM unnest(ARRAY[$${statement}$$, 'SELECT 1 / 0']) s")
    client.do("FETCH steps", "SAVEPOINT next")
    assert client.step("FETCH steps") == "22012"
    client.do("ROLLBACK TO next")


def send_beside(race, client, statement):
    client.send(statement)
    wait_until(lambda: client.has_ended() or one(race.db, "SELECT pg_blocking_pids(%s)", client.pid))


@pytest.mark.parametrize("in_cursor", ["write", "change"])
@pytest.mark.parametrize(
    ("given", "write", "change"),
    [
        pytest.param("SELECT", SIT, GUARD, id="add"),
        pytest.param(GUARD, SIT_APART, ATTACH, id="attach"),
        pytest.param(GUARD, SIT_APART, WIDEN, id="another table"),
        pytest.param(
            GUARD,
            "INSERT INTO front VALUES (1, 2)",
            "CREATE OR REPLACE VIEW seated AS SELECT block AS k FROM seat",
            id="another key",
        ),
    ],
)
def test_a_write_and_a_schema_change_do_not_pass_each_other(hall, given, write, change, in_cursor):
    hall.given(given)
    first, second = (write, change) if in_cursor == "write" else (change, write)
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, first)
    send_beside(hall, b, second)
    a.do("COMMIT")
    assert b.finish() == REFUSED


@pytest.mark.parametrize("change", [ATTACH, WIDEN], ids=["attach", "view"])
def test_a_new_constraint_waits_for_a_schema_change(hall, change):
    hall.given(SIT_APART)
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, change)
    send_beside(hall, b, GUARD)
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_new_constraint_guards_a_partition_that_was_being_made(hall):
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, "CREATE TABLE back PARTITION OF seat FOR VALUES IN (2)")
    send_beside(hall, b, GUARD)
    a.do("COMMIT")
    assert (b.finish(), b.step("INSERT INTO seat VALUES (2, 1)")) == (DONE, REFUSED)


def test_a_constraint_that_is_not_validated_holds_back_writers(hall):
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, "SELECT resched.add_constraint('sat', 'k', capacity => 1, validate => false)")
    send_beside(hall, b, SIT)
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_deferred_check_does_not_go_with_a_constraint_that_is_replaced(hall):
    hall.given(DEFERRED)
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, SIT)
    send_beside(hall, b, REPLACE)
    a.send("COMMIT")
    assert (a.finish(), b.finish()) != (DONE, DONE)
    assert one(hall.db, "SELECT count(*) FROM sat") == 1


def test_an_index_that_is_built_concurrently_has_the_row(hall):
    hall.given(GUARD)
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, "INSERT INTO front VALUES (1, 2)")
    send_beside(hall, b, "CREATE INDEX CONCURRENTLY ON front (k)")
    a.do("COMMIT")
    assert b.finish() == DONE
    assert b.step("SET enable_seqscan = off; INSERT INTO front VALUES (1, 2)") == REFUSED


@pytest.mark.parametrize(
    "meanwhile",
    [
        "SELECT",
        "CREATE INDEX CONCURRENTLY ON front (k)",
        "SELECT resched.add_constraint('sat', 'k', capacity => 1, validate => false, name => 'other')",
    ],
    ids=["nothing", "index", "constraint"],
)
def test_a_deferred_row_that_lost_its_lock_does_not_commit(hall, meanwhile):
    hall.given(DEFERRED)
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, "INSERT INTO front VALUES (1, 2)")
    send_beside(hall, b, meanwhile)
    assert (a.step("COMMIT"), b.finish()) == ("55000", DONE)
    assert one(hall.db, "SELECT count(*) FROM sat") == 1


@pytest.mark.parametrize(
    ("meanwhile", "sqlstate", "message"),
    [
        ("TRUNCATE front", "XX001", b"could not read block"),
        ("VACUUM FULL front", "XX000", b"failed to fetch tuple1 for AFTER trigger"),
    ],
)
@pytest.mark.parametrize(
    "deferred",
    [DEFERRED, "CREATE TABLE known (k int UNIQUE); ALTER TABLE front ADD FOREIGN KEY (k) REFERENCES known (k) {}"],
    ids=["guard", "foreign key"],
)
def test_the_server_fails_any_deferred_trigger_whose_row_is_gone(hall, deferred, meanwhile, sqlstate, message):
    hall.given("DELETE FROM front", deferred.format("INITIALLY DEFERRED"))
    a, b = hall.clients(2)
    begin_in_a_cursor_that_fails(a, SIT)
    b.do(meanwhile)
    a.do("TABLE spare")  # Any new lock has it hear of the change.
    assert a.step("COMMIT") == sqlstate
    assert message in a.connection.pgconn.error_message
    assert one(hall.db, "SELECT count(*) FROM sat") == 0
