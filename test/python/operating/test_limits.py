"""Each stated limit is refused with 54000, and a size far beyond it is refused before memory is spent on it."""

import json
import os
import re
from pathlib import Path

import pytest

from booking import fails, one
from conftest import ROOT

DAY = "'[2130-01-01Z,2130-01-02Z)'"
# ASan holds on to 256 MB of what is freed.
MOST_MEGABYTES = 40 + (256 if "ASAN_OPTIONS" in os.environ else 0)

# What the manual's table calls it; the limit; a statement for a size n; whether n = limit is cheap; a huge size.
LIMITS = {
    "text": ("Dimensions in a value", 16384, "SELECT t::resched.resources FROM given", True, 2_000_000),
    "JSON": ("Dimensions in a value", 16384, "SELECT t::resched.resources FROM given", True, 2_000_000),
    "add_instance": ("Devices of one kind", 8192, "SELECT resched.add_instance('b', 'gpu={n}')", True, 10**15),
    "devices": (
        "Devices of one kind",
        8192,
        "INSERT INTO resched.devices (instance, kind, ordinal) SELECT 'a', 'cpu', generate_series(0, {n} - 1)",
        True,
        2 * 10**9,
    ),
    "cards": ("GPUs in one booking", 4096, f"SELECT resched.fits('a', {DAY}, 'gpu={{n}}')", True, 10**15),
    "timeline": (
        "Steps",
        1_000_000,
        "SELECT FROM resched.timeline('a', resched.span('2130-01-01Z', timestamptz '2130-01-01Z' + '{n} ms'), '1 ms')",
        False,
        2 * 10**9,
    ),
    "utilization": (
        "Steps",
        1_000_000,
        "SELECT FROM resched.utilization(resched.span('2130-01-01Z', timestamptz '2130-01-01Z' + '{n} ms'), '1 ms')",
        False,
        2 * 10**9,
    ),
    "usage": (
        "Steps",
        1_000_000,
        "SELECT FROM resched.usage(resched.span('2130-01-01Z', timestamptz '2130-01-01Z' + '{n} ms'), step => '1 ms')",
        False,
        2 * 10**9,
    ),
    "plans": (
        "Plans",
        1_000_000,
        """SELECT FROM resched.plan_cpus('{{"capacity": {{"0": {n}}}}}', 0.01)""",
        False,
        10**8,
    ),
    "replicas": (
        "Bookings made by one call",
        10_000,
        f"SELECT resched.book({DAY}, 'cpu=1', replicas => {{n}})",
        False,
        2 * 10**9,
    ),
    "series": (
        "Occurrences",
        10_000,
        f"SELECT resched.book_series({DAY}, 'FREQ=DAILY;COUNT={{n}}', 'UTC', 'cpu=1')",
        False,
        10**18,
    ),
    "hosts": ("Nodes in one import", 100_000, "SELECT resched.import_slurm('NodeName=n[1-{n}]')", False, 10**17),
    "nodes": ("Nodes in one import", 100_000, "SELECT resched.import_kubernetes(t) FROM given", False, None),
    "fleet's cards": (
        "GPUs in one import",
        2_000_000,
        "SELECT resched.import_slurm(format(E'NodeName=a Gres=gpu:%s\\n"
        "NodeName=m[1-%s] Gres=gpu:h100:2048', {n} % 2048, {n} / 2048))",
        False,
        200_000_000,
    ),
    "Slurm model": (
        "Bytes in a Slurm host's name, or in a GPU's model",
        255,
        "SELECT resched.import_slurm('NodeName=n Gres=gpu:' || repeat('m', {n}) || ':1024')",
        True,
        500_000,
    ),
    "Kubernetes model": (
        "Bytes in a Slurm host's name, or in a GPU's model",
        255,
        """SELECT resched.import_kubernetes('{{"status": {{"allocatable": {{"nvidia.com/gpu": 1024}}}}, "metadata":"""
        """ {{"name": "n", "labels": {{"nvidia.com/gpu.product": "' || repeat('m', {n}) || '"}}}}}}')""",
        True,
        500_000,
    ),
    "affinity": (
        "CPUs that the ranges",
        100_000,
        "SELECT resched.import_gpu_topology('a', E'GPU0 CPU Affinity\\nGPU0 X '"
        " || repeat('0-999,', ({n} - 1) / 1000) || '0-' || ({n} - 1) % 1000)",
        True,
        20_000_000,
    ),
    "spread": (
        "Replicas that `spread`",
        10_000_000,
        """SELECT resched.spread('[{{"name": "a", "capacity": 2000000000}}]', {n}, 'global')""",
        False,
        2 * 10**9,
    ),
    "import": ("Text given to an import of a fleet", 2**27, "SELECT resched.import_slurm(t) FROM given", False, None),
    "device list": (
        "Text given to an import of devices",
        2**22,
        "SELECT resched.import_lscpu('a', t) FROM given",
        False,
        10**8,
    ),
    "chart": ("Columns in a `chart`", 1000, f"SELECT resched.chart({DAY}, width => {{n}})", True, 2 * 10**9),
}
# Made beforehand, so that making it does not count.
GIVEN = {
    "text": "SELECT string_agg('d' || i || '=1', ',') FROM generate_series(1, {n}) i",
    "JSON": """SELECT '{{' || string_agg('"d' || i || '":1', ',') || '}}' FROM generate_series(1, {n}) i""",
    "nodes": "SELECT '[' || repeat('{{}},', {n} - 1) || '{{}}]'",
    "import": "SELECT repeat('########', {n} / 8) || repeat('#', {n} % 8)",
    "device list": "SELECT repeat('########', {n} / 8) || repeat('#', {n} % 8)",
}


