"""What book() refuses and what it cuts, against brute force on small random fleets.

The search here shares nothing with the extension.  Shares are in hundredths and memory in Gi.  CASES=n multiplies the
number of cases, and SEED=n changes them.
"""

import os
import random
from collections import Counter
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import psycopg

from booking import amounts, hours, insert, one, rows

CASES = int(os.environ.get("CASES", "1"))
SEED = os.environ.get("SEED", "1")

WHOLE = 100
CARD_MEMORY = 20


class Machine(NamedTuple):
    """What is free."""

    cards: tuple[tuple[int, int, int], ...]  # NUMA node, share and memory
    cores: tuple[tuple[int, int], ...]  # NUMA node and share
    cpu: int


class Part(NamedTuple):
    share: int = 0  # of each card
    memory: int = 0  # of each card
    cards: int = 0
    cpu: int = 0

    @property
    def demand(self):
        return f"cpu={self.cpu / WHOLE}, gpu={self.cards * self.share / WHOLE}, gpu_mem={self.cards * self.memory}Gi"

    @property
    def memory_held(self):
        return CARD_MEMORY if self.share == WHOLE else self.memory or self.share * CARD_MEMORY // WHOLE


class Rules(NamedTuple):
    pin_cpus: bool = False
    single_node: bool = False

    @property
    def options(self):
        return {"pin_cpus": self.pin_cpus, "policy": "single-numa-node" if self.single_node else None}


def core_choices(machine, cpu):
    """Each way to pin so much, as a share for each core that is used."""
    whole, fraction = divmod(cpu, WHOLE)
    for chosen in combinations([n for n, (_, free) in enumerate(machine.cores) if free >= WHOLE], whole):
        shares = dict.fromkeys(chosen, WHOLE)
        if not fraction:
            yield shares
            continue
        yield from (
            shares | {n: fraction} for n, (_, free) in enumerate(machine.cores) if free >= fraction and n not in shares
        )


def choices(machine, part, rules):
    """Each way to give the part its cards and cores."""
    if part.cpu > machine.cpu:
        return
    roomy = [
        n for n, (_, share, memory) in enumerate(machine.cards) if share >= part.share and memory >= part.memory_held
    ]
    for cards, cores in product(combinations(roomy, part.cards), core_choices(machine, part.cpu * rules.pin_cpus)):
        nodes = {machine.cards[n][0] for n in cards} | {machine.cores[n][0] for n in cores}
        if not (rules.single_node and cores and len(nodes) > 1):
            yield cards, cores


def take(machine, part, cards, cores):
    return Machine(
        tuple(
            (node, share - part.share, memory - part.memory_held) if n in cards else (node, share, memory)
            for n, (node, share, memory) in enumerate(machine.cards)
        ),
        tuple((node, free - cores.get(n, 0)) for n, (node, free) in enumerate(machine.cores)),
        machine.cpu - part.cpu,
    )


@cache
def fit_on(machine, parts, rules):
    if not parts:
        return True
    left = (take(machine, parts[0], *choice) for choice in choices(machine, parts[0], rules))
    in_order = {Machine(tuple(sorted(m.cards)), tuple(sorted(m.cores)), m.cpu) for m in left}
    return any(fit_on(rest, parts[1:], rules) for rest in in_order)


def keeps_ties(names, racks, ties):
    return not (
        (ties.get("apart") and len(set(names)) < len(names))
        or (ties.get("same") and len({racks[name] for name in names}) > 1)
        or (ties.get("together") and len(set(names)) > 1)
    )


def can_place(machines, racks, parts, rules, ties):
    return any(
        all(
            fit_on(machine, tuple(sorted(p for p, on in zip(parts, names, strict=True) if on == name)), rules)
            for name, machine in machines.items()
        )
        for names in product(machines, repeat=len(parts))
        if keeps_ties(names, racks, ties)
    )


