"""Reading what the planner makes of a query."""

from psycopg import ClientCursor


def nodes(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes(child)


def explain(conn, query, *arguments):
    return ClientCursor(conn).execute(f"EXPLAIN (FORMAT JSON) {query}", arguments).fetchone()[0][0]["Plan"]


def searches_by_window(plan):
    types = [node["Node Type"] for node in nodes(plan)]
    return "Function Scan" not in types and any("during &&" in node.get("Index Cond", "") for node in nodes(plan))
