"""Imports beside other transactions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from booking import fails, hours, insert, one, rows
from racing import wait_until
from samples import smi, uuid


def slurm(conn, text):
    return rows(conn, "SELECT action, note FROM resched.import_slurm(%s)", text)


def nvidia_smi(conn, *cards):
    return rows(conn, "SELECT action, note FROM resched.import_nvidia_smi('a', %s)", smi(*cards))


def once_blocked(db, connect, blocker, load, meanwhile):
    """The report of an import, during whose wait for the blocker a function is called."""
    blocked = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid)))"
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(load, connect())
        try:
            wait_until(lambda: importing.done() or one(db, blocked, blocker.info.backend_pid))
            meanwhile()
        finally:
            blocker.rollback()
        return importing.result()


@pytest.mark.parametrize(("ending", "action"), [("commit", "kept"), ("rollback", "changed")])
def test_losing_a_card_waits_for_a_booking_in_flight(db, connect, ending, action):
    slurm(db, "NodeName=a Gres=gpu:4")
    booker = connect(autocommit=False)
    insert(booker, "a", hours(0, 1), "gpu=1", pins="gpu/3=1")
    report = once_blocked(
        db, connect, booker, lambda conn: slurm(conn, "NodeName=a Gres=gpu:3"), getattr(booker, ending)
    )
    assert report[0][0] == action
    assert rows(db, "SELECT * FROM resched.audit()") == []


def test_renumbering_waits_for_a_booking_in_flight(db, connect):
    nvidia_smi(db, 1, 2)
    booker = connect(autocommit=False)
    booking = insert(booker, "a", hours(0, 1), "gpu=1", pins="gpu/0=1")
    report = once_blocked(db, connect, booker, lambda conn: nvidia_smi(conn, 2, 1), booker.commit)
    assert report == [("changed", "renumbered gpu 0-1")]
    card = """SELECT uuid FROM resched.devices d, resched.bookings b
              WHERE b.id = %s AND kind = 'gpu' AND resched.gpus(pins) = ordinal::text"""
    assert one(db, card, booking) == uuid(1)


def test_losing_a_card_holds_up_only_those_who_want_it(db, connect):
    slurm(db, "NodeName=a,b CPUs=8 Gres=gpu:4")
    importer = connect(autocommit=False)
    assert slurm(importer, "NodeName=a Gres=gpu:3")[0][0] == "changed"
    db.execute("SET lock_timeout = '200ms'")
    insert(db, "b", hours(0, 1), "gpu=4")
    with fails("55P03"):
        insert(db, "a", hours(0, 1), "gpu=1", pins="gpu/3=1")


def test_an_import_that_loses_no_card_waits_for_no_booker(db, connect):
    slurm(db, "NodeName=a Gres=gpu:4")
    insert(connect(autocommit=False), "a", hours(0, 1), "gpu=1")
    db.execute("SET lock_timeout = '5s'")
    assert slurm(db, "NodeName=a Gres=gpu:5")[0][0] == "changed"


def lscpu(conn, count):
    output = "CPU,Core\n" + "".join(f"{cpu},{cpu}\n" for cpu in range(count))
    return rows(conn, "SELECT action, note FROM resched.import_lscpu('a', %s)", output)


def slurm_cpus(conn, count):
    return slurm(conn, f"NodeName=a CPUs={count} RealMemory=1024")


@pytest.mark.parametrize(
    ("load", "count", "report"),
    [
        (slurm_cpus, 2, ("changed", "cpu=2 (was cpu=4)")),
        (slurm_cpus, 4, ("unchanged", None)),
        (lscpu, 3, ("changed", "cpu=3 (was cpu=4); lost cpu 3")),
        (lscpu, 4, ("unchanged", None)),
    ],
)
def test_a_change_since_the_transaction_began_is_seen(db, connect, load, count, report):
    def cpus(moment):
        query = "SELECT sum(resched.amount(amount, 'cpu')) FROM resched.capacities WHERE during @> %s::timestamptz"
        return one(db, query, moment)

    load(db, 2)
    late = connect(autocommit=False)
    began = one(late, "SELECT now()")
    load(db, 4)
    between = one(db, "SELECT now()")
    assert load(late, count) == [report]
    late.commit()
    assert [cpus(moment) for moment in (began, between, "2130-01-01")] == [2, 4, count]
