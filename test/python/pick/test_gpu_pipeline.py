"""The strategies that choose cards, their settings, and users' own filters and sorts."""

import random

import pytest
from psycopg import sql
from psycopg.types.json import Jsonb

from booking import accepts, fails, hours, insert, one, rows

WINDOW = hours(1, 2)
ARGUMENTS = "(instance text, gpu integer, model text, free_share numeric, free_memory numeric)"
PICK = "SELECT * FROM resched.pick_gpus(%s, %s, %s, %s::text[], %s, %s::int[], %s::int[], %s::int[], %s)"


@pytest.fixture
def node(db):
    """Eight cards, linked in pairs, four to a socket and NUMA node."""
    db.execute("SELECT resched.add_instance('n', 'gpu=8', gpu_model => 'A', gpu_memory => '80Gi')")
    db.execute(
        "UPDATE resched.devices"
        " SET numa = ordinal / 4, topology = jsonb_build_object('link', ordinal / 2, 'socket', ordinal / 4)"
    )
    return db


def offer(conn, demand, models=None, cards=None, numa=None, keep=None, among=None, strategy=None):
    return rows(conn, PICK, "n", WINDOW, demand, models, cards, numa, keep, among, strategy)


def pick(conn, demand, **options):
    return [gpu for gpu, *_ in offer(conn, demand, **options)]


def configure(conn, **settings):
    for name, value in settings.items():
        conn.execute("SELECT set_config(%s, %s, false)", [f"resched.gpu_{name}", value])


def take(conn, *cards):
    for card in cards:
        insert(conn, "n", WINDOW, "gpu=1", pins=f"gpu/{card}=1")


def take_memory(conn, card, memory):
    insert(conn, "n", WINDOW, f"gpu_mem={memory}", pins=f"gpu/{card}/mem={memory}")


def define(conn, name, result, body, options="STABLE"):
    conn.execute(f"CREATE FUNCTION public.{name}{ARGUMENTS} RETURNS {result} {options} RETURN {body}")


def inserted_cards(conn, demand):
    with conn.transaction(force_rollback=True):
        booking = insert(conn, "n", WINDOW, demand)
        return one(conn, "SELECT resched.gpus(pins) FROM resched.bookings WHERE id = %s", booking)


def test_the_default_stays_in_the_tightest_group(node):
    take(node, 0)
    assert pick(node, "gpu=1") == [1]
    assert pick(node, "gpu=2") == [2, 3]
    assert pick(node, "gpu=3") == [1, 2, 3]
    assert pick(node, "gpu=4") == [4, 5, 6, 7]
    assert pick(node, "gpu=5") == [1, 2, 3, 4, 5]
    assert pick(node, "gpu=2", keep=[7]) == [7, 6]
    assert inserted_cards(node, "gpu=2") == "2,3"
    assert one(node, "SELECT gpus FROM resched.book(%s, 'gpu=4')", WINDOW) == "4,5,6,7"
    assert one(node, "SELECT gpus FROM resched.book(%s, 'gpu=2', gpu_strategy => 'canonical')", WINDOW) == "1,2"


def test_a_remainder_of_a_card_is_not_dropped(node):
    with fails("22023", "neither a share of one card nor a number of whole cards"):
        pick(node, "gpu=1.5")


@pytest.mark.parametrize("strategy", [None, "canonical", "deviceAffinity"])
def test_a_card_with_memory_in_use_is_not_whole(node, strategy):
    take_memory(node, 1, "2Gi")
    assert pick(node, "gpu=1", among=[0, 1], strategy=strategy) == [0]
    assert pick(node, "gpu=1", among=[0], keep=[1], strategy=strategy) == [0]


