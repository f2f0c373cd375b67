"""scripts/replay: on small invented files, and on the public workloads where they are at hand."""

import csv
import gzip
import random
import subprocess

import pytest

from conftest import ROOT


def job_log(*jobs):
    return "; MaxProcs: 4\n" + "".join(f"{n} {submit} -1 {run} {cpus}{' -1' * 13}\n" for n, submit, run, cpus in jobs)


FILES = {
    # 2 meets 1; 3 fits beside 1; 4 starts as 1 ends; 5 has no run time and 6 is too large.
    "log.swf": job_log(
        (1, 0, 100, 3), (2, 10, 50, 2), (3, 20, 30, 1), (4, 100, 10, 4), (5, 101, -1, 1), (6, 102, 5, 9)
    ),
    # Two rooms were occupied on 2 May. 3 is free on its first night, but not on its second.
    "hotel.csv": "id,arrival,nights,status\n"
    "1,2024-05-02,2,S\n2,2024-05-02,1,S\n3,2024-05-01,2,C\n4,2024-05-03,1,N\n5,2024-05-02,0,S\n6,2024-05-03,3,C\n",
    "nodes.csv": "sn,cpu_milli,memory_mib,gpu,model\nb,8000,4096,2,V100\na,4000,4096,1,T4\nc,16000,4096,0,\n",
    "pods.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
    "share,1000,512,1,600,\npair,1000,512,2,1000,\nplain,9000,0,0,0,\npicky,500,512,1,300,V100|V100\n",
    "arrivals.txt": "share\nshare\npicky\npair\nplain\nshare\nshare\n",
    # Out of order.  "next" starts as "pair" ends, "late" finds every card taken, and "instant" has no life.
    "lives.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\n"
    "next,1000,0,2,1000,7200,10800\nhalf,1000,0,1,500,0,36000\npair,1000,0,2,1000,3600,7200\n"
    "late,1000,0,1,1000,9000,12600\ninstant,1000,0,1,1000,5,5\n",
    # On two machines.  The first two requests go on one and the third on the other, which leaves the fourth a machine
    # free at every instant, but not the same one.  The last has begun when it is made, and nothing has room for it.
    "timed.csv": "booked,starts,ends,cpu_milli,memory_mib,num_gpu,gpu_milli,replicas\n"
    "-9,0,60,0,0,2,1000,1\n-8,180,240,0,0,2,1000,1\n-7,120,240,0,0,2,1000,1\n-6,0,180,0,0,2,1000,1\n"
    "200,200,260,0,0,1,500,2\n",
    # The same in a hotel, out of order.  A cancelled stay and one of no nights are left out.
    "stays.csv": "id,booked,arrival,nights,status\n"
    "d,2024-04-04,2024-05-01,3,S\na,2024-04-01,2024-05-01,1,S\nb,2024-04-02,2024-05-04,1,S\n"
    "c,2024-04-03,2024-05-03,2,S\ne,2024-03-01,2024-05-01,9,C\nf,2024-03-01,2024-05-01,0,S\n",
}
SWF = ("swf", "log.swf")
HOTEL = ("hotel", "hotel.csv")
ALIBABA = ("alibaba", "nodes.csv", "pods.csv", "arrivals.txt")
FIRST_FIT = ("--strategy", "first_fit")
LIFETIMES = ("lifetimes", "nodes.csv", "lives.csv")
TIMED = ("timed", "timed.csv", "--machines", "2", "--capacity", "gpu=2")
ROOMS = ("rooms", "stays.csv")


