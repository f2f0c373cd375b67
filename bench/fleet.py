"""The same instances and bookings in resched's tables and in the baseline's."""

import subprocess
from pathlib import Path

from workloads.session import Connection

from .case import Run, WrongAnswer, timed

# Each booking asks for this.  The baseline counts ram in GiB.
DEMAND = "'cpu=1, ram=1Gi, gpu=1'"
PLAIN_DEMAND = "1, 1, 1"


def hours(start: object, end: object) -> str:
    """A window, from SQL for the hours since a midnight in the future."""
    bounds = (f"timestamptz '2130-01-01' + ({hour}) * interval '1 hour'" for hour in (start, end))
    return f"tstzrange({', '.join(bounds)})"


def add_instances(connection: Connection, count: int, size: int, cards: bool = False) -> None:
    """They are called i1, i2 and so on, and each has room for `size` bookings."""
    connection.execute(Path(__file__).with_name("baseline.sql").read_text())
    connection.execute(f"""
        INSERT INTO plain.instances SELECT 'i' || n, {size}, {size}, {size} FROM generate_series(1, {count}) n;
        INSERT INTO resched.instances (name) SELECT name FROM plain.instances;
        INSERT INTO resched.capacities (instance, amount)
        SELECT name, 'cpu={size}, ram={size}Gi, gpu={size}' FROM plain.instances;
        INSERT INTO resched.devices (instance, kind, ordinal)
        SELECT name, 'gpu', n FROM plain.instances, generate_series(0, {size - 1}) n WHERE {cards}
    """)


def add_bookings(connection: Connection, instances_and_windows: str) -> None:
    connection.execute(f"""
        SELECT setseed(0);
        ALTER TABLE plain.bookings DISABLE TRIGGER guard;
        INSERT INTO plain.bookings (instance, during, cpu, ram, gpu)
        SELECT *, {PLAIN_DEMAND} FROM ({instances_and_windows}) given;
        ALTER TABLE plain.bookings ENABLE TRIGGER guard;
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT instance, during, {DEMAND} FROM plain.bookings ORDER BY id
    """)
    connection.execute("VACUUM ANALYZE")


def our_insert(window: str) -> str:
    return f"INSERT INTO resched.bookings (instance, during, demand) VALUES ('i1', {window}, {DEMAND})"


def plain_insert(window: str) -> str:
    return f"INSERT INTO plain.bookings (instance, during, cpu, ram, gpu) VALUES ('i1', {window}, {PLAIN_DEMAND})"


def repeated(statement: str, times: int) -> Run:
    """Runs it in the server, so that no driver is timed, with n counting from 0.  What it writes is undone."""

    def run(connection: Connection) -> float:
        with connection.transaction(force_rollback=True):
            seconds = timed(connection, f"DO $$ BEGIN FOR n IN 0..{times - 1} LOOP {statement}; END LOOP; END $$")
        if "INSERT" in statement or "book(" in statement:
            connection.execute("VACUUM (INDEX_CLEANUP ON)")
        return seconds

    return run


def require_same(connection: Connection, ours: str, theirs: str) -> None:
    answers = [sorted(connection.execute(query).fetchall()) for query in (ours, theirs)]
    if answers[0] != answers[1] or not answers[0] or None in answers[0][0]:
        raise WrongAnswer(f"the answers differ or are empty: {answers[0][:3]} against {answers[1][:3]}")


def pgbench(connection: Connection, script: str, *options: str) -> float:
    """Gives the transactions a second."""
    command = ["pgbench", "-n", "--random-seed=1", "-Mprepared", "-f-", *options, connection.info.dbname]
    output = subprocess.run(command, input=script, capture_output=True, text=True, check=True).stdout
    return float(output.split("tps = ")[1].split()[0])
