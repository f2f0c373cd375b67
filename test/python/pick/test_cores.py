"""Pinned cores over the tables: policies, resizes and the shared pool, by example and against exhaustive search."""

import random
from contextlib import suppress
from decimal import Decimal
from itertools import combinations

import psycopg
import pytest
from psycopg.types.json import Jsonb

from booking import amounts, fails, hours, insert, one, refused, rows

WINDOW = hours(1, 2)
RUNNING = "[2020-01-01,2130-01-01)"
GI = 2**30


def host(db, cores, nodes=1, more="", name="wren"):
    db.execute("SELECT resched.add_instance(%s, %s, numa_nodes => %s)", [name, f"cpu={cores}, ram=8Gi{more}", nodes])


def oversell(db, shares):
    db.execute("UPDATE resched.devices SET share = (%s::numeric[])[ordinal + 1] WHERE kind = 'cpu'", [shares])
    db.execute("UPDATE resched.capacities SET amount = 'cpu=100, ram=8Gi'")


def hold(db, *cores, during=WINDOW):
    for core in cores:
        insert(db, "wren", during, "cpu=1", pins=f"cpu/{core}=1")


def plans(db, arguments, column="cpuset"):
    return [row[0] for row in rows(db, f"SELECT {column} FROM resched.cpu_plans('wren', %s, {arguments})", WINDOW)]


def resize(db, booking, demand):
    return one(db, "UPDATE resched.bookings SET demand = %s WHERE id = %s RETURNING pins::text", demand, booking)


def threads(db):
    """Two sockets of two cores, numbered as Linux does: n and n + 4 are siblings."""
    host(db, 8)
    db.execute("""UPDATE resched.devices SET numa = ordinal % 4 / 2,
        topology = jsonb_build_object('core', ordinal % 2, 'socket', ordinal % 4 / 2) WHERE kind = 'cpu'""")


def test_numa_policies(db):
    host(db, 9, 3)
    hold(db, 0, 1, 3, 6)
    assert plans(db, "3, policy => 'best-effort'") == ["2,4-5"]
    assert plans(db, "3, policy => 'restricted'") == []
    assert plans(db, "4, policy => 'restricted'") == ["4-5,7-8"]
    assert plans(db, "5, policy => 'restricted'") == []
    assert plans(db, "2, policy => 'single-numa-node'", "numa") == [1, 2]
    assert plans(db, "4, policy => 'single-numa-node'") == []


def test_policies_count_node_memory(db):
    host(db, 4, 2)
    assert plans(db, f"1, {6 * GI}, policy => 'single-numa-node'") == []
    assert plans(db, f"1, {6 * GI}, policy => 'restricted'", "pins::text") == [
        "cpu/0=1, numa/0/ram=4Gi, numa/1/ram=2Gi"
    ]


def test_siblings_come_from_the_topology(db):
    threads(db)
    hold(db, 4)
    assert plans(db, "2, policy => 'full-pcpus-only'") == ["1,5", "2,6", "3,7"]
    assert plans(db, "4, policy => 'single-numa-node, full-pcpus-only'") == ["2-3,6-7"]
    assert plans(db, "3, policy => 'full-pcpus-only'") == plans(db, "2.5, policy => 'full-pcpus-only'") == []


@pytest.mark.parametrize("policy", ["", "tight", "restricted,best-effort", "restricted,"])
def test_bad_policy(db, policy):
    host(db, 2)
    with fails("22023", "single-numa-node"):
        plans(db, f"1, policy => '{policy}'")


def test_too_many_nodes_for_a_policy(db):
    host(db, 17, 17)
    with fails("54000", "16 NUMA nodes"):
        plans(db, "1, policy => 'restricted'")
    assert len(plans(db, "1, policy => 'single-numa-node'")) == 17


def test_cores_follow_the_cards_while_there_is_room(db):
    host(db, 8, 2, ", gpu=2")
    insert(db, "wren", WINDOW, "gpu=1", pins="gpu/0=1")
    book = "SELECT gpus, cpuset FROM resched.book(%s, 'cpu=2, gpu=0.25', pin_cpus => true)"
    assert [rows(db, book, WINDOW)[0] for _ in range(3)] == [("1", "4-5"), ("1", "6-7"), ("1", "0-1")]


def test_keep_works_with_the_booking_in_the_table_or_released(db):
    host(db, 4)
    pins = "cpu/2=1, cpu/3=0.5"
    booking = insert(db, "wren", WINDOW, "cpu=1.5", pins=pins)
    for _ in range(2):
        assert plans(db, f"1.5, keep => '{pins}'", "pins::text")[0] == pins
        assert plans(db, f"4, keep => '{pins}'") == ["0-3"]
        db.execute("UPDATE resched.bookings SET state = 'cancelled' WHERE id = %s", [booking])
    hold(db, 2)
    assert plans(db, f"2, keep => '{pins}'") == ["0,3"]


def test_keep_frees_only_one_of_two_bookings_with_the_same_pins(db):
    host(db, 2)
    for _ in range(2):
        insert(db, "wren", WINDOW, "cpu=0.5", pins="cpu/1=0.5")
    assert plans(db, "1, keep => 'cpu/1=0.5'") == ["0"]


