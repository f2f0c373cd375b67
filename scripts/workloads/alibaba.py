"""Alibaba's GPU cluster trace: pods arrive one at a time, are placed by resched.book, and never leave."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import psycopg

from .files import InputError, Record, by_key, read_names, read_table
from .session import Connection, Outcome, add_instance, with_progress

WHOLE_GPU = 1000
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")

# The trace's own times are ignored: all pods hold the same window, which no replay will live to see begin.
WINDOW = "[2200-01-01 00:00Z,)"

# Until the arrivals ask for this much of the GPUs, a refusal is the placement's doing rather than the load's.
EARLY_PERCENT = 90

Named = TypeVar("Named")


@dataclass(frozen=True)
class Node:
    name: str
    capacity: str
    gpus: int
    model: str | None


@dataclass(frozen=True)
class Pod:
    name: str
    demand: str
    thousandths: int  # of a GPU, on all its cards together
    models: list[str] | None
    cards: int | None  # only where the demand does not imply it: parts of several cards


@dataclass(frozen=True)
class Targets:
    allocated: int | None  # thousandths, exactly
    least_percent: Decimal | None
    early_refusals_below: Decimal | None  # GPUs

    def missed(self, allocated: int, percent: Decimal, refused_early: Decimal) -> list[str]:
        faults = []
        if self.allocated not in (None, allocated):
            faults.append(f"{allocated:,} GPU thousandths were allocated, not the expected {self.allocated:,}")
        if self.least_percent is not None and percent < self.least_percent:
            faults.append(f"{percent:.3f}% of the GPUs were allocated, less than {self.least_percent}%")
        if self.early_refusals_below is not None and refused_early >= self.early_refusals_below:
            faults.append(f"{refused_early:,.2f} GPUs were refused early, not fewer than {self.early_refusals_below}")
        return faults


def cpu_and_ram(record: Record, cpu_scale: Decimal) -> str:
    return f"cpu={round(record.number('cpu_milli') * cpu_scale)}m, ram={record.number('memory_mib')}Mi"


def read_node(record: Record, cpu_scale: Decimal) -> Node:
    gpus = record.number("gpu")
    model = record.fields["model"] if gpus else ""
    return Node(record.text("sn"), f"{cpu_and_ram(record, cpu_scale)}, gpu={gpus}", gpus, model or None)


def read_pod(record: Record, cpu_scale: Decimal = Decimal(1)) -> Pod:
    count, share = record.number("num_gpu"), record.number("gpu_milli")
    if share > WHOLE_GPU:
        raise record.error(f"gpu_milli is {share}; it is the thousandths of each GPU, so at most {WHOLE_GPU}")
    models = [model.strip() for model in record.fields.get("gpu_spec", "").split("|") if model.strip()]
    return Pod(
        record.text("name"),
        f"{cpu_and_ram(record, cpu_scale)}, gpu={count * share}m",
        count * share,
        list(dict.fromkeys(models)) or None,
        count if count > 1 and 0 < share < WHOLE_GPU else None,
    )


def look_up(names: list[Record], known: dict[str, Named], source: Path) -> list[Named]:
    for record in names:
        if record.text("name") not in known:
            raise record.error(f'"{record.text("name")}" is not in {source}')
    return [known[record.text("name")] for record in names]


def read_nodes(path: Path, order: Path | None, cpu_scale: Decimal = Decimal(1)) -> dict[str, Node]:
    """The nodes by instance name. Ties go to the first name, so an order is imposed by numbering the names."""
    records = by_key(read_table(path, "sn", "cpu_milli", "memory_mib", "gpu", "model"), "sn")
    nodes = {name: read_node(record, cpu_scale) for name, record in records.items()}
    if not nodes:
        raise InputError(f"{path} holds no nodes")
    if order is None:
        return nodes
    ordered = look_up(list(by_key(read_names(order), "name").values()), nodes, path)
    if len(ordered) < len(nodes):
        raise InputError(f"{order} lists only {len(ordered)} of the {len(nodes)} nodes in {path}")
    return {f"{rank:09} {node.name}": node for rank, node in enumerate(ordered)}


def read_arrivals(path: Path, arrivals: Path | None, cpu_scale: Decimal = Decimal(1)) -> list[Pod]:
    records = by_key(read_table(path, *POD_COLUMNS), "name")
    pods = {name: read_pod(record, cpu_scale) for name, record in records.items()}
    arriving = look_up(read_names(arrivals), pods, path) if arrivals else list(pods.values())
    if not arriving:
        raise InputError(f"{arrivals or path} holds no pods")
    return arriving


def add_nodes(connection: Connection, nodes: dict[str, Node]) -> None:
    with connection.transaction():
        for instance, node in with_progress(list(nodes.items()), "nodes"):
            add_instance(connection, instance, node.capacity, node.model)
    connection.execute("ANALYZE")


def place(connection: Connection, pod: Pod, strategy: str | None, during: str) -> tuple[str, str] | None:
    """Books the pod, and gives its instance and GPU numbers, or None if it fits nowhere."""
    query = "SELECT instance, gpus FROM resched.book(%(during)s, %(demand)s, models => %(models)s, strategy => %(how)s"
    try:
        [(instance, gpus)] = connection.execute(
            query + (", cards => %(cards)s)" if pod.cards else ")"),
            {"during": during, "demand": pod.demand, "models": pod.models, "how": strategy, "cards": pod.cards},
        )
    except psycopg.errors.ExclusionViolation:
        return None
    return instance, gpus or ""


def gpus_refused_early(pods: list[Pod], placed: list[bool], gpu_count: int) -> Decimal:
    arrived = accumulate(pod.thousandths for pod in pods)
    limit = gpu_count * WHOLE_GPU * EARLY_PERCENT // 100
    early = (pod for pod, fits, load in zip(pods, placed, arrived, strict=True) if not fits and load <= limit)
    return Decimal(sum(pod.thousandths for pod in early)) / WHOLE_GPU


def replay(
    connection: Connection, nodes: dict[str, Node], pods: list[Pod], strategy: str | None, targets: Targets
) -> Outcome:
    add_nodes(connection, nodes)
    rows: list[tuple[str, ...]] = []
    for number, pod in enumerate(with_progress(pods, "pods"), 1):
        instance, gpus = place(connection, pod, strategy, WINDOW) or ("", "")
        rows.append((str(number), pod.name, instance and nodes[instance].name, gpus.replace(",", "|")))

    [(placed, cards)] = connection.execute(
        "SELECT count(*), coalesce(sum(resched.amount(demand, 'gpu')), 0) FROM resched.bookings"
    )
    allocated = int(cards * WHOLE_GPU)
    gpu_count = sum(node.gpus for node in nodes.values())
    percent = 100 * cards / (gpu_count or 1)
    refused_early = gpus_refused_early(pods, [bool(node) for _, _, node, _ in rows], gpu_count)
    summary = {
        "strategy": strategy or "default",
        "nodes": f"{len(nodes):,}",
        "GPUs": f"{gpu_count:,}",
        "pods": f"{len(pods):,}",
        "placed": f"{placed:,}",
        "dropped": f"{len(pods) - placed:,}",
        "allocated": f"{allocated:,} GPU thousandths" + (f" ({percent:.2f}%)" if gpu_count else ""),
        "early": f"{refused_early:,.2f} GPUs refused before {EARLY_PERCENT}% load",
    }
    return Outcome(summary, rows, targets.missed(allocated, percent, refused_early))
