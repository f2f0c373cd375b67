"""A dump keeps everything, and a user can leave with the data."""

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


def load_partition(conn, truncate=True):
    """What a worker of pg_restore sends for a table that the same run has created."""
    with conn.transaction():
        if truncate:
            conn.execute("TRUNCATE TABLE ONLY early")
        with conn.cursor().copy("COPY early FROM STDIN") as copy:
            copy.write("1\t[2130-01-01,2130-01-02)\n" * 2)


@pytest.fixture
def partitioned(conn):
    conn.execute(f"""
        {estate.ROLES};
        CREATE TABLE stays (room integer, during daterange) PARTITION BY LIST (room);
        CREATE TABLE early PARTITION OF stays DEFAULT;
        SELECT resched.add_constraint('stays', 'room', 'during', capacity => 1);
        ALTER TABLE stays OWNER TO estate_owner;
        ALTER TABLE early OWNER TO estate_owner;
        GRANT ALL ON early TO estate_team;
        SET application_name = 'pg_restore';
        SET ROLE estate_owner
    """)
    return conn


def test_a_parallel_restore_may_fill_a_partition_after_creating_the_trigger(partitioned):
    load_partition(partitioned)
    assert one(partitioned, "SELECT count(*) FROM stays") == 2


@pytest.mark.parametrize(
    ("difference", "truncate"),
    [("SET ROLE estate_team", True), ("SET application_name = 'loader'", True), ("SELECT", False)],
)
def test_nothing_else_passes_for_a_restore(partitioned, difference, truncate):
    partitioned.execute(difference)
    with refused():
        load_partition(partitioned, truncate)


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

    assert check_page(read_statements(section(ROOT / "docs/operations.md", "Leaving")), conn.info.dbname) == []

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
