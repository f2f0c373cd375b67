"""The storm's workloads for views: a shop lends gear by the line, in kits and on hold, from the items in its depots.

Two more constraints share the tables: an ordinary one on the loans' vans, and one with no key or window on the holds.
Every day is in the future, so any excess at all is a fault.
"""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from .statements import (
    DEFER,
    MISSED_ARBITER,
    between,
    each,
    inheritance_attempts,
    lifetime,
    name_swaps,
    rename_to_free_name,
    retypings,
    schema_change,
    script,
    with_schema_changes,
)
from .workload import Phase, Workload, Write

KINDS = 3
# One more than there are kinds of gear, so that a name passes from one to another.
NAMES = [f"gear{number}" for number in range(KINDS + 1)]
DAYS = 8
FIRST_DAY = date(2100, 1, 1)

gear = between(0, KINDS - 1)
loan = between(0, 7)
kit = between(0, 2)
depot = between(0, 3)
tag = between(0, 31)
# There is about one item, and one part of a kit, for each of these tags.
item_tag = between(0, 11)
part_tag = between(0, 5)
quantity = between(1, 3)
units = between(0, 4)


def lent(spare_for_tag="-1", counts_holds=True):
    holds = "UNION ALL SELECT gear, starts, ends, quantity, lapses FROM holds" if counts_holds else ""
    return f"""CREATE OR REPLACE VIEW lent AS
        SELECT gear, starts, ends, quantity + (tag % 8 = {spare_for_tag})::integer AS quantity,
               NULL::timestamptz AS lapses
        FROM lines JOIN firm_loans ON firm_loans.id = loan
        UNION ALL
        SELECT gear, starts, ends, quantity, NULL
        FROM loan_kits JOIN kit_parts USING (kit) JOIN firm_loans ON firm_loans.id = loan
        {holds};
        UPDATE terms SET spare_for_tag = {spare_for_tag}, counts_holds = {counts_holds}"""


def stock(unusable_tag="-1"):
    return f"""CREATE OR REPLACE VIEW stock AS
        SELECT gear, units, arrives, leaves FROM items JOIN depots ON depots.id = depot
        WHERE is_open AND tag <> {unusable_tag};
        UPDATE terms SET unusable_tag = {unusable_tag}"""


def firm_loans(source="loans", condition="stage <> 'draft'"):
    return f"CREATE OR REPLACE VIEW firm_loans AS SELECT id, starts, ends FROM {source} WHERE {condition}"


SUPPLY = "supply => 'stock', supply_amount => 'units', supply_during => 'arrives, leaves'"


def enough_gear(timing, limit=SUPPLY):
    return f"""SELECT resched.add_constraint('lent', 'gear', 'starts, ends', 'quantity', expires => 'lapses', {limit},
                   name => 'enough_gear', timing => '{timing}')"""


def few_holds(timing, limit="capacity => 4"):
    return f"""SELECT resched.add_constraint('holds', {limit}, expires => 'lapses',
                   name => 'few_holds', timing => '{timing}')"""


def setup(timing):
    return f"""{Path(__file__).with_name("views_shop.sql").read_text()}
        {firm_loans()}; {lent()}; {stock()}; {enough_gear(timing)};
        SELECT resched.add_constraint('loans', 'van', 'starts, ends', capacity => 1, predicate => $$stage <> 'draft'$$,
                                      name => 'enough_vans', timing => '{timing}');
        {few_holds(timing)}"""


def days(random):
    start = FIRST_DAY + timedelta(random.randrange(DAYS))
    return start, start + timedelta(random.randint(1, 3))


def presence(random):
    """Of an item: most are there throughout."""
    start, end = days(random)
    return random.choice(((FIRST_DAY, None), (FIRST_DAY, None), (start, None), (FIRST_DAY, end)))


def van(random):
    return random.choice((None, None, 0, 1))


line = each(loan, gear, quantity, tag)


def dated_loan(random):
    return loan(random), *days(random)


def hold(random):
    return gear(random), *days(random), quantity(random), tag(random), lifetime(random)


def item(random):
    return item_tag(random), gear(random), depot(random), units(random), *presence(random)


def new_name(random):
    return random.choice(NAMES)


def copy_lines(random):
    """Up to a number that is checked as a batch."""
    start = f"{loan(random)}\t{new_name(random)}"
    return [f"{start}\t{random.randint(0, 1)}\t{tag(random)}" for _ in range(random.randint(1, 8))]


