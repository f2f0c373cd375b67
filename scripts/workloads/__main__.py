"""Replays a workload through resched's tables and guard, in a throwaway cluster.

The exit status is 0 if all is well, 1 if the result is not the expected one, and 2 if the replay could not be done.
"""

import argparse
import csv
import os
import re
import sys
import time
from decimal import Decimal
from itertools import zip_longest
from pathlib import Path

import psycopg

from . import ahead, alibaba, arrivals, hotel, lifetimes, rooms, swf, timed
from .files import InputError, Record, read_table
from .session import Connection, Outcome, count_overbooked, scratch_database


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def decimal(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a number such as 3 or 14.5')
    return Decimal(text)


def add_ahead_options(kind: argparse.ArgumentParser, refused: str) -> None:
    kind.add_argument("--flexible", action="store_true", help="replay flexible bookings too, and judge those")
    kind.add_argument("--max-refused", type=decimal, metavar="N", help=f"fail if more than {refused} are refused")
    kind.add_argument(
        "--max-cost", type=decimal, metavar="N", help="fail if a flexible request takes over N times a plain one"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="replay", description=__doc__)
    kinds = parser.add_subparsers(dest="kind", required=True)

    jobs = kinds.add_parser("swf", help="a job log in Standard Workload Format", description=swf.__doc__)
    jobs.add_argument("file", type=Path, help="the log, plain or .gz")
    jobs.add_argument("--processors", type=positive, metavar="N", help="default: MaxProcs in the log's header")
    jobs.add_argument("--earliest", action="store_true", help="delay a job that does not fit, instead of rejecting it")

    stays = kinds.add_parser("hotel", help="a hotel's bookings", description=hotel.__doc__)
    stays.add_argument("file", type=Path, help="CSV with id, arrival, nights and, without --rooms, status")
    stays.add_argument("--rooms", type=positive, metavar="N", help="default: the most held by status S on any night")
    stays.add_argument("--own-table", action="store_true", help="use an ordinary table with two date columns")

    pods = kinds.add_parser("alibaba", help="Alibaba's GPU cluster trace", description=alibaba.__doc__)
    lives = kinds.add_parser("lifetimes", help="that trace with its times", description=lifetimes.__doc__)
    for kind in (pods, lives):
        kind.add_argument("nodes", type=Path, help="CSV with sn, cpu_milli, memory_mib, gpu and model")

    pods.add_argument("pods", type=Path, help="CSV with name, cpu_milli, memory_mib, num_gpu, gpu_milli and gpu_spec")
    order = pods.add_mutually_exclusive_group()
    order.add_argument("arrivals", type=Path, nargs="?", help="one pod name a line; default: each pod once")
    order.add_argument(
        "--seed",
        type=positive,
        metavar="N",
        help=f"shuffle the pods, and draw more until they ask for {arrivals.LOAD_PERCENT}%% of the GPUs",
    )
    pods.add_argument("--strategy", help="of resched.book; default: its own")
    pods.add_argument("--limit", type=positive, metavar="N", help="stop after N arrivals")
    pods.add_argument("--node-order", type=Path, metavar="FILE", help="one node a line, for ties; default: by name")
    pods.add_argument("--expect-allocated", type=int, metavar="N", help="fail unless N GPU thousandths are allocated")
    pods.add_argument("--min-allocated", type=decimal, metavar="N", help="fail unless N%% of the GPUs or more are")
    pods.add_argument(
        "--early-below",
        type=decimal,
        metavar="N",
        help=f"fail unless fewer than N GPUs are refused before {alibaba.EARLY_PERCENT}%% load",
    )
    pods.add_argument(
        "--scale-cpu", type=decimal, default=Decimal(1), metavar="N", help="multiply the cores of nodes and pods by N"
    )

    lives.add_argument("pods", type=Path, help="CSV as for alibaba, with creation_time and deletion_time in seconds")
    lives.add_argument(
        "--every", type=positive, nargs="+", default=[1], metavar="N", help="for each N, a fleet of every Nth node"
    )

    slots = kinds.add_parser("timed", help="GPU reservations made ahead", description=timed.__doc__)
    slots.add_argument("file", type=Path, help=f"CSV with {', '.join(timed.COLUMNS)}; times are in minutes")
    slots.add_argument("--machines", type=positive, required=True, metavar="N", help="how many there are")
    slots.add_argument("--capacity", default="gpu=8", metavar="RESOURCES", help="of each; default: %(default)s")
    add_ahead_options(slots, "N%% of the GPU-hours")

    guests = kinds.add_parser("rooms", help="a hotel's stays, each in one room", description=rooms.__doc__)
    guests.add_argument("file", type=Path, help="CSV with id, booked, arrival, nights and status")
    guests.add_argument("--rooms", type=positive, metavar="N", help="default: the most held by status S on any night")
    add_ahead_options(guests, "N stays")

    for kind in (jobs, stays, pods, lives, slots, guests):
        kind.add_argument("--time-zone", default="UTC", metavar="ZONE", help="of the session; default: %(default)s")
        kind.add_argument("--output", type=Path, metavar="FILE", help="write the decisions as CSV")
        kind.add_argument("--oracle", type=Path, metavar="FILE", help="compare them, row for row, with such a file")
    arguments = parser.parse_args()
    if getattr(arguments, "max_cost", None) is not None and not arguments.flexible:
        parser.error("--max-cost needs --flexible")
    return arguments


def decision_columns(arguments: argparse.Namespace) -> tuple[str, ...]:
    if arguments.kind == "swf":
        return ("job_id", "submit", "run", "procs", "start") if arguments.earliest else ("job_id",)
    if arguments.kind == "lifetimes":
        return lifetimes.COLUMNS
    if arguments.kind in ("timed", "rooms"):
        return ahead.COLUMNS
    return ("id",) if arguments.kind == "hotel" else ("seq", "pod", "node", "gpus")


def read_ahead(arguments: argparse.Namespace) -> ahead.Workload:
    if arguments.kind == "rooms":
        return rooms.read(arguments.file, arguments.rooms)
    return timed.read(arguments.file, ahead.Fleet(arguments.machines, arguments.capacity))


def run_workload(connection: Connection, arguments: argparse.Namespace) -> Outcome:
    if arguments.kind in ("timed", "rooms"):
        workload = read_ahead(arguments)
        return ahead.replay(connection, workload, arguments.flexible, arguments.max_refused, arguments.max_cost)
    if arguments.kind == "swf":
        return swf.replay(connection, arguments.file, arguments.processors, arguments.earliest)
    if arguments.kind == "hotel":
        return hotel.replay(connection, arguments.file, arguments.rooms, arguments.own_table)
    if arguments.kind == "lifetimes":
        nodes = alibaba.read_nodes(arguments.nodes, None)
        return lifetimes.replay(connection, nodes, lifetimes.read_lives(arguments.pods), arguments.every)
    nodes = alibaba.read_nodes(arguments.nodes, arguments.node_order, arguments.scale_cpu)
    pods = alibaba.read_arrivals(arguments.pods, arguments.arrivals, arguments.scale_cpu)
    if arguments.seed:
        pods = arrivals.generate(pods, sum(node.gpus for node in nodes.values()), arguments.seed)
    targets = alibaba.Targets(arguments.expect_allocated, arguments.min_allocated, arguments.early_below)
    return alibaba.replay(connection, nodes, pods[: arguments.limit], arguments.strategy, targets)


def compare(outcome: Outcome, oracle: list[Record], columns: tuple[str, ...]) -> None:
    expected = [tuple(record.fields[column] for column in columns) for record in oracle]
    for number, (ours, theirs) in enumerate(zip_longest(outcome.rows, expected, fillvalue=("nothing",)), 1):
        if ours != theirs:
            outcome.summary["oracle"] = "differs"
            outcome.faults.append(f"row {number} of the oracle has {','.join(theirs)}; the replay has {','.join(ours)}")
            return
    outcome.summary["oracle"] = f"all {len(expected):,} rows agree"


def check_output(arguments: argparse.Namespace) -> None:
    """Refuses a path that would fail after a long replay, or that would overwrite an input."""
    output: Path = arguments.output
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise InputError(f"cannot write {output}; give --output a file in a directory that you can write to")
    inputs = [path for name, path in vars(arguments).items() if isinstance(path, Path) and name != "output"]
    if any(output.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{output} is one of the input files; give --output another")


def replay(arguments: argparse.Namespace) -> Outcome:
    columns = decision_columns(arguments)
    oracle = read_table(arguments.oracle, *columns)[: getattr(arguments, "limit", None)] if arguments.oracle else None
    if arguments.output:
        check_output(arguments)

    own_table = hotel.OWN_TABLE if arguments.kind == "hotel" and arguments.own_table else None
    with scratch_database(setup=not own_table) as connection:
        connection.execute("SELECT set_config('TimeZone', %s, false)", (arguments.time_zone,))
        started = time.monotonic()
        outcome = run_workload(connection, arguments)
        outcome.summary["time"] = f"{time.monotonic() - started:.1f} s"
        overbooked = count_overbooked(connection, own_table)

    outcome.summary["audit"] = f"{overbooked:,} rows" if overbooked else "empty"
    if overbooked:
        outcome.faults.append("the audit found capacity exceeded")
    if oracle is not None:
        compare(outcome, oracle, columns)
    if arguments.output:
        with arguments.output.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([columns, *outcome.rows])
    return outcome


def main() -> int:
    arguments = parse_arguments()
    try:
        if "RESCHED_SCRATCH" not in os.environ:
            raise InputError("run this as scripts/replay, which starts a throwaway cluster for it")
        outcome = replay(arguments)
    except (InputError, OSError, psycopg.Error) as error:
        print(f"replay: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130

    source = next(path for name in ("file", "arrivals", "pods") if (path := getattr(arguments, name, None)))
    print(f"Replayed {source.name}")
    for label, value in outcome.summary.items():
        print(f"  {label:<12}  {value}", flush=True)
    for fault in outcome.faults:
        print(f"replay: {fault}", file=sys.stderr)
    return 1 if outcome.faults else 0


if __name__ == "__main__":
    sys.exit(main())
