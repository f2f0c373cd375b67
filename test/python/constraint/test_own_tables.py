"""add_constraint and its questions, in a database where setup() was never called."""

import random
from datetime import date

import psycopg
import pytest
from psycopg.types.range import Range

from booking import fails, one, refused, rows

HOTEL = """
    CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
    CREATE TABLE stays (id serial PRIMARY KEY, room_id bigint REFERENCES rooms ON UPDATE CASCADE,
                        check_in date, check_out date, guests integer,
                        status text DEFAULT 'booked', lapses timestamptz);
    INSERT INTO rooms VALUES (7, 4), (8, NULL)
"""
ADD = """
    SELECT resched.add_constraint('stays', key => 'room_id', during => 'check_in, check_out', amount => 'guests',
                                  capacity_column => 'rooms.beds', predicate => $$status <> 'cancelled'$$,
                                  expires => 'lapses')
"""


def day(number):
    return None if number is None else date(2130, 3, number)


def days(start, end):
    return Range(day(start), day(end), "[)")


def stay(conn, start, end, guests, room=7):
    insert = "INSERT INTO stays (room_id, check_in, check_out, guests) VALUES (%s, %s, %s, %s) RETURNING id"
    return one(conn, insert, room, day(start), day(end), guests)


@pytest.fixture
def tables(conn):
    conn.execute(HOTEL)
    return conn


@pytest.fixture
def hotel(tables):
    tables.execute(ADD)
    return tables


def test_a_refusal_says_where_when_and_what_next(hotel):
    stay(hotel, 1, 4, 3)
    with refused() as caught:
        stay(hotel, 3, 5, 2)
    said = caught.value.diag
    assert (said.table_name, said.constraint_name) == ("stays", "stays_room_id_capacity")
    assert (
        said.message_detail == "For (room_id)=(7), from 2130-03-03 to 2130-03-04, beds has 1 of 4 free; 2 were asked."
    )
    assert said.message_hint == "The earliest window that fits starts at 2130-03-04."


def test_which_rows_hold_nothing(hotel):
    stay(hotel, 1, None, 4)
    for start, end, guests, room in [(1, 1, 9, 7), (None, 5, 9, 7), (1, 5, None, 7), (1, 5, 9, None), (1, 5, 99, 8)]:
        stay(hotel, start, end, guests, room)
    for column, value in [("status", "cancelled"), ("status", None), ("lapses", "2020-01-01")]:
        insert = f"INSERT INTO stays (room_id, check_in, guests, {column}) VALUES (7, '2900-01-01', 1, %s) RETURNING id"
        with refused():
            hotel.execute(f"UPDATE stays SET {column} = DEFAULT WHERE id = %s", [one(hotel, insert, value)])


def test_bad_rows_are_data_exceptions(hotel):
    with fails("22003"):
        stay(hotel, 1, 2, -1)
    with fails("22003"):
        hotel.execute("UPDATE rooms SET beds = -1")
    with fails("22000"):
        stay(hotel, 2, 1, 1)
    hotel.execute("DROP INDEX stays_room_id_capacity_idx")
    with fails("22000", "is after"):
        stay(hotel, 2, 1, 1)


def test_a_limit_is_lowered_from_now_on(hotel):
    hotel.execute("INSERT INTO stays (room_id, check_in, check_out, guests) VALUES (7, '2020-01-01', '2020-01-02', 4)")
    stay(hotel, 1, 2, 3)
    stay(hotel, 1, 2, 5, room=8)
    for lowering in ["beds = 2 WHERE id = 7", "beds = 4 WHERE id = 8"]:
        with refused("would fall below"):
            hotel.execute(f"UPDATE rooms SET {lowering}")
    hotel.execute("UPDATE rooms SET beds = 3, id = 9 WHERE id = 7")
    assert rows(hotel, "SELECT FROM resched.violations('stays')") == []
    assert rows(hotel, "SELECT key, during, capacity, used FROM resched.violations('stays', '(,)')") == [
        ("9", "[2020-01-01,2020-01-02)", 3, 4)
    ]
    with refused():
        hotel.execute("UPDATE rooms SET beds = 2, id = 10 WHERE id = 9")


