"""Constraints on tables of one's own: their notices, an excess that is committed, and exclusion as an oracle."""

import random
from datetime import date

import psycopg
import pytest
from psycopg.types.range import Range

from booking import one, refused, rows

HOTEL = """
    CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
    CREATE TABLE stays (id serial PRIMARY KEY, room_id bigint REFERENCES rooms ON UPDATE CASCADE,
                        check_in date, check_out date, guests integer,
                        status text DEFAULT 'booked', lapses timestamptz);
    INSERT INTO rooms VALUES (7, 4), (8, NULL)
"""
ADD = """
    SELECT resched.add_constraint('stays', key => 'room_id', during => 'check_in, check_out', amount => 'guests',
                                  capacity_column => 'rooms.beds', predicate => $$status <> 'cancelled'$$,
                                  expires => 'lapses')
"""


def day(number):
    return date(2130, 3, number)


def days(start, end):
    return Range(day(start), day(end), "[)")


def stay(conn, start, end, guests):
    insert = "INSERT INTO stays (room_id, check_in, check_out, guests) VALUES (7, %s, %s, %s) RETURNING id"
    return one(conn, insert, day(start), day(end), guests)


@pytest.fixture
def tables(conn):
    conn.execute(HOTEL)
    return conn


@pytest.fixture
def hotel(tables):
    tables.execute(ADD)
    return tables


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("smallint", "-3"),
        ("text", "'a'"),
        ("varchar(9)", "'a'"),
        ("char(3)", "'a'"),
        ("uuid", "md5('a')::uuid"),
        ("numeric", "1.50"),
        ("date", "date '2030-01-01'"),
        ("boolean", "true"),
        ("mood", "'calm'"),
        ("positive", "1"),
        ("citext", "'a'"),
    ],
)
def test_no_type_of_key_or_window_gives_a_notice(conn, key, value):
    """A search that cannot use the index would warn."""
    notices = []
    conn.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    conn.execute("CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0)")
    if key == "citext":
        conn.execute("CREATE EXTENSION citext")
    for window in ["tstzrange", "tsrange", "daterange"]:
        conn.execute(f"""
            CREATE TABLE t (k {key} NOT NULL, "Site" text NOT NULL DEFAULT 'x',
                            w {window} DEFAULT '[2130-01-01,2130-01-03)');
            SELECT resched.add_constraint('t', 'K, Site', 'w', capacity => 2);
            INSERT INTO t VALUES ({value}), ({value})
        """)
        with refused():
            conn.execute(f"INSERT INTO t VALUES ({value})")
        conn.execute(f"SELECT resched.remaining('t', ROW({value}, 'x'), '[2130-01-02,)'::{window}); DROP TABLE t")
    assert notices == []


def test_a_dropped_index_is_noticed(hotel):
    hints = []
    hotel.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    stay(hotel, 1, 2, 4)
    hotel.execute("DROP INDEX stays_room_id_capacity_idx")
    with refused():
        stay(hotel, 1, 2, 1)
    assert "add_constraint" in hints.pop()
    hotel.execute(ADD)
    stay(hotel, 2, 3, 1)
    assert hints == []


def test_rows_that_break_it_can_be_worked_off(tables):
    first, second = stay(tables, 1, 3, 4), stay(tables, 2, 4, 3)
    tables.execute(ADD.replace("expires =>", "validate => false, expires =>"))
    assert rows(tables, "SELECT during, used FROM resched.violations('stays', %s)", days(1, 9)) == [(days(2, 3), 7)]
    with refused():
        stay(tables, 2, 3, 1)
    tables.execute("UPDATE stays SET guests = 7 - guests")
    tables.execute("UPDATE stays SET guests = 2 WHERE id = %s", [first])
    tables.execute("UPDATE stays SET check_in = %s WHERE id = %s", [day(3), second])
    tables.execute(ADD)


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_of_one_is_an_exclusion_constraint(conn, seed):
    conn.execute("""
        CREATE TABLE ours (id integer, room integer, during tstzrange, live boolean);
        CREATE TABLE theirs (LIKE ours, EXCLUDE USING gist (room WITH =, during WITH &&) WHERE (live) DEFERRABLE);
        SELECT resched.add_constraint('ours', 'room', 'during', capacity => 1, predicate => 'live')
    """)
    chance = random.Random(seed)
    outcomes = []

    def window():
        start = chance.randrange(40)
        ends = [f"to_timestamp({hour * 3600})" for hour in (start, start + chance.randrange(6))]
        return (
            "NULL"
            if chance.random() < 0.03
            else f"tstzrange({ends[0]}, {'NULL' if chance.random() < 0.03 else ends[1]})"
        )

    def row():
        return (
            f"({chance.randrange(30)}, {chance.choice(['1', '1', '2', 'NULL'])}, {window()}, {chance.random() < 0.9})"
        )

    def accepted(statement):
        try:
            conn.execute(statement)
        except psycopg.errors.ExclusionViolation:
            return False
        return True

    for _ in range(700):
        which = f"WHERE id = {chance.randrange(30)}"
        write = chance.choice(
            [
                f"INSERT INTO {{}} VALUES {row()}",
                f"INSERT INTO {{}} VALUES {row()}, {row()}, {row()}",
                f"UPDATE {{}} SET during = {window()} {which}",
                f"UPDATE {{}} SET room = 3 - room, live = NOT live OR id > 9 {which}",
                "UPDATE {} SET room = 3 - room",
                f"DELETE FROM {{}} {which}",
            ]
        )
        outcomes.append(accepted(write.format("theirs")))
        assert accepted(write.format("ours")) == outcomes[-1], write
    assert 100 < outcomes.count(False) < 600


def test_a_setting_made_on_connecting_does_not_change_which_rows_count(db, connect):
    db.execute("""
        CREATE TABLE visits (room int DEFAULT 1, during daterange DEFAULT '(,)', at timestamptz);
        SELECT resched.add_constraint('visits', 'room', 'during', capacity => 1,
                                      predicate => $$extract(hour FROM at AT TIME ZONE 'IST') < 12$$);
        INSERT INTO visits (at) VALUES ('2130-01-01 08:00Z')""")
    writer = connect(options="-c timezone_abbreviations=India")
    with pytest.raises(psycopg.errors.ExclusionViolation):
        writer.execute("INSERT INTO visits (at) VALUES ('2130-01-01 01:00Z')")
