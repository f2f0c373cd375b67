"""The storm's workloads for a user's own tables: stays, limited by their room's beds and by their guide.

Every night is in the future, so any excess at all is a fault.
"""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from .statements import (
    DEFER,
    MISSED_ARBITER,
    between,
    each,
    in_failing_cursor,
    inheritance_attempts,
    lifetime,
    name_swaps,
    rename_to_free_name,
    retypings,
    schema_change,
    script,
    with_schema_changes,
)
from .workload import Phase, Workload, Write

ROOMS = 3
# One more than there are rooms, so that a name passes from one to another.
NAMES = [f"room{number}" for number in range(ROOMS + 1)]
NIGHTS = 8
FIRST_NIGHT = date(2100, 1, 1)
# Stays that begin on it have a partition that comes and goes.
EVE = FIRST_NIGHT - timedelta(1)

room = between(0, ROOMS - 1)
tag = between(0, 31)
guests = between(1, 3)
beds = between(2, 8)


def constraint(timing, arguments):
    return f"""SELECT resched.add_constraint('stays', {arguments}, during => 'check_in, check_out',
                   predicate => $$status <> 'cancelled'$$, expires => 'lapses', timing => '{timing}')"""


BEDS = "capacity_column => 'rooms.beds'"


def enough_beds(timing, limit=BEDS):
    return constraint(timing, f"name => 'enough_beds', key => 'room', amount => 'heads', {limit}")


def enough_guides(timing, limit="capacity => '2'"):
    return constraint(timing, f"name => 'enough_guides', key => 'guide', {limit}")


def setup(timing, partitioning="", partition_key="check_in", key_type="text"):
    tables = Path(__file__).with_name("own_hotel.sql").read_text()
    tables = tables.format(rooms=ROOMS, partitioning=partitioning, partition_key=partition_key, key_type=key_type)
    return f"{tables}{enough_beds(timing)}; {enough_guides(timing)}"


def nights(random):
    start = FIRST_NIGHT + timedelta(random.randrange(NIGHTS))
    return start, start + timedelta(random.randint(1, 3))


def guide(random):
    return random.choice((None, 0, 1, 2))


def stay(random):
    return room(random), *nights(random), guests(random), guide(random), tag(random)


def eve_stay(random):
    return room(random), EVE, nights(random)[0] + timedelta(1), 1, guide(random), tag(random)


def new_name(random):
    return random.choice(NAMES)


def copy_lines(random):
    rows = ((random.choice(NAMES), *stay(random)[1:]) for _ in range(random.randint(1, 3)))
    return ["\t".join(r"\N" if value is None else str(value) for value in row) for row in rows]


def named(parameter):
    return f"(SELECT name FROM rooms WHERE number = ${parameter})"


def tagged(parameter):
    return f"(SELECT id FROM stays WHERE tag >= ${parameter} ORDER BY tag LIMIT 1)"


COLUMNS = "room, check_in, check_out, guests, guide, tag"


def insert(column="", value="", table="stays"):
    return f"INSERT INTO {table} ({COLUMNS}{column}) VALUES ({named(1)}, $2, $3, $4, $5, $6{value})"


def update(assignments):
    return f"UPDATE stays SET {assignments} WHERE id = {tagged(1)}"


RENAME = rename_to_free_name("rooms", NAMES)
SET_LIMIT = "UPDATE rooms SET beds = $2 WHERE number = $1"
DELETE = Write("delete", 14, f"DELETE FROM stays WHERE id = {tagged(1)}", each(tag))

