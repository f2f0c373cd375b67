"""Pinned cores over the tables, against exhaustive search on small random hosts."""

import random
from contextlib import suppress
from decimal import Decimal
from itertools import combinations

import psycopg
from psycopg.types.json import Jsonb

from booking import amounts, hours, insert, one, rows

WINDOW = hours(1, 2)
GI = 2**30


class SmallHost:
    """A random, partly used instance with three nodes, and every assignment that it allows."""

    def __init__(self, db, rng):
        count = rng.randint(3, 7)
        self.node = [rng.randrange(3) for _ in range(count)]
        self.physical = [(node, rng.randrange(2)) for node in self.node]
        self.free = [Decimal(rng.choice([0, 2, 4, 4, 4, 4, 5, 8])) / 4 for _ in range(count)]
        self.memory = [rng.choice([0, 1, 2, 2]) for _ in range(3)]
        db.execute("SELECT resched.add_instance('wren', 'cpu=100, ram=100Gi')")
        add = """INSERT INTO resched.devices (instance, kind, ordinal, numa, share, memory, topology)
            VALUES ('wren', %s, %s, %s, 2, %s, %s)"""
        for core, (node, label) in enumerate(self.physical):
            db.execute(add, ["cpu", core, node, None, Jsonb({"socket": node, "core": label})])
        for node in range(3):
            db.execute(add, ["numa", node, node, 2 * GI, None])
        pins = [f"cpu/{core}={2 - free}" for core, free in enumerate(self.free)]
        pins += [f"numa/{node}/ram={2 - free}Gi" for node, free in enumerate(self.memory)]
        insert(db, "wren", WINDOW, f"cpu={2 * count - sum(self.free)}, ram=6Gi", pins=", ".join(pins))

    def assignments(self, cpu, ram, full, free, memory):
        """Each set of cores that would do, with the fewest nodes that hold it and the memory (or None)."""
        cores, present = range(len(free)), set(self.node)
        node_sets = [set(nodes) for size in (1, 2, 3) for nodes in combinations(present, size)]
        for whole in combinations([core for core in cores if free[core] >= 1], int(cpu)):
            fragments = [{core} for core in cores if core not in whole and free[core] >= cpu % 1]
            for chosen in [fragment | set(whole) for fragment in (fragments if cpu % 1 else [set()])]:
                touched = {self.physical[core] for core in chosen}
                if full and (cpu % 1 or sum(label in touched for label in self.physical) != len(chosen)):
                    continue
                around = [nodes for nodes in node_sets if nodes >= {self.node[core] for core in chosen}]
                yield chosen, min((len(n) for n in around if sum(memory[i] for i in n) >= ram), default=None)

    def allowed(self, cpu, ram, numa, full):
        found = self.assignments(cpu, ram, full, self.free, self.memory)
        if numa in (None, "best-effort"):
            return [cores for cores, _ in found]
        idle = [width for _, width in self.assignments(cpu, ram, full, [1] * len(self.free), [2] * 3) if width]
        most = 1 if numa == "single-numa-node" else min(idle, default=0)
        return [cores for cores, width in found if width and width <= most]


def cores_of(pins):
    return {int(name[4:]) for name in amounts(pins) if name.startswith("cpu/")}


def check_request(db, rng, small):
    """Returns whether the request could be met."""
    cpu, ram = Decimal(rng.choice([2, 3, 4, 4, 5, 6, 8, 8, 10, 12, 16])) / 4, rng.choice([0, 1, 1, 2, 3])
    numa, full = rng.choice([None, None, "best-effort", "restricted", "single-numa-node"]), rng.random() < 0.3
    policy = ",".join(filter(None, [numa, full and "full-pcpus-only"])) or None
    keep = set(rng.sample(range(len(small.free)), rng.choice([0, 0, 1, 2, 3])))
    kept_pins = ", ".join(f"cpu/{core}=1" for core in keep)
    demand, allowed = f"cpu={cpu}, ram={ram}Gi", small.allowed(cpu, ram, numa, full)
    query = "SELECT pins::text, pins::json::text FROM resched.cpu_plans('wren', %s, %s, %s, %s, %s)"
    offered = rows(db, query, WINDOW, cpu, ram * GI, kept_pins, policy)

    assert bool(offered) == bool(allowed)
    assert all(cores_of(pins) in allowed for _, pins in offered)
    if offered:
        assert len(cores_of(offered[0][1]) & keep) == max(len(cores & keep) for cores in allowed)
    with db.transaction(force_rollback=True):
        for pins, _ in offered:
            insert(db, "wren", WINDOW, demand, pins=pins)

    booked = None
    query = "SELECT pins::json::text FROM resched.book(%s, %s, pin_cpus => true, policy => %s)"
    with suppress(psycopg.errors.ExclusionViolation), db.transaction(force_rollback=True):
        booked = cores_of(one(db, query, WINDOW, demand, policy))
    assert booked in allowed if allowed else booked is None
    return bool(allowed)


def test_plans_fit_at_once_keep_the_most_and_miss_nothing(db):
    outcomes = []
    for seed in range(60):
        rng = random.Random(seed)
        with db.transaction(force_rollback=True):
            small = SmallHost(db, rng)
            outcomes += [check_request(db, rng, small) for _ in range(15)]
    assert 200 < sum(outcomes) < len(outcomes) - 200
