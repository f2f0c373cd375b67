"""utilization, usage and the views of bookings."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest
from psycopg.types.range import Range

from booking import add_instance, fails, hours, insert, one, rows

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


def test_without_a_zone_steps_count_from_the_start(db):
    add_instance(db, "kestrel", "cpu=1")
    found = rows(db, "SELECT during FROM resched.utilization(%s, '1 day')", hours(9, 40))
    assert found == [(hours(9, 33),), (hours(33, 40),)]


def test_the_largest_amounts_stay_exact(db):
    most = 10**24 - 1
    add_instance(db, "vault", f"storage={most}")
    insert(db, "vault", hours(0, 10**6), f"storage={most}")
    found = rows(db, "SELECT capacity_hours, used_hours FROM resched.utilization(%s)", hours(0, 2 * 10**6))
    assert found == [(most * 2 * 10**6, most * 10**6)]
    assert one(db, "SELECT hours FROM resched.usage('(,)')") == most * 10**6


def test_odd_windows_count_for_what_they_say(db):
    add_instance(db, "kestrel", "cpu=9000000000")
    insert(db, "kestrel", "[2130-03-01 00:00Z, 2130-03-01 01:00Z]", "cpu=3600000000", owner="closed")
    insert(db, "kestrel", "(2130-03-01 01:00Z,)", "cpu=3600000000", owner="open")
    insert(db, "kestrel", hours(0, 2), "cpu=1", owner="lapsed", state="held", expires_at="2000-01-01")
    found = rows(db, "SELECT owner, hours FROM resched.usage(%s, step => '1 hour')", hours(0, 2))
    assert found == [("closed", 3600000000), ("closed", 1), ("open", 3599999999)]
    assert one(db, "SELECT used_hours FROM resched.utilization(%s)", hours(0, 2)) == 7200000000
    assert rows(db, "SELECT during, hours FROM resched.usage('(,)', 'open')") == [(Range(None, None), Decimal("inf"))]


def test_maintenance_forced_over_a_booking_takes_only_what_is_left(db):
    add_instance(db, "kestrel", "cpu=8")
    insert(db, "kestrel", hours(0, 2), "cpu=3")
    db.execute("SELECT resched.block('kestrel', %s, force => true)", [hours(1, 3)])
    assert rows(db, "SELECT used_hours, blocked_hours, peak FROM resched.utilization(%s)", hours(0, 4)) == [(6, 13, 3)]


def test_utilization_stays_between_0_and_1(db):
    add_instance(db, "kestrel", "cpu=8")
    insert(db, "kestrel", hours(0, 3), "cpu=6")
    for during, amount in ((hours(1, 2), "cpu=4"), (hours(2, 3), "cpu=0")):
        db.execute("SELECT resched.set_capacity('kestrel', %s, %s, force => true)", [amount, during])
    found = rows(db, "SELECT used_hours, utilization FROM resched.utilization(%s, '1 hour')", hours(0, 3))
    assert found == [(6, Fraction(3, 4)), (6, 1), (6, None)]


def test_bad_arguments(db):
    for function in ("utilization", "usage"):
        for arguments, sqlstate, saying in [
            ("NULL", "22004", "null"),
            ("'empty'", "22023", "empty"),
            ("'[2130-01-01,)', step => '1 day', time_zone => 'UTC'", "22023", "an end"),
            ("'[2130-01-01, 2131-01-01)', step => '0', time_zone => 'UTC'", "22023", "positive"),
            ("'[2130-01-01, 2131-01-01)', step => '-1 day', time_zone => 'UTC'", "22023", "positive"),
            ("'[2130-01-01, 2131-01-01)', step => '1 second', time_zone => 'UTC'", "54000", "steps"),
            ("'[2130-01-01, 2131-01-01)', time_zone => 'Europe/Atlantis'", "22023", "Atlantis"),
        ]:
            with fails(sqlstate, saying):
                db.execute(f"SELECT * FROM resched.{function}({arguments})")
    with fails("P0002"):
        db.execute("SELECT resched.utilization(%s, instance => 'absent')", [hours(0, 1)])


def test_format_bytes(conn):
    exact = "SELECT array_agg(resched.format_bytes(n)) FROM unnest(%s::numeric[]) n"
    assert one(conn, exact, [0, 1025, 64 << 30, 16 * 10**9]) == ["0", "1025", "64Gi", "16G"]
    rounded = "SELECT array_agg(resched.format_bytes(n, 1)) FROM unnest(%s::numeric[]) n"
    assert one(conn, rounded, [0, 1025, 64 << 30, 17 * 10**11, 2**20 - 1]) == ["0", "1Ki", "64Gi", "1.5Ti", "1Mi"]


def test_views(db):
    add_instance(db, "kestrel", "cpu=64")
    db.execute("""
        INSERT INTO resched.bookings (instance, demand, owner, during, state, expires_at)
        SELECT 'kestrel', 'cpu=1', owner, tstzrange(now() + starts * day, now() + ends * day),
               state, now() + lapses * day
        FROM CAST('1 day' AS interval) AS day,
             (VALUES ('over', -2, -1, 'confirmed', NULL), ('endless', -1, NULL, 'confirmed', NULL),
                     ('begun', -1, 1, 'confirmed', NULL), ('later', 3, 4, 'confirmed', 1), ('held', 2, 3, 'held', 1),
                     ('lapsed', 2, 3, 'held', -1), ('cancelled', -1, 1, 'cancelled', NULL)
             ) AS b (owner, starts, ends, state, lapses)
    """)
    assert rows(db, "SELECT owner, ends_in < '1 day' FROM resched.running") == [("begun", True), ("endless", None)]
    assert rows(db, "SELECT owner, starts_in < '2 days' FROM resched.upcoming") == [("held", True), ("later", False)]
    assert rows(db, "SELECT owner, lapses_in BETWEEN '23 hours' AND '1 day' FROM resched.lapsing") == [("held", True)]


@pytest.fixture
def roles(admin):
    admin.execute("CREATE ROLE tenant; CREATE ROLE outsider")
    yield
    admin.execute("DROP ROLE tenant, outsider")


def test_rights(roles, db):
    for name in ("kestrel", "secret"):
        add_instance(db, name, "cpu=8")
    for owner in ("tenant", "other"):
        insert(db, "kestrel", hours(0, 1), "cpu=1", owner=owner, state="held", expires_at="2129-01-01")
        insert(db, "kestrel", "(,)", "cpu=2", owner=owner)
    db.execute("""
        SELECT resched.grant_access('tenant', 'read', own_only => true);
        ALTER TABLE resched.instances ENABLE ROW LEVEL SECURITY;
        CREATE POLICY open ON resched.instances USING (name <> 'secret');
        SET ROLE tenant
    """)
    window = "('[2130-03-01 00:00Z, 2130-03-01 01:00Z)')"
    naming = ["running", "upcoming", "lapsing", f"usage{window}"]
    for source in naming:
        assert rows(db, f"SELECT owner FROM resched.{source}") == [("tenant",)]
    assert rows(db, f"SELECT instance, used_hours FROM resched.utilization{window}") == [("kestrel", 6)]
    picture = one(db, f"SELECT resched.chart_svg{window}")
    assert ">75%<" in picture and "secret" not in picture

    db.execute("SET ROLE outsider")
    for source in [*naming, f"utilization{window}", f"chart{window}", f"chart_svg{window}"]:
        with fails("42501"):
            db.execute(f"SELECT * FROM resched.{source}")
