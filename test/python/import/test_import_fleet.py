"""Importing a fleet from Kubernetes and Slurm, and the manual's recipes."""

import json
import os
import re
import subprocess
from decimal import Decimal

import psycopg
import pytest

from booking import accepts, amounts, fails, hours, insert, one, rows
from conftest import ROOT

MI, GI = 2**20, 2**30
RECIPES = re.findall(r"```(?:psql|csv)\n(.*?)```", (ROOT / "docs/importing.md").read_text("utf-8"), re.S)

NO_SHARDS = "shard is left out: book a fraction of gpu"

CONF = """\
ClusterName=coast
# NodeName=old CPUs=1
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:l4:1
NodeName=wren[08-09,11] RealMemory=128000 \\
    Gres=gpu:a40:2,gpu:l4:1,shard:12 Features=ib,nvme # was CPUs=4
NodeName=DEFAULT RealMemory=64000
NodeName=r[1-2]n[7] Gres=""
NodeName=tern CPUs=16
PartitionName=all Nodes=ALL State=DOWN
"""

SCONTROL = """\
NodeName=wren08 Arch=x86_64 CoresPerSocket=8
   CPUAlloc=0 CPUEfctv=30 CPUTot=32 CPULoad=0.10
   AvailableFeatures=(null)
   Gres=gpu:a40:2(S:0-1),shard:8(-/5,5/5,3/5,0/5)
   GresUsed=gpu:a40:0(IDX:N/A)
   OS=Linux 6.1.0 #1 SMP Mon Jan 1 00:00:00 UTC 2024
   RealMemory=1553408 AllocMem=0 Sockets=2 Boards=1
   State=IDLE+DRAIN ThreadsPerCore=2
   Partitions=long,short
   BootTime=2027-01-02T03:04:05
   CfgTRES=cpu=32,mem=1517G,billing=32
   AllocTRES=
   Reason=set RealMemory=5 on NodeName=tern [ops@2027-01-05T09:00:00]

NodeName=tern CoresPerSocket=4
   CPUAlloc=0 CPUTot=4 CPULoad=N/A
   Gres=(null)
   RealMemory=1 AllocMem=0
   State=IDLE
"""


def node(allocatable=None, labels=None, name="a", spec=None, **status):
    allocatable = {"cpu": "8", "memory": "16Gi", **(allocatable or {})}
    metadata = {"name": name, "labels": {f"nvidia.com/gpu.{key}": value for key, value in (labels or {}).items()}}
    return {"metadata": metadata, "spec": spec or {}, "status": {"allocatable": allocatable, **status}}


def listing(*nodes):
    return json.dumps({"kind": "List", "items": nodes}, indent=2)


def load(conn, system, text, cluster=None, force=False):
    with conn.transaction():
        return rows(conn, f"SELECT * FROM resched.import_{system}(%s, %s, %s)", text, cluster, force)


def kubernetes(conn, item, **options):
    return load(conn, "kubernetes", listing(item), **options)[0][1:]


def slurm(conn, settings, **options):
    return load(conn, "slurm", f"NodeName=a CPUs=8 RealMemory=16384 {settings}", **options)[0][1:]


def capacity(conn, name="a", when="now"):
    query = "SELECT resched.sum(amount)::json::text FROM resched.capacities WHERE instance = %s AND during @> {}"
    moment = "now()" if when == "now" else f"(now() + interval '{when}')"
    return amounts(one(conn, query.format(moment), name))


def cards(conn, column, name="a"):
    return one(conn, f"SELECT ARRAY(SELECT {column} FROM resched.devices WHERE instance = %s ORDER BY ordinal)", name)


def schedulable(conn, name="a"):
    return one(conn, "SELECT schedulable FROM resched.instances WHERE name = %s", name)


def row_versions(conn):
    return [
        rows(conn, f"SELECT ctid FROM resched.{table} ORDER BY 1") for table in ("instances", "capacities", "devices")
    ]


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        *[("500m", "0.5"), ("16Gi", 16 * GI), ("16G", 16 * 10**9), ("1e3", 1000), ("1E3", 1000), ("1k", 1000)],
        *[("1E", 10**18), ("1.2Gi", "1288490188.8"), ("35714286n", "0.035714"), ("5u", "0.000005"), ("1.", 1)],
        *[(".5", "0.5"), ("+2", 2), ("25e-1", "2.5"), ("16GB", 16 * 10**9), ("16GiB", 16 * GI), (" 3 ", 3), (4, 4)],
    ],
)
def test_quantities(tx, quantity, value):
    kubernetes(tx, node({"example.com/x": quantity}))
    assert capacity(tx)["example.com/x"] == Decimal(value)


