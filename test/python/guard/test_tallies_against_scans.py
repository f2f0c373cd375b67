"""Random writes, with every use of a tally checked against a scan.  A difference raises an internal error."""

import random
from collections import Counter
from datetime import date, timedelta

import psycopg
import pytest

WRITES = 400
DAYS = [date(2130, 1, 1) + timedelta(days=days) for days in range(0, 1500, 75)]

# Each has its schema, the table to write, and the choices for each column but "during".
OWN_TABLE = (
    """CREATE TABLE stays (id int, room int, during daterange, beds int);
    SELECT resched.add_constraint('stays', 'room', 'during', 'beds', capacity => 8)""",
    "stays",
    {"room": range(4), "beds": [1, 1, 2, 4]},
)
VIEW_WITH_SUPPLY = (
    """CREATE TABLE rentals (id int, kit int, during daterange, kits int);
    CREATE TABLE parts (kit, item, each) AS VALUES (1, 1, 1), (2, 1, 2), (2, 2, 1), (3, 3, 1);
    CREATE TABLE stock (item int, during daterange, items int);
    INSERT INTO stock SELECT item, daterange(since, NULL), 8
    FROM generate_series(1, 3) item, unnest('{NULL, 2132-01-01}'::date[]) since;
    CREATE VIEW rented AS SELECT item, during, kits * each AS items FROM rentals JOIN parts USING (kit);
    SELECT resched.add_constraint('rented', 'item', 'during', 'items',
                                  supply => 'stock', supply_during => 'during', supply_amount => 'items')""",
    "rentals",
    {"kit": [1, 2, 3], "kits": [1, 1, 2, 4]},
)
INSTANCES = (
    "SELECT resched.add_instance(name, 'seats=12, desks=4') FROM unnest('{kestrel, osprey, heron}'::text[]) name",
    "resched.bookings",
    {"instance": ["kestrel", "osprey", "heron"], "demand": ["seats=1", "seats=4", "seats=1, desks=1"]},
)
QUOTAS = (
    """SELECT resched.add_instance('kestrel', 'seats=1000');
    INSERT INTO resched.owners VALUES ('club', NULL), ('ann', 'club'), ('bob', 'club');
    INSERT INTO resched.quotas (owner, amount, hours, period)
    VALUES ('ann', NULL, 'seats=100', 'day'), ('bob', NULL, 'seats=4000', 'month'), ('club', 'seats=9', NULL, NULL),
           ('eve', NULL, 'seats=100', 'day')""",
    "resched.bookings",
    {"instance": ["kestrel"], "owner": ["ann", "bob", "eve"], "demand": ["seats=1", "seats=2", "seats=4"]},
)


def some_window(rng):
    """Most last a day, with gaps between them.  The others span many of those, and may have no start or end."""
    start, end = sorted(rng.sample(DAYS, 2))
    day = rng.choice(DAYS)
    wide = f"[{rng.choice([start, start, '2125-01-01', ''])},{rng.choice([end, end, ''])})"
    return wide if rng.random() < 0.15 else f"[{day},{day + timedelta(days=1)})"


def some_write(rng, number, table, columns):
    row = {name: rng.choice(choices) for name, choices in columns.items()} | {"during": some_window(rng)}
    values = ", ".join(f"'{value}'" for value in row.values())
    changed = rng.choice(list(row))
    earlier = rng.randrange(number)
    insert = f"INSERT INTO {table} (id, {', '.join(row)}) VALUES ({number}, {values})"
    update = f"UPDATE {table} SET {changed} = '{row[changed]}' WHERE id = {earlier}"
    return rng.choices([insert, update, f"DELETE FROM {table} WHERE id = {earlier}"], [7, 2, 1])[0]


def outcome_of(db, statement):
    try:
        db.execute(statement)
    except psycopg.errors.ExclusionViolation:
        return "refused"
    return "done"


@pytest.mark.parametrize(
    ("schema", "table", "columns"),
    [OWN_TABLE, VIEW_WITH_SUPPLY, INSTANCES, QUOTAS],
    ids=["own table", "view with a supply", "instances", "quotas"],
)
def test_tallies_decide_as_scans_do(db, schema, table, columns):
    rng = random.Random(1)
    db.execute(schema)
    db.execute("SET resched.tally_threshold = 0; SET resched.check_tallies = on")
    outcomes = Counter(outcome_of(db, some_write(rng, number, table, columns)) for number in range(1, WRITES))
    accepted, refused, scanned = db.execute("SELECT * FROM resched.check_counts()").fetchone()
    assert min(outcomes["done"], outcomes["refused"]) > WRITES / 10
    assert accepted + refused > scanned / 2
    assert refused > 0
