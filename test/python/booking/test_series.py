"""book_series(): rules, zones, clashes, retries and changes to a whole series."""

import calendar
import itertools
import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from psycopg.types.range import Range

from booking import add_instance, fails, hours, insert, one, refused, rows
from racing import DONE, STARTED, WAITS, wait_until, window

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
THRICE = "FREQ=DAILY;COUNT=3"
FIRST = hours(1, 2)


@pytest.fixture
def room(db):
    add_instance(db, "room", "seats=2")
    return db


def series(conn, rule=THRICE, options="", first=FIRST, zone="UTC", select="booked"):
    query = f"SELECT {select} FROM resched.book_series(%s::tstzrange, %s, %s, 'seats=2'{options and ', '}{options})"
    return [row[0] if len(row) == 1 else row for row in rows(conn, query, first, rule, zone)]


def starts(conn, start, rule, zone):
    """Of hour-long occurrences, which are not kept."""
    hour = timedelta(hours=1)
    with conn.transaction(force_rollback=True):
        windows = series(conn, rule, first=Range(start, start + hour), zone=zone, select="during")
    return [each.lower.astimezone(UTC) for each in windows]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_local_time_is_kept_whatever_the_connections_zone(room):
    for own_zone in ["UTC", "America/Los_Angeles", "Pacific/Kiritimati"]:
        room.execute("SELECT set_config('timezone', %s, false)", [own_zone])
        found = starts(room, utc("2027-03-22 08:00"), "FREQ=WEEKLY;BYDAY=MO;COUNT=3", "Europe/Berlin")
        assert found == [utc("2027-03-22 08:00"), utc("2027-03-29 07:00"), utc("2027-04-05 07:00")]


def test_gaps_and_folds(room):
    for zone, expected in [
        ("Europe/Berlin", ["2027-03-27 01:30", "2027-03-28 01:30", "2027-03-29 00:30"]),
        ("europe/berlin", ["2027-10-30 00:30", "2027-10-31 00:30", "2027-11-01 01:30"]),
        ("Europe/Berlin", ["2027-10-31 01:30", "2027-11-01 01:30", "2027-11-02 01:30"]),
        ("America/New_York", ["2027-03-13 07:30", "2027-03-14 07:30", "2027-03-15 06:30"]),
        ("America/New_York", ["2027-11-06 05:30", "2027-11-07 05:30", "2027-11-08 06:30"]),
        ("Pacific/Apia", ["2011-12-29 19:00", "2011-12-30 19:00", "2011-12-31 19:00"]),
    ]:
        assert starts(room, utc(expected[0]), THRICE, zone) == [utc(each) for each in expected]


def test_until_is_inclusive_in_each_form(room):
    for until, count in [
        ("20300103", 3),
        ("20300102", 2),
        ("20300103T080000", 3),
        ("20300103T075959", 2),
        ("20300102T230000Z", 3),
        ("20300102T225959Z", 2),
        ("20300101", 1),
    ]:
        assert len(starts(room, utc("2029-12-31 23:00"), f"FREQ=DAILY;UNTIL={until}", "Asia/Tokyo")) == count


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


def test_bad_input_is_refused_by_name(room):
    for rule, sqlstate, saying in [
        ("FREQ=HOURLY;COUNT=2", "22023", '"FREQ=HOURLY" is not supported'),
        (THRICE + ";BYHOUR=9", "22023", '"BYHOUR=9" is not supported'),
        ("FREQ=DAILY", "22023", "never ends"),
        ("FREQ=DAILY;UNTIL=21300228", "22023", "before the first window"),
        (None, "22004", '"rule"'),
        ("FREQ=DAILY;COUNT=10001", "54000", "10000 occurrences"),
        ("FREQ=DAILY;UNTIL=99991231", "54000", "10000 occurrences"),
        ("FREQ=MONTHLY;BYDAY=1MO;BYMONTHDAY=20;COUNT=2", "54000", "100 years"),
        (THRICE + ";INTERVAL=99999999999", "54000", "100 years"),
    ]:
        with fails(sqlstate, saying):
            series(room, rule)
    for zone in ["CEST", "EST", "CET", "UTC+2", "+02:00", "Europe/Berlin+1", "Etc/GMT+20", "Europe", "localtime", ""]:
        with fails("22023", "IANA"):
            series(room, zone=zone)
    with fails("22004", '"time_zone"'):
        series(room, zone=None)
    for first, sqlstate in [
        (None, "22004"),
        ("empty", "22023"),
        (hours(1, None), "22023"),
        ("[294276-12-30 00:00Z, 294276-12-30 01:00Z)", "22008"),
    ]:
        with fails(sqlstate):
            series(room, first=first)
    assert one(room, "SELECT count(*) FROM resched.bookings") == 0


