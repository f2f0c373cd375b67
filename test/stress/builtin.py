"""The storm's workload for the tables of resched.setup().

Every window is in the future, nothing is forced, no device fails and every card's memory is known, so any excess at all
is a fault.
"""

from dataclasses import replace
from pathlib import Path

from .statements import (
    DEFER,
    MISSED_ARBITER,
    between,
    each,
    inheritance_attempts,
    lifetime,
    name_swaps,
    rename_to_free_name,
    schema_change,
    script,
    with_schema_changes,
)
from .workload import Phase, Workload, Write

INSTANCES = 4
POOL = INSTANCES - 1
# One more than there are instances, so that a name passes from one to another.
NAMES = [f"node{number}" for number in range(INSTANCES + 1)]
PEOPLE = ("ann", "bob", "cyd", "dee")
LABS = ("vision", "speech")
DEPARTMENTS = ("cs", "bio")
# "eve" is never beneath anyone, and node1 is never kept for her.
OWNERS = (*PEOPLE, *PEOPLE, "vision", "eve")
QUOTAS = 6
HOURS = 8
TAGS = 32  # as in builtin_fleet.sql
GIB = 2**30
SET_UP = "SELECT resched.setup()"
QUOTA_COLUMNS = (
    *("id", "owner", "during", "amount", "hours", "period", "time_zone", "per_child", "models"),
    *("exempts_preemptible", "max_duration", "max_advance", "max_hold"),
)


def instance(random):
    return random.randrange(INSTANCES)


def machine(random):
    return random.randrange(POOL)


def owner(random):
    return random.choice(OWNERS)


def tag(random):
    return random.randrange(TAGS)


def window(random, longest=3):
    start = random.randrange(HOURS)
    return f"[2100-01-01 {start:02}:00Z,2100-01-01 {start + random.randint(1, longest):02}:00Z)"


def long_window(random):
    return window(random, HOURS)


def demand(random):
    cards = random.choice(("", "", "", "", ",gpu=0.5", ",gpu=1", ",gpu=0.25,gpu_mem=10Gi"))
    return f"cpu={random.choice((0.5, 1, 1, 2))},ram={random.randint(1, 3)}Gi{cards}"


def card_demand(random):
    """Most fit an instance's totals more often than they fit its cards."""
    cards = ("gpu=0.6", "gpu=0.6", "gpu=1", "gpu=2", "gpu=0.25,gpu_mem=10Gi", "gpu=0.25,gpu_mem=4Gi", "gpu_mem=10Gi")
    return f"cpu=0.5,{random.choice(cards)}"


def amendment(random):
    wanted, during = card_demand(random), window(random)
    return random.choice(((wanted, None), (None, during), (wanted, during)))


def capacity(random):
    cards = random.randint(1, 3)
    return f"cpu={random.randint(2, 6)},ram={random.randint(4, 10)}Gi,gpu={cards},gpu_mem={16 * cards}Gi"


def booking(random):
    return instance(random), window(random), demand(random), owner(random), tag(random)


def small_booking(random):
    return instance(random), window(random), random.choice(("cpu=1", "cpu=1,gpu=0.5")), owner(random), tag(random)


def card_booking(random):
    return instance(random), window(random), card_demand(random), owner(random), tag(random)


def pinned_booking(random):
    share = random.choice((0.5, 1))
    wanted, pins = random.choice(
        (
            (f"cpu={share}", f"cpu/{random.randrange(4)}={share}"),
            (f"cpu={share},ram=3Gi", f"cpu/{random.randrange(2)}={share},numa/0/ram=3Gi"),
            (f"gpu={share}", f"gpu/{random.randrange(2)}={share}"),
        )
    )
    return machine(random), window(random), wanted, owner(random), tag(random), pins


def keyed_booking(random):
    return *booking(random), random.randrange(3)


def copy_lines(random):
    rows = ((random.choice(NAMES), *small_booking(random)[1:]) for _ in range(random.randint(1, 3)))
    return ["\t".join(map(str, row)) for row in rows]


