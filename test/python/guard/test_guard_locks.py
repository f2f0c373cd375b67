"""The guard's locks are few, and none outlives its use."""

import pytest

from booking import add_instance, one, rows
from racing import DONE, REFUSED, WAITS, booking, resize, wait_until, window

SESSION_STATE = """
    SELECT name, setting FROM pg_settings WHERE source <> 'default'
    UNION ALL SELECT 'temporary schema', pg_my_temp_schema()::text
    UNION ALL SELECT 'cursors', count(*)::text FROM pg_cursors WHERE name <> ''
"""

CARD = booking("gpu=1", "wren")
TAKEN_KEY = booking("gpu=1", "wren", request_key="taken")

# Statements, and how each ends.  All choose a card, which takes a lock that the transaction's end does not release.
WORK = {
    "insert": [(CARD, DONE)],
    "deferred": [("SET CONSTRAINTS ALL DEFERRED", DONE), (CARD, DONE)],
    "nothing written": [(TAKEN_KEY + " ON CONFLICT DO NOTHING", DONE)],
    "book": [(f"SELECT resched.book({window(10, 12)}, 'gpu=1')", DONE)],
    "refusal": [(booking("gpu=8", "wren"), REFUSED)],
    "error before the check": [(TAKEN_KEY, "23505")],
    "error in a savepoint": [("SAVEPOINT before", DONE), (TAKEN_KEY, "23505"), ("ROLLBACK TO before", DONE)],
}


def locks_of(race, client):
    return rows(race.db, "SELECT locktype, mode FROM pg_locks WHERE pid = %s", client.pid)


@pytest.mark.parametrize("work", WORK)
def test_nothing_outlives_a_transaction(race, work):
    add_instance(race.db, "wren", "gpu=8")
    race.given(TAKEN_KEY)
    (client,) = race.clients(1)
    before = rows(client.connection, SESSION_STATE)
    client.begin()
    for statement, outcome in WORK[work]:
        assert client.step(statement) == outcome
    accepted = work in ("insert", "book")
    assert race.advisory_locks(client) == (1 if accepted else 0), "only the claim outlives a statement"
    client.do("COMMIT")
    assert locks_of(race, client) == []
    assert rows(client.connection, SESSION_STATE) == before


def test_tables_are_locked_again_after_their_locks_were_released(race):
    (client,) = race.clients(1)
    question = f"SELECT resched.fits('kestrel', {window(10, 12)}, 'seats=1')"
    holds = "SELECT count(*) FROM pg_locks WHERE pid = %s AND relation = 'resched.devices'::regclass"
    for release in ("ROLLBACK TO before", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN"):
        client.begin("SAVEPOINT before", question, release)
        assert one(race.db, holds, client.pid) == 0
        client.do(question)
        assert one(race.db, holds, client.pid) == 1
        client.do("COMMIT")


def test_a_hold_is_confirmed_from_another_connection(race):
    a, b = race.clients(2)
    a.do(booking(8, state="held", expires_at="2129-01-01"))
    b.do("UPDATE resched.bookings SET state = 'confirmed', expires_at = NULL")
    assert locks_of(race, a) == locks_of(race, b) == []
    assert race.seats() == 8
    assert a.step(booking(1)) == REFUSED


def test_one_transaction_books_on_fifty_thousand_instances(db):
    db.execute("""
        INSERT INTO resched.instances (name) SELECT n FROM generate_series(1, 50000) n;
        INSERT INTO resched.capacities (instance, amount) SELECT name, 'seats=1' FROM resched.instances;
        ANALYZE resched.instances
    """)
    with db.transaction():
        written = db.execute(
            "INSERT INTO resched.bookings (instance, during, demand)"
            f" SELECT name, {window(10, 12)}, 'seats=1' FROM resched.instances"
        )
        assert written.rowcount == 50000
        assert one(db, "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'") == 1


# What waits for a transaction that holds 5 seats and the only card.
WAITERS = {
    "insert": booking(4),
    "update": resize(100, 4),
    "lowering": "UPDATE resched.capacities SET amount = 'seats=2' WHERE instance = 'kestrel'",
    "chooser": CARD,
    "book": f"SELECT resched.book({window(10, 12)}, 'gpu=1')",
}


@pytest.fixture
def holder(race):
    add_instance(race.db, "wren", "gpu=1")
    race.given(booking(1, id=100))
    (client,) = race.clients(1)
    client.begin(booking(5), CARD)
    return client


def assert_nobody_is_blocked(race, holder):
    (latecomer,) = race.clients(1)
    latecomer.do(resize(100, 2), booking(1))
    holder.do("ROLLBACK")
    latecomer.do(booking(5), CARD)
    assert race.seats() == 8


@pytest.mark.parametrize("waiter", WAITERS)
def test_a_wait_can_be_cancelled_or_time_out(race, holder, waiter):
    (client,) = race.clients(1)
    assert client.step(WAITERS[waiter]) == WAITS
    client.connection.cancel()
    assert client.finish() == "57014"
    assert locks_of(race, client) == []
    for setting, sqlstate in [("lock_timeout", "55P03"), ("statement_timeout", "57014")]:
        client.begin("SAVEPOINT before")
        client.send(f"SET LOCAL {setting} = '30ms'; {WAITERS[waiter]}")
        assert client.finish() == sqlstate
        assert race.advisory_locks(client) == 0
        client.do("ROLLBACK TO before", "COMMIT")
    assert_nobody_is_blocked(race, holder)


@pytest.mark.parametrize("waiter", WAITERS)
def test_a_backend_terminated_while_it_waits_leaves_nothing(race, holder, waiter):
    (client,) = race.clients(1)
    assert client.step(WAITERS[waiter]) == WAITS
    race.given(f"SELECT pg_terminate_backend({client.pid})")
    wait_until(lambda: locks_of(race, client) == [])
    assert_nobody_is_blocked(race, holder)


@pytest.mark.parametrize("rival", [booking(8), "TRUNCATE resched.capacities"], ids=["booking", "truncate"])
def test_a_cursor_that_fails_keeps_the_locks_of_what_it_has_booked(race, rival):
    race.given(f"CREATE FUNCTION take_all() RETURNS int LANGUAGE sql AS $${booking(8)} RETURNING 1$$")
    a, b = race.clients(2)
    a.begin("DECLARE twice CURSOR FOR SELECT take_all() FROM generate_series(1, 2)", "FETCH twice", "SAVEPOINT next")
    assert a.step("FETCH twice") == REFUSED
    a.do("ROLLBACK TO next")
    b.send(rival)
    wait_until(lambda: b.has_ended() or one(race.db, "SELECT pg_blocking_pids(%s)", b.pid))
    a.do("COMMIT")
    assert b.finish() == REFUSED
