"""Steps that make bookings, each after the questions that should foretell it."""

import math

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from . import draws
from .accounts import bounds_above
from .invariants import Change, May
from .requests import Request
from .session import ADMIN, CLERK, NO_ROOM, call, insert, offset
from .state import read_bookings
from .steps import Steps
from .units import HOUR, Window

PLACING = {
    "actor": draws.actors,
    "request": draws.requests,
    "place": draws.seldom(0, 1, 2, one_in=2),
    "labels": draws.labels,
    "terms": draws.terms,
}


def function_for(request):
    return "book_together" if request.demands else "book"


def rights_of(terms):
    return May.MOVE_OTHERS | (May.NOTHING if terms.get("preemptible") else May.CUT_OTHERS)


class BookingRules(Steps):
    def placed(self, request, place, labels):
        return request._replace(instance=None if place is None else self.instance(place), labels=labels)

    def has_quota(self, owner):
        return bool(bounds_above(self.state, [owner]))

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
        consent=draws.consents,
    )
    def insert(self, actor, place, during, demand, models, exclusive, held, consent):
        (role, owner), name = actor, self.instance(place)
        demand = None if exclusive else demand
        models = models if exclusive or "gpu" in demand else None
        foretold = self.questions_foretell(owner, held, consent.get("preemptible"))
        fits = self.is_true(call("fits", name, during, demand, models=models, owner=owner), role)
        if demand:
            listed = self.ask(f"SELECT instance FROM {call('candidates', during, demand, models=models, owner=owner)}")
            self.expect(([name] in listed) == fits, "candidates against fits")
        if demand and not models:
            self.compare_conflicts("conflicts against fits", role, name, during, demand)

        def statement(window):
            columns = {"demand": demand, "models": models, "exclusive": exclusive, "state": held and "held"}
            return insert("bookings", instance=name, during=window, owner=owner, **columns, **consent)

        answer = self.write("INSERT", role, statement(during), request=Request(demand, models=models))
        if foretold:
            self.expect(fits == (not answer.sqlstate), "fits against INSERT", answer.message)
        if answer.sqlstate:
            self.check_refusal("INSERT", role, statement(during))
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

    def place(self, function, actor, request, during, terms, length=None):
        """Calls book, try_book or book_together, and returns the bookings.  `terms` are the other options."""
        role, owner = actor
        options = request._asdict() | terms | {"owner": owner}
        raising = "book" if function == "try_book" else function

        def statement(function, window, **more):
            placing = call(function, window, **options, **more)
            return f"SELECT id{', reason' if function == 'try_book' else ''} FROM {placing}"

        before = self.state
        answer = self.write(
            f"{function} with duration" if length else function,
            role,
            statement(function, during, duration=length and f"{length}h"),
            may=rights_of(terms),
            request=request,
            again=lambda added: statement(raising, added[0].during),
            search=length and statement(raising, during, duration=f"{length}h"),
        )
        made, refusal = self.made(answer), answer.message
        if function == "try_book":
            self.expect(answer.sqlstate != NO_ROOM, "try_book against an error", refusal)
            refusal = (answer.rows and answer.rows[0][1]) or ""
        added = len(self.state.bookings) - len(before.bookings)
        self.expect(added == len(made) and added in (0, request.size), "replicas are all or nothing")
        consent = terms.get("flexible", False), terms.get("preemptible", False)
        self.expect(all((b.flexible, b.preemptible) == consent for b in made), "consent is as given")
        if refusal and request.size == 1 and not length:
            self.try_each_place(role, request, during, terms | {"owner": owner})
        span = length * HOUR if length else during.length
        self.follow_hint("book", role, refusal, lambda start: statement(raising, Window(start, start + span)))
        return made

    def try_each_place(self, role, request, during, terms):
        """book has refused, so no instance and no model of card may do."""
        for name in [request.instance] if request.instance else self.state.instances:
            models = sorted({card.model for card in self.state.instances[name].of_kind("gpu").values()} - {None})
            narrower = [(model,) for model in models if model in (request.models or models)]
            for choice in [request.models, *(narrower if len(models) > 1 and "gpu" in (request.demand or "") else ())]:
                placing = call("book", during, **request._replace(instance=name, models=choice)._asdict(), **terms)
                self.check_refusal("book", role, f"SELECT id FROM {placing}")

    def place_as_foretold(self, function, actor, request, during, terms):
        reasons = call("why_not", during, **request._asdict(), owner=actor[1])
        allowed = [name for name, reason in self.ask(f"SELECT instance, reason FROM {reasons}", actor[0]) if not reason]
        foretold = self.questions_foretell(actor[1], terms.get("hold"), terms.get("preemptible"))
        made = self.place(function, actor, request, during, terms)
        kind = "why_not against book" if request.size == 1 else "why_not against a group"
        # why_not can only guess what a quota is charged for members that get different devices.
        if not foretold or (request.size > 1 and self.has_quota(actor[1])):
            return
        if made and not self.displaced:
            self.expect(all(booking.instance in allowed for booking in made), kind)
        else:
            self.expect(not allowed, kind)

    @rule(**PLACING, during=draws.windows, function=draws.pick(["book", "book", "try_book"]))
    def book(self, actor, request, place, labels, terms, during, function):
        self.place_as_foretold(function, actor, self.placed(request, place, labels), during, terms)

    @rule(
        **PLACING,
        during=draws.windows,
        replicas=draws.pick([2, 2, 3]),
        ties=draws.ties,
        function=draws.pick(["book", "try_book"]),
    )
    def book_replicas(self, actor, request, place, labels, terms, during, replicas, ties, function):
        request = self.placed(request, place, labels)._replace(replicas=replicas, **ties)
        self.place_as_foretold(function, actor, request, during, terms)

    @rule(**PLACING | {"request": draws.parts}, during=draws.windows, ties=draws.ties)
    def book_together(self, actor, request, place, labels, terms, during, ties):
        request = self.placed(request, place, labels)._replace(**ties)
        self.place_as_foretold("book_together", actor, request, during, terms)

    def book_a_crowd(self, crowd):
        for actor, request, during, consent in crowd:
            self.place(function_for(request), actor, request, during, consent | {"strategy": "auto"})

    @precondition(lambda self: self.in_the_way())
    @rule(actor=draws.actors, place=draws.places, request=draws.wedges, terms=draws.terms, later=draws.flags)
    def book_over(self, actor, place, request, terms, later):
        """Asks for much of the instance and the time that a booking has which could give way."""
        tenants = self.in_the_way()
        tenant = tenants[place % len(tenants)]
        during = Window(max(tenant.during.start, HOUR), tenant.during.end + later * HOUR)
        if during.length > 0:
            self.place_as_foretold(
                function_for(request), actor, request._replace(instance=tenant.instance), during, terms
            )

    @rule(
        **PLACING | {"request": st.one_of(draws.requests, draws.parts)},
        within=draws.searches,
        length=draws.lengths,
        replicas=draws.seldom(2, one_in=3),
        ties=draws.ties,
    )
    def book_earliest(self, actor, request, place, labels, terms, within, length, replicas, ties):
        request = self.placed(request, place, labels)
        if replicas or request.demands:
            request = request._replace(replicas=None if request.demands else replicas, **ties)
        made = self.place(function_for(request), actor, request, within, terms, length)
        for booking in made:
            self.expect(booking.during.overlap(within) == booking.during.length == length * HOUR, "book's window")

    @rule(actor=draws.actors, request=draws.requests, end=draws.lengths, duration=draws.seldom("30min", one_in=2))
    def book_from_now(self, actor, request, end, duration):
        """Undone, since its start is read from the clock and would make the later steps differ from run to run."""
        role, owner = actor
        placing = call("book", Window(-math.inf, end * HOUR), **request._asdict(), owner=owner, duration=duration)
        answer = self.session.run(role, f"SELECT lower(during) >= now() FROM {placing}", keep=False)
        self.count("book from now", "refused" if answer.sqlstate else "accepted")
        if not answer.sqlstate:
            after = self.state._replace(bookings=self.session.before_undoing(read_bookings))
            self.judge_change(Change(self.state, after, role, rights_of({}), self.requests, ()))
        self.expect(answer.sqlstate == NO_ROOM or answer.rows == [["t"]], "no start means now", answer.message)

    @rule(**PLACING, first=draws.windows, count=draws.pick([2, 3]), skip=draws.rarely)
    def book_series(self, actor, request, place, labels, terms, first, count, skip):
        role, owner = actor
        request = self.placed(request, place, labels)
        options = request._asdict() | terms | {"owner": owner}
        series = call("book_series", first, f"FREQ=DAILY;COUNT={count}", "UTC", skip_clashes=skip, **options)

        def statement(window):
            return f"SELECT id FROM {call('book', window, **options)}"

        answer = self.write(
            "book_series",
            role,
            f"SELECT id FROM {series}",
            may=rights_of(terms),
            request=request,
            again=lambda added: "; ".join(statement(booking.during) for booking in added),
        )
        booked = {booking.during for booking in self.made(answer)}
        days = {first.moved_to(first.start + day * 24 * HOUR) for day in range(count)}
        self.expect(booked <= days if skip or answer.sqlstate else booked == days, "book_series' windows")
        self.follow_hint("book_series", role, answer.message, lambda start: statement(first.moved_to(start)))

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
