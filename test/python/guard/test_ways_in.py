"""Every way of writing is guarded, at every isolation level, against rows that its snapshot cannot see."""

import pytest

from booking import add_instance, at, one
from racing import DONE, LEVELS, REFUSED, WAITS, booking, window

W = window(10, 12)
INSERT = "INSERT INTO resched.bookings (id, instance, during, demand)"
UPDATE = "UPDATE resched.bookings SET"
COPY = "COPY resched.bookings (instance, during, demand) FROM STDIN"
DEFER = "SET CONSTRAINTS ALL DEFERRED"
RENAME = "UPDATE resched.instances SET name = 'merlin' WHERE name = 'kestrel'"
NEW = f"{INSERT} VALUES (200, 'kestrel', {W}, 'seats={{n}}')"
MERGE = "MERGE INTO resched.bookings b USING (VALUES ({})) v (id) ON b.id = v.id"

# Each puts n seats on kestrel.  Booking 100 is there with none; 101 to 103 have n each, but do not count there.
WAYS = {
    "insert": NEW,
    "many rows": f"{INSERT} SELECT 200 + i, 'kestrel', {W}, 'seats=1' FROM generate_series(1, {{n}}) i",
    "grow": f"{UPDATE} demand = 'seats={{n}}' WHERE id = 100",
    "move": f"{UPDATE} instance = 'kestrel' WHERE id = 101",
    "extend": f"{UPDATE} during = {window(8, 11)} WHERE id = 102",
    "revive": f"{UPDATE} state = 'confirmed' WHERE id = 103",
    "copy": COPY,
    "merge insert": MERGE.format(200)
    + f" WHEN NOT MATCHED THEN INSERT (instance, during, demand) VALUES ('kestrel', {W}, 'seats={{n}}')",
    "merge update": MERGE.format(100) + " WHEN MATCHED THEN UPDATE SET demand = 'seats={n}'",
    "on conflict insert": NEW + " ON CONFLICT DO NOTHING",
    "on conflict update": NEW.replace("200", "100") + " ON CONFLICT (id) DO UPDATE SET demand = excluded.demand",
    "writable cte": f"WITH gone AS (DELETE FROM resched.bookings WHERE id = 101 RETURNING demand),"
    f" put AS ({INSERT} SELECT 200, 'kestrel', {W}, demand FROM gone) SELECT",
    "savepoints": f"SAVEPOINT a; {booking(3)}; ROLLBACK TO a; SAVEPOINT b; {NEW}; RELEASE a",
    "deferred": f"{DEFER}; {booking(20, id=200)}; {UPDATE} demand = 'seats={{n}}' WHERE id = 200",
}


def copy_rows(count):
    return f"kestrel\t[{at(10)},{at(12)})\tseats=1\n" * count


@pytest.mark.parametrize("way", WAYS)
def test_a_fit_is_accepted_at_once_and_an_overbooking_refused(race, way):
    if way.startswith("merge") and race.db.info.server_version < 150000:
        pytest.skip("MERGE came with PostgreSQL 15")
    writer, rival = race.clients(2)
    for level in LEVELS:
        for n in (4, 5):
            race.given(
                "DELETE FROM resched.bookings",
                booking(0, id=100),
                booking(n, "osprey", id=101),
                booking(n, during=(8, 9), id=102),
                booking(n, id=103, state="cancelled"),
            )
            writer.begin(level=level)
            rival.begin(booking(4), level=level)
            outcome = writer.step(WAYS[way].format(n=n) + "; COMMIT", copy_rows(n))
            rival.do("COMMIT")
            assert (outcome, writer.finish()) == ((DONE, DONE) if n == 4 else (WAITS, REFUSED)), level
            writer.do("ROLLBACK")
            free = one(race.db, f"SELECT resched.amount(resched.available('kestrel', {W}), 'seats')")
            assert free == (0 if n == 4 else 4), level


@pytest.mark.parametrize(("count", "outcome"), [(8, DONE), (9, REFUSED)])
def test_frozen_rows_are_checked(race, count, outcome):
    (writer,) = race.clients(1)
    assert writer.step(f"TRUNCATE resched.bookings; {COPY} (FREEZE)", copy_rows(count)) == outcome
    assert race.seats() == (8 if outcome == DONE else 0)


