"""A hotel's advance bookings, one room each, offered in the order of the file."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone
from itertools import accumulate
from pathlib import Path

from .files import InputError, Record, by_key, read_table
from .session import Connection, Outcome, add_instance, admit, with_progress

STAYED = "S"
STATUSES = (STAYED, "C", "N")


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


def most_rooms_occupied(records: list[Record]) -> int:
    changes: Counter[datetime] = Counter()
    for record in records:
        status = record.text("status").upper()
        if status not in STATUSES:
            raise record.error(f'status is "{record.text("status")}"; write S, C or N, or give --rooms')
        if status == STAYED:
            stay = read_stay(record)
            changes[stay.arrival] += 1
            changes[stay.departure] -= 1
    return max(accumulate(changes[day] for day in sorted(changes)), default=0)


def replay(connection: Connection, path: Path, rooms: int | None) -> Outcome:
    records = read_table(path, "id", "arrival", "nights", *([] if rooms else ["status"]))
    if not records:
        raise InputError(f"{path} holds no bookings")
    stays = [stay for stay in map(read_stay, by_key(records, "id").values()) if stay.arrival < stay.departure]
    rooms = rooms or most_rooms_occupied(records)
    if not rooms:
        raise InputError(f"nobody stayed a night in {path}, so give the size of the hotel with --rooms")

    add_instance(connection, "hotel", f"rooms={rooms}")
    rejected: list[tuple[str, ...]] = [
        (stay.id,)
        for stay in with_progress(stays, "bookings")
        if not admit(connection, "hotel", stay.arrival, stay.departure, "rooms=1")
    ]
    summary = {
        "rooms": f"{rooms:,}",
        "bookings": f"{len(stays):,}",
        "left out": f"{len(records) - len(stays):,} (no nights)",
        "accepted": f"{len(stays) - len(rejected):,}",
        "rejected": f"{len(rejected):,}",
    }
    return Outcome(summary, rejected)
