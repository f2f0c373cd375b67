"""Compares resched's reports with the model's own sums.  Each check yields a kind and a text for each fault."""

import math
import re
from collections import Counter
from functools import reduce
from operator import and_, or_

from . import accounts
from .measure import integral, timeline_of
from .session import call, offset
from .state import window as window_from
from .units import FUTURE, HOUR, ONE, amounts, instant, show


def differ(reported, expected):
    """Whether figures differ by more than the rounding of a quotient."""
    return any(not math.isclose(reported.get(n, 0), expected.get(n, 0), rel_tol=1e-12) for n in {*reported, *expected})


def compare(kind, reported, expected):
    if differ(reported, expected):
        yield kind, f"reported {show(reported)}; expected {show(expected)}"


def in_hours(stretches, window):
    return {name: total / HOUR for name, total in integral(stretches, window).items()}


def column(rows, number):
    return {row[0]: float(row[number]) * ONE for row in rows}


def available(ask, state, name, window):
    [[free]] = ask(f"SELECT {call('available', name, window)}")
    expected = reduce(and_, (at.free for during, at in timeline_of(state, name) if during.overlap(window)))
    yield from compare("available", amounts(free), expected)


def utilization(ask, state, name, window):
    rows = ask(f"SELECT dimension, capacity_hours, used_hours, peak FROM {call('utilization', window, instance=name)}")
    moments = [(during, at) for during, at in timeline_of(state, name) if during.overlap(window)]
    capacity, used = [(during, at.capacity) for during, at in moments], [(during, at.used) for during, at in moments]
    yield from compare("utilization: capacity_hours", column(rows, 1), in_hours(capacity, window))
    yield from compare("utilization: used_hours", column(rows, 2), in_hours(used, window))
    yield from compare("utilization: peak", column(rows, 3), reduce(or_, (values for _, values in used), Counter()))


def usage(ask, state, owner, window, models=None):
    rows = ask(f"SELECT dimension, hours FROM {call('usage', window, owner, models=models)}")
    expected = in_hours(accounts.stretches(accounts.charged_to(state, owner, models)), window)
    yield from compare("usage by models" if models else "usage", column(rows, 1), expected)


def bounds_of(column):
    return f"{offset(f'lower({column})')}, {offset(f'upper({column})')}"


def window_of(start, end):
    return window_from(start and int(start), end and int(end))


def is_about(reported, expected):
    """Hours are reported to six places."""
    if reported is None or expected is None:
        return reported is expected
    return math.isclose(float(reported) * ONE, expected, rel_tol=1e-12, abs_tol=2)


def allowance(ask, state, owner, time):
    columns = f"owner, quota, rule, dimension, {bounds_of('period')}, cap, used, remaining"
    rows = ask(f"SELECT {columns} FROM allowance('{owner}', {instant(time)})")
    expected = accounts.allowance(state, owner, time)
    if Counter((account, int(quota), *what) for account, quota, *what in (row[:4] for row in rows)) != Counter(
        [*expected]
    ):
        yield "allowance's limits", f"reported {rows}; expected {expected}"
        return
    for account, quota, rule, dimension, start, end, *figures in rows:
        period, cap, used = expected[account, int(quota), rule, dimension]
        wanted = cap, used, None if used is None else max(cap - used, 0)
        if window_of(start, end) != period or not all(map(is_about, figures, wanted)):
            yield "allowance's figures", f"reported {rows}; expected {expected}"


def audit_of_owners(ask, state):
    rows = ask(f"SELECT instance, owner, dimension, {bounds_of('during')}, used - capacity, bookings FROM audit()")
    listed = sorted(int(row[6].strip("{}")) for row in rows if row[2] == "owners")
    if listed != [booking.id for booking in accounts.strangers(state)]:
        yield "audit of kept instances", f"reported {listed}"

    def meets(row, excess):
        account, _, name = excess.what
        dimension = re.sub(r' on cards of model .*"', "", row[2])
        return (row[1], dimension) == (account, name) and window_of(*row[3:5]).overlap(excess.during)

    reported = [row for row in rows if row[0] is None]
    expected = [excess for excess in accounts.quota_excesses(state) if excess.is_ahead]
    for excess in expected:
        if not any(meets(row, excess) for row in reported):
            yield "audit misses an excess of a quota", str(excess)
    for row in reported:
        if not any(meets(row, e) and (e.what[2] in accounts.RULES or is_about(row[5], e.amount)) for e in expected):
            yield "audit shows no real excess of a quota", f"reported {row}; expected {expected}"


def audit(ask, state):
    reported = {name for [name] in ask("SELECT DISTINCT instance FROM audit() WHERE owner IS NULL")}
    for name in state.instances:
        over = {what for during, at in timeline_of(state, name) if during.overlap(FUTURE) for what in at.excess}
        if over and name not in reported:
            yield "audit misses an excess", f"{name} is over in {sorted(over)}"
        if name in reported and not over:
            yield "audit shows no real excess", name
