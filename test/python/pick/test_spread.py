"""spread against the answers of eru2, and against placing the replicas one at a time."""

import json
import random
from collections import Counter

import psycopg
import pytest

from vectors import read_vectors

ERRORS = {
    "need must be at least 1": ("22023", "invalid_count"),
    "the nodes have no room": ("23P01", "insufficient_resource"),
    "too few nodes have room": ("23P01", "insufficient_resource"),
    "no node has room": ("23P01", "insufficient_capacity"),
    "the nodes already run": ("23P01", "already_filled"),
}
UNLIMITED = 2**63 - 1
MOST = 2**31 - 1


def spread(conn, nodes, need, strategy="auto", limit=0):
    """The replicas by node, or the label of the refusal."""
    arguments = [json.dumps(nodes, default=float), need, strategy, limit]
    try:
        rows = conn.execute("SELECT * FROM resched.spread(%s, %s, %s, %s)", arguments).fetchall()
    except psycopg.Error as error:
        for message, (sqlstate, label) in ERRORS.items():
            if str(error).startswith(message) and error.sqlstate == sqlstate:
                return label
        raise
    assert rows == sorted(rows)
    return dict(rows)


def node(name, capacity, count=0, usage=0, rate=0):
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


def test_each_and_fill(conn):
    nodes = [node("d", 1, 4), node("c", 5, 1), node("b", 5), node("a", 3, 1)]
    for request, expected in [
        ((1, "each", 0), {"a": 1, "b": 1, "c": 1, "d": 1}),
        ((3, "each", 1), {"b": 3}),
        ((3, "each", 3), {"a": 3, "b": 3, "c": 3}),
        ((3, "each", 0), "insufficient_resource"),
        ((6, "each", 1), "insufficient_capacity"),
        ((6, "each", 5), "insufficient_resource"),
        ((3, "fill", 0), {"a": 2, "b": 3, "c": 2, "d": 0}),
        ((3, "fill", 2), {"c": 2, "d": 0}),
        ((5, "fill", 3), {"b": 5, "c": 4, "d": 1}),
        ((5, "fill", 0), "insufficient_resource"),
        ((4, "fill", 1), "already_filled"),
        ((0, "fill", 1), "invalid_count"),
    ]:
        assert spread(conn, nodes, *request) == expected, request
    assert spread(conn, [], 1, "each") == "insufficient_capacity"
    assert spread(conn, [], 1, "fill") == "insufficient_resource"


def test_drained_does_not_depend_on_the_order_given(conn):
    nodes = [node("small", 2, usage=0.2), node("busy", 7, usage=0.8)]
    assert spread(conn, nodes, 1, "drained") == spread(conn, nodes[::-1], 1, "drained") == {"small": 1}


def test_the_largest_numbers_do_not_overflow(conn):
    assert spread(conn, [node("a", UNLIMITED, 2)], 5, "fill") == {"a": 3}
    nodes = [node("a", UNLIMITED, MOST), node("b", UNLIMITED, MOST - 1)]
    assert spread(conn, nodes, MOST) == {"a": MOST // 2, "b": MOST // 2 + 1}
    assert spread(conn, nodes, MOST, "drained") == {"a": MOST}
    assert spread(conn, nodes, MOST, "each") == {"a": MOST, "b": MOST}
    assert spread(conn, nodes, MOST, "fill") == {"a": 0, "b": 1}
    assert spread(conn, nodes, 3, "global") == {"a": 3}
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        spread(conn, nodes, 10_000_001, "global")


def test_bad_input(conn):
    good = '[{"name": "a", "capacity": 1, "count": null}]'
    assert conn.execute("SELECT * FROM resched.spread(%s, 1)", [good]).fetchall() == [("a", 1)]
    bad_nodes = {
        "{}": "must be a JSON array",
        "7": "must be a JSON array",
        "[null]": "node 1 is not a JSON object",
        "[[]]": "node 1 is not a JSON object",
        '[{"capacity": 1}]': 'has no "name"',
        '[{"name": "a"}]': 'has no "capacity"',
        '[{"name": 1}]': 'invalid "name"',
        '[{"size": 1}]': 'unknown key "size"',
        '[{"count": 2147483648}]': 'invalid "count"',
        json.dumps([node("a", 1), node("b", 1), node("a", 2)]): '"a" is listed more than once',
        **{f'[{{"capacity": {bad}}}]': 'invalid "capacity"' for bad in ["null", -1, 1.5, '"1"', UNLIMITED + 1]},
        **{f'[{{"rate": {bad}}}]': 'invalid "rate"' for bad in [-0.5, "1e400", "[]"]},
    }
    for arguments, sqlstate, message in [
        *(([nodes, 1, "auto", 0], "22023", message) for nodes, message in bad_nodes.items()),
        ([good, 1, "even", 0], "22023", "unknown spread strategy"),
        ([good, 1, "auto", -1], "22023", "node_limit"),
        ([None, 1, "auto", 0], "22004", "nodes"),
        ([good, None, "auto", 0], "22004", "need"),
        ([good, 1, None, 0], "22004", "strategy"),
        ([good, 1, "auto", None], "22004", "node_limit"),
    ]:
        with pytest.raises(psycopg.Error, match=message) as caught:
            conn.execute("SELECT * FROM resched.spread(%s, %s, %s, %s)", arguments)
        assert caught.value.sqlstate == sqlstate, arguments
