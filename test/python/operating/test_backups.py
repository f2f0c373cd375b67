"""A dump keeps everything, and a user can leave with the data."""

import os
import subprocess
from contextlib import nullcontext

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
    estate.build_views(module_db)
    return module_db


def check_same(copy, original):
    for facts in (estate.contents, estate.next_ids, estate.definitions):
        assert facts(copy) == facts(original)
    estate.check_works(copy)
    estate.check_views(copy)


@pytest.mark.parametrize("way", WAYS)
def test_a_dump_keeps_everything(original, database, connect, tmp_path, way):
    form, restore = WAYS[way]
    run("pg_dump", f"--format={form}", "--file", tmp_path / "dump", original.info.dbname)
    run(*restore, tmp_path / "dump", f"--dbname={database}", may_warn=False)
    copy = connect()
    copy.execute("SELECT resched.setup()")
    check_same(copy, original)


@pytest.mark.parametrize("way", WAYS)
def test_a_dump_keeps_the_choosers_trigger_last(conn, connect, tmp_path, way):
    conn.execute("""
        SELECT resched.setup();
        CREATE FUNCTION one_card() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.demand := 'gpu=1'; RETURN NEW; END$$;
        CREATE TRIGGER "ändra" BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION one_card();
        CREATE TRIGGER "ä" BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION one_card();
        SELECT resched.add_instance('kestrel', 'gpu=1')
    """)
    form, restore = WAYS[way]
    before = estate.definitions(conn)
    run("pg_dump", f"--format={form}", "--file", tmp_path / "dump", conn.info.dbname)
    conn.execute("DROP SCHEMA resched CASCADE; DROP FUNCTION one_card")
    run(*restore, tmp_path / "dump", f"--dbname={conn.info.dbname}", may_warn=False)
    copy = connect()
    assert estate.definitions(copy) == before
    insert(copy, "kestrel", "[2130-01-01,2130-01-02)", "")
    assert one(copy, "SELECT pins::text FROM resched.bookings") == "gpu/0=1"


def test_rows_alone_are_restored_with_triggers_disabled(original, conn, tmp_path):
    estate.build(conn)
    estate.build_views(conn)
    conn.execute('TRUNCATE "Hire Shop"."Loans", "Hire Shop"."Items", carts, members, lockers, passes CASCADE')
    conn.execute('TRUNCATE resched.clusters, resched.quotas, projects, jobs, "Front Desk"."Rooms" CASCADE')
    run("pg_dump", "--format=custom", "--file", tmp_path / "dump", original.info.dbname)
    run(*RESTORE, "--data-only", "--disable-triggers", tmp_path / "dump", f"--dbname={conn.info.dbname}")
    check_same(conn, original)


# A command, with the old name and the new.  They are undone in the opposite order.
RENAMES = [
    ('ALTER TABLE "Hire Shop"."Lines" RENAME {} TO {}', '"Count"', "pieces"),
    ('ALTER TABLE "Hire Shop"."Loans" RENAME {} TO {}', "stage", "state"),
    ('ALTER TABLE "Hire Shop"."Items" RENAME {} TO {}', "owned", "kept"),
    ('ALTER VIEW "Hire Shop"."Lent" RENAME {} TO {}', '"Gear"', "thing"),
    ('ALTER VIEW "Hire Shop"."Lent" RENAME {} TO {}', '"Count"', '"Gear"'),
    ('ALTER VIEW "Hire Shop"."Stock" RENAME {} TO {}', '"Units"', "total"),
    ("ALTER TABLE members RENAME {} TO {}", "active", "paid"),
    ("ALTER TABLE lockers RENAME {} TO {}", "hall", "wing"),
    ("ALTER TABLE passes RENAME {} TO {}", "day", "valid"),
    ('ALTER TABLE "Hire Shop".{} RENAME TO {}', '"Lines"', "rows"),
    ('ALTER TABLE "Hire Shop".{} RENAME TO {}', '"Loans"', "orders"),
    ('ALTER TABLE "Hire Shop".{} RENAME TO {}', '"Items"', "things"),
    ('ALTER VIEW "Hire Shop".{} RENAME TO {}', '"Firm"', "sure"),
    ('ALTER VIEW "Hire Shop".{} RENAME TO {}', '"Lent"', "taken"),
    ('ALTER VIEW "Hire Shop".{} RENAME TO {}', '"Stock"', '"Lent"'),
    ("ALTER TABLE {} RENAME TO {}", "lockers", "boxes"),
    ("ALTER TABLE {}.boxes SET SCHEMA {}", "public", '"Hire Shop"'),
    ("ALTER VIEW {}.taken SET SCHEMA {}", '"Hire Shop"', "public"),
    ("ALTER SCHEMA {} RENAME TO {}", '"Hire Shop"', "shop"),
]


def check_renamed(conn):
    assert one(conn, "SELECT resched.remaining('taken', 'kayak', daterange('2130-03-01', '2130-03-02'))") == 1
    for statement in [
        "UPDATE shop.rows SET pieces = 5 WHERE id = 1",
        "UPDATE shop.orders SET state = 'firm'",
        "UPDATE shop.things SET kept = '[2130-03-02,)' WHERE id = 2",
        "UPDATE members SET paid = true",
        "INSERT INTO passes (id, hall, valid) VALUES (9, 'north', '2130-03-01')",
        "UPDATE shop.boxes SET wing = 'south' WHERE id = 1",
    ]:
        with refused():
            conn.execute(statement)


