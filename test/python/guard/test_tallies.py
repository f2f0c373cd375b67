"""The rules that keep a tally from letting too much in, or keeping out what fits."""

import psycopg
import pytest

from booking import one
from racing import DONE, PUBLISHED, REFUSED, WAITS, booking, wait_until, window
from servers import new_server

EVERY_KEY = "SET resched.tally_threshold = 0"
SCANNING = len("gate")

# A scan has found all its rows by the time that it reads the one named "gate", and can be paused there.  The predicate
# does that through the server's own functions, since one in SQL would rule out tallies.
INTERNAL = "CREATE OR REPLACE FUNCTION {} IMMUTABLE STRICT LANGUAGE internal AS '{}'"
COUNTS = """
    CASE WHEN note = 'gate' THEN hold(pid(), length(note)) OR release(pid(), length(note))
    ELSE differs(note, 'void') IS NOT FALSE END"""
SALE = f"""
    {INTERNAL.format("pid() RETURNS int", "pg_backend_pid")};
    {INTERNAL.format("hold(int, int) RETURNS boolean", "pg_advisory_lock_shared_int4")};
    {INTERNAL.format("release(int, int) RETURNS boolean", "pg_advisory_unlock_shared_int4")};
    {INTERNAL.format("differs(text, text) RETURNS boolean", "textne")};
    CREATE TABLE shows (id numeric PRIMARY KEY, seats int);
    CREATE TABLE tickets (show numeric REFERENCES shows ON UPDATE CASCADE,
                          days daterange DEFAULT '[2130-01-01,2130-01-03)', seats int, note text, lapses timestamptz);
    SELECT resched.add_constraint('tickets', 'show', 'days', 'seats', capacity_column => 'shows.seats',
                                  predicate => $${COUNTS}$$, expires => 'lapses');
    CREATE TRIGGER a_pause AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION pause({PUBLISHED});
    INSERT INTO shows VALUES (1, 10), (2, 10);
    INSERT INTO tickets (show, seats, note) VALUES (1, 1, 'gate')
"""
AS_REPLICA = "SET session_replication_role = replica; {}; RESET session_replication_role"


def buy(seats, show="1", **columns):
    values = ", ".join([show, str(seats), *(f"'{value}'" for value in columns.values())])
    return f"INSERT INTO tickets ({', '.join(['show', 'seats', *columns])}) VALUES ({values})"


def clients(race, count):
    made = race.clients(count)
    for client in made:
        client.do(EVERY_KEY)
    return made


def scans(client):
    return one(client.connection, "SELECT scanned FROM resched.check_counts()")


def without_a_scan(client, statement):
    before = scans(client)
    outcome = client.step(statement)
    assert scans(client) == before
    return outcome


def warm(client, statement):
    """The first check starts a tally, the second fills it, and the third needs no scan."""
    client.do(statement, statement)
    assert without_a_scan(client, statement) == DONE


@pytest.fixture
def sale(race):
    """Show 1 has a tally, and 6 of its 10 seats left."""
    race.given(SALE)
    warm(*clients(race, 1), buy(1))
    return race


def loosen(client, seats=6):
    """After this, the next check must refill."""
    client.do(f"BEGIN; {buy(seats)}; ROLLBACK")


def test_a_debit_counts_for_others_before_it_commits(sale):
    ann, bob = clients(sale, 2)
    ann.begin()
    assert without_a_scan(ann, buy(4)) == DONE
    assert without_a_scan(bob, buy(2)) == DONE
    assert bob.step(buy(1)) == WAITS
    ann.do("COMMIT")
    assert bob.finish() == REFUSED


def test_a_refill_counts_rows_that_were_debited_before_it(sale):
    ann, bob = clients(sale, 2)
    ann.begin(buy(3))
    loosen(bob, 3)
    bob.do(buy(1))
    ann.do("COMMIT")
    assert bob.step(buy(3)) == REFUSED


def test_a_row_that_is_published_and_not_yet_debited_gives_way(sale):
    ann, bob = clients(sale, 2)
    ann.run_until(PUBLISHED, buy(4))
    bob.begin()
    assert without_a_scan(bob, buy(4)) == DONE
    assert ann.resume() == WAITS
    bob.do("COMMIT")
    assert ann.finish() == REFUSED


def test_a_writer_that_goes_on_to_scan_debits_too(race):
    race.given("SELECT resched.add_instance('heron', 'cpu=8, gpu=1')")
    [ann] = clients(race, 1)
    warm(ann, booking("cpu=1", "heron"))
    ann.do(booking("cpu=4, gpu=1", "heron"))
    assert ann.step(booking("cpu=2", "heron")) == REFUSED


