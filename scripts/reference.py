"""Prints docs/reference.md from the extension's catalog.  "make reference" runs it against a throwaway cluster."""

import re
from collections.abc import Iterable, Sequence

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]

INTRODUCTION = """\
# Reference

Everything here is in schema `resched`; `resched_internal` is not public. `make reference` writes this page from the
catalog's comments, which psql also shows. See also [Errors and limits](errors.md)."""

FUNCTIONS = """
SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid), prokind = 'a',
       obj_description(oid, 'pg_proc')
FROM pg_proc
WHERE pronamespace = 'resched'::regnamespace
ORDER BY proname, pg_get_function_arguments(oid) COLLATE "C"
"""

OPERATORS = """
SELECT concat_ws(' ', nullif(oprleft, 0)::regtype, oprname, oprright::regtype), oprresult::regtype::text,
       obj_description(oid, 'pg_operator')
FROM pg_operator
WHERE oprnamespace = 'resched'::regnamespace
ORDER BY oprname, oprleft::regtype::text COLLATE "C", oprright::regtype::text COLLATE "C"
"""

# Arrays and the row types of tables are left out.
TYPES = """
SELECT typname, obj_description(t.oid, 'pg_type')
FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
WHERE typnamespace = 'resched'::regnamespace AND typcategory <> 'A' AND coalesce(relkind, 'c') = 'c'
ORDER BY typname
"""

OPERATOR_CLASSES = """
SELECT opcname, amname, opcintype::regtype::text, obj_description(c.oid, 'pg_opclass')
FROM pg_opclass c JOIN pg_am m ON m.oid = opcmethod
WHERE opcnamespace = 'resched'::regnamespace
ORDER BY opcname, amname
"""

TABLES = """
SELECT oid, relname, obj_description(oid, 'pg_class')
FROM pg_class
WHERE relnamespace = 'resched'::regnamespace AND relkind = %s
ORDER BY relname
"""

COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END,
       CASE WHEN attidentity <> '' THEN 'identity' ELSE pg_get_expr(adbin, adrelid) END,
       col_description(attrelid, attnum)
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""

SETTINGS = """
SELECT name, concat(boot_val, unit), short_desc FROM pg_settings WHERE starts_with(name, 'resched.') ORDER BY name
"""


def shorten(declaration: str) -> str:
    """A declaration as a person would write it, without the casts that the server puts on constants."""
    declaration = declaration.replace("timestamp with time zone", "timestamptz")
    declaration = re.sub(r"'(-\d+)'::integer", r"\1", declaration)
    return re.sub(r"(NULL|')::\w+(\[\])?", r"\1", declaration)


def sentence(comment: str | None) -> str:
    if not comment:
        return ""
    return comment[0].upper() + comment[1:] + ("" if comment.endswith((".", "?")) else ".")


def table(headings: Sequence[str], rows: Iterable[TupleRow]) -> str:
    """A Markdown table in which the last column is prose and the others are code."""

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    body = (line([*(f"`{shorten(cell)}`" if cell else "" for cell in code), prose or ""]) for *code, prose in rows)
    return "\n".join([line(headings), "|---" * len(headings) + "|", *body])


def function_blocks(connection: Connection) -> Iterable[str]:
    previous = None
    for name, arguments, result, is_aggregate, comment in connection.execute(FUNCTIONS):
        if name != previous:
            yield f"### {name}"
        previous = name
        yield sentence(comment) + (" An aggregate." if is_aggregate else "")
        yield f"`{name}({shorten(arguments)})` returns `{shorten(result)}`"


def table_blocks(connection: Connection, kind: str) -> Iterable[str]:
    for oid, name, comment in connection.execute(TABLES, [kind]):
        yield f"### {name}"
        yield sentence(comment)
        yield table(["Column", "Type", "Default", "Meaning"], connection.execute(COLUMNS, [oid]))


def render(connection: Connection) -> str:
    with connection.transaction():
        # Names then print without their schema.
        connection.execute("SET LOCAL search_path = resched")
        blocks = [
            INTRODUCTION,
            "## Tables",
            *table_blocks(connection, "r"),
            "## Views",
            *table_blocks(connection, "v"),
            "## Functions",
            *function_blocks(connection),
            "## Types",
            table(["Type", "Meaning"], connection.execute(TYPES)),
            "## Operators",
            table(["Operator", "Result", "Meaning"], connection.execute(OPERATORS)),
            "## Operator classes",
            table(["Class", "Index", "Type", "Meaning"], connection.execute(OPERATOR_CLASSES)),
            "## Settings",
            table(["Setting", "Default", "Meaning"], connection.execute(SETTINGS)),
        ]
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    with psycopg.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("CREATE EXTENSION IF NOT EXISTS resched CASCADE")
        connection.execute("SELECT resched.setup()")
        print(render(connection), end="")


if __name__ == "__main__":
    main()
