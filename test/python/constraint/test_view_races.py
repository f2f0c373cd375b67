"""Writers on the two sides of a guarded view's join, one step at a time."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from booking import fails, one, refused
from racing import DONE, PUBLISHED, REFUSED, WAITS, wait_until

LINE = "INSERT INTO line VALUES (2, 'camera')"
MOVE = "UPDATE loan SET during = '[2130-01-01,2130-01-05)' WHERE id = 2"
FIRST_LOAN = "INSERT INTO line VALUES (1, 'camera')"
LOWER = "UPDATE gear SET stock = 1"


@pytest.fixture
def lending(db):
    db.execute("""
        CREATE TABLE gear (gear text PRIMARY KEY, stock int);
        CREATE TABLE loan (id int PRIMARY KEY, during daterange);
        CREATE TABLE line (loan int, gear text);
        CREATE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan;
        SELECT resched.add_constraint('lent', 'gear', 'during', supply => 'gear', supply_amount => 'stock');
        INSERT INTO gear VALUES ('camera', 2);
        INSERT INTO loan VALUES (1, '[2130-01-01,2130-01-05)'), (2, '[2130-02-01,2130-02-05)');
        INSERT INTO line VALUES (1, 'camera')""")
    return db


def is_accepted(conn, statement):
    try:
        conn.execute(statement)
    except psycopg.errors.ExclusionViolation:
        return False
    return True


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("isolation", ["READ COMMITTED", "SERIALIZABLE"])
@pytest.mark.parametrize(
    ("given", "first", "second"),
    [(FIRST_LOAN, LINE, MOVE), (FIRST_LOAN, MOVE, LINE), ("SELECT", LOWER, FIRST_LOAN), ("SELECT", FIRST_LOAN, LOWER)],
)
def test_the_second_waits_and_takes_what_the_first_leaves(lending, connect, given, first, second, isolation, ending):
    lending.execute(given)
    leader, other = connect(), connect()
    leader.execute(f"BEGIN; {first}")
    other.execute(f"BEGIN ISOLATION LEVEL {isolation}; SET statement_timeout = '60s'; SELECT FROM line")
    pid = other.info.backend_pid
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(is_accepted, other, second)
        while not lending.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]:
            assert not accepted.done()
        leader.execute(ending)
        assert accepted.result() == (ending == "ROLLBACK")


def test_those_who_fit_neither_wait_nor_fail_to_serialize(lending, connect):
    lending.execute("UPDATE gear SET stock = 3")
    buyers = [connect(), connect()]
    for buyer in buyers:
        buyer.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; SET lock_timeout = '10s'; {FIRST_LOAN}")
    for buyer in buyers:
        buyer.execute("COMMIT")
    assert not is_accepted(lending, FIRST_LOAN)


def test_a_bad_amount_does_not_get_in_beside_an_update_that_has_no_check(db, connect):
    db.execute("""
        CREATE TABLE loan (id int, note text); CREATE TABLE line (loan int, n numeric); INSERT INTO loan VALUES (1);
        CREATE VIEW lent AS SELECT n FROM line JOIN loan ON id = loan;
        SELECT resched.add_constraint('lent', amount => 'n', capacity => 1)""")
    noter, other = connect(), connect()
    noter.execute("BEGIN; UPDATE loan SET note = 'late'")
    pid = other.info.backend_pid
    with ThreadPoolExecutor() as pool:
        inserted = pool.submit(other.execute, "INSERT INTO line VALUES (1, -1)")
        while not db.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]:
            assert not inserted.done()
        noter.execute("COMMIT")
        assert isinstance(inserted.exception(), psycopg.errors.NumericValueOutOfRange)


# The rules of the protocol, one test for each; scripts/mutants.py takes them out.

JANUARY, FEBRUARY = "'[2130-01-01,2130-01-05)'", "'[2130-02-01,2130-02-05)'"

# The supply is a join too.  Loan 1 has one of the two cameras, and the only tripod.
SHOP = f"""
    CREATE TABLE depot (id int PRIMARY KEY, sets int DEFAULT 1);
    CREATE TABLE item (gear text PRIMARY KEY, depot int, units int);
    CREATE TABLE loan (id int PRIMARY KEY, during daterange, note text);
    CREATE TABLE line (loan int, gear text, note text, desk int, shift daterange DEFAULT '(,)');
    CREATE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan;
    CREATE VIEW stock AS SELECT gear, units * sets AS n FROM item JOIN depot ON id = depot;
    INSERT INTO depot VALUES (1), (2);
    INSERT INTO item VALUES ('camera', 1, 2), ('tripod', 1, 1), ('lamp', 2, 100);
    INSERT INTO loan VALUES (1, {JANUARY}), (2, {FEBRUARY});
    INSERT INTO line VALUES (1, 'camera'), (1, 'tripod')"""


def guard(timing="immediate"):
    return f"""SELECT resched.add_constraint('lent', 'gear', 'during', supply => 'stock', supply_amount => 'n',
                                             name => 'enough', timing => '{timing}')"""


def lent_where(condition):
    return f"CREATE OR REPLACE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan WHERE {condition}"


def pause_before_the_guard(table):
    return f"CREATE TRIGGER a_pause AFTER INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED})"


def after_many_lamps(gear, desk="NULL"):
    """The row is checked in a batch, and is at neither end of it."""
    rows = "(1, 'lamp', NULL), " * 8
    return f"INSERT INTO line (loan, gear, desk) VALUES {rows} (1, '{gear}', {desk}), (1, 'lamp', NULL)"


def gear_that_is_short(race):
    """In January, by plain SQL."""
    return one(
        race.db,
        f"""SELECT ARRAY(SELECT gear FROM lent WHERE during && {JANUARY} GROUP BY gear
                         HAVING count(*) > (SELECT coalesce(sum(n), 0) FROM stock WHERE stock.gear = lent.gear))""",
    )


def wait_until_blocked(race, client):
    """On any kind of lock."""
    wait_until(lambda: client.has_ended() or one(race.db, "SELECT pg_blocking_pids(%s)", client.pid))
    assert client.running


@pytest.fixture
def shop(race):
    race.given(SHOP)
    return race


def test_a_line_and_its_loans_move_that_both_fit_do_not_wait(shop):
    shop.given(guard())
    a, b = shop.clients(2)
    a.begin(MOVE)
    b.do(LINE)
    a.do("COMMIT")
    assert b.step(LINE) == REFUSED


def test_an_update_of_a_column_that_no_view_reads_waits_for_nobody(shop):
    shop.given(guard())
    a, b = shop.clients(2)
    a.begin("UPDATE line SET note = 'both versions count' WHERE gear = 'tripod'")
    assert b.step("UPDATE loan SET note = 'late' WHERE id = 1") == DONE


def test_a_change_that_adds_nothing_to_an_excess_is_not_refused_beside_a_line_in_flight(shop):
    shop.given(guard(), f"SELECT resched.force($${FIRST_LOAN}, (1, 'camera'), (1, 'camera')$$)")
    a, b = shop.clients(2)
    a.begin("UPDATE line SET note = 'both versions count' WHERE ctid = '(0,1)'")
    b.step("UPDATE loan SET during = '[2130-01-01,2130-01-04)' WHERE id = 1")
    a.do("COMMIT")
    assert b.finish() == DONE


def test_a_line_and_its_loans_move_that_are_published_together_do_not_deadlock(shop):
    shop.given(guard(), FIRST_LOAN, pause_before_the_guard("line"), pause_before_the_guard("loan"))
    a, b = shop.clients(2)
    a.run_until(PUBLISHED, f"BEGIN; {LINE}")
    b.run_until(PUBLISHED, f"BEGIN; {MOVE}")
    assert a.resume() == DONE
    assert b.resume() == WAITS
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_lowerings_on_both_sides_of_a_supplys_join_do_not_deadlock(shop):
    shop.given("UPDATE depot SET sets = 2", FIRST_LOAN, FIRST_LOAN, guard())
    shop.given(pause_before_the_guard("item"), pause_before_the_guard("depot"))
    a, b = shop.clients(2)
    a.run_until(PUBLISHED, "UPDATE item SET units = 1 WHERE gear = 'camera'")
    b.run_until(PUBLISHED, "UPDATE depot SET sets = 1 WHERE id = 1")
    a.resume()
    b.resume()
    assert (a.finish(), b.finish()) == (REFUSED, REFUSED)


def test_only_one_of_two_undecided_checks_looks_at_a_time(shop):
    """Each look can be paused twice, by a branch of the view before the lines and by one after them."""
    stop = "SELECT gear, during FROM spare WHERE held_up(gear)"
    shop.given(
        """CREATE SEQUENCE stops;
           CREATE TABLE spare AS SELECT 'camera' AS gear, '(,)'::daterange AS during;
           CREATE FUNCTION held_up(text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
           DECLARE stop integer := nextval('public.stops');
           BEGIN
               PERFORM pg_advisory_lock_shared(pg_backend_pid(), stop);
               PERFORM pg_advisory_unlock_shared(pg_backend_pid(), stop);
               RETURN false;
           END $$""",
        f"""CREATE OR REPLACE VIEW lent AS
            {stop} UNION ALL SELECT gear, during FROM line JOIN loan ON id = loan UNION ALL {stop}""",
        guard(),
        "ALTER SEQUENCE stops RESTART",
    )
    a, b = shop.clients(2)
    a.run_until(1, FIRST_LOAN)
    # At the end of its second look, having found that the other is not marked.
    b.run_until(5, FIRST_LOAN)
    a.release()
    wait_until_blocked(shop, a)
    b.release()
    assert (a.finish(), b.finish()) == (DONE, REFUSED)


def test_after_a_wait_the_keys_are_found_again(shop):
    shop.given(guard(), LINE)
    a, mover, b = shop.clients(3)
    a.begin(FIRST_LOAN)
    assert mover.step(MOVE) == WAITS
    b.do("INSERT INTO line VALUES (2, 'tripod')")
    a.do("ROLLBACK")
    assert mover.finish() == REFUSED


@pytest.mark.parametrize("rows", ["one", "batch"])
def test_after_a_wait_under_another_constraint_the_view_is_looked_at_again(shop, rows):
    # The view's trigger is the first to fire.
    shop.given(guard(), "SELECT resched.add_constraint('line', 'desk', 'shift', capacity => 1, name => 'few_desks')")
    a, waiter, b = shop.clients(3)
    a.begin("INSERT INTO line (desk) VALUES (7)")
    single = "INSERT INTO line (loan, gear, desk) VALUES (1, 'camera', 7)"
    assert waiter.step(single if rows == "one" else after_many_lamps("camera", 7)) == WAITS
    b.do(FIRST_LOAN)
    a.do("ROLLBACK")
    assert waiter.finish() == REFUSED


def test_every_row_and_key_of_a_batch_is_judged(shop):
    shop.given(guard())
    with refused():
        shop.db.execute(after_many_lamps("tripod"))


def test_a_batch_that_failed_in_a_savepoint_clears_nothing(shop):
    shop.given(guard("deferred"))
    [a] = shop.clients(1)
    a.begin(after_many_lamps("tripod"), "SAVEPOINT early")
    # A batch that was kept would come to take in the first rows too.
    for _ in range(2):
        assert a.step("SET CONSTRAINTS ALL IMMEDIATE") == REFUSED
        a.do("ROLLBACK TO early")
    assert a.step("COMMIT") == REFUSED


@pytest.mark.parametrize(
    "sequel",
    ["UPDATE line SET note = 'unchecked'", "UPDATE loan SET during = '[2130-01-01,2130-01-04)' WHERE id = 1"],
    ids=["line", "loan"],
)
def test_a_deferred_line_is_judged_though_it_or_its_loan_was_replaced(shop, sequel):
    shop.given(guard("deferred"))
    [a] = shop.clients(1)
    a.begin("INSERT INTO line VALUES (1, 'tripod')", sequel)
    assert a.step("COMMIT") == REFUSED


def test_supply_that_loses_both_its_tuples_at_once_is_checked(shop):
    shop.given(guard())
    with refused():
        shop.db.execute("WITH closed AS (DELETE FROM depot) DELETE FROM item")


@pytest.mark.parametrize("lowering", [LOWER, "DELETE FROM gear"])
@pytest.mark.parametrize(
    ("given", "rewrite"),
    [
        (
            """CREATE TABLE parent (LIKE gear) PARTITION BY LIST (gear);
               ALTER TABLE parent ATTACH PARTITION gear DEFAULT""",
            "ALTER TABLE parent ADD id serial",
        ),
        (
            """CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
               CREATE FOREIGN TABLE parent () SERVER nowhere; ALTER TABLE gear INHERIT parent""",
            "ALTER TABLE parent ADD token uuid DEFAULT gen_random_uuid()",
        ),
        (
            """CREATE TYPE ware AS (gear text, stock int); ALTER TABLE gear OF ware;
               CREATE DOMAIN price AS int CHECK (VALUE > 0)""",
            "ALTER TYPE ware ADD ATTRIBUTE price price CASCADE",
        ),
    ],
    ids=["partitioned table", "foreign table", "type"],
)
def test_a_supply_that_was_rewritten_through_another_relation_is_not_taken_away(db, given, rewrite, lowering):
    db.execute(f"""
        CREATE TABLE gear (gear text, stock int);
        CREATE TABLE line (gear text);
        CREATE VIEW stock AS TABLE gear;
        SELECT resched.add_constraint('line', 'gear', supply => 'stock', supply_amount => 'stock');
        INSERT INTO gear VALUES ('camera', 3);
        INSERT INTO line VALUES ('camera'), ('camera');
        {given}""")
    with refused():
        db.execute(f"{rewrite}; {lowering}")
    db.execute(f"{rewrite}; UPDATE gear SET stock = 2")


@pytest.mark.parametrize(
    "given",
    [
        "CREATE TABLE parent (LIKE gear) PARTITION BY LIST (gear); ALTER TABLE parent ATTACH PARTITION gear DEFAULT",
        """CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
           CREATE FOREIGN TABLE parent (ends date) SERVER nowhere; ALTER TABLE gear INHERIT parent""",
    ],
    ids=["partitioned table", "foreign table"],
)
def test_a_supply_whose_end_was_made_not_null_through_its_parent_is_not_taken_away(db, given):
    db.execute(f"""
        CREATE TABLE gear (gear text, starts date, ends date);
        CREATE TABLE line (gear text, during daterange);
        SELECT resched.add_constraint('line', 'gear', 'during', supply => 'gear', supply_during => 'starts, ends');
        INSERT INTO gear VALUES ('camera', '2100-01-01', NULL);
        INSERT INTO line VALUES ('camera', '[2130-01-01,2130-01-05)');
        {given}""")
    migration = "UPDATE gear SET ends = '2200-01-01'; ALTER TABLE parent ALTER ends SET NOT NULL"
    with refused():
        db.execute(f"{migration}; DELETE FROM gear")
    db.execute(f"{migration}; UPDATE gear SET ends = '2130-01-05'")


def test_supply_that_is_left_to_a_deferred_check_is_not_lost_in_a_rewrite(db):
    db.execute("""
        CREATE SCHEMA stores;
        CREATE TABLE depot (id int PRIMARY KEY, gear text);
        CREATE TABLE stores.item (depot int REFERENCES depot ON DELETE CASCADE);
        CREATE TABLE line (gear text);
        CREATE VIEW stock AS SELECT gear FROM depot JOIN stores.item ON depot = id;
        SELECT resched.add_constraint('line', 'gear', supply => 'stock', timing => 'deferred', name => 'fits');
        INSERT INTO depot VALUES (1, 'camera'), (2, 'tripod');
        INSERT INTO stores.item VALUES (1), (2);
        INSERT INTO line VALUES ('camera')""")
    sequel = "SET CONSTRAINTS public.fits IMMEDIATE; ALTER TABLE depot ADD code serial"
    with refused():
        db.execute(f"DELETE FROM depot WHERE id = 2; DELETE FROM depot; {sequel}")
    db.execute(f"DELETE FROM depot WHERE id = 2; {sequel}")


@pytest.mark.parametrize(
    "retype",
    ["TABLE depot ALTER note TYPE varchar(20)", "TYPE place ALTER ATTRIBUTE note TYPE varchar(20) CASCADE"],
)
def test_supply_that_is_left_to_a_deferred_check_is_not_lost_in_an_index(db, retype):
    """A new index has only the last version of a HOT chain, and the server forgets that when it reuses the index."""
    db.execute(f"""
        CREATE SCHEMA stores;
        CREATE TYPE place AS (code int, note varchar(10));
        CREATE TABLE depot {"OF place" if "place" in retype else "(LIKE place)"} WITH (fillfactor = 50);
        CREATE TABLE stores.item (code int, gear text);
        CREATE TABLE line (gear text);
        CREATE VIEW stock AS SELECT gear FROM depot JOIN stores.item USING (code);
        SELECT resched.add_constraint('line', 'gear', supply => 'stock', timing => 'deferred', name => 'fits');
        INSERT INTO depot SELECT generate_series(1, 5000);
        INSERT INTO stores.item VALUES (1, 'camera');
        INSERT INTO line VALUES ('camera');
        SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off""")
    with refused():
        db.execute(f"""
            UPDATE depot SET code = 0 WHERE code = 1;
            DELETE FROM stores.item;
            SET CONSTRAINTS public.fits IMMEDIATE;
            CREATE INDEX ON depot (code, note);
            ALTER {retype}""")


def test_supply_is_judged_after_the_cascade_that_removes_its_load(shop):
    shop.given(
        "ALTER TABLE item ADD FOREIGN KEY (depot) REFERENCES depot ON DELETE CASCADE",
        "ALTER TABLE line ADD FOREIGN KEY (gear) REFERENCES item ON DELETE CASCADE",
        guard(),
        "DELETE FROM depot",
    )
    assert one(shop.db, "SELECT count(*) FROM line") == 0


def test_supply_that_a_waiting_command_has_counted_on_is_not_taken_away(shop):
    shop.given(guard(), "INSERT INTO depot VALUES (3)")
    a, waiter, closer = shop.clients(3)
    a.begin(FIRST_LOAN)
    both = """WITH bought AS (INSERT INTO item VALUES ('drone', 3, 1))
              INSERT INTO line VALUES (1, 'drone'), (1, 'camera')"""
    assert waiter.step(both) == WAITS
    assert closer.step("DELETE FROM depot WHERE id = 3") == WAITS
    a.do("ROLLBACK")
    assert (waiter.finish(), closer.finish()) == (DONE, REFUSED)


@pytest.mark.parametrize("sequel", ["INSERT INTO line VALUES (3, 'tripod')", "DELETE FROM item WHERE gear = 'tripod'"])
def test_room_that_a_waiting_command_has_freed_and_used_is_not_used_again(shop, sequel):
    """The loan's tripod is given up twice: by a change to its line, and by the end of the loan."""
    shop.given(
        f"INSERT INTO loan VALUES (3, {JANUARY}), (4, {JANUARY})",
        "DELETE FROM line; INSERT INTO line VALUES (4, 'lamp'), (1, 'tripod'), (4, 'camera')",
        guard(),
    )
    a, waiter, b = shop.clients(3)
    a.begin("INSERT INTO line VALUES (4, 'camera')")
    upgrade = "UPDATE line SET gear = CASE gear WHEN 'lamp' THEN 'tripod' ELSE 'camera' END WHERE gear <> 'camera'"
    assert waiter.step(upgrade) == WAITS
    b.step(f"WITH ended AS (DELETE FROM loan WHERE id = 1) {sequel}")
    a.do("ROLLBACK")
    assert (waiter.finish(), b.finish(), gear_that_is_short(shop)) == (DONE, REFUSED, [])


def test_supply_that_a_trigger_lowered_is_looked_at_again_after_a_wait_under_another_constraint(shop):
    shop.given(
        "ALTER TABLE item ADD bay int, ADD shelved daterange DEFAULT '(,)'",
        """CREATE FUNCTION lose_one() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN UPDATE item SET units = units - 1 WHERE gear = NEW.gear; RETURN NULL; END';
           CREATE TRIGGER a_loss AFTER UPDATE OF bay ON item FOR EACH ROW EXECUTE FUNCTION lose_one()""",
        "SELECT resched.add_constraint('item', 'bay', 'shelved', capacity => 1, name => 'few_bays')",
        guard(),
    )
    a, waiter, b = shop.clients(3)
    a.begin("INSERT INTO item (gear, bay) VALUES ('drone', 7)")
    assert waiter.step("UPDATE item SET bay = 7 WHERE gear = 'camera'") == WAITS
    b.do(FIRST_LOAN)
    a.do("ROLLBACK")
    assert (waiter.finish(), gear_that_is_short(shop)) == (REFUSED, [])


def test_a_deferred_row_that_waits_is_looked_at_again_as_a_row_of_its_partition_and_of_its_table(race):
    race.given("""
        CREATE TABLE trip (driver text, guide text) PARTITION BY LIST (driver);
        CREATE TABLE tour PARTITION OF trip DEFAULT;
        CREATE VIEW duty AS SELECT driver AS who FROM trip UNION ALL SELECT guide FROM tour;
        SELECT resched.add_constraint('duty', 'who', capacity => 1, timing => 'deferrable')""")
    a, waiter, b = race.clients(3)
    a.begin("INSERT INTO trip VALUES (NULL, 'ada')")
    assert waiter.step("INSERT INTO trip VALUES ('bo', 'ada')") == WAITS
    b.do("INSERT INTO trip VALUES ('bo')")
    a.do("ROLLBACK")
    assert (waiter.finish(), one(race.db, "SELECT count(*) FROM duty WHERE who = 'bo'")) == (REFUSED, 1)


def test_an_excess_in_the_past_does_not_block_a_lowering(shop):
    shop.given("UPDATE loan SET during = '[2020-01-01,2020-01-05)'", guard(), "DELETE FROM item")
    assert one(shop.db, "SELECT count(*) FROM resched.violations('lent', '(,)'::daterange)") == 2


def test_new_supply_that_could_not_be_read_is_refused(shop):
    shop.given(guard())
    with fails("22003"):
        shop.db.execute("INSERT INTO item VALUES ('drone', 1, -1)")


@pytest.mark.parametrize(("ending", "outcome"), [("COMMIT", "22003"), ("ROLLBACK", DONE)])
def test_negative_supply_does_not_get_in_beside_a_command_that_waits_over_a_later_row(shop, ending, outcome):
    """The shelf has been checked by then, and is not looked at again."""
    shop.given(
        "CREATE TABLE shelf (gear text, depot int, units int)",
        """CREATE OR REPLACE VIEW stock AS
           SELECT gear, units * sets AS n FROM item JOIN depot ON id = depot
           UNION ALL SELECT gear, units - sets FROM shelf JOIN depot ON id = depot""",
        guard(),
    )
    a, waiter, b = shop.clients(3)
    a.begin(FIRST_LOAN)
    waiter.do("BEGIN")
    both = """WITH shelved AS (INSERT INTO shelf VALUES ('tripod', 3, 0) RETURNING 1)
              INSERT INTO line SELECT 1, 'camera' FROM shelved"""
    assert waiter.step(both) == WAITS
    assert b.step("INSERT INTO depot VALUES (3)") == WAITS
    a.do("ROLLBACK")
    assert waiter.finish() == DONE
    waiter.do(ending)
    assert (b.finish(), gear_that_is_short(shop)) == (outcome, [])


def test_removing_supply_that_cannot_be_computed_checks_every_key(shop):
    shop.given(guard(), "SET session_replication_role = replica", "UPDATE depot SET sets = 2147483647 WHERE id = 1")
    shop.given("RESET session_replication_role")
    with refused():
        shop.db.execute("DELETE FROM depot WHERE id = 1")


def test_a_delete_of_supply_is_not_left_to_a_guard_that_deletes_do_not_fire(shop):
    shop.given(
        "ALTER TABLE item ADD shelved daterange",
        "SELECT resched.add_constraint('item', 'depot', 'shelved', capacity => 9, name => 'bays')",
        guard(),
    )
    with refused():
        shop.db.execute("DELETE FROM item")


@pytest.mark.parametrize("state", ["in flight", "dead"])
def test_a_row_that_fails_in_the_view_troubles_only_its_writer(shop, state):
    shop.given(lent_where("1 / coalesce(desk, 1) > 0"), guard("deferred"))
    a, b = shop.clients(2)
    a.begin("INSERT INTO line (loan, gear, desk) VALUES (1, 'camera', 0)")
    if state == "dead":
        assert a.step("COMMIT") == "22012"
    assert b.step(FIRST_LOAN) == DONE


def test_a_deleted_row_that_an_old_snapshot_keeps_is_not_computed(shop):
    reader, writer = shop.clients(2)
    shop.given("INSERT INTO line (loan, gear, desk) VALUES (1, 'camera', 0)")
    reader.begin(level="REPEATABLE READ")
    shop.given("DELETE FROM line WHERE desk = 0", lent_where("1 / coalesce(desk, 1) > 0"), guard())
    assert writer.step(FIRST_LOAN) == DONE


@pytest.mark.parametrize(
    ("loan", "second", "outcome"),
    [(1, FIRST_LOAN, REFUSED), (2, MOVE, DONE), (2, LINE, DONE)],
    ids=["last", "move", "spare"],
)
def test_a_value_in_flight_that_is_out_of_line_is_waited_for(shop, loan, second, outcome):
    shop.given("ALTER TABLE line ALTER note SET STORAGE EXTERNAL", lent_where("line.note ~ 'x' IS NOT FALSE"), guard())
    a, b = shop.clients(2)
    a.begin(f"INSERT INTO line VALUES ({loan}, 'camera', repeat('x', 10000))")
    assert b.step(second) == WAITS
    a.do("COMMIT")
    assert b.finish() == outcome


PLANS = {
    "nested loop": ["hashjoin", "mergejoin", "bitmapscan", "seqscan"],
    "hash join": ["nestloop", "mergejoin"],
    "bitmap scan": ["indexscan", "seqscan"],
    "merge join": ["nestloop", "hashjoin", "bitmapscan", "seqscan", "sort", "material"],
}


@pytest.mark.parametrize("plan", PLANS)
def test_every_plan_joins_each_line_to_each_version_of_its_loan(shop, plan):
    """The update is HOT, so one index entry leads to both versions."""
    shop.given(
        LINE,
        LINE,
        f"INSERT INTO loan SELECT n, {JANUARY} FROM generate_series(3, 60) n",
        "CREATE INDEX ON line (loan); ANALYZE line, loan",
        guard(),
        *(f"SET enable_{kind} = off" for kind in PLANS[plan]),
    )
    with refused():
        shop.db.execute("UPDATE loan SET during = '[2130-01-01,2130-02-05)' WHERE id = 2")


def test_a_row_with_no_end_is_counted(db):
    db.execute("""
        CREATE TABLE loan (starts date, ends date); INSERT INTO loan VALUES ('2130-01-01', NULL);
        SELECT resched.add_constraint('loan', during => 'starts, ends', capacity => 1)""")
    with refused():
        db.execute("INSERT INTO loan VALUES ('2130-02-01', '2130-02-05')")


@pytest.mark.parametrize("row", ["(3, 1, 'camera', NULL)", f"(2, NULL, NULL, {JANUARY})"], ids=["child", "parent"])
def test_a_table_that_occurs_twice_is_checked_in_both_places(db, row):
    db.execute(f"""
        CREATE TABLE entry (id int, parent int, gear text, during daterange);
        INSERT INTO entry VALUES (1, NULL, NULL, {JANUARY}), (4, 1, 'camera', NULL), (5, 2, 'camera', NULL);
        CREATE VIEW lent AS SELECT c.gear, p.during FROM entry c JOIN entry p ON p.id = c.parent;
        SELECT resched.add_constraint('lent', 'gear', 'during', capacity => 1)""")
    with refused():
        db.execute(f"INSERT INTO entry VALUES {row}")


@pytest.mark.parametrize(
    "change",
    ["TRUNCATE item", "CREATE OR REPLACE VIEW stock AS SELECT gear, 1 AS n FROM item"],
    ids=["truncate", "replace"],
)
def test_a_change_that_checks_all_rows_waits_for_a_line_in_flight(shop, change):
    shop.given("DELETE FROM line", guard())
    a, b = shop.clients(2)
    a.begin(LINE, LINE)
    b.send(change)
    wait_until_blocked(shop, b)
    a.do("COMMIT")
    assert b.finish() == REFUSED


ATTACH = "ALTER TABLE line ATTACH PARTITION second FOR VALUES IN (2)"


@pytest.fixture
def partitioned(shop):
    """Both loans are in January, and the lines of the second have no partition yet."""
    shop.given(
        """DROP TABLE line CASCADE;
           CREATE TABLE line (loan int, gear text) PARTITION BY LIST (loan);
           CREATE TABLE first PARTITION OF line FOR VALUES IN (1);
           CREATE TABLE second (LIKE line)""",
        lent_where("true"),
        guard(),
        MOVE,
        FIRST_LOAN,
    )
    return shop


def test_a_writer_waits_for_a_transaction_that_attaches_a_partition_and_fills_it(partitioned):
    a, b = partitioned.clients(2)
    a.begin(ATTACH, LINE)
    b.send(FIRST_LOAN)
    wait_until_blocked(partitioned, b)
    a.do("COMMIT")
    assert b.finish() == REFUSED


@pytest.mark.parametrize("attaches_first", [True, False])
def test_a_partition_is_checked_though_the_view_is_only_now_taking_its_table_back(partitioned, attaches_first):
    partitioned.given(
        "CREATE OR REPLACE VIEW lent AS SELECT 'lamp'::text AS gear, during FROM loan",
        "INSERT INTO second VALUES (2, 'camera'), (2, 'camera')",
    )
    first, second = (ATTACH, lent_where("true")) if attaches_first else (lent_where("true"), ATTACH)
    a, b = partitioned.clients(2)
    a.begin(first)
    b.send(second)
    wait_until_blocked(partitioned, b)
    a.do("COMMIT")
    assert b.finish() == REFUSED


@pytest.mark.parametrize("rival", [FIRST_LOAN, ATTACH], ids=["line", "partition"])
def test_a_line_that_a_cursor_wrote_is_waited_for_though_the_cursor_has_failed(partitioned, rival):
    partitioned.given(
        f"CREATE FUNCTION lend() RETURNS int LANGUAGE sql AS $${FIRST_LOAN} RETURNING 1$$",
        "INSERT INTO second VALUES (2, 'camera')",
    )
    a, b = partitioned.clients(2)
    a.begin("DECLARE loans CURSOR FOR SELECT lend() FROM generate_series(1, 2)", "FETCH loans", "SAVEPOINT next")
    assert a.step("FETCH loans") == REFUSED
    a.do("ROLLBACK TO next")
    b.send(rival)
    wait_until_blocked(partitioned, b)
    a.do("COMMIT")
    assert (b.finish(), gear_that_is_short(partitioned)) == (REFUSED, [])


def test_a_waiting_writer_searches_a_partition_that_is_attached_meanwhile(partitioned):
    partitioned.given("UPDATE item SET units = 3 WHERE gear = 'camera'")
    a, waiter, b = partitioned.clients(3)
    two = "INSERT INTO line VALUES (1, 'camera'), (1, 'camera')"
    # So that its plans are not about to be made anew in any case.
    waiter.do(*[f"BEGIN; {FIRST_LOAN}; ROLLBACK"] * 9)
    a.begin(FIRST_LOAN)
    assert waiter.step(two) == WAITS
    b.do(ATTACH, LINE)
    a.do("ROLLBACK")
    assert waiter.finish() == REFUSED


def test_a_transaction_that_holds_all_its_locks_learns_of_a_new_partition(partitioned):
    a, b = partitioned.clients(2)
    a.do("PREPARE lend(text) AS INSERT INTO line VALUES (1, $1)")
    a.begin(*["EXECUTE lend('lamp')"] * 9)
    b.do(ATTACH, LINE)
    assert a.step("EXECUTE lend('camera')") == REFUSED


@pytest.mark.parametrize(
    ("relation", "removal"), [("lent", "loan WHERE id = 1"), ("line", "line WHERE loan = 1")], ids=["view", "table"]
)
def test_a_partition_that_is_being_detached_has_no_room_to_give_back(race, relation, removal):
    """An old snapshot still shows the partition, and what a question learns under it must not be kept for a check."""
    race.given(f"""
        CREATE TABLE loan (id int);
        CREATE TABLE line (loan int, gear text, during daterange DEFAULT {JANUARY}) PARTITION BY LIST (loan);
        CREATE TABLE void_line PARTITION OF line FOR VALUES IN (1);
        CREATE TABLE live_line PARTITION OF line FOR VALUES IN (2);
        CREATE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan;
        SELECT resched.add_constraint('{relation}', 'gear', 'during', capacity => 1);
        INSERT INTO loan VALUES (1), (2);
        {FIRST_LOAN}""")
    question = f"SELECT resched.remaining('{relation}', 'camera', {JANUARY}::daterange)"
    a, detacher, b = race.clients(3)
    a.begin(question, level="REPEATABLE READ")
    detacher.send("ALTER TABLE line DETACH PARTITION void_line CONCURRENTLY")
    wait_until_blocked(race, detacher)
    b.do(LINE)
    # Enough for a plan to be kept.
    a.do(*[question] * 9, f"DELETE FROM {removal}")
    outcome = a.step(LINE)
    a.do("COMMIT")
    assert (outcome, detacher.finish(), one(race.db, "SELECT count(*) FROM lent")) == (REFUSED, DONE, 1)


def test_a_check_outlives_the_index_of_a_partition(partitioned):
    partitioned.given("CREATE INDEX by_gear ON first (gear)")
    [a] = partitioned.clients(1)
    a.do("SET enable_seqscan = off", *["INSERT INTO line VALUES (1, 'lamp')"] * 9)
    partitioned.given("DROP INDEX by_gear")
    assert [a.step(FIRST_LOAN), a.step(FIRST_LOAN)] == [DONE, REFUSED]


KEYED = """
    CREATE TABLE seat (k int);
    CREATE TYPE place AS (hall int, number int);
    CREATE FUNCTION renumbered(int) RETURNS int IMMUTABLE RETURN $1;
    CREATE FUNCTION key_of(int) RETURNS int IMMUTABLE RETURN $1;
    CREATE VIEW sat AS SELECT key_of(k) AS k FROM seat;
    SELECT resched.add_constraint('sat', 'k', capacity => 1);
    INSERT INTO seat VALUES (1), (2)"""
USE_FUNCTION = (
    "CREATE OR REPLACE FUNCTION key_of(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT public.renumbered($1)'"
)
CHANGE_FUNCTION = "CREATE OR REPLACE FUNCTION renumbered(int) RETURNS int IMMUTABLE RETURN 0"
USE_TYPE = """CREATE OR REPLACE FUNCTION key_of(int) RETURNS int IMMUTABLE LANGUAGE sql
              AS 'SELECT (ROW(1, $1)::public.place).number'"""
CHANGE_TYPE = "ALTER TYPE place RENAME ATTRIBUTE number TO spare; ALTER TYPE place RENAME ATTRIBUTE hall TO number"


@pytest.mark.parametrize(
    ("first", "second"), [(USE_FUNCTION, CHANGE_FUNCTION), (CHANGE_FUNCTION, USE_FUNCTION), (USE_TYPE, CHANGE_TYPE)]
)
def test_what_a_view_is_coming_to_use_is_not_changed_beside_it(race, first, second):
    race.given(KEYED)
    a, b = race.clients(2)
    a.begin(first)
    b.send(second)
    wait_until(lambda: b.has_ended() or one(race.db, "SELECT pg_blocking_pids(%s) <> '{}'", b.pid))
    a.do("COMMIT")
    assert b.finish() == REFUSED


def test_a_session_learns_that_a_body_in_quotes_calls_a_namesake(race):
    race.given("""
        CREATE TABLE seat (k int);
        CREATE FUNCTION renumbered(bigint) RETURNS int IMMUTABLE RETURN $1;
        CREATE FUNCTION key_of(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.renumbered($1); END';
        CREATE VIEW sat AS SELECT key_of(k) AS k FROM seat;
        SELECT resched.add_constraint('sat', 'k', capacity => 1)""")
    a, b = race.clients(2)
    a.do("INSERT INTO seat VALUES (1)")
    b.do("CREATE FUNCTION renumbered(int) RETURNS int IMMUTABLE RETURN 0")
    assert a.step("INSERT INTO seat VALUES (2)") == REFUSED