def device(random):
    kind, count = random.choice((("gpu", 3), ("cpu", 5), ("numa", 2)))
    return machine(random), kind, random.randrange(count)


def sized_device(random):
    number, kind, ordinal = device(random)
    memory = {"gpu": random.choice((8, 16)) * GIB, "numa": random.choice((3, 6)) * GIB, "cpu": None}[kind]
    return number, kind, ordinal, random.choice((0.5, 1, 1, 1, 1.5)), memory


def placing(random):
    """An owner and a parent.  Most keep the department large, and some would make a cycle."""
    names, parents = random.choice(
        (
            (PEOPLE, (*LABS, *LABS, *DEPARTMENTS, None)),
            (LABS, ("cs", "cs", "bio", None)),
            ((*PEOPLE[:2], *LABS), (*PEOPLE[:2], *LABS)),
        )
    )
    return random.choice(names), random.choice(parents)


def member(random):
    return random.choice((*PEOPLE, *LABS))


def quota(random):
    """Its columns, in the order of QUOTA_COLUMNS."""
    cards, card_hours = f"gpu={random.randint(1, 3)}", f"gpu={random.randint(4, 12)}"
    most, hours = f"cpu={random.randint(3, 8)},{cards}", f"cpu={random.randint(10, 40)},{card_hours}"
    limits = random.choice(
        (
            {"amount": most},
            {"amount": most},
            {"hours": hours},
            {"amount": most, "hours": hours},
            {"hours": f"cpu={random.randint(6, 20)}", "period": "day", "time_zone": "America/New_York"},
            {"hours": hours, "period": random.choice(("week", "month", "year")), "time_zone": "America/Halifax"},
            {"amount": "gpu=1", "hours": random.choice((None, "gpu=3")), "models": "{H100}"},
            {"max_duration": f"{random.randint(2, 3)} hours", "models": random.choice((None, "{H100}"))},
            {"max_hold": "30 ms"},
            {"max_advance": "1 year", "during": window(random, 1)},
        )
    )
    row = {
        "id": random.randrange(QUOTAS),
        "owner": random.choice(("*", "*", "*", *PEOPLE, *LABS, *DEPARTMENTS)),
        "during": random.choice(("(,)", long_window(random))),
        "time_zone": "UTC",
        "exempts_preemptible": random.random() < 0.25,
    } | limits
    row["per_child"] = row["owner"] not in PEOPLE and random.random() < 0.4
    return [row.get(column) for column in QUOTA_COLUMNS]


def consent(random):
    """flexible and preemptible."""
    return random.choice(((True, False), (True, False), (False, True), (True, True)))


def any_consent(random):
    return random.choice(((False, False), consent(random)))


def ties(random):
    """same and apart."""
    return random.choice(((None, False), (None, True), ("{rack}", False), ("{rack}", True), ("{}", False)))


def parts(random):
    return f'{{"{card_demand(random)}", "{demand(random)}"}}'


def new_name(random):
    return random.choice(NAMES)


def card_memory(random):
    return random.choice((8, 16, 16)) * GIB


def named(parameter):
    return f"(SELECT name FROM resched.instances WHERE number = ${parameter})"


def tagged(parameter):
    return f"(SELECT id FROM resched.bookings WHERE tag >= ${parameter} ORDER BY tag LIMIT 1)"


def insert(column="", value=""):
    return f"""INSERT INTO resched.bookings (instance, during, demand, owner, tag {column and "," + column})
               VALUES ({named(1)}, $2, $3, $4, $5 {value and "," + value})"""


def update(assignments):
    return f"UPDATE resched.bookings SET {assignments} WHERE id = {tagged(1)}"


def amended_insert(trigger):
    sql = insert("amend, new_demand, new_during", f"'{trigger}', $6, $7")
    return Write(f"insert, {trigger} trigger", 2, sql, lambda random: (*card_booking(random), *amendment(random)))


def amended_update(trigger):
    sql = update(f"amend = '{trigger}', new_demand = $2, new_during = $3")
    return Write(f"update, {trigger} trigger", 1.5, sql, lambda random: (tag(random), *amendment(random)))


