"""pick_gpus against the guard, on random cards and under random settings."""

import random

import pytest
from psycopg.types.json import Jsonb

from booking import accepts, hours, insert, rows

WINDOW = hours(1, 2)
ARGUMENTS = "(instance text, gpu integer, model text, free_share numeric, free_memory numeric)"
PICK = "SELECT * FROM resched.pick_gpus(%s, %s, %s, %s::text[], %s, %s::int[], %s::int[], %s::int[])"


@pytest.fixture
def node(db):
    """Eight cards, linked in pairs, four to a socket and NUMA node."""
    db.execute("SELECT resched.add_instance('n', 'gpu=8', gpu_model => 'A', gpu_memory => '80Gi')")
    db.execute(
        "UPDATE resched.devices"
        " SET numa = ordinal / 4, topology = jsonb_build_object('link', ordinal / 2, 'socket', ordinal / 4)"
    )
    return db


def offer(conn, demand, models=None, cards=None, numa=None, keep=None, among=None):
    return rows(conn, PICK, "n", WINDOW, demand, models, cards, numa, keep, among)


def configure(conn, **settings):
    for name, value in settings.items():
        conn.execute("SELECT set_config(%s, %s, false)", [f"resched.gpu_{name}", value])


def define(conn, name, result, body):
    conn.execute(f"CREATE FUNCTION public.{name}{ARGUMENTS} RETURNS {result} STABLE RETURN {body}")


def test_the_guard_accepts_whatever_is_offered(node):
    rng = random.Random(5)
    define(node, "anything", "boolean", "true")
    define(node, "fullest", "float8", "free_memory")
    offered = 0

    def some(most):
        return rng.choice([None, rng.sample(range(most), rng.randint(0, most))])

    for _ in range(25):
        node.execute("DELETE FROM resched.bookings")
        for ordinal in range(8):
            topology = {level: rng.randrange(3) for level in ("link", "socket") if rng.random() < 0.8}
            node.execute(
                "UPDATE resched.devices SET model = %s, healthy = %s, topology = %s WHERE ordinal = %s",
                [rng.choice("AB"), rng.random() < 0.9, Jsonb(topology), ordinal],
            )
        for _ in range(16):
            count, share, memory = rng.randint(1, 3), *rng.choice([(1, 0), (0.25, 0), (0.5, 50), (0, 30), (1, 90)])
            demand, models = f"gpu={share * count}, gpu_mem={memory * count}Gi", rng.choice([None, ["B"], ["B", "A"]])
            configure(
                node,
                filters=rng.choice(["", "gpu=public.anything"]),
                sort=rng.choice(["", "A=public.fullest"]),
                bind=rng.choice(["", "gpu=deviceAffinity", "B=tightest"]),
                affinity_required=rng.choice(["on", "off"]),
            )
            if picks := offer(node, demand, models, count, some(2), some(8), some(8)):
                offered += 1
                assert len({gpu for gpu, *_ in picks}) == count
                pins = ", ".join(f"gpu/{gpu}={part}, gpu/{gpu}/mem={size}" for gpu, part, size in picks)
                insert(node, "n", WINDOW, demand, pins=pins, models=models)
        configure(node, filters="", sort="", bind="")
        assert bool(offer(node, "gpu=2")) == accepts(node, "n", WINDOW, "gpu=2")
    assert offered > 80
