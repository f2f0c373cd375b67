"""Cases on one busy key, against the counter that people write for it."""

from functools import cache

import psycopg

from workloads.session import Connection

from .case import Case, Preparation, Run, Side, WrongAnswer, timed
from .fleet import pgbench

SOLD = 100_000
CLIENTS = 16
INSERTS = 2_000
CONNECTIONS = 40
ROOMS = 1_000
NIGHTS = 365

EVENING = "'[2130-01-01 19:00+00,2130-01-01 22:00+00)'"
BUY = f"INSERT INTO tickets (event, during, seats) VALUES (1, {EVENING}, 1)"

GUARD_TICKETS = (
    "SELECT resched.add_constraint('tickets', 'event', 'during', 'seats', capacity_column => 'events.seats')"
)
GUARD_TIMELESS = (
    "SELECT resched.add_constraint('tickets', 'event', amount => 'seats', capacity_column => 'events.seats')"
)
INDEX_TICKETS = "CREATE INDEX ON tickets (event)"
COUNT_TICKETS = f"""
    ALTER TABLE events ADD sold integer, ADD CHECK (sold <= seats);
    UPDATE events SET sold = (SELECT sum(seats) FROM tickets);
    {INDEX_TICKETS};
    CREATE FUNCTION count_ticket() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE events SET sold = sold + NEW.seats WHERE id = NEW.event;
        RETURN NULL;
    END $$;
    CREATE TRIGGER count_ticket AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION count_ticket()
"""

GUARD_STAYS = """
    SELECT resched.add_constraint('stays', 'room_type', 'check_in, check_out', capacity_column => 'room_types.rooms')
"""
COUNT_STAYS = f"""
    CREATE TABLE nights (room_type integer, night date, sold integer CHECK (sold <= {ROOMS}),
                         PRIMARY KEY (room_type, night)) WITH (fillfactor = 50);
    INSERT INTO nights
    SELECT 1, night, (SELECT count(*) FROM stays WHERE check_in <= night AND night < check_out)
    FROM (SELECT date '2130-01-01' + generate_series(0, {NIGHTS + 7})) days (night);
    CREATE INDEX ON stays (room_type, check_in);
    CREATE FUNCTION count_stay() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE nights SET sold = sold + 1
        WHERE room_type = NEW.room_type AND night >= NEW.check_in AND night < NEW.check_out;
        RETURN NULL;
    END $$;
    CREATE TRIGGER count_stay AFTER INSERT ON stays FOR EACH ROW EXECUTE FUNCTION count_stay()
"""
STAY = (
    "INSERT INTO stays (room_type, check_in, check_out)"
    " VALUES (1, date '2130-01-01' + :day::integer, date '2130-01-01' + :day::integer + :nights::integer)"
)


@cache
def sale(sold: int, rule: str, seats: int = 10 * SOLD) -> Preparation:
    def prepare(connection: Connection) -> None:
        connection.execute(f"""
            CREATE TABLE events (id integer PRIMARY KEY, seats integer NOT NULL);
            CREATE TABLE tickets (id bigserial PRIMARY KEY, event integer NOT NULL REFERENCES events,
                                  during tstzrange NOT NULL, seats integer NOT NULL, is_new boolean DEFAULT true);
            INSERT INTO events VALUES (1, {seats});
            INSERT INTO tickets (event, during, seats, is_new)
            SELECT 1, {EVENING}, 1, false FROM generate_series(1, {sold});
            {rule}
        """)
        connection.execute("VACUUM ANALYZE")

    return prepare


@cache
def hotel(rule: str) -> Preparation:
    """Stays of 1 to 7 nights have filled about three quarters of a year's rooms."""

    def prepare(connection: Connection) -> None:
        connection.execute(f"""
            CREATE TABLE room_types (id integer PRIMARY KEY, rooms integer NOT NULL);
            CREATE TABLE stays (id bigserial PRIMARY KEY, room_type integer NOT NULL REFERENCES room_types,
                                check_in date NOT NULL, check_out date NOT NULL, is_new boolean DEFAULT true);
            INSERT INTO room_types VALUES (1, {ROOMS});
            SELECT setseed(0);
            INSERT INTO stays (room_type, check_in, check_out, is_new)
            SELECT 1, day, day + 1 + floor(random() * 7)::integer, false
            FROM (SELECT date '2130-01-01' + floor(random() * {NIGHTS})::integer
                  FROM generate_series(1, {ROOMS * NIGHTS * 3 // 16})) days (day);
            {rule}
        """)
        connection.execute("VACUUM ANALYZE")

    return prepare


def undo(connection: Connection, table: str) -> None:
    connection.execute(f"DELETE FROM {table} WHERE is_new")
    connection.execute("VACUUM (INDEX_CLEANUP ON)")


