"""The storm's workload for tallies: keys that fill up by many small inserts, stay sold out a while, and are emptied.

Every day is in the future, so any excess at all is a fault.
"""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from .statements import between, each, lifetime, schema_change, script, with_schema_changes
from .workload import Phase, Workload, Write

FIRST_DAY = date(2100, 1, 1)

key = between(0, 1)
order = between(0, 7)
owner = between(0, 2)
amount = between(1, 2)
limit = between(60, 120)


def bounds(random):
    start = FIRST_DAY + timedelta(random.randrange(3))
    return start, start + timedelta(random.randint(1, 3))


def days(random):
    return "[{},{})".format(*bounds(random))


def during(random):
    return "[{} 00:00Z,{} 00:00Z)".format(*bounds(random))


def visit(random):
    zone = random.choice(("UTC", "Asia/Tokyo", "America/New_York"))
    return zone, f"{FIRST_DAY + timedelta(random.randrange(2))} {random.choice((2, 12, 22))}:00Z"


TICKET = "INSERT INTO tickets (show, days, seats) VALUES ($1, $2, $3)"
LINE = 'INSERT INTO lines ("order", item, units) VALUES ($1, 0, $2)'
BOOKING = """INSERT INTO resched.bookings (instance, during, demand, owner)
             VALUES ('hall' || $1, $2, ('seats=' || $3)::resched.resources, 'owner' || $4)"""
ticket = each(key, days, amount)
booking = each(key, during, amount, owner)

# What is written between these passes no check, so the same is then written again, to be judged with it.
UNCHECKED = "SET LOCAL session_replication_role = replica", "SET LOCAL session_replication_role = origin"
DISABLED = "ALTER TABLE tickets DISABLE TRIGGER USER", "ALTER TABLE tickets ENABLE TRIGGER USER"


def twice(around, insert):
    return [around[0], insert, around[1], insert]


def replace_view_unchecked(counts_drafts):
    """The line that follows is for every day, so it is refused if the new view has any excess."""
    view = f"""CREATE OR REPLACE VIEW ordered AS
        SELECT item, days, units FROM lines JOIN orders ON orders.id = "order" WHERE is_firm OR {counts_drafts}"""
    terms = f"UPDATE terms SET counts_drafts = {counts_drafts}"
    statements = [UNCHECKED[0], view, terms, UNCHECKED[1], LINE.replace("$1", "8").replace("$2", "1")]
    return schema_change(f"replace view unchecked, drafts {counts_drafts}", 0.8, statements)


def newest(table):
    return f"(SELECT max(id) FROM {table})"


INSERTS = [
    Write("ticket", 100, TICKET, ticket),
    Write(
        "hold",
        1,
        "INSERT INTO tickets (show, days, seats, lapses) VALUES ($1, $2, $3, clock_timestamp() + $4)",
        each(key, days, amount, lifetime),
    ),
    Write("line", 40, LINE, each(order, amount)),
    Write("booking", 60, BOOKING, booking),
]

CLEARANCES = [
    Write("clear show", 0.6, "DELETE FROM tickets WHERE show = $1", each(key), read_committed_only=True),
    Write("clear lines", 0.5, "DELETE FROM lines", read_committed_only=True),
    Write("clear bookings", 0.5, "DELETE FROM resched.bookings", read_committed_only=True),
]

CHANGES = [
    Write("return ticket", 0.5, f"DELETE FROM tickets WHERE id = {newest('tickets')}"),
    Write(
        "change ticket",
        0.5,
        f"UPDATE tickets SET days = $1, seats = $2 WHERE id = {newest('tickets')}",
        each(days, amount),
    ),
    Write(
        "confirm",
        0.3,
        "UPDATE tickets SET lapses = NULL WHERE id = (SELECT max(id) FROM tickets WHERE lapses IS NOT NULL)",
    ),
    Write("set seats", 0.5, "UPDATE shows SET seats = $2 WHERE id = $1", each(key, limit)),
    Write("move order", 0.2, "UPDATE orders SET days = $2 WHERE id = $1", each(order, days)),
    Write("toggle order", 0.2, "UPDATE orders SET is_firm = NOT is_firm WHERE id = $1", each(between(0, 1))),
    Write("set stock", 0.3, "UPDATE stock SET units = $1", each(limit)),
    Write(
        "move booking",
        0.3,
        f"UPDATE resched.bookings SET during = $1 WHERE id = {newest('resched.bookings')}",
        each(during),
    ),
    Write(
        "set capacity",
        0.1,
        "UPDATE resched.capacities SET amount = ('seats=' || $2)::resched.resources WHERE instance = 'hall' || $1",
        each(key, limit),
    ),
    Write(
        "set quota",
        0.1,
        "UPDATE resched.quotas SET amount = ('seats=' || $1)::resched.resources WHERE id = 0",
        each(limit),
    ),
    Write("move owner", 0.1, "UPDATE resched.owners SET parent = nullif('club', parent) WHERE name = 'owner1'"),
    Write(
        "few tickets", 2, "INSERT INTO tickets (show, days, seats) SELECT $1, $2, $3 FROM generate_series(1, 4)", ticket
    ),
    Write(
        "many tickets",
        0.1,
        "INSERT INTO tickets (show, days, seats) SELECT $1, $2, 1 FROM generate_series(1, 40)",
        each(key, days),
    ),
    script("ticket as replica", 0.2, twice(UNCHECKED, TICKET), ticket),
    script("booking as replica", 0.1, twice(UNCHECKED, BOOKING), booking),
    script(
        "visit, in a zone",
        2,
        ["SET LOCAL timezone = $1", "INSERT INTO visits VALUES ($2)"],
        visit,
        key_errors=frozenset({"42P17"}),
    ),
    Write("clear visits", 0.3, "DELETE FROM visits"),
]

SCHEMA_CHANGES = [
    schema_change("ticket while disabled", 0.1, twice(DISABLED, TICKET), ticket),
    replace_view_unchecked("true"),
    replace_view_unchecked("false"),
]

# A clearance changes many rows, so any phase may deadlock.
SALE = Phase("sale", 5, INSERTS + CLEARANCES, checks_per_row=2)
EVERYTHING = replace(SALE, name="everything", share=4, writes=[*SALE.writes, *CHANGES], writes_per_transaction=3)

WORKLOAD = Workload(
    setup=Path(__file__).with_name("busy_sale.sql").read_text(),
    audit=Path(__file__).with_name("busy_audit.sql").read_text(),
    bookings="tickets",
    tables=["tickets", "lines", "resched.bookings"],
    phases=[SALE, EVERYTHING, with_schema_changes(EVERYTHING, SCHEMA_CHANGES)],
)
