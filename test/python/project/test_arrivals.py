"""The orders of arrival that "scripts/replay alibaba --seed" generates."""

import csv
import subprocess

import pytest

from conftest import ROOT

NODES = "sn,cpu_milli,memory_mib,gpu,model\na,64000,65536,8,T4\nb,64000,65536,2,T4\n"
HEADER = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
PODS = ["half,1000,512,1,500\n", "pair,1000,512,2,1000\n", "plain,1000,512,0,0\n", "whole,1000,512,1,1000\n"]
GPUS = {"half": 0.5, "pair": 2, "plain": 0, "whole": 1}


@pytest.fixture
def replay(tmp_path):
    """Gives the pods in order of arrival or, if the command is to fail, its complaint."""

    def run(*options, nodes=NODES, pods=PODS, status=0):
        (tmp_path / "nodes.csv").write_text(nodes)
        (tmp_path / "pods.csv").write_text(HEADER + "".join(pods))
        command = [ROOT / "scripts/replay", "alibaba", "nodes.csv", "pods.csv", *options, "--output", "out.csv"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        if status:
            return result.stderr
        return [row["pod"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]

    return run


def test_each_pod_arrives_and_then_more_up_to_130_percent(replay):
    order = replay("--seed", "2")
    assert sorted(order[:4]) == sorted(GPUS)
    assert 13 - max(GPUS.values()) < sum(GPUS[name] for name in order) <= 13


def test_a_seed_always_gives_the_same_order(replay):
    """The manual's figures rest on these orders."""
    first = ["half", "whole", "plain", "pair", "pair", "pair", "plain", "whole", "half", "half", "whole", "pair"]
    assert replay("--seed", "1", "--limit", "12") == first
    assert replay("--seed", "1", "--limit", "12", pods=PODS[::-1]) == first
    assert replay("--seed", "2", "--limit", "12") != first


def test_a_list_that_asks_for_too_much_is_cut(replay):
    order = replay("--seed", "1", pods=[f"p{n},1000,512,1,1000\n" for n in range(20)])
    assert len(order) == len(set(order)) == 13


def test_a_seed_needs_gpus_and_no_other_order(replay):
    assert "a pod that asks for one" in replay("--seed", "1", pods=[PODS[2]], status=2)
    assert "a node that has one" in replay("--seed", "1", nodes=NODES.split("\n")[0] + "\nc,1000,512,0,\n", status=2)
    assert "not allowed with" in replay("arrivals.txt", "--seed", "1", status=2)