INSERTS = [
    Write("insert", 16, insert(), stay),
    Write("insert, before trigger", 2, insert(", amend", ", 'enlarge'"), stay),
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
    Write("update room", 4, update(f"room = {named(2)}, party = NULL"), each(tag, room)),
    Write("update, before trigger", 2, update("amend = 'enlarge'"), each(tag)),
    Write("update guide", 4, update("guide = $2"), each(tag, guide)),
    Write("cancel", 2, update("status = 'cancelled'"), each(tag)),
    Write("hold", 2, update("lapses = clock_timestamp() + $2"), each(tag, lifetime)),
    Write("confirm", 5, update("status = 'booked', lapses = NULL"), each(tag)),
    Write(
        "on conflict update",
        3,
        insert(", request", ", 1") + "ON CONFLICT (request, check_in) DO UPDATE SET guests = excluded.guests",
        stay,
        key_errors=MISSED_ARBITER,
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
    Write("set limit", 6, SET_LIMIT, each(room, beds)),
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
        f"""UPDATE stays a SET room = b.room, party = b.party FROM stays b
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
    in_failing_cursor("insert", 1, insert(), stay),
    Write("insert, after trigger", 2, insert(", amend", ", 'repeat'"), stay),
    Write(
        "insert for party",
        4,
        f"INSERT INTO stays (party, {COLUMNS}) SELECT id, room, $2, $3, $4, $5, $6 FROM parties WHERE id = $1",
        stay,
    ),
    Write(
        "cascade",
        2,
        f"""UPDATE parties SET room = {named(2)}
            WHERE id = $1 AND room <> {named(2)} AND id IN (SELECT party FROM stays)""",
        each(room, room),
    ),
    Write("rename", 0.5, "UPDATE rooms SET name = $2 WHERE number = $1", each(room, new_name)),
    script("insert, deferred rename", 0.5, [DEFER, insert(), RENAME], stay),
    script("lower, deferred rename", 0.3, [DEFER, SET_LIMIT, RENAME], each(room, beds)),
    *name_swaps("rooms", ROOMS),
    Write(
        "rename and set limit",
        0.5,
        "UPDATE rooms SET name = $2, beds = $3 WHERE number = $1",
        each(room, new_name, beds),
    ),
    Write("truncate", 0.02, "TRUNCATE stays", alone=True),
]

DROP_KEY = "ALTER TABLE stays DROP CONSTRAINT stays_room_fkey"
ADD_KEY = "ADD CONSTRAINT stays_room_fkey FOREIGN KEY (room) REFERENCES rooms ON UPDATE CASCADE"


def schema_changes(timing):
    return [
        schema_change("drop foreign key", 0.05, [DROP_KEY], fails_with="2BP01"),
        schema_change("replace foreign key", 0.1, [f"{DROP_KEY}, {ADD_KEY}"]),
        schema_change("drop limit's table", 0.05, ["DROP TABLE rooms"], fails_with="2BP01"),
        schema_change(
            "disable, insert, add again",
            0.2,
            ["ALTER TABLE stays DISABLE TRIGGER enough_beds", insert(), enough_beds(timing)],
            stay,
        ),
        schema_change(
            "disable, lower, add again",
            0.2,
            ["ALTER TABLE rooms DISABLE TRIGGER USER", SET_LIMIT, enough_beds(timing)],
            each(room, beds),
        ),
        # Never above what the audit allows.
        schema_change(
            "replace constraint",
            0.2,
            [enough_guides(timing, "capacity => $1, replace => true")],
            lambda random: [random.choice((1, 2, 2))],
        ),
        schema_change(
            "loosen, insert, tighten",
            0.2,
            [
                enough_beds(timing, "capacity => 99, replace => true"),
                insert(),
                enough_beds(timing, f"{BEDS}, replace => true"),
            ],
            stay,
        ),
        *retypings("key", "stays", "guide", "CASE tag WHEN $1 THEN 0 ELSE guide END", tag),
        *retypings("limit", "rooms", "beds", "CASE number WHEN 0 THEN $1 ELSE beds END", beds),
        schema_change(
            "set expression",
            0.2,
            ["ALTER TABLE stays ALTER heads SET EXPRESSION AS (guests + (tag % 8 = $1)::integer)"],
            each(between(0, 7)),
            since_version=170000,
        ),
    ]


CREATE_EVE = "CREATE TABLE eve (LIKE stays INCLUDING DEFAULTS INCLUDING GENERATED)"
ATTACH_EVE = f"ALTER TABLE stays ATTACH PARTITION eve FOR VALUES FROM ('{EVE}') TO ('{FIRST_NIGHT}')"
EVE_IS_THERE = frozenset({"42P07", "42710"})

PARTITION_CHANGES = [
    schema_change("attach empty", 0.2, [CREATE_EVE, ATTACH_EVE], key_errors=EVE_IS_THERE),
    schema_change("attach rows", 0.5, [CREATE_EVE, insert(table="eve"), ATTACH_EVE], eve_stay, key_errors=EVE_IS_THERE),
    schema_change("attach and fill", 0.5, [CREATE_EVE, ATTACH_EVE, insert()], eve_stay, key_errors=EVE_IS_THERE),
    schema_change(
        "detach", 0.6, ["ALTER TABLE stays DETACH PARTITION eve", "DROP TABLE eve"], key_errors=frozenset({"42P01"})
    ),
    Write("insert on the eve", 4, insert(), eve_stay, key_errors=frozenset({"23514"})),
]

ONLY_INSERTS = Phase("inserts", 1, [*INSERTS, replace(DELETE, weight=30, read_committed_only=True)], reads_rows=False)
EVERYTHING = Phase(
    "everything", 3, SINGLE_WRITES + COMPOUND_WRITES, writes_per_transaction=4, key_errors=frozenset({"23503", "23505"})
)


def plain_phases(timing):
    return [
        ONLY_INSERTS,
        Phase("single writes", 5, [*SINGLE_WRITES, MOVE]),
        EVERYTHING,
        with_schema_changes(EVERYTHING, schema_changes(timing) + inheritance_attempts("stays")),
    ]


PLAIN = Workload(
    setup=setup("immediate"),
    audit=Path(__file__).with_name("own_audit.sql").read_text(),
    bookings="stays",
    tables=["stays", "rooms"],
    phases=plain_phases("immediate"),
)


def when_deferrable(phase):
    """Each constraint is a check of its own, and may come after a cursor has failed."""
    return replace(phase, checks_per_row=2, key_errors=phase.key_errors | {"55000"})


DEFERRABLE = replace(
    PLAIN, setup=setup("deferrable"), phases=[when_deferrable(phase) for phase in plain_phases("deferrable")]
)

# With no default partition, which ATTACH would lock against every writer.
MIDDLE = FIRST_NIGHT + timedelta(NIGHTS // 2)
PARTITIONS = f"""PARTITION BY RANGE (check_in);
    CREATE TABLE early PARTITION OF stays FOR VALUES FROM ('{FIRST_NIGHT}') TO ('{MIDDLE}');
    CREATE TABLE late PARTITION OF stays FOR VALUES FROM ('{MIDDLE}') TO (MAXVALUE)"""

# At any isolation level, PostgreSQL raises 40001 for a row that has gone to another partition.
ACROSS_PARTITIONS = replace(EVERYTHING, key_errors=EVERYTHING.key_errors | {"40001"})

PARTITIONED = replace(
    PLAIN,
    setup=setup("immediate", PARTITIONS),
    tables=["early", "late", "rooms"],
    phases=[
        ONLY_INSERTS,
        Phase("single writes", 5, SINGLE_WRITES),
        ACROSS_PARTITIONS,
        with_schema_changes(ACROSS_PARTITIONS, schema_changes("immediate") + PARTITION_CHANGES),
    ],
)

ROOM_PARTITIONS = """PARTITION BY HASH (room);
    CREATE TABLE east PARTITION OF stays FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE west PARTITION OF stays FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""

IN_CAPITALS = Write("insert in capitals", 8, insert().replace("SELECT name", "SELECT upper(name)::citext"), stay)


def by_room(phase, left_out=()):
    """The unique index has the room, so "on conflict update" has no arbiter."""
    writes = [write for write in phase.writes if write.name not in ("on conflict update", *left_out)]
    return replace(phase, writes=[*writes, IN_CAPITALS])


KEYED = replace(
    PLAIN,
    setup=setup("immediate", ROOM_PARTITIONS, "room", "citext"),
    tables=["east", "west", "rooms"],
    phases=[
        by_room(ONLY_INSERTS),
        by_room(Phase("single writes", 5, [*SINGLE_WRITES, MOVE]), left_out=["update room"]),
        by_room(ACROSS_PARTITIONS),
        by_room(with_schema_changes(ACROSS_PARTITIONS, schema_changes("immediate"))),
    ],
)

WORKLOADS = {"own": PLAIN, "own-deferrable": DEFERRABLE, "own-partitioned": PARTITIONED, "own-keyed": KEYED}
