"""What a benchmark case is, and how its two sides are timed against each other."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from workloads.session import Connection

# Does the work once, leaves the database as it found it, and returns the seconds that count.
Side = Callable[[Connection], float]


class WrongAnswer(Exception):
    """A side did not do the work that it is timed for."""


@dataclass(frozen=True)
class Case:
    """The target bounds resched's time over the baseline's, so "four times as fast" is at_most=1 / 4."""

    name: str
    work: str
    prepare: Callable[[Connection], None]
    resched: Side
    baseline: Side
    at_most: float | None


@dataclass(frozen=True)
class Timings:
    resched: list[float]
    baseline: list[float]

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.resched, self.baseline, strict=True)]


def timed(connection: Connection, statement: str) -> float:
    started = time.perf_counter()
    connection.execute(statement)
    return time.perf_counter() - started


def measure(connection: Connection, case: Case, rounds: int) -> Timings:
    """The sides take turns to go first, so that a drift in the machine's speed favours neither."""
    timings = Timings([], [])
    sides = [(case.baseline, timings.baseline), (case.resched, timings.resched)]
    case.prepare(connection)
    for _ in range(rounds):
        for side, seconds in sides:
            seconds.append(side(connection))
        sides.reverse()
    return timings


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def verdict(case: Case, timings: Timings) -> str:
    if case.at_most is None:
        return "there is no target"
    outcome = "met" if statistics.median(timings.ratios) <= case.at_most else "missed"
    return f"the target of at most {case.at_most:.3g} is {outcome}"


def report(case: Case, timings: Timings) -> str:
    return (
        f"  resched, s   {spread(timings.resched)}\n"
        f"  baseline, s  {spread(timings.baseline)}\n"
        f"  ratio        {spread(timings.ratios)}; {verdict(case, timings)}"
    )
