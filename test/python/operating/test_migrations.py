"""The recipes of docs/migrations.md, with the real tools, as a role that is no superuser.

Each test works on a copy of a project in examples/. A hazard is shown by taking the recipe out of that copy.
"""

import os
import re
import shutil
import subprocess
import sys

import psycopg
import pytest
from psycopg import errors

from conftest import ROOT
from doc_examples import BLOCK

EXAMPLES = ROOT / "examples"
BLOCKS = BLOCK.findall((ROOT / "docs/migrations.md").read_text(encoding="utf-8"))
MAKE_TEMPLATE, COPY_TEMPLATE = (text for language, text in BLOCKS if language == "sh")
ROLE = "migrator"
DATABASE = "hotel_test"
GUARDS = {"rooms_suffice", "stock_suffices"}
INDEX = "rooms_suffice_idx"


def run(*command, cwd=ROOT, fails=False, user=ROLE, database=DATABASE):
    """What the command printed, on both streams."""
    # With no cache of our own, Python uses the packages' bytecode and need not compile SQLAlchemy.
    variables = {"PGUSER": user, "PGDATABASE": database, "PYTHONPYCACHEPREFIX": "", "PYTHONDONTWRITEBYTECODE": "1"}
    # Rails would prefer these to the throwaway server's databases.
    inherited = {name: value for name, value in os.environ.items() if not re.search("DATABASE_URL|_ENV$", name)}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )
    assert (done.returncode != 0) == fails, done.stdout
    return done.stdout


def connect(database=DATABASE, user=ROLE):
    return psycopg.connect(dbname=database, user=user, autocommit=True)


def ask(query, database=DATABASE):
    with connect(database) as connection:
        return connection.execute(query).fetchone()[0]


def index_oid(database=DATABASE):
    return ask(f"SELECT to_regclass('{INDEX}')::oid", database)


def refusers(database=DATABASE, nights="'2130-03-01', '2130-03-04'"):
    """Fills the table and the view, if there is one, and gives the constraints that refuse one more."""
    names = set()
    with connect(database) as connection, connection.transaction(force_rollback=True):
        connection.execute(
            """INSERT INTO room_types VALUES (1, 2); INSERT INTO products VALUES (1, 2);
               INSERT INTO orders VALUES (1, '2130-06-01', '2130-06-05')"""
        )
        for booking in (
            f"INSERT INTO reservations VALUES (DEFAULT, 1, {nights})",
            "INSERT INTO order_lines (order_id, product_id, quantity) VALUES (1, 1, 1)",
        ):
            connection.execute(booking)
            connection.execute(booking)
            try:
                with connection.transaction():
                    connection.execute(booking)
            except errors.ExclusionViolation as error:
                names.add(error.diag.constraint_name)
    return names


def edit(path, pattern, replacement=""):
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.S)
    assert count == 1
    path.write_text(text)


@pytest.fixture(scope="module")
def with_resched(admin):
    """The page's template, with the built-in tables too, and a role that may only create databases."""
    admin.execute(f"CREATE ROLE {ROLE} LOGIN CREATEDB")
    run("sh", "-ec", MAKE_TEMPLATE, user="postgres", database="postgres")
    with connect("with_resched", "postgres") as connection:
        connection.execute("SELECT resched.setup(%s)", [ROLE])
    yield
    admin.execute("ALTER DATABASE with_resched IS_TEMPLATE false")
    admin.execute("DROP DATABASE with_resched")
    admin.execute(f"DROP ROLE {ROLE}")


@pytest.fixture
def hotel(admin, with_resched):
    """The role's copy of the template."""
    run("sh", "-ec", COPY_TEMPLATE)
    yield
    for name in (DATABASE, "hotel_development"):
        admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture
def project(hotel, tmp_path):
    """Where the test's copy of an example goes."""
    return tmp_path


