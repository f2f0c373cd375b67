"""The warning about a lost index, which only a client can hear."""

from booking import accepts, add_instance, hours, insert


def test_a_dropped_index_gives_a_warning_and_the_right_answer(db):
    add_instance(db, "kestrel", "cpu=64, gpu=8")
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_hint))
    insert(db, "kestrel", hours(1, 2), "cpu=64")
    db.execute("DROP INDEX resched.bookings_instance_during_idx")
    assert not accepts(db, "kestrel", hours(1, 2), "cpu=1")
    assert "resched.setup()" in warnings.pop()
    db.execute("SELECT resched.setup()")
    assert not accepts(db, "kestrel", hours(1, 2), "cpu=1")
    assert warnings == []
