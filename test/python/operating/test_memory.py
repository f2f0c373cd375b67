"""A statement needs the memory of one search of the fleet, or of one row, and not of them all."""

import os
import re
from pathlib import Path

import pytest

from booking import one

pytestmark = [
    pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="memory is read from /proc"),
    pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="ASan holds on to what is freed"),
]

DAY = "'[2130-01-01Z,2130-01-02Z)'"
NEXT_DAYS = "tstzrange('2130-01-01Z', timestamptz '2130-01-02Z' + n * interval '1 day')"
TIMES = 60
NUMBERS = f"generate_series(1, {TIMES}) n"
MOST_MEGABYTES = 100

# Each gives a row for each search.
STATEMENTS = {
    "book": f"SELECT FROM {NUMBERS}, resched.book({NEXT_DAYS}, 'cpu=1')",
    "replicas": f"SELECT FROM resched.book({DAY}, 'cpu=1', replicas => {TIMES})",
    "series": f"SELECT FROM resched.book_series({DAY}, 'FREQ=DAILY;COUNT={TIMES}', 'UTC', 'cpu=1')",
    "refusals": f"SELECT FROM {NUMBERS}, resched.try_book({NEXT_DAYS}, 'cpu=1000')",
    "candidates": f"SELECT EXISTS (SELECT FROM resched.candidates({NEXT_DAYS}, 'cpu=1')) FROM {NUMBERS}",
    "why_not": f"SELECT EXISTS (SELECT FROM resched.why_not({NEXT_DAYS}, 'cpu=1000')) FROM {NUMBERS}",
    "relocate": f"SELECT FROM resched.relocate('closed', {DAY}, apply => true) WHERE moved",
}


@pytest.fixture(scope="module")
def fleet(module_db):
    module_db.execute(f"""
        SELECT resched.add_instance('i' || n, 'cpu=100') FROM generate_series(1, 200) n;
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT name, '[2130-01-01Z,)', 'cpu=1' FROM resched.instances;
        SELECT resched.add_instance('closed', 'cpu=100');
        INSERT INTO resched.bookings (instance, during, demand) SELECT 'closed', {DAY}, 'cpu=1' FROM {NUMBERS};
        SELECT resched.block('closed', {DAY}, force => true);
    """)
    return module_db


def address_space_megabytes(conn):
    """At its greatest.  Unlike resident memory, it counts blocks that are hardly touched, as strict overcommit does."""
    return int(re.search(r"VmPeak:\s*(\d+)", Path(f"/proc/{conn.info.backend_pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("name", STATEMENTS)
def test_each_search_gives_its_memory_back(fleet, connect, name):
    session = connect(dbname=fleet.info.dbname, options="-c jit=off")
    session.execute(f"SELECT resched.fits('closed', {DAY}, 'cpu=1')")
    before = address_space_megabytes(session)
    with session.transaction(force_rollback=True):
        assert session.execute(STATEMENTS[name]).rowcount == TIMES
    assert address_space_megabytes(session) - before < MOST_MEGABYTES


@pytest.mark.parametrize(
    "rows",
    [
        "resched.remaining_timeline('stays', 1, '[2130-01-01Z,2130-04-01Z)', '1 minute')",
        "resched.violations('stays')",
    ],
)
def test_each_row_gives_its_memory_back(conn, connect, rows):
    conn.execute("""
        CREATE TABLE stays AS
        SELECT 1 AS room, tstzrange(t, t + '1 second') AS during
        FROM generate_series(timestamptz '2130-01-01Z', '2130-02-15Z', '1 minute') t;
        SELECT resched.add_constraint('stays', 'room', 'during', capacity => 0, validate => false)
    """)
    session = connect(options="-c jit=off")
    before = address_space_megabytes(session)
    assert one(session, f"SELECT count(*) FROM {rows}") > 60_000
    assert address_space_megabytes(session) - before < MOST_MEGABYTES


def test_each_conflict_gives_its_memory_back(db, connect):
    db.execute("""
        SELECT resched.add_instance('hall', 'seats=4000');
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'hall', tstzrange(timestamptz '2130-01-01Z' + n * interval '1 second', NULL), 'seats=1'
        FROM generate_series(1, 4000) n
    """)
    session = connect(options="-c jit=off")
    before = address_space_megabytes(session)
    assert one(session, f"SELECT count(*) FROM resched.conflicts('hall', {DAY}, 'seats=4000')") == 4000
    assert address_space_megabytes(session) - before < MOST_MEGABYTES


@pytest.mark.parametrize(("sort", "share"), [("", "0.000001"), ("gpu=fullest", "0.00002")])
def test_each_copy_that_is_counted_gives_its_memory_back(db, connect, sort, share):
    db.execute("SELECT resched.add_instance('wren', 'gpu=8', 'roost', gpu_memory => '80Gi')")
    session = connect(options=f"-c jit=off -c resched.gpu_sort={sort}")
    copies = round(8 / float(share))
    before = address_space_megabytes(session)
    assert one(session, f"SELECT resched.replica_capacity('wren', {DAY}, 'gpu={share}')") == copies
    picked = f"SELECT replicas FROM resched.pick_clusters('gpu', {copies}, 'aggregated', {DAY}, 'gpu={share}')"
    assert one(session, picked) == copies
    assert address_space_megabytes(session) - before < MOST_MEGABYTES


def kilobytes_in_contexts(conn):
    return one(conn, "SELECT sum(total_bytes) FROM pg_backend_memory_contexts") / 1024


def test_a_transaction_keeps_nothing_for_each_book(db):
    books = f"SELECT FROM generate_series(1, 200) n, resched.book({NEXT_DAYS}, 'cpu=1')"
    db.execute("SELECT resched.add_instance('hall', 'cpu=400')")
    with db.transaction():
        db.execute(books)
        before = kilobytes_in_contexts(db)
        db.execute(books)
        assert kilobytes_in_contexts(db) - before < 400


def test_a_new_partition_does_not_describe_the_others_again(conn):
    conn.execute("""
        CREATE TABLE stays (room integer, during tstzrange) PARTITION BY LIST (room);
        SELECT resched.add_constraint('stays', 'room', 'during', capacity => 1)
    """)
    with conn.transaction():
        for room in range(30):
            conn.execute(f"CREATE TABLE stays_{room} PARTITION OF stays FOR VALUES IN ({room})")
            conn.execute(f"INSERT INTO stays VALUES ({room}, {DAY})")
        assert 30 <= one(conn, "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'resched partition'") < 90
