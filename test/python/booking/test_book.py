"""book() and its kin: strategies, replicas, starts, retries and reasons."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.types.json import Jsonb

from booking import add_instance, at, fails, hours, insert, one, refused, rows
from racing import DONE, WAITS, window

W = hours(1, 2)


def book(conn, demand, options="", during=W, select="instance"):
    query = f"SELECT {select} FROM resched.book(%s, %s{', ' if options else ''}{options})"
    return [row[0] if len(row) == 1 else row for row in rows(conn, query, during, demand)]


def fleet(conn, **capacities):
    for name, capacity in capacities.items():
        add_instance(conn, name, capacity)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("first_fit", "aaaa"),
        ("best_fit", "bbcc"),
        ("tight_fit", "bbcc"),
        ("auto", "acba"),
        ("global", "aaca"),
        ("drained", "bbcc"),
    ],
)
def test_strategies_without_gpus(db, strategy, expected):
    fleet(db, a="cpu=16", b="cpu=4", c="cpu=6")
    assert "".join(book(db, "cpu=2", f"replicas => 4, strategy => '{strategy}'")) == expected


def test_best_fit_packs_any_dimension(db):
    fleet(db, a="seats=100", b="seats=10")
    assert book(db, "seats=5") == ["b"]


def test_pack_takes_the_node_with_least_gpu_free(db):
    fleet(db, a="cpu=1", b="cpu=1, gpu=4", c="cpu=1, gpu=2")
    assert book(db, "gpu=1", "replicas => 3, strategy => 'pack'") == ["c", "c", "b"]


def test_tight_fit_finds_the_tightest_hole_and_strands_no_card(db):
    fleet(db, a="cpu=20, gpu=2", b="cpu=90, gpu=2")
    insert(db, "a", W, "gpu=0.3")
    insert(db, "b", W, "gpu=0.5")
    assert book(db, "gpu=0.5", select="instance, gpus") == [("b", "0")]
    assert book(db, "cpu=16") == ["b"]


def test_tight_fit_weighs_stranded_cards_by_its_settings(db):
    fleet(db, a="cpu=20, gpu=2", b="cpu=90, gpu=4")
    assert book(db, "cpu=16") == ["b"]
    db.execute("SET resched.tight_fit_cpu_per_gpu = 0")
    assert book(db, "cpu=16") == ["a"]


@pytest.mark.parametrize("strategy", ["first_fit", "tight_fit"])
def test_a_better_model_wins_across_instances(db, strategy):
    for name, model in [("a", "A100"), ("b", "H100")]:
        db.execute("SELECT resched.add_instance(%s, 'gpu=1', gpu_model => %s)", [name, model])
    assert book(db, "gpu=1", f"replicas => 2, models => '{{H100, A100}}', strategy => '{strategy}'") == ["b", "a"]


@pytest.mark.parametrize(("weight", "expected"), [(10, "b"), (0, "a")])
def test_tight_fit_prefers_a_hole_that_the_share_divides(db, weight, expected):
    fleet(db, a="gpu=1", b="gpu=1")
    insert(db, "a", W, "gpu=0.5")
    insert(db, "b", W, "gpu=0.4")
    db.execute(f"SET resched.tight_fit_gap_weight = {weight}")
    assert book(db, "gpu=0.3") == [expected]


def test_tight_fit_keeps_large_instances_whole(db):
    fleet(db, a="gpu=8", b="gpu=2", c="gpu=2")
    assert book(db, "gpu=1", "replicas => 4") == ["b", "b", "c", "c"]


def test_replicas_are_all_or_nothing_and_share_a_group(db):
    fleet(db, a="gpu=2", b="gpu=1")
    with refused("3 of 4 replicas would fit"):
        book(db, "gpu=1", "replicas => 4")
    assert len(set(book(db, "gpu=1", "replicas => 3", select="group_id"))) == 1
    assert rows(db, "SELECT member FROM resched.bookings WHERE group_id IS NOT NULL ORDER BY id") == [(1,), (2,), (3,)]


def test_a_group_starts_when_all_of_it_fits(db):
    fleet(db, n1="gpu=8", n2="gpu=8")
    for instance, start, end in [("n1", 0, 9), ("n2", 0, 11), ("n2", 12, 13)]:
        insert(db, instance, hours(start, end), "gpu=8")
    for length, start in [(1, 11), (2, 13)]:
        with db.transaction(force_rollback=True):
            booked = book(db, "gpu=8", f"replicas => 2, duration => '{length}h'", hours(0, 24), "instance, during")
            assert booked == [("n1", hours(start, start + length)), ("n2", hours(start, start + length))]
    with refused("The earliest window that fits starts at 2130-03-01 13:00"):
        book(db, "gpu=8", "replicas => 2, duration => '2h'", hours(0, 14))


@pytest.mark.parametrize("seed", range(4))
def test_the_start_is_the_first_at_which_booking_succeeds(db, seed):
    chance = random.Random(seed)
    for name in "abc":
        db.execute("SELECT resched.add_instance(%s, 'cpu=4, gpu=2', numa_nodes => 2)", [name])
        db.execute("SELECT resched.set_capacity(%s, 'cpu=1', %s)", [name, hours(*sorted(chance.sample(range(20), 2)))])
    db.execute("INSERT INTO resched.quotas (owner, during, amount) VALUES (current_user, %s, 'cpu=7')", [hours(4, 16)])
    for _ in range(25):
        demand = f"cpu={chance.choice([0.5, 1, 2])}, gpu={chance.choice([0, 0.6, 1, 2])}"
        options = f"replicas => {chance.randint(1, 3)}, pin_cpus => {chance.random() < 0.5}"
        start, length = chance.randrange(10), chance.randint(1, 4)
        first = start
        while True:
            with db.transaction(force_rollback=True):
                tried = f"SELECT bool_and(booked) FROM resched.try_book(%s, %s, {options})"
                if one(db, tried, hours(first, first + length), demand):
                    break
            first += 1
        booked = book(db, demand, f"{options}, duration => '{length}h'", hours(start, None), "during")
        assert set(booked) == {hours(first, first + length)}
    assert rows(db, "SELECT * FROM resched.audit()") == []


def test_parts_share_an_instance_and_see_each_other(db):
    fleet(db, a="cpu=9, gpu=1", b="cpu=9, gpu=2")
    together = "SELECT instance, gpus FROM resched.book_together(%s, %s::text[]::resched.resources[])"
    assert rows(db, together, W, ["gpu=0.6", "cpu=1", "gpu=0.6"]) == [("b", "0"), ("b", None), ("b", "1")]
    with refused():
        rows(db, together, W, ["gpu=0.6", "gpu=0.6"])
    with fails("22023"):
        rows(db, together, W, [])
    with fails("22004", '"demands"'):
        rows(db, together, W, None)


def test_replica_capacity_counts_devices(db):
    db.execute("SELECT resched.add_instance('a', 'cpu=3, gpu=2', numa_nodes => 1)")
    count = "SELECT resched.replica_capacity('a', %s, %s, %s)"
    asked = [("cpu=0.7", False), ("cpu=0.7", True), ("gpu=0.6", False), ("seats=1", False)]
    assert [one(db, count, W, *question) for question in asked] == [4, 3, 2, 0]


def test_clusters_share_the_replicas(db):
    for name in ("e1", "e2", "w1"):
        db.execute("SELECT resched.add_instance(%s, 'cpu=2', %s)", [name, name[0]])
    assert book(db, "cpu=1", "replicas => 2, cluster_strategy => 'weighted'") == ["e1", "w1"]
    assert sorted(book(db, "cpu=1", "cluster_strategy => 'replicated'")) == ["e1", "w1"]
    with refused("hours"):
        book(db, "cpu=1", "cluster_strategy => 'dynamic'")


def test_the_other_options_reach_the_row(db):
    db.execute('ALTER TABLE resched.bookings ADD "Pro\'ject" text, ADD rate numeric DEFAULT 3')
    db.execute(
        """SELECT resched.add_instance(n, 'cpu=4', 'east', jsonb_build_object('rack', n))
           FROM unnest('{a,b}'::text[]) n"""
    )
    db.execute("""UPDATE resched.clusters SET labels = '{"zone": 1}'""")
    db.execute(
        "SELECT resched.book(%s, exclusive => true, labels => %s, owner => 'lumen', meta => '[1]', columns => %s)",
        [W, Jsonb({"rack": "b", "zone": 1}), Jsonb({"Pro'ject": "'); --"})],
    )
    assert rows(db, """SELECT instance, demand::text, owner, meta, "Pro'ject", rate FROM resched.bookings""") == [
        ("b", "cpu=4", "lumen", [1], "'); --", 3)
    ]


@pytest.mark.parametrize(
    ("options", "sqlstate"),
    [
        ("replicas => 0", "22023"),
        ("replicas => 10001", "54000"),
        ("duration => '2h'", "22023"),
        ("hold => '-1s'", "22023"),
        ("strategy => 'random'", "22023"),
        ("cluster_strategy => 'random'", "22023"),
        ("gpu_strategy => 'random'", "22023"),
        ("policy => 'restricted'", "22023"),
        ("cards => 2", "22023"),
        ("""columns => '{"state": "blocked"}'""", "22023"),
        ("""columns => '{"missing": 1}'""", "22023"),
        ("cluster => 'nowhere'", "P0002"),
    ],
)
def test_bad_options(db, options, sqlstate):
    fleet(db, a="cpu=4")
    for function in ("book", "try_book"):
        with fails(sqlstate):
            rows(db, f"SELECT resched.{function}(%s, 'cpu=1', {options})", W)


def test_a_retry_returns_the_same_booking(db):
    fleet(db, a="cpu=2")
    options = "replicas => 2, hold => '1h', request_key => 'k'"
    first = book(db, "cpu=1", options, select="*")
    db.execute("SET timezone = 'Asia/Tokyo'")
    assert book(db, "CPU: 1000m, gpu=0", options, select="*") == first
    with fails("22023", "another request"):
        book(db, "cpu=0.5", options)
    with refused():
        book(db, "cpu=1", options + ", owner => 'quill'")


@pytest.mark.parametrize(("level", "outcome"), [("READ COMMITTED", DONE), ("REPEATABLE READ", "40001")])
@pytest.mark.parametrize("seats", [1, 8])
def test_a_retry_waits_for_its_twin(race, seats, level, outcome):
    call = f"SELECT resched.book({window(1, 2)}, 'seats={seats}', 'kestrel', request_key => 'k')"
    a, b = race.clients(2)
    a.begin(call)
    b.begin(level=level)
    assert b.step(call) == WAITS
    a.do("COMMIT")
    assert b.finish() == outcome
    b.do("COMMIT")
    assert race.seats() == seats


def test_groups_in_either_order_do_not_deadlock(db, connect):
    fleet(db, kestrel="cpu=999, gpu=8", osprey="cpu=999, gpu=8")

    def rounds(order):
        conn = connect()
        for number in range(200):
            with conn.transaction():
                for instance in order:
                    book(conn, "gpu=1", f"instance => '{instance}'", hours(number, number + 1))
                book(conn, "gpu=1", "replicas => 2, strategy => 'auto'", hours(number, number + 1))

    with ThreadPoolExecutor() as pool:
        list(pool.map(rounds, [("kestrel", "osprey"), ("osprey", "kestrel")]))
    assert one(db, "SELECT count(*) FROM resched.bookings") == 1600


def test_sixteen_clients_fill_a_fleet_as_one_does(db, connect):
    db.execute("SELECT resched.add_instance('n' || n, 'cpu=96, gpu=8') FROM generate_series(10, 29) n")
    chance = random.Random(6)
    demands = [
        f"cpu={chance.choice([2, 4, 8])}, gpu={chance.choice([0.25, 0.3, 0.47, 0.5, 1, 1, 2])}" for _ in range(500)
    ]

    def fill(clients, during):
        queue = iter(demands)

        def run(conn):
            for demand in queue:
                rows(conn, "SELECT resched.try_book(%s, %s)", during, demand)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(run, [connect() for _ in range(clients)]))
        return one(db, "SELECT sum(resched.amount(demand, 'gpu')) FROM resched.overlapping(%s)", during)

    alone, together = fill(1, hours(1, 2)), fill(16, hours(3, 4))
    assert alone > 150
    assert abs(together - alone) <= alone / 100
    assert rows(db, "SELECT * FROM resched.audit()") == []


def test_why_not_gives_each_instance_its_reason(db):
    for name in ("blocked", "busy", "cordoned", "fine", "old", "plain", "scattered", "small", "taken"):
        db.execute(
            "SELECT resched.add_instance(%s, %s, labels => %s, gpu_model => %s)",
            [
                name,
                f"cpu={1 if name == 'small' else 8}, gpu=2",
                Jsonb({"ssd": name != "plain"}),
                "V100" if name == "old" else "H100",
            ],
        )
    db.execute("SELECT resched.block('blocked', %s)", [W])
    db.execute("UPDATE resched.instances SET schedulable = name <> 'cordoned'")
    insert(db, "busy", W, "cpu=7")
    insert(db, "scattered", W, "gpu=1", pins="gpu/0=0.5, gpu/1=0.5")
    insert(db, "taken", W, None, exclusive=True)
    arguments = """%s, 'cpu=2, gpu=1', labels => '{"ssd": true}', models => '{H100}', owner => 'lumen'"""
    why_not = f"SELECT instance, ever, split_part(reason, ':', 1) FROM resched.why_not({arguments})"
    assert rows(db, why_not, W) == [
        ("blocked", True, "maintenance"),
        ("busy", True, "dimension"),
        ("cordoned", False, "unschedulable"),
        ("fine", True, None),
        ("old", False, "model"),
        ("plain", False, "label"),
        ("scattered", True, "fragmentation"),
        ("small", False, "dimension"),
        ("taken", True, "exclusive"),
    ]
    with db.transaction(force_rollback=True):
        db.execute("INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'cpu=1')")
        assert ("fine", True, "quota") in rows(db, why_not, W)
        assert "quota" in one(db, f"SELECT reason FROM resched.try_book({arguments})", W)

    insert(db, "fine", hours(1, 5), "gpu=2")
    with refused() as caught:
        rows(db, f"SELECT resched.book({arguments})", W)
    assert caught.value.diag.message_detail.endswith(
        "it fits nowhere. Instances ruled out: 1 for label, 1 for not being schedulable, 2 for dimension cpu,"
        " 1 for dimension gpu, 1 for model, 1 for maintenance, 1 for exclusive, 1 for fragmentation."
    )
    assert caught.value.diag.message_hint == f"The earliest window that fits starts at {at(2):%F %T}+00."
    assert rows(db, f"SELECT id, during, booked FROM resched.try_book({arguments})", W) == [(None, W, False)]
