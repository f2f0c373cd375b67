"""The storm's workloads for a user's own tables: stays, limited by their room's beds and by their guide.

Every night is in the future, so any excess at all is a fault.
"""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from .builtin import between, each, lifetime
from .workload import Phase, Workload, Write

ROOMS = 3
# One more than there are rooms, so that a name passes from one to another.
NAMES = [f"room{number}" for number in range(ROOMS + 1)]
NIGHTS = 8
FIRST_NIGHT = date(2100, 1, 1)

room = between(0, ROOMS - 1)
tag = between(0, 31)
guests = between(1, 3)
beds = between(2, 8)


def setup(timing="immediate", partitioning=""):
    common = f"""during => 'check_in, check_out', predicate => $$status <> 'cancelled'$$, expires => 'lapses',
                 timing => '{timing}'"""
    return f"""
        CREATE EXTENSION IF NOT EXISTS resched CASCADE;
        CREATE TABLE rooms (name text PRIMARY KEY, number integer NOT NULL, beds integer);
        INSERT INTO rooms SELECT 'room' || n, n, 5 FROM generate_series(0, {ROOMS - 1}) n;
        CREATE TABLE stays (id bigserial, room text REFERENCES rooms ON UPDATE CASCADE, check_in date, check_out date,
                            guests integer, guide integer, tag integer, status text DEFAULT 'booked',
                            lapses timestamptz, request integer, UNIQUE (request, check_in)) {partitioning};
        SELECT resched.add_constraint('stays', key => 'room', amount => 'guests', capacity_column => 'rooms.beds',
                                      name => 'enough_beds', {common});
        SELECT resched.add_constraint('stays', key => 'guide', capacity => '2', name => 'enough_guides', {common})"""


def nights(random):
    start = FIRST_NIGHT + timedelta(random.randrange(NIGHTS))
    return start, start + timedelta(random.randint(1, 3))


def guide(random):
    return random.choice((None, 0, 1, 2))


def stay(random):
    return room(random), *nights(random), guests(random), guide(random), tag(random)


def copy_lines(random):
    rows = ((random.choice(NAMES), *stay(random)[1:]) for _ in range(random.randint(1, 3)))
    return ["\t".join(r"\N" if value is None else str(value) for value in row) for row in rows]


def named(parameter):
    return f"(SELECT name FROM rooms WHERE number = ${parameter})"


def tagged(parameter):
    return f"(SELECT id FROM stays WHERE tag >= ${parameter} ORDER BY tag LIMIT 1)"


COLUMNS = "room, check_in, check_out, guests, guide, tag"


def insert(column="", value=""):
    return f"INSERT INTO stays ({COLUMNS}{column}) VALUES ({named(1)}, $2, $3, $4, $5, $6{value})"


def update(assignments):
    return f"UPDATE stays SET {assignments} WHERE id = {tagged(1)}"


DELETE = Write("delete", 14, f"DELETE FROM stays WHERE id = {tagged(1)}", each(tag))

INSERTS = [
    Write("insert", 16, insert(), stay),
    Write(
        "insert hold",
        6,
        insert(", lapses", ", clock_timestamp() + $7"),
        lambda random: (*stay(random), lifetime(random)),
    ),
]

# Each changes at most one row, which stays in its partition.
SINGLE_WRITES = [
    *INSERTS,
    DELETE,
    Write("update guests", 5, update("guests = $2"), each(tag, guests)),
    Write("update length", 4, update("check_out = check_in + $2::integer"), each(tag, between(0, 4))),
    Write("update room", 4, update(f"room = {named(2)}"), each(tag, room)),
    Write("update guide", 4, update("guide = $2"), each(tag, guide)),
    Write("cancel", 2, update("status = 'cancelled'"), each(tag)),
    Write("hold", 2, update("lapses = clock_timestamp() + $2"), each(tag, lifetime)),
    Write("confirm", 5, update("status = 'booked', lapses = NULL"), each(tag)),
    Write(
        "on conflict update",
        3,
        insert(", request", ", 1") + "ON CONFLICT (request, check_in) DO UPDATE SET guests = excluded.guests",
        stay,
    ),
    Write(
        "merge",
        3,
        f"""MERGE INTO stays USING (SELECT (SELECT min(id) FROM stays WHERE tag = $6)) s (id) ON stays.id = s.id
            WHEN MATCHED AND status = 'cancelled' THEN DELETE
            WHEN MATCHED THEN UPDATE SET guests = $4, guide = $5
            WHEN NOT MATCHED THEN INSERT ({COLUMNS}) VALUES ({named(1)}, $2, $3, $4, $5, $6)""",
        stay,
        since_version=150000,
    ),
    Write("set limit", 6, "UPDATE rooms SET beds = $2 WHERE number = $1", each(room, beds)),
    Write("lift limit", 0.2, "UPDATE rooms SET beds = NULL WHERE number = $1", each(room)),
]