def tool(project, example, *program):
    """Copies the example, and gives a function that runs the program in the copy."""
    shutil.copytree(EXAMPLES / example, project, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
    return lambda *arguments, **options: run(*program, *arguments, cwd=project, **options)


@pytest.fixture
def rake(project):
    return tool(project, "rails", "rake")


@pytest.fixture
def alembic(project):
    return tool(project, "alembic", sys.executable, "-m", "alembic")


@pytest.fixture
def drizzle(project):
    modules = ROOT / "build/drizzle/node_modules"
    if not (modules / ".bin/drizzle-kit").exists():
        pytest.skip("Drizzle is not installed; `scripts/install-packages migrations` tries to")
    (project / "node_modules").symlink_to(modules)
    return tool(project, "drizzle", modules / ".bin/drizzle-kit")


def test_the_page_quotes_the_examples():
    files = [path for name in ("rails", "alembic", "drizzle") for path in (EXAMPLES / name).rglob("*")]
    sources = [" ".join(path.read_text().split()) for path in files if path.suffix in (".rb", ".yml", ".py", ".ts")]
    quoted = [" ".join(text.split()) for language, text in BLOCKS if language != "sh"]
    assert quoted
    assert [text for text in quoted if not any(text in source for source in sources)] == []


def test_only_the_template_gives_the_role_the_extension(hotel):
    run("createdb", "hotel_development")
    with connect("hotel_development") as connection, pytest.raises(errors.InsufficientPrivilege):
        connection.execute("CREATE EXTENSION resched CASCADE")

    with connect() as connection:
        connection.execute("SELECT resched.add_instance('kestrel', 'gpu=8')")
        book = "INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', '[2130-03-01,)', 'gpu=6')"
        connection.execute(book)
        with pytest.raises(errors.ExclusionViolation):
            connection.execute(book)


def test_rails_loses_the_guard_in_schema_rb(project, rake):
    edit(project / "config/application.rb", r"config.active_record.schema_format = :sql")
    rake("db:create", "db:migrate", "db:test:prepare")
    assert refusers("hotel_development") == GUARDS
    assert index_oid() and refusers() == set()


def test_rails_loads_a_whole_dump_only_as_a_superuser(project, rake):
    (project / "config/initializers/resched.rb").unlink()
    assert 'schema "resched" already exists' in rake("db:create", "db:migrate", "db:test:prepare", fails=True)

    # Leaving out the schema is not enough.
    dump = project / "without_schema.sql"
    run("pg_dump", "--schema-only", "--exclude-schema=resched", "--file", dump, "hotel_development")
    assert "must be owner of extension" in run("psql", "-Xv", "ON_ERROR_STOP=1", "-f", dump, fails=True)

    edit(project / "config/database.yml", r"(?<=hotel_test\n)  template: with_resched")
    rake("db:test:prepare", user="postgres")
    with connect(user="postgres") as connection:
        assert {name for (name,) in connection.execute("SELECT name FROM resched.constraints WHERE enabled")} == GUARDS


LATER_MIGRATION = """
class ChangeGuard < ActiveRecord::Migration[6.1]
  def up
    change_column :room_types, :rooms, :bigint
    execute "SELECT resched.add_constraint('reservations', 'room_type_id', 'check_in, check_out', replace => true,
                                           capacity_column => 'room_types.rooms', timing => 'deferrable')"
  end

  def down
  end
end
"""


def test_rails(project, rake):
    (project / "db/migrate/3_change_guard.rb").write_text(LATER_MIGRATION)
    rake("db:create", "db:migrate", "db:test:prepare")
    for database in ("hotel_development", DATABASE):
        assert index_oid(database) and refusers(database) == GUARDS
    calls = "SELECT string_agg(definition, '; ' ORDER BY name) FROM resched.constraints"
    assert "deferrable" in ask(calls) and ask(calls) == ask(calls, "hotel_development")

    # In the database that was loaded from the dump, where the index must still be known as resched's.
    rake("db:rollback", "STEP=2", "RAILS_ENV=test")
    assert not index_oid() and refusers() == set()


def test_alembic(project, alembic):
    nights = "'[2130-03-01,2130-03-04)'"

    def autogenerate(revision):
        alembic("revision", "--autogenerate", "--rev-id", revision)
        (script,) = project.glob(f"versions/{revision}_*.py")
        upgrade = script.read_text().split("def downgrade")[0]
        return script, set(re.findall(r"op\.(\w+)\((?:op\.f\()?'(\w+)'", upgrade))

    alembic("upgrade", "head")
    index = index_oid()
    run("psql", "-Xc", "CREATE INDEX stray ON reservations USING gist (nights)")
    assert autogenerate("3")[1] == {("drop_index", "stray")}
    alembic("upgrade", "head")
    assert index and index_oid() == index and refusers(nights=nights) == GUARDS

    edit(project / "env.py", ", include_object=include_object")
    script, operations = autogenerate("4")
    assert {("drop_index", INDEX), ("drop_table", "bookings")} <= operations
    script.unlink()

    alembic("downgrade", "1")
    assert not index_oid() and refusers(nights=nights) == set()


def test_drizzle_migrate(project, drizzle):
    def migrate_with(name):
        drizzle("generate", "--custom", "--name", name)
        (migration,) = project.glob(f"migrations/????_{name}.sql")
        shutil.copy(project / f"{name}.sql", migration)
        drizzle("migrate")

    drizzle("generate")
    migrate_with("guards")
    assert index_oid() and refusers() == GUARDS
    assert "No changes detected" in drizzle("push")

    migrate_with("undo_guards")
    assert refusers() == set()


RANGE_COLUMN = """
import { customType } from "drizzle-orm/pg-core";
const daterange = customType({ dataType: () => "daterange" });
export const pitches = pgTable("pitches", { site: integer(), nights: daterange() }, (t) => [
  index("pitches_idx").using("gist", t.site, t.nights.op("resched.window_ops")),
]);
"""


def test_drizzle_push(project, drizzle):
    def add_guards():
        run("psql", "-Xv", "ON_ERROR_STOP=1", "-f", project / "guards.sql")

    schema = project / "schema.ts"
    schema.write_text(schema.read_text() + RANGE_COLUMN)
    drizzle("push")
    index = index_oid()
    assert index and refusers() == set()

    add_guards()
    ask("SELECT resched.add_constraint('pitches', 'site', 'nights', capacity => 1)")
    assert "No changes detected" in drizzle("push")
    add_guards()
    assert index_oid() == index and refusers() == GUARDS
    served = "SELECT array_agg(index::text ORDER BY index::text) FROM resched.constraints WHERE index IS NOT NULL"
    assert ask(served) == ["pitches_idx", INDEX]
    assert ask("SELECT count(*) FROM resched.bookings") == 0

    edit(schema, r'integer\("room_type_id"\)', 'bigint("room_type_id", { mode: "number" })')
    edit(schema, "import { date,", "import { bigint, date,")
    assert "Changes applied" in drizzle("push")
    assert ask(served) == ["pitches_idx", INDEX] and refusers() == GUARDS

    edit(schema, r'index\("rooms_suffice_idx"\).*?\n    \),')
    drizzle("push")
    assert not index_oid()

    # drizzle-kit reports the failure, but not in its exit status.
    edit(schema, r"export const lent.*?existing\(\);")
    assert "cannot drop view lent" in drizzle("push")
    assert refusers() == GUARDS
