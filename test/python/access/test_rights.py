"""Who may do and see what."""

import pytest

from booking import add_instance, fails, hours, insert, one, refused, rows
from plans import explain, searches_by_window

ROLES = ["lumen", "quill", "warden", "keeper", "stranger"]


@pytest.fixture(scope="module", autouse=True)
def roles(admin):
    for role in ROLES:
        admin.execute(f"CREATE ROLE {role} LOGIN")
    yield
    admin.execute(f"DROP ROLE {', '.join(ROLES)}")


@pytest.fixture
def users(db, connect):
    """Connections by role: keeper owns the tables, warden is an admin, and lumen and quill book for themselves."""
    db.execute("SELECT resched.setup('keeper')")
    connections = {role: connect(user=role) for role in ROLES}
    connections["keeper"].execute("""
        SELECT resched.grant_access('warden', 'admin');
        SELECT resched.grant_access(role, 'book', own_only => true) FROM unnest('{lumen, quill}'::text[]) role
    """)
    add_instance(connections["warden"], "kestrel", "gpu=8")
    return connections


def denied(saying=""):
    return fails("42501", saying)


@pytest.mark.parametrize("force", ["FORCE", "NO FORCE"])
def test_hidden_bookings_count_but_are_not_named(users, force):
    users["keeper"].execute(f"ALTER TABLE resched.bookings {force} ROW LEVEL SECURITY")
    insert(users["lumen"], "kestrel", hours(1, 2), "gpu=5", id=4711)
    quill = users["quill"]
    with refused("gpu has 3 of 8 free") as caught:
        insert(quill, "kestrel", hours(1, 2), "gpu=5")
    assert "lumen" not in str(caught.value)
    assert "4711" not in str(caught.value)

    mine = insert(quill, "kestrel", hours(1, 2), "gpu=1")
    assert rows(quill, "SELECT used, bookings FROM resched.conflicts('kestrel', %s, 'gpu=5')", hours(1, 2)) == [
        (6, [mine])
    ]
    assert rows(quill, "SELECT id FROM resched.overlapping(%s)", hours(1, 2)) == [(mine,)]
    assert one(quill, "SELECT resched.available('kestrel', %s, %s)::text", hours(1, 2), [mine, 4711]) == "gpu=3"
    assert one(users["warden"], "SELECT count(*) FROM resched.bookings") == 2


def test_the_guard_sees_past_forced_row_security_on_every_table(users):
    insert(users["lumen"], "kestrel", hours(1, 2), "gpu=5")
    keeper = users["keeper"]
    keeper.execute("""
        ALTER TABLE resched.bookings FORCE ROW LEVEL SECURITY;
        CREATE POLICY blind ON resched.bookings AS RESTRICTIVE TO keeper USING (owner = 'keeper');
        ALTER TABLE resched.devices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY
    """)
    with refused("gpu would have 4, with 5 booked.") as caught:
        keeper.execute("SELECT resched.set_capacity('kestrel', 'gpu=4')")
    assert "In the way" not in str(caught.value)
    assert one(keeper, "SELECT gpus FROM resched.book(%s, 'gpu=3')", hours(1, 2)) == "5,6,7"


def test_a_quota_cannot_be_dodged(users):
    users["warden"].execute("INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'gpu=1')")
    lumen = users["lumen"]
    with refused('quota of owner "lumen"'):
        insert(lumen, "kestrel", hours(1, 2), "gpu=2")
    with denied("row-level security"):
        insert(lumen, "kestrel", hours(1, 2), "gpu=2", owner="quill")
    with denied("row-level security"):
        lumen.execute("SELECT resched.book(%s, 'gpu=2', owner => 'quill')", [hours(1, 2)])
    with denied("blocked"):
        insert(lumen, "kestrel", hours(1, 2), "gpu=2", state="blocked")
    with denied():
        lumen.execute("DELETE FROM resched.quotas")
    fits = "SELECT resched.fits('kestrel', %s, 'gpu=2', owner => 'lumen')"
    assert (one(lumen, fits, hours(1, 2)), one(users["quill"], fits, hours(1, 2))) == (False, True)


QUESTIONS = [
    "resched.fits('kestrel', '(,)')",
    "resched.available('kestrel', '(,)')",
    "resched.conflicts('kestrel', '(,)', 'gpu=1')",
    "resched.timeline('kestrel', '(,)')",
    "resched.earliest('kestrel', 'gpu=1', '1h')",
    "resched.overlapping('(,)', 'kestrel')",
    "resched.pick_gpus('kestrel', '(,)', 'gpu=1')",
    "resched.cpu_plans('kestrel', '(,)', 1)",
    "resched.shared_cpus('kestrel', '(,)')",
]
SEARCHES = ["resched.candidates('(,)', '')", "resched.openings('', '1h')", "resched.audit()"]


