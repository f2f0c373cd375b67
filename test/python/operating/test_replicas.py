"""The questions and reports on a streaming standby and on a logical subscriber."""

import psycopg
import pytest

import estate
from booking import accepts, fails, hours, insert, one, rows
from conftest import ROOT
from doc_examples import check_page, read_statements, section
from racing import wait_until
from servers import new_server, standby_of

DAY = "'[2130-03-01Z,2130-03-02Z)'"
STAYS = """'"Front Desk"."Stays"'"""
QUESTIONS = {
    "allowance": "'estate_team', '2130-03-01 12:00Z'",
    "audit": DAY,
    "available": f"'kestrel', {DAY}",
    "candidates": f"{DAY}, 'cpu=3'",
    "chart": DAY,
    "chart_svg": DAY,
    "conflicts": f"'kestrel', {DAY}, 'cpu=16'",
    "cpu_plans": f"'kestrel', {DAY}, 2",
    "earliest": "'kestrel', 'cpu=16', '1 hour', '[2130-03-01Z,)'",
    "first_opening": f"{STAYS}, 1, 2, '2 days', daterange('2130-03-01', NULL)",
    "fits": f"'kestrel', {DAY}, 'gpu=1', owner => 'estate_team'",
    "free_slots": f"{STAYS}, 1, datemultirange(daterange('2130-03-01', '2130-03-20')), '2 days'",
    "has_room": f"{STAYS}, 1, daterange('2130-03-01', '2130-03-04')",
    "library_version": "",
    "openings": "'cpu=8', '1 hour', '[2130-03-01Z,)'",
    "overlapping": DAY,
    "pick_clusters": f"'cpu', 4, 'aggregated', {DAY}, 'cpu=4'",
    "pick_gpus": f"'kestrel', {DAY}, 'gpu=2'",
    "planner": f"false, {DAY}",
    "remaining": f"{STAYS}, 1, daterange('2130-03-01', '2130-03-04')",
    "remaining_timeline": f"{STAYS}, 1, daterange('2130-02-27', '2130-03-12')",
    "replica_capacity": f"'kestrel', {DAY}, 'cpu=2', pin_cpus => true",
    "request": f"'kestrel', {DAY}",
    "shared_cpus": f"'kestrel', {DAY}",
    "timeline": f"'kestrel', {DAY}, '6 hours'",
    "usage": DAY,
    "utilization": f"{DAY}, '12 hours'",
    "violations": STAYS,
    "why_not": f"{DAY}, 'cpu=16', owner => 'estate_team'",
}
MARCH = "daterange('2130-02-27', '2130-03-12')"
# The same questions, of a view with a supply and of tables that are guarded as one.
DERIVED = [
    f"first_opening({estate.LENT}, 'kayak', 3, '2 days', daterange('2130-03-01', NULL))",
    f"free_slots({estate.LENT}, 'kayak', datemultirange({MARCH}), '1 day')",
    f"has_room({estate.LENT}, 'kayak', {MARCH})",
    f"remaining({estate.LENT}, 'kayak', {MARCH})",
    f"remaining_timeline({estate.LENT}, 'kayak', {MARCH})",
    f"remaining_timeline('passes', 'north', {MARCH})",
    "remaining('members')",
    f"violations({estate.LENT})",
]
VIEWS = {"constraints": "c::text", "gpu_strategies": "c::text", "lapsing": "id", "running": "id", "upcoming": "id"}


def answers(conn):
    calls = {name: f"SELECT a::text FROM resched.{name}({given}) a" for name, given in QUESTIONS.items()}
    calls["planner"] = calls["planner"].replace("a::text", "(a - 'generated_at')::text")
    views = {name: f"SELECT {column} FROM resched.{name} c" for name, column in VIEWS.items()}
    found = {("NONE", call): sorted(rows(conn, f"SELECT a::text FROM resched.{call} a")) for call in DERIVED}
    for role in ("NONE", "estate_team"):
        for name, query in (calls | views).items():
            if role == "NONE" or "Stays" not in query:
                with conn.transaction():
                    conn.execute(f"SET LOCAL ROLE {role}")
                    found[role, name] = sorted(rows(conn, query))
    return found


@pytest.fixture(scope="module")
def server():
    with new_server("primary", "wal_level=logical") as server:
        yield server


@pytest.fixture
def primary(server):
    with server.connect() as admin:
        admin.execute("DROP DATABASE IF EXISTS estate WITH (FORCE)")
        admin.execute("CREATE DATABASE estate")
    with server.connect("estate") as connection:
        estate.build(connection)
        estate.build_views(connection)
        yield connection


