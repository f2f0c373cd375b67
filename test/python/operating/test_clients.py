"""The programs in examples/ run as they stand, and drivers' strings reach the functions."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

import pytest
from psycopg.types.json import Json

from conftest import ROOT

EXAMPLES = ROOT / "examples"
POOL_PORT = 6432


@pytest.fixture
def run(database):
    """Runs a program in a directory of examples/, against the test's database, and gives the lines that it printed."""

    def run_program(directory, *command, **variables):
        # With no cache of our own, Python uses the packages' bytecode and need not compile Django.
        no_cache = {"PYTHONPYCACHEPREFIX": "", "PYTHONDONTWRITEBYTECODE": "1"}
        environment = os.environ | no_cache | {"PGDATABASE": database} | variables
        done = subprocess.run(command, cwd=EXAMPLES / directory, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    return run_program


@pytest.fixture
def fleet(db):
    db.execute((EXAMPLES / "fleet.sql").read_text())
    return db


def check_tour(printed, fleet):
    booked, refused, free = printed
    assert booked == "booked cpu=16, gpu=6 on kestrel, cards 0,1,2,3,4,5"
    assert refused.startswith("refused: ") and "gpu has 2 of 8 free" in refused
    assert free == "free: 48 cores, 2 cards"
    assert fleet.execute("SELECT during::text, demand FROM resched.bookings").fetchall() == [
        ('["2130-03-01 09:00:00+00","2130-03-01 17:00:00+00")', "cpu=16, gpu=6")
    ]


@pytest.mark.parametrize("program", ["with_psycopg.py", "with_sqlalchemy.py"])
def test_python(fleet, run, program):
    check_tour(run(".", sys.executable, program), fleet)


def test_node(fleet, run):
    # Where scripts/install-packages puts it, and where Debian does.
    path = f"{ROOT}/build/node/node_modules:/usr/share/nodejs:/usr/lib/nodejs"
    find = ["node", "-e", "require.resolve('pg')"]
    if not shutil.which("node") or subprocess.run(find, env=os.environ | {"NODE_PATH": path}).returncode != 0:
        pytest.skip("node-postgres is not installed; `scripts/install-packages clients` tries to")
    check_tour(run("node", "node", "book.js", NODE_PATH=path, TZ="Pacific/Auckland"), fleet)


def test_django(connect, run):
    def python(*arguments):
        return run("django_site", sys.executable, *arguments, DJANGO_SETTINGS_MODULE="settings")

    python("-m", "django", "migrate")
    assert python("reserve.py") == [
        "reserved 3 rooms",
        'refused: {"rooms": [{"message": "Not that many rooms are free.", "code": "full"}]}',
        "free: 1",
    ]

    python("-m", "django", "migrate", "hotel", "0001")
    conn = connect()
    assert conn.execute("SELECT name FROM resched.constraints").fetchall() == []
    conn.execute("UPDATE hotel_reservation SET rooms = rooms + 10")
    # Without CASCADE, this fails if anything of the constraint is left.
    conn.execute("DROP EXTENSION resched")
    assert conn.execute("SELECT rooms FROM hotel_reservation").fetchall() == [(13,)]


@pytest.fixture
def pool(database):
    """The socket directory of a PgBouncer in front of the throwaway server."""
    directory = Path(tempfile.mkdtemp(dir=os.environ["RESCHED_SCRATCH"]))
    settings = Template((EXAMPLES / "pgbouncer/pgbouncer.ini.in").read_text())
    (directory / "pgbouncer.ini").write_text(settings.substitute(os.environ, POOL_DIRECTORY=directory))
    command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", directory / "pgbouncer.ini"]
    if os.getuid() == 0:
        shutil.chown(directory, "nobody")
        command += ["--user", "nobody"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while "process up" not in log:
                log += (line := process.stderr.readline())
                assert line, log
            yield str(directory)
        finally:
            process.kill()


def test_pgbouncer(fleet, connect, pool, run):
    def checkout(*arguments):
        return run("pgbouncer", sys.executable, "checkout.py", *arguments, PGHOST=pool, PGPORT=str(POOL_PORT))

    def occupy_a_backend():
        connection = connect(host=pool, port=POOL_PORT, autocommit=False)
        return connection, connection.execute("SELECT pg_backend_pid()").fetchone()[0]

    def session_state(connection):
        return connection.execute(
            """SELECT (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
                      pg_my_temp_schema(), ARRAY(SELECT name FROM pg_settings WHERE source = 'session' ORDER BY 1)"""
        ).fetchone()

    # The pool has two backends, so while one is occupied a step can only run on the other.
    first, first_pid = occupy_a_backend()
    untouched = session_state(first)
    assert checkout("hold", "cpu=16, gpu=6") == ["1 held"]
    second, second_pid = occupy_a_backend()
    assert first_pid != second_pid
    assert session_state(second) == untouched
    first.rollback()

    assert "gpu has 2 of 8 free" in checkout("hold", "gpu=4")[0]
    assert checkout("confirm", "1") == ["1 confirmed"]
    assert checkout("free") == ["cpu=48, gpu=2, ram=512Gi"]
    assert session_state(first) == untouched
    assert fleet.execute("SELECT state, expires_at FROM resched.bookings").fetchall() == [("confirmed", None)]


def test_no_result_needs_a_type_registered(db):
    """A driver gives a type that it does not know as text, which suits resources but not rows or arrays of them."""
    own_types = db.execute(
        """SELECT DISTINCT t.oid::regtype::text
           FROM pg_proc, pg_type t, unnest(proallargtypes || prorettype, proargmodes) AS a (type, mode)
           WHERE pronamespace = 'resched'::regnamespace AND coalesce(mode, 'o') IN ('o', 'b', 't')
             AND t.oid = a.type AND typnamespace <> 'pg_catalog'::regnamespace
             AND NOT (t.oid = prorettype AND typtype = 'c')"""
    )
    assert own_types.fetchall() == [("resched.resources",)]


@pytest.fixture
def stays(conn):
    conn.execute("CREATE TABLE stays (id bigint PRIMARY KEY, room int, nights daterange, guests int)")
    conn.execute("SELECT resched.add_constraint('stays', 'room', 'nights', 'guests', capacity => 4)")
    conn.execute("INSERT INTO stays VALUES (1, 7, '[2130-03-01,2130-03-04)', 3)")


@pytest.mark.parametrize("cast", ["", "::text", "::varchar"])
def test_windows_of_own_tables_can_be_strings(db, stays, cast):
    """psycopg sends a string with no type, as node-postgres sends everything."""
    window = "[2130-03-03,2130-03-09)"

    def ask(call, *parameters):
        return db.execute(f"SELECT * FROM resched.{call}", ["stays", "7", *parameters]).fetchall()

    assert ask(f"remaining(%s, %s, %s{cast})", window) == [(1,)]
    assert ask(f"remaining_timeline(%s, %s, %s{cast})", window) == [
        ("[2130-03-03,2130-03-04)", 4, 3, 1),
        ("[2130-03-04,2130-03-09)", 4, 0, 4),
    ]
    for placeholder, amount in (("%s", 2), ("%s", "2"), (f"%s{cast}", "2"), ("%s::resched.resources", "2")):
        call = f"first_opening(%s, %s, {placeholder}, %s, %s{cast})"
        assert ask(call, amount, "2 days", window) == [("[2130-03-04,2130-03-06)",)]
        assert ask(call, amount, "6 days", window) == [(None,)]


def test_the_casts_that_the_manual_advises(fleet, stays):
    for call, value, answer in [
        ("fits('kestrel', '(,)', %s::varchar::resched.resources)", "gpu=9", False),
        ("fits('kestrel', '(,)', %s::resched.resources)", Json({"gpu": 8}), True),
        ("remaining('stays', 7, '(,)', ignore => %s::bigint)", "1", 4),
        ("remaining('stays', 7, '(,)', ignore => %s::bigint)", None, 1),
    ]:
        assert fleet.execute(f"SELECT resched.{call}", [value]).fetchall() == [(answer,)]
