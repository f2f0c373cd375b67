"""What was released keeps working: its interface, its databases and its stored forms."""

import json
import os
import re
import struct
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

import estate
from booking import accepts, add_instance, fails, hours, insert, one, rows
from racing import window
from releases import INSTALL_SCRIPT, RECORDS, ROOT, VERSION, interface, recorded

RELEASES = sorted(path.name for path in RECORDS.iterdir() if path.is_dir())
UPDATE = "ALTER EXTENSION resched UPDATE; SELECT resched.setup()"
MEMBERSHIP = """
    FROM pg_depend WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
                     AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'resched')
"""

# An update leaves the policies as they are, so that nobody's reach changes until an owner asks for that.
RENEW_POLICIES = "SELECT resched.grant_access('estate_team', 'book', own_only => true)"


@contextmanager
def offering(scripts):
    """Lets the server install or update to further versions."""
    paths = {Path(os.environ["RESCHED_EXTENSION_DIR"], f"resched--{name}.sql"): text for name, text in scripts.items()}
    paths = {path: text for path, text in paths.items() if not path.exists()}
    try:
        for path, text in paths.items():
            path.write_text(text, encoding="utf-8")
            path.chmod(0o644)
        yield
    finally:
        for path in paths:
            path.unlink()


def whole_catalog(conn):
    """This takes the extension apart, since pg_dump describes only what does not belong to one."""
    members = sorted(rows(conn, f"SELECT pg_describe_object(classid, objid, 0) {MEMBERSHIP}"))
    conn.execute(f"DELETE {MEMBERSHIP}")
    # An index that add_constraint() made for a user is theirs, and stays without the condition that a new one has.
    definitions = {(name, re.sub(r" WHERE .* IS NOT FALSE\).*;", ";", line)) for name, line in estate.definitions(conn)}
    return definitions | {("member", member) for (member,) in members}


@pytest.fixture(scope="module")
def fresh(module_db):
    estate.build(module_db)
    return whole_catalog(module_db)


def set_version(conn, version):
    conn.execute("UPDATE pg_extension SET extversion = %s WHERE extname = 'resched'", [version])


def restore_dump(conn, version, name="dump.sql.gz"):
    conn.execute(estate.ROLES)
    dump = recorded(version, name)
    if one(conn, "SELECT to_regnamespace('resched')"):
        dump = dump.replace("CREATE SCHEMA resched;", "")
    estate.run("psql", "-Xq", "--set=ON_ERROR_STOP=1", estate.address(conn), input=dump)


def install_script(version):
    """The server insists that a C function is in the library, even if nothing calls it."""
    gone = r"'resched_(force_card_numbers|force_devices)'"
    return re.sub(gone, "'resched_end_turn'", recorded(version, "install.sql.gz"))


def updated_from(conn, version, fill, update=UPDATE):
    """The library serves only its own version, so the old objects pass for that while they are filled."""
    conn.execute(f"CREATE EXTENSION resched VERSION '{version}' CASCADE")
    set_version(conn, VERSION)
    fill(conn)
    set_version(conn, version)
    before = estate.contents(conn), estate.next_ids(conn)
    conn.execute(update)
    assert estate.contents(conn, before[0])["resched", "bookings"] == before[0]["resched", "bookings"]
    assert estate.next_ids(conn) == before[1]
    estate.check_works(conn)
    return before[0]


def broken_promises(promised, present):
    """Entry points are not promised, since the library refuses the SQL objects of other versions."""
    return sorted(fact for fact in set(promised) - set(present) if not fact.startswith("entry point"))


def test_the_library_has_the_control_files_version(conn):
    assert one(conn, "SELECT resched.library_version()") == VERSION


def test_a_released_script_is_not_changed():
    assert RELEASES
    assert VERSION not in RELEASES or INSTALL_SCRIPT.read_text() == recorded(VERSION, "install.sql.gz"), (
        f"{VERSION} is released: raise the version in resched.control, and add a script to sql/updates"
    )


