"""capacity_of, request and planner."""

import json
from datetime import datetime

import pytest
from psycopg.types.range import Range

from booking import accepts, add_instance, at, fails, hours, insert, one, refused

NOTHING = {"cpu_cores": {}, "gpu_mem_gb": {}, "ram_gb": 0, "storage_gb": 0}


def capacity_of(conn, spec):
    return one(conn, "SELECT resched.capacity_of(%s)::text", json.dumps(spec))


def request(conn, parts, instance="wren", during=None):
    return one(conn, "SELECT resched.request(%s, %s, %s)::text", instance, during or hours(1, 2), json.dumps(parts))


def cores_fit(conn, cores, during, instance="wren", model="arm"):
    demand = request(conn, {**NOTHING, "cpu_cores": {model: cores}}, instance, during)
    return one(conn, "SELECT resched.fits(%s, %s, %s)", instance, during, demand)


def planner(conn, shallow=False, during=None):
    return one(conn, "SELECT resched.planner(%s, %s)", shallow, during)


def slot(start, end, instance, booking=None, **usage):
    times = {"start": f"2130-03-01T{start:02}:00:00Z", "end": f"2130-03-01T{end:02}:00:00Z"}
    extras = {"booking_id": booking and str(booking), "usage": usage}
    return {**times, "instance_id": instance, **{key: value for key, value in extras.items() if value}}


def test_capacity_is_chips_times_the_figure_of_one(conn):
    spec = {
        "cpus": {"Arm": {"cores": 12}, "spare": {"cores": 3}, "blank": None},
        "gpus": {"L40": {"memory_gb": 44.5}},
        "nodes": [
            {"quantity": 5, "cpus": {"Arm": 2, "unlisted": 9}, "gpus": {"l40": 2}, "ram_gb": 100},
            {"quantity": 0, "cpus": {"ARM": 1, "spare": 0}, "ram_gb": -7},
            {"ram_gb": 0.5},
        ],
    }
    expected = "cpu_arm=132, cpu_blank=0, cpu_spare=3, gpu_mem_l40=445G, ram=500500M"
    assert capacity_of(conn, spec) == capacity_of(conn, {"type": "compute", "instance": spec}) == expected
    assert capacity_of(conn, {"id": "shelf", "size_gb": 750}) == "storage=750G"
    assert capacity_of(conn, {"size_gb": 0}) == capacity_of(conn, {}) == ""
    assert capacity_of(conn, {"cpus": {'É "X", y=1': {"cores": 2}}}) == '"cpu_É ""x"", y=1"=2'


def test_malformed_json_is_refused_with_a_hint(db):
    add_instance(db, "wren", "cpu_arm=12")
    for call, value, sqlstate, saying in [
        (capacity_of, None, "22004", "spec must not be null"),
        (capacity_of, ["instance"], "22023", "spec must be a JSON object"),
        (capacity_of, {"cpu": {}}, "22023", 'unknown key "cpu"'),
        (capacity_of, {"type": "disk", "instance": {}}, "22023", 'unknown type "disk"'),
        (capacity_of, {"type": "storage", "instance": {"cpus": {}}}, "22023", 'unknown key "cpus"'),
        (capacity_of, {"cpus": {"a": 4}}, "22023", "spec.cpus.a must be a JSON object"),
        (capacity_of, {"cpus": {"a": {"cores": "4"}}}, "22023", "spec.cpus.a.cores must be a JSON number"),
        (capacity_of, {"cpus": {"a": {"cores": -4}}}, "22003", "is negative"),
        (capacity_of, {"gpus": {"t4": None, "T4": None}}, "22023", "has both"),
        (capacity_of, {"gpus": {"": None}}, "22023", "no name"),
        (capacity_of, {"nodes": {}}, "22023", "spec.nodes must be a JSON array"),
        (capacity_of, {"nodes": [{}, 3]}, "22023", "spec.nodes[1] must be a JSON object"),
        (capacity_of, {"nodes": [{"ram": 3}]}, "22023", 'unknown key "ram"'),
        (capacity_of, {"nodes": [{"quantity": 2.5}]}, "22023", "not a whole number"),
        (capacity_of, {"nodes": [{"cpus": {"a": "two"}}]}, "22023", "spec.nodes[0].cpus.a must be a JSON number"),
        (capacity_of, {"size_gb": 1e30}, "22003", "storage"),
        (request, 4, "22023", "request must be a JSON object"),
        (request, {"ram": 4}, "22023", 'unknown key "ram"'),
        (request, {"cpu_cores": 4}, "22023", "request.cpu_cores must be a JSON object"),
        (request, {"cpu_cores": {"arm": None}}, "22004", "request.cpu_cores.arm must not be null"),
        (request, {"cpu_cores": {"arm": 1, "Arm": 1}}, "22023", "has both"),
        (request, {"ram_gb": "4Gi"}, "22023", "request.ram_gb must be a JSON number"),
    ]:
        with fails(sqlstate, saying) as caught:
            call(db, value)
        assert caught.value.diag.message_hint, value


