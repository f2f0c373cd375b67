"""Books with psycopg 3, is refused, and asks what is free.  The PG* variables name the database."""

from datetime import datetime, timezone

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

during = Range(datetime(2130, 3, 1, 9, tzinfo=timezone.utc), datetime(2130, 3, 1, 17, tzinfo=timezone.utc))

with psycopg.connect(autocommit=True, row_factory=dict_row) as connection:
    # A demand is a string or a JSON object.
    for demand in ("cpu=16, gpu=6", Jsonb({"gpu": 4})):
        try:
            for booking in connection.execute("SELECT * FROM resched.book(%s, %s)", [during, demand]):
                print(f"booked {booking['demand']} on {booking['instance']}, cards {booking['gpus']}")
        except psycopg.errors.ExclusionViolation as refusal:
            print(f"refused: {refusal.diag.message_detail}")

    for row in connection.execute("SELECT resched.available(%s, %s)::jsonb AS free", ["kestrel", during]):
        print(f"free: {row['free']['cpu']} cores, {row['free']['gpu']} cards")
