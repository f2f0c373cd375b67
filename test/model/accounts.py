"""Which quotas bear on whom and what they count, worked out from the rows as the manual describes."""

import math
from collections import Counter
from datetime import timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from .measure import charges, charges_on_models, integral
from .state import Quota
from .units import FUTURE, HOUR, NOW, ONE, Window, amounts, pieces

DEFAULT = "*"
# How '0' is printed.
ZERO = "units=0"
RULES = ("max_duration", "max_advance", "max_hold")
MICROSECOND = timedelta(microseconds=1)


def parent_at(state, name, time):
    row = state.owners.get(name)
    return row and next((parent for parent, until in row.former if time < until), row.parent)


def lineage(state, name, time=NOW):
    """The owner and those above it.  A first row can close a cycle in the past."""
    found = []
    while name and name not in found:
        found.append(name)
        name = parent_at(state, name, time)
    return found


def spans_where(state, holds):
    """The longest windows throughout which something about the tree is true."""
    spans = []
    for era in pieces([Window(until, until) for row in state.owners.values() for _, until in row.former]):
        if holds(era.start):
            spans.append(Window(spans.pop().start, era.end) if spans and spans[-1].end == era.start else era)
    return spans


def stays_in(state, owner, account):
    return spans_where(state, lambda time: account in lineage(state, owner, time))


def may_have(state, owner, instance):
    keepers = state.instances[instance].keepers
    return not keepers or any(name in keepers for name in lineage(state, owner))


def strangers(state):
    return [b for b in state.charged() if b.during.end > NOW and not may_have(state, b.owner, b.instance)]


def has_used_time(state, account):
    return any(
        b.state == "confirmed" and (b.during & stay).start < min((b.during & stay).end, NOW)
        for b in state.bookings.values()
        for stay in stays_in(state, b.owner, account)
    )


class Bound(NamedTuple):
    """A quota as it applies to one owner together with all beneath it."""

    account: str
    quota: Quota
    during: Window


def rows_for(state, name):
    return [q for q in state.quotas if q.owner == name] or [q for q in state.quotas if q.owner == DEFAULT]


def bounds_of(state, account):
    yield from (Bound(account, quota, quota.during) for quota in rows_for(state, account) if not quota.per_child)
    row = state.owners.get(account)
    for parent in {row.parent, *(parent for parent, _ in row.former)} - {None} if row else ():
        for span in spans_where(state, lambda time, parent=parent: parent_at(state, account, time) == parent):
            shares = (quota for quota in rows_for(state, parent) if quota.per_child and quota.during.overlap(span))
            yield from (Bound(account, quota, quota.during & span) for quota in shares)


def accounts_above(state, owners):
    """Now or in the past."""
    times = {-math.inf, *(until for row in state.owners.values() for _, until in row.former)}
    return sorted({name for owner in owners for time in times for name in lineage(state, owner, time)})


def bounds_above(state, owners):
    return [bound for account in accounts_above(state, owners) for bound in bounds_of(state, account)]


def taken_by(state, booking, models):
    instance = state.instances[booking.instance]
    return charges_on_models(instance, booking, models) if models else charges(instance, booking)


def charged_to(state, account, models=None, exempts_preemptible=False):
    """A booking, a window and what it takes then, for each stretch in which it counts."""
    return [
        (booking, during & stay, values)
        for booking in state.charged()
        if not (exempts_preemptible and booking.preemptible)
        for stay in stays_in(state, booking.owner, account)
        for during, values in taken_by(state, booking, models)
        if during.overlap(stay) and (values or not models)
    ]


def counted_by(state, bound):
    return charged_to(state, bound.account, bound.quota.models, bound.quota.exempts_preemptible)


def stretches(counted):
    return [(during, values) for _, during, values in counted]


def used_at(loads, time):
    return sum((Counter(values) for during, values in loads if during.holds(time)), Counter())


