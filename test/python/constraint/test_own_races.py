"""The guard's six promises on a user's own tables, with the clients' statements interleaved step by step."""

import pytest

from booking import one
from racing import DONE, LEVELS, PAUSES, PUBLISHED, REFUSED, WAITS, Client, booking

TABLES = """
    CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
    INSERT INTO rooms VALUES (1, 8), (2, 8);
    CREATE TABLE stays (id integer, room integer REFERENCES rooms ON UPDATE CASCADE, guests integer, guide integer,
                        nights daterange DEFAULT '[2130-03-01,2130-03-04)')
"""
PARTITIONS = """PARTITION BY RANGE (id);
    CREATE TABLE first_stays PARTITION OF stays FOR VALUES FROM (MINVALUE) TO (2);
    CREATE TABLE other_stays PARTITION OF stays DEFAULT
"""
# Its name puts the pause after the foreign key's check and before the guard's.
PAUSE = f"CREATE TRIGGER a_pause AFTER INSERT OR UPDATE ON stays FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED})"
BEDS = "key => 'room', amount => 'guests', capacity_column => 'rooms.beds'"
GUIDES = "key => 'guide', capacity => '1'"
LOWER = "UPDATE rooms SET beds = 4 WHERE id = 1"
ENDINGS = [("COMMIT", REFUSED), ("ROLLBACK", DONE)]


def stay(number, guests, room=1, guide="NULL"):
    return f"INSERT INTO stays VALUES ({number}, {room}, {guests}, {guide})"


def party(number, guests):
    return f"UPDATE stays SET guests = {guests} WHERE id = {number}"


class Hotel:
    """Two rooms of 8 beds, and three clients."""

    def __init__(self, conn, connect, partitioning):
        self.conn = conn
        conn.execute(f"{TABLES} {partitioning}; {PAUSES.partition('CREATE TRIGGER')[0]} {PAUSE}")
        self.clients = [Client(connect(), conn) for _ in range(3)]

    def guard(self, *constraints, options=""):
        for arguments in constraints:
            self.conn.execute(f"SELECT resched.add_constraint('stays', during => 'nights', {arguments} {options})")
        return self.clients

    def guests(self):
        return one(self.conn, "SELECT sum(guests) FROM stays WHERE room = 1")


@pytest.fixture(params=["", PARTITIONS], ids=["plain", "partitioned"])
def hotel(request, conn, connect):
    return Hotel(conn, connect, request.param)


def test_the_last_beds_go_to_one_at_any_isolation_level(hotel):
    a, b, _ = hotel.guard(BEDS)
    for level in LEVELS:
        for ending, outcome in ENDINGS:
            b.begin(level=level)
            a.begin(stay(1, 5), level=level)
            assert b.step(stay(2, 4)) == WAITS
            a.do(ending)
            assert b.finish() == outcome
            b.do("COMMIT")
            assert hotel.guests() == (4 if outcome == DONE else 5)
            a.do("DELETE FROM stays")


def test_what_fits_beside_everything_in_flight_does_not_wait(hotel):
    a, b, c = hotel.guard(BEDS)
    a.do(stay(1, 3))
    a.begin(party(1, 4))
    b.begin(stay(2, 2))
    c.do(stay(3, 2))
    a.do("COMMIT")
    b.do("COMMIT")
    assert hotel.guests() == 8


def test_room_that_is_being_made_is_waited_for(hotel):
    a, b, _ = hotel.guard(BEDS)
    for making_room in ["DELETE FROM stays", party(1, 1), "UPDATE rooms SET beds = 9", "UPDATE rooms SET beds = NULL"]:
        a.do("DELETE FROM stays", "UPDATE rooms SET beds = 8", stay(1, 8))
        for ending, outcome in [("ROLLBACK", REFUSED), ("COMMIT", DONE)]:
            a.begin(making_room)
            assert b.step(stay(2, 1)) == WAITS
            a.do(ending)
            assert b.finish() == outcome


@pytest.mark.parametrize("growth", [stay(2, 3), party(1, 5)], ids=["insert", "update"])
def test_a_lowered_limit_and_growth_see_each_other_in_both_orders(hotel, growth):
    a, b, _ = hotel.guard(BEDS)
    for first, second in [(LOWER, growth), (growth, LOWER)]:
        for level in LEVELS[:2]:
            for ending, outcome in ENDINGS:
                a.do("DELETE FROM stays", "UPDATE rooms SET beds = 8", stay(1, 2))
                b.begin(level=level)
                a.begin(first)
                assert b.step(second) == WAITS
                a.do(ending)
                assert b.finish() == outcome
                b.do("COMMIT")
                assert hotel.guests() <= one(hotel.conn, "SELECT beds FROM rooms WHERE id = 1")


