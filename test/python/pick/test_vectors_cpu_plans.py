"""plan_cpus against the answers of eru2's CPU planner."""

import psycopg
from psycopg.types.json import Jsonb

from vectors import read_vectors

QUERY = """
    SELECT numa_node, cores
    FROM resched.plan_cpus(%(host)s, %(cpu)s, %(memory)s, %(origin)s, %(share_base)s, %(max_fragment_cores)s)
    ORDER BY plan
"""


def answer(conn, given):
    try:
        rows = conn.execute(QUERY, {**given, "host": Jsonb(given["host"]), "origin": Jsonb(given["origin"])})
    except psycopg.errors.InvalidParameterValue as error:
        if "less than one piece" not in str(error):
            raise
        return {"error": "request_below_one_piece"}
    return {"plans": [{"numa_node": node, "cores": cores} for node, cores in rows]}


def in_any_order(plans):
    return sorted((plan["numa_node"] or "", sorted(plan["cores"].items())) for plan in plans)


def test_every_vector(conn, shared):
    cases = read_vectors(shared, "cpu_plans")
    assert len(cases) == 600
    for case in cases:
        got = answer(conn, case["input"])
        # Upstream's sort of groups is unstable.  Where that shows, the vector also has the stable order.
        if "stable_plans" in case:
            assert got["plans"] == case["stable_plans"], case["id"]
            assert in_any_order(got["plans"]) == in_any_order(case["expected"]["plans"]), case["id"]
        else:
            assert got == case["expected"], case["id"]
