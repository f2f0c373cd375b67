"""Clients whose statements a test interleaves step by step, from one thread.

A step returns once the statement has ended or waits for a lock, and says which: DONE, WAITS or an SQLSTATE.
"""

import select
import time

from psycopg import pq

from booking import add_instance, at, one

DONE = "done"
WAITS = "waits"
REFUSED = "23P01"

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]

# Only a broken guard makes a test take this long.
PATIENCE_SECONDS = 15

# Where a client can be paused.  Triggers fire in order of name, so these come between resched's own.  No trigger comes
# between the chooser's and the write, but a check does.
STARTED, CHOSEN, PUBLISHED = 1, 2, 3
PAUSES = f"""
    CREATE FUNCTION pause_at(place integer) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_lock_shared(pg_backend_pid(), place);
        RETURN pg_advisory_unlock_shared(pg_backend_pid(), place);
    END $$;
    CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM public.pause_at(TG_ARGV[0]::integer);
        RETURN NEW;
    END $$;
    CREATE TRIGGER test_started BEFORE INSERT OR UPDATE ON resched.bookings EXECUTE FUNCTION pause({STARTED});
    ALTER TABLE resched.bookings ADD CONSTRAINT test_chosen CHECK (pause_at({CHOSEN}));
    CREATE TRIGGER test_published AFTER INSERT OR UPDATE ON resched.bookings
        FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED});
"""

# For a transaction, a row or a pause.  The guard's short locks pass by themselves.
IS_WAITING = """
    SELECT EXISTS (SELECT FROM pg_locks WHERE pid = %s AND NOT granted
                   AND (locktype IN ('transactionid', 'tuple') OR locktype = 'advisory' AND objsubid = 2))
"""


def window(start, end):
    return f"'[{at(start)},{at(end)})'"


def booking(demand, instance="kestrel", during=(10, 12), **columns):
    """The text of an INSERT.  A number is seats."""
    demand = f"seats={demand}" if isinstance(demand, int) else demand
    values = [f"'{instance}'", window(*during), f"'{demand}'", *(f"'{value}'" for value in columns.values())]
    names = ["instance", "during", "demand", *columns]
    return f"INSERT INTO resched.bookings ({', '.join(names)}) VALUES ({', '.join(values)})"


def resize(booking_id, seats):
    return f"UPDATE resched.bookings SET demand = 'seats={seats}' WHERE id = {booking_id}"


def wait_until(condition, patience=PATIENCE_SECONDS):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


class Client:
    def __init__(self, connection, observer):
        self.connection = connection
        self.observer = observer
        self.pid = connection.info.backend_pid
        self.outcome = DONE
        self.running = False
        self.copy_data = ""
        self.pause = None
        connection.execute("SET deadlock_timeout = '20ms'; LOAD 'resched'")

    def send(self, statements, copy_data=""):
        assert not self.running
        self.outcome, self.running, self.copy_data = DONE, True, copy_data
        self.connection.pgconn.send_query(statements.encode())

    def has_ended(self):
        wire = self.connection.pgconn
        if not self.running:
            return True
        wire.flush()
        select.select([wire.socket], [], [], 0.002)
        wire.consume_input()
        while self.running and not wire.is_busy():
            result = wire.get_result()
            if result is None:
                self.running = False
            elif result.status == pq.ExecStatus.COPY_IN:
                wire.put_copy_data(self.copy_data.encode())
                wire.put_copy_end()
            elif result.status == pq.ExecStatus.FATAL_ERROR:
                self.outcome = result.error_field(pq.DiagnosticField.SQLSTATE).decode()
        return not self.running

    def settle(self):
        wait_until(lambda: self.has_ended() or one(self.observer, IS_WAITING, self.pid))
        return WAITS if self.running else self.outcome

    def finish(self):
        wait_until(self.has_ended)
        return self.outcome

    def step(self, statements, copy_data=""):
        self.send(statements, copy_data)
        return self.settle()

    def do(self, *statements):
        """Statements that must succeed without waiting."""
        for statement in statements:
            assert self.step(statement) == DONE, statement

    def begin(self, *statements, level="READ COMMITTED"):
        """The snapshot is taken at once."""
        self.do(f"BEGIN ISOLATION LEVEL {level}; SELECT", *statements)

    def run_until(self, pause, statements):
        self.pause = pause
        self.observer.execute(f"SELECT pg_advisory_lock({self.pid}, {pause})")
        assert self.step(statements) == WAITS

    def release(self):
        self.observer.execute(f"SELECT pg_advisory_unlock({self.pid}, {self.pause})")

    def resume(self):
        self.release()
        return self.settle()


class Race:
    """Two instances of 8 seats, and clients to compete for them."""

    def __init__(self, db, connect):
        self.db = db
        self.connect = connect
        add_instance(db, "kestrel", "seats=8")
        add_instance(db, "osprey", "seats=8")
        db.execute(PAUSES)

    def clients(self, count):
        return [Client(self.connect(), self.db) for _ in range(count)]

    def given(self, *statements):
        for statement in statements:
            self.db.execute(statement)

    def seats(self, instance="kestrel"):
        """The sum over all time, by plain SQL."""
        return one(
            self.db,
            "SELECT coalesce(sum((demand::jsonb ->> 'seats')::integer), 0) FROM resched.bookings"
            " WHERE instance = %s AND state = 'confirmed'",
            instance,
        )

    def advisory_locks(self, client):
        return one(self.db, "SELECT count(*) FROM pg_locks WHERE pid = %s AND locktype = 'advisory'", client.pid)
