"""What every import does to its text first."""

import pytest

from booking import fails, one

DIRTY = "\ufeff\x1b]0;title\x07$ ls\r\n\r\n\x1b[4ma\u00a0b\x1b(B\x1b[0m\r\r\nend\r"


@pytest.mark.parametrize(
    ("encoding", "raw", "cleaned"),
    [
        ("UTF8", (DIRTY + "à").encode(), "$ ls\n\na b\nendà".encode()),
        ("SQL_ASCII", (DIRTY + "à").encode(), "$ ls\n\na b\nendà".encode()),
        ("LATIN1", DIRTY.encode() + b"\xa0\xe0", b"$ ls\n\na b\nend \xe0"),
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


def test_size_limit(conn):
    with fails("54000", "more than 134217728 bytes"):
        conn.execute("SELECT resched_internal.clean_text(repeat(repeat('x', 1024), 128 * 1024) || 'x')")
