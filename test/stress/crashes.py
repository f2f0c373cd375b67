"""Kills the server under a storm, and checks after each restart that no acknowledged booking is lost.

Each new row gets a receipt, which the server announces to its writer, and which moves to another table if the row is
deleted.  A client keeps the receipts of the transactions whose commit was acknowledged.
"""

import subprocess
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from psycopg import sql

from .client import Fault
from .storm import INVALID_INDEXES, PhaseRun, run_phase

CLUSTER = Path(__file__).resolve().parents[2] / "scripts/cluster"
UNTIL_KILLED = 10**9
SECONDS_BETWEEN_LOOKS = 0.005

# book() may undo a write and try again.  So each announcement lists all that the transaction still has, from a setting
# that is undone with the rows.
RECEIPTS = """
    ALTER TABLE {table} ADD receipt uuid DEFAULT gen_random_uuid();
    CREATE TABLE deleted (receipt uuid);
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE
            receipts text := concat_ws(' ', current_setting('storm.receipts', true),
                                       (SELECT string_agg(receipt::text, ' ') FROM added));
        BEGIN RAISE INFO '%', set_config('storm.receipts', receipts, true); RETURN NULL; END $$;
    CREATE TRIGGER announce AFTER INSERT ON {table} REFERENCING NEW TABLE AS added EXECUTE FUNCTION announce();
    CREATE FUNCTION note_deleted() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO public.deleted VALUES (OLD.receipt); RETURN NULL; END $$;
    CREATE TRIGGER note_deleted AFTER DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION note_deleted();
"""
NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"


def issue_receipts(connection, workload):
    connection.execute(RECEIPTS.format(table=workload.bookings))


def loses_receipts(write):
    """These take rows away and fire no row trigger."""
    return "TRUNCATE" in write.sql or "DETACH" in write.sql


def kill_after(run, server, transactions):
    with run.connect() as connection:
        [(first,)] = connection.execute(NEXT_TRANSACTION)
        while not run.stopped.is_set() and connection.execute(NEXT_TRANSACTION).fetchone()[0] < first + transactions:
            time.sleep(SECONDS_BETWEEN_LOOKS)
    run.doomed.set()
    subprocess.run([CLUSTER, "kill", server], check=True)


def settle(connection):
    """Commits what was left prepared, which is the harder case, and returns how much that was."""
    prepared = connection.execute("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()").fetchall()
    for (name,) in prepared:
        connection.execute(sql.SQL("COMMIT PREPARED {}").format(name))
    for (index,) in connection.execute(INVALID_INDEXES).fetchall():
        connection.execute(f"DROP INDEX IF EXISTS {index}")
    return len(prepared)


def check(connection, workload, acknowledged):
    if excesses := connection.execute(workload.audit).fetchall():
        raise Fault(f"overbooked after a crash: {excesses}")
    known = connection.execute(f"SELECT receipt::text FROM {workload.bookings} UNION SELECT receipt::text FROM deleted")
    if lost := acknowledged - {receipt for (receipt,) in known}:
        raise Fault(f"{len(lost)} of {len(acknowledged)} acknowledged bookings were lost")


def crashing_storm(conninfo, workload, transactions, seed, clients, server, crashes):
    """Yields a report for each crash, which comes after about its share of the transactions."""
    random = Random(seed)
    acknowledged = set()
    for number in range(crashes):
        phase = workload.phases[-1 - number % len(workload.phases)]
        phase = replace(phase, writes=[write for write in phase.writes if not loses_receipts(write)])
        run = PhaseRun(conninfo, workload, phase, f"{seed} {number}")
        share = random.uniform(0.5, 1.5) * transactions / crashes
        report = run_phase(run, UNTIL_KILLED, clients, lambda run=run, share=share: kill_after(run, server, share))
        subprocess.run([CLUSTER, "start", server], check=True)

        acknowledged |= report.tally.receipts
        with run.connect() as connection:
            report.alongside.update({"crashes": 1, "left prepared": settle(connection)})
            check(connection, workload, acknowledged)
        report.alongside["acknowledged bookings"] = len(report.tally.receipts)
        yield report