def named(parameter):
    return f"(SELECT name FROM gear WHERE number = ${parameter})"


def tagged(table, parameter=1):
    return f"(SELECT id FROM {table} WHERE tag >= ${parameter} ORDER BY tag LIMIT 1)"


def update(table, assignments):
    return f"UPDATE {table} SET {assignments} WHERE id = {tagged(table)}"


def delete(table):
    return f"DELETE FROM {table} WHERE id = {tagged(table)}"


def update_loan(assignments):
    return f"UPDATE loans SET {assignments} WHERE id = $1"


INTO_LINES = "INSERT INTO lines (loan, gear, quantity, tag)"
INSERT_LINE = f"{INTO_LINES} SELECT id, {named(2)}, $3, $4 FROM loans WHERE id = $1"
INSERT_KIT = "INSERT INTO loan_kits (loan, kit, tag) SELECT $1::integer, $2, $3"
INSERT_LOAN = "INSERT INTO loans (id, starts, ends) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
INTO_ITEMS = "INSERT INTO items (tag, gear, depot, units, arrives, leaves)"
SET_UNITS = update("items", "units = $2")
RENAME = rename_to_free_name("gear", NAMES)

INSERTS = [
    # Mostly for loans that count, since nothing holds back what piles up on the others.
    Write("insert line", 22, f"{INSERT_LINE} AND stage = 'firm'", line),
    Write("insert line, any stage", 2, INSERT_LINE, line),
    Write("insert kit", 4, f"{INSERT_KIT} FROM loans WHERE id = $1 AND stage = 'firm'", each(loan, kit, tag)),
    Write("insert kit, any loan", 1, INSERT_KIT, each(loan, kit, tag)),
    Write(
        "insert hold",
        6,
        f"""INSERT INTO holds (gear, starts, ends, quantity, tag, lapses)
            VALUES ({named(1)}, $2, $3, $4, $5, clock_timestamp() + $6)""",
        hold,
    ),
]

DELETES = [
    Write("delete line", 9, delete("lines"), each(tag)),
    Write("delete kit", 3.5, delete("loan_kits"), each(tag)),
    Write("delete hold", 5, delete("holds"), each(tag)),
]

# Each changes at most one row of one table, which may be part of many rows of a view.
SINGLE_WRITES = [
    *INSERTS,
    *DELETES,
    Write("update quantity", 4, update("lines", "quantity = $2"), each(tag, quantity)),
    Write("update gear", 3, update("lines", f"gear = {named(2)}"), each(tag, gear)),
    Write("move line", 3, update("lines", "loan = (SELECT id FROM loans WHERE id = $2)"), each(tag, loan)),
    Write(
        "merge line",
        2,
        f"""MERGE INTO lines USING (SELECT id, (SELECT min(id) FROM lines WHERE tag = $4) FROM loans WHERE id = $1)
                s (loan, id) ON lines.id = s.id
            WHEN MATCHED THEN UPDATE SET quantity = $3
            WHEN NOT MATCHED THEN INSERT (loan, gear, quantity, tag) VALUES (s.loan, {named(2)}, $3, $4)""",
        line,
        since_version=150000,
    ),
    Write("insert loan", 2, INSERT_LOAN, dated_loan, key_errors=MISSED_ARBITER),
    Write("move loan", 8, update_loan("starts = $2, ends = $3"), dated_loan),
    Write("draft loan", 0.5, update_loan("stage = 'draft'"), each(loan)),
    Write("confirm loan", 3, update_loan("stage = 'firm'"), each(loan)),
    Write("update van", 3, update_loan("van = $2"), each(loan, van)),
    Write("update note", 2, update_loan("note = $2"), each(loan, tag)),
    Write("update kit", 2, update("loan_kits", "kit = $2, loan = $3"), each(tag, kit, loan)),
    Write(
        "insert part",
        2,
        f"""INSERT INTO kit_parts (tag, kit, gear, quantity)
            SELECT $1, $2, {named(3)}, 1 WHERE NOT EXISTS (SELECT FROM kit_parts WHERE tag = $1)""",
        each(part_tag, kit, gear),
    ),
    Write(
        "update part", 3, update("kit_parts", f"gear = {named(2)}, quantity = $3"), each(part_tag, gear, between(1, 2))
    ),
    Write("delete part", 0.5, delete("kit_parts"), each(part_tag)),
    Write("prolong hold", 2, update("holds", "lapses = clock_timestamp() + $2"), each(tag, lifetime)),
    Write("confirm hold", 2, update("holds", "lapses = NULL"), each(tag)),
    Write(
        "insert item",
        4,
        f"""{INTO_ITEMS} SELECT $1, {named(2)}, id, $4, $5, $6 FROM depots
            WHERE id = $3 AND NOT EXISTS (SELECT FROM items WHERE tag = $1)""",
        item,
    ),
    Write("set units", 6, SET_UNITS, each(item_tag, units)),
    # Only ever for a few days, or lines would pile up until no limit could be set again.
    Write(
        "lift limit",
        0.5,
        update("items", "units = NULL, arrives = $2, leaves = $3"),
        lambda random: (item_tag(random), *days(random)),
    ),
    Write(
        "date item",
        3,
        update("items", "arrives = $2, leaves = $3") + " AND units IS NOT NULL",
        lambda random: (item_tag(random), *presence(random)),
    ),
    Write("relabel item", 2, update("items", f"gear = {named(2)}"), each(item_tag, gear)),
    Write("move item", 2, update("items", "depot = (SELECT id FROM depots WHERE id = $2)"), each(item_tag, depot)),
    Write("delete item", 2, delete("items"), each(item_tag)),
    Write("close depot", 1.5, "UPDATE depots SET is_open = false WHERE id = $1", each(depot)),
    Write(
        "open depot",
        2,
        "INSERT INTO depots VALUES ($1, true) ON CONFLICT (id) DO UPDATE SET is_open = true",
        each(depot),
        key_errors=MISSED_ARBITER,
    ),
]

