"""What a benchmark case is."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from workloads.session import Connection

# Fills a new database.  Work with the same preparation shares one.
Preparation = Callable[[Connection], None]

# Does the work once, leaves the database as it found it, and returns the seconds that count.
Run = Callable[[Connection], float]


class WrongAnswer(Exception):
    """A side did not do the work that it is timed for."""


@dataclass(frozen=True)
class Side:
    prepare: Preparation
    run: Run


@dataclass(frozen=True)
class Growth:
    size: int
    tenth: Side


@dataclass(frozen=True)
class Case:
    """The target bounds resched's time over the baseline's, so "four times as fast" is at_most=1 / 4."""

    name: str
    work: str
    resched: Side
    baseline: Side
    at_most: float | None
    growth: Growth | None = None
    most_added_megabytes: int | None = None

    @property
    def sides(self) -> list[Side]:
        return [self.resched, self.baseline, *([self.growth.tenth] if self.growth else [])]


def with_growth(make: Callable[[int], Case], size: int) -> Case:
    """The case at that size, whose time and memory are also held against those at a tenth of it."""
    return replace(make(size), growth=Growth(size, make(size // 10).resched))


def timed(connection: Connection, statement: str) -> float:
    started = time.perf_counter()
    connection.execute(statement)
    return time.perf_counter() - started