def test_a_debit_reaches_the_tally_of_an_equal_key_that_is_spelled_otherwise(sale):
    [ann] = clients(sale, 1)
    ann.do(buy(6, show="1.00"))
    assert ann.step(buy(1)) == REFUSED


def test_keys_that_hash_alike_do_not_share_a_tally(race):
    race.given("""
        CREATE TABLE t (k bigint, d daterange DEFAULT '(,)');
        SELECT resched.add_constraint('t', 'k', 'd', capacity => 5);
        INSERT INTO t SELECT 1 FROM generate_series(1, 5)""")
    [ann] = clients(race, 1)
    warm(ann, "INSERT INTO t VALUES (1::bigint << 32)")
    assert ann.step("INSERT INTO t VALUES (1)") == REFUSED


def test_a_refill_keeps_what_was_debited_while_it_scanned(sale):
    ann, bob = clients(sale, 2)
    loosen(ann)
    ann.run_until(SCANNING, buy(1))
    bob.do(buy(4))
    assert ann.resume() == DONE
    assert bob.step(buy(2)) == REFUSED


def test_a_refill_distrusts_its_own_transaction(sale):
    ann, bob = clients(sale, 2)
    ann.begin("DELETE FROM tickets WHERE note IS NULL", buy(7), "ROLLBACK")
    assert bob.step(buy(7)) == REFUSED
    ann.begin(buy(5, note="mine"), "SAVEPOINT s", "DELETE FROM tickets WHERE note = 'mine'", buy(2))
    ann.do("ROLLBACK TO s", "COMMIT")
    assert bob.step(buy(2)) == REFUSED


def test_a_refill_is_discarded_if_the_tally_was_voided_meanwhile(sale):
    """The tally that takes its place is debited as much as it had been, so that only its birth tells them apart."""
    ann, bob = clients(sale, 2)
    loosen(ann)
    ann.run_until(SCANNING, buy(1))
    bob.do("SET resched.tally_threshold = -1", buy(3), EVERY_KEY, buy(1))
    for _ in range(9):
        loosen(bob, 1)
    assert ann.resume() == DONE
    assert bob.step(buy(2)) == REFUSED


@pytest.mark.parametrize("nights", [3, 4, 5])
def test_a_window_with_many_stretches_of_unknown_load_is_scanned(sale, nights):
    [ann] = clients(sale, 1)
    for day in range(2, 2 * nights + 1, 2):
        ann.do(*[buy(5, show="2", days=f"[2130-01-{day:02},2130-01-{day:02}]")] * 2)
    assert ann.step(buy(1, show="2", days="[2130-01-01,2130-02-01)")) == REFUSED


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_lowering_in_flight_holds_up_a_row_that_the_tally_has_room_for(sale, ending):
    ann, bob = clients(sale, 2)
    ann.begin("UPDATE shows SET seats = 4")
    assert bob.step(buy(1)) == WAITS
    ann.do(ending)
    assert bob.finish() == (REFUSED if ending == "COMMIT" else DONE)


def test_a_lowering_waits_for_a_row_that_a_tally_accepted(sale):
    ann, bob = clients(sale, 2)
    ann.begin()
    assert without_a_scan(ann, buy(2)) == DONE
    assert bob.step("UPDATE shows SET seats = 5") == WAITS
    ann.do("COMMIT")
    assert bob.finish() == REFUSED


def test_a_look_for_a_lowering_clears_no_load_of_its_command(race):
    ann, bob = clients(race, 2)
    race.given(
        "INSERT INTO resched.capacities (instance, amount) SELECT 'kestrel', 'seats=2' FROM generate_series(1, 40)"
    )
    warm(bob, booking(1))
    ann.run_until(
        PUBLISHED,
        f"""WITH fewer AS (UPDATE resched.capacities SET amount = 'seats=1' WHERE amount::text = 'seats=2' RETURNING 1)
            INSERT INTO resched.bookings (instance, during, demand)
            SELECT 'kestrel', {window(10, 12)}, 'seats=45' FROM fewer HAVING count(*) = 40""",
    )
    assert bob.step(booking(1)) == DONE
    assert ann.resume() == REFUSED


TOGGLED = "ALTER TABLE tickets DISABLE TRIGGER {0}; {1}; ALTER TABLE tickets ENABLE TRIGGER {0}"
UNDEBITED = {
    "replica": AS_REPLICA.format(buy(6)),
    "replica update": AS_REPLICA.format("UPDATE tickets SET seats = 7 WHERE note = 'gate'"),
    "disabled": TOGGLED.format("tickets_show_capacity", buy(6)),
    "all disabled": TOGGLED.format("ALL", buy(6)),
    "forced": f"SELECT resched.force($${buy(6)}$$)",
    "many": """INSERT INTO shows SELECT n, 1 FROM generate_series(3, 36) n;
        INSERT INTO tickets (show, seats) SELECT CASE WHEN n > 36 THEN 1 ELSE n END, 1 FROM generate_series(3, 42) n""",
    "no tallies": f"SET resched.tally_threshold = -1; {buy(6)}",
    "rewrite": "ALTER TABLE tickets ALTER note TYPE text USING NULLIF(note, 'void')",
    "function": INTERNAL.format("differs(text, text) RETURNS boolean", "text_le"),
}