@pytest.fixture
def replay(tmp_path):
    """Runs the command in a directory that holds FILES."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(*arguments, status=0):
        result = subprocess.run([ROOT / "scripts/replay", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr if status else dict(map(summary_entry, result.stdout.splitlines()[1:]))

    return run


def summary_entry(line):
    label, value = line.strip().split("  ", 1)
    return label, value.strip()


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")], ids=["clean", "windows"]
)
@pytest.mark.parametrize(
    ("arguments", "decisions"),
    [
        (SWF, "job_id 2"),
        ((*SWF, "--processors", "9"), "job_id 6"),
        ((*SWF, "--earliest"), "job_id,submit,run,procs,start 1,0,100,3,0 2,10,50,2,100 3,20,30,1,20 4,100,10,4,150"),
        (HOTEL, "id 3 6"),
        ((*HOTEL, "--own-table", "--time-zone", "Pacific/Auckland"), "id 3 6"),
        ((*HOTEL, "--rooms", "1"), "id 2 3 4 6"),
        (
            (*ALIBABA, *FIRST_FIT),
            "seq,pod,node,gpus 1,share,a,0 2,share,b,0 3,picky,b,0 4,pair,, 5,plain,c, 6,share,b,1 7,share,,",
        ),
        ((*ALIBABA[:3], *FIRST_FIT, "--limit", "2"), "seq,pod,node,gpus 1,share,a,0 2,pair,b,0|1"),
        (TIMED, "request 4 5"),
        (ROOMS, "request d"),
        ((*ROOMS, "--rooms", "3"), "request"),
    ],
)
def test_decisions(replay, tmp_path, arguments, decisions, saved):
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(saved(text).encode())
    assert replay(*arguments, "--output", "out.csv")["audit"] == "empty"
    assert (tmp_path / "out.csv").read_text().split() == decisions.split()


def test_a_spreadsheets_export_and_a_compressed_log(replay, tmp_path):
    (tmp_path / "hotel.csv").write_text("Bookings;;;\n" + FILES["hotel.csv"].upper().replace(",", ";") + ";;;\n")
    assert replay(*HOTEL)["rejected"] == "2"
    (tmp_path / "log.swf.gz").write_bytes(gzip.compress(FILES["log.swf"].encode()))
    assert replay("swf", "log.swf.gz", "--earliest")["total wait"] == "140 s"


def test_a_node_order_breaks_ties(replay, tmp_path):
    (tmp_path / "order.txt").write_text("c\nb\na\n")
    replay(*ALIBABA, *FIRST_FIT, "--node-order", "order.txt", "--limit", "1", "--output", "out.csv")
    assert read_csv(tmp_path / "out.csv") == [{"seq": "1", "pod": "share", "node": "b", "gpus": "0"}]


@pytest.mark.parametrize(
    ("oracle", "complaint"),
    [
        ("id\n3\n4\n", "row 2 of the oracle has 4; the replay has 6"),
        ("id\n3\n", "row 2 of the oracle has nothing; the replay has 6"),
        ("id\n3\n6\n7\n", "row 3 of the oracle has 7; the replay has nothing"),
    ],
)
def test_a_difference_from_the_oracle_fails(replay, tmp_path, oracle, complaint):
    (tmp_path / "oracle.csv").write_text(oracle)
    assert complaint in replay(*HOTEL, "--oracle", "oracle.csv", status=1)


def test_pods_leave_when_their_lives_end(replay, tmp_path):
    summary = replay(*LIFETIMES, "--every", "1", "2", "--output", "out.csv")
    assert (summary["pods"], summary["asked"]) == ("4", "10.0 GPU-hours")
    assert summary["every 1"] == "3 nodes, 3 GPUs: default 9.0, first_fit 9.0, best_fit 9.0 GPU-hours"
    assert summary["every 2"] == "2 nodes, 2 GPUs: default 6.0, first_fit 6.0, best_fit 6.0 GPU-hours"
    assert summary["accepted"] == "default 15.0, first_fit 15.0, best_fit 15.0 GPU-hours"
    decisions = [(row["pod"], row["node"]) for row in read_csv(tmp_path / "out.csv")]
    assert decisions[:4] == [("half", "a"), ("pair", "b"), ("next", "b"), ("late", "")]


def test_a_default_that_accepts_less_fails(replay, tmp_path):
    """Only first_fit puts "half" on the larger node, and so keeps the T4 for the pod that insists on one."""
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\na,64000,0,2,V100\nb,64000,0,1,T4\n")
    (tmp_path / "lives.csv").write_text(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\n"
        "half,1000,0,1,500,,0,3600\npicky,1000,0,1,1000,T4,1,3601\n"
    )
    assert replay(*LIFETIMES, status=1).endswith("first_fit accepted more GPU-hours than the default strategy\n")


def test_refused_hours_are_held_to_a_target(replay):
    summary = replay(*TIMED, "--max-refused", "46.7")
    assert summary["asked"] == "15.0 GPU-hours"
    assert summary["plain"].startswith("2 refused (46.67% of the GPU-hours), ")
    assert "46.67% of the GPU-hours refused, but" in replay(*TIMED, "--max-refused", "46.6", status=1)


def test_refused_stays_are_held_to_a_target(replay):
    summary = replay(*ROOMS, "--max-refused", "1")
    assert (summary["instances"], summary["requests"]) == ("2 of rooms=1", "4")
    assert "1 refused, but --max-refused is 0" in replay(*ROOMS, "--max-refused", "0", status=1)


def test_flexible_bookings_make_room(replay, tmp_path):
    summary = replay(*TIMED, "--flexible", "--max-refused", "6.7", "--output", "out.csv")
    assert summary["plain"].startswith("2 refused")
    assert read_csv(tmp_path / "out.csv") == [{"request": "5"}]
    assert replay(*ROOMS, "--flexible", "--max-refused", "0")["cost"].endswith("times a plain request")
    assert "but --max-cost is 0" in replay(*ROOMS, "--flexible", "--max-cost", "0", status=1)


def test_a_booking_that_has_begun_in_the_trace_stays(replay, tmp_path):
    """The pair of cards is free only if the second or the third request moves, and they have begun at minute 10."""
    header = FILES["timed.csv"].partition("\n")[0]
    held = "-3,0,20,0,0,1,1000,1\n-2,10,60,0,0,1,1000,1\n-1,10,60,0,0,1,1000,1\n"
    for booked, refused in ((9, "0 refused"), (10, "1 refused")):
        (tmp_path / "timed.csv").write_text(f"{header}\n{held}{booked},20,60,0,0,2,1000,1\n")
        assert replay(*TIMED, "--flexible")["flexible"].startswith(refused)


def test_packing_is_held_to_targets(replay, tmp_path):
    """The second "picky" finds the V100s' cores taken, at 20% load.  The last "share" is refused at 100%."""
    (tmp_path / "nodes.csv").write_text(FILES["nodes.csv"].replace("b,8000", "b,500"))
    (tmp_path / "arrivals.txt").write_text("picky\npicky\nshare\nshare\nshare\nshare\n")
    summary = replay(*ALIBABA, "--min-allocated", "30", "--early-below", "1.6")
    assert summary["early"] == "1.50 GPUs refused before 90% load"
    complaints = replay(*ALIBABA, "--min-allocated", "30.1", "--early-below", "1.5", status=1)
    assert "less than 30.1%" in complaints
    assert "not fewer than 1.5" in complaints


