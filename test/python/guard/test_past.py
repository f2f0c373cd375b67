"""Transactions over elapsed time, in which an excess may be carried along but never made worse."""

import random
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import psycopg
import pytest
from psycopg.errors import ObjectNotInPrerequisiteState, TriggeredDataChangeViolation

from racing import DONE, Client, wait_until

TRANSACTIONS, RACES = 200, 60
LIMIT = 2
USED_NAMES, NAMES = "abc", "abcde"


class Shape(NamedTuple):
    """The view `loads` has the rows, and `places` the names that they can have, each with what it stands for."""

    schema: str
    renames: list[str]  # and other statements on the places


def own(limit, stays_by="", rooms_by="", on_update="CASCADE"):
    def partitions(table, by, value):
        return by and (
            f"CREATE TABLE {table}_one PARTITION OF {table} FOR VALUES IN ({value});"
            f"CREATE TABLE {table}_rest PARTITION OF {table} DEFAULT;"
        )

    return f"""
        CREATE TABLE rooms (name text PRIMARY KEY, identity text, beds int DEFAULT {LIMIT})
        {rooms_by and f"PARTITION BY LIST ({rooms_by})"};
        {partitions("rooms", rooms_by, "'a', 'b'")}
        CREATE TABLE stays (id serial, name text REFERENCES rooms ON UPDATE {on_update} DEFERRABLE, during tstzrange,
                            amount int, owner text) {stays_by and f"PARTITION BY LIST ({stays_by})"};
        {partitions("stays", stays_by, "'a', 'd'")}
        INSERT INTO rooms SELECT name, name FROM string_to_table('{USED_NAMES}', NULL) name;
        SELECT resched.add_constraint('stays', 'name', 'during', 'amount', {limit}, timing => 'deferrable');
        CREATE VIEW loads AS TABLE stays;
        CREATE VIEW places AS TABLE rooms;
        CREATE FUNCTION amount(int) RETURNS int RETURN $1;
        CREATE FUNCTION units(int) RETURNS int RETURN $1"""


def builtin(capacity, quota):
    return f"""
        SELECT resched.add_instance(name, 'cpu={capacity}', labels => jsonb_build_object('identity', name))
        FROM string_to_table('{USED_NAMES}', NULL) name;
        INSERT INTO resched.owners (name, parent) VALUES ('a', 'team'), ('b', 'team');
        INSERT INTO resched.quotas (owner, amount) VALUES ('team', 'cpu={quota}');
        CREATE VIEW loads AS SELECT id, instance AS name, during, demand AS amount, owner FROM resched.bookings;
        CREATE VIEW places AS SELECT name, {"'team'" if quota == LIMIT else "labels ->> 'identity'"} AS identity
                              FROM resched.instances;
        CREATE FUNCTION amount(int) RETURNS resources RETURN ('cpu=' || $1)::resources;
        CREATE FUNCTION units(resources) RETURNS int RETURN ($1::jsonb ->> 'cpu')::numeric"""


RENAME = "UPDATE places SET name = '{other}' WHERE name = '{name}'"
RENAME_TWO = "UPDATE places SET name = translate(name, 'ab', 'de')"
MOVE = "UPDATE loads SET name = '{other}' WHERE name = '{name}'"
OF_ROOMS = [
    RENAME,
    RENAME + " RETURNING {inner}",
    f"WITH old AS ({RENAME} RETURNING 1) INSERT INTO places SELECT '{{name}}', nextval('stays_id_seq') FROM old",
    "INSERT INTO places SELECT '{other}', nextval('stays_id_seq') WHERE {inner}",
    RENAME + " AND (SELECT {inner})",
    "SET CONSTRAINTS stays_name_fkey DEFERRED",
]
CONSTANT, COLUMN = f"capacity => {LIMIT}", "capacity_column => 'rooms.beds'"

SHAPES = {
    "constant": Shape(own(CONSTANT), OF_ROOMS),
    "constant, partitioned": Shape(own(CONSTANT, stays_by="name"), [RENAME]),
    "column": Shape(own(COLUMN), OF_ROOMS),
    "column, partitioned": Shape(own(COLUMN, stays_by="owner"), [RENAME]),
    "column, no cascade": Shape(
        own(COLUMN, on_update="NO ACTION"), [f"{RENAME}; {MOVE}", f"{MOVE}; {RENAME}", *OF_ROOMS]
    ),
    "column, partitioned parent": Shape(
        own(COLUMN, rooms_by="name", on_update="NO ACTION"),
        [f"SET CONSTRAINTS stays_name_fkey DEFERRED; {rename}; {MOVE}" for rename in (RENAME, RENAME_TWO)],
    ),
    "instances": Shape(builtin(LIMIT, 99), [RENAME]),
    "quota": Shape(builtin(99, LIMIT), [RENAME]),
}

