"""What must hold after every write.  Each invariant takes a Change, and yields a kind and a text for each fault."""

from collections import Counter
from collections.abc import Collection
from enum import Flag, auto
from typing import NamedTuple

from .accounts import quota_excesses, strangers
from .measure import timeline_of
from .requests import Request, broken_promises
from .session import ADMIN, TENANT
from .state import State
from .units import ALWAYS, FUTURE, NOW, ONE, Window, amounts, pieces


class May(Flag):
    """What a write is excused."""

    NOTHING = 0
    EXCEED_CAPACITY = auto()
    EXCEED_PAST_CAPACITY = auto()
    EXCEED_QUOTA = auto()
    REWRITE_HISTORY = auto()
    MOVE_OTHERS = auto()
    CUT_OTHERS = auto()
    # It names the instance, which is then not held to the ties of a group.
    BREAK_TIES = auto()


class Change(NamedTuple):
    before: State
    after: State
    role: str
    may: May
    requests: dict[int, Request]
    # The ids of the bookings that it is asked to change.
    named: Collection[int]

    def written(self):
        """Each booking that differs, as it was, or None, and as it is."""
        old = self.before.bookings
        return [(old.get(id), new) for id, new in self.after.bookings.items() if old.get(id) != new]

    def added(self):
        return [new for old, new in self.written() if not old]

    def displaced(self):
        """Those that it changed without being asked to."""
        return [(old, new) for old, new in self.written() if old and old.id not in self.named]

    def cut(self):
        return [(old, new) for old, new in self.displaced() if (old.during, old.state) != (new.during, new.state)]

    def moved(self):
        return [pair for pair in self.displaced() if pair not in self.cut()]

    def touched(self):
        """The names of the instances whose rows differ."""
        names = {booking.instance for pair in self.written() for booking in pair if booking}
        return sorted(names | {n for n, new in self.after.instances.items() if self.before.instances.get(n) != new})


class Excess(NamedTuple):
    what: str
    during: Window
    amount: int

    def __str__(self):
        return f"{self.what} is over by {self.amount / ONE:g} in {self.during}"


def worsened(before, after):
    """The excesses that are new or greater at some instant.  Those of one thing must not overlap each other."""
    for new in after:
        for piece in pieces([new.during, *(old.during for old in before)]):
            covered = (o.what == new.what and o.during.holds(piece.start) and o.amount >= new.amount for o in before)
            if new.during.holds(piece.start) and not any(covered):
                yield new._replace(during=piece)


def capacity_excesses(state, name):
    return [Excess(what, during, n) for during, at in timeline_of(state, name) for what, n in at.excess.items()]


def nothing_is_overbooked(change):
    if May.EXCEED_CAPACITY in change.may:
        return
    checked = FUTURE if May.EXCEED_PAST_CAPACITY in change.may else ALWAYS
    for name in change.touched():
        if after := capacity_excesses(change.after, name):
            for excess in worsened(capacity_excesses(change.before, name), after):
                if excess.during.overlap(checked):
                    yield "overbooked", f"on {name}, {excess}"


def is_over_quota(state, owner):
    return bool(quota_excesses(state, [owner]))


def has_shrunk(old, new):
    if not (old and old.live and not old.is_block and (old.owner, old.instance) == (new.owner, new.instance)):
        return False
    is_less = all(amount <= amounts(old.demand).get(name, 0) for name, amount in amounts(new.demand).items())
    return is_less and new.during & old.during == new.during and new.exclusive <= old.exclusive


def quotas_hold(change):
    if May.EXCEED_QUOTA in change.may:
        return
    owners = {new.owner for _, new in change.written()}
    if after := quota_excesses(change.after, owners):
        for excess in worsened(quota_excesses(change.before, owners), after):
            yield "over quota", str(excess)


def kept_instances_gain_no_strangers(change):
    for old, new in change.written():
        if new in strangers(change.after) and not has_shrunk(old, new):
            yield "on an instance that is kept for others", f"{old} became {new}"


def history(state):
    """Without ids, since a split gives the elapsed part a new one."""
    return Counter(
        (b.instance, b.owner, Window(b.during.start, min(b.during.end, NOW)), b.demand, b.pins, b.exclusive)
        for b in state.bookings.values()
        if b.has_history
    )


def history_stands(change):
    if May.REWRITE_HISTORY in change.may:
        return
    for lost in history(change.before) - history(change.after):
        yield "history changed", f"{lost} is gone"
    for old, new in change.written():
        if old and old.has_history and new.during.start < old.during.start:
            yield "history changed", f"booking {new.id} starts earlier"


def requests_hold(change):
    for old, new in change.written():
        if new.live and new.during.end > NOW and new.id in change.requests:
            for what in broken_promises(change.requests[new.id], change.after.instances[new.instance], old, new):
                yield f"request broken: {what}", f"{new} was booked with {change.requests[new.id]}"


def pins_match_demands(change):
    for _, new in change.written():
        if not new.live or new.is_block or new.exclusive:
            continue
        pins, demand = amounts(new.pins), amounts(new.demand)
        # One that has begun without cards is counted against them, but is not given any.
        needs_cards = change.after.instances[new.instance].of_kind("gpu") and not new.has_begun
        for kind in ("cpu", "gpu"):
            shares = sum(pins.get(f"{kind}/{ordinal}", 0) for ordinal in new.pinned(kind))
            if (shares or (kind == "gpu" and needs_cards)) and shares != demand.get(kind, 0):
                yield "pins differ from demand", str(new)


def pinned_devices_exist(change):
    for _, new in change.written():
        instance = change.after.instances[new.instance]
        if new.live and any(new.pinned(kind) - instance.of_kind(kind).keys() for kind in ("cpu", "gpu", "numa")):
            yield "pinned to no device", str(new)


def rights_are_kept(change):
    for old, new in set(change.written()) - set(change.displaced()):
        for booking in filter(None, (old, new)):
            if (change.role != ADMIN and booking.is_block) or (change.role == TENANT and booking.owner != TENANT):
                yield "rights exceeded", f"{change.role} wrote {booking}"


INVARIANTS = [
    nothing_is_overbooked,
    quotas_hold,
    kept_instances_gain_no_strangers,
    history_stands,
    requests_hold,
    pins_match_demands,
    pinned_devices_exist,
    rights_are_kept,
]
