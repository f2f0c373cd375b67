"""Hypothesis strategies.  Each is a pick from a short list: that is cheap, and makes steps collide.

Repeats weight a list, and the first value is the one that failures shrink to.
"""

import math
from itertools import product

from hypothesis import strategies as st

from .requests import Request
from .session import ADMIN, CLERK, TENANT
from .units import ALWAYS, hours

pick = st.sampled_from


def seldom(*values, one_in):
    return pick([None] * (len(values) * (one_in - 1)) + list(values))


NAMES = ["a", "b", "c"]
OWNERS = [TENANT, "guest", "lab"]
ACCOUNTS = [*OWNERS, "team", "dept"]
# Wide enough for every window below and for a series' last occurrence.
HORIZON = hours(-8, 96)

flags = st.booleans()
rarely = seldom(True, one_in=4)
# An index into whatever there is by then, so that a step stays valid while the steps before it are shrunk away.
places = st.integers(0, 31)

# A role, and the owner that it books for.
actors = pick([*product([ADMIN, CLERK], OWNERS[:2]), (TENANT, TENANT), (CLERK, "lab")])
roles = pick([ADMIN, ADMIN, CLERK, CLERK, TENANT])
owners = pick(OWNERS)

# No window starts or ends at now, the one instant that is neither history nor future.
WINDOWS = [hours(s, s + n) for s, n in product([1, 2, 3, 4, 6, -1, -2, -3, 25], [1, 2, 4, 6]) if s + n != 0]
windows = pick(WINDOWS)
periods = pick([None, None, None, hours(2, 5), hours(3, math.inf), hours(1, 30), hours(-2, 4)])
searches = pick([hours(1, math.inf), hours(2, 9), hours(-2, 30), hours(1, 5)])
lengths = pick([1, 2, 4])
# Hours by which a booking's start and end move.
shifts = pick([(0, 1), (0, 0), (0, 0), (0, 3), (0, -1), (1, 1), (2, 2), (-1, -1), (1, 0), (-1, 0), (24, 24)])
# Where reschedule is told to go: the index of an instance, or anywhere.
destinations = pick(["anywhere", "anywhere", "anywhere", 0, 1, 2])
group_destinations = pick([None, None, None, "anywhere", "anywhere", 1])

CARD_DEMANDS = [
    *("gpu=1", "gpu=1", "gpu=2", "gpu=2", "gpu=3", "gpu=0.5", "gpu=0.5", "gpu=0.25", "gpu=0.7"),
    *("gpu=0.25, gpu_mem=15Gi", "gpu=0.5, gpu_mem=2Gi", "gpu_mem=10Gi", "gpu_mem=20Gi", "gpu=1, gpu_mem=5Gi"),
]
CORE_DEMANDS = ["cpu=1", "cpu=2", "cpu=2", "cpu=4", "cpu=1.5", "cpu=6", "cpu=2, ram=4Gi", "cpu=3, ram=10Gi"]
MIXED_DEMANDS = ["cpu=2, gpu=1", "cpu=2, gpu=2", "cpu=1, gpu=0.5, ram=2Gi"]
DEMANDS = CORE_DEMANDS + CARD_DEMANDS + MIXED_DEMANDS
MODELS = [None, None, None, ("A100",), ("H100",), ("H100", "A100")]
POLICIES = [None, "single-numa-node", "single-numa-node", "full-pcpus-only", "restricted", "best-effort"]

demands = pick(DEMANDS)
models = pick(MODELS)

REQUESTS = [
    [Request(demand) for demand in DEMANDS],
    [Request(d, models=m) for d, m in product(CARD_DEMANDS + MIXED_DEMANDS, MODELS[3:])],
    [Request(d, models=m, gpu_strategy="deviceAffinity") for d, m in product(CARD_DEMANDS[1:6], MODELS[:4])],
    [Request(d, pin_cpus=True, policy=p) for d, p in product(CORE_DEMANDS + MIXED_DEMANDS, POLICIES)],
    [Request(d, models=m, exclusive=True) for d, m in product([None, None, "cpu=1", "gpu=1"], MODELS)],
    [Request(d, cards=2) for d in ("gpu=1", "gpu=0.5", "gpu_mem=20Gi")] + [Request(d) for d in CARD_DEMANDS],
]
requests = st.one_of(*map(pick, REQUESTS))
labels = seldom({"zone": "east"}, {"zone": "west"}, one_in=4)

FLEXIBLE, PREEMPTIBLE = {"flexible": True}, {"preemptible": True}
CONSENTS = [{}, {}, {}, FLEXIBLE, FLEXIBLE, PREEMPTIBLE, FLEXIBLE | PREEMPTIBLE]
consents = pick(CONSENTS)
# A hold is far longer than a run, so that it lapses only when a step says so.
terms = pick([consent | hold for hold, consent in product([{}, {}, {}, {"hold": "1 day"}], CONSENTS)])
given_consents = pick([FLEXIBLE, FLEXIBLE, FLEXIBLE, PREEMPTIBLE, PREEMPTIBLE, FLEXIBLE | PREEMPTIBLE])
ties = pick([{}, {}, {"apart": True}, {"same": ("zone",)}, {"same": ()}, {"same": ("zone",), "apart": True}])

PARTS = [
    *(("gpu=1", "cpu=2"), ("gpu=2", "gpu=1"), ("gpu=0.5", "gpu=0.7", "gpu=0.25"), ("cpu=4", "gpu=2", "gpu=2")),
    *(("cpu=2, gpu=1", "cpu=1.5, gpu=1"), ("cpu=1.5", "cpu=1.5", "cpu=2, gpu=2"), ("gpu_mem=10Gi", "gpu=0.7")),
]
PINNING = [{}, {}, {"pin_cpus": True}, {"pin_cpus": True, "policy": "single-numa-node"}]
parts = pick([Request(demands=d, **p) for d, p in product(PARTS, PINNING) if not p or "cpu" in "".join(d)])

