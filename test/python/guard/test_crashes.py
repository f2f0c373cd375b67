"""Bookings outlast a server that is killed."""

import itertools

import pytest

import estate
from booking import accepts, add_instance, hours, insert, one
from racing import DONE, REFUSED, WAITS, Client, booking
from servers import new_server
from stress import builtin, own
from stress.client import Fault
from stress.crashes import crashing_storm, issue_receipts

numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    with new_server("victim") as server:
        yield server


@pytest.fixture
def victim(server):
    name = f"victim_{next(numbers)}"
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with server.connect(name) as connection:
        connection.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
        yield connection


def storm(server, victim, workload, crashes, sabotage="SELECT"):
    victim.execute(workload.setup)
    issue_receipts(victim, workload)
    victim.execute(sabotage)
    return list(crashing_storm(estate.address(victim), workload, 500 * crashes, 1, 6, server.name, crashes))


@pytest.mark.parametrize(("workload", "crashes"), [(builtin.WORKLOAD, 3), (own.PLAIN, 1)], ids=["builtin", "own"])
def test_a_storm_with_crashes_loses_nothing(server, victim, workload, crashes):
    reports = storm(server, victim, workload, crashes)
    assert len(reports) == crashes
    assert all(report.tally.receipts for report in reports)


def test_the_storm_notices_a_row_that_vanishes(server, victim):
    with pytest.raises(Fault, match="acknowledged bookings were lost"):
        storm(server, victim, builtin.WORKLOAD, 3, "DROP TRIGGER note_deleted ON resched.bookings")


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", REFUSED), ("ROLLBACK", DONE)])
def test_a_prepared_booking_keeps_its_room_and_an_open_one_does_not(server, victim, ending, outcome):
    name = victim.info.dbname
    add_instance(victim, "kestrel", "seats=8")
    victim.execute(f"BEGIN; {booking(8)}; PREPARE TRANSACTION 'all seats'")
    victim.execute("BEGIN")
    insert(victim, "kestrel", hours(20, 22), "seats=8")
    one(victim, "SELECT pg_switch_wal()")
    server.crash()
    victim.close()

    with server.connect(name) as observer, server.connect(name) as connection:
        assert accepts(observer, "kestrel", hours(20, 22), "seats=8")
        booker = Client(connection, observer)
        assert booker.step(booking(1)) == WAITS
        observer.execute(f"{ending} PREPARED 'all seats'")
        assert booker.finish() == outcome
