"""Fixtures for tests against the throwaway cluster that `make pytest` starts."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

pytest.register_assert_rewrite("racing")

from racing import Race  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]

database_numbers = itertools.count()


def pytest_configure():
    if "RESCHED_SCRATCH" not in os.environ:
        raise pytest.UsageError("these tests create and drop databases; run them with `make pytest`")


@pytest.fixture(scope="session")
def admin():
    """A connection from which to create and drop databases."""
    with psycopg.connect(autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def template(admin):
    """The name of a database with the extension and its tables, which is quicker to copy than to make."""
    admin.execute("CREATE DATABASE with_tables")
    with psycopg.connect(dbname="with_tables", autocommit=True) as connection:
        connection.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
    return "with_tables"


@pytest.fixture
def database(request, admin, template):
    """The name of a fresh database: an empty one, unless the test uses `db`."""
    name = f"test_{next(database_numbers)}"
    admin.execute(f"CREATE DATABASE {name} TEMPLATE {template if 'db' in request.fixturenames else 'template1'}")
    yield name
    admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def connect(database):
    """Opens one more connection to the test's database: autocommit unless told otherwise, closed after the test."""
    with ExitStack() as stack:

        def open_connection(**options):
            connection = psycopg.connect(**{"dbname": database, "autocommit": True, **options})
            stack.callback(connection.close)
            return connection

        yield open_connection


@pytest.fixture
def conn(connect):
    """An autocommit connection to a fresh database with the extension."""
    connection = connect()
    connection.execute("CREATE EXTENSION IF NOT EXISTS resched CASCADE")
    return connection


@pytest.fixture
def db(conn):
    """As `conn`, with the tables of resched.setup()."""
    conn.execute("SELECT resched.setup() WHERE to_regclass('resched.bookings') IS NULL")
    return conn


@pytest.fixture
def race(db, connect):
    """As `db`, with two instances and clients whose statements can be interleaved."""
    return Race(db, connect)


@pytest.fixture(scope="module")
def module_db(admin, template):
    """As `db`, but one for all the tests of a file."""
    name = f"test_{next(database_numbers)}"
    admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    with psycopg.connect(dbname=name, autocommit=True) as connection:
        yield connection
    admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def tx(module_db):
    """A transaction that is rolled back after the test, which is much quicker than a database."""
    with module_db.transaction(force_rollback=True):
        yield module_db


@pytest.fixture(scope="session")
def shared():
    """The directory of outside data and test vectors, which the repository does not hold."""
    path = ROOT / os.environ.get("SHARED", "../shared")
    if not path.is_dir():
        pytest.skip(f"no outside data in {path}")
    return path.resolve()
