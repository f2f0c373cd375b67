"""What must hold of the bookings that a write moves or cuts, and of groups.  These are invariants like the others."""

from .accounts import bounds_above, taken_by, used_at
from .invariants import May, capacity_excesses, worsened
from .units import NOW, Window, amounts, pieces


def overbooks(before, after, name):
    return any(worsened(capacity_excesses(before, name), capacity_excesses(after, name)))


def no_booking_is_lost(change):
    for id in change.before.bookings.keys() - change.after.bookings.keys():
        yield "booking lost", str(change.before.bookings[id])


def room_is_made_for_something(change):
    if change.displaced() and len(change.displaced()) == len(change.written()):
        yield "displaced for nothing", str(change.displaced())


def moves_are_allowed(change):
    for old, new in change.moved():
        request, text = change.requests.get(old.id), f"{old} became {new}"
        if May.MOVE_OTHERS not in change.may:
            yield "moved by a write that moves nobody", text
        if not old.flexible or not old.live or old.is_block:
            yield "moved without consent", text
        if old.has_begun:
            yield "moved after it began", text
        if new._replace(instance=old.instance, pins=old.pins) != old:
            yield "a move changed more than the place", text
        if request and request.instance and new.instance != old.instance:
            yield "moved off the instance that it asked for", text


def moves_cost_no_more(change):
    for old, new in change.moved():
        for _, quota, during in bounds_above(change.after, [old.owner]):
            if quota.exempts_preemptible and old.preemptible:
                continue
            before, after = (taken_by(change.after, booking, quota.models) for booking in (old, new))
            for start, _ in pieces([during, *(window for window, _ in before + after)]):
                more = used_at(after, start) - used_at(before, start) if during.holds(start) else {}
                if more.keys() & (amounts(quota.amount).keys() | amounts(quota.hours).keys()):
                    yield "a move costs its owner more", f"{old} became {new}"


def cuts_are_allowed(change):
    added = {booking.id: booking for booking in change.added()}
    for old, new in change.cut():
        taker, text = added.get(new.preempted_by), f"{old} became {new}"
        if May.CUT_OTHERS not in change.may:
            yield "cut by a write that cuts nobody", text
        if not old.preemptible or not old.live or old.is_block:
            yield "cut without consent", text
        if not taker:
            yield "a cut names no taker", text
            continue
        beside = [b.id for b in added.values() if b.instance == old.instance and b.during == taker.during]
        if taker.preemptible or not taker.during.overlap(old.during) or taker.id != min(beside, default=taker.id):
            yield "a cut names the wrong taker", text
        start = taker.during.start
        left = {"during": Window(old.during.start, start)} if old.during.start < start else {"state": "cancelled"}
        if new != old._replace(**left, preempted_by=taker.id):
            yield "a cut is not at the taker's start", text


def needs_a_card_that_it_does_not_pin(state, booking):
    """As gpu_mem alone does while the cards' memory is unknown."""
    has_cards = state.instances[booking.instance].of_kind("gpu")
    return has_cards and "gpu_mem" in amounts(booking.demand) and not booking.pinned("gpu")


def cuts_are_needed(change):
    """Where the new bookings are, that is.  Steps.check_need also lets them go elsewhere."""
    if any(needs_a_card_that_it_does_not_pin(change.after, new) for new in change.added()):
        return
    for old, _ in change.cut():
        spared = change.after._replace(bookings=change.after.bookings | {old.id: old})
        # An excess that was there before hides what the cut was for.
        if not capacity_excesses(change.before, old.instance) and not capacity_excesses(spared, old.instance):
            yield "needless cut", str(old)


def placed_members(change):
    """Those for which resched chose the instance, each with its request."""
    for old, new in change.written():
        is_named = old and old.id in change.named and May.BREAK_TIES in change.may
        request = change.requests.get(new.id)
        if request and request.size > 1 and not is_named and not (old and old.instance == new.instance):
            yield old, new, request


def ties_hold(change):
    def agree(state, booking, place):
        return all(place(other) == place(booking) for other in state.members_with(booking))

    for old, new, request in placed_members(change):
        if request.apart and any(other.instance == new.instance for other in change.after.members_with(new)):
            yield "tie broken: apart", str(new)
        places = {"same": lambda b: change.after.instances[b.instance].zone} if request.same else {}
        places |= {"together": lambda b: b.instance} if request.shares_an_instance else {}
        for tie, place in places.items():
            if (not old or agree(change.before, old, place)) and not agree(change.after, new, place):
                yield f"tie broken: {tie}", str(new)


def card_models(state, booking):
    cards = state.instances[booking.instance].of_kind("gpu")
    return {cards[ordinal].model for ordinal in booking.pinned("gpu") & cards.keys()}


def members_keep_their_model(change):
    moved = [(old, new) for old, new, _ in placed_members(change) if old] + change.moved()
    for old, new in moved:
        request, had = change.requests.get(old.id), card_models(change.before, old)
        is_bound = request and request.size > 1 and had and None not in had and new.live and new.during.end > NOW
        if is_bound and not card_models(change.after, new) <= had:
            yield "a member changed its model", f"{old} became {new}"


INVARIANTS = [
    no_booking_is_lost,
    room_is_made_for_something,
    moves_are_allowed,
    moves_cost_no_more,
    cuts_are_allowed,
    cuts_are_needed,
    ties_hold,
    members_keep_their_model,
]
