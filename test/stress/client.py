"""One client of the storm: it wraps writes in transactions, and judges how each ended.

It calls libpq directly, since a cursor would cost more than the statement does.
"""

import re
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, count
from random import Random

from psycopg import pq
from psycopg.conninfo import make_conninfo

ISOLATION_LEVELS = ("read committed", "repeatable read", "serializable")
OUTCOMES = ("accepted", "refused", "no row", "undone", "bad key", "40001", "deadlock")

# Where PostgreSQL itself raises 40001, for a row that a statement reads or locks.
SERIALIZATION_SOURCES = {"nodeModifyTable.c", "nodeLockRows.c", "trigger.c", "ri_triggers.c", "predicate.c"}

# PostgreSQL's own errors, before it calls a deferred trigger whose table has since been rewritten or truncated.
LOST_ROW = re.compile("failed to fetch tuple[12] for AFTER trigger|could not read block")
FIRES_DEFERRED = re.compile("^COMMIT$|^PREPARE TRANSACTION|SET CONSTRAINTS ALL IMMEDIATE")

# PostgreSQL 18.6 raises it by itself, for a key-locked row whose last updater is halfway through a rollback.
# 15.20 waits instead.
ROLLBACK_RACE = "new multixact has more than one updating member"

# A deadlock is broken quickly, and a wait that never ends becomes an error.  Every key gets tallies, and each use of
# one is checked against a scan.
SESSION_OPTIONS = (
    "-c deadlock_timeout=20ms -c statement_timeout=60s -c log_min_messages=fatal -c client_min_messages=error"
    " -c jit=off -c plan_cache_mode=force_generic_plan -c resched.tally_threshold=0 -c resched.check_tallies=on"
)

CHECK_COUNTS = ("accepted", "refused", "scanned")
# A crash loses the counts since they were last read.
TRANSACTIONS_BETWEEN_COUNTS = 100


class Fault(Exception):
    """A broken promise."""


class Disconnected(Exception):
    """The server is gone."""


class Rejected(Exception):
    """An error that the phase allows.  Its argument is the outcome."""


@dataclass
class Tally:
    """Attempts, by (kind of write, outcome) and again by (kind of transaction, outcome)."""

    writes: Counter = field(default_factory=Counter)
    transactions: Counter = field(default_factory=Counter)
    # Of the rows whose commit was acknowledged; see crashes.py.
    receipts: set = field(default_factory=set)
    # The guard's checks, by CHECK_COUNTS.
    checks: Counter = field(default_factory=Counter)

    def add(self, other):
        self.writes.update(other.writes)
        self.transactions.update(other.transactions)
        self.receipts |= other.receipts
        self.checks.update(other.checks)

    def share_not_scanned(self):
        return 1 - self.checks["scanned"] / self.checks.total()

    def total(self, outcome):
        return sum(times for (_, ended), times in self.writes.items() if ended == outcome)


def outcome_of_error(sqlstate, message, source_file, phase, isolation, write):
    """None if the error is a fault.  There is no write behind a command such as COMMIT."""
    if sqlstate == "23P01" or (sqlstate == "23514" and "beneath itself" in message):
        return "refused"
    if write and sqlstate == write.fails_with:
        return "refused"
    if write and sqlstate in write.key_errors:
        return "bad key"
    if sqlstate == "40P01" and phase.writes_per_transaction * phase.checks_per_row > 1:
        return "deadlock"
    if sqlstate == "40001" and phase.reads_rows and isolation != "read committed":
        return "40001" if source_file in SERIALIZATION_SOURCES else None
    return "bad key" if sqlstate in phase.key_errors else None


def encode(values):
    return [None if value is None else str(value).encode() for value in values]


@dataclass
class Attempt:
    write: object
    arguments: list
    savepoint: bool
    regretted: bool
    outcome: str | None = None
    receipts: list = field(default_factory=list)


