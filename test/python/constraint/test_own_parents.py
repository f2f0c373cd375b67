"""A limit on another table: changes of its key, odd values, and several constraints or owners."""

from collections import Counter
from random import Random

import psycopg
import pytest

import estate
from booking import one, refused, rows
from racing import DONE, REFUSED, WAITS, Client

DAYS = "'[2130-01-01,2130-01-05)'"
PAST = "'[2020-01-01,2020-01-05)'"
DEFERRED_KEY = "ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED"


def after_rename(table, statement, name="copy_label"):
    """Triggers fire in order of name, and those of foreign keys begin with RI."""
    return f"""
        CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$;
        CREATE TRIGGER {name} AFTER UPDATE ON {table} FOR EACH ROW WHEN (pg_trigger_depth() = 0)
        EXECUTE FUNCTION follow()
    """


def guard(conn, action="", table="stays", options=""):
    conn.execute(f"""
        CREATE TABLE IF NOT EXISTS rooms (id integer PRIMARY KEY, beds real);
        CREATE TABLE {table} (room integer REFERENCES rooms {action}, during daterange, guests numeric DEFAULT 1);
        SELECT resched.add_constraint('{table}', 'room', 'during', amount => 'guests',
                                      capacity_column => 'rooms.beds' {options})
    """)


@pytest.mark.parametrize(
    ("action", "statement"),
    [
        ("", "UPDATE rooms SET id = id - 1"),
        (
            "ON UPDATE CASCADE",
            "WITH gone AS (DELETE FROM rooms WHERE id = 1 RETURNING id) UPDATE rooms SET id = gone.id FROM gone"
            " WHERE rooms.id = 3",
        ),
        (
            "ON UPDATE CASCADE",
            f"WITH new AS (INSERT INTO stays VALUES (9, {DAYS}) RETURNING room) UPDATE rooms SET id = room FROM new"
            " WHERE id = 1",
        ),
        (DEFERRED_KEY, f"INSERT INTO stays VALUES (9, {DAYS}); UPDATE rooms SET id = 9 WHERE id = 1"),
        (
            "ON UPDATE CASCADE",
            "WITH grown AS (UPDATE stays SET guests = 3 WHERE room = 1 RETURNING room)"
            " UPDATE rooms SET id = 9 WHERE id IN (TABLE grown)",
        ),
        (
            DEFERRED_KEY,
            f"WITH new AS (INSERT INTO stays VALUES (1, {DAYS}) RETURNING room)"
            " UPDATE rooms SET id = 9 WHERE id IN (TABLE new)",
        ),
    ],
    ids=[
        "left by a rename",
        "left by a deletion",
        "inserted by the statement",
        "inserted before its parent",
        "grown under the old key",
        "inserted under the old key",
    ],
)
@pytest.mark.parametrize("touch", ["NULL", "UPDATE stays SET guests = guests WHERE room = NEW.id"], ids=["", "touched"])
def test_a_rename_brings_no_unchecked_load(conn, action, statement, touch):
    guard(conn, action)
    conn.execute(f"""
        {after_rename("rooms", touch)};
        INSERT INTO rooms VALUES (1, 2), (2, 1), (3, 2);
        INSERT INTO stays VALUES (1, {DAYS}, 2);
        INSERT INTO stays SELECT 3, {DAYS}, 2 WHERE '{action}' <> ''
    """)
    with refused():
        conn.execute(statement)


@pytest.mark.parametrize("beds", ["2", "NULL"])
def test_a_limit_that_is_lowered_ahead_of_the_cascade_is_checked(conn, beds):
    guard(conn, "ON UPDATE CASCADE")
    conn.execute(f"""
        INSERT INTO rooms VALUES (1, {beds});
        INSERT INTO stays VALUES (1, {DAYS}, 2);
        {after_rename("rooms", "UPDATE rooms SET beds = 1", '"First"')}
    """)
    with refused():
        conn.execute("UPDATE rooms SET id = 9")


def random_rename(random):
    """A rename, with another write before or after it in the same statement."""
    a, b, c, d = (random.randint(1, 5) for _ in range(4))
    rename = random.choice(
        [f"UPDATE rooms SET id = {a}, beds = {{}} WHERE id = {b}", "UPDATE rooms SET id = id % 5 + 1, beds = {}"]
    ).format(random.choice(["beds", "beds", "beds - 1", "2", "NULL"]))
    other = random.choice(
        [
            f"INSERT INTO stays VALUES ({random.choice([a, b])}, {DAYS})",
            f"UPDATE stays SET guests = guests + 1 WHERE room = {b}",
            f"UPDATE stays SET room = {random.choice([a, b])} WHERE room = {c}",
            f"DELETE FROM stays WHERE room = {c}",
            f"DELETE FROM rooms WHERE id = {a}",
            f"INSERT INTO rooms VALUES ({random.choice([b, d])}, 1)",
        ]
    )
    first, second = random.sample([rename, other], 2)
    return random.choice([f"WITH w AS ({first}) {second}", f"{first}; {second}"])