def race_to_the_end(a, b, first, second):
    """Both rows are in the table before either is checked."""
    a.run_until(PUBLISHED, first)
    b.run_until(PUBLISHED, second)
    a.resume()
    b.resume()
    return sorted([a.finish(), b.finish()])


@pytest.mark.parametrize("timing", ["immediate", "deferred"])
def test_single_writes_do_not_deadlock(hotel, timing):
    a, b, _ = hotel.guard(BEDS, options=f", timing => '{timing}'")
    assert race_to_the_end(a, b, stay(1, 5), stay(2, 5)) == [REFUSED, DONE]
    a.do("DELETE FROM stays", stay(1, 3), stay(2, 3))
    assert race_to_the_end(a, b, party(1, 5), party(2, 5)) == [REFUSED, DONE]


def test_rows_that_compete_under_two_constraints_do_not_deadlock(hotel):
    """One waits for beds, holding the guide that the holder of those beds then asks for."""
    a, b, c = hotel.guard(f"{BEDS}, name => 'beds'", f"{GUIDES}, name => 'guides'")
    a.do(stay(1, 1), stay(2, 1))
    c.begin(stay(3, 1, room=2, guide=7))
    assert a.step("UPDATE stays SET guests = 5, guide = 7 WHERE id = 1") == WAITS
    b.step("UPDATE stays SET guests = 5, guide = 7 WHERE id = 2")
    c.do("ROLLBACK")
    assert sorted([a.finish(), b.finish()]) == [REFUSED, DONE]


def test_after_a_wait_under_one_constraint_the_other_is_looked_at_again(hotel):
    a, b, c = hotel.guard(f"{BEDS}, name => 'beds'", f"{GUIDES}, name => 'guides'")
    c.begin(stay(3, 1, room=2, guide=7))
    assert a.step(stay(1, 5, guide=7)) == WAITS
    b.do(stay(2, 5))
    c.do("ROLLBACK")
    assert a.finish() == REFUSED


def test_a_statement_or_a_deferred_transaction_is_judged_by_its_final_state(hotel):
    a, _, _ = hotel.guard(BEDS, options=", timing => 'deferrable'")
    a.do(stay(1, 8), stay(2, 7, room=2), "UPDATE stays SET room = 3 - room")
    a.begin("SET CONSTRAINTS ALL DEFERRED", LOWER, party(2, 4), "COMMIT")
    a.begin("SET CONSTRAINTS ALL DEFERRED", stay(3, 1))
    assert a.step("COMMIT") == REFUSED
    assert hotel.guests() == 4


def test_an_excess_can_be_worked_off_but_not_added_to(hotel):
    hotel.conn.execute(f"{stay(1, 7)}; {stay(2, 7)}")
    a, b, _ = hotel.guard(BEDS, options=", validate => false")
    a.begin(party(1, 6))
    b.do(party(2, 6), "UPDATE rooms SET beds = 9")
    a.do("COMMIT")
    assert b.step(stay(3, 1)) == REFUSED
    assert a.step("UPDATE rooms SET id = 5 WHERE id = 1") == REFUSED
    assert a.step("UPDATE rooms SET beds = 8") == REFUSED


def test_a_past_that_was_let_be_is_looked_at_again_after_a_wait(race):
    race.given("""
        CREATE TABLE leases (flat text, days daterange, rooms int);
        SELECT resched.add_constraint('leases', 'flat', 'days', 'rooms', capacity => 2);
        INSERT INTO leases VALUES ('a', '[2020-01-01,2130-01-05)', 2)""")
    blocker, mover, passer = race.clients(3)
    blocker.begin("INSERT INTO leases VALUES ('b', '[2130-01-01,2130-01-05)', 1)")
    assert mover.step("UPDATE leases SET flat = 'b' WHERE flat = 'a'") == WAITS
    passer.do("INSERT INTO leases VALUES ('b', '[2020-01-01,2020-01-05)', 2)")
    blocker.do("ROLLBACK")
    assert mover.finish() == REFUSED


FLATS = """
    CREATE TABLE flats (name text PRIMARY KEY, rooms int);
    CREATE TABLE leases (flat text REFERENCES flats ON UPDATE CASCADE INITIALLY DEFERRED, days daterange, rooms int);
    INSERT INTO flats VALUES ('a', 2), ('b', 2)"""
CONSTANT, MOVE = "capacity => 2", "UPDATE leases SET flat = 'b' WHERE flat = 'a'"


def lease(flat, rooms):
    return f"INSERT INTO leases VALUES ('{flat}', '[2020-01-01,2020-01-05)', {rooms})"


