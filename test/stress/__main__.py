"""Storms a workload's tables in a throwaway cluster, and prints what became of the writes."""

import argparse
import os
import sys

import psycopg

from . import builtin, own
from .client import OUTCOMES, Fault
from .storm import Report, storm

WORKLOADS = {"builtin": builtin.WORKLOAD, **own.WORKLOADS}


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def print_table(heading, counts):
    print(f"\n{heading:24}" + "".join(f"{outcome:>10}" for outcome in OUTCOMES))
    for name in sorted({name for name, _ in counts}):
        print(f"{name:24}" + "".join(f"{counts[name, outcome]:10,}" for outcome in OUTCOMES))


def main():
    parser = argparse.ArgumentParser(prog="stress", description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, required=True)
    parser.add_argument("--attempts", type=positive, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--clients", type=positive, required=True)
    options = parser.parse_args()
    if "RESCHED_SCRATCH" not in os.environ:
        parser.error("this truncates tables; run it with `make stress`")

    workload = WORKLOADS[options.workload]
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(workload.setup)
    total = Report("total")
    try:
        for report in storm("", workload, options.attempts, options.seed, options.clients):
            print(report, flush=True)
            total.add(report)
    except Fault as fault:
        sys.exit(f"FAILED with seed {options.seed}: {fault}")
    print_table("write", total.tally.writes)
    print_table("transaction", total.tally.transactions)
    print(f"\n{total}\nNothing was overbooked, and every error was an expected one.")


main()
