"""The examples that hand bookings back to Slurm, calendars and listeners."""

import getpass
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import icalendar
import pytest
from psycopg.types.range import Range

from booking import at, hours, insert, rows
from conftest import ROOT
from racing import wait_until
from slurm import LOOPBACK, slurmctld

EXAMPLES = ROOT / "examples/runtime"
NODES = f"""NodeName=kes[1-2] {LOOPBACK} Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 Gres=gpu:2 State=IDLE
PartitionName=all Nodes=ALL Default=YES
"""
ME = getpass.getuser()
ODD_NAME = 'a,b; \\n\n"ü" BEGIN:VEVENT \'); --' + "x" * 80


def run(example, database, *arguments, environment=os.environ):
    command = [sys.executable, EXAMPLES / example, *arguments]
    return subprocess.run(command, env={**environment, "PGDATABASE": database}, capture_output=True)


@pytest.fixture
def cluster(db, tmp_path):
    db.execute("SELECT resched.import_slurm(%s)", [NODES])
    with slurmctld(tmp_path, f"SelectType=select/cons_tres\n{NODES}") as slurm:
        yield slurm


def synchronize(db, cluster):
    """Returns the reservations, having seen that a second run has nothing to do."""
    first, second = (run("slurm_reservations.py", db.info.dbname, environment=cluster.environment) for _ in range(2))
    assert (first.returncode, second.stdout) == (0, b""), first.stderr
    shown = ("Nodes", "Users", "CoreCnt", "StartTime", "EndTime")
    return {name: tuple(fields[key] for key in shown) for name, fields in cluster.show("reservation").items()}


def test_a_booking_appears_moves_and_disappears_in_slurm(db, cluster):
    cluster.scontrol(
        "create",
        "reservation",
        "Reservation=theirs",
        f"Users={ME}",
        "Nodes=kes2",
        "StartTime=2140-01-01",
        "Duration=60",
    )
    theirs = synchronize(db, cluster)
    booking = insert(db, "kes1", hours(9, 11), "cpu=3", owner=ME)
    insert(db, "kes1", hours(9, 11), "cpu=1", owner=ME, state="held")
    name = f"resched_{booking}"
    assert synchronize(db, cluster) == theirs | {name: ("kes1", ME, "2", "2130-03-01T09:00:00", "2130-03-01T11:00:00")}
    db.execute(
        "UPDATE resched.bookings SET during = %s, instance = 'kes2', demand = 'gpu=1' WHERE id = %s",
        [hours(12, 13), booking],
    )
    assert synchronize(db, cluster)[name] == ("kes2", ME, "8", "2130-03-01T12:00:00", "2130-03-01T13:00:00")
    db.execute("SELECT resched.release(%s)", [booking])
    assert synchronize(db, cluster) == theirs and list(theirs) == ["theirs"]


def test_bookings_that_share_a_node_are_all_reserved(db, cluster):
    for demand in ("cpu=4", "gpu=1", "cpu=6", "gpu=1"):
        insert(db, "kes1", hours(9, 11), demand, owner=ME)
    assert sorted(cores for _, _, cores, _, _ in synchronize(db, cluster).values()) == ["2", "3", "8", "8"]


def test_a_running_booking_keeps_its_reservation_as_it_is_extended_and_loses_it_when_released(db, cluster):
    booking = insert(
        db,
        "kes1",
        Range(datetime.now(UTC) - timedelta(hours=1), datetime.now(UTC) + timedelta(hours=1)),
        "cpu=2",
        owner=ME,
    )
    [before] = synchronize(db, cluster).values()
    db.execute("UPDATE resched.bookings SET during = tstzrange(lower(during), upper(during) + '1h')")
    [after] = synchronize(db, cluster).values()
    assert after[:4] == before[:4] and after[4] > before[4]
    db.execute("SELECT resched.release(%s)", [booking])
    assert synchronize(db, cluster) == {}


def test_names_stay_text_for_slurm(db, cluster):
    db.execute("SELECT resched.add_instance('kes[1-2]', 'cpu=1')")
    insert(db, "kes[1-2]", hours(0, 1), "cpu=1", owner=ME)
    for owner in (f"-{ME}", f"{ME},{ME}", f"{ME} Nodes=ALL"):
        insert(db, "kes1", hours(0, 1), "cpu=1", owner=owner)
    result = run("slurm_reservations.py", db.info.dbname, environment=cluster.environment)
    assert result.stderr.count(b"is no user") == 3 and cluster.show("reservation") == {}


def test_another_library_reads_the_feed_back(db, database):
    name = ODD_NAME.replace("\\n", "")
    db.execute("SELECT resched.add_instance(%s, 'gpu=4')", [name])
    insert(db, name, hours(9, 11), "gpu=2", owner=name)
    insert(db, name, hours(12, None), "gpu=1", owner=name, state="held")
    insert(db, name, hours(0, 1), "gpu=1", owner=name, state="cancelled")
    insert(db, name, hours(0, 1), "gpu=1", owner="another")
    feed = run("calendar_feed.py", database, name).stdout
    assert max(map(len, feed.split(b"\r\n"))) <= 75
    events = icalendar.Calendar.from_ical(feed).walk("vevent")
    assert [
        (e["summary"], e["location"], e["status"], e["dtstart"].dt, e.get("dtend") and e["dtend"].dt) for e in events
    ] == [
        (f"gpu=2 on {name}", name, "CONFIRMED", at(9), at(11)),
        (f"gpu=1 on {name}", name, "TENTATIVE", at(12), None),
    ]


def test_a_listener_hears_of_committed_changes_and_finds_them_in_the_log(db, connect):
    db.execute((EXAMPLES / "change_log.sql").read_text())
    db.execute("SELECT resched.add_instance('a', 'cpu=1')")
    listener, heard = connect(), []
    listener.add_notify_handler(heard.append)
    listener.execute("LISTEN booking_changes")
    with db.transaction(force_rollback=True):
        insert(db, "a", hours(0, 1), "cpu=1")
    booking = insert(db, "a", hours(0, 1), "cpu=1", owner=ODD_NAME)
    db.execute("UPDATE resched.bookings SET owner = owner")
    db.execute("SELECT resched.cancel(%s)", [booking])
    db.execute("DELETE FROM resched.bookings")
    wait_until(lambda: listener.execute("SELECT") and len(heard) == 3)
    log = """SELECT booking, old_row ->> 'state', new_row ->> 'state', coalesce(new_row, old_row) ->> 'owner'
             FROM booking_changes ORDER BY id"""
    assert rows(listener, log) == [
        (booking, None, "confirmed", ODD_NAME),
        (booking, "confirmed", "cancelled", ODD_NAME),
        (booking, "cancelled", None, ODD_NAME),
    ]