def test_cores_are_scaled_on_nodes_and_pods_alike(replay, tmp_path):
    for scale in ("1", "0.4", "3"):
        replay(*ALIBABA, *FIRST_FIT, "--scale-cpu", scale, "--output", f"{scale}.csv")
    assert read_csv(tmp_path / "0.4.csv") == read_csv(tmp_path / "1.csv") == read_csv(tmp_path / "3.csv")
    replay(*ALIBABA, *FIRST_FIT, "--scale-cpu", "0", "--output", "0.csv")
    assert read_csv(tmp_path / "0.csv")[4] == {"seq": "5", "pod": "plain", "node": "a", "gpus": ""}


def test_an_unexpected_total_fails(replay):
    assert replay(*ALIBABA, "--expect-allocated", "2100")["allocated"] == "2,100 GPU thousandths (70.00%)"
    assert "not the expected 2,101" in replay(*ALIBABA, "--expect-allocated", "2101", status=1)


@pytest.mark.parametrize(
    ("arguments", "name", "old", "new", "complaint"),
    [
        (SWF, "log.swf", "2 10 -1 50", "2 ten -1 50", 'log.swf, line 3: submit time is "ten"'),
        (SWF, "log.swf", "2 10 -1 50", "2 10 50", "log.swf, line 3: a job has 18 fields, not 17"),
        (SWF, "log.swf", "MaxProcs", "Note", "--processors"),
        (HOTEL, "hotel.csv", "nights", "days", "no header line with the columns id, arrival, nights"),
        (HOTEL, "hotel.csv", "2024-05-01", "05/01/2024", 'line 4: arrival is "05/01/2024"; write a date as YYYY-MM-DD'),
        (HOTEL, "hotel.csv", ",3,C", ",-3,C", 'line 7: nights is "-3"'),
        (HOTEL, "hotel.csv", ",3,C", ",9999999,C", "line 7: the stay ends after the year 9999"),
        (HOTEL, "hotel.csv", ",3,C", "", "line 7: there are 2 fields, but the header has 4"),
        (HOTEL, "hotel.csv", "\n6,", "\n1,", 'line 7: id "1" is already on line 2'),
        (HOTEL, "hotel.csv", ",C", ",\0", "is not UTF-8 text"),
        (ALIBABA, "arrivals.txt", "pair", "trio", 'arrivals.txt, line 4: "trio" is not in pods.csv'),
        (ALIBABA, "nodes.csv", "\nc,", "\nTotal,", "line 4: this looks like a row of totals"),
        (ALIBABA, "nodes.csv", "T4", '"T4', "line 3: a quotation mark is not closed"),
        (ALIBABA, "pods.csv", "2,1000", "2,2000", "line 3: gpu_milli is 2000"),
        (LIFETIMES, "lives.csv", "9000,12600", "9000,8999", 'line 5: deletion_time is "8999"'),
        (ALIBABA, "nodes.csv", "8000", "8.000", 'line 2: cpu_milli is "8.000"'),
        (TIMED, "timed.csv", "180,240", "180,180", 'line 3: ends is "180"'),
        (TIMED, "timed.csv", "-9,", "-9999999999,", "line 2: booked is thousands of years from 0"),
        (TIMED, "timed.csv", "500,2", "500,0", 'line 6: replicas is "0"'),
        (ROOMS, "stays.csv", "9,C", "9,X", 'line 6: status is "X"'),
        (ROOMS, "stays.csv", ",S", ",N", "nobody stayed a night"),
    ],
)
def test_a_malformed_file_is_named_with_its_line(replay, tmp_path, arguments, name, old, new, complaint):
    (tmp_path / name).write_text(FILES[name].replace(old, new))
    assert complaint in replay(*arguments, status=2)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("swf", "absent.swf"), "cannot read absent.swf: No such file or directory"),
        ((*HOTEL, "--output", "hotel.csv"), "hotel.csv is one of the input files"),
        ((*HOTEL, "--output", "absent/out.csv"), "cannot write absent/out.csv"),
        ((*HOTEL, "--time-zone", "Atlantis"), "Atlantis"),
        ((*ALIBABA, "--strategy", "wishful"), "wishful"),
        ((*ROOMS, "--max-cost", "3"), "--max-cost needs --flexible"),
        ((*TIMED, "--max-refused", "8%"), '"8%" is not a number'),
        ((*TIMED, "--capacity", "gpu=many"), "many"),
    ],
)
def test_bad_arguments(replay, arguments, complaint):
    assert complaint in replay(*arguments, status=2)


