"""A short run of the model test, and proof that it can fail."""

from model.run import run
from model.steps import Record

# How often a short run must make each of these checks.
LEAST_CHECKS = {
    **dict.fromkeys(["fits against INSERT", "fits against reschedule", "why_not against book", "hint of book"], 20),
    **dict.fromkeys(["a move leaves past usage", "book is refused only as the model says"], 5),
    **dict.fromkeys(["a move", "a cut", "each cut is needed", "a member is given another instance"], 5),
    "a lowering can be forced": 5,
}


def lacking(record):
    # A report changes nothing, and relocate seldom finds a booking that can move.
    never_accepted = {kind for kind, _ in record.steps if not record.steps[kind, "accepted"]} - {"report", "relocate"}
    return never_accepted | {check for check, least in LEAST_CHECKS.items() if record.checks[check] < least}


def faults_until(db, expected):
    record = Record(keep_going=True)
    run(db, record, 3000, first_seed=1, sequences=6, until=lambda record: record.faults.keys() >= expected)
    return record.faults.keys()


def test_short_run(db):
    record = Record()
    run(db, record, 12000, first_seed=1, shrink=False, until=lambda record: not lacking(record))
    assert not lacking(record)


def test_run_fails_without_the_guard(db):
    db.execute("ALTER TABLE resched.bookings DISABLE TRIGGER within_capacity")
    for table in ("quotas", "owners"):
        db.execute(f"ALTER TABLE resched.{table} DISABLE TRIGGER USER")
    expected = {"overbooked", "over quota", "fits against INSERT"}
    expected |= {"a lowering leaves no new excess", "a move leaves past usage"}
    assert faults_until(db, expected) >= expected


def test_run_fails_if_a_move_or_a_cut_changes_more(db):
    db.execute("""
        CREATE FUNCTION scribble() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            NEW.meta := '{"scribbled": true}';
            RETURN NEW;
        END $$;
        CREATE TRIGGER scribble BEFORE UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION scribble()
    """)
    expected = {"a move changed more than the place", "a cut is not at the taker's start"}
    assert faults_until(db, expected) == expected
