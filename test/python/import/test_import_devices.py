"""import_lscpu, import_nvidia_smi and import_gpu_topology.  The samples are invented."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from booking import fails, hours, insert, one, rows

MIB = 2**20
FIELDS = "index,uuid,name,memory.total"

# CPU, core, socket, node: neighbours on different sockets, and a gap in the nodes.
CPUS = [(0, 0, 0, 0), (1, 1, 1, 2), (2, 0, 0, 0), (3, 1, 1, 2)]
PARSABLE = "# Prose, with a CPU, and commas\n# CPU,Core,Socket,Node,,L1d,L1i,L2,L3\n" + "".join(
    f"{cpu},{core},{socket},{node},,{core},{core},{core},{socket}\n" for cpu, core, socket, node in CPUS
)
EXTENDED = (
    "CPU NODE SOCKET CORE L1d:L1i:L2:L3 ONLINE\n"
    + "".join(
        f"  {cpu}    {node}   {socket}  {core} {core}:{core}:{core}:0   yes\n" for cpu, core, socket, node in CPUS
    )
    + "  4    -      -    - -             no\n"
)
AS_JSON = json.dumps(
    {
        "cpus": [dict(zip(("cpu", "core", "socket", "node"), cpu, strict=True), online=True) for cpu in CPUS]
        + [{"cpu": 4, "core": None, "online": False}]
    },
    indent=1,
)
TOPOLOGY = """\
\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m
GPU0\t X \tNV12\tSYS\tSYS\tPXB\t0,2\t0\t\tN/A
GPU1\tNV12\t X \tSYS\tSYS\tPXB\t0,2\t0\t\tN/A
GPU2\tSYS\tSYS\t X \tNODE\tSYS\t1,3\t2\t\tN/A
GPU3\tSYS\tSYS\tNODE\t X \tSYS\t1,3\tN/A\t\tN/A
NIC0\tPXB\tPXB\tSYS\tSYS\t X

Legend:

  X    = Self
  NV#  = Some NVLinks

NIC Legend:

  NIC0: mlx5_0
