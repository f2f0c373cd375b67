"""Alibaba's pods for as long as they really lived, offered to resched.book in order of creation, on small fleets.

A pod that does not fit is dropped.  The replay fails if, over all the fleets, the default strategy accepts fewer
GPU-hours than first_fit or best_fit.
"""

from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from .alibaba import POD_COLUMNS, WHOLE_GPU, Node, Pod, add_nodes, place, read_pod
from .files import InputError, by_key, read_table
from .session import Connection, Outcome, count_overbooked, with_progress

COLUMNS = ("every", "strategy", "pod", "node", "gpus")
DEFAULT = "default"
RIVALS = ("first_fit", "best_fit")
SECONDS_PER_HOUR = 3600

# The trace's second 0.  No replay will live to see it.
EPOCH = datetime(2200, 1, 1, tzinfo=timezone.utc)

GPU_HOURS = f"""
    SELECT coalesce(sum(resched.amount(demand, 'gpu') * extract(epoch FROM upper(during) - lower(during))), 0)
           / {SECONDS_PER_HOUR}
    FROM resched.bookings
"""


class Life(NamedTuple):
    pod: Pod
    start: int
    end: int

    def window(self) -> str:
        return f"[{EPOCH + timedelta(seconds=self.start)},{EPOCH + timedelta(seconds=self.end)})"

    def gpu_hours(self) -> Decimal:
        return Decimal(self.pod.thousandths * (self.end - self.start)) / (WHOLE_GPU * SECONDS_PER_HOUR)


def read_lives(path: Path) -> list[Life]:
    """The pods in order of creation, without those that were deleted in the same second."""
    lives = []
    for record in by_key(read_table(path, *POD_COLUMNS, "creation_time", "deletion_time"), "name").values():
        start = record.number("creation_time")
        life = Life(read_pod(record), start, record.number("deletion_time", least=start))
        if life.end > life.start:
            lives.append(life)
    if not lives:
        raise InputError(f"{path} holds no pods that lived for a second or more")
    return sorted(lives, key=lambda life: life.start)


def offer(
    connection: Connection, fleet: dict[str, Node], lives: list[Life], strategy: str
) -> list[tuple[str, str, str]]:
    """Starts from an empty fleet, and gives each pod's name, node and GPUs."""
    connection.execute("TRUNCATE resched.instances CASCADE")
    add_nodes(connection, fleet)
    decisions = []
    for life in with_progress(lives, "pods"):
        node, gpus = place(connection, life.pod, None if strategy == DEFAULT else strategy, life.window()) or ("", "")
        decisions.append((life.pod.name, node, gpus.replace(",", "|")))
    return decisions


def describe(hours: dict[str, Decimal]) -> str:
    return ", ".join(f"{strategy} {accepted:,.1f}" for strategy, accepted in hours.items()) + " GPU-hours"


def replay(connection: Connection, nodes: dict[str, Node], lives: list[Life], steps: list[int]) -> Outcome:
    asked = sum(life.gpu_hours() for life in lives)
    outcome = Outcome({"pods": f"{len(lives):,}", "asked": f"{asked:,.1f} GPU-hours"}, [])
    totals = dict.fromkeys((DEFAULT, *RIVALS), Decimal(0))

    for step in dict.fromkeys(steps):
        fleet = dict(list(nodes.items())[::step])
        hours: dict[str, Decimal] = {}
        for strategy in totals:
            outcome.rows += [(str(step), strategy, *row) for row in offer(connection, fleet, lives, strategy)]
            [(hours[strategy],)] = connection.execute(GPU_HOURS)
            totals[strategy] += hours[strategy]
            if count_overbooked(connection, None):
                outcome.faults.append(f"the audit found capacity exceeded by {strategy} with --every {step}")
        gpus = sum(node.gpus for node in fleet.values())
        outcome.summary[f"every {step}"] = f"{len(fleet):,} nodes, {gpus:,} GPUs: {describe(hours)}"

    outcome.summary["accepted"] = describe(totals)
    for rival in RIVALS:
        if totals[rival] > totals[DEFAULT]:
            outcome.faults.append(f"{rival} accepted more GPU-hours than the default strategy")
    return outcome