@pytest.mark.parametrize("version", RELEASES)
def test_nothing_has_left_the_interface(db, version):
    assert broken_promises(recorded(version, "interface.txt").splitlines(), interface(db)) == []


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ("ALTER TABLE resched.clusters ADD region text", None),
        (
            "ALTER FUNCTION resched.span SET SCHEMA resched_internal; CREATE FUNCTION resched.span(starts timestamptz,"
            " ends timestamptz DEFAULT NULL, more integer DEFAULT 0)"
            " RETURNS tstzrange IMMUTABLE RETURN NULL::tstzrange",
            None,
        ),
        ("ALTER FUNCTION resched.fits RENAME TO would_fit", "function fits("),
        ("ALTER TABLE resched.clusters RENAME weight TO share", "relation clusters column weight"),
        ("ALTER TABLE resched.bookings ALTER meta SET NOT NULL", "relation bookings column meta"),
        ("DROP VIEW resched.running", "relation running"),
    ],
)
def test_the_listing_tells_a_break_from_an_addition(db, change, broken):
    before = interface(db)
    db.execute(change)
    found = broken_promises(before, interface(db))
    assert bool(found) == bool(broken)
    assert all(fact.startswith(broken) for fact in found)


@pytest.mark.parametrize("version", RELEASES)
def test_an_updated_database_equals_a_fresh_one(connect, fresh, version):
    conn = connect()
    with offering({version: install_script(version)}):
        before = updated_from(conn, version, lambda _: restore_dump(conn, version))
    assert estate.contents(conn, before) == before
    conn.execute(RENEW_POLICIES)
    assert whole_catalog(conn) == fresh


# Three shares that no two cards can hold, and one booking that they can, all written before the cards were.
UNPINNED = """
    INSERT INTO resched.instances (name) VALUES ('full'), ('roomy');
    INSERT INTO resched.capacities (instance, amount) VALUES ('full', 'gpu=2'), ('roomy', 'gpu=2');
    SET session_replication_role = replica;
    INSERT INTO resched.devices (instance, kind, ordinal)
    SELECT name, 'gpu', n FROM unnest('{full,roomy}'::text[]) name, generate_series(0, 1) n;
    INSERT INTO resched.bookings (instance, during, demand)
    SELECT name, '[2130-01-01,2131-01-01)', 'gpu=0.6' FROM unnest('{full,full,full,roomy}'::text[]) name;
    RESET session_replication_role;
"""


@pytest.mark.parametrize("way", ["update", "dump"])
def test_a_database_of_the_first_release_is_protected_even_before_setup(connect, way):
    conn = connect()
    if way == "dump":
        restore_dump(conn, "1.0.0")
    else:
        with offering({"1.0.0": install_script("1.0.0")}):
            updated_from(conn, "1.0.0", lambda _: restore_dump(conn, "1.0.0"), "ALTER EXTENSION resched UPDATE")
    conn.execute(UNPINNED)
    shown = "SELECT instance, used::float FROM resched.audit() WHERE dimension = 'gpu/unpinned' ORDER BY 1"
    assert rows(conn, shown) == [("full", 1.8), ("roomy", 0.6)]
    assert not accepts(conn, "full", hours(0, 1), "gpu=0.2", pins="gpu/0=0.2")
    insert(conn, "roomy", hours(0, 1), "gpu=0.6")
    assert not accepts(conn, "roomy", hours(0, 1), "gpu=0.6")
    with fails("0A000", "cannot inherit"):
        conn.execute("CREATE TABLE child () INHERITS (jobs)")
    conn.execute("UPDATE resched.instances SET name = 'renamed' WHERE name = 'roomy'")


@pytest.mark.parametrize("name", ["touch", "ändra"])
@pytest.mark.parametrize("way", ["update", "dump"])
def test_a_trigger_that_fired_after_the_first_releases_chooser_comes_before_this_one(connect, way, name):
    def fill(conn):
        restore_dump(conn, "1.0.0")
        conn.execute(f'ALTER TRIGGER default_project ON resched.bookings RENAME TO "{name}"')

    conn = connect()
    if way == "dump":
        fill(conn)
        assert conn.execute("UPDATE resched.bookings SET meta = meta WHERE id = 1").rowcount == 1
        conn.execute("SELECT resched.setup()")
        estate.check_works(conn)
    else:
        with offering({"1.0.0": install_script("1.0.0")}):
            updated_from(conn, "1.0.0", fill)
    in_order = (
        "SELECT tgname FROM pg_trigger WHERE tgrelid = 'resched.bookings'::regclass AND tgtype & 3 = 3 ORDER BY 1"
    )
    assert rows(conn, in_order)[-2:] == [(name,), ("~resched_complete" if name == "touch" else "ändra~resched",)]


