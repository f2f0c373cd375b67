"""A partition's description outlasts that of its table, so it may share no memory with it."""

from booking import refused
from servers import new_server

# Long enough for a block of its own, which the C library overwrites when it is freed.
STATUS = "booked" * 300


def test_a_predicate_keeps_its_constants_when_another_partition_is_made(monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    with new_server("overwriting") as server, server.connect() as conn:
        conn.execute(f"""
            CREATE EXTENSION resched CASCADE;
            CREATE TABLE stays (room integer, nights daterange, status text) PARTITION BY LIST (room);
            CREATE TABLE first_room PARTITION OF stays FOR VALUES IN (1);
            SELECT resched.add_constraint('stays', 'room', 'nights', capacity => 1,
                                          predicate => $$status = '{STATUS}'$$)
        """)
        book = f"INSERT INTO stays VALUES (1, '[2130-01-01,)', '{STATUS}')"
        conn.execute(book)
        for room in range(2, 6):
            conn.execute(f"CREATE TABLE room_{room} PARTITION OF stays FOR VALUES IN ({room})")
            conn.execute(f"INSERT INTO stays VALUES ({room}, '[2130-01-01,)', '{STATUS}')")
            with refused():
                conn.execute(book)
