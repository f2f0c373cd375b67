"""Slurm is the judge of slurm.conf.  SLURM_LINES and SEED say how many node lines to generate, and which."""

import os
from random import Random

from booking import amounts, rows
from slurm import LOOPBACK, slurmctld

LINES = int(os.environ.get("SLURM_LINES", "40"))
SEED = int(os.environ.get("SEED", "1"))
FEATURES = ["ib", "nvme", "avx512", "big_mem"]
CLOSED = {"DOWN", "DRAIN", "FAIL", "FUTURE"}


def settings(random):
    """They are drawn independently, so that they often contradict each other."""
    sockets, cores, threads = random.choice((1, 2, 4)), random.choice((1, 3, 8, 16)), random.choice((1, 2, 4))
    cpus = random.choice((sockets, sockets * cores, sockets * cores * threads, random.randint(0, 96)))
    first = random.randrange(8)
    return {
        random.choice(("CPUs", "CPUs", "Procs")): random.choice((cpus, cpus, cpus, hex(cpus), f"0{cpus:o}")),
        "Boards": random.choice((0, 1, 1, 2)),
        random.choice(("Sockets", "Sockets", "SocketsPerBoard")): sockets,
        "CoresPerSocket": cores,
        "ThreadsPerCore": threads,
        "RealMemory": random.choice((1, 1000, 64000, "16k", '"2048"')),
        "MemSpecLimit": random.choice((0, 512, "1K", 100000)),
        "CoreSpecCount": random.choice((0, 0, 1, 2, 200)),
        "CpuSpecList": random.choice(("0", f"{first}-{first + 3}", f"0,{cores}", "1,2,500")),
        random.choice(("Feature", "Features")): ",".join(random.sample(FEATURES, random.randint(1, 3))),
        "Gres": random.choice(("gpu:2", "gpu:h100:4", "gpu:a40:1,gpu:l4:2")),
        "State": random.choice(("UNKNOWN", "IDLE", "DOWN", "drain", "FAIL", "FUTURE", "CLOUD")),
        "Reason": random.choice(('"ticket \\#12"', '"no CPUs=1 State=IDLE"', "fans")),
    }


def spell(random, head, chosen):
    pairs = [f"{random.choice((key, key.lower()))}{random.choice(('=', '=', ' = '))}{value}" for key, value in chosen]
    line = head + "".join(random.choice((" ", " ", " ", "\t", " \\\n    ")) + pair for pair in pairs)
    if random.random() < 0.2:
        line = line.replace(",", ",\\\n")
    return line + random.choice(("", "", " # CPUs=2")) + "\n"


def generate(random):
    text, names = "NodeName=DEFAULT Boards=1\n", []
    for number in range(LINES):
        # Defaults pile up, and those that set CPUs aside would hide all else.
        lasting = [pair for pair in settings(random).items() if "Spec" not in pair[0] and pair[0] != "SocketsPerBoard"]
        if random.random() < 0.02:
            text += spell(random, "NodeName=DEFAULT", random.sample(lasting, 1))
        name = f"n{number}x"
        hosts = random.choice(
            (f"{name}1", f"{name}[1-2]", f"{name}[08-10,1]", f'"{name}1 {name}2"', f"{name}1,{name}2,")
        )
        chosen = random.sample(list(settings(random).items()), random.randint(0, 9))
        text += spell(random, f"NodeName={hosts} {LOOPBACK}", chosen)
        names.append(f"{name}1")

    def some():
        return ",".join(random.sample(names, 1 + LINES // 8))

    text += f"DownNodes={some()} State=DRAIN Reason=fans\nDownNodes={some()}\nDownNodes={some()} State=UNKNOWN\n"
    text += f"NodeSet=fast Feature=ib\nNodeSet=few Nodes={some()}\nPartitionName=all Nodes=ALL State=DOWN\n"
    text += f"PartitionName=sets Nodes=fast,few,{some()}\nPartitionName=DEFAULT Nodes={some()}\n"
    return text + 'PartitionName=inherits\nPartitionName=empty Nodes=""\n'


def as_slurm_has_it(node):
    cpus, memory = int(node["CPUEfctv"]), int(node["RealMemory"])
    return {
        # Setting aside more than there is makes its count wrap around.
        "cpu": cpus if cpus <= int(node["CPUTot"]) else 0,
        "ram": 0 if memory == 1 else (memory - int(node.get("MemSpecLimit", 0))) * 2**20,
        "gpu": sum(int(gres.split(":")[-1]) for gres in node["Gres"].split(",") if gres.startswith("gpu")),
        "features": set(node["AvailableFeatures"].split(",")) - {"(null)"},
        "partitions": set(node["Partitions"].split(",")),
        "open": not CLOSED & set(node["State"].rstrip("*").split("+")),
    }


def as_we_have_it(conn):
    query = """SELECT name, coalesce(resched.sum(amount), '')::json::text, labels, schedulable
               FROM resched.instances LEFT JOIN resched.capacities ON instance = name GROUP BY name"""
    return {
        name: {dimension: amounts(capacity).get(dimension, 0) for dimension in ("cpu", "ram", "gpu")}
        | {
            "features": set(labels.get("slurm/features", ())),
            "partitions": set(labels["slurm/partitions"]),
            "open": is_open,
        }
        for name, capacity, labels, is_open in rows(conn, query)
    }


def test_generated_node_lines_agree_with_slurmctld(tx, tmp_path):
    text = generate(Random(SEED))
    with slurmctld(tmp_path, text) as slurm:
        expected = {name: as_slurm_has_it(node) for name, node in slurm.show("node").items()}
    report = rows(tx, "SELECT * FROM resched.import_slurm(%s)", text)
    assert [row for row in report if row[1] != "added"] == []
    found = as_we_have_it(tx)
    assert found.keys() == expected.keys() and len(found) >= LINES
    assert {name: (found[name], wanted) for name, wanted in expected.items() if found[name] != wanted} == {}