def test_an_owner_whom_the_update_puts_over_quota_keeps_their_bookings(connect):
    conn = connect()
    with offering({"1.0.0": install_script("1.0.0")}):
        updated_from(conn, "1.0.0", lambda _: restore_dump(conn, "1.0.0"), "ALTER EXTENSION resched UPDATE")
    conn.execute(f"""
        SELECT resched.add_instance('whole', 'cpu=8, gpu=8'), resched.add_instance('other', 'gpu=1');
        INSERT INTO resched.quotas (owner, amount) VALUES ('greedy', 'gpu=1');
        SET session_replication_role = replica;
        INSERT INTO resched.bookings (instance, during, demand, exclusive, owner)
        VALUES ('whole', {window(0, 2)}, 'cpu=1', true, 'greedy');
        RESET session_replication_role;
        SELECT resched.setup();
        UPDATE resched.bookings SET during = {window(0, 1)} WHERE owner = 'greedy';
    """)
    assert one(conn, "SELECT hours FROM resched.usage('(,)', 'greedy') WHERE dimension = 'gpu'") == 8
    assert not accepts(conn, "other", hours(0, 1), "gpu=1", owner="greedy")
    assert accepts(conn, "other", hours(1, 2), "gpu=1", owner="greedy")


def test_slices_that_were_imported_as_cards_keep_their_bookings(connect):
    conn = connect()
    fleet = "NodeName=mig CPUs=8 Gres=gpu:a100:1,gpu:3g.40gb:2,gpu:1g.10gb:2"
    live = "SELECT demand::text, resched.gpus(pins) FROM resched.overlapping(tstzrange(now() + '1h', NULL)) ORDER BY id"
    with offering({"1.0.0": install_script("1.0.0")}):
        conn.execute("CREATE EXTENSION resched VERSION '1.0.0' CASCADE")
    set_version(conn, VERSION)
    restore_dump(conn, "1.0.0")
    conn.execute("TRUNCATE resched.instances CASCADE")
    conn.execute("SELECT resched.import_slurm(%s)", [fleet])
    insert(conn, "mig", hours(0, 1), "cpu=1, gpu=2", pins="gpu/0=1, gpu/1=1")
    insert(conn, "mig", "[2020-01-01, 2130-01-01)", "gpu=0.5", models=["1g.10gb"])
    set_version(conn, "1.0.0")
    conn.execute(UPDATE)

    before = rows(conn, live)
    assert one(conn, "SELECT action FROM resched.import_slurm(%s)", fleet) == "kept"
    assert rows(conn, live) == before == [("cpu=1, gpu=2", "0,1"), ("gpu=0.5", "3")]
    with conn.transaction():
        conn.execute("SELECT resched.import_slurm(%s, force => true)", [fleet])
        conn.execute(re.search(r"```psql\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S)[1])
    assert rows(conn, live) == [
        ("cpu=1, gpu=1, nvidia.com/mig-3g.40gb=1", "0"),
        ("gpu=0, nvidia.com/mig-1g.10gb=1", None),
    ]
    assert rows(conn, "SELECT * FROM resched.audit()") == []
    assert one(conn, "SELECT action FROM resched.import_slurm(%s)", fleet) == "unchanged"


def test_views_that_call_the_questions_outlive_their_gaining_arguments(connect):
    conn = connect()
    with offering({"1.0.0": install_script("1.0.0")}):
        conn.execute("CREATE EXTENSION resched VERSION '1.0.0' CASCADE")
    set_version(conn, VERSION)
    conn.execute("""
        CREATE TABLE stays (room int, days daterange);
        INSERT INTO stays VALUES (1, '[2130-01-01,2130-01-03)');
        CREATE MATERIALIZED VIEW asked AS
        SELECT resched.remaining('stays', room, days, dimension => NULL), t.used,
               resched.first_opening('stays', room, 3, '1 day', '[2130-01-01,)')
        FROM stays, resched.remaining_timeline('stays', room, days) t WITH NO DATA
    """)
    set_version(conn, "1.0.0")
    conn.execute("ALTER EXTENSION resched UPDATE")
    conn.execute("SELECT resched.add_constraint('stays', 'room', 'days', capacity => 3)")
    conn.execute("REFRESH MATERIALIZED VIEW asked")
    assert conn.execute("TABLE asked").fetchall() == [(2, 1, "[2130-01-03,2130-01-04)")]


def test_an_update_keeps_rights_and_views_and_names_weak_constraints(connect):
    conn = connect()
    with offering({"1.0.0": install_script("1.0.0")}):
        conn.execute("CREATE EXTENSION resched VERSION '1.0.0' CASCADE")
    set_version(conn, VERSION)
    restore_dump(conn, "1.0.0")
    set_version(conn, "1.0.0")
    conn.execute("""
        REVOKE ALL ON FUNCTION resched.add_constraint FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION resched.add_constraint TO estate_owner;
        CREATE VIEW guarded AS SELECT relation FROM resched.constraints;
        CREATE TABLE child () INHERITS (jobs);
        INSERT INTO child SELECT * FROM jobs;
        ALTER TABLE "Front Desk"."Rooms" DROP CONSTRAINT "Rooms_pkey" CASCADE;
    """)
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    conn.execute("ALTER EXTENSION resched UPDATE")
    assert any("table public.jobs pass no check" in warning for warning in warnings)
    assert any("has lost its foreign key" in warning for warning in warnings)
    may_add = "SELECT has_function_privilege(%s, 'resched.add_constraint'::regproc, 'EXECUTE')"
    assert one(conn, may_add, "estate_owner")
    assert not one(conn, may_add, "estate_team")
    assert one(conn, "SELECT count(*) FROM guarded") == one(conn, "SELECT count(*) FROM resched.constraints") > 0
    with fails("55000", "has lost its foreign key"):
        conn.execute(estate.STAY, {"guests": 1, "status": "booked"})


@pytest.mark.parametrize("version", RELEASES)
def test_a_releases_dump_can_be_restored(connect, fresh, version):
    conn = connect()
    restore_dump(conn, version)
    conn.execute("SELECT resched.setup()")
    assert one(conn, "SELECT count(*) FROM resched.bookings") == 1009
    estate.check_works(conn)
    conn.execute(RENEW_POLICIES)
    # An old dump has no watch triggers on own tables.
    for (definition,) in conn.execute("SELECT definition FROM resched.constraints").fetchall():
        conn.execute(re.sub(r"\);?$", ", validate => false)", definition))
    assert whole_catalog(conn) == fresh


@pytest.mark.parametrize("version", [version for version in RELEASES if version != "1.0.0"])
def test_a_releases_views_and_owners_can_be_restored(connect, version):
    conn = connect()
    restore_dump(conn, version, "wider_dump.sql.gz")
    conn.execute("SELECT resched.setup()")
    estate.check_views(conn)
    estate.check_owners(conn)


def without(script, *patterns):
    for pattern in patterns:
        script, count = re.subn(pattern, "", script, count=1, flags=re.S)
        assert count == 1, pattern
    return script


def as_replacements(script, *functions):
    found = (
        re.search(rf"CREATE (FUNCTION {name}\(.*?\nCOMMENT ON FUNCTION .*?\n)", script, re.S) for name in functions
    )
    return "".join(f"CREATE OR REPLACE {match[1]}" for match in found)


@pytest.mark.parametrize("forgetful", [False, True])
def test_an_update_completes_tables_and_an_incomplete_one_is_noticed(connect, fresh, forgetful):
    """The older version is made up: it lacks a function, a column, a check, an index, a trigger and a view."""
    script = INSTALL_SCRIPT.read_text()
    older = without(
        script,
        r"CREATE FUNCTION resched\.library_version.*?\nCOMMENT .*?\n",
        r"\('devices', 'uuid',.*?\),\n",
        r"\('clusters', 'finite',.*?\$d\$\),\n",
        r"\('CREATE INDEX bookings_group_id_idx .*?\),\n",
        r"\('CREATE TRIGGER resched_authorize .*?\n",
        r"\('upcoming',.*?\(\)'\),\n",
    )
    parts = [f"resched_internal.create_{part}" for part in ("columns", "checks", "indexes", "views")]
    update = as_replacements(
        script, *parts, "resched_internal.wanted_triggers", *[] if forgetful else ["resched.library_version"]
    )
    update = re.sub(r"(added_later CONSTANT text\[\] :=)", r"\1 ARRAY['devices.uuid'] ||", update)
    conn = connect()
    with offering({"0.9": older, f"0.9--{VERSION}": update}):
        updated_from(conn, "0.9", estate.build)
    differences = {line for line in whole_catalog(conn) ^ fresh if "added_later CONSTANT" not in line[1]}
    assert bool(differences) == forgetful
    assert all("library_version" in str(difference) for difference in differences)


@pytest.mark.parametrize(
    "loss", ["RENAME state TO status; COMMENT ON COLUMN resched.bookings.status IS 'ours'", "DROP state CASCADE"]
)
def test_setup_does_not_replace_a_lost_column(db, loss):
    db.execute(f"ALTER TABLE resched.bookings {loss}")
    with fails("42703", 'resched.bookings has lost its column "state"'):
        db.execute("SELECT resched.setup()")


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_setup_sees_one_that_ran_after_its_transaction_began(connect, level):
    first, second = connect(), connect()
    first.execute("CREATE EXTENSION resched CASCADE")
    second.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    first.execute("SELECT resched.setup()")
    before = estate.definitions(first)
    second.execute("SELECT resched.setup(); COMMIT")
    assert estate.definitions(first) == before


def test_setup_keeps_an_index_that_was_being_rebuilt_when_its_transaction_began(connect):
    first, second = connect(), connect()
    set_valid = "UPDATE pg_index SET indisvalid = {} WHERE indexrelid = 'resched.rebuilt'::regclass".format
    first.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
    first.execute(f"CREATE UNIQUE INDEX rebuilt ON resched.bookings (owner, request_key, member); {set_valid(False)}")
    second.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    first.execute(f"""{set_valid(True)}; ALTER TABLE resched.bookings DROP CONSTRAINT bookings_request_key,
                      ADD CONSTRAINT bookings_request_key UNIQUE USING INDEX rebuilt""")
    index = "SELECT 'resched.bookings_request_key'::regclass::oid"
    before = one(first, index)
    second.execute("SELECT resched.setup(); COMMIT")
    assert one(first, index) == before


@pytest.mark.parametrize("version", ["1.0.0", "999.0.0"])
def test_the_library_refuses_another_versions_objects_but_lets_the_data_out(db, connect, version):
    add_instance(db, "kestrel", "cpu=4")
    insert(db, "kestrel", hours(0, 1), "cpu=1")
    db.execute("""
        CREATE FUNCTION resched.fits(integer) RETURNS boolean AS '$libdir/resched', 'resched_fits' LANGUAGE C;
    """)
    set_version(db, version)
    session = connect()
    with fails("55000", version):
        session.execute("SELECT resched.fits(1)")
    with fails("55000", f"library is {VERSION}"):
        accepts(session, "kestrel", hours(0, 1), "cpu=9")
    assert "cpu=1" in estate.run("pg_dump", estate.address(db))


def test_resources_keep_their_bytes(conn):
    value = "'cpu=1.5, none=0, ram=1Gi'::resched.resources"
    conn.execute(f"CREATE EXTENSION pageinspect; CREATE TABLE stored AS SELECT {value}")
    stored = "01" + "036370750360e316" + "046e6f6e6580" + "0372616d8400000040"
    assert one(conn, "SELECT t_data FROM heap_page_items(get_raw_page('stored', 0))")[1:].hex() == stored

    wire = "0100000003" + "".join(
        f"{len(name):04x}{name.encode().hex()}{millionths:032x}"
        for name, millionths in [("cpu", 1_500_000), ("none", 0), ("ram", 2**30 * 10**6)]
    )
    assert one(conn, f"SELECT resched_internal.resources_send({value})").hex() == wire
    with conn.cursor().copy("COPY stored FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["bytea"])
        copy.write_row([bytes.fromhex(wire)])
    assert rows(conn, "SELECT DISTINCT s::text FROM stored s") == [('("cpu=1.5, none=0, ram=1Gi")',)]

    # Hash indexes and hash partitions store these.
    assert one(conn, f"SELECT resched_internal.resources_hash({value})") == -1841196089
    assert one(conn, f"SELECT resched_internal.resources_hash_extended({value}, 7)") == -4229523181616598858


def test_index_keys_keep_their_bytes(conn):
    conn.execute("""
        CREATE EXTENSION pageinspect;
        CREATE TABLE stored (key text, during tstzrange, days daterange);
        CREATE INDEX keys ON stored
            USING gist (key resched.text_hash_ops, during resched.window_ops, days resched.window_ops);
        INSERT INTO stored VALUES ('kestrel', '[2000-01-01 00:00:01Z,)', '[1999-12-31,2000-01-04)')
    """)
    key = one(conn, "SELECT key_data FROM gist_page_items_bytea(get_raw_page('keys', 0))")[8:]
    hashed = one(conn, "SELECT hashtext('kestrel')")
    assert struct.unpack("=iiqqqq", key) == (hashed, hashed, 1_000_000, 2**63 - 1, -1, 2)


def test_every_file_names_the_same_version():
    meta = json.loads((ROOT / "META.json").read_text())
    assert {"name", "version", "abstract", "maintainer", "license", "provides", "meta-spec"} <= set(meta)
    assert meta["version"] == meta["provides"]["resched"]["version"] == VERSION
    assert (ROOT / meta["provides"]["resched"]["file"]).exists()
    assert (ROOT / "debian/changelog").read_text().startswith(f"resched ({VERSION}) ")
    assert re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text())[1] == VERSION


def test_an_update_changes_nobodys_reach(connect):
    """The policies are those that the first release's grant_access() wrote."""
    conn = connect()
    with offering({"1.0.0": install_script("1.0.0")}):
        conn.execute("CREATE EXTENSION resched VERSION '1.0.0' CASCADE")
    set_version(conn, VERSION)
    restore_dump(conn, "1.0.0")
    conn.execute("""
        CREATE ROLE reach_lab; CREATE ROLE reach_member IN ROLE reach_lab;
        CREATE ROLE reach_reader; CREATE ROLE reach_admin;
        SELECT resched.grant_access('reach_lab', 'book', true), resched.grant_access('reach_reader', 'read'),
               resched.grant_access('reach_admin', 'admin');
        ALTER TABLE resched.bookings ADD created_at date DEFAULT '2020-01-01';
        CREATE VIEW excesses AS SELECT * FROM resched.audit('(,)');
        INSERT INTO resched.instances (name) VALUES ('reach');
        INSERT INTO resched.bookings (instance, during, demand, owner)
        SELECT 'reach', '[2130-01-01,2130-01-02)', '', unnest('{reach_lab, reach_member}'::text[])
    """)

    def reach(role):
        book = (
            "INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('reach', '[2131-01-01,)', '', %s)"
        )
        found = []
        for query, arguments in [
            ("SELECT id FROM resched.bookings ORDER BY id", []),
            ("SELECT id FROM resched.quotas ORDER BY id", []),
            *((f"{book} RETURNING owner", [owner]) for owner in ("reach_lab", "reach_member", "other")),
        ]:
            try:
                with conn.transaction(force_rollback=True):
                    conn.execute(f"SET LOCAL ROLE {role}")
                    found.append(rows(conn, query, *arguments))
            except psycopg.errors.InsufficientPrivilege:
                found.append("denied")
        return found

    roles = ["reach_lab", "reach_member", "reach_reader", "reach_admin"]
    before = {role: reach(role) for role in roles}
    set_version(conn, "1.0.0")
    conn.execute(UPDATE)

    assert {role: reach(role) for role in roles} == before
    assert before["reach_member"][2:] == ["denied", [("reach_member",)], "denied"]
    audited = rows(conn, "SELECT instance, dimension, during, capacity, used FROM resched.audit('(,)')")
    assert rows(conn, "TABLE excesses") == audited != []
    assert rows(conn, "SELECT DISTINCT created_at::text FROM resched.bookings") == [("2020-01-01",)]
    may = "SELECT has_table_privilege(%s, 'resched.owners', %s)"
    assert [role for role in roles if one(conn, may, role, "UPDATE")] == ["reach_admin"]
    assert [role for role in roles if one(conn, may, role, "SELECT")] == roles
    conn.execute("INSERT INTO resched.owners VALUES ('other', 'secret'); SET ROLE reach_member")
    assert rows(conn, "SELECT name FROM resched.owners") == []