COMPOUND_WRITES = [
    Write("copy", 3, "COPY lines (loan, gear, quantity, tag) FROM STDIN", copy_lines),
    Write("insert lines", 1, f"{INTO_LINES} SELECT id, {named(1)}, 1, $2 FROM loans", each(gear, tag)),
    Write("update lines", 1, f"UPDATE lines SET quantity = $2 WHERE gear = {named(1)}", each(gear, quantity)),
    Write("delete lines", 2, "DELETE FROM lines WHERE tag % 8 = $1", each(between(0, 7))),
    Write(
        "swap dates",
        2,
        """UPDATE loans a SET starts = b.starts, ends = b.ends FROM loans b
           WHERE (a.id, b.id) IN (($1::integer, $2::integer), ($2, $1))""",
        each(loan, loan),
    ),
    Write("shorten loans", 0.3, "UPDATE loans SET ends = starts + $1::integer", each(between(1, 2))),
    Write("update items", 0.5, f"UPDATE items SET units = $2 WHERE gear = {named(1)}", each(gear, quantity)),
    Write("delete loan, cascade", 0.5, "DELETE FROM loans WHERE id = $1", each(loan)),
    Write(
        "renumber loan, cascade",
        1,
        update_loan("id = (SELECT generate_series(0, 8) EXCEPT SELECT id FROM loans ORDER BY 1 LIMIT 1)")
        + " AND (SELECT count(*) FROM loans) < 9",
        each(between(0, 8)),
    ),
    Write("delete depot, cascade", 0.5, "DELETE FROM depots WHERE id = $1", each(depot)),
    Write(
        "cte loan and line",
        2,
        f"WITH moved AS (UPDATE loans SET starts = $5, ends = $6 WHERE id = $1) {INSERT_LINE}",
        lambda random: (*line(random), *days(random)),
    ),
    Write(
        "cte units and line",
        2,
        f"WITH changed AS (UPDATE items SET units = $6 WHERE id = {tagged('items', 5)}) {INSERT_LINE}",
        each(loan, gear, quantity, tag, item_tag, units),
    ),
    Write(
        "cte hold to line",
        2,
        f"""WITH paid AS ({delete("holds")} RETURNING *)
            {INTO_LINES} SELECT loans.id, gear, quantity, tag FROM paid, loans WHERE loans.id = $2""",
        each(tag, loan),
    ),
    script(
        "replace item, deferred",
        1,
        [DEFER, "DELETE FROM items WHERE tag = $1", f"{INTO_ITEMS} VALUES ($1, {named(2)}, $3, $4, $5, $6)"],
        item,
    ),
    Write("rename", 0.5, "UPDATE gear SET name = $2 WHERE number = $1", each(gear, new_name)),
    script("insert, deferred rename", 0.5, [DEFER, INSERT_LINE, RENAME.replace("$1", "$2")], line),
    script("lower, deferred rename", 0.3, [DEFER, SET_UNITS, RENAME.replace("$1", "$3")], each(item_tag, units, gear)),
    *name_swaps("gear", KINDS),
    Write("truncate loans", 0.01, "TRUNCATE loans CASCADE", alone=True),
    Write("truncate kits", 0.02, "TRUNCATE loan_kits", alone=True),
    Write("truncate items", 0.05, "TRUNCATE items", alone=True),
    Write("truncate all", 0.01, "TRUNCATE depots, items, lines, loan_kits, holds", alone=True),
]


