"""Storms a workload's tables in a throwaway cluster, and prints what became of the writes."""

import argparse
import os
import sys

import psycopg

from . import builtin, busy, own, views
from .client import OUTCOMES, Fault
from .crashes import crashing_storm, issue_receipts
from .storm import Report, storm

WORKLOADS = {"builtin": builtin.WORKLOAD, **own.WORKLOADS, **views.WORKLOADS, "busy": busy.WORKLOAD}


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def print_table(heading, counts):
    print(f"\n{heading:28}" + "".join(f"{outcome:>10}" for outcome in OUTCOMES))
    for name in sorted({name for name, _ in counts}):
        print(f"{name:28}" + "".join(f"{counts[name, outcome]:10,}" for outcome in OUTCOMES))


def main():
    parser = argparse.ArgumentParser(prog="stress", description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, required=True)
    parser.add_argument("--attempts", type=positive, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--clients", type=positive, required=True)
    parser.add_argument("--crashes", type=int, required=True)
    options = parser.parse_args()
    if "RESCHED_SCRATCH" not in os.environ:
        parser.error("this truncates tables; run it with `make stress`")

    workload = WORKLOADS[options.workload]
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(workload.setup)
        if options.crashes:
            issue_receipts(connection, workload)
    arguments = "", workload, options.attempts, options.seed, options.clients
    total = Report("total")
    try:
        for report in crashing_storm(*arguments, "main", options.crashes) if options.crashes else storm(*arguments):
            print(report, flush=True)
            total.add(report)
    except Fault as fault:
        sys.exit(f"FAILED with seed {options.seed}: {fault}")
    print_table("write", total.tally.writes)
    print_table("transaction", total.tally.transactions)
    checks = total.tally.checks
    print(
        f"\nOf {checks.total():,} checks, tallies accepted {checks['accepted']:,} and refused {checks['refused']:,}:"
        f" {total.tally.share_not_scanned():.0%} needed no scan."
    )
    wrongs = "overbooked or lost" if options.crashes else "overbooked"
    print(f"\n{total}\nNothing was {wrongs}, and every error was an expected one.")


main()