def rewrite(table, column, of_type, condition, draw):
    """Sets the column to $2 in the rows that meet the condition."""
    statements = [
        f"""ALTER TABLE resched.{table} ALTER {column} TYPE {of_type}
            USING CASE WHEN {condition} THEN $2 ELSE {column} END"""
    ]
    if table == "bookings":
        # PostgreSQL rewrites no column that a view shows.
        statements = ["DROP VIEW resched.running, resched.upcoming, resched.lapsing", *statements, SET_UP]
    # The lock comes before the snapshot.  PostgreSQL itself raises XX000 if another rewrite has remade the table's
    # check constraint since then.
    return script(f"rewrite {column}", 0.1, [f"LOCK resched.{table}", *statements], draw, alone=True, locks_first=True)


def unguarded(table, statement):
    return [f"ALTER TABLE resched.{table} DISABLE TRIGGER within_capacity", statement, SET_UP]


def swap(*columns):
    assignments = ", ".join(f"{column} = b.{column}" for column in columns)
    return f"""UPDATE resched.bookings a SET {assignments} FROM resched.bookings b
               WHERE (a.id, b.id) IN (({tagged(1)}, {tagged(2)}), ({tagged(2)}, {tagged(1)}))"""


DELETE = Write("delete", 14, f"DELETE FROM resched.bookings WHERE id = {tagged(1)}", each(tag))

INSERTS = [
    Write("insert", 12, insert(), booking),
    Write("insert pinned", 6, insert("pins", "$6"), pinned_booking),
    amended_insert("early"),
    amended_insert("late"),
    Write(
        "insert consenting",
        8,
        insert("flexible, preemptible", "$6, $7"),
        lambda random: (*random.choice((booking, card_booking))(random), *consent(random)),
    ),
    Write("insert blocked", 1, insert("state", "'blocked'"), booking),
    Write(
        "insert hold",
        5,
        insert("state, expires_at", "'held', clock_timestamp() + $6"),
        lambda random: (*booking(random), lifetime(random)),
    ),
    Write(
        "insert exclusive",
        2,
        insert("exclusive", "true"),
        lambda random: (
            instance(random),
            window(random, 1),
            random.choice((None, "cpu=1")),
            owner(random),
            tag(random),
        ),
    ),
]

BOOK = "SELECT id FROM resched.book($1, $2, owner => $3, pin_cpus => $4)"

OWNER_WRITES = [
    Write("owner move", 3, "UPDATE resched.owners SET parent = $2 WHERE name = $1", placing),
    Write(
        "owner insert",
        2,
        "INSERT INTO resched.owners (name, parent) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        placing,
    ),
    Write("owner delete", 0.4, "DELETE FROM resched.owners WHERE name = $1", each(member)),
    Write(
        "quota upsert",
        3,
        f"""INSERT INTO resched.quotas ({", ".join(QUOTA_COLUMNS)})
            VALUES ({", ".join(f"${n}" for n, _ in enumerate(QUOTA_COLUMNS, 1))})
            ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in QUOTA_COLUMNS[1:])}""",
        quota,
    ),
    Write("quota delete", 1, "DELETE FROM resched.quotas WHERE id = $1", each(between(0, QUOTAS - 1))),
    Write(
        "department budget",
        0.5,
        "UPDATE resched.quotas SET hours = format('cpu=%s', $1::integer) WHERE id = 100",
        each(between(10, 24)),
    ),
    Write(
        "keep instance",
        0.3,
        "UPDATE resched.instances SET owners = $1 WHERE number = 1",
        each(lambda random: random.choice(("{cs}", "{cs,bio,dee}", "{vision,speech,ann}"))),
    ),
]

