"""pick_clusters against the answers of pcm-coordinator's dynamic strategy."""

from collections import Counter

import psycopg

from vectors import read_vectors, upstream_label

ERRORS = {
    'argument "replicas" must be at least 1': ("22023", "invalid_replicas"),
    "unknown resource type": ("22023", "unknown_resource_type"),
    "no cluster has": ("23P01", "no_cluster"),
}


def load(db, clusters):
    """Names the clusters by position, since upstream takes them as given and resched by name."""
    ids = {}
    db.execute("DELETE FROM resched.clusters")
    for position, cluster in enumerate(clusters):
        name = f"{position:04}"
        if cluster is None:
            db.execute("INSERT INTO resched.clusters (name) VALUES (%s)", [name])
            continue
        ids[name] = cluster["id"]
        cards = ", ".join(f'"card{n}": {hours}' for n, hours in enumerate(cluster["card_hours"]))
        db.execute(
            "INSERT INTO resched.clusters (name, cpu_core_hours, card_hours) VALUES (%s, %s, %s)",
            [name, cluster["cpu_core_hours"], f"{{{cards}}}"],
        )
    return ids


def answer(db, given):
    ids = load(db, given["clusters"])
    try:
        [(name, replicas)] = db.execute("SELECT * FROM resched.pick_clusters(%(resource_type)s, %(replicas)s)", given)
    except psycopg.Error as error:
        return {"error": upstream_label(error, ERRORS)}
    return {"cluster_id": ids[name], "replicas": replicas}


def departure(case):
    """Why resched accepts a request that upstream refuses, if it does."""
    error = case["expected"].get("error")
    if error == "unsupported_job_type":
        return "there is no job type"
    if error == "unknown_resource_type" and case["input"]["resource_type"] == "gpu":
        return "gpu is a name for computeCard"
    return None


def test_every_vector(db, shared):
    outcomes = Counter()
    for case in read_vectors(shared, "cluster_pick"):
        given, expected = case["input"], case["expected"]
        if departure(case):
            [only] = given["clusters"]
            expected = {"cluster_id": only["id"], "replicas": given["replicas"]}
        assert answer(db, given) == expected, case["id"]
        outcomes[departure(case) or "as upstream"] += 1
    assert outcomes == {"as upstream": 198, "there is no job type": 1, "gpu is a name for computeCard": 1}
