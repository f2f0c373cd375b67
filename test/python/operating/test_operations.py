"""The manual's recipes for a running server."""

from booking import at, hours, insert, one, rows
from conftest import ROOT
from doc_examples import check_page, read_statements, section
from racing import DONE, WAITS, booking

PAGE = ROOT / "docs/operating.md"


def test_the_query_shows_who_waits_for_whom(race, db):
    [query] = read_statements(section(PAGE, "Who waits for whom"))
    first, second = race.clients(2)
    assert first.step(f"BEGIN; {booking(8)}") == DONE
    assert rows(db, query.sql) == []
    assert second.step(booking(1)) == WAITS
    assert [(row[0], row[3], row[4]) for row in rows(db, query.sql)] == [(second.pid, first.pid, "idle in transaction")]


def test_archiving_moves_what_has_ended_and_nothing_else(db):
    db.execute("SELECT resched.add_instance('kestrel', 'cpu=4')")
    old = insert(db, "kestrel", "[2001-01-01,2001-01-02)", "cpu=1")
    kept = [
        insert(db, "kestrel", during, "cpu=1") for during in ("[2001-01-01,)", f"[2001-01-01,{at(1)})", hours(1, 2))
    ]
    assert check_page(read_statements(section(PAGE, "Archiving old bookings")), db.info.dbname) == []
    assert rows(db, "SELECT id FROM old_bookings") == [(old,)]
    assert one(db, "SELECT array_agg(id ORDER BY id) FROM resched.bookings") == kept
