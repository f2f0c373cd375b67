"""A hotel's stays that took place, offered to resched.book in order of booking, with each room an instance.

A guest keeps one room, so a stay can be refused although the hotel has a room free on each of its nights.
"""

from datetime import datetime, time, timezone
from pathlib import Path

from .ahead import Fleet, Request, Workload
from .files import InputError, Record, by_key, read_table
from .hotel import STAYED, most_rooms_occupied, read_status, read_stay
from .lifetimes import EPOCH

ROOM = "rooms=1"


def read_request(record: Record) -> Request:
    stay = read_stay(record)
    booked = datetime.combine(record.day("booked"), time(), timezone.utc)
    return Request(stay.id, booked, stay.arrival, stay.departure, ROOM)


def in_the_future(requests: list[Request]) -> list[Request]:
    shift = EPOCH - min(request.start for request in requests)
    return [Request(r.name, r.booked + shift, r.start + shift, r.end + shift, r.demand) for r in requests]


def read(path: Path, rooms: int | None) -> Workload:
    records = list(by_key(read_table(path, "id", "booked", "arrival", "nights", "status"), "id").values())
    stays = (read_request(record) for record in records if read_status(record) == STAYED)
    requests = [stay for stay in stays if stay.start < stay.end]
    if not requests:
        raise InputError(f"nobody stayed a night in {path}")
    try:
        return Workload(Fleet(rooms or most_rooms_occupied(records), ROOM), in_the_future(requests))
    except OverflowError:
        raise InputError(f"the dates in {path} lie thousands of years apart") from None
