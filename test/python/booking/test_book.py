"""book() against trying every start, and with several clients at once."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from booking import add_instance, hours, one, rows
from racing import DONE, WAITS, window


def book(conn, demand, options, during):
    """The windows that were booked."""
    return [booked for (booked,) in rows(conn, f"SELECT during FROM resched.book(%s, %s, {options})", during, demand)]


def fleet(conn, **capacities):
    for name, capacity in capacities.items():
        add_instance(conn, name, capacity)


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
        booked = book(db, demand, f"{options}, duration => '{length}h'", hours(start, None))
        assert set(booked) == {hours(first, first + length)}
    assert rows(db, "SELECT * FROM resched.audit()") == []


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