# Each changes at most one row.
SINGLE_WRITES = [
    *INSERTS,
    *OWNER_WRITES,
    DELETE,
    Write("update demand", 5, update("demand = $2"), each(tag, demand)),
    Write(
        "update longer",
        3,
        update(
            "during = tstzrange(lower(during), least(upper(during) + '1 hour', lower(during) + '4 hours'))",
        ),
        each(tag),
    ),
    Write("update window", 4, update("during = $2"), each(tag, window)),
    Write("update instance", 4, update(f"instance = {named(2)}, job = NULL"), each(tag, instance)),
    # Without its key, so that two of these cannot deadlock in the unique index.
    Write("update owner", 3, update("owner = $2, request_key = NULL"), each(tag, owner)),
    Write("update exclusive", 1, update("exclusive = NOT exclusive, unchosen = true"), each(tag)),
    amended_update("early"),
    amended_update("late"),
    Write("update tag", 1, update("tag = $2"), each(tag, tag)),
    Write(
        "update consent",
        3,
        update("flexible = $2, preemptible = $3"),
        lambda random: (tag(random), *any_consent(random)),
    ),
    Write("cancel", 2, update("state = 'cancelled'"), each(tag)),
    Write("hold", 2, update("state = 'held', expires_at = clock_timestamp() + $2"), each(tag, lifetime)),
    Write(
        "confirm",
        5,
        """UPDATE resched.bookings SET state = 'confirmed'
           WHERE id = (SELECT id FROM resched.bookings WHERE state <> 'confirmed' ORDER BY tag < $1, tag LIMIT 1)""",
        each(tag),
    ),
    Write(
        "on conflict update",
        3,
        insert("request_key", "$6")
        + """ON CONFLICT (owner, request_key, member)
             DO UPDATE SET during = excluded.during, demand = excluded.demand""",
        keyed_booking,
        key_errors=MISSED_ARBITER,
    ),
    Write("on conflict nothing", 1, insert("request_key", "$6") + "ON CONFLICT DO NOTHING", keyed_booking),
    Write(
        "merge",
        3,
        f"""MERGE INTO resched.bookings b
            USING (SELECT (SELECT min(id) FROM resched.bookings WHERE tag = $5)) s (id) ON b.id = s.id
            WHEN MATCHED AND b.state = 'cancelled' THEN DELETE
            WHEN MATCHED THEN UPDATE SET during = $2, demand = $3
            WHEN NOT MATCHED THEN INSERT (instance, during, demand, owner, tag) VALUES ({named(1)}, $2, $3, $4, $5)""",
        booking,
        since_version=150000,
    ),
    # A trigger vetoes its moves and cuts, which would be further rows.
    Write("book alone", 4, f"{BOOK} /* alone */", each(window, demand, owner, between(0, 1))),
    Write(
        "capacity update",
        2,
        f"""UPDATE resched.capacities SET amount = $2
            WHERE id = (SELECT id FROM resched.capacities WHERE instance = {named(1)}
                        ORDER BY hashint8(id + $3) LIMIT 1)""",
        each(instance, capacity, tag),
    ),
    Write(
        "capacity upsert",
        1,
        f"""INSERT INTO resched.capacities (id, instance, during, amount) VALUES ($1, {named(2)}, $3, 'cpu=2, ram=2Gi')
            ON CONFLICT (id) DO UPDATE SET instance = excluded.instance, during = excluded.during""",
        each(between(-3, -1), instance, long_window),
    ),
    Write("capacity delete", 1, "DELETE FROM resched.capacities WHERE id = $1", each(between(-3, -1))),
    Write(
        "device upsert",
        2,
        # A failed card may shrink under its bookings, and that excess would outlast its healing.
        f"""INSERT INTO resched.devices (instance, kind, ordinal, share, memory, numa)
            VALUES ({named(1)}, $2, $3, $4, $5, $3 % 2)
            ON CONFLICT (instance, kind, ordinal) DO UPDATE SET share = excluded.share, memory = excluded.memory
            WHERE devices.healthy""",
        sized_device,
        gives_pins=True,
    ),
    Write(
        "device delete",
        0.7,
        f"DELETE FROM resched.devices WHERE instance = {named(1)} AND kind = $2 AND ordinal = $3 AND healthy"
        # No card gains a model, since that could take a booking over a quota, so these are kept.
        " AND model IS NULL",
        device,
    ),
    Write(
        "card fails",
        0.1,
        f"UPDATE resched.devices SET healthy = false WHERE instance = {named(1)} AND kind = 'gpu' AND ordinal = 0",
        each(machine),
    ),
    Write(
        "card is lost",
        0.3,
        f"""UPDATE resched.devices SET healthy = false, topology = '{{"lost": "healthy"}}'
            WHERE instance = {named(1)} AND kind = 'gpu' AND ordinal = 0 AND healthy""",
        each(machine),
    ),
]