def cases(db, name, count):
    """The number of each case and its source of chance, on empty tables."""
    for case in range(count * CASES):
        if case % 10 == 0:
            db.execute("VACUUM resched.bookings, resched.capacities, resched.devices, resched.instances")
        with db.transaction(force_rollback=True):
            yield case, random.Random(f"{SEED} {name} {case}")


def add_machine(db, chance, name, rack):
    cards, cores, nodes = chance.choice([2, 4, 4]), chance.choice([4, 4, 6]), chance.choice([1, 2, 2])
    db.execute(
        "SELECT resched.add_instance(%s, %s, labels => jsonb_build_object('rack', %s::text), gpu_memory => %s,"
        " numa_nodes => %s)",
        [name, f"cpu={cores}, gpu={cards}", rack, f"{CARD_MEMORY}Gi", nodes],
    )
    numa = "SELECT numa FROM resched.devices WHERE instance = %s AND kind = %s ORDER BY ordinal"
    return Machine(
        tuple((node, WHOLE, CARD_MEMORY) for (node,) in rows(db, numa, name, "gpu")),
        tuple((node, WHOLE) for (node,) in rows(db, numa, name, "cpu")),
        cores * WHOLE,
    )


def occupy(db, name, during, part, cards, cores, **columns):
    pins = [f"gpu/{n}={part.share / WHOLE}, gpu/{n}/mem={part.memory_held}Gi" for n in cards]
    pins += [f"cpu/{n}={share / WHOLE}" for n, share in cores.items()]
    return insert(db, name, during, part.demand, pins=", ".join(pins) or None, **columns)


def use_partly(db, chance, name, machine):
    uses = [
        (Part(chance.choice([10, 20, 30, 50]), chance.choice([0, 0, 2, 8]), 1), [n], {})
        for n in range(len(machine.cards))
    ]
    shares = [chance.choice([20, 30, 50, 70, WHOLE]) for _ in machine.cores]
    uses += [(Part(cpu=share), [], {n: share}) for n, share in enumerate(shares)]
    for use in (use for use in uses if chance.random() < 0.45):
        occupy(db, name, hours(0, 2), *use)
        machine = take(machine, *use)
    return machine


def draw_part(chance, cards, with_cpu):
    """`cards` is the option of that name, which holds for all parts."""
    cpu = chance.choice([30, 40, 50, 60, 70, 100, 130, 150, 200]) if with_cpu else 0
    if with_cpu and not cards and chance.random() < 0.3:
        return Part(cpu=cpu)
    if not cards and chance.random() < 0.15:
        return Part(WHOLE, 0, chance.choice([1, 1, 2]), cpu)
    share, memory = chance.choice(
        [*product([20, 30, 40, 50, 60, 70], [0]), (20, 9), (50, 3), (40, 12), (0, 7), (0, 11)]
    )
    return Part(share, memory, cards or 1, cpu)


def attempt(db, function, *arguments, **options):
    """The id, instance and pins of each booking made, and the refusal if there is none."""
    given = {name: value for name, value in options.items() if value is not None}
    parameters = ", ".join(["%s"] * len(arguments) + [f"{name} => %s" for name in given])
    query = f"SELECT id, instance, coalesce(pins::json::text, '{{}}') FROM resched.{function}({parameters})"
    try:
        with db.transaction():
            return rows(db, query, *arguments, *given.values()), ""
    except psycopg.errors.ExclusionViolation as error:
        return [], str(error)


def devices_in(pins):
    held = {tuple(pin.split("/")[:2]): amount for pin, amount in amounts(pins).items()}
    cards = tuple(sorted(int(n) for kind, n in held if kind == "gpu"))
    return cards, {int(n): int(amount * WHOLE) for (kind, n), amount in held.items() if kind == "cpu"}


def book_group(db, parts, is_copies, rules, ties, **options):
    options |= rules.options | {"same": ties.get("same"), "apart": ties.get("apart")}
    if is_copies:
        return attempt(db, "book", hours(1, 3), parts[0].demand, replicas=len(parts), **options)
    return attempt(db, "book_together", hours(1, 3), "{" + ",".join(f'"{p.demand}"' for p in parts) + "}", **options)


