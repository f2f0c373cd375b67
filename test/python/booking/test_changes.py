"""Holds, cancelling, rescheduling and relocating."""

import pytest

from booking import add_instance, at, fails, hours, insert, one, refused, rows

W = hours(1, 2)
RUNNING = "[2020-01-01, 2100-01-01)"


@pytest.fixture
def booker(db, connect):
    """A connection that is no admin's."""
    db.execute("SELECT resched.add_instance('kestrel', 'cpu=8, gpu=4', numa_nodes => 1)")
    db.execute("CREATE ROLE booker LOGIN; SELECT resched.grant_access('booker', 'book', own_only => true)")
    yield connect(user="booker")
    db.execute("DROP OWNED BY booker; DROP ROLE booker")


def book(conn, during, demand, options=""):
    return [id for (id,) in rows(conn, f"SELECT id FROM resched.book(%s, %s {options})", during, demand)]


def test_a_hold_is_confirmed_from_any_connection_and_twice(db, booker):
    first, _ = book(booker, W, "gpu=2", ", hold => '10 min', replicas => 2")
    assert one(db, "SELECT bool_and(state = 'held' AND expires_at > now() + '9 min') FROM resched.bookings")
    confirm = "SELECT state, expires_at FROM resched.confirm(%s, %s)"
    assert rows(db, confirm, first, False) == [("confirmed", None)]
    assert rows(booker, confirm, first, True) == [("confirmed", None)] * 2


def test_a_lapsed_hold_needs_its_room_again(booker):
    (hold,) = book(booker, W, "gpu=2", ", hold => '1 microsecond'")
    book(booker, W, "gpu=2")
    (last,) = book(booker, W, "gpu=1")
    with refused():
        booker.execute("SELECT resched.confirm(%s)", [hold])
    booker.execute("SELECT resched.cancel(%s)", [last])
    assert one(booker, "SELECT gpus FROM resched.confirm(%s)", hold) == "2,3"
    with fails("22023", "cancelled"):
        booker.execute("SELECT resched.confirm(%s)", [last])


@pytest.mark.parametrize("function", ["confirm", "cancel", "release", "reschedule"])
def test_a_hidden_booking_does_not_exist(db, booker, function):
    with fails("P0002"):
        booker.execute(f"SELECT resched.{function}(%s)", book(db, W, "cpu=1"))
    with fails("22004"):
        booker.execute(f"SELECT resched.{function}(NULL)")


@pytest.mark.parametrize("function", ["cancel", "release"])
def test_ending_keeps_elapsed_time(booker, function):
    end = f"SELECT state, upper(during) = now() FROM resched.{function}(%s)"
    for during, after in [
        (W, ("cancelled", False)),
        (RUNNING, ("confirmed", True)),
        ("[2019-01-01, 2019-02-01)", ("confirmed", False)),
    ]:
        (booking,) = book(booker, during, "gpu=4")
        assert rows(booker, end, booking) == [after]
        assert rows(booker, end, booking) == [(after[0], False)]


def test_a_failed_change_changes_nothing(booker):
    first, _ = book(booker, W, "gpu=1", ", replicas => 2")
    before = rows(booker, "SELECT * FROM resched.bookings ORDER BY id")
    with refused():
        booker.execute("SELECT resched.reschedule(%s, %s, 'gpu=3', whole_group => true)", [first, hours(5, 6)])
    with fails("22023"):
        booker.execute("SELECT resched.reschedule(%s, 'empty')", [first])
    assert rows(booker, "SELECT * FROM resched.bookings ORDER BY id") == before
    moved = "SELECT during, gpus FROM resched.reschedule(%s, %s, 'gpu=2', whole_group => true)"
    assert [during for during, _ in rows(booker, moved, first, hours(5, 6))] == [hours(5, 6)] * 2


@pytest.mark.parametrize(
    ("named", "other", "wanted", "moved"),
    [
        ((1, 2), (5, 6), (2, 4), (6, 8)),
        ((1, 2), (5, 6), (2, None), (6, None)),
        ((1, 2), (5, None), (2, 4), (6, None)),
        ((1, None), (5, None), (2, 9), (6, 9)),
        ((1, None), (5, 8), (2, 9), (6, 8)),
    ],
)
@pytest.mark.parametrize("open_end", [None, "infinity"])
def test_a_group_moves_by_as_much_as_the_named_booking(booker, open_end, named, other, wanted, moved):
    def window(start, end):
        return f"[{at(start)},{at(end) or open_end or ''})"

    first, second = book(booker, window(*named), "cpu=1", ", replicas => 2")
    booker.execute("SELECT resched.reschedule(%s, %s)", [second, window(*other)])
    windows = "SELECT during = (ARRAY[%s, %s]::tstzrange[])[id] FROM resched.reschedule(%s, %s, whole_group => true)"
    assert rows(booker, windows, window(*wanted), window(*moved), first, window(*wanted)) == [(True,), (True,)]


def test_a_booking_spread_over_cards_can_be_moved(booker):
    (booking,) = book(booker, W, "gpu=1.5", ", cards => 3")
    book(booker, hours(5, 6), "gpu=1")
    moved = "SELECT pins::text FROM resched.reschedule(%s, %s)"
    assert one(booker, moved, booking, hours(5, 6)) == "gpu/1=0.5, gpu/2=0.5, gpu/3=0.5"