@pytest.mark.parametrize("way", UNDEBITED)
def test_rows_that_were_not_debited_count_at_the_next_check(sale, way):
    ann, bob = clients(sale, 2)
    ann.do(buy(6, note="void"), UNDEBITED[way])
    assert bob.step(buy(1)) == REFUSED


def test_a_row_is_checked_though_replica_mode_begins_before_its_trigger_fires(sale):
    ann, bob = clients(sale, 2)
    sale.given("""
        CREATE FUNCTION hush() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN SET LOCAL session_replication_role = replica; RETURN NULL; END';
        CREATE TRIGGER a_hush AFTER INSERT ON tickets FOR EACH ROW WHEN (NEW.note = 'hush') EXECUTE FUNCTION hush()""")
    warm(bob, buy(1))
    ann.do(buy(3, note="hush"))
    assert bob.step(buy(1)) == REFUSED
    assert ann.step(buy(1, note="hush")) == REFUSED


@pytest.mark.parametrize("between", ["replica", "origin"])
@pytest.mark.parametrize("first", ["ENABLE", "ENABLE ALWAYS"])
def test_every_constraint_is_checked_though_the_mode_changes_among_the_triggers(race, first, between):
    race.given(f"""
        CREATE TABLE t (k int DEFAULT 1, d daterange DEFAULT '(,)', hush boolean);
        SELECT resched.add_constraint('t', 'k', 'd', capacity => 99, name => 'b_wide');
        SELECT resched.add_constraint('t', 'k', 'd', capacity => 4, name => 'd_narrow');
        ALTER TABLE t {first} TRIGGER b_wide;
        CREATE FUNCTION set_mode() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM set_config('session_replication_role', TG_ARGV[0], true); RETURN NULL; END $$;
        CREATE TRIGGER a_mode AFTER INSERT ON t FOR EACH ROW WHEN (NEW.hush) EXECUTE FUNCTION set_mode('replica');
        CREATE TRIGGER c_mode AFTER INSERT ON t FOR EACH ROW WHEN (NEW.hush) EXECUTE FUNCTION set_mode('{between}')""")
    [ann] = clients(race, 1)
    ann.do(*["INSERT INTO t DEFAULT VALUES"] * 3, "INSERT INTO t (hush) VALUES (true)")
    assert ann.step("INSERT INTO t DEFAULT VALUES") == REFUSED
    assert ann.step("INSERT INTO t (hush) VALUES (true)") == REFUSED


FIRM = "CREATE OR REPLACE FUNCTION counts(firm boolean) RETURNS boolean IMMUTABLE RETURN {}"
OF_ROWS = "CREATE OR REPLACE VIEW {} AS SELECT * FROM {} WHERE {}"

# The relation to guard, its predicate, and a definition that has every row count when it is given "true".
DEFINITIONS = {
    "function": ("t", "counts(firm)", FIRM),
    "function in a view": ("through_function", None, FIRM),
    "view": ("inner_view", None, OF_ROWS.format("inner_view", "t", "{}")),
    "inner view": ("outer_view", None, OF_ROWS.format("inner_view", "t", "{}")),
}
UNCHECKED = {
    "replica": AS_REPLICA,
    "disabled": "ALTER EVENT TRIGGER resched_check_alter DISABLE; {}; ALTER EVENT TRIGGER resched_check_alter ENABLE",
}
ADD_FIRM = "INSERT INTO t VALUES (1, true)"

# Now and then a check is planned anew, which brings news of a change by chance.
AFTER_A_FEW_CHECKS = pytest.mark.parametrize("checks", range(3))


def given_definition(race, name, checks=0):
    """The key has 3 of its 6 rows, and 3 more that do not count."""
    relation, predicate, definition = DEFINITIONS[name]
    race.given(f"""
        CREATE TABLE t (k int, firm boolean); {FIRM.format("firm")};
        {OF_ROWS.format("inner_view", "t", "firm")}; {OF_ROWS.format("outer_view", "inner_view", "true")};
        {OF_ROWS.format("through_function", "t", "counts(firm)")};
        SELECT resched.add_constraint('{relation}', 'k', capacity => 6, predicate => '{predicate or "true"}');
        INSERT INTO t SELECT 1, false FROM generate_series(1, 3)""")
    [ann] = clients(race, 1)
    ann.do(*[ADD_FIRM] * 3, *[f"INSERT INTO t VALUES ({9 + n}, true)" for n in range(checks)])
    return ann, definition


