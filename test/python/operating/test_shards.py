"""The sharded fleet of examples/shards, on real servers."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from booking import fails, hours, one, refused, rows
from conftest import ROOT
from doc_examples import check_page, read_statements, section
from estate import run
from servers import CLUSTER

SHARDS = [f"shard{number}" for number in range(3)]
BOOK = "SELECT id FROM fleet.book(%s, %s, %s, request_key => %s)"


def on_shard(name, statement):
    with psycopg.connect(host=str(Path(os.environ["RESCHED_SCRATCH"], name)), autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="module")
def routing(admin):
    if not one(admin, "SELECT count(*) FROM pg_available_extensions WHERE name = 'plproxy'"):
        pytest.skip("this server has no PL/Proxy")
    admin.execute("CREATE DATABASE router")
    run(ROOT / "examples/shards/create", env=os.environ | {"PGDATABASE": "router"})
    yield lambda: psycopg.connect(dbname="router", autocommit=True)
    for shard in SHARDS:
        run(CLUSTER, "stop", shard)


@pytest.fixture
def router(routing):
    for shard in SHARDS:
        on_shard(shard, "TRUNCATE resched.bookings, resched.quotas RESTART IDENTITY")
    with routing() as connection:
        yield connection


def book(router, cluster, demand="cpu=1", key=None, during=None):
    return one(router, BOOK, cluster, during or hours(0, 2), demand, key)


def test_the_manuals_examples(router):
    assert check_page(read_statements(section(ROOT / "docs/operating.md", "Sharding")), "router") == []


def test_searches_cover_all_shards_and_ids_stay_apart(router):
    ids = [book(router, cluster) for cluster in ("coast", "hills", "plain", "delta") * 2]
    assert len(set(ids)) == 8
    assert [each % 1024 for each in ids] == [0, 1, 2, 2] * 2
    assert sorted(rows(router, "SELECT id FROM fleet.overlapping(%s)", hours(1, 5))) == [
        (each,) for each in sorted(ids)
    ]
    assert one(router, "SELECT sum(hours) FROM fleet.usage(%s)", hours(0, 24)) == 16
    openings = dict(rows(router, "SELECT instance, during FROM fleet.openings('cpu=8', '1 hour', %s)", hours(0, 9)))
    assert (len(openings), openings["heron"], openings["harrier"]) == (5, hours(2, 3), hours(0, 1))


@pytest.mark.parametrize("style", ["German", "SQL, DMY", "SQL, MDY", "Postgres, DMY"])
def test_dates_cross_whatever_their_style_on_either_side(router, style):
    start, end = "make_timestamptz(2130, 3, 1, 9, 0, 0, 'UTC')", "make_timestamptz(2130, 3, 2, 9, 0, 0, 'UTC')"
    on_shard("shard0", "ALTER DATABASE postgres SET datestyle = 'SQL, DMY'")
    try:
        router.execute(f"SET datestyle = '{style}'; SET timezone = 'Asia/Shanghai'")
        window = f"tstzrange({start}, {end})"
        assert one(router, f"SELECT during = {window} FROM fleet.book('coast', {window}, 'cpu=1')")
        assert on_shard("shard0", f"SELECT during = {window} FROM resched.bookings") == [(True,)]
    finally:
        on_shard("shard0", "ALTER DATABASE postgres RESET datestyle")


def test_a_group_is_held_for_an_owner_and_then_confirmed(router):
    hold = "SELECT min(id) FROM fleet.book('coast', %s, 'cpu=1', replicas => 2, hold => '1 hour', owner => 'quill')"
    router.execute("SELECT fleet.confirm('coast', %s, whole_group => true)", [one(router, hold, hours(0, 2))])
    assert on_shard("shard0", "SELECT owner, state FROM resched.bookings") == [("quill", "confirmed")] * 2


def test_pick_clusters_follows_the_shards_hours_and_room(router):
    pick = "SELECT * FROM fleet.pick_clusters('gpu', %s, %s, %s, 'gpu=4')"
    assert rows(router, pick, 1, "dynamic", hours(0, 2)) == [("hills", 1)]
    assert rows(router, pick, 5, "aggregated", hours(0, 2)) == [("coast", 4), ("hills", 1)]
    book(router, "hills", "gpu=1")
    assert rows(router, pick, 1, "dynamic", hours(0, 2)) == [("coast", 1)]
    with refused("no room for 5 replicas"):
        rows(router, pick, 5, "aggregated", hours(0, 2))
    assert one(router, "SELECT count(*) FROM resched.clusters") == 0


def test_a_write_keeps_to_its_cluster(router):
    held = one(router, "SELECT id FROM fleet.book('plain', %s, 'cpu=16', hold => '1 hour')", hours(0, 2))
    with refused("cpu"):
        book(router, "plain")
    for cluster in ("delta", "coast", "no'where"):
        with fails("P0002", cluster):
            router.execute("SELECT fleet.confirm(%s, %s)", [cluster, held])
    assert one(router, "SELECT state FROM fleet.confirm('plain', %s)", held) == "confirmed"
    assert one(router, "SELECT during FROM fleet.reschedule('plain', %s, %s)", held, hours(4, 5)) == hours(4, 5)
    assert one(router, "SELECT state FROM fleet.release('plain', %s)", held) == "cancelled"
    with router.transaction(force_rollback=True), fails("P0002", "no shard 3"):
        router.execute(
            "INSERT INTO fleet.directory VALUES ('far', 3); SELECT fleet.add_instance('far', 'kite', 'cpu=1')"
        )


def test_what_holds_only_per_shard(router):
    with router.transaction(force_rollback=True):
        first = book(router, "coast", key="once")
    assert book(router, "coast", key="once") == first
    assert book(router, "hills", key="once") != first

    for shard in SHARDS:
        on_shard(shard, "INSERT INTO resched.quotas (owner, amount) VALUES ('postgres', 'cpu=4')")
    book(router, "coast", "cpu=3")
    book(router, "plain", "cpu=4")
    with refused("quota"):
        book(router, "delta")


def test_a_caller_has_its_own_rights_on_each_shard(router):
    router.execute("CREATE ROLE sharded_team")
    for shard, level in zip(SHARDS, ("book", "read", "read"), strict=True):
        on_shard(shard, f"CREATE ROLE sharded_team LOGIN; SELECT resched.grant_access('sharded_team', '{level}')")
    router.execute("SET ROLE sharded_team")
    assert rows(router, "SELECT * FROM fleet.pick_clusters('cpu', 2, 'dynamic', %s, 'cpu=64')", hours(0, 2)) == [
        ("coast", 2)
    ]
    book(router, "coast")
    assert on_shard("shard0", "SELECT owner FROM resched.bookings") == [("sharded_team",)]
    with fails("42501"):
        book(router, "hills")


def test_concurrent_callers_fill_a_cluster_exactly(router, routing):
    def book_until_refused(_):
        with routing() as connection, suppress(psycopg.errors.ExclusionViolation):
            for _ in range(20):
                book(connection, "plain")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(book_until_refused, range(6)))
    assert on_shard("shard2", "SELECT count(*) FROM resched.bookings") == [(16,)]


def test_a_shard_that_is_down_stops_searches_and_its_own_writes(router):
    before = book(router, "hills", key="before")
    run(CLUSTER, "kill", "shard1")
    try:
        for statement in [
            "SELECT fleet.candidates(%s, 'cpu=1')",
            "SELECT fleet.pick_clusters('cpu', 1, 'dynamic', %s, 'cpu=1')",
            "SELECT fleet.book('hills', %s, 'cpu=1')",
        ]:
            with pytest.raises(psycopg.Error, match="connect"):
                router.execute(statement, [hours(0, 2)])
        assert book(router, "coast") % 1024 == 0
    finally:
        run(CLUSTER, "start", "shard1")
    assert book(router, "hills", key="before") == before
