"""What the guard accepts and refuses, one connection at a time."""

from datetime import timedelta

import pytest
from psycopg.types.range import Range

from booking import accepts, add_instance, at, fails, hours, insert, one, refused, rows

MICROSECOND = timedelta(microseconds=1)


@pytest.fixture
def fleet(db):
    add_instance(db, "kestrel", "cpu=64, gpu=8")
    add_instance(db, "osprey", "cpu=64, gpu=8")
    return db


def test_load_is_the_peak_and_not_the_sum(fleet):
    insert(fleet, "kestrel", hours(8, 10), "gpu=5")
    insert(fleet, "kestrel", hours(10, 12), "gpu=5")
    assert accepts(fleet, "kestrel", hours(8, 12), "gpu=3")
    assert not accepts(fleet, "kestrel", hours(8, 12), "gpu=4")


def test_bookings_count_together(fleet):
    insert(fleet, "kestrel", hours(8, 12), "gpu=3")
    insert(fleet, "kestrel", hours(8, 12), "gpu=3")
    with refused("gpu has 2 of 8 free; 3 were asked") as caught:
        insert(fleet, "kestrel", hours(8, 12), "gpu=3")
    assert (caught.value.diag.table_name, caught.value.diag.constraint_name) == ("bookings", "within_capacity")


def test_touching_is_not_overlapping(fleet):
    insert(fleet, "kestrel", hours(10, 11), "gpu=8")
    assert accepts(fleet, "kestrel", hours(11, 12), "gpu=8")
    with refused() as caught:
        insert(fleet, "kestrel", Range(at(11) - MICROSECOND, at(12)), "gpu=8")
    assert "closed" not in str(caught.value)


def test_bounds_count_for_what_they_say(fleet):
    insert(fleet, "kestrel", Range(at(10), at(11), "(]"), "gpu=8")
    assert accepts(fleet, "kestrel", Range(at(9), at(10), "[]"), "gpu=8")
    assert accepts(fleet, "kestrel", Range(at(11), at(12), "()"), "gpu=8")
    with refused("closed end"):
        insert(fleet, "kestrel", hours(11, 12), "gpu=8")
    with refused("closed end"):
        insert(fleet, "kestrel", Range(at(9), at(10) + MICROSECOND, "[]"), "gpu=8")


@pytest.mark.parametrize("end", ["", "infinity"])
def test_a_window_without_an_end_is_for_ever(fleet, end):
    insert(fleet, "kestrel", f"[2130-03-01,{end})", "gpu=8")
    with refused("No later window fits"):
        insert(fleet, "kestrel", "[9000-01-01,9000-01-02)", "gpu=1")


def test_reactivating_is_checked(fleet):
    first = insert(fleet, "kestrel", hours(10, 12), "gpu=8")
    fleet.execute("UPDATE resched.bookings SET state = 'cancelled' WHERE id = %s", [first])
    insert(fleet, "kestrel", hours(10, 12), "gpu=8")
    with refused():
        fleet.execute("UPDATE resched.bookings SET state = 'confirmed' WHERE id = %s", [first])


def test_a_booking_does_not_conflict_with_itself(fleet):
    insert(fleet, "kestrel", hours(10, 12), "gpu=8")
    fleet.execute("UPDATE resched.bookings SET during = %s", [hours(10, 13)])
    assert not accepts(fleet, "kestrel", hours(12, 13), "gpu=1")


def test_lowering_capacity_names_the_booking(fleet):
    booking = insert(fleet, "kestrel", hours(24, 48), "gpu=6")
    with refused(f"gpu would have 4, with 6 booked. In the way is booking {booking}."):
        fleet.execute("SELECT resched.set_capacity('kestrel', 'gpu=4', %s)", [hours(0, None)])
    fleet.execute("SELECT resched.set_capacity('kestrel', 'gpu=4', %s)", [hours(48, None)])
    assert rows(fleet, "SELECT during, capacity::text FROM resched.timeline('kestrel', %s)", hours(40, 50)) == [
        (hours(40, 48), "cpu=64, gpu=8"),
        (hours(48, 50), "cpu=64, gpu=4"),
    ]


