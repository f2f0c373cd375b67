"""Real applications' schemas, guarded with no table altered, against what plain SQL says of each write."""

import os
import random
import threading
from collections import Counter

import psycopg
import pytest

from support.shapes import SHAPES, create_tables, draw_write, excess_query, guard

SEED = int(os.environ.get("SEED") or 1)
WRITES = int(os.environ.get("SHAPE_WRITES") or 400)
PLAN_KINDS = ("seqscan", "indexscan", "hashjoin", "mergejoin", "nestloop")


def outcome(conn, *statements, then=None):
    try:
        with conn.transaction():
            for statement in statements:
                conn.execute(statement)
            if then is not None and conn.execute(then).fetchone()[0]:
                raise psycopg.errors.ExclusionViolation
    except psycopg.errors.ExclusionViolation:
        return "refused"
    except (psycopg.IntegrityError, psycopg.DataError):
        return "invalid"
    return "accepted"


@pytest.mark.parametrize("timing", ["immediate", "deferred"])
@pytest.mark.parametrize("name", SHAPES)
def test_each_write_is_judged_as_plain_sql_does(db, connect, name, timing):
    shape, draw, plain = SHAPES[name], random.Random(f"{SEED} {name} {timing}"), connect()
    plain.execute("CREATE SCHEMA plain; SET search_path = plain; SET jit = off")
    for conn in (db, plain):
        create_tables(conn, shape)
    plain.execute(shape.views)
    guard(db, shape, f", timing => '{timing}'")
    seen, plans = Counter(), random.Random(SEED)
    for _ in range(WRITES):
        # Every kind of plan must see every version of a row.
        db.execute(";".join(f"SET enable_{kind} = {plans.random() < 0.7}" for kind in PLAN_KINDS))
        writes = [draw_write(draw, shape) for _ in range(1 if timing == "immediate" else draw.randint(1, 3))]
        expected, got = outcome(plain, *writes, then=excess_query(shape)), outcome(db, *writes)
        # A statement with a bad row and an excess may meet either first.
        assert got == expected or {got, expected} == {"refused", "invalid"}, (
            writes,
            [db.execute(f"TABLE {table}").fetchall() for table in shape.tables],
        )
        seen[got] += 1
    assert seen["refused"] > 0
    assert seen["accepted"] > WRITES / 4


LOST = (psycopg.IntegrityError, psycopg.DataError, psycopg.errors.DeadlockDetected, psycopg.errors.SerializationFailure)


@pytest.mark.parametrize("name", SHAPES)
def test_concurrent_writes_never_overbook(db, connect, name):
    shape, seen, faults = SHAPES[name], Counter(), []
    create_tables(db, shape)
    guard(db, shape, ", timing => 'deferrable'" if SEED % 2 == 0 else "")

    def client(conn, number):
        draw = random.Random(f"{SEED} {name} {number}")
        conn.execute("SET jit = off; SET deadlock_timeout = '10ms'; SET statement_timeout = '60s'")
        conn.execute(
            f"SET default_transaction_isolation = '{('read committed', 'repeatable read', 'serializable')[number % 3]}'"
        )
        for _ in range(WRITES // 2):
            try:
                with conn.transaction():
                    if draw.random() < 0.3:
                        conn.execute("SET CONSTRAINTS ALL DEFERRED")
                    for _ in range(draw.choice([1, 1, 2, 3])):
                        conn.execute(draw_write(draw, shape))
                seen["accepted"] += 1
                if conn.execute(excess_query(shape)).fetchone()[0]:
                    faults.append("overbooked")
            except LOST as error:
                seen[error.sqlstate] += 1
            except psycopg.Error as error:
                faults.append(error)

    clients = [threading.Thread(target=client, args=(connect(), number)) for number in range(6)]
    for thread in clients:
        thread.start()
    for thread in clients:
        thread.join()
    assert faults == []
    assert seen["23P01"] > 0
    assert seen["accepted"] > 0