def test_a_clash_refuses_all_or_is_skipped(room):
    insert(room, "room", hours(25, 26), "seats=1")
    with refused("occurrence 2 of 3 cannot be booked") as caught:
        series(room)
    assert caught.value.diag.constraint_name == "within_capacity"
    assert one(room, "SELECT count(*) FROM resched.bookings") == 1

    found = series(room, options="skip_clashes => true", select="during, booked, reason ~ 'no instance has room'")
    assert found == [(FIRST, True, None), (hours(25, 26), False, True), (hours(49, 50), True, None)]
    assert rows(room, "SELECT member FROM resched.bookings WHERE group_id IS NOT NULL ORDER BY id") == [(1,), (3,)]


def test_occurrences_count_against_each_other_and_go_where_there_is_room(room):
    assert series(room, options="skip_clashes => true", first=hours(0, 30)) == [True, False, True]
    add_instance(room, "hall", "seats=9")
    assert series(room, first=hours(40, 41), select="instance") == ["room", "hall", "room"]


def test_a_retry_returns_every_occurrence(room):
    clash = insert(room, "room", hours(25, 26), "seats=1")
    options, select = "skip_clashes => true, request_key => 'k'", "id, booked, group_id, during"
    booked = series(room, options=options, select=select)
    room.execute("SELECT resched.cancel(%s)", [clash])
    assert series(room, options=options, select=select) == booked
    room.execute("SELECT resched.reschedule(%s, %s)", [booked[2][0], hours(25, 26)])
    assert series(room, options=options, select=select) == [*booked[:2], (*booked[2][:3], hours(25, 26))]
    with fails("22023", "another request"):
        series(room, "FREQ=DAILY;COUNT=4", options)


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


def test_a_series_is_changed_as_a_group(room):
    ids = series(room, options="hold => '1h'", select="id")

    def change(call, *arguments):
        return rows(room, f"SELECT state, during FROM resched.{call}", *arguments)

    assert [state for state, _ in change("confirm(%s, true)", ids[0])] == ["confirmed"] * 3
    moved = [hours(3, 5), hours(27, 29), hours(51, 53)]
    assert change("reschedule(%s, %s, whole_group => true)", ids[1], moved[1]) == [("confirmed", w) for w in moved]
    insert(room, "room", hours(54, 55), "seats=1")
    with refused():
        change("reschedule(%s, %s, whole_group => true)", ids[0], hours(6, 7))
    assert change("cancel(%s)", ids[1]) == [("cancelled", moved[1])]
    assert change("cancel(%s, true)", ids[2]) == [("cancelled", w) for w in moved]


def test_a_series_that_is_moved_across_a_clock_change_keeps_its_local_hour(room):
    first = "[2130-03-13 09:00+01, 2130-03-13 10:00+01)"
    ids = series(room, "FREQ=WEEKLY;COUNT=3", first=first, zone="Europe/Berlin", select="id")
    moved = """
        SELECT to_char(lower(during) AT TIME ZONE 'Europe/Berlin', 'MM-DD HH24:MI')
        FROM resched.reschedule(%s, %s, whole_group => true)
    """
    later = "[2130-03-20 09:00+01, 2130-03-20 10:00+01)"
    assert rows(room, moved, ids[0], later) == [("03-20 09:00",), ("03-27 09:00",), ("04-03 09:00",)]


@pytest.mark.parametrize(
    ("first", "wanted"),
    [
        (("10-28 02:30", "10-28 04:00"), ("10-28 02:30", "10-28 04:00")),
        (("10-28 02:30", "10-28 03:15"), ("10-28 02:30", "10-28 03:20")),
        (("10-28 01:00", "10-28 01:30"), ("10-28 02:30", "10-28 03:00")),
        (("03-25 01:00", "03-25 01:45"), ("03-25 02:30", "03-25 03:15")),
        (("03-25 01:00", "03-25 01:45"), ("03-25 02:00", "03-25 03:00")),
        (("03-25 01:00", "03-25 05:00"), ("04-01 01:00", "04-01 05:00")),
    ],
)
def test_a_series_moved_around_a_clock_change_is_as_if_booked_there(room, first, wanted):
    """In 2130 Berlin's clocks change on 26 March and 29 October."""
    first, wanted = ("[2130-{} Europe/Berlin, 2130-{} Europe/Berlin)".format(*ends) for ends in (first, wanted))
    room.execute("SET timezone = 'Europe/Berlin'")
    with room.transaction(force_rollback=True):
        booked_there = series(room, first=wanted, zone="Europe/Berlin", select="during")
    ids = series(room, first=first, zone="Europe/Berlin", select="id")
    moved = "SELECT array_agg(during ORDER BY id) = %s FROM resched.reschedule(%s, %s, whole_group => true)"
    assert one(room, moved, booked_there, ids[0], wanted)
