"""What the planner makes of windows and of the set-returning functions."""

import pytest

from booking import at, hours, one
from plans import explain, searches_by_window


@pytest.fixture
def busy(db):
    """Ten instances, each with a booking in each of 2,000 hours."""
    db.execute("SELECT resched.add_instance('node' || n, 'cpu=8') FROM generate_series(0, 9) n")
    db.execute(
        """
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'node' || n %% 10, resched.span(%s + n / 10 * interval '1 hour'), 'cpu=1'
        FROM generate_series(0, 19999) n
        """,
        [at(0)],
    )
    db.execute("CREATE TABLE shifts AS SELECT %s::tstzrange AS shift UNION SELECT %s", [hours(1, 2), hours(7, 9)])
    db.execute("ANALYZE")
    return db


@pytest.mark.parametrize("source", ["resched.bookings WHERE during && %s", "resched.overlapping(%s)"])
def test_a_window_is_an_index_condition_and_estimates_follow_it(busy, source):
    for length in (10, 40, 160):
        plan = explain(busy, f"SELECT * FROM {source}", hours(500, 500 + length))
        assert searches_by_window(plan)
        assert 5 * length < plan["Plan Rows"] < 20 * length


@pytest.mark.parametrize(
    "join",
    [
        "shifts JOIN resched.bookings b ON b.during && shift",
        "shifts, resched.overlapping(shift)",
        "resched.instances i JOIN resched.overlapping('[2130-03-02, 2130-03-03)') b ON b.instance = i.name",
    ],
)
def test_a_window_is_an_index_condition_in_a_join(busy, join):
    assert searches_by_window(explain(busy, f"SELECT * FROM {join}"))
    assert one(busy, f"SELECT count(*) FROM {join}") in (30, 240)


def test_functions_estimate_their_rows(busy):
    assert explain(busy, "SELECT * FROM resched.timeline('node1', %s, '1 hour')", hours(0, 168))["Plan Rows"] == 168
    assert explain(busy, "SELECT * FROM resched.candidates(%s, 'cpu=1')", hours(0, 1))["Plan Rows"] == 5


@pytest.mark.parametrize(
    ("owners", "extra_index", "expected"),
    [(2, False, "bookings_owner_during_idx"), (400, False, "bookings_instance_during_idx"), (2, True, "by_window")],
)
def test_a_fleet_is_read_by_the_index_with_the_fewest_leading_values(db, connect, owners, extra_index, expected):
    db.execute("SELECT resched.add_instance('node' || n, 'cpu=20') FROM generate_series(0, 39) n")
    db.execute(
        "INSERT INTO resched.bookings (instance, during, demand, owner)"
        " SELECT 'node' || n %% 39, %s, 'cpu=1', n %% %s FROM generate_series(1, 780) n",
        [hours(0, 1), owners],
    )
    if extra_index:
        db.execute("CREATE INDEX by_window ON resched.bookings USING gist (during)")
    db.execute("ANALYZE")

    reader = connect(autocommit=False)
    assert one(reader, "SELECT array_agg(instance) FROM resched.candidates(%s, 'cpu=1')", hours(0, 1)) == ["node39"]
    assert one(
        reader,
        "SELECT array_agg(indexrelid::regclass::text) FROM pg_index"
        " WHERE indrelid = 'resched.bookings'::regclass AND pg_stat_get_xact_numscans(indexrelid) > 0",
    ) == [f"resched.{expected}"]