def test_views_and_what_is_beneath_them_can_be_renamed_and_then_dumped(conn, connect):
    estate.build_views(conn)
    earlier = connect()
    estate.check_views(earlier)
    for command, old, new in RENAMES:
        conn.execute(command.format(old, new))
    check_renamed(earlier)

    dump = run("pg_dump", estate.address(conn))
    conn.execute("DROP SCHEMA shop, resched, resched_internal CASCADE; DROP TABLE carts, members, passes")
    run(*PSQL, estate.address(conn), input=dump)
    copy = connect()
    check_renamed(copy)
    for command, old, new in reversed(RENAMES):
        copy.execute(command.format(new, old))
    estate.check_views(copy)


@pytest.mark.parametrize("way", WAYS)
def test_a_dump_can_replace_the_views_that_it_was_made_from(conn, tmp_path, way):
    """PostgreSQL cannot drop the primary key of a partition, as its own --clean would."""
    estate.build_views(conn)
    conn.execute('ALTER TABLE "Hire Shop"."Lines" DROP CONSTRAINT "Lines_pkey"')
    before = estate.contents(conn), estate.definitions(conn)
    form, restore = WAYS[way]
    run("pg_dump", "--clean", f"--format={form}", "--file", tmp_path / "dump", estate.address(conn))
    conn.execute("DELETE FROM carts")
    run(*restore, tmp_path / "dump", *["--clean"] * (form != "plain"), f"--dbname={conn.info.dbname}")
    assert (estate.contents(conn), estate.definitions(conn)) == before
    estate.check_views(conn)


def load_partition(conn):
    """What a worker of pg_restore sends for a table that the same run has created."""
    with conn.transaction():
        conn.execute("TRUNCATE TABLE ONLY public.early")
        with conn.cursor().copy("COPY public.early FROM STDIN") as copy:
            copy.write("1\t[2130-01-01,2130-01-02)\n" * 2)


def never_built(index):
    """An event trigger would put another in its place."""
    return f"SET session_replication_role = replica; DROP INDEX {index}; RESET session_replication_role"


@pytest.fixture
def half_restored(conn):
    """The table has its trigger and its index, but the partition is yet to be filled and indexed."""
    conn.execute(f"""
        {estate.ROLES};
        CREATE TABLE stays (room integer, during daterange) PARTITION BY LIST (room);
        CREATE TABLE early PARTITION OF stays DEFAULT;
        SELECT resched.add_constraint('stays', 'room', 'during', capacity => 1);
        {never_built("stays_room_capacity_idx")};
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


@pytest.mark.parametrize("restoring", [True, False])
def test_so_it_may_beneath_a_view(conn, restoring):
    conn.execute("""
        CREATE TABLE stays (room integer, during daterange) PARTITION BY LIST (room);
        CREATE TABLE early PARTITION OF stays DEFAULT;
        CREATE TABLE beds AS SELECT 1 AS room;
        CREATE VIEW taken AS TABLE stays;
        SELECT resched.add_constraint('taken', 'room', 'during', supply => 'beds')
    """)
    index = one(conn, "SELECT indexname FROM pg_indexes WHERE tablename = 'stays'")
    conn.execute(f"""
        {never_built(index)};
        CREATE INDEX ON ONLY stays ((true)) WHERE false;
        SELECT set_config('search_path', '', false)
    """)
    conn.execute(f"SET check_function_bodies = {not restoring}")
    with nullcontext() if restoring else refused():
        load_partition(conn)
    assert one(conn, "SELECT count(*) FROM public.stays") == 2 * restoring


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
# So it is with the view, and with the table that has no key.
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
    UPDATE rooms SET beds = 1 WHERE id = 1;

    CREATE TABLE cots AS SELECT id AS room FROM rooms, generate_series(1, 2);
    CREATE TABLE loans (id integer PRIMARY KEY, during daterange);
    CREATE TABLE lines (id serial PRIMARY KEY, loan integer REFERENCES loans, room integer) PARTITION BY HASH (id);
    CREATE TABLE guests (id integer) PARTITION BY HASH (id);
    DO $$ BEGIN FOR n IN 0..5 LOOP
        EXECUTE format('CREATE TABLE lines_%s PARTITION OF lines FOR VALUES WITH (MODULUS 6, REMAINDER %1$s)', n);
        EXECUTE format('CREATE TABLE guests_%s PARTITION OF guests FOR VALUES WITH (MODULUS 6, REMAINDER %1$s)', n);
    END LOOP; END $$;
    INSERT INTO loans SELECT y, daterange(make_date(y, 3, 1), make_date(y, 3, 5)) FROM generate_series(2018, 2023) y;
    INSERT INTO lines (loan, room) SELECT id, room FROM loans, cots;
    INSERT INTO guests SELECT id FROM lines;
    CREATE VIEW lent AS SELECT room, during FROM lines JOIN loans ON loans.id = loan;
    SELECT resched.add_constraint('lent', 'room', 'during', supply => 'cots'),
           resched.add_constraint('guests', capacity => 1, validate => false);
    DELETE FROM cots WHERE room = 1
"""


@pytest.fixture(scope="module")
def years(admin):
    admin.execute("CREATE DATABASE years")
    run(*PSQL, "--dbname=years", input=YEARS)
    yield "years"
    admin.execute("DROP DATABASE years WITH (FORCE)")


def check_years(conn):
    assert rows(conn, "SELECT (SELECT count(*) FROM stays), (SELECT count(*) FROM visits)") == [(6000, 6000)]
    assert rows(conn, "SELECT (SELECT count(*) FROM lines), (SELECT count(*) FROM guests)") == [(6000, 6000)]
    for statement in [
        "INSERT INTO stays VALUES (2, '2018-03-01', '2018-03-02')",
        "INSERT INTO lines (loan, room) VALUES (2018, 2)",
        "UPDATE loans SET during = '[2018-03-01,2019-03-05)' WHERE id = 2018",
        "INSERT INTO guests VALUES (0)",
    ]:
        with refused():
            conn.execute(statement)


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
    estate.build_views(conn)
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
