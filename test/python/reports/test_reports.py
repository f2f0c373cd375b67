"""utilization and usage against a sum over every slot of random bookings."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest
from psycopg.types.range import Range

from booking import add_instance, insert, rows

SLOT = timedelta(minutes=10)
SLOTS = 6 * 24 * 9
PERIODS = {
    "1 hour": lambda local: (local.date(), local.hour, local.utcoffset()),
    "1 day": lambda local: local.date(),
    "1 week": lambda local: local.isocalendar()[:2],
    "1 month": lambda local: local.month,
}


def exactly(slots):
    return pytest.approx(Decimal(slots) / 6, rel=Decimal("1e-15"), abs=0)


def book_at_random(db, rng, start):
    """Returns the capacity by slot, and the live bookings as (owner, slots, demand); maintenance has no owner."""

    def window(first, last):
        return Range(start + first * SLOT, start + last * SLOT, "[)")

    add_instance(db, "kestrel", "cpu=400, seats=90")
    db.execute(
        "INSERT INTO resched.capacities (instance, during, amount) VALUES ('kestrel', %s, 'cpu=7')", [window(300, 700)]
    )
    capacity = [{"cpu": 400 + 7 * (300 <= slot < 700), "seats": 90} for slot in range(SLOTS)]
    insert(db, "kestrel", window(280, 320), "cpu=1", exclusive=True, owner="sole")
    live = [("sole", range(280, 320), None)]
    while len(live) < 30:
        first = rng.randrange(-50, SLOTS)
        last = first + rng.randrange(1, 400)
        if first < 320 and last > 280:
            continue
        demand = {"cpu": Decimal(rng.randrange(1, 9000)) / 1000, "seats": rng.randrange(3)}
        state, owner = rng.choice(["confirmed", "confirmed", "held", "blocked", "cancelled"]), rng.choice("abc")
        insert(
            db, "kestrel", window(first, last), "cpu={cpu}, seats={seats}".format(**demand), state=state, owner=owner
        )
        if state != "cancelled":
            live.append((None if state == "blocked" else owner, range(first, last), demand))
    return capacity, live


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Paris", "2030-03-26"),
        ("Europe/Paris", "2030-10-24"),
        ("Asia/Kolkata", "2030-12-27"),
        ("America/Sao_Paulo", "2018-11-04"),  # starts on a day without a midnight
        ("America/Havana", "2019-10-31"),  # has two midnights in one day
        ("Pacific/Apia", "2011-12-26"),  # skips a day
    ],
)
def test_totals_equal_a_sum_over_every_slot(db, zone, day):
    start = datetime.fromisoformat(f"{day}T09:20").replace(tzinfo=UTC)
    window = Range(start, start + SLOTS * SLOT, "[)")
    capacity, live = book_at_random(db, random.Random(day), start)
    for step, period in PERIODS.items():
        utilization, usage = [], []
        for _, group in groupby(range(SLOTS), lambda slot: period((start + slot * SLOT).astimezone(ZoneInfo(zone)))):  # noqa: B023
            slots = list(group)
            during = Range(start + slots[0] * SLOT, start + (slots[-1] + 1) * SLOT, "[)")
            for dimension in ("cpu", "seats"):
                load, by_owner, bookings, blocked = Counter(), Counter(), defaultdict(set), 0
                for number, (owner, held, demand) in enumerate(live):
                    for slot in range(max(held.start, slots[0]), min(held.stop, slots[-1] + 1)):
                        amount = (demand or capacity[slot])[dimension]
                        if owner is None:
                            blocked += amount
                        elif amount:
                            load[slot] += amount
                            by_owner[owner] += amount
                            bookings[owner].add(number)
                total, used = sum(capacity[slot][dimension] for slot in slots), sum(load.values())
                share = exactly(Decimal(used) * 6 / total)
                peak = max(load.values(), default=0)
                utilization.append(
                    ("kestrel", during, dimension, exactly(total), exactly(used), peak, share, exactly(blocked))
                )
                usage += [
                    (owner, during, dimension, exactly(by_owner[owner]), len(bookings[owner])) for owner in by_owner
                ]
        assert rows(db, "SELECT * FROM resched.utilization(%s, %s, time_zone => %s)", window, step, zone) == utilization
        usage.sort(key=lambda row: row[0])
        assert rows(db, "SELECT * FROM resched.usage(%s, step => %s, time_zone => %s)", window, step, zone) == usage
