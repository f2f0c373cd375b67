"""Quotas over a tree of owners, where it matters which transaction wrote what."""

import pytest

from booking import refused
from racing import CHOSEN, DONE, LEVELS, PUBLISHED, REFUSED, WAITS, booking

TREE = "INSERT INTO resched.owners VALUES ('ann', 'vision'), ('cy', 'speech'), ('vision', 'cs'), ('speech', 'cs')"
BUDGET = "INSERT INTO resched.quotas (owner, hours, period) VALUES ('cs', 'seats=10', 'month')"
ENDINGS = [("COMMIT", REFUSED), ("ROLLBACK", DONE)]


def move(name, parent):
    return f"UPDATE resched.owners SET parent = '{parent}' WHERE name = '{name}'"


def forced(statement):
    return f"SELECT resched.force($${statement}$$)"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("ending", "outcome"), ENDINGS)
def test_siblings_do_not_both_get_the_last_hours(race, level, ending, outcome):
    race.given(TREE, BUDGET)
    first, second = race.clients(2)
    second.begin("SELECT FROM resched.bookings", level=level)
    first.begin(booking(3, owner="ann"), level=level)
    assert second.step(booking(3, "osprey", (14, 16), owner="cy")) == WAITS
    first.do(ending)
    assert second.finish() == outcome


@pytest.mark.parametrize("level", LEVELS)
def test_siblings_that_fit_do_not_wait(race, level):
    race.given(TREE, BUDGET, booking(2, owner="ann", state="held"))
    first, second = race.clients(2)
    first.begin("UPDATE resched.bookings SET state = 'confirmed'", booking(1, owner="ann"), level=level)
    second.begin(level=level)
    assert second.step(booking(2, "osprey", (14, 16), owner="cy")) == DONE
    first.do("COMMIT")
    second.do("COMMIT")


JOINS = "INSERT INTO resched.owners (name, parent) VALUES ('dee', 'speech')"
CHANGES = {
    "a first row": ([BUDGET], JOINS),
    "a move": ([BUDGET, "INSERT INTO resched.owners VALUES ('dee', 'bio')"], move("dee", "speech")),
    "a move above": (
        [BUDGET, "INSERT INTO resched.owners VALUES ('dee', 'genes'), ('genes', 'bio')"],
        move("genes", "cs"),
    ),
    "a parent with a share for each child": (
        ["INSERT INTO resched.quotas (owner, amount, per_child) VALUES ('speech', 'seats=2', true)"],
        JOINS,
    ),
    "a default": ([], "INSERT INTO resched.quotas (owner, amount) VALUES ('*', 'seats=2')"),
    "the loss of its row": (
        ["INSERT INTO resched.quotas (owner, amount) VALUES ('dee', 'seats=9'), ('*', 'seats=2')"],
        "DELETE FROM resched.quotas WHERE owner = 'dee'",
    ),
    "a rule": ([JOINS], "INSERT INTO resched.quotas (owner, max_duration) VALUES ('cs', '2h')"),
}


@pytest.mark.parametrize("books_first", [True, False], ids=["booking first", "change first"])
@pytest.mark.parametrize(("ending", "outcome"), ENDINGS)
@pytest.mark.parametrize("name", CHANGES)
def test_a_booking_and_a_change_that_it_would_exceed_are_not_both_made(race, name, ending, outcome, books_first):
    given, change = CHANGES[name]
    race.given(TREE, booking(2, owner="ann"), *given)
    writes = [booking(3, "osprey", (10, 13), owner="dee"), change][:: 1 if books_first else -1]
    first, second = race.clients(2)
    first.begin(writes[0])
    assert second.step(writes[1]) == WAITS
    first.do(ending)
    assert second.finish() == outcome