def test_hints(node):
    assert pick(node, "gpu=2", numa=[1]) == [4, 5]
    assert pick(node, "gpu=5", numa=[1]) == []
    assert pick(node, "gpu=1", numa=[], among=[99, 6]) == [6]
    assert pick(node, "gpu=1", among=[]) == []
    assert pick(node, "gpu=3", keep=[5, 5, 99, 2], among=[7], strategy="canonical") == [5, 2, 7]
    assert pick(node, "gpu=2", keep=[0], numa=[1], strategy="canonical") == [0, 4]
    assert pick(node, "gpu=2", keep=[0], numa=[1], strategy="deviceAffinity") == [4, 5]
    node.execute("UPDATE resched.devices SET numa = NULL WHERE ordinal = 3")
    assert pick(node, "gpu=1", numa=[1]) == [3]
    with fails("22004", '"keep" must not be null'):
        pick(node, "gpu=1", keep=[None])
    with fails("22023", '"numa" must not be negative'):
        pick(node, "gpu=1", numa=[-1])


def test_memory_alone_goes_to_the_fullest_and_ties_to_the_lowest(node):
    assert pick(node, "gpu_mem=1Gi", among=[5, 3], strategy="canonical") == [3]
    take_memory(node, 6, "70Gi")
    take_memory(node, 2, "75Gi")
    assert offer(node, "gpu_mem=20Gi", cards=2, strategy="canonical") == [(6, 0, 10 * 2**30), (0, 0, 10 * 2**30)]


def test_models_in_order_and_only_healthy_cards(node):
    node.execute("UPDATE resched.devices SET model = 'B', healthy = ordinal <> 5 WHERE ordinal >= 5")
    for strategy in None, "canonical", "deviceAffinity":
        assert pick(node, "gpu=2", models=["B", "A"], strategy=strategy) == [6, 7]
        assert pick(node, "gpu=3", models=["B"], keep=[5, 0], strategy=strategy) == []
    assert pick(node, "gpu=3", models=["B", "A"], strategy="canonical") == [6, 7, 0]


def test_affinity(node):
    take(node, 2, 4)
    configure(node, bind="gpu=deviceAffinity")
    assert pick(node, "gpu=1") == [3]
    assert pick(node, "gpu=4") == []
    assert one(node, "SELECT resched.fits('n', %s, 'gpu=4')", WINDOW)
    assert inserted_cards(node, "gpu=4") == "0,1,3,5"
    configure(node, affinity_required="off")
    assert pick(node, "gpu=4") == [0, 1, 3, 5]
    node.execute("UPDATE resched.devices SET topology = NULL")
    assert pick(node, "gpu=1") == [0]
    configure(node, affinity_required="on")
    assert pick(node, "gpu=1") == []


def test_affinity_across_groups_and_around_kept_cards(node):
    take(node, 0)
    configure(node, bind="gpu=deviceAffinity")
    assert pick(node, "gpu=6") == [4, 5, 6, 7, 2, 3]
    assert pick(node, "gpu=2", keep=[7]) == [7, 6]
    assert pick(node, "gpu=2", keep=[7, 1]) == [1, 7]
    assert pick(node, "gpu=2", keep=[1]) == []
    configure(node, affinity_required="off")
    assert pick(node, "gpu=2", keep=[1]) == [1, 2]


def test_a_list_of_filters_replaces_the_stage(node):
    for filters, card in ("canonical/gpu-memory", 4), ("canonical", 4), ("gpu-memory", 0):
        configure(node, filters=f"gpu={filters}")
        assert pick(node, "gpu=1", numa=[1]) == [card]


def test_settings_apply_by_resource(node):
    take(node, 0)
    for bind, cards in [
        ("B=canonical", [2, 3]),
        ("a=canonical, A=canonical", [2, 3]),
        ("A=canonical,gpu=tightest", [1, 2]),
        ("gpu=tightest,gpu=canonical", [1, 2]),
        ("", [2, 3]),
    ]:
        configure(node, bind=bind)
        assert pick(node, "gpu=2") == cards, bind
    configure(node, allocation="gpu=default")
    assert pick(node, "gpu=2") == pick(node, "gpu=2", strategy="default") == [1, 2]
    assert inserted_cards(node, "gpu=2") == "1,2"