def test_the_questions(hotel):
    first = stay(hotel, 1, 4, 3)
    stay(hotel, 5, 6, 4)
    assert one(hotel, "SELECT resched.remaining('stays', 7, %s)", days(2, 5)) == 1
    assert one(hotel, "SELECT resched.remaining('stays', %s, %s)", "7", "[2130-03-04,2130-03-05)") == 4
    for ignore in [f"{first}", f"ARRAY[{first}]", f"'{{{first}}}'"]:
        assert one(hotel, f"SELECT resched.remaining('stays', 7, %s, ignore => {ignore})", days(2, 5)) == 4
    assert one(hotel, "SELECT resched.remaining('stays', 8, %s)", days(2, 5)) is None
    assert rows(hotel, "SELECT * FROM resched.remaining_timeline('stays', 7, %s)", days(3, 6)) == [
        (days(3, 4), 4, 3, 1),
        (days(4, 5), 4, 0, 4),
        (days(5, 6), 4, 4, 0),
    ]
    assert rows(hotel, "SELECT free FROM resched.remaining_timeline('stays', 7, %s, '2 days')", days(3, 9)) == [
        (1,),
        (0,),
        (4,),
    ]
    assert one(hotel, "SELECT resched.first_opening('stays', 7, 2, '2 days', %s)", days(1, None)) == days(6, 8)
    assert one(hotel, "SELECT resched.first_opening('stays', 7, 5, '1 day', %s)", days(1, None)) is None
    with fails("P0002"):
        hotel.execute("SELECT resched.remaining('stays', 99, '(,)')")
    with fails("42804", "daterange"):
        hotel.execute("SELECT resched.remaining('stays', 7, tstzrange(now(), NULL))")
    with fails("22023", "whole number of days"):
        hotel.execute("SELECT resched.first_opening('stays', 7, 1, '3 hours', %s)", [days(1, 9)])


@pytest.mark.parametrize(
    ("key", "one_key", "other_key"),
    [
        ("smallint", "-3", "3"),
        ("text", "'a'", "'A'"),
        ("varchar(9)", "'a'", "'b'"),
        ("char(3)", "'a'", "'b'"),
        ("uuid", "md5('a')::uuid", "md5('b')::uuid"),
        ("numeric", "1.50", "1.51"),
        ("date", "date '2030-01-01'", "date '2030-01-02'"),
        ("boolean", "true", "false"),
        ("mood", "'calm'", "'wild'"),
        ("positive", "1", "2"),
        ("citext", "'a'", "'b'"),
    ],
)
@pytest.mark.parametrize("window", ["tstzrange", "tsrange", "daterange"])
def test_types_of_key_and_window(conn, key, one_key, other_key, window):
    notices = []
    conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    conn.execute(f"""
        CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
        {"CREATE EXTENSION citext;" if key == "citext" else ""}
        CREATE TABLE t (k {key} NOT NULL, "Site" text NOT NULL DEFAULT 'x',
                        w {window} DEFAULT '[2130-01-01,2130-01-03)');
        SELECT resched.add_constraint('t', 'K, Site', 'w', capacity => 2);
        INSERT INTO t VALUES ({one_key}), ({one_key}), ({other_key})
    """)
    assert one(conn, "SELECT index FROM resched.constraints") == "t_k_capacity_idx"
    with refused():
        conn.execute(f"INSERT INTO t VALUES ({one_key})")
    remaining = "SELECT resched.remaining('t', ROW({}, 'x'), '[2130-01-02,)'::{})"
    assert [one(conn, remaining.format(value, window)) for value in (one_key, other_key)] == [0, 1]
    assert notices == []


@pytest.mark.parametrize(("bounds", "touching", "within"), [("[)", 0, 1), ("[]", 1, 1), ("(]", 0, 1), ("()", 0, 0)])
def test_bounds_of_two_columns(conn, bounds, touching, within):
    conn.execute("CREATE TABLE t (k integer, a date, b date)")
    conn.execute(
        "SELECT resched.add_constraint('t', 'k', 'a,b', capacity => 1, bounds => %s, validate => false)", [bounds]
    )
    conn.execute("SET session_replication_role = replica")
    for row in [(1, day(1), day(3)), (1, day(3), day(5)), (2, day(1), day(3)), (2, day(2), day(3))]:
        conn.execute("INSERT INTO t VALUES (%s, %s, %s)", row)
    assert [one(conn, "SELECT count(*) FROM resched.violations('t') WHERE key = %s", key) for key in "12"] == [
        touching,
        within,
    ]