def test_a_booking_that_fits_on_either_side_of_a_move_does_not_wait(race):
    race.given(TREE, BUDGET)
    first, second = race.clients(2)
    first.begin(move("ann", "bio"))
    assert second.step(booking(2, owner="ann")) == DONE


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", DONE), ("ROLLBACK", REFUSED)])
def test_room_that_a_move_would_free_is_waited_for(race, ending, outcome):
    race.given(TREE, BUDGET, booking(4, owner="ann"))
    first, second = race.clients(2)
    first.begin(move("vision", "bio"))
    assert second.step(booking(4, "osprey", owner="cy")) == WAITS
    first.do(ending)
    assert second.finish() == outcome


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", "23514"), ("ROLLBACK", DONE)])
def test_two_moves_do_not_make_a_cycle(race, level, ending, outcome):
    race.given(TREE)
    first, second = race.clients(2)
    second.begin("SELECT", level=level)
    first.begin(move("vision", "cy"))
    assert second.step(move("speech", "ann")) == WAITS
    first.do(ending)
    assert second.finish() == outcome


def test_an_excess_blocks_only_what_adds_to_it(race):
    race.given(TREE, booking(3, during=(0, 20), owner="ann"))
    race.given(forced("INSERT INTO resched.quotas (owner, amount) VALUES ('cs', 'seats=1'), ('ann', 'seats=1')"))
    race.given(move("ann", "speech"))
    with refused("quota"):
        race.given(booking(1, owner="cy"))
    race.given("DELETE FROM resched.quotas")
    race.given(forced("INSERT INTO resched.quotas (owner, max_duration) VALUES ('cs', '12h')"))
    race.given(booking(1, owner="cy"))
    race.given("UPDATE resched.quotas SET max_duration = '13h'")
    with refused("max_duration"):
        race.given("UPDATE resched.quotas SET max_duration = '11h'")


SHARES = "INSERT INTO resched.quotas (owner, amount, per_child) VALUES ('*', 'seats=2', true), ('cs', 'seats=9', true)"
REACHED = {
    "the default, and the loss of a row": (
        ["INSERT INTO resched.quotas (owner, amount) VALUES ('dee', 'seats=9')"],
        "INSERT INTO resched.quotas (owner, amount) VALUES ('*', 'seats=2')",
        "DELETE FROM resched.quotas WHERE owner = 'dee'",
    ),
    "a share for each child, and a new child": (
        [],
        "INSERT INTO resched.quotas (owner, amount, per_child) VALUES ('speech', 'seats=2', true)",
        JOINS,
    ),
    "the loss of a parent's row, and a new child": (
        [
            "INSERT INTO resched.quotas (owner, amount) VALUES ('speech', 'seats=9')",
            SHARES,
        ],
        "DELETE FROM resched.quotas WHERE owner = 'speech'",
        JOINS,
    ),
    "the loss of one row, and of the other": (
        ["INSERT INTO resched.quotas (owner, amount) VALUES ('dee', 'seats=9'), ('dee', 'seats=8'), ('*', 'seats=2')"],
        "DELETE FROM resched.quotas WHERE amount::text = 'seats=9'",
        "DELETE FROM resched.quotas WHERE amount::text = 'seats=8'",
    ),
}


@pytest.mark.parametrize("order", [1, -1], ids=["as listed", "reversed"])
@pytest.mark.parametrize(("ending", "outcome"), ENDINGS)
@pytest.mark.parametrize("name", REACHED)
def test_two_changes_that_only_together_bring_an_owner_under_a_quota(race, name, ending, outcome, order):
    given, *changes = REACHED[name]
    race.given(TREE, booking(3, owner="dee"), *given)
    first, second = race.clients(2)
    first.begin(changes[::order][0])
    assert second.step(changes[::order][1]) == WAITS
    first.do(ending)
    assert second.finish() == outcome


DETOURS = {
    "a move and back": ([BUDGET], move("ann", "bio"), move("ann", "vision")),
    "a move above, and another way back": ([BUDGET], move("vision", "bio"), move("ann", "cs")),
    "from a share for each child and back": (
        ["INSERT INTO resched.quotas (owner, amount, per_child) VALUES ('vision', 'seats=2', true)"],
        move("ann", "bio"),
        move("ann", "vision"),
    ),
    "a row of its own for a while": (
        [SHARES],
        "INSERT INTO resched.quotas (owner, amount) VALUES ('vision', 'seats=9')",
        "DELETE FROM resched.quotas WHERE owner = 'vision'",
    ),
}