def test_a_missing_part_is_all_that_lasts_through_the_window(db):
    add_instance(db, "wren", "cpu_arm=12, cpu_risc=4, gpu_mem_l40=48G, ram=100G, seats=2")
    insert(db, "wren", hours(1, 2), "cpu_arm=5")
    whole = "cpu_arm=12, cpu_risc=4, gpu_mem_l40=48G, ram=100G, seats=2"
    assert request(db, None) == request(db, {}) == request(db, {"ram_gb": None}) == whole
    assert request(db, {"cpu_cores": {"ARM": 1.5}, "ram_gb": None}) == "cpu_arm=1.5, gpu_mem_l40=48G, ram=100G"
    assert request(db, {"gpu_mem_gb": {}, "ram_gb": 0.25}) == "cpu_arm=12, cpu_risc=4, ram=250M"
    db.execute("SELECT resched.set_capacity('wren', 'ram=60G', %s)", [hours(3, 4)])
    assert request(db, {**NOTHING, "ram_gb": None}, during=hours(1, 5)) == "ram=60G, storage=0"

    db.execute("SELECT resched.add_instance('plain', 'cpu=8, gpu=4, ram=16G', gpu_memory => '10G')")
    assert request(db, {"ram_gb": 1}, "plain") == "cpu=8, gpu=4, gpu_mem=40G, ram=1G"
    db.execute("UPDATE resched.devices SET healthy = false WHERE ordinal = 0")
    assert request(db, {"ram_gb": 1}, "plain") == "cpu=8, gpu=3, ram=1G"
    assert accepts(db, "plain", hours(1, 2), request(db, None, "plain"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("UPDATE resched.devices SET memory = 5e9 + ordinal * 1e10", "cpu=1, gpu=2"),
        ("SELECT resched.set_capacity('plain', 'gpu=1')", "cpu=1, gpu=1"),
        ("SELECT resched.set_capacity('plain', 'gpu=0')", "cpu=1, gpu=0"),
    ],
)
def test_a_request_for_everything_can_be_booked(db, change, expected):
    db.execute("SELECT resched.add_instance('plain', 'cpu=1, gpu=2', gpu_memory => '10G')")
    db.execute(change)
    assert request(db, None, "plain") == expected
    assert accepts(db, "plain", hours(1, 2), expected)


def test_simultaneous_bookings_add_up(db):
    add_instance(db, "wren", "cpu_arm=12")
    insert(db, "wren", hours(1, 3), "cpu_arm=5")
    insert(db, "wren", hours(2, 4), "cpu_arm=5")
    assert not cores_fit(db, 3, hours(1, 4))
    assert cores_fit(db, 2, hours(1, 4))
    assert cores_fit(db, 7, hours(3, 4))


def test_size_and_model_are_tested_where_nothing_is_booked(db):
    add_instance(db, "wren", "cpu_arm=12")
    assert not cores_fit(db, 13, hours(5, 6))
    insert(db, "wren", hours(1, 2), "cpu_arm=1")
    assert not cores_fit(db, 13, hours(5, 6))
    assert cores_fit(db, 12, hours(5, 6))
    assert not cores_fit(db, 1, hours(5, 6), model="risc")
    assert cores_fit(db, 0, hours(5, 6), model="risc")
    with fails("P0002", "nowhere"):
        request(db, NOTHING, "nowhere")


def test_an_exact_fit_is_not_lost_to_percentages(db):
    add_instance(db, "wren", "cpu_arm=11")
    for booked in range(1, 11):
        insert(db, "wren", hours(booked, booked + 1), f"cpu_arm={booked}")
        assert cores_fit(db, 11 - booked, hours(booked, booked + 1))
        assert not cores_fit(db, 11.5 - booked, hours(booked, booked + 1))


def test_bad_windows_and_negative_amounts_are_errors(db):
    add_instance(db, "wren", "cpu_arm=12")
    with fails("22023"):
        db.execute("SELECT resched.request('wren', resched.span(%s, %s), NULL)", [at(2), at(1)])
    with fails("22003", "request.cpu_cores.arm is negative"):
        cores_fit(db, -1, hours(1, 2))
    with fails("22023"):
        db.execute("SELECT resched.planner(during => 'empty')")


def test_an_empty_booking_cannot_block(db):
    add_instance(db, "wren", "cpu_arm=12")
    with fails("22023"):
        insert(db, "wren", hours(2, 2), "cpu_arm=12")
    assert cores_fit(db, 12, hours(1, 3))