@pytest.mark.parametrize("way", UNCHECKED)
@pytest.mark.parametrize("name", DEFINITIONS)
def test_rows_that_an_unchecked_command_brings_in_count_at_the_next_check(race, name, way):
    ann, definition = given_definition(race, name)
    race.given(UNCHECKED[way].format(definition.format("true")))
    assert ann.step(ADD_FIRM) == REFUSED


@pytest.mark.parametrize("name", ["function", "function in a view"])
@AFTER_A_FEW_CHECKS
def test_a_running_statement_counts_what_an_unchecked_command_has_brought_in(race, name, checks):
    ann, definition = given_definition(race, name, checks)
    ann.begin(*["INSERT INTO t VALUES (2, true)"] * 2)
    ann.run_until(PUBLISHED, f"{ADD_FIRM} RETURNING pg_advisory_xact_lock_shared(pg_backend_pid(), {PUBLISHED})")
    race.given(AS_REPLICA.format(definition.format("true")))
    assert ann.resume() == REFUSED


@AFTER_A_FEW_CHECKS
def test_a_waiting_check_counts_what_an_unchecked_command_has_brought_in(race, checks):
    ann, definition = given_definition(race, "function", checks)
    [bob] = clients(race, 1)
    bob.begin(*[ADD_FIRM] * 3)
    assert ann.step(ADD_FIRM) == WAITS
    race.given(AS_REPLICA.format(definition.format("true")))
    bob.do("ROLLBACK")
    assert ann.finish() == REFUSED


def test_a_transaction_that_replaces_a_view_uses_no_tally(race):
    ann, definition = given_definition(race, "inner view")
    race.given("ALTER EVENT TRIGGER resched_check_alter DISABLE")
    ann.begin(definition.format("firm"), ADD_FIRM, ADD_FIRM, definition.format("true"))
    assert ann.step(ADD_FIRM) == REFUSED


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE tickets ENABLE TRIGGER tickets_show_capacity_resched_replica",
        "DROP TRIGGER tickets_show_capacity_resched_replica ON tickets",
    ],
    ids=["origin", "dropped"],
)
def test_a_table_that_is_not_watched_is_scanned(sale, change):
    [ann] = clients(sale, 1)
    ann.do(change, buy(1), buy(1), AS_REPLICA.format(buy(4)))
    assert ann.step(buy(1)) == REFUSED


def test_a_transaction_that_alters_the_table_uses_no_tally(sale):
    [ann] = clients(sale, 1)
    toggled = AS_REPLICA.format("ALTER TABLE tickets {} TRIGGER tickets_show_capacity")
    ann.begin(toggled.format("DISABLE"), toggled.format("ENABLE"), buy(1), buy(1))
    ann.do(toggled.format("DISABLE"), buy(4), toggled.format("ENABLE"))
    assert ann.step(buy(1)) == REFUSED


def test_a_partition_whose_guard_is_off_counts_for_the_others(race):
    race.given("""
        CREATE TABLE t (part int, k int DEFAULT 1, d daterange DEFAULT '(,)') PARTITION BY LIST (part);
        CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
        SELECT resched.add_constraint('t', 'k', 'd', capacity => 8, name => 'guard')""")
    ann, bob = clients(race, 2)
    ann.begin()
    warm(ann, "INSERT INTO t1 VALUES (1)")
    bob.do("ALTER TABLE t2 DISABLE TRIGGER guard")
    ann.do("INSERT INTO t1 VALUES (1)", "INSERT INTO t1 VALUES (1)")
    bob.do("INSERT INTO t2 VALUES (2), (2), (2)")
    assert ann.step("INSERT INTO t1 VALUES (1)") == REFUSED


@pytest.fixture
def sold_out(sale):
    [ann] = clients(sale, 1)
    ann.do(buy(6, note="last"))
    assert ann.step(buy(1)) == REFUSED
    assert without_a_scan(ann, buy(1)) == REFUSED
    return sale


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_removal_in_flight_is_waited_for(sold_out, ending):
    ann, bob = clients(sold_out, 2)
    ann.begin("DELETE FROM tickets WHERE note = 'last'")
    assert bob.step(buy(1)) == WAITS
    ann.do(ending)
    assert bob.finish() == (DONE if ending == "COMMIT" else REFUSED)