@pytest.mark.parametrize("quantity", ["1K", "2mi", "1,5", "", "-1", None, "<unknown>", "16"])
def test_a_bad_quantity_skips_its_node_alone(tx, quantity):
    bad, good = load(tx, "kubernetes", listing(node({"memory": quantity}), node(name="b")))
    assert bad[1] == "skipped" and re.search("memory|ram", bad[2]) and good[1] == "added"
    assert rows(tx, "SELECT name FROM resched.instances") == [("b",)]


def test_allocatable_is_used(tx):
    offered = {"cpu": "7500m", "memory": "15000000Ki", "ephemeral-storage": "82944000000", "hugepages-1Gi": "0"}
    kubernetes(tx, node(offered, capacity={"cpu": "8", "memory": "16Gi"}))
    assert capacity(tx) == {"cpu": 7.5, "ram": 15000000 * 1024, "storage": 82944000000}


@pytest.mark.parametrize(
    ("offered", "labels", "count", "model", "mebibytes"),
    [
        ({"nvidia.com/gpu": "2"}, {"product": "L40", "memory": "46068", "replicas": "1"}, 2, "L40", 46068),
        ({"nvidia.com/gpu": "2"}, {"memory": "N/A"}, 2, None, None),
        ({"nvidia.com/gpu": "20"}, {"product": "T4-SHARED", "replicas": "10", "memory": "15360"}, 2, "T4", 15360),
        ({"nvidia.com/gpu": "0", "nvidia.com/gpu.shared": "20"}, {"replicas": "10"}, 2, None, None),
        ({"nvidia.com/gpu": "20"}, {"product": "T4-SHARED", "count": "4"}, 4, "T4", None),
        ({"nvidia.com/gpu.shared": "20"}, {}, 0, None, None),
        ({"nvidia.com/gpu": "0", "nvidia.com/mig-1g.12gb": "7"}, {"count": "1", "memory": "11008"}, 0, None, None),
        ({"nvidia.com/gpu": "1", "nvidia.com/mig-1g.12gb": "7"}, {"memory": "11008"}, 1, None, None),
        ({"amd.com/gpu": "4"}, {}, 4, None, None),
        ({"gpu.intel.com/i915": "3"}, {}, 0, None, None),
    ],
)
def test_kubernetes_cards(tx, offered, labels, count, model, mebibytes):
    assert kubernetes(tx, node(offered, labels))[0] == "added"
    expected = {"cpu": 8, "ram": 16 * GI, "gpu": count, "gpu_mem": count * (mebibytes or 0) * MI}
    expected |= {key: int(value) for key, value in offered.items() if "mig" in key or "intel" in key}
    assert capacity(tx) == {key: value for key, value in expected.items() if value}
    assert (cards(tx, "model"), cards(tx, "memory")) == ([model] * count, [mebibytes and mebibytes * MI] * count)
    assert kubernetes(tx, node(offered, labels))[0] == "unchanged"


