"""Steps that change a booking that exists."""

from hypothesis.stateful import precondition, rule

from . import draws
from .invariants import May, capacity_excesses, is_over_quota
from .session import ADMIN, NO_ROOM, TENANT, call, update
from .steps import Steps
from .units import HOUR, NOW, Window, amounts

has_bookings = precondition(lambda self: self.state.bookings)
EDITING = {"role": draws.roles, "place": draws.places}


def shifted(window, shift):
    start, end = (time + hours * HOUR for time, hours in zip(window, shift, strict=True))
    return Window(start, end) if start < end else window


def is_hidden(booking, role):
    return role == TENANT and booking.owner != TENANT


class EditRules(Steps):
    def booking(self, place, wanted=lambda booking: booking.state != "cancelled"):
        """Mostly one that is wanted, the newest first."""
        every = list(self.state.bookings.values())[::-1]
        choice = (place < 30 and list(filter(wanted, every))) or every
        return choice[place % len(choice)]

    def errors_of(self, role, booking, whole_group=False, demand=None):
        """The errors, besides a refusal, for which an edit gives cause."""
        members = [b for b in self.state.bookings.values() if whole_group and b.group and b.group == booking.group]
        if is_hidden(booking, role):
            yield "P0002"
        for member in (booking, *members):
            if member.state == "cancelled":
                yield "22023"
            if member.is_block and role != ADMIN:
                yield "42501"
            if member.has_begun and member.state == "confirmed":
                yield "22023" if role == ADMIN else "42501"
                # Nobody can give a running booking another start as it is resized.
                if demand:
                    yield "22023"

    @has_bookings
    @rule(**EDITING, shift=draws.shifts)
    def move(self, role, place, shift):
        self.reschedule(role, place, shift, None)

    @has_bookings
    @rule(**EDITING, shift=draws.seldom((0, 1), (0, -1), (1, 1), one_in=2), demand=draws.demands)
    def resize(self, role, place, shift, demand):
        self.reschedule(role, place, shift or (0, 0), demand)

    def reschedule(self, role, place, shift, demand):
        old = self.booking(place)
        during = shifted(old.during, shift)
        asked = old.instance, during, demand or old.demand
        # A booking that takes nothing needs no room, and `ignore` passes over one that is hidden.
        foretold = old.live and not is_hidden(old, role)
        if foretold:
            fits = self.is_true(call("fits", *asked, ignore=(old.id,), owner=None if old.is_block else old.owner), role)
            self.compare_conflicts("conflicts against fits, for an edit", role, *asked, ignore=(old.id,))

        def statement(window):
            return f"SELECT id FROM {call('reschedule', old.id, window, demand)}"

        answer = self.write("reschedule", role, statement(during), errors=self.errors_of(role, old, demand=demand))
        if foretold and answer.sqlstate in (None, NO_ROOM):
            self.expect(fits == (not answer.sqlstate), "fits against reschedule", answer.message)
        if not answer.sqlstate:
            new = self.state.bookings[old.id]
            starts = (during.start, NOW) if old.has_history else (during.start,)
            self.expect(new.during.start in starts and new.during.end == during.end, "reschedule's window")
            if during.end > NOW and not old.exclusive:
                self.expect(amounts(new.demand) == amounts(asked[2]), "reschedule's demand")
            self.compare_devices(old, new)
        self.follow_hint("reschedule", role, answer.message, lambda start: statement(during.moved_to(start)))

    def compare_devices(self, old, new):
        if old.has_history and old.during.end > NOW and old.demand == new.demand:
            self.expect(old.pins == new.pins, "a running booking keeps its devices")

    @has_bookings
    @rule(**EDITING, shift=draws.shifts, demand=draws.seldom(*draws.DEMANDS, one_in=4))
    def reschedule_group(self, role, place, shift, demand):
        groups = [booking.group for booking in self.state.bookings.values()]
        named = self.booking(place, lambda booking: booking.live and booking.group and groups.count(booking.group) > 1)
        during, before = shifted(named.during, shift), self.state

        def statement(window):
            return f"SELECT id FROM {call('reschedule', named.id, window, demand, whole_group=True)}"

        # Another member may be too short for the change.
        errors = [*self.errors_of(role, named, True, demand), *(["22023"] if shift[1] < shift[0] else [])]
        answer = self.write("reschedule group", role, statement(during), errors=errors)
        for old in before.bookings.values():
            self.compare_devices(old, self.state.bookings[old.id])
        self.follow_hint("reschedule group", role, answer.message, lambda start: statement(during.moved_to(start)))

    @has_bookings
    @rule(
        **EDITING,
        shift=draws.shifts,
        demand=draws.demands,
        onto=draws.places,
        owner=draws.owners,
        column=draws.pick(["during", "during", "demand", "demand", "instance", "instance", "owner", "state"]),
    )
    def update(self, role, place, column, shift, demand, onto, owner):
        old = self.booking(place, lambda booking: booking.live != (column == "state"))
        values = {"during": shifted(old.during, shift), "demand": demand, "instance": self.instance(onto)}
        change = {column: (values | {"owner": owner, "state": "confirmed"})[column]}
        forbidden = (
            (old.has_begun and old.state == "confirmed") or old.is_block or (role == TENANT and column == "owner")
        )
        answer = self.write(
            f"UPDATE {column}",
            role,
            update(old, **change),
            errors=["42501"] if role != ADMIN and forbidden else [],
            may=May.REWRITE_HISTORY if role == ADMIN else May.NOTHING,
        )
        during = change.get("during", old.during)
        self.follow_hint(
            "UPDATE", role, answer.message, lambda start: update(old, **change | {"during": during.moved_to(start)})
        )

    @precondition(lambda self: any(booking.state == "held" for booking in self.state.bookings.values()))
    @rule(**EDITING, whole_group=draws.rarely)
    def confirm(self, role, place, whole_group):
        old = self.booking(place, lambda booking: booking.state == "held")
        sql = f"SELECT id FROM {call('confirm', old.id, whole_group=whole_group)}"
        # A block is not a booking that could be confirmed.
        errors = [*self.errors_of(role, old, whole_group), *(["22023"] if old.is_block else [])]
        answer = self.write("confirm", role, sql, errors=errors)
        if not answer.sqlstate and not old.is_block:
            self.expect(self.state.bookings[old.id].state == "confirmed", "confirm's state")
        # The hold is this transaction's own, so an excess that it has part in counts as new load.
        over_quota = is_over_quota(self.state, old.owner)
        if old.live and not whole_group and not capacity_excesses(self.state, old.instance) and not over_quota:
            self.expect(answer.sqlstate != NO_ROOM, "a live hold can be confirmed", answer.message)

    @has_bookings
    @rule(**EDITING, function=draws.pick(["cancel", "release"]), whole_group=draws.rarely)
    def cancel(self, role, place, function, whole_group):
        old = self.booking(place)
        sql = f"SELECT id FROM {call(function, old.id, whole_group=whole_group)}"
        errors = ["P0002"] if is_hidden(old, role) else ["42501"] if old.is_block and role != ADMIN else []
        answer = self.write(function, role, sql, errors=errors)
        self.expect(answer.sqlstate != NO_ROOM, "giving up needs no room", answer.message)
        if not answer.sqlstate:
            new = self.state.bookings[old.id]
            self.expect(not new.live or new.during.end <= NOW, "cancel frees the future")

    @precondition(lambda self: any(b.state == "held" and b.live for b in self.state.bookings.values()))
    @rule(place=draws.places)
    def lapse(self, place):
        hold = self.booking(place % 30, lambda booking: booking.state == "held" and booking.live)
        answer = self.write(
            "lapse", ADMIN, f"UPDATE bookings SET expires_at = now() - interval '1h' WHERE id = {hold.id}"
        )
        self.expect(not answer.sqlstate, "giving up needs no room", answer.message)

    def troubled(self):
        """The instances on which a block or a failure may be in a booking's way."""
        return [
            name
            for name, instance in self.state.instances.items()
            if any(b.is_block for b in self.state.live_on(name)) or not all(d.healthy for d in instance.devices)
        ]

    @precondition(lambda self: self.state.bookings and self.troubled())
    @rule(role=draws.roles, place=draws.places, apply=draws.pick([True, True, False]))
    def relocate(self, role, place, apply):
        before, names = self.state, self.troubled()
        sql = f"SELECT id, moved FROM {call('relocate', names[place % len(names)], apply=apply)}"
        answer = self.write("relocate", role, sql)
        self.expect(not answer.sqlstate, "relocate lists what cannot move", answer.message)
        moved = {int(id) for id, was_moved in answer.rows if was_moved == "t"}
        for id, old in before.bookings.items():
            new = self.state.bookings[id]
            if id in moved:
                kept = new.during == old.during and (old.exclusive or new.demand == old.demand)
                self.expect(apply and kept and old.during.start >= NOW, "relocate changes only the place")
            else:
                self.expect(new == old, "relocate changes only what it lists")
