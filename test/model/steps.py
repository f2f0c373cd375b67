"""What every rule stands on: a fresh fleet, a way to write that checks the invariants, and a record of the steps."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis.stateful import RuleBasedStateMachine

from . import reports
from .draws import HORIZON
from .invariants import INVARIANTS, Change, May
from .session import ADMIN, NO_ROOM, call
from .state import State, read_bookings, read_fleet

OUTCOMES = {None: "accepted", NO_ROOM: "refused", "42501": "denied", "22023": "invalid", "P0002": "not found"}


class Fault(AssertionError):
    pass


@dataclass
class Record:
    """What became of a run.  With `keep_going`, faults are collected, each kind with its shortest script."""

    keep_going: bool = False
    steps: Counter = field(default_factory=Counter)
    checks: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    scripts: dict[str, str] = field(default_factory=dict)


class Steps(RuleBasedStateMachine):
    def __init__(self, session, record):
        super().__init__()
        self.session, self.record = session, record
        self.state = State({}, (), {})
        self.requests = {}
        session.begin()

    def teardown(self):
        self.session.roll_back()

    def fault(self, kind, text):
        script = f"{self.session.transcript()}\n-- FAULT: {kind}: {' '.join(text.split())}\n"
        if not self.record.keep_going:
            raise Fault(f"{kind}\n{script}")
        self.record.faults[kind] += 1
        self.record.scripts[kind] = min(self.record.scripts.get(kind, script), script, key=len)

    def expect(self, holds, kind, text=""):
        self.record.checks[kind] += 1
        if not holds:
            self.fault(kind, text)

    def judge(self, faults):
        for kind, text in faults:
            self.fault(kind, text)

    def instance(self, place):
        names = list(self.state.instances)
        return names[place % len(names)]

    def ask(self, sql, role=ADMIN):
        """The rows of a question, which must not fail."""
        answer = self.session.ask(role, sql)
        if answer.sqlstate:
            raise Fault(f"a question failed\n{self.session.transcript()}")
        return answer.rows

    def is_true(self, expression, role):
        return self.ask(f"SELECT {expression}", role) == [["t"]]

    def compare_conflicts(self, kind, role, name, during, demand, ignore=None):
        """conflicts must list something exactly when fits, asked the same, says no."""
        fits, conflicts = (call(function, name, during, demand, ignore=ignore) for function in ("fits", "conflicts"))
        [[yes, in_the_way]] = self.ask(f"SELECT {fits}, EXISTS (SELECT FROM {conflicts})", role)
        self.expect(yes != in_the_way, kind)

    def count(self, kind, outcome):
        self.record.steps[kind, outcome] += 1

    def write(self, kind, role, sql, *, errors=(), may=May.NOTHING, request=None, fleet=False):
        """Takes a step, and checks what it leaves.

        `errors` are the SQLSTATEs that it may end in, besides a refusal.  `request` is remembered for the bookings
        that it makes.  `fleet` says that it writes to other tables than bookings.
        """
        answer = self.session.run(role, sql)
        if answer.sqlstate:
            self.count(kind, OUTCOMES.get(answer.sqlstate, "failed"))
            if answer.sqlstate not in (NO_ROOM, *errors):
                self.fault(f"{kind} failed with {answer.sqlstate}", answer.message)
            return answer
        before = self.state
        self.state = State(*(read_fleet(self.session) if fleet else before[:2]), read_bookings(self.session))
        self.count(kind, "no change" if self.state == before else "accepted")
        if request:
            self.requests |= dict.fromkeys(self.state.bookings.keys() - before.bookings.keys(), request)
        if self.state != before:
            self.check(Change(before, self.state, role, may, self.requests))
        return answer

    def check(self, change):
        for invariant in INVARIANTS:
            self.judge(invariant(change))
        written = [new for _, new in change.written()]
        for name in change.touched():
            window = next((booking.during for booking in written if booking.instance == name), HORIZON)
            self.judge(reports.available(self.ask, self.state, name, window))
            self.judge(reports.utilization(self.ask, self.state, name, HORIZON))
        for owner in sorted({booking.owner for booking in written}):
            self.judge(reports.usage(self.ask, self.state, owner, HORIZON))

    def follow_hint(self, kind, role, message, sql_from):
        """If the refusal names a start, the statement that `sql_from` makes of it must be accepted.  It is undone."""
        start = self.session.time_in(message)
        if start is not None:
            answer = self.session.run(role, sql_from(start), keep=False)
            self.expect(not answer.sqlstate, f"hint of {kind}", answer.message)