@pytest.mark.parametrize("action", ["", "DEFERRABLE INITIALLY DEFERRED", "ON UPDATE CASCADE", DEFERRED_KEY])
@pytest.mark.parametrize("trigger", ['"Early"', "late"])
@pytest.mark.parametrize(
    "follows",
    [
        "UPDATE stays SET guests = guests WHERE room = NEW.id",
        "UPDATE stays SET guests = guests + 1 WHERE room = OLD.id",
        "UPDATE stays SET room = NEW.id WHERE room = OLD.id",
        "UPDATE rooms SET beds = 1 WHERE id = NEW.id",
        "UPDATE rooms SET id = id + 10 WHERE id = NEW.id",
        "UPDATE rooms SET id = OLD.id WHERE id = NEW.id",
    ],
    ids=["touch", "grow", "move", "lower", "rename", "undo"],
)
def test_no_mix_of_a_rename_and_other_writes_overbooks(conn, action, trigger, follows):
    guard(conn, action)
    conn.execute(f"""
        INSERT INTO rooms VALUES (1, 2), (2, 1), (4, 3);
        INSERT INTO stays VALUES (1, {DAYS}, 2), (2, {DAYS}, 1), (4, {DAYS}, 1);
        {after_rename("rooms", follows, trigger)}
    """)
    overbooked = "SELECT id FROM rooms WHERE beds < (SELECT sum(guests) FROM stays WHERE room = id)"
    random = Random(1)
    outcomes = Counter()
    for statement in (random_rename(random) for _ in range(300)):
        try:
            with conn.transaction(force_rollback=True):
                conn.execute(f"{statement}; SET CONSTRAINTS ALL IMMEDIATE")
                assert rows(conn, overbooked) == [], statement
                outcomes[DONE] += 1
        except (psycopg.IntegrityError, psycopg.DataError) as error:
            outcomes[error.sqlstate] += 1
    assert outcomes[DONE] > 0
    assert outcomes["23P01"] > 0


@pytest.fixture
def pair(conn, connect):
    """A deferred key lets a row in before its parent."""
    guard(conn, DEFERRED_KEY)
    conn.execute("INSERT INTO rooms VALUES (1, 2)")
    return [Client(connect(), conn) for _ in range(2)]


def test_a_booking_of_the_new_key_waits_for_the_rename(pair):
    a, b = pair
    a.begin("UPDATE rooms SET id = 9")
    b.begin()
    assert b.step(f"INSERT INTO stays VALUES (9, {DAYS}, 3)") == WAITS
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_rename_waits_for_a_booking_of_the_new_key(pair):
    a, b = pair
    a.begin(f"INSERT INTO stays VALUES (9, {DAYS}, 3)")
    assert b.step("UPDATE rooms SET id = 9") == WAITS
    a.do("ROLLBACK")
    assert b.finish() == DONE


@pytest.mark.parametrize("change", ["id = 9", "id = 9, beds = 0"])
def test_the_past_does_not_block_a_rename_that_writes_its_rows_again(conn, change):
    guard(conn, "ON UPDATE CASCADE")
    conn.execute(f"""
        ALTER TABLE stays ADD next_room integer REFERENCES rooms ON UPDATE CASCADE;
        INSERT INTO rooms VALUES (1, 2);
        INSERT INTO stays VALUES (1, {PAST}, 1, 1), (1, {PAST}, 1, NULL);
        UPDATE rooms SET beds = 1
    """)
    conn.execute(f"UPDATE rooms SET {change}")
    assert rows(conn, "SELECT room FROM stays") == [(9,), (9,)]