REFILL = """INSERT INTO resched.capacities (instance, amount)
            SELECT name, 'cpu=4, ram=8Gi, gpu=2, gpu_mem=32Gi' FROM resched.instances"""

RENAME = rename_to_free_name("resched.instances", NAMES)
SET_TOTALS = f"UPDATE resched.capacities SET amount = $2 WHERE instance = {named(1)}"
REMOVE_CARDS = f"DELETE FROM resched.devices WHERE instance = {named(1)} AND kind = 'gpu'"
REMOVE_PINS = f"UPDATE resched.bookings SET pins = NULL WHERE instance = {named(1)} AND pins IS NOT NULL"
HEAL = "UPDATE resched.devices SET healthy = true, topology = NULL WHERE NOT healthy"

RESCHEDULE = f"SELECT r.id FROM {tagged(1)} b (id), resched.reschedule(b.id, $2, {{}}) r"
# The booking is cancelled, or a member would have no time left.
UNFIT_TO_RESCHEDULE = frozenset({"22023"})

# In the first two, the booking is made while its owner is out of a quota's reach.
COMPOUND_OWNER_WRITES = [
    script(
        "leave, insert, return",
        0.5,
        [
            "UPDATE resched.owners SET parent = NULL WHERE name = $4",
            insert(),
            "UPDATE resched.owners SET parent = former_parents[cardinality(former_parents)]"
            " WHERE name = $4 AND parent IS NULL",
        ],
        booking,
    ),
    script(
        "insert under a passing quota",
        0.5,
        [
            "INSERT INTO resched.quotas (id, owner, amount) VALUES (-pg_backend_pid(), $4, 'cpu=99')",
            insert(),
            "DELETE FROM resched.quotas WHERE id = -pg_backend_pid()",
        ],
        booking,
    ),
    Write(
        "swap parents",
        0.5,
        """UPDATE resched.owners a SET parent = b.parent FROM resched.owners b
           WHERE (a.name, b.name) IN (($1, $2), ($2, $1))""",
        each(member, member),
    ),
    Write(
        "cte move and insert",
        0.5,
        f"WITH moved AS (UPDATE resched.owners SET parent = $7 WHERE name = $6) {insert()}",
        lambda random: (*booking(random), *placing(random)),
    ),
    Write("owner rename", 0.2, "UPDATE resched.owners SET name = $2 WHERE name = $1", each(member, member)),
    Write(
        "hand over quotas and bookings",
        0.3,
        """WITH handed AS (UPDATE resched.quotas SET owner = $2 WHERE owner = $1)
           UPDATE resched.bookings SET owner = $2 WHERE owner = $1""",
        each(member, member),
    ),
    Write("quotas of an owner go", 0.5, "DELETE FROM resched.quotas WHERE owner = $1", each(member)),
]