@pytest.fixture(scope="module")
def fleet(module_db):
    module_db.execute("SELECT resched.add_instance('a', 'cpu=1000000, gpu=1')")
    return module_db


def give(conn, name, size):
    """Returns the megabytes of the text, if the statement takes one."""
    conn.execute(
        f"DROP TABLE IF EXISTS given; CREATE TABLE given (t) AS {GIVEN.get(name, 'SELECT NULL::text').format(n=size)}"
    )
    return one(conn, "SELECT coalesce(octet_length(t), 0) FROM given") / 2**20


def peak_megabytes(conn):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{conn.info.backend_pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("name", LIMITS)
def test_the_limit_is_the_one_in_the_manual(fleet, name):
    label, limit, statement, is_cheap, _ = LIMITS[name]
    stated = re.search(rf"(?m)^\| {label}.*\| ([\d,]+)( MiB)? \|$", (ROOT / "docs/operating.md").read_text())
    assert int(stated[1].replace(",", "")) * (2**20 if stated[2] else 1) == limit
    if is_cheap:
        give(fleet, name, limit)
        with fleet.transaction(force_rollback=True):
            fleet.execute(statement.format(n=limit))
    give(fleet, name, limit + 1)
    with fails("54000", str(limit)):
        fleet.execute(statement.format(n=limit + 1))


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="memory is read from /proc")
@pytest.mark.parametrize("name", [name for name, limit in LIMITS.items() if limit[-1]])
def test_a_huge_size_costs_no_memory(fleet, connect, name):
    *_, statement, _, huge = LIMITS[name]
    text_megabytes = give(fleet, name, huge)
    session = connect(dbname=fleet.info.dbname, options="-c jit=off")
    session.execute(f"SELECT resched.fits('a', {DAY}, 'cpu=1')")
    before = peak_megabytes(session)
    with fails("54000"):
        session.execute(statement.format(n=huge))
    # The server reads the text from its pages, unpacks it and copies it before we see it.
    assert peak_megabytes(session) - before < MOST_MEGABYTES + 3 * text_megabytes


LONG = "f" * 30_000
MANY_CARDS = {"metadata": {"name": "n"}, "status": {"allocatable": {"amd.com/gpu": 8192}}}
SWELLING = {
    "features": ("slurm", f"NodeName=n[1-100000] Features={LONG}", "134217728 bytes"),
    "defaults": ("slurm", f"NodeName=DEFAULT Features={LONG}\n" + "NodeName=n[1-100]\n" * 1000, "134217728 bytes"),
    "problem": ("slurm", f"NodeName=n[1-100000] {LONG}", "134217728 bytes"),
    "reason": ("slurm", f"NodeName=n1\nDownNodes=n[1-100000] State=DOWN+{LONG}", "134217728 bytes"),
    "down": ("slurm", "NodeName=n1\n" + "".join(f"DownNodes=r{n}n[1-60000]\n" for n in range(50)), "100000 nodes"),
    "untyped cards": ("slurm", "NodeName=n[1-100000] Gres=gpu:2048", "2000000 cards"),
    "Kubernetes cards": ("kubernetes", json.dumps([MANY_CARDS] * 250), "2000000 cards"),
}


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="memory is read from /proc")
@pytest.mark.parametrize(("system", "text", "saying"), SWELLING.values(), ids=SWELLING)
def test_a_short_text_for_a_huge_fleet_costs_no_memory(fleet, connect, system, text, saying):
    session = connect(dbname=fleet.info.dbname, options="-c jit=off")
    session.execute(f"SELECT resched.fits('a', {DAY}, 'cpu=1')")
    before = peak_megabytes(session)
    with fails("54000", saying):
        session.execute(f"SELECT resched.import_{system}(%s)", [text])
    assert peak_megabytes(session) - before < MOST_MEGABYTES
