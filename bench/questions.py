"""Cases on the questions, the reports and placement."""

import json

from workloads.session import Connection

from .case import Case
from .fleet import DEMAND, PLAIN_DEMAND, add_bookings, add_instances, hours, repeated, require_same

FUTURE_BOOKINGS = 50_000
INSTANCES = 5_000
YEAR = hours(0, 365 * 24)
AFTERNOON = hours(12, 18)


def earliest(name: str, size: int, times: int, at_most: float) -> Case:
    """Ten bookings overlap throughout, so an instance of ten is full until they end."""
    within = hours(10, "NULL")
    ours = f"resched.earliest('i1', {DEMAND}, '1 hour', {within})"
    theirs = f"plain.earliest('i1', {PLAIN_DEMAND}, '1 hour', {within})"

    def prepare(connection: Connection) -> None:
        add_instances(connection, 1, size)
        add_bookings(connection, f"SELECT 'i1', {hours('n', 'n + 10')} FROM generate_series(1, {FUTURE_BOOKINGS}) n")
        require_same(connection, f"SELECT {ours}", f"SELECT {theirs}")

    return Case(
        name=f"earliest_{name}",
        work=f"earliest among {FUTURE_BOOKINGS:,} bookings, with the opening at the {name}",
        prepare=prepare,
        resched=repeated(f"PERFORM {ours}", times),
        baseline=repeated(f"PERFORM {theirs}", times),
        at_most=at_most,
    )


def over_the_fleet(function: str, at_most: float | None, cards: bool = False) -> Case:
    def prepare(connection: Connection) -> None:
        add_instances(connection, INSTANCES, 10, cards)
        add_bookings(
            connection,
            f"SELECT name, {hours('h', 'h + 4')}"
            " FROM (SELECT name, 9 + random() * 8 FROM plain.instances, generate_series(1, 10)) starts (name, h)",
        )
        require_same(
            connection,
            f"SELECT instance, resched.amount(free, 'cpu') FROM resched.candidates({AFTERNOON}, 'cpu=1')",
            f"SELECT instance, cpu FROM plain.candidates({AFTERNOON}, 1, 0, 0)",
        )

    return Case(
        name=f"{function}{'_gpus' if cards else ''}",
        work=f"{function} over {INSTANCES:,} instances with 10 bookings{' and 10 cards' if cards else ''} each",
        prepare=prepare,
        resched=repeated(f"PERFORM FROM resched.{function}({AFTERNOON}, {DEMAND})", 5),
        baseline=repeated(f"PERFORM FROM plain.{function}({AFTERNOON}, {PLAIN_DEMAND})", 5),
        at_most=at_most,
    )


def fill_year(connection: Connection) -> None:
    add_instances(connection, 1, 100)
    add_bookings(
        connection,
        f"SELECT 'i1', {hours('h', 'h + 0.5 + random() * 3')}"
        f" FROM (SELECT random() * 365 * 24 FROM generate_series(1, {FUTURE_BOOKINGS})) starts (h) ORDER BY h",
    )
    require_same(
        connection,
        f"SELECT during, resched.amount(used, 'cpu') FROM resched.timeline('i1', {YEAR})"
        " WHERE resched.amount(used, 'cpu') > 0",
        f"SELECT during, cpu FROM plain.timeline('i1', {YEAR}) WHERE cpu > 0",
    )
    require_same(
        connection,
        f"SELECT lower(during), round(used_hours, 2), peak FROM resched.utilization({YEAR}, '1 day')"
        " WHERE dimension = 'cpu'",
        f"SELECT day, round(cpu_hours, 2), cpu FROM plain.utilization('i1', {YEAR})",
    )


def plan_cpus(cores: int) -> str:
    host = json.dumps({"capacity": {str(core): 100 for core in range(cores)}})
    return f"PERFORM FROM resched.plan_cpus('{host}', 1.5 + 0 * n)"


CASES = [
    earliest("start", 11, 3, 1 / 50),
    earliest("end", 10, 3, 1 / 4),
    over_the_fleet("candidates", 1 / 5),
    over_the_fleet("book", 1 / 5),
    over_the_fleet("book", None, cards=True),
    Case(
        name="timeline",
        work=f"a year's timeline of {FUTURE_BOOKINGS:,} bookings",
        prepare=fill_year,
        resched=repeated(f"PERFORM FROM resched.timeline('i1', {YEAR})", 2),
        baseline=repeated(f"PERFORM count(t.*) FROM plain.timeline('i1', {YEAR}) t", 2),
        at_most=1 / 4,
    ),
    Case(
        name="utilization",
        work="that year's utilization by day",
        prepare=fill_year,
        resched=repeated(f"PERFORM FROM resched.utilization({YEAR}, '1 day')", 2),
        baseline=repeated(f"PERFORM count(u.*) FROM plain.utilization('i1', {YEAR}) u", 2),
        at_most=1 / 4,
    ),
    Case(
        name="plan_cpus",
        work="plan_cpus on 1,024 cores, against 256",
        prepare=lambda connection: None,
        resched=repeated(plan_cpus(1024), 200),
        baseline=repeated(plan_cpus(256), 200),
        at_most=6,
    ),
]