def catch_up(primary):
    """The commit makes sure that there is a last record to be sent."""
    one(primary, "SELECT pg_logical_emit_message(true, 'test', '')")
    position = one(primary, "SELECT pg_current_wal_lsn()")
    wait_until(lambda: one(primary, "SELECT bool_and(replay_lsn >= %s) FROM pg_stat_replication", position))


def test_every_question_is_asked(primary):
    stable = "SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'resched'::regnamespace AND provolatile = 's'"
    assert {name for (name,) in rows(primary, stable)} == set(QUESTIONS)
    assert {name for (name,) in rows(primary, "SELECT viewname FROM pg_views WHERE schemaname = 'resched'")} == set(
        VIEWS
    )
    assert [name for (role, name), found in answers(primary).items() if role == "NONE" and not found] == ["running"]


def test_a_standby_answers_as_its_primary_and_guards_once_promoted(server, primary):
    with standby_of(server) as second, second.connect("estate") as standby, server.connect("estate") as booker:
        insert(primary, "kestrel", hours(2, 3), "cpu=1, gpu=1")
        booker.execute("BEGIN")
        insert(booker, "kestrel", hours(0, 24), "cpu=5")
        booker.execute("INSERT INTO carts VALUES (3, 'kayak', '2130-03-01')")
        catch_up(primary)
        before = answers(primary)
        assert answers(standby) == before
        estate.check_view_answers(standby)

        booker.execute("COMMIT")
        catch_up(primary)
        assert answers(standby) == answers(primary) != before
        assert one(standby, f"SELECT resched.remaining({estate.LENT}, 'kayak', {MARCH})") == 0

        for write in [
            f"book({DAY}, 'cpu=1')",
            f"try_book({DAY}, 'cpu=1')",
            f"book_series({DAY}, 'FREQ=DAILY;COUNT=2', 'UTC', 'cpu=1')",
            f"block('node9', {DAY}, force => true)",
            "set_capacity('node9', 'cpu=1', force => true)",
            "cancel(1002)",
        ]:
            with fails("25006"):
                standby.execute(f"SELECT resched.{write}")

        standby.execute("SELECT pg_promote()")
        estate.check_guards(standby)
        standby.execute("DELETE FROM carts WHERE id = 3")
        estate.check_views(standby)


@pytest.fixture(params=["false", "true"], ids=["text", "binary"])
def subscriber(request, server, primary):
    with new_server("subscriber", "wal_retrieve_retry_interval=50") as second, second.connect() as connection:
        connection.execute(estate.ROLES)
        schema = estate.run("pg_dump", "--schema-only", estate.address(primary))
        estate.run("psql", "-Xq", "--set=ON_ERROR_STOP=1", estate.address(connection), input=schema)
        primary.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        source = psycopg.sql.Literal(f"{estate.address(primary)} user=postgres").as_string(connection)
        connection.execute(
            f"CREATE SUBSCRIPTION copy CONNECTION {source} PUBLICATION everything WITH (binary = {request.param})"
        )
        wait_until(lambda: one(connection, "SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel"), 120)
        yield connection
        connection.execute("DROP SUBSCRIPTION copy")


def test_a_subscriber_answers_as_its_publisher_and_can_take_over(primary, subscriber):
    estate.check_answers(subscriber)
    primary.execute(f"""
        SELECT resched.add_instance('hall', 'seats=8');
        SELECT resched.book({DAY}, 'seats=8', 'hall');
        UPDATE resched.instances SET name = 'node four' WHERE name = 'node4';
        SELECT resched.set_capacity('kestrel', 'ram=1Gi', '[2130-03-01 12:00Z,)', force => true);
        DELETE FROM resched.bookings WHERE instance = 'node7';
        TRUNCATE resched.quotas;
        INSERT INTO resched.quotas (owner, amount) VALUES ('estate_team', 'cpu=6')
    """)
    catch_up(primary)
    assert estate.contents(subscriber) == estate.contents(primary)
    assert answers(subscriber) == answers(primary)
    assert one(subscriber, f"SELECT resched.available('hall', {DAY})::text") == "seats=0"
    assert not accepts(subscriber, "hall", hours(1, 2), "seats=1", id=-1)
    estate.check_guards(subscriber)
    estate.check_views(subscriber)

    recipe = read_statements(section(ROOT / "docs/operating.md", "Replicas"))
    assert check_page(recipe, estate.address(subscriber)) == []
    greatest = one(subscriber, "SELECT max(id) FROM resched.bookings")
    subscriber.execute("SELECT resched.add_instance('annex', 'gpu=1')")
    assert insert(subscriber, "annex", hours(1, 2), "gpu=1") > greatest
