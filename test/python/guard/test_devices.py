"""The choice of cards and cores, in a plain write and in book()."""

import pytest

from booking import accepts, add_instance, fails, hours, insert, one, refused, rows


def pins(conn, booking):
    return one(conn, "SELECT pins::text FROM resched.bookings WHERE id = %s", booking)


def update(conn, booking, column, value):
    conn.execute(f"UPDATE resched.bookings SET {column} = %s WHERE id = %s", [value, booking])
    return pins(conn, booking)


@pytest.fixture
def cards(db):
    db.execute("SELECT resched.add_instance('kestrel', 'gpu=4', gpu_model => 'L40', gpu_memory => '48Gi')")
    return db


def test_one_statement_cannot_overfill_a_card(db):
    db.execute("SELECT resched.add_instance('wren', 'gpu=1', gpu_memory => 48 * 2 ^ 30)")
    shares = """
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'wren', %s, 'gpu=0.1, gpu_mem=24Gi' FROM generate_series(1, %s)
    """
    with refused("gpu_mem has 0 of 48Gi free; 24Gi were asked"):
        db.execute(shares, [hours(1, 2), 3])
    assert one(db, "SELECT count(*) FROM resched.bookings") == 0
    assert db.execute(shares, [hours(1, 2), 2]).rowcount == 2


def test_shares_in_one_statement_fill_every_card(cards):
    cards.execute(
        "INSERT INTO resched.bookings (instance, during, demand)"
        " SELECT 'kestrel', %s, 'gpu=0.5' FROM generate_series(1, 8)",
        [hours(1, 2)],
    )
    by_card = rows(cards, "SELECT resched.gpus(pins), count(*) FROM resched.bookings GROUP BY 1 ORDER BY 1")
    assert by_card == [("0", 2), ("1", 2), ("2", 2), ("3", 2)]


@pytest.mark.parametrize(
    ("demand", "given", "expected"),
    [
        ("gpu=0.25", None, "gpu/0=0.25, gpu/0/mem=12Gi"),
        ("gpu=0.25, gpu_mem=1Gi", None, "gpu/0=0.25, gpu/0/mem=1Gi"),
        ("gpu=2, gpu_mem=2Gi", None, "gpu/0=1, gpu/0/mem=48Gi, gpu/1=1, gpu/1/mem=48Gi"),
        ("gpu_mem=5Gi", None, "gpu/0/mem=5Gi"),
        ("gpu=1", "gpu/3=1", "gpu/3=1, gpu/3/mem=48Gi"),
        ("gpu=0.5, gpu_mem=40Gi", "gpu/2=0.5, gpu/2/mem=1Gi", "gpu/2=0.5, gpu/2/mem=40Gi"),
        ("gpu=0.5", "gpu/2=0.5, gpu/2/mem=1Gi", "gpu/2=0.5, gpu/2/mem=24Gi"),
    ],
)
def test_memory_goes_with_the_card(cards, demand, given, expected):
    assert pins(cards, insert(cards, "kestrel", hours(1, 2), demand, pins=given)) == expected


def test_memory_of_cards_shows_as_used(cards):
    insert(cards, "kestrel", hours(1, 2), "gpu=3")
    assert one(cards, "SELECT resched.available('kestrel', %s)::text", hours(1, 2)) == "gpu=1, gpu_mem=48Gi"


def test_a_whole_card_must_have_the_memory_asked(cards):
    assert not accepts(cards, "kestrel", hours(1, 2), "gpu=1, gpu_mem=49Gi")


@pytest.mark.parametrize(
    ("demand", "expected"),
    [
        ("gpu=2, gpu_mem=100Gi", "gpu/0=1, gpu/0/mem=80Gi, gpu/1=1"),
        ("gpu=1, gpu_mem=100Gi", "gpu/0=0.5, gpu/0/mem=50Gi, gpu/1=0.5"),
    ],
)
def test_a_card_of_unknown_memory_answers_for_its_part(db, demand, expected):
    db.execute("SELECT resched.add_instance('wren', 'gpu=2', gpu_memory => '80Gi')")
    db.execute("UPDATE resched.devices SET memory = NULL WHERE ordinal = 1")
    booking = one(db, "SELECT id FROM resched.book(%s, %s, cards => 2)", hours(1, 2), demand)
    assert pins(db, booking) == expected
    assert update(db, booking, "during", hours(1, 3)) == expected


def test_a_booking_keeps_its_cards_for_its_whole_window(db):
    add_instance(db, "wren", "gpu=2")
    insert(db, "wren", hours(1, 2), "gpu=1", pins="gpu/0=1")
    insert(db, "wren", hours(2, 3), "gpu=1", pins="gpu/1=1")
    with refused("gpu/0 has 0 of 1 free"):
        insert(db, "wren", hours(1, 3), "gpu=1")
    assert one(db, "SELECT resched.earliest('wren', 'gpu=1', '2h', %s)", hours(1, None)) == hours(2, 4)
    assert rows(db, "SELECT dimension, bookings FROM resched.conflicts('wren', %s, 'gpu=1')", hours(1, 3)) == [
        ("gpu/0", [1])
    ]


