"""Times resched against a baseline.  Each figure is a median, with the least and the greatest beside it."""

import argparse
import os
import sys
from collections.abc import Iterable

from workloads.files import InputError

from . import busy, cliffs, history, organisation, own_tables, questions, views, writes
from .case import Case, WrongAnswer
from .figures import FIGURES
from .measure import Databases, report

MODULES = (writes, busy, questions, own_tables, views, organisation, history, cliffs)
CASES = {case.name: case for module in MODULES for case in module.CASES}


def parse_arguments() -> argparse.Namespace:
    names = [*CASES, *FIGURES]
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("cases", nargs="*", default=names, help=f"default: all of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=3, help="how often each side runs; default: %(default)s")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in names]:
        parser.error(f'there is no case "{unknown[0]}"; choose from {", ".join(names)}')
    if arguments.rounds < 1:
        parser.error("there must be at least one round")
    if "RESCHED_SCRATCH" not in os.environ:
        parser.error('run this with "make bench", which starts a throwaway cluster for it')
    return arguments


def show(name: str, work: str | None, lines: Iterable[tuple[str, str]]) -> None:
    print(f"{name}: {work}", flush=True)
    for label, figure in lines:
        print(f"  {label:<15}{figure}", flush=True)


def run_cases(cases: list[Case], rounds: int) -> None:
    databases = Databases()
    for number, case in enumerate(cases, 1):
        show(case.name, case.work, report(databases, case, rounds))
        databases.keep_for(cases[number:])


def main() -> int:
    arguments = parse_arguments()
    try:
        run_cases([CASES[name] for name in arguments.cases if name in CASES], arguments.rounds)
        for name in (name for name in arguments.cases if name in FIGURES):
            show(name, FIGURES[name].__doc__, FIGURES[name]())
    except (WrongAnswer, InputError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