"""
HABITS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "pasted": lambda text: "ops@a:~$ lscpu -p=CORE,CPU,NODE\n\n" + text.expandtabs().replace("\n", " \n\n"),
    "hard spaces": lambda text: text.replace(" ", "\u00a0"),
    "fenced": lambda text: f"```\n{text}\n```",
    "lower case": lambda text: text.lower(),
}
habits = pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)


def uuid(card):
    return f"GPU-{card:08x}-aaaa-1111-2222-333344445555"


def smi(*cards, memory="81559 MiB"):
    lines = (f"{index}, {uuid(card)}, h100 80gb, {memory}\n" for index, card in enumerate(cards))
    return "index, uuid, name, memory.total [MiB]\n" + "".join(lines)


def load(conn, tool, output, **options):
    named = "".join(f", {name} => %s" for name in options)
    return rows(conn, f"SELECT action, note FROM resched.import_{tool}('a', %s{named})", output, *options.values())


def devices(conn, kind, columns):
    return rows(conn, f"SELECT {columns} FROM resched.devices WHERE kind = %s ORDER BY ordinal", kind)


def cpus(conn):
    return devices(conn, "cpu", "ordinal, topology -> 'core', topology -> 'socket', numa")


def labels(conn):
    return devices(conn, "gpu", "topology -> 'link', topology -> 'socket', numa")


def capacity(conn, dimension, at="2130-01-01"):
    query = "SELECT sum(resched.amount(amount, %s)) FROM resched.capacities WHERE during @> %s::timestamptz"
    return one(conn, query, dimension, at)


def card_of(conn, booking):
    query = """SELECT uuid FROM resched.devices d, resched.bookings b
               WHERE b.id = %s AND kind = 'gpu' AND resched.gpus(pins) = ordinal::text"""
    return one(conn, query, booking)


@habits
@pytest.mark.parametrize(
    "output",
    [PARSABLE, EXTENDED, AS_JSON, "Node,Core,# CPU,Socket\n0,0,0,0\n2,1,1,1\n0,0,2,0\n2,1,3,1\n,,4,\n"],
    ids=["-p", "-e", "-J -e", "reordered, --all"],
)
def test_lscpu_formats(tx, output, habit):
    assert load(tx, "lscpu", habit(output)) == [("added", "cpu=4; added cpu 0-3")]
    assert cpus(tx) == CPUS
    assert load(tx, "lscpu", PARSABLE) == [("unchanged", None)]


@pytest.mark.parametrize("prompt", ["me@host [~]", "me {main}", '$ echo "done"'])
def test_a_prompt_below_json(tx, prompt):
    load(tx, "lscpu", f"{AS_JSON}\n{prompt}")
    assert cpus(tx) == CPUS


def test_gaps_and_unknown_nodes(tx):
    report = load(tx, "lscpu", "# CPU,Core,Socket,Node\n1,0,0,\n5,1,0,\nops@a:~$")
    assert report == [("added", "cpu=2; added cpu 1,5"), ("skipped", "line 4 was not understood: ops@a:~$")]
    assert cpus(tx) == [(1, 0, 0, None), (5, 1, 0, None)]


def test_four_threads_and_eight_nodes(tx):
    wanted = [(cpu, cpu // 4, cpu // 16, cpu // 4) for cpu in range(32)]
    load(tx, "lscpu", "# CPU,Core,Socket,Node\n" + "\n".join(",".join(map(str, cpu)) for cpu in wanted))
    assert cpus(tx) == wanted
    assert (
        one(tx, "SELECT cpuset FROM resched.cpu_plans('a', %s, 4, policy => 'full-pcpus-only')", hours(0, 1)) == "0-3"
    )


@pytest.mark.parametrize(
    ("header", "line", "cores"),
    [
        ("CPU,Core,Socket,,L1d,L2", "{0},{1},0,,{0},{0}", [0, 1, 0, 1]),
        ("CPU,Core,Socket,L1d:L2", "{0},{1},0,{0}:{0}", [0, 1, 0, 1]),
        ("CPU,Core,Socket", "{0},{1},0", [0, 1, 2, 0, 1, 0, 1, 0]),
    ],
)
def test_core_ids_that_repeat_across_core_types(tx, header, line, cores):
    load(tx, "lscpu", "\n".join([header, *(line.format(*pair) for pair in enumerate(cores))]))
    assert len({core for _, core, _, _ in cpus(tx)}) == len(cores)


@habits
@pytest.mark.parametrize(
    ("output", "columns"),
    [
        (smi(1, 2), None),
        (smi(1, 2, memory="81559").split("\n", 1)[1], FIELDS),
        (f"memory.total [MiB], gpu_name, uuid\n81559, h100 80gb, {uuid(1)}\n81559, h100 80gb, {uuid(2)}", None),
    ],
    ids=["csv", "noheader,nounits", "reordered"],
)
def test_nvidia_smi_formats(tx, output, columns, habit):
    report = load(tx, "nvidia_smi", habit(output), columns=columns)
    assert report == [("added", "gpu=2, gpu_mem=163118Mi; added gpu 0-1")]
    assert devices(tx, "gpu", "uuid, model, memory") == [(uuid(n), "h100 80gb", 81559 * MIB) for n in (1, 2)]
    assert load(tx, "nvidia_smi", smi(1, 2)) == [("unchanged", None)]


@pytest.mark.parametrize("unknown", ["[N/A]", "[Insufficient Permissions]"])
def test_unknown_memory_is_not_zero(tx, unknown):
    load(tx, "nvidia_smi", smi(1) + f"1, {uuid(2)}, RTX 4090, {unknown}")
    assert devices(tx, "gpu", "model, memory") == [("h100 80gb", 81559 * MIB), ("RTX 4090", None)]
    assert capacity(tx, "gpu_mem") == 0
    load(tx, "nvidia_smi", smi(1, 2))
    assert load(tx, "nvidia_smi", smi(1, 2, memory=unknown)) == [("unchanged", None)]
    assert capacity(tx, "gpu_mem") == 2 * 81559 * MIB


def mig_slice(profile, number):
    return f"  MIG {profile}  Device {number}: (UUID: MIG-{uuid(90 + number)[4:]})\n"


def test_a_card_that_mig_has_cut_up_is_its_slices(tx):
    slices = mig_slice("1g.5gb", 0) + mig_slice("1g.5gb", 1) + mig_slice("1g.5gb+me", 2)
    first, second = (f"GPU {n}: A100 (UUID: {uuid(n)})\n" for n in (0, 1))
    assert load(tx, "nvidia_smi", first + slices + second) == [
        ("added", "gpu=1, nvidia.com/mig-1g.5gb=2, nvidia.com/mig-1g.5gb.me=1; added gpu 1")
    ]
    with fails("22P02", "line 2: the instance has MIG slices"):
        load(tx, "nvidia_smi", smi(0, 1))


def test_a_query_says_which_cards_are_cut_up_but_not_into_what(tx):
    def query(*modes):
        lines = "".join(f"{n}, {uuid(n)}, {mode}\n" for n, mode in enumerate(modes))
        load(tx, "nvidia_smi", "index, uuid, mig.mode.current\n" + lines)
        return capacity(tx, "gpu"), capacity(tx, "nvidia.com/mig-1g.5gb")

    load(tx, "nvidia_smi", f"GPU 0: A100 (UUID: {uuid(0)})\n" + mig_slice("1g.5gb", 0))
    assert [query("Enabled", "[N/A]"), query("Disabled", "[N/A]")] == [(1, 1), (2, 0)]


def test_a_jetsons_uuid_has_no_prefix(tx):
    load(tx, "nvidia_smi", f"GPU 0: Orin (nvgpu) (UUID: {uuid(1)[4:]})")
    assert devices(tx, "gpu", "uuid, model") == [(uuid(1), "Orin (nvgpu)")]


def test_another_model_under_a_booking_is_kept(tx):
    load(tx, "nvidia_smi", smi(1))
    booking = insert(tx, "a", hours(0, 1), "gpu=1")
    other = smi(1).replace("h100", "a100")
    assert load(tx, "nvidia_smi", other) == [("kept", f"changed gpu 0 would not leave room for booking {booking}")]
    assert load(tx, "nvidia_smi", other, force=True) == [("changed", f"changed gpu 0; forced under booking {booking}")]
    assert devices(tx, "gpu", "model, healthy, topology") == [("a100 80gb", True, None)]


def test_pins_follow_their_cards(tx):
    load(tx, "nvidia_smi", smi(1, 2, 3))
    past = insert(tx, "a", "[2020-01-01, 2020-01-02)", "gpu=1", pins="gpu/0=1")
    first, second = (insert(tx, "a", hours(0, 1), "gpu=1", pins=f"gpu/{n}=1") for n in (1, 2))
    assert load(tx, "nvidia_smi", smi(3, 2, 1)) == [("changed", "renumbered gpu 0,2")]
    assert load(tx, "nvidia_smi", smi(2, 3))[0][0] == "changed"
    assert [card_of(tx, booking) for booking in (past, first, second)] == [uuid(1), uuid(2), uuid(3)]
    assert devices(tx, "gpu", "ordinal, healthy") == [(0, True), (1, True), (2, False)]
    assert (capacity(tx, "gpu", "2020-01-01"), capacity(tx, "gpu")) == (3, 2)
    assert capacity(tx, "gpu_mem", "2020-01-01") == 3 * 81559 * MIB
    assert rows(tx, "SELECT * FROM resched.audit()") == []


def test_a_lost_card_is_kept_until_forced_and_can_return(tx):
    load(tx, "nvidia_smi", smi(1, 2))
    booking = insert(tx, "a", hours(0, 1), "gpu=1", pins="gpu/0=1")
    [(action, note)] = load(tx, "nvidia_smi", smi(2))
    assert action == "kept" and "lost gpu 0" in note and note.endswith(f"booking {booking}")
    assert devices(tx, "gpu", "uuid, healthy") == [(uuid(1), True), (uuid(2), True)]

    assert load(tx, "nvidia_smi", smi(2), force=True)[0][0] == "changed"
    assert devices(tx, "gpu", "ordinal, uuid, healthy") == [(0, uuid(2), True), (1000, uuid(1), False)]
    assert card_of(tx, booking) == uuid(1)
    assert ("gpu/1000",) in rows(tx, "SELECT dimension FROM resched.audit()")
    assert load(tx, "nvidia_smi", smi(2)) == [("unchanged", None)]

    tx.execute("UPDATE resched.devices SET healthy = false WHERE ordinal = 0")
    load(tx, "nvidia_smi", smi(1, 2))
    assert devices(tx, "gpu", "uuid, healthy") == [(uuid(1), True), (uuid(2), False)]
    assert (card_of(tx, booking), capacity(tx, "gpu")) == (uuid(1), 2)
    assert rows(tx, "SELECT * FROM resched.audit()") == []


@pytest.mark.parametrize(
    ("tool", "large", "small", "demand", "dimension"),
    [
        ("lscpu", PARSABLE, "# CPU,Core\n0,0", "cpu=3", "cpu"),
        ("nvidia_smi", smi(1), smi(1, memory="40000 MiB"), "gpu=1", "gpu_mem"),
    ],
    ids=["cpu", "memory"],
)
def test_shrinking_under_a_booking(tx, tool, large, small, demand, dimension):
    load(tx, tool, large)
    before = capacity(tx, dimension)
    booking = insert(tx, "a", hours(0, 1), demand)
    [(action, note)] = load(tx, tool, small)
    assert action == "kept"
    assert f"booking {booking}" in note
    assert load(tx, tool, large) == [("unchanged", None)]
    assert load(tx, tool, small, force=True)[0][0] == "changed"
    assert capacity(tx, dimension) < before
    assert rows(tx, "SELECT * FROM resched.audit()") != []


def test_chosen_capacity_stays(tx):
    tx.execute("SELECT resched.add_instance('a', 'cpu=3.5, gpu=2')")
    tx.execute("SELECT resched.set_capacity('a', '0', '[2140-01-01,)')")
    assert load(tx, "lscpu", PARSABLE) == [("changed", "added cpu 0-3; capacity stays cpu=3.5, though it has cpu=4")]
    booking = insert(tx, "a", hours(0, 1), "gpu=1", pins="gpu/1=1")
    load(tx, "nvidia_smi", smi(1, 2, 3))
    assert card_of(tx, booking) == uuid(2)
    assert [capacity(tx, "gpu", at) for at in ("2020-01-01", "2130-01-01", "2141-01-01")] == [2, 3, 0]
    assert capacity(tx, "gpu_mem", "2141-01-01") == 0


@habits
def test_topology(tx, habit):
    load(tx, "nvidia_smi", smi(1, 2, 3, 4))
    assert load(tx, "gpu_topology", habit(TOPOLOGY)) == [("changed", "changed gpu 0-3")]
    assert labels(tx) == [(0, 0, 0), (0, 0, 0), (1, 1, 2), (2, 1, None)]
    assert load(tx, "gpu_topology", TOPOLOGY) == load(tx, "nvidia_smi", smi(1, 2, 3, 4)) == [("unchanged", None)]


def test_topology_takes_a_missing_node_from_the_cpus(tx):
    load(tx, "lscpu", PARSABLE)
    load(tx, "nvidia_smi", smi(1, 2, 3, 4))
    load(tx, "gpu_topology", TOPOLOGY.replace("1,3", "1-3:2"))
    assert labels(tx)[3] == (2, 1, 2)


def test_an_empty_affinity_shifts_nothing(tx):
    load(tx, "lscpu", PARSABLE)
    load(tx, "nvidia_smi", smi(1, 2, 3, 4))
    load(tx, "gpu_topology", TOPOLOGY.replace("0,2\t0\t\tN/A", "0,2\t\t\t7").replace("1,3\t2", "\t2"))
    assert [numa for _, _, numa in labels(tx)] == [0, 0, None, 2]


def test_a_mesh_and_a_switch(tx):
    load(tx, "nvidia_smi", smi(*range(5)))
    links = ["X NV1 NV1 SYS SYS SYS", "NV1 X SYS SYS SYS SYS", "NV1 SYS X PIX PIX PIX"]
    links += ["SYS SYS PIX X PXB PHB", "SYS SYS PIX PXB X PHB", "SYS SYS PIX PHB PHB X"]
    output = " ".join(f"GPU{n}" for n in range(6)) + "".join(f"\nGPU{n} {row}" for n, row in enumerate(links))
    assert load(tx, "gpu_topology", output)[1] == (
        "skipped",
        "line 7: the instance has no GPU5; import its cards first",
    )
    assert [link for link, _, _ in labels(tx)] == [0, 0, 1, 2, 2]


@pytest.mark.parametrize(
    ("text", "members"),
    [("0-3,8", [0, 1, 2, 3, 8]), ("0-6:2", [0, 2, 4, 6]), ("0-15:2/8", [0, 1, 8, 9]), ("", [])],
)
def test_cpu_lists(tx, text, members):
    assert one(tx, "SELECT ARRAY(SELECT resched_internal.cpu_list_cell('line 1', %s))", text) == members


REFUSALS = [
    ("lscpu", '{"lscpu": [{"field": "CPU(s):", "data": "2"}]}', "lscpu -J -e"),
    ("lscpu", '$ lscpu -J -e\n{"cpus": [\n{"cpu": }]}', "line 3"),
    ("lscpu", '{"cpus": [{"cpu": 0, "core": -}]}', "Run lscpu -p"),
    ("lscpu", "Architecture: x86_64\nCPU family: 6", "no table of online CPUs"),
    ("lscpu", "0,0,0,0", "line 1: there is no header"),
    ("lscpu", PARSABLE + "4,1", "line 7: there are 2 values for 9 columns"),
    ("lscpu", PARSABLE + "x,1,1,1", 'line 7: CPU "x"'),
    ("lscpu", PARSABLE + "#REF!,1,1,1", 'line 7: CPU "#ref!"'),
    ("lscpu", PARSABLE * 2, "line 9: cpu 0 is also on line 3"),
    ("lscpu", EXTENDED.replace("yes", "ja"), 'line 2: ONLINE "ja"'),
    ("nvidia_smi", "No devices were found", "lists no cards"),
    ("nvidia_smi", smi(1).split("\n")[1], "columns =>"),
    ("nvidia_smi", smi(1, 1), f"line 3: {uuid(1)} is also on line 2"),
    ("nvidia_smi", smi(1, memory="81,559 MiB"), "line 2: there are 5 values"),
    ("nvidia_smi", smi(1, memory="81.559"), 'line 2: memory.total "81.559"'),
    ("nvidia_smi", "index, name\n0, h100", "line 2: the card has no UUID"),
    ("gpu_topology", "", "no header"),
    ("gpu_topology", TOPOLOGY.split("GPU3\tSYS")[0], "GPU3 is in the header but has no row"),
    ("gpu_topology", TOPOLOGY.replace("NODE", "FAR", 1), 'line 4: "FAR"'),
    ("gpu_topology", TOPOLOGY.replace("NODE", "PIX", 1), "the link back is"),
    *(("gpu_topology", TOPOLOGY.replace("0,2", bad), f'line 2: "{bad}"') for bad in ("3-1", "0-3:0", "0000FF")),
]


@pytest.mark.parametrize(("tool", "output", "saying"), REFUSALS, ids=[saying for _, _, saying in REFUSALS])
def test_refusals(tx, tool, output, saying):
    load(tx, "nvidia_smi", smi(1))
    with fails("22P02", saying):
        load(tx, tool, output)


@pytest.mark.parametrize("level", ["book", "admin"])
def test_only_an_admin_imports(tx, level):
    tx.execute("CREATE ROLE device_importer")
    tx.execute("SELECT resched.grant_access('device_importer', %s)", [level])
    tx.execute("SET LOCAL ROLE device_importer")
    if level == "admin":
        load(tx, "nvidia_smi", smi(1, 2))
        assert load(tx, "nvidia_smi", smi(2, 1), force=True) == [("changed", "renumbered gpu 0-1")]
    else:
        with fails("42501", "only an admin"):
            load(tx, "lscpu", PARSABLE)


def test_renumbering_waits_for_a_booking_in_flight(db, connect):
    load(db, "nvidia_smi", smi(1, 2))
    booker = connect(autocommit=False)
    booking = insert(booker, "a", hours(0, 1), "gpu=1", pins="gpu/0=1")
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(load, connect(), "nvidia_smi", smi(2, 1))
        blocked = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid)))"
        while not importing.done() and not one(db, blocked, booker.info.backend_pid):
            pass
        booker.commit()
        assert importing.result() == [("changed", "renumbered gpu 0-1")]
    assert card_of(db, booking) == uuid(1)


def test_many_cards_can_all_change_places(tx):
    cards = range(1, 1001)
    load(tx, "nvidia_smi", smi(*cards))
    booking = insert(tx, "a", hours(0, 1), "gpu=1", pins="gpu/0=1")
    assert load(tx, "nvidia_smi", smi(*reversed(cards))) == [("changed", "renumbered gpu 0-999")]
    assert devices(tx, "gpu", "ordinal, uuid") == list(enumerate(uuid(card) for card in reversed(cards)))
    assert card_of(tx, booking) == uuid(1)
