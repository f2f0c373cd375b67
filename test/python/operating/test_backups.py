"""A dump keeps everything, and a user can leave with the data."""

import os
import subprocess

import pytest

import estate
from booking import fails, insert, one, refused, rows
from conftest import ROOT
from doc_examples import check_page, read_statements, section
from estate import run

PSQL = ["psql", "-Xq", "--set=ON_ERROR_STOP=1"]
RESTORE = ["pg_restore", "--exit-on-error"]
WAYS = {
    "plain": ("plain", [*PSQL, "--file"]),
    "custom": ("custom", [*RESTORE, "--single-transaction"]),
    "custom in parallel": ("custom", [*RESTORE, "--jobs=4"]),
    "directory in parallel": ("directory", [*RESTORE, "--jobs=4"]),
}


@pytest.fixture(scope="module")
def original(module_db):
    estate.build(module_db)
    return module_db


def check_same(copy, original):
    for facts in (estate.contents, estate.next_ids, estate.definitions):
        assert facts(copy) == facts(original)
    estate.check_works(copy)


@pytest.mark.parametrize("way", WAYS)
def test_a_dump_keeps_everything(original, database, connect, tmp_path, way):
    form, restore = WAYS[way]
    run("pg_dump", f"--format={form}", "--file", tmp_path / "dump", original.info.dbname)
    run(*restore, tmp_path / "dump", f"--dbname={database}")
    copy = connect()
    copy.execute("SELECT resched.setup()")
    check_same(copy, original)


def test_rows_alone_are_restored_with_triggers_disabled(original, conn, tmp_path):
    estate.build(conn)
    conn.execute('TRUNCATE resched.clusters, resched.quotas, projects, jobs, "Front Desk"."Rooms" CASCADE')
    run("pg_dump", "--format=custom", "--file", tmp_path / "dump", original.info.dbname)
    run(*RESTORE, "--data-only", "--disable-triggers", tmp_path / "dump", f"--dbname={conn.info.dbname}")
    check_same(conn, original)


def load_partition(conn):
    """What a worker of pg_restore sends for a table that the same run has created."""
    with conn.transaction():
        conn.execute("TRUNCATE TABLE ONLY public.early")
        with conn.cursor().copy("COPY public.early FROM STDIN") as copy:
            copy.write("1\t[2130-01-01,2130-01-02)\n" * 2)


@pytest.fixture
def half_restored(conn):
    """The table has its trigger and its index, but the partition is yet to be filled and indexed."""
    conn.execute(f"""
        {estate.ROLES};
        CREATE TABLE stays (room integer, during daterange) PARTITION BY LIST (room);
        CREATE TABLE early PARTITION OF stays DEFAULT;
        SELECT resched.add_constraint('stays', 'room', 'during', capacity => 1);
        DROP INDEX stays_room_capacity_idx;
        CREATE INDEX ON ONLY stays USING gist (room, during);
        ALTER TABLE stays OWNER TO estate_owner;
        ALTER TABLE early OWNER TO estate_owner;
        GRANT ALL ON early TO estate_team;
        SET check_function_bodies = off;
        SELECT set_config('search_path', '', false)
    """)
    return conn


def test_a_parallel_restore_may_fill_a_partition_after_creating_the_trigger(half_restored):
    half_restored.execute("SET ROLE estate_owner")
    load_partition(half_restored)
    assert one(half_restored, "SELECT count(*) FROM public.stays") == 2


@pytest.mark.parametrize(
    "difference",
    [
        "SET ROLE estate_team",
        "SET application_name = 'pg_restore'; RESET check_function_bodies",
        "RESET search_path",
        "CREATE INDEX ON public.stays (room)",
    ],
)
def test_nothing_else_passes_for_a_restore(half_restored, difference):
    half_restored.execute(difference)
    with refused():
        load_partition(half_restored)


# Room 1 was lawfully left with an excess in the past, and the second constraint has one in the future.
YEARS = """
    CREATE EXTENSION resched CASCADE;
    CREATE TABLE rooms (id integer PRIMARY KEY, beds integer) PARTITION BY HASH (id);
    CREATE TABLE rooms_0 PARTITION OF rooms FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE rooms_1 PARTITION OF rooms FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE stays (room integer REFERENCES rooms, starts date, ends date) PARTITION BY RANGE (starts);
    CREATE TABLE visits (LIKE stays) PARTITION BY RANGE (starts);
    DO $$ BEGIN FOR year IN 0..5 LOOP
        EXECUTE format('CREATE TABLE stays_%s PARTITION OF stays FOR VALUES FROM (%L) TO (%L)',
                       year, make_date(2018 + year, 1, 1), make_date(2019 + year, 1, 1));
        EXECUTE format('CREATE TABLE visits_%s PARTITION OF visits FOR VALUES FROM (%L) TO (%L)',
                       year, make_date(2130 + year, 1, 1), make_date(2131 + year, 1, 1));
    END LOOP; END $$;
    INSERT INTO rooms SELECT id, 2 FROM generate_series(1, 500) id;
    INSERT INTO stays SELECT id, make_date(year, 3, 1), make_date(year, 3, 5)
    FROM rooms, generate_series(2018, 2023) year, generate_series(1, 2);
    INSERT INTO visits SELECT room, starts + interval '112 years', ends + interval '112 years' FROM stays;
    SELECT resched.add_constraint('stays', 'room', 'starts, ends', capacity_column => 'rooms.beds'),
           resched.add_constraint('visits', 'room', 'starts, ends', capacity => 1, validate => false);
    UPDATE rooms SET beds = 1 WHERE id = 1
"""


