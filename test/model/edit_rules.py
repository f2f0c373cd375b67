"""Steps that change a booking that exists."""

from hypothesis.stateful import precondition, rule

from . import draws
from .invariants import May, capacity_excesses, is_over_quota
from .session import ADMIN, NO_ROOM, TENANT, call, update
from .steps import Steps
from .units import HOUR, NOW, Window, amounts, hours

has_bookings = precondition(lambda self: self.state.bookings)
EDITING = {"role": draws.roles, "place": draws.places}


def shifted(window, shift):
    start, end = (time + count * HOUR for time, count in zip(window, shift, strict=True))
    return Window(start, end) if start < end else window


def rights_of(where):
    return May.MOVE_OTHERS | (May.BREAK_TIES if "instance" in where else May.NOTHING)


def is_hidden(booking, role):
    return role == TENANT and booking.owner != TENANT


class EditRules(Steps):
    def booking(self, place, wanted=lambda booking: booking.state != "cancelled"):
        """Mostly one that is wanted, the newest first."""
        every = list(self.state.bookings.values())[::-1]
        choice = (place < 30 and list(filter(wanted, every))) or every
        return choice[place % len(choice)]

    def meant(self, booking, whole_group):
        group = whole_group and booking.group
        return [b for b in self.state.bookings.values() if b.group == group] if group else [booking]

    def ids_meant(self, role, booking, whole_group):
        return [member.id for member in self.meant(booking, whole_group) if not is_hidden(member, role)]

    def errors_of(self, role, booking, whole_group=False, reshapes=False):
        """The errors, besides a refusal, for which an edit gives cause."""
        if is_hidden(booking, role):
            yield "P0002"
        for member in self.meant(booking, whole_group):
            if member.state == "cancelled":
                yield "22023"
            if member.is_block and role != ADMIN:
                yield "42501"
            if member.has_begun and member.state == "confirmed":
                yield "22023" if role == ADMIN else "42501"
                # Nobody can give a running booking another instance, or another start as it is resized.
                if reshapes:
                    yield "22023"

    @has_bookings
    @rule(**EDITING, shift=draws.shifts)
    def move(self, role, place, shift):
        self.shift(role, place, shift, None)

    @has_bookings
    @rule(**EDITING, shift=draws.seldom((0, 1), (0, -1), (1, 1), one_in=2), demand=draws.demands)
    def resize(self, role, place, shift, demand):
        self.shift(role, place, shift or (0, 0), demand)

    @has_bookings
    @rule(**EDITING, shift=draws.shifts, demand=draws.seldom(*draws.DEMANDS, one_in=3), where=draws.destinations)
    def move_elsewhere(self, role, place, shift, demand, where):
        self.shift(role, place, shift, demand, **self.destination(where))

    def members_ahead(self):
        bookings = self.state.bookings.values()
        return [
            b for b in bookings if b.live and not b.has_begun and b.id in self.requests and self.requests[b.id].size > 1
        ]

    @precondition(members_ahead)
    @rule(**EDITING, whole_group=draws.flags, demand=draws.seldom("gpu=1", "gpu=2", one_in=3))
    def drive_out(self, role, place, whole_group, demand):
        """Has a member look for another instance, by giving it a time at which its own is blocked."""
        members = self.members_ahead()
        member, during = members[place % len(members)], hours(12 + place % 4, 13 + place % 4)
        block = call("block", member.instance, during, force=True)
        self.write("block", ADMIN, f"SELECT id FROM {block}", may=May.EXCEED_CAPACITY)
        if whole_group:
            self.reschedule_with_group(role, member, during, demand, anywhere=True)
        else:
            self.reschedule(role, member, during, demand, anywhere=True)

    def neighbours(self):
        """Each booking that could give way, after each other one on its instance."""
        return [(b, tenant) for tenant in self.in_the_way() for b in self.state.live_on(tenant.instance) if b != tenant]

    @precondition(neighbours)
    @rule(**EDITING, demand=draws.pick([None, "gpu=2", "gpu=3", "gpu=4"]), anywhere=draws.rarely)
    def grow_over(self, role, place, demand, anywhere):
        """Stretches a booking over the time of one that could give way."""
        pairs = self.neighbours()
        old, tenant = pairs[place % len(pairs)]
        start = old.during.start if old.has_begun else min(old.during.start, max(tenant.during.start, HOUR))
        during = Window(start, max(old.during.end, tenant.during.end))
        self.reschedule(role, old, during, demand, **self.destination(anywhere and "anywhere"))

    def destination(self, where):
        return (
            {} if where is None else {"anywhere": True} if where == "anywhere" else {"instance": self.instance(where)}
        )

    def check_instance(self, old, new, instance=None, anywhere=None):
        request = self.requests.get(old.id)
        may_leave = anywhere or (old.flexible and not old.has_begun and not (request and request.instance))
        if old.has_history:
            self.expect(new.instance == old.instance, "a running booking keeps its instance")
        elif new.state != "cancelled" and new.during.end > NOW:
            self.expect(
                (may_leave and not instance) or new.instance == (instance or old.instance), "reschedule's instance"
            )

    def shift(self, role, place, shift, demand, **where):
        old = self.booking(place)
        self.reschedule(role, old, shifted(old.during, shift), demand, **where)

    def reschedule(self, role, old, during, demand, **where):
        asked = where.get("instance", old.instance), during, demand or old.demand
        # A booking that takes nothing needs no room, and `ignore` passes over one that is hidden.
        foretold = old.live and not is_hidden(old, role)
        if foretold:
            fits = self.is_true(call("fits", *asked, ignore=(old.id,), owner=None if old.is_block else old.owner), role)
            self.compare_conflicts("conflicts against fits, for an edit", role, *asked, ignore=(old.id,))

        def statement(window):
            return f"SELECT id FROM {call('reschedule', old.id, window, demand, **where)}"

        answer = self.write(
            " ".join(["reschedule", *where]),
            role,
            statement(during),
            errors=self.errors_of(role, old, reshapes=demand or asked[0] != old.instance),
            may=rights_of(where),
            named=[old.id],
        )
        new = self.state.bookings[old.id]
        if foretold and answer.sqlstate in (None, NO_ROOM):
            as_asked = not answer.sqlstate and not self.displaced and new.instance == asked[0]
            self.expect(fits == as_asked, "fits against reschedule", answer.message)
        if not answer.sqlstate:
            self.check_instance(old, new, **where)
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
    @rule(**EDITING, shift=draws.shifts, demand=draws.seldom(*draws.DEMANDS, one_in=4), where=draws.group_destinations)
    def reschedule_group(self, role, place, shift, demand, where):
        groups = [booking.group for booking in self.state.bookings.values()]
        named = self.booking(place, lambda booking: booking.live and booking.group and groups.count(booking.group) > 1)
        self.reschedule_with_group(role, named, shifted(named.during, shift), demand, **self.destination(where))

    def reschedule_with_group(self, role, named, during, demand, **where):
        before = self.state

        def statement(window):
            return f"SELECT id FROM {call('reschedule', named.id, window, demand, whole_group=True, **where)}"

        # Another member may be too short for the change.
        errors = [
            *self.errors_of(role, named, True, demand or "instance" in where),
            *(["22023"] if during.length < named.during.length else []),
        ]
        ids = self.ids_meant(role, named, True)
        answer = self.write("reschedule group", role, statement(during), errors=errors, may=rights_of(where), named=ids)
        for old in before.bookings.values():
            self.compare_devices(old, self.state.bookings[old.id])
            if old.id in ids and not answer.sqlstate:
                self.check_instance(old, self.state.bookings[old.id], **where)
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
            may=May.BREAK_TIES | (May.REWRITE_HISTORY if role == ADMIN else May.NOTHING),
            named=[old.id],
        )
        if answer.sqlstate == NO_ROOM:
            self.check_refusal("UPDATE", role, update(old, **change))
        during = change.get("during", old.during)
        self.follow_hint(
            "UPDATE", role, answer.message, lambda start: update(old, **change | {"during": during.moved_to(start)})
        )

    @has_bookings
    @rule(**EDITING, flexible=draws.flags, preemptible=draws.flags)
    def set_consent(self, role, place, flexible, preemptible):
        old = self.booking(place)
        sql = update(old, flexible=flexible, preemptible=preemptible)
        is_forbidden = old.is_block or (old.has_history and preemptible and not old.preemptible)
        errors = ["42501"] if is_forbidden and role != ADMIN else []
        answer = self.write("UPDATE consent", role, sql, errors=errors, named=[old.id])
        if answer.sqlstate == NO_ROOM:
            self.expect(old.preemptible and not preemptible, "consent needs no room", answer.message)
            after = self.state._replace(bookings=self.state.bookings | {old.id: old._replace(preemptible=False)})
            self.expect(is_over_quota(after, old.owner), "an exemption is kept only over a quota", answer.message)

    @precondition(lambda self: any(booking.state == "held" for booking in self.state.bookings.values()))
    @rule(**EDITING, whole_group=draws.rarely)
    def confirm(self, role, place, whole_group):
        old = self.booking(place, lambda booking: booking.state == "held")
        sql = f"SELECT id FROM {call('confirm', old.id, whole_group=whole_group)}"
        # A block is not a booking that could be confirmed.
        errors = [*self.errors_of(role, old, whole_group), *(["22023"] if old.is_block else [])]
        answer = self.write("confirm", role, sql, errors=errors, named=self.ids_meant(role, old, whole_group))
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
        answer = self.write(function, role, sql, errors=errors, named=self.ids_meant(role, old, whole_group))
        self.expect(answer.sqlstate != NO_ROOM, "giving up needs no room", answer.message)
        if not answer.sqlstate:
            new = self.state.bookings[old.id]
            self.expect(not new.live or new.during.end <= NOW, "cancel frees the future")

    @precondition(lambda self: any(b.state == "held" and b.live for b in self.state.bookings.values()))
    @rule(place=draws.places)
    def lapse(self, place):
        hold = self.booking(place % 30, lambda booking: booking.state == "held" and booking.live)
        sql = f"UPDATE bookings SET expires_at = now() - interval '1h' WHERE id = {hold.id}"
        answer = self.write("lapse", ADMIN, sql, named=[hold.id])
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
        name = names[place % len(names)]
        sql = f"SELECT id, moved FROM {call('relocate', name, apply=apply)}"
        answer = self.write("relocate", role, sql, named=[booking.id for booking in before.live_on(name)])
        self.expect(not answer.sqlstate, "relocate lists what cannot move", answer.message)
        moved = {int(id) for id, was_moved in answer.rows if was_moved == "t"}
        for id, old in before.bookings.items():
            new = self.state.bookings[id]
            if id in moved:
                kept = new.during == old.during and (old.exclusive or new.demand == old.demand)
                self.expect(apply and kept and old.during.start >= NOW, "relocate changes only the place")
            else:
                self.expect(new == old, "relocate changes only what it lists")