# Short stays, one after another, strand room if they are spread over the fleet.
SMALL_REQUESTS = [
    *(Request(demand) for demand in ("gpu=1", "gpu=1", "gpu=2", "gpu=2", "gpu=0.7", "cpu=4", "gpu_mem=10Gi")),
    Request("cpu=2, gpu=1", pin_cpus=True, policy="single-numa-node"),
    Request("gpu=1", models=("A100",)),
    Request("gpu=1", replicas=2),
    Request("gpu=1", replicas=2, apart=True),
    Request("gpu=1", replicas=2, same=("zone",)),
    Request(demands=("gpu=1", "cpu=2")),
    Request(demands=("gpu=1", "gpu=0.5"), apart=True),
    Request(exclusive=True),
]
stays = pick([hours(s, s + n) for s, n in product([1, 2, 3, 4, 5], [1, 2])] + [hours(-1, 2)])
crowds = st.lists(st.tuples(actors, pick(SMALL_REQUESTS), stays, given_consents), min_size=4, max_size=8)
wedges = pick(
    [
        *(Request(demand) for demand in ("gpu=2", "gpu=3", "gpu=3", "gpu=4", "gpu=4", "cpu=6", "gpu=1")),
        Request(exclusive=True),
        Request("gpu=2", gpu_strategy="deviceAffinity"),
        Request("cpu=4, gpu=2", pin_cpus=True, policy="single-numa-node"),
        Request("gpu=0.7", replicas=4),
        Request(demands=("gpu=2", "gpu=1")),
    ]
)

# Capacity, the memory of a card, and NUMA nodes.
SHAPES = [
    ("cpu=8, ram=16Gi, gpu=4", "20Gi", 2),
    ("cpu=8, ram=16Gi, gpu=4", "30Gi", 2),
    ("cpu=8, ram=16Gi, gpu=4", None, 2),
    ("cpu=4, ram=16Gi, gpu=2", "20Gi", None),
    ("cpu=8, ram=16Gi", None, 2),
]
# A shape, a zone, and the models of the even and the odd pairs of cards.
machines = pick(list(product(SHAPES, ["east", "west"], [("A100", "A100"), ("H100", "H100"), ("A100", "H100")])))
fleets = st.one_of(st.lists(machines, min_size=count, max_size=len(NAMES)) for count in (1, 2, 3, 3))

capacities = pick(["gpu=2", "gpu=3", "gpu=4", "gpu=1", "cpu=4", "cpu=8", "cpu=12", "ram=8Gi", "gpu_mem=40Gi", "0"])
devices = pick([("gpu", n) for n in (0, 0, 0, 1, 1, 2, 3)] + [("cpu", 0), ("cpu", 1), ("cpu", 4), ("numa", 0)])

LIMITS = [
    *({"amount": most} for most in ("gpu=2", "gpu=1", "gpu=4", "gpu=6", "cpu=6", "gpu_mem=30Gi", "cpu=8, gpu=3", "0")),
    *({"hours": budget} for budget in ("gpu=6", "gpu=16", "cpu=20", "gpu_mem=100Gi", "0")),
    {"amount": "gpu=3", "hours": "gpu=10"},
    *({"hours": budget, "period": "day"} for budget in ("gpu=4", "gpu=8", "gpu=12", "cpu=16")),
    *({"hours": "gpu=14", "period": period} for period in ("week", "month", "quarter")),
    *({"amount": most, "models": ("H100",)} for most in ("gpu=1", "gpu=2", "gpu_mem=30Gi", "0")),
    {"amount": "gpu=1", "models": ("A100",)},
    {"hours": "gpu=4", "period": "day", "models": ("A100",)},
    {"max_duration": "4h"},
    {"max_duration": "2h", "amount": "gpu=4"},
    {"max_duration": "1h", "models": ("H100",)},
    # The clock runs on during a sequence, so these fall on no window's start and no hold's end.
    *({"max_advance": most} for most in ("210min", "330min")),
    *({"max_hold": most} for most in ("12h", "48h")),
]
holders = pick([*ACCOUNTS, "dept", "*", "*"])
scopes = pick([{}, {}, {}, {"per_child": True}, {"exempts_preemptible": True}])
limits = st.builds(dict.__or__, pick(LIMITS), scopes)
quotas = st.tuples(holders, pick([ALWAYS, ALWAYS, ALWAYS, hours(2, 6), hours(-2, 30)]), limits)
first_quotas = st.one_of(
    st.just([]), st.lists(quotas, min_size=1, max_size=3), st.lists(quotas, min_size=1, max_size=2)
)
# None deletes the row.
quota_changes = pick(
    [
        *(None, None, None, "per_child = NOT per_child", "exempts_preemptible = NOT exempts_preemptible"),
        *("owner = '*'", "owner = 'dept'", "models = NULL", "period = NULL", "during = '(,)'", "amount = 'gpu=3'"),
    ]
)

TREES = [
    {TENANT: "lab", "guest": "lab", "lab": "dept"},
    {TENANT: "lab", "guest": "team", "lab": "dept", "team": "dept"},
    {TENANT: "dept", "lab": "team"},
    {},
]
trees = pick(TREES)
# An owner and its parent.
placings = pick(list(product([*OWNERS, *ACCOUNTS], ["lab", "lab", "team", "dept", "dept", "guest", None])))
keepers = pick([None, None, (), ("dept",), ("lab",), ("guest", "team"), (TENANT,)])
