"""Compares resched's reports with the model's own sums.  Each check yields a kind and a text for each fault."""

import math
from collections import Counter
from functools import reduce
from operator import and_, or_

from .measure import charges_of, integral, timeline_of
from .session import call
from .units import FUTURE, HOUR, ONE, amounts, show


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


def usage(ask, state, owner, window):
    rows = ask(f"SELECT dimension, hours FROM {call('usage', window, owner)}")
    yield from compare("usage", column(rows, 1), in_hours(charges_of(state, owner), window))


def audit(ask, state):
    reported = {name for [name] in ask("SELECT DISTINCT instance FROM audit()")}
    for name in state.instances:
        over = {what for during, at in timeline_of(state, name) if during.overlap(FUTURE) for what in at.excess}
        if over and name not in reported:
            yield "audit misses an excess", f"{name} is over in {sorted(over)}"
        if name in reported and not over:
            yield "audit shows no real excess", name
