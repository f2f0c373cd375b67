"""The database of estate.sql, and ways to tell whether a copy of it is whole."""

import json
import re
import subprocess
from pathlib import Path

import psycopg
from psycopg import sql

from booking import accepts, hours, one, refused, rows

ROLES = """
    DO $$ BEGIN CREATE ROLE estate_owner; CREATE ROLE estate_team; EXCEPTION WHEN duplicate_object THEN END $$
"""
TABLES = """
    SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = %s AND nspname IN ('resched', 'public', 'Front Desk', 'Hire Shop')
"""
DAY = hours(0, 24)
HALL = 'Saal "Süd"'
STAY = """
    INSERT INTO "Front Desk"."Stays" (id, "roomId", "checkIn", "checkOut", "Guests", "Status")
    VALUES (-%(guests)s, 1, '2130-03-09', '2130-03-09', %(guests)s, %(status)s)
"""
LENT = """'"Hire Shop"."Lent"'"""
# One for each table beneath a constraint of estate_views.sql, and each kind of trigger.
EXCESSES = [
    """INSERT INTO "Hire Shop"."Lines" VALUES (9, 1, 'kayak', 2)""",
    'UPDATE "Hire Shop"."First" SET "Count" = "Count" + 2',
    'UPDATE "Hire Shop"."Other" SET "Count" = "Count" + 2',
    """UPDATE "Hire Shop"."Loans" SET stage = 'firm'""",
    "INSERT INTO carts VALUES (8, 'kayak', '2130-03-01'), (9, 'kayak', '2130-03-01')",
    """UPDATE "Hire Shop"."Items" SET owned = '[2130-03-02,)' WHERE id = 2""",
    'DELETE FROM "Hire Shop"."Items" WHERE id = 4',
    'TRUNCATE "Hire Shop"."Items"',
    'CREATE OR REPLACE VIEW "Hire Shop"."Firm" AS SELECT id, "From", "To" FROM "Hire Shop"."Loans"',
    "UPDATE members SET active = true",
    "INSERT INTO passes VALUES (9, 'north', '2130-03-01')",
    "DELETE FROM lockers WHERE id = 1",
    "TRUNCATE lockers",
]


def build(conn):
    conn.execute(ROLES)
    conn.execute(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))


def build_views(conn):
    conn.execute(Path(__file__).with_name("estate_views.sql").read_text(encoding="utf-8"))


def build_owners(conn):
    conn.execute(f"""
        INSERT INTO resched.owners (name, parent) VALUES ('ann', 'speech'), ('vision', 'informatics');
        UPDATE resched.owners SET parent = 'vision' WHERE name = 'ann';
        UPDATE resched.instances SET owners = '{{informatics}}' WHERE name = 'node20';
        INSERT INTO resched.quotas (owner, hours, period, time_zone, exempts_preemptible)
        VALUES ('informatics', 'cpu=48', 'month', 'Europe/Berlin', true);
        SELECT FROM resched.book('{DAY}', 'cpu=1', 'node20', owner => 'ann', flexible => true);
        SELECT FROM resched.book('{DAY}', 'cpu=2', 'node20', owner => 'ann', preemptible => true);
    """)


def address(conn):
    return psycopg.conninfo.make_conninfo(host=conn.info.host, dbname=conn.info.dbname)


def run(*command, may_warn=True, **options):
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0 and (may_warn or "WARNING" not in result.stderr), result.stdout + result.stderr
    return result.stdout


def contents(conn, like=None):
    """Every table's rows, whatever the order of its columns.  Given earlier contents, only in the columns of those."""

    def rows_of(name):
        found = rows(conn, sql.SQL("SELECT to_jsonb(t)::text FROM {} t").format(sql.Identifier(*name)))
        columns = json.loads(like[name][0]).keys() if like and like.get(name) else None
        parsed = (json.loads(text, parse_float=str) for (text,) in found)
        return sorted(json.dumps({column: row[column] for column in columns or row}) for row in parsed)

    return {name: rows_of(name) for name in like or rows(conn, TABLES, "r")}


def next_ids(conn):
    query = sql.SQL("SELECT last_value, is_called FROM {}")
    return {name: rows(conn, query.format(sql.Identifier(*name))) for name in rows(conn, TABLES, "S")}


def definitions(conn):
    """Each line that pg_dump writes for each object, policies and rights included."""
    dump = re.sub(r"(?m)^\\(un)?restrict .*", "", run("pg_dump", "--schema-only", address(conn)))
    # A view notes which columns its function had when the view was made.
    dump = re.sub(r"overlapping\(id, instance, .*\)", "overlapping", dump)
    # From PostgreSQL 18 these have names, which a dump made by an older one cannot give.
    dump = re.sub(r'CONSTRAINT ("[^"]*"|\w+) NOT NULL', "NOT NULL", dump)
    _, *parts = re.split(r"(?m)^-- Name: (.*)$", dump)
    return {
        (name, line.rstrip(","))
        for name, text in zip(parts[::2], parts[1::2], strict=True)
        for line in text.splitlines()
        if line and not line.startswith("--")
    }