COMPOUND_WRITES = [
    *COMPOUND_OWNER_WRITES,
    Write("book", 8, BOOK, each(window, demand, owner, between(0, 1))),
    Write(
        "book consenting",
        4,
        "SELECT id FROM resched.book($1, $2, owner => $3, flexible => $4, preemptible => $5)",
        lambda random: (window(random), card_demand(random), owner(random), *consent(random)),
    ),
    Write(
        "book replicas",
        3,
        """SELECT id FROM resched.book($1, $2, owner => $3, replicas => 2, same => $4, apart => $5,
                                       flexible => $6, preemptible => $7)""",
        lambda random: (window(random), demand(random), owner(random), *ties(random), *any_consent(random)),
    ),
    Write(
        "book together",
        2,
        """SELECT id FROM resched.book_together($1, $2, owner => $3, same => $4, apart => $5,
                                                flexible => $6, preemptible => $7)""",
        lambda random: (window(random), parts(random), owner(random), *ties(random), *any_consent(random)),
    ),
    Write(
        "book earliest",
        1,
        "SELECT id FROM resched.book($1, $2, owner => $3, duration => '1 hour', flexible => true)",
        each(long_window, card_demand, owner),
    ),
    *(
        Write(name, weight, RESCHEDULE.format(options), each(tag, window, *more), key_errors=UNFIT_TO_RESCHEDULE)
        for name, weight, options, more in (
            ("reschedule", 2, "demand => $3", [card_demand]),
            ("reschedule to instance", 2, f"instance => {named(3)}", [instance]),
            ("reschedule anywhere", 3, "anywhere => true", []),
            ("reschedule group", 1, "whole_group => true, anywhere => true", []),
        )
    ),
    Write(
        "insert rows",
        2.5,
        insert() + f", ({named(6)}, $7, $8, $9, $10), ({named(1)}, $7, 'cpu=0.5', $4, $10)",
        lambda random: small_booking(random) + small_booking(random),
    ),
    Write("copy", 2.5, "COPY resched.bookings (instance, during, demand, owner, tag) FROM STDIN", copy_lines),
    Write("swap windows", 2, swap("during"), each(tag, tag)),
    Write("swap instances", 2, swap("instance", "job"), each(tag, tag)),
    Write("update rows", 1, "UPDATE resched.bookings SET during = $2 WHERE tag = $1", each(tag, window)),
    Write("delete rows", 1, "DELETE FROM resched.bookings WHERE tag = $1", each(tag)),
    Write(
        "cte replace",
        3,
        f"""WITH gone AS (DELETE FROM resched.bookings WHERE id = {tagged(1)} RETURNING instance, during, owner)
            INSERT INTO resched.bookings (instance, during, owner, demand, tag) SELECT *, $2, $3 FROM gone""",
        each(tag, demand, tag),
    ),
    Write(
        "cte lower and insert",
        1,
        f"WITH lowered AS (DELETE FROM resched.capacities WHERE id = $6) {insert()}",
        lambda random: (*booking(random), random.randint(-3, -1)),
    ),
    Write(
        "set_capacity",
        2,
        f"SELECT resched.set_capacity({named(1)}, $2, $3)",
        each(instance, capacity, lambda random: random.choice(("(,)", long_window(random)))),
    ),
    Write(
        "insert for job",
        4,
        """INSERT INTO resched.bookings (job, instance, during, demand, owner, tag)
           SELECT id, instance, $2, $3, $4, $5 FROM jobs WHERE id = $1""",
        card_booking,
    ),
    Write(
        "cascade",
        2,
        f"""UPDATE jobs SET instance = {named(2)}
            WHERE id = $1 AND instance <> {named(2)} AND id IN (SELECT job FROM resched.bookings)""",
        each(instance, instance),
    ),
    Write(
        "pool gains cards",
        1,
        f"""INSERT INTO resched.devices (instance, kind, ordinal, memory)
            SELECT {named(1)}, 'gpu', n, $3 FROM generate_series(0, $2::integer) n ON CONFLICT DO NOTHING""",
        each(between(POOL, POOL), between(1, 3), card_memory),
        gives_pins=True,
    ),
    Write("pool loses cards", 0.2, REMOVE_CARDS, each(between(POOL, POOL))),
    script(
        "pool loses cards and pins",
        0.3,
        [
            DEFER,
            REMOVE_CARDS,
            REMOVE_PINS,
        ],
        each(between(POOL, POOL)),
    ),
    Write("cards heal", 0.5, HEAL),
    Write("rename", 0.2, "UPDATE resched.instances SET name = $2 WHERE number = $1", each(instance, new_name)),
    script("insert, deferred rename", 0.1, [DEFER, insert(), RENAME], booking),
    script("lower, deferred rename", 0.1, [DEFER, SET_TOTALS, RENAME], each(instance, capacity)),
    *name_swaps("resched.instances", INSTANCES),
    Write(
        "cte rename and update",
        0.2,
        f"""WITH renamed AS ({RENAME} RETURNING 1) UPDATE resched.bookings SET owner = $2 FROM renamed
            WHERE id = (SELECT min(id) FROM resched.bookings WHERE instance = {named(1)})""",
        each(instance, owner),
    ),
    Write(
        "cte pass a name on and insert",
        0.2,
        f"""WITH renamed AS ({RENAME.replace("$1", "$6")} RETURNING 1),
                 heir AS (UPDATE resched.instances SET name = {named(6)} FROM renamed WHERE number = $7 RETURNING 1)
            INSERT INTO resched.bookings (instance, during, demand, owner, tag)
            SELECT {named(1)}, $2, $3, $4, $5 FROM heir""",
        lambda random: (*booking(random), *random.sample(range(INSTANCES), 2)),
        # The booking is under that name.
        key_errors=frozenset({"55000"}),
    ),
    Write("lock instance", 0.3, "SELECT FROM resched.instances WHERE number = $1 FOR UPDATE", each(instance)),
    Write("truncate bookings", 0.02, "TRUNCATE resched.bookings", alone=True),
    # What these take away comes back by set_capacity and "device upsert".
    Write("truncate capacities", 0.02, "TRUNCATE resched.capacities", alone=True),
    Write("truncate devices", 0.02, "TRUNCATE resched.devices", alone=True),
    Write("truncate and refill", 0.02, "TRUNCATE resched.bookings, resched.capacities", alone=True, sequel=REFILL),
]

