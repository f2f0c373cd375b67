"""A short run of the model test, and proof that it can fail."""

from model.run import run
from model.steps import Record


def test_short_run(db):
    record = Record()
    run(db, record, 3000, first_seed=1, shrink=False)
    kinds = {kind for kind, _ in record.steps}
    assert {kind for kind in kinds if not record.steps[kind, "accepted"]} == {"report"}
    for check in ("fits against INSERT", "fits against reschedule", "why_not against book", "hint of book"):
        assert record.checks[check] >= 20, check
    for check in ("a move leaves past usage", "book is refused only as the model says", "a lowering can be forced"):
        assert record.checks[check] >= 5, check
    for check in ("a move", "a cut", "each cut is needed", "a member is given another instance"):
        assert record.checks[check] >= 10, check


def test_run_fails_without_the_guard(db):
    db.execute("ALTER TABLE resched.bookings DISABLE TRIGGER within_capacity")
    for table in ("quotas", "owners"):
        db.execute(f"ALTER TABLE resched.{table} DISABLE TRIGGER USER")
    record = Record(keep_going=True)
    run(db, record, 1000, first_seed=1)
    assert record.faults.keys() >= {"overbooked", "over quota", "fits against INSERT"}
    assert record.faults.keys() >= {"a lowering leaves no new excess", "a move leaves past usage"}


def test_run_fails_if_a_move_or_a_cut_changes_more(db):
    db.execute("""
        CREATE FUNCTION scribble() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            NEW.meta := '{"scribbled": true}';
            RETURN NEW;
        END $$;
        CREATE TRIGGER scribble BEFORE UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION scribble()
    """)
    record = Record(keep_going=True)
    run(db, record, 1000, first_seed=1)
    assert record.faults.keys() == {"a move changed more than the place", "a cut is not at the taker's start"}
