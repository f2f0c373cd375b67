"""A job log in Standard Workload Format, replayed on one machine."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from .files import InputError, Record, read_lines
from .session import INSERT_BOOKING, Connection, Outcome, add_instance, admit, with_progress

FIELD_COUNT = 18
LEADING_FIELDS = ("job number", "submit time", "wait time", "run time", "allocated processors")
UNKNOWN = -1

# A log counts seconds from its own start, so any instant will do for that.
LOG_START = datetime(2000, 1, 1, tzinfo=timezone.utc)
SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Job:
    number: int
    submit: int
    run: int
    processors: int

    @property
    def submitted(self) -> datetime:
        return LOG_START + self.submit * SECOND


def read_log(path: Path) -> tuple[list[Job], int | None]:
    """The jobs, and the machine's processors if the header gives them."""
    jobs = []
    header = {}
    for number, line in read_lines(path):
        if line.lstrip().startswith(";"):
            if match := re.match(r"\s*;\s*(MaxProcs|MaxNodes):\s*([1-9][0-9]*)(\s|$)", line):
                header[match[1]] = int(match[2])
            continue
        values = line.split()
        record = Record(path, number, dict(zip(LEADING_FIELDS, values, strict=False)))
        if len(values) != FIELD_COUNT:
            raise record.error(f'a job has {FIELD_COUNT} fields, not {len(values)}; a comment starts with ";"')
        jobs.append(Job(*(record.number(name, UNKNOWN) for name in LEADING_FIELDS if name != "wait time")))
    if not jobs:
        raise InputError(f"{path} holds no jobs")
    return jobs, header.get("MaxProcs", header.get("MaxNodes"))


def admit_jobs(connection: Connection, jobs: list[Job]) -> Outcome:
    offers = [("machine", job.submitted, job.submitted + job.run * SECOND, f"cpu={job.processors}") for job in jobs]
    admitted = admit(connection, INSERT_BOOKING, offers, "jobs")
    rejected: list[tuple[str, ...]] = [(str(job.number),) for job, fits in zip(jobs, admitted, strict=True) if not fits]
    return Outcome({"accepted": f"{len(jobs) - len(rejected):,}", "rejected": f"{len(rejected):,}"}, rejected)


def queue_jobs(connection: Connection, jobs: list[Job]) -> Outcome:
    rows: list[tuple[str, ...]] = []
    waits = []
    for job in with_progress(jobs, "jobs"):
        [(starts,)] = connection.execute(
            """
            INSERT INTO resched.bookings (instance, during, demand)
            VALUES ('machine', resched.earliest('machine', %(demand)s, %(run)s, tstzrange(%(from)s, NULL)), %(demand)s)
            RETURNING lower(during)
            """,
            {"demand": f"cpu={job.processors}", "run": job.run * SECOND, "from": job.submitted},
        )
        start = (starts - LOG_START) // SECOND
        rows.append(tuple(map(str, (job.number, job.submit, job.run, job.processors, start))))
        waits.append(start - job.submit)
    summary = {
        "delayed": f"{sum(wait > 0 for wait in waits):,}",
        "total wait": f"{sum(waits):,} s",
        "longest wait": f"{max(waits, default=0):,} s",
    }
    return Outcome(summary, rows)


def utilization(connection: Connection) -> str:
    """Of the machine, from the start of the first job to the end of the last."""
    row = connection.execute(
        """
        SELECT u.utilization
        FROM (SELECT range_merge(range_agg(during)) FROM resched.bookings HAVING count(*) > 0) AS jobs (during),
             resched.utilization(jobs.during, instance => 'machine') AS u
        """
    ).fetchone()
    return f"{row[0] if row else 0:.1%}"


def replay(connection: Connection, path: Path, processors: int | None, earliest: bool) -> Outcome:
    logged, in_header = read_log(path)
    capacity = processors or in_header
    if capacity is None:
        raise InputError(f'{path} has no "; MaxProcs:" line; give the size of the machine with --processors')
    jobs = [job for job in logged if job.submit >= 0 and job.run > 0 and 0 < job.processors <= capacity]

    add_instance(connection, "machine", f"cpu={capacity}")
    outcome = (queue_jobs if earliest else admit_jobs)(connection, jobs)
    outcome.summary = {
        "processors": f"{capacity:,}",
        "jobs": f"{len(jobs):,}",
        "left out": f"{len(logged) - len(jobs):,} (no submit time, run time or processors, or too large)",
        **outcome.summary,
        "utilization": utilization(connection),
    }
    return outcome