@pytest.mark.parametrize(("seats", "outcome"), [(2, DONE), (6, REFUSED)])
@pytest.mark.parametrize("name", DETOURS)
def test_what_is_booked_out_of_reach_of_a_quota_is_checked_on_return(race, name, seats, outcome):
    given, away, back = DETOURS[name]
    race.given(TREE, *given)
    [client] = race.clients(1)
    client.begin(away, booking(seats, owner="ann"))
    assert client.step(back) == outcome


def test_moves_that_would_make_a_cycle_do_not_deadlock(race):
    race.given(TREE)
    race.given(
        f"CREATE TRIGGER test_published AFTER UPDATE ON resched.owners FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED})"
    )
    first, second = race.clients(2)
    first.run_until(PUBLISHED, move("vision", "cy"))
    second.run_until(PUBLISHED, move("speech", "ann"))
    first.resume()
    second.resume()
    assert {first.finish(), second.finish()} == {DONE, "23514"}


def test_a_first_row_is_not_compared_with_a_default_that_may_not_apply(race):
    quota = "INSERT INTO resched.quotas (owner, amount) VALUES ('{}', 'seats={}')"
    race.given(quota.format("dee", 9), quota.format("*", 2), booking(3, owner="dee"))
    first, second = race.clients(2)
    first.begin("UPDATE resched.quotas SET amount = 'seats=8' WHERE owner = 'dee'")
    assert second.step(quota.format("dee", 2)) == WAITS
    first.do("COMMIT")
    assert second.finish() == REFUSED


def test_a_deep_tree_that_is_being_rewritten_is_climbed_once(race):
    race.given("INSERT INTO resched.owners SELECT n::text, (n + 1)::text FROM generate_series(1, 25) n", BUDGET)
    writer, booker = race.clients(2)
    writer.begin("UPDATE resched.owners SET parent = parent")
    booker.do("SET statement_timeout = '3s'")
    assert booker.step(booking(1, owner="1")) == DONE


@pytest.mark.parametrize("table", ["people", "resched.instances"])
def test_a_rename_carries_a_committed_excess_along(race, table):
    race.given("""
        CREATE TABLE people (name text PRIMARY KEY);
        ALTER TABLE resched.bookings ADD FOREIGN KEY (owner) REFERENCES people ON UPDATE CASCADE;
        ALTER TABLE resched.quotas ADD FOREIGN KEY (owner) REFERENCES people ON UPDATE CASCADE;
        INSERT INTO people VALUES ('ann');
        SELECT resched.add_instance('big', 'gpu=4', gpu_model => 'H100');
        INSERT INTO resched.bookings (instance, during, demand, owner)
        SELECT 'big', tstzrange('2020-01-01', ends), 'gpu=2', 'ann'
        FROM unnest('{2020-01-02,2020-01-03}'::timestamptz[]) ends;
        INSERT INTO resched.quotas (owner, amount, models) VALUES ('ann', 'gpu=1', '{H100}')""")
    [admin] = race.clients(1)
    assert admin.step(f"UPDATE {table} SET name = name || '2'") == DONE


def test_a_later_rename_does_not_excuse_a_move_to_a_dearer_model(race):
    race.given("""
        SELECT resched.add_instance(name, 'gpu=1', gpu_model => model)
        FROM unnest('{cheap,dear,spare}'::text[], '{T4,A100,A100}'::text[]) AS i (name, model);
        INSERT INTO resched.quotas (owner, hours, models) VALUES ('ann', 'gpu=3', '{A100}');
        INSERT INTO resched.bookings (instance, during, demand, owner)
        VALUES ('cheap', '[2020-01-01,2020-01-02)', 'gpu=1', 'ann')""")
    [admin] = race.clients(1)
    admin.begin("SET CONSTRAINTS ALL DEFERRED", "UPDATE resched.bookings SET instance = 'dear'")
    for old, new in [("dear", "dearer"), ("cheap", "dear"), ("dear", "cheap"), ("spare", "dear")]:
        admin.do(f"UPDATE resched.instances SET name = '{new}' WHERE name = '{old}'")
    assert admin.step("COMMIT") == REFUSED


