"""Writers that choose cards, cores or instances at the same time."""

import pytest

from booking import add_instance, rows
from racing import CHOSEN, DONE, LEVELS, REFUSED, STARTED, WAITS, booking, window

# Widens the gap between choosing and publishing, in which a choice cannot be seen.
DAWDLE = "ALTER TABLE resched.bookings ADD CONSTRAINT test_dawdle CHECK (pg_sleep(0.01) IS NOT NULL)"

CARD = booking("gpu=1", "wren")
ADD_CARD = "INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('wren', 'gpu', 2)"
FAIL_CARD = "UPDATE resched.devices SET healthy = false WHERE ordinal = 1"
EIGHT = [str(number) for number in range(8)]


def book(demand, options=""):
    return f"SELECT resched.book({window(10, 12)}, '{demand}'{options})"


def chosen(race, expression):
    return [value for (value,) in rows(race.db, f"SELECT {expression} FROM resched.bookings ORDER BY 1")]


def eight_at_once(race, statement):
    """None commits until all have succeeded, so none has waited for another's transaction."""
    clients = race.clients(8)
    race.given(DAWDLE)
    for number, client in enumerate(clients):
        client.begin(level=LEVELS[number % len(LEVELS)])
    for client in clients:
        client.send(statement)
    assert [client.settle() for client in clients] == [DONE] * 8
    for client in clients:
        client.do("COMMIT")


@pytest.mark.parametrize("statement", [CARD, book("gpu=1")], ids=["insert", "book"])
def test_eight_at_once_get_eight_cards(race, statement):
    add_instance(race.db, "wren", "gpu=8")
    eight_at_once(race, statement)
    assert chosen(race, "resched.gpus(pins)") == EIGHT


def test_eight_at_once_get_eight_cores(race):
    race.given("SELECT resched.add_instance('wren', 'cpu=8', numa_nodes => 2)")
    eight_at_once(race, book("cpu=1", ", pin_cpus => true"))
    assert chosen(race, "resched.cpuset(pins)") == EIGHT


def test_eight_at_once_get_eight_instances(race):
    for name in EIGHT:
        add_instance(race.db, name, "cpu=4")
    eight_at_once(race, book("cpu=3"))
    assert chosen(race, "instance") == EIGHT


@pytest.mark.parametrize("statement", [CARD, book("gpu=1")], ids=["insert", "book"])
def test_after_a_wait_the_card_is_chosen_again(race, statement):
    add_instance(race.db, "wren", "gpu=2")
    first, second, chooser, latecomer = race.clients(4)
    first.begin(CARD)
    second.begin(CARD)
    assert chooser.step(statement) == WAITS
    first.do("COMMIT")
    assert chooser.settle() == WAITS
    second.do("ROLLBACK")
    assert chooser.finish() == DONE
    assert latecomer.step(statement) == REFUSED
    assert chosen(race, "resched.gpus(pins)") == ["0", "1"]


def test_after_a_wait_the_instance_is_chosen_again(race):
    first, second, chooser = race.clients(3)
    first.begin(booking(8, "kestrel"))
    second.begin(booking(8, "osprey"))
    assert chooser.step(book("seats=8")) == WAITS
    first.do("COMMIT")
    second.do("ROLLBACK")
    assert chooser.finish() == DONE
    assert chosen(race, "instance") == ["kestrel", "osprey"]


def test_book_chooses_again_when_it_loses_the_room_that_it_chose(race):
    chooser, rival = race.clients(2)
    chooser.run_until(STARTED, book("seats=8"))
    rival.do(booking(8, "kestrel"))
    assert chooser.resume() == DONE
    assert chosen(race, "instance") == ["kestrel", "osprey"]


def test_pins_that_are_given_do_not_spoil_a_choice(race):
    add_instance(race.db, "wren", "gpu=2")
    chooser, pinner = race.clients(2)
    chooser.run_until(CHOSEN, CARD)
    pinner.send("SET statement_timeout = '100ms'; " + booking("gpu=1", "wren", pins="gpu/0=1"))
    assert pinner.finish() == "57014", "it waits for the choice to be published"
    assert chooser.resume() == DONE


def test_a_chooser_that_is_stuck_holds_nobody_up_for_long(race):
    add_instance(race.db, "wren", "gpu=1")
    stuck, other = race.clients(2)
    stuck.run_until(CHOSEN, CARD)
    assert other.step(CARD) == DONE
    assert stuck.resume() == REFUSED


@pytest.mark.parametrize(("meanwhile", "pins"), [("SELECT", ["0"]), (FAIL_CARD, [None])], ids=["alone", "beside"])
def test_a_new_card_gives_pins_unless_that_means_waiting(race, meanwhile, pins):
    """Whoever it waited for might be waiting for the card."""
    add_instance(race.db, "wren", "gpu=2")
    race.given("SET session_replication_role = replica", CARD, "RESET session_replication_role")
    fitter, other = race.clients(2)
    fitter.run_until(STARTED, ADD_CARD)
    other.begin(meanwhile)
    assert fitter.resume() == DONE
    assert chosen(race, "resched.gpus(pins)") == pins


def test_a_new_card_is_not_failed_by_a_booking_that_has_changed(race):
    add_instance(race.db, "wren", "gpu=2")
    race.given("SET session_replication_role = replica", CARD)
    [fitter] = race.clients(1)
    fitter.begin(level="REPEATABLE READ")
    race.given("UPDATE resched.bookings SET meta = '1'")
    assert fitter.step(ADD_CARD) == DONE


def test_the_write_after_pins_that_failed_is_held_to_quotas(race):
    add_instance(race.db, "wren", "gpu=2")
    add_instance(race.db, "small", "cpu=2")
    add_instance(race.db, "large", "cpu=64")
    race.given(booking("cpu=1", "small", exclusive=True, owner="ann"))
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'cpu=4')")
    race.given("SET session_replication_role = replica", CARD)
    fitter, indexer = race.clients(2)
    indexer.begin("LOCK resched.bookings IN SHARE MODE")
    fitter.begin("SET LOCAL lock_timeout = 1", "SAVEPOINT fitting")
    fitter.send(ADD_CARD)
    assert fitter.finish() == "55P03"
    indexer.do("COMMIT")
    fitter.do("ROLLBACK TO fitting", "RESET lock_timeout")
    assert fitter.step("UPDATE resched.bookings SET instance = 'large' WHERE owner = 'ann'") == REFUSED