def test_the_document(db):
    assert (planner(db)["schedule"], planner(db)["capacities"]) == ({}, {})
    db.execute("SET TimeZone = 'Asia/Kathmandu'")
    db.execute("SELECT resched.add_instance('wren', 'cpu_arm=16, cpu_none=0, gpu_mem_L40=48G, ram=62500M', 'roost')")
    db.execute("SELECT resched.add_instance('idle', 'cpu_arm=16', 'roost')")
    add_instance(db, "shelf", "storage=2T")
    late = insert(db, "wren", hours(5, 6), "cpu_arm=0, gpu_mem_l40=12G, ram=0")
    early = insert(db, "wren", hours(1, 3), "cpu_arm=2, ram=25G")
    empty = insert(db, "shelf", hours(1, 2), "")
    insert(db, "wren", hours(1, 2), "cpu_arm=1", state="cancelled")
    insert(db, "wren", hours(1, 2), "cpu_arm=1", state="held", expires_at="2001-01-01Z")
    past = insert(db, "shelf", "[2001-01-01Z, 2001-01-02Z)", "storage=1T")

    full = planner(db)
    assert datetime.fromisoformat(full["generated_at"]) <= one(db, "SELECT now()")
    assert full["schedule"] == {
        "roost": [slot(5, 6, "wren", late, cpu_arm=0, gpu_l40=25), slot(1, 3, "wren", early, cpu_arm=12.5, ram=40)],
        "shelf": [slot(1, 2, "shelf", empty)],
    }
    assert full["capacities"] == {
        "roost": {"wren": {"cpu_cores": {"arm": 16, "none": 0}, "gpu_mem_gb": {"l40": 48}, "ram_gb": 62.5}},
        "shelf": {"shelf": {"storage_gb": 2000}},
    }
    assert planner(db, True, hours(2, 5))["schedule"] == {"roost": [slot(1, 3, "wren", cpu_arm=12.5, ram=40)]}
    assert planner(db, during="(,)")["schedule"]["shelf"][1]["booking_id"] == str(past)


def test_slots_show_what_the_timeline_counts(db):
    db.execute("SELECT resched.add_instance('wren', 'cpu=8, gpu=2', gpu_memory => '10G')")
    share = insert(db, "wren", hours(1, 2), "gpu=0.5")
    whole = insert(db, "wren", hours(2, 3), "cpu=1", exclusive=True)
    db.execute("SELECT resched.set_capacity('wren', 'cpu=16', %s)", [hours(4, None)])
    insert(db, "wren", Range(at(4), at(5), "(]"), "cpu=4")
    insert(db, "wren", hours(6, None), "cpu=4")
    document = planner(db)
    first, second, closed, endless = document["schedule"]["wren"]
    assert first == slot(1, 2, "wren", share, gpu=25, gpu_mem=25)
    assert second == slot(2, 3, "wren", whole, cpu=100, gpu=100, gpu_mem=100)
    assert (closed["start"], closed["end"]) == ("2130-03-01T04:00:00.000001Z", "2130-03-01T05:00:00.000001Z")
    assert (endless["end"], endless["usage"]) == ("9999-12-31T23:59:59Z", {"cpu": 25})
    assert document["capacities"]["wren"]["wren"] == {"other": {"cpu": 16, "gpu": 2, "gpu_mem": 20 * 10**9}}
    assert planner(db, during=hours(1, 2))["capacities"]["wren"]["wren"]["other"]["cpu"] == 8


def test_hidden_bookings_take_room_but_have_no_id(db):
    add_instance(db, "wren", "cpu_arm=10, ram=8G")
    insert(db, "wren", hours(1, 3), "cpu_arm=2", owner="other")
    insert(db, "wren", hours(2, 3), "cpu_arm=3", owner="other")
    with db.transaction(force_rollback=True):
        db.execute("CREATE ROLE planner_user; SET LOCAL ROLE planner_user")
        for call in planner, lambda conn: request(conn, None):
            with fails("42501"), db.transaction():
                call(db)
        db.execute("RESET ROLE; SELECT resched.grant_access('planner_user', 'book', own_only => true)")
        db.execute("SET LOCAL ROLE planner_user")
        own = insert(db, "wren", hours(2, 4), "cpu_arm=5")
        assert planner(db)["schedule"]["wren"] == [
            slot(2, 4, "wren", own, cpu_arm=50),
            slot(1, 2, "wren", cpu_arm=20),
            slot(2, 3, "wren", cpu_arm=50),
        ]
        with refused(), db.transaction():
            insert(db, "wren", hours(2, 3), "cpu_arm=1")
        db.execute("RESET ROLE; ALTER TABLE resched.instances ENABLE ROW LEVEL SECURITY; SET LOCAL ROLE planner_user")
        assert planner(db)["schedule"] == {}


def test_the_planner_needs_the_tables(conn):
    with fails("42P01", "setup"):
        planner(conn)
