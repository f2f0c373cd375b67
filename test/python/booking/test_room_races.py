"""Making room while other transactions are at work."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from psycopg.types.range import Range

from booking import add_instance, one, rows
from racing import CHOSEN, DONE, LEVELS, PUBLISHED, REFUSED, STARTED, WAITS, booking, wait_until, window
from stress.builtin import WORKLOAD

ENDINGS = ["COMMIT", "ROLLBACK"]
WAITS_FOR_A_TRANSACTION = "SELECT wait_event = 'transactionid' FROM pg_stat_activity WHERE pid = %s"


def book(seats, during=(10, 14), options=""):
    return f"SELECT resched.book({window(*during)}, 'seats={seats}'{options and ', '}{options})"


def places(race):
    """The instance of each confirmed booking, in order of id."""
    assert rows(race.db, "SELECT * FROM resched.audit()") == []
    return [
        name for (name,) in rows(race.db, "SELECT instance FROM resched.bookings WHERE state = 'confirmed' ORDER BY id")
    ]


def strand_room(race):
    """From 10 to 14 there is room only if booking 1 moves to osprey."""
    race.given(booking(8, "kestrel", (10, 12), flexible=True), booking(8, "osprey", (12, 14)))


@pytest.mark.parametrize("consent", ["flexible", "preemptible"])
@pytest.mark.parametrize("lock", ["FOR UPDATE", "FOR SHARE"])
def test_a_locked_tenant_is_left_alone_without_waiting(race, consent, lock):
    race.given(booking(8, "kestrel", (10, 12), **{consent: True}), booking(8, "osprey", (12, 14)))
    holder, caller = race.clients(2)
    holder.begin(f"SELECT FROM resched.bookings WHERE id = 1 {lock}")
    assert caller.step(book(8)) == REFUSED
    assert places(race) == ["kestrel", "osprey"]
    holder.do("COMMIT")
    caller.do(book(8))
    assert places(race)[-2:] == ["osprey", "kestrel"]


def test_another_tenant_moves_in_place_of_a_locked_one(race):
    race.given(booking(8, "kestrel", (10, 12), flexible=True), booking(8, "osprey", (12, 14), flexible=True))
    holder, caller = race.clients(2)
    holder.begin("SELECT FROM resched.bookings WHERE id = 2 FOR UPDATE")
    caller.do(book(8))
    assert places(race) == ["osprey", "osprey", "kestrel"]


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", REFUSED), ("ROLLBACK", DONE)])
def test_a_move_waits_for_a_booking_in_flight_at_its_goal(race, ending, outcome):
    strand_room(race)
    other, caller = race.clients(2)
    other.begin(booking(8, "osprey", (10, 11)))
    assert caller.step(book(8)) == WAITS
    other.do(ending)
    assert caller.finish() == outcome
    assert places(race) == (["osprey", "osprey", "kestrel"] if outcome == DONE else ["kestrel", "osprey", "osprey"])


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", DONE), ("ROLLBACK", REFUSED)])
def test_a_move_waits_for_a_cancellation_in_flight_at_its_goal(race, ending, outcome):
    strand_room(race)
    race.given(booking(8, "osprey", (10, 11)))
    other, caller = race.clients(2)
    other.begin("SELECT resched.cancel(3)")
    assert caller.step(book(8)) == WAITS
    other.do(ending)
    assert caller.finish() == outcome
    assert places(race)[0] == ("osprey" if outcome == DONE else "kestrel")


@pytest.mark.parametrize(("ending", "cuts"), [("COMMIT", 0), ("ROLLBACK", 1)])
def test_nobody_is_cut_while_room_may_come_free(race, ending, cuts):
    race.given(booking(8, "kestrel", preemptible=True), booking(8, "osprey"))
    other, caller = race.clients(2)
    other.begin("SELECT resched.cancel(2)")
    assert caller.step(book(8)) == WAITS
    other.do(ending)
    assert caller.finish() == DONE
    assert one(race.db, "SELECT count(preempted_by) FROM resched.bookings") == cuts


@pytest.mark.parametrize("consent", ["flexible", "preemptible"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_tenant_in_flight_gives_way_once_it_is_there(race, consent, ending):
    race.given(booking(8, "osprey", (12, 14)))
    other, caller = race.clients(2)
    other.begin(booking(8, "kestrel", (10, 12), **{consent: True}))
    assert caller.step(book(8)) == WAITS
    other.do(ending)
    assert caller.finish() == DONE
    assert places(race) == ["osprey", *["osprey"] * (consent == "flexible" and ending == "COMMIT"), "kestrel"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_two_callers_want_all_of_one_victim(race, ending):
    race.given(booking(8, "kestrel", preemptible=True), booking(8, "osprey"))
    first, second = race.clients(2)
    first.begin(book(8, options="owner => 'first'"))
    assert second.step(book(8, options="owner => 'second'")) == WAITS
    first.do(ending)
    assert second.finish() == (REFUSED if ending == "COMMIT" else DONE)
    taker = "SELECT t.owner FROM resched.bookings v JOIN resched.bookings t ON t.id = v.preempted_by"
    assert rows(race.db, taker) == [("first" if ending == "COMMIT" else "second",)]
    assert places(race) == ["osprey", "kestrel"]


@pytest.mark.parametrize("consent", ["flexible", "preemptible"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_two_callers_share_the_room_of_one_tenant(race, consent, ending):
    race.given(booking(8, "kestrel", (10, 12), **{consent: True}), booking(8, "osprey", (12, 14)))
    first, second = race.clients(2)
    first.begin(book(4))
    assert second.step(book(4)) == WAITS
    first.do(ending)
    assert second.finish() == DONE
    assert race.seats() == (8 if ending == "COMMIT" else 4)
    assert places(race).count("osprey") == (2 if consent == "flexible" else 1)


@pytest.mark.parametrize("pause", [STARTED, CHOSEN])
def test_a_move_whose_goal_is_taken_meanwhile_is_undone(race, pause):
    strand_room(race)
    caller, other = race.clients(2)
    caller.run_until(pause, book(8))
    other.do(booking(8, "osprey", (10, 11)))
    caller.release()
    assert caller.finish() == REFUSED
    assert places(race) == ["kestrel", "osprey", "osprey"]


@pytest.mark.parametrize("pause", [STARTED, CHOSEN, PUBLISHED])
def test_a_tenant_cannot_take_back_its_consent_under_a_move(race, pause):
    strand_room(race)
    caller, tenant = race.clients(2)
    caller.run_until(pause, book(8))
    assert tenant.step("UPDATE resched.bookings SET flexible = false WHERE id = 1") == WAITS
    caller.release()
    assert (caller.finish(), tenant.finish()) == (DONE, DONE)
    assert places(race) == ["osprey", "osprey", "kestrel"]


def book_apart(race):
    """Members 1 and 2 are on kestrel and osprey, and merlin has room for both."""
    race.given(book(4, options="replicas => 2, apart => true, flexible => true"))
    add_instance(race.db, "merlin", "seats=8")
    assert places(race) == ["kestrel", "osprey"]


def evict(how, member):
    """Statements after which a member cannot be where it was."""
    instance = ["kestrel", "osprey"][member - 1]
    block = f"SELECT resched.block('{instance}', {window(10, 16)}, force => true)"
    return {
        "book": book(8, options=f"instance => '{instance}'"),
        "relocate": f"{block}; SELECT resched.relocate('{instance}', apply => true)",
        "anywhere": f"{block}; SELECT resched.reschedule({member}, {window(10, 15)}, anywhere => true)",
    }[how]


@pytest.mark.parametrize("level", LEVELS[:2])
@pytest.mark.parametrize("second_way", ["book", "relocate", "anywhere"])
@pytest.mark.parametrize("first_way", ["book", "relocate", "anywhere"])
def test_two_members_that_are_apart_do_not_move_to_one_instance(race, first_way, second_way, level):
    book_apart(race)
    first, second = race.clients(2)
    second.begin(level=level)
    first.begin(evict(first_way, 1))
    second.step(evict(second_way, 2))
    first.do("COMMIT")
    assert second.finish() in (DONE, REFUSED, *["40001"] * (level != "READ COMMITTED"))
    second.do("COMMIT")
    assert rows(race.db, "SELECT instance FROM resched.bookings WHERE id < 3 ORDER BY id") == [("merlin",), ("osprey",)]


@pytest.mark.parametrize("level", LEVELS[1:])
def test_an_old_snapshot_makes_room(race, level):
    strand_room(race)
    [caller] = race.clients(1)
    caller.begin(level=level)
    race.given(booking(8, "osprey", (20, 22)))
    caller.do(book(8), "COMMIT")
    assert places(race) == ["osprey", "osprey", "osprey", "kestrel"]


@pytest.mark.parametrize("level", LEVELS[1:])
def test_an_old_snapshot_moves_nobody_onto_a_booking_that_it_cannot_see(race, level):
    strand_room(race)
    [caller] = race.clients(1)
    caller.begin(level=level)
    race.given(booking(8, "osprey", (10, 11)))
    assert caller.step(book(8)) == REFUSED
    caller.do("COMMIT")
    assert places(race) == ["kestrel", "osprey", "osprey"]


@pytest.mark.parametrize("level", LEVELS[1:])
@pytest.mark.parametrize("consent", ["flexible", "preemptible"])
def test_an_old_snapshot_does_not_act_on_consent_that_was_taken_back(race, consent, level):
    race.given(booking(8, "kestrel", (10, 12), **{consent: True}), booking(8, "osprey", (12, 14)))
    [caller] = race.clients(1)
    caller.begin(level=level)
    race.given(f"UPDATE resched.bookings SET {consent} = false WHERE id = 1")
    assert caller.step(book(8)) == "40001"
    caller.do("COMMIT")
    assert places(race) == ["kestrel", "osprey"]


@pytest.mark.parametrize("level", LEVELS[1:])
def test_an_old_snapshot_leaves_alone_a_tenant_that_it_cannot_see(race, level):
    [caller] = race.clients(1)
    caller.begin(level=level)
    strand_room(race)
    assert caller.step(book(8)) == REFUSED
    caller.do("COMMIT")
    assert places(race) == ["kestrel", "osprey"]


LOG_MOVES = """
    CREATE TABLE moves (id bigint, had_begun boolean, is_all boolean);
    CREATE FUNCTION log_move() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        place CONSTANT text[] := '{instance, pins}';
    BEGIN
        INSERT INTO moves VALUES (OLD.id, lower(OLD.during) <= statement_timestamp(),
                                  to_jsonb(OLD) - place = to_jsonb(NEW) - place);
        RETURN NULL;
    END $$;
    CREATE TRIGGER log_move AFTER UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION log_move();
    -- The storm's audit reads it.
    ALTER TABLE resched.bookings ADD unchosen boolean NOT NULL DEFAULT false;