@pytest.fixture(params=["t", "v"], ids=["table", "view"])
def full_partition(race, request):
    """The rows of t2 fill the key, and its tally knows.  With its CHECK, t2 need not be altered to be detached."""
    race.given(f"""
        CREATE TABLE t (part int, k int DEFAULT 1, d daterange DEFAULT '(,)') PARTITION BY LIST (part);
        CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE t2 PARTITION OF t (part NOT NULL CHECK (part = 2)) FOR VALUES IN (2);
        CREATE VIEW v AS TABLE t; SELECT resched.add_constraint('{request.param}', 'k', 'd', capacity => 3)""")
    [ann] = clients(race, 1)
    ann.do(*["INSERT INTO t VALUES (2)"] * 3)
    assert ann.step(INTO_T1) == REFUSED
    assert without_a_scan(ann, INTO_T1) == REFUSED
    return race


INTO_T1 = "INSERT INTO t VALUES (1)"
IS_BLOCKED = "SELECT pg_blocking_pids(%s) <> '{}'"


@pytest.mark.parametrize(
    "removal", ["TRUNCATE t2", "ALTER TABLE t2 DISABLE TRIGGER ALL; DELETE FROM t2"], ids=["truncate", "disabled"]
)
def test_an_unwatched_removal_in_flight_is_waited_for(full_partition, removal):
    ann, bob = clients(full_partition, 2)
    assert bob.step(INTO_T1) == REFUSED
    ann.begin(removal)
    bob.send(INTO_T1)
    wait_until(lambda: bob.has_ended() or one(full_partition.db, IS_BLOCKED, bob.pid))
    ann.do("COMMIT")
    assert bob.finish() == DONE


def test_a_partition_that_is_being_detached_fills_no_key(full_partition):
    ann, bob, reader = clients(full_partition, 3)
    bob.begin(level="REPEATABLE READ")
    reader.begin("TABLE t")
    ann.send("ALTER TABLE t DETACH PARTITION t2 CONCURRENTLY")
    wait_until(lambda: one(full_partition.db, "SELECT bool_or(inhdetachpending) FROM pg_inherits"))
    outcome = bob.step(INTO_T1)
    bob.do("ROLLBACK")
    reader.do("ROLLBACK")
    assert (outcome, ann.finish()) == (DONE, DONE)


def test_a_removal_during_a_refill_is_not_forgotten(sold_out):
    ann, bob = clients(sold_out, 2)
    bob.do("UPDATE tickets SET seats = seats WHERE note = 'last'")
    ann.run_until(SCANNING, buy(1))
    bob.do("DELETE FROM tickets WHERE note = 'last'")
    ann.resume()
    assert bob.step(buy(6)) == DONE


def test_what_a_refill_did_not_read_is_not_taken_as_full_after_a_removal(sold_out):
    [ann] = clients(sold_out, 1)
    ann.do("DELETE FROM tickets WHERE note = 'last'", buy(1, days="[2130-02-01,2130-02-02)"))
    assert ann.step(buy(6)) == DONE


def test_a_key_is_full_only_until_a_hold_lapses(sale):
    [ann] = clients(sale, 1)
    lapses = one(sale.db, "SELECT clock_timestamp() + '1 s'")
    ann.do(buy(6, lapses=lapses))
    ann.step(f"BEGIN; {buy(1)}; ROLLBACK")
    ann.do("ROLLBACK")
    wait_until(lambda: one(sale.db, "SELECT clock_timestamp() > %s", lapses))
    assert ann.step(buy(5)) == DONE


def test_a_row_that_only_replaces_another_is_let_be_in_an_excess(sold_out):
    ann, bob = clients(sold_out, 2)
    ann.do(f"SELECT resched.force($${buy(2, note='forced')}$$)")
    ann.begin("DELETE FROM tickets WHERE note = 'forced'")
    assert bob.step(buy(1)) == REFUSED
    assert ann.step(buy(2)) == DONE


def test_a_past_that_a_rename_carries_along_is_counted(race):
    past = "[2000-01-01,2000-01-03)"
    race.given(SALE, "SELECT resched.add_constraint('tickets', 'show', 'days', capacity => 4, name => 'zz_rows')")
    [ann] = clients(race, 1)
    warm(ann, buy(1, show="2", days=past))
    ann.do("DELETE FROM tickets WHERE show = 2", buy(1, show="2", days=past), buy(1, show="2", days=past))
    ann.do("DELETE FROM tickets WHERE show = 2", f"BEGIN; {buy(1, show='2', days=past)}; ROLLBACK")
    ann.do("DELETE FROM shows WHERE id = 2", *[buy(2, days=past)] * 4, "UPDATE shows SET seats = 1")
    ann.do("UPDATE shows SET id = 2", "UPDATE shows SET seats = 99")
    assert ann.step(buy(1, show="2", days=past)) == REFUSED


