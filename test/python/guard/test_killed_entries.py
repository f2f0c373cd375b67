"""A GiST scan that is repeated after its page has split kills no entry of a live row.

Left alone, that of PostgreSQL 14.23, 16.14, 17.10 and 18.6 does.
"""

import pytest

from booking import one, refused
from racing import DONE

ROWS = 151
STAYS = f"""
    CREATE TABLE stays (room integer, nights daterange) WITH (autovacuum_enabled = off);
    SELECT resched.add_constraint('stays', 'room', 'nights', capacity => {ROWS})
"""
USERS_INDEX_ALONE = "DROP INDEX stays_room_capacity_idx; CREATE INDEX ON stays USING gist (room, nights)"
AS_A_VIEW = f"""
    SELECT resched.drop_constraint('stays');
    CREATE INDEX ON stays USING gist (room, nights);
    CREATE VIEW staying AS TABLE stays;
    SELECT resched.add_constraint('staying', 'room', 'nights', capacity => {ROWS})
"""
BY_INDEX = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_material = off; SET enable_memoize = off"


def add(conn, rows):
    conn.execute(
        f"INSERT INTO stays SELECT 1, daterange(date '2130-01-01' + n, NULL) FROM generate_series(1, {rows}) n"
    )


def index_pages(conn):
    return one(conn, "SELECT pg_indexes_size('stays') / current_setting('block_size')::int")


def leave_a_page_of_dead_entries(conn):
    add(conn, ROWS)
    conn.execute("DELETE FROM stays WHERE lower(nights) > '2130-01-02'")


def fill_and_split(conn):
    assert index_pages(conn) == 1
    add(conn, ROWS - 1)
    assert index_pages(conn) > 1


def assert_full(conn):
    conn.execute(BY_INDEX)
    assert one(conn, "SELECT resched.remaining(relation, 1, '[2140-01-01,2140-01-02)') FROM resched.constraints") == 0
    with refused():
        add(conn, 1)


@pytest.mark.parametrize(
    ("given", "first"),
    [
        pytest.param("SELECT", "", id="our index, read alone"),
        pytest.param("SELECT", "SET enable_indexonlyscan = off", id="with the table"),
        pytest.param(USERS_INDEX_ALONE, "", id="a user's index"),
        pytest.param(AS_A_VIEW, "", id="a user's index beneath a view"),
    ],
)
def test_the_rescan_of_a_session_that_has_not_called_resched_loses_no_row(conn, connect, given, first):
    conn.execute(f"{STAYS}; {given}")
    leave_a_page_of_dead_entries(conn)
    reader = connect()
    reader.execute(f"{BY_INDEX}; {first}")
    with reader.transaction():
        reader.execute("""
            DECLARE twice CURSOR FOR
            SELECT (SELECT count(*) FROM stays WHERE room = least(1, n)) FROM generate_series(1, 2) n;
            FETCH twice
        """)
        fill_and_split(conn)
        reader.execute("FETCH twice")
    assert_full(conn)


def test_nor_does_one_in_the_plan_of_a_view(conn, race):
    conn.execute(STAYS)
    conn.execute("""
        CREATE FUNCTION passes_gate(n integer) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(pg_backend_pid(), n); RETURN true; END';
        CREATE TABLE maids (id integer, room integer);
        INSERT INTO maids VALUES (1, 1), (2, 1);
        ANALYZE maids;
        CREATE VIEW work AS SELECT id, nights FROM maids JOIN stays USING (room) WHERE passes_gate(id);
        SELECT resched.add_constraint('work', 'id', 'nights', capacity => 1000, validate => false);
        SET session_replication_role = replica
    """)
    leave_a_page_of_dead_entries(conn)
    (reader,) = race.clients(1)
    reader.do(BY_INDEX, "SET enable_hashjoin = off; SET enable_mergejoin = off")
    reader.run_until(2, "SELECT resched.violations('work')")
    fill_and_split(conn)
    assert reader.resume() == DONE
    conn.execute("RESET session_replication_role; SELECT resched.drop_constraint('work')")
    assert_full(conn)
