"""Cases on writing bookings."""

import time
from dataclasses import replace

from workloads.session import Connection

from .case import Case, Run, Side, WrongAnswer, timed, with_growth
from .fleet import DEMAND, add_bookings, add_instances, hours, our_insert, pgbench, plain_insert, repeated, require_same

CLIENTS = 16
BULK_ROWS = 1_000_000
BULK_OVERLAP = 1_000
COUNTS = "SELECT count(*) FROM resched.bookings", "SELECT count(*) FROM plain.bookings"
ANY_HOUR = hours(":hour::integer", ":hour::integer + 1")


def insert_beside(overlapping: int, at_most: float | None = None, cards: bool = False) -> Case:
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
        resched=Side(prepare, repeated(our_insert(day), probes)),
        baseline=Side(prepare, repeated(plain_insert(day), probes)),
        at_most=at_most,
    )


def unguarded(side: Side) -> Side:
    def run(connection: Connection) -> float:
        connection.execute("ALTER TABLE resched.bookings DISABLE TRIGGER USER")
        seconds = side.run(connection)
        connection.execute("ALTER TABLE resched.bookings ENABLE TRIGGER USER")
        return seconds

    return replace(side, run=run)


def add_roomy_instance(connection: Connection) -> None:
    add_instances(connection, 1, BULK_OVERLAP + 1)


def add_instance_with_cards(connection: Connection) -> None:
    add_instances(connection, 1, 24, cards=True)


def crowd(insert: str, transactions: int) -> Run:
    """Gives the seconds that 1,000 transactions take, each of which stays open for 5 ms."""
    script = f"\\set hour random(1, 1000)\nBEGIN;\n{insert};\n\\sleep 5 ms\nCOMMIT;\n"

    def run(connection: Connection) -> float:
        rate = pgbench(connection, script, f"-c{CLIENTS}", f"-t{transactions}")
        connection.execute("TRUNCATE resched.bookings, plain.bookings")
        return 1000 / rate

    return run


def bulk_rows(count: int) -> str:
    window = hours("n / 60.0", f"(n + {BULK_OVERLAP}) / 60.0")
    return f"SELECT 'i1', {window}, {DEMAND} FROM generate_series(1, {count}) n"


def insert_rows(connection: Connection, count: int) -> float:
    return timed(connection, f"INSERT INTO resched.bookings (instance, during, demand) {bulk_rows(count)}")


def copy_rows(connection: Connection, count: int) -> float:
    with connection.cursor().copy(f"COPY ({bulk_rows(count)}) TO STDOUT") as source:
        text = b"".join(source)
    started = time.perf_counter()
    with connection.cursor().copy("COPY resched.bookings (instance, during, demand) FROM STDIN") as target:
        target.write(text)
    return time.perf_counter() - started


def bulk(count: int, by_copy: bool) -> Case:
    def run(connection: Connection) -> float:
        seconds = (copy_rows if by_copy else insert_rows)(connection, count)
        if connection.execute(COUNTS[0]).fetchall() != [(count,)]:
            raise WrongAnswer(f"the table does not have the {count:,} rows")
        connection.execute("TRUNCATE resched.bookings")
        return seconds

    return Case(
        name="bulk_copy" if by_copy else "bulk_insert",
        work=f"{'COPY' if by_copy else 'INSERT ... SELECT'} of {count:,} bookings, {BULK_OVERLAP:,} at any instant,"
        " against unguarded",
        resched=Side(add_roomy_instance, run),
        baseline=unguarded(Side(add_roomy_instance, run)),
        at_most=2,
        most_added_megabytes=100,
    )


OUR_CROWD = Side(add_roomy_instance, crowd(our_insert(ANY_HOUR), 300))

CASES = [
    Case(
        name="crowd",
        work=f"1,000 transactions of 5 ms from {CLIENTS} clients on one instance",
        resched=OUR_CROWD,
        baseline=Side(add_roomy_instance, crowd(plain_insert(ANY_HOUR), 20)),
        at_most=1 / 10,
    ),
    Case(
        name="crowd_unguarded",
        work="the same, against unguarded",
        resched=OUR_CROWD,
        baseline=unguarded(OUR_CROWD),
        at_most=1 / 0.8,
    ),
    Case(
        name="crowd_gpus",
        work="the same against the baseline, choosing among 24 cards",
        resched=replace(OUR_CROWD, prepare=add_instance_with_cards),
        baseline=Side(add_instance_with_cards, crowd(plain_insert(ANY_HOUR), 20)),
        at_most=None,
    ),
    insert_beside(10, 1 / 1.5),
    insert_beside(10, cards=True),
    insert_beside(100, 1 / 4),
    insert_beside(100, cards=True),
    insert_beside(1_000, 1 / 4),
    with_growth(lambda size: insert_beside(size, 1 / 4), 10_000),
    with_growth(lambda size: bulk(size, by_copy=False), BULK_ROWS),
    with_growth(lambda size: bulk(size, by_copy=True), BULK_ROWS),
]
