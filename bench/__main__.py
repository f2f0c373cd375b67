"""Times resched against a baseline.  Each figure is a median, with the least and the greatest beside it."""

import argparse
import os
import sys

from workloads.session import scratch_database

from . import own_tables, questions, writes
from .case import WrongAnswer, measure, report

CASES = {case.name: case for case in [*writes.CASES, *questions.CASES, *own_tables.CASES]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3, help="how often each side runs; default: %(default)s")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f'there is no case "{unknown[0]}"; choose from {", ".join(CASES)}')
    if arguments.rounds < 1:
        parser.error("there must be at least one round")
    if "RESCHED_SCRATCH" not in os.environ:
        parser.error('run this with "make bench", which starts a throwaway cluster for it')

    for case in (CASES[name] for name in arguments.cases or CASES):
        print(f"{case.name}: {case.work}", flush=True)
        try:
            with scratch_database() as connection:
                print(report(case, measure(connection, case, arguments.rounds)), flush=True)
        except WrongAnswer as error:
            print(f"bench: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
