"""The throwaway clusters, the check of layers and the demo."""

import os
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from conftest import ROOT

WITH_CLUSTER = ROOT / "scripts/with-cluster"


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def test_a_cluster_takes_settings_and_passes_on_the_status():
    query = "SELECT current_setting('work_mem'), current_setting('listen_addresses'), current_setting('TimeZone')"
    result = run(WITH_CLUSTER, "-c", "work_mem=7MB", "sh", "-c", 'psql -XAtc "$0"; exit 7', query)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (7, "7MB||UTC")


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupted_cluster_leaves_nothing(send, number):
    script = 'echo "$RESCHED_SCRATCH"; head -n 1 "$PGHOST/data/postmaster.pid"; exec cat'
    with subprocess.Popen(
        [WITH_CLUSTER, "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        scratch, postmaster = (process.stdout.readline().strip() for _ in range(2))
        print("ready", file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.wait(timeout=120) == 128 + number
    assert not Path(scratch).exists()
    assert run("ps", "-o", "stat=", "-p", postmaster).stdout[:1] in ("", "Z")


def test_a_further_server_can_be_killed_and_started_again():
    host = run("scripts/cluster", "create", "victim", check=True).stdout.strip()
    with psycopg.connect(host=host) as connection:
        connection.execute("CREATE EXTENSION resched CASCADE")
    run("scripts/cluster", "kill", "victim", check=True)
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(host=host)
    run("scripts/cluster", "start", "victim", check=True)
    with psycopg.connect(host=host) as connection:
        assert connection.execute("SELECT 'cpu=500m'::resched.resources::text").fetchone() == ("cpu=0.5",)
    run("scripts/cluster", "stop", "victim", check=True)


@pytest.mark.parametrize(
    ("folder", "header", "allowed"),
    [
        ("api/booking", '"guard/check/check.h"', True),
        ("api/booking", '"api/common/args.h"', True),
        ("util", '"postgres.h"', True),
        ("algo/gpu", "<string.h>", True),
        ("api/booking", '"api/reports/report.h"', False),
        ("guard/check", '"api/common/srf.h"', False),
        ("guard/check", '"../../api/common/srf.h"', False),
        ("tables/read", '"tables/builtin/devices.h"', False),
        ("tables/read", '"algo/gpu/gpu.h"', False),
        ("algo/gpu", '"util/key.h"', False),
        ("algo/gpu", '"postgres.h"', False),
        ("algo/gpu", "<utils/palloc.h>", False),
        ("elsewhere", "<string.h>", False),
    ],
)
def test_includes_point_one_way(tmp_path, folder, header, allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "file.c").write_text(f"#include {header}\n")
    result = run("scripts/check-layers", tmp_path)
    assert (result.returncode == 0, f"{folder}/file.c:1: " in result.stdout) == (allowed, not allowed)


def test_includes_make_no_circle(tmp_path):
    (tmp_path / "util").mkdir()
    (tmp_path / "util/one.c").write_text('#include "util/one.h"\n#include "util/other.h"\n')
    assert run("scripts/check-layers", tmp_path).returncode == 0
    (tmp_path / "util/other.c").write_text('#include "util/one.h"\n')
    result = run("scripts/check-layers", tmp_path)
    assert result.returncode == 1 and "util/other" in result.stdout