# The view that a call names can be dropped and made anew while the call waits for its lock.
VIEW_IS_GONE = frozenset({"42P01"})


def schema_changes(timing):
    def unguarded(name, table, write, draw):
        disable = f"ALTER TABLE {table} DISABLE TRIGGER enough_gear"
        statements = [disable, write, enough_gear(timing)]
        return schema_change(f"disable, {name}, add again", 0.2, statements, draw, key_errors=VIEW_IS_GONE)

    return [
        schema_change("replace view", 0.5, [lent("$1")], each(between(0, 15))),
        schema_change("replace view, no holds", 0.15, [lent(counts_holds=False)]),
        schema_change("replace inner view", 0.1, [firm_loans()]),
        # Each new row is then also read under its writer's settings, and must never be found to differ.
        schema_change("replace inner view, with a function", 0.5, [firm_loans(condition="is_firm(stage)")]),
        schema_change("replace supply", 0.4, [stock("$1")], each(between(0, 23))),
        schema_change("replace by outer join", 0.05, [firm_loans("loans LEFT JOIN terms ON true")], fails_with="0A000"),
        schema_change("drop supply", 0.05, ["DROP VIEW stock"], fails_with="2BP01"),
        schema_change("drop column", 0.05, ["ALTER TABLE lines DROP quantity"], fails_with="2BP01"),
        schema_change("rewrite", 0.1, ["CLUSTER lines USING lines_pkey"]),
        unguarded("insert", "lines", INSERT_LINE, line),
        unguarded("lower", "items", SET_UNITS, each(item_tag, units)),
        # Never above what the audit allows.
        schema_change(
            "replace constraint", 0.2, [few_holds(timing, "capacity => $1, replace => true")], each(between(3, 4))
        ),
        schema_change(
            "loosen, insert, tighten",
            0.2,
            [
                enough_gear(timing, "capacity => 99, replace => true"),
                INSERT_LINE,
                enough_gear(timing, f"{SUPPLY}, replace => true"),
            ],
            line,
            key_errors=VIEW_IS_GONE,
        ),
        *retypings("van", "loans", "van", "CASE id WHEN $1 THEN 0 ELSE van END", loan),
        # PostgreSQL retypes no column that a view uses.
        schema_change(
            "retype beneath the view",
            0.1,
            [
                "SELECT resched.drop_constraint('lent')",
                "DROP VIEW lent",
                "ALTER TABLE lines ALTER quantity TYPE integer USING quantity + (tag = $1)::integer",
                lent(),
                enough_gear(timing),
            ],
            each(tag),
            key_errors=VIEW_IS_GONE,
        ),
        *inheritance_attempts("lines"),
    ]


EVERYTHING = Phase(
    "everything", 3, SINGLE_WRITES + COMPOUND_WRITES, writes_per_transaction=4, key_errors=frozenset({"23503", "23505"})
)


def phases(timing):
    deletes = [replace(write, weight=write.weight * 3, read_committed_only=True) for write in DELETES]
    return [
        Phase("inserts", 1, INSERTS + deletes, reads_rows=False),
        Phase("single writes", 5, SINGLE_WRITES),
        EVERYTHING,
        with_schema_changes(EVERYTHING, schema_changes(timing)),
    ]


PLAIN = Workload(
    setup=setup("immediate"),
    audit=Path(__file__).with_name("views_audit.sql").read_text(),
    bookings="lines",
    tables=["lines", "loans", "items", "loan_kits", "kit_parts", "holds", "depots"],
    phases=phases("immediate"),
)

# Each deferrable constraint is a check of its own.
DEFERRABLE = replace(
    PLAIN, setup=setup("deferrable"), phases=[replace(phase, checks_per_row=2) for phase in phases("deferrable")]
)

WORKLOADS = {"views": PLAIN, "views-deferrable": DEFERRABLE}