KEEP_OSPREY = "UPDATE resched.instances SET owners = '{ann}' WHERE name = 'osprey'"
CONFIRMED = 99


def rename(old, new):
    return f"UPDATE resched.instances SET name = '{new}' WHERE name = '{old}'"


def test_a_booking_does_not_reach_a_kept_instance_by_a_name_that_it_is_about_to_get(race):
    """It must fail before the pause, during which the rename could commit."""
    race.given(KEEP_OSPREY)
    admin, eve = race.clients(2)
    admin.begin(rename("osprey", "heron"))
    race.given(f"SELECT pg_advisory_lock({eve.pid}, {CHOSEN})")
    assert eve.step(booking(1, "heron", owner="eve")) == "23503"


def test_a_booking_that_is_confirmed_before_its_foreign_key_is_checked_holds_its_name(race):
    race.given(KEEP_OSPREY)
    race.given(f"""CREATE FUNCTION confirm(id bigint) RETURNS void LANGUAGE sql AS $$
        UPDATE resched.bookings SET state = 'confirmed' WHERE id = $1
        RETURNING pg_advisory_xact_lock_shared(pg_backend_pid(), {CONFIRMED}) $$""")
    admin, eve = race.clients(2)
    cancelled = booking(1, owner="eve", state="cancelled")
    eve.run_until(CONFIRMED, f"WITH added AS ({cancelled} RETURNING id) SELECT confirm(id) FROM added")
    assert admin.step(f"{rename('kestrel', 'heron')}; {rename('osprey', 'kestrel')}") == WAITS
    assert (eve.resume(), admin.finish()) == (DONE, DONE)
    assert (race.seats("heron"), race.seats("kestrel")) == (1, 0)


def test_a_name_does_not_pass_to_a_kept_instance_under_a_booking(race):
    race.given(KEEP_OSPREY)
    admin, eve = race.clients(2)
    eve.run_until(CHOSEN, booking(1, owner="eve"))
    assert admin.step(f"{rename('kestrel', 'heron')}; {rename('osprey', 'kestrel')}") == WAITS
    assert (eve.resume(), admin.finish()) == (DONE, DONE)
    assert (race.seats("heron"), race.seats("kestrel")) == (1, 0)


def test_a_booking_that_has_waited_for_a_name_is_judged_by_its_new_holder(race):
    race.given(KEEP_OSPREY)
    admin, eve = race.clients(2)
    admin.begin(rename("kestrel", "heron"), rename("osprey", "kestrel"))
    assert eve.step(booking(1, owner="eve")) == WAITS
    admin.do("COMMIT")
    assert eve.finish() == REFUSED


def test_a_booking_follows_a_kept_instance_though_a_trigger_writes_it_before_the_cascade(race):
    race.given(
        booking(1, "osprey", owner="eve"),
        KEEP_OSPREY,
        """CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN UPDATE resched.bookings SET owner = owner WHERE instance = OLD.name; RETURN NULL; END';
           CREATE TRIGGER "A touch" AFTER UPDATE ON resched.instances FOR EACH ROW EXECUTE FUNCTION touch()""",
        rename("osprey", "heron"),
    )
    assert race.seats("heron") == 1


def test_bookers_who_wait_for_a_locked_instance_get_different_gpus(race):
    race.given("SELECT resched.add_instance('big', 'gpu=2')")
    admin, ann, bob = race.clients(3)
    admin.begin("SELECT FROM resched.instances WHERE name = 'big' FOR UPDATE")
    assert [client.step(booking("gpu=1", "big")) for client in (ann, bob)] == [WAITS, WAITS]
    admin.do("COMMIT")
    assert (ann.finish(), bob.finish()) == (DONE, DONE)