def test_models_are_taken_in_order_of_preference(cards):
    cards.execute("UPDATE resched.devices SET model = 'A100' WHERE ordinal = 2")
    picked = "SELECT gpu FROM resched.pick_gpus('kestrel', %s, 'gpu=2', %s)"
    assert rows(cards, picked, hours(1, 2), ["A100", "L40"]) == [(2,), (0,)]
    assert rows(cards, picked, hours(1, 2), ["A100"]) == []
    with refused('too few healthy cards of model "A100"'):
        insert(cards, "kestrel", hours(1, 2), "gpu=2", models=["A100"])


def test_an_unhealthy_card_is_audited_and_not_offered(cards):
    booking = insert(cards, "kestrel", hours(1, 2), "gpu=0.5")
    cards.execute("UPDATE resched.devices SET healthy = false WHERE ordinal = 0")
    assert rows(cards, "SELECT dimension, during FROM resched.audit()") == [
        ("gpu/0", hours(1, 2)),
        ("gpu/0/mem", hours(1, 2)),
    ]
    assert pins(cards, insert(cards, "kestrel", hours(1, 2), "gpu=0.5")).startswith("gpu/1=")
    assert not accepts(cards, "kestrel", hours(5, 6), "gpu=4")
    assert accepts(cards, "kestrel", hours(5, 6), None, exclusive=True)
    assert update(cards, booking, "pins", None).startswith("gpu/1=")


def test_an_update_keeps_the_cards_that_still_fit(db):
    add_instance(db, "wren", "gpu=4")
    add_instance(db, "pool", "cpu=1")
    booking = insert(db, "wren", hours(1, 2), "gpu=2", pins="gpu/2=1, gpu/3=1")
    insert(db, "wren", hours(2, 3), "gpu=1", pins="gpu/2=1")
    assert update(db, booking, "during", hours(0, 2)) == "gpu/2=1, gpu/3=1"
    assert update(db, booking, "during", hours(0, 3)) == "gpu/0=1, gpu/3=1"
    assert update(db, booking, "demand", "gpu=3") == "gpu/0=1, gpu/1=1, gpu/3=1"
    assert update(db, booking, "demand", "") is None


def test_a_booking_that_has_begun_is_not_moved(db):
    add_instance(db, "wren", "gpu=2")
    booking = insert(db, "wren", "[2020-01-01, 2100-01-01)", "gpu=1")
    insert(db, "wren", hours(1, 2), "gpu=1", pins="gpu/0=1")
    with refused("gpu/0"):
        update(db, booking, "during", "[2020-01-01,)")


def test_more_than_one_card_must_be_whole(cards):
    with fails("22023", "neither a share of one card nor a number of whole cards"):
        insert(cards, "kestrel", hours(1, 2), "gpu=1.5")
    assert one(cards, "SELECT gpus FROM resched.book(%s, 'gpu=1.5', cards => 3)", hours(1, 2)) == "0,1,2"


def test_book_puts_the_choosers_together(db):
    for name, cluster in [("c", "east"), ("b", "east"), ("a", "west")]:
        db.execute("SELECT resched.add_instance(%s, 'cpu=4, ram=8Gi, gpu=1', %s, numa_nodes => 2)", [name, cluster])
    book = """
        SELECT instance, pins::text, cpuset, gpus
        FROM resched.book(%s, 'cpu=1.5, ram=1Gi, gpu=0.5', cluster => 'east', pin_cpus => true, strategy => 'first_fit')
    """
    assert [rows(db, book, hours(1, 2))[0] for _ in range(3)] == [
        ("b", "cpu/0=0.5, cpu/1=1, gpu/0=0.5, numa/0/ram=1Gi", "0-1", "0"),
        ("b", "cpu/2=0.5, cpu/3=1, gpu/0=0.5, numa/1/ram=1Gi", "2-3", "0"),
        ("c", "cpu/0=0.5, cpu/1=1, gpu/0=0.5, numa/0/ram=1Gi", "0-1", "0"),
    ]
    db.execute("UPDATE resched.instances SET schedulable = false WHERE name = 'c'")
    with refused("no instance has room"):
        db.execute(book, [hours(1, 2)])


def test_pinned_cores_are_guarded_and_chosen_again(db):
    db.execute("SELECT resched.add_instance('wren', 'cpu=4', numa_nodes => 1)")
    booking = insert(db, "wren", hours(1, 2), "cpu=1", pins="cpu/3=1")
    insert(db, "wren", hours(2, 3), "cpu=1", pins="cpu/3=1")
    assert not accepts(db, "wren", hours(1, 2), "cpu=0.5", pins="cpu/3=0.5")
    assert not accepts(db, "wren", hours(1, 2), "cpu=1", pins="cpu/4=1")
    assert rows(db, "SELECT cpuset FROM resched.cpu_plans('wren', %s, 1)", hours(1, 2)) == [("0",), ("1",), ("2",)]
    assert update(db, booking, "demand", "cpu=0.5") == "cpu/3=0.5"
    assert update(db, booking, "during", hours(1, 3)) == "cpu/0=0.5"