def test_questions_need_select_and_sight_of_the_instance(users):
    insert(users["lumen"], "kestrel", hours(1, 2), "gpu=5")
    users["warden"].execute("SELECT resched.set_capacity('kestrel', 'gpu=4', force => true)")
    users["keeper"].execute("""
        ALTER TABLE resched.instances ENABLE ROW LEVEL SECURITY;
        CREATE POLICY seeing ON resched.instances TO lumen USING (true)
    """)
    for question in QUESTIONS + SEARCHES:
        with denied():
            users["stranger"].execute(f"SELECT * FROM {question}")
    for question in QUESTIONS:
        users["lumen"].execute(f"SELECT * FROM {question}")
        with fails("P0002"):
            users["quill"].execute(f"SELECT * FROM {question}")
    for search in SEARCHES:
        assert [one(users[role], f"SELECT count(*) FROM {search}") for role in ("lumen", "quill")] == [1, 0]
    with fails("23503", 'instance "kestrel" does not exist'):
        insert(users["quill"], "kestrel", hours(1, 2), "gpu=1")


def test_a_writer_who_cannot_read_gets_no_figures(users):
    users["keeper"].execute("GRANT INSERT ON resched.bookings TO stranger")
    write = "INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', '(,)', 'gpu=5')"
    users["stranger"].execute(write)
    with refused() as caught:
        users["stranger"].execute(write)
    assert caught.value.diag.message_detail is None


def test_only_an_admin_blocks_or_forces(users):
    booking = insert(users["lumen"], "kestrel", hours(1, 2), "gpu=5")
    for call in [
        "block('kestrel', '(,)')",
        "set_capacity('kestrel', 'gpu=1', force => true)",
        "set_capacity('kestrel', 'gpu=9')",
    ]:
        with denied():
            users["lumen"].execute(f"SELECT resched.{call}")
    warden = users["warden"]
    with refused(f"In the way is booking {booking}."):
        warden.execute("SELECT resched.block('kestrel', %s)", [hours(0, 3)])
    assert one(warden, "SELECT state FROM resched.block('kestrel', %s, force => true)", hours(0, 3)) == "blocked"
    assert ("exclusive", hours(1, 2), 1, 2) in rows(
        warden, "SELECT dimension, during, capacity, used FROM resched.audit()"
    )

    users["keeper"].execute("SELECT resched.grant_access('quill', 'book')")
    for change in ["DELETE FROM resched.bookings", "UPDATE resched.bookings SET state = 'cancelled'"]:
        with denied("blocked"):
            users["quill"].execute(change)


@pytest.mark.parametrize("timing", ["IMMEDIATE", "DEFERRED"])
def test_forcing_covers_one_write(users, timing):
    warden = users["warden"]
    insert(warden, "kestrel", hours(1, 2), "gpu=5")
    force = f"SET CONSTRAINTS ALL {timing}; SELECT resched.set_capacity('kestrel', 'gpu=4', force => true)"
    with refused(), warden.transaction():
        warden.execute(force)
        warden.execute("SELECT resched.set_capacity('kestrel', 'gpu=3')")
    with refused(), warden.transaction():
        warden.execute(force)
        insert(warden, "kestrel", hours(1, 2), "gpu=1")
    with warden.transaction():
        warden.execute(force)
        insert(warden, "kestrel", hours(2, 3), "gpu=4")
    assert rows(warden, "SELECT dimension, during, capacity, used FROM resched.audit()") == [("gpu", hours(1, 2), 4, 5)]


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ("DELETE FROM resched.bookings", False),
        ("UPDATE resched.bookings SET state = 'cancelled'", False),
        ("UPDATE resched.bookings SET state = 'held'", False),
        ("UPDATE resched.bookings SET demand = 'gpu=1'", False),
        ("UPDATE resched.bookings SET pins = 'gpu/6=1, gpu/7=1'", False),
        ("UPDATE resched.bookings SET during = tstzrange(now(), upper(during))", False),
        ("UPDATE resched.bookings SET during = tstzrange(lower(during), now() - interval '1s')", False),
        ("UPDATE resched.bookings SET during = tstzrange(lower(during), now())", True),
        ("UPDATE resched.bookings SET during = tstzrange(lower(during), NULL)", True),
        ("""UPDATE resched.bookings SET meta = '{"job": 7}'""", True),
    ],
)
def test_only_an_admin_changes_history(users, change, allowed):
    insert(users["lumen"], "kestrel", "[2020-01-01, 2100-01-01)", "gpu=2")
    if not allowed:
        with denied("elapsed time"):
            users["lumen"].execute(change)
    assert users["lumen" if allowed else "warden"].execute(change).rowcount == 1


