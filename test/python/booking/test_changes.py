"""Changes to a booking that come from another connection, or in a later transaction, when now() has moved on."""

import pytest

from booking import fails, hours, one, refused, rows

W = hours(1, 2)
RUNNING = "[2020-01-01, 2100-01-01)"


@pytest.fixture
def booker(db, connect):
    """A connection that is no admin's."""
    db.execute("SELECT resched.add_instance('kestrel', 'cpu=8, gpu=4', numa_nodes => 1)")
    db.execute("CREATE ROLE booker LOGIN; SELECT resched.grant_access('booker', 'book', own_only => true)")
    yield connect(user="booker")
    db.execute("DROP OWNED BY booker; DROP ROLE booker")


def book(conn, during, demand, options=""):
    return [id for (id,) in rows(conn, f"SELECT id FROM resched.book(%s, %s {options})", during, demand)]


def test_a_hold_is_confirmed_from_any_connection_and_twice(db, booker):
    first, _ = book(booker, W, "gpu=2", ", hold => '10 min', replicas => 2")
    assert one(db, "SELECT bool_and(state = 'held' AND expires_at > now() + '9 min') FROM resched.bookings")
    confirm = "SELECT state, expires_at FROM resched.confirm(%s, %s)"
    assert rows(db, confirm, first, False) == [("confirmed", None)]
    assert rows(booker, confirm, first, True) == [("confirmed", None)] * 2


@pytest.mark.parametrize("function", ["cancel", "release"])
def test_ending_keeps_elapsed_time(booker, function):
    end = f"SELECT state, upper(during) = now() FROM resched.{function}(%s)"
    for during, after in [
        (W, ("cancelled", False)),
        (RUNNING, ("confirmed", True)),
        ("[2019-01-01, 2019-02-01)", ("confirmed", False)),
    ]:
        (booking,) = book(booker, during, "gpu=4")
        assert rows(booker, end, booking) == [after]
        assert rows(booker, end, booking) == [(after[0], False)]


def test_resizing_a_running_booking_splits_it(db, booker):
    db.execute("ALTER TABLE resched.bookings ADD project text, ADD ref uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()")
    options = """, pin_cpus => true, request_key => 'k', columns => '{"project": "atlas"}'"""
    (booking,) = book(booker, RUNNING, "cpu=1, gpu=1", options)
    with booker.transaction():
        booker.execute("SELECT resched.reschedule(%s, demand => 'cpu=1, gpu=2')", [booking])
        parts = """SELECT id = %s, lower(during) = now(), upper(during) = now(), pins::text, project, request_key
                   FROM resched.bookings ORDER BY during"""
        assert rows(booker, parts, booking) == [
            (False, False, True, "cpu/0=1, gpu/0=1", "atlas", None),
            (True, True, False, "cpu/0=1, gpu/0=1, gpu/1=1", "atlas", "k"),
        ]
    with fails("42501", "elapsed"):
        booker.execute("SELECT resched.reschedule(%s, %s)", [booking, W])
    with refused():
        booker.execute("SELECT resched.reschedule(%s, demand => 'gpu=5')", [booking])
    assert one(booker, "SELECT count(*) FROM resched.bookings") == 2
