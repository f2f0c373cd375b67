"""A short storm, and proof that a storm can fail."""

from dataclasses import replace

import pytest

from stress import busy, own, views
from stress.builtin import GIB, OWNERS_ALONE, POOL, WORKLOAD
from stress.client import Attempt, Client, Fault, Rejected, Tally, encode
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


def run(fleet, attempts, workload=WORKLOAD, seed=1, clients=CLIENTS):
    total = Report("total")
    for report in storm(f"dbname={fleet.info.dbname}", workload, attempts, seed, clients):
        total.add(report)
    return total


def test_short_storm(fleet):
    total = run(fleet, 8000)
    assert total.tally.writes.total() == 8000
    assert total.tally.total("accepted") > 600
    assert total.tally.total("refused") > 600
    assert total.alongside["audits"] >= len(WORKLOAD.phases)
    accepted = {name for name, outcome in total.tally.writes if outcome == "accepted"}
    common = [w for w in WORKLOAD.phases[-1].writes if w.weight >= 5 and w.since_version <= fleet.info.server_version]
    assert not {write.name for write in common} - accepted
    assert min(fleet.execute("SELECT nextval('moves'), nextval('cuts')").fetchone()) > 3


def test_storm_fails_without_the_guard(fleet):
    fleet.execute("ALTER TABLE resched.bookings DISABLE TRIGGER within_capacity")
    with pytest.raises(Fault, match="overbooked"):
        run(fleet, 6000)


@pytest.mark.parametrize(("table", "excess"), [("owners", "cycle|budget|quota|rule"), ("quotas", "budget|quota|rule")])
def test_storm_fails_without_the_guard_of_owners_or_quotas(fleet, table, excess):
    fleet.execute(f"ALTER TABLE resched.{table} DISABLE TRIGGER within_capacity")
    with pytest.raises(Fault, match=f"overbooked:\n({excess})"):
        run(fleet, 6000, replace(WORKLOAD, phases=[OWNERS_ALONE]))


@pytest.mark.parametrize("sqlstate", ["XX000", "40001", "40P01", "23503"])
def test_storm_fails_on_an_error_that_the_phase_rules_out(fleet, sqlstate):
    failing = Write("fail", 1, f"DO $$ BEGIN RAISE SQLSTATE '{sqlstate}'; END $$")
    with pytest.raises(Fault, match=sqlstate):
        run(fleet, CLIENTS, replace(WORKLOAD, phases=[Phase("failing", 1, [failing])]))


def test_storm_fails_if_a_write_that_must_fail_succeeds(fleet):
    harmless = Write("harmless", 1, "SELECT", fails_with="0A000")
    with pytest.raises(Fault, match="harmless was accepted"):
        run(fleet, CLIENTS, replace(WORKLOAD, phases=[Phase("failing", 1, [harmless])]))


WORKLOADS = {"builtin": WORKLOAD, **own.WORKLOADS, **views.WORKLOADS}


def last_phase_with(workload, writes):
    return replace(workload, phases=[replace(workload.phases[-1], writes=writes)])


@pytest.mark.parametrize("name", WORKLOADS)
def test_schema_changes_are_kept_from_the_phases_that_allow_no_deadlock(name):
    strict = [phase for phase in WORKLOADS[name].phases if phase.writes_per_transaction == 1]
    assert [phase.name for phase in strict] == ["inserts", "single writes"]
    assert not [write.name for phase in strict for write in phase.writes if write.is_script]


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_kind_of_write_is_drawn_and_can_succeed(conn, name):
    """Rare kinds are made common, and the storm goes on until each has had its way or, if it must, been refused."""
    workload = WORKLOADS[name]
    conn.execute(workload.setup)
    writes = [write for write in workload.phases[-1].writes if write.since_version <= conn.info.server_version]
    # To truncate capacities or devices, the storm would have to find nothing booked on them.
    missing = {(w.name, "refused" if w.fails_with else "accepted") for w in writes if "TRUNCATE" not in w.sql}
    for seed in range(100):
        wanted = {name for name, _ in missing}
        boosted = [replace(write, weight=max(write.weight, 3)) if write.name in wanted else write for write in writes]
        conn.execute(f"DELETE FROM {workload.bookings}")
        missing -= set(run(conn, 300, last_phase_with(workload, boosted), seed, clients=3).tally.writes)
        if not missing:
            break
    assert not missing