LENDING = """
    CREATE TABLE gear (gear text, stock int);
    CREATE TABLE loan (id int PRIMARY KEY, during daterange, firm boolean);
    CREATE TABLE line (loan int, gear text DEFAULT 'camera');
    CREATE VIEW lent AS SELECT gear, during FROM line JOIN loan ON id = loan WHERE firm;
    SELECT resched.add_constraint('lent', 'gear', 'during', supply => 'gear', supply_amount => 'stock');
    INSERT INTO gear VALUES ('camera', {stock});
    INSERT INTO loan VALUES (1, '[2130-01-01,2130-01-05)', true), (2, '[2130-01-01,2130-01-05)', false);
    INSERT INTO line SELECT 2 FROM generate_series(1, {stock} - 3)
"""
LEND = "INSERT INTO line VALUES (1)"


@pytest.mark.parametrize("stock", [8, 300])
def test_all_the_rows_that_a_header_brings_into_a_view_count(race, stock):
    race.given(LENDING.format(stock=stock))
    [ann] = clients(race, 1)
    warm(ann, LEND)
    ann.do("UPDATE loan SET firm = true")
    assert ann.step(LEND) == REFUSED


def test_a_row_of_a_view_that_is_joined_to_itself_counts_once(race):
    race.given("""
        CREATE TABLE guests (id serial PRIMARY KEY, host int, hall int DEFAULT 1, days daterange DEFAULT '(,)');
        CREATE VIEW seated AS SELECT host.hall, host.days FROM guests guest JOIN guests host ON host.id = guest.host;
        SELECT resched.add_constraint('seated', 'hall', 'days', capacity => 4)""")
    [ann] = clients(race, 1)
    ann.do("INSERT INTO guests VALUES (0, 0)")
    ann.do("INSERT INTO guests (host) VALUES (0)", "INSERT INTO guests (host) VALUES (0)")
    ann.do(*["BEGIN; INSERT INTO guests (host) VALUES (0); ROLLBACK"] * 2)
    assert ann.step("INSERT INTO guests VALUES (9, 9)") == DONE
    assert ann.step("INSERT INTO guests VALUES (10, 10)") == REFUSED


def test_a_negative_supply_counts_once(race):
    race.given(LENDING.format(stock=8))
    [ann] = clients(race, 1)
    ann.do(AS_REPLICA.format("INSERT INTO gear VALUES ('camera', -2)"))
    assert [ann.step(LEND) for _ in range(7)] == [DONE] * 6 + [REFUSED]


@pytest.mark.parametrize("threshold", [-1, 0])
def test_supplies_without_a_limit_add_up_to_none(race, threshold):
    race.given(LENDING.format(stock="NULL"))
    [ann] = clients(race, 1)
    ann.do(f"SET resched.tally_threshold = {threshold}")
    ann.begin("INSERT INTO gear VALUES ('camera', NULL)")
    assert [ann.step(LEND) for _ in range(3)] == [DONE] * 3


def test_a_view_whose_table_has_lost_its_trigger_is_scanned(race):
    race.given(LENDING.format(stock=8), "SELECT resched.add_constraint('loan', 'id', 'during', capacity => 1)")
    [ann] = clients(race, 1)
    ann.do("DROP TRIGGER lent_gear_capacity ON loan", LEND, LEND, LEND, "UPDATE loan SET firm = true")
    assert ann.step(LEND) == REFUSED


@pytest.fixture
def club(race):
    race.given("INSERT INTO resched.quotas (owner, amount) VALUES ('club', 'seats=12')")
    race.given("INSERT INTO resched.owners VALUES ('ann', 'club'), ('bob', NULL)")
    return race


def test_an_owner_that_joins_an_account_brings_its_load(club):
    [ann] = clients(club, 1)
    ann.do(booking(8, "osprey", owner="bob"))
    warm(ann, booking(1, owner="ann"))
    ann.do("UPDATE resched.owners SET parent = 'club' WHERE name = 'bob'")
    assert ann.step(booking(2, owner="ann")) == REFUSED


def test_an_owner_that_leaves_an_account_unwatched_is_waited_for(club):
    ann, bob = clients(club, 2)
    ann.do(booking(8, "osprey", owner="ann"), booking(4, owner="ann"))
    assert bob.step(booking(1, owner="club")) == REFUSED
    ann.begin("ALTER TABLE resched.owners DISABLE TRIGGER USER", "DELETE FROM resched.owners WHERE name = 'ann'")
    assert bob.step(booking(1, owner="club")) == WAITS
    ann.do("COMMIT")
    assert bob.finish() == DONE


def test_no_refill_rests_on_a_capacity_that_is_being_changed(club):
    ann, bob = clients(club, 2)
    ann.do(booking(1, "osprey", owner="ann", exclusive="true"), booking(1, owner="ann"))
    bob.begin("INSERT INTO resched.capacities (instance, amount) VALUES ('osprey', 'seats=2')")
    ann.do(booking(1, owner="ann"))
    bob.do("COMMIT")
    assert ann.step(booking(1, owner="ann")) == REFUSED


