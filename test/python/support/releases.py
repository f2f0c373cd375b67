"""What each release has promised, as recorded in test/releases.  Run as a program, it records the present one."""

import gzip
import re
from pathlib import Path

import psycopg

import estate

ROOT = Path(__file__).resolve().parents[3]
RECORDS = ROOT / "test/releases"
VERSION = re.search(r"default_version = '(.*)'", (ROOT / "resched.control").read_text())[1]
INSTALL_SCRIPT = ROOT / f"build/resched--{VERSION}.sql"


def interface(conn):
    """One fact a line, written so that a compatible change only adds lines."""
    with conn.transaction():
        conn.execute("SET LOCAL search_path = pg_catalog; LOAD 'resched'")
        return sorted(fact for (fact,) in conn.execute((RECORDS / "interface.sql").read_text()))


def recorded(version, name):
    [path] = (RECORDS / version).glob(f"{name}*")
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


def dump(conn):
    return re.sub(r"(?m)^\\(un)?restrict .*\n", "", estate.run("pg_dump", estate.address(conn)))


def record():
    directory = RECORDS / VERSION
    directory.mkdir(exist_ok=True)
    with psycopg.connect(autocommit=True) as conn:
        conn.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
        texts = {"interface.txt.gz": "".join(f"{fact}\n" for fact in interface(conn))}
        estate.build(conn)
        texts |= {"install.sql.gz": INSTALL_SCRIPT.read_text(), "dump.sql.gz": dump(conn)}
        estate.build_views(conn)
        estate.build_owners(conn)
        texts["wider_dump.sql.gz"] = dump(conn)
    for name, text in texts.items():
        (directory / name).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record()
