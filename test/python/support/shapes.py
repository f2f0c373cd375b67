"""Twelve shapes of booking schemas, each with its rules as constraints and again as plain SQL.

A rule's "loads" and "supplies" select (key, during, amount) straight from the tables, and share nothing with the views.
"""

from dataclasses import dataclass

ALWAYS = "'(,)'::tsrange"


@dataclass(frozen=True)
class Rule:
    constraint: str
    loads: str
    supplies: str | None = None  # its key is a prefix of the loads'; a null amount is no limit
    capacity: int = 1


@dataclass(frozen=True)
class Shape:
    tables: dict  # for each table, each column's type and the values to draw
    views: str
    rules: list


def ids(count):
    return [str(i) for i in range(1, count + 1)]


def texts(*values):
    return [f"'{value}'" for value in values]


def days(first, last):
    return texts(*(f"2130-01-{day:02}" for day in range(first, last + 1)))


def parent(table, count=3):
    return (f"int REFERENCES {table} ON UPDATE CASCADE ON DELETE CASCADE", ids(count))


ID = ("int PRIMARY KEY", ids(4))
SMALL = ("int", ids(2))
COUNT = ("int", [*ids(3), "0", "NULL"])
AMOUNT = ("int NOT NULL", ids(2))
STARTS = ("timestamp NOT NULL", days(1, 4))
ENDS = ("timestamp", [*days(4, 7), "NULL"])
FIRST_DAY = ("date NOT NULL", days(1, 4))
LAST_DAY = ("date NOT NULL", days(4, 7))
STAGE = ("text NOT NULL", texts("draft", "firm", "firm", "paid"))
LAPSES = texts("2000-01-01", "2200-01-01")

