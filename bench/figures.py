"""Figures that have no baseline, and so depend on the machine."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from workloads import alibaba, arrivals
from workloads.session import Connection, scratch_database

from .fleet import DEMAND, add_instances, hours, pgbench

Lines = Iterator[tuple[str, str]]

INSTANCES = 100
SECONDS = 10
STORED_BOOKINGS = 100_000

ONE_BOOKING = f"""
    \\set instance random(1, {INSTANCES})
    \\set hour random(1, 8760)
    INSERT INTO resched.bookings (instance, during, demand)
    VALUES ('i' || :instance::integer, {hours(":hour::integer", ":hour::integer + 4")}, {DEMAND});
"""


@contextmanager
def fsync_on(connection: Connection) -> Iterator[None]:
    def reload_until(value: str) -> None:
        connection.execute("SELECT pg_reload_conf()")
        while connection.execute("SHOW fsync").fetchall() != [(value,)]:
            time.sleep(0.01)

    connection.execute("ALTER SYSTEM SET fsync = on")
    reload_until("on")
    os.sync()
    try:
        yield
    finally:
        connection.execute("ALTER SYSTEM RESET fsync")
        reload_until("off")


def rate_and_tail(connection: Connection, clients: int) -> str:
    with tempfile.TemporaryDirectory() as logs:
        rate = pgbench(connection, ONE_BOOKING, f"-c{clients}", f"-T{SECONDS}", "--log", f"--log-prefix={logs}/log")
        microseconds = [int(line.split()[2]) for log in Path(logs).iterdir() for line in log.read_text().splitlines()]
    tail = statistics.quantiles(microseconds, n=100)[98]
    return f"{rate:,.0f} bookings a second; 99% within {tail / 1000:.2f} ms"


def durable() -> Lines:
    """one INSERT a transaction over 100 instances, with fsync on"""
    with scratch_database() as connection:
        add_instances(connection, INSTANCES, 100)
        with fsync_on(connection):
            yield "1 client", rate_and_tail(connection, 1)
            yield "16 clients", rate_and_tail(connection, 16)


def size() -> Lines:
    """bytes a booking, among 100,000 with three dimensions"""
    with scratch_database() as connection:
        add_instances(connection, INSTANCES, 100)
        connection.execute(f"""
            SELECT setseed(0);
            INSERT INTO resched.bookings (instance, during, demand)
            SELECT 'i' || 1 + n % {INSTANCES}, {hours("h", "h + 4")}, {DEMAND}
            FROM (SELECT n, random() * 8760 FROM generate_series(1, {STORED_BOOKINGS}) n) starts (n, h)
        """)
        [(table, indexes)] = connection.execute(
            "SELECT pg_table_size('resched.bookings'), pg_indexes_size('resched.bookings')"
        )
    yield "table", f"{table / STORED_BOOKINGS:.0f}"
    yield "indexes", f"{indexes / STORED_BOOKINGS:.0f}"


def placements() -> Lines:
    """book on the Alibaba fleet, from one client, as it fills"""
    data = Path(os.environ["SHARED"]) / "data" / "openb"
    if not data.is_dir():
        yield "skipped", f"there is no {data}"
        return
    nodes = alibaba.read_nodes(data / "openb_node_list_gpu_node.csv", None)
    listed = alibaba.read_arrivals(data / "openb_pod_list_default.csv", None)
    pods = arrivals.generate(listed, sum(node.gpus for node in nodes.values()), seed=1)
    with scratch_database() as connection:
        alibaba.add_nodes(connection, nodes)
        started = time.perf_counter()
        placed = sum(alibaba.place(connection, pod, None, alibaba.WINDOW) is not None for pod in pods)
        seconds = time.perf_counter() - started
    yield "requests", f"{len(pods):,}, of which {placed:,} are placed"
    yield "a second", f"{len(pods) / seconds:.0f}"


FIGURES: dict[str, Callable[[], Lines]] = {figure.__name__: figure for figure in (durable, size, placements)}
