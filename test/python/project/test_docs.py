"""The examples in the README and the manual do what they show, and every SQL object is described."""

import json
import os
import re
import subprocess

import pytest
from psycopg import sql

from booking import rows
from conftest import ROOT
from doc_examples import check_page, read_statements

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
PAGES_WITH_SQL = [page for page in PAGES if "```sql" in page.read_text(encoding="utf-8").lower()]

# Types and sequences that PostgreSQL makes as parts of another object need no comment of their own.
UNDESCRIBED = """
WITH schemas AS (SELECT oid FROM pg_namespace WHERE nspname IN ('resched', 'resched_internal')),
objects AS (
    SELECT classid, objid, 0 AS objsubid
    FROM pg_depend d
    WHERE (refclassid = 'pg_namespace'::regclass AND refobjid IN (TABLE schemas)
           OR refclassid = 'pg_extension'::regclass AND deptype = 'e'
              AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'resched'))
      AND NOT EXISTS (SELECT FROM pg_depend part
                      WHERE (part.classid, part.objid, part.deptype) = (d.classid, d.objid, 'i'))
    UNION
    SELECT 'pg_namespace'::regclass, oid, 0 FROM schemas
    UNION
    SELECT 'pg_class'::regclass, attrelid, attnum
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relnamespace IN (TABLE schemas) AND relkind IN ('r', 'p', 'v') AND attnum > 0 AND NOT attisdropped
)
SELECT pg_describe_object(classid, objid, objsubid)
FROM objects o
WHERE NOT EXISTS (SELECT FROM pg_description d WHERE (d.classoid, d.objoid, d.objsubid) = (classid, objid, o.objsubid))
ORDER BY 1
"""


@pytest.fixture
def drop_new_roles(admin):
    """Roles belong to the cluster, so those that a page creates would outlive its database."""
    before = set(admin.execute("SELECT rolname FROM pg_roles"))
    yield
    for (role,) in set(admin.execute("SELECT rolname FROM pg_roles")) - before:
        admin.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(role)))


@pytest.mark.parametrize("page", PAGES_WITH_SQL, ids=lambda page: page.name)
def test_examples(drop_new_roles, database, page, request):
    # test_shards.py has the servers for what is said to a router.
    statements = [each for each in read_statements(page.read_text(encoding="utf-8")) if " fleet." not in each.sql]
    assert statements
    if not any(re.search(r"^\s*CREATE EXTENSION.*\bresched\b", each.sql, re.I | re.M) for each in statements):
        request.getfixturevalue("db")
    if reports := check_page(statements, database):
        pytest.fail("\n".join(f"{page.relative_to(ROOT)}, {report}" for report in reports), pytrace=False)


@pytest.mark.parametrize(
    ("example", "passes"),
    [
        ("SELECT 1 AS a, 'x;' AS b;\n--  a | b\n-- ---+----\n--  1 |   x;\n-- (1 row)", True),
        ("SELECT 1 AS a, 2 AS b;\n-- 1 | 2", True),
        ("SELECT 1 AS a, 2 AS b;\n-- 1 | 3", False),
        ("SELECT 1 AS a;\n-- b\n-- ---\n-- 1", False),
        ("SELECT 12;\n-- 1", False),
        ("SELECT generate_series(1, 3);\n-- 1\n-- 2", False),
        ("SELECT generate_series(1, 3);\n-- 1\n-- ...", True),
        ("SELECT 1 WHERE false;\n-- (0 rows)", True),
        ("SELECT 1;\n-- (0 rows)", False),
        ("SELECT 1;\n\n-- Prose, after a blank line.\nSELECT 2; -- It's prose here too.", True),
        ("SELECT 1 / 0;", False),
        ("SELECT 1 / 0;\n-- ERROR: division\n--   by zero", True),
        ("SELECT 1 / 0;\n-- ERROR:  another", False),
        ("SELECT 1;\n-- ERROR:  division by zero", False),
        ("DO $$ BEGIN\nRAISE 'no' USING HINT = 'Go.';\nEND $$;\n-- ERROR:  no\n-- HINT:   Go.", True),
        ("DO $$ BEGIN\nRAISE 'no' USING HINT = 'Go.';\nEND $$;\n-- ERROR:  no\n-- HINT:   Stop.", False),
        ("SELECT 5 AS n \\gset\nSELECT :n;\n-- 5", True),
        ("\\nonsense", False),
    ],
)
def test_the_checker_tells_right_from_wrong(example, passes):
    statements = read_statements(f"```text\nSELECT wrong;\n```\n\n```sql\n{example}\n```\n")
    reports = check_page(statements, "postgres")
    assert statements and (not reports) == passes, reports


def test_the_readme_opens_with_a_tested_recipe():
    """The README has no room for the statement's tables."""
    readme, recipes = (
        " ".join((ROOT / name).read_text(encoding="utf-8").split()) for name in ("README.md", "docs/constraint.md")
    )
    assert re.search(r"SELECT resched\.add_constraint.*?;", readme)[0] in recipes


def test_the_recipes_for_imports(db, database, tmp_path):
    page = (ROOT / "docs/import.md").read_text(encoding="utf-8")
    fleets, sheet, bookings = re.findall(r"```(?:psql|csv)\n(.*?)```", page, re.S)
    node = {"metadata": {"name": "it's"}, "status": {"allocatable": {"cpu": "8", "memory": "16Gi"}}}
    for tool, output in {
        "kubectl": json.dumps({"kind": "List", "items": [node]}, indent=2),
        "scontrol": "NodeName=kes[01-02] CPUs=16 RealMemory=65536 Gres=gpu:2",
    }.items():
        (tmp_path / tool).write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
        (tmp_path / tool).chmod(0o755)
    (tmp_path / "bookings.csv").write_text(sheet, encoding="utf-8-sig", newline="\r\n")

    psql = ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", database]
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(psql, input=fleets + bookings, cwd=tmp_path, env=environment, text=True, check=True)

    assert rows(db, "SELECT name FROM resched.instances ORDER BY 1") == [("it's",), ("kes01",), ("kes02",)]
    booked = "SELECT owner, timezone('UTC', lower(during))::text, demand::text FROM resched.bookings ORDER BY id"
    assert rows(db, booked) == [
        ("vision", "2130-03-04 08:00:00", "cpu=16, gpu=2"),
        ("speech", "2130-03-05 08:00:00", "ram=64Gi"),
    ]


def test_the_picture_in_the_readme_is_current(database):
    drawn = subprocess.check_output(["psql", "-XAtq", "-d", database, "-f", ROOT / "docs/chart.sql"], text=True)
    assert drawn == (ROOT / "docs/chart.svg").read_text()


def test_every_object_has_a_comment(db):
    missing = [name for (name,) in db.execute(UNDESCRIBED)]
    assert not missing, "no COMMENT on:\n" + "\n".join(missing)


def test_a_missing_comment_is_noticed(conn):
    conn.execute("CREATE TABLE resched.bare (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)")
    conn.execute("CREATE FUNCTION resched_internal.bare() RETURNS int RETURN 1")
    assert [name for (name,) in conn.execute(UNDESCRIBED) if "bare" in name] == [
        "column id of table resched.bare",
        "function resched_internal.bare()",
        "table resched.bare",
    ]
