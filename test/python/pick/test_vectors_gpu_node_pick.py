"""book_together with the pack strategy against tkestack's choice of a node for several containers."""

from collections import Counter

import psycopg
from test_vectors_gpu_pick import WINDOW, demand_of, load_node

from booking import rows
from vectors import read_vectors

BOOK = "SELECT instance, gpus FROM resched.book_together(%s, %s::text[]::resched.resources[], strategy => 'pack')"


def asks_for_cards(container):
    """Upstream skips the others, so they are given as parts that ask for nothing."""
    return container["cores"] >= 100 or (container["cores"] > 0 and container["memory"] > 0)


def answer(conn, given):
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


def test_every_vector(db, shared):
    cases = read_vectors(shared, "gpu_node_pick")
    outcomes = Counter()
    for case in cases:
        expected = dict(case["expected"])
        if "devices" in expected:
            expected["devices"] = [sorted(cards) for cards in expected["devices"]]
        assert answer(db, case["input"]) == expected, case["id"]
        outcomes["error" in expected] += 1
    assert outcomes.total() == 100
