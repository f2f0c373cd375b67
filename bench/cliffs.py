"""Cases whose cost could grow faster than their work.  They count the server process's CPU time."""

import math
from collections.abc import Callable
from pathlib import Path

import psycopg

from workloads.session import Connection

from .case import Case, Preparation, Run, Side, WrongAnswer, with_growth
from .fleet import hours

ALL_TIME = "'[2130-01-01,)'"
FIRST_DAYS = "'[2130-01-01,2130-01-05)'"
NEW_NIGHT = "daterange(date '2130-01-01' + n, date '2130-01-02' + n)"
LAPSED = "'booked', '2000-01-01Z'"

STAYS = """
    CREATE TABLE stays (id serial, room integer, nights daterange, status text DEFAULT 'booked', lapses timestamptz)
    WITH (autovacuum_enabled = off)
"""


def cpu_timed(connection: Connection, statement: str) -> float:
    def seconds() -> float:
        return int(Path(f"/proc/{connection.info.backend_pid}/schedstat").read_text().split()[0]) / 1e9

    before = seconds()
    connection.execute(statement)
    return seconds() - before


def loop(times: int, statements: str) -> str:
    return f"DO $do$ BEGIN FOR n IN 1..{times} LOOP {statements}; END LOOP; END $do$"


def running(script: str) -> Preparation:
    def prepare(connection: Connection) -> None:
        connection.execute(script)
        connection.execute("VACUUM ANALYZE")

    return prepare


def undone(statement: str, after: str = "") -> Run:
    """Only the statement counts, and not what is run before it.  Both are rolled back."""

    def run(connection: Connection) -> float:
        with connection.transaction(force_rollback=True):
            connection.execute(after)
            return cpu_timed(connection, statement)

    return run


def no_more(connection: Connection) -> None:
    """For a side that makes its tables in each run, so that no run meets the dead rows of another."""


def anew(script: str, statement: str) -> Side:
    return Side(no_more, undone(statement, after=script))


def guard_stays(capacity: int) -> str:
    return f"""{STAYS};
        SELECT resched.add_constraint('stays', 'room', 'nights', capacity => {capacity},
                                      predicate => $$status <> 'cancelled'$$, expires => 'lapses')
    """


def citext_keys(size: int) -> Case:
    def side(key_type: str) -> Side:
        script = f"""
            CREATE EXTENSION citext;
            CREATE TABLE stays (room {key_type}, nights daterange);
            SELECT resched.add_constraint('stays', 'room', 'nights', capacity => 1)
        """
        return anew(script, f"INSERT INTO stays SELECT 'room ' || n, {FIRST_DAYS} FROM generate_series(1, {size}) n")

    work = f"INSERT ... SELECT of {size:,} rows with as many citext keys, against text"
    return Case("citext_keys", work, side("citext"), side("text"), at_most=None)


def second_table(size: int) -> Case:
    def side(guards_cleanings: bool) -> Side:
        script = f"""{guard_stays(size)};
            CREATE TABLE cleanings (stay integer, nights daterange);
            SELECT resched.add_constraint('cleanings', 'stay', 'nights', capacity => 1) WHERE {guards_cleanings};
            CREATE FUNCTION clean() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO cleanings VALUES (NEW.id, NEW.nights); RETURN NULL; END $$;
            CREATE TRIGGER clean AFTER INSERT ON stays FOR EACH ROW EXECUTE FUNCTION clean()
        """
        return anew(script, f"INSERT INTO stays (room, nights) SELECT 1, {FIRST_DAYS} FROM generate_series(1, {size})")

    work = f"{size:,} rows of one key, whose trigger writes a second guarded table, against an unguarded one"
    return Case("second_table", work, side(True), side(False), at_most=None)