FUNCTIONS = """
    CREATE FUNCTION days(first int, count int) RETURNS tstzrange
    RETURN tstzrange(timestamptz '2020-01-01Z' + first * interval '24h',
                     timestamptz '2020-01-01Z' + (first + count) * interval '24h');
    CREATE FUNCTION run(command text) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN EXECUTE command; RETURN true; END'"""

LOAD = """
    SELECT identity, day, sum(units(amount))::int
    FROM loads JOIN places USING (name) JOIN generate_series(0, 3) day ON during && days(day, 1) GROUP BY 1, 2"""

INSERT = "INSERT INTO loads (name, during, amount, owner)"
ADD = INSERT + " VALUES ('{name}', days({first}, {count}), amount({amount}), '{owner}')"
SOME = "name = '{name}' AND id % {step} = 0"

# Each may run {inner} while it is half done.
WRITES = [
    ADD,
    ADD + " RETURNING {inner}",
    MOVE,
    f"DELETE FROM loads WHERE {SOME} RETURNING {{inner}}",
    f"UPDATE loads SET name = '{{other}}' WHERE {SOME} RETURNING {{inner}}",
    f"UPDATE loads SET amount = amount({{amount}}), owner = '{{owner}}' WHERE {SOME} RETURNING {{inner}}",
    "UPDATE loads SET amount = amount(3 - units(amount)) WHERE name = '{name}' RETURNING {inner}",
    "UPDATE loads SET name = CASE id % 2 WHEN 0 THEN '{other}' ELSE '{third}' END WHERE name = '{name}'",
    f"WITH gone AS (DELETE FROM loads WHERE {SOME} RETURNING *)"
    f" {INSERT} SELECT name, during, amount, owner FROM gone WHERE {{inner}}",
    "WITH moved AS (UPDATE loads SET name = '{other}' WHERE name = '{name}' RETURNING *)"
    f" {INSERT} SELECT '{{name}}', during, amount, owner FROM moved WHERE {{inner}}",
    INSERT + " SELECT '{name}', during, amount, owner FROM loads WHERE name = '{other}'",
]
CHECK_NOW, DEFER = "SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"


def draw(rng, shape, templates, depth=0):
    """A statement about one name more than the others, so that a transaction's statements meet."""
    inner = "true"
    if depth < 2 and rng.random() < 0.5:
        nested = [draw(rng, shape, [ADD, MOVE, CHECK_NOW, *shape.renames], depth + 1) for _ in range(rng.randint(1, 3))]
        inner = f"run($n{depth}${'; '.join(nested)}$n{depth}$)"
    return rng.choice(templates).format(
        name=rng.choice("aaa" + NAMES),
        other=rng.choice("dd" + NAMES),
        third=rng.choice(NAMES),
        owner=rng.choice("ab"),
        first=rng.randrange(2),
        count=rng.randint(1, 2),
        amount=rng.randint(1, 2),
        step=rng.randint(1, 2),
        inner=inner,
    )


def fill(db, rng, shape):
    """With rows that skip the guard, and so may exceed a limit."""
    db.execute("SET session_replication_role = replica; DELETE FROM loads")
    for _ in range(rng.randint(1, 5)):
        statement = draw(rng, shape, [ADD])
        if "'d'" not in statement and "'e'" not in statement:
            db.execute(statement)
    db.execute("RESET session_replication_role")


def excess(db, is_constant):
    """A constant limit has no row, so its excess may go to any unused name."""
    found = Counter()
    for identity, day, load in db.execute(LOAD):
        found[None if is_constant else identity, day] += max(load - LIMIT, 0)
    return +found


def attempt(db, statement):
    with suppress(psycopg.IntegrityError, ObjectNotInPrerequisiteState, TriggeredDataChangeViolation):
        with db.transaction():
            db.execute(statement)
        return True
    return False


