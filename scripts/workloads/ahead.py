"""Requests that are made ahead of their windows, offered to resched.book as plain or as flexible bookings.

The whole trace lies in the server's future, where any flexible booking could move.  So before each request, those that
have begun by the trace's clock are made inflexible.
"""

import heapq
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import psycopg

from .alibaba import Node, add_nodes
from .session import Connection, Outcome, count_overbooked, scratch_database, with_progress

COLUMNS = ("request",)

BOOK = """
    SELECT id, demand::text FROM resched.book(tstzrange(%(start)s, %(end)s), %(demand)s, replicas => %(replicas)s,
                                              cards => %(cards)s{options})
"""
FREEZE = "UPDATE resched.bookings SET flexible = false WHERE id = ANY (%s)"
PLACES = "SELECT id, instance, pins::text FROM resched.bookings WHERE id = ANY (%s)"
BOOKINGS = "SELECT id, lower(during), upper(during), demand::text FROM resched.bookings WHERE state = 'confirmed'"

# A running sum for each amount of an instance and each of its cards, which owes nothing to the extension's own sweep.
OVERBOOKED = """
    WITH held AS (
        SELECT instance, during, key, value::numeric, resched.amount(%s::resched.resources, key) AS capacity
        FROM resched.bookings, jsonb_each_text(demand::jsonb)
        UNION ALL
        SELECT instance, during, key, value::numeric, 1
        FROM resched.bookings, jsonb_each_text(pins::jsonb) WHERE key ~ '^gpu/[0-9]+$'
    ), levels AS (
        SELECT capacity, sum(change) OVER (PARTITION BY instance, key ORDER BY instant) AS level
        FROM held, LATERAL (VALUES (lower(during), value), (upper(during), -value)) edges (instant, change)
    )
    SELECT count(*) FROM levels WHERE level > capacity
"""


@dataclass(frozen=True)
class Request:
    name: str
    booked: datetime
    start: datetime
    end: datetime
    demand: str
    weight: Decimal = Decimal(1)  # what is lost if it is refused
    replicas: int = 1
    cards: int | None = None


@dataclass(frozen=True)
class Fleet:
    """Instances that are all alike."""

    count: int
    capacity: str

    def nodes(self) -> dict[str, Node]:
        names = (f"{number:0{len(str(self.count))}}" for number in range(1, self.count + 1))
        return {name: Node(name, self.capacity, 0, None) for name in names}


@dataclass(frozen=True)
class Workload:
    fleet: Fleet
    requests: Sequence[Request]
    unit: str | None = None  # of the weights; without one, refusals are counted

    def loss(self, refused: Sequence[Request]) -> Decimal:
        """How many were refused, or with a unit their percentage of what was asked."""
        if self.unit is None:
            return Decimal(len(refused))
        return 100 * total_weight(refused) / (total_weight(self.requests) or 1)

    def describe(self, loss: Decimal) -> str:
        return f"{loss:,}" if self.unit is None else f"{loss:.2f}% of the {self.unit}"


def total_weight(requests: Sequence[Request]) -> Decimal:
    return sum((request.weight for request in requests), Decimal(0))


class Run:
    """One database's answers to the requests, and what it must hold in the end."""

    def __init__(self, connection: Connection, fleet: Fleet, flexible: bool) -> None:
        self.connection = connection
        self.fleet = fleet
        self.flexible = flexible
        self.query = BOOK.format(options=", flexible => true" if flexible else "")
        self.seconds = 0.0
        self.refused: list[Request] = []
        self.promised: set[tuple[object, ...]] = set()
        self.movable: list[tuple[datetime, int]] = []  # a heap, by start
        self.frozen: set[tuple[object, ...]] = set()  # rows of PLACES
        add_nodes(connection, fleet.nodes())

    def freeze_begun(self, now: datetime) -> None:
        begun = []
        while self.movable and self.movable[0][0] <= now:
            begun.append(heapq.heappop(self.movable)[1])
        if begun:
            self.frozen.update(self.connection.execute(PLACES, (begun,)))
            self.connection.execute(FREEZE, (begun,))

    def offer(self, request: Request) -> None:
        self.freeze_begun(request.booked)
        started = time.perf_counter()
        try:
            rows = self.connection.execute(self.query, vars(request)).fetchall()
        except psycopg.errors.ExclusionViolation:
            rows = []
        self.seconds += time.perf_counter() - started
        if not rows:
            self.refused.append(request)
        for booking, demand in rows:
            self.promised.add((booking, request.start, request.end, demand))
            if self.flexible:
                heapq.heappush(self.movable, (request.start, booking))

    def faults(self) -> list[str]:
        [(overbooked,)] = self.connection.execute(OVERBOOKED, (self.fleet.capacity,))
        places = self.connection.execute(PLACES, ([booking for booking, _, _ in self.frozen],))
        counts = {
            "excesses over a capacity": overbooked + count_overbooked(self.connection, None),
            "bookings that differ from those made": len(self.promised ^ set(self.connection.execute(BOOKINGS))),
            "bookings that moved after they began": len(self.frozen - set(places)),
        }
        kind = "flexible" if self.flexible else "plain"
        return [f"the {kind} run has {what}: {count:,}" for what, count in counts.items() if count]

    def describe(self, workload: Workload) -> str:
        loss = f" ({workload.describe(workload.loss(self.refused))})" if workload.unit else ""
        return f"{len(self.refused):,} refused{loss}, {1000 * self.seconds / len(workload.requests):.2f} ms a request"


def summarize(workload: Workload, runs: list[Run]) -> Outcome:
    summary = {
        "instances": f"{workload.fleet.count:,} of {workload.fleet.capacity}",
        "requests": f"{len(workload.requests):,}",
    }
    if workload.unit:
        summary["asked"] = f"{total_weight(workload.requests):,.1f} {workload.unit}"
    for run in runs:
        summary["flexible" if run.flexible else "plain"] = run.describe(workload)
    faults = [fault for run in runs for fault in run.faults()]
    return Outcome(summary, [(request.name,) for request in runs[-1].refused], faults)


def replay(
    connection: Connection, workload: Workload, flexible: bool, max_refused: Decimal | None, max_cost: Decimal | None
) -> Outcome:
    """The decisions, and max_refused, are those of the flexible run if there is one."""
    with ExitStack() as stack:
        runs = [Run(connection, workload.fleet, False)]
        if flexible:
            runs.append(Run(stack.enter_context(scratch_database()), workload.fleet, True))
        # The runs take turns, so that whatever else the machine is doing slows both alike.
        for request in with_progress(sorted(workload.requests, key=lambda request: request.booked), "requests"):
            for run in runs:
                run.offer(request)
        outcome = summarize(workload, runs)

    loss = workload.loss(runs[-1].refused)
    if max_refused is not None and loss > max_refused:
        outcome.faults.append(f"{workload.describe(loss)} refused, but --max-refused is {max_refused}")
    if flexible:
        cost = runs[1].seconds / runs[0].seconds
        outcome.summary["cost"] = f"{cost:.2f} times a plain request"
        if max_cost is not None and cost > max_cost:
            outcome.faults.append(f"a flexible request took {cost:.2f} times a plain one, but --max-cost is {max_cost}")
    return outcome
