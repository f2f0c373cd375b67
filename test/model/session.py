"""Sends statements as the model's roles, and keeps them as a script that repeats the run.

A run is one transaction, so now() stands still and the same seed gives the same answers.
"""

import json
import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from psycopg.pq import DiagnosticField, ExecStatus

from .units import Window

ADMIN, CLERK, TENANT = ROLES = "model_admin", "model_clerk", "model_tenant"
NO_ROOM = "23P01"

SETUP = f"""CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup() WHERE to_regclass('resched.bookings') IS NULL;
CREATE ROLE {ADMIN}; CREATE ROLE {CLERK}; CREATE ROLE {TENANT};
SELECT resched.grant_access('{ADMIN}', 'admin'), resched.grant_access('{CLERK}', 'book'),
       resched.grant_access('{TENANT}', 'book', own_only => true);
SET search_path = resched; SET timezone = 'UTC'; SET client_min_messages = warning;
SET resched.tally_threshold = 0; SET resched.check_tallies = on;"""

# So many statements at a script's end are enough to hold the questions of its last step.
RECENT = 5

TABLES = "bookings, capacities, devices, quotas, owners, instances"


def literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, Window | int):
        return str(value)
    if isinstance(value, dict):
        return f"'{json.dumps(value)}'"
    if isinstance(value, tuple):
        return "'{" + ",".join(f'"{item}"' for item in value) + "}'"
    return f"'{value}'"


def call(function, *arguments, **options):
    """A function call in SQL.  Options that are None are left to their defaults."""
    named = [f"{name} => {literal(value)}" for name, value in options.items() if value is not None]
    return f"{function}({', '.join([*map(literal, arguments), *named])})"


def insert(table, **columns):
    given = {name: literal(value) for name, value in columns.items() if value is not None}
    return f"INSERT INTO {table} ({', '.join(given)}) VALUES ({', '.join(given.values())}) RETURNING id"


def update(booking, **columns):
    changes = ", ".join(f"{name} = {literal(value)}" for name, value in columns.items())
    return f"UPDATE bookings SET {changes} WHERE id = {booking.id} RETURNING id"


def offset(expression):
    """SQL for a timestamp in the model's units."""
    return f"(extract(epoch FROM {expression} - now()) * 1000000)::bigint"


class Answer(NamedTuple):
    rows: list
    sqlstate: str | None = None
    message: str = ""


class Session:
    def __init__(self, connection):
        self.connection = connection
        self.script, self.questions = [], set()
        # Ends the last statement's savepoint.  It goes out with the next, which halves the round trips.
        self.pending = ""

    def __enter__(self):
        self.connection.execute(SETUP)
        return self

    def __exit__(self, *_):
        self.connection.execute(f"ROLLBACK; DROP OWNED BY {', '.join(ROLES)}; DROP ROLE {', '.join(ROLES)}")

    def begin(self):
        self.script, self.questions = [], set()
        # Sequences do not roll back, and a script names rows by id.
        self.read("BEGIN")
        self.read(
            "SELECT setval(pg_get_serial_sequence(t, 'id'), 1, false) FROM unnest('{bookings, quotas}'::text[]) t"
        )
        self.now = datetime.fromtimestamp(0, timezone.utc) + timedelta(
            microseconds=int(self.read("SELECT (extract(epoch FROM now()) * 1000000)::bigint")[0][0])
        )

    def roll_back(self):
        self.pending = ""
        self.read("ROLLBACK")

    def vacuum(self):
        self.read(f"VACUUM {TABLES}")

    def send(self, sql):
        # libpq directly, since psycopg's cursors would cost more than the statements do.
        result = self.connection.pgconn.exec_(f"{self.pending}{sql}".encode())
        self.pending = ""
        if result.status == ExecStatus.FATAL_ERROR:
            sqlstate = result.error_field(DiagnosticField.SQLSTATE) or b"lost"
            return Answer([], sqlstate.decode(), result.error_message.decode())
        columns = range(result.nfields)
        cells = ([result.get_value(row, column) for column in columns] for row in range(result.ntuples))
        return Answer([[None if cell is None else cell.decode() for cell in row] for row in cells])

    def read(self, sql):
        """The rows of a statement of the model's own, which is no part of the script."""
        answer = self.send(sql)
        if answer.sqlstate:
            raise RuntimeError(f"{sql}: {answer.message}")
        return answer.rows

    def run(self, role, sql, keep=True, given=""):
        """Runs a statement as the role.  It is undone if it fails, or unless `keep`.

        `given` are statements that come first, and fire no trigger.
        """
        if given:
            unguarded = f"SET LOCAL session_replication_role = replica; {given}; RESET session_replication_role"
            sql = f"RESET ROLE; {unguarded}; SET LOCAL ROLE {role}; {sql}"
        answer = self.send(f"SAVEPOINT step; SET LOCAL ROLE {role}; {sql}")
        kept = keep and not answer.sqlstate
        self.pending = "RESET ROLE; RELEASE step; " if kept else "ROLLBACK TO step; RELEASE step; "
        self.script.append((role, sql, kept, answer))
        return answer

    def before_undoing(self, read):
        """What `read` finds where the last statement has succeeded."""
        undo, self.pending = self.pending, "RESET ROLE; "
        found = read(self)
        self.pending = undo
        return found

    def ask(self, role, sql):
        answer = self.run(role, sql, keep=False)
        self.questions.add(len(self.script) - 1)
        return answer

    def time_in(self, message):
        """The start of the window that a refusal's hint names, if any."""
        found = re.search(r"The earliest window that fits starts at (\S+ [\d:]+)(?:\.(\d+))?\+00", message)
        if not found:
            return None
        time = datetime.fromisoformat(f"{found[1]}.{found[2] or '':0<6}+00:00")
        return (time - self.now) // timedelta(microseconds=1)

    def transcript(self):
        """The statements so far, for psql.  Writes that were undone stay in, since they use up ids."""
        lines = [SETUP, "BEGIN;"]
        for number, (role, sql, kept, answer) in enumerate(self.script):
            if number in self.questions and number < len(self.script) - RECENT:
                continue
            statement = f"SET ROLE {role}; {sql};"
            lines.append(statement if kept else f"SAVEPOINT s; {statement} ROLLBACK TO s;")
            lines += [f"--   {line[:300]}" for line in (answer.message or str(answer.rows)).splitlines()]
        return "\n".join(lines)