SHAPES = {
    "meetings": Shape(
        {
            "offer": {"id": ID, "seats": COUNT},
            "meeting": {
                "id": ID,
                "host": SMALL,
                "offer": parent("offer"),
                "starts": ("timestamp(3) NOT NULL", days(1, 4)),
                "ends": ("timestamp(3) NOT NULL", days(4, 5)),
                "state": ("state NOT NULL", texts("accepted", "cancelled")),
            },
            "seat": {"meeting": parent("meeting")},
            "slot_hold": {"host": SMALL, "starts": STARTS, "ends": ENDS, "frees_at": ("timestamp", LAPSES)},
        },
        """CREATE VIEW seats_offered AS SELECT m.id AS meeting, coalesce(seats, 1) AS n FROM meeting m
            JOIN offer o ON o.id = m.offer;
           CREATE VIEW busy AS SELECT host, starts, ends, NULL::timestamptz AS lapses FROM meeting
               WHERE state = 'accepted'
                               UNION ALL SELECT host, starts, ends, frees_at AT TIME ZONE 'UTC' FROM slot_hold""",
        [
            Rule(
                "'seat', 'meeting', supply => 'seats_offered', supply_amount => 'n'",
                f"SELECT ARRAY[meeting], {ALWAYS}, 1 FROM seat",
                f"SELECT ARRAY[id], {ALWAYS}, (SELECT coalesce(seats, 1) FROM offer WHERE id = offer) FROM meeting",
            ),
            Rule(
                "'busy', 'host', 'starts, ends', capacity => 1, expires => 'lapses'",
                """SELECT ARRAY[host], tsrange(starts, ends), 1 FROM meeting WHERE state = 'accepted'
                   UNION ALL SELECT ARRAY[host], tsrange(starts, ends), 1 FROM slot_hold WHERE frees_at > now()""",
            ),
        ],
    ),
    "loans": Shape(
        {
            "gear": {"id": ID, "stock": COUNT},
            "loan": {"id": ID, '"from"': STARTS, '"to"': ENDS, "stage": STAGE},
            "loan_gear": {"loan": parent("loan"), "gear": parent("gear"), "n": AMOUNT},
        },
        """CREATE VIEW gear_out AS SELECT gear, "from", "to", n FROM loan_gear JOIN loan ON id = loan
            WHERE stage <> 'draft';
           CREATE VIEW gear_stock AS SELECT id, coalesce(stock, 1) AS n FROM gear""",
        [
            Rule(
                "'gear_out', 'gear', 'from, to', 'n', supply => 'gear_stock', supply_key => 'id', supply_amount => 'n'",
                """SELECT ARRAY[gear], (SELECT tsrange("from", "to") FROM loan
                    WHERE id = loan AND stage <> 'draft'), n FROM loan_gear""",
                f"SELECT ARRAY[id], {ALWAYS}, coalesce(stock, 1) FROM gear",
            )
        ],
    ),
    "pools": Shape(
        {
            "pool": {"id": ID, "size": COUNT},
            "pool_ware": {"pool": parent("pool"), "ware": SMALL},
            "sale": {"id": ID, "stage": STAGE},
            "sale_line": {"sale": parent("sale"), "ware": SMALL},
            "basket_line": {"ware": SMALL, "lapses": ("timestamptz", LAPSES)},
        },
        """CREATE VIEW wanted AS SELECT ware, NULL::timestamptz AS lapses FROM sale_line JOIN sale ON id = sale
            WHERE stage IN ('firm', 'paid')
                                 UNION ALL SELECT ware, lapses FROM basket_line;
           CREATE VIEW pooled AS SELECT * FROM wanted JOIN pool_ware USING (ware)""",
        [
            Rule(
                "'pooled', 'pool', expires => 'lapses', supply => 'pool', supply_key => 'id', supply_amount => 'size'",
                f"""SELECT ARRAY[pool], {ALWAYS}, (SELECT count(*) FROM basket_line
                    WHERE ware = p.ware AND lapses > now()) +
                           (SELECT count(*) FROM sale_line WHERE ware = p.ware AND sale IN (SELECT id FROM sale
                               WHERE stage <> 'draft'))
                    FROM pool_ware p""",
                f"SELECT ARRAY[id], {ALWAYS}, size FROM pool",
            )
        ],
    ),
    "desks": Shape(
        {
            "floor": {"id": ID, "most_at_once": ("int NOT NULL", ["0", "1", "2"])},
            "desk": {"id": ID, "floor_id": SMALL},
            "sitting": {"desk_id": ("int", ids(4)), "arrive": STARTS, "depart": ENDS},
        },
        """CREATE VIEW on_floor AS SELECT floor_id, arrive, depart FROM sitting, desk WHERE desk.id = desk_id;
           CREATE VIEW floor_limit AS SELECT id AS floor_id, nullif(most_at_once, 0) AS n FROM floor""",
        [
            Rule(
                "'sitting', 'desk_id', 'arrive, depart', bounds => '[]', capacity => 1",
                "SELECT ARRAY[desk_id], tsrange(arrive, depart, '[]'), 1 FROM sitting",
            ),
            Rule(
                """'on_floor', 'floor_id', 'arrive, depart', bounds => '[]', supply => 'floor_limit',
                    supply_amount => 'n'""",
                "SELECT ARRAY[floor_id], tsrange(arrive, depart, '[]'), 1 FROM sitting JOIN desk ON id = desk_id",
                f"SELECT ARRAY[id], {ALWAYS}, nullif(most_at_once, 0) FROM floor",
            ),
        ],
    ),
    "zones": Shape(
        {
            "zone": {"id": ID, "parent": ("int", [*ids(3), "NULL"]), "headcount": ("int NOT NULL", ["0", "1", "2"])},
            "slot": {
                "machine": ("int", ids(4)),
                "zone": parent("zone"),
                "starts": STARTS,
                "ends": ENDS,
                "dropped": ("boolean NOT NULL", ["false", "false", "true"]),
            },
            "downtime": {"machine": SMALL, "starts": STARTS, "ends": ENDS},
        },
        """CREATE VIEW machine_use AS SELECT machine, starts, ends FROM slot WHERE NOT dropped UNION ALL TABLE downtime;
           CREATE VIEW zone_use AS SELECT zone, starts, ends, dropped FROM slot
               UNION ALL SELECT up.id, starts, ends, dropped FROM slot JOIN zone z ON z.id = zone
                   JOIN zone up ON up.id = z.parent;
           CREATE VIEW zone_limit AS SELECT id AS zone, nullif(headcount, 0) AS n FROM zone""",
        [
            Rule(
                "'machine_use', 'machine', 'starts, ends', capacity => 1",
                """SELECT ARRAY[machine], tsrange(starts, ends), (NOT dropped)::int FROM slot
                   UNION ALL SELECT ARRAY[machine], tsrange(starts, ends), 1 FROM downtime""",
            ),
            Rule(
                """'zone_use', 'zone', 'starts, ends', predicate => 'NOT dropped', supply => 'zone_limit',
                    supply_amount => 'n'""",
                """SELECT ARRAY[counted], tsrange(starts, ends), 1 FROM slot
                    JOIN zone ON id = zone, unnest(ARRAY[id, parent]) counted
                   WHERE NOT dropped AND counted IN (SELECT id FROM zone)""",
                f"SELECT ARRAY[id], {ALWAYS}, nullif(headcount, 0) FROM zone",
            ),
        ],
    ),
    "occasions": Shape(
        {
            "request": {"id": ID, "room": SMALL, "stage": STAGE},
            "occasion": {"request": parent("request"), "begins": STARTS, "ends": ENDS, "stage": STAGE},
        },
        """CREATE UNIQUE INDEX ON occasion (request, begins);
           CREATE VIEW occupied AS SELECT room, begins, ends FROM occasion o JOIN request r ON id = request
                                   WHERE o.stage = 'firm' AND r.stage = 'firm'""",
        [
            Rule(
                "'occupied', 'room', 'begins, ends', capacity => 1",
                """SELECT ARRAY[room], tsrange(begins, ends), 1 FROM occasion o, request r
                   WHERE id = request AND o.stage = 'firm' AND r.stage = 'firm'""",
            )
        ],
    ),
    "extras": Shape(
        {
            "run": {"id": ID, "stage": STAGE},
            "extra": {"id": ID, "stock": COUNT},
            "run_date": {"run": parent("run"), "begins": STARTS, "ends": ENDS},
            "run_extra": {"run": parent("run"), "extra": parent("extra"), "n": AMOUNT},
        },
        """CREATE VIEW extras_out AS SELECT extra, tsrange(begins, ends) AS during, n
           FROM run_date JOIN run_extra USING (run) JOIN run ON id = run WHERE stage <> 'draft'""",
        [
            Rule(
                "'extras_out', 'extra', 'during', 'n', supply => 'extra', supply_key => 'id', supply_amount => 'stock'",
                """SELECT ARRAY[extra], tsrange(begins, ends), n FROM run_date d, run_extra e
                   WHERE d.run = e.run AND d.run IN (SELECT id FROM run WHERE stage <> 'draft')""",
                f"SELECT ARRAY[id], {ALWAYS}, stock FROM extra",
            )
        ],
    ),
    "rooms": Shape(
        {
            "stay": {
                "room": SMALL,
                "stage": STAGE,
                "arrive": FIRST_DAY,
                "depart": LAST_DAY,
                "left_at": ("date", days(4, 5)),
                "refunded": ("boolean NOT NULL", ["false", "false", "true"]),
            },
            "room_shut": {"room": SMALL, "first_day": FIRST_DAY, "last_day": LAST_DAY},
        },
        """CREATE VIEW taken AS
           SELECT room, arrive, CASE stage WHEN 'paid' THEN left_at ELSE depart END AS depart FROM stay
               WHERE NOT refunded
           UNION ALL SELECT room, first_day, last_day + 1 FROM room_shut""",
        [
            Rule(
                "'taken', 'room', 'arrive, depart', capacity => 1",
                """SELECT ARRAY[room], tsrange(arrive, CASE WHEN stage = 'paid' THEN left_at ELSE depart END), 1
                    FROM stay WHERE NOT refunded
                   UNION ALL SELECT ARRAY[room], tsrange(first_day, last_day + 1), 1 FROM room_shut""",
            )
        ],
    ),
    "units": Shape(
        {
            "unit": {
                "id": ("int PRIMARY KEY", ids(9)),
                "kind": ("int", ["1", "1", "2"]),
                "depot": ("int", ["1", "1", "2"]),
                "lendable": ("boolean NOT NULL", ["true", "true", "false"]),
                "retired": ("date", ["NULL", "NULL", *days(5, 6)]),
            },
            "lend": {
                "depot": ("int", ["1", "1", "2"]),
                "kind": ("int", ["1", "1", "2"]),
                "n": AMOUNT,
                "first_day": FIRST_DAY,
                "last_day": LAST_DAY,
                "stage": STAGE,
            },
        },
        "CREATE VIEW lendable AS SELECT depot, kind, daterange(NULL, retired) AS during FROM unit WHERE lendable",
        [
            Rule(
                """'lend', 'depot, kind', 'first_day, last_day', 'n', bounds => '[]', predicate => $$stage <> 'draft'$$,
                   supply => 'lendable', supply_during => 'during'""",
                "SELECT ARRAY[depot, kind], tsrange(first_day, last_day + 1), n FROM lend WHERE stage <> 'draft'",
                "SELECT ARRAY[depot, kind], tsrange(NULL, retired), 1 FROM unit WHERE lendable",
            )
        ],
    ),
    "visits": Shape(
        {
            "treatment": {"id": ID, "places": COUNT},
            "visit": {"staff": SMALL, "treatment": parent("treatment"), "begins": STARTS, "ends": ENDS},
        },
        "SELECT",
        [
            Rule(
                """'visit', 'treatment, staff', 'begins, ends', supply => 'treatment', supply_key => 'id',
                    supply_amount => 'places'""",
                "SELECT ARRAY[treatment, staff], tsrange(begins, ends), 1 FROM visit",
                f"SELECT ARRAY[id], {ALWAYS}, places FROM treatment",
            )
        ],
    ),
    "boxes": Shape(
        {
            "tenancy": {"id": ID, "begins": STARTS, "ends": ENDS},
            "box": {"id": ID, "cores": ("int NOT NULL", ids(4)), "mem": ("int NOT NULL", ids(4))},
            "claim": {"id": ID, "tenancy": parent("tenancy"), "cores": AMOUNT, "mem": AMOUNT},
            "claim_box": {"claim": parent("claim"), "box": parent("box")},
        },
        """CREATE VIEW claimed AS SELECT box, begins, ends, cores, mem
           FROM claim_box JOIN claim c ON c.id = claim JOIN tenancy t ON t.id = tenancy""",
        [
            Rule(
                f"""'claimed', 'box', 'begins, ends', '{what}', supply => 'box', supply_key => 'id',
                    supply_amount => '{what}',
                    name => '{what}'""",
                f"""SELECT ARRAY[box], tsrange(begins, ends), {what} FROM claim_box, claim c, tenancy t
                    WHERE c.id = claim AND t.id = tenancy""",
                f"SELECT ARRAY[id], {ALWAYS}, {what} FROM box",
            )
            for what in ("cores", "mem")
        ],
    ),
    "covers": Shape(
        {
            "setting": {
                "branch": SMALL,
                "name": ("text", texts("max_guests", "max_guests", "motto")),
                "value": ("text", texts("1", "2", "3")),
            },
            "cover": {
                "branch": SMALL,
                "on_day": ("date", days(1, 2)),
                "at_time": ("time", texts("00:00", "12:00")),
                "minutes": ("int", ["720", "1440"]),
                "guests": AMOUNT,
            },
        },
        """CREATE VIEW seated AS SELECT branch, on_day + at_time AS starts,
               on_day + at_time + minutes * interval '1 minute' AS ends, guests FROM cover;
           CREATE VIEW most AS SELECT branch, value::int AS guests FROM setting WHERE name = 'max_guests';
           INSERT INTO setting VALUES (3, 'colour', 'green')""",
        [
            Rule(
                "'seated', 'branch', 'starts, ends', 'guests', supply => 'most', supply_amount => 'guests'",
                """SELECT ARRAY[branch], tsrange(on_day + at_time, on_day + at_time + make_interval(mins => minutes)),
                          guests FROM cover""",
                f"""SELECT ARRAY[branch], {ALWAYS}, value::int FROM setting
                    WHERE name = 'max_guests' AND value <> 'green'""",
            )
        ],
    ),
}