@pytest.mark.parametrize(
    ("parts", "is_open"),
    [
        ({"spec": {"unschedulable": True}}, False),
        ({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}, False),
        ({"spec": {"taints": [{"key": "dedicated", "effect": "PreferNoSchedule"}]}}, True),
        ({"spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}}, True),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, False),
        ({"conditions": [{"type": "Ready", "status": "Unknown"}]}, False),
        ({"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}]}, True),
    ],
)
def test_a_node_that_takes_no_work(tx, parts, is_open):
    kubernetes(tx, node({"nvidia.com/gpu": "1"}, **parts))
    assert (schedulable(tx), capacity(tx)["cpu"]) == (is_open, 8)
    kubernetes(tx, node())
    assert schedulable(tx)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        (None, "no line"),
        ("NAME STATUS\na Ready", "no line"),
        ('$ kubectl\n\n{\n"items": [,]\n}', "JSON data, line 4"),
        (listing(node())[:-20], "cannot be read as JSON"),
        (f"{json.dumps(node())}\n[~]\n{json.dumps(node(name='b'))}", "JSON data, line 2"),
        ('\n{"lscpu": []}', "the JSON document is neither"),
    ],
)
def test_input_that_is_not_kubectls(tx, text, saying):
    with pytest.raises(psycopg.DataError, match=saying):
        load(tx, "kubernetes", text)


@pytest.mark.parametrize(
    "prompt", ["me@host [~]\n$ ", "[12:00]", "[1]", "me {main}", '$ echo "done"', "\nso far,\n[~]"]
)
@pytest.mark.parametrize("text", [listing(node()), json.dumps(node())], ids=["lines", "one-liner"])
def test_a_prompt_that_ends_as_json_does(tx, text, prompt):
    assert load(tx, "kubernetes", f"{prompt}\n{text}\n{prompt}")[0][:2] == ("a", "added")


def test_items_that_are_not_nodes(tx):
    items = [{**node(name="p"), "kind": "Pod"}, 5, {"metadata": {"name": "q"}}, node(), node({"cpu": "4"})]
    assert [action for _, action, _ in load(tx, "kubernetes", json.dumps(items))] == ["skipped"] * 4
    assert load(tx, "kubernetes", json.dumps(node()))[0][1] == "added"


def test_slurm_conf(tx):
    assert [row[0] for row in load(tx, "slurm", CONF)] == ["r1n7", "r2n7", "tern", "wren08", "wren09", "wren11"]
    assert capacity(tx, "wren11") == {"cpu": 32, "ram": 128000 * MI, "gpu": 3}
    assert cards(tx, "model", "wren11") == ["a40", "a40", "l4"]
    assert capacity(tx, "r2n7") == {"cpu": 32, "ram": 64000 * MI}
    assert capacity(tx, "tern") == {"cpu": 16, "ram": 64000 * MI, "gpu": 1} and schedulable(tx, "tern")
    load(tx, "slurm", CONF + "DownNodes=wren[08-09] Reason=fans")
    found = 'SELECT instance FROM resched.candidates(%s, \'cpu=1\', labels => \'{"slurm/features": ["ib", "nvme"]}\')'
    assert rows(tx, found, hours(0, 1)) == [("wren11",)]


@pytest.mark.parametrize(
    ("gres", "models"), [("gpu:a100:2,gpu:2", ["a100", "a100", None, None]), ("gpu,gpu:l4:1", [None, "l4"])]
)
def test_a_card_with_no_type_has_no_model(tx, gres, models):
    slurm(tx, f"Gres={gres}")
    assert cards(tx, "model") == models


def test_the_last_down_line_counts_even_if_its_reason_is_not_understood(tx):
    report = load(tx, "slurm", "DownNodes=a,b\nNodeName=a,b,c\nDownNodes=a State=DRAIN\nDownNodes=c Reason=bad fans")
    assert [action for _, action, _ in report] == ["added"] * 3
    assert rows(tx, "SELECT labels ->> 'resched/closed' FROM resched.instances ORDER BY name") == [
        ("state DRAIN",),
        ("state DOWN",),
        ('line 4: "fans" is not of the form Key=Value',),
    ]


@pytest.mark.parametrize("text", [SCONTROL, SCONTROL.replace("\n   ", " ")], ids=["lines", "one-liner"])
def test_scontrol(tx, text):
    assert load(tx, "slurm", text) == [
        ("tern", "added", "cpu=4; ram is not given"),
        ("wren08", "added", f"cpu=30, gpu=2, ram=1517Gi; not schedulable: state IDLE+DRAIN; {NO_SHARDS}"),
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("Gres=scratch:2G,gpu,bw:lustre:no_consume:4G", {"scratch": 2 * GI, "gpu": 1}),
        ("CoreSpecCount=1 ThreadsPerCore=2 MemSpecLimit=1024", {"cpu": 6, "ram": 15 * GI}),
        ("CpuSpecList=0-1,5", {"cpu": 5}),
        ('Reason="no CPUs=1 here" Gres = gpu:2', {"gpu": 2}),
        ("\n  NodeAddr=x Gres=gpu:2\nNodeSet=s Feature=ib", {"gpu": 2}),
        ("Features= Gres=gpu:2", {"gpu": 2}),
    ],
)
def test_slurm_settings(tx, settings, expected):
    slurm(tx, settings)
    assert capacity(tx) == {"cpu": 8, "ram": 16 * GI, **expected}


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("NodeName=a CPUs=1,5", "CPUs=1,5 is not a whole number"),
        ("NodeName=a RealMemory=512G", "RealMemory=512G"),
        ("NodeName=a RealMemory=512 000", '"000" is not'),
        ("NodeName=a Gres=gpu:1, shard:4", '"shard:4" is not'),
        ("NodeName=a Gres=gpu:1.5", "gpu:1.5"),
        ("NodeName=a[4-1]", "rising"),
        ("NodeName=a Name=gpu File=/dev/nvidia3 Cores=0-23 Links=-1,2,0,0", "gres.conf"),
        ("NodeName=a\n CPUAlloc=0 CPUTot=8\n RealMemory=512", "cut short"),
        ("DownNodes=b[1-2 State=DOWN", "unbalanced"),
        ("DownNodes= State=DOWN", "no name"),
        ("DownNodes=b,c", "no NodeName line"),
        ("Include nodes.conf", "included file"),
    ],
)
def test_slurm_lines_that_are_not_understood(tx, line, saying):
    report = {action: note for _, action, note in load(tx, "slurm", f"NodeName=b CPUs=1\n\n{line}")}
    assert report["skipped"].startswith("line 3: ") and saying in report["skipped"]
    assert rows(tx, "SELECT name FROM resched.instances") == [("b",)]