@pytest.mark.parametrize("is_committed", [True, False], ids=["committed", "own"])
@pytest.mark.parametrize("name", SHAPES)
def test_no_transaction_makes_the_past_worse(db, name, is_committed):
    shape, rng, carried = SHAPES[name], random.Random(name), 0
    db.execute(f"SET search_path = public, resched; {FUNCTIONS}; {shape.schema}")
    for _ in range(TRANSACTIONS):
        if is_committed:
            fill(db, rng, shape)
        with db.transaction(force_rollback=True):
            if not is_committed:
                fill(db, rng, shape)
            before = excess(db, "constant" in name)
            places = set(db.execute("SELECT id, name FROM loads"))
            script = [DEFER] * rng.randrange(2)
            script += [draw(rng, shape, WRITES + shape.renames * 3 + [CHECK_NOW]) for _ in range(rng.randint(1, 5))]
            done = [statement for statement in script if attempt(db, statement)]
            if attempt(db, CHECK_NOW):
                after = excess(db, "constant" in name)
                assert not after - before, ";\n".join(done)
                carried += bool(after) and places.isdisjoint(db.execute("SELECT id, name FROM loads"))
    assert carried or (name, is_committed) == ("quota", False)


# The 40001 is PostgreSQL's own, for a row that another has moved to another partition.
REFUSALS = ["23P01", "23503", "23505", "25P02", "27000", "40001", "40P01", "55000"]
RESET_NAMES = """
    DELETE FROM loads;
    UPDATE places SET name = '_' || name;
    UPDATE places SET name = chr(96 + (SELECT count(*) FROM places other WHERE other.name <= places.name)::int);
    DELETE FROM places WHERE name IN ('d', 'e')"""


def interleave(rng, scripts):
    """Runs each client's statements in its own order, and returns them with their outcomes in the order of all."""
    sent, log = {}, []
    while scripts:
        wait_until(lambda: any(client.has_ended() for client in scripts))
        client = rng.choice([client for client in scripts if client.has_ended()])
        if client in sent:
            log.append((client.pid, sent.pop(client), client.outcome))
        if scripts[client]:
            sent[client] = scripts[client].pop(0)
            client.step(sent[client])
        else:
            del scripts[client]
    return log


@pytest.mark.parametrize("name", SHAPES)
def test_nor_do_transactions_that_race(db, connect, name):
    shape, rng, outcomes = SHAPES[name], random.Random(name), Counter()
    db.execute(f"SET search_path = public, resched; {FUNCTIONS}; {shape.schema}")
    clients = [Client(connect(), db) for _ in range(3)]
    for client in clients:
        client.do("SET search_path = public, resched")
    for _ in range(RACES):
        db.execute(RESET_NAMES)
        fill(db, rng, shape)
        before = excess(db, "constant" in name)
        scripts = {client: ["BEGIN", *[DEFER] * rng.randrange(2)] for client in clients}
        for script in scripts.values():
            script += [draw(rng, shape, [ADD, ADD, MOVE, *shape.renames[:2]]) for _ in range(rng.randint(1, 2))]
            script += [rng.choice(["COMMIT", "COMMIT", "ROLLBACK"])]
        log = interleave(rng, scripts)
        assert not excess(db, "constant" in name) - before, "\n".join(map(str, log))
        outcomes.update(outcome for _, _, outcome in log)
    assert {DONE, "23P01"} <= set(outcomes) <= {DONE, *REFUSALS}


RENAME_A = "UPDATE places SET name = 'd' WHERE name = 'a'"
ADD_TO_A = ADD.format(name="a", first=0, count=1, amount=2, owner="a")
COPY_TO_A = f"{INSERT} SELECT 'a', during, amount, owner FROM loads WHERE name = 'd'"


def given_loads(db, shape, **amounts):
    """They are committed, and skip the guard."""
    db.execute(f"SET search_path = public, resched; {FUNCTIONS}; {SHAPES[shape].schema}")
    db.execute("SET session_replication_role = replica")
    for name, each in amounts.items():
        for amount in each:
            db.execute(ADD.format(name=name, first=0, count=1, amount=amount, owner="a"))
    db.execute("RESET session_replication_role")


