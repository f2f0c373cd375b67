"""spread against the answers of eru2, and against placing the replicas one at a time."""

import json
import random
from collections import Counter

import psycopg

from vectors import read_vectors, upstream_label

ERRORS = {
    "need must be at least 1": ("22023", "invalid_count"),
    "the nodes have no room": ("23P01", "insufficient_resource"),
    "too few nodes have room": ("23P01", "insufficient_resource"),
    "no node has room": ("23P01", "insufficient_capacity"),
    "the nodes already run": ("23P01", "already_filled"),
}


def spread(conn, nodes, need, strategy, limit):
    """The replicas by node, or the label of the refusal."""
    arguments = [json.dumps(nodes, default=float), need, strategy, limit]
    try:
        rows = conn.execute("SELECT * FROM resched.spread(%s, %s, %s, %s)", arguments).fetchall()
    except psycopg.Error as error:
        return upstream_label(error, ERRORS)
    assert rows == sorted(rows)
    return dict(rows)


def node(name, capacity, count, usage, rate):
    return {"name": name, "capacity": capacity, "count": count, "usage": usage, "rate": rate}


def one_at_a_time(nodes, need, strategy, limit):
    order = {
        "auto": lambda n: (n["count"], -n["capacity"], n["name"]),
        "global": lambda n: (n["usage"] + n["rate"], n["name"]),
        "drained": lambda n: (n["capacity"], -n["usage"], n["name"]),
    }[strategy]
    nodes = [dict(n) for n in nodes]
    placed = Counter()
    for _ in range(need):
        with_room = [n for n in nodes if n["capacity"] and not (strategy == "auto" and 0 < limit <= n["count"])]
        if not with_room:
            return "insufficient_resource"
        best = min(with_room, key=order)
        best.update(capacity=best["capacity"] - 1, count=best["count"] + 1, usage=best["usage"] + best["rate"])
        placed[best["name"]] += 1
    return placed


def test_every_vector(conn, shared):
    cases = read_vectors(shared, "deploy_strategy")
    for case in cases:
        given = case["input"]
        [expected] = case["expected"].values()
        assert spread(conn, given["nodes"], given["need"], given["strategy"], given["limit"]) == expected, case["id"]
    assert len(cases) == 200


def test_as_if_placed_one_at_a_time(conn):
    rng = random.Random(1)
    refused = Counter()
    for _ in range(900):
        nodes = [
            node(f"n{i}", rng.randint(0, 9), rng.randint(0, 6), rng.randint(0, 5) / 10, rng.randint(0, 3) / 10)
            for i in rng.sample(range(15), rng.randint(0, 9))
        ]
        request = (nodes, rng.randint(1, 25), rng.choice(["auto", "global", "drained"]), rng.choice([0, 0, 4, 7]))
        answer = spread(conn, *request)
        assert answer == one_at_a_time(*request), request
        refused[isinstance(answer, str)] += 1
    assert min(refused[True], refused[False]) > 200
