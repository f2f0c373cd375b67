"""pick_gpus, a plain INSERT and book_together against the cards and nodes that tkestack's gpu-admission chooses."""

from collections import Counter
from decimal import Decimal

import psycopg

from booking import hours, insert, one, rows
from vectors import read_vectors

UNIT = 256 * 2**20
WINDOW = hours(1, 2)
BOOK = "SELECT instance, gpus FROM resched.book_together(%s, %s::text[]::resched.resources[], strategy => 'pack')"


def load_node(conn, name, device_memory, devices):
    """Upstream's states include some that no request makes, so their pins are written past the triggers."""
    conn.execute(
        "SELECT resched.add_instance(%s, %s, gpu_memory => %s)",
        [name, f"gpu={len(devices)}", device_memory * UNIT or None],
    )
    conn.execute("SET session_replication_role = replica")
    for ordinal, device in enumerate(devices):
        share, memory = Decimal(device["used_cores"]) / 100, device["used_memory"] * UNIT
        if share or memory:
            pins = f"gpu/{ordinal}={share}, gpu/{ordinal}/mem={memory}"
            insert(conn, name, WINDOW, f"gpu={share}, gpu_mem={memory}", pins=pins)
    conn.execute("RESET session_replication_role")


def demand_of(request):
    return f"gpu={Decimal(request['cores']) / 100}, gpu_mem={request['memory'] * UNIT}"


def departure(given):
    """Why resched answers otherwise than upstream, if it does."""
    if given["cores"] < 100 and (given["cores"] == 0) != (given["memory"] == 0):
        return "a share alone, or memory alone, is a request"
    whole, rest = divmod(given["cores"], 100)
    if whole and not rest and given["memory"] > whole * given["device_memory"]:
        return "whole cards must have the memory asked"
    return None


def cards_answer(conn, name, given):
    try:
        picks = rows(conn, "SELECT * FROM resched.pick_gpus(%s, %s, %s)", name, WINDOW, demand_of(given))
    except psycopg.errors.InvalidParameterValue as error:
        return {"error": "not_a_gpu_request" if "asks for no GPU" in str(error) else "cores_not_multiple_of_100"}
    if not picks:
        return {"error": "no_fit"}
    (share, memory), *others = {(share, memory) for _, share, memory in picks}
    assert not others
    return {"devices": [gpu for gpu, *_ in picks], "charged_cores": share * 100, "charged_memory": (memory or 0) / UNIT}


def test_every_vector_of_cards(db, shared):
    departures = Counter()
    cases = read_vectors(shared, "gpu_pick")
    assert len(cases) == 400
    for case in cases:
        name, given = case["id"], case["input"]
        load_node(db, name, given["device_memory"], given["devices"])
        got = cards_answer(db, name, given)
        if got != case["expected"]:
            assert departure(given), (name, got)
            assert ("devices" in got) != ("devices" in case["expected"]) or got == {"error": "no_fit"}
            departures[departure(given)] += 1
        if "devices" in got:
            booking = insert(db, name, WINDOW, demand_of(given))
            chosen = one(db, "SELECT resched.gpus(pins) FROM resched.bookings WHERE id = %s", booking)
            assert chosen == ",".join(map(str, sorted(got["devices"]))), name
    assert departures == {
        "whole cards must have the memory asked": 20,
        "a share alone, or memory alone, is a request": 2,
    }


def asks_for_cards(container):
    """Upstream skips the others, so they are given as parts that ask for nothing."""
    return container["cores"] >= 100 or (container["cores"] > 0 and container["memory"] > 0)


def node_answer(conn, given):
    """Upstream ignores the memory that whole cards are asked for, so it is left out."""
    demands = [
        demand_of({**part, "memory": part["memory"] * (part["cores"] < 100)}) if asks_for_cards(part) else ""
        for part in given["containers"]
    ]
    with conn.transaction(force_rollback=True):
        for node in given["nodes"]:
            load_node(conn, node["name"], node["device_memory"], node["devices"])
        try:
            booked = rows(conn, BOOK, WINDOW, demands)
        except psycopg.errors.ExclusionViolation:
            return {"error": "no_fit"}
    (node,) = {instance for instance, _ in booked}
    return {"node": node, "devices": [[int(card) for card in cards.split(",")] if cards else [] for _, cards in booked]}


def test_every_vector_of_nodes(db, shared):
    cases = read_vectors(shared, "gpu_node_pick")
    outcomes = Counter()
    for case in cases:
        expected = dict(case["expected"])
        if "devices" in expected:
            expected["devices"] = [sorted(cards) for cards in expected["devices"]]
        assert node_answer(db, case["input"]) == expected, case["id"]
        outcomes["error" in expected] += 1
    assert outcomes.total() == 100
