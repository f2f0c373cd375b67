"""A case on quotas over a tree: a department of labs of people, late in a busy month."""

import psycopg

from workloads.session import Connection

from .case import Case, Side, WrongAnswer
from .fleet import repeated

LABS = 50
PEOPLE = 950
BOOKINGS = 10_000
MACHINES = 60

# Each level caps what is held at once, and the month's hours.
ORGANISATION = f"""
    SELECT resched.setup();
    SELECT resched.add_instance('m' || n, 'cpu=96, gpu=8') FROM generate_series(0, {MACHINES - 1}) n;
    INSERT INTO resched.owners (name, parent)
    SELECT 'lab' || n, 'department' FROM generate_series(0, {LABS - 1}) n
    UNION ALL
    SELECT 'person' || n, 'lab' || n % {LABS} FROM generate_series(0, {PEOPLE - 1}) n;
    INSERT INTO resched.bookings (instance, during, demand, owner)
    SELECT 'm' || n % {MACHINES}, tstzrange(starts, starts + '6 hours'), 'cpu=8, gpu=1', 'person' || n % {PEOPLE}
    FROM generate_series(0, {BOOKINGS - 1}) n,
         LATERAL (SELECT timestamptz '2130-03-01Z' + n * interval '4 minutes') s (starts);
    CREATE TABLE caps (owner text PRIMARY KEY, gpus numeric, hours numeric);
    INSERT INTO caps
    SELECT name, CASE parent WHEN 'department' THEN 32 ELSE 8 END, CASE parent WHEN 'department' THEN 5000 ELSE 500 END
    FROM resched.owners
    UNION ALL
    VALUES ('department', 400, 100000);
"""

QUOTAS = """
    INSERT INTO resched.quotas (owner, amount, hours, period, per_child)
    SELECT owner, ('gpu=' || gpus)::resched.resources, ('gpu=' || hours)::resched.resources, 'month', false FROM caps
"""

# It takes the department's lock, and then sums for each level.  It does not know what memory a share takes of a card.
TRIGGER = """
    CREATE FUNCTION check_caps() RETURNS trigger LANGUAGE plpgsql SET timezone = 'UTC' SET jit = off AS $$
    DECLARE
        first CONSTANT timestamptz := date_trunc('month', lower(NEW.during));
        month CONSTANT tstzrange := tstzrange(first, first + '1 month');
        cap record;
        people text[];
    BEGIN
        FOR cap IN
            WITH RECURSIVE above (name, depth) AS (
                SELECT NEW.owner, 0
                UNION ALL
                SELECT o.parent, depth + 1 FROM above JOIN resched.owners o USING (name))
            SELECT c.* FROM above JOIN caps c ON c.owner = name ORDER BY depth DESC FOR UPDATE OF c
        LOOP
            people := ARRAY(WITH RECURSIVE beneath (name) AS (
                                SELECT cap.owner
                                UNION ALL
                                SELECT o.name FROM beneath b JOIN resched.owners o ON o.parent = b.name)
                            SELECT name FROM beneath);
            IF (SELECT sum(resched.amount(demand, 'gpu')
                           * extract(epoch FROM upper(during * month) - lower(during * month)))
                FROM resched.bookings JOIN unnest(people) owner USING (owner)
                WHERE during && month AND state = 'confirmed') > cap.hours * 3600
            OR (SELECT max(held) FROM (
                    SELECT sum(sign * resched.amount(demand, 'gpu')) OVER (ORDER BY instant) AS held
                    FROM resched.bookings JOIN unnest(people) owner USING (owner),
                         LATERAL (VALUES (lower(during * NEW.during), 1),
                                         (upper(during * NEW.during), -1)) e (instant, sign)
                    WHERE during && NEW.during AND state = 'confirmed') levels) > cap.gpus
            THEN
                RAISE exclusion_violation;
            END IF;
        END LOOP;
        RETURN NULL;
    END
    $$;
    CREATE TRIGGER check_caps AFTER INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION check_caps();
"""


def insert(person: str, day: str, hours: int) -> str:
    starts = f"timestamptz '2130-03-01Z' + ({day}) * interval '1 day'"
    return (
        "INSERT INTO resched.bookings (instance, during, demand, owner)"
        f" VALUES ('m' || ({person}) % {MACHINES}, tstzrange({starts}, {starts} + '{hours} hours'), 'cpu=8, gpu=1',"
        f" 'person' || ({person}))"
    )


def prepare(connection: Connection, rules: str) -> None:
    connection.execute(ORGANISATION)
    connection.execute(rules)
    connection.execute("VACUUM ANALYZE")
    try:
        connection.execute(insert("0", "0", 480))
    except psycopg.errors.ExclusionViolation as error:
        if "capacity" not in str(error):
            return
    raise WrongAnswer("a booking beyond its owner's hours was not refused for that")


def with_quotas(connection: Connection) -> None:
    prepare(connection, QUOTAS)


def with_trigger(connection: Connection) -> None:
    prepare(connection, TRIGGER)


INSERTS = repeated(insert("n", "n % 27", 2), 200)

CASES = [
    Case(
        name="quota_tree",
        work=f"200 INSERTs under three levels of quotas, with {LABS + PEOPLE:,} owners and {BOOKINGS:,} bookings",
        resched=Side(with_quotas, INSERTS),
        baseline=Side(with_trigger, INSERTS),
        at_most=1 / 4,
    ),
]