def test_no_refill_rests_on_a_capacity_that_a_cursor_changed_before_it_failed(club):
    ann, bob = clients(club, 2)
    ann.do(booking(1, "osprey", owner="ann", exclusive="true"), booking(1, owner="ann"))
    club.given("""CREATE FUNCTION extend(divisor int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO resched.capacities (instance, amount) SELECT 'osprey', 'seats=2' WHERE 1 / divisor = 1; END $$""")
    bob.begin("DECLARE c CURSOR FOR SELECT extend(n) FROM generate_series(1, 0, -1) n", "FETCH c", "SAVEPOINT s")
    assert bob.step("FETCH c") == "22012"
    bob.do("ROLLBACK TO s", "CLOSE c")
    ann.do(booking(1, owner="ann"))
    bob.do("COMMIT")
    assert ann.step(booking(1, owner="ann")) == REFUSED


@pytest.mark.parametrize(("capped", "budgeted"), [("ann", "club"), ("club", "ann")])
def test_a_gauge_is_debited_outside_its_quota_too(race, capped, budgeted):
    race.given(f"""
        INSERT INTO resched.quotas (owner, amount, during) VALUES ('{capped}', 'seats=8', {window(10, 12)});
        INSERT INTO resched.quotas (owner, hours) VALUES ('{budgeted}', 'seats=999');
        INSERT INTO resched.owners VALUES ('ann', 'club')""")
    [ann] = clients(race, 1)
    ann.do("SET resched.check_tallies = on")
    warm(ann, booking(1, owner="ann"))
    ann.do(booking(1, during=(14, 16), owner=capped))
    assert without_a_scan(ann, booking(1, owner="ann")) == DONE


@pytest.mark.parametrize("rule", ["max_duration", "max_advance", "max_hold"])
def test_no_tally_is_kept_of_how_far_bookings_break_a_rule(race, rule):
    """The budget has a refill read the whole day, but a breach is measured only near the booking that is checked."""
    race.given(f"""
        INSERT INTO resched.quotas (owner, {rule}, during) VALUES ('ann', '1 hour', {window(10, 12)});
        INSERT INTO resched.quotas (owner, hours, period) VALUES ('ann', 'seats=999', 'day')""")
    outside = booking(1, during=(2, 4), owner="ann", state="held")
    move_inside = f"UPDATE resched.bookings SET during = {window(10, 12)} WHERE id = 1"
    race.given(outside, outside, outside)
    [ann] = clients(race, 1)
    ann.do("SET resched.check_tallies = on")
    assert [ann.step(move_inside) for _ in range(3)] == [REFUSED] * 3
    assert ann.step(outside) == DONE


@pytest.mark.parametrize("during", ["[2130-01-01,2134-01-01)", "[2130-01-01,)"])
def test_a_booking_of_years_is_judged_in_every_period_that_has_other_load(race, during):
    race.given("INSERT INTO resched.quotas (owner, hours, period) VALUES ('ann', 'seats=30', 'day')")
    [ann] = clients(race, 1)
    book = "INSERT INTO resched.bookings (instance, owner, during, demand) VALUES ('kestrel', 'ann', '{}', 'seats=1')"
    warm(ann, book.format("[2132-01-01 10:00,2132-01-01 14:00)"))
    assert ann.step(book.format(during)) == REFUSED


@pytest.fixture
def heron(race):
    """Its cpu has a tally, and 5 of its 8 cores are left."""
    race.given("SELECT resched.add_instance('heron', 'cpu=8', numa_nodes => 1)")
    [ann] = clients(race, 1)
    warm(ann, booking("cpu=1", "heron"))
    return ann


def test_a_device_is_not_taken_twice_where_the_total_has_room(heron):
    pinned = booking("cpu=1", "heron", pins="cpu/0=1")
    assert [heron.step(pinned), heron.step(pinned)] == [DONE, REFUSED]


def test_what_is_pinned_to_a_failed_device_counts_again_once_it_is_mended(heron):
    heron.do(booking("cpu=1", "heron", pins="cpu/0=1"), f"BEGIN; {booking('cpu=4', 'heron')}; ROLLBACK")
    heron.do("UPDATE resched.devices SET healthy = false WHERE kind = 'cpu' AND ordinal = 0", booking("cpu=1", "heron"))
    heron.do("UPDATE resched.devices SET healthy = true")
    assert heron.step(booking("cpu=4", "heron")) == REFUSED


def test_the_check_of_tallies_finds_one_that_is_too_low(sale):
    [ann] = clients(sale, 1)
    ann.do(buy(3, note="void"), AS_REPLICA.format(UNDEBITED["function"]), "SET resched.check_tallies = on")
    assert ann.step(buy(1)) == "XX000"