def send(connection, workload, name, *arguments):
    """Has a client make one write of the storm's with these arguments, and returns the outcome."""
    phase = workload.phases[-1]
    [write] = [write for write in phase.writes if write.name == name]
    client = Client(f"dbname={connection.info.dbname}", phase, 1, 0, Tally())
    attempt = Attempt(write, encode(arguments), savepoint=False, regretted=False)
    try:
        client.send(attempt)
    except Rejected as rejection:
        return rejection.args[0]
    finally:
        client.connection.finish()
    return attempt.outcome


def placed(fleet):
    query = "SELECT instance, demand::text, coalesce(resched.gpus(pins), '') FROM resched.bookings ORDER BY id"
    return fleet.execute(query).fetchall()


@pytest.mark.parametrize("trigger", ["early", "late"])
def test_no_trigger_gets_a_booking_past_the_chooser(fleet, trigger):
    assert send(fleet, WORKLOAD, f"insert, {trigger} trigger", 0, EARLY, "cpu=1", "dee", 0, "gpu=1", None) == "accepted"
    assert placed(fleet) == [("node0", "gpu=1", "0")]


def test_a_cascade_takes_bookings_from_the_pool_to_cards(fleet):
    for _ in range(3):
        send(fleet, WORKLOAD, "insert for job", POOL, EARLY, "gpu=0.6", "dee", 0)
    assert placed(fleet) == [("node3", "gpu=0.6", "")] * 3
    assert [send(fleet, WORKLOAD, "cascade", POOL, number) for number in (0, 2)] == ["refused", "accepted"]
    assert sorted(placed(fleet)) == [("node2", "gpu=0.6", card) for card in "012"]


def test_the_pool_gains_and_loses_cards_under_a_booking(fleet):
    send(fleet, WORKLOAD, "insert", POOL, EARLY, "gpu=2", "dee", 0)
    assert [send(fleet, WORKLOAD, "pool gains cards", POOL, last, GIB) for last in (0, 1)] == ["refused", "accepted"]
    assert placed(fleet) == [("node3", "gpu=2", "0,1")]
    assert send(fleet, WORKLOAD, "pool loses cards", POOL) == "refused"
    assert send(fleet, WORKLOAD, "pool loses cards and pins", POOL) == "accepted"
    assert placed(fleet) == [("node3", "gpu=2", "")]


@pytest.mark.parametrize(
    ("workload", "name"),
    [("builtin", "rewrite during"), ("builtin", "rewrite demand"), ("own-partitioned", "attach rows")],
)
def test_storm_fails_without_the_event_trigger(conn, workload, name):
    workload = WORKLOADS[workload]
    conn.execute(f"{workload.setup}; ALTER EVENT TRIGGER resched_check_alter DISABLE")
    writes = [write for write in workload.phases[-1].writes if not write.fails_with]
    boosted = [replace(write, weight=5) if write.name in (name, "detach") else write for write in writes]
    with pytest.raises(Fault, match="overbooked"):
        run(conn, 20000, last_phase_with(workload, boosted))


def book(demand, during=EARLY, **columns):
    row = {"instance": "node0", "owner": "dee", "during": during, "demand": demand} | columns
    return f"INSERT INTO resched.bookings ({', '.join(row)}) VALUES ({', '.join(map(repr, row.values()))})"


def quota(owner, **columns):
    row = {"id": 9, "owner": owner} | columns
    return f"INSERT INTO resched.quotas ({', '.join(row)}) VALUES ({', '.join(map(repr, row.values()))})"


IN_LAB = "INSERT INTO resched.owners VALUES ('cyd', 'speech'), ('dee', 'vision'), ('speech', 'cs'), ('vision', 'cs')"
SIBLINGS = [IN_LAB, book("cpu=2"), book("cpu=2", owner="cyd")]
# The department's day ends at 05:00Z.
MORNING = "[2100-01-01 05:00Z, 2100-01-01 10:00Z)"
ACROSS = "[2100-01-01 01:00Z, 2100-01-01 09:00Z)"