@pytest.mark.parametrize("table", ["stays", '"Booking"'])
@pytest.mark.parametrize("deferrable", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_an_old_excess_does_not_block_a_chain_of_renames(conn, table, deferrable):
    guard(conn, f"ON UPDATE CASCADE {deferrable}", table)
    conn.execute(f"""
        INSERT INTO rooms VALUES (1, 2), (2, 2);
        INSERT INTO {table} SELECT id, {PAST}, 2 FROM rooms;
        UPDATE rooms SET beds = 1
    """)
    conn.execute("UPDATE rooms SET id = id - 1")
    assert rows(conn, f"SELECT room FROM {table} ORDER BY 1") == [(0,), (1,)]


@pytest.mark.parametrize("touch", ["NULL", "UPDATE resched.bookings SET meta = '{}'"], ids=["", "touched"])
def test_an_instance_cannot_take_over_the_bookings_of_one_that_is_deleted(db, touch):
    db.execute(f"""
        {after_rename("resched.instances", touch)};
        SELECT resched.add_instance('kestrel', 'cpu=100');
        INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', {DAYS}, 'cpu=1');
        SELECT resched.add_instance('wren', 'cpu=4');
        INSERT INTO resched.bookings (instance, during, exclusive) VALUES ('wren', {DAYS}, true)
    """)
    with refused():
        db.execute("""
            WITH gone AS (DELETE FROM resched.instances WHERE name = 'wren' RETURNING name)
            UPDATE resched.instances SET name = gone.name FROM gone WHERE instances.name = 'kestrel'
        """)


def test_an_overage_does_not_block_a_rename_whose_trigger_touches_some_bookings(db):
    db.execute(f"""
        {after_rename("resched.instances", "UPDATE resched.bookings SET meta = '{}' WHERE during = " + DAYS)};
        SELECT resched.add_instance('kestrel', 'cpu=8');
        INSERT INTO resched.bookings (instance, during, demand)
        VALUES ('kestrel', {PAST}, 'cpu=8'), ('kestrel', {DAYS}, 'cpu=1');
        UPDATE resched.capacities SET amount = 'cpu=4'
    """)
    db.execute("UPDATE resched.instances SET name = 'wren'")
    assert rows(db, "SELECT instance FROM resched.bookings") == [("wren",), ("wren",)]


def test_a_deferred_check_follows_what_a_trigger_wrote_ahead_of_the_cascade(db):
    db.execute(f"""
        {after_rename("resched.instances", "UPDATE resched.capacities SET amount = 'cpu=1'", '"First"')};
        SELECT resched.add_instance('kestrel', 'cpu=8');
        INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', {DAYS}, 'cpu=8')
    """)
    with refused():
        db.execute("SET CONSTRAINTS ALL DEFERRED; UPDATE resched.instances SET name = 'wren'")


def test_a_detached_partition_of_either_table_is_an_ordinary_table(conn):
    conn.execute(f"""
        CREATE TABLE rooms (id integer PRIMARY KEY, beds real) PARTITION BY LIST (id);
        CREATE TABLE rooms_1 PARTITION OF rooms FOR VALUES IN (1);
        CREATE TABLE stays (room integer REFERENCES rooms, during daterange) PARTITION BY LIST (room);
        CREATE TABLE stays_1 PARTITION OF stays FOR VALUES IN (1);
        SELECT resched.add_constraint('stays', 'room', 'during', capacity_column => 'rooms.beds');
        ALTER TABLE stays DETACH PARTITION stays_1;
        ALTER TABLE stays_1 DROP CONSTRAINT stays_room_fkey;
        ALTER TABLE rooms DETACH PARTITION rooms_1;
        INSERT INTO rooms_1 VALUES (1, 1);
        INSERT INTO stays_1 VALUES (1, {DAYS}), (1, {PAST}), (1, {PAST});
        ALTER TABLE rooms ATTACH PARTITION rooms_1 FOR VALUES IN (1);
        ALTER TABLE stays ATTACH PARTITION stays_1 FOR VALUES IN (1)
    """)
    for statement in [f"INSERT INTO stays_1 VALUES (1, {DAYS})", "UPDATE rooms_1 SET beds = 0"]:
        with refused():
            conn.execute(statement)
    conn.execute("SELECT resched.drop_constraint('stays'); DROP TABLE stays")


@pytest.mark.parametrize(("beds", "left"), [(-1, 0), (1e-9, 0), (1234567, 1234567)])
def test_an_odd_limit_that_was_there_before_is_still_a_limit(conn, beds, left):
    conn.execute(f"CREATE TABLE rooms (id integer PRIMARY KEY, beds real); INSERT INTO rooms VALUES (1, {beds})")
    guard(conn)
    assert one(conn, f"SELECT resched.remaining('stays', 1, {DAYS})") == left
    with refused():
        conn.execute(f"INSERT INTO stays VALUES (1, {DAYS}, {left + 1})")


@pytest.mark.parametrize("options", ["", ", name => 'beds'", ", timing => 'deferrable'"])
def test_tables_of_one_name_can_share_a_parent(conn, options):
    for schema in ("north", "south"):
        conn.execute(f"CREATE SCHEMA {schema}")
        guard(conn, table=f"{schema}.stays", options=options)
    conn.execute(f"INSERT INTO rooms VALUES (1, 2); INSERT INTO south.stays VALUES (1, {DAYS}, 2)")
    conn.execute("SELECT resched.drop_constraint('north.stays')")
    with refused():
        conn.execute("UPDATE rooms SET beds = 1")


def test_whoever_could_add_a_constraint_can_drop_it(conn):
    conn.execute(f"""
        {estate.ROLES};
        CREATE TABLE rooms (id integer PRIMARY KEY, beds real);
        GRANT ALL ON rooms TO estate_owner;
        GRANT CREATE ON SCHEMA public TO estate_owner;
        SET ROLE estate_owner
    """)
    guard(conn)
    conn.execute("SELECT resched.drop_constraint('stays')")
    assert one(conn, "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'rooms'::regclass AND NOT tgisinternal") == 0
