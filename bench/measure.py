"""Running a case's sides against each other, and saying how they did."""

import math
import statistics
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psycopg

from workloads.session import Connection, scratch_database

from .case import Case, Preparation, Side

SECONDS_BETWEEN_SAMPLES = 0.001


class Databases:
    """One for each preparation, made when it is first needed."""

    def __init__(self) -> None:
        self.open: dict[Preparation, tuple[Connection, ExitStack]] = {}

    def of(self, side: Side) -> Connection:
        if side.prepare not in self.open:
            stack = ExitStack()
            self.open[side.prepare] = stack.enter_context(scratch_database()), stack
            side.prepare(self.open[side.prepare][0])
            # Or the work that is timed would share the machine with writing all that out.
            self.open[side.prepare][0].execute("CHECKPOINT")
        return self.open[side.prepare][0]

    def keep_for(self, cases: list[Case]) -> None:
        for unneeded in set(self.open) - {side.prepare for case in cases for side in case.sides}:
            self.open.pop(unneeded)[1].close()


def time_sides(databases: Databases, sides: list[Side], rounds: int) -> list[list[float]]:
    """The sides take turns to go first, so that a drift in the machine's speed favours none."""
    seconds: dict[Side, list[float]] = {side: [] for side in sides}
    connections = {side: databases.of(side) for side in sides}
    for number in range(rounds):
        for side in sides if number % 2 else reversed(sides):
            seconds[side].append(side.run(connections[side]))
    return [seconds[side] for side in sides]


def megabytes_gained(databases: Databases, side: Side) -> float:
    """The most private memory that a new server process gains during the work."""
    with psycopg.connect(dbname=databases.of(side).info.dbname, autocommit=True) as connection:
        status = Path(f"/proc/{connection.info.backend_pid}/status")
        done = threading.Event()

        def kilobytes() -> int:
            return int(status.read_text().split("RssAnon:")[1].split()[0])

        def sample() -> None:
            while not done.wait(SECONDS_BETWEEN_SAMPLES):
                samples.append(kilobytes())

        samples = [kilobytes()]
        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            side.run(connection)
        finally:
            done.set()
            sampler.join()
        return (max(*samples, kilobytes()) - samples[0]) / 1024


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def verdict(figure: float, at_most: float | None) -> str:
    if at_most is None:
        return "there is no target"
    return f"the target of at most {at_most:.3g} is {'met' if figure <= at_most else 'missed'}"


def compare(ours: list[float], theirs: list[float], at_most: float | None) -> str:
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    return f"{spread(ratios)}; {verdict(statistics.median(ratios), at_most)}"


def report(databases: Databases, case: Case, rounds: int) -> Iterator[tuple[str, str]]:
    ours, theirs, *tenth = time_sides(databases, case.sides, rounds)
    yield "resched, s", spread(ours)
    yield "baseline, s", spread(theirs)
    yield "ratio", compare(ours, theirs, case.at_most)
    if case.growth is None:
        return

    n_log_n = 10 * math.log(case.growth.size) / math.log(case.growth.size / 10)
    yield "time growth", compare(ours, tenth[0], n_log_n)
    whole, small = (megabytes_gained(databases, side) for side in (case.resched, case.growth.tenth))
    yield "memory growth", f"{whole / small:.3g} ({small:.1f} MB to {whole:.1f} MB); {verdict(whole / small, n_log_n)}"
    if case.most_added_megabytes is not None:
        added = whole - megabytes_gained(databases, case.baseline)
        yield "MB added", f"{added:.0f}; {verdict(added, case.most_added_megabytes)}"