def beside_idle_rows(name: str, status_and_lapse: str, nights: str, capacity: int) -> Callable[[int], Case]:
    def make(size: int) -> Case:
        inserts = loop(size // 50, f"INSERT INTO stays (room, nights) VALUES (1, {nights})")

        def side(idle: int) -> Side:
            rows = f"SELECT 1, {ALL_TIME}, {status_and_lapse} FROM generate_series(1, {idle})"
            setup = f"{guard_stays(capacity)}; INSERT INTO stays (room, nights, status, lapses) {rows}"
            return Side(running(setup), undone(inserts))

        work = f"{size // 50:,} single INSERTs beside {size:,} {name} rows, against none"
        return Case(f"{name}_rows", work, side(size), side(0), at_most=None)

    return make


def refused_rows(size: int) -> Case:
    insert = f"INSERT INTO stays (room, nights) VALUES (1, {FIRST_DAYS})"
    refusals = loop(size, f"BEGIN {insert}; ASSERT false; EXCEPTION WHEN exclusion_violation THEN END")
    excluding = f"{STAYS}; ALTER TABLE stays ADD EXCLUDE USING gist (room WITH =, nights WITH &&)"
    return Case(
        name="refused_rows",
        work=f"{size:,} refused INSERTs on one key with no vacuum, against an EXCLUDE constraint",
        resched=anew(f"{guard_stays(1)}; {insert}", refusals),
        baseline=anew(f"{excluding}; {insert}", refusals),
        at_most=None,
    )


def row_versions(size: int) -> Case:
    def beside(write: str) -> Run:
        def run(connection: Connection) -> float:
            connection.execute(f"TRUNCATE stays; INSERT INTO stays (room, nights) VALUES (1, {ALL_TIME})")
            with psycopg.connect(dbname=connection.info.dbname) as writer:
                writer.execute(write)
                return undone(loop(10, f"INSERT INTO stays (room, nights) VALUES (1, {ALL_TIME})"))(connection)

        return run

    shorten = f"""DO $$ DECLARE place tid := (SELECT ctid FROM stays); BEGIN
        SET LOCAL enable_seqscan = off;
        FOR n IN 1..{size} LOOP
            UPDATE stays SET nights = daterange('2130-01-01', date '2230-01-01' - n) WHERE ctid = place
            RETURNING ctid INTO STRICT place;
        END LOOP;
    END $$"""
    others = f"""INSERT INTO stays (room, nights)
                 SELECT 1, daterange('2130-01-01', date '2230-01-01' - n) FROM generate_series(1, {size}) n"""
    prepare = running(guard_stays(2 * size))
    work = f"10 INSERTs beside {size:,} uncommitted versions of one row, against as many rows"
    return Case("row_versions", work, Side(prepare, beside(shorten)), Side(prepare, beside(others)), at_most=None)


def many_books(size: int) -> Case:
    def side(statement: str) -> Side:
        return anew("TRUNCATE resched.bookings; SELECT resched.add_instance('i1', 'cpu=8')", loop(size, statement))

    window = hours("n / 8", "n / 8 + 1")
    return Case(
        name="many_books",
        work=f"{size:,} calls of book in one transaction, against INSERTs",
        resched=side(f"PERFORM resched.book({window}, 'cpu=1')"),
        baseline=side(f"INSERT INTO resched.bookings (instance, during, demand) VALUES ('i1', {window}, 'cpu=1')"),
        at_most=None,
    )


def many_partitions(size: int) -> Case:
    table = "CREATE TABLE stays (room integer, arrives date, leaves date, status text) PARTITION BY LIST (room)"
    guard = """SELECT resched.add_constraint('stays', 'room', 'arrives, leaves', capacity => 5,
                                             predicate => $$status <> 'cancelled'$$)"""
    index = "CREATE INDEX ON stays USING gist (room, daterange(arrives, leaves))"
    steps = loop(
        size,
        """EXECUTE format('CREATE TABLE stays_%s PARTITION OF stays FOR VALUES IN (%1$s)', n);
           INSERT INTO stays VALUES (n, '2130-01-01', '2130-01-02', 'booked')""",
    )
    work = f"{size:,} partitions, each created and written in one transaction, against unguarded"
    return Case("many_partitions", work, anew(f"{table}; {guard}", steps), anew(f"{table}; {index}", steps), None)


def renumber_keys(size: int) -> Case:
    tables = f"""
        CREATE TABLE rooms AS SELECT generate_series(1, {size}) AS id, 2 AS beds;
        CREATE TABLE stays AS SELECT id AS room, daterange {FIRST_DAYS} AS nights FROM rooms;
        ALTER TABLE rooms ADD PRIMARY KEY (id);
        ALTER TABLE stays ADD FOREIGN KEY (room) REFERENCES rooms ON UPDATE CASCADE;
        CREATE INDEX ON stays (room);
        ANALYZE rooms, stays
    """
    guard = "SELECT resched.add_constraint('stays', 'room', 'nights', capacity_column => 'rooms.beds')"
    update = f"UPDATE rooms SET id = id + {size}"
    work = f"one UPDATE of {size:,} keys that cascades, against unguarded"
    return Case("renumber_keys", work, anew(f"{tables}; {guard}", update), anew(tables, update), at_most=None)


def deferred_renames(size: int) -> Case:
    """The renames are timed apart, since the server's own unique check reads all versions of a row for each."""
    script = f"""
        TRUNCATE resched.instances CASCADE;
        SELECT resched.add_instance('i0', 'cpu=8');
        INSERT INTO resched.bookings (instance, during, demand) VALUES ('i0', {FIRST_DAYS}, 'cpu=1');
        SET CONSTRAINTS ALL DEFERRED
    """
    renames = loop(size, "UPDATE resched.instances SET name = 'i' || n WHERE name = 'i' || n - 1")
    return Case(
        name="deferred_renames",
        work=f"the deferred checks of {size:,} renames of one instance, against the renames",
        resched=anew(f"{script}; {renames}", "SET CONSTRAINTS ALL IMMEDIATE"),
        baseline=anew(script, renames),
        at_most=None,
    )


def quota_rows(size: int) -> Case:
    script = f"""
        TRUNCATE resched.bookings, resched.quotas;
        SELECT resched.add_instance('i1', 'gpu=8');
        INSERT INTO resched.bookings (instance, during, demand, owner)
        SELECT 'i1', {hours("n", "n + 1")}, 'gpu=1', 'lab' FROM generate_series(1, {size}) n
    """
    insert = f"""
        INSERT INTO resched.quotas (owner, during, amount, hours)
        SELECT 'lab', {hours("n", "n + 1")}, 'gpu=2', 'gpu=2' FROM generate_series(1, {size}) n
    """
    return Case(
        name="quota_rows",
        work=f"INSERT ... SELECT of {size:,} hourly quotas of one owner, over as many bookings, against unguarded",
        resched=anew(script, insert),
        baseline=anew(f"{script}; ALTER TABLE resched.quotas DISABLE TRIGGER USER", insert),
        at_most=None,
    )


def conflicts_among(name: str, work: str, bookings: int, overlap: int) -> Case:
    """Each booking starts two hours after the one before, and overlaps so many of those that follow, and itself."""
    prepare = running(f"""
        SELECT resched.add_instance('i1', 'seats={overlap}');
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'i1', {hours("2 * n", f"2 * (n + {overlap}) - 1")}, 'seats=1' FROM generate_series(1, {bookings}) n
    """)
    conflicts = f"resched.conflicts('i1', {ALL_TIME}, 'seats={overlap}')"

    def prepare_and_check(connection: Connection) -> None:
        prepare(connection)
        query = f"SELECT bool_and(cardinality(bookings) = used), count(*) >= {bookings} FROM {conflicts}"
        if connection.execute(query).fetchall() != [(True, True)]:
            raise WrongAnswer("the conflicts do not name the bookings that hold them")

    return Case(
        name=name,
        work=f"{work}, against timeline",
        resched=Side(prepare_and_check, undone(f"SELECT count(*) FROM {conflicts}")),
        baseline=Side(prepare_and_check, undone(f"SELECT count(*) FROM resched.timeline('i1', {ALL_TIME})")),
        at_most=None,
    )


def conflicts_apart(size: int) -> Case:
    return conflicts_among("conflicts_apart", f"conflicts with {size:,} bookings, one after another", size, 1)


def conflicts_staggered(size: int) -> Case:
    """Every stretch lists all that hold it, so the size is that of the answer."""
    bookings = math.isqrt(size // 2)
    work = f"conflicts with {bookings:,} staggered bookings that all overlap, which lists {size:,} ids"
    return conflicts_among("conflicts_staggered", work, bookings, bookings)


CASES = [
    with_growth(citext_keys, 50_000),
    with_growth(second_table, 20_000),
    with_growth(beside_idle_rows("cancelled", "'cancelled', NULL", NEW_NIGHT, 1), 100_000),
    with_growth(beside_idle_rows("lapsed", LAPSED, FIRST_DAYS, 1_000_000), 100_000),
    with_growth(beside_idle_rows("long_lapsed", LAPSED, NEW_NIGHT, 1), 20_000),
    with_growth(refused_rows, 10_000),
    with_growth(row_versions, 20_000),
    with_growth(many_books, 5_000),
    with_growth(many_partitions, 400),
    with_growth(renumber_keys, 10_000),
    with_growth(deferred_renames, 1_000),
    with_growth(quota_rows, 10_000),
    with_growth(conflicts_apart, 100_000),
    with_growth(conflicts_staggered, 20_000_000),
]
