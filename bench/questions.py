"""Cases on the questions, the reports and placement."""

import json
from functools import cache, partial

from workloads.session import Connection

from .case import Case, Preparation, Side, with_growth
from .fleet import DEMAND, PLAIN_DEMAND, add_bookings, add_instances, hours, repeated, require_same

BOOKINGS = 50_000
INSTANCES = 5_000
YEAR = hours(0, 365 * 24)
AFTERNOON = hours(12, 18)


def earliest(bookings: int, at_start: bool, cards: bool = False) -> Case:
    """Ten bookings overlap throughout, so an instance of ten is full until they end."""
    place, size, at_most = ("start", 11, 1 / 50) if at_start else ("end", 10, 1 / 4)
    within = hours(10, "NULL")
    ours = f"resched.earliest('i1', {DEMAND}, '1 hour', {within})"
    theirs = f"plain.earliest('i1', {PLAIN_DEMAND}, '1 hour', {within})"

    def prepare(connection: Connection) -> None:
        add_instances(connection, 1, size, cards)
        add_bookings(connection, f"SELECT 'i1', {hours('n', 'n + 10')} FROM generate_series(1, {bookings}) n")
        require_same(connection, f"SELECT {ours}", f"SELECT {theirs}")

    return Case(
        name=f"earliest_{place}{'_gpus' if cards else ''}",
        work=f"earliest among {bookings:,} bookings{' on 10 cards' if cards else ''}, with the opening at the {place}",
        resched=Side(prepare, repeated(f"PERFORM {ours}", 3)),
        baseline=Side(prepare, repeated(f"PERFORM {theirs}", 3)),
        at_most=None if cards else at_most,
    )


@cache
def busy_fleet(instances: int, cards: bool) -> Preparation:
    def prepare(connection: Connection) -> None:
        add_instances(connection, instances, 10, cards)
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

    return prepare


def over_the_fleet(function: str, instances: int, cards: bool = False) -> Case:
    prepare = busy_fleet(instances, cards)
    return Case(
        name=f"{function}{'_gpus' if cards else ''}",
        work=f"{function} over {instances:,} instances with 10 bookings{' and 10 cards' if cards else ''} each",
        resched=Side(prepare, repeated(f"PERFORM FROM resched.{function}({AFTERNOON}, {DEMAND})", 5)),
        baseline=Side(prepare, repeated(f"PERFORM FROM plain.{function}({AFTERNOON}, {PLAIN_DEMAND})", 5)),
        at_most=0.3 if cards else 1 / 5,
    )


def check_reports(connection: Connection) -> None:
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


@cache
def busy_year(bookings: int, cards: bool) -> Preparation:
    def prepare(connection: Connection) -> None:
        add_instances(connection, 1, 32 if cards else 100, cards)
        add_bookings(
            connection,
            f"SELECT 'i1', {hours('h', 'h + 0.5 + random() * 3')}"
            f" FROM (SELECT random() * 365 * 24 FROM generate_series(1, {bookings})) starts (h) ORDER BY h",
        )
        check_reports(connection)

    return prepare


def over_the_year(function: str, bookings: int, cards: bool = False) -> Case:
    arguments = {"timeline": f"'i1', {YEAR}", "utilization": f"{YEAR}, '1 day'"}[function]
    prepare = busy_year(bookings, cards)
    return Case(
        name=f"{function}{'_gpus' if cards else ''}",
        work=f"a year's {function} of {bookings:,} bookings{' on 32 cards' if cards else ''}",
        resched=Side(prepare, repeated(f"PERFORM FROM resched.{function}({arguments})", 2)),
        baseline=Side(prepare, repeated(f"PERFORM count(r.*) FROM plain.{function}('i1', {YEAR}) r", 2)),
        at_most=None if cards else 1 / 4,
    )


def no_tables(connection: Connection) -> None:
    connection.execute("LOAD 'resched'")


def planning(cores: int) -> Side:
    host = json.dumps({"capacity": {str(core): 100 for core in range(cores)}})
    return Side(no_tables, repeated(f"PERFORM FROM resched.plan_cpus('{host}', 1.5 + 0 * n)", 200))


def plan_cpus(cores: int) -> Case:
    return Case(
        name="plan_cpus",
        work=f"plan_cpus on {cores:,} cores, against {cores // 4:,}",
        resched=planning(cores),
        baseline=planning(cores // 4),
        at_most=6,
    )


CASES = [
    earliest(BOOKINGS, at_start=True),
    with_growth(partial(earliest, at_start=False), BOOKINGS),
    earliest(BOOKINGS, at_start=False, cards=True),
    *(with_growth(partial(over_the_fleet, function), INSTANCES) for function in ("candidates", "book")),
    *(over_the_fleet(function, INSTANCES, cards=True) for function in ("candidates", "book")),
    *(with_growth(partial(over_the_year, function), BOOKINGS) for function in ("timeline", "utilization")),
    *(over_the_year(function, BOOKINGS, cards=True) for function in ("timeline", "utilization")),
    with_growth(plan_cpus, 1024),
]