def assert_refused(db, *statements):
    with pytest.raises(psycopg.errors.ExclusionViolation), db.transaction():
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize("shape", ["constant", "column", "instances", "quota"])
def test_a_check_inside_a_statement_uses_up_what_that_removed(db, shape):
    given_loads(db, shape, a=[2])
    assert_refused(
        db,
        DEFER,
        ADD_TO_A,
        "WITH gone AS (DELETE FROM loads WHERE id = 1 RETURNING *)"
        f" {INSERT} SELECT name, during, amount, owner FROM gone WHERE run('{CHECK_NOW}')",
    )


@pytest.mark.parametrize("timing", [CHECK_NOW, DEFER], ids=["after", "before"])
@pytest.mark.parametrize("shape", ["constant", "column"])
def test_an_excess_that_was_renamed_does_not_come_back_under_the_old_name(db, shape, timing):
    given_loads(db, shape, a=[2, 1])
    assert_refused(db, timing, RENAME_A, "INSERT INTO places VALUES ('a')", COPY_TO_A)


@pytest.mark.parametrize("shape", ["constant", "column"])
def test_an_excess_does_not_stay_under_an_old_name_that_is_checked_first(db, shape):
    given_loads(db, shape, a=[3])
    assert_refused(
        db,
        DEFER,
        "DELETE FROM loads",
        "UPDATE places SET name = 'd' WHERE name = 'a'",
        "UPDATE places SET name = 'a' WHERE name = 'b'",
        *[ADD.format(name="a", first=0, count=1, amount=amount, owner="a") for amount in (3, 0)],
        "UPDATE loads SET name = 'd', amount = 3 WHERE amount = 0",
    )


def test_one_excess_does_not_become_two(db):
    given_loads(db, "constant", a=[2, 1])
    assert_refused(db, "UPDATE loads SET name = CASE amount WHEN 1 THEN 'b' ELSE 'c' END, amount = 3")


def test_nor_is_it_split(db):
    given_loads(db, "constant", a=[3, 3])
    assert_refused(db, "UPDATE loads SET name = 'b' WHERE id = 1")


@pytest.mark.parametrize("shape", ["column", "instances"])
def test_a_rename_that_is_undone_excuses_no_move(db, shape):
    given_loads(db, shape, a=[2, 1])
    assert_refused(
        db,
        RENAME_A,
        "UPDATE places SET name = 'a' WHERE name = 'd'",
        "UPDATE places SET name = 'd' WHERE name = 'b'",
        "UPDATE loads SET name = 'd'",
    )


def hand_over(taker):
    return f"UPDATE quotas SET owner = '{taker}' WHERE owner IN ('a', '{taker}'); UPDATE loads SET owner = '{taker}'"


@pytest.mark.parametrize("taker", ["b", "z"], ids=["in the team", "outside it"])
def test_an_excess_follows_its_quota(db, taker):
    given_loads(db, "quota", a=[2, 1])
    db.execute("INSERT INTO quotas (owner, amount) VALUES ('a', 'cpu=1'), ('*', 'cpu=1'), ('z', 'cpu=3')")
    db.execute(hand_over(taker))
    assert db.execute("SELECT owner FROM loads").fetchall() == [(taker,)] * 2


@pytest.mark.parametrize(
    "quota",
    [
        "(owner, amount) VALUES ('z', 'cpu=1')",
        "(owner, hours) VALUES ('z', 'cpu=1')",
        "(owner, amount) VALUES ('lab', 'cpu=1')",
        "(owner, amount, per_child) VALUES ('lab', 'cpu=1', true)",
    ],
    ids=["own", "budget", "above", "for each child"],
)
def test_a_quota_that_comes_along_excuses_nothing_under_another(db, quota):
    given_loads(db, "quota", a=[2])
    db.execute("INSERT INTO owners (name, parent) VALUES ('z', 'lab')")
    db.execute(f"INSERT INTO quotas (owner, amount) VALUES ('a', 'cpu=9'); INSERT INTO quotas {quota}")
    assert_refused(db, hand_over("z"))


def test_a_quota_that_is_renamed_there_and_back_excuses_no_move(db):
    given_loads(db, "quota", a=[2])
    db.execute("INSERT INTO quotas (owner, amount) VALUES ('a', 'cpu=9'), ('z', 'cpu=1')")
    assert_refused(
        db,
        "UPDATE quotas SET owner = 'z' WHERE owner = 'a'",
        "UPDATE quotas SET owner = 'a' WHERE amount = 'cpu=9'",
        "UPDATE bookings SET owner = 'z'",
    )