# Without its request, so that two of these cannot deadlock in the unique index.
MOVE = Write(
    "update nights",
    4,
    update("check_in = $2, check_out = $3, request = NULL"),
    lambda random: (tag(random), *nights(random)),
)

COMPOUND_WRITES = [
    MOVE,
    Write("copy", 3, f"COPY stays ({COLUMNS}) FROM STDIN", copy_lines),
    Write(
        "swap rooms",
        2,
        f"""UPDATE stays a SET room = b.room FROM stays b
            WHERE (a.id, b.id) IN (({tagged(1)}, {tagged(2)}), ({tagged(2)}, {tagged(1)}))""",
        each(tag, tag),
    ),
    Write("update rows", 1, "UPDATE stays SET guests = $2 WHERE tag = $1", each(tag, guests)),
    Write("delete rows", 2, "DELETE FROM stays WHERE tag = $1", each(tag)),
    Write(
        "cte limit and insert",
        2,
        f"WITH changed AS (UPDATE rooms SET beds = $7 WHERE number = $1) {insert()}",
        lambda random: (*stay(random), beds(random)),
    ),
    Write(
        "rename",
        0.5,
        "UPDATE rooms SET name = $2 WHERE number = $1",
        each(room, lambda random: random.choice(NAMES)),
    ),
    Write(
        "rename and set limit",
        0.5,
        "UPDATE rooms SET name = $2, beds = $3 WHERE number = $1",
        each(room, lambda random: random.choice(NAMES), beds),
    ),
    Write("truncate", 0.02, "TRUNCATE stays", alone=True),
]

ONLY_INSERTS = Phase("inserts", 1, [*INSERTS, replace(DELETE, weight=30, read_committed_only=True)], reads_rows=False)
EVERYTHING = Phase(
    "everything", 4, SINGLE_WRITES + COMPOUND_WRITES, writes_per_transaction=4, key_errors=frozenset({"23503", "23505"})
)

PLAIN = Workload(
    setup=setup(),
    audit=Path(__file__).with_name("own_audit.sql").read_text(),
    bookings="stays",
    tables=["stays", "rooms"],
    phases=[ONLY_INSERTS, Phase("single writes", 5, [*SINGLE_WRITES, MOVE]), EVERYTHING],
)

# Each deferrable constraint is a check of its own.
DEFERRABLE = replace(PLAIN, setup=setup("deferrable"), phases=[replace(p, checks_per_row=2) for p in PLAIN.phases])

PARTITIONS = f"""PARTITION BY RANGE (check_in);
    CREATE TABLE early PARTITION OF stays FOR VALUES FROM (MINVALUE) TO ('{FIRST_NIGHT + timedelta(NIGHTS // 2)}');
    CREATE TABLE late PARTITION OF stays DEFAULT"""

PARTITIONED = replace(
    PLAIN,
    setup=setup(partitioning=PARTITIONS),
    tables=["early", "late", "rooms"],
    # At any isolation level, PostgreSQL raises 40001 for a row that has gone to another partition.
    phases=[
        ONLY_INSERTS,
        Phase("single writes", 5, SINGLE_WRITES),
        replace(EVERYTHING, key_errors=EVERYTHING.key_errors | {"40001"}),
    ],
)

WORKLOADS = {"own": PLAIN, "own-deferrable": DEFERRABLE, "own-partitioned": PARTITIONED}
