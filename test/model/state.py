"""What the tables hold, read as plain rows.  These are facts: no function of resched's has a part in them."""

import json
import math
from datetime import datetime
from typing import NamedTuple

from .session import offset
from .units import NOW, Window, amounts, millionths


class Booking(NamedTuple):
    id: int
    instance: str
    during: Window
    demand: str
    pins: str | None
    exclusive: bool
    owner: str
    state: str
    lapsed: bool
    group: str | None
    flexible: bool
    preemptible: bool
    preempted_by: int | None
    expires: int | None
    # A hash of the columns that the model has no other use for.
    rest: int

    @property
    def live(self):
        return self.state != "cancelled" and not self.lapsed

    @property
    def is_block(self):
        return self.state == "blocked"

    @property
    def has_history(self):
        return self.state == "confirmed" and self.during.start < NOW

    @property
    def has_begun(self):
        return self.during.start <= NOW

    def pinned(self, kind):
        """The ordinals of its devices of one kind."""
        return {int(name.split("/")[1]) for name in amounts(self.pins) if name.startswith(f"{kind}/")}


class Device(NamedTuple):
    kind: str
    ordinal: int
    share: int
    memory: int | None
    healthy: bool
    model: str | None
    numa: int | None
    link: int | None
    core: int | None


class Instance(NamedTuple):
    name: str
    zone: str
    capacities: tuple[tuple[Window, str], ...]
    devices: tuple[Device, ...]
    keepers: tuple[str, ...]

    def of_kind(self, kind):
        return {device.ordinal: device for device in self.devices if device.kind == kind}


class Quota(NamedTuple):
    id: int
    owner: str
    during: Window
    amount: str | None
    hours: str | None
    period: str | None
    time_zone: str
    per_child: bool
    exempts_preemptible: bool
    models: tuple[str, ...]
    # max_duration, max_advance and max_hold.
    rules: tuple[int | None, ...]


class Owner(NamedTuple):
    parent: str | None
    # Each former parent, and until when.
    former: tuple[tuple[str | None, int], ...]


class State(NamedTuple):
    now: datetime
    instances: dict[str, Instance]
    quotas: tuple[Quota, ...]
    owners: dict[str, Owner]
    bookings: dict[int, Booking]

    def live_on(self, name):
        return tuple(booking for booking in self.bookings.values() if booking.instance == name and booking.live)

    def members_with(self, booking):
        """The others of its group that are neither cancelled nor over."""
        others = (b for b in self.bookings.values() if b.group and b.group == booking.group and b.id != booking.id)
        return [b for b in others if b.state != "cancelled" and b.during.end > NOW]

    def charged(self):
        return [b for b in self.bookings.values() if b.live and not b.is_block]


BOUNDS = f"{offset('lower(during)')}, {offset('upper(during)')}"

PREPARE = f"""
PREPARE read_bookings AS
SELECT json_agg(json_build_array(id, instance, {BOUNDS}, demand::text, pins::text, exclusive, owner, state,
                                 state = 'held' AND coalesce(expires_at < now(), false), group_id,
                                 flexible, preemptible, preempted_by, {offset("expires_at")},
                                 hashtext((models, member, request_key, request, meta)::text)) ORDER BY id)
FROM bookings;
PREPARE read_fleet AS
SELECT (SELECT json_agg(json_build_array(name, labels -> 'zone', owners) ORDER BY name) FROM instances),
       (SELECT json_agg(json_build_array(instance, {BOUNDS}, amount::text) ORDER BY id) FROM capacities),
       (SELECT json_agg(json_build_array(instance, kind, ordinal, share, memory, healthy, model, numa,
                                         topology -> 'link', topology -> 'core') ORDER BY kind, ordinal) FROM devices),
       (SELECT json_agg(json_build_array(id, owner, {BOUNDS}, amount::text, hours::text, period,
                                         coalesce(time_zone, 'UTC'), per_child IS TRUE, exempts_preemptible IS TRUE,
                                         models, {offset("now() + max_duration")}, {offset("now() + max_advance")},
                                         {offset("now() + max_hold")}) ORDER BY id) FROM quotas),
       (SELECT json_agg(json_build_array(name, parent, former_parents,
                                         ARRAY(SELECT {offset("t")} FROM unnest(moved_at) t)) ORDER BY name)
        FROM owners)
"""


def window(start, end):
    return Window(-math.inf if start is None else start, math.inf if end is None else end)


def lists(session, statement):
    return [json.loads(cell or "[]", parse_float=str) for cell in session.read(f"EXECUTE {statement}")[0]]


def read_bookings(session):
    [rows] = lists(session, "read_bookings")
    return {id: Booking(id, on, window(start, end), *rest) for id, on, start, end, *rest in rows}


def quota_from(id, owner, start, end, *columns):
    *plain, models, duration, advance, hold = columns
    return Quota(id, owner, window(start, end), *plain, tuple(models or ()), (duration, advance, hold))


def read_state(session):
    names, capacities, devices, quotas, owners = lists(session, "read_fleet")
    instances = {
        name: Instance(
            name,
            zone,
            tuple((window(start, end), amount) for on, start, end, amount in capacities if on == name),
            tuple(
                Device(kind, ordinal, millionths(share), memory and millionths(memory), *rest)
                for on, kind, ordinal, share, memory, *rest in devices
                if on == name
            ),
            tuple(keepers or ()),
        )
        for name, zone, keepers in names
    }
    tree = {name: Owner(parent, tuple(zip(former or (), moves, strict=True))) for name, parent, former, moves in owners}
    return State(session.now, instances, tuple(quota_from(*row) for row in quotas), tree, read_bookings(session))
