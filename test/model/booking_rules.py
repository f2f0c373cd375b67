"""Steps that make bookings, each after the questions that should foretell it."""

import math

from hypothesis.stateful import rule

from . import draws
from .invariants import May
from .requests import Request
from .session import ADMIN, CLERK, NO_ROOM, call, insert, offset
from .steps import Steps
from .units import HOUR, Window

PLACING = {
    "actor": draws.actors,
    "request": draws.requests,
    "place": draws.seldom(0, 1, 2, one_in=2),
    "labels": draws.labels,
    # Far longer than a run, so that a hold lapses only when a step says so.
    "hold": draws.seldom("1 day", one_in=4),
}


class BookingRules(Steps):
    def placed(self, request, place, labels):
        return request._replace(instance=None if place is None else self.instance(place), labels=labels)

    def made(self, answer):
        return [self.state.bookings[int(row[0])] for row in answer.rows if row[0]]

    @rule(
        actor=draws.actors,
        place=draws.places,
        during=draws.windows,
        demand=draws.demands,
        models=draws.models,
        exclusive=draws.seldom(True, one_in=8),
        held=draws.rarely,
    )
    def insert(self, actor, place, during, demand, models, exclusive, held):
        (role, owner), name = actor, self.instance(place)
        demand = None if exclusive else demand
        models = models if exclusive or "gpu" in demand else None
        fits = self.is_true(call("fits", name, during, demand, models=models, owner=owner), role)
        if demand:
            listed = self.ask(f"SELECT instance FROM {call('candidates', during, demand, models=models, owner=owner)}")
            self.expect(([name] in listed) == fits, "candidates against fits")
        if demand and not models:
            self.compare_conflicts("conflicts against fits", role, name, during, demand)

        def statement(window):
            columns = {"demand": demand, "models": models, "exclusive": exclusive, "state": held and "held"}
            return insert("bookings", instance=name, during=window, owner=owner, **columns)

        answer = self.write("INSERT", role, statement(during), request=Request(demand, models=models))
        self.expect(fits == (not answer.sqlstate), "fits against INSERT", answer.message)
        self.follow_hint("INSERT", role, answer.message, lambda start: statement(during.moved_to(start)))

    @rule(
        actor=draws.actors,
        place=draws.places,
        within=draws.searches,
        demand=draws.demands,
        models=draws.models,
        length=draws.lengths,
        later=draws.pick(range(6)),
    )
    def insert_at_earliest(self, actor, place, within, demand, models, length, later):
        (role, owner), name = actor, self.instance(place)
        options = {"models": models if "gpu" in demand else None, "owner": owner}
        earliest = call("earliest", name, demand, f"{length}h", within=within, **options)
        [[found]] = self.ask(f"SELECT {offset(f'lower({earliest})')}", role)

        def statement(start):
            return insert(
                "bookings", instance=name, during=Window(start, start + length * HOUR), demand=demand, **options
            )

        sooner = within.start + later * HOUR
        if sooner + length * HOUR <= within.end and (found is None or sooner < int(found)):
            refusal = self.session.run(role, statement(sooner), keep=False)
            self.expect(refusal.sqlstate == NO_ROOM, "earliest against a sooner INSERT")
        if found is None:
            self.count("INSERT at earliest", "no change")
            return
        request = Request(demand, models=options["models"])
        answer = self.write("INSERT at earliest", role, statement(int(found)), request=request)
        self.expect(not answer.sqlstate, "earliest against INSERT", answer.message)

    def place(self, function, actor, request, during, hold, replicas=None, length=None):
        """Calls book or try_book, and returns the bookings."""
        role, owner = actor
        options = request._asdict() | {"owner": owner}

        def statement(function, window, **more):
            placing = call(function, window, **options, hold=hold, replicas=replicas, **more)
            return f"SELECT id{', reason' if function == 'try_book' else ''} FROM {placing}"

        before = self.state
        kind = f"{function} with duration" if length else function
        answer = self.write(kind, role, statement(function, during, duration=length and f"{length}h"), request=request)
        made, refusal = self.made(answer), answer.message
        if function == "try_book":
            self.expect(answer.sqlstate != NO_ROOM, "try_book against an error", refusal)
            refusal = (answer.rows and answer.rows[0][1]) or ""
        added = len(self.state.bookings) - len(before.bookings)
        self.expect(added == len(made) and added in (0, replicas or 1), "replicas are all or nothing")
        span = length * HOUR if length else during.length
        self.follow_hint("book", role, refusal, lambda start: statement("book", Window(start, start + span)))
        return made

    @rule(**PLACING, during=draws.windows, function=draws.pick(["book", "book", "try_book"]))
    def book(self, actor, request, place, labels, hold, during, function):
        request = self.placed(request, place, labels)
        reasons = call("why_not", during, **request._asdict(), owner=actor[1])
        allowed = [name for name, reason in self.ask(f"SELECT instance, reason FROM {reasons}", actor[0]) if not reason]
        made = self.place(function, actor, request, during, hold)
        # Left to choose, book may take an instance that the owner's quota then rules out.
        must_book = allowed and request.instance
        self.expect(made[0].instance in allowed if made else not must_book, "why_not against book")

    @rule(**PLACING, during=draws.windows, replicas=draws.pick([2, 2, 3]), function=draws.pick(["book", "try_book"]))
    def book_replicas(self, actor, request, place, labels, hold, during, replicas, function):
        self.place(function, actor, self.placed(request, place, labels), during, hold, replicas)

    @rule(**PLACING, within=draws.searches, length=draws.lengths, replicas=draws.seldom(2, one_in=3))
    def book_earliest(self, actor, request, place, labels, hold, within, length, replicas):
        made = self.place("book", actor, self.placed(request, place, labels), within, hold, replicas, length)
        for booking in made:
            self.expect(booking.during.overlap(within) == booking.during.length == length * HOUR, "book's window")

    @rule(actor=draws.actors, request=draws.requests, end=draws.lengths, duration=draws.seldom("30min", one_in=2))
    def book_from_now(self, actor, request, end, duration):
        """Undone, since its start is read from the clock and would make the later steps differ from run to run."""
        role, owner = actor
        placing = call("book", Window(-math.inf, end * HOUR), **request._asdict(), owner=owner, duration=duration)
        answer = self.session.run(role, f"SELECT lower(during) >= now() FROM {placing}", keep=False)
        self.count("book from now", "refused" if answer.sqlstate else "accepted")
        self.expect(answer.sqlstate == NO_ROOM or answer.rows == [["t"]], "no start means now", answer.message)

    @rule(**PLACING, first=draws.windows, count=draws.pick([2, 3]), skip=draws.rarely)
    def book_series(self, actor, request, place, labels, hold, first, count, skip):
        role, owner = actor
        request = self.placed(request, place, labels)
        options = request._asdict() | {"owner": owner, "hold": hold}
        series = call("book_series", first, f"FREQ=DAILY;COUNT={count}", "UTC", skip_clashes=skip, **options)
        answer = self.write("book_series", role, f"SELECT id FROM {series}", request=request)
        booked = {booking.during for booking in self.made(answer)}
        days = {first.moved_to(first.start + day * 24 * HOUR) for day in range(count)}
        self.expect(booked <= days if skip or answer.sqlstate else booked == days, "book_series' windows")
        self.follow_hint(
            "book_series",
            role,
            answer.message,
            lambda start: f"SELECT id FROM {call('book', first.moved_to(start), **options)}",
        )

    @rule(
        role=draws.pick([ADMIN] * 7 + [CLERK]),
        place=draws.places,
        during=draws.windows,
        force=draws.flags,
        demand=draws.pick([None, None, "cpu=4", "cpu=6", "gpu=1", "gpu=2"]),
    )
    def block(self, role, place, during, demand, force):
        def statement(window):
            return f"SELECT id FROM {call('block', self.instance(place), window, demand, force=force)}"

        may = May.EXCEED_CAPACITY if force else May.NOTHING
        errors = [] if role == ADMIN else ["42501"]
        answer = self.write("block", role, statement(during), errors=errors, may=may)
        self.follow_hint("block", role, answer.message, lambda start: statement(during.moved_to(start)))
