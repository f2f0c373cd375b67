"""GPU reservations made ahead, offered to resched.book in order of booking, on machines that are all alike.

A request that does not fit is refused.  The measure is the part of the GPU-hours asked that was refused.
"""

from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from .ahead import Fleet, Request, Workload
from .alibaba import WHOLE_GPU, read_pod
from .files import MAX_NUMBER, InputError, Record, read_table
from .lifetimes import EPOCH

COLUMNS = ("booked", "starts", "ends", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "replicas")
MINUTES_PER_HOUR = 60


def read_time(record: Record, column: str, least: int) -> datetime:
    try:
        return EPOCH + timedelta(minutes=record.number(column, least))
    except OverflowError:
        raise record.error(f"{column} is thousands of years from 0; write it in minutes") from None


def read_request(number: int, record: Record) -> Request:
    pod = read_pod(Record(record.path, record.line, record.fields | {"name": str(number)}))
    start = record.number("starts")
    minutes = record.number("ends", least=start + 1) - start
    replicas = record.number("replicas", least=1)
    return Request(
        pod.name,
        read_time(record, "booked", -MAX_NUMBER),
        read_time(record, "starts", 0),
        read_time(record, "ends", 0),
        pod.demand,
        Decimal(pod.thousandths * replicas * minutes) / (WHOLE_GPU * MINUTES_PER_HOUR),
        replicas,
        pod.cards,
    )


def read(path: Path, fleet: Fleet) -> Workload:
    """The requests are named by their place in the file, from 1."""
    requests = [read_request(number, record) for number, record in enumerate(read_table(path, *COLUMNS), 1)]
    if not requests:
        raise InputError(f"{path} holds no requests")
    return Workload(fleet, requests, "GPU-hours")