def test_a_group_is_refused_only_if_no_placement_exists(db):
    outcomes = Counter()
    for case, chance in cases(db, "groups", 30):
        racks = {name: chance.choice("xxy") for name in "abc"[: chance.choice([1, 1, 2, 2, 3])]}
        machines = {n: use_partly(db, chance, n, add_machine(db, chance, n, rack)) for n, rack in racks.items()}
        for _ in range(6):
            rules = chance.choice([Rules(), Rules(True), Rules(True, True), Rules(True, True)])
            cards, is_copies = chance.choice([None, None, None, 2]), chance.random() < 0.4
            ties = chance.choice(
                [{}, {}, {}, {"same": "{}"}, {"same": "{rack}"}, {"apart": True}, {"same": "{rack}", "apart": True}]
            )
            strategy = chance.choice(["tight_fit", "tight_fit", "first_fit", "auto"])
            bonds = ties | {"same": ties.get("same") == "{rack}", "together": not is_copies and not ties}
            with_cpu = rules.pin_cpus or chance.random() < 0.3
            parts = [draw_part(chance, cards, with_cpu)]
            # The hard cases are the last that fits and the first that does not.
            while len(parts) < 7 and can_place(machines, racks, parts, rules, bonds):
                parts.append(parts[0] if is_copies else draw_part(chance, cards, with_cpu))
            for group in filter(None, (parts[:-1], parts)):
                if rules.pin_cpus and not any(part.cpu for part in group):
                    continue
                possible = can_place(machines, racks, group, rules, bonds)
                with db.transaction(force_rollback=True):
                    made, refusal = book_group(db, group, is_copies, rules, ties, cards=cards, strategy=strategy)
                said = f"case {case}: {group} under {rules}, {ties}, {strategy} on {machines}, {racks}: {made}{refusal}"
                assert bool(made) == possible, said
                outcomes[is_copies, possible] += 1
                left = dict(machines)
                for part, (_, name, pins) in zip(group if made else [], made, strict=True):
                    assert devices_in(pins) in choices(left[name], part, rules), said
                    left[name] = take(left[name], part, *devices_in(pins))
                assert keeps_ties([name for _, name, _ in made], racks, bonds), said
        fit_on.cache_clear()
    print(dict(outcomes))
    assert len(outcomes) == 4
    assert min(outcomes.values()) >= 40


