"""Prints docs/reference.md from the extension's catalog.  "make reference" runs it against a throwaway cluster."""

import re
from collections.abc import Iterable, Sequence

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]

INTRODUCTION = """\
# Reference

This page lists every public object. All are in schema `resched`; `resched_internal` is not public. `make reference`
writes the page from the catalog's comments, which psql also shows. See also the [errors](guard.md#errors) and the
[limits](operating.md#limits)."""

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
    functions = connection.execute(FUNCTIONS).fetchall()
    [booked] = (result for name, _, result, *_ in functions if name == "book")
    previous = None
    for name, arguments, result, is_aggregate, comment in functions:
        if name != previous:
            yield f"### {name}"
        previous = name
        yield sentence(comment) + (" An aggregate." if is_aggregate else "")
        returns = "the columns of [`book`](#book)" if result == booked and name != "book" else f"`{shorten(result)}`"
        yield f"`{name}({shorten(arguments)})` returns {returns}"


def table_blocks(connection: Connection) -> Iterable[str]:
    for oid, name, comment in connection.execute(TABLES, ["r"]):
        yield f"### {name}"
        yield sentence(comment)
        yield table(["Column", "Type", "Default", "Meaning"], connection.execute(COLUMNS, [oid]))


def view_blocks(connection: Connection) -> Iterable[str]:
    """Columns that a view takes from bookings are only named."""
    [(bookings,)] = connection.execute("SELECT 'bookings'::regclass::oid")
    described = {(column, meaning) for column, _, _, meaning in connection.execute(COLUMNS, [bookings])}
    for oid, name, comment in connection.execute(TABLES, ["v"]):
        columns = [(column, kind, meaning) for column, kind, _, meaning in connection.execute(COLUMNS, [oid])]
        taken = [column for column, _, meaning in columns if (column, meaning) in described]
        yield f"### {name}"
        yield sentence(comment)
        if taken:
            yield f"It has `{', '.join(taken)}` from [`bookings`](#bookings), and:"
        yield table(["Column", "Type", "Meaning"], (row for row in columns if row[0] not in taken))


def render(connection: Connection) -> str:
    with connection.transaction():
        # Names then print without their schema.
        connection.execute("SET LOCAL search_path = resched")
        sections = {
            "Tables": list(table_blocks(connection)),
            "Views": list(view_blocks(connection)),
            "Functions": list(function_blocks(connection)),
            "Types": [table(["Type", "Meaning"], connection.execute(TYPES))],
            "Operators": [table(["Operator", "Result", "Meaning"], connection.execute(OPERATORS))],
            "Operator classes": [table(["Class", "Index", "Type", "Meaning"], connection.execute(OPERATOR_CLASSES))],
            "Settings": [table(["Setting", "Default", "Meaning"], connection.execute(SETTINGS))],
        }
    blocks = [INTRODUCTION, "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in sections)]
    for title, section in sections.items():
        blocks += [f"## {title}", *section]
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    with psycopg.connect() as connection, connection.transaction(force_rollback=True):
        connection.execute("CREATE EXTENSION IF NOT EXISTS resched CASCADE")
        connection.execute("SELECT resched.setup()")
        print(render(connection), end="")


if __name__ == "__main__":
    main()
