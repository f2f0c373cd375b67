"""A booking takes its part of the memory that its cards have now, whatever they had when it was made."""

import random

import pytest

from booking import accepts, hours, insert, refused, rows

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