@pytest.mark.parametrize(
    ("text", "sqlstate", "saying"),
    [
        ("Name=gpu Type=h100 File=/dev/nvidia0", "22P02", "no line"),
        ("NodeName=b CPUs=1\nNodeName=a[0-100000]", "54000", "line 2"),
        ("NodeName=a Gres=gpu:1G", "54000", "8192"),
    ],
)
def test_slurm_refusals(tx, text, sqlstate, saying):
    with fails(sqlstate, saying):
        load(tx, "slurm", text)


@pytest.mark.parametrize(
    ("system", "text"),
    [("slurm", CONF), ("slurm", SCONTROL), ("kubernetes", listing(node({"nvidia.com/gpu": "2"}, {"memory": "8192"})))],
    ids=["conf", "scontrol", "kubectl"],
)
def test_the_same_file_saved_otherwise_writes_nothing(tx, system, text):
    expected = [(name, "unchanged") for name, _, _ in load(tx, system, text)]
    before = row_versions(tx)
    for saved in [
        text,
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\n \n"),
        f"[ops@head ~]$ show nodes\n{text}\n[ops@head ~]$ ",
        text.replace(" ", "\t"),
        text.replace(" ", "\u00a0"),
        re.sub(r"\w+=", lambda key: key[0].lower(), text),
        re.sub(r"(NodeName=tern) (\S+)", r"\2 \1", text),
    ]:
        assert [row[:2] for row in load(tx, system, saved)] == expected, saved
    assert row_versions(tx) == before


def test_what_the_file_does_not_mention_stays(tx):
    tx.execute("""SELECT resched.add_instance('a', 'cpu=4, ram=16Gi, gpu=1, seats=2', labels => '{"rack": "7"}')""")
    tx.execute("SELECT resched.set_capacity('a', 'ram=32Gi', tstzrange(now() + interval '1 day', NULL))")
    assert slurm(tx, "Features=ib", cluster="coast") == (
        "changed",
        "cpu=8 (was cpu=4); joined cluster coast; new labels",
    )
    assert capacity(tx, when="2 days") == {"cpu": 8, "ram": 32 * GI, "gpu": 1, "seats": 2}
    assert capacity(tx, when="-1 second")["cpu"] == 4
    assert one(tx, "SELECT labels FROM resched.instances") == {"rack": "7", "slurm/features": ["ib"]}
    assert slurm(tx, "", cluster="hill") == ("skipped", 'an instance of this name is in cluster "coast"')


@pytest.mark.parametrize(
    ("booked", "offered", "labels"),
    [
        ({"demand": "cpu=6"}, {"cpu": "4"}, {}),
        ({"demand": None, "exclusive": True}, {"nvidia.com/gpu": "1"}, {}),
        ({"demand": "gpu=1", "pins": "gpu/1=1"}, {"nvidia.com/gpu": "1"}, {}),
        ({"demand": "gpu=0.5, gpu_mem=6Gi"}, {}, {"memory": "4096"}),
    ],
)
def test_shrinking_under_a_booking(tx, booked, offered, labels):
    kubernetes(tx, node({"nvidia.com/gpu": "2"}, {"memory": "8192"}))
    booking = insert(tx, "a", hours(0, 1), **booked)
    insert(tx, "a", hours(1, 2), "cpu=1")
    insert(tx, "a", hours(0, 1), "cpu=8", state="cancelled")
    smaller = node({"nvidia.com/gpu": "2", **offered}, labels)
    before, bookings = row_versions(tx), rows(tx, "TABLE resched.bookings")

    action, note = kubernetes(tx, smaller)
    assert action == "kept" and note.endswith(f"room for booking {booking}") and row_versions(tx) == before
    action, note = kubernetes(tx, smaller, force=True)
    assert action == "changed" and f"forced under booking {booking}" in note
    assert rows(tx, "SELECT * FROM resched.audit()") and rows(tx, "TABLE resched.bookings") == bookings
    assert kubernetes(tx, smaller)[0] == "unchanged"