def test_a_running_booking_grows_in_place(db):
    host(db, 6, 2)
    booking = insert(db, "wren", RUNNING, "cpu=1.5, ram=1Gi", pins="cpu/4=1, cpu/5=0.5, numa/1/ram=1Gi")
    assert resize(db, booking, "cpu=2.5, ram=2Gi") == "cpu/3=1, cpu/4=1, cpu/5=0.5, numa/1/ram=2Gi"
    assert resize(db, booking, "cpu=2.5, ram=5Gi") == "cpu/3=1, cpu/4=1, cpu/5=0.5, numa/1/ram=2Gi"
    assert resize(db, booking, "cpu=4, ram=5Gi") == "cpu/0=1, cpu/3=1, cpu/4=1, cpu/5=1, numa/1/ram=2Gi"


def test_only_a_booking_that_has_not_begun_moves_to_obey_its_policy(db):
    host(db, 6, 2)
    hold(db, 0, during="(,)")
    columns = {"pins": "cpu/1=1", "request": Jsonb({"policy": "single-numa-node"})}
    assert resize(db, insert(db, "wren", WINDOW, "cpu=1", **columns), "cpu=3") == "cpu/3=1, cpu/4=1, cpu/5=1"
    running = insert(db, "wren", RUNNING, "cpu=1", **columns)
    with refused():
        resize(db, running, "cpu=3")


def test_shrinking_keeps_physical_cores_whole(db):
    threads(db)
    hold(db, 0)
    booking = one(db, "SELECT id FROM resched.book(%s, 'cpu=4', pin_cpus => true, policy => 'full-pcpus-only')", WINDOW)
    with refused("full-pcpus-only"):
        resize(db, booking, "cpu=3")
    assert resize(db, booking, "cpu=2") == "cpu/2=1, cpu/6=1"


def test_an_oversold_core_gives_a_booking_one_cpu_at_most(db):
    host(db, 2)
    oversell(db, [3, 3])
    booking = insert(db, "wren", WINDOW, "cpu=1", pins="cpu/1=1")
    assert resize(db, booking, "cpu=2") == "cpu/0=1, cpu/1=1"
    with refused("No cores"):
        resize(db, booking, "cpu=3")


def test_shared_cpus(db):
    def pool(during=WINDOW):
        return one(db, "SELECT resched.shared_cpus('wren', %s)", during)

    host(db, 4)
    insert(db, "wren", WINDOW, "cpu=0.5", pins="cpu/1=0.5")
    assert (pool(), pool(hours(2, 3))) == ("0,2-3", "0-3")
    hold(db, 0, 2, 3)
    assert pool() == "0-3"
    oversell(db, [2, 1, 1, 1])
    assert pool() == "0"


# Mistakes that are easy to make in a planner of this kind, and the right answers.


def test_decimal_requests_are_exact(db):
    host(db, 2)
    firsts = [plans(db, cpu, "pins::text")[0] for cpu in ("0.29", "0.57", "1.15")]
    assert firsts == ["cpu/0=0.29", "cpu/0=0.57", "cpu/0=0.15, cpu/1=1"]


def test_fragments_beyond_the_limit_stay_usable(db):
    host(db, 2)
    insert(db, "wren", WINDOW, "cpu=1", pins="cpu/0=0.5, cpu/1=0.5")
    assert plans(db, "0.5, max_fragment_cores => 1") == ["0", "1"]


@pytest.mark.parametrize("keep", ["NULL", "'cpu/0=1'"])
def test_less_than_a_piece_is_an_error(db, keep):
    host(db, 1)
    with fails("22023", "less than one piece"):
        plans(db, f"0.005, keep => {keep}")


def test_overdrawn_memory_gives_no_plans(db):
    query = """SELECT * FROM resched.plan_cpus('{"capacity": {"0": 100}, "memory": 100, "memory_used": 200}', 1, 100)"""
    assert rows(db, query) == []


@pytest.mark.parametrize("policy", ["NULL", "'single-numa-node'"])
def test_a_local_plan_needs_the_instances_memory_too(db, policy):
    host(db, 1)
    insert(db, "wren", WINDOW, "ram=4Gi")
    assert plans(db, f"1, {4 * GI}, policy => {policy}") == ["0"]
    assert plans(db, f"1, {8 * GI}, policy => {policy}") == []


def test_nodes_come_in_order_after_the_kept_one(db):
    host(db, 2, 2)
    assert (plans(db, "1", "numa"), plans(db, "1, keep => 'cpu/1=1'", "numa")) == ([0, 1], [1, 0])


def test_equal_groups_stay_in_order_of_formation(db):
    host(db, 4)
    oversell(db, [2, 7, 9, 9])
    assert plans(db, "2").index("0,3") == 3


def test_a_resize_accounts_for_node_memory(db):
    host(db, 4, 2)
    booking = insert(db, "wren", WINDOW, "cpu=1, ram=1Gi", pins="cpu/3=1, numa/1/ram=1Gi")
    assert resize(db, booking, "cpu=1, ram=1Gi") == "cpu/3=1, numa/1/ram=1Gi"
    assert resize(db, booking, "cpu=1.5, ram=3Gi") == "cpu/2=0.5, cpu/3=1, numa/1/ram=3Gi"
    assert 1 in plans(db, f"0.5, {GI}", "numa")
    assert 1 not in plans(db, f"0.5, {GI + 1}", "numa")


def test_memory_is_divided_among_nodes_not_cores(db):
    host(db, 4, 2)
    assert rows(db, "SELECT memory FROM resched.devices WHERE kind = 'numa'") == [(4 * GI,), (4 * GI,)]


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
