"""pick_gpus against the answers of Katalyst's GPU pipeline."""

from psycopg.types.json import Jsonb

from booking import hours, insert, rows
from vectors import read_vectors

UNIT = 2**20
WINDOW = hours(1, 2)


def load_node(conn, name, given, ordinals):
    """Upstream ignores memory when none is asked for, as resched does on cards whose memory is unknown."""
    memory = given["device_memory"] * UNIT if given["memory"] else None
    conn.execute("SELECT resched.add_instance(%s, %s, gpu_memory => %s)", [name, f"gpu={len(ordinals)}", memory])
    for device in given["devices"]:
        ordinal, used, (numa,) = ordinals[device["id"]], device["used_memory"] * UNIT, device["numa_nodes"]
        topology = {level: label for level, label in device["dimensions"].items() if level in given["levels"]}
        conn.execute(
            "UPDATE resched.devices SET numa = %s, topology = %s WHERE instance = %s AND ordinal = %s",
            [numa, Jsonb(topology), name, ordinal],
        )
        if memory and used:
            insert(conn, name, WINDOW, f"gpu_mem={used}", pins=f"gpu/{ordinal}/mem={used}")


def answer(conn, name, given, ordinals):
    conn.execute("SELECT set_config('resched.gpu_affinity_required', %s, false)", [str(given["affinity_required"])])
    picks = rows(
        conn,
        "SELECT gpu FROM resched.pick_gpus(%s, %s, %s, cards => %s, numa => %s::int[], keep => %s::int[],"
        " among => %s::int[], gpu_strategy => %s)",
        name,
        WINDOW,
        f"gpu_mem={given['memory'] * UNIT}" if given["memory"] else f"gpu={given['count']}",
        given["count"],
        given["hint"],
        [ordinals[each] for each in given["reusable"]],
        [ordinals[each] for each in given["available"]],
        given["bind"],
    )
    return {list(ordinals)[gpu] for (gpu,) in picks}


def too_full(given):
    return {
        device["id"]
        for device in given["devices"]
        if (given["device_memory"] - device["used_memory"]) * given["count"] < given["memory"]
    }


def test_every_vector(db, shared):
    """Upstream takes a reusable card even if it lacks the memory.  The guard would refuse it, so another stands in."""
    cases = read_vectors(shared, "gpu_pipeline")
    assert len(cases) == 200
    overbooked = 0
    for case in cases:
        name, given, expected = case["id"], case["input"], set(case["expected"].get("devices", []))
        ordinals = {each: i for i, each in enumerate(sorted(device["id"] for device in given["devices"]))}
        load_node(db, name, given, ordinals)
        got = answer(db, name, given, ordinals)
        if expected & too_full(given):
            overbooked += 1
            assert len(got) == given["count"] and expected - too_full(given) <= got and not got & too_full(given), name
        else:
            assert got == expected, name
    assert overbooked == 5
