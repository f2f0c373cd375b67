"""A checkout whose steps share nothing but a booking's id.  The PG* variables name the pooler.

checkout.py hold DEMAND | confirm ID | free
"""

import sys

import psycopg

DURING = "[2130-03-01 09:00Z, 2130-03-01 17:00Z)"
STEPS = {
    "hold": "SELECT id, state FROM resched.book(%(during)s, %(argument)s, hold => '15 minutes')",
    "confirm": "SELECT id, state FROM resched.confirm(%(argument)s)",
    "free": "SELECT resched.available('kestrel', %(during)s)",
}


def run(step: str, argument: str | None = None) -> None:
    # Before 1.21, PgBouncer cannot carry a prepared statement from one transaction to the next.
    with psycopg.connect(autocommit=True, prepare_threshold=None) as connection:
        try:
            for row in connection.execute(STEPS[step], {"during": DURING, "argument": argument}):
                print(*row)
        except psycopg.errors.ExclusionViolation as refusal:
            print(f"refused: {refusal.diag.message_detail}")


run(*sys.argv[1:])
