"""Cases on whether a long past slows the present."""

from workloads.session import Connection

from .case import Case, Preparation, Side
from .fleet import DEMAND, add_bookings, add_instances, hours, repeated, require_same

LONG, SHORT = 5_000_000, 50_000
INSTANCES = 100
DAYS_AHEAD = 20
ANY_INSTANCE = f"'i' || 1 + n % {INSTANCES}"
ANY_DAY = hours(f"n / {INSTANCES} % {DAYS_AHEAD} * 24", f"n / {INSTANCES} % {DAYS_AHEAD} * 24 + 24")


def with_past(count: int) -> Preparation:
    """The past ends where the bookings to come begin.  It is written in order, so the indexes grow as in real use."""

    def prepare(connection: Connection) -> None:
        add_instances(connection, INSTANCES, 10)
        connection.execute(f"""
            SET session_replication_role = replica;
            INSERT INTO resched.bookings (instance, during, demand)
            SELECT {ANY_INSTANCE}, {hours(f"-(n / {INSTANCES}) - 3", f"-(n / {INSTANCES})")}, {DEMAND}
            FROM generate_series({count - 1}, 0, -1) n;
            RESET session_replication_role
        """)
        add_bookings(
            connection,
            f"SELECT name, {hours('h * 2.4', 'h * 2.4 + 4')}"
            f" FROM generate_series(0, {DAYS_AHEAD * 10 - 1}) h, plain.instances ORDER BY h",
        )
        require_same(
            connection,
            f"SELECT instance, resched.amount(free, 'cpu') FROM resched.candidates({hours(0, 24)}, 'cpu=1')",
            f"SELECT instance, cpu FROM plain.candidates({hours(0, 24)}, 1, 0, 0)",
        )

    return prepare


LONG_PAST, SHORT_PAST = with_past(LONG), with_past(SHORT)


def with_history(name: str, statement: str, times: int) -> Case:
    run = repeated(statement, times)
    return Case(
        name=f"history_{name}",
        work=f"{times:,} times {name} after {LONG:,} past bookings, against {SHORT:,}",
        resched=Side(LONG_PAST, run),
        baseline=Side(SHORT_PAST, run),
        at_most=1.5,
    )


CASES = [
    with_history(
        "insert",
        f"INSERT INTO resched.bookings (instance, during, demand) VALUES ({ANY_INSTANCE}, {ANY_DAY}, {DEMAND})",
        4_000,
    ),
    with_history("fits", f"PERFORM resched.fits({ANY_INSTANCE}, {ANY_DAY}, {DEMAND})", 10_000),
    with_history("earliest", f"PERFORM resched.earliest({ANY_INSTANCE}, {DEMAND}, '1 hour', {ANY_DAY})", 10_000),
    with_history("candidates", f"PERFORM FROM resched.candidates({ANY_DAY}, {DEMAND})", 500),
]