def first_fit(nodes, pods):
    """The placements by plain counting: the first node by name with room, and on it the fullest cards that fit."""
    free = [
        (
            node["sn"],
            {"cpu_milli": int(node["cpu_milli"]), "memory_mib": int(node["memory_mib"])},
            [1000] * int(node["gpu"]),
        )
        for node in sorted(nodes, key=lambda node: node["sn"])
    ]
    for pod in pods:
        count, share = int(pod["num_gpu"]), int(pod["gpu_milli"])
        for name, amounts, cards in free:
            if any(int(pod[dimension]) > left for dimension, left in amounts.items()):
                continue
            chosen = [card for _, card in sorted((left, card) for card, left in enumerate(cards) if left >= share)][
                :count
            ]
            if len(chosen) == count:
                for dimension in amounts:
                    amounts[dimension] -= int(pod[dimension])
                for card in chosen:
                    cards[card] -= share
                yield name, "|".join(map(str, sorted(chosen)))
                break
        else:
            yield "", ""


def check_first_fit(replay, output, nodes, pods, arrivals, limit):
    replay("alibaba", nodes, pods, arrivals, *FIRST_FIT, "--limit", str(limit), "--output", output)
    by_name = {pod["name"]: pod for pod in read_csv(pods)}
    expected = list(first_fit(read_csv(nodes), [by_name[name] for name in arrivals.read_text().split()[:limit]]))
    assert len(expected) == limit
    assert [(row["node"], row["gpus"]) for row in read_csv(output)] == expected
    return expected