def test_a_table_with_a_constraint_can_become_a_partition_of_its_namesake(race):
    race.given("""
        CREATE TABLE t (k int, d daterange); SELECT resched.add_constraint('t', 'k', 'd', capacity => 2, name => 'old');
        ALTER TABLE t RENAME TO t_old;
        CREATE TABLE t (LIKE t_old) PARTITION BY LIST (k);
        SELECT resched.add_constraint('t', 'k', 'd', capacity => 9)""")
    [ann] = clients(race, 1)
    assert ann.step("ALTER TABLE t ATTACH PARTITION t_old DEFAULT") == DONE


def test_a_writer_needs_no_grant_where_functions_get_none_by_default():
    with new_server("tallies") as server, server.connect() as connection:
        connection.execute(f"""
            ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
            CREATE EXTENSION resched CASCADE; {KEYS}; CREATE ROLE clerk; GRANT ALL ON t TO clerk""")
        connection.execute("SET ROLE clerk; INSERT INTO t VALUES ('a')")
        connection.execute("UPDATE t SET k = 'b'; DELETE FROM t")


def fill_and_refuse(connection, keys):
    connection.execute(f"""
        {EVERY_KEY}; SET resched.check_tallies = on;
        DO $$ BEGIN
            FOR round IN 1..3 LOOP
                FOR k IN 1..{keys} LOOP INSERT INTO t VALUES (repeat('key', 300) || k); END LOOP;
            END LOOP;
        END $$""")
    for key in (1, keys):
        with pytest.raises(psycopg.errors.ExclusionViolation):
            connection.execute(f"INSERT INTO t VALUES (repeat('key', 300) || {key})")


KEYS = "CREATE TABLE t (k text, d daterange DEFAULT '(,)'); SELECT resched.add_constraint('t', 'k', 'd', capacity => 3)"


def test_more_keys_than_the_memory_holds_cost_only_speed():
    with new_server("tallies") as server, server.connect() as connection:
        connection.execute(f"CREATE EXTENSION resched CASCADE; {KEYS}")
        fill_and_refuse(connection, 5000)
        accepted, scanned = connection.execute("SELECT accepted, scanned FROM resched.check_counts()").fetchone()
        assert 0 < accepted < 5000 < scanned


def test_a_server_with_no_shared_memory_to_spare_scans():
    with new_server("tallies", "max_connections=5", "max_locks_per_transaction=10") as server:
        with server.connect() as connection, pytest.raises(psycopg.errors.OutOfMemory):
            connection.execute("SELECT pg_advisory_xact_lock(n) FROM generate_series(1, 1000000) n")
        with server.connect() as connection:
            connection.execute(f"CREATE EXTENSION resched CASCADE; {KEYS}")
            fill_and_refuse(connection, 2)
            assert one(connection, "SELECT accepted FROM resched.check_counts()") == 0


def test_a_database_does_not_inherit_the_tallies_of_one_that_had_its_oid():
    with new_server("tallies") as server, server.connect() as admin:
        if admin.info.server_version < 150000:
            pytest.skip("a database's OID cannot be chosen")

        def run(database, statements):
            with server.connect(database) as connection:
                connection.execute(f"{EVERY_KEY}; {statements}")

        admin.execute("CREATE DATABASE master")
        run("master", f"CREATE EXTENSION resched CASCADE; {KEYS}")
        admin.execute("CREATE DATABASE copy TEMPLATE master OID 99999")
        run("copy", "INSERT INTO t VALUES ('a'); INSERT INTO t VALUES ('a')")
        admin.execute("DROP DATABASE copy")
        run("master", "INSERT INTO t VALUES ('a'), ('a'), ('a')")
        admin.execute("CREATE DATABASE copy TEMPLATE master OID 99999")
        with pytest.raises(psycopg.errors.ExclusionViolation):
            run("copy", "INSERT INTO t VALUES ('a')")


def test_a_prepared_row_counts_after_a_crash():
    with new_server("tallies", "max_prepared_transactions=1") as server:
        with server.connect() as connection:
            connection.execute(f"CREATE EXTENSION resched CASCADE; {KEYS}")
            connection.execute("BEGIN; INSERT INTO t VALUES ('a'); PREPARE TRANSACTION 'one'")
        server.crash()
        with server.connect() as connection:
            connection.execute(f"{EVERY_KEY}; INSERT INTO t VALUES ('a'); INSERT INTO t VALUES ('a')")
            connection.execute("COMMIT PREPARED 'one'")
            with pytest.raises(psycopg.errors.ExclusionViolation):
                connection.execute("INSERT INTO t VALUES ('a')")
