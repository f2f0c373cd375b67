"""The type resources as a driver sees it: the binary form, and other encodings."""

import struct

import psycopg
import pytest
from psycopg import errors


def wire(*entries, version=1, count=None):
    head = struct.pack("!BI", version, len(entries) if count is None else count)
    return head + b"".join(
        struct.pack("!H", len(name)) + name + millionths.to_bytes(16, "big", signed=True)
        for name, millionths in entries
    )


def receive(conn, value):
    """The text of a value sent as a binary parameter."""
    result = conn.pgconn.exec_params(b"SELECT $1::resched.resources", [value], param_formats=[1])
    if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
        raise errors.error_from_result(result)
    return result.get_value(0, 0)


def test_binary_input_is_made_canonical(conn):
    assert receive(conn, wire((b"x", 10**30 - 1), (b"CPU", 1_500_000), (b"gpu", 0))) == (
        b"cpu=1.5, gpu=0, x=999999999999999999999999.999999"
    )


def test_bad_binary_input_is_refused(conn):
    good = wire((b"cpu", 1), (b"gpu", 2))
    cases = {
        errors.InvalidBinaryRepresentation: [
            *(good[:length] for length in range(1, len(good))),
            good + b"\0",
            wire(version=2),
            wire((b"", 1)),
            wire((b"x" * 256, 1)),
            wire((b"cpu", -1)),
            wire((b"cpu", 10**30)),
            wire((b"cpu", 1), (b"CPU", 1)),
        ],
        errors.CharacterNotInRepertoire: [wire((b"a\0b", 1)), wire((b"\xff", 1))],
        errors.ProgramLimitExceeded: [wire(count=16385), wire(count=2**32 - 1)],
    }
    for error, values in cases.items():
        for value in values:
            with pytest.raises(error):
                receive(conn, value)


def test_names_travel_in_the_encoding_of_the_client(conn):
    conn.execute("SET client_encoding = 'LATIN1'")
    latin1 = wire(("café".encode("latin1"), 2_000_000))
    assert conn.execute("""SELECT '"café"=2'::resched.resources""", binary=True).fetchone() == (latin1,)
    assert receive(conn, latin1) == '"café"=2'.encode("latin1")