def given_past_excess(race, limit):
    race.given(
        FLATS,
        lease("a", 3),
        f"SELECT resched.add_constraint('leases', 'flat', 'days', 'rooms', {limit})",
        f"CREATE TRIGGER a_pause AFTER INSERT ON leases FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED})",
    )
    return race.clients(2)


@pytest.mark.parametrize(("ending", "outcome"), ENDINGS)
def test_a_past_excess_waits_for_a_row_under_its_new_name(race, ending, outcome):
    tenant, mover = given_past_excess(race, CONSTANT)
    tenant.begin(lease("b", 1))
    assert mover.step(MOVE) == WAITS
    tenant.do(ending)
    assert mover.finish() == outcome


def test_also_if_that_came_before_its_parent(race):
    tenant, mover = given_past_excess(race, "capacity_column => 'flats.rooms'")
    tenant.begin(lease("c", 1))
    assert mover.step("UPDATE flats SET name = 'c' WHERE name = 'a'") == WAITS
    tenant.do("ROLLBACK")
    assert mover.finish() == DONE


@pytest.mark.parametrize(("flat", "rooms", "outcome"), [("b", 1, REFUSED), ("a", 3, REFUSED), ("a", 2, DONE)])
def test_a_past_excess_passes_a_row_that_is_not_yet_checked(race, flat, rooms, outcome):
    tenant, mover = given_past_excess(race, CONSTANT)
    tenant.run_until(PUBLISHED, lease(flat, rooms))
    assert mover.step(MOVE) == DONE
    assert tenant.resume() == outcome


def test_a_wait_for_a_past_that_fits_makes_no_later_check_stricter(race):
    race.given(FLATS, lease("a", 1), "INSERT INTO flats VALUES ('z')", "INSERT INTO leases VALUES ('z', '(,)', 3)")
    race.given(f"SELECT resched.add_constraint('leases', 'flat', 'days', 'rooms', {CONSTANT}, validate => false)")
    tenant, mover = race.clients(2)
    tenant.begin(lease("b", 2))
    mover.begin()
    assert mover.step(MOVE) == WAITS
    tenant.do("ROLLBACK")
    assert mover.finish() == DONE
    mover.do("WITH gone AS (DELETE FROM leases WHERE flat = 'z' RETURNING *) INSERT INTO leases TABLE gone")


def test_a_parent_that_another_is_inserting_excuses_nothing(race):
    race.given("""
        CREATE TABLE flats (name text, rooms int);
        CREATE INDEX ON flats (name);
        ALTER TABLE flats ADD PRIMARY KEY (name);
        CREATE TABLE leases (flat text REFERENCES flats, days daterange, rooms int);
        SELECT resched.add_constraint('leases', 'flat', 'days', 'rooms', capacity_column => 'flats.rooms');
        INSERT INTO flats VALUES ('a', 5), ('b', 1)""")
    race.given(lease("a", 5))
    mover, builder = race.clients(2)
    mover.begin("DELETE FROM leases", *[f"UPDATE flats SET name = '{b}' WHERE name = '{a}'" for a, b in ["ac", "ba"]])
    builder.begin(booking(1))
    assert builder.step("INSERT INTO flats VALUES ('a', 9)") == WAITS
    assert mover.step(lease("a", 5)) == REFUSED


@pytest.mark.parametrize("relation", ["seats", "all_seats"])
@pytest.mark.parametrize(
    ("column", "first", "second"), [("day", "2130-01-01", "2130-02-01"), ("desk", "a", "b")], ids=["times", "keys"]
)
def test_rows_that_swap_partitions_do_not_deadlock(race, relation, column, first, second):
    race.given(f"""
        CREATE TABLE seats (desk text DEFAULT 'a', day date DEFAULT '2130-01-01',
                            ends date GENERATED ALWAYS AS (day + 1) STORED) PARTITION BY LIST ({column});
        CREATE TABLE first PARTITION OF seats FOR VALUES IN ('{first}');
        CREATE TABLE rest PARTITION OF seats DEFAULT;
        CREATE VIEW all_seats AS TABLE seats;
        INSERT INTO seats ({column}) VALUES ('{first}'), ('{second}');
        SELECT resched.add_constraint('{relation}', 'desk', 'day, ends', capacity => 1, timing => 'deferred')""")
    a, b = race.clients(2)
    a.begin(f"UPDATE seats SET {column} = '{second}' WHERE {column} = '{first}'")
    b.begin(f"UPDATE seats SET {column} = '{first}' WHERE {column} = '{second}'")
    assert a.step("COMMIT") == WAITS
    assert (b.step("COMMIT"), a.finish()) == (REFUSED, REFUSED)
