"""Prints an owner's bookings, from 30 days ago on, as iCalendar: python calendar_feed.py OWNER"""

import sys
from datetime import datetime, timezone

import psycopg
import vobject

BOOKINGS = """
    SELECT id, instance, demand::text, resched.gpus(pins), state, lower(during), nullif(upper(during), 'infinity')
    FROM resched.overlapping(tstzrange(now() - interval '30 days', NULL))
    WHERE owner = %s AND state <> 'blocked' AND isfinite(lower(during)) ORDER BY id
"""


def feed(owner: str) -> str:
    calendar = vobject.iCalendar()
    calendar.add("x-wr-calname").value = f"Bookings of {owner}"
    with psycopg.connect() as connection:
        for number, instance, demand, gpus, state, start, end in connection.execute(BOOKINGS, [owner]):
            properties = {
                # The same for a booking that moves, so that calendars move the event too.
                "uid": f"booking-{number}@resched",
                "summary": f"{demand} on {instance}",
                "location": instance,
                "description": gpus and f"GPUs {gpus}",
                "status": "TENTATIVE" if state == "held" else "CONFIRMED",
                "dtstamp": in_utc(datetime.now(timezone.utc)),
                "dtstart": in_utc(start),
                "dtend": end and in_utc(end),
            }
            event = calendar.add("vevent")
            for name, value in properties.items():
                if value:
                    event.add(name).value = value
    return str(calendar.serialize())


def in_utc(time: datetime) -> datetime:
    """vobject knows only its own UTC."""
    return time.astimezone(vobject.icalendar.utc)


if __name__ == "__main__":
    sys.stdout.buffer.write(feed(sys.argv[1]).encode())