def period_at(state, bound, time):
    """The window of the budget that the instant falls under."""
    if not bound.quota.period:
        return bound.during
    local = (state.now + time * MICROSECOND).astimezone(ZoneInfo(bound.quota.time_zone))
    start = local.replace(hour=0, minute=0, second=0, microsecond=0)
    if bound.quota.period == "day":
        end = start + timedelta(days=1)
    elif bound.quota.period == "week":
        start -= timedelta(days=start.weekday())
        end = start + timedelta(days=7)
    else:
        months = {"month": 1, "quarter": 3, "year": 12}[bound.quota.period]
        start = start.replace(month=start.month - (start.month - 1) % months, day=1)
        end = (start + timedelta(days=31 * months)).replace(day=1)
    return bound.during & Window((start - state.now) // MICROSECOND, (end - state.now) // MICROSECOND)


def periods_of(state, bound, loads):
    periods = set()
    for during, _ in loads:
        time, end = during & bound.during
        while time < end:
            periods.add(period := period_at(state, bound, time))
            time = period.end
    return sorted(periods)


def figures_of(booking):
    """What each of the RULES caps."""
    held = 0 if booking.state != "held" else math.inf if booking.expires is None else booking.expires
    return booking.during.length, booking.during.start, held


def rules_broken(booking, quota):
    figures = figures_of(booking)
    return [name for name, figure, most in zip(RULES, figures, quota.rules, strict=True) if most and figure > most]


class Excess(NamedTuple):
    # Whose it is, under which row, and of what, such as "gpu", "gpu hours" or "max_hold".
    what: tuple[str, int, str]
    during: Window
    amount: int
    # Does load that is still to come have a part in it?
    is_ahead: bool


def named_in(limit):
    return {} if limit == ZERO else amounts(limit)


def caps_of(quota):
    """A quota of '0', as an amount or as hours, allows no bookings."""
    return named_in(quota.amount) | ({"bookings": 0} if ZERO in (quota.amount, quota.hours) else {})


def loads_of(state, bound):
    """Each booking also counts as one of "bookings", and as one of each rule that it breaks."""
    return [
        (during, dict(values) | dict.fromkeys(["bookings", *rules_broken(booking, bound.quota)], ONE))
        for booking, during, values in counted_by(state, bound)
    ]


def excesses_under(state, bound):
    loads, caps = loads_of(state, bound), caps_of(bound.quota) | dict.fromkeys(RULES, 0)
    for piece in pieces([bound.during, *(during for during, _ in loads)]):
        used = used_at(loads, piece.start) if bound.during.holds(piece.start) else {}
        for name in used.keys() & caps.keys():
            if used[name] > caps[name]:
                yield Excess((bound.account, bound.quota.id, name), piece, used[name] - caps[name], piece.end > NOW)
    for period in periods_of(state, bound, loads) if named_in(bound.quota.hours) else ():
        spent, to_come = integral(loads, period), integral(loads, period & FUTURE)
        for name, most in named_in(bound.quota.hours).items():
            if spent[name] > most * HOUR:
                what = bound.account, bound.quota.id, f"{name} hours"
                yield Excess(what, period, spent[name] / HOUR - most, to_come[name] > 0)


def quota_excesses(state, owners=None):
    """In the accounts that these owners are or were in; by default, in all."""
    if not state.quotas:
        return []
    owners = {booking.owner for booking in state.charged()} if owners is None else owners
    return [excess for bound in bounds_above(state, owners) for excess in excesses_under(state, bound)]


def overshoot(booking, quota, rule):
    return figures_of(booking)[RULES.index(rule)] - quota.rules[RULES.index(rule)]


def part_in(state, bound, booking, name, time):
    """What one booking, or None, has at that instant of something that the bound caps."""
    alone = state._replace(bookings={booking.id: booking} if booking else {})
    used = used_at(loads_of(alone, bound), time)[name]
    return overshoot(booking, bound.quota, name) if used and name in RULES else used


def adds_to(state, bound, excess, new, old):
    name = excess.what[2].removesuffix(" hours")
    windows = [excess.during, new.during, *([old.during] if old else []), *stays_in(state, new.owner, bound.account)]
    windows += [during for during, _ in state.instances[new.instance].capacities]
    times = (piece.start for piece in pieces(windows) if excess.during.holds(piece.start))
    return any(part_in(state, bound, new, name, time) > part_in(state, bound, old, name, time) for time in times)


def is_barred(state, new, old):
    """Whether it lies on an instance that is kept for others, or adds to an excess.  `old` is what it was, or None."""
    # A booking that changes hands, and a hold that is confirmed, are new.
    if old and (old.owner, old.state) != (new.owner, new.state):
        old = None
    # A run is one transaction, so the cards that a booking leaves are of its own making, and pay for nothing.
    stays = old and (old.instance, old.pins) == (new.instance, new.pins)
    return not may_have(state, new.owner, new.instance) or any(
        adds_to(state, bound, excess, new, old if stays or not bound.quota.models else None)
        for bound in bounds_above(state, [new.owner])
        for excess in excesses_under(state, bound)
    )


def allowance(state, owner, time):
    """By account, row, rule and dimension: the period, the cap and what is used."""
    rows = {}
    for bound in (b for name in lineage(state, owner, time) for b in bounds_of(state, name) if b.during.holds(time)):
        quota, loads, period = bound.quota, loads_of(state, bound), period_at(state, bound, time)
        for name, cap in caps_of(quota).items():
            rows[bound.account, quota.id, "amount", name] = bound.during, cap, used_at(loads, time)[name]
        for name, cap in named_in(quota.hours).items():
            rows[bound.account, quota.id, "hours", name] = period, cap, integral(loads, period)[name] / HOUR
        for name, most in zip(RULES, quota.rules, strict=True):
            if most:
                rows[bound.account, quota.id, name, None] = bound.during, most * ONE / HOUR, None
    return rows
