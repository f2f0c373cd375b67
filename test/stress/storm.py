"""Runs a workload's phases: clients write while an auditor reads and a janitor vacuums and reindexes."""

import multiprocessing
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle

import psycopg
from psycopg.errors import DeadlockDetected, DependentObjectsStillExist, InternalError_

from .client import OUTCOMES, SESSION_OPTIONS, Client, Disconnected, Fault, Tally

SECONDS_BETWEEN_AUDITS = 0.05
SECONDS_BETWEEN_CHORES = 0.2

WAITING_CLIENTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event = 'transactionid'"""
# A new index of a partitioned table can adopt a partition's leftover, which then cannot be dropped.
INVALID_INDEXES = """
    SELECT oid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE NOT indisvalid AND NOT relispartition
"""

# Workloads hold lambdas, which cannot be sent to a process, so the processes inherit this by fork.
current = None


@dataclass
class Report:
    phase: str
    tally: Tally = field(default_factory=Tally)
    # What went on beside the writes: audits, waits seen, VACUUM and REINDEX.
    alongside: Counter = field(default_factory=Counter)
    seconds: float = 0

    def add(self, other):
        self.tally.add(other.tally)
        self.alongside.update(other.alongside)
        self.seconds += other.seconds

    def __str__(self):
        figures = {outcome: self.tally.total(outcome) for outcome in OUTCOMES} | self.alongside
        listed = ", ".join(f"{name} {count:,}" for name, count in figures.items())
        return f"{self.phase}: {self.tally.writes.total():,} attempts in {self.seconds:.1f} s; {listed}"


class PhaseRun:
    def __init__(self, conninfo, workload, phase, seed):
        self.conninfo = conninfo
        self.workload = workload
        self.phase = phase
        self.seed = seed
        self.stopped = multiprocessing.get_context("fork").Event()
        # Set just before the server is killed on purpose.
        self.doomed = multiprocessing.get_context("fork").Event()

    @contextmanager
    def until_killed(self):
        try:
            yield
        except (Disconnected, psycopg.OperationalError):
            if not self.doomed.is_set():
                raise

    def connect(self):
        return psycopg.connect(self.conninfo, autocommit=True, options=SESSION_OPTIONS)

    def write(self, number, attempts):
        tally = Tally()
        with self.until_killed():
            Client(self.conninfo, self.phase, self.seed, number, tally).run(attempts, self.stopped)
        return tally

    def execute_alongside(self, connection, sql):
        """Returns None if it lost a deadlock to a transaction that locks whole tables."""
        try:
            return connection.execute(sql)
        except DeadlockDetected:
            if self.phase.writes_per_transaction == 1:
                raise
            return None

    def audit(self):
        """Audits until the clients have stopped, and once more after that."""
        counts = Counter()
        with self.until_killed(), self.connect() as connection:
            while True:
                last = self.stopped.wait(SECONDS_BETWEEN_AUDITS)
                counts["waits seen"] += connection.execute(WAITING_CLIENTS).fetchone()[0]
                if (cursor := self.execute_alongside(connection, self.workload.audit)) is None:
                    continue
                if excesses := cursor.fetchall():
                    raise Fault("overbooked:\n" + "\n".join(" ".join(map(str, row)) for row in excesses))
                counts["audits"] += 1
                if last:
                    break
        return counts

    def maintain(self):
        counts = Counter()
        commands = ("VACUUM", "REINDEX TABLE CONCURRENTLY")
        chores = cycle((command, table) for table in self.workload.tables for command in commands)
        with self.until_killed(), self.connect() as connection:
            while not self.stopped.wait(SECONDS_BETWEEN_CHORES):
                command, table = next(chores)
                if self.execute_alongside(connection, f"{command} {table}"):
                    counts[command.split()[0]] += 1
                for (index,) in connection.execute(INVALID_INDEXES).fetchall():
                    # A new index of a partitioned table adopts a partition's invalid one, which then goes only with it.
                    with suppress(DependentObjectsStillExist, InternalError_):
                        self.execute_alongside(connection, f"DROP INDEX CONCURRENTLY IF EXISTS {index}")
        return counts


def work(method, *arguments):
    try:
        return method(current, *arguments)
    except BaseException:
        current.stopped.set()
        raise


def run_phase(run, attempts, clients, meanwhile=lambda: None):
    global current
    current = run
    report = Report(run.phase.name)
    started = time.monotonic()
    with ProcessPoolExecutor(clients + 2, multiprocessing.get_context("fork")) as pool:
        try:
            watchers = [pool.submit(work, PhaseRun.audit), pool.submit(work, PhaseRun.maintain)]
            writers = [pool.submit(work, PhaseRun.write, n, (attempts + n) // clients) for n in range(clients)]
            meanwhile()
            wait(writers, return_when=FIRST_EXCEPTION)
        finally:
            run.stopped.set()
    for writer in writers:
        report.tally.add(writer.result())
    for watcher in watchers:
        report.alongside.update(watcher.result())
    report.seconds = time.monotonic() - started
    return report


def storm(conninfo, workload, attempts, seed, clients):
    """Yields a report for each phase, on tables that are already set up.  Raises Fault at the first broken promise."""
    shares_left = sum(phase.share for phase in workload.phases)
    for phase in workload.phases:
        portion = round(attempts * phase.share / shares_left)
        yield run_phase(PhaseRun(conninfo, workload, phase, seed), portion, clients)
        attempts -= portion
        shares_left -= phase.share