SCHEMA_CHANGES = [
    rewrite("bookings", "demand", "resched.resources", "tag = $1 AND pins IS NULL", each(tag, card_demand)),
    rewrite("bookings", "during", "tstzrange", "tag = $1", each(tag, window)),
    rewrite("capacities", "amount", "resched.resources", "instance = $1", each(new_name, capacity)),
    rewrite("devices", "memory", "numeric", "instance = $1 AND kind = 'gpu'", each(new_name, card_memory)),
    schema_change("disable, insert, setup", 0.15, unguarded("bookings", insert()), booking),
    schema_change(
        "disable, lower, setup",
        0.1,
        unguarded("capacities", SET_TOTALS),
        each(instance, capacity),
    ),
    *inheritance_attempts("resched.bookings"),
]

EVERYTHING = Phase(
    "everything",
    3,
    SINGLE_WRITES + COMPOUND_WRITES,
    writes_per_transaction=4,
    key_errors=frozenset({"23503", "23505", "P0002"}),
)

# Small bookings, so that quotas refuse them more often than instances do.
OWNERS_ALONE = replace(
    EVERYTHING,
    name="owners",
    writes=[
        Write("insert small", 12, insert(), small_booking),
        replace(DELETE, weight=5),
        *(write for write in SINGLE_WRITES if write.name in ("update owner", "update longer", "update consent")),
        *(replace(write, weight=2 * write.weight) for write in OWNER_WRITES + COMPOUND_OWNER_WRITES),
    ],
)

WORKLOAD = Workload(
    setup=Path(__file__).with_name("builtin_fleet.sql").read_text(),
    audit=Path(__file__).with_name("builtin_audit.sql").read_text(),
    bookings="resched.bookings",
    # Bookings leave the most behind.
    tables=[
        f"resched.{name}" for other in ("capacities", "devices", "quotas", "owners") for name in ("bookings", other)
    ],
    phases=[
        Phase("inserts", 1, [*INSERTS, replace(DELETE, weight=30, read_committed_only=True)], reads_rows=False),
        Phase("single writes", 5, SINGLE_WRITES),
        OWNERS_ALONE,
        EVERYTHING,
        with_schema_changes(EVERYTHING, SCHEMA_CHANGES),
    ],
)
