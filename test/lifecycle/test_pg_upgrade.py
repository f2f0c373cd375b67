"""pg_upgrade from the server that OLD_BINDIR names to the one under test.  "make pg-upgrade" runs it."""

import os
import re
import shutil
from pathlib import Path

import psycopg

import estate
from estate import run
from servers import CLUSTER, Server


def our_definitions(conn):
    """PostgreSQL's own defaults for the rest, such as the rights on schema public, differ between versions."""
    return {(name, line) for name, line in estate.definitions(conn) if re.search("Schema: resched|TRIGGER|INDEX", name)}


def test_pg_upgrade_keeps_everything():
    old_programs, new_programs = Path(os.environ["OLD_BINDIR"]), Path(shutil.which("pg_upgrade")).parent
    old, new = Server("old"), Server("new")
    new.command("create")
    with new.connect() as connection:
        checksums = ["--data-checksums"] * (connection.execute("SHOW data_checksums").fetchone() == ("on",))
    new.command("stop", "fast")

    run(CLUSTER, "run", "mkdir", "-m700", old.home)
    initdb = ["-U", "postgres", "-A", "trust", "--no-sync", "--locale=C", "-E", "UTF8", *checksums]
    run(CLUSTER, "run", old_programs / "initdb", "-D", old.home / "data", *initdb)
    pg_ctl = [CLUSTER, "run", old_programs / "pg_ctl", "-w", "-D", old.home / "data", "-l", old.home / "log"]
    run(*pg_ctl, "-o", f"-k '{old.home}' -c listen_addresses='' -c timezone=UTC", "start")
    with old.connect() as connection:
        old_version = connection.info.server_version
        estate.build(connection)
        estate.build_views(connection)
        before = estate.contents(connection), estate.next_ids(connection)
    run(*pg_ctl, "stop")

    directories = ["-b", old_programs, "-B", new_programs, "-d", old.home / "data", "-D", new.home / "data"]
    run(CLUSTER, "run", new_programs / "pg_upgrade", *directories, "--socketdir", new.home, "--no-sync")

    new.command("start")
    with new.connect() as upgraded, psycopg.connect(autocommit=True) as fresh:
        assert upgraded.info.server_version // 10000 > old_version // 10000
        upgraded.execute("ALTER EXTENSION btree_gist UPDATE; ALTER EXTENSION resched UPDATE; SELECT resched.setup()")
        assert (estate.contents(upgraded), estate.next_ids(upgraded)) == before
        estate.build(fresh)
        estate.build_views(fresh)
        assert our_definitions(upgraded) == our_definitions(fresh)
        estate.check_works(upgraded)
        estate.check_views(upgraded)
