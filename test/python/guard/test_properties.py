"""The timeline, fits and earliest against a counter for each hour, on seeded random bookings."""

import random
from collections import Counter
from decimal import Decimal

import psycopg
import pytest

from booking import accepts, amounts, hours, insert, one, rows

HORIZON = 40
CARDS = 3
SEEDS = range(12)


class Counted:
    """One instance, with a counter of capacity and of load for each hour."""

    def __init__(self, conn, seed):
        self.conn = conn
        self.random = random.Random(seed)
        self.capacity = [Counter(cpu=4, seats=2, gpu=CARDS) for _ in range(2 * HORIZON)]
        self.used = [Counter() for _ in range(2 * HORIZON)]
        self.pinned = [Counter() for _ in range(2 * HORIZON)]
        conn.execute(f"SELECT resched.add_instance('wren', 'cpu=4, seats=2, gpu={CARDS}')")
        for _ in range(3):
            self.add_capacity()

    def window(self):
        start = self.random.randrange(HORIZON)
        return start, start + self.random.randint(1, 8)

    def demand(self):
        choices = {"cpu": ["0.1", "1.5", "3", "5"], "seats": ["1", "2"], "gpu": ["0.3", "0.5", "0.8", "1", "2"]}
        names = self.random.sample(sorted(choices), self.random.randint(1, 3))
        return {name: Decimal(self.random.choice(choices[name])) for name in names}

    def add_capacity(self):
        start, end = self.window()
        self.conn.execute(
            "INSERT INTO resched.capacities (instance, during, amount) VALUES ('wren', %s, 'cpu=2, seats=1')",
            [hours(start, end)],
        )
        for hour in range(start, end):
            self.capacity[hour].update(cpu=2, seats=1)

    def fits(self, start, end, demand):
        window = range(start, end)
        if any(self.used[h][name] + demand[name] > self.capacity[h][name] for h in window for name in demand):
            return False
        gpu = demand.get("gpu", 0)
        free = [c for c in range(CARDS) if all(self.pinned[h][f"gpu/{c}"] + min(gpu, 1) <= 1 for h in window)]
        return len(free) >= gpu

    def book(self, start, end, demand):
        try:
            booking = insert(self.conn, "wren", hours(start, end), text(demand))
        except psycopg.errors.ExclusionViolation:
            return False
        pins = one(self.conn, "SELECT coalesce(pins, '')::json::text FROM resched.bookings WHERE id = %s", booking)
        for hour in range(start, end):
            self.used[hour].update(demand)
            self.pinned[hour].update(amounts(pins))
        return True

    def fill(self):
        for _ in range(40):
            self.book(*self.window(), self.demand())
        return self


def text(demand):
    return ", ".join(f"{name}={amount}" for name, amount in demand.items())


@pytest.mark.parametrize("seed", SEEDS)
def test_fits_and_insert_agree_with_the_counter(db, seed):
    model = Counted(db, seed)
    answers = Counter()
    for _ in range(120):
        (start, end), demand = model.window(), model.demand()
        expected = model.fits(start, end, demand)
        question = (hours(start, end), text(demand))
        assert one(db, "SELECT resched.fits('wren', %s, %s)", *question) == expected
        assert one(db, "SELECT count(*) FROM resched.candidates(%s, %s)", *question) == expected
        assert one(db, "SELECT NOT EXISTS (SELECT FROM resched.conflicts('wren', %s, %s))", *question) == expected
        assert model.book(start, end, demand) == expected
        answers[expected] += 1
    assert min(answers[True], answers[False]) > 10
    assert all(share <= 1 for hour in model.pinned for share in hour.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_timeline_agrees_with_the_counter(db, seed):
    model = Counted(db, seed).fill()
    query = (
        "SELECT during, capacity::json::text, used::json::text, free::json::text FROM resched.timeline('wren', %s, %s)"
    )
    changes = [0] + [
        h for h in range(1, HORIZON) if model.used[h] != model.used[h - 1] or model.capacity[h] != model.capacity[h - 1]
    ]
    for step, starts in [(None, changes), ("7 hours", list(range(0, HORIZON, 7)))]:
        expected = []
        for start, end in zip(starts, [*starts[1:], HORIZON], strict=True):
            capacity, used, free = model.capacity[start], Counter(), model.capacity[start]
            for h in range(start, end):
                capacity, used, free = (
                    capacity & model.capacity[h],
                    used | model.used[h],
                    free & (model.capacity[h] - model.used[h]),
                )
            expected.append((hours(start, end), capacity, used, free))
            assert amounts(one(db, "SELECT resched.available('wren', %s)::json::text", hours(start, end))) == free
        assert [
            (during, *map(amounts, parts)) for during, *parts in rows(db, query, hours(0, HORIZON), step)
        ] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_earliest_agrees_with_the_counter(db, seed):
    model = Counted(db, seed).fill()
    for _ in range(60):
        start, length, demand = model.random.randrange(HORIZON), model.random.randint(1, 6), model.demand()
        end = model.random.randint(start + 1, 2 * HORIZON)
        fitting = (s for s in range(start, end - length + 1) if model.fits(s, s + length, demand))
        expected = next((hours(s, s + length) for s in fitting), None)
        question = (text(demand), f"{length} hours", hours(start, end))
        assert one(db, "SELECT resched.earliest('wren', %s, %s, %s)", *question) == expected
        assert rows(db, "SELECT during FROM resched.openings(%s, %s, %s)", *question) == (
            [(expected,)] if expected else []
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_questions_about_an_owner_agree_with_the_guard(db, seed):
    model = Counted(db, seed)
    quota = "INSERT INTO resched.quotas (owner, during, amount, hours) VALUES ('lumen', %s, %s, %s)"
    db.execute(quota, [hours(5, 25), "cpu=3", None])
    db.execute(quota, [hours(15, 35), "gpu=1", "seats=9"])
    for _ in range(25):
        start, length, demand = model.random.randrange(HORIZON), model.random.randint(1, 6), text(model.demand())
        found = one(
            db,
            "SELECT resched.earliest('wren', %s, %s, %s, owner => 'lumen')",
            demand,
            f"{length} hours",
            hours(start, None),
        )
        for earlier in range(start, 6 * HORIZON):
            window = hours(earlier, earlier + length)
            fits = one(db, "SELECT resched.fits('wren', %s, %s, owner => 'lumen')", window, demand)
            assert fits == accepts(db, "wren", window, demand, owner="lumen")
            if fits:
                # A budget can let a window start between two hours.
                assert hours(earlier - 1, None).lower < found.lower <= window.lower
                insert(db, "wren", found, demand, owner="lumen")
                break
        else:
            assert found is None