AUDITS = {
    "all beneath": ("quota", [*SIBLINGS, quota("cs", amount="cpu=3")]),
    "a day's budget": ("budget", [IN_LAB, book("cpu=2", MORNING), book("cpu=1.5", MORNING, owner="cyd")]),
    "two days' budgets": (None, [IN_LAB, book("cpu=2", ACROSS), book("cpu=2", ACROSS, owner="cyd")]),
    "each child": ("quota", [*SIBLINGS, quota("cs", amount="cpu=1", per_child="true")]),
    "each child by itself": (None, [*SIBLINGS, quota("cs", amount="cpu=2", per_child="true")]),
    "default": ("quota", [*SIBLINGS, quota("*", amount="cpu=1")]),
    "default for each child": ("quota", [*SIBLINGS, quota("*", amount="cpu=1", per_child="true")]),
    "default replaced": (None, [book("cpu=2", owner="ann"), quota("*", amount="cpu=1")]),
    "model": ("quota", [book("gpu=1", pins="gpu/1=1"), quota("dee", amount="gpu=0.5", models="{H100}")]),
    "other model": (None, [book("gpu=1", pins="gpu/0=1"), quota("dee", amount="gpu=0.5", models="{H100}")]),
    "exempt": (None, [book("cpu=2", preemptible="true"), quota("dee", amount="cpu=1", exempts_preemptible="true")]),
    "not exempt": ("quota", [book("cpu=2", preemptible="true"), quota("dee", amount="cpu=1")]),
    "too long": ("rule", [*SIBLINGS, quota("cs", max_duration="119 minutes")]),
    "just long enough": (None, [*SIBLINGS, quota("cs", max_duration="2 hours")]),
    "too far ahead": ("rule", [*SIBLINGS, quota("cs", max_advance="1 year")]),
    "held too long": ("rule", [book("cpu=1", state="held"), quota("dee", max_hold="1 year")]),
    "cycle": ("cycle", [IN_LAB, "INSERT INTO resched.owners VALUES ('cs', 'dee')"]),
    "kept": ("kept", [book("cpu=1", instance="node1", owner="eve")]),
    "capacity": ("capacity", [book("cpu=3"), book("cpu=1.000001", LATE)]),
    "unlisted dimension": ("capacity", [book("seats=1")]),
    "capacity that ends": (
        "capacity",
        [book("cpu=1", LATE), "UPDATE resched.capacities SET during = '(,2100-01-01 02:00Z)'"],
    ),
    "live hold": ("capacity", [book("cpu=5", state="held", expires_at="2099-01-01")]),
    "endless hold": ("capacity", [book("cpu=5", state="held")]),
    "block": ("capacity", [book("cpu=4", state="blocked"), book("cpu=1")]),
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
    "memory beyond the pins": (
        "device",
        [book("gpu=0.25, gpu_mem=10Gi", pins="gpu/0=0.25, gpu/0/mem=4Gi", unchosen="true")] * 2,
    ),
    "memory of a share": (
        "device",
        [book("gpu=0.5", pins="gpu/0=0.5"), book("gpu_mem=10Gi", pins="gpu/0/mem=10Gi")],
    ),
    "pins short of gpu": (
        "pins",
        ["ALTER TABLE resched.bookings DROP CONSTRAINT well_formed", book("gpu=2", pins="gpu/0=1")],
    ),
    "pins short of gpu_mem": ("pins", [book("gpu=0.5, gpu_mem=10Gi", pins="gpu/0=0.5, gpu/0/mem=4Gi")]),
    "three shares on two cards": ("unpinned", [book("gpu=0.6"), book("gpu=0.6"), book("gpu=0.6", LATE)]),
    "three memories on two cards": ("unpinned", [book("gpu_mem=10Gi")] * 3),
    "no whole card": (
        "unpinned",
        [book("gpu=1"), *(book("gpu=0.5", LATE, pins=f"gpu/{card}=0.5") for card in (0, 1))],
    ),
    "share here and memory there": (
        "unpinned",
        [
            book("gpu=0.9, gpu_mem=1Gi", pins="gpu/0=0.9, gpu/0/mem=1Gi"),
            book("gpu_mem=15Gi", pins="gpu/1/mem=15Gi"),
            book("gpu=0.5, gpu_mem=8Gi"),
        ],
    ),
    "more than the cards have": (
        "unpinned",
        ["DELETE FROM resched.devices WHERE ordinal = 1", book("gpu=0.75"), book("gpu=0.3")],
    ),
    "unpinned with room": (None, [book("gpu=0.6"), book("gpu=0.6"), book("gpu=0.4"), book("gpu=2", NEXT)]),
    "pool": (None, [book("gpu=0.6", instance="node3")] * 3),
    "exactly full": (None, [book("cpu=4"), book("cpu=1", DAY, owner="bob", instance="node1")]),
    "back to back": (None, [book("cpu=4", exclusive="true"), book("cpu=4", NEXT)]),
    "not live": (None, [book("cpu=5", state="cancelled"), book("cpu=5", state="held", expires_at="2000-01-01")]),
    "blocks alone": (None, [book("cpu=5", state="blocked"), book("cpu=4", state="blocked", exclusive="true")]),
    "block beyond a quota": (None, [book("cpu=6", owner="ann", instance="node2", state="blocked")]),
    "budget clipped": (
        None,
        [book("cpu=1", DAY), f"INSERT INTO resched.quotas VALUES (9, 'dee', '{LATE}', NULL, 'cpu=2')"],
    ),
}