def test_resizing_a_running_booking_splits_it(db, booker):
    db.execute("ALTER TABLE resched.bookings ADD project text, ADD ref uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()")
    options = """, pin_cpus => true, request_key => 'k', columns => '{"project": "atlas"}'"""
    (booking,) = book(booker, RUNNING, "cpu=1, gpu=1", options)
    with booker.transaction():
        booker.execute("SELECT resched.reschedule(%s, demand => 'cpu=1, gpu=2')", [booking])
        parts = """SELECT id = %s, lower(during) = now(), upper(during) = now(), pins::text, project, request_key
                   FROM resched.bookings ORDER BY during"""
        assert rows(booker, parts, booking) == [
            (False, False, True, "cpu/0=1, gpu/0=1", "atlas", None),
            (True, True, False, "cpu/0=1, gpu/0=1, gpu/1=1", "atlas", "k"),
        ]
    with fails("42501", "elapsed"):
        booker.execute("SELECT resched.reschedule(%s, %s)", [booking, W])
    with refused():
        booker.execute("SELECT resched.reschedule(%s, demand => 'gpu=5')", [booking])
    assert one(booker, "SELECT count(*) FROM resched.bookings") == 2


def test_relocate_proposes_and_then_applies(db):
    for name, cluster in [("a", "east"), ("b", "east"), ("c", "west")]:
        db.execute("SELECT resched.add_instance(%s, %s, %s)", [name, "gpu=1" if name == "b" else "gpu=8", cluster])
    east = ", cluster => 'east', strategy => 'first_fit'"
    ids = [*book(db, W, "gpu=1", east), *book(db, W, "gpu=1", east), insert(db, "a", W, "gpu=2")]
    ids += [*book(db, W, "gpu=1", ", instance => 'a'"), insert(db, "a", "[2020-01-01,)", "gpu=1")]
    untouched = insert(db, "a", hours(7, 8), "gpu=1")
    with refused("In the way are bookings 1, 2, 3, 4, 5."):
        db.execute("SELECT resched.block('a', %s)", [hours(0, 3)])
    db.execute("SELECT resched.block('a', %s, force => true)", [hours(0, 3)])
    places = "SELECT instance FROM resched.bookings WHERE id = ANY (%s) ORDER BY id"
    for apply in (False, True):
        assert rows(db, places, ids) == [("a",)] * 5
        assert rows(db, "SELECT id, instance, moved, reason FROM resched.relocate('a', apply => %s)", apply) == [
            (ids[0], "b", apply, None),
            (ids[1], None, False, "no instance that its request allows has room"),
            (ids[2], "c", apply, None),
            (ids[3], None, False, "its request ties it to this instance"),
            (ids[4], None, False, "it has begun"),
        ]
    assert rows(db, places, [*ids, untouched]) == [(name,) for name in "bacaaa"]


@pytest.mark.parametrize("option", ["cluster => 'east'", "cluster_strategy => 'aggregated'"])
def test_relocate_keeps_a_booking_in_its_cluster_under_any_name(db, option):
    for name, cluster in [("a", "east"), ("b", "west"), ("c", "east")]:
        db.execute("SELECT resched.add_instance(%s, 'cpu=1', %s)", [name, cluster])
    book(db, W, "cpu=1", f", {option}")
    db.execute("UPDATE resched.clusters SET name = 'coast' WHERE name = 'east'")
    db.execute("SELECT resched.block('a', %s, force => true)", [W])
    assert rows(db, "SELECT instance FROM resched.relocate('a')") == [("c",)]


def test_relocate_leaves_a_failed_card_for_another_nearby(db):
    add_instance(db, "a", "gpu=2")
    add_instance(db, "b", "gpu=3")
    insert(db, "b", W, "gpu=0.5")
    booking = insert(db, "b", W, "gpu=1")
    db.execute("UPDATE resched.devices SET healthy = false WHERE instance = 'b' AND ordinal = 1")
    assert rows(db, "SELECT id, instance, pins::text FROM resched.relocate('b', apply => true)") == [
        (booking, "b", "gpu/2=1")
    ]
    assert rows(db, "SELECT * FROM resched.audit()") == []


@pytest.mark.parametrize(
    ("index", "ref"),
    [
        ("(owner) WHERE state = 'held'", "R1"),
        ("(instance) WHERE state = 'blocked'", "R1"),
        ("(ref) WHERE state = 'held'", "R1"),
        ("(ref) WHERE ref IS NOT NULL", None),
        ("(ref) WHERE state <> 'cancelled' AND owner LIKE 'r%'", None),
        ("(substring(ref FROM '^T.*'))", "R1"),
    ],
)
def test_the_elapsed_part_gives_up_only_a_key_of_the_users(db, index, ref):
    db.execute(f"""
        SELECT resched.add_instance('lark', 'cpu=8');
        ALTER TABLE resched.bookings ADD ref text;
        CREATE UNIQUE INDEX ON resched.bookings {index};
        INSERT INTO resched.bookings (id, instance, during, demand, owner, ref)
        VALUES (100, 'lark', tstzrange(now() - interval '1 hour', NULL), 'cpu=8', 'robotics', 'R1');
        SELECT resched.reschedule(100, demand => 'cpu=4')
    """)
    assert rows(db, "SELECT owner, ref FROM resched.bookings ORDER BY during") == [
        ("robotics", ref),
        ("robotics", "R1"),
    ]