def test_truncating_is_a_lowering(users):
    warden = users["warden"]
    insert(warden, "kestrel", "[2020-01-01, 2020-01-02)", "gpu=2")
    booking = insert(warden, "kestrel", hours(1, 2), "gpu=2")
    for table in ("capacities", "devices"):
        with refused(f"In the way is booking {booking}."):
            warden.execute(f"TRUNCATE resched.{table}")
    users["keeper"].execute("GRANT TRUNCATE ON resched.bookings TO lumen")
    with denied("admin"):
        users["lumen"].execute("TRUNCATE resched.bookings")
    with warden.transaction(force_rollback=True):
        warden.execute("TRUNCATE resched.instances CASCADE")
    warden.execute("DELETE FROM resched.bookings WHERE id = %s", [booking])
    warden.execute("TRUNCATE resched.capacities, resched.devices")


def test_a_level_replaces_the_last(users):
    insert(users["lumen"], "kestrel", hours(1, 2), "gpu=1")
    users["keeper"].execute("SELECT resched.grant_access('quill', 'read')")
    assert one(users["quill"], "SELECT count(*) FROM resched.bookings") == 1
    with denied():
        insert(users["quill"], "kestrel", hours(1, 2), "gpu=1")
    with denied():
        users["warden"].execute("SELECT resched.grant_access('quill', 'admin')")
    with fails("22023"):
        users["keeper"].execute("SELECT resched.grant_access('quill', 'write')")
    with fails("42704"):
        users["keeper"].execute("SELECT resched.grant_access('quill; --', 'read')")


def test_overlapping_uses_the_index_under_row_security(users):
    lumen = users["lumen"]
    lumen.execute("""
        INSERT INTO resched.bookings (instance, during, demand)
        SELECT 'kestrel', resched.span(timestamptz '2130-03-01' + n * interval '1 hour'), ''
        FROM generate_series(1, 20000) n
    """)
    users["keeper"].execute("ANALYZE resched.bookings")
    assert searches_by_window(explain(lumen, "SELECT * FROM resched.overlapping(%s)", hours(5, 7)))
    assert not searches_by_window(explain(lumen, "SELECT * FROM resched.bookings WHERE during && %s", hours(5, 7)))


@pytest.mark.parametrize(
    ("function", "timing"),
    [("guard", "AFTER"), ("complete_booking", "BEFORE"), ("authorize", "BEFORE")],
)
def test_our_triggers_refuse_other_tables(users, db, function, timing):
    db.execute("CREATE TABLE mine (LIKE resched.bookings INCLUDING ALL); ALTER TABLE mine OWNER TO stranger")
    stranger = users["stranger"]
    stranger.execute(
        f"CREATE TRIGGER t {timing} INSERT ON mine FOR EACH ROW EXECUTE FUNCTION resched_internal.{function}()"
    )
    with fails("39P01", "does not belong"):
        stranger.execute("INSERT INTO mine (instance, during, demand) VALUES ('kestrel', '(,)', 'gpu=99')")


def test_nothing_is_found_through_the_search_path(users, db):
    db.execute("""
        CREATE SCHEMA decoy; GRANT USAGE ON SCHEMA decoy TO PUBLIC;
        CREATE FUNCTION decoy.same(text, text) RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 = 1';
        CREATE OPERATOR decoy.= (FUNCTION = decoy.same, LEFTARG = text, RIGHTARG = text);
        CREATE OPERATOR decoy.<> (FUNCTION = decoy.same, LEFTARG = text, RIGHTARG = text);
        CREATE TABLE decoy.bookings (); CREATE TABLE decoy.instances (); CREATE TABLE decoy.capacities ()
    """)
    for role in ("warden", "lumen"):
        users[role].execute("SET search_path = decoy, pg_catalog")
    users["warden"].execute(
        "SELECT resched.add_instance('osprey', 'gpu=1', 'east'), resched.set_capacity('osprey', 'cpu=1')"
    )
    assert (
        one(users["lumen"], "SELECT instance FROM resched.book(%s, 'cpu=1', cluster => 'east')", hours(1, 2))
        == "osprey"
    )
    for question in QUESTIONS + SEARCHES + ["resched.overlapping('(,)')"]:
        users["lumen"].execute(f"SELECT * FROM {question}")


@pytest.mark.parametrize("schema", ["AUTHORIZATION stranger", "; GRANT CREATE ON SCHEMA resched TO PUBLIC"])
def test_the_schema_must_be_a_superusers_alone(connect, schema):
    conn = connect()
    conn.execute(f"CREATE SCHEMA resched {schema}")
    with denied("not a superuser"):
        conn.execute("CREATE EXTENSION resched CASCADE")
