"""Interleavings that break simpler guards.  `make mutants` shows that each fails without its rule."""

import pytest

from booking import one
from racing import CHOSEN, DONE, LEVELS, PUBLISHED, REFUSED, WAITS, booking, resize, wait_until, window

DEFER = "SET CONSTRAINTS ALL DEFERRED"
CONFIRM = "UPDATE resched.bookings SET state = 'confirmed', expires_at = NULL WHERE id = 100"


def hold_briefly(race):
    """Books all of kestrel, and returns a function that waits for that to lapse."""
    expiry = one(race.db, "SELECT clock_timestamp() + '0.3 s'")
    race.given(booking(8, id=100, state="held", expires_at=expiry))
    return lambda: wait_until(lambda: one(race.db, "SELECT clock_timestamp() > %s", expiry))


def publish_then_look(clients, statements):
    """Every statement publishes before any looks.  Returns how each ended."""
    for client, statement in zip(clients, statements, strict=True):
        client.run_until(PUBLISHED, statement)
    for client in clients:
        client.resume()
    return [client.finish() for client in clients]


def test_after_a_wait_for_a_quota_the_instance_is_looked_at_again(race):
    a, b, other = race.clients(3)
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'seats=8')")
    other.begin(booking(5, "osprey", owner="lumen"))
    assert a.step(booking(5, owner="lumen")) == WAITS
    b.do(booking(5))
    other.do("ROLLBACK")
    assert a.finish() == REFUSED
    assert race.seats() == 5


@pytest.mark.parametrize("first", ["lowering", "growth"])
def test_a_lowering_and_a_growing_update_see_each_other(race, first):
    a, b = race.clients(2)
    race.given(booking(3, id=100))
    changes = {"lowering": "UPDATE resched.capacities SET amount = 'seats=4'", "growth": resize(100, 6)}
    a.begin(changes.pop(first))
    assert b.step(*changes.values()) == WAITS
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_deferred_check_is_made_though_its_version_was_replaced(race):
    (a,) = race.clients(1)
    a.begin(DEFER, booking(9), "UPDATE resched.bookings SET meta = '{}'")
    assert a.step("COMMIT") == REFUSED
    assert race.seats() == 0


def test_a_confirmation_that_publishes_after_the_room_was_resold_is_refused(race):
    a, b = race.clients(2)
    a.begin()
    lapse = hold_briefly(race)
    a.run_until(CHOSEN, CONFIRM)
    lapse()
    b.do(booking(8))
    assert a.resume() == REFUSED


def test_a_confirmation_in_flight_keeps_the_room_past_the_expiry(race):
    a, b = race.clients(2)
    lapse = hold_briefly(race)
    a.begin(CONFIRM)
    lapse()
    assert b.step(booking(8)) == WAITS
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_row_counts_while_its_marked_update_can_be_rolled_back(race):
    a, b, other = race.clients(3)
    other.begin(booking(3))
    a.begin(booking(4, id=100), "SAVEPOINT before")
    assert a.step(resize(100, 6)) == WAITS
    assert b.step(booking(4)) == WAITS
    a.connection.cancel()
    assert a.finish() == "57014"
    a.do("ROLLBACK TO before", "COMMIT")
    other.do("COMMIT")
    assert b.finish() == REFUSED
    assert race.seats() == 7


def test_an_updated_row_counts_as_the_larger_of_its_versions(race):
    a, b = race.clients(2)
    race.given(booking(4, id=100))
    a.begin(resize(100, 5))
    assert b.step(booking(3)) == DONE
    assert b.step(booking(1)) == WAITS
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_an_update_does_not_wait_for_its_own_replaced_version(race):
    (a,) = race.clients(1)
    race.given(booking(5, id=100))
    assert a.step(resize(100, 8)) == DONE
    assert race.seats() == 8


@pytest.mark.parametrize(("end", "outcome"), [("COMMIT", DONE), ("ROLLBACK", REFUSED)])
def test_a_booking_waits_for_a_raise_in_flight(race, end, outcome):
    a, b = race.clients(2)
    a.begin("INSERT INTO resched.capacities (instance, amount) VALUES ('kestrel', 'seats=4')")
    assert b.step(booking(10)) == WAITS
    a.do(end)
    assert b.finish() == outcome


def test_inserts_that_race_for_the_last_unit_do_not_deadlock(race):
    race.given(booking(7))
    assert sorted(publish_then_look(race.clients(4), [booking(1)] * 4)) == [REFUSED] * 3 + [DONE]
    assert race.seats() == 8


def test_nor_do_they_after_bookings_elsewhere(race):
    clients = race.clients(4)
    race.given(booking(7))
    for client in clients:
        client.begin(booking(1, "osprey"))
    assert sorted(publish_then_look(clients, [booking(1) + "; COMMIT"] * 4)) == [REFUSED] * 3 + [DONE]
    assert (race.seats("kestrel"), race.seats("osprey")) == (8, 1)


def test_updates_that_grow_do_not_deadlock(race):
    race.given(booking(3, id=100), booking(3, id=101))
    assert publish_then_look(race.clients(2), [resize(100, 5), resize(101, 5)]) == [DONE, REFUSED]
    assert race.seats() == 8


def test_updates_that_move_across_each_other_do_not_deadlock(race):
    race.given(booking(5, "kestrel", id=100), booking(5, "osprey", id=101))
    move = "UPDATE resched.bookings SET instance = '{}' WHERE id = {}"
    assert publish_then_look(race.clients(2), [move.format("osprey", 100), move.format("kestrel", 101)]) == [
        REFUSED,
        REFUSED,
    ]