def test_amounts_with_dimensions(conn):
    conn.execute("""
        CREATE TABLE hosts (name text PRIMARY KEY, size resched.resources);
        CREATE TABLE jobs (host varchar REFERENCES hosts, during tstzrange DEFAULT '[2130-01-01,)',
                           needs resched.resources);
        SELECT resched.add_constraint('jobs', 'host', 'during', 'needs', capacity_column => 'size');
        INSERT INTO hosts VALUES ('a', 'cpu=4, ram=8Gi');
        INSERT INTO jobs (host, needs) VALUES ('a', 'cpu=1.5, ram=8Gi')
    """)
    for needs in ("ram=1Mi", "gpu=1"):
        with refused():
            conn.execute("INSERT INTO jobs (host, needs) VALUES ('a', %s)", [needs])
    with refused("ram would have 0"):
        conn.execute("UPDATE hosts SET size = 'cpu=8'")
    assert one(conn, "SELECT resched.remaining('jobs', 'a', '(,)', dimension => 'CPU')") == 2.5
    with fails("22023", "several dimensions"):
        conn.execute("SELECT resched.remaining('jobs', 'a', '(,)')")


@pytest.mark.parametrize(
    ("arguments", "sqlstate"),
    [
        ("'room', 'check_in, check_out', capacity => 1", "42703"),
        ("'room_id', 'check_in', capacity => 1", "42804"),
        ("'room_id', 'check_in, lapses', capacity => 1", "42804"),
        ("'room_id', 'check_in, check_out', 'status', capacity => 1", "42804"),
        ("'room_id', 'check_in, check_out', capacity => 1, expires => 'check_in'", "42804"),
        ("'room_id', 'check_in, check_out'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, capacity_column => 'rooms.beds'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => -1", "22003"),
        ("'room_id', 'check_in, check_out', capacity => 'cpu=1'", "22023"),
        ("'guests', 'check_in, check_out', capacity_column => 'rooms.beds'", "22023"),
        ("'room_id', 'check_in, check_out', capacity_column => 'rooms.cots'", "42703"),
        ("'room_id', 'check_in, check_out', capacity => 1, bounds => '[['", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, timing => 'later'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'lapses > now()'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'stays IS NOT NULL'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'true FROM rooms'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'guests'", "42804"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => '*'", "22023"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'EXISTS (SELECT)'", "0A000"),
        ("'room_id', 'check_in, check_out', capacity => 1, predicate => 'true)); DROP TABLE rooms; --'", "42601"),
        ("NULL, 'check_in, check_out', capacity => 1", "22004"),
    ],
)
def test_mistakes_are_refused_when_adding(tables, arguments, sqlstate):
    with fails(sqlstate):
        tables.execute(f"SELECT resched.add_constraint('stays', {arguments})")
    assert rows(tables, "SELECT * FROM resched.constraints") == []


@pytest.mark.parametrize(
    ("shape", "sqlstate"),
    [
        ("CREATE VIEW t AS SELECT * FROM stays", "42809"),
        ("CREATE TABLE t (LIKE stays); CREATE TABLE child () INHERITS (t)", "0A000"),
        ("CREATE TABLE t (room_id json, check_in date, check_out date)", "42804"),
    ],
)
def test_shapes_that_cannot_be_guarded(tables, shape, sqlstate):
    tables.execute(shape)
    with fails(sqlstate):
        tables.execute("SELECT resched.add_constraint('t', 'room_id', 'check_in, check_out', capacity => 1)")


OBJECTS = """
    SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1
"""


def test_adding_is_idempotent_and_dropping_undoes_it(tables):
    before = rows(tables, OBJECTS)
    tables.execute(ADD)
    added = rows(tables, OBJECTS)
    assert one(tables, ADD) == "stays_room_id_capacity"
    assert rows(tables, OBJECTS) == added
    assert rows(tables, "SELECT key, during, capacity_column, predicate, timing FROM resched.constraints") == [
        ("room_id", "check_in, check_out", "rooms.beds", "(status <> 'cancelled'::text)", "immediate")
    ]
    other = "SELECT resched.add_constraint('stays', 'room_id', 'check_in, check_out', capacity => %s, name => 'two')"
    tables.execute(other, [2])
    with fails("42710"):
        tables.execute(other, [3])
    stay(tables, 1, 2, 1), stay(tables, 1, 2, 1)
    with refused('"two"'):
        stay(tables, 1, 2, 1)
    with fails("22023", "several"):
        tables.execute("SELECT resched.drop_constraint('stays')")
    tables.execute("SELECT resched.drop_constraint('stays', 'stays_room_id_capacity')")
    assert one(tables, "SELECT index FROM resched.constraints") is not None
    tables.execute("SELECT resched.drop_constraint('stays')")
    assert rows(tables, OBJECTS) == before


def test_an_index_that_serves_is_used_and_kept(tables):
    tables.execute("CREATE INDEX mine ON stays USING gist (daterange(check_in, check_out), room_id)")
    before = rows(tables, OBJECTS)
    tables.execute(ADD)
    assert one(tables, "SELECT index FROM resched.constraints") == "mine"
    tables.execute("SELECT resched.drop_constraint('stays')")
    assert rows(tables, OBJECTS) == before


def test_a_dropped_index_is_noticed(hotel):
    hints = []
    hotel.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    stay(hotel, 1, 2, 4)
    hotel.execute("DROP INDEX stays_room_id_capacity_idx")
    with refused():
        stay(hotel, 1, 2, 1)
    assert "add_constraint" in hints.pop()
    hotel.execute(ADD)
    stay(hotel, 2, 3, 1)
    assert hints == []


def test_rows_that_break_it_are_named_and_can_be_worked_off(tables):
    first, second = stay(tables, 1, 3, 4), stay(tables, 2, 4, 3)
    with refused("For (room_id)=(7), from 2130-03-02 to 2130-03-03, beds has 4, with 7 booked."):
        tables.execute(ADD)
    tables.execute(ADD.replace("expires =>", "validate => false, expires =>"))
    assert rows(tables, "SELECT during, used FROM resched.violations('stays', %s)", days(1, 9)) == [(days(2, 3), 7)]
    with refused():
        stay(tables, 2, 3, 1)
    tables.execute("UPDATE stays SET guests = 7 - guests")
    tables.execute("UPDATE stays SET guests = 2 WHERE id = %s", [first])
    tables.execute("UPDATE stays SET check_in = %s WHERE id = %s", [day(3), second])
    tables.execute(ADD)


def test_renames_keep_it_working(hotel):
    stay(hotel, 1, 2, 4)
    hotel.execute("""
        ALTER TABLE stays RENAME guests TO "Party"; ALTER TABLE stays RENAME status TO state;
        ALTER TABLE rooms RENAME beds TO cots;
        ALTER TRIGGER stays_room_id_capacity ON stays RENAME TO full_house;
        ALTER TABLE stays RENAME TO visits; ALTER TABLE rooms RENAME TO huts; ALTER SCHEMA public RENAME TO camp
    """)
    with refused("cots has 0 of 4 free"):
        hotel.execute("""INSERT INTO camp.visits (room_id, check_in, "Party") VALUES (7, %s, 1)""", [day(1)])
    with refused("full_house"):
        hotel.execute("UPDATE camp.huts SET cots = 3")


@pytest.mark.parametrize(
    "column", ["stays.room_id", "stays.check_out", "stays.guests", "stays.status", "stays.lapses", "rooms.beds"]
)
def test_its_columns_cannot_be_dropped_or_retyped(hotel, column):
    table, name = column.split(".")
    with fails("2BP01"):
        hotel.execute(f"ALTER TABLE {table} DROP {name}")
    with pytest.raises(psycopg.errors.FeatureNotSupported if name != "check_out" else psycopg.Error):
        hotel.execute(f"ALTER TABLE {table} ALTER {name} TYPE text")


def test_dropping_a_column_with_cascade(hotel):
    with hotel.transaction(force_rollback=True):
        hotel.execute(
            "ALTER TABLE stays DROP guests CASCADE; UPDATE rooms SET beds = 0; ALTER TABLE stays ADD guests integer"
        )
        assert rows(hotel, "SELECT * FROM resched.constraints") == []
        hotel.execute(ADD)
    hotel.execute("ALTER TABLE rooms DROP beds CASCADE")
    with fails("55000", "drop_constraint"):
        stay(hotel, 1, 2, 1)
    hotel.execute("SELECT resched.drop_constraint('stays')")
    stay(hotel, 1, 2, 1)


@pytest.mark.parametrize(
    ("timing", "setting"), [("deferred", "SELECT"), ("deferrable", "SET CONSTRAINTS ALL DEFERRED")]
)
def test_deferral(tables, timing, setting):
    tables.execute(ADD.replace("expires =>", f"timing => '{timing}', expires =>"))
    with tables.transaction():
        tables.execute(setting)
        stay(tables, 1, 2, 6)
        tables.execute("UPDATE rooms SET beds = 6 WHERE id = 7")
    with refused(), tables.transaction():
        tables.execute(setting)
        stay(tables, 1, 2, 1)
        tables.execute("UPDATE rooms SET id = 9 WHERE id = 7")


def test_partitions_are_guarded_together(conn):
    conn.execute("""
        CREATE TABLE rooms (id integer PRIMARY KEY, beds integer) PARTITION BY HASH (id);
        CREATE TABLE rooms0 PARTITION OF rooms FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE stays (id serial, room_id integer REFERENCES rooms, check_in date, check_out date, guests integer,
                            status text DEFAULT 'booked', lapses timestamptz) PARTITION BY RANGE (check_in);
        CREATE TABLE early PARTITION OF stays FOR VALUES FROM (MINVALUE) TO ('2130-03-05');
        INSERT INTO rooms VALUES (7, 4)
    """)
    conn.execute(ADD)
    stay(conn, 1, 8, 3)
    conn.execute("""
        CREATE TABLE late (lapses timestamptz, status text DEFAULT 'booked', guests integer, check_out date,
                           check_in date, room_id integer, id integer NOT NULL DEFAULT 0);
        ALTER TABLE stays ATTACH PARTITION late DEFAULT
    """)
    with refused():
        conn.execute("INSERT INTO late (room_id, check_in, guests) VALUES (7, %s, 2)", [day(7)])
    stay(conn, 6, 9, 1)
    conn.execute("UPDATE stays SET check_in = %s WHERE guests = 3", [day(5)])
    for change in ["UPDATE stays SET check_in = check_in - 4, guests = 2 + guests", "UPDATE rooms0 SET beds = 3"]:
        with refused():
            conn.execute(change)
    conn.execute("SELECT resched.drop_constraint('stays')")
    stay(conn, 6, 9, 9)


def test_rights(admin, hotel, connect):
    hotel.execute("""
        CREATE ROLE guest LOGIN; CREATE ROLE host;
        CREATE FUNCTION is_host() RETURNS boolean IMMUTABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN current_user = 'host'; END $$;
        SELECT resched.add_constraint('stays', 'room_id', 'check_in, check_out', capacity => 1,
                                      predicate => 'is_host()', name => 'one');
        ALTER TABLE stays OWNER TO host; GRANT INSERT ON stays TO guest; GRANT USAGE ON stays_id_seq TO guest;
        ALTER TABLE stays ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON stays USING (status = current_user);
        CREATE TABLE mine (LIKE stays); ALTER TABLE mine OWNER TO guest
    """)
    try:
        stay(hotel, 1, 2, 1)
        guest = connect(user="guest")
        with refused('"one"') as caught:
            guest.execute("INSERT INTO stays (room_id, check_in, guests, status) VALUES (7, %s, 1, 'guest')", [day(1)])
        assert caught.value.diag.message_detail is None
        remaining = "SELECT resched.remaining('stays', 7, '(,)', name => 'stays_room_id_capacity')"
        stolen = one(
            hotel,
            "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'stays'::regclass"
            " AND tgconstrrelid <> 0 AND NOT tgisinternal",
        )
        for statement in [
            remaining,
            ADD,
            "SELECT resched.drop_constraint('stays', 'one')",
            stolen.replace("public.stays", "mine"),
        ]:
            with fails("42501"):
                guest.execute(statement)
        hotel.execute("GRANT SELECT ON stays, rooms TO guest")
        assert one(guest, remaining) == 3
        hotel.execute("ALTER TABLE rooms ENABLE ROW LEVEL SECURITY")
        with fails("P0002"):
            guest.execute(remaining)
    finally:
        hotel.execute("DROP OWNED BY guest, host CASCADE; DROP ROLE guest, host")


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_of_one_is_an_exclusion_constraint(conn, seed):
    conn.execute("""
        CREATE TABLE ours (id integer, room integer, during tstzrange, live boolean);
        CREATE TABLE theirs (LIKE ours, EXCLUDE USING gist (room WITH =, during WITH &&) WHERE (live) DEFERRABLE);
        SELECT resched.add_constraint('ours', 'room', 'during', capacity => 1, predicate => 'live')
    """)
    chance = random.Random(seed)
    outcomes = []

    def window():
        start = chance.randrange(40)
        ends = [f"to_timestamp({hour * 3600})" for hour in (start, start + chance.randrange(6))]
        return (
            "NULL"
            if chance.random() < 0.03
            else f"tstzrange({ends[0]}, {'NULL' if chance.random() < 0.03 else ends[1]})"
        )

    def row():
        return (
            f"({chance.randrange(30)}, {chance.choice(['1', '1', '2', 'NULL'])}, {window()}, {chance.random() < 0.9})"
        )

    def accepted(statement):
        try:
            conn.execute(statement)
        except psycopg.errors.ExclusionViolation:
            return False
        return True

    for _ in range(700):
        which = f"WHERE id = {chance.randrange(30)}"
        write = chance.choice(
            [
                f"INSERT INTO {{}} VALUES {row()}",
                f"INSERT INTO {{}} VALUES {row()}, {row()}, {row()}",
                f"UPDATE {{}} SET during = {window()} {which}",
                f"UPDATE {{}} SET room = 3 - room, live = NOT live OR id > 9 {which}",
                "UPDATE {} SET room = 3 - room",
                f"DELETE FROM {{}} {which}",
            ]
        )
        outcomes.append(accepted(write.format("theirs")))
        assert accepted(write.format("ours")) == outcomes[-1], write
    assert 100 < outcomes.count(False) < 600


@pytest.mark.parametrize("argument", ["amount => 'doubled'", "predicate => 'doubled > 0'"])
def test_a_virtual_column_is_refused(conn, argument):
    if conn.info.server_version < 180000:
        pytest.skip("virtual generated columns came with PostgreSQL 18")
    conn.execute(
        "CREATE TABLE seats (n integer, during daterange, doubled integer GENERATED ALWAYS AS (n * 2) VIRTUAL)"
    )
    with fails("0A000", "virtual generated column"):
        conn.execute(f"SELECT resched.add_constraint('seats', 'n', 'during', capacity => 1, {argument})")


def test_constants_and_keys_keep_their_values_however_the_session_prints_them(conn):
    conn.execute("""
        CREATE DOMAIN moment AS timestamptz;
        CREATE TABLE seats (show timestamptz, during daterange, price float8);
        SET datestyle = 'SQL, MDY'; SET timezone = 'Asia/Shanghai'; SET extra_float_digits = -14;
        SELECT resched.add_constraint('seats', 'show', 'during', capacity => 1,
                                      predicate => $$show >= '2130-03-01 09:00Z' AND price = '1.25'$$);
        INSERT INTO seats VALUES ('2130-03-01 09:00Z', '(,)', 1.25)
    """)
    with refused():
        conn.execute("INSERT INTO seats TABLE seats")
    assert one(conn, "SELECT resched.remaining('seats', '2130-03-01 09:00Z'::moment, '(,)'::daterange)") == 0


@pytest.mark.parametrize("predicate", ["state IN ('a', 'b')", "state NOT IN ('a', 'b')", "n BETWEEN 1 AND 2 AND n > 0"])
def test_a_predicate_that_prints_in_another_shape_can_be_repeated(conn, predicate):
    conn.execute("CREATE TABLE seats (n integer, during daterange, state varchar(10))")
    for _ in range(2):
        conn.execute(
            "SELECT resched.add_constraint('seats', 'n', 'during', capacity => 1, predicate => %s)", [predicate]
        )
    assert one(conn, "SELECT count(*) FROM resched.constraints") == 1