class Client:
    def __init__(self, conninfo, phase, seed, number, tally):
        self.phase = phase
        self.random = Random(f"{seed} {phase.name} {number}")
        self.isolation = ISOLATION_LEVELS[number % len(ISOLATION_LEVELS)]
        self.transaction_name = f"storm {number}"
        self.tally = tally
        self.connection = pq.PGconn.connect(make_conninfo(conninfo, options=SESSION_OPTIONS).encode())
        if self.connection.status != pq.ConnStatus.OK:
            raise Disconnected(self.connection.error_message.decode())
        self.receipts = []
        self.has_lost_locks = False
        self.connection.notice_handler = self.note_receipts
        self.command(f"SET default_transaction_isolation = '{self.isolation}'")
        self.prepared = set()
        self.writes = [write for write in phase.writes if self.can_send(write)]
        self.weights = list(accumulate(write.weight for write in self.writes))

    def note_receipts(self, notice):
        if notice.error_field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) == b"INFO":
            self.receipts[:] = notice.error_field(pq.DiagnosticField.MESSAGE_PRIMARY).decode().split()

    def can_send(self, write):
        if write.read_committed_only and self.isolation != "read committed":
            return False
        return self.connection.server_version >= write.since_version

    def run(self, attempts, stopped):
        try:
            for number in count(1):
                if attempts <= 0 or stopped.is_set():
                    break
                attempts -= self.transact(attempts)
                if number % TRANSACTIONS_BETWEEN_COUNTS == 0:
                    self.count_checks()
            self.count_checks()
        finally:
            # After a fault, its locks would make the others time out, and their faults hide this one.
            self.connection.finish()

    def count_checks(self):
        result = self.connection.exec_(b"SELECT * FROM resched.check_counts()")
        self.check(result, "check_counts")
        self.tally.checks = Counter({name: int(result.get_value(0, n)) for n, name in enumerate(CHECK_COUNTS)})

    def draw_attempts(self, most):
        """Drawn before any is sent, so that what a seed draws does not depend on the races."""
        random = self.random
        several = self.phase.writes_per_transaction > 1 and random.random() < 0.3
        size = random.randint(2, self.phase.writes_per_transaction) if several else 1
        writes = random.choices(self.writes, cum_weights=self.weights, k=size)
        writes = [write for write in writes if write.alone][:1] or writes
        return [
            Attempt(
                write,
                encode(write.draw(random)),
                savepoint=several and random.random() < 0.4,
                regretted=random.random() < 0.3,
            )
            for write in writes[:most]
        ]

    def transact(self, most):
        """Runs one transaction of at most `most` attempts, and returns how many it made."""
        attempts = self.draw_attempts(most)
        kind = self.random.choices(("autocommit", "plain", "deferred", "prepared"), (10, 3, 3, 2))[0]
        deferred = kind == "deferred" or (kind == "prepared" and self.random.random() < 0.5)
        deferred &= self.phase.writes_per_transaction > 1 or not attempts[0].write.gives_pins
        commits = self.random.random() < 0.85
        # A transaction that stays open for a moment is one that others meet in flight.
        linger = self.random.choice((0, 0, 0.001, 0.005))
        if kind == "autocommit" and (len(attempts) > 1 or attempts[0].savepoint or attempts[0].write.sequel):
            kind = "plain"
        if kind == "prepared" and attempts[0].write.locks_first and self.isolation == "serializable":
            kind = "plain"

        sent = []
        self.has_lost_locks = False
        try:
            if kind != "autocommit":
                self.command("BEGIN; SET CONSTRAINTS ALL DEFERRED" if deferred else "BEGIN")
            for attempt in attempts:
                sent.append(attempt)
                (self.send_in_savepoint if attempt.savepoint else self.send)(attempt)
            committed = kind == "autocommit" or self.finish(kind, commits, linger)
        except Rejected as rejection:
            # An error at the end of a transaction is counted once, against its last write.
            sent[-1].outcome = rejection.args[0]
            committed = False
            if self.connection.transaction_status != pq.TransactionStatus.IDLE:
                self.command("ROLLBACK")

        for attempt in sent:
            outcome = "undone" if attempt.outcome == "accepted" and not committed else attempt.outcome
            self.tally.writes[attempt.write.name, outcome] += 1
            self.tally.receipts.update(attempt.receipts if outcome == "accepted" else ())
            self.tally.transactions[f"{kind}, savepoint" if attempt.savepoint else kind, outcome] += 1
        return len(sent)

    def finish(self, kind, commits, linger):
        ending = "COMMIT" if commits else "ROLLBACK"
        if kind == "prepared":
            self.command(f"PREPARE TRANSACTION '{self.transaction_name}'")
            ending += f" PREPARED '{self.transaction_name}'"
        time.sleep(linger)
        self.command(ending)
        return commits

    def send_in_savepoint(self, attempt):
        self.command("SAVEPOINT attempt")
        try:
            self.send(attempt)
        except Rejected as rejection:
            attempt.outcome = rejection.args[0]
        if attempt.outcome == "accepted" and attempt.regretted:
            attempt.outcome = "undone"
        self.command("RELEASE attempt" if attempt.outcome == "accepted" else "ROLLBACK TO attempt")

    def send(self, attempt):
        write = attempt.write
        self.receipts = attempt.receipts
        send = self.run_script if write.is_script else self.copy if write.sql.startswith("COPY") else self.execute
        result = send(write, attempt.arguments)
        self.check(result, write.name, attempt.arguments, write)
        if write.fails_with:
            raise Fault(f"{write.name} was accepted at {self.isolation}")
        if write.sequel:
            self.command(write.sequel)
        self.has_lost_locks |= write.loses_locks
        attempt.outcome = "no row" if result.command_tuples == 0 else "accepted"

    def run_script(self, write, arguments):
        escape = pq.Escaping(self.connection).escape_literal
        literals = [b"NULL" if value is None else escape(value) for value in arguments]
        return self.connection.exec_(re.sub(rb"\$(\d+)", lambda match: literals[int(match[1]) - 1], write.sql.encode()))

    def execute(self, write, arguments):
        name = write.name.encode()
        if name not in self.prepared:
            self.check(self.connection.prepare(name, write.sql.encode()), write.name)
            self.prepared.add(name)
        return self.connection.exec_prepared(name, arguments)

    def copy(self, write, lines):
        self.check(self.connection.exec_(write.sql.encode()), write.name)
        self.connection.put_copy_data(b"\n".join(lines) + b"\n")
        self.connection.put_copy_end()
        results = list(iter(self.connection.get_result, None))
        return results[0]

    def command(self, sql):
        self.check(self.connection.exec_(sql.encode()), sql)

    def check(self, result, statement, arguments=(), write=None):
        if result.status != pq.ExecStatus.FATAL_ERROR:
            return
        if self.connection.status != pq.ConnStatus.OK:
            raise Disconnected(self.connection.error_message.decode())
        sqlstate = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode()
        source_file = (result.error_field(pq.DiagnosticField.SOURCE_FILE) or b"").decode()
        message = result.error_message.decode()
        if (
            self.has_lost_locks
            and LOST_ROW.search(message)
            and FIRES_DEFERRED.search(write.sql if write else statement)
        ):
            raise Rejected("bad key")
        if ROLLBACK_RACE in message and self.phase.reads_rows and self.connection.server_version // 10000 != 15:
            raise Rejected("undone")
        outcome = outcome_of_error(sqlstate, message, source_file, self.phase, self.isolation, write)
        if outcome is None:
            raise Fault(f"{sqlstate} from {source_file} at {self.isolation}, in {statement} {arguments}:\n{message}")
        raise Rejected(outcome)
