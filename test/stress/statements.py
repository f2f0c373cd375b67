"""Draws and kinds of write that the workloads share."""

from dataclasses import replace

from .workload import Write

DEFER = "SET CONSTRAINTS ALL DEFERRED"
CHECK_NOW = "SET CONSTRAINTS ALL IMMEDIATE"

# While REINDEX CONCURRENTLY keeps two copies of a unique index, PostgreSQL arbitrates ON CONFLICT with only one.
MISSED_ARBITER = frozenset({"23505"})


def each(*draws):
    return lambda random: [draw(random) for draw in draws]


def between(low, high):
    return lambda random: random.randint(low, high)


def lifetime(random):
    """Of a hold: about as long as a transaction, or as a row."""
    return f"{random.choice((2, 10, 50, 250))} ms"


def script(name, weight, statements, draw=lambda _: (), **options):
    return Write(name, weight, ";\n".join(statements), draw, is_script=True, **options)


def schema_change(name, weight, statements, draw=lambda _: (), **options):
    """PostgreSQL alters no table that has checks pending."""
    return script(name, weight, [CHECK_NOW, *statements], draw, **options)


def in_failing_cursor(name, weight, statement, draw):
    """The write stands, though the cursor gives up its locks.  It is refused with 55000 if its check is deferred."""
    block = f"""DO $do$ DECLARE
            steps CURSOR FOR SELECT run(s) FROM unnest(ARRAY[$${statement}$$, 'SELECT 1 / 0']) s;
        BEGIN
            OPEN steps;
            MOVE steps;
            BEGIN MOVE steps; EXCEPTION WHEN division_by_zero THEN END;
            CLOSE steps;
        END $do$"""
    return script(f"{name}, cursor fails", weight, [block], draw, loses_locks=True)


def with_schema_changes(phase, changes):
    """They have a phase to themselves, since they can deadlock with any write, and hold everybody up."""
    return replace(phase, name="schema changes", share=1, writes=[*phase.writes, *changes])


def retypings(name, table, column, using, draw):
    """An integer column is widened and narrowed again, and some of its values change on the way."""
    alter = f"ALTER TABLE {table} ALTER {column} TYPE"
    return [
        schema_change(f"retype {name} to {type_name}", 0.1, [f"{alter} {type_name} USING {using}"], each(draw))
        for type_name in ("bigint", "integer")
    ]


def rename_to_free_name(table, names):
    free = f"SELECT unnest(ARRAY{names}) EXCEPT SELECT name FROM {table} LIMIT 1"
    return f"UPDATE {table} SET name = ({free}) WHERE number = $1"


def name_swaps(table, rows):
    """Two rows swap names by way of a third.  Each keeps its old name in the column "former"."""
    first, *others = (
        f"UPDATE {table} SET name = 'spare', former = name WHERE number = $1",
        f"UPDATE {table} SET name = (SELECT former FROM {table} WHERE number = $1), former = name WHERE number = $2",
        f"UPDATE {table} SET name = (SELECT former FROM {table} WHERE number = $2) WHERE number = $1",
    )

    def pair(random):
        return random.sample(range(rows), 2)

    return [
        script("swap names", 0.05, [DEFER, first, *others], pair),
        script("swap names, check midway", 0.05, [DEFER, first, CHECK_NOW, DEFER, *others], pair),
    ]


def inheritance_attempts(table):
    adoption = [f"CREATE TABLE child (LIKE {table} INCLUDING ALL)", f"ALTER TABLE child INHERIT {table}"]
    return [
        schema_change("create child", 0.05, [f"CREATE TABLE child () INHERITS ({table})"], fails_with="0A000"),
        schema_change("adopt child", 0.05, adoption, fails_with="0A000"),
    ]