def test_room_comes_back_with_a_rollback_to_a_savepoint(race):
    a, b = race.clients(2)
    a.begin(booking(2), "SAVEPOINT before", booking(6))
    a.do("ROLLBACK TO before")
    b.do(booking(6))
    assert a.step(booking(1)) == REFUSED


def test_a_delete_that_can_be_rolled_back_frees_nothing_for_others(race):
    a, b = race.clients(2)
    race.given(booking(8))
    a.begin("SAVEPOINT before", "DELETE FROM resched.bookings")
    assert b.step(booking(1)) == WAITS
    a.do("ROLLBACK TO before")
    assert b.finish() == REFUSED


def test_an_unchecked_booking_holds_nobody_up(race):
    a, b = race.clients(2)
    a.begin(DEFER, booking(5))
    b.do(booking(5))
    assert a.step("COMMIT") == REFUSED


@pytest.mark.parametrize(("end", "outcome"), [("COMMIT", REFUSED), ("ROLLBACK", DONE)])
def test_a_prepared_transaction_keeps_its_room(race, end, outcome):
    a, b = race.clients(2)
    add_instance(race.db, "wren", "gpu=1")
    a.begin(DEFER, booking(9))
    assert a.step("PREPARE TRANSACTION 'too much'") == REFUSED
    a.begin(DEFER, booking(5), booking("gpu=1", "wren"), "PREPARE TRANSACTION 'five'")
    try:
        b.do(booking(3))
        assert b.step(booking(1)) == WAITS
    finally:
        race.given(f"{end} PREPARED 'five'")
    assert b.finish() == outcome


# Each leaves room for `gpu=1` on card 1 from 10 to 12 if n is 1, and not if it is 0.
LOWERINGS = {
    "capacity": "UPDATE resched.capacities SET amount = 'gpu={n}' WHERE id = 100",
    "capacity's window": f"UPDATE resched.capacities SET during = tstzrange(NULL, '{at(11)}'::timestamptz"
    " + {n} * interval '1 hour') WHERE id = 100",
    "capacity deleted": "DELETE FROM resched.capacities WHERE id = 100 + {n}",
    "set_capacity": "SELECT resched.set_capacity('wren', 'gpu={n}')",
    "device deleted": "DELETE FROM resched.devices WHERE ordinal = 1 - {n}",
    "device's share": "UPDATE resched.devices SET share = 0.5 + {n} * 0.5 WHERE ordinal = 1",
    "device renumbered": "UPDATE resched.devices SET ordinal = 7 WHERE ordinal = 1 - {n}",
    "new quota": "INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'gpu={n}')",
    "quota": "UPDATE resched.quotas SET amount = 'gpu={n}' WHERE owner = 'lumen'",
    "quota's owner": "UPDATE resched.quotas SET owner = 'lumen', amount = 'gpu={n}' WHERE owner = 'quill'",
    "new budget": "INSERT INTO resched.quotas (owner, hours) VALUES ('lumen', 'gpu=' || 1 + {n})",
    "budget": "UPDATE resched.quotas SET hours = 'gpu=' || 1 + {n} WHERE owner = 'lumen'",
}

INVENTORY = """
    DELETE FROM resched.bookings; DELETE FROM resched.quotas; DELETE FROM resched.instances;
    INSERT INTO resched.instances (name) VALUES ('wren');
    INSERT INTO resched.capacities (id, instance, amount) VALUES (100, 'wren', 'gpu=2'), (101, 'wren', 'seats=1');
    INSERT INTO resched.devices (instance, kind, ordinal, share) VALUES ('wren', 'gpu', 0, 2), ('wren', 'gpu', 1, 2);
    INSERT INTO resched.quotas (owner, amount, hours) VALUES ('lumen', 'gpu=2', 'gpu=9'), ('quill', 'gpu=2', NULL)
"""


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_a_lowering_and_a_booking_cannot_both_have_the_room(race, lowering):
    a, b = race.clients(2)
    card = booking("gpu=1", "wren", owner="lumen", pins="gpu/1=1")
    fitting, too_low = (LOWERINGS[lowering].format(n=n) for n in (1, 0))
    for level in LEVELS:
        for first, second, outcome in [(card, fitting, DONE), (card, too_low, REFUSED), (too_low, card, REFUSED)]:
            race.given(INVENTORY)
            b.begin(level=level)
            a.begin(first, level=level)
            assert b.step(second) == (DONE if outcome == DONE else WAITS), (level, second)
            a.do("COMMIT")
            assert b.finish() == outcome, (level, second)
            b.do("COMMIT")


