"""Cases on a constraint over a view: loans with lines of gear, after a long past."""

import psycopg

from workloads.session import Connection

from .case import Case, Run, Side, WrongAnswer, timed
from .fleet import pgbench, repeated

PAST_LINES = 1_000_000
GEAR = 1_000
STOCK = 500
FUTURE_LOANS = 2_000
LOADED_LINES = 100_000
MOST_LOCKS = 40
CLIENTS = 16

# A loan has two lines.  Those with ids above 0 are over, and the others lie in the coming year.
TABLES = f"""
    CREATE TABLE gear (id integer PRIMARY KEY, stock integer);
    CREATE TABLE loan (id integer PRIMARY KEY, starts timestamptz NOT NULL, ends timestamptz NOT NULL, stage text);
    CREATE TABLE loan_gear (loan integer, gear integer, n integer NOT NULL);
    SELECT setseed(0);
    INSERT INTO gear SELECT generate_series(1, {GEAR}), {STOCK};
    INSERT INTO loan
    SELECT id, starts, starts + interval '3 days', 'firm'
    FROM generate_series(-{FUTURE_LOANS}, {PAST_LINES // 2}) id,
         LATERAL (SELECT CASE WHEN id > 0 THEN timestamptz '2015-01-01' + id * interval '10 minutes'
                              ELSE timestamptz '2130-01-01' - id * interval '4 hours' END) s (starts);
    INSERT INTO loan_gear SELECT id, 1 + floor(random() * {GEAR}), 1 FROM loan, generate_series(1, 2);
    ALTER TABLE loan_gear ADD FOREIGN KEY (loan) REFERENCES loan, ADD FOREIGN KEY (gear) REFERENCES gear;
    CREATE INDEX ON loan_gear (loan);
    CREATE INDEX ON loan_gear (gear);
    CREATE INDEX ON loan USING gist (tstzrange(starts, ends) resched.window_ops);
    CREATE SEQUENCE new_loans START {PAST_LINES}
"""
CONSTRAINT = """
    CREATE VIEW gear_out AS
    SELECT gear, tstzrange(starts, ends) AS during, n FROM loan_gear JOIN loan ON id = loan WHERE stage <> 'draft';
    CREATE VIEW gear_stock AS SELECT id AS gear, coalesce(stock, 1) AS n FROM gear;
    SELECT resched.add_constraint('gear_out', 'gear', 'during', 'n', supply => 'gear_stock', supply_amount => 'n')
"""
TRIGGER = """
    CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        own tstzrange := (SELECT tstzrange(starts, ends) FROM loan WHERE id = NEW.loan);
        owned integer := (SELECT coalesce(stock, 1) FROM gear WHERE id = NEW.gear FOR NO KEY UPDATE);
    BEGIN
        IF owned < (SELECT max(used) FROM (
            SELECT sum(change) OVER (ORDER BY at) AS used
            FROM loan_gear JOIN loan ON id = loan, LATERAL (VALUES (starts, n), (ends, -n)) edges (at, change)
            WHERE gear = NEW.gear AND stage <> 'draft' AND tstzrange(starts, ends) && own) levels)
        THEN
            RAISE exclusion_violation;
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER guard AFTER INSERT ON loan_gear FOR EACH ROW EXECUTE FUNCTION guard()
"""


def fill(connection: Connection) -> None:
    connection.execute(TABLES)
    connection.execute("VACUUM ANALYZE")


def require_guard(connection: Connection) -> None:
    try:
        connection.execute(f"INSERT INTO loan_gear VALUES (-1, 1, {STOCK + 1})")
    except psycopg.errors.ExclusionViolation:
        return
    raise WrongAnswer("more than the stock was lent")


def with_constraint(connection: Connection) -> None:
    fill(connection)
    connection.execute(CONSTRAINT)
    require_guard(connection)


def with_trigger(connection: Connection) -> None:
    fill(connection)
    connection.execute(TRIGGER)
    require_guard(connection)


def lend(gear: str, day: str) -> str:
    starts = f"timestamptz '2130-01-01' + ({day}) * interval '1 day'"
    return (
        f"WITH made AS (INSERT INTO loan VALUES (nextval('new_loans'), {starts}, {starts} + '3 days', 'firm')"
        f" RETURNING id) INSERT INTO loan_gear SELECT id, {gear}, 1 FROM made"
    )


def forget_new_loans(connection: Connection) -> None:
    connection.execute(f"DELETE FROM loan_gear WHERE loan >= {PAST_LINES}; DELETE FROM loan WHERE id >= {PAST_LINES}")
    connection.execute("VACUUM (INDEX_CLEANUP ON)")


def crowd(transactions: int) -> Run:
    """Gives the seconds that 1,000 transactions take, each of which stays open for 5 ms."""
    script = f"\\set day random(0, 330)\nBEGIN;\n{lend('1', ':day::integer')};\n\\sleep 5 ms\nCOMMIT;\n"

    def run(connection: Connection) -> float:
        rate = pgbench(connection, script, f"-c{CLIENTS}", f"-t{transactions}")
        forget_new_loans(connection)
        return 1000 / rate

    return run


def load_lines(connection: Connection) -> float:
    lines = f"SELECT -(n % {FUTURE_LOANS}), 1 + n / 7 % {GEAR}, 1 FROM generate_series(1, {LOADED_LINES}) n"
    with connection.transaction(force_rollback=True):
        seconds = timed(connection, f"INSERT INTO loan_gear {lines}")
        locks = connection.execute("SELECT FROM pg_locks WHERE pid = pg_backend_pid()").rowcount
    if locks > MOST_LOCKS:
        raise WrongAnswer(f"the load holds {locks} locks")
    connection.execute("VACUUM (INDEX_CLEANUP ON)")
    return seconds


LEND_ALONE = repeated(lend(f"1 + n % {GEAR}", "n % 330"), 2_000)

CASES = [
    Case(
        name="view_crowd",
        work=f"1,000 loans of 5 ms from {CLIENTS} clients on one item, against a trigger that locks and sums",
        resched=Side(with_constraint, crowd(60)),
        baseline=Side(with_trigger, crowd(60)),
        at_most=1 / 8,
    ),
    Case(
        name="view_insert",
        work="2,000 loans from one client, against that trigger",
        resched=Side(with_constraint, LEND_ALONE),
        baseline=Side(with_trigger, LEND_ALONE),
        at_most=2,
    ),
    Case(
        name="view_load",
        work=f"{LOADED_LINES:,} lines in one statement, against unguarded",
        resched=Side(with_constraint, load_lines),
        baseline=Side(fill, load_lines),
        at_most=3,
    ),
]
