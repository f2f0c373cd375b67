"""What every rule stands on: a fresh fleet, a way to write that checks the invariants, and a record of the steps."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis.stateful import RuleBasedStateMachine

from . import accounts, reports, room
from .draws import HORIZON
from .invariants import INVARIANTS, Change, May
from .session import ADMIN, NO_ROOM, TENANT, call, update
from .state import State, read_bookings, read_state
from .units import NOW

OUTCOMES = {None: "accepted", NO_ROOM: "refused", "42501": "denied", "22023": "invalid", "P0002": "not found"}
OUTCOMES |= {"23514": "invalid", "23001": "invalid"}

UNBOUNDED = "DELETE FROM quotas; UPDATE instances SET owners = NULL; UPDATE bookings SET flexible = false"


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
        self.requests = {}
        # What the last write changed without being asked to.
        self.displaced = []
        session.begin()
        self.state = State(session.now, {}, (), {}, {})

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

    def in_the_way(self):
        """The bookings that could be moved, or failing that cut."""
        ahead = [b for b in self.state.bookings.values() if b.live and b.during.end > NOW]
        return [b for b in ahead if b.flexible and not b.has_begun] or [b for b in ahead if b.preemptible]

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

    def state_seen_by(self, role):
        seen = {id: b for id, b in self.state.bookings.items() if role != TENANT or b.owner == TENANT}
        return self.state._replace(bookings=seen)

    def questions_foretell(self, owner, held, preemptible):
        """They take a booking for confirmed and not preemptible."""
        quotas = [bound.quota for bound in accounts.bounds_above(self.state, [owner])]
        return not any((held and q.rules[2]) or (preemptible and q.exempts_preemptible) for q in quotas)

    def check_refusal(self, kind, role, sql):
        """Without quotas and kept instances, the refused write must fail too, or give what the model forbids."""
        before = self.state
        if not before.quotas and not any(instance.keepers for instance in before.instances.values()):
            return
        if self.session.run(role, sql, keep=False, given=UNBOUNDED).sqlstate:
            return
        found = self.session.before_undoing(read_bookings)
        was = {id: booking._replace(flexible=False) for id, booking in before.bookings.items()}
        changed = [booking for id, booking in found.items() if booking != was.get(id)]
        if not any(booking.preempted_by for booking in changed):
            after = before._replace(bookings=found)
            is_barred = any(accounts.is_barred(after, booking, was.get(booking.id)) for booking in changed)
            self.expect(is_barred, f"{kind} is refused only as the model says", str(changed))

    def count(self, kind, outcome):
        self.record.steps[kind, outcome] += 1

    def write(
        self,
        kind,
        role,
        sql,
        *,
        errors=(),
        may=May.NOTHING,
        named=(),
        request=None,
        again=None,
        search=None,
        fleet=False,
    ):
        """Takes a step, and checks what it leaves.

        `errors` are the SQLSTATEs that it may end in, besides a refusal.  `named` are the bookings that it is asked to
        change, and `request` is remembered for those that it makes.  `again` gives a statement that asks for just what
        it got, if `sql` may get less, and `search` one that asks for any start that would have done.  `fleet` says
        that it writes to other tables than bookings.
        """
        self.displaced = []
        answer = self.session.run(role, sql)
        if answer.sqlstate:
            self.count(kind, OUTCOMES.get(answer.sqlstate, "failed"))
            if answer.sqlstate not in (NO_ROOM, *errors):
                self.fault(f"{kind} failed with {answer.sqlstate}", answer.message)
            return answer
        before = self.state
        self.state = read_state(self.session) if fleet else before._replace(bookings=read_bookings(self.session))
        self.count(kind, "no change" if self.state == before else "accepted")
        if request:
            self.requests |= dict.fromkeys(self.state.bookings.keys() - before.bookings.keys(), request)
        if self.state != before:
            change = Change(before, self.state, role, may, self.requests, before.bookings if fleet else named)
            self.displaced = change.displaced()
            self.check(change)
            if self.displaced:
                self.check_need(kind, change, again(change.added()) if again else sql, search)
        return answer

    def is_accepted_among(self, bookings, change, sql):
        """Whether the write succeeds if these are the bookings, and none gives way.  It is undone."""
        given = [f"DELETE FROM bookings WHERE id = {id}" for id in self.state.bookings.keys() - bookings.keys()]
        for b in bookings.values():
            if b != self.state.bookings[b.id]:
                given.append(
                    update(b, instance=b.instance, during=b.during, demand=b.demand, pins=b.pins, state=b.state)
                )
        named = ",".join(map(str, change.named))
        given.append(f"UPDATE bookings SET flexible = false, preemptible = false WHERE id <> ALL ('{{{named}}}')")
        answer = self.session.run(change.role, sql, keep=False, given="; ".join(given))
        self.expect(answer.sqlstate in (None, NO_ROOM), "a second try is accepted or refused", answer.message)
        return not answer.sqlstate

    def check_need(self, kind, change, sql, search):
        """A search cuts at the first start where that helps, though its cuts may then leave room at a later one."""
        before, verb = change.before, "cuts" if change.cut() else "moves"
        self.record.checks[f"{kind} {verb}"] += 1
        had_room = self.is_accepted_among(before.bookings, change, search or sql)
        self.expect(not had_room, "room is made only if there is none")
        for old, _ in change.cut():
            spared = before.bookings | {new.id: new for _, new in change.displaced()} | {old.id: old}
            # A booking that was moved may lie in the time that the cut frees.
            if not room.overbooks(before, before._replace(bookings=spared), old.instance):
                self.expect(not self.is_accepted_among(spared, change, sql), "each cut is needed", str(old))

    def judge_change(self, change):
        for invariant in INVARIANTS + room.INVARIANTS:
            self.judge(invariant(change))
        self.record.checks["a move"] += len(change.moved())
        self.record.checks["a cut"] += len(change.cut())
        self.record.checks["a member is given another instance"] += sum(bool(m[0]) for m in room.placed_members(change))

    def check(self, change):
        self.judge_change(change)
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
