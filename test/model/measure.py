"""What an instance has and what bookings take of it, worked out from the rows as the manual describes."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from .units import NOW, ONE, amounts, pieces

# Most steps change one booking, so nearly everything was worked out in the step before.  Results are shared.
remembered = lru_cache(maxsize=1024)


def parts(device):
    """For each thing that a device provides: its pin, the dimension that it is part of, and how much there is."""
    name = f"{device.kind}/{device.ordinal}"
    if device.kind != "numa":
        yield name, device.kind, device.share
    if device.memory and device.kind == "gpu":
        yield f"{name}/mem", "gpu_mem", device.memory
    if device.memory and device.kind == "numa":
        yield f"{name}/ram", "ram", device.memory


class Supply(NamedTuple):
    totals: Counter
    devices: dict[str, int]
    failed: dict[str, str]


@remembered
def supply(instance, time):
    """The capacity at an instant, by dimension and by pin, and the dimensions of the pins that have failed."""
    totals, present, lost, devices, failed = Counter(), Counter(), Counter(), {}, {}
    for during, amount in instance.capacities:
        if during.holds(time):
            totals.update(amounts(amount))
    for device in instance.devices:
        for pin, dimension, size in parts(device):
            present[dimension] += size
            devices[pin] = size
            if not device.healthy and time >= NOW:
                lost[dimension] += size
                devices[pin], failed[pin] = 0, dimension
    for dimension, size in lost.items():
        totals[dimension] = max(totals[dimension] - size, min(totals[dimension], present[dimension] - size))
    return Supply(+totals, devices, failed)


class Claim(NamedTuple):
    """What a booking takes, exclusiveness apart."""

    totals: dict[str, int]
    pins: dict[str, int]
    # By pin, the part of `totals` and the part of the demand that lie on that device.
    taken: dict[str, int]
    asked: dict[str, int]


@remembered
def claim(instance, booking):
    demand = amounts(booking.demand)
    totals, pins = Counter(demand), dict(amounts(booking.pins))
    taken, asked = dict(pins), dict(pins)
    ordinals, cards, held = booking.pinned("gpu"), instance.of_kind("gpu"), 0
    for ordinal in ordinals:
        name, size = f"gpu/{ordinal}", ordinal in cards and cards[ordinal].memory
        if not size:
            continue
        share, wanted = pins.get(name, 0), demand.get("gpu_mem", 0) // len(ordinals)
        implied = size if share >= ONE else wanted or share * size // ONE
        memory = max(pins.get(f"{name}/mem", 0), implied)
        pins[f"{name}/mem"] = taken[f"{name}/mem"] = memory
        asked[f"{name}/mem"] = min(wanted, memory)
        taken[name] = max(share, min(ONE, -(-memory * ONE // size)))
        totals["gpu"] += taken[name] - share
        held += memory
    totals["gpu_mem"] = max(totals["gpu_mem"], held)
    return Claim(+totals, pins, taken, asked)


def takes(instance, booking, time):
    """What a booking costs its owner at an instant."""
    totals = claim(instance, booking).totals
    return totals | supply(instance, time).totals if booking.exclusive else totals


def load(instance, bookings, has):
    """What the guard must count: demands against the totals, less what is on failed devices, and pins."""
    total = Counter()
    for booking in bookings:
        held = claim(instance, booking)
        total.update(amounts(booking.demand))
        total.update(held.pins)
        for pin, dimension in has.failed.items():
            total[dimension] -= held.asked.get(pin, 0)
    return total


def shown_used(instance, bookings, has):
    """What reports call used."""
    if not bookings:
        return Counter()
    used, taken, plain = Counter(), Counter(), load(instance, bookings, has)
    for booking in bookings:
        used.update(claim(instance, booking).totals)
        taken.update(claim(instance, booking).taken)
    for pin, dimension in has.failed.items():
        used[dimension] -= taken[pin]
    for ordinal, card in instance.of_kind("gpu").items():
        name = f"gpu/{ordinal}"
        if name not in has.failed:
            full = card.memory and taken[f"{name}/mem"] >= card.memory
            # Shares that were forced beyond the card still count.
            used["gpu"] += max(plain[name], card.share if full else min(card.share, taken[name])) - taken[name]
    if any(booking.exclusive for booking in bookings):
        used |= has.totals
    return +Counter({name: min(amount, max(has.totals[name], plain[name])) for name, amount in used.items()})


def excess_of(instance, bookings, blocks, has):
    if not bookings:
        return {}
    blocked, excess = load(instance, blocks, has), {}
    for name, amount in load(instance, bookings, has).items():
        capacity = has.devices.get(name, 0) if "/" in name else has.totals[name]
        excess[name] = amount + min(blocked[name], capacity) - capacity
    if any(booking.exclusive for booking in (*bookings, *blocks)):
        excess["exclusive"] = len(bookings) + bool(blocks) - 1
    return {name: amount for name, amount in excess.items() if amount > 0}


class Moment(NamedTuple):
    capacity: Counter
    used: Counter
    free: Counter
    excess: dict[str, int]


@remembered
def moment(instance, present, time):
    has = supply(instance, time)
    bookings, blocks = [b for b in present if not b.is_block], [b for b in present if b.is_block]
    used = shown_used(instance, bookings, has)
    # Blocks add up even where they lie on one card.
    free = has.totals - (shown_used(instance, present, has) | load(instance, present, has) if blocks else used)
    return Moment(has.totals, used, free, excess_of(instance, bookings, blocks, has))


@remembered
def timeline(instance, bookings):
    """A window and a Moment for each stretch of time in which nothing changes."""
    windows = [booking.during for booking in bookings] + [during for during, _ in instance.capacities]
    return [
        (piece, moment(instance, tuple(b for b in bookings if b.during.holds(piece.start)), piece.start))
        for piece in pieces(windows)
    ]


def timeline_of(state, name):
    return timeline(state.instances[name], state.live_on(name))


@remembered
def charges(instance, booking):
    """A window and what the booking takes in it, for each stretch of the booking in which that is constant."""
    if not booking.exclusive:
        return [(booking.during, claim(instance, booking).totals)]
    cut = pieces([booking.during, *(during for during, _ in instance.capacities)])
    return [(piece, takes(instance, booking, piece.start)) for piece in cut if booking.during.holds(piece.start)]


@remembered
def charges_on_models(instance, booking, models):
    """The same for the cards of some models."""
    cards, held = instance.of_kind("gpu"), claim(instance, booking)
    chosen = [card for card in cards.values() if card.model in models]
    total = Counter()
    for card in chosen:
        name = f"gpu/{card.ordinal}"
        if booking.exclusive and card.healthy:
            total.update(gpu=card.share, gpu_mem=card.memory or 0)
        else:
            total.update(gpu=held.taken.get(name, 0), gpu_mem=held.taken.get(f"{name}/mem", 0))
    # Where it is not known which cards it has, they may all be of the models.
    if chosen and not booking.exclusive and (len(chosen) == len(cards) or not booking.pins):
        total = Counter({name: held.totals[name] for name in ("gpu", "gpu_mem")})
    return [(booking.during, +total)]


def integral(stretches, window):
    """The sum of amounts times microseconds inside the window."""
    total = Counter()
    for during, values in stretches:
        if length := during.overlap(window):
            for name, amount in values.items():
                total[name] += amount * length
    return total
