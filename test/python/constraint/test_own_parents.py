"""Renaming a parent over committed rows.  Rows of the same transaction are judged otherwise, by foreign keys too."""

from collections import Counter
from random import Random

import psycopg
import pytest

from booking import refused, rows
from racing import DONE, REFUSED, WAITS, Client

DAYS = "'[2130-01-01,2130-01-05)'"
DEFERRED_KEY = "ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED"


def after_rename(table, statement, name="copy_label"):
    """Triggers fire in order of name, and those of foreign keys begin with RI."""
    return f"""
        CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$;
        CREATE TRIGGER {name} AFTER UPDATE ON {table} FOR EACH ROW WHEN (pg_trigger_depth() = 0)
        EXECUTE FUNCTION follow()
    """


def guard(conn, action):
    conn.execute(f"""
        CREATE TABLE rooms (id integer PRIMARY KEY, beds real);
        CREATE TABLE stays (room integer REFERENCES rooms {action}, during daterange, guests numeric DEFAULT 1);
        SELECT resched.add_constraint('stays', 'room', 'during', amount => 'guests', capacity_column => 'rooms.beds')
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


def test_a_deferred_check_follows_what_a_trigger_wrote_ahead_of_the_cascade(db):
    db.execute(f"""
        {after_rename("resched.instances", "UPDATE resched.capacities SET amount = 'cpu=1'", '"First"')};
        SELECT resched.add_instance('kestrel', 'cpu=8');
        INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', {DAYS}, 'cpu=8')
    """)
    with refused():
        db.execute("SET CONSTRAINTS ALL DEFERRED; UPDATE resched.instances SET name = 'wren'")
