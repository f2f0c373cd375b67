"""A booking takes its part of the memory that its cards have now, whatever they had when it was made."""

import random

import pytest

from booking import accepts, hours, insert, one, refused, rows

WINDOW = hours(1, 2)
GI = 2**30


def add_cards(conn, name, count, gibibytes):
    conn.execute("SELECT resched.add_instance(%s, %s)", [name, f"gpu={count}"])
    conn.execute("SELECT resched.set_capacity(%s, %s, '(,)')", [name, f"gpu_mem={80 * count}Gi"])
    set_memory(conn, name, gibibytes)


def set_memory(conn, name, gibibytes):
    conn.execute("UPDATE resched.devices SET memory = %s WHERE instance = %s", [gibibytes and gibibytes * GI, name])


def answers(conn, name, demand):
    """Whether it fits, by everyone who has a say."""
    query = """
        SELECT resched.fits(i, w, d), EXISTS (SELECT FROM resched.pick_gpus(i, w, d)),
               NOT EXISTS (SELECT FROM resched.conflicts(i, w, d)), resched.replica_capacity(i, w, d) > 0,
               resched.earliest(i, d, '1 hour', w) IS NOT NULL, i IN (SELECT instance FROM resched.candidates(w, d)),
               (SELECT booked FROM resched.try_book(w, d, instance => i))
        FROM (SELECT %s::text, %s::tstzrange, %s::resched.resources) given (i, w, d)
    """
    with conn.transaction(force_rollback=True):
        return {accepts(conn, name, WINDOW, demand), *rows(conn, query, name, WINDOW, demand)[0]}


@pytest.mark.parametrize("before", [None, 40])
@pytest.mark.parametrize(
    ("demands", "left"),
    [(["gpu=1"], 0), (["gpu=0.5", "gpu=0.5"], 0), (["gpu=0.25"], 60), (["gpu=0.5, gpu_mem=8Gi"], 72)],
)
def test_memory_that_is_learned_goes_with_the_share(tx, before, demands, left):
    add_cards(tx, "wren", 1, before)
    for demand in demands:
        insert(tx, "wren", WINDOW, demand)
    set_memory(tx, "wren", 80)
    assert one(tx, "SELECT resched.available('wren', %s)::jsonb -> 'gpu_mem'", WINDOW) == left * GI
    assert answers(tx, "wren", f"gpu_mem={left + 1}Gi") == {False}
    assert not accepts(tx, "wren", WINDOW, f"gpu_mem={left + 1}Gi", pins=f"gpu/0/mem={left + 1}Gi")
    assert left == 0 or answers(tx, "wren", f"gpu_mem={left}Gi") == {True}
    assert rows(tx, "SELECT * FROM resched.audit()") == []


@pytest.mark.parametrize("seed", range(10))
def test_it_comes_to_the_same_as_knowing_it_first(tx, seed):
    rng = random.Random(seed)
    add_cards(tx, "early", 3, 80)
    add_cards(tx, "late", 3, None)
    for _ in range(8):
        during = hours(rng.randint(0, 1), rng.randint(2, 3))
        share, count = rng.choice([0.1, 0.25, 0.5, 1]), rng.randint(1, 2)
        demand = f"gpu={share * count}, gpu_mem={rng.choice([0, 0, 10, 50])}Gi"
        pins = ", ".join(f"gpu/{card}={share}" for card in rng.sample(range(3), count))
        if accepts(tx, "early", during, demand, pins=pins):
            for name in ["early", "late"]:
                insert(tx, name, during, demand, pins=pins)
    set_memory(tx, "late", 80)
    timeline = "SELECT during, used::text FROM resched.timeline(%s, %s)"
    assert rows(tx, timeline, "late", hours(0, 3)) == rows(tx, timeline, "early", hours(0, 3))
    for size in range(5, 85, 15):
        assert answers(tx, "late", f"gpu_mem={size}Gi") == answers(tx, "early", f"gpu_mem={size}Gi")


def test_a_card_of_unknown_memory_has_none_left_once_it_is_taken(tx):
    add_cards(tx, "wren", 1, None)
    insert(tx, "wren", WINDOW, "gpu=0.5")
    assert answers(tx, "wren", "gpu_mem=1Gi") == {True}
    insert(tx, "wren", WINDOW, "gpu=0.5")
    assert answers(tx, "wren", "gpu_mem=1Gi") == {False}


def test_audit_shows_memory_that_turns_out_to_be_short(tx):
    add_cards(tx, "wren", 1, None)
    insert(tx, "wren", WINDOW, "gpu=0.5, gpu_mem=60Gi")
    set_memory(tx, "wren", 40)
    assert rows(tx, "SELECT dimension, capacity, used FROM resched.audit()") == [("gpu/0/mem", 40 * GI, 60 * GI)]


def test_a_check_counts_memory_that_was_learned_since_the_row_was_written(db, connect):
    add_cards(db, "wren", 1, None)
    slow = connect(autocommit=False)
    slow.execute("SET CONSTRAINTS resched.within_capacity DEFERRED")
    insert(slow, "wren", WINDOW, "gpu=1")
    set_memory(db, "wren", 80)
    insert(db, "wren", WINDOW, "gpu_mem=79Gi", pins="gpu/0/mem=79Gi")
    with refused("gpu/0/mem has 1Gi of 80Gi free; 80Gi were asked"):
        slow.commit()


@pytest.mark.parametrize("learned", [None, 80])
def test_a_booking_that_pins_no_card_can_shrink_but_not_grow_on_a_taken_one(db, learned):
    add_cards(db, "wren", 1, None)
    insert(db, "wren", WINDOW, "gpu_mem=20Gi")
    insert(db, "wren", WINDOW, "gpu=1")
    set_memory(db, "wren", learned)
    resize = "UPDATE resched.bookings SET demand = %s WHERE resched.amount(demand, 'gpu') = 0"
    assert db.execute(resize, ["gpu_mem=10Gi"]).rowcount == 1
    with refused():
        db.execute(resize, ["gpu_mem=15Gi"])