def buyers(clients: int, each: int, script: str = BUY) -> Run:
    """Gives the seconds that 1,000 transactions take."""

    def run(connection: Connection) -> float:
        rate = pgbench(connection, script, f"-c{clients}", f"-t{each}")
        undo(connection, "tickets")
        return 1000 / rate

    return run


def guests(recount: str) -> Run:
    def run(connection: Connection) -> float:
        script = f"\\set day random(0, {NIGHTS - 1})\n\\set nights random(1, 7)\n{STAY}"
        rate = pgbench(connection, script, f"-t{4 * INSERTS}")
        connection.execute(recount)
        undo(connection, "stays")
        return 1000 / rate

    return run


def from_new_connections(connection: Connection) -> float:
    seconds = 0.0
    for _ in range(CONNECTIONS):
        with psycopg.connect(dbname=connection.info.dbname, autocommit=True) as new:
            seconds += timed(new, BUY)
    undo(connection, "tickets")
    return seconds


def in_tens(connection: Connection) -> float:
    """Each ten are taken away again, untimed, so that a key with few rows keeps few."""
    seconds = 0.0
    for _ in range(INSERTS // 50):
        seconds += timed(connection, f"DO $$ BEGIN FOR n IN 1..10 LOOP {BUY}; COMMIT; END LOOP; END $$")
        connection.execute("DELETE FROM tickets WHERE id > currval('tickets_id_seq') - 10")
        connection.execute("VACUUM (INDEX_CLEANUP ON) tickets")
    return seconds


def tries(expect_refusal: bool) -> Run:
    """Both kinds run in a subtransaction, so that the refused ones can go on."""
    statement = f"""
        DO $$ DECLARE refused integer := 0; BEGIN
            FOR n IN 1..{INSERTS} LOOP
                BEGIN {BUY}; EXCEPTION WHEN exclusion_violation THEN refused := refused + 1; END;
                COMMIT;
            END LOOP;
            ASSERT refused = {INSERTS if expect_refusal else 0};
        END $$
    """

    def run(connection: Connection) -> float:
        try:
            seconds = timed(connection, statement)
        except psycopg.errors.AssertFailure as error:
            raise WrongAnswer("the sale is not as full as it is meant to be") from error
        undo(connection, "tickets")
        return seconds

    return run


def against_ten(name: str, how: str, rule: str, run: Run, at_most: float | None) -> Case:
    work = f"single INSERTs beside {SOLD:,} against beside 10, {how}"
    return Case(name, work, Side(sale(SOLD, rule), run), Side(sale(10, rule), run), at_most)


def against_counter(name: str, work: str, rule: str, runs: tuple[Run, Run], at_most: float | None) -> Case:
    return Case(name, work, Side(sale(SOLD, rule), runs[0]), Side(sale(SOLD, COUNT_TICKETS), runs[1]), at_most)


ONE_BUYER = buyers(1, 2 * INSERTS)
SLOW_BUY = f"BEGIN;\n{BUY};\n\\sleep 5 ms\nCOMMIT;\n"
UNCOUNT_STAYS = """
    UPDATE nights SET sold = sold - (SELECT count(*) FROM new WHERE check_in <= night AND night < check_out)
"""

CASES = [
    against_ten("busy_insert", "on one key", GUARD_TICKETS, in_tens, 1.5),
    against_ten("busy_unguarded", "with no constraint", INDEX_TICKETS, in_tens, None),
    against_ten("busy_connect", "each from a new connection", GUARD_TICKETS, from_new_connections, 1.5),
    against_counter(
        "busy_counter", f"1,000 INSERTs beside {SOLD:,}, against a counter", GUARD_TICKETS, (ONE_BUYER, ONE_BUYER), 1.5
    ),
    against_counter("busy_timeless", "the same with no window", GUARD_TIMELESS, (ONE_BUYER, ONE_BUYER), 1.5),
    against_counter(
        "busy_crowd",
        f"1,000 transactions of 5 ms from {CLIENTS} clients on that key, against the counter",
        GUARD_TICKETS,
        (buyers(CLIENTS, 300, SLOW_BUY), buyers(CLIENTS, 20, SLOW_BUY)),
        1 / 10,
    ),
    Case(
        name="busy_refusal",
        work=f"{INSERTS:,} refusals on a sold-out key of {SOLD:,}, against as many accepted",
        resched=Side(sale(SOLD, GUARD_TICKETS, SOLD), tries(expect_refusal=True)),
        baseline=Side(sale(SOLD, GUARD_TICKETS), tries(expect_refusal=False)),
        at_most=2,
    ),
    Case(
        name="busy_hotel",
        work=f"1,000 random stays in {ROOMS:,} rooms of one type, against a counter for each night",
        resched=Side(hotel(GUARD_STAYS), guests("SELECT")),
        baseline=Side(
            hotel(COUNT_STAYS), guests(f"WITH new AS MATERIALIZED (SELECT * FROM stays WHERE is_new) {UNCOUNT_STAYS}")
        ),
        at_most=1,
    ),
]