def test_only_the_cards_that_an_import_disabled_return(tx):
    def health(count):
        kubernetes(tx, node({"nvidia.com/gpu": str(count)}, {"memory": "1024"}))
        assert (capacity(tx)["gpu"], capacity(tx)["gpu_mem"]) == (count, count * GI)
        return "".join("+" if healthy else "-" for healthy in cards(tx, "healthy"))

    assert health(4) == "++++"
    tx.execute("UPDATE resched.devices SET healthy = false WHERE ordinal = 0")
    assert [health(count) for count in (3, 1, 2, 3, 4, 5)] == ["-+++", "-+--", "-++-", "-+++", "-+++", "-++++"]
    assert cards(tx, "topology") == [None] * 5
    assert accepts(tx, "a", hours(0, 1), "gpu=4") and not accepts(tx, "a", hours(0, 1), "gpu=5")


@pytest.mark.parametrize(("known", "gibibytes"), [(0, [300, 300, 300]), (2, [0, 160, 160]), (4, [0, 160, 300])])
def test_gpu_mem_follows_only_cards_that_are_all_known(tx, known, gibibytes):
    def after(count):
        slurm(tx, f"Gres=gpu:{count}")
        return capacity(tx).get("gpu_mem", 0) / GI

    after(4)
    tx.execute("UPDATE resched.devices SET memory = %s WHERE ordinal < %s", [80 * GI, known])
    tx.execute("SELECT resched.set_capacity('a', 'gpu_mem=300Gi')")
    assert [after(count) for count in (0, 2, 4)] == gibibytes


def test_a_card_with_a_uuid_keeps_its_details(tx):
    slurm(tx, "Gres=gpu:a:2")
    tx.execute("UPDATE resched.devices SET uuid = 'GPU-1' WHERE ordinal = 0")
    slurm(tx, "Gres=gpu:b:2")
    assert cards(tx, "model") == ["a", "b"]


def test_an_admins_word_on_schedulable_stands(tx):
    def after(state):
        slurm(tx, state)
        return schedulable(tx)

    assert [after(state) for state in ("State=DRAIN", "", "State=IDLE", "State=IDLE*")] == [False, False, True, False]
    tx.execute("UPDATE resched.instances SET schedulable = true")
    assert [after(state) for state in ("State=IDLE*", "State=DOWN", "State=MIXED")] == [True, False, True]
    tx.execute("UPDATE resched.instances SET schedulable = false")
    assert [after(state) for state in ("State=DRAIN", "State=IDLE")] == [False, False]


def test_rights(tx):
    tx.execute("CREATE ROLE importer; SELECT resched.grant_access('importer', 'admin'); SET LOCAL ROLE importer")
    assert [slurm(tx, f"Gres=gpu:{count}", cluster="c", force=True)[0] for count in (2, 1)] == ["added", "changed"]
    tx.execute("RESET ROLE; SELECT resched.grant_access('importer', 'book'); SET LOCAL ROLE importer")
    with fails("42501", "only an admin"):
        slurm(tx, "Gres=gpu:3")


def psql(script, database, directory):
    environment = {**os.environ, "PATH": f"{directory}:{os.environ['PATH']}"}
    command = ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", database]
    return subprocess.run(command, input=script, cwd=directory, env=environment, capture_output=True, text=True)


def test_the_manuals_recipes(db, database, tmp_path):
    imports, sheet, recipe = RECIPES
    for tool, output in {
        "kubectl": listing(node(name="it's")),
        "scontrol": "NodeName=kes[01-02] CPUs=16 RealMemory=65536 Gres=gpu:2",
    }.items():
        (tmp_path / tool).write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
        (tmp_path / tool).chmod(0o755)
    psql(imports, database, tmp_path).check_returncode()
    assert rows(db, "SELECT name FROM resched.instances ORDER BY 1") == [("it's",), ("kes01",), ("kes02",)]

    (tmp_path / "bookings.csv").write_text(sheet, encoding="utf-8-sig", newline="\r\n")
    psql(recipe, database, tmp_path).check_returncode()
    assert rows(
        db, "SELECT owner, timezone('UTC', lower(during))::text, demand::text FROM resched.bookings ORDER BY id"
    ) == [
        ("vision", "2130-03-04 08:00:00", "cpu=16, gpu=2"),
        ("speech", "2130-03-05 08:00:00", "ram=64Gi"),
    ]
