"""Constraints on a user's own tables work as before in a database restored from a dump."""

import subprocess

import pytest

from booking import refused, rows

HOTEL = """
    CREATE SCHEMA "Front Desk";
    SET search_path = "Front Desk";
    CREATE TABLE "Rooms" ("roomId" integer PRIMARY KEY, "Beds" integer);
    CREATE TABLE "Stays" (gone integer, "roomId" integer REFERENCES "Rooms", "checkIn" date, "checkOut" date,
                          "Guests" integer, "Status" text DEFAULT 'booked', "lapsesAt" timestamptz) {};
    ALTER TABLE "Stays" DROP gone;
    INSERT INTO "Rooms" VALUES (1, 4), (2, 4);
    INSERT INTO "Stays" VALUES (1, '2130-03-01', '2130-03-09', 3, 'booked', NULL),
                               (1, '2130-03-05', '2130-03-09', 9, 'won''t come', NULL),
                               (1, '2130-03-05', '2130-03-09', 9, 'booked', '2000-01-01'),
                               (2, '2130-03-01', '2130-03-09', 6, 'booked', NULL);
    SELECT resched.add_constraint('"Stays"', key => 'roomId', during => '"checkIn", "checkOut"', amount => 'Guests',
                                  capacity_column => '"Rooms"."Beds"', predicate => $$"Status" <> 'won''t come'$$,
                                  expires => 'lapsesAt', bounds => '[]', timing => 'deferrable', validate => false);
    CREATE TABLE jobs (host text, during tstzrange, needs resched.resources);
    SELECT resched.add_constraint('jobs', 'host', 'during', amount => 'needs', capacity => 'cpu=2');
    INSERT INTO jobs VALUES ('a', '(,)', 'cpu=1.5')
"""
PARTITIONS = """PARTITION BY RANGE ("checkIn");
    CREATE TABLE "Early" PARTITION OF "Stays" FOR VALUES FROM (MINVALUE) TO ('2130-03-05');
    CREATE TABLE "Late" PARTITION OF "Stays" DEFAULT
"""
RESTORES = {
    "plain": (["--format=plain"], ["psql", "-Xq", "--set=ON_ERROR_STOP=1", "--file"]),
    "parallel": (["--format=custom"], ["pg_restore", "--exit-on-error", "--jobs=3"]),
}
DATA_FIRST = [["--section=pre-data", "--section=data"], ["--section=post-data"]]
CONSTRAINTS = "SELECT c::text FROM resched.constraints c ORDER BY 1"
VIOLATIONS = """SELECT v::text FROM resched.violations('"Stays"') v"""
LAST_NIGHT = """INSERT INTO "Stays" VALUES (1, '2130-03-09', '2130-03-09', %s, %s)"""


@pytest.fixture
def target(admin, database):
    admin.execute(f"CREATE DATABASE {database}_restored")
    yield f"{database}_restored"
    admin.execute(f"DROP DATABASE {database}_restored WITH (FORCE)")


@pytest.mark.parametrize("partitioning", ["", PARTITIONS], ids=["ordinary", "partitioned"])
@pytest.mark.parametrize("way", RESTORES)
def test_a_dump_keeps_the_constraints(conn, connect, target, tmp_path, way, partitioning):
    conn.execute(HOTEL.format(partitioning))
    dump_options, restore = RESTORES[way]
    subprocess.run(["pg_dump", *dump_options, "--file", tmp_path / "dump", conn.info.dbname], check=True)
    # In one parallel pass, pg_restore may create a partitioned table's trigger before it has filled the partitions.
    for sections in DATA_FIRST if partitioning and way == "parallel" else [[]]:
        subprocess.run([*restore, tmp_path / "dump", f"--dbname={target}", *sections], check=True)
    copy = connect(dbname=target)
    copy.execute('SET search_path = "Front Desk"')

    for query, count in [(CONSTRAINTS, 2), (VIOLATIONS, 1)]:
        assert len(rows(copy, query)) == count
        assert rows(copy, query) == rows(conn, query)
    with refused():
        copy.execute(LAST_NIGHT, [2, "booked"])
    with refused():
        copy.execute('UPDATE "Rooms" SET "Beds" = 2 WHERE "roomId" = 1')
    with refused():
        copy.execute("INSERT INTO jobs VALUES ('a', '(,)', 'cpu=1')")
    copy.execute(LAST_NIGHT, [2, "won't come"])
    copy.execute(LAST_NIGHT, [1, "booked"])
    copy.execute('UPDATE "Stays" SET "Guests" = 5 WHERE "roomId" = 2')

    copy.execute("""SELECT resched.drop_constraint('"Stays"')""")
    copy.execute(LAST_NIGHT, [9, "booked"])
    copy.execute('UPDATE "Rooms" SET "Beds" = 0')
