"""book_series() against a plain expansion of random rules, and retries that race."""

import calendar
import itertools
import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from psycopg.types.range import Range

from booking import add_instance, one, rows
from racing import DONE, STARTED, WAITS, wait_until, window

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
THRICE = "FREQ=DAILY;COUNT=3"


@pytest.fixture
def room(db):
    add_instance(db, "room", "seats=2")
    return db


def starts(conn, start, rule, zone):
    """Of hour-long occurrences, which are not kept."""
    query = "SELECT lower(during) FROM resched.book_series(%s::tstzrange, %s, %s, 'seats=2')"
    with conn.transaction(force_rollback=True):
        found = rows(conn, query, Range(start, start + timedelta(hours=1)), rule, zone)
    return [each.astimezone(UTC) for (each,) in found]


def periods(first, frequency, week_start):
    """The days of each day, week, month or year, from the one that holds `first`."""
    day = {"DAILY": first, "WEEKLY": first - timedelta((first.weekday() - week_start) % 7)}.get(frequency)
    day = day or first.replace(day=1, month=1 if frequency == "YEARLY" else first.month)
    while True:
        length = {"DAILY": 1, "WEEKLY": 7, "YEARLY": 365 + calendar.isleap(day.year)}.get(frequency)
        length = length or calendar.monthrange(day.year, day.month)[1]
        yield [day + timedelta(i) for i in range(length)]
        day += timedelta(length)


def pick(items, places):
    """Place 0 is every item."""
    if 0 in places:
        return items
    return sorted({items[place - (place > 0)] for place in places if abs(place) <= len(items)})


def expand(first, last, frequency, interval, week_start, weekdays, month_days, months, positions):
    if not weekdays and not month_days:
        weekdays = [(0, first.weekday())] if frequency == "WEEKLY" else []
        month_days = [first.day] if frequency in ("MONTHLY", "YEARLY") else []
        months = months or ([first.month] if frequency == "YEARLY" else [])
    for days in itertools.islice(periods(first, frequency, week_start), 0, None, interval):
        if days[0] > last:
            return
        groups = [[day for day in days if day.month == month] for month in months] or [days]
        days = [day for group in groups for day in group]
        if weekdays:
            named = [([d for d in group if d.weekday() == name], [nth]) for group in groups for nth, name in weekdays]
            days = {day for alike, places in named for day in pick(alike, places)}
        if month_days:
            days = [day for day in days if day in pick(next(periods(day, "MONTHLY", 0)), month_days)]
        yield from (day for day in pick(sorted(days), positions or [0]) if first < day <= last)


def test_random_rules_match_an_expansion_by_periods(room):
    chance = random.Random(1)

    def some(choices):
        return chance.sample(choices, chance.choice([0, 0, 1, 2, 4]))

    for _ in range(150):
        frequency = chance.choice(["DAILY", "WEEKLY", "MONTHLY", "MONTHLY", "YEARLY", "YEARLY"])
        interval, week_start = chance.choice([1, 1, 2, 3]), chance.randrange(7)
        ordinals = [0, 0, 0, 1, 2, 5, -1, -2] if frequency in ("MONTHLY", "YEARLY") else [0]
        weekdays = [(chance.choice(ordinals), day) for day in some(range(7))]
        month_days = some([1, 2, 13, 29, 30, 31, -1, -2, -31]) if frequency != "WEEKLY" else []
        months = some(range(1, 13))
        positions = some([1, 2, 3, -1, -2]) if weekdays or month_days or months else []
        zone = ZoneInfo(chance.choice(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]))
        clock = time(chance.choice([0, 2, 9, 23]), 15)
        start = datetime.combine(date(2019, 1, 1) + timedelta(chance.randrange(700)), clock, zone).astimezone(UTC)
        local = start.astimezone(zone)
        reach = {"DAILY": 40, "WEEKLY": 100, "MONTHLY": 400, "YEARLY": 1200}[frequency]
        last = local.date() + timedelta(chance.randrange(reach))

        days = expand(local.date(), last, frequency, interval, week_start, weekdays, month_days, months, positions)
        expected = [start, *(datetime.combine(day, local.time(), zone).astimezone(UTC) for day in days)]
        parts = {
            "FREQ": [frequency],
            "INTERVAL": [interval],
            "WKST": [DAYS[week_start]],
            "BYDAY": [f"{nth or ''}{DAYS[day]}" for nth, day in weekdays],
            "BYMONTHDAY": month_days,
            "BYMONTH": months,
            "BYSETPOS": positions,
            **chance.choice([{"UNTIL": [f"{last:%Y%m%d}"]}, {"COUNT": [len(expected)]}]),
        }
        texts = [f"{name}={','.join(map(str, values))}" for name, values in parts.items() if values]
        rule = ";".join(chance.sample(texts, len(texts)))
        assert starts(room, start, rule, zone.key) == expected, (local, zone, rule)


def twin_call(skip):
    return (
        "CREATE TEMP TABLE answer AS SELECT id, booked FROM resched.book_series("
        f"{window(1, 2)}, '{THRICE}', 'UTC', 'seats=6', {skip}, 'kestrel', request_key => 'k')"
    )


def answers(*clients):
    return [rows(client.connection, "TABLE answer") for client in clients]


@pytest.mark.parametrize(("skip", "ending"), [(False, "COMMIT"), (True, "COMMIT"), (True, "ROLLBACK")])
def test_a_retry_waits_for_its_twin(race, db, skip, ending):
    a, b = race.clients(2)
    a.begin(twin_call(skip))
    assert b.step(twin_call(skip)) == WAITS
    a.do(ending)
    assert b.finish() == DONE
    kept = rows(db, "SELECT id, true FROM resched.bookings ORDER BY member")
    assert len(kept) == 3 and answers(b) == [kept]


def test_twins_that_set_out_together_book_once(race, db):
    a, b = race.clients(2)
    a.run_until(STARTED, twin_call(True))
    b.send(twin_call(True))
    wait_until(lambda: one(db, "SELECT pg_blocking_pids(%s)", b.pid) == [a.pid])
    a.release()
    assert (a.finish(), b.finish()) == (DONE, DONE)
    kept = rows(db, "SELECT id, true FROM resched.bookings ORDER BY member")
    assert len(kept) == 3 and answers(a, b) == [kept, kept]
