"""A hotel's advance bookings, one room each, offered in the order of the file."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone
from itertools import accumulate
from pathlib import Path

from .files import InputError, Record, by_key, read_table
from .session import INSERT_BOOKING, Connection, Outcome, add_instance, admit

STAYED = "S"
STATUSES = (STAYED, "C", "N")
OWN_TABLE = "reservations"


@dataclass(frozen=True)
class Stay:
    id: str
    arrival: datetime
    departure: datetime


def read_stay(record: Record) -> Stay:
    arrival = datetime.combine(record.day("arrival"), time(), timezone.utc)
    try:
        return Stay(record.text("id"), arrival, arrival + timedelta(days=record.number("nights")))
    except OverflowError:
        raise record.error("the stay ends after the year 9999; check arrival and nights") from None


def read_status(record: Record, way_out: str = "") -> str:
    status = record.text("status").upper()
    if status not in STATUSES:
        raise record.error(f'status is "{record.text("status")}"; write S, C or N{way_out}')
    return status


def most_rooms_occupied(records: list[Record]) -> int:
    changes: Counter[datetime] = Counter()
    for record in records:
        if read_status(record, ", or give --rooms") == STAYED:
            stay = read_stay(record)
            changes[stay.arrival] += 1
            changes[stay.departure] -= 1
    return max(accumulate(changes[day] for day in sorted(changes)), default=0)


def admit_as_bookings(connection: Connection, stays: list[Stay], rooms: int) -> list[bool]:
    add_instance(connection, "hotel", f"rooms={rooms}")
    offers = [("hotel", stay.arrival, stay.departure, "rooms=1") for stay in stays]
    return admit(connection, INSERT_BOOKING, offers, "bookings")


def admit_to_own_table(connection: Connection, stays: list[Stay], rooms: int) -> list[bool]:
    connection.execute(f"""
        CREATE TABLE hotels (id integer PRIMARY KEY, rooms integer);
        CREATE TABLE {OWN_TABLE} (hotel_id integer REFERENCES hotels, check_in date, check_out date);
        SELECT resched.add_constraint('{OWN_TABLE}', key => 'hotel_id', during => 'check_in, check_out',
                                      capacity_column => 'hotels.rooms')
    """)
    connection.execute("INSERT INTO hotels VALUES (1, %s)", (rooms,))
    insert = f"INSERT INTO {OWN_TABLE} VALUES (1, offer[1]::date, offer[2]::date)"
    return admit(connection, insert, [(stay.arrival.date(), stay.departure.date()) for stay in stays], "bookings")


def replay(connection: Connection, path: Path, rooms: int | None, own_table: bool) -> Outcome:
    records = read_table(path, "id", "arrival", "nights", *([] if rooms else ["status"]))
    if not records:
        raise InputError(f"{path} holds no bookings")
    stays = [stay for stay in map(read_stay, by_key(records, "id").values()) if stay.arrival < stay.departure]
    rooms = rooms or most_rooms_occupied(records)
    if not rooms:
        raise InputError(f"nobody stayed a night in {path}, so give the size of the hotel with --rooms")

    admitted = (admit_to_own_table if own_table else admit_as_bookings)(connection, stays, rooms)
    rejected: list[tuple[str, ...]] = [(stay.id,) for stay, fits in zip(stays, admitted, strict=True) if not fits]
    summary = {
        "rooms": f"{rooms:,}",
        "bookings": f"{len(stays):,}",
        "left out": f"{len(records) - len(stays):,} (no nights)",
        "accepted": f"{len(stays) - len(rejected):,}",
        "rejected": f"{len(rejected):,}",
    }
    return Outcome(summary, rejected)
