"""Further throwaway servers."""

import itertools
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import psycopg

from estate import run

CLUSTER = Path(__file__).resolve().parents[3] / "scripts/cluster"

numbers = itertools.count()


class Server:
    def __init__(self, name):
        self.name = f"{name}{next(numbers)}"
        self.home = Path(os.environ["RESCHED_SCRATCH"]) / self.name

    def command(self, action, *arguments):
        run(CLUSTER, action, self.name, *arguments)

    def connect(self, dbname="postgres"):
        return psycopg.connect(host=str(self.home), dbname=dbname, autocommit=True)

    def crash(self):
        self.command("kill")
        self.command("start")

    @contextmanager
    def until_done(self):
        yield self
        self.command("stop")
        shutil.rmtree(self.home / "data")


def new_server(name, *settings):
    server = Server(name)
    server.command("create", *settings)
    return server.until_done()


def standby_of(primary):
    server = Server("standby")
    run(CLUSTER, "run", "mkdir", "-m700", server.home)
    backup = [shutil.which("pg_basebackup"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
    run(CLUSTER, "run", *backup, "--host", primary.home, "--pgdata", server.home / "data")
    server.command("start")
    return server.until_done()