@pytest.fixture(scope="module")
def years(admin):
    admin.execute("CREATE DATABASE years")
    run(*PSQL, "--dbname=years", input=YEARS)
    yield "years"
    admin.execute("DROP DATABASE years WITH (FORCE)")


def check_years(conn):
    assert rows(conn, "SELECT (SELECT count(*) FROM stays), (SELECT count(*) FROM visits)") == [(6000, 6000)]
    with refused():
        conn.execute("INSERT INTO stays VALUES (2, '2018-03-01', '2018-03-02')")


@pytest.mark.parametrize("options", [[], ["--load-via-partition-root"], ["--rows-per-insert=100"]], ids=str)
@pytest.mark.parametrize("piped", [False, True])
def test_a_parallel_restore_brings_back_every_partition(years, database, connect, tmp_path, options, piped):
    """A dump that was piped has no sizes, so its tables are not loaded first."""
    dump = ["pg_dump", "--format=custom", *options, years]
    if piped:
        (tmp_path / "dump").write_bytes(subprocess.run(dump, capture_output=True, check=True).stdout)
    else:
        run(*dump, "--file", tmp_path / "dump")
    run(*RESTORE, "--jobs=4", tmp_path / "dump", f"--dbname={database}", env=os.environ | {"PGAPPNAME": "nightly"})
    check_years(connect())


def test_a_dump_can_replace_the_tables_that_it_was_made_from(conn):
    conn.execute("""
        CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
        CREATE TABLE stays (room integer REFERENCES rooms, during daterange);
        SELECT resched.add_constraint('stays', 'room', 'during', capacity_column => 'rooms.beds');
        INSERT INTO rooms VALUES (1, 1);
        INSERT INTO stays VALUES (1, '(,)')
    """)
    before = estate.contents(conn)
    run(*PSQL, estate.address(conn), input=run("pg_dump", "--clean", estate.address(conn)))
    assert estate.contents(conn) == before
    with refused():
        conn.execute("INSERT INTO stays VALUES (1, '(,)')")


@pytest.mark.parametrize(
    "use",
    [
        "SELECT resched.setup()",
        "CREATE TABLE mine (needs resched.resources)",
        "CREATE TABLE mine (room text, during daterange);"
        " SELECT resched.add_constraint('mine', 'room', 'during', capacity => 1)",
    ],
)
def test_the_extension_cannot_be_dropped_from_under_data(conn, use):
    conn.execute(use)
    with fails("2BP01"):
        conn.execute("DROP EXTENSION resched")


def test_the_manuals_way_of_leaving_keeps_every_row(conn):
    estate.build(conn)
    conn.execute("DROP VIEW my_load")
    amounts = "SELECT id, demand::jsonb, pins::jsonb FROM resched.bookings ORDER BY id"
    counts = {name: len(kept) for name, kept in estate.contents(conn).items()}
    before = rows(conn, amounts), rows(conn, "SELECT allowance::jsonb FROM projects")

    assert check_page(read_statements(section(ROOT / "docs/operating.md", "Leaving")), conn.info.dbname) == []

    assert one(conn, "SELECT count(*) FROM pg_extension WHERE extname = 'resched'") == 0
    assert (rows(conn, amounts), rows(conn, "SELECT allowance FROM projects")) == before
    assert {name: len(kept) for name, kept in estate.contents(conn).items()} == counts

    conn.execute("""
        CREATE EXTENSION resched;
        ALTER TABLE resched.bookings ALTER demand TYPE resched.resources, ALTER pins TYPE resched.resources;
        ALTER TABLE resched.capacities ALTER amount TYPE resched.resources;
        ALTER TABLE resched.quotas ALTER amount TYPE resched.resources, ALTER hours TYPE resched.resources;
        SELECT resched.setup()
    """)
    assert rows(conn, amounts) == before[0]
    with refused():
        insert(conn, estate.HALL, estate.DAY, "seats=2")
