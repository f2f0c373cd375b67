"""A limit on another table: changes of its key, odd values, and several constraints or owners."""

import pytest

import estate
from booking import one, refused, rows

DAYS = "'[2130-01-01,2130-01-05)'"


def guard(conn, action="", table="stays", options=""):
    conn.execute(f"""
        CREATE TABLE IF NOT EXISTS rooms (id integer PRIMARY KEY, beds real);
        CREATE TABLE {table} (room integer REFERENCES rooms {action}, during daterange, guests numeric DEFAULT 1);
        SELECT resched.add_constraint('{table}', 'room', 'during', amount => 'guests',
                                      capacity_column => 'rooms.beds' {options})
    """)


@pytest.mark.parametrize(
    ("action", "statement"),
    [
        ("", "UPDATE rooms SET id = id - 1"),
        (
            "ON UPDATE CASCADE",
            "WITH gone AS (DELETE FROM rooms WHERE id = 1 RETURNING id) UPDATE rooms SET id = gone.id FROM gone"
            " WHERE rooms.id = 3",
        ),
        (
            "ON UPDATE CASCADE",
            f"WITH new AS (INSERT INTO stays VALUES (9, {DAYS}) RETURNING room) UPDATE rooms SET id = room FROM new"
            " WHERE id = 1",
        ),
        (
            "ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED",
            f"INSERT INTO stays VALUES (9, {DAYS}); UPDATE rooms SET id = 9 WHERE id = 1",
        ),
    ],
    ids=["left by a rename", "left by a deletion", "inserted by the statement", "inserted before its parent"],
)
def test_the_rows_that_a_new_key_already_has_are_counted(conn, action, statement):
    guard(conn, action)
    conn.execute(f"""
        INSERT INTO rooms VALUES (1, 2), (2, 1), (3, 2);
        INSERT INTO stays VALUES (1, {DAYS}, 2);
        INSERT INTO stays SELECT 3, {DAYS}, 2 WHERE '{action}' <> ''
    """)
    with refused():
        conn.execute(statement)


@pytest.mark.parametrize("table", ["stays", '"Booking"'])
@pytest.mark.parametrize("deferrable", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_an_old_excess_does_not_block_a_chain_of_renames(conn, table, deferrable):
    guard(conn, f"ON UPDATE CASCADE {deferrable}", table)
    conn.execute(f"""
        INSERT INTO rooms VALUES (1, 2), (2, 2);
        INSERT INTO {table} SELECT id, '[2020-01-01,2020-01-02)', 2 FROM rooms;
        UPDATE rooms SET beds = 1
    """)
    conn.execute("UPDATE rooms SET id = id - 1")
    assert rows(conn, f"SELECT room FROM {table} ORDER BY 1") == [(0,), (1,)]


def test_an_instance_cannot_take_over_the_bookings_of_one_that_is_deleted(db):
    db.execute(f"""
        SELECT resched.add_instance('kestrel', 'cpu=100');
        INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', {DAYS}, 'cpu=1');
        SELECT resched.add_instance('wren', 'cpu=4');
        INSERT INTO resched.bookings (instance, during, exclusive) VALUES ('wren', {DAYS}, true)
    """)
    with refused():
        db.execute("""
            WITH gone AS (DELETE FROM resched.instances WHERE name = 'wren' RETURNING name)
            UPDATE resched.instances SET name = gone.name FROM gone WHERE instances.name = 'kestrel'
        """)


@pytest.mark.parametrize(("beds", "left"), [(-1, 0), (1e-9, 0), (1234567, 1234567)])
def test_an_odd_limit_that_was_there_before_is_still_a_limit(conn, beds, left):
    conn.execute(f"CREATE TABLE rooms (id integer PRIMARY KEY, beds real); INSERT INTO rooms VALUES (1, {beds})")
    guard(conn)
    assert one(conn, f"SELECT resched.remaining('stays', 1, {DAYS})") == left
    with refused():
        conn.execute(f"INSERT INTO stays VALUES (1, {DAYS}, {left + 1})")


@pytest.mark.parametrize("options", ["", ", name => 'beds'", ", timing => 'deferrable'"])
def test_tables_of_one_name_can_share_a_parent(conn, options):
    for schema in ("north", "south"):
        conn.execute(f"CREATE SCHEMA {schema}")
        guard(conn, table=f"{schema}.stays", options=options)
    conn.execute(f"INSERT INTO rooms VALUES (1, 2); INSERT INTO south.stays VALUES (1, {DAYS}, 2)")
    conn.execute("SELECT resched.drop_constraint('north.stays')")
    with refused():
        conn.execute("UPDATE rooms SET beds = 1")


def test_whoever_could_add_a_constraint_can_drop_it(conn):
    conn.execute(f"""
        {estate.ROLES};
        CREATE TABLE rooms (id integer PRIMARY KEY, beds real);
        GRANT ALL ON rooms TO estate_owner;
        GRANT CREATE ON SCHEMA public TO estate_owner;
        SET ROLE estate_owner
    """)
    guard(conn)
    conn.execute("SELECT resched.drop_constraint('stays')")
    assert one(conn, "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'rooms'::regclass AND NOT tgisinternal") == 0