@pytest.mark.parametrize("level", LEVELS)
def test_a_snapshot_older_than_a_change_of_capacity_is_no_obstacle(race, level):
    (a,) = race.clients(1)
    a.begin(level=level)
    race.given("SELECT resched.set_capacity('kestrel', 'seats=10')")
    a.do(booking(10))
    assert a.step(booking(1)) == REFUSED


def quota(start, end, column, seats):
    return (
        f"INSERT INTO resched.quotas (owner, during, {column}) VALUES ('lumen', {window(start, end)}, 'seats={seats}')"
    )


def test_a_budget_counts_only_the_hours_inside_its_window(race):
    (a,) = race.clients(1)
    a.do(quota(10, 20, "hours", 10), booking(2, during=(0, 12), owner="lumen"))
    assert a.step(booking(2, "osprey", (16, 40), owner="lumen")) == REFUSED
    a.do(booking(2, "osprey", (17, 40), owner="lumen"), booking(4, during=(20, 30), owner="lumen"))
    assert a.step(f"UPDATE resched.quotas SET during = {window(9, 20)}") == REFUSED
    a.do(f"UPDATE resched.quotas SET during = {window(11, 20)}, hours = 'seats=8'")


def test_every_quota_applies_by_itself(race):
    (a,) = race.clients(1)
    a.do(quota(0, 24, "amount", 5), quota(11, 13, "amount", 3), quota(0, 24, "hours", 100), quota(0, 24, "hours", 12))
    assert a.step(booking(4, during=(10, 12), owner="lumen")) == REFUSED
    assert a.step(booking(6, during=(9, 10), owner="lumen")) == REFUSED
    a.do(booking(5, during=(10, 11), owner="lumen"), booking(3, during=(11, 13), owner="lumen"))
    assert a.step(booking(2, during=(20, 21), owner="lumen")) == REFUSED
    assert a.step(booking(1, during=(11, 12), owner="quill", id=100)) == DONE
    assert a.step(f"{UPDATE} owner = 'lumen' WHERE id = 100") == REFUSED


@pytest.mark.parametrize("column", ["amount", "hours"])
def test_history_does_not_block_a_quota(race, column):
    (a,) = race.clients(1)
    a.do(
        "INSERT INTO resched.bookings (instance, during, demand, owner)"
        " VALUES ('kestrel', '[2020-01-01, 2020-01-02)', 'seats=8', 'lumen')",
        f"INSERT INTO resched.quotas (owner, {column}) VALUES ('lumen', 'seats=2')",
        f"UPDATE resched.quotas SET {column} = 'seats=1'",
    )
    assert a.step(booking(2, owner="lumen")) == REFUSED


@pytest.fixture
def overbooked(race):
    """A client, with 6 seats and a card booked on kestrel, which has been left with 2 seats and no gpu."""
    race.given(
        "SELECT resched.set_capacity('kestrel', 'gpu=1')",
        "INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('kestrel', 'gpu', 0)",
        booking(3, id=100),
        booking("seats=3, gpu=1", id=101),
        "SELECT resched.set_capacity('kestrel', 'seats=2, gpu=0', force => true)",
    )
    return race.clients(1)[0]


@pytest.mark.parametrize("timing", ["IMMEDIATE", "DEFERRED"])
def test_a_rename_is_accepted_once_no_excess_lies_ahead(race, overbooked, timing):
    assert overbooked.step(f"BEGIN; SET CONSTRAINTS ALL {timing}; {RENAME}; COMMIT") == REFUSED
    overbooked.do("ROLLBACK", "SELECT resched.set_capacity('kestrel', 'seats=6, gpu=1')")
    there_and_back = [RENAME, "UPDATE resched.instances SET name = 'kestrel' WHERE name = 'merlin'"]
    for level in LEVELS:
        overbooked.begin(f"SET CONSTRAINTS ALL {timing}", *there_and_back, "COMMIT", level=level)
    overbooked.begin(f"SET CONSTRAINTS ALL {timing}", RENAME, "COMMIT")
    assert race.seats("merlin") == 6
    assert overbooked.step(booking(1, "merlin")) == REFUSED


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (booking(3), DONE),
        (booking(4), REFUSED),
        ("SELECT resched.set_capacity('kestrel', 'seats=5')", DONE),
        ("SELECT resched.set_capacity('kestrel', 'seats=4')", REFUSED),
        ("DELETE FROM resched.capacities", REFUSED),
    ],
    ids=["fit", "overbooking", "lowering", "too low", "no capacity"],
)
def test_a_deferred_check_follows_a_rename(race, change, outcome):
    (a,) = race.clients(1)
    race.given(booking(5))
    a.begin(DEFER, change, RENAME)
    assert a.step("COMMIT") == outcome