def test_a_row_stuck_behind_our_request_key_is_not_waited_for(race):
    a, b = race.clients(2)
    a.run_until(PUBLISHED, booking(5, request_key="once"))
    assert b.step(booking(5, request_key="once")) == WAITS
    a.release()
    assert (a.finish(), b.finish()) == (DONE, "23505")


def test_bookings_swap_inside_an_overbooked_window(race):
    (a,) = race.clients(1)
    race.given(booking(4, during=(1, 2), id=100), booking(4, during=(2, 3), id=101))
    race.given("SELECT resched.set_capacity('kestrel', 'seats=2', force => true)")
    swapped = f"CASE id WHEN 100 THEN {window(2, 3)}::tstzrange ELSE {window(1, 2)} END"
    assert a.step(f"UPDATE resched.bookings SET during = {swapped}") == DONE
    assert a.step(resize(100, 5)) == REFUSED


@pytest.mark.parametrize("level", LEVELS)
def test_of_ten_that_book_three_at_once_two_commit(race, level):
    clients = race.clients(10)
    for client in clients:
        client.begin(level=level)
        client.run_until(PUBLISHED, booking(3))
    assert [client.resume() for client in clients] == [DONE] * 2 + [WAITS] * 8
    for client in clients[:2]:
        client.do("COMMIT")
    assert [client.finish() for client in clients[2:]] == [REFUSED] * 8
    assert race.seats() == 6


@pytest.mark.parametrize("quota", ["amount) VALUES ('lumen', 'seats=4')", "hours) VALUES ('lumen', 'seats=8')"])
def test_a_quota_holds_across_instances(race, quota):
    a, b = race.clients(2)
    race.given(f"INSERT INTO resched.quotas (owner, {quota}")
    a.begin()
    a.run_until(PUBLISHED, booking(3, "kestrel", owner="lumen"))
    b.run_until(PUBLISHED, booking(3, "osprey", owner="lumen"))
    assert (a.resume(), b.resume()) == (DONE, WAITS)
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_two_that_fit_an_empty_instance_both_commit_without_waiting(race):
    clients = race.clients(2)
    for client in clients:
        client.begin()
        client.run_until(PUBLISHED, booking(1))
    assert [client.resume() for client in clients] == [DONE, DONE]
    for client in clients:
        client.do("COMMIT")
    assert race.seats() == 2


def test_a_value_in_flight_that_is_out_of_line_is_waited_for(race):
    a, b = race.clients(2)
    names = [f"licence_{number:04}" for number in range(600)]
    many = ", ".join(f"{name}=1" for name in names)
    race.given(
        "ALTER TABLE resched.bookings ALTER demand SET STORAGE EXTERNAL",
        f"INSERT INTO resched.capacities (instance, amount) VALUES ('kestrel', '{many}')",
    )
    for end, seats, outcome in [("ROLLBACK", 1, DONE), ("COMMIT", 3, REFUSED)]:
        a.begin(booking(f"{many}, seats=5"))
        assert b.step(booking(seats)) == WAITS
        a.do(end)
        assert b.finish() == outcome
    assert b.step(booking(2)) == DONE


def test_a_row_updated_twice_counts_as_its_largest_version(race):
    race.given(booking(4))
    a, b = race.clients(2)
    a.begin(resize(1, 1), resize(1, 4))
    assert b.step(booking(4)) == DONE


def test_a_waiting_lowering_is_not_waited_for(race):
    """It has added a row of capacity beside the one that it shortened."""
    booker, lowerer = race.clients(2)
    booker.run_until(PUBLISHED, f"BEGIN; {booking(1, 'osprey')}")
    booker.resume()
    booker.run_until(PUBLISHED, booking(9))
    assert lowerer.step("SELECT resched.set_capacity('kestrel', 'seats=2')") == WAITS
    assert booker.resume() == REFUSED
    assert lowerer.finish() == DONE


def test_a_waiting_lowering_judges_what_its_trigger_lowered_too(race):
    race.given(
        "UPDATE resched.capacities SET amount = 'seats=8, desks=8'",
        """CREATE FUNCTION fewer_desks() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           UPDATE resched.capacities SET amount = 'seats=4, desks=4' WHERE id = NEW.id; RETURN NULL; END $$""",
        "CREATE TRIGGER early AFTER UPDATE ON resched.capacities FOR EACH ROW WHEN (pg_trigger_depth() = 0)"
        " EXECUTE FUNCTION fewer_desks()",
    )
    a, b, c = race.clients(3)
    b.begin(booking(6))
    assert a.step("UPDATE resched.capacities SET amount = 'seats=4, desks=8' WHERE instance = 'kestrel'") == WAITS
    c.do(booking("desks=8"))
    b.do("ROLLBACK")
    assert a.finish() == REFUSED


def test_a_retry_chooses_its_card_after_its_twin_has_ended(race):
    race.given("SELECT resched.add_instance('wren', 'gpu=8')")
    a, b, c = race.clients(3)
    retry = booking("gpu=1", "wren", request_key="k") + " ON CONFLICT DO NOTHING"
    a.begin(retry)
    assert b.step(retry) == WAITS
    c.do(booking("gpu=1", "wren"))
    a.do("ROLLBACK")
    assert b.finish() == DONE
