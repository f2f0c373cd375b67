"""capacity_of, request and planner against the answers of OpenCloud's oc-lib."""

import json
from collections import Counter
from decimal import Decimal

import psycopg
import pytest

from booking import amounts, insert, one
from vectors import read_vectors

GB = 10**9
ERRORS = {"22023": "invalid_window", "22003": "negative_amount", "P0002": "unknown_instance"}


def to_json(value):
    return json.dumps(value, default=float)


def dimensions(parts):
    """A capacity, or a booking's item, in resched's names and units."""
    return {
        **{f"cpu_{model}": cores for model, cores in parts.get("cpu_cores", {}).items()},
        **{f"gpu_mem_{model}": gb * GB for model, gb in parts.get("gpu_mem_gb", {}).items()},
        **{name: parts[f"{name}_gb"] * GB for name in ("ram", "storage") if f"{name}_gb" in parts},
    }


def load(conn, given):
    """Returns upstream's booking ids by resched's.  Upstream overbooks, so the rows are written past the guard."""
    conn.execute("SET LOCAL session_replication_role = replica")
    instances = {resource["id"]: [each["id"] for each in resource["instances"]] for resource in given["resources"]}
    for resource in given["resources"]:
        for spec in resource["instances"]:
            conn.execute(
                "SELECT resched.add_instance(%s, resched.capacity_of(%s), %s)",
                [spec["id"], to_json(spec), resource["id"]],
            )
    ids = {}
    for booking in given["bookings"]:
        item, names = booking["item"], instances[booking["resource_id"]]
        if (
            booking["resource_type"] in ("compute", "storage")
            and item is not None
            and booking["start"] != booking["end"]
        ):
            instance = next((name for name in names if name in item["instance_refs"]), names[0])
            during = one(conn, "SELECT resched.span(%s, %s)", booking["start"], booking["end"])
            demand = ", ".join(f"{name}={amount}" for name, amount in dimensions(item).items())
            ids[str(insert(conn, instance, during, demand))] = booking["id"]
    return ids


def test_capacity_rollup(conn, shared):
    cases = read_vectors(shared, "capacity_rollup")
    assert len(cases) == 100
    for case in cases:
        for spec in case["input"], case["input"]["instance"]:
            got = one(conn, "SELECT resched.capacity_of(%s)::json::text", to_json(spec))
            assert json.loads(got, parse_float=Decimal) == dimensions(case["expected"]), case["id"]


def check(conn, query):
    """The answer in upstream's terms, and whether all that is short is overbooked and was asked for at 0."""
    fits, demand, peak, capacity = conn.execute(
        """SELECT resched.fits(name, during, demand), demand::json::text, t.used::json::text, t.capacity::json::text
           FROM (SELECT i.name FROM resched.instances i WHERE i.cluster = %(resource_id)s AND i.name = %(instance_id)s
                 UNION ALL SELECT 'unknown' LIMIT 1) i,
                resched.span(%(start)s, %(end)s) w, resched.request(name, w, %(request)s) demand,
                resched.timeline(name, w, upper(w) - lower(w)) t""",
        {**query, "request": to_json(query["request"])},
    ).fetchone()
    peak, capacity = amounts(peak), amounts(capacity)
    zeros = [name for name, amount in json.loads(demand).items() if amount == 0]
    peaks = {
        name.replace("gpu_mem_", "gpu_"): Decimal(peak.get(name, 0)) / (1 if name.startswith("cpu_") else GB)
        for name in capacity
    }
    return {"available": fits, "peak": peaks}, any(0 < capacity.get(name, 0) < peak.get(name, 0) for name in zeros)


def test_planner_check(db, shared):
    departures = Counter()
    cases = read_vectors(shared, "planner_check")
    assert len(cases) == 400
    for case in cases:
        with db.transaction(force_rollback=True):
            load(db, case["input"])
            try:
                got, zero_of_overbooked = check(db, case["input"]["query"])
            except psycopg.Error as error:
                got, zero_of_overbooked = {"error": ERRORS.get(error.sqlstate, error)}, False
        if got != case["expected"] and zero_of_overbooked:
            assert got == {**case["expected"], "available": True}, case["id"]
            departures["0 of an overbooked dimension fits, as the guard would accept it"] += 1
        else:
            assert got == case["expected"], case["id"]
    assert list(departures.values()) == [10]


def test_planner_build(db, shared):
    without_instance = 0
    cases = read_vectors(shared, "planner_build")
    assert len(cases) == 60
    for case in cases:
        with db.transaction(force_rollback=True):
            ids = load(db, case["input"])
            document = one(db, "SELECT resched.planner(%s, '(,)')::text", case["input"]["shallow"])
        got, expected = json.loads(document), json.loads(to_json(case["expected"]))
        for slot in (slot for slots in got["schedule"].values() for slot in slots):
            if "booking_id" in slot:
                slot["booking_id"] = ids[slot["booking_id"]]
            if "usage" in slot:
                slot["usage"] = pytest.approx(slot["usage"], abs=1e-9)

        # Upstream lists a booking that is on no instance, though it blocks nothing.  Here there is no such row.
        placed = {
            name: [slot for slot in slots if "instance_id" in slot] for name, slots in expected["schedule"].items()
        }
        without_instance += placed != expected["schedule"]
        assert got["schedule"] == {name: slots for name, slots in placed.items() if slots}, case["id"]
        assert got["capacities"] == expected["capacities"], case["id"]
    assert without_instance == 3