def test_set_capacity_splits_rows_and_keeps_the_rest(fleet):
    for amount, during in [("cpu=32", hours(2, 6)), ("cpu=0, seats=1", hours(4, 8)), ("cpu=64", hours(5, 7))]:
        fleet.execute("SELECT resched.set_capacity('kestrel', %s, %s)", [amount, during])
    assert rows(fleet, "SELECT during, capacity::text FROM resched.timeline('kestrel', %s)", hours(0, 9)) == [
        (hours(0, 2), "cpu=64, gpu=8, seats=0"),
        (hours(2, 4), "cpu=32, gpu=8, seats=0"),
        (hours(4, 5), "cpu=0, gpu=8, seats=1"),
        (hours(5, 7), "cpu=64, gpu=8, seats=1"),
        (hours(7, 8), "cpu=0, gpu=8, seats=1"),
        (hours(8, 9), "cpu=64, gpu=8, seats=0"),
    ]


def test_zero_retires_an_instance(fleet):
    fleet.execute("SELECT resched.set_capacity('kestrel', '0')")
    assert one(fleet, "SELECT resched.available('kestrel', %s)::text", hours(1, 2)) == "cpu=0, gpu=0"
    assert one(fleet, "SELECT resched.available('kestrel', '(,2020-01-01)')::text") == "cpu=64, gpu=8"


def test_history_does_not_block_a_lowering(fleet):
    insert(fleet, "kestrel", "[2020-01-01,2020-01-02)", "cpu=64")
    fleet.execute("UPDATE resched.capacities SET amount = 'cpu=1'")
    assert rows(fleet, "SELECT * FROM resched.audit()") == []
    assert rows(fleet, "SELECT dimension, capacity, used FROM resched.audit('(,)')") == [("cpu", 1, 64)]


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM resched.capacities",
        "UPDATE resched.capacities SET instance = 'osprey'",
        "UPDATE resched.capacities SET during = '(,2100-01-01)'",
        "DELETE FROM resched.devices WHERE ordinal = 0",
        "UPDATE resched.devices SET share = 0.5",
        "UPDATE resched.devices SET ordinal = ordinal + 8",
    ],
)
def test_every_way_of_lowering_is_checked(fleet, change):
    insert(fleet, "kestrel", hours(1, 2), "gpu=1")
    with refused('capacity of instance "kestrel" would fall below what is booked'):
        fleet.execute(change)


def test_a_lapsed_hold_blocks_nothing(fleet):
    lapses = one(fleet, "SELECT clock_timestamp() + '1 second'")
    with fleet.transaction():
        insert(fleet, "kestrel", hours(10, 12), "gpu=8", state="held", expires_at=lapses)
        assert one(
            fleet, "SELECT NOT resched.fits('kestrel', %s, 'gpu=1') OR clock_timestamp() >= %s", hours(10, 12), lapses
        )
        fleet.execute("SELECT pg_sleep_until(%s)", [lapses])
        assert one(fleet, "SELECT resched.amount(free, 'gpu') FROM resched.timeline('kestrel', %s)", hours(9, 13)) == 8
        assert one(fleet, "SELECT resched.fits('kestrel', %s, 'gpu=8')", hours(10, 12))
        assert one(fleet, "SELECT resched.earliest('kestrel', 'gpu=8', '2h', %s)", hours(10, None)) == hours(10, 12)
        assert rows(fleet, "SELECT id FROM resched.overlapping(%s)", hours(10, 12)) == []
        insert(fleet, "kestrel", hours(10, 12), "gpu=8")
    with refused():
        fleet.execute("UPDATE resched.bookings SET state = 'confirmed'")


@pytest.mark.parametrize(
    ("state", "expires", "live"),
    [
        ("confirmed", "2020-01-01", True),
        ("blocked", None, True),
        ("held", "2100-01-01", True),
        ("held", None, True),
        ("held", "2020-01-01", False),
        ("cancelled", None, False),
    ],
)
def test_which_states_are_live(fleet, state, expires, live):
    insert(fleet, "kestrel", hours(1, 2), "cpu=64", state=state, expires_at=expires)
    assert accepts(fleet, "kestrel", hours(1, 2), "cpu=1") != live
    assert one(fleet, "SELECT count(*) FROM resched.overlapping(%s, 'kestrel')", hours(1, 2)) == live


def test_amounts_are_exact(db):
    add_instance(db, "wren", "cpu=0.3")
    for _ in range(3):
        insert(db, "wren", hours(1, 2), "cpu=0.1")
    assert not accepts(db, "wren", hours(1, 2), "cpu=0.000001")