def check_answers(conn):
    assert rows(conn, "SELECT DISTINCT instance FROM resched.audit() ORDER BY 1") == [
        ("kestrel",),
        ("node2",),
        ("node3",),
    ]
    assert one(conn, "SELECT resched.available(%s, %s)::text", HALL, DAY) == "seats=1"
    assert one(conn, "SELECT count(*) FROM resched.overlapping('[2020-01-01 07:00Z,2020-01-01 09:00Z)')") == 80
    assert one(conn, "SELECT count(*) FROM resched.candidates(resched.span('2020-01-01 07:00Z'), 'cpu=1')") == 1
    assert one(conn, """SELECT count(*) FROM resched.violations('"Front Desk"."Stays"')""") == 1
    assert one(conn, "SELECT count(*) FROM resched.violations('jobs')") == 1
    with conn.transaction():
        conn.execute("SET LOCAL ROLE estate_team")
        assert one(conn, "SELECT count(*) FROM resched.bookings") == 2


def check_guards(conn):
    """Changes no row."""
    assert accepts(conn, HALL, DAY, "seats=1", id=-1)
    assert not accepts(conn, HALL, DAY, "seats=2", id=-1)
    assert not accepts(conn, "node9", DAY, "cpu=2", id=-1, owner="estate_team")
    for statement, values in [
        (STAY, {"guests": 2, "status": "booked"}),
        ('UPDATE "Front Desk"."Rooms" SET "Beds" = 2 WHERE "roomId" = 1', None),
        ("INSERT INTO jobs VALUES (3, 'a', '(,)', 'cpu=1')", None),
    ]:
        with refused():
            conn.execute(statement, values)
    with conn.transaction(force_rollback=True):
        conn.execute(STAY, {"guests": 2, "status": "won't come"})
        conn.execute(STAY, {"guests": 1, "status": "booked"})


def check_works(conn):
    check_answers(conn)
    check_guards(conn)
    retry = """
        SELECT id FROM resched.book(%s, 'cpu=2, gpu=0.5', replicas => 2, pin_cpus => true, owner => 'estate_team',
                                    request_key => 'first')
    """
    assert rows(conn, retry, DAY) == rows(
        conn, "SELECT id FROM resched.bookings WHERE request_key = 'first' ORDER BY 1"
    )


def check_owners(conn):
    """Changes no row."""
    assert rows(conn, "SELECT parent, former_parents FROM resched.owners WHERE name = 'ann'") == [
        ("vision", ["speech"])
    ]
    assert accepts(conn, "node20", DAY, "cpu=1", id=-1, owner="ann")
    assert not accepts(conn, "node20", DAY, "cpu=2", id=-1, owner="ann")
    assert not accepts(conn, "node20", DAY, "cpu=1", id=-1, owner="bob")


def check_view_answers(conn):
    day = "daterange('2130-03-01', '2130-03-02')"
    free = [f"{LENT}, 'kayak', {day}", f"{LENT}, 'map', {day}", "'members'", f"'passes', 'north', {day}"]
    assert [one(conn, f"SELECT resched.remaining({arguments})") for arguments in free] == [1, None, 0, 0]
    assert one(conn, f"SELECT count(*) FROM resched.violations({LENT}, '(,)'::daterange)") == 2
    enabled = {name for (name,) in rows(conn, "SELECT name FROM resched.constraints WHERE enabled")}
    assert enabled >= {"Enough gear", "few_members", "enough_lockers"}


def is_refused(conn, statement):
    try:
        with conn.transaction(force_rollback=True):
            conn.execute(statement)
    except psycopg.errors.ExclusionViolation:
        return True
    return False


def check_views(conn):
    """Changes no row."""
    check_view_answers(conn)
    with conn.transaction(force_rollback=True):
        conn.execute("""INSERT INTO "Hire Shop"."Lines" VALUES (9, 1, 'kayak', 1)""")
        conn.execute("INSERT INTO passes VALUES (9, 'north', '2130-03-02')")
        conn.execute('SET CONSTRAINTS "Hire Shop"."Enough gear" DEFERRED')
        conn.execute('UPDATE "Hire Shop"."Items" SET units = 1 WHERE id = 1')
    with conn.transaction(force_rollback=True):
        # Or else whatever checks all rows would fail because of the tents.
        conn.execute('UPDATE "Hire Shop"."Lines" SET "Count" = 1 WHERE id = 4')
        for statement in EXCESSES:
            assert is_refused(conn, statement), statement