def test_audit_finds_each_kind_of_excess_and_nothing_else(fleet):
    fleet.execute("SET jit = off; SET session_replication_role = replica; DELETE FROM resched.owners")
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


@pytest.mark.parametrize("name", views.WORKLOADS)
def test_short_storm_of_views(conn, name):
    conn.execute(views.WORKLOADS[name].setup)
    total = run(conn, 1500, views.WORKLOADS[name])
    assert total.tally.total("accepted") > 150
    assert total.tally.total("refused") > 100
    for write in ("insert line", "move loan", "set units"):
        assert total.tally.writes[write, "accepted"] > 0
        assert total.tally.writes[write, "refused"] > 0


@pytest.mark.parametrize(
    ("table", "trigger", "excess"),
    [
        *((table, "enough_gear", "gear") for table in views.PLAIN.tables),
        ("loans", "enough_vans", "van"),
        ("holds", "few_holds", "holds"),
    ],
)
def test_storm_of_views_fails_without_any_one_trigger(conn, table, trigger, excess):
    conn.execute(f"{views.PLAIN.setup}; ALTER TABLE {table} DISABLE TRIGGER {trigger}")
    with pytest.raises(Fault, match=f"overbooked:\n{excess}"):
        run(conn, 20000, replace(views.PLAIN, phases=views.PLAIN.phases[1:2]))


def test_storm_of_views_fails_if_a_replaced_view_is_not_checked(conn):
    conn.execute(f"{views.PLAIN.setup}; ALTER EVENT TRIGGER resched_check_alter DISABLE")
    writes = [*views.SINGLE_WRITES, *(w for w in views.PLAIN.phases[-1].writes if w.name == "replace supply")]
    with pytest.raises(Fault, match="overbooked"):
        run(conn, 20000, last_phase_with(views.PLAIN, writes))


def test_short_storm_of_busy_keys(conn):
    conn.execute(busy.WORKLOAD.setup)
    total = run(conn, 4000, busy.WORKLOAD)
    assert min(total.tally.checks["accepted"], total.tally.checks["refused"]) > 100
    assert total.tally.share_not_scanned() > 0.5


@pytest.mark.parametrize(
    ("table", "excess"), [("tickets", "tickets"), ("lines", "stock"), ("resched.bookings", "capacity|.*quota|budget")]
)
def test_storm_of_busy_keys_fails_without_any_one_guard(conn, table, excess):
    conn.execute(f"{busy.WORKLOAD.setup}; ALTER TABLE {table} DISABLE TRIGGER USER")
    with pytest.raises(Fault, match=f"overbooked:\n({excess})"):
        run(conn, 20000, replace(busy.WORKLOAD, phases=[busy.SALE]))
