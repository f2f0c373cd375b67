"""Makes Slurm's reservations match the confirmed bookings.  Run it as often as you like, as an operator of Slurm.

A booking becomes the reservation resched_ID, for the user who owns it: the whole node if it is exclusive or has GPUs,
which Slurm before 23.11 cannot reserve singly, and otherwise its cores.  Other reservations are left alone.
"""

import math
import os
import pwd
import re
import subprocess
import sys
import time
from typing import NamedTuple

import psycopg

BOOKINGS = """
    SELECT 'resched_' || id, instance, owner, resched.amount(demand, 'cpu'),
           exclusive OR EXISTS (SELECT FROM resched.amounts(demand)
                                WHERE amount > 0 AND dimension ~ '^(gpu$|gpu_mem$|nvidia.com/mig-)'),
           floor(extract(epoch FROM greatest(lower(during), 'epoch'))),
           floor(extract(epoch FROM least(upper(during), horizon)))
    FROM resched.overlapping(tstzrange(now(), NULL)),
         LATERAL (SELECT greatest(lower(during), date_trunc('year', now())) + '10 years') h (horizon)
    WHERE state = 'confirmed' ORDER BY id
"""


class Reservation(NamedTuple):
    node: str
    user: str
    cores: int
    start: int
    end: int


def scontrol(*arguments: str) -> str:
    settings = os.environ | {"TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}
    return subprocess.run(["scontrol", *arguments], env=settings, capture_output=True, text=True, check=True).stdout


def show(kind: str) -> list[dict[str, str]]:
    """The first of equal keys counts, since free text comes last."""
    lines = scontrol("--all", "--oneliner", "show", kind).splitlines()
    return [dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line))) for line in lines if "=" in line]


def present() -> dict[str, Reservation]:
    return {
        r["ReservationName"]: Reservation(
            r["Nodes"], r["Users"], *(int(r[k]) for k in ("CoreCnt", "StartTime", "EndTime"))
        )
        for r in show("reservation")
        if re.fullmatch(r"resched_\d+", r["ReservationName"])
    }


def wanted(problems: list[str]) -> dict[str, Reservation]:
    """Slurm reads commas, brackets and signs in names, so only a name that it knows as a whole is passed to it."""
    nodes = {node["NodeName"]: node for node in show("node")}
    reservations = {}
    with psycopg.connect() as connection:
        for name, instance, owner, cpus, is_whole, start, end in connection.execute(BOOKINGS):
            if instance not in nodes:
                continue
            if not is_user(owner):
                problems.append(f"{name}: its owner {owner!r} is no user of this cluster")
                continue
            cores = int(nodes[instance]["Sockets"]) * int(nodes[instance]["CoresPerSocket"])
            needed = math.ceil(cpus * cores / int(nodes[instance]["CPUTot"])) or 1
            reservations[name] = Reservation(instance, owner, cores if is_whole else needed, int(start), int(end))
    return reservations


def is_user(name: str) -> bool:
    try:
        return bool(re.fullmatch(r"\w[\w.@-]*", name) and pwd.getpwnam(name))
    except KeyError:
        return False


def moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) if seconds > time.time() else "now"


def can_stay(old: Reservation, new: Reservation) -> bool:
    """Slurm does not change the start of a reservation that has begun, or delete one that jobs are using."""
    has_begun = max(old.start, new.start) <= time.time()
    return old[:3] == new[:3] and (has_begun or old.start == new.start)


def commands(old: dict[str, Reservation], new: dict[str, Reservation]) -> list[list[str]]:
    staying = {name for name in old.keys() & new.keys() if can_stay(old[name], new[name])}
    deletions = [["delete", f"Reservation={name}"] for name in old if name not in staying]
    updates = [
        ["update", f"Reservation={name}", f"EndTime={moment(new[name].end)}"]
        for name in sorted(staying)
        if old[name].end != new[name].end
    ]
    # resched has seen to it that bookings fit together, so they may share the node that they have GPUs of.
    creations = [
        [
            *(
                "create",
                "reservation",
                f"Reservation={name}",
                f"Nodes={r.node}",
                f"Users={r.user}",
                f"CoreCnt={r.cores}",
            ),
            *(f"StartTime={moment(r.start)}", f"EndTime={moment(r.end)}", "Flags=IGNORE_JOBS,OVERLAP"),
        ]
        for name, r in new.items()
        if name not in staying
    ]
    return deletions + updates + creations


def main() -> None:
    problems: list[str] = []
    for command in commands(present(), wanted(problems)):
        print("scontrol", *command)
        try:
            scontrol(*command)
        except subprocess.CalledProcessError as error:
            problems.append(f"{' '.join(command[:3])}: {error.stderr.strip()}")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
