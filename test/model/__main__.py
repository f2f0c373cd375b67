"""Runs the model test at length in a throwaway cluster, and prints what became of the steps."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

import psycopg

from .run import run
from .steps import Fault, Record


def print_record(record):
    outcomes = sorted({outcome for _, outcome in record.steps})
    print(f"{'step':28}" + "".join(f"{outcome:>11}" for outcome in outcomes))
    for kind in sorted({kind for kind, _ in record.steps}):
        print(f"{kind:28}" + "".join(f"{record.steps[kind, outcome]:11,}" for outcome in outcomes))
    print(f"\n{'check':46}{'made':>11}")
    for kind, count in sorted(record.checks.items()):
        print(f"{kind:46}{count:11,}")


def save_faults(record, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for kind, count in sorted(record.faults.items()):
        path = directory / (re.sub(r"\W+", "_", kind) + ".sql")
        path.write_text(record.scripts[kind])
        print(f"{count:7,}  {kind:48}{path}")


def main():
    parser = argparse.ArgumentParser(prog="model", description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument(
        "--keep-going",
        type=Path,
        metavar="DIRECTORY",
        help="go on after a fault, in place of shrinking it, and write the shortest script of each kind there",
    )
    options = parser.parse_args()
    if "RESCHED_SCRATCH" not in os.environ:
        parser.error("this creates tables and roles; run it with `make stress WORKLOAD=model`")

    record, started = Record(keep_going=bool(options.keep_going)), time.monotonic()
    try:
        with psycopg.connect(autocommit=True) as connection:
            run(connection, record, options.steps, options.seed)
    except Fault as fault:
        sys.exit(f"FAILED with seed {options.seed}: {fault}")
    except KeyboardInterrupt:
        print("Interrupted.")
    print_record(record)
    print(f"\n{record.steps.total():,} steps in {time.monotonic() - started:.0f} s")
    if record.faults:
        save_faults(record, options.keep_going)
        sys.exit(f"FAILED with seed {options.seed}, in {len(record.faults)} ways")
    print("Every check held.")


main()
