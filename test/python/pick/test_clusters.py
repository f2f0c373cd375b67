"""pick_clusters offers what the instances can take: no more, and no less."""

import random

import psycopg
import pytest

WINDOW = "[2030-03-01 09:00Z, 2030-03-01 11:00Z)"
OVERLAPPING = "[2030-03-01 10:00Z, 2030-03-01 12:00Z)"
CLUSTERS = ["east", "north", "west"]


def pick(db, replicas, strategy, demand):
    query = "SELECT * FROM resched.pick_clusters('cpu', %s, %s, %s, %s)"
    try:
        with db.transaction():
            return dict(db.execute(query, [replicas, strategy, WINDOW, demand]).fetchall())
    except psycopg.errors.ExclusionViolation:
        return None


def book(db, cluster, demand, during=WINDOW):
    try:
        with db.transaction():
            db.execute("SELECT resched.book(%s, %s, cluster => %s)", [during, demand, cluster])
    except psycopg.errors.ExclusionViolation:
        return False
    return True


def random_demand(rng):
    return f"cpu={rng.randint(2, 5)}, gpu={rng.choice([0, 0.3, 0.6, 1, 2])}"


def add_fleet(db, rng):
    for cluster in CLUSTERS:
        db.execute("INSERT INTO resched.clusters (name, weight) VALUES (%s, %s)", [cluster, rng.randint(1, 12)])
        for i in range(rng.randint(1, 3)):
            db.execute(
                "SELECT resched.add_instance(%s, %s, cluster => %s, gpu_model => 'T4')",
                [f"{cluster}{i}", f"cpu={rng.randint(6, 16)}, gpu={rng.randint(2, 4)}", cluster],
            )
        book(db, cluster, random_demand(rng), OVERLAPPING)
    db.execute("UPDATE resched.instances SET schedulable = false WHERE name = 'north1'")


@pytest.mark.parametrize("strategy", ["weighted", "aggregated"])
def test_the_most_that_is_offered_is_the_most_that_can_be_booked(db, strategy):
    rng = random.Random(strategy)
    booked = 0
    for _ in range(12):
        with db.transaction(force_rollback=True):
            add_fleet(db, rng)
            demand = random_demand(rng)
            offer = {}
            while larger := pick(db, sum(offer.values()) + 1, strategy, demand):
                assert sum(larger.values()) == sum(offer.values()) + 1
                if strategy == "weighted":
                    assert all(larger[cluster] >= replicas for cluster, replicas in offer.items())
                offer = larger
            for cluster in CLUSTERS:
                replicas = offer.get(cluster, 0)
                assert [book(db, cluster, demand) for _ in range(replicas + 1)] == [True] * replicas + [False]
                booked += replicas
    assert booked > 50
