"""Cases on writing bookings."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workloads.session import Connection

from .case import Case, Side, timed
from .fleet import DEMAND, add_bookings, add_instances, hours, our_insert, plain_insert, repeated, require_same

CLIENTS = 16
BULK_ROWS = 1_000_000
BULK_OVERLAP = 1_000
COUNTS = "SELECT count(*) FROM resched.bookings", "SELECT count(*) FROM plain.bookings"


def insert_beside(overlapping: int, at_most: float | None, cards: bool = False) -> Case:
    """Each day has so many bookings.  Their sum exceeds the capacity, so that only a sweep can accept one more."""
    days = max(1, 20_000 // overlapping)
    probes = max(2 * days, 40)
    day = hours(f"n % {days} * 24", f"n % {days} * 24 + 24")

    def prepare(connection: Connection) -> None:
        add_instances(connection, 1, overlapping // 2 + probes // days + 3, cards)
        starts = f"SELECT n / {overlapping} * 24 + n % {overlapping} * 7 % {overlapping} * 20.0 / {overlapping}"
        add_bookings(
            connection,
            f"SELECT 'i1', {hours('h', 'h + 1 + random() * 3')}"
            f" FROM ({starts} FROM generate_series(0, {days * overlapping - 1}) n) starts (h)",
        )
        require_same(connection, *COUNTS)

    return Case(
        name=f"insert_{overlapping}{'_gpus' if cards else ''}",
        work=f"{probes:,} single INSERTs, each beside {overlapping:,} bookings{', choosing a card' if cards else ''}",
        prepare=prepare,
        resched=repeated(our_insert(day), probes),
        baseline=repeated(plain_insert(day), probes),
        at_most=at_most,
    )


def unguarded(side: Side) -> Side:
    def run(connection: Connection) -> float:
        connection.execute("ALTER TABLE resched.bookings DISABLE TRIGGER USER")
        seconds = side(connection)
        connection.execute("ALTER TABLE resched.bookings ENABLE TRIGGER USER")
        return seconds

    return run


def crowd(insert: str, transactions: int) -> Side:
    """Gives the seconds that 1,000 transactions take, each of which stays open for 5 ms."""
    script = f"\\set hour random(1, 1000)\nBEGIN;\n{insert};\n\\sleep 5 ms\nCOMMIT;\n"

    def side(connection: Connection) -> float:
        command = ["pgbench", "-n", f"-c{CLIENTS}", f"-t{transactions}", "--random-seed=1", "-Mprepared", "-f-"]
        output = subprocess.run(
            [*command, connection.info.dbname], input=script, capture_output=True, text=True, check=True
        ).stdout
        connection.execute("TRUNCATE resched.bookings, plain.bookings")
        return 1000 / float(output.split("tps = ")[1].split()[0])

    return side


@contextmanager
def reporting_memory(connection: Connection, label: str) -> Iterator[None]:
    """Prints the most private memory that the server process gained."""
    status = Path(f"/proc/{connection.info.backend_pid}/status")
    samples: list[int] = []
    done = threading.Event()

    def sample() -> None:
        while not done.is_set():
            samples.append(int(status.read_text().split("RssAnon:")[1].split()[0]))
            time.sleep(0.02)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    print(f"  {label}: {(max(samples) - samples[0]) / 1024:.0f} MB", flush=True)


def bulk(count: int, label: str) -> Side:
    def side(connection: Connection) -> float:
        with reporting_memory(connection, f"memory, {label}"):
            seconds = timed(
                connection,
                f"INSERT INTO resched.bookings (instance, during, demand)"
                f" SELECT 'i1', {hours('n / 60.0', f'(n + {BULK_OVERLAP}) / 60.0')}, {DEMAND}"
                f" FROM generate_series(1, {count}) n",
            )
        connection.execute("TRUNCATE resched.bookings")
        return seconds

    return side


def bulk_case(name: str, count: int) -> Case:
    return Case(
        name=name,
        work=f"INSERT ... SELECT of {count:,} bookings, {BULK_OVERLAP:,} at any instant, against unguarded",
        prepare=lambda connection: add_instances(connection, 1, BULK_OVERLAP + 1),
        resched=bulk(count, "guarded"),
        baseline=unguarded(bulk(count, "unguarded")),
        at_most=2,
    )


ANY_HOUR = hours(":hour::integer", ":hour::integer + 1")

CASES = [
    Case(
        name="crowd",
        work=f"1,000 transactions of 5 ms from {CLIENTS} clients on one instance",
        prepare=lambda connection: add_instances(connection, 1, 1000),
        resched=crowd(our_insert(ANY_HOUR), 300),
        baseline=crowd(plain_insert(ANY_HOUR), 20),
        at_most=1 / 10,
    ),
    Case(
        name="crowd_unguarded",
        work="the same, against unguarded",
        prepare=lambda connection: add_instances(connection, 1, 1000),
        resched=crowd(our_insert(ANY_HOUR), 300),
        baseline=unguarded(crowd(our_insert(ANY_HOUR), 300)),
        at_most=1 / 0.8,
    ),
    insert_beside(10, 1 / 1.5),
    insert_beside(100, 1 / 4),
    insert_beside(1_000, 1 / 4),
    insert_beside(10_000, 1 / 4),
    insert_beside(10, None, cards=True),
    bulk_case("bulk_tenth", BULK_ROWS // 10),
    bulk_case("bulk", BULK_ROWS),
]