def test_syntax_is_checked_when_set_and_names_when_used(node):
    for name in "filters", "sort", "bind", "allocation":
        for value in "gpu:f1/f2", "a=b,c=d,", "a=b,c,d=e":
            with fails("22023", "resource=value"):
                configure(node, **{name: value})
        for value in "x", "x,y", "":
            configure(node, **{name: f"gpu={value}"})
            with fails("22023", "unknown GPU") as caught:
                pick(node, "gpu=1")
            assert f'"{value}"' in str(caught.value)
        configure(node, **{name: ""})
    with fails("22023", "deviceAffinity"):
        pick(node, "gpu=99", strategy="deviceaffinity")


def test_every_listed_strategy_can_be_set(node):
    listed = rows(node, "SELECT stage, name FROM resched.gpu_strategies")
    assert len(listed) == 7
    for stage, name in listed:
        configure(node, **{stage.replace("filter", "filters"): f"gpu={name}"})
        assert pick(node, "gpu=2") == [0, 1]


def test_a_users_filter_and_sort(node):
    define(node, "odd", "boolean", "nullif(gpu % 2 = 1, false) AND (instance, model, free_share) = ('n', 'A', 1)")
    define(node, "down", "float8", "CASE WHEN gpu < 7 THEN 1.5 - gpu / 2.0 END")
    configure(node, filters="A=canonical/public.odd", sort="gpu=PUBLIC.down")
    assert pick(node, "gpu=4") == [5, 3, 1, 7]
    assert pick(node, "gpu=5") == []
    assert inserted_cards(node, "gpu=1") == "5"
    define(node, "known", "boolean", "true", "STABLE STRICT")
    node.execute("UPDATE resched.devices SET model = NULL WHERE ordinal = 5")
    configure(node, filters="gpu=public.known")
    assert pick(node, "gpu=1") == [6]


def test_a_users_function_is_checked(node):
    define(node, "number", "integer", "1")
    define(node, "many", "SETOF boolean", "true")
    define(node, "restless", "boolean", "true", "VOLATILE")
    for name, saying in [
        ("public.missing", f"public.missing{ARGUMENTS} RETURNS boolean"),
        ("nowhere.missing", "does not exist"),
        ("pg_catalog.abs", "takes other arguments"),
        ("public.number", "wrong result"),
        ("public.many", "wrong result"),
        ("public.restless", "must not be volatile"),
        ("public.a; SELECT 1", "not the name of a function"),
    ]:
        configure(node, filters=f"gpu={name}")
        with fails("22023", saying):
            pick(node, "gpu=1")


def test_a_users_function_has_the_callers_rights(node):
    with node.transaction(force_rollback=True):
        node.execute("CREATE ROLE picker; SELECT resched.grant_access('picker', 'read')")
        define(node, "mine", "boolean", "current_user = 'picker'")
        define(node, "closed", "boolean", "true")
        node.execute("ALTER FUNCTION mine OWNER TO picker; REVOKE EXECUTE ON FUNCTION closed FROM PUBLIC")
        node.execute(
            sql.SQL(
                "CREATE FUNCTION wrapper() RETURNS int SECURITY DEFINER"
                " RETURN (resched.pick_gpus('n', {}, 'gpu=1')).gpu"
            ).format(WINDOW)
        )
        node.execute("SET ROLE picker")
        configure(node, filters="gpu=public.mine")
        assert pick(node, "gpu=1") == [0]
        with fails("42501", "borrowed rights"), node.transaction():
            node.execute("SELECT wrapper()")
        configure(node, filters="gpu=public.closed")
        assert one(node, "SELECT wrapper()") == 0
        with fails("42501", "permission denied for function"), node.transaction():
            pick(node, "gpu=1")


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
        assert bool(pick(node, "gpu=2")) == accepts(node, "n", WINDOW, "gpu=2")
    assert offered > 80
