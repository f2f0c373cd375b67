"""Imports read their text alike under any encoding, locale and settings."""

import json
import re

import pytest

from booking import fails, one, rows
from conftest import ROOT
from samples import sample, smi

DIRTY = "\ufeff\x1b]0;title\x07$ ls\r\n\r\n\x1b[4ma\u00a0b\x1b(B\x1b[0m\r\r\nend\r"


def node_list(labels):
    node = {"metadata": {"name": "a", "labels": labels}, "status": {"allocatable": {"cpu": "8", "memory": "16Gi"}}}
    return json.dumps({"kind": "List", "items": [node]}, indent=2)


@pytest.mark.parametrize(
    ("encoding", "raw", "cleaned"),
    [
        ("SQL_ASCII", (DIRTY + "à").encode(), "$ ls\n\na b\nendà".encode()),
        ("LATIN1", (DIRTY[1:] + "\u00a0à").encode("latin1"), b"$ ls\n\na b\nend \xe0"),
        ("EUC_JP", "a\r\r語\r".encode("euc_jp"), "a\n\n語\n".encode("euc_jp")),
    ],
)
def test_cleaning_in_any_encoding(admin, connect, database, encoding, raw, cleaned):
    admin.execute(f"DROP DATABASE {database}")
    admin.execute(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
    conn = connect(client_encoding="UTF8")
    conn.execute("CREATE EXTENSION resched CASCADE")
    query = "SELECT convert_to(resched_internal.clean_text(convert_from(%s, %s)), %s)"
    assert one(conn, query, raw, encoding, encoding) == cleaned


def test_json_that_the_encoding_cannot_hold_is_refused_with_the_cause(admin, connect, database):
    admin.execute(f"DROP DATABASE {database}")
    admin.execute(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
    conn = connect()
    conn.execute("CREATE EXTENSION resched CASCADE; SELECT resched.setup()")
    with fails("22P02", "LATIN1"):
        conn.execute("SELECT resched.import_kubernetes(%s)", [node_list({"nvidia.com/gpu.note": "\u2028"})])


def import_everything(conn):
    """The reports of every kind of import, in either case of letters, and what they leave in the tables."""
    fleet = [
        sample("slurm.conf") + "Include x\nNodeName=d CPUs=4 Weight=1 State=drain Gres=NIC:2 MemSpecLimit=1",
        sample("scontrol.txt"),
    ]
    machine = [
        ("lscpu", sample("lscpu-e.txt")),
        ("lscpu", sample("lscpu.json")),
        ("nvidia_smi", smi(1, 2, 3, 4)),
        ("gpu_topology", sample("topology.txt")),
    ]
    conn.execute("CREATE EXTENSION IF NOT EXISTS resched CASCADE; SELECT resched.setup()")
    results = [rows(conn, "SELECT * FROM resched.import_kubernetes(%s)", node_list({"nvidia.com/gpu.memory": "8"}))]
    for case in (str.lower, str.upper):
        for text in fleet:
            results.append(rows(conn, "SELECT * FROM resched.import_slurm(%s)", case(text)))
        for tool, text in machine:
            results.append(rows(conn, f"SELECT * FROM resched.import_{tool}('m', %s)", case(text)))
    return [*results, rows(conn, "SELECT * FROM resched.devices ORDER BY id")]


def test_a_turkish_database_reads_the_same_keywords(admin, connect, database):
    if admin.info.server_version < 150000 or not rows(admin, "SELECT FROM pg_collation WHERE collname = 'tr-x-icu'"):
        pytest.skip("the server cannot make a database with an ICU locale")
    with connect() as plain:
        expected = import_everything(plain)
    admin.execute(f"DROP DATABASE {database}")
    admin.execute(
        f"CREATE DATABASE {database} TEMPLATE template0 ENCODING UTF8 LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'tr'"
    )
    assert import_everything(connect()) == expected


def test_no_match_that_ignores_case_depends_on_the_locale():
    """Only the C library's Turkish locale, which few machines have, would show these."""
    ignores_case = re.compile(r"""~\*|\bILIKE\b|, 'g?ig?'\)|flag "i"|\(\?i""")
    for path in (ROOT / "sql/install").glob("*.sql"):
        for line in path.read_text().splitlines():
            assert len(ignores_case.findall(line)) <= line.count('COLLATE "C"'), f"{path.name}: {line}"


def test_backslashes_mean_the_same_under_any_setting(admin, connect, database):
    definitions = "SELECT oid::regprocedure::text, pg_get_function_sqlbody(oid) FROM pg_proc ORDER BY 1"

    def outcome(setting):
        admin.execute(f"DROP DATABASE {database}")
        admin.execute(f"CREATE DATABASE {database}")
        with connect(options=f"-c standard_conforming_strings={setting}") as conn:
            imported = import_everything(conn)
            conn.execute("SET standard_conforming_strings = on")
            return imported, rows(conn, definitions)

    assert outcome("off") == outcome("on")