@pytest.mark.parametrize("order", [1, -1], ids=["moved first", "added first"])
def test_a_booking_that_follows_its_quota_pays_for_no_other_in_the_team(db, order):
    given_loads(db, "quota", a=[2])
    db.execute("INSERT INTO quotas (owner, amount) VALUES ('a', 'cpu=9')")
    first, last = ["UPDATE loads SET owner = 'b'", ADD_TO_A][::order]
    assert_refused(db, "UPDATE quotas SET owner = 'b' WHERE owner = 'a'", f"WITH other AS ({last}) {first}")


@pytest.mark.parametrize("shape", ["constant", "column", "column, partitioned", "instances"])
def test_a_committed_excess_follows_renames_that_are_checked_together(db, shape):
    given_loads(db, shape, a=[2, 1], b=[1])
    with db.transaction():
        db.execute(DEFER)
        for name, other in ["ad", "ba", "db"]:
            db.execute(RENAME.format(name=name, other=other))
    assert db.execute("SELECT name FROM loads ORDER BY id").fetchall() == [("b",), ("b",), ("a",)]


def test_rows_may_go_ahead_of_their_parent(db):
    given_loads(db, "column, no cascade", a=[2, 1])
    with db.transaction():
        db.execute("SET CONSTRAINTS stays_name_fkey DEFERRED; UPDATE loads SET name = 'd'")
        db.execute(RENAME_A)
    assert db.execute("SELECT name FROM loads").fetchall() == [("d",), ("d",)]


def test_rows_that_stay_behind_are_judged_by_the_next_parent(db):
    given_loads(db, "column, no cascade", a=[3, 0])
    assert_refused(
        db,
        "UPDATE loads SET owner = 'b' WHERE amount = 3",
        f"WITH renamed AS ({RENAME_A} RETURNING beds) INSERT INTO places SELECT 'a', 'e', beds FROM renamed",
        "UPDATE loads SET name = 'd', amount = 3 WHERE amount = 0",
    )


def test_a_parent_that_passes_through_a_name_takes_no_rows_from_there(db):
    given_loads(db, "column, no cascade")
    assert_refused(
        db,
        "SET CONSTRAINTS stays_name_fkey DEFERRED",
        ADD.format(name="d", first=0, count=1, amount=3, owner="a"),
        f"{RENAME_A} RETURNING run($${RENAME.format(name='d', other='a')}$$)",
        MOVE.format(name="d", other="a"),
    )


def test_a_parent_that_changes_partition_is_not_taken_for_two(db):
    db.execute("""
        CREATE TABLE rooms (name text PRIMARY KEY, beds int) PARTITION BY LIST (name);
        CREATE TABLE first PARTITION OF rooms FOR VALUES IN ('a');
        CREATE TABLE rest PARTITION OF rooms DEFAULT;
        CREATE TABLE stays (room text REFERENCES rooms INITIALLY DEFERRED, days daterange, guests int);
        SELECT resched.add_constraint('stays', 'room', 'days', 'guests', capacity_column => 'rooms.beds');
        INSERT INTO rooms VALUES ('a', 3), ('b', 2);
        INSERT INTO stays SELECT 'a', '[2020-01-01,2020-01-02)', unnest(ARRAY[3, 0]);
        UPDATE rooms SET beds = 2""")
    assert_refused(
        db,
        "UPDATE stays SET guests = guests",
        "UPDATE rooms SET name = translate(name, 'ab', 'da')",
        "UPDATE stays SET room = 'd', guests = 3 WHERE guests = 0",
    )


def test_a_booking_that_is_parted_from_its_cards_by_a_rename_frees_no_quota(db):
    book = """INSERT INTO resched.bookings (instance, during, demand, owner)
              SELECT '{}', '[2020-01-01,2020-01-02)', 'gpu=1', 'ann'"""
    db.execute(f"""
        SELECT resched.add_instance(name, 'gpu=1', gpu_model => 'H100') FROM unnest(ARRAY['a', 'b']) name;
        INSERT INTO resched.quotas (owner, amount, models) VALUES ('ann', 'gpu=1', '{{H100}}');
        {book.format("a")}""")
    assert_refused(
        db,
        f"""WITH cards AS (UPDATE resched.devices SET instance = 'd' WHERE instance = 'a' RETURNING 1),
                 second AS ({book.format("b")} FROM cards RETURNING 1)
            UPDATE resched.instances SET name = 'd' FROM second WHERE name = 'a'""",
    )