def test_an_invented_fleet_fills_as_plain_counting_says(replay, tmp_path):
    choice = random.Random(1).choice
    nodes, pods, arrivals = (tmp_path / name for name in ALIBABA[1:])
    nodes.write_text(
        "sn,cpu_milli,memory_mib,gpu,model\n"
        + "".join(f"n{n:02},{choice([32000, 64000])},65536,{choice([1, 2, 4, 8])},T4\n" for n in range(20))
    )
    gpus = ["0,0", "1,140", "1,330", "1,470", "1,810", "1,1000", "2,1000", "4,1000"]
    pods.write_text(
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
        + "".join(f"p{n},{choice([1500, 4000, 11300])},{choice([1024, 12000])},{choice(gpus)}\n" for n in range(40))
    )
    arrivals.write_text("".join(f"p{choice(range(40))}\n" for _ in range(200)))
    assert ("", "") in check_first_fit(replay, tmp_path / "out.csv", nodes, pods, arrivals, 200)


def test_kth_admission(replay, shared):
    kth = shared / "data/kth"
    summary = replay("swf", kth / "KTH-SP2-1996-2.1-cln.swf", "--oracle", kth / "admission_rejected.csv")
    assert (summary["jobs"], summary["rejected"]) == ("28,467", "3,601")


def test_kth_earliest_fit(replay, shared):
    kth = shared / "data/kth"
    summary = replay("swf", kth / "KTH-SP2-1996-2.1-cln.swf", "--earliest", "--oracle", kth / "earliest_fit.csv")
    assert (summary["delayed"], summary["total wait"]) == ("14,113", "201,962,437 s")
    assert summary["utilization"] == "70.1%"


@pytest.mark.parametrize(("hotel", "rooms", "rejected"), [("resort", "187", "10,239"), ("city", "226", "25,020")])
def test_hotels(replay, shared, hotel, rooms, rejected):
    files = shared / "data/hotel"
    summary = replay("hotel", files / f"{hotel}_bookings.csv", "--oracle", files / f"{hotel}_admission_rejected.csv")
    assert (summary["rooms"], summary["rejected"]) == (rooms, rejected)


def test_a_hotel_on_its_own_table(replay, shared):
    bookings, oracle = (shared / f"data/hotel/resort_{name}.csv" for name in ("bookings", "admission_rejected"))
    summary = replay("hotel", bookings, "--oracle", oracle, "--own-table", "--time-zone", "America/Los_Angeles")
    assert summary["rejected"] == "10,239"


def test_the_first_alibaba_arrivals(replay, shared, tmp_path):
    names = ("openb_node_list_gpu_node.csv", "openb_pod_list_default.csv", "arrivals_42.txt")
    check_first_fit(replay, tmp_path / "out.csv", *(shared / "data/openb" / name for name in names), 2000)