def test_an_unlisted_dimension_has_no_capacity(fleet):
    assert not accepts(fleet, "kestrel", hours(1, 2), "seats=1")
    assert accepts(fleet, "kestrel", hours(1, 2), "seats=0")


def test_exclusive_takes_what_is_added_later(fleet):
    insert(fleet, "kestrel", hours(1, 2), None, exclusive=True)
    assert rows(fleet, "SELECT demand::text, resched.gpus(pins) FROM resched.bookings") == [
        ("cpu=64, gpu=8", "0,1,2,3,4,5,6,7")
    ]
    fleet.execute("SELECT resched.set_capacity('kestrel', 'seats=5')")
    with refused("an exclusive booking has the whole instance"):
        insert(fleet, "kestrel", hours(1, 2), "seats=1")
    assert one(fleet, "SELECT resched.available('kestrel', %s)::text", hours(1, 2)) == "cpu=0, gpu=0, seats=0"
    assert accepts(fleet, "kestrel", hours(1, 2), "")


def test_exclusive_needs_an_empty_instance(fleet):
    insert(fleet, "kestrel", hours(1, 2), "cpu=1")
    insert(fleet, "osprey", hours(1, 2), "cpu=0")
    assert not accepts(fleet, "kestrel", hours(0, 3), "cpu=1", exclusive=True)
    assert not one(fleet, "SELECT resched.fits('kestrel', %s)", hours(0, 3))
    assert accepts(fleet, "osprey", hours(0, 3), None, exclusive=True)
    assert one(fleet, "SELECT resched.fits('osprey', %s)", hours(0, 3))


def test_a_statement_is_judged_by_its_final_state(fleet):
    insert(fleet, "kestrel", hours(1, 2), "gpu=8")
    insert(fleet, "osprey", hours(1, 2), "gpu=8")
    fleet.execute("UPDATE resched.bookings SET instance = CASE instance WHEN 'osprey' THEN 'kestrel' ELSE 'osprey' END")
    assert rows(fleet, "SELECT instance FROM resched.bookings ORDER BY id") == [("osprey",), ("kestrel",)]


def test_columns_are_found_by_name(fleet):
    fleet.execute("ALTER TABLE resched.bookings DROP COLUMN expires_at CASCADE, ADD COLUMN note text")
    with fails("42703", '"expires_at"'):
        insert(fleet, "kestrel", hours(1, 2), "cpu=1")
    fleet.execute("ALTER TABLE resched.bookings ADD COLUMN expires_at date")
    with fails("42804", "timestamp with time zone"):
        insert(fleet, "kestrel", hours(1, 2), "cpu=1")
    fleet.execute("ALTER TABLE resched.bookings ALTER expires_at TYPE timestamptz")
    insert(fleet, "kestrel", hours(1, 2), "cpu=64", state="held", expires_at="2020-01-01")
    insert(fleet, "kestrel", hours(1, 2), "cpu=64")
    assert not accepts(fleet, "kestrel", hours(1, 2), "cpu=1")


def test_a_dropped_index_gives_a_warning_and_the_right_answer(fleet):
    warnings = []
    fleet.add_notice_handler(lambda notice: warnings.append(notice.message_hint))
    insert(fleet, "kestrel", hours(1, 2), "cpu=64")
    fleet.execute("DROP INDEX resched.bookings_instance_during_idx")
    assert not accepts(fleet, "kestrel", hours(1, 2), "cpu=1")
    assert "resched.setup()" in warnings.pop()
    fleet.execute("SELECT resched.setup()")
    assert not accepts(fleet, "kestrel", hours(1, 2), "cpu=1")
    assert warnings == []


def test_one_bad_row_among_many_fails_the_statement(fleet):
    bulk = """
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'kestrel', resched.span(%s + n * interval '1 min', %s + (n + 64) * interval '1 min'),
               CASE WHEN n = %s THEN 'cpu=2' ELSE 'cpu=1' END::resched.resources
        FROM generate_series(1, 5000) n ORDER BY hashint4(n)
    """
    for bad in (70, 2500, 4990):
        with refused():
            fleet.execute(bulk, [at(0), at(0), bad])
    fleet.execute(bulk, [at(0), at(0), 0])
    assert one(fleet, "SELECT resched.peak(during, demand)::text FROM resched.bookings") == "cpu=64"