"""


@pytest.mark.parametrize("seed", range(2))
def test_sixteen_clients_book_flexibly_on_a_tight_fleet(db, connect, seed):
    db.execute("SELECT resched.add_instance('n' || n, 'cpu=16, gpu=4') FROM generate_series(1, 4) n")
    db.execute(f"SET jit = off; {LOG_MOVES}")
    chance, now = random.Random(seed), one(db, "SELECT now()")

    def stay(start, length):
        return Range(now + timedelta(hours=start), now + timedelta(hours=start + length), "[)")

    call = """SELECT id, during, demand::text
              FROM resched.try_book(%s, %s, flexible => true, strategy => 'auto') WHERE booked"""
    # One on each instance, in the way of the first hours.
    running = [row for number in range(4) for row in rows(db, call, stay(-1, 6 + 3 * number), "gpu=1")]
    where_running = "SELECT id, instance, pins::text FROM resched.bookings WHERE lower(during) < now() ORDER BY id"
    were_running = rows(db, where_running)
    requests = [
        (
            stay(chance.randint(1, 48), chance.choice([1, 1, 2, 3, 5, 8])),
            f"cpu=2, gpu={chance.choice([0.5, 1, 1, 2, 2, 4])}",
        )
        for _ in range(320)
    ]

    def run(conn, share):
        return [row for request in share for row in rows(conn, call, *request)]

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(run, connect(), requests[number::16]) for number in range(16)]
        while not all(client.done() for client in clients):
            assert rows(db, WORKLOAD.audit) == []
    booked = [row for client in clients for row in client.result()]

    assert rows(db, WORKLOAD.audit) == []
    assert 100 < len(booked) < len(requests) - 30
    kept = "SELECT id, during, demand::text FROM resched.bookings WHERE state = 'confirmed' ORDER BY id"
    assert rows(db, kept) == sorted(running + booked)
    assert len(were_running) == 4
    assert rows(db, where_running) == were_running
    assert rows(db, "SELECT had_begun, is_all, count(*) >= 20 FROM moves GROUP BY 1, 2") == [(False, True, True)]


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", REFUSED), ("ROLLBACK", DONE)])
def test_a_move_does_not_deadlock_with_a_write_under_the_callers_quota(race, ending, outcome):
    """The caller's own row is accepted. Then its move hangs on the other's row, which hangs on the caller's own."""
    strand_room(race)
    race.given(
        "INSERT INTO resched.quotas (owner, amount) VALUES ('ann', 'seats=8')",
        "CREATE OR REPLACE TRIGGER test_published AFTER INSERT OR UPDATE ON resched.bookings"
        f" FOR EACH ROW WHEN (NEW.instance = 'osprey') EXECUTE FUNCTION pause({PUBLISHED})",
    )
    caller, other = race.clients(2)
    caller.run_until(PUBLISHED, book(8, options="owner => 'ann'"))
    other.begin(booking(1, "kestrel", (20, 21)))
    other.run_until(PUBLISHED, booking(8, "osprey", (10, 11), owner="ann"))
    caller.release()
    wait_until(lambda: one(race.db, WAITS_FOR_A_TRANSACTION, caller.pid))
    other.release()
    assert other.finish() == DONE
    other.do(ending)
    assert caller.finish() == outcome
    assert places(race)[0] == ("osprey" if outcome == DONE else "kestrel")
