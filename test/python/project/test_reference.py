"""docs/reference.md says what the catalog says."""

import os
import subprocess

from conftest import ROOT


def generate(database):
    command = [ROOT / "scripts/python", ROOT / "scripts/reference.py"]
    return subprocess.check_output(command, env={**os.environ, "PGDATABASE": database}, encoding="utf-8")


def test_the_page_is_current(database):
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert page.splitlines() == generate(database).splitlines(), 'docs/reference.md is stale; run "make reference"'


def test_it_follows_the_catalog(db, database):
    db.execute("ALTER TABLE resched.bookings ADD note text DEFAULT 'none'")
    db.execute("COMMENT ON COLUMN resched.bookings.note IS 'this | that'")
    db.execute("CREATE FUNCTION resched.shown(a int[] DEFAULT NULL) RETURNS int RETURN 1")
    db.execute("CREATE FUNCTION resched_internal.unlisted() RETURNS int RETURN 1")
    page = generate(database)
    assert r"| `note` | `text` | `'none'` | this \| that |" in page
    assert "`shown(a integer[] DEFAULT NULL)` returns `integer`" in page
    assert "unlisted" not in page
