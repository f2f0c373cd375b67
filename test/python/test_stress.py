"""A short storm, and proof that a storm can fail."""

from dataclasses import replace

import pytest

from stress import own
from stress.builtin import WORKLOAD
from stress.client import Fault
from stress.storm import Report, storm
from stress.workload import Phase, Write

CLIENTS = 12
EARLY = "[2100-01-01 00:00Z, 2100-01-01 02:00Z)"
LATE = "[2100-01-01 01:00Z, 2100-01-01 03:00Z)"
NEXT = "[2100-01-01 02:00Z, 2100-01-01 04:00Z)"
DAY = "[2100-01-01 00:00Z, 2100-01-02 00:00Z)"


@pytest.fixture
def fleet(db):
    db.execute(WORKLOAD.setup)
    return db


def run(fleet, attempts, workload=WORKLOAD):
    total = Report("total")
    for report in storm(f"dbname={fleet.info.dbname}", workload, attempts, seed=1, clients=CLIENTS):
        total.add(report)
    return total


def test_short_storm(fleet):
    total = run(fleet, 6000)
    assert total.tally.writes.total() == 6000
    assert total.tally.total("accepted") > 600
    assert total.tally.total("refused") > 600
    assert total.alongside["audits"] >= len(WORKLOAD.phases)
    accepted = {name for name, outcome in total.tally.writes if outcome == "accepted"}
    common = [w for w in WORKLOAD.phases[-1].writes if w.weight >= 3 and w.since_version <= fleet.info.server_version]
    assert accepted >= {write.name for write in common}


def test_storm_fails_without_the_guard(fleet):
    fleet.execute("ALTER TABLE resched.bookings DISABLE TRIGGER within_capacity")
    with pytest.raises(Fault, match="overbooked"):
        run(fleet, 6000)


@pytest.mark.parametrize("sqlstate", ["XX000", "40001", "40P01", "23503"])
def test_storm_fails_on_an_error_that_the_phase_rules_out(fleet, sqlstate):
    failing = Write("fail", 1, f"DO $$ BEGIN RAISE SQLSTATE '{sqlstate}'; END $$")
    with pytest.raises(Fault, match=sqlstate):
        run(fleet, CLIENTS, replace(WORKLOAD, phases=[Phase("failing", 1, [failing])]))


def book(demand, during=EARLY, **columns):
    row = {"instance": "node0", "owner": "dee", "during": during, "demand": demand} | columns
    return f"INSERT INTO resched.bookings ({', '.join(row)}) VALUES ({', '.join(map(repr, row.values()))})"


AUDITS = {
    "capacity": ("capacity", [book("cpu=3"), book("cpu=1.000001", LATE)]),
    "unlisted dimension": ("capacity", [book("seats=1")]),
    "capacity that ends": (
        "capacity",
        [book("cpu=1", LATE), "UPDATE resched.capacities SET during = '(,2100-01-01 02:00Z)'"],
    ),
    "live hold": ("capacity", [book("cpu=5", state="held", expires_at="2099-01-01")]),
    "endless hold": ("capacity", [book("cpu=5", state="held")]),
    "block": ("capacity", [book("cpu=5", state="blocked")]),
    "core": ("device", [book("cpu=1", pins="cpu/0=1"), book("cpu=0.5", LATE, pins="cpu/0=0.5")]),
    "card": ("device", [book("gpu=1", pins="gpu/1=1"), book("gpu=0.5", LATE, pins="gpu/1=0.5")]),
    "card memory": ("device", [book("gpu=0.5", pins="gpu/0=0.5, gpu/0/mem=17Gi")]),
    "node memory": ("device", [book("ram=5Gi", pins="numa/0/ram=5Gi")]),
    "missing device": ("device", [book("cpu=1", pins="cpu/9=1")]),
    "exclusive": ("exclusive", [book("cpu=1", exclusive="true"), book("cpu=1", LATE)]),
    "quota": ("quota", [book("cpu=3", owner="ann"), book("cpu=3", LATE, owner="ann", instance="node1")]),
    "second quota": (
        "quota",
        [book("cpu=3", owner="ann"), f"INSERT INTO resched.quotas VALUES (9, 'ann', '{LATE}', 'cpu=2')"],
    ),
    "budget": ("budget", [book("cpu=1", DAY, owner="bob"), book("cpu=0.5", owner="bob")]),
    "exactly full": (None, [book("cpu=4"), book("cpu=1", DAY, owner="bob", instance="node1")]),
    "back to back": (None, [book("cpu=4", exclusive="true"), book("cpu=4", NEXT)]),
    "not live": (None, [book("cpu=5", state="cancelled"), book("cpu=5", state="held", expires_at="2000-01-01")]),
    "block beyond a quota": (None, [book("cpu=6", owner="ann", instance="node2", state="blocked")]),
    "budget clipped": (
        None,
        [book("cpu=1", DAY), f"INSERT INTO resched.quotas VALUES (9, 'dee', '{LATE}', NULL, 'cpu=2')"],
    ),
}


def test_audit_finds_each_kind_of_excess_and_nothing_else(fleet):
    fleet.execute("SET session_replication_role = replica")
    found = {}
    for name, (_, statements) in AUDITS.items():
        with fleet.transaction(force_rollback=True):
            fleet.execute(";".join(statements))
            found[name] = {row[0] for row in fleet.execute(WORKLOAD.audit)}
    assert found == {name: {rule} if rule else set() for name, (rule, _) in AUDITS.items()}


@pytest.mark.parametrize("name", own.WORKLOADS)
def test_short_storm_of_own_tables(conn, name):
    conn.execute(own.WORKLOADS[name].setup)
    total = run(conn, 1000, own.WORKLOADS[name])
    assert total.tally.total("accepted") > 100
    assert total.tally.total("refused") > 40
    assert total.tally.writes["set limit", "accepted"] > 0
    assert total.tally.writes["set limit", "refused"] > 0


@pytest.mark.parametrize(
    ("table", "trigger", "excess"),
    [("stays", "enough_beds", "beds"), ("stays", "enough_guides", "guide"), ("rooms", "USER", "beds")],
)
def test_storm_of_own_tables_fails_without_any_one_trigger(conn, table, trigger, excess):
    conn.execute(f"{own.PLAIN.setup}; ALTER TABLE {table} DISABLE TRIGGER {trigger}")
    with pytest.raises(Fault, match=f"overbooked:\n{excess}"):
        run(conn, 20000, replace(own.PLAIN, phases=own.PLAIN.phases[1:]))
