"""What a storm needs to know about the tables that it writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Write:
    """One kind of statement.  `draw` gives its parameters or, for COPY, its lines."""

    name: str
    weight: float
    sql: str
    draw: Callable[[Random], Sequence[object]] = lambda _: ()
    since_version: int = 0
    read_committed_only: bool = False
    # It shares its transaction with no other write: TRUNCATE cannot follow a deferred check.
    alone: bool = False
    # It may update bookings too, whose checks can deadlock if they are deferred.
    gives_pins: bool = False
    # A statement that follows it in its transaction, as part of the same attempt.
    sequel: str | None = None
    # Several statements, or one that takes no parameters.  It is not prepared: literals take the places of $1, $2...
    is_script: bool = False
    # The SQLSTATE of its refusal, if it must never succeed.
    fails_with: str | None = None
    # Its transaction goes on without the table's lock, so another may take its row away before a deferred trigger.
    loses_locks: bool = False
    # It gets a transaction id before a snapshot.  At SERIALIZABLE, PostgreSQL never releases the predicate locks of
    # such a transaction if it is prepared, and in the end has no memory for more.
    locks_first: bool = False
    # Beside the phase's.
    key_errors: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Phase:
    """A part of the storm, whose mix of writes makes some errors impossible unless the guard is at fault."""

    name: str
    share: float
    writes: Sequence[Write]
    # Only where one of these is more than 1 may transactions deadlock.
    writes_per_transaction: int = 1
    checks_per_row: int = 1
    # False if no write reads a row above READ COMMITTED, so that PostgreSQL has no cause to raise 40001.
    reads_rows: bool = True
    # SQLSTATEs that mean that a write named a key which was gone, or taken.
    key_errors: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Workload:
    setup: str
    # One query, and so one snapshot, which returns a row for each excess.
    audit: str
    bookings: str
    # To vacuum and reindex.
    tables: Sequence[str]
    phases: Sequence[Phase]