def test_a_flexible_stay_is_refused_only_if_a_night_is_full(db):
    outcomes = Counter()
    for case, chance in cases(db, "rooms", 8):
        rooms, nights, guests, stays = chance.randint(2, 8), chance.choice([14, 24, 40]), Counter(), {}
        strategy = chance.choice(["tight_fit", "first_fit", "auto"])
        db.execute("SELECT resched.add_instance('r' || n, 'room=1') FROM generate_series(1, %s) n", [rooms])
        for _ in range(rooms * nights // 3):
            start = chance.randrange(nights)
            stay = range(start, start + chance.choice([1, 1, 1, 2, 3, 5, 7, 10]))
            before = set(rows(db, "SELECT id, instance FROM resched.bookings"))
            made, _ = attempt(db, "book", hours(stay.start, stay.stop), "room=1", flexible=True, strategy=strategy)
            assert bool(made) == all(guests[night] < rooms for night in stay), f"case {case}: {stay} in {stays}"
            if made:
                guests.update(stay)
                stays[made[0][0]] = stay
            after = set(rows(db, "SELECT id, instance FROM resched.bookings"))
            taken = [(room, night) for id, room in after for night in stays[id]]
            assert len(set(taken)) == guests.total()
            outcomes[bool(made), not before <= after] += 1
        assert dict(rows(db, "SELECT id, during FROM resched.bookings WHERE state = 'confirmed'")) == {
            id: hours(stay.start, stay.stop) for id, stay in stays.items()
        }
    print(dict(outcomes))
    assert outcomes.keys() == {(True, False), (True, True), (False, False)}
    assert min(outcomes.values()) >= 5


class Tenant(NamedTuple):
    id: int
    instance: str
    during: range
    use: tuple  # the arguments of take()
    preemptible: bool


def free_during(machine, tenants, during):
    by_hour = []
    for hour in during:
        left = machine
        for tenant in tenants:
            left = take(left, *tenant.use) if hour in tenant.during else left
        by_hour.append(left)
    cards, cores, cpu = zip(*by_hour, strict=True)

    def least(devices_by_hour):
        return tuple(tuple(map(min, zip(*device, strict=True))) for device in zip(*devices_by_hour, strict=True))

    return Machine(least(cards), least(cores), min(cpu))


def loss(tenant, start, machines):
    """Its largest part of what the largest instance has, times the hours that it loses."""
    part = tenant.use[0]
    cards, cpu = max(len(m.cards) for m in machines.values()), max(m.cpu for m in machines.values())
    size = max(
        part.cpu / cpu, part.cards * part.share / (cards * WHOLE), part.cards * part.memory / (cards * CARD_MEMORY)
    )
    return size * (tenant.during.stop - max(start, tenant.during.start))


def least_loss(machines, tenants, during, part, rules):
    """None if no cuts are enough."""
    losses = []
    for name, machine in machines.items():
        here = [t for t in tenants if t.instance == name and set(t.during) & set(during)]
        willing = [t for t in here if t.preemptible]
        for victims in (chosen for count in range(len(willing) + 1) for chosen in combinations(willing, count)):
            if any(choices(free_during(machine, [t for t in here if t not in victims], during), part, rules)):
                losses.append(sum(loss(victim, during.start, machines) for victim in victims))
    return min(losses, default=None)


def crowd(db, chance, machines):
    tenants = []
    for name, machine in machines.items():
        for _ in range(10):
            start = chance.randrange(5)
            during, part = range(start, start + chance.randint(1, 6)), draw_part(chance, None, chance.random() < 0.6)
            free = free_during(machine, [t for t in tenants if t.instance == name], during)
            if ways := list(choices(free, part, Rules(chance.random() < 0.7))):
                use, preemptible = (part, *chance.choice(ways)), chance.random() < 0.8
                id = occupy(db, name, hours(during.start, during.stop), *use, preemptible=preemptible)
                tenants.append(Tenant(id, name, during, use, preemptible))
    return tenants


def test_one_booking_cuts_the_least_that_makes_room(db):
    outcomes = Counter()
    for case, chance in cases(db, "cuts", 20):
        machines = {name: add_machine(db, chance, name, "x") for name in "abc"[: chance.randint(1, 3)]}
        tenants = crowd(db, chance, machines)
        for _ in range(6):
            start, rules = chance.randrange(5), chance.choice([Rules(), Rules(True), Rules(True, True)])
            during = range(start, start + chance.randint(1, 4))
            share, memory, cards = chance.choice([(WHOLE, 0, 1), (WHOLE, 0, 2), (WHOLE, 0, 3), (70, 0, 2), (30, 15, 2)])
            part = Part(share, memory, cards, chance.choice([100, 150, 200, 300]))
            least = least_loss(machines, tenants, during, part, rules)
            with db.transaction(force_rollback=True):
                made, _ = attempt(db, "book", hours(start, during.stop), part.demand, cards=cards, **rules.options)
                cut = one(db, "SELECT ARRAY(SELECT id FROM resched.bookings WHERE preempted_by IS NOT NULL)")
            said = f"case {case}: {part} in {during} under {rules} cut {cut} of {tenants} on {machines}"
            assert bool(made) == (least is not None), said
            lost = sum(loss(tenant, start, machines) for tenant in tenants if tenant.id in cut)
            assert abs(lost - (least or 0)) < 1e-9, said
            outcomes[bool(made), min(len(cut), 2)] += 1
    print(dict(outcomes))
    assert outcomes.keys() == {(False, 0), (True, 0), (True, 1), (True, 2)}
    assert min(outcomes.values()) >= 5