def create_tables(conn, shape):
    conn.execute("CREATE TYPE state AS ENUM ('accepted', 'cancelled')")
    for table, columns in shape.tables.items():
        conn.execute(f"CREATE TABLE {table} ({', '.join(f'{name} {kind}' for name, (kind, _) in columns.items())})")


def guard(conn, shape, options=""):
    conn.execute(shape.views)
    for rule in shape.rules:
        conn.execute(f"SELECT resched.add_constraint({rule.constraint}{options})")


def excess_query(shape):
    """Whether any rule is broken at any of the instants at which anything can begin."""

    def broken(rule):
        limit = f"""(SELECT CASE WHEN bool_or(n IS NULL) THEN NULL ELSE coalesce(sum(n), 0) END
            FROM ({rule.supplies}) s (key, during, n)
                     WHERE s.key = l.key[1:cardinality(s.key)] AND s.during @> at)"""
        return f"""EXISTS (SELECT FROM ({rule.loads}) l (key, during, n),
                                generate_series(timestamp '2130-01-01', '2130-01-09', '12 hours') at
                           WHERE during @> at GROUP BY key, at
                           HAVING sum(n) > {limit if rule.supplies else rule.capacity})"""

    return "SELECT " + " OR ".join(broken(rule) for rule in shape.rules)


def draw_write(random, shape):
    table, columns = random.choice(list(shape.tables.items()))
    column = random.choice(list(columns))

    def value(name):
        return random.choice(columns[name][1])

    other = random.choice(list(columns))
    where = f"WHERE {other} IS NOT DISTINCT FROM {value(other)}"
    kind = random.random()
    if kind < 0.5:
        rows = (f"({', '.join(value(name) for name in columns)})" for _ in range(random.choice([1, 1, 1, 1, 2, 7])))
        return f"INSERT INTO {table} VALUES {', '.join(rows)} ON CONFLICT DO NOTHING"
    if kind < 0.87:
        return f"UPDATE {table} SET {column} = {value(column)} {where}"
    return f"DELETE FROM {table} {where}"
