"""pgTAP is the suite for behaviour, so no public function may be missing from it."""

import re

from conftest import ROOT


def uncalled(db):
    files = [path for path in (ROOT / "test/pgtap").rglob("*") if path.suffix in (".sql", ".psql")]
    statements = re.sub(
        r"^\s*--.*", "", "\n".join(path.read_text(encoding="utf-8") for path in files), flags=re.MULTILINE
    )
    names = db.execute("SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'resched'::regnamespace").fetchall()
    return sorted(name for (name,) in names if not re.search(rf"\b{name}\(", statements))


def test_pgtap_calls_every_public_function(db):
    assert uncalled(db) == []


def test_a_new_function_is_missed(db):
    db.execute("CREATE FUNCTION resched.brand_new() RETURNS int RETURN 1")
    assert "brand_new" in uncalled(db)