@pytest.mark.parametrize(
    "heir",
    [
        "SELECT resched.add_instance('kestrel', 'seats=8')",
        "UPDATE resched.instances SET name = 'kestrel' WHERE name = 'osprey'",
    ],
    ids=["new", "renamed"],
)
def test_load_that_left_with_a_name_pays_for_none_on_its_next_bearer(overbooked, heir):
    overbooked.do("SELECT resched.set_capacity('kestrel', 'seats=6, gpu=1')")
    overbooked.begin(RENAME, heir, "UPDATE resched.capacities SET amount = 'seats=4' WHERE instance = 'kestrel'")
    overbooked.do("SAVEPOINT before")
    assert overbooked.step(booking(5)) == REFUSED
    overbooked.do("ROLLBACK TO before")
    assert overbooked.step(f"{booking(1, during=(1, 2))}, ('kestrel', {W}, 'seats=5')") == REFUSED
    overbooked.do("ROLLBACK TO before", booking(4), "COMMIT")


def test_where_capacity_is_exceeded_only_added_load_is_refused(overbooked):
    for change in [
        f"{UPDATE} meta = '{{}}', owner = 'lumen'",
        f"{UPDATE} during = {window(10, 11)} WHERE id = 101",
        f"{UPDATE} demand = 'seats=2', during = {window(10, 14)} WHERE id = 100",
        f"WITH gone AS (DELETE FROM resched.bookings WHERE id = 100) {booking(2, id=102)}",
        booking(0),
        "SELECT resched.set_capacity('kestrel', 'seats=3, cpu=1')",
        booking("cpu=1"),
    ]:
        overbooked.do(change)
    assert overbooked.step(booking(1)) == REFUSED
    assert overbooked.step(f"{UPDATE} demand = 'seats=3' WHERE id = 102") == REFUSED
    assert overbooked.step("SELECT resched.set_capacity('kestrel', 'seats=2')") == REFUSED
    overbooked.do(f"{UPDATE} state = 'cancelled' WHERE id = 102")


def test_capacity_that_makes_good_an_excess_pays_for_no_new_load(race):
    race.given(booking(8), "SELECT resched.set_capacity('kestrel', 'seats=0', force => true)")
    (a,) = race.clients(1)
    a.begin("SELECT resched.set_capacity('kestrel', 'seats=8')")
    assert a.step(booking(8)) == REFUSED


def test_bookings_on_the_same_card_of_two_instances_can_swap(race):
    race.given("SELECT resched.add_instance(name, 'gpu=2') FROM unnest('{wren, lark}'::text[]) name")
    race.given(*(booking("gpu=1", instance) for instance in ("wren", "wren", "lark", "lark")))
    (a,) = race.clients(1)
    a.do("UPDATE resched.bookings SET instance = CASE id WHEN 2 THEN 'lark' ELSE 'wren' END WHERE id IN (2, 4)")
    assert one(race.db, "SELECT string_agg(instance, ' ' ORDER BY id) FROM resched.bookings") == "wren lark lark wren"


def test_a_chain_of_renames_moves_no_booking_to_another_card(race):
    race.given(
        "SELECT resched.add_instance(name, 'gpu=2') FROM unnest('{r2, r1}'::text[]) name",
        *(booking("gpu=1", name, pins="gpu/1=1") for name in ("r2", "r1")),
        # As after a restore, the bookings now follow a rename before the cards do.
        """ALTER TABLE resched.devices DROP CONSTRAINT devices_instance_fkey,
           ADD FOREIGN KEY (instance) REFERENCES resched.instances ON UPDATE CASCADE""",
        "UPDATE resched.instances SET name = 'r' || right(name, 1)::integer + 1 WHERE name LIKE 'r_'",
    )
    placed = race.db.execute("SELECT instance, pins::text FROM resched.bookings ORDER BY id").fetchall()
    assert placed == [("r3", "gpu/1=1"), ("r2", "gpu/1=1")]
